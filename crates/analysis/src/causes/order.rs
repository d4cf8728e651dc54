//! Puts the waits of all threads in the order of the sweep: from the last to end to the first.

use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use rustc_hash::FxHashMap;

use super::delays::{Delay, Delays};
use crate::spool::Reader;

/// A delay, and where its excesses begin.
pub(super) type Turn = (Delay, usize);

pub(super) struct Order<'a> {
    /// One for each of the `Delays`, which are in order of their threads.
    sources: Vec<Backwards<'a>>,
    /// The end of each one's next wait, above its number.
    due: BinaryHeap<u128>,
}

struct Backwards<'a> {
    delays: Reader<'a, Delay>,
    /// How many of each are still to be read.
    delays_left: usize,
    excesses_left: usize,
}

impl Backwards<'_> {
    fn due(&mut self, number: usize) -> Option<u128> {
        let end = self.delays.get(self.delays_left.checked_sub(1)?).claim.wait.end;
        Some(u128::from(end) << 64 | number as u128)
    }

    fn take(&mut self) -> Turn {
        self.delays_left -= 1;
        let delay = self.delays.get(self.delays_left);
        self.excesses_left -= delay.claim.entries as usize;
        (delay, self.excesses_left)
    }
}

impl<'a> Order<'a> {
    pub fn new(delays: &'a [Delays]) -> Self {
        let mut sources = Vec::from_iter(delays.iter().map(|own| Backwards {
            delays: own.delays.reader(),
            delays_left: own.delays.len(),
            excesses_left: own.excesses.len(),
        }));
        let due = sources.iter_mut().enumerate().filter_map(|(at, own)| own.due(at)).collect();
        Self { sources, due }
    }
}

impl Iterator for Order<'_> {
    type Item = Vec<Turn>;

    fn next(&mut self) -> Option<Vec<Turn>> {
        const BATCH: usize = 2048;
        let mut turns = Vec::with_capacity(BATCH + BATCH / 4);
        while turns.len() < BATCH
            && let Some(end) = self.due.peek().map(|top| top >> 64)
        {
            let before = turns.len();
            while let Some(mut top) = self.due.peek_mut().filter(|top| **top >> 64 == end) {
                let at = *top as usize;
                turns.push(self.sources[at].take());
                match self.sources[at].due(at) {
                    Some(next) => *top = next,
                    None => _ = PeekMut::pop(top),
                }
            }
            order_chains(&mut turns[before..]);
        }
        Some(turns).filter(|turns| !turns.is_empty())
    }
}

/// Orders waits that end at one instant so that each comes before the wait of whoever ended it.
#[inline(always)]
pub(super) fn order_chains(waits: &mut [Turn]) {
    if waits[1..].iter().any(|(delay, _)| delay.claim.wait.by != waits[0].0.claim.wait.by) {
        follow_chains(waits);
    }
}

#[cold]
fn follow_chains(waits: &mut [Turn]) {
    let wait = |at: usize| waits[at].0.claim.wait;
    let of_waiter: FxHashMap<_, _> = (0..waits.len()).map(|at| (wait(at).waiter, at)).collect();
    let behind = |at: usize| of_waiter.get(&wait(at).by).copied();
    let mut ahead = vec![0; waits.len()];
    (0..waits.len()).filter_map(behind).for_each(|at| ahead[at] += 1);
    let mut order: Vec<_> = (0..waits.len()).filter(|&at| ahead[at] == 0).collect();
    let mut done = 0;
    while let Some(&at) = order.get(done) {
        if let Some(next) = behind(at) {
            ahead[next] -= 1;
            order.extend((ahead[next] == 0).then_some(next));
        }
        done += 1;
    }
    order.extend((0..waits.len()).filter(|&at| ahead[at] > 0));
    let ordered = Vec::from_iter(order.into_iter().map(|at| waits[at]));
    waits.copy_from_slice(&ordered);
}
