//! Reads a spool by index, which is quick while the indexes stay near each other.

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
}

impl<T: Record> Spool<T> {
    /// For reading in one direction.
    pub fn reader(&self) -> Reader<'_, T> {
        let (block, recent) = Default::default();
        Reader { spool: self, start: 0, count: 0, block, recent, found: 0 }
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

    /// The index of the first record whose key is above `key`, in a spool written in order.
    #[inline]
    pub fn first_above(&mut self, key: u64) -> usize {
        /// Most searches end no further than this from the last.
        const NEAR: u32 = 32;
        let is_before = |record: T| record.key() <= key;
        let holds = |block: &Rows<T>, first, last| {
            block.get(first).is_some_and(is_before)
                && block.get(last).is_some_and(|r| !is_before(r))
        };
        let first = self.found.saturating_sub(1);
        self.found = if holds(&self.block, first, first + NEAR) {
            self.block.partition_point(first + 1..first + NEAR, is_before)
        } else {
            if !holds(&self.block, 0, self.count.saturating_sub(1)) {
                let blocks = self.spool.blocks.partition_point(|block| block.first_key <= key);
                let Some(block) = blocks.checked_sub(1) else { return 0 };
                self.seek(block << self.spool.block_bits());
            }
            self.block.partition_point(0..self.count, is_before)
        };
        self.start + self.found as usize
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
            self.spool.load(index >> bits, &mut self.block);
        }
        (self.start, self.count) = (start, self.block.len());
        (index - start) as u32
    }
}
