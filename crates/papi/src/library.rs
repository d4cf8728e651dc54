//! Starting and ending the library.

use std::ffi::c_int;
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::errors::{EINVAL, ENOINIT, Result, number, require, status};
use crate::{options, set, threads};

pub const CURRENT: c_int = 0x0700_0000;

pub const LOW_LEVEL: c_int = 1;
pub const HIGH_LEVEL: c_int = 2;
pub const THREAD_LEVEL: c_int = 4;

static LEVELS: AtomicI32 = AtomicI32::new(0);
static SHUTDOWNS: AtomicU32 = AtomicU32::new(0);
/// The version that the program was built for.
static VERSION: AtomicI32 = AtomicI32::new(CURRENT);

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn version() -> c_int {
    VERSION.load(SeqCst)
}

pub fn shutdowns() -> u32 {
    SHUTDOWNS.load(SeqCst)
}

pub fn require_init() -> Result {
    require(PAPI_is_initialized() != 0, ENOINIT)
}

pub fn raise_level(levels: c_int) {
    LEVELS.fetch_or(levels, SeqCst);
}

/// Callers compare the result with their own header's version, so it is handed back.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_library_init(version: c_int) -> c_int {
    number(|| {
        require((5..=7).contains(&(version >> 24)) && version & 0xffff == 0, EINVAL)?;
        VERSION.store(version, SeqCst);
        raise_level(LOW_LEVEL);
        Ok(version)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_is_initialized() -> c_int {
    LEVELS.load(SeqCst)
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_shutdown() {
    status(|| {
        SHUTDOWNS.fetch_add(1, SeqCst);
        set::destroy_all();
        threads::forget_all();
        options::restore_defaults();
        LEVELS.store(0, SeqCst);
        Ok(())
    });
}
