//! Brings the parcels of all processes together, and turns them into links between threads.
//!
//! The units of work are a pair of ranks, a batch of collectives, and a window.
//! Each is independent of the rest, so the result does not depend on how they are shared out.

mod collective_plan;
mod collectives;
mod messages;
mod window_locks;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub(crate) use self::messages::Outcome;
use crate::Error;
use crate::model::context::Context;
use crate::model::edges::Gates;
use crate::sources::mpi::parcels::Parcels;
use crate::spool::deliver;
use crate::workers::Collective;

/// Complete on the first worker only.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Matching {
    /// By sender and receiver; only the pairs with anything to say.
    pub pairs: BTreeMap<(u32, u32), Outcome>,
    /// Collectives that lack the record of a member that is in the trace.
    pub partial_collectives: u64,
}

/// The start of a cell, from which on an excerpt's messages are matched.
pub(crate) struct Cut<'a> {
    pub cell: u32,
    pub time: u64,
    pub whole: &'a Matching,
}

/// Names a unit of work. Their results are used in this order, whoever made them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Unit {
    Process,
    Pair(u32, u32),
    Batch(u32, u32),
    Window(u32),
}

type Outputs<G> = Vec<(Unit, <G as Gates>::Output)>;

/// Takes the parcels of this worker's processes. `gates` makes the collector of each unit that falls
/// to this worker, from a number that no process and no other batch has.
pub(crate) fn exchange<G: Gates>(
    context: &Context,
    all: &Collective,
    parcels: Vec<Parcels>,
    cut: Option<Cut>,
    gates: impl Fn(usize) -> G + Sync,
) -> Result<(Matching, Outputs<G>), Error> {
    let (mut ends, mut parts, mut epochs) = (Vec::new(), Vec::new(), Vec::new());
    for (process, parcels) in context.own.clone().zip(parcels) {
        let rank = context.trace.processes[process].rank;
        ends.extend(parcels.sends.into_iter().map(|(to, spool)| ((rank, to), (true, spool))));
        ends.extend(
            parcels.receives.into_iter().map(|(from, spool)| ((from, rank), (false, spool))),
        );
        parts.extend(parcels.parts);
        epochs.extend(parcels.epochs);
    }
    let (own, workers) = (context.trace.workers.number(), context.trace.workers.count());

    let pairs = deliver(all.route(ends, |&((from, _), _)| context.worker_of_rank(from)));
    let pairs = context.spooling_stage("matching messages", pairs, |(pair, ends)| {
        let mut gates = gates(0);
        let side = |sending| ends.iter().filter(move |end| end.0 == sending).map(|end| &end.1);
        let outcome =
            messages::pair_up(context, pair, side(true), side(false), cut.as_ref(), &mut gates);
        let outcome = (outcome != Outcome::default()).then(|| Box::new((pair, outcome)));
        (outcome, (Unit::Pair(pair.0, pair.1), gates.finish()))
    })?;
    let (outcomes, mut units): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();

    let batches = all.route(parts, |&((comm, batch), _)| {
        context.trace.division.deal(comm as usize + (comm >> 8) as usize + batch as usize)
    });
    let batches = deliver(batches).into_iter().enumerate();
    let batches = context.spooling_stage(
        "matching collectives",
        batches,
        |(nth, ((comm, batch), parts))| {
            let mut gates = gates(context.process_threads.len() + nth * workers + own);
            let partial = collectives::link(context, &parts, &mut gates);
            (partial, (Unit::Batch(comm, batch as u32), gates.finish()))
        },
    )?;
    let mut partial = vec![batches.iter().map(|(partial, _)| partial).sum::<u64>()];
    units.extend(batches.into_iter().map(|(_, unit)| unit));

    let windows =
        deliver(all.route(epochs, |&(window, _)| context.trace.division.deal(window as usize)));
    units.extend(context.spooling_stage("matching locks", windows, |(window, epochs)| {
        let mut gates = gates(0);
        window_locks::link(&epochs, &mut gates);
        (Unit::Window(window), gates.finish())
    })?);

    let mut outcomes: Vec<_> = outcomes.into_iter().flatten().map(|outcome| *outcome).collect();
    all.gather(&mut outcomes);
    all.gather(&mut partial);
    let pairs = outcomes.into_iter().collect();
    Ok((Matching { pairs, partial_collectives: partial.iter().sum() }, units))
}
