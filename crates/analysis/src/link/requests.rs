//! Follows each MPI operation of a process from the call that posts it to the one that ends it.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use weft_format::{ANY, CommId};
use weft_read::Process;

use super::parcels::{End, EndKind, Epoch, Parcels, Part};
use super::traffic::Traffic;
use crate::context::Context;
use crate::graph::Step;
use crate::place::NOWHERE;
use crate::scan::ops::{
    ANY_PEER, Action, Call, Label, Medium, Op, Route, UNKNOWN_PEER, WindowSync,
};
use crate::store::Outbox;

/// Libraries often send less than this without waiting for the receive, and seldom more.
const EAGER_BYTES: u64 = 32 << 10;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Operation {
    pub what: What,
    pub post: Step,
    order: u64,
    counts: bool,
    /// The same for all operations of one request.
    request_order: u64,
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
    /// Keeps the turn of a request that involves no other rank.
    Nothing,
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
    open: Vec<Operation>,
    /// The order of its latest gap.
    gap: u64,
}

pub(crate) struct Requests<'a> {
    context: &'a Context<'a>,
    process: &'a Process,
    first_thread: usize,
    threads: Vec<ThreadState>,
    /// Ids are used again, so emptied queues stay until there are `most_requests` in all.
    requests: FxHashMap<u32, VecDeque<Operation>>,
    most_requests: usize,
    next_order: u64,
    /// By window and target.
    locked: FxHashMap<(u32, i32), (Step, bool)>,
    traffic: Traffic,
    unfinished: Unfinished,
    sends: Outbox<u32, End>,
    receives: Outbox<u32, End>,
    parts: Outbox<(u32, u64), Part>,
    epochs: Outbox<u32, Epoch>,
}

impl<'a> Requests<'a> {
    pub fn new(context: &'a Context<'a>, process: usize) -> Self {
        let (store, threads) = (&context.store, &context.crews[process].threads);
        Self {
            context,
            process: &context.trace.processes[process],
            first_thread: threads.start,
            threads: vec![ThreadState::default(); threads.len()],
            requests: FxHashMap::default(),
            most_requests: 0,
            next_order: 0,
            locked: FxHashMap::default(),
            traffic: Traffic::default(),
            unfinished: Unfinished::default(),
            sends: Outbox::new(store),
            receives: Outbox::new(store),
            parts: Outbox::new(store),
            epochs: Outbox::new(store),
        }
    }

