//! How the stages add to the lists.

use std::collections::BTreeMap;

use super::lists::{Call, Dependence, Message, Thread, Wait, Wanted};
use crate::model::context::{Context, ThreadId};
use crate::model::edges::Step;
use crate::model::patterns::Symptom;
use crate::spool::{Lanes, Merge, Outbox, Record, Spool};
use crate::workers::Collective;

/// An id holds a rank above this many bits of a number.
const NUMBER_BITS: u32 = 39;
const DEPENDENCE: u64 = 1 << 63;

#[derive(Clone, Copy)]
struct Timed<T>(u64, T);

impl<T: Lanes> Lanes for Timed<T> {
    const COUNT: usize = <(u64, T)>::COUNT;

    fn put(self, row: &mut &mut [u32]) {
        (self.0, self.1).put(row);
    }

    fn take(row: &mut &[u32]) -> Self {
        Self(u64::take(row), T::take(row))
    }
}

impl<T: Lanes> Record for Timed<T> {
    #[inline(always)]
    fn key(&self) -> u64 {
        self.0
    }
}

/// Spools by thread, and then by the rank that they are about, which fixes their order.
pub(crate) struct List<T>(BTreeMap<(Thread, u32), Spool<Timed<T>>>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Lanes> List<T> {
    /// Passes each thread's spools to the worker that reads it.
    pub fn route(&mut self, context: &Context, all: &Collective) {
        let spools = Vec::from_iter(std::mem::take(&mut self.0));
        self.0.extend(all.route(spools, |((thread, _), _)| context.worker_of_rank(thread.rank)));
    }

    fn spools(&self, thread: Thread) -> impl Iterator<Item = &Spool<Timed<T>>> {
        self.0.range((thread, 0)..=(thread, u32::MAX)).map(|(_, spool)| spool)
    }

    pub fn count(&self, thread: Thread) -> usize {
        self.spools(thread).map(Spool::len).sum()
    }

    pub fn read(&self, threads: impl IntoIterator<Item = Thread>) -> impl Iterator<Item = T> {
        Merge::new(threads.into_iter().flat_map(|own| self.spools(own))).map(|(_, timed)| timed.1)
    }
}

#[derive(Default)]
pub(crate) struct Lists {
    pub sent: List<Message>,
    pub received: List<Message>,
    pub releases: List<Dependence>,
    pub starts: List<Dependence>,
    pub waits: List<Wait>,
}

/// A thread as the lists name it.
pub(crate) fn thread_of(context: &Context, id: usize) -> Thread {
    Thread { rank: context.process_of(id).rank, number: context.threads[id].number as u32 }
}

type Pending<T> = Outbox<(Thread, u32), Timed<T>>;

/// What one unit of work has found. It notes nothing unless a listing wants it.
pub(crate) struct Lister<'a> {
    context: &'a Context<'a>,
    pub wanted: Wanted,
    dependences: u64,
    sent: Pending<Message>,
    received: Pending<Message>,
    releases: Pending<Dependence>,
    starts: Pending<Dependence>,
    waits: Pending<Wait>,
}

impl<'a> Lister<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        let store = &context.store;
        Self {
            context,
            wanted: context.wanted.unwrap_or_default(),
            dependences: 0,
            sent: Outbox::new(store),
            received: Outbox::new(store),
            releases: Outbox::new(store),
            starts: Outbox::new(store),
            waits: Outbox::new(store),
        }
    }

    fn thread(&self, id: ThreadId) -> Thread {
        thread_of(self.context, id as usize)
    }

    fn call(&self, step: Step) -> Call {
        Call { thread: self.thread(step.thread), enter: step.enter, leave: step.leave }
    }

    /// Takes the place of the send among its rank's operations, and its communicator, tag and size.
    pub fn message(
        &mut self,
        order: u64,
        (comm, tag, bytes): (u32, i32, u64),
        sent: Step,
        to: u32,
        received: Option<Step>,
    ) {
        let (send, receive) = (self.call(sent), received.map(|step| self.call(step)));
        let id = u64::from(send.thread.rank) << NUMBER_BITS | order;
        let message = Message { id, to, comm, tag, bytes, send, receive };
        self.sent.push((send.thread, to), Timed(send.enter, message));
        if let Some(receive) = receive.filter(|_| self.wanted.received) {
            self.received.push((receive.thread, send.thread.rank), Timed(receive.leave, message));
        }
    }

    /// Takes the thread and time at which one task ended, and at which the other began.
    pub fn dependence(&mut self, ended: (ThreadId, u64), began: (ThreadId, u64)) {
        self.arrow(false, ended, began);
    }

    /// Likewise from a launch to its work.
    pub fn launch(&mut self, launched: (ThreadId, u64), began: (ThreadId, u64)) {
        self.arrow(true, launched, began);
    }

    fn arrow(&mut self, is_launch: bool, ended: (ThreadId, u64), began: (ThreadId, u64)) {
        let (from, to) = (self.thread(ended.0), self.thread(began.0));
        self.dependences += 1;
        let number = self.dependences << 1 | u64::from(is_launch);
        let id = DEPENDENCE | u64::from(from.rank) << NUMBER_BITS | number;
        let dependence = Dependence { id, ended: ended.1, began: began.1, from, to };
        self.releases.push((from, is_launch.into()), Timed(ended.1, dependence));
        self.starts.push((to, is_launch.into()), Timed(began.1, dependence));
    }

    #[inline]
    pub fn wait(
        &mut self,
        waiter: ThreadId,
        (pattern, region): Symptom,
        (start, duration): (u64, u64),
        by: Option<ThreadId>,
    ) {
        if self.wanted.waits {
            let awaited = by.map(|by| self.thread(by));
            let wait = Wait { start, duration, pattern, region, awaited };
            self.waits.push((self.thread(waiter), 0), Timed(start, wait));
        }
    }

    pub fn finish(self) {
        if self.context.wanted.is_none() {
            return;
        }
        let mut lists = self.context.lists.lock().expect("no stage panicked");
        lists.sent.0.extend(self.sent.finish());
        lists.received.0.extend(self.received.finish());
        lists.releases.0.extend(self.releases.finish());
        lists.starts.0.extend(self.starts.finish());
        lists.waits.0.extend(self.waits.finish());
    }
}
