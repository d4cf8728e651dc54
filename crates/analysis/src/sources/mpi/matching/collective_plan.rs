//! Who needs whose data in a collective call. That does not depend on the call's times.

use std::collections::BTreeSet;

use weft_format::CommId;
use weft_format::event::ROOT_HERE;
use weft_read::Comm;

use crate::model::context::{Context, ThreadId};
use crate::model::edges::{DependencyKind, Gates, Meeting, Rounds, Step, latest};
use crate::model::patterns::Pattern;
use crate::sources::mpi::actions::{Call, Shape};
use crate::sources::mpi::parcels::Part;

/// A part, without its times and its number.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Role {
    call: Call,
    thread: ThreadId,
    is_done: bool,
}

impl Role {
    #[inline(always)]
    pub fn of(&Part { call, post, done }: &Part) -> Self {
        Self { call: Call { ordinal: 0, ..call }, thread: post.thread, is_done: done.is_some() }
    }
}

/// The steps of one call's parts.
#[derive(Default)]
pub(super) struct CallTimes {
    posts: Vec<Step>,
    dones: Vec<Step>,
    /// Room for the two sides of a join.
    waiters: Vec<Step>,
    sources: Vec<Step>,
}

impl CallTimes {
    #[inline(always)]
    pub fn add(&mut self, part: &Part) {
        self.posts.push(part.post);
        self.dones.push(part.done.unwrap_or_default());
    }
}

/// It names parts by their order in the call.
#[derive(Clone, Default)]
pub(super) struct Plan {
    roles: Vec<Role>,
    /// Whether a member that is in the trace has no part.
    pub is_partial: bool,
    /// `None` if there is nobody to link.
    kind: Option<(DependencyKind, Meeting)>,
    /// One for each side of the communicator.
    joins: [Join; 2],
    /// A waiter and its source.
    pairs: Vec<(usize, usize)>,
    /// For a scan: all in order of rank, and whether each waits.
    chain: Vec<(usize, bool)>,
}

/// Both ascend.
#[derive(Clone, Default)]
struct Join {
    waiters: Vec<usize>,
    sources: Vec<usize>,
}

impl Plan {
    #[inline(always)]
    pub fn serves(&self, roles: &[Role]) -> bool {
        self.roles == roles
    }

    /// Links a call, and takes its times.
    #[inline(always)]
    pub fn apply(&self, times: &mut CallTimes, links: &mut impl Gates) {
        let CallTimes { posts, dones, waiters, sources } = times;
        if let Some((kind, meeting)) = self.kind {
            for join in self.joins.iter().filter(|join| !join.waiters.is_empty()) {
                let waiters = select(dones, &join.waiters, waiters);
                links.join(waiters, select(posts, &join.sources, sources), kind, meeting);
            }
            for &(waiter, source) in &self.pairs {
                links.depend(dones[waiter], posts[source], kind);
            }
            if !self.chain.is_empty() {
                self.link_chain(posts, dones, kind, links);
            }
        }
        posts.clear();
        dones.clear();
    }

    /// Links each member to the last of those below it, and to the next below.
    #[inline(never)]
    fn link_chain(
        &self,
        posts: &[Step],
        dones: &[Step],
        kind: DependencyKind,
        links: &mut impl Gates,
    ) {
        let mut last = posts[self.chain[0].0];
        for pair in self.chain.windows(2) {
            let (below, (own, waits)) = (posts[pair[0].0], pair[1]);
            last = latest([last, below]).unwrap_or(last);
            if waits {
                links.depend(dones[own], last, kind);
                if below != last {
                    links.depend(dones[own], below, kind);
                }
            }
        }
    }
}

#[inline(always)]
fn select<'a>(all: &'a [Step], chosen: &[usize], room: &'a mut Vec<Step>) -> &'a [Step] {
    if chosen.len() == all.len() {
        return all;
    }
    room.clear();
    room.extend(chosen.iter().map(|&at| all[at]));
    room
}

struct Member {
    /// Its part.
    at: usize,
    side: usize,
    rank: u32,
    role: Role,
}

impl Member {
    fn is_root(&self, comm: &Comm) -> bool {
        self.role.call.root == if comm.is_inter() { ROOT_HERE } else { self.rank as i32 }
    }

    /// Whether it was seen to get any data.
    fn receives(&self) -> bool {
        self.role.is_done && self.role.call.receives
    }
}

