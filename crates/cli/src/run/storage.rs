//! The options that choose how much is kept, and where. The recorder gets them as `WEFT_` variables.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::ValueEnum;
use weft_format::launch::RankList;
use weft_format::{Keep, layout};

use crate::libraries::Libraries;

const LEAST_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Large jobs")]
pub struct Storage {
    /// Keep the trace within this size, such as 500M or 20G; each rank gets an equal share
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_size: Option<u64>,
    /// Which events to keep within --max-size [default: start]
    #[arg(long, value_name = "PART", requires = "max_size")]
    keep: Option<Part>,
    /// Keep only totals, in a size that does not grow with the length of the run
    #[arg(long, conflicts_with = "max_size")]
    profile_only: bool,
    /// Record only these ranks, as in 0-7,12 or 0-1023:64
    #[arg(long, value_name = "LIST")]
    ranks: Option<RankList>,
    /// Keep the threads' live buffers in this directory on each node, such as /dev/shm
    #[arg(long, value_name = "DIR", value_parser = absolute)]
    buffers: Option<PathBuf>,
    /// Start no process on each node to publish its state for 'weft status'
    #[arg(long)]
    no_agent: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Start,
    Latest,
}

fn size(text: &str) -> Result<u64, String> {
    let text = text.trim().to_ascii_uppercase();
    let text = text.strip_suffix("IB").or(text.strip_suffix('B')).unwrap_or(&text);
    let unit = "KMGTP".chars().position(|letter| text.ends_with(letter));
    let number = text[..text.len() - usize::from(unit.is_some())].trim().parse::<f64>();
    match number.map(|number| number * 1024f64.powi(unit.map_or(0, |at| at as i32 + 1))) {
        Ok(bytes) if bytes.is_finite() && bytes >= LEAST_BYTES as f64 => Ok(bytes as u64),
        Ok(bytes) if bytes.is_finite() => Err("the least is 1M".into()),
        _ => Err("expected a size such as 500M or 20G".into()),
    }
}

fn absolute(path: &str) -> Result<PathBuf, &'static str> {
    Some(PathBuf::from(path))
        .filter(|path| path.is_absolute())
        .ok_or("give the directory's absolute path on the nodes, such as /dev/shm")
}

impl Storage {
    /// Sets the variables in this process, from where they go to the command and to other nodes.
    ///
    /// # Safety
    /// No other thread is running.
    pub unsafe fn export(&self, libraries: &Libraries) {
        let keep = match (self.max_size, self.keep) {
            (Some(_), Some(Part::Latest)) => Some(Keep::Latest),
            (Some(_), _) => Some(Keep::Start),
            (None, _) => self.profile_only.then_some(Keep::Totals),
        };
        let variables: [(_, Option<OsString>); _] = [
            (layout::KEEP_VARIABLE, keep.map(|keep| keep.name().into())),
            (layout::MAX_SIZE_VARIABLE, self.max_size.map(|bytes| bytes.to_string().into())),
            (layout::RANKS_VARIABLE, self.ranks.as_ref().map(|list| list.to_string().into())),
            (layout::BUFFERS_VARIABLE, self.buffers.clone().map(Into::into)),
            (layout::AGENT_VARIABLE, (!self.no_agent).then(|| libraries.agent().into())),
        ];
        for (name, value) in variables {
            // SAFETY: nothing else is reading the environment.
            value.inspect(|value| unsafe { std::env::set_var(name, value) });
        }
    }

    /// Why a run may have recorded nothing, if these options can be the reason.
    pub fn explain_empty_trace(&self) -> Option<String> {
        Some(format!(" Check too that the job has any of --ranks {}.", self.ranks.as_ref()?))
    }
}

#[cfg(test)]
mod tests {
    use super::size;

    #[test]
    fn sizes_are_read_as_people_write_them() {
        for text in ["1536M", "1.5g", " 1.5 GB", "1.5GiB", "1572864k", "1610612736"] {
            assert_eq!(size(text), Ok(3 << 29), "{text}");
        }
        for text in ["", "G", "12", "-5G", "inf", "NaN", "5 apples", "1é"] {
            assert!(size(text).is_err(), "{text}");
        }
    }
}
