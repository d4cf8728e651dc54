//! Follows each MPI operation of a process from the call that posts it to the one that ends it.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use weft_format::{ANY, CommId};
use weft_read::Process;

use super::parcels::{End, EndKind, Epoch, Parcels, Part};
use super::posted::{Operations, Posted};
use super::traffic::{Tally, Traffic};
use crate::context::Context;
use crate::graph::Step;
use crate::place::NOWHERE;
use crate::scan::ops::{
    ANY_PEER, Action, Call, Label, Medium, Op, Route, UNKNOWN_PEER, WindowSync,
};
use crate::store::Outbox;
use crate::table::Table;

/// Libraries often send less than this without waiting for the receive, and seldom more.
const EAGER_BYTES: u64 = 32 << 10;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Operation {
    pub what: What,
    pub post: Step,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum What {
    Send {
        route: Route,
        bytes: u64,
        buffered: bool,
    },
    Receive(Route),
    Collective(Call),
    /// Of a request that involves no other rank.
    Nothing,
}

impl Operation {
    fn of(context: &Context, op: &Op) -> Self {
        let what = match op.action {
            Action::Send { route, bytes, .. } => {
                What::Send { route, bytes, buffered: is_buffered(context, op, bytes) }
            }
            Action::Receive { route, .. } => What::Receive(route),
            Action::Collective(call) => What::Collective(call),
            _ => What::Nothing,
        };
        Self { what, post: op.step }
    }
}

#[inline(always)]
fn is_buffered(context: &Context, send: &Op, bytes: u64) -> bool {
    bytes < EAGER_BYTES && (send.region == NOWHERE || !context.facts(send.region).synchronous)
}

/// What is still open when the process's events end.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Unfinished {
    /// In order, each with its request; without one, it belongs to the call that its thread is in.
    pub operations: Vec<(Option<u32>, Operation)>,
    /// The last collective begun on each communicator, and its region.
    pub collectives: FxHashMap<u32, (Call, u32)>,
}

#[derive(Clone, Default)]
struct ThreadState {
    /// The operations of its present call that no request has taken up.
    open: Vec<u32>,
    /// The order of its latest gap.
    gap: u64,
}

struct Ends<'a> {
    by_peer: Outbox<u32, End>,
    wanted: &'a dyn Fn(u32) -> bool,
}

impl Ends<'_> {
    #[inline(always)]
    fn push(&mut self, peer: u32, end: End) {
        let wanted = self.wanted;
        self.by_peer.push_if(peer, end, move || wanted(peer));
    }
}

pub(crate) struct Requests<'a> {
    context: &'a Context<'a>,
    process: &'a Process,
    first_thread: usize,
    posted: Operations,
    threads: Vec<ThreadState>,
    /// Ids are used again, so emptied queues stay until there are `most_requests` in all.
    requests: Table<u32, VecDeque<u32>>,
    most_requests: usize,
    next_order: u64,
    /// By window and target.
    locked: FxHashMap<(u32, i32), (Step, bool)>,
    tally: Tally,
    unfinished: Unfinished,
    sends: Ends<'a>,
    receives: Ends<'a>,
    parts: Outbox<(u32, u64), Part>,
    epochs: Outbox<u32, Epoch>,
}

impl<'a> Requests<'a> {
    /// It leaves out the messages to and from ranks that are not `wanted`.
    pub fn new(context: &'a Context<'a>, process: usize, wanted: &'a dyn Fn(u32) -> bool) -> Self {
        let (store, threads) = (&context.store, &context.crews[process].threads);
        Self {
            context,
            process: &context.trace.processes[process],
            first_thread: threads.start,
            posted: Operations::default(),
            threads: vec![ThreadState::default(); threads.len()],
            requests: Table::default(),
            most_requests: 0,
            next_order: 0,
            locked: FxHashMap::default(),
            tally: Tally::default(),
            unfinished: Unfinished::default(),
            sends: Ends { by_peer: Outbox::new(store), wanted },
            receives: Ends { by_peer: Outbox::new(store), wanted },
            parts: Outbox::new(store),
            epochs: Outbox::new(store),
        }
    }

