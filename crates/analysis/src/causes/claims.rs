//! What a waiter tells the thread that it waited for.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::RangeInclusive;
use std::sync::Arc;

use macro_rules_attribute::macro_rules_derive;
use serde::{Deserialize, Serialize};

use super::history::History;
use crate::model::context::ThreadId;
use crate::spool::{Reader, Record, Spool, Store, Table, Writer, derive_lanes};
use crate::waits::{ThreadWaits, WAITING, Wait};

/// A wait, and how many entries of a side list belong to it.
#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy)]
pub(super) struct Claim {
    pub wait: Wait,
    pub entries: u32,
}

impl Record for Claim {
    const IS_BRIEF: bool = true;

    fn key(&self) -> u64 {
        self.wait.end
    }
}

/// The code of a place, and the time in it.
pub(super) type Work = (u64, u64);

impl Record for Work {
    const IS_BRIEF: bool = true;
}

/// The claims of some threads on one, in order, and the waiter's work before each.
#[derive(Serialize, Deserialize)]
pub(super) struct Claims {
    pub claims: Spool<Claim>,
    pub work: Spool<Work>,
}

struct Waiter<'a> {
    waits: Reader<'a, Wait>,
    next: usize,
    history: History<'a>,
    /// By index of place.
    codes: Vec<u64>,
}

impl<'a> Waiter<'a> {
    /// `None` if no wait of the thread ends at these times.
    fn new(own: &'a ThreadWaits, ends: &RangeInclusive<u64>) -> Option<Self> {
        let mut waits = own.past.waits.reader();
        let next = waits.first_from(*ends.start());
        waits.try_get(next).filter(|wait| ends.contains(&wait.end))?;
        let codes = own.past.places.iter().map(|place| place.code()).collect();
        Some(Self { waits, next, history: History::new(own), codes })
    }
}

/// For the waits that end at these times. Threads are taken together since a collective's members
/// all claim on one, but on another each time: alone, each would leave spools of a single claim.
pub(super) fn make(
    store: &Arc<Store>,
    threads: &[ThreadWaits],
    ends: &RangeInclusive<u64>,
) -> Vec<(ThreadId, Claims)> {
    let mut waiters = Vec::from_iter(threads.iter().filter_map(|own| Waiter::new(own, ends)));
    let first = |(at, own): (_, &mut Waiter)| Reverse((own.waits.get(own.next).end, at));
    let mut due: BinaryHeap<_> = waiters.iter_mut().enumerate().map(first).collect();
    let mut writers = Table::default();
    while let Some(mut top) = due.peek_mut() {
        let Waiter { waits, next, history, codes } = &mut waiters[top.0.1];
        let wait = waits.get(*next);
        *next += 1;
        match waits.try_get(*next).filter(|later| ends.contains(&later.end)) {
            Some(later) => top.0.0 = later.end,
            None => _ = PeekMut::pop(top),
        }

        let fresh = || (Writer::new(store), Writer::new(store));
        let (claims, work) = writers.get_or_add(wait.by, fresh);
        let before = work.len();
        for (place, ns) in history.during(wait.since, wait.begin).iter() {
            if place != WAITING {
                work.push((codes[place as usize], ns));
            }
        }
        claims.push(Claim { wait, entries: (work.len() - before) as u32 });
    }
    let finish = |(by, (claims, work)): (_, (Writer<_>, Writer<_>))| {
        (by, Claims { claims: claims.finish(), work: work.finish() })
    };
    writers.into_iter().map(finish).collect()
}
