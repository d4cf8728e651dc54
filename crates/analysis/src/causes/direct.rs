//! Finds the delays of a few threads without claims.
//!
//! Where one core can hold the histories of all threads, it sets the two sides of each wait against
//! each other at once. The cores then share the run by time, and nothing passes through a spool.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::Cause;
use super::delays::{Causes, Excess, compare};
use super::history::History;
use super::order::{Turn, order_chains};
use crate::model::place::{NOWHERE, Place};
use crate::waits::ThreadWaits;

const MAX_THREADS: usize = 64;
/// Of all threads together. It bounds the excesses that a piece can have.
const MAX_PLACES: usize = 4096;

/// The waits that end within some time.
pub(super) struct Piece {
    /// By thread.
    pub causes: Vec<Vec<Cause>>,
    /// In the order of the sweep.
    pub turns: Vec<Turn>,
    pub excesses: Vec<Excess>,
}

pub(super) struct Direct<'a> {
    threads: &'a [ThreadWaits],
    /// By thread: the number among all threads' places of each of its own, and the reverse.
    to_common: Vec<Vec<u32>>,
    from_common: Vec<Vec<u32>>,
}

impl<'a> Direct<'a> {
    /// Takes all threads of the trace. `None` if they are too many.
    pub fn new(threads: &'a [ThreadWaits]) -> Option<Self> {
        let places = || threads.iter().map(|own| &own.past.places[..]);
        (threads.len() <= MAX_THREADS && places().map(<[_]>::len).sum::<usize>() <= MAX_PLACES)
            .then_some(())?;
        let common = Vec::from_iter(BTreeSet::from_iter(places().flatten().copied()));
        let indexes = |of: &[Place], among: &[Place]| {
            let index = |place| among.binary_search(place).map_or(NOWHERE, |at| at as u32);
            of.iter().map(index).collect()
        };
        Some(Self {
            threads,
            to_common: places().map(|own| indexes(own, &common)).collect(),
            from_common: places().map(|own| indexes(&common, own)).collect(),
        })
    }

    /// How many blocks of waits make a piece. It opens one more of each thread.
    pub fn blocks(&self) -> usize {
        (4 * self.threads.len()).max(32)
    }

    pub fn piece(&self, ends: &RangeInclusive<u64>) -> Piece {
        let mut waits = Vec::new();
        for own in self.threads {
            let mut reader = own.past.waits.reader();
            let end = reader.first_above(*ends.end());
            let mut next = reader.first_from(*ends.start());
            while next < end {
                let run = reader.run_from(next).take(end - next);
                next += run.len();
                waits.extend(run);
            }
        }
        waits.sort_by_key(|wait| u128::from(wait.end) << 32 | u128::from(wait.by));

        let mut histories = Vec::from_iter(self.threads.iter().map(History::new));
        let causes = self.threads.iter().enumerate().map(|(at, own)| Causes::new(at, own));
        let mut causes = Vec::from_iter(causes);
        let (mut turns, mut excesses) = (Vec::with_capacity(waits.len()), Vec::new());
        for wait in waits {
            let (waiter, by) = (wait.waiter as usize, wait.by as usize);
            let [theirs, mine] =
                histories.get_disjoint_mut([waiter, by]).expect("no thread waits for itself");
            let (theirs, first) = (theirs.during(wait.since, wait.begin), excesses.len());
            let (common, their_own) = (&self.to_common[by][..], &self.from_common[waiter][..]);
            let their_ns = |at: u32| theirs.get_or_zero(their_own[common[at as usize] as usize]);
            let causes = &mut causes[by];
            let charge = |place, ns| excesses.push((causes.row(place, wait.symptom), ns));
            turns.push((compare(wait, mine.during(wait.since, wait.end), their_ns, charge), first));
        }
        turns.reverse();
        turns.chunk_by_mut(|a, b| a.0.claim.wait.end == b.0.claim.wait.end).for_each(order_chains);
        Piece { causes: causes.into_iter().map(|own| own.all).collect(), turns, excesses }
    }
}