pub(super) struct Planner<'a> {
    context: &'a Context<'a>,
    members: Vec<Member>,
    /// The last communicator, and the depth of a binary tree over its nodes.
    depth: Option<(u32, u32)>,
}

impl<'a> Planner<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        Self { context, members: Vec::new(), depth: None }
    }

    /// Replaces `plan`, whose memory it uses again.
    #[inline(never)]
    pub fn plan(&mut self, roles: &[Role], plan: &mut Plan) {
        let (context, id) = (self.context, roles[0].call.comm);
        let comm = context.trace.comm(CommId(id));
        let member = |(at, &role): (usize, &Role)| {
            let (side, rank) = context.process_of(role.thread as usize).membership(CommId(id))?;
            Some(Member { at, side, rank, role })
        };
        self.members.clear();
        self.members.extend(roles.iter().enumerate().filter_map(member));
        roles.clone_into(&mut plan.roles);
        (plan.is_partial, plan.kind) = (self.members.len() < comm.traced(), None);
        plan.joins.iter_mut().for_each(|join| join.waiters.clear());
        plan.pairs.clear();
        plan.chain.clear();
        if let [first, _, ..] = &self.members[..] {
            let shape = first.role.call.shape;
            let hops = if shape == Shape::Neighbours { 1 } else { self.depth(id, comm) };
            let meeting = if shape == Shape::ToRoot { Meeting::Pair } else { Meeting::Comm(id) };
            plan.kind = Some((kind(shape, hops), meeting));
            self.connect(shape, comm, plan);
        }
    }

    fn depth(&mut self, id: u32, comm: &Comm) -> u32 {
        let trace = self.context.trace;
        self.depth.take_if(|known| known.0 != id);
        let find = || {
            // The ranks of a node first meet among themselves. With one node, each stands for its own.
            let nodes = comm.traced_ranks().filter_map(|rank| Some(trace.process(rank)?.node));
            let leaves =
                if trace.nodes == 1 { comm.traced() } else { BTreeSet::from_iter(nodes).len() };
            (id, leaves.next_power_of_two().ilog2())
        };
        self.depth.get_or_insert_with(find).1
    }

    fn connect(&mut self, shape: Shape, comm: &Comm, plan: &mut Plan) {
        let members = &mut self.members;
        match shape {
            Shape::Setup | Shape::Fence => {
                plan.joins[0].fill(members, |m| m.role.is_done, |_| true);
            }
            Shape::Barrier | Shape::AllToAll | Shape::Exchange => {
                let waits = |m: &Member| {
                    if shape == Shape::Barrier { m.role.is_done } else { m.receives() }
                };
                for side in 0..=usize::from(comm.is_inter()) {
                    let is_source = |m: &Member| m.side == comm.peer_side(side);
                    plan.joins[side].fill(members, |m| waits(m) && m.side == side, is_source);
                }
            }
            Shape::FromRoot => {
                if let Some(root) = members.iter().find(|m| m.is_root(comm)) {
                    let waiters = members.iter().filter(|m| m.receives() && !m.is_root(comm));
                    plan.pairs.extend(waiters.map(|m| (m.at, root.at)));
                }
            }
            Shape::ToRoot => {
                let contributes = |m: &Member| m.role.call.sends && !m.is_root(comm);
                plan.joins[0].fill(members, |m| m.receives() && m.is_root(comm), contributes);
            }
            Shape::Scan => {
                members.sort_by_cached_key(|m| m.rank);
                plan.chain.extend(members.iter().map(|m| (m.at, m.receives())));
            }
            Shape::Neighbours => {
                members.sort_by_cached_key(|m| m.rank);
                let of_rank = |rank| members.binary_search_by_key(rank, |m| m.rank).ok();
                for waiter in members.iter().filter(|m| m.receives()) {
                    let sources = comm.sources(waiter.rank).iter().filter_map(of_rank);
                    plan.pairs.extend(sources.map(|source| (waiter.at, members[source].at)));
                }
            }
        }
    }
}

impl Join {
    fn fill(
        &mut self,
        members: &[Member],
        waits: impl Fn(&Member) -> bool,
        is_source: impl Fn(&Member) -> bool,
    ) {
        self.waiters.extend(members.iter().filter(|m| waits(m)).map(|m| m.at));
        self.sources.clear();
        self.sources.extend(members.iter().filter(|m| is_source(m)).map(|m| m.at));
    }
}

fn kind(shape: Shape, hops: u32) -> DependencyKind {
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
    DependencyKind { pattern, strict, rounds: Rounds::after_signal(hops) }
}