    #[inline]
    pub fn take(&mut self, op: &Op) {
        let thread = op.step.thread as usize - self.first_thread;
        self.next_order += 1;
        match op.action {
            Action::Send { route, bytes } => {
                let synchronous = op.region != NOWHERE && self.context.facts(op.region).synchronous;
                let buffered = bytes < EAGER_BYTES && !synchronous;
                self.post(thread, op, What::Send { route, bytes, buffered });
            }
            Action::Receive { route } => self.post(thread, op, What::Receive(route)),
            Action::Collective(call) => {
                self.unfinished.collectives.insert(call.comm, (call, op.region));
                self.post(thread, op, What::Collective(call));
            }
            Action::Received { route } => {
                let open = &mut self.threads[thread].open;
                let posted = open.iter().position(|o| matches!(o.what, What::Receive(_)));
                let posted = posted.map(|at| open.remove(at));
                self.receive(route, posted, op.step, EndKind::Receive);
            }
            Action::Probed { route } => self.receive(route, None, op.step, EndKind::Probe),
            Action::Request { request } => self.make_request(thread, op, request),
            Action::Complete { request } => {
                self.close_request(request, op, |this, done| this.end(done, Some(op.step)));
            }
            Action::Arrived { request, route } => {
                let mut posted = None;
                self.close_request(request, op, |this, done| match done.what {
                    What::Receive(_) => posted = Some(done),
                    _ => this.end(done, Some(op.step)),
                });
                self.receive(route, posted, op.step, EndKind::Receive);
            }
            Action::Cancelled { request } => self.close_request(request, op, |_, _| {}),
            Action::Abandoned { request } => self.close_request(request, op, Self::abandon),
            Action::Failed => self.threads[thread].open.clear(),
            Action::Return => {
                for at in 0..self.threads[thread].open.len() {
                    self.end(self.threads[thread].open[at], Some(op.step));
                }
                self.threads[thread].open.clear();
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
                    let (towards, from) = self.traffic.one_sided.entry(target).or_default();
                    towards.add(1, sent);
                    *from = from.saturating_add(received);
                }
            }
            Action::TotalMessages { comm, peer, count, bytes } => {
                if let Some(peer) = self.target(comm, peer).filter(|_| op.counts) {
                    self.traffic.count_messages(peer, count, bytes);
                }
            }
            Action::RmaSync { window, target, op: sync } => {
                self.sync(window, target, sync, op.step)
            }
            _ => {}
        }
    }

    #[inline]
    fn post(&mut self, thread: usize, op: &Op, what: What) {
        let (post, counts, order) = (op.step, op.counts, self.next_order);
        self.threads[thread].open.push(Operation { what, post, order, counts, request_order: 0 });
    }

    fn make_request(&mut self, thread: usize, op: &Op, request: u32) {
        if self.threads[thread].open.is_empty() {
            self.post(thread, op, What::Nothing);
        }
        if self.requests.len() > self.most_requests {
            self.forget_ended_requests();
        }
        let (queue, open) =
            (self.requests.entry(request).or_default(), &mut self.threads[thread].open);
        for operation in open.iter() {
            queue.push_back(Operation { request_order: self.next_order, ..*operation });
        }
        open.clear();
    }

    #[cold]
    fn forget_ended_requests(&mut self) {
        self.requests.retain(|_, queue| !queue.is_empty());
        self.most_requests = 2 * self.requests.len() + 256;
        self.requests.shrink_to(self.most_requests);
    }

    /// Takes the operations of the oldest open request with this id.
    #[inline]
    fn close_request(&mut self, request: u32, op: &Op, mut each: impl FnMut(&mut Self, Operation)) {
        /// Threads that were given one id at about the same time each mean their own.
        const RIVALS: usize = 64;
        let Some(queue) = self.requests.get_mut(&request) else { return };
        if queue.len() <= 1 {
            return queue.pop_front().into_iter().for_each(|only| each(self, only));
        }
        let mut queue = std::mem::take(queue);
        let own = queue.iter().take(RIVALS).position(|o| o.post.thread == op.step.thread);
        let at = own.unwrap_or(0);
        let wanted = queue[at].request_order;
        while let Some(&operation) = queue.get(at).filter(|o| o.request_order == wanted) {
            queue.remove(at);
            each(self, operation);
        }
        self.requests.insert(request, queue);
    }

    #[inline]
    fn end(&mut self, operation: Operation, done: Option<Step>) {
        let Operation { post, order, counts, .. } = operation;
        match operation.what {
            What::Send { route, .. } if route.peer >= UNKNOWN_PEER => {
                self.traffic.with_strangers += 1
            }
            What::Send { route: Route { peer, label }, bytes, buffered } => {
                if counts {
                    self.traffic.count_message(peer, label.comm, bytes);
                }
                let kind = EndKind::Send { buffered, bytes };
                self.sends.push(peer, End { order, label, post, done, kind });
            }
            What::Collective(_) if !self.context.finds_waits() => {}
            What::Collective(call) => {
                self.traffic.comms.entry(call.comm).or_default().1 += u64::from(counts);
                let part = Part { call, post, done };
                self.parts.push(part.address(self.context.trace), part);
            }
            What::Receive(_) | What::Nothing => {}
        }
    }

    /// A freed receive still takes a message, but which one is known only without wildcards.
    fn abandon(&mut self, operation: Operation) {
        match operation.what {
            What::Receive(Route { peer, label }) if peer < UNKNOWN_PEER && label.tag != ANY => {
                let (Operation { order, post, .. }, kind) = (operation, EndKind::Receive);
                self.receives.push(peer, End { order, label, post, done: None, kind });
            }
            _ => self.end(operation, None),
        }
    }

    #[inline]
    fn receive(&mut self, route: Route, posted: Option<Operation>, done: Step, kind: EndKind) {
        let (order, post) = posted.map_or((self.next_order, done), |o| (o.order, o.post));
        let Route { peer, label } = route;
        match peer {
            ANY_PEER | UNKNOWN_PEER => {
                self.traffic.with_strangers += u64::from(kind != EndKind::Probe)
            }
            _ => self.receives.push(peer, End { order, label, post, done: Some(done), kind }),
        }
    }

    /// The thread's requests may end unseen and their ids be used again, so they are given up.
    fn begin_gap(&mut self, thread: usize, op: &Op) {
        self.threads[thread].gap = self.next_order;
        let mut lost = std::mem::take(&mut self.threads[thread].open);
        self.requests.retain(|_, queue| {
            lost.extend(queue.iter().filter(|o| o.post.thread == op.step.thread));
            queue.retain(|o| o.post.thread != op.step.thread);
            !queue.is_empty()
        });
        lost.sort_by_cached_key(|operation| operation.order);
        lost.into_iter().for_each(|operation| self.end(operation, None));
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
        let mut open: Vec<_> = in_calls.map(|&operation| (None, operation)).collect();
        for (&request, queue) in &self.requests {
            open.extend(queue.iter().map(|&operation| (Some(request), operation)));
        }
        open.sort_by_cached_key(|(_, operation)| operation.order);
        open.iter().for_each(|&(_, operation)| self.end(operation, None));
        self.unfinished.operations = open;
        let parcels = Parcels {
            sends: self.sends.finish(),
            receives: self.receives.finish(),
            parts: self.parts.finish(),
            epochs: self.epochs.finish(),
        };
        (self.traffic, self.unfinished, parcels)
    }
}