    /// False if the operation is none of MPI's.
    #[inline(always)]
    pub fn take(&mut self, op: &Op) -> bool {
        let thread = op.step.thread as usize - self.first_thread;
        self.next_order += 1;
        match op.action {
            Action::Send { request, .. } | Action::Receive { request, .. } => {
                let number = self.posted.add(op, self.next_order);
                match request {
                    Some(request) => {
                        self.next_order += 1; // As if the request had come by itself.
                        self.make_request(thread, request, Some(number));
                    }
                    None => self.threads[thread].open.push(number),
                }
            }
            Action::Received { ref route } => {
                let open = &mut self.threads[thread].open;
                let posted = open.iter().position(|&own| self.posted[own].is_receive());
                let posted = posted.map(|at| open.remove(at));
                self.receive(route, posted, &op.step, EndKind::Receive);
            }
            Action::Complete { request } => {
                self.close_request(
                    request,
                    op,
                    #[inline(always)]
                    |this, done| this.end_inlined(done, Some(&op.step)),
                );
            }
            Action::Arrived { request, ref route } => {
                let mut posted = None;
                self.close_request(request, op, |this, done| {
                    match this.posted[done].is_receive() {
                        true => {
                            posted.replace(done).into_iter().for_each(|lost| this.end(lost, None))
                        }
                        false => this.end(done, Some(&op.step)),
                    }
                });
                self.receive(route, posted, &op.step, EndKind::Receive);
            }
            Action::Return => {
                for at in 0..self.threads[thread].open.len() {
                    self.end(self.threads[thread].open[at], Some(&op.step));
                }
                self.threads[thread].open.clear();
            }
            _ => return self.take_rare(thread, op),
        }
        true
    }

    #[inline(never)]
    fn take_rare(&mut self, thread: usize, op: &Op) -> bool {
        match op.action {
            Action::Collective(call) => {
                self.unfinished.collectives.insert(call.comm, (call, op.region));
                self.threads[thread].open.push(self.posted.add(op, self.next_order));
            }
            Action::Request { request } => {
                let is_alone = self.threads[thread].open.is_empty();
                let turn = is_alone.then(|| self.posted.add(op, self.next_order));
                self.make_request(thread, request, turn);
            }
            Action::Probed { route } => self.receive(&route, None, &op.step, EndKind::Probe),
            Action::Cancelled { request } => {
                self.close_request(request, op, |this, own| _ = this.posted.remove(own));
            }
            Action::Abandoned { request } => self.close_request(request, op, Self::abandon),
            Action::Failed => {
                self.threads[thread].open.drain(..).for_each(|own| _ = self.posted.remove(own));
            }
            Action::Gap => self.begin_gap(thread, op),
            Action::Missed { route, sent, received, exact } => {
                let (order, label) = (self.threads[thread].gap, route.label);
                for (outbox, count) in [(&mut self.sends, sent), (&mut self.receives, received)] {
                    if route.peer < UNKNOWN_PEER && (count > 0 || !exact) {
                        let kind = EndKind::Missed { count, exact };
                        outbox.push(
                            route.peer,
                            End { order, label, post: op.step, done: None, kind },
                        );
                    }
                }
            }
            Action::Rma { window, target, sent, received } => {
                if let Some(target) = self.target(window, target).filter(|_| op.counts) {
                    let (towards, from) = self.tally.traffic.one_sided.entry(target).or_default();
                    towards.add(1, sent);
                    *from = from.saturating_add(received);
                }
            }
            Action::TotalMessages { comm, peer, count, bytes } => {
                if let Some(peer) = self.target(comm, peer).filter(|_| op.counts) {
                    self.tally.traffic.count_messages(peer, count, bytes);
                }
            }
            Action::RmaSync { window, target, op: sync } => {
                self.sync(window, target, sync, op.step)
            }
            _ => return false,
        }
        true
    }

