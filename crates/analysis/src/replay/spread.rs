//! Has every worker replay its own threads.
//!
//! **Problem.** A replay holds a block of every thread's timeline at once. With many thousands of
//! ranks, that is most of the first worker's memory.
//!
//! **Method.** The workers go in rounds. Each takes its threads as far as it can, and then all swap
//! their signals to each other's gates, their questions about those, and the answers.
//!
//! **Invariant.** A gate opens at the latest of its signals, in whatever order they come. So the
//! result is that of one worker alone.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};
use weft_read::Workers;

use super::Part;
use super::run::{NextMoves, Replay};
use super::scenario::{Adjustment, Scenario};
use crate::Analysis;
use crate::workers::Collective;

/// With fewer threads, the rounds would take longer than the work in them.
const MIN_THREADS_EACH: usize = 256;
/// The means of levelled turns go with each thread, and so there must be few.
const MAX_TURNS: usize = 1024;

/// One worker's share of a replay.
#[derive(Serialize, Deserialize)]
struct Order {
    scenarios: Vec<Scenario>,
    /// For each of its processes.
    cuts: Vec<Vec<u64>>,
    stops: Vec<(usize, u64)>,
}

/// Every worker must call this. The first does the `work`, and the others help with its replays.
pub(crate) fn with_helpers<T>(
    analysis: &Analysis,
    all: &Collective,
    work: impl FnOnce() -> T,
) -> Option<T> {
    let context = &analysis.survey.context;
    let workers = &context.trace.workers;
    let is_worthwhile =
        workers.count() > 1 && context.threads.len() >= MIN_THREADS_EACH * workers.count();
    if !all.is_first() {
        while is_worthwhile && let Some(order) = workers.scatter(|_| None::<Order>) {
            replay_own_threads(analysis, &order, &AtomicU64::default());
        }
        return None;
    }
    analysis.has_helpers.store(is_worthwhile, Relaxed);
    let result = work();
    if analysis.has_helpers.swap(false, Relaxed) {
        workers.scatter(|_| None::<Order>);
    }
    Some(result)
}

/// On the first worker. `None` if that must replay it alone, as it must to break a ring of gates.
pub(super) fn replay(whole: &Part) -> Option<Vec<f64>> {
    let (context, mut adjustments) =
        (&whole.analysis.survey.context, whole.scenarios.iter().flat_map(|own| &own.adjustments));
    let is_long = |own: &Adjustment| matches!(own, Adjustment::ByTurn { means, .. } if means.len() > MAX_TURNS);
    (whole.analysis.has_helpers() && !adjustments.any(|own| is_long(&own.1))).then_some(())?;
    let order = context.trace.workers.scatter(|worker| {
        let (processes, threads) = context.share_of(worker);
        Some(Order {
            scenarios: whole.scenarios.iter().map(|own| own.of_threads(&threads)).collect(),
            cuts: processes.map(|process| (whole.cuts)(process).to_vec()).collect(),
            stops: whole.stops.iter().filter(|own| threads.contains(&own.0)).copied().collect(),
        })
    })?;
    replay_own_threads(whole.analysis, &order, whole.done)
}

fn replay_own_threads(
    analysis: &Analysis,
    Order { scenarios, cuts, stops }: &Order,
    done: &AtomicU64,
) -> Option<Vec<f64>> {
    let (context, scenarios) = (&analysis.survey.context, &Vec::from_iter(scenarios));
    let (cuts, workers) =
        (&|process: usize| &cuts[process - context.own.start][..], &context.trace.workers);
    let part =
        Part { analysis, threads: context.own_threads.clone(), scenarios, cuts, stops, done };
    let (ends, has_stopped) = part.replay(None, Some(workers));
    let mut all = vec![ends];
    workers.gather(&mut all);
    let later = |a: Vec<f64>, b: Vec<f64>| a.into_iter().zip(b).map(|(a, b)| a.max(b)).collect();
    all.into_iter().reduce(later).filter(|_| has_stopped)
}

/// How a worker stands after a round.
#[derive(Serialize, Deserialize)]
struct Standing {
    still_to_stop: usize,
    has_notes: bool,
    /// Recorded times: how far its parked threads' moves reach, and where the earliest idle one is.
    parked_until: Option<u64>,
    idle_from: Option<u64>,
}

/// As `Replay::run`, for this worker's `threads`. False if a ring of gates has stopped all.
pub(super) fn run<const SCENARIOS: usize>(
    replay: &mut Replay<SCENARIOS>,
    threads: Range<usize>,
    workers: &Workers,
    supply: &mut NextMoves<SCENARIOS>,
) -> bool {
    let (mut idle, mut is_parked) = (Vec::from_iter(threads.clone()), vec![false; threads.len()]);
    let mut reach = u64::MAX;
    loop {
        // A thread gets moves once a round, and not if it is ahead of all that wait: its gates would pile up.
        let mut due;
        (due, idle) =
            idle.into_iter().partition::<Vec<_>, _>(|&at| replay.runners[at].horizon <= reach);
        loop {
            let thread = match (replay.gates.woken.pop(), &mut replay.border) {
                (Some(other), Some(border)) if !threads.contains(&other) => {
                    border.answer(other, &mut replay.gates);
                    continue;
                }
                (Some(own), _) => own,
                (None, _) => match due.pop() {
                    Some(own) if replay.refill(own, supply) => own,
                    Some(_) => continue,
                    None => break,
                },
            };
            let is_idle = replay.advance(thread);
            is_parked[thread - threads.start] = !is_idle;
            idle.extend(is_idle.then_some(thread));
        }

        let Some(border) = &mut replay.border else { return false };
        let (notes, horizon) =
            (std::mem::take(&mut border.outbox), |at: usize| replay.runners[at].horizon);
        let all = workers.gather_everywhere(vec![Standing {
            still_to_stop: replay.still_to_stop,
            has_notes: !notes.is_empty(),
            parked_until: threads
                .clone()
                .filter(|at| is_parked[at - threads.start])
                .map(horizon)
                .max(),
            idle_from: idle.iter().copied().map(horizon).min(),
        }]);
        let (has_notes, idle_from) =
            (all.iter().any(|own| own.has_notes), all.iter().filter_map(|own| own.idle_from).min());
        if all.iter().all(|own| own.still_to_stop == 0) {
            return true;
        } else if !has_notes && idle_from.is_none() {
            return false;
        }
        let parked_until = all.iter().filter_map(|own| own.parked_until).max();
        reach = parked_until
            .map_or(u64::MAX, |until| until.max(idle_from.filter(|_| !has_notes).unwrap_or(0)));
        for (_, note) in workers.route(notes, |own| own.0) {
            border.take(note, &mut replay.gates);
        }
    }
}
