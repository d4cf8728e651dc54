//! What was left out of a trace by design, and the sentences that say so.

use std::collections::BTreeMap;
use std::ops::Range;

use weft_format::RankList;
use weft_format::chunk::{TOTALS, TRIMMED};
use weft_format::{Definition, Keep, Severity, Shortage};

use crate::clock::TimeMap;
use crate::index::Chunks;
use crate::problems::Problems;
use crate::{ClockCorrection, Process, Trace, World};

/// What one process left out.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Bounds {
    pub keep: Keep,
    /// The limit on the size of the whole trace, or 0.
    max_bytes: u64,
    ranks: Option<RankList>,
    /// When it reached its share of the limit on the trace's size.
    full_at: Option<u64>,
    /// The time for which it has all events of all its threads.
    kept: Range<u64>,
    is_trimmed: bool,
    /// Why it went on in totals, and when its first stream did.
    shortage: Option<Shortage>,
    totals_from: Option<u64>,
    has_ovni: bool,
}

impl Bounds {
    pub fn new(definitions: &[Definition], time: TimeMap, has_ovni: bool) -> Self {
        let (max_bytes, ranks, full_at, is_trimmed, shortage, totals_from) = Default::default();
        let (keep, kept) = (Keep::All, 0..u64::MAX);
        let mut own = Self {
            keep,
            max_bytes,
            ranks,
            full_at,
            kept,
            is_trimmed,
            shortage,
            totals_from,
            has_ovni,
        };
        for definition in definitions {
            match definition {
                Definition::Bounds(bounds) => {
                    (own.keep, own.max_bytes) = (bounds.keep, bounds.max_bytes);
                    own.ranks = bounds.ranks.to_string().parse().ok();
                }
                Definition::Full(full) => own.full_at = Some(time.time(full.ticks)),
                Definition::TotalsBegin(begin) => {
                    own.shortage = Some(begin.reason);
                    own.totals_from = has_ovni.then(|| time.time(begin.ticks));
                }
                _ => {}
            }
        }
        let stops = matches!(own.keep, Keep::Start | Keep::StartThenTotals);
        own.kept.end = own.full_at.filter(|_| stops).unwrap_or(u64::MAX);
        own
    }

    pub fn correct(&mut self, correction: &ClockCorrection) {
        for time in
            [&mut self.kept.start, &mut self.kept.end].into_iter().chain(&mut self.totals_from)
        {
            if (1..u64::MAX).contains(time) {
                *time = correction.time(*time);
            }
        }
    }

    pub fn totals_from(&self) -> Option<u64> {
        self.totals_from
    }

    /// Whether ovni's events ended when it went on in totals.
    pub fn lacks_ovni(&self) -> bool {
        self.has_ovni && self.shortage.is_some()
    }

