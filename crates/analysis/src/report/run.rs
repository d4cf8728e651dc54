//! Facts of the run itself: counters, settings, the cost of recording, and all that is in doubt.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weft_format::{CounterId, Misuse};
use weft_read::ProcessState;

use super::Name;
use crate::Number;
use crate::exchange::Outcome;
use crate::names::Names;
use crate::place::NOWHERE;
use crate::scan::{Notes, Series};
use crate::survey::Survey;
use crate::words::{self, plural, seconds};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CounterRow {
    pub rank: u32,
    pub name: String,
    pub group: String,
    pub unit: String,
    pub samples: u64,
    pub min: Number,
    pub max: Number,
    pub last: Number,
    /// Whether it was scaled up from part of the time.
    pub estimated: bool,
    /// Whether it is the sum of a counter that `place_counts` has by place.
    pub is_total: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SettingRow {
    pub group: String,
    pub name: String,
    pub value: String,
    /// `None` if all ranks have this value.
    pub ranks: Option<Vec<u32>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecorderCost {
    /// An estimate for the thread that it cost the most, and that as a share of the whole run.
    pub seconds: f64,
    pub share: f64,
    pub event_bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Abort {
    pub rank: u32,
    pub code: i32,
    pub site: Option<Name>,
    pub time_s: f64,
}

pub(super) fn counters(survey: &Survey) -> Vec<CounterRow> {
    let mut all: BTreeMap<_, Series> = BTreeMap::new();
    for thread in survey.chosen_threads() {
        for (&counter, &series) in &survey.scans[thread].notes.counters {
            let key = (counter, survey.context.process_of(thread).rank);
            all.entry(key).and_modify(|known| known.absorb(series)).or_insert(series);
        }
    }
    let row = |((counter, rank), Series { samples, min, max, last, .. })| {
        let weft_read::Counter { name, group, unit, .. } =
            survey.context.trace.counter(CounterId(counter)).clone();
        CounterRow {
            rank,
            name,
            group,
            unit,
            samples,
            min,
            max,
            last,
            estimated: false,
            is_total: false,
        }
    };
    all.into_iter().map(row).collect()
}

pub(super) fn settings(survey: &Survey) -> Vec<SettingRow> {
    let mut all: BTreeMap<_, Vec<u32>> = BTreeMap::new();
    for process in survey.chosen().map(|process| &survey.context.trace.processes[process]) {
        // A setting that was stored twice has its last value.
        let own = process.settings.iter().map(|s| ((&s.group, &s.name), &s.value));
        for setting in own.collect::<BTreeMap<_, _>>() {
            all.entry(setting).or_default().push(process.rank);
        }
    }
    let everyone = survey.chosen().count();
    let rows = all.into_iter().map(|(((group, name), value), ranks)| SettingRow {
        group: group.clone(),
        name: name.clone(),
        value: value.clone(),
        ranks: (ranks.len() < everyone).then_some(ranks),
    });
    rows.collect()
}

pub(super) fn recorder_cost(survey: &Survey) -> RecorderCost {
    /// In clock reads, as `make bench` measures them.
    const OWN_EVENT: f64 = 1.3;
    const LIBRARY_EVENT: f64 = 2.0;
    let trace = survey.context.trace;
    let cost = |thread: usize| {
        let Notes { own_events, library_events, polled_calls, flush_ns, .. } =
            survey.scans[thread].notes;
        let reads = OWN_EVENT * own_events as f64
            + LIBRARY_EVENT * (library_events + 2 * polled_calls) as f64;
        reads * survey.context.process_of(thread).clock_read_ns + flush_ns as f64
    };
    let most = survey.chosen_threads().map(cost).fold(0.0, f64::max);
    RecorderCost {
        seconds: most / 1e9,
        share: (most / trace.end.max(1) as f64).min(1.0),
        event_bytes: survey.chosen().map(|process| trace.processes[process].event_bytes).sum(),
    }
}

/// The first call that aborted the job.
pub(crate) fn abort(survey: &Survey, names: &Names) -> Option<Abort> {
    let aborts =
        survey.scans.iter().enumerate().filter_map(|(t, scan)| Some((scan.notes.abort?, t)));
    let ((time, region, code), thread) = aborts.min()?;
    let site = if region == NOWHERE { None } else { names.region(region).1 };
    Some(Abort { rank: survey.context.process_of(thread).rank, code, site, time_s: seconds(time) })
}

/// Messages with only one end in the trace, and those whose other end may lie in a gap.
pub(super) fn unmatched(survey: &Survey) -> (u64, u64) {
    let has_gaps = |rank| {
        let threads =
            survey.context.process_index(rank).map(|p| survey.context.crews[p].threads.clone());
        threads.is_some_and(|threads| survey.scans[threads].iter().any(|scan| scan.notes.gaps > 0))
    };
    // The other end is not missed if its rank was left out on purpose.
    let has_all = !survey.context.trace.has_chosen_ranks();
    let is_expected = |rank| has_all || survey.context.process_index(rank).is_some();
    let strangers = survey.linked.iter().map(|linked| linked.traffic.with_strangers);
    let mut counts = [strangers.filter(|_| has_all).sum(), 0];
    let pairs = survey.matching.pairs.iter();
    for (&(from, to), outcome) in pairs.filter(|((a, b), _)| is_expected(*a) && is_expected(*b)) {
        counts[usize::from(has_gaps(to))] += outcome.unreceived.values().sum::<u64>();
        counts[usize::from(has_gaps(from))] += outcome.unsent;
        counts[1] += outcome.half_seen;
    }
    counts.into()
}

/// Sentences on the waits that could not be judged.
pub(crate) fn doubts_on_matching(survey: &Survey) -> Vec<String> {
    let (pairs, mut doubts) = (&survey.matching.pairs, Vec::new());
    let sum = |field: fn(&Outcome) -> u64| pairs.values().map(field).sum::<u64>();
    let mut doubt = |count, noun, text: String| {
        doubts.extend((count > 0).then(|| format!("{} {text}", plural(count, noun))));
    };
    let (unmatched, in_gaps) = unmatched(survey);
    let example =
        pairs.iter().find_map(|(&(from, to), outcome)| match outcome.unreceived.keys().next() {
            Some(label) => Some(format!(
                " (the first: rank {from} to {to}, tag {}, never received)",
                label.tag
            )),
            None => (outcome.unsent > 0)
                .then(|| format!(" (the first: rank {from} to {to}, no send seen)")),
        });
    let example = example.filter(|_| in_gaps == 0).unwrap_or_default();
    doubt(
        unmatched,
        "message",
        format!("had only one end in the trace{example}. No wait is counted for them."),
    );
    doubt(
        in_gaps,
        "message",
        "had one end in a gap of the trace. No wait is counted for them.".into(),
    );
    let why = "threads used the same peer and tag at once, or a gap hid how many came before";
    doubt(sum(|pair| pair.ambiguous), "message", format!("may be paired wrongly: {why}."));
    let lead =
        words::time(seconds(pairs.values().map(|pair| pair.most_backwards_ns).max().unwrap_or(0)));
    let text = format!(
        "arrived before being sent, by up to {lead}. Waits between nodes are no more exact \
         than that."
    );
    doubt(sum(|pair| pair.backwards), "message", text);
    let unaligned = survey.context.trace.alignment.map_or(0, |found| found.unaligned_nodes);
    let text = "exchanged nothing with any other, and so went by the wall clock alone.";
    doubt(unaligned as u64, "node", text.into());
    let text = "lacked some members in the trace. Waiting for those is not counted.";
    doubt(survey.matching.partial_collectives, "collective call", text.into());
    doubts
}

pub(super) fn warnings(survey: &Survey, names: &Names) -> Vec<String> {
    const MISUSES_SHOWN: usize = 5;
    let trace = survey.context.trace;
    let mut warnings = Vec::new();
    if let Some(Abort { rank, code, site, time_s }) = abort(survey, names) {
        let site = site.map(|site| format!(" at {site}")).unwrap_or_default();
        warnings.push(format!(
            "Rank {rank} called MPI_Abort{site} with code {code}, after {}.",
            words::time(time_s)
        ));
    }
    warnings.extend(trace.warnings());
    if !trace.is_profile() {
        warnings.extend(doubts_on_matching(survey));
    }

    let (mut misuses, mut paused, mut failed) = (BTreeMap::new(), Vec::new(), 0);
    for thread in survey.chosen_threads() {
        let (notes, process) = (&survey.scans[thread].notes, survey.context.process_of(thread));
        let mut note = |region, what, count| {
            let (total, ranks) =
                misuses.entry((names.region(region).0, what)).or_insert((0, Vec::new()));
            *total += count;
            ranks.extend(Some(process.rank).filter(|rank| ranks.last() != Some(rank)));
        };
        for (&(misuse, region), &count) in &notes.misuses {
            let what = match misuse {
                // VT_USER_END also reports so a region that is open, but not the innermost.
                Misuse::NotOpen => "was left out of order, or without being open",
                Misuse::NotClosed => {
                    "was still open when a region around it was left, and was closed then"
                }
            };
            // A function that merely calls weft_leave is not the program's mistake.
            if trace.regions[region as usize].kind != weft_format::RegionKind::Function {
                note(region, what, count);
            }
        }
        let exited = matches!(process.state, ProcessState::Exited(_)) && notes.abort.is_none();
        for &region in notes.last.open.iter().filter(|_| exited) {
            if trace.regions[region as usize].kind == weft_format::RegionKind::User {
                note(region, "was never left, and counts until its thread ended", 1);
            }
        }
        paused.extend(
            Some(process.rank).filter(|rank| notes.gaps > 0 && paused.last() != Some(rank)),
        );
        failed += notes.failed_calls;
    }
    let more = misuses.len().saturating_sub(MISUSES_SHOWN);
    for ((name, what), (count, ranks)) in misuses.into_iter().take(MISUSES_SHOWN) {
        let (times, ranks) = (plural(count, "time"), words::ranks(ranks));
        warnings.push(format!(
            "Unbalanced regions: {name:?} {what} ({times}, {ranks}). Pair each enter with a \
             leave, innermost first."
        ));
    }
    warnings.extend(
        (more > 0).then(|| format!("{} unbalanced too.", plural(more as u64, "other region"))),
    );
    if !paused.is_empty() && trace.kept() == (0..u64::MAX) {
        let ranks = words::ranks(paused);
        warnings.push(format!(
            "Part of the time of {ranks} was not recorded. It counts \
            neither as work nor as waiting."
        ));
    }
    warnings
        .extend((failed > 0).then(|| format!("{} returned an error.", plural(failed, "MPI call"))));
    warnings
}
