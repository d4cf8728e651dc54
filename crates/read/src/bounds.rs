//! What the user chose to leave out of a trace, and the sentences that say so.

use std::collections::BTreeMap;
use std::ops::Range;

use weft_format::chunk::{TOTALS, TRIMMED};
use weft_format::launch::RankList;
use weft_format::{Definition, Keep, Severity};

use crate::clock::TimeMap;
use crate::index::Chunk;
use crate::problems::Problems;
use crate::{Process, Trace, Warp, World};

/// What one process left out.
#[derive(Clone, Debug)]
pub(crate) struct Bounds {
    keep: Keep,
    ranks: Option<RankList>,
    /// When it reached its share of the limit on the trace's size.
    full_at: Option<u64>,
    /// The time for which it has all events of all its threads.
    kept: Range<u64>,
    is_trimmed: bool,
}

impl Bounds {
    pub fn new(definitions: &[Definition], time: TimeMap) -> Self {
        let (keep, kept) = (Keep::All, 0..u64::MAX);
        let mut own = Self { keep, ranks: None, full_at: None, kept, is_trimmed: false };
        for definition in definitions {
            match definition {
                Definition::Bounds(bounds) => {
                    (own.keep, own.ranks) = (bounds.keep, bounds.ranks.to_string().parse().ok());
                }
                Definition::Full(full) => own.full_at = Some(time.time(full.ticks)),
                _ => {}
            }
        }
        own.kept.end = own.full_at.filter(|_| own.keep == Keep::Start).unwrap_or(u64::MAX);
        own
    }

    pub fn correct(&mut self, warp: &Warp) {
        for time in [&mut self.kept.start, &mut self.kept.end] {
            if (1..u64::MAX).contains(time) {
                *time = warp.time(*time);
            }
        }
    }

    /// Whether chunks are missing from the start of its streams by design.
    pub fn drops_oldest(&self) -> bool {
        self.keep == Keep::Latest && self.full_at.is_some()
    }

    /// Says that one of its streams has lost what came before `time`.
    pub fn note_dropped_until(&mut self, time: u64) {
        self.kept.start = self.kept.start.max(time);
    }

    /// Takes out the chunks and streams that later ones have replaced.
    pub fn settle(
        &mut self,
        streams: &mut BTreeMap<u32, BTreeMap<u64, Chunk>>,
        time: TimeMap,
        has_exited: bool,
    ) {
        for chunks in streams.values_mut() {
            self.is_trimmed |= chunks.values().any(|chunk| chunk.header.flags & TRIMMED != 0);
            let totals = chunks.values().filter(|chunk| chunk.header.flags & TOTALS != 0);
            // The process was seen just as it added this chunk to its totals.
            let added_until = totals.map(|chunk| chunk.header.end).max().unwrap_or(0);
            chunks.retain(|_, c| c.header.flags & TOTALS != 0 || c.header.start >= added_until);
        }
        if !self.drops_oldest() {
            return;
        }
        let count = streams.len();
        streams.retain(|_, chunks| !chunks.is_empty());
        if streams.len() < count {
            // Those threads ended before any chunk that is left was written.
            let ends = streams.values().flat_map(BTreeMap::values).filter(|c| c.is_stored());
            self.kept.start = ends.map(|chunk| time.time(chunk.header.end)).min().unwrap_or(0);
        }
        for chunks in streams.values_mut() {
            let follows_hole = |&&n: &&u64| n > 0 && !chunks.contains_key(&(n - 1));
            let mut starts = chunks.keys().filter(follows_hole);
            // The file of a process that has not exited may have changed while it was listed.
            let first = if has_exited { starts.next() } else { starts.next_back() };
            if let Some(&first) = first.filter(|_| !has_exited || !chunks.contains_key(&0)) {
                *chunks = chunks.split_off(&first);
                self.note_dropped_until(time.time(chunks[&first].header.start));
            }
        }
    }
}

impl Trace {
    /// The time for which every process has all its events, in spite of `--max-size`.
    pub fn kept(&self) -> Range<u64> {
        let all = self.processes.iter().map(|process| &process.bounds.kept);
        all.fold(0..u64::MAX, |both, own| both.start.max(own.start)..both.end.min(own.end))
    }

    /// Whether it was recorded with `--profile-only`. The order and times of its events are then
    /// made up, and only their sums are true.
    pub fn is_profile(&self) -> bool {
        self.processes.iter().any(|process| process.bounds.keep == Keep::Totals)
    }

    /// Whether some ranks were left out on purpose.
    pub fn has_chosen_ranks(&self) -> bool {
        self.worlds.iter().any(|world| chosen(&self.processes, world) < world.size)
    }

    pub(crate) fn explain_bounds(&self, problems: &Problems) {
        let processes = &self.processes;
        self.worlds.iter().for_each(|world| explain_missing_ranks(processes, world, problems));
        let kept = self.kept();
        for Process { rank, bounds, .. } in processes {
            let lose = |text: String| problems.add(Severity::Loss, Some(*rank), text);
            let seconds = |ns| ns as f64 / 1e9;
            match bounds.keep {
                Keep::Start if bounds.full_at.is_some() => lose(format!(
                    "Recording stopped at --max-size. Reports cover the time up to {:.3} s, which \
                     all ranks have.",
                    seconds(kept.end)
                )),
                Keep::Latest if bounds.full_at.is_some() => lose(format!(
                    "The oldest events were dropped at --max-size. Reports cover the time from \
                     {:.3} s, which all ranks have.",
                    seconds(kept.start)
                )),
                _ if bounds.is_trimmed => lose(
                    "The totals outgrew their space. The smallest call paths count as their \
                     callers' time, and the rarest stacks and messages are left out."
                        .into(),
                ),
                _ => {}
            }
        }
        if self.is_profile() {
            let text = "Only totals were recorded (--profile-only). Waits, their causes, the \
                        critical path and predictions need a full trace.";
            problems.add(Severity::Warning, None, text.into());
        }
    }
}

fn list(processes: &[Process]) -> Option<&RankList> {
    processes.first()?.bounds.ranks.as_ref()
}

/// How many of a world's ranks were to be recorded.
fn chosen(processes: &[Process], world: &World) -> u32 {
    list(processes).map_or(world.size, |list| list.count(world.size)).max(world.traced)
}

fn explain_missing_ranks(processes: &[Process], world: &World, problems: &Problems) {
    let (size, chosen) = (world.size, chosen(processes, world));
    if let Some(list) = list(processes).filter(|_| chosen < size) {
        let text = format!(
            "Only {chosen} of the job's {size} ranks were recorded (--ranks {list}). All figures \
             are about those. Waiting for the others counts as time in MPI, but as no wait."
        );
        problems.add(Severity::Warning, None, text);
    }
    if world.traced < chosen {
        let text = format!("{} of the job's {size} ranks left no trace.", chosen - world.traced);
        problems.add(Severity::Loss, None, text);
    }
}
