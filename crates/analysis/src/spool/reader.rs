//! Reads a spool by index, which is quick while the indexes stay near each other.

use super::read_ahead::ReadAhead;
use super::{Record, Rows, Spool};

pub(crate) struct Reader<'a, T> {
    spool: &'a Spool<T>,
    /// The index of the block's first record, and its number of records.
    start: usize,
    count: u32,
    block: Rows<T>,
    /// The blocks read last, by their first index, for readers that go back and forth.
    recent: Vec<(usize, Rows<T>)>,
    /// Where in its block the last search ended.
    found: u32,
    ahead: ReadAhead,
}

impl<T: Record> Spool<T> {
    /// For reading in one direction.
    pub fn reader(&self) -> Reader<'_, T> {
        let (block, recent, ahead) = Default::default();
        Reader { spool: self, start: 0, count: 0, block, recent, found: 0, ahead }
    }

    /// For going back and forth.
    pub fn roaming_reader(&self) -> Reader<'_, T> {
        const KEPT: usize = 2;
        Reader { recent: vec![(usize::MAX, Rows::default()); KEPT], ..self.reader() }
    }
}

impl<T: Record> Reader<'_, T> {
    pub fn len(&self) -> usize {
        self.spool.len()
    }

    /// Where the record is in `block`, or the end of that if the spool has no such record.
    #[inline(always)]
    fn seek(&mut self, index: usize) -> u32 {
        let at = index.wrapping_sub(self.start);
        if at < self.count as usize { at as u32 } else { self.fetch(index) }
    }

    /// The records from `index` to the end of its block. There are none past the spool's end.
    #[inline(always)]
    pub fn run_from(&mut self, index: usize) -> impl ExactSizeIterator<Item = T> {
        let at = self.seek(index);
        self.block.iter_from(at)
    }

    #[inline(always)]
    pub fn get(&mut self, index: usize) -> T {
        self.try_get(index).expect("the index is inside the spool")
    }

    #[inline(always)]
    pub fn try_get(&mut self, index: usize) -> Option<T> {
        let at = self.seek(index);
        self.block.get(at)
    }

    /// Says where in the present block the next search is likely to end.
    #[inline(always)]
    pub fn expect(&mut self, index: usize) {
        self.found = index.saturating_sub(self.start) as u32;
    }

    /// The index of the first record whose key is above `key`, in a spool written in order.
    #[inline]
    pub fn first_above(&mut self, key: u64) -> usize {
        let is_before = |record: T| record.key() <= key;
        self.found = if let Some(next) = first_above_near::<T, 0>(&self.block, self.found + 1, key)
        {
            next
        } else if let Some(near) = first_above_near::<T, NEAR_LANES>(&self.block, self.found, key) {
            near
        } else {
            let holds = self.block.get(0).is_some_and(is_before)
                && self.block.get(self.count - 1).is_some_and(|last| !is_before(last));
            if !holds {
                let blocks = self.spool.blocks.partition_point(|block| block.first_key <= key);
                let Some(block) = blocks.checked_sub(1) else { return 0 };
                self.seek(block << self.spool.block_bits());
            }
            self.block.partition_point(is_before)
        };
        self.start + self.found as usize
    }

    /// As `first_above`, but a record with that very key will do.
    pub fn first_from(&mut self, key: u64) -> usize {
        key.checked_sub(1).map_or(0, |before| self.first_above(before))
    }

    #[cold]
    #[inline(never)]
    fn fetch(&mut self, index: usize) -> u32 {
        if index >= self.spool.len() {
            return self.count;
        }
        let bits = self.spool.block_bits();
        let start = index >> bits << bits;
        let known = self.recent.iter().position(|(known, _)| *known == start);
        if let Some(at) = known.or(self.recent.len().checked_sub(1)).filter(|_| self.count > 0) {
            self.recent[at].0 = self.start;
            std::mem::swap(&mut self.recent[at].1, &mut self.block);
            self.recent[..=at].rotate_right(1);
        }
        if known.is_none() {
            self.spool.load(index >> bits, &mut self.block, &mut self.ahead);
        }
        (self.start, self.count) = (start, self.block.len());
        (index - start) as u32
    }
}

const NEAR_LANES: usize = 768;

/// The first row whose key is above `key`, if that is close to `guess`, as it is in most searches.
/// It looks at about so many lanes, and at least at five rows.
#[inline(always)]
fn first_above_near<T: Record, const LANES: usize>(
    block: &Rows<T>,
    guess: u32,
    key: u64,
) -> Option<u32> {
    /// The probes of one level do not wait for each other, as those of a binary search do.
    const WAYS: usize = 4;

    #[inline(always)]
    fn is_before<T: Record>(rows: &[u32], at: usize, key: u64) -> bool {
        T::take(&mut &rows[at * T::COUNT..]).key() <= key
    }

    let levels = const { if LANES / T::COUNT < WAYS { 1 } else { (LANES / T::COUNT).ilog(WAYS) } };
    let span = WAYS.pow(levels);
    let latest = (block.len() as usize).checked_sub(span + 1)?;
    let first = (guess as usize).saturating_sub(span / 2).min(latest);
    let rows = &block.lanes[first * T::COUNT..][..(span + 1) * T::COUNT];
    if !is_before::<T>(rows, 0, key) || is_before::<T>(rows, span, key) {
        return None;
    }
    let mut last_before = 0;
    for level in (0..levels).rev() {
        let (from, stride) = (last_before, WAYS.pow(level));
        for way in 1..WAYS {
            last_before += stride * usize::from(is_before::<T>(rows, from + way * stride, key));
        }
    }
    Some((first + last_before + 1) as u32)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::model::place::Slice;
    use crate::spool::{Store, Writer};

    proptest! {
        #![proptest_config(crate::spool::seeded())]

        /// Keys repeat, and each search lands up to 300 records from the last, in up to three blocks.
        #[test]
        fn a_search_finds_the_first_key_above_wherever_the_last_ended(
            steps in prop::collection::vec(0..3_u64, 0..5000),
            jumps in prop::collection::vec(-280..300_i64, 1000),
        ) {
            let (mut writer, mut ends) = (Writer::new(&Store::new(1 << 20, 1, 1)), Vec::new());
            for step in steps {
                let end = ends.last().unwrap_or(&0) + step;
                writer.push(Slice { end, what: 0 });
                ends.push(end);
            }
            let spool = writer.finish();
            let (mut reader, mut key) = (spool.roaming_reader(), 0_u64);
            for jump in jumps {
                key = key.saturating_add_signed(jump) % (ends.len() as u64 + 100);
                prop_assert_eq!(reader.first_above(key), ends.partition_point(|&end| end <= key));
            }
        }
    }
}
