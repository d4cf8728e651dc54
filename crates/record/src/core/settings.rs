//! What `weft run` has asked of the core. It is read once, as the program may clear its environment.

use std::env;
use std::path::PathBuf;
use std::sync::OnceLock;

use weft_format::definition::Bounds;
use weft_format::launch::{self, RankList};
use weft_format::{Keep, layout};

pub struct Settings {
    /// `None` outside `weft run`, and in a rank that is not to be recorded.
    pub trace: Option<PathBuf>,
    pub is_under_weft: bool,
    /// A directory on this node for the live file.
    pub buffers: Option<PathBuf>,
    pub agent: Option<PathBuf>,
    pub launch_rank: Option<u32>,
    pub launch_size: Option<u32>,
    pub keep: Keep,
    max_bytes: u64,
    ranks: Option<RankList>,
}

/// The first call is a slow path.
pub fn get() -> &'static Settings {
    static SETTINGS: OnceLock<Settings> = OnceLock::new();
    SETTINGS.get_or_init(|| {
        let path = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let text = |name| env::var(name).unwrap_or_default();
        let (trace, launch_rank) = (path(layout::TRACE_VARIABLE), launch::rank());
        let ranks = text(layout::RANKS_VARIABLE).parse::<RankList>().ok();
        let is_chosen = ranks.as_ref().zip(launch_rank).is_none_or(|(list, r)| list.contains(r));
        let is_named = |keep: &Keep| keep.name() == text(layout::KEEP_VARIABLE);
        let keep = [Keep::Start, Keep::Latest, Keep::Totals].into_iter().find(is_named);
        Settings {
            is_under_weft: trace.is_some(),
            trace: trace.filter(|_| is_chosen),
            buffers: path(layout::BUFFERS_VARIABLE).filter(|path| path.is_absolute()),
            agent: path(layout::AGENT_VARIABLE),
            launch_rank,
            launch_size: launch::size(),
            keep: keep.unwrap_or(Keep::All),
            max_bytes: text(layout::MAX_SIZE_VARIABLE).parse().unwrap_or(0),
            ranks,
        }
    })
}

impl Settings {
    /// `None` if nothing is left out.
    pub fn bounds(&self) -> Option<Bounds> {
        let ranks = self.ranks.as_ref().map(RankList::to_string).unwrap_or_default();
        (self.keep != Keep::All || !ranks.is_empty()).then(|| Bounds {
            keep: self.keep,
            max_bytes: self.max_bytes,
            ranks: (&ranks).into(),
        })
    }

    /// One process's part of the limit, in a job of this size.
    pub fn share(&self, size: u32) -> u64 {
        let recorded = self.ranks.as_ref().map_or(size, |ranks| ranks.count(size));
        // The rest is for the files that belong to no process.
        self.max_bytes / 32 * 31 / u64::from(recorded.max(1))
    }
}
