//! The causes of waiting, and the critical path.
//!
//! Each waiter tells the thread that it waited for how it spent the time since the two were last
//! in step (`claims`). That thread works out where it took longer (`delays`). One sweep backwards
//! in time then passes each wait on through the chain of waits behind it (`sweep`). All three take a
//! part of the run at a time (`rounds`), so that what they pass each other stays small. A few threads on
//! one worker need no claims (`direct`).

mod claims;
mod delays;
mod direct;
mod history;
mod kernels;
mod order;
mod rounds;
mod sweep;

use serde::{Deserialize, Serialize};

use self::delays::Delays;
use self::direct::Direct;
use self::history::History;
use self::sweep::Sweep;
use crate::Error;
use crate::model::context::Context;
use crate::model::patterns::Symptom;
use crate::model::place::Place;
use crate::model::scope::Interval;
use crate::spool::{Merge, Spool, deliver_to_threads};
use crate::survey::Survey;
use crate::waits::{ThreadWaits, WAITING};
use crate::workers::{Collective, Distributed};

/// The waiting that a thread's delay in one place caused, by the wait that it ended.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Cause {
    pub thread: usize,
    pub place: Place,
    pub symptom: Symptom,
    pub ns: f64,
    /// The part of `ns` that those waits themselves took; the rest spread from them.
    pub direct_ns: f64,
}

impl Cause {
    /// What tells it from the others of its thread.
    fn kind(&self) -> (Place, Symptom) {
        (self.place, self.symptom)
    }
}

/// Complete on the first worker only.
pub(crate) struct Blame {
    pub causes: Vec<Cause>,
    /// The time of each thread and place on the critical path.
    pub critical_path: Vec<(usize, Place, u64)>,
    /// When the critical path is on each of this worker's threads.
    pub stretches: Vec<Spool<Interval>>,
}

const STAGE: &str = "finding causes";

/// Of how many threads the delays are merged before they go to the sweep.
fn merged_threads(context: &Context) -> usize {
    const MANY: usize = 2048;
    match context.threads.len() * context.trace.workers.count() {
        ..MANY => 1,
        _ => (context.own_threads.len() / claim_groups()).clamp(1, 128),
    }
}

/// Enough to keep all cores busy. The result does not depend on it.
fn claim_groups() -> usize {
    16 * rayon::current_num_threads()
}

fn sweep_directly(
    context: &Context,
    (direct, threads): (&Direct, &[ThreadWaits]),
    sweep: &mut Sweep,
    all: &Collective,
) -> Result<(), Error> {
    let pieces = rounds::plan(threads, direct.blocks(), all);
    let done = context.trace.progress.begin(STAGE, pieces.len() as u64);
    let rounds = pieces.chunks(2 * rayon::current_num_threads());
    let rounds = rounds.map(|round| context.spooling(&done, round, |ends| direct.piece(ends)));
    sweep.settle_rounds(rounds, Sweep::settle_pieces)
}

/// Only the first worker has the sweep.
fn sweep_by_claims(
    context: &Context,
    thread_waits: &Distributed<ThreadWaits>,
    sweep: Option<&mut Sweep>,
    all: &Collective,
) -> Result<(), Error> {
    let own = &context.own_threads;
    let rounds = rounds::plan(&thread_waits[own.clone()], rounds::blocks_of_claims(context), all);
    let groups = thread_waits[own.clone()].chunks(own.len().div_ceil(claim_groups()).max(1));
    let merged = merged_threads(context);
    let items = rounds.len() * (groups.len() + own.len().div_ceil(merged));
    let done = context.trace.progress.begin(STAGE, items as u64);
    let delays_of = |ends| {
        let claim = |threads| claims::make(&context.store, threads, &ends);
        let claims =
            context.spooling(&done, groups.clone(), claim)?.into_iter().flatten().collect();
        let claims = all.route(claims, |&(by, _)| context.worker_of_thread(by));
        let mut inboxes = own.clone().zip(deliver_to_threads(claims, own));
        let next = || Vec::from_iter(inboxes.by_ref().take(merged));
        let inboxes = std::iter::repeat_with(next).take_while(|some| !some.is_empty());
        let find = |(thread, inbox): (usize, Vec<_>)| {
            delays::find(&context.store, thread, &thread_waits[thread], &inbox)
        };
        let mut delays = context.spooling(&done, inboxes, |some| {
            Delays::merge(&context.store, some.into_iter().map(find).collect())
        })?;
        all.gather(&mut delays);
        context.store.check().map(|()| delays)
    };
    let mut rounds = rounds.into_iter().map(delays_of);
    match sweep {
        Some(sweep) => sweep.settle_rounds(rounds, Sweep::settle_delays),
        None => rounds.try_for_each(|delays| delays.map(drop)),
    }
}

pub(crate) fn assign(
    survey: &Survey,
    thread_waits: &Distributed<ThreadWaits>,
    all: &Collective,
) -> Result<Blame, Error> {
    let (context, own) = (&survey.context, &survey.context.own_threads);
    let is_first = all.is_first();
    let mut sweep = is_first.then(|| Sweep::new(survey)).flatten();
    let direct = (context.trace.workers.count() == 1).then(|| Direct::new(thread_waits)).flatten();
    match (direct, sweep.as_mut()) {
        (Some(direct), Some(sweep)) => {
            sweep_directly(context, (&direct, thread_waits), sweep, all)?
        }
        (_, sweep) => sweep_by_claims(context, thread_waits, sweep, all)?,
    }

    let (mut causes, stretches) =
        sweep.map(|sweep| sweep.finish(survey.window.start)).unwrap_or_default();
    if is_first {
        for thread in survey.chosen_threads() {
            for &(symptom, waiting) in &thread_waits[thread].waiting {
                let (place, ns) = (Place::Unexplained, waiting.unexplained_ns as f64);
                causes.push(Cause { thread, place, symptom, ns, direct_ns: ns });
            }
        }
        kernels::blame_the_slower(survey, thread_waits, &mut causes);
        causes.retain(|cause| cause.ns > 0.0);
    }

    let stretches = all.route((0..).zip(stretches).collect(), |s| context.worker_of_thread(s.0));
    let stretches: Vec<_> = stretches.into_iter().map(|(_, stretches)| stretches).collect();
    let on_path = own.clone().zip(&stretches);
    let critical_path =
        context.stage("following the critical path", on_path, |(thread, stretches)| {
            let (mut history, mut scope) =
                (History::new(&thread_waits[thread]), survey.scope_of(thread));
            for (_, Interval { start, end }) in Merge::new([stretches]) {
                scope.visit(start, end, |from, to| {
                    // Only wrong clocks put part of a wait on the path, which keeps its length.
                    let covered = history.add(from, to);
                    history.spent.add(WAITING, to - covered);
                });
            }
            let row = |(place, ns)| (thread, thread_waits[thread].past.places[place as usize], ns);
            history.spent.iter().map(row).collect::<Vec<_>>()
        });
    let mut critical_path = critical_path.concat();
    all.gather(&mut critical_path);
    Ok(Blame { causes, critical_path, stretches })
}
