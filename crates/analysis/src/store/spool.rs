//! A sequence of records in packed blocks, written once and then read in any order.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::Arc;

use serde_bytes::ByteBuf;

use super::spill::Extent;
use super::transit::Packed;
use super::{Record, Rows, Store, packing};

pub(crate) struct Spool<T> {
    /// `None` in the default, which is empty.
    store: Option<Arc<Store>>,
    /// All but the last are full, and each is sorted by key.
    pub(super) blocks: Vec<Block>,
    len: usize,
    reserved_bytes: usize,
    records: PhantomData<T>,
}

pub(super) struct Block {
    pub first_key: u64,
    contents: Contents,
}

enum Contents {
    Held(Box<[u8]>),
    Spilled(Extent),
}

impl<T> Drop for Spool<T> {
    fn drop(&mut self) {
        let Some(store) = &self.store else { return };
        store.release(self.reserved_bytes);
        for block in &self.blocks {
            if let Contents::Spilled(extent) = block.contents {
                store.spill.free(extent);
            }
        }
    }
}

impl<T> Default for Spool<T> {
    fn default() -> Self {
        Self { store: None, blocks: Vec::new(), len: 0, reserved_bytes: 0, records: PhantomData }
    }
}

impl<T: Record> Spool<T> {
    pub(super) fn new(store: &Arc<Store>) -> Self {
        let mut spool = Self::default();
        spool.store = Some(store.clone());
        spool
    }

    fn store(&self) -> &Store {
        self.store.as_ref().expect("a spool with blocks has a store")
    }

    /// A full block has two to the power of this many records.
    pub(super) fn block_bits(&self) -> u32 {
        self.store().block_bits(T::COUNT)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn iter(&self) -> impl Iterator<Item = T> {
        let (mut reader, mut next) = (self.reader(), 0);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                next += 1;
                reader.try_get(next - 1)
            },
        )
    }

    /// Quicker than `iter`.
    #[inline(always)]
    pub fn for_each(&self, mut take: impl FnMut(T)) {
        let mut rows = Rows::default();
        for block in 0..self.blocks.len() {
            self.load(block, &mut rows);
            for record in rows.iter_from(0) {
                take(record);
            }
        }
    }

    fn count(&self, block: usize) -> usize {
        (self.len - (block << self.block_bits())).min(1 << self.block_bits())
    }

    fn bytes(&self, block: usize) -> Cow<'_, [u8]> {
        match self.blocks[block].contents {
            Contents::Held(ref bytes) => Cow::Borrowed(bytes),
            Contents::Spilled(extent) => self.store().spill.read(extent).into(),
        }
    }

    #[inline(never)]
    pub(super) fn load(&self, block: usize, rows: &mut Rows<T>) {
        packing::unpack(&self.bytes(block), self.count(block), rows);
    }

    pub(super) fn packed(&self, block: usize) -> Packed {
        (self.blocks[block].first_key, self.count(block), ByteBuf::from(self.bytes(block)))
    }

    pub(super) fn add_packed(&mut self, (first_key, count, bytes): Packed) {
        /// What the allocator adds.
        const OVERHEAD: usize = 24;
        let contents = if self.store().reserve(bytes.len() + OVERHEAD) {
            self.reserved_bytes += bytes.len() + OVERHEAD;
            Contents::Held(bytes.into_vec().into())
        } else {
            Contents::Spilled(self.store().spill.write(T::COUNT, &bytes))
        };
        // Most spools of a wide trace have one block.
        self.blocks.reserve_exact(usize::from(self.blocks.is_empty()));
        self.blocks.push(Block { first_key, contents });
        self.len += count;
    }

    fn add_block(&mut self, rows: &mut Rows<T>) {
        let keys = rows.iter_from(0).map(|record| record.key());
        if !T::IS_WRITTEN_IN_ORDER && !keys.clone().is_sorted() {
            rows.lanes = sorted(&rows.lanes, keys.collect());
        }
        let first_key = rows.get(0).map_or(0, |first| first.key());
        self.add_packed((first_key, rows.len() as usize, packing::pack(rows).into()));
    }
}

/// The rows in order of their keys. Not generic, so that the sort is compiled once.
fn sorted(lanes: &[u32], keys: Vec<u64>) -> Vec<u32> {
    let mut rows = Vec::from_iter(keys.iter().zip(lanes.chunks_exact(lanes.len() / keys.len())));
    rows.sort_by_key(|&(key, _)| key);
    let mut sorted = Vec::with_capacity(lanes.len());
    rows.into_iter().for_each(|(_, row)| sorted.extend(row));
    sorted
}

pub(crate) struct Writer<T> {
    spool: Spool<T>,
    /// The first `count` rows are those of the next block, and the rest is room.
    tail: Rows<T>,
    count: u32,
}

impl<T: Record> Writer<T> {
    pub fn new(store: &Arc<Store>) -> Self {
        Self { spool: Spool::new(store), tail: Rows::default(), count: 0 }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.spool.len + self.count as usize
    }

    #[inline(always)]
    pub fn push(&mut self, record: T) {
        loop {
            let (count, start) = (self.count, self.count as usize * T::COUNT);
            if let Some(mut row) = self.tail.lanes.get_mut(start..start + T::COUNT) {
                self.count = count + 1;
                return record.put(&mut row);
            }
            self.make_room();
        }
    }

    #[cold]
    #[inline(never)]
    fn make_room(&mut self) {
        let (count, most) = (self.count as usize, 1 << self.spool.block_bits());
        if count == most {
            self.spool.add_block(&mut self.tail);
            self.count = 0;
        } else {
            let (lanes, wanted) = (&mut self.tail.lanes, (4 * count).clamp(4, most) * T::COUNT);
            lanes.reserve_exact(wanted - lanes.len());
            lanes.resize(wanted, 0);
        }
    }

    pub fn finish(mut self) -> Spool<T> {
        if self.count > 0 {
            self.tail.lanes.truncate(self.count as usize * T::COUNT);
            self.spool.add_block(&mut self.tail);
        }
        self.spool
    }
}
