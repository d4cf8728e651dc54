//! The stages that read events.

use weft_read::{Process, Trace, describe_ranks};

use crate::error::MAX_DAYS;
use crate::model::context::Context;
use crate::model::edges::{LinksByThread, ThreadLinks};
use crate::model::scope::Scope;
use crate::scan::{Extent, Scanned, scan};
use crate::sources::mpi::matching::Unit;
use crate::sources::mpi::parcels::Parcels;
use crate::sources::outlet::link_threads;
use crate::sources::{Linked, Linker};
use crate::spool::deliver_to_threads;
use crate::workers::{Collective, Distributed};
use crate::{Error, Limits};

const DAY_NS: u64 = 86_400_000_000_000;

/// Of this worker's processes and their threads.
#[derive(Default)]
pub(super) struct Read {
    pub scans: Vec<Scanned>,
    pub linked: Vec<Linked>,
    pub parcels: Vec<Parcels>,
    pub links: LinksByThread,
}

pub(super) fn check(trace: &Trace, limits: &Limits) -> Result<(), Error> {
    let ranks = || trace.processes.iter().map(|process| process.rank);
    let days = |process: &Process| process.last_seen.saturating_sub(process.start) / DAY_NS;
    if trace.processes.is_empty() {
        Err(Error::Empty(trace.path.clone()))
    } else if !ranks().any(|rank| limits.has_rank(rank)) {
        Err(Error::NoSuchRanks(describe_ranks(ranks())))
    } else if let Some(process) = trace.processes.iter().find(|process| days(process) > MAX_DAYS) {
        Err(Error::TooLong { rank: process.rank, days: days(process) })
    } else {
        Ok(())
    }
}

pub(super) fn scan_and_link<'a>(
    context: &Context,
    scopes: &Distributed<Scope>,
    extent: impl Fn(usize) -> Extent<'a> + Sync,
) -> Result<Read, Error> {
    let processes = context.read_processes("reading events", |process| {
        let mut linker = Linker::new(context, process, &|_| true);
        let scans = link_threads(context, process, &mut linker, |thread, outlet| {
            scan(context, thread, &scopes[process], extent(thread), outlet)
        });
        (scans, linker.finish())
    })?;
    let mut read = Read::default();
    for (scans, (linked, parcels, links)) in processes {
        read.scans.extend(scans);
        read.linked.push(linked);
        read.parcels.push(parcels);
        read.links.extend(links);
    }
    match read.scans.iter().position(|scan| scan.timeline.slices.len() > u32::MAX as usize) {
        Some(at) => {
            Err(Error::TooManyCalls(context.process_of(context.own_threads.start + at).rank))
        }
        None => Ok(read),
    }
}

/// Moves what the report needs only in sum into the row of this worker's first chosen rank.
pub(super) fn add_up(context: &Context, limits: &Limits, linked: &mut [Linked]) {
    let own = limits.chosen(context.trace).filter(|process| context.own.contains(process));
    let mut rows = own.map(|process| process - context.own.start);
    let Some(first) = rows.next() else { return };
    for row in rows {
        let (earlier, rest) = linked.split_at_mut(row);
        earlier[first].take_sums(&mut rest[0]);
    }
}

/// Gives each of this worker's threads its links, in an order that is the same on any number of workers.
pub(super) fn deliver_links(
    context: &Context,
    all: &Collective,
    within_processes: LinksByThread,
    between: Vec<(Unit, LinksByThread)>,
) -> Vec<Vec<ThreadLinks>> {
    let units = [(Unit::Process, within_processes)].into_iter().chain(between);
    let links = units.flat_map(|(unit, links)| links.into_iter().map(move |links| (unit, links)));
    let mut links =
        all.route(links.collect(), |&(_, (thread, _))| context.worker_of_thread(thread));
    links.sort_by_cached_key(|&(unit, _)| unit);
    deliver_to_threads(links.into_iter().map(|(_, links)| links), &context.own_threads)
}
