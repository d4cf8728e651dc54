//! Why an analysis cannot be made.

use std::path::PathBuf;

use rustc_hash::FxHashSet;

/// Sums of longer times would not fit in 64 bits.
pub(crate) const MAX_DAYS: u64 = 400;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the trace {0:?} holds no process. The program may not have started yet, or may be linked \
         statically"
    )]
    Empty(PathBuf),

    #[error("the trace has no region {name:?}. {}", suggest(.near, .others))]
    UnknownRegion { name: String, near: Vec<String>, others: Vec<String> },

    #[error(
        "{0:?} was only sampled, and no main thread stays in it long enough for the samples to \
         tell when. Name a function that calls it, raise --sample, or mark it with weft.h. 'weft \
         whatif --scale' takes it as it is"
    )]
    ShortStays(String),

    #[error(
        "{0:?} was throttled, so only its first calls have times, and it has no samples. Record \
         with --no-throttle"
    )]
    Throttled(String),

    #[error("the trace has none of the ranks asked for: it has {0}")]
    NoSuchRanks(String),

    #[error(
        "no loop was found that the ranks share. If a region or call marks each step, name it with \
         --step"
    )]
    NoLoop,

    #[error("the main loop has none of the steps asked for: it has {0}-{1}")]
    NoSuchSteps(u64, u64),

    #[error("no rank entered {0:?} in the time that is analysed, so it cannot mark the steps")]
    NeverEntered(String),

    #[error("nothing ran in the part asked for. The trace runs from 0 to {0:.6} s")]
    NothingInScope(f64),

    #[error(
        "this needs the times of events, and the trace has only totals (--profile-only, or too \
         small a --max-size)"
    )]
    OnlyTotals,

    #[error(
        "this needs the times of events, and the trace has only totals from {0:.6} s. Ask for an \
         earlier time, or record with a greater --max-size"
    )]
    OnlyTotalsFrom(f64),

    #[error(
        "rank {0} has a thread with more than two billion calls. Record a shorter run, or pause \
         recording for part of it"
    )]
    TooManyCalls(u32),

    #[error(
        "rank {rank} seems to have run for {days} days, and the limit is {}. One of its times is \
         probably damaged: 'weft dump --rank {rank}' shows them",
        MAX_DAYS
    )]
    TooLong { rank: u32, days: u64 },

    #[error(
        "cannot write temporary data in {directory:?}: {cause}. Set TMPDIR to a writable \
         directory with room for several times the trace"
    )]
    Spill { directory: PathBuf, cause: String },

    #[error("the first worker gave up")]
    Abandoned,

    #[error(transparent)]
    Read(#[from] weft_read::Error),
}

impl Error {
    /// Keeps the few of `known` that are most like `name`, and the first few of the others.
    pub(crate) fn unknown_region<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Self {
        const MIN_LIKENESS: f64 = 0.7;
        const MAX_NEAR: usize = 4;
        let wanted = name.to_lowercase();
        // Tables cut the middle out of a long name.
        let ends = name.split_once("..");
        let likeness = |known: &str| {
            if ends.is_some_and(|(head, tail)| known.starts_with(head) && known.ends_with(tail)) {
                return f64::INFINITY;
            }
            let known = known.to_lowercase();
            let part = if known.contains(&wanted) { MIN_LIKENESS } else { 0.0 };
            strsim::jaro_winkler(&wanted, &known) + part
        };
        let mut seen = FxHashSet::default();
        let known = known.filter(|known| seen.insert(*known)).map(|known| (likeness(known), known));
        let (mut near, mut others): (Vec<_>, Vec<_>) =
            known.partition(|(likeness, _)| *likeness >= MIN_LIKENESS);
        // Those in brackets are weft's own, and stand for what the trace may not have at all.
        others.retain(|(_, name)| !(name.starts_with('(') && name.ends_with(')')));
        near.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
        let first = |names: Vec<(f64, &str)>, most| {
            names.into_iter().take(most).map(|(_, known)| known.to_owned()).collect()
        };
        let (near, others) = (first(near, MAX_NEAR), first(others, MAX_OTHERS + 1));
        Self::UnknownRegion { name: name.into(), near, others }
    }

    /// For an unknown region, takes further names into account.
    pub(crate) fn also_among<'a>(self, more: impl Iterator<Item = &'a str>) -> Self {
        let Self::UnknownRegion { name, near, others } = &self else { return self };
        let mut known = Vec::from_iter(near.iter().chain(others).map(String::as_str));
        more.for_each(|name| known.push(name));
        Self::unknown_region(name, known.into_iter())
    }
}

/// How many names are listed if none is near.
const MAX_OTHERS: usize = 8;

/// The names are given here, since a report shows only some, and shortens those.
fn suggest(near: &[String], others: &[String]) -> String {
    let quoted = |names: &[String]| Vec::from_iter(names.iter().map(|name| format!("{name:?}")));
    match (near, others.split_at_checked(MAX_OTHERS)) {
        ([_, ..], _) => format!("Did you mean {}?", quoted(near).join(" or ")),
        _ if others.is_empty() => "It has no regions, and no sampled functions".into(),
        (_, Some((first, [_, ..]))) => format!(
            "It has {} and more. Give a part of a name to search them",
            quoted(first).join(", ")
        ),
        _ => format!("It has {}", quoted(others).join(", ")),
    }
}
