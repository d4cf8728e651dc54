//! Reads a part of a thread's timeline, less its waiting.

use std::ops::Range;

use super::ThreadWaits;
use crate::model::edges::Await;
use crate::model::place::Slice;
use crate::spool::Reader;

impl ThreadWaits {
    /// What counts of a spot's time, less its waiting.
    pub fn own_ns(&self, spot: usize) -> u64 {
        self.spot_ns[spot] - self.spot_wait_ns[spot]
    }

    /// The sum of that over all spots, each with its weight.
    pub fn weighted_ns(&self, weights: &[f64]) -> f64 {
        weights.iter().enumerate().map(|(spot, weight)| weight * self.own_ns(spot) as f64).sum()
    }

    /// Visits the part of each slice that lies in `time`, with its spot. With `may_wait`, that is only
    /// the part after its waiting.
    #[inline(always)]
    pub fn visit_own_time(
        &self,
        time: &Range<u64>,
        may_wait: bool,
        mut visit: impl FnMut(Range<u64>, usize),
    ) {
        let mut slices = self.timeline.reader();
        let (mut step, mut begin) = (slices.first_above(time.start), time.start);
        let awaits = self.awaits.iter().filter(|spool| may_wait && spool.len() > 0);
        let mut awaits = Vec::from_iter(awaits.map(|spool| {
            let mut links = spool.reader();
            (links.first_from(step as u64), links)
        }));
        // No step before this one waits.
        let mut due = step;
        while step < slices.len() {
            for Slice { end, what } in slices.run_from(step) {
                let (mut from, end) = (begin, end.min(time.end));
                if step == due {
                    let opened;
                    (opened, due) = take_awaits(&mut awaits, step);
                    from = from.max(opened.min(end));
                }
                visit(from..end, what as usize);
                if end == time.end {
                    return;
                }
                (begin, step) = (end, step + 1);
            }
        }
    }
}

/// When the last of a step's gates opened, and the next step that has any.
#[inline(never)]
fn take_awaits(awaits: &mut [(usize, Reader<Await>)], step: usize) -> (u64, usize) {
    let (mut opened, mut due) = (0, usize::MAX);
    for (next, links) in awaits {
        while let Some(link) = links.try_get(*next) {
            if link.step as usize != step {
                due = due.min(link.step as usize);
                break;
            }
            (opened, *next) = (opened.max(link.opened), *next + 1);
        }
    }
    (opened, due)
}
