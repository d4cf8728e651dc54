//! How a thread spent any interval, at a cost that does not depend on the interval's length.

use std::ops::{ControlFlow, Range};

use crate::model::place::Slice;
use crate::spool::Reader;
use crate::waits::{ThreadWaits, WAITING, Wait, waiting_place};

/// Time by index of place.
pub(super) struct Spent {
    ns: Vec<u64>,
    /// The places that have any.
    places: Vec<u32>,
}

impl Spent {
    pub fn new(places: usize) -> Self {
        Self { ns: vec![0; places], places: Vec::new() }
    }

    #[inline]
    pub fn get(&self, place: u32) -> u64 {
        self.ns[place as usize]
    }

    /// As `get`, for a place that the thread may not have.
    #[inline]
    pub fn get_or_zero(&self, place: u32) -> u64 {
        self.ns.get(place as usize).copied().unwrap_or(0)
    }

    /// The places that have any, with their times.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (u32, u64)> {
        self.places.iter().map(|&place| (place, self.get(place)))
    }

    #[inline(always)]
    pub fn add(&mut self, place: u32, ns: u64) {
        let total = &mut self.ns[place as usize];
        if *total == 0 && ns > 0 {
            self.places.push(place);
        }
        *total += ns;
    }

    #[inline]
    pub fn clear(&mut self) {
        let ns = &mut self.ns[..];
        self.places.iter().for_each(|&place| ns[place as usize] = 0);
        self.places.clear();
    }
}

/// Reads near one end of an interval.
struct Side<'a> {
    slices: Reader<'a, Slice>,
    waits: Reader<'a, Wait>,
    totals: Reader<'a, u64>,
}

pub(super) struct History<'a> {
    own: &'a ThreadWaits,
    sides: [Side<'a>; 2],
    pub spent: Spent,
    /// The last interval of `during`, and where the part of it that is in `spent` ends.
    interval: (u64, u64),
    covered: u64,
}

impl<'a> History<'a> {
    pub fn new(own: &'a ThreadWaits) -> Self {
        let sides = [(); 2].map(|()| Side {
            slices: own.timeline.roaming_reader(),
            waits: own.past.waits.roaming_reader(),
            totals: own.past.checkpoints.totals.roaming_reader(),
        });
        Self { own, sides, spent: Spent::new(own.past.places.len()), interval: (0, 0), covered: 0 }
    }

    /// As `add`, for this interval alone. Waits in a row often ask from the same time on.
    #[inline]
    pub fn during(&mut self, from: u64, to: u64) -> &Spent {
        if from != self.interval.0 || to < self.interval.1 {
            self.spent.clear();
            self.covered = from;
        }
        if std::mem::replace(&mut self.interval, (from, to)) != (from, to) {
            self.covered = self.add(self.covered, to);
        }
        &self.spent
    }

    /// Adds the interval to `spent`, and returns where the part that was added ends. A wait that
    /// goes on past the interval is left out, because the backward sweep has settled it by then.
    pub fn add(&mut self, from: u64, to: u64) -> u64 {
        /// An interval of up to this many slices is not worth a look at the totals.
        const FEW: usize = 32;
        let first = self.sides[0].slices.first_above(from);
        // The next multiple of the stride, without a division.
        let near = ((first + FEW) | (self.own.past.checkpoints.stride - 1)) + 1;
        match self.walk(0, first..near, from, to) {
            ControlFlow::Break(covered) => covered,
            ControlFlow::Continue(_) => {
                let far = self.leap(near, to);
                let begin = self.sides[1].slices.get(far - 1).end;
                let (ControlFlow::Break(covered) | ControlFlow::Continue(covered)) =
                    self.walk(1, far..usize::MAX, begin, to);
                covered
            }
        }
    }

    /// Adds these slices from `begin` on, and breaks off at `to` or at the timeline's end.
    fn walk(
        &mut self,
        side: usize,
        mut indexes: Range<usize>,
        mut begin: u64,
        to: u64,
    ) -> ControlFlow<u64, u64> {
        let (Side { slices, waits, .. }, spent) = (&mut self.sides[side], &mut self.spent);
        let mut next_wait = waits.first_above(begin);
        let mut wait = || {
            next_wait += 1;
            let of = |wait: Wait| (wait.begin..wait.end, waiting_place(wait.symptom.0));
            waits.try_get(next_wait - 1).map_or((u64::MAX..u64::MAX, WAITING), of)
        };
        let ((mut waiting, mut kind), place_of) = (wait(), &self.own.past.place_of[..]);
        while !indexes.is_empty() {
            let run = slices.run_from(indexes.start).take(indexes.len());
            if run.len() == 0 {
                return ControlFlow::Break(begin);
            }
            let first = indexes.start;
            indexes.start += run.len();
            // A slice that ends before this is all of its place.
            let mut plain_until = waiting.start.min(to);
            let mut last = None;
            for (at, Slice { end, what }) in run.enumerate() {
                let place = place_of[what as usize];
                if end < plain_until {
                    spent.add(place, end - std::mem::replace(&mut begin, end));
                    continue;
                }
                let end = end.min(to);
                if waiting.start < end {
                    let start = waiting.start.max(begin);
                    spent.add(place, start - begin);
                    if waiting.end > to {
                        last = Some((at, start));
                        break;
                    }
                    spent.add(kind, waiting.end - start);
                    (begin, (waiting, kind)) = (waiting.end, wait());
                    plain_until = waiting.start.min(to);
                }
                spent.add(place, end - std::mem::replace(&mut begin, end));
                if end == to {
                    last = Some((at, to));
                    break;
                }
            }
            if let Some((at, covered)) = last {
                // The next interval mostly begins where this one ends.
                slices.expect(first + at);
                return ControlFlow::Break(covered);
            }
        }
        ControlFlow::Continue(begin)
    }

    /// Adds the whole strides from `index` that end before `to`, and returns the index after them.
    fn leap(&mut self, index: usize, to: u64) -> usize {
        let (stride, places) = (self.own.past.checkpoints.stride, self.own.past.places.len());
        let [start, end] = &mut self.sides;
        let last = end.slices.first_above(to - 1).min(end.slices.len() - 1);
        let (near, far) = (index / stride, last / stride);
        if far <= near {
            return index;
        }
        for place in 0..places {
            let before = start.totals.get(near * places + place);
            self.spent.add(place as u32, end.totals.get(far * places + place) - before);
        }
        far * stride
    }
}
