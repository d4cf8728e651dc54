//! Logs that stay in memory up to a budget and go to one temporary file beyond it.

mod merge;
mod outbox;
mod spool;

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
    pub fn new(memory_bytes: usize, threads: usize) -> Arc<Self> {
        // The sweeps hold a few blocks of every thread at once, on top of the budget.
        let records = memory_bytes / 256 / threads.max(1);
        Arc::new(Self {
            room: AtomicUsize::new(memory_bytes),
            block_bits: records.clamp(16, 1024).ilog2(),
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

    /// Returns the offset and length of the records in the file.
    fn spill<T: Record>(&self, records: &[T]) -> Option<(u64, usize)> {
        let fail = |error| drop(self.failure.set(error));
        let file = self.file.get_or_init(|| tempfile::tempfile().map_err(fail).ok()).as_ref()?;
        let bytes = postcard::to_extend(records, Vec::with_capacity(size_of_val(records))).ok()?;
        let offset = self.file_bytes.fetch_add(bytes.len() as u64, Relaxed);
        file.write_all_at(&bytes, offset).map_err(fail).ok()?;
        Some((offset, bytes.len()))
    }

    fn read_back<T: Record>(&self, offset: u64, length: usize) -> Vec<T> {
        let mut bytes = vec![0; length];
        let file = self.file.get().and_then(Option::as_ref).expect("a block was spilled");
        file.read_exact_at(&mut bytes, offset).expect("the temporary file reads back");
        postcard::from_bytes(&bytes).expect("the temporary file holds what was written")
    }
}
