//! What launchers tell a process of its place in a job, and lists of ranks.

use std::{env, fmt, str::FromStr};

/// An MPI's own launcher comes first: it may have used the batch system to start its daemons.
const RANK_VARIABLES: &[&str] = &[
    "OMPI_COMM_WORLD_RANK",
    "PMI_RANK",
    "PMI_ID",
    "PALS_RANKID",
    "FLUX_TASK_RANK",
    "PMIX_RANK",
    "SLURM_PROCID",
];
const SIZE_VARIABLES: &[&str] =
    &["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "FLUX_JOB_SIZE", "SLURM_STEP_NUM_TASKS"];

/// The rank that the launcher announced to this process.
pub fn rank() -> Option<u32> {
    first_number(RANK_VARIABLES)
}

/// The number of ranks that the launcher announced to this process.
pub fn size() -> Option<u32> {
    first_number(SIZE_VARIABLES)
}

fn first_number(names: &[&str]) -> Option<u32> {
    names.iter().find_map(|name| env::var(name).ok()?.parse().ok())
}

/// Ranks and ranges with an optional step, as in `0-7,12,64-1023:64`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RankList(Vec<Stride>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Stride {
    first: u32,
    last: u32,
    step: u32,
}

impl RankList {
    pub fn contains(&self, rank: u32) -> bool {
        let has = |s: &Stride| {
            (s.first..=s.last).contains(&rank) && (rank - s.first).is_multiple_of(s.step)
        };
        self.0.iter().any(has)
    }

    /// How many ranks of a job of this size are in the list.
    pub fn count(&self, size: u32) -> u32 {
        (0..size).filter(|&rank| self.contains(rank)).count() as u32
    }
}

impl FromStr for RankList {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const MOST_PARTS: usize = 1024;
        let stride = |part: &str| {
            let (range, step) = part.split_once(':').unwrap_or((part, "1"));
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let [first, last, step] = [first, last, step].map(|n| n.trim().parse().ok());
            Some(Stride { first: first?, last: last?, step: step? })
                .filter(|stride| stride.first <= stride.last && stride.step > 0)
        };
        if text.split(',').count() > MOST_PARTS {
            return Err("the list has over 1,024 parts; use ranges and steps, such as 0-1023:64");
        }
        let strides = text.split(',').map(stride).collect::<Option<_>>();
        strides.map(Self).ok_or("expected ranks and ascending ranges, such as 0-7,12 or 0-1023:64")
    }
}

impl fmt::Display for RankList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, &Stride { first, last, step }) in self.0.iter().enumerate() {
            write!(f, "{}{first}", if index > 0 { "," } else { "" })?;
            match (last > first, step) {
                (false, _) => {}
                (true, 1) => write!(f, "-{last}")?,
                (true, _) => write!(f, "-{last}:{step}")?,
            }
        }
        Ok(())
    }
}
