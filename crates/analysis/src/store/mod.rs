//! Logs that stay in memory up to a budget and go to one temporary file beyond it.

mod merge;
mod outbox;
mod spool;
mod transit;

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use merge::Merge;
pub(crate) use outbox::{Outbox, deliver, deliver_to_threads};
pub(crate) use spool::{Reader, Spool, Writer};

use crate::Error;

/// Something that a spool can hold.
pub(crate) trait Record: Copy + Serialize + DeserializeOwned + Send + Sync {
    /// What `Merge` orders by. Records with equal keys keep the order in which they were written.
    fn key(&self) -> u64 {
        0
    }
}

impl Record for u64 {}

pub(crate) struct Store {
    /// Bytes that spools may still keep in memory.
    room: AtomicUsize,
    /// A block has two to the power of this many records.
    block_bits: u32,
    file: OnceLock<Option<File>>,
    file_bytes: AtomicU64,
    failure: OnceLock<io::Error>,
}

impl Store {
    /// The memory is that of all workers together, and the threads are those of the whole trace.
    pub fn new(memory_bytes: usize, threads: usize, workers: usize) -> Arc<Self> {
        const LEAST_SHARE: usize = 32 << 20;
        /// A slice and a link.
        const SWEEP_BYTES: usize = 64;
        // The sweeps hold two blocks of every thread at once, which takes up to half the budget.
        let block_bits = (memory_bytes / 2 / SWEEP_BYTES / threads.max(1)).clamp(16, 1024).ilog2();
        let room = memory_bytes.saturating_sub((threads * SWEEP_BYTES) << block_bits);
        Arc::new(Self {
            room: AtomicUsize::new((room / workers).max(LEAST_SHARE.min(room))),
            block_bits,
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

    fn read_back(&self, offset: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        let file = self.file.get().and_then(Option::as_ref).expect("a block was spilled");
        file.read_exact_at(&mut bytes, offset).expect("the temporary file reads back");
        bytes
    }
}
