//! Logs that stay in memory up to a budget and go to one temporary file beyond it.

pub(crate) mod lanes;
mod merge;
mod outbox;
mod packing;
mod reader;
mod spool;
mod transit;

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

pub(crate) use lanes::{Lanes, Rows, derive_lanes};
pub(crate) use merge::Merge;
pub(crate) use outbox::{Outbox, deliver, deliver_to_threads};
pub(crate) use reader::Reader;
pub(crate) use spool::{Spool, Writer};

use crate::Error;

/// Something that a spool can hold.
pub(crate) trait Record: Lanes {
    /// Whether keys never go down, so that there is nothing to sort.
    const IS_WRITTEN_IN_ORDER: bool = false;

    /// What `Merge` orders by. Records with equal keys keep the order in which they were written.
    fn key(&self) -> u64 {
        0
    }
}

impl Record for u64 {}

pub(crate) struct Store {
    /// Bytes that spools may still keep in memory.
    room: AtomicUsize,
    /// No block has more records.
    block_records: usize,
    file: OnceLock<Option<File>>,
    file_bytes: AtomicU64,
    failure: OnceLock<io::Error>,
}

impl Store {
    /// The memory is that of all workers together, and the threads are those of the whole trace.
    pub fn new(memory_bytes: usize, threads: usize, workers: usize) -> Arc<Self> {
        const LEAST_SHARE: usize = 32 << 20;
        /// A slice, a signal and a wait for one.
        const SWEEP_BYTES: usize = 64;
        // The sweeps hold those blocks of every thread at once, which takes up to half the budget.
        let affordable = memory_bytes / 2 / SWEEP_BYTES / threads.max(1);
        let block_records = 1 << affordable.clamp(16, 4096).ilog2();
        let room = memory_bytes.saturating_sub(threads * SWEEP_BYTES * block_records);
        Arc::new(Self {
            room: AtomicUsize::new((room / workers).max(LEAST_SHARE.min(room))),
            block_records,
            file: OnceLock::new(),
            file_bytes: AtomicU64::new(0),
            failure: OnceLock::new(),
        })
    }

    /// Fails if a block could not be spilled. Such blocks stay in memory until the stage ends.
    pub fn check(&self) -> Result<(), Error> {
        let Some(cause) = self.failure.get() else { return Ok(()) };
        Err(Error::Spill { directory: std::env::temp_dir(), cause: cause.to_string() })
    }

    /// A block of records with so many lanes has two to the power of this many.
    fn block_bits(&self, lanes: usize) -> u32 {
        /// Larger blocks would be slow to pack, as they leave the processor's nearer caches.
        const MOST_LANES: usize = 24 << 10;
        self.block_records.min(MOST_LANES / lanes).ilog2()
    }

    fn reserve(&self, bytes: usize) -> bool {
        self.room.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(bytes)).is_ok()
    }

    fn release(&self, bytes: usize) {
        self.room.fetch_add(bytes, Relaxed);
    }

    /// Returns the offset of the bytes in the file.
    fn spill(&self, bytes: &[u8]) -> Option<u64> {
        let fail = |error| drop(self.failure.set(error));
        let file = self.file.get_or_init(|| tempfile::tempfile().map_err(fail).ok()).as_ref()?;
        let offset = self.file_bytes.fetch_add(bytes.len() as u64, Relaxed);
        file.write_all_at(bytes, offset).map_err(fail).ok()?;
        Some(offset)
    }

    fn read_back(&self, offset: u64, length: u32) -> Vec<u8> {
        let mut bytes = vec![0; length as usize];
        let file = self.file.get().and_then(Option::as_ref).expect("a block was spilled");
        file.read_exact_at(&mut bytes, offset).expect("the temporary file reads back");
        bytes
    }
}

#[cfg(test)]
pub(crate) fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases: 64, rng_seed, ..Default::default() }
}
