//! The operations that are open.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::model::context::{Context, ThreadId};
use crate::model::edges::Step;
use crate::model::place::NOWHERE;
use crate::sources::mpi::actions::{Call, Route};

/// Libraries often send less than this without waiting for the receive, and seldom more.
pub(super) const EAGER_BYTES: u64 = 32 << 10;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Operation {
    pub what: What,
    pub post: Step,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[repr(u32)]
pub(crate) enum What {
    Send {
        route: Route,
        buffered: bool,
        bytes: u64,
    },
    Receive(Route),
    Collective(Call),
    /// Of a request that involves no other rank.
    Nothing,
}

impl What {
    /// A send in a call of `region`, which may be `NOWHERE`.
    #[inline(always)]
    pub fn send(context: &Context, region: u32, route: Route, bytes: u64) -> Self {
        let is_synchronous = region != NOWHERE && context.facts(region).synchronous;
        Self::Send { route, bytes, buffered: bytes < EAGER_BYTES && !is_synchronous }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Posted {
    pub operation: Operation,
    /// Whether it is within the report's limits.
    pub counts: bool,
    pub order: u64,
}

impl Posted {
    #[inline(always)]
    pub fn is_receive(&self) -> bool {
        matches!(self.operation.what, What::Receive(_))
    }

    pub fn is_of(&self, thread: ThreadId) -> bool {
        self.operation.post.thread == thread
    }
}

/// The operations of the open requests that have one id, oldest first.
#[derive(Default)]
pub(super) struct Queue {
    /// There is seldom more than one. If there is, all are in `several`.
    only: Option<Posted>,
    /// Each with a number that those of one request share.
    several: VecDeque<(u64, Posted)>,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.only.is_none() && self.several.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Posted> {
        self.only.iter().chain(self.several.iter().map(|(_, posted)| posted))
    }

    /// Adds a request of one operation.
    #[inline(always)]
    pub fn push(&mut self, make: impl FnOnce() -> Posted) {
        if self.is_empty() { self.only = Some(make()) } else { self.push_all(&[make()]) }
    }

    /// Adds a request of any number.
    #[inline(never)]
    pub fn push_all(&mut self, all: &[Posted]) {
        self.several.extend(self.only.take().map(|only| (only.order, only)));
        self.several.extend(all.iter().map(|&posted| (all[0].order, posted)));
    }

    /// Takes the operations of the oldest request.
    #[inline(always)]
    pub fn close(&mut self, thread: ThreadId, mut each: impl FnMut(&Posted)) {
        match &self.only {
            Some(only) => each(only),
            None => self.close_among_several(thread, &mut { each }),
        }
        self.only = None;
    }

    /// As `close`, but returns the order and step of its receive.
    #[inline(always)]
    pub fn close_receive(
        &mut self,
        thread: ThreadId,
        mut other: impl FnMut(&Posted),
    ) -> Option<(u64, Step)> {
        let place = |posted: &Posted| (posted.order, posted.operation.post);
        if let Some(found) = self.only.as_ref().filter(|only| only.is_receive()).map(place) {
            self.only = None;
            return Some(found);
        }
        let mut found = None;
        self.close(
            thread,
            |own| if own.is_receive() { found = Some(place(own)) } else { other(own) },
        );
        found
    }

    #[inline(never)]
    fn close_among_several(&mut self, thread: ThreadId, each: &mut dyn FnMut(&Posted)) {
        /// Threads that were given one id at about the same time each mean their own.
        const RIVALS: usize = 64;
        let mut rivals = self.several.iter().take(RIVALS);
        let at = rivals.position(|(_, posted)| posted.is_of(thread)).unwrap_or(0);
        let Some(&(request, _)) = self.several.get(at) else { return };
        while let Some((_, posted)) = self.several.get(at).filter(|own| own.0 == request) {
            each(posted);
            self.several.remove(at);
        }
    }

    pub fn remove_those_of(&mut self, thread: ThreadId) {
        self.only.take_if(|only| only.is_of(thread));
        self.several.retain(|(_, posted)| !posted.is_of(thread));
    }
}