    /// It takes up the thread's open operations, and then `last`.
    #[inline(always)]
    fn make_request(&mut self, thread: usize, request: u32, last: Option<u32>) {
        if self.requests.len() > self.most_requests {
            self.forget_ended_requests();
        }
        let queue = self.requests.get_or_add(request, VecDeque::new);
        let mut take_up = |own| {
            self.posted[own].request_order = self.next_order;
            queue.push_back(own);
        };
        if !self.threads[thread].open.is_empty() {
            self.threads[thread].open.drain(..).for_each(&mut take_up);
        }
        last.into_iter().for_each(take_up);
    }

    #[cold]
    fn forget_ended_requests(&mut self) {
        self.requests.retain(|queue| !queue.is_empty());
        self.most_requests = 2 * self.requests.len() + 256;
    }

    /// Takes the operations of the oldest open request with this id.
    #[inline(always)]
    fn close_request(&mut self, request: u32, op: &Op, mut each: impl FnMut(&mut Self, u32)) {
        let Some(queue) = self.requests.get(request) else { return };
        if queue.len() > 1 {
            self.close_among_several(request, op, &mut each);
        } else if let Some(only) = queue.pop_front() {
            each(self, only);
        }
    }

    #[inline(never)]
    fn close_among_several(&mut self, request: u32, op: &Op, each: &mut dyn FnMut(&mut Self, u32)) {
        /// Threads that were given one id at about the same time each mean their own.
        const RIVALS: usize = 64;
        let (queue, posted) = (self.requests.get_or_add(request, VecDeque::new), &self.posted);
        let is_own = |&number: &u32| posted[number].op.step.thread == op.step.thread;
        let first = queue.iter().take(RIVALS).position(is_own).unwrap_or(0);
        let wanted = posted[queue[first]].request_order;
        let count =
            queue.range(first..).take_while(|&&own| posted[own].request_order == wanted).count();
        Vec::from_iter(queue.drain(first..first + count))
            .into_iter()
            .for_each(|own| each(self, own));
    }

    #[inline(never)]
    fn end(&mut self, number: u32, done: Option<&Step>) {
        self.end_inlined(number, done);
    }

    #[inline(always)]
    fn end_inlined(&mut self, number: u32, done: Option<&Step>) {
        let &Posted { ref op, order, .. } = self.posted.remove(number);
        let (post, done) = (op.step, done.copied());
        match op.action {
            Action::Send { route, .. } if route.peer >= UNKNOWN_PEER => {
                self.tally.traffic.with_strangers += 1
            }
            Action::Send { route: Route { peer, label }, bytes, .. } => {
                if op.counts {
                    self.tally.count_message(peer, label.comm, bytes);
                }
                let kind = EndKind::Send { buffered: is_buffered(self.context, op, bytes), bytes };
                self.sends.push(peer, End { order, label, post, done, kind });
            }
            Action::Collective(call) if self.context.finds_waits() => {
                let counts = op.counts;
                self.end_collective(Part { call, post, done }, counts);
            }
            _ => {}
        }
    }

    #[inline(never)]
    fn end_collective(&mut self, part: Part, counts: bool) {
        let (comm, (batch, is_last)) = (part.call.comm, part.call.batch(self.context.trace));
        self.tally.traffic.comms.entry(comm).or_default().1 += u64::from(counts);
        self.parts.push((comm, batch), part);
        if is_last {
            self.parts.settle((comm, batch));
        }
    }

    /// A freed receive still takes a message, but which one is known only without wildcards.
    fn abandon(&mut self, number: u32) {
        let Posted { op, order, .. } = self.posted[number];
        if let Action::Receive { route: Route { peer, label }, .. } = op.action
            && peer < UNKNOWN_PEER
            && label.tag != ANY
        {
            let kind = EndKind::Receive;
            self.receives.push(peer, End { order, label, post: op.step, done: None, kind });
        }
        self.end(number, None);
    }

