//! How a thread spent any interval, at a cost that does not depend on the interval's length.

use std::sync::Arc;

use crate::place::Slice;
use crate::store::{Reader, Spool, Store, Writer};
use crate::waits::{Resolved, WAITING};

/// Time by index of place.
pub(super) struct Spent {
    ns: Vec<u64>,
    /// The places that have any.
    pub places: Vec<u32>,
}

impl Spent {
    pub fn new(places: usize) -> Self {
        Self { ns: vec![0; places], places: Vec::new() }
    }

    #[inline]
    pub fn get(&self, place: u32) -> u64 {
        self.ns[place as usize]
    }

    #[inline]
    pub fn add(&mut self, place: u32, ns: u64) {
        let total = &mut self.ns[place as usize];
        if *total == 0 && ns > 0 {
            self.places.push(place);
        }
        *total += ns;
    }

    #[inline]
    pub fn clear(&mut self) {
        self.places.drain(..).for_each(|place| self.ns[place as usize] = 0);
    }
}

/// The time of every place so far, taken at every `stride` slices.
pub(super) struct Checkpoints {
    totals: Spool<u64>,
    /// A power of two.
    stride: usize,
}

impl Checkpoints {
    pub fn new(store: &Arc<Store>, resolved: &Resolved) -> Self {
        let stride = (4 * resolved.places.len()).max(64).next_power_of_two();
        let (mut totals, mut so_far) = (Writer::new(store), vec![0; resolved.places.len()]);
        let mut begin = 0;
        for (index, Slice { end, what }) in resolved.slices.iter().enumerate() {
            if index & (stride - 1) == 0 {
                so_far.iter().for_each(|&total| totals.push(total));
            }
            so_far[what as usize] += end - std::mem::replace(&mut begin, end);
        }
        Self { totals: totals.finish(), stride }
    }
}

pub(super) struct History<'a> {
    /// Two readers of each, one for either end of an interval.
    slices: [Reader<'a, Slice>; 2],
    totals: [Reader<'a, u64>; 2],
    stride: usize,
    places: usize,
}

impl<'a> History<'a> {
    pub fn new(resolved: &'a Resolved, checkpoints: &'a Checkpoints) -> Self {
        Self {
            slices: [(); 2].map(|()| resolved.slices.roaming_reader()),
            totals: [(); 2].map(|()| checkpoints.totals.roaming_reader()),
            stride: checkpoints.stride,
            places: resolved.places.len(),
        }
    }

    /// Adds the interval to `spent`, and returns where the part that was added ends. A wait that
    /// goes on past the interval is left out, because the backward sweep has settled it by then.
    pub fn add(&mut self, from: u64, to: u64, spent: &mut Spent) -> u64 {
        let first = self.slices[0].first_above(from);
        let (mut index, mut begin, mut side) = (first, from, 0);
        while let Some(Slice { end, what }) = self.slices[side].try_get(index) {
            if end >= to {
                let covered = if what == WAITING && end > to { begin } else { to };
                spent.add(what, covered - begin);
                return covered;
            }
            spent.add(what, end - begin);
            (index, begin) = (index + 1, end);
            if side == 0 && index - first > 8 && index & (self.stride - 1) == 0 {
                side = 1;
                let last = self.slices[1].first_above(to - 1).min(self.slices[1].len() - 1);
                let (near, far) = (index / self.stride, last / self.stride);
                if far > near {
                    for place in 0..self.places {
                        let before = self.totals[0].get(near * self.places + place);
                        spent.add(
                            place as u32,
                            self.totals[1].get(far * self.places + place) - before,
                        );
                    }
                    index = far * self.stride;
                    begin = self.slices[1].get(index - 1).end;
                }
            }
        }
        begin
    }
}
