//! Links the members of each collective call by who needs whose data.

use std::collections::BTreeSet;

use weft_format::CommId;
use weft_format::event::ROOT_HERE;
use weft_read::Comm;

use crate::model::context::Context;
use crate::model::edges::{DependencyKind, Gates, Meeting, Rounds, Step, latest};
use crate::model::patterns::Pattern;
use crate::sources::mpi::actions::Shape;
use crate::sources::mpi::parcels::Part;
use crate::spool::{Merge, Record, Spool};

/// About this many are put in order at a time.
const PARTS_AT_ONCE: usize = 2048;

struct Member {
    side: usize,
    rank: u32,
    part: Part,
}

impl Member {
    fn is_root(&self, comm: &Comm) -> bool {
        self.part.call.root == if comm.is_inter() { ROOT_HERE } else { self.rank as i32 }
    }

    /// Its completing step, if it gets any data.
    fn receiving(&self) -> Option<Step> {
        self.part.done.filter(|_| self.part.call.receives)
    }
}

/// Links one batch. Returns how many of its calls lack a member that is in the trace.
pub(super) fn link(
    context: &Context,
    parts: &[(usize, Spool<Part>)],
    links: &mut impl Gates,
) -> u64 {
    let threads = |&(process, _): &(usize, _)| context.process_threads[process].threads.clone();
    let threads: Vec<_> = parts.iter().map(threads).collect();
    // For each spool, its process's membership of the communicator for which that was last looked up.
    let mut memberships = vec![(None, None); parts.len()];
    let mut call = OneCall {
        id: 0,
        comm: context.trace.comm(CommId(0)),
        depth: 0,
        members: Vec::new(),
        waiters: Vec::new(),
        sources: Vec::new(),
    };
    let (mut merged, mut partial) = (Merge::new(parts.iter().map(|(_, spool)| spool)), 0);
    while let Some(first) = merged.next_key() {
        let calls = PARTS_AT_ONCE.div_ceil(parts.len()) as u64;
        let taken = merged.take_keys(first..first + calls);
        let (mut taken, mut at) = (taken.iter_from(0).peekable(), 0);
        while let Some(part) = taken.next() {
            // The parts of a call come in the order of their spools.
            while !threads[at].contains(&(part.post.thread as usize)) {
                at += 1;
            }
            let id = part.call.comm;
            if memberships[at].0 != Some(id) {
                memberships[at] =
                    (Some(id), context.trace.processes[parts[at].0].membership(CommId(id)));
            }
            call.members.extend(memberships[at].1.map(|(side, rank)| Member { side, rank, part }));
            if taken.peek().is_none_or(|next| next.key() != part.key()) {
                if call.id != id {
                    call.move_to(context, id);
                }
                partial += u64::from(call.members.len() < call.comm.traced());
                if call.members.len() > 1 {
                    call.link(links);
                }
                call.members.clear();
                at = 0;
            }
        }
    }
    partial
}

struct OneCall<'a> {
    id: u32,
    comm: &'a Comm,
    /// Of a binary tree over its nodes.
    depth: u32,
    members: Vec<Member>,
    waiters: Vec<Step>,
    sources: Vec<Step>,
}

impl<'a> OneCall<'a> {
    #[cold]
    fn move_to(&mut self, context: &Context<'a>, id: u32) {
        let (trace, comm) = (context.trace, context.trace.comm(CommId(id)));
        // The ranks of a node first meet among themselves. With one node, each stands for its own.
        let nodes = comm.traced_ranks().filter_map(|rank| Some(trace.process(rank)?.node));
        let leaves =
            if trace.nodes == 1 { comm.traced() } else { BTreeSet::from_iter(nodes).len() };
        (self.id, self.comm, self.depth) = (id, comm, leaves.next_power_of_two().ilog2());
    }

    fn link(&mut self, links: &mut impl Gates) {
        let (comm, shape) = (self.comm, self.members[0].part.call.shape);
        let (pattern, strict) = match shape {
            Shape::Barrier => (Pattern::Barrier, true),
            Shape::AllToAll => (Pattern::AllToAll, true),
            Shape::Exchange => (Pattern::AllToAll, false),
            Shape::FromRoot => (Pattern::LateBroadcast, true),
            Shape::ToRoot => (Pattern::EarlyReduce, true),
            Shape::Scan => (Pattern::EarlyScan, true),
            Shape::Neighbours => (Pattern::Neighbour, false),
            Shape::Setup => (Pattern::CollectiveSetup, false),
            Shape::Fence => (Pattern::RmaSync, false),
        };
        let rounds = Rounds::after_signal(if shape == Shape::Neighbours { 1 } else { self.depth });
        let kind = DependencyKind { pattern, strict, rounds };
        match shape {
            Shape::Setup | Shape::Fence => {
                self.choose(|member| member.part.done, |_| true);
                links.join(&self.waiters, &self.sources, kind, Meeting::Comm(self.id));
            }
            Shape::Barrier | Shape::AllToAll | Shape::Exchange => {
                let waits =
                    |m: &Member| if shape == Shape::Barrier { m.part.done } else { m.receiving() };
                for side in 0..=usize::from(comm.is_inter()) {
                    self.choose(
                        |m| waits(m).filter(|_| m.side == side),
                        |m| m.side == comm.peer_side(side),
                    );
                    links.join(&self.waiters, &self.sources, kind, Meeting::Comm(self.id));
                }
            }
            Shape::FromRoot => {
                self.choose(|m| m.receiving().filter(|_| !m.is_root(comm)), |m| m.is_root(comm));
                if let Some(&root) = self.sources.first() {
                    self.waiters.iter().for_each(|&waiter| links.depend(waiter, root, kind));
                }
            }
            Shape::ToRoot => {
                let contributes = |m: &Member| m.part.call.sends && !m.is_root(comm);
                self.choose(|m| m.receiving().filter(|_| m.is_root(comm)), contributes);
                links.join(&self.waiters, &self.sources, kind, Meeting::Pair);
            }
            Shape::Scan => self.link_scan(kind, links),
            Shape::Neighbours => self.link_neighbours(kind, links),
        }
    }

    fn choose(
        &mut self,
        waits: impl Fn(&Member) -> Option<Step>,
        source: impl Fn(&Member) -> bool,
    ) {
        self.waiters.clear();
        self.waiters.extend(self.members.iter().filter_map(waits));
        self.sources.clear();
        self.sources.extend(self.members.iter().filter(|m| source(m)).map(|m| m.part.post));
    }

    /// Links each member to the last of those below it, and to the next below.
    fn link_scan(&mut self, kind: DependencyKind, links: &mut impl Gates) {
        self.members.sort_by_cached_key(|member| member.rank);
        let mut last = self.members[0].part.post;
        for pair in self.members.windows(2) {
            let below = pair[0].part.post;
            last = latest([last, below]).unwrap_or(last);
            if let Some(waiter) = pair[1].receiving() {
                links.depend(waiter, last, kind);
                if below != last {
                    links.depend(waiter, below, kind);
                }
            }
        }
    }

    fn link_neighbours(&mut self, kind: DependencyKind, links: &mut impl Gates) {
        self.members.sort_by_cached_key(|member| member.rank);
        for member in &self.members {
            let Some(waiter) = member.receiving() else { continue };
            for source in self.comm.sources(member.rank) {
                if let Ok(at) = self.members.binary_search_by_key(source, |member| member.rank) {
                    links.depend(waiter, self.members[at].part.post, kind);
                }
            }
        }
    }
}