    #[inline(always)]
    fn receive(&mut self, route: &Route, posted: Option<u32>, done: &Step, kind: EndKind) {
        let posted = posted.map(|number| self.posted.remove(number));
        let (order, &post) =
            posted.map_or((self.next_order, done), |own| (own.order, &own.op.step));
        let Route { peer, label } = *route;
        match peer {
            ANY_PEER | UNKNOWN_PEER => {
                self.tally.traffic.with_strangers += u64::from(kind != EndKind::Probe)
            }
            _ => self.receives.push(peer, End { order, label, post, done: Some(*done), kind }),
        }
    }

    /// The thread's requests may end unseen and their ids be used again, so they are given up.
    fn begin_gap(&mut self, thread: usize, op: &Op) {
        self.threads[thread].gap = self.next_order;
        let mut lost = std::mem::take(&mut self.threads[thread].open);
        let is_own = |number: &u32| self.posted[*number].op.step.thread == op.step.thread;
        self.requests.retain(|queue| {
            lost.extend(queue.iter().copied().filter(is_own));
            queue.retain(|number| !is_own(number));
            !queue.is_empty()
        });
        lost.sort_by_cached_key(|&number| self.posted[number].order);
        lost.into_iter().for_each(|number| self.end(number, None));
    }

    fn target(&self, window: u32, target: i32) -> Option<u32> {
        self.context.trace.peer(self.process, CommId(window), target.try_into().ok()?)
    }

    fn sync(&mut self, window: u32, target: i32, sync: WindowSync, step: Step) {
        // A library may wait for the post in the start, or not until the complete.
        const POST_TO_START: i32 = 0;
        const POST_TO_COMPLETE: i32 = 1;
        const COMPLETE_TO_WAIT: i32 = 2;
        let (sends, receives): (&[i32], &[i32]) = match sync {
            WindowSync::Lock { exclusive } => {
                self.locked.insert((window, target), (step, exclusive));
                return;
            }
            WindowSync::Unlock => {
                if let Some((lock, exclusive)) = self.locked.remove(&(window, target)) {
                    self.epochs.push(window, Epoch { target, exclusive, lock, unlock: step });
                }
                return;
            }
            WindowSync::Flush => return,
            WindowSync::Post => (&[POST_TO_START, POST_TO_COMPLETE], &[]),
            WindowSync::Start => (&[], &[POST_TO_START]),
            WindowSync::Complete => (&[COMPLETE_TO_WAIT], &[POST_TO_COMPLETE]),
            WindowSync::Wait => (&[], &[COMPLETE_TO_WAIT]),
        };
        let Some(peer) = self.target(window, target) else { return };
        let end = |tag, done, kind| {
            let label = Label { comm: window, tag, medium: Medium::Epoch };
            End { order: self.next_order, label, post: step, done, kind }
        };
        for &tag in sends {
            self.sends.push(peer, end(tag, None, EndKind::Send { buffered: true, bytes: 0 }));
        }
        for &tag in receives {
            self.receives.push(peer, end(tag, Some(step), EndKind::Receive));
        }
    }

    pub fn finish(mut self) -> (Traffic, Unfinished, Parcels) {
        let in_calls = self.threads.iter().flat_map(|thread| &thread.open);
        let mut open: Vec<_> = in_calls.map(|&number| (None, number)).collect();
        for (request, queue) in std::mem::take(&mut self.requests) {
            open.extend(queue.iter().map(|&number| (Some(request), number)));
        }
        open.sort_by_cached_key(|&(_, number)| self.posted[number].order);
        for (request, number) in open {
            let operation = Operation::of(self.context, &self.posted[number].op);
            self.unfinished.operations.push((request, operation));
            self.end(number, None);
        }
        let parcels = Parcels {
            sends: self.sends.by_peer.finish(),
            receives: self.receives.by_peer.finish(),
            parts: self.parts.finish(),
            epochs: self.epochs.finish(),
        };
        (self.tally.finish(), self.unfinished, parcels)
    }
}
