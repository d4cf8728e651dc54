//! The causes of waiting, and the critical path.
//!
//! Each waiter tells the thread that it waited for how it spent the time since the two were last
//! in step (`claims`). That thread works out where it took longer (`delays`). One sweep backwards
//! in time then passes each wait on through the chain of waits behind it (`sweep`).

mod claims;
mod delays;
mod history;
mod sweep;

use rayon::prelude::*;

use self::history::{Checkpoints, History, Spent};
use crate::Error;
use crate::place::Place;
use crate::scope::Interval;
use crate::store::{Merge, Spool, deliver_to_threads};
use crate::survey::Survey;
use crate::waits::{Resolved, Symptom, WAITING};

/// The waiting that a thread's delay in one place caused, by the wait that it ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cause {
    pub thread: usize,
    pub place: Place,
    pub symptom: Symptom,
    pub ns: f64,
    /// The part of `ns` that those waits themselves took; the rest spread from them.
    pub direct_ns: f64,
}

pub(crate) struct Blame {
    pub causes: Vec<Cause>,
    /// The time of each thread and place on the critical path.
    pub critical_path: Vec<(usize, Place, u64)>,
    /// When the critical path is on each thread.
    pub stretches: Vec<Spool<Interval>>,
}

pub(crate) fn assign(survey: &Survey, resolved: &[Resolved]) -> Result<Blame, Error> {
    let store = &survey.context.store;
    let checkpoints: Vec<_> = resolved.par_iter().map(|r| Checkpoints::new(store, r)).collect();
    let history = |thread: usize| History::new(&resolved[thread], &checkpoints[thread]);

    let claims: Vec<_> = (resolved.par_iter().enumerate())
        .map(|(thread, own)| claims::make(store, own, history(thread)))
        .collect();
    let inboxes = deliver_to_threads(claims.into_iter().flatten(), resolved.len());
    let delays: Vec<_> = (inboxes.into_par_iter().enumerate())
        .map(|(thread, inbox)| {
            delays::find(store, thread, &resolved[thread], history(thread), &inbox)
        })
        .collect();
    store.check()?;

    let (mut causes, stretches) = sweep::run(survey, &delays);
    for thread in survey.chosen_threads() {
        for (&symptom, waiting) in &resolved[thread].waiting {
            let (place, ns) = (Place::Unexplained, waiting.unexplained_ns as f64);
            causes.push(Cause { thread, place, symptom, ns, direct_ns: ns });
        }
    }
    causes.retain(|cause| cause.ns > 0.0);

    let critical_path = stretches.par_iter().enumerate().flat_map_iter(|(thread, stretches)| {
        let (places, mut history) = (&resolved[thread].places, history(thread));
        let (mut spent, mut scope) = (Spent::new(places.len()), survey.scope_of(thread));
        for (_, Interval { start, end }) in Merge::new([stretches]) {
            scope.visit(start, end, |from, to| {
                // Only wrong clocks put part of a wait on the path, which keeps its length.
                let covered = history.add(from, to, &mut spent);
                spent.add(WAITING, to - covered);
            });
        }
        let row = |&place: &u32| (thread, places[place as usize], spent.get(place));
        spent.places.iter().map(row).collect::<Vec<_>>()
    });
    let critical_path = critical_path.collect();
    Ok(Blame { causes, critical_path, stretches })
}
