//! A sequence of records in blocks, written once and then read in any order.

use std::sync::Arc;

use serde_bytes::ByteBuf;

use super::transit::Packed;
use super::{Record, Store};

pub(crate) struct Spool<T> {
    /// `None` in the default, which is empty.
    store: Option<Arc<Store>>,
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
        self.store.iter().for_each(|store| store.release(self.reserved_bytes));
    }
}

impl<T> Default for Spool<T> {
    fn default() -> Self {
        Self { store: None, blocks: Vec::new(), len: 0, reserved_bytes: 0 }
    }
}

fn encode<T: Record>(records: &[T]) -> Vec<u8> {
    let room = Vec::with_capacity(size_of_val(records));
    postcard::to_extend(records, room).expect("records have an encoding")
}

fn decode<T: Record>(bytes: &[u8]) -> Arc<Vec<T>> {
    Arc::new(postcard::from_bytes(bytes).expect("a block holds what was written"))
}

impl<T: Record> Spool<T> {
    pub(super) fn new(store: &Arc<Store>) -> Self {
        Self { store: Some(store.clone()), blocks: Vec::new(), len: 0, reserved_bytes: 0 }
    }

    fn store(&self) -> &Store {
        self.store.as_ref().expect("a spool with blocks has a store")
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// For reading in one direction.
    pub fn reader(&self) -> Reader<'_, T> {
        Reader { spool: self, start: 0, block: Arc::default(), recent: Vec::new() }
    }

    /// For going back and forth.
    pub fn roaming_reader(&self) -> Reader<'_, T> {
        const KEPT: usize = 2;
        Reader { recent: vec![(usize::MAX, Arc::default()); KEPT], ..self.reader() }
    }

    pub fn iter(&self) -> impl Iterator<Item = T> {
        let mut reader = self.reader();
        (0..self.len).map(move |index| reader.get(index))
    }

    pub(super) fn load(&self, block: usize) -> Arc<Vec<T>> {
        match &self.blocks[block].contents {
            Contents::Held(records) => records.clone(),
            Contents::Spilled { offset, length } => {
                decode(&self.store().read_back(*offset, *length))
            }
        }
    }

    pub(super) fn pack(&self, block: usize) -> Packed {
        let (Block { first_key, contents }, bits) = (&self.blocks[block], self.store().block_bits);
        let bytes = match contents {
            Contents::Held(records) => encode(records),
            Contents::Spilled { offset, length } => self.store().read_back(*offset, *length),
        };
        (*first_key, (self.len - (block << bits)).min(1 << bits), ByteBuf::from(bytes))
    }

    pub(super) fn add_packed(&mut self, (first_key, count, bytes): Packed) {
        let spilled = if self.reserve(count) { None } else { self.spill(&bytes) };
        let contents = spilled.unwrap_or_else(|| Contents::Held(decode(&bytes)));
        self.blocks.reserve_exact(usize::from(self.blocks.is_empty()));
        self.blocks.push(Block { first_key, contents });
    }

    fn add_block(&mut self, mut records: Vec<T>) {
        if !records.is_sorted_by_key(T::key) {
            records.sort_by_cached_key(T::key);
        }
        let first_key = records[0].key();
        let spilled =
            if self.reserve(records.len()) { None } else { self.spill(&encode(&records)) };
        let contents = spilled.unwrap_or_else(|| {
            records.shrink_to_fit();
            Contents::Held(Arc::new(records))
        });
        self.blocks.push(Block { first_key, contents });
    }

    /// Counts a new block's records in, and says whether they may stay in memory.
    fn reserve(&mut self, count: usize) -> bool {
        /// What the allocator and the count of references add.
        const OVERHEAD: usize = 64;
        let bytes = count * size_of::<T>() + OVERHEAD;
        let has_room = self.store().reserve(bytes);
        self.len += count;
        self.reserved_bytes += if has_room { bytes } else { 0 };
        has_room
    }

    fn spill(&self, bytes: &[u8]) -> Option<Contents<T>> {
        Some(Contents::Spilled { offset: self.store().spill(bytes)?, length: bytes.len() })
    }
}

pub(crate) struct Writer<T> {
    spool: Spool<T>,
    tail: Vec<T>,
    block_records: usize,
}

impl<T: Record> Writer<T> {
    pub fn new(store: &Arc<Store>) -> Self {
        Self { spool: Spool::new(store), tail: Vec::new(), block_records: 1 << store.block_bits }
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
            self.get(block << self.spool.store().block_bits);
        }
        self.start + self.block.partition_point(|record| record.key() <= key)
    }

    #[cold]
    fn fetch(&mut self, index: usize) -> T {
        let bits = self.spool.store().block_bits;
        let start = index >> bits << bits;
        let known = self.recent.iter().position(|(known, _)| *known == start);
        let block = match known {
            Some(at) => self.recent[at].1.clone(),
            None => self.spool.load(index >> bits),
        };
        let left =
            (std::mem::replace(&mut self.start, start), std::mem::replace(&mut self.block, block));
        if let Some(at) = known.or(self.recent.len().checked_sub(1)).filter(|_| !left.1.is_empty())
        {
            self.recent[at] = left;
            self.recent[..=at].rotate_right(1);
        }
        self.block[index - start]
    }
}
