//! Logs that stay in memory up to a budget and go to temporary files beyond it.

pub(crate) mod lanes;
mod merge;
mod outbox;
mod packing;
mod reader;
mod spill;
mod spool;
mod transit;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub(crate) use lanes::{Lanes, Rows, derive_lanes};
pub(crate) use merge::Merge;
pub(crate) use outbox::{Outbox, deliver, deliver_to_threads};
pub(crate) use reader::Reader;
pub(crate) use spool::{Spool, Writer};

use self::spill::Spill;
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
    spill: Spill,
}

impl Store {
    /// The memory is that of all workers together, and the threads are those of the whole trace.
    pub fn new(memory_bytes: usize, threads: usize, workers: usize) -> Arc<Self> {
        const LEAST_SHARE: usize = 32 << 20;
        /// A slice, a signal and a wait for one.
        const SWEEP_BYTES: usize = 64;
        const MOST_PAGE_BYTES: usize = 256 << 10;
        /// More than any record takes, with its share of a block's header.
        const ROW_BYTES: usize = 512;
        // The sweeps hold those blocks of every thread at once, which takes up to half the budget.
        let affordable = memory_bytes / 2 / SWEEP_BYTES / threads.max(1);
        let block_records = 1 << affordable.clamp(16, 4096).ilog2();
        let room = memory_bytes.saturating_sub(threads * SWEEP_BYTES * block_records);
        Arc::new(Self {
            room: AtomicUsize::new((room / workers).max(LEAST_SHARE.min(room))),
            block_records,
            spill: Spill::new(MOST_PAGE_BYTES.min(block_records * ROW_BYTES)),
        })
    }

    /// Fails if a block could not be spilled. Such blocks stay in memory, so all work should end soon.
    pub fn check(&self) -> Result<(), Error> {
        let Some(cause) = self.spill.failure.get() else { return Ok(()) };
        Err(Error::Spill { directory: std::env::temp_dir(), cause: cause.to_string() })
    }

    #[inline]
    pub fn has_failed(&self) -> bool {
        self.spill.failure.get().is_some()
    }

    /// A block of records with so many lanes has two to the power of this many.
    fn block_bits(&self, lanes: usize) -> u32 {
        /// Larger blocks are slower, as those that are open together leave the processor's nearer caches.
        const MOST_LANES: usize = 6 << 10;
        self.block_records.min(MOST_LANES / lanes).ilog2()
    }

    fn reserve(&self, bytes: usize) -> bool {
        self.room.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(bytes)).is_ok()
    }

    fn release(&self, bytes: usize) {
        self.room.fetch_add(bytes, Relaxed);
    }
}

#[cfg(test)]
pub(crate) fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases: 64, rng_seed, ..Default::default() }
}
