//! A sequence of records in blocks, written once and then read in any order.

use std::sync::Arc;

use super::{Record, Store};

pub(crate) struct Spool<T> {
    store: Arc<Store>,
    /// All but the last are full, and each is sorted by key.
    pub(super) blocks: Vec<Block<T>>,
    len: usize,
    reserved_bytes: usize,
}

pub(super) struct Block<T> {
    pub first_key: u64,
    contents: Contents<T>,
}

enum Contents<T> {
    Held(Arc<Vec<T>>),
    Spilled { offset: u64, length: usize },
}

impl<T> Drop for Spool<T> {
    fn drop(&mut self) {
        self.store.release(self.reserved_bytes);
    }
}

impl<T: Record> Spool<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn reader(&self) -> Reader<'_, T> {
        Reader { spool: self, start: 0, block: Arc::default(), recent: Vec::new() }
    }

    pub fn iter(&self) -> impl Iterator<Item = T> {
        let mut reader = self.reader();
        (0..self.len).map(move |index| reader.get(index))
    }

    pub(super) fn load(&self, block: usize) -> Arc<Vec<T>> {
        match &self.blocks[block].contents {
            Contents::Held(records) => records.clone(),
            Contents::Spilled { offset, length } => {
                Arc::new(self.store.read_back(*offset, *length))
            }
        }
    }

    fn add_block(&mut self, mut records: Vec<T>) {
        if !records.is_sorted_by_key(T::key) {
            records.sort_by_key(T::key);
        }
        records.shrink_to_fit();
        let (first_key, bytes) = (records[0].key(), size_of_val(&records[..]));
        self.len += records.len();
        let spilled = if self.store.reserve(bytes) {
            self.reserved_bytes += bytes;
            None
        } else {
            self.store.spill(&records)
        };
        let contents = match spilled {
            Some((offset, length)) => Contents::Spilled { offset, length },
            None => Contents::Held(Arc::new(records)),
        };
        self.blocks.push(Block { first_key, contents });
    }
}

pub(crate) struct Writer<T> {
    spool: Spool<T>,
    tail: Vec<T>,
    block_records: usize,
}

impl<T: Record> Writer<T> {
    pub fn new(store: &Arc<Store>) -> Self {
        let spool = Spool { store: store.clone(), blocks: Vec::new(), len: 0, reserved_bytes: 0 };
        Self { spool, tail: Vec::new(), block_records: 1 << store.block_bits }
    }

    pub fn len(&self) -> usize {
        self.spool.len + self.tail.len()
    }

    #[inline]
    pub fn push(&mut self, record: T) {
        // Not as soon as a block is full: a finished batch of collectives would keep the room.
        if self.tail.is_empty() && self.spool.len > 0 {
            self.tail.reserve_exact(self.block_records);
        }
        self.tail.push(record);
        if self.tail.len() == self.block_records {
            self.spool.add_block(std::mem::take(&mut self.tail));
        }
    }

    pub fn finish(mut self) -> Spool<T> {
        if !self.tail.is_empty() {
            self.spool.blocks.reserve_exact(1);
            self.spool.add_block(self.tail);
        }
        self.spool
    }
}

/// Reads by index, which is quick while the indexes stay near each other.
pub(crate) struct Reader<'a, T> {
    spool: &'a Spool<T>,
    start: usize,
    block: Arc<Vec<T>>,
    /// The blocks read last, by their first index, for readers that go back and forth.
    recent: Vec<(usize, Arc<Vec<T>>)>,
}

impl<T: Record> Reader<'_, T> {
    pub fn len(&self) -> usize {
        self.spool.len
    }

    #[inline]
    pub fn get(&mut self, index: usize) -> T {
        match self.block.get(index.wrapping_sub(self.start)) {
            Some(record) => *record,
            None => self.fetch(index),
        }
    }

    #[inline]
    pub fn try_get(&mut self, index: usize) -> Option<T> {
        (index < self.spool.len).then(|| self.get(index))
    }

    /// The index of the first record whose key is above `key`, in a spool written in order.
    pub fn first_above(&mut self, key: u64) -> usize {
        let inside = |block: &[T]| {
            block.first().is_some_and(|r| r.key() <= key) && block[block.len() - 1].key() > key
        };
        if !inside(&self.block) {
            let blocks = self.spool.blocks.partition_point(|block| block.first_key <= key);
            let Some(block) = blocks.checked_sub(1) else { return 0 };
            self.get(block << self.spool.store.block_bits);
        }
        self.start + self.block.partition_point(|record| record.key() <= key)
    }

    #[cold]
    fn fetch(&mut self, index: usize) -> T {
        const KEPT: usize = 2;
        let bits = self.spool.store.block_bits;
        let start = index >> bits << bits;
        let block = match self.recent.iter().position(|(known, _)| *known == start) {
            Some(at) => self.recent.remove(at).1,
            None => self.spool.load(index >> bits),
        };
        let left = (self.start, std::mem::replace(&mut self.block, block));
        if !left.1.is_empty() {
            self.recent.truncate(KEPT - 1);
            self.recent.insert(0, left);
        }
        self.start = start;
        self.block[index - start]
    }
}
