//! Runs the recorded dependencies again with other durations.
//!
//! Each thread goes forward until it needs a gate that is not open yet. Several scenarios are
//! replayed side by side, since following the graph costs more than the arithmetic.

pub(crate) mod balance;
mod border;
mod changes;
mod gates;
pub(crate) mod hand_outs;
mod plan;
mod run;
pub(crate) mod scenario;
pub(crate) mod selection;
pub(crate) mod spread;
mod supply;
mod times;
pub(crate) mod tolerance;
mod turns;

use std::ops::Range;
use std::sync::atomic::AtomicU64;

use weft_read::Workers;

use self::border::Border;
use self::changes::Changes;
use self::hand_outs::HandOuts;
use self::hand_outs::shares::Shares;
use self::plan::Planner;
use self::run::Replay;
use self::scenario::{Scenario, latencies};
use self::supply::Supply;
use crate::Analysis;
use crate::loops::Loops;
use crate::parallel::in_parallel;

const MAX_SCENARIOS: usize = 8;

/// Rounds a predicted time. Exact halves are common, and the last bits of a sum, which depend on
/// how much of the trace was read, must not decide which way those go.
pub(crate) fn whole_ns(ns: f64) -> f64 {
    (ns + 0.0173).round()
}

/// The length of the window under each scenario.
pub(crate) fn predict(
    analysis: &Analysis,
    loops: &Loops,
    hand_outs: &HandOuts,
    scenarios: &[&Scenario],
) -> Vec<f64> {
    let deals = |&at: &usize| scenarios[at].deals && !hand_outs.is_empty();
    let (dealing, others): (Vec<_>, Vec<_>) = (0..scenarios.len()).partition(deals);
    let at_once = if has_many_spots(analysis) { 2 } else { MAX_SCENARIOS };
    let batches = Vec::from_iter(dealing.chunks(at_once).chain(others.chunks(at_once)));
    let slices: usize = analysis.thread_waits.iter().map(|own| own.timeline.len()).sum();
    let done =
        analysis.survey.context.trace.progress.begin("replaying", (slices * batches.len()) as u64);
    let replay_batch = |batch: &&[usize]| {
        let (own, end) =
            (Vec::from_iter(batch.iter().map(|&at| scenarios[at])), analysis.survey.window.end);
        replay(analysis, loops, &own, deals(&batch[0]).then_some(hand_outs), end, &done)
    };
    let lengths = match takes_turns(analysis) {
        true => batches.iter().map(replay_batch).collect(),
        false => in_parallel(&batches, replay_batch),
    };
    let mut all = vec![0.0; scenarios.len()];
    batches.concat().into_iter().zip(lengths.concat()).for_each(|(at, length)| all[at] = length);
    all
}

/// Whether replays are made one after another, as each takes much memory or all workers.
pub(crate) fn takes_turns(analysis: &Analysis) -> bool {
    const MANY_THREADS: usize = 1 << 13;
    analysis.has_helpers() || analysis.survey.scans.len() > MANY_THREADS || has_many_spots(analysis)
}

/// Whether there are so many spots that only a few scenarios fit in memory at a time.
fn has_many_spots(analysis: &Analysis) -> bool {
    const MANY: usize = 1 << 19;
    let scans = &analysis.survey.scans;
    let spots: usize = scans.iter().map(|scan| scan.timeline.spots.len()).sum();
    // With a few for each of very many threads, the threads' own state weighs more.
    spots > MANY && spots > 100 * scans.len()
}

/// The length of the window up to the recorded time `until`, under at most `MAX_SCENARIOS`.
fn replay(
    analysis: &Analysis,
    loops: &Loops,
    scenarios: &[&Scenario],
    hand_outs: Option<&HandOuts>,
    until: u64,
    done: &AtomicU64,
) -> Vec<f64> {
    let (survey, cuts) = (&analysis.survey, |process| loops.cuts(process));
    let members = survey.in_window();
    // Without its waits, a host would seem to finish before its devices.
    let queues =
        members.clone().flat_map(|process| survey.context.devices(process).into_values().flatten());
    let queues = queues
        .map(|queue| (queue, survey.scans[queue].notes.last.since))
        .filter(|own| own.1 <= until);
    let stops = members.filter_map(|process| survey.ending(process)).chain(queues);
    let stops = Vec::from_iter(stops.map(|(thread, time)| (thread, time.min(until))));
    let whole = Part {
        analysis,
        threads: 0..survey.scans.len(),
        scenarios,
        cuts: &cuts,
        stops: &stops,
        done,
    };
    let ends = match hand_outs {
        // With wrong clocks, two pools can seem to wait for each other.
        Some(_) => Some(whole.replay(hand_outs, None)).filter(|own| own.1).map(|own| own.0),
        None => spread::replay(&whole),
    };
    let ends = ends.unwrap_or_else(|| whole.replay(None, None).0);
    ends.into_iter().map(|end| (end - survey.window.start as f64).max(0.0)).collect()
}

/// What is replayed in one place: all threads, or those of one worker.
struct Part<'a> {
    analysis: &'a Analysis<'a>,
    threads: Range<usize>,
    scenarios: &'a [&'a Scenario],
    /// By process.
    cuts: &'a dyn Fn(usize) -> &'a [u64],
    /// The threads with which the window ends, and their recorded times for that.
    stops: &'a [(usize, u64)],
    done: &'a AtomicU64,
}

impl Part<'_> {
    /// When the window ends in each scenario, and whether every stop was reached. With `workers`, all of
    /// those must call this.
    fn replay(&self, hand_outs: Option<&HandOuts>, workers: Option<&Workers>) -> (Vec<f64>, bool) {
        match self.scenarios.len() {
            ..=2 => self.replay_as::<2>(hand_outs, workers),
            3..=4 => self.replay_as::<4>(hand_outs, workers),
            _ => self.replay_as::<MAX_SCENARIOS>(hand_outs, workers),
        }
    }

    fn replay_as<const SCENARIOS: usize>(
        &self,
        hand_outs: Option<&HandOuts>,
        workers: Option<&Workers>,
    ) -> (Vec<f64>, bool) {
        let Self { analysis, scenarios, stops, .. } = *self;
        let (context, none, shares) =
            (&analysis.survey.context, HandOuts::default(), Shares::default());
        let pools = (hand_outs.unwrap_or(&none), &shares);
        let changes =
            Changes::<SCENARIOS>::of(analysis, self.threads.clone(), self.cuts, scenarios);
        let planner = |(thread, changes)| {
            let mut planner = Planner::new(analysis, thread, changes, pools);
            planner.latency = latencies(scenarios);
            planner
        };
        let mut planners = Vec::from_iter(self.threads.clone().zip(changes).map(planner));
        let (mut replay, first) =
            (Replay::new(context.threads.len(), scenarios, pools), self.threads.start);
        stops.iter().for_each(|&(thread, time)| planners[thread - first].stop = Some(time));
        (replay.still_to_stop, replay.border) =
            (stops.len(), workers.map(|_| Border::new(context)));
        let supply = Supply::new(planners, self.done);
        let has_stopped = rayon::in_place_scope(|scope| {
            let next = &mut |thread, moves: &mut _| supply.next(thread - first, moves, scope);
            match workers {
                Some(workers) => spread::run(&mut replay, self.threads.clone(), workers, next),
                None => {
                    replay.run(next);
                    replay.still_to_stop == 0
                }
            }
        });
        (replay.end[..scenarios.len()].to_vec(), has_stopped)
    }
}
