//! Follows each MPI operation of a process from the call that posts it to the one that ends it.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use weft_read::{Channels, Completion};

use super::Linked;
use super::packer::Packer;
use super::parcels::{EndKind, Parcels, Part};
use super::posted::{Operation, Posted, Queue, What};
use crate::model::context::Context;
use crate::model::edges::Step;
use crate::sources::mpi::actions::{ANY_PEER, Action, Call, Op, Route};
use crate::spool::Table;

/// What is still open when the process's events end.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Unfinished {
    /// In order, each with its request; without one, it belongs to the call that its thread is in.
    pub operations: Vec<(Option<u32>, Operation)>,
    /// The last collective begun on each communicator, and its region, unless all processes finished.
    pub collectives: FxHashMap<u32, (Call, u32)>,
}

#[derive(Clone, Default)]
struct ThreadState {
    /// The operations of its present call that no request has taken up.
    open: Vec<Posted>,
    /// The order of its latest gap.
    gap: u64,
}

pub(crate) struct Requests<'a> {
    pub context: &'a Context<'a>,
    first_thread: usize,
    threads: Vec<ThreadState>,
    /// Ids are used again, so emptied queues stay until there are `most_requests` in all.
    requests: Table<u32, Queue>,
    most_requests: usize,
    next_order: u64,
    unfinished: Unfinished,
    packer: Packer<'a>,
}

impl<'a> Requests<'a> {
    /// It leaves out the messages to and from ranks that are not `wanted`.
    pub fn new(context: &'a Context<'a>, process: usize, wanted: &'a dyn Fn(u32) -> bool) -> Self {
        let threads = &context.process_threads[process].threads;
        Self {
            context,
            first_thread: threads.start,
            threads: vec![ThreadState::default(); threads.len()],
            requests: Table::default(),
            most_requests: 0,
            next_order: 0,
            unfinished: Unfinished::default(),
            packer: Packer::new(context, process, wanted),
        }
    }

    #[inline(always)]
    pub fn take(&mut self, op: &Op) {
        let (thread, step) = (self.thread(op.step), op.step);
        match op.action {
            Action::Send { route, bytes, request } => {
                let what = What::send(self.context, op.region, route, bytes);
                self.post(what, step, op.counts, request);
            }
            Action::Receive { route, request } => {
                self.post(What::Receive(route), step, op.counts, request);
            }
            Action::Received { route } => {
                let (order, open) = (self.take_order(), &mut self.threads[thread].open);
                let posted = open.iter().position(Posted::is_receive).map(|at| open.remove(at));
                let post = posted.map_or((order, step), |own| (own.order, own.operation.post));
                self.packer.receive(route, post, step, EndKind::Receive);
            }
            Action::Complete { request } => self.complete(request, &op.step),
            Action::Arrived { request, route } => self.arrive(request, route, &op.step),
            Action::Return => {
                let open = &mut self.threads[thread].open;
                open.iter().for_each(|posted| self.packer.end(posted, Some(&op.step)));
                open.clear();
            }
            _ => self.take_rare(thread, op),
        }
    }

    #[inline(always)]
    fn thread(&self, step: Step) -> usize {
        step.thread as usize - self.first_thread
    }

    #[inline(always)]
    fn take_order(&mut self) -> u64 {
        self.next_order += 1;
        self.next_order
    }

    #[inline(always)]
    pub fn post(&mut self, what: What, post: Step, counts: bool, request: Option<u32>) {
        let (thread, order) = (self.thread(post), self.take_order());
        self.packer.tally.traffic.has_wildcards |=
            matches!(what, What::Receive(Route { peer: ANY_PEER, .. }));
        let posted = || Posted { operation: Operation { what, post }, counts, order };
        match request {
            Some(request) if self.threads[thread].open.is_empty() => {
                self.queue(request).push(posted);
            }
            _ => {
                self.threads[thread].open.push(posted());
                request.into_iter().for_each(|request| self.take_up(thread, request));
            }
        }
    }

    /// `send_blocking` and `receive_blocking` need this: no earlier operation ends with the call.
    #[inline(always)]
    pub fn has_none_open(&self, step: Step) -> bool {
        self.threads[self.thread(step)].open.is_empty()
    }

    #[inline(always)]
    pub fn send_blocking(&mut self, what: What, step: Step, counts: bool) {
        let (operation, order) = (Operation { what, post: step }, self.take_order());
        self.packer.end_inlined(&Posted { operation, counts, order }, Some(&step));
    }

    #[inline(always)]
    pub fn receive_blocking(&mut self, asked: Route, route: Route, step: Step) {
        self.packer.tally.traffic.has_wildcards |= asked.peer == ANY_PEER;
        let order = self.take_order();
        self.packer.receive(route, (order, step), step, EndKind::Receive);
    }

    /// As `send_blocking`.
    #[inline(always)]
    pub fn collect_blocking(&mut self, call: Call, region: u32, step: Step, counts: bool) {
        self.begin_collective(call, region);
        self.context.cells.note_span(step.enter, step.leave);
        if self.context.links_ranks() {
            self.packer.end_collective(Part { call, post: step, done: Some(step) }, counts);
        }
    }

    #[inline(always)]
    fn begin_collective(&mut self, call: Call, region: u32) {
        if !self.context.has_finished {
            self.unfinished.collectives.insert(call.comm, (call, region));
        }
    }

