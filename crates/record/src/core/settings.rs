//! What `weft run` has asked of the core. It is read once, as the program may clear its environment.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use weft_disk::MaxSize;
use weft_format::definition::Bounds;
use weft_format::{Keep, RankList, layout};

pub struct Settings {
    /// `None` outside `weft run`, and in a rank that is not to be recorded.
    pub trace: Option<PathBuf>,
    pub is_under_weft: bool,
    pub buffers: BufferLocation,
    pub agent: Option<PathBuf>,
    pub launch_rank: Option<u32>,
    pub launch_size: Option<u32>,
    pub keep: Keep,
    /// `None` for the default, and an error for a value that is no size.
    pub max_size: Option<Result<MaxSize, String>>,
    /// When the run began. Where `weft run` has not told, it is measured when first needed.
    free_bytes: OnceLock<u64>,
    /// The same in all ranks of a job, or 0 without a launcher.
    pub job_key: u64,
    ranks: RankList,
}

/// Where the live file is to be.
pub enum BufferLocation {
    Default,
    Trace,
    Node(PathBuf),
}

/// The first call is a slow path.
pub fn get() -> &'static Settings {
    static SETTINGS: OnceLock<Settings> = OnceLock::new();
    SETTINGS.get_or_init(|| {
        let path = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let text = |name| env::var(name).unwrap_or_default();
        let (trace, job) = (path(layout::TRACE_VARIABLE), weft_job::Job::of_this_process());
        let launch_rank = job.as_ref().map(|job| job.rank);
        let ranks = text(layout::RANKS_VARIABLE).parse::<RankList>().unwrap_or_default();
        let is_chosen = launch_rank.is_none_or(|rank| ranks.contains(rank));
        let keep = text(layout::KEEP_VARIABLE).parse().ok();
        let max_size = Some(text(layout::MAX_SIZE_VARIABLE)).filter(|size| !size.trim().is_empty());
        let max_size = max_size.map(|size| size.parse());
        let is_unlimited = max_size == Some(Ok(MaxSize::Unlimited));
        let free_bytes = text(layout::FREE_SPACE_VARIABLE).parse::<u64>();
        Settings {
            is_under_weft: trace.is_some(),
            trace: trace.filter(|_| is_chosen),
            buffers: match path(layout::BUFFERS_VARIABLE) {
                Some(path) if path.is_absolute() => BufferLocation::Node(path),
                Some(word)
                    if weft_input::is_keyword(
                        &word.to_string_lossy(),
                        layout::BUFFERS_IN_TRACE,
                    ) =>
                {
                    BufferLocation::Trace
                }
                _ => BufferLocation::Default,
            },
            agent: path(layout::AGENT_VARIABLE),
            launch_rank,
            launch_size: job.as_ref().and_then(|job| job.size),
            job_key: job.map_or(0, |job| job.key),
            keep: match keep {
                Some(Keep::Totals) => Keep::Totals,
                _ if is_unlimited => Keep::All,
                keep => keep.unwrap_or(Keep::StartThenTotals),
            },
            max_size,
            free_bytes: free_bytes.map_or(OnceLock::new(), OnceLock::from),
            ranks,
        }
    })
}

/// Whether a variable that is a switch is on now. A slow path.
pub fn is_on(variable: &str) -> bool {
    env::var(variable).is_ok_and(|value| weft_input::switch(&value) == Ok(true))
}

impl Settings {
    /// The limit of the whole trace, if it has one.
    pub fn limit(&self, trace: &Path) -> Option<u64> {
        match self.max_size {
            Some(Ok(MaxSize::Bytes(bytes))) => Some(bytes),
            Some(Ok(MaxSize::Unlimited)) => None,
            _ => {
                let free_bytes = self.free_bytes.get_or_init(|| weft_disk::free_space(trace));
                Some(weft_disk::default_limit(*free_bytes))
            }
        }
    }

    /// `None` if nothing is to be left out.
    pub fn bounds(&self, trace: &Path) -> Option<Bounds> {
        let ranks = if self.ranks.is_all() { String::new() } else { self.ranks.to_string() };
        (self.keep != Keep::All || !ranks.is_empty()).then(|| Bounds {
            keep: self.keep,
            max_bytes: self.limit(trace).unwrap_or(0),
            ranks: (&ranks).into(),
        })
    }

    /// How many ranks of a job of this size are recorded. At least one.
    pub fn recorded(&self, size: u32) -> u32 {
        self.ranks.count(size).max(1)
    }
}
