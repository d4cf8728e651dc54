//! The bytes that went by ways without a hook: raw system calls, `sendfile`, and inlined `putc`.
//! They are what the kernel has counted beyond those of the hooked calls.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use weft_format::FileOp;
use weft_format::definition::UnseenIo;

use crate::core::arch::thread_words;
use crate::core::process::{self, usage};
use crate::core::program::maps;

thread_words! {
    fn byte_words {
        /// What the thread has yet to add to `SEEN`.
        READ_WORD = 0,
        WRITTEN_WORD = 1,
    }
}

const BATCH_BYTES: usize = 16 << 10;

/// Read, and written.
static SEEN: [AtomicU64; 2] = [const { AtomicU64::new(0) }; _];

#[inline(always)]
pub fn note_seen(op: FileOp, bytes: u64) {
    #[inline(always)]
    fn add<const WORD: usize>(bytes: u64) {
        let mut sum = byte_words().load::<WORD>().wrapping_add(bytes as usize);
        if sum >= BATCH_BYTES {
            SEEN[WORD].fetch_add(std::mem::take(&mut sum) as u64, Relaxed);
        }
        byte_words().store::<WORD>(sum);
    }
    if op == FileOp::Read { add::<READ_WORD>(bytes) } else { add::<WRITTEN_WORD>(bytes) }
}

/// In a forked child, whose counts the kernel starts anew.
pub fn reset() {
    SEEN.iter().chain([&maps::BYTES_READ]).for_each(|sum| sum.store(0, Relaxed));
}

pub fn store() {
    let Some(process) = process::current() else { return };
    // The kernel's figures include those of children, and each reading of a counter. The start of
    // the node's agent takes few faults.
    let is_mixed = usage::faults_of_children() > 40
        || std::env::var_os(weft_counters::COUNTERS_VARIABLE).is_some();
    if let Some([read, written]) =
        maps::figures(c"/proc/self/io", ["rchar:", "wchar:"]).filter(|_| !is_mixed)
    {
        let read = read.saturating_sub(SEEN[0].load(Relaxed) + maps::BYTES_READ.load(Relaxed));
        process.append_small(
            UnseenIo { read, written: written.saturating_sub(SEEN[1].load(Relaxed)) }.into(),
        );
    }
}
