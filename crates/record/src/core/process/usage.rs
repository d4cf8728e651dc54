//! The processor time of the whole process, and the recorder's own part in it. All here is safe in
//! a signal handler.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use weft_format::Event;
use weft_format::definition::{Exiting, Usage};
use weft_format::field::Duration;

use super::Process;
use crate::Sources;
use crate::core::write::stream::Stream;
use crate::core::{Source, clock};

/// The process's clock goes on through `exec`, and starts again in a forked child. So its reading
/// at the program's start holds only for the process that took it.
static LOADED_IN: AtomicU32 = AtomicU32::new(0);
static CPU_NS_AT_LOAD: AtomicU64 = AtomicU64::new(0);
static LOOKUP_NS: AtomicU64 = AtomicU64::new(0);

/// A thread's overhead is written once it comes to this part of a second.
const OVERHEAD_STEP: u64 = 10_000;

pub fn note_load() {
    CPU_NS_AT_LOAD.store(clock::read(libc::CLOCK_PROCESS_CPUTIME_ID), Relaxed);
    LOADED_IN.store(std::process::id(), Relaxed);
}

/// The minor page faults of the children that have ended and been waited for.
pub fn faults_of_children() -> i64 {
    // SAFETY: all zeros is a valid `rusage`, and it is valid to write.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage.ru_minflt
    }
}

/// Looks up a call site, and counts the time for that as the recorder's.
pub fn time_lookup<R>(look_up: impl FnOnce() -> R) -> R {
    // The clock is chosen as the recorder is loaded, which a constructor's call may precede.
    let start = clock::monotonic_ns();
    let found = look_up();
    LOOKUP_NS.fetch_add(clock::monotonic_ns() - start, Relaxed);
    found
}

impl Process {
    pub(super) fn store_usage(&self) {
        let before =
            if LOADED_IN.load(Relaxed) == self.pid { CPU_NS_AT_LOAD.load(Relaxed) } else { 0 };
        let cpu_ns = clock::read(libc::CLOCK_PROCESS_CPUTIME_ID).saturating_sub(before);
        let lookup_ns = LOOKUP_NS.swap(0, Relaxed);
        self.append_small(Usage { ticks: clock::now(), cpu_ns, lookup_ns }.into());
        Sources::on_usage_stored(self);
    }

    /// Comes before the threads' last chunks are saved, so that their figures reach past it.
    pub(super) fn store_exiting(&self) {
        self.store_usage();
        let tid = weft_counters::kernel::thread_id() as u32;
        self.append_small(Exiting { ticks: clock::now(), tid }.into());
    }
}

/// The time that counters or samples have cost one thread, and that is yet to be written.
#[derive(Default)]
pub struct Overhead {
    unwritten: u64,
    last: u64,
}

impl Overhead {
    /// Adds the time from the tick `start` until now. A long time that is far above the one before
    /// is cut down: the thread lost its core, as it would have without weft.
    pub fn add(&mut self, stream: &mut Stream, start: u64) {
        let step = clock::ticks_per_second() / OVERHEAD_STEP;
        self.last = clock::now().saturating_sub(start).min(step.max(2 * self.last));
        self.unwritten += self.last;
        if self.unwritten >= step {
            let duration = Duration(std::mem::take(&mut self.unwritten));
            stream.put(0, Event::Overhead { duration });
        }
    }
}
