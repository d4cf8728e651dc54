//! For each wait that a thread ended, the places in which it worked longer than the waiter.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Cause;
use super::claims::{Claim, Claims};
use super::history::{History, Spent};
use crate::place::Place;
use crate::store::{Merge, Record, Spool, Store, Writer};
use crate::waits::{Resolved, WAITING};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Delay {
    /// Its entries are in `Delays::excesses`.
    pub claim: Claim,
    /// The thread's own waiting in the interval, and that together with all its excesses.
    pub waited_ns: u64,
    pub total_ns: u64,
}

impl Record for Delay {}

/// An index into `Delays::causes`, and the work there beyond the waiter's.
pub(super) type Excess = (u32, u64);

impl Record for Excess {}

#[derive(Serialize, Deserialize)]
pub(super) struct Delays {
    /// In order of the waits' ends.
    pub delays: Spool<Delay>,
    pub excesses: Spool<Excess>,
    /// With nothing charged yet.
    pub causes: Vec<Cause>,
}

pub(super) fn find(
    store: &Arc<Store>,
    thread: usize,
    own: &Resolved,
    mut history: History,
    inbox: &[Claims],
) -> Delays {
    let (mut delays, mut excesses) = (Writer::new(store), Writer::new(store));
    let (mut causes, mut rows) = (Vec::new(), FxHashMap::default());
    let indexes: FxHashMap<Place, u32> = own.places.iter().copied().zip(0..).collect();
    let mut work: Vec<_> = inbox.iter().map(|claims| claims.work.iter()).collect();
    let (mut mine, mut theirs) = (Spent::new(own.places.len()), Spent::new(own.places.len()));
    let mut interval = (0, 0);
    for (from, Claim { wait, entries }) in Merge::new(inbox.iter().map(|claims| &claims.claims)) {
        // All who waited in one collective ask about the same interval.
        if interval != (wait.since, wait.end) {
            interval = (wait.since, wait.end);
            mine.clear();
            history.add(wait.since, wait.end, &mut mine);
        }
        for (place, ns) in work[from].by_ref().take(entries as usize) {
            if let Some(&place) = indexes.get(&place) {
                theirs.add(place, ns);
            }
        }

        let (symptom, before) = (wait.symptom, excesses.len());
        let mut charge = |place: Place, ns| {
            let row = *rows.entry((place, symptom)).or_insert_with(|| {
                causes.push(Cause { thread, place, symptom, ns: 0.0, direct_ns: 0.0 });
                causes.len() as u32 - 1
            });
            excesses.push((row, ns));
        };
        let waited_ns = mine.get(WAITING);
        let mut total_ns = waited_ns;
        for &place in mine.places.iter().filter(|&&place| place != WAITING) {
            let excess = mine.get(place).saturating_sub(theirs.get(place));
            if excess > 0 {
                charge(own.places[place as usize], excess);
                total_ns += excess;
            }
        }
        if total_ns == 0 {
            charge(Place::Unexplained, 1);
            total_ns = 1;
        }
        let claim = Claim { wait, entries: (excesses.len() - before) as u32 };
        delays.push(Delay { claim, waited_ns, total_ns });
        theirs.clear();
    }
    Delays { delays: delays.finish(), excesses: excesses.finish(), causes }
}
