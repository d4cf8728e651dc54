//! For each wait that a thread ended, the places in which it worked longer than the waiter.

use std::sync::Arc;

use macro_rules_attribute::macro_rules_derive;
use serde::{Deserialize, Serialize};

use super::Cause;
use super::claims::{Claim, Claims};
use super::history::{History, Spent};
use crate::model::patterns::Symptom;
use crate::model::place::{NOWHERE, Place};
use crate::spool::{Merge, Record, Spool, Store, Table, Writer, derive_lanes};
use crate::waits::{ON_DEVICE, ThreadWaits, WAITING, Wait};

#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy)]
pub(super) struct Delay {
    /// Its entries are in `Delays::excesses`.
    pub claim: Claim,
    /// The thread's own waiting in the interval, and that together with all its excesses.
    pub waited_ns: u64,
    pub total_ns: u64,
    /// Its waiting for devices, and the part of that beyond the waiter's, which is one of the excesses.
    pub on_device_ns: (u64, u64),
}

impl Record for Delay {
    const IS_BRIEF: bool = true;
    const IS_WRITTEN_IN_ORDER: bool = true;

    fn key(&self) -> u64 {
        self.claim.wait.end
    }
}

/// An index into its thread's `Delays::causes`, and the work there beyond the waiter's.
pub(super) type Excess = (u32, u64);

impl Record for Excess {
    const IS_BRIEF: bool = true;
}

/// Of one thread, or of several in a row.
#[derive(Serialize, Deserialize)]
pub(super) struct Delays {
    /// In order of the waits' ends, and then of the threads.
    pub delays: Spool<Delay>,
    pub excesses: Spool<Excess>,
    /// By thread, with nothing charged yet.
    pub causes: Vec<Vec<Cause>>,
}

impl Delays {
    /// The sweep holds a block of each, and so is spared most of its memory and of its sorting.
    pub fn merge(store: &Arc<Store>, mut all: Vec<Self>) -> Self {
        if all.len() == 1 {
            return all.remove(0);
        }
        let (mut delays, mut excesses) = (Writer::new(store), Writer::new(store));
        let mut entries = Vec::from_iter(all.iter().map(|own| own.excesses.iter()));
        for (at, delay) in Merge::new(all.iter().map(|own| &own.delays)) {
            delays.push(delay);
            let own = entries[at].by_ref().take(delay.claim.entries as usize);
            own.for_each(|excess| excesses.push(excess));
        }
        drop(entries);
        let causes = all.into_iter().flat_map(|own| own.causes).collect();
        Self { delays: delays.finish(), excesses: excesses.finish(), causes }
    }
}

pub(super) fn find(
    store: &Arc<Store>,
    thread: usize,
    own: &ThreadWaits,
    inbox: &[Claims],
) -> Delays {
    let (mut delays, mut excesses) = (Writer::new(store), Writer::new(store));
    let mut causes = Causes::new(thread, own);
    let mut indexes: Table<_, u32> =
        own.past.places.iter().map(|place| place.code()).zip(0..).collect();
    let mut work: Vec<_> = inbox.iter().map(|claims| claims.work.iter()).collect();
    // By place: the waiter's work there, and the number of the claim that said so.
    let (mut history, mut theirs) = (History::new(own), vec![(0, 0); own.past.places.len()]);
    for (from, Claim { wait, entries }) in Merge::new(inbox.iter().map(|claims| &claims.claims)) {
        let (mine, number) = (history.during(wait.since, wait.end), delays.len());
        for (code, ns) in work[from].by_ref().take(entries as usize) {
            if let Some(&mut place) = indexes.get(code) {
                theirs[place as usize] = (ns, number);
            }
        }

        let their_ns = |place: u32| {
            let (ns, said_in) = theirs[place as usize];
            ns * u64::from(said_in == number)
        };
        let charge = |place, ns| excesses.push((causes.row(place, wait.symptom), ns));
        delays.push(compare(wait, mine, their_ns, charge));
    }
    Delays { delays: delays.finish(), excesses: excesses.finish(), causes: vec![causes.all] }
}

/// Sets a thread's time before it ended a wait against the waiter's, and has each excess charged.
#[inline(always)]
pub(super) fn compare(
    wait: Wait,
    mine: &Spent,
    their_ns: impl Fn(u32) -> u64,
    mut charge: impl FnMut(u32, u64),
) -> Delay {
    let waited_ns = mine.get(WAITING);
    let (mut total_ns, mut on_device_ns, mut entries) = (waited_ns, (0, 0), 0);
    for (place, ns) in mine.iter() {
        let excess = ns.saturating_sub(their_ns(place));
        if excess > 0 && place != WAITING {
            if place == ON_DEVICE {
                on_device_ns = (ns, excess);
            } else {
                charge(place, excess);
                entries += 1;
            }
            total_ns += excess;
        }
    }
    if total_ns == 0 {
        charge(NOWHERE, 1);
        (total_ns, entries) = (1, 1);
    }
    Delay { claim: Claim { wait, entries }, waited_ns, total_ns, on_device_ns }
}

/// One thread's, with nothing charged yet.
pub(super) struct Causes<'a> {
    thread: usize,
    places: &'a [Place],
    rows: Table<(u32, Symptom), u32>,
    pub all: Vec<Cause>,
}

impl<'a> Causes<'a> {
    pub fn new(thread: usize, own: &'a ThreadWaits) -> Self {
        Self { thread, places: &own.past.places, rows: Table::default(), all: Vec::new() }
    }

    #[inline(always)]
    pub fn row(&mut self, index: u32, symptom: Symptom) -> u32 {
        *self.rows.get_or_add((index, symptom), || {
            let place = *self.places.get(index as usize).unwrap_or(&Place::Unexplained);
            self.all.push(Cause { thread: self.thread, place, symptom, ns: 0.0, direct_ns: 0.0 });
            self.all.len() as u32 - 1
        })
    }
}