    /// The start of a sentence.
    fn explain_shortage(&self) -> String {
        match self.shortage.unwrap_or(Shortage::Limit) {
            Shortage::Limit => {
                let units = [("GiB", 30), ("MiB", 20)];
                let (unit, bits) = units
                    .into_iter()
                    .find(|(_, bits)| self.max_bytes >> bits > 0)
                    .unwrap_or(("KiB", 10));
                let size = self.max_bytes as f64 / f64::from(1 << bits);
                format!(
                    "The trace came near its limit of {size:.1} {unit} (--max-size sets another)"
                )
            }
            Shortage::Disk => "The trace's disk was running out of space".into(),
            Shortage::FileSize => {
                "The trace came near the limit on a file's size (ulimit -f)".into()
            }
            Shortage::SlowWrites => "A write to the trace held the program up for seconds".into(),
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

    pub fn keep_within(&mut self, time: &Range<u64>) {
        self.kept = self.kept.start.max(time.start)..self.kept.end.min(time.end);
    }

    /// Takes out the chunks and streams that later ones have replaced.
    pub fn settle(&mut self, streams: &mut BTreeMap<u32, Chunks>, time: TimeMap, has_exited: bool) {
        for chunks in streams.values_mut() {
            self.is_trimmed |= chunks.values().any(|chunk| chunk.header.flags & TRIMMED != 0);
            let totals = chunks.values().filter(|chunk| chunk.header.flags & TOTALS != 0);
            let Some(first) = totals.clone().next().map(|chunk| chunk.header) else { continue };
            if self.keep != Keep::Totals {
                let from = time.time(first.start);
                self.totals_from = Some(self.totals_from.map_or(from, |known| known.min(from)));
            }
            // The process was seen just as it added this chunk to its totals.
            let added_until = totals.map(|chunk| chunk.header.end).max().unwrap_or(0);
            chunks.retain(|&sequence, chunk| {
                let header = chunk.header;
                sequence < first.sequence
                    || header.flags & TOTALS != 0
                    || header.start >= added_until
            });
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
    /// The time for which every process has all its events, in spite of the limit on the size. All
    /// time, for a trace that is read with its totals.
    pub fn kept(&self) -> Range<u64> {
        if self.is_profile() {
            return 0..u64::MAX;
        }
        let all = self.processes.iter().map(|process| &process.bounds.kept);
        let events = 0..self.totals_from().unwrap_or(u64::MAX);
        all.fold(events, |both, own| both.start.max(own.start)..both.end.min(own.end))
    }

    /// The bytes that may still be added to it: within its limit, and without filling the disk.
    pub fn room(&self) -> u64 {
        let limit = self.processes.iter().map(|process| process.bounds.max_bytes).max();
        let left = |limit: u64| limit.saturating_sub(weft_disk::size_of_folder(&self.path));
        let within_limit = limit.filter(|&limit| limit > 0).map_or(u64::MAX, left);
        within_limit.min(weft_disk::temporary_room(&self.path))
    }

    /// Whether some ranks were left out on purpose.
    pub fn has_chosen_ranks(&self) -> bool {
        self.worlds.iter().any(|world| chosen(&self.processes, world) < world.size)
    }

    /// Makes a change that outdates the sentences of `explain_bounds`.
    pub(crate) fn amend_bounds(&mut self, change: impl FnOnce(&mut Self)) {
        let outdated = Problems::default();
        self.explain_bounds(&outdated);
        self.problems.withdraw(outdated);
        change(self);
        self.explain_bounds(&self.problems);
    }

    pub(crate) fn explain_bounds(&self, problems: &Problems) {
        let processes = &self.processes;
        self.worlds.iter().for_each(|world| explain_missing_ranks(processes, world, problems));
        let (kept, totals) = (self.kept(), self.explain_totals());
        for Process { rank, bounds, .. } in processes {
            let lose = |text: String| problems.add(Severity::Loss, Some(*rank), text);
            if let Some(totals) = totals.as_ref().filter(|_| bounds.totals_from.is_some()) {
                lose(format!("{}, {totals}", bounds.explain_shortage()));
            }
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
                Keep::StartThenTotals | Keep::Totals if bounds.full_at.is_some() => lose(
                    "Recording stopped altogether, as the limit on the trace's size left no room \
                     for more totals and definitions. --max-size sets another."
                        .into(),
                ),
                _ if bounds.is_trimmed => lose(
                    "The totals outgrew their space. The smallest call paths count as their \
                     callers' time, and the rarest stacks and messages are left out."
                        .into(),
                ),
                _ => {}
            }
        }
        if processes.iter().any(|process| process.bounds.keep == Keep::Totals) {
            let text = "Only totals were recorded (--profile-only). Waits, their causes, the \
                        critical path and predictions need a full trace.";
            problems.add(Severity::Warning, None, text.into());
        }
    }

    /// The end of a sentence on what totals mean for the figures, as the trace is being read.
    fn explain_totals(&self) -> Option<String> {
        let from = seconds(self.totals_from()?);
        Some(match (self.has_whole_totals(), self.hides_totals) {
            (false, _) => format!(
                "so ovni's events end at {from:.3} s. Reports cover the time up to then, which all \
                 ranks have."
            ),
            (true, false) => format!(
                "so it has only totals from {from:.3} s. Counts and profiles cover the whole run; \
                 waits, causes and all else that needs events cover the time up to then."
            ),
            (true, true) => format!(
                "so it has only totals from {from:.3} s. All figures here are about the time up to \
                 then; 'weft report' has the counts and profiles of the whole run."
            ),
        })
    }
}

fn seconds(ns: u64) -> f64 {
    ns as f64 / 1e9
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
