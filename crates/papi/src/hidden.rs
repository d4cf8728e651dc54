//! The event sets that the library runs for a thread on its own account.

use std::cell::RefCell;
use std::ffi::c_int;
use std::mem::ManuallyDrop;

use weft_counters::kernel::thread_id;

use crate::errors::{Result, require};
use crate::library::shutdowns;
use crate::{rates, regions, set};

pub struct Hidden {
    pub handle: c_int,
    /// After another shutdown, the handle may be the program's.
    shutdowns: u32,
}

impl Hidden {
    /// Starts with those of `codes` that can be added, unless one of the first `needed` cannot.
    pub fn start(codes: &[c_int], needed: usize, multiplexes: bool) -> Result<Self> {
        // This fails only in a thread that is ending.
        let _ = STOP_WITH_THREAD.try_with(|_| {});
        let hidden = Self { handle: set::create()?, shutdowns: shutdowns() };
        set::with(hidden.handle, |set| {
            set.multiplexes = multiplexes;
            let added = |(at, &code)| set.add(code).or_else(|error| require(at >= needed, error));
            codes.iter().enumerate().try_for_each(added)
        })?;
        set::start(hidden.handle).map(|()| hidden)
    }

    pub fn read(&self) -> Result<Vec<i64>> {
        set::with(self.handle, |set| set.read().map(<[i64]>::to_vec))
    }
}

impl Drop for Hidden {
    fn drop(&mut self) {
        if self.shutdowns == shutdowns() {
            set::destroy(self.handle);
        }
    }
}

/// A thread's value that lasts until `PAPI_shutdown`. It has no destructor, since `exit` would run
/// that before the program's exit handlers, which may still end a region.
pub struct Kept<T>(ManuallyDrop<RefCell<Option<(u32, T)>>>);

impl<T> Kept<T> {
    pub const fn new() -> Self {
        Self(ManuallyDrop::new(RefCell::new(None)))
    }

    pub fn set(&self, value: T) {
        self.0.replace(Some((shutdowns(), value)));
    }

    pub fn take(&self) -> Option<T> {
        self.0.take().filter(|kept| kept.0 == shutdowns()).map(|kept| kept.1)
    }

    pub fn look<R>(&self, at: impl FnOnce(&T) -> R) -> Option<R> {
        self.0.borrow().as_ref().filter(|kept| kept.0 == shutdowns()).map(|kept| at(&kept.1))
    }
}

struct StopWithThread;

thread_local! {
    static STOP_WITH_THREAD: StopWithThread = const { StopWithThread };
}

impl Drop for StopWithThread {
    fn drop(&mut self) {
        if thread_id() as u32 != std::process::id() {
            rates::stop();
            regions::stop();
        }
    }
}
