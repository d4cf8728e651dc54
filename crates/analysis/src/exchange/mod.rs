//! Brings the parcels of all processes together, and turns them into links between threads.
//!
//! The units of work are a pair of ranks, a batch of one communicator's collectives, and a window.
//! Each is independent of the rest, so the result does not depend on how they are shared out.

mod collectives;
mod messages;
mod window_locks;

use std::collections::BTreeMap;

use rayon::prelude::*;

pub(crate) use self::messages::Outcome;
use crate::context::Context;
use crate::graph::Links;
use crate::link::LinksByThread;
use crate::link::parcels::Parcels;
use crate::store::deliver;

#[derive(Default)]
pub(crate) struct Matching {
    /// By sender and receiver; only the pairs with anything to say.
    pub pairs: BTreeMap<(u32, u32), Outcome>,
    /// Collectives that lack the record of a member that is in the trace.
    pub partial_collectives: u64,
}

pub(crate) fn exchange(context: &Context, parcels: Vec<Parcels>) -> (Matching, LinksByThread) {
    let (mut ends, mut parts, mut epochs) = (Vec::new(), Vec::new(), Vec::new());
    for (process, parcels) in context.trace.processes.iter().zip(parcels) {
        let rank = process.rank;
        ends.extend(parcels.sends.into_iter().map(|(to, spool)| ((rank, to), (true, spool))));
        ends.extend(
            parcels.receives.into_iter().map(|(from, spool)| ((from, rank), (false, spool))),
        );
        parts.extend(parcels.parts.into_iter().map(|(batch, spool)| (batch, (process, spool))));
        epochs.extend(parcels.epochs);
    }

    let pairs = deliver(ends).into_par_iter().map(|(pair, ends)| {
        let mut links = Links::new(&context.store, 0);
        let side = |sending| ends.iter().filter(move |end| end.0 == sending).map(|end| &end.1);
        let outcome = messages::pair_up(context, pair, side(true), side(false), &mut links);
        ((pair, outcome), links.finish())
    });
    let (pairs, message_links): (Vec<_>, Vec<_>) = pairs.unzip();

    let batches = deliver(parts).into_par_iter().enumerate().map(|(number, ((comm, _), parts))| {
        let mut links = Links::new(&context.store, context.crews.len() + number);
        (collectives::link(context, comm, &parts, &mut links), links.finish())
    });
    let (partial, collective_links): (Vec<u64>, Vec<_>) = batches.unzip();

    let windows = deliver(epochs).into_par_iter().map(|(_, epochs)| {
        let mut links = Links::new(&context.store, 0);
        window_locks::link(&epochs, &mut links);
        links.finish()
    });
    let lock_links: Vec<_> = windows.collect();

    let matching = Matching {
        pairs: pairs.into_iter().filter(|(_, outcome)| *outcome != Outcome::default()).collect(),
        partial_collectives: partial.iter().sum(),
    };
    (
        matching,
        [message_links, collective_links, lock_links].into_iter().flatten().flatten().collect(),
    )
}