    #[inline(never)]
    pub fn complete_all(&mut self, all: &[Completion], channels: &Channels, done: Step) {
        for &(request, channel) in all {
            match channel {
                Some(channel) => self.arrive(request.0, channels.get(channel).into(), &done),
                None => self.complete(request.0, &done),
            }
        }
    }

    #[inline(always)]
    fn complete(&mut self, request: u32, done: &Step) {
        let (Some(queue), packer) = (self.requests.get(request), &mut self.packer) else { return };
        queue.close(
            done.thread,
            #[inline(always)]
            move |posted| packer.end_inlined(posted, Some(done)),
        );
    }

    #[inline(always)]
    fn arrive(&mut self, request: u32, route: Route, done: &Step) {
        let post = self.requests.get(request).and_then(|queue| {
            queue.close_receive(done.thread, |other| self.packer.end(other, Some(done)))
        });
        let post = post.unwrap_or_else(|| (self.take_order(), *done));
        self.packer.receive(route, post, *done, EndKind::Receive);
    }

    #[inline(never)]
    fn take_rare(&mut self, thread: usize, op: &Op) {
        let (now, packer) = ((self.take_order(), op.step), &mut self.packer);
        let ThreadState { open, gap } = &mut self.threads[thread];
        match op.action {
            Action::Collective(call) => {
                self.begin_collective(call, op.region);
                self.post(What::Collective(call), op.step, op.counts, None);
            }
            // Without an operation, it still keeps its turn among the requests with its id.
            Action::Request { request } if open.is_empty() => {
                self.post(What::Nothing, op.step, op.counts, Some(request));
            }
            Action::Request { request } => self.take_up(thread, request),
            Action::Probed { route } => packer.receive(route, now, op.step, EndKind::Probe),
            Action::Cancelled { request } | Action::Abandoned { request } => {
                let takes_effect = matches!(op.action, Action::Abandoned { .. });
                let end = |own: &Posted| {
                    self.context.cells.note_span(own.operation.post.enter, op.step.leave);
                    takes_effect.then(|| packer.abandon(own));
                };
                if let Some(queue) = self.requests.get(request) {
                    queue.close(op.step.thread, end);
                }
            }
            Action::Failed => open.clear(),
            Action::Gap => self.begin_gap(thread, op),
            // An excerpt has no gap. It only lacks the messages before it, which the matching knows of.
            Action::Missed { .. } if self.context.is_excerpt => {}
            Action::Missed { route, sent, received, exact } => {
                self.context.cells.note_indivisible_from(op.step.enter);
                packer.miss(route, (*gap, op.step), [sent, received], exact);
            }
            Action::Rma { window, target, sent, received } => {
                if let Some(target) = packer.target(window, target).filter(|_| op.counts) {
                    let (towards, from) = packer.tally.traffic.one_sided.entry(target).or_default();
                    towards.add(1, sent);
                    *from = from.saturating_add(received);
                }
            }
            Action::TotalMessages { comm, peer, count, bytes } => {
                if let Some(peer) = packer.target(comm, peer).filter(|_| op.counts) {
                    packer.tally.traffic.count_messages(peer, count, bytes);
                }
            }
            Action::RmaSync { window, target, op: sync } => packer.sync(window, target, sync, now),
            Action::Send { .. }
            | Action::Receive { .. }
            | Action::Received { .. }
            | Action::Complete { .. }
            | Action::Arrived { .. }
            | Action::Return => unreachable!("`take` has these"),
        }
    }

    #[inline(always)]
    fn queue(&mut self, request: u32) -> &mut Queue {
        if self.requests.len() > self.most_requests {
            self.forget_ended_requests();
        }
        self.requests.get_or_add(request, Queue::default)
    }

    /// Makes a request of the thread's open operations.
    #[inline(never)]
    fn take_up(&mut self, thread: usize, request: u32) {
        let mut open = std::mem::take(&mut self.threads[thread].open);
        self.queue(request).push_all(&open);
        open.clear();
        self.threads[thread].open = open;
    }

    #[cold]
    fn forget_ended_requests(&mut self) {
        self.requests.retain(|queue| !queue.is_empty());
        self.most_requests = 2 * self.requests.len() + 256;
    }

    /// The thread's requests may end unseen and their ids be used again, so they are given up.
    fn begin_gap(&mut self, thread: usize, op: &Op) {
        self.threads[thread].gap = self.next_order;
        let mut lost = std::mem::take(&mut self.threads[thread].open);
        self.requests.retain(|queue| {
            lost.extend(queue.iter().filter(|posted| posted.is_of(op.step.thread)));
            queue.remove_those_of(op.step.thread);
            !queue.is_empty()
        });
        lost.sort_by_cached_key(|posted| posted.order);
        lost.iter().for_each(|posted| self.packer.end(posted, None));
    }

    pub fn finish(mut self) -> (Linked, Parcels) {
        let in_calls = self.threads.iter().flat_map(|thread| &thread.open);
        let mut open: Vec<_> = in_calls.map(|&posted| (None, posted)).collect();
        for (request, queue) in self.requests {
            open.extend(queue.iter().map(|&posted| (Some(request), posted)));
        }
        open.sort_by_cached_key(|(_, posted)| posted.order);
        for (request, posted) in open {
            self.unfinished.operations.push((request, posted.operation));
            self.packer.end(&posted, None);
        }
        let (traffic, parcels) = self.packer.finish();
        (Linked { traffic, unfinished: self.unfinished.into() }, parcels)
    }
}
