//! Finds room in a file, where possible in what was given back.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub(super) struct Holes {
    /// The end of each by its start. None touches another, or `used`.
    ends: BTreeMap<u64, u64>,
    /// The length and start of each.
    sizes: BTreeSet<(u64, u64)>,
    /// Everything from here on is free.
    used: u64,
}

impl Holes {
    /// Returns the offset.
    pub fn take(&mut self, length: u64) -> u64 {
        let Some(&(size, start)) = self.sizes.range((length, 0)..).next() else {
            self.used += length;
            return self.used - length;
        };
        self.remove(start..start + size);
        if length < size {
            self.add(start + length..start + size);
        }
        start
    }

    pub fn give_back(&mut self, Range { mut start, mut end }: Range<u64>) {
        if let Some((&before, _)) = self.ends.range(..start).next_back().filter(|h| *h.1 == start) {
            self.remove(before..start);
            start = before;
        }
        if let Some(&after) = self.ends.get(&end) {
            self.remove(end..after);
            end = after;
        }
        if end == self.used { self.used = start } else { self.add(start..end) }
    }

    fn add(&mut self, hole: Range<u64>) {
        self.ends.insert(hole.start, hole.end);
        self.sizes.insert((hole.end - hole.start, hole.start));
    }

    fn remove(&mut self, hole: Range<u64>) {
        self.ends.remove(&hole.start);
        self.sizes.remove(&(hole.end - hole.start, hole.start));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::store::seeded())]

        #[test]
        fn room_is_given_once_and_the_file_grows_only_if_no_gap_will_do(
            steps in prop::collection::vec((1..40_u64, any::<Option<usize>>()), 0..400),
        ) {
            let (mut holes, mut taken) = (Holes::default(), Vec::<Range<u64>>::new());
            for (length, given) in steps {
                if let Some(at) = given.and_then(|at| at.checked_rem(3 * taken.len()))
                    && at < taken.len()
                {
                    holes.give_back(taken.remove(at));
                    continue;
                }
                let ends = [0].into_iter().chain(taken.iter().map(|room| room.end));
                let has_gap = ends.zip(&taken).any(|(end, next)| next.start - end >= length);
                let (end, start) = (taken.last().map_or(0, |room| room.end), holes.take(length));
                prop_assert!(if has_gap { start < end } else { start == end }, "{start}");
                taken.insert(taken.partition_point(|room| room.start < start), start..start + length);
                prop_assert!(taken.is_sorted_by(|a, b| a.end <= b.start));
            }
        }
    }
}
