//! The threads that the program has made known, their pointers, and its locks.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_ulong};
use std::sync::{Condvar, Mutex, PoisonError};

use weft_counters::kernel::thread_id;

use crate::errors::{EINVAL, EMISC, Result, require, status};
use crate::library::{self, THREAD_LEVEL, lock, require_init};
use crate::text::Array;

pub type Identify = Option<extern "C" fn() -> c_ulong>;

static IDENTIFY: Mutex<Identify> = Mutex::new(None);
/// The program's id for each thread, by the kernel's.
static KNOWN: Mutex<BTreeMap<c_int, c_ulong>> = Mutex::new(BTreeMap::new());

/// Two for the program, and those that PAPI itself has.
const LOCKS: usize = 12;
static HELD: [(Mutex<bool>, Condvar); LOCKS] =
    [const { (Mutex::new(false), Condvar::new()) }; LOCKS];

thread_local! {
    static POINTERS: [Cell<usize>; 3] = const { [const { Cell::new(0) }; 3] };
}

fn program_id() -> Option<c_ulong> {
    let identify = *lock(&IDENTIFY);
    identify.map(|identify| identify())
}

pub fn register() {
    let id = program_id().unwrap_or(thread_id() as c_ulong);
    lock(&KNOWN).insert(thread_id(), id);
}

pub fn forget_all() {
    lock(&KNOWN).clear();
    *lock(&IDENTIFY) = None;
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_thread_init(identify: Identify) -> c_int {
    status(|| {
        require_init()?;
        lock(&IDENTIFY).get_or_insert(identify.ok_or(EINVAL)?);
        library::raise_level(THREAD_LEVEL);
        register();
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_thread_id() -> c_ulong {
    let _held = crate::overflow::hold_signals();
    program_id().unwrap_or(EMISC as c_ulong)
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_register_thread() -> c_int {
    status(|| require_init().map(|()| register()))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_unregister_thread() -> c_int {
    status(|| require(lock(&KNOWN).remove(&thread_id()).is_some(), EMISC))
}

#[unsafe(no_mangle)]
extern "C" fn PAPI_list_threads(ids: Array<c_ulong>, count: Option<&mut c_int>) -> c_int {
    status(|| {
        let (known, count) = (lock(&KNOWN), count.ok_or(EINVAL)?);
        if ids.is_null() {
            *count = known.len() as c_int;
            return Ok(());
        }
        ids.fill(count, known.values().copied())
    })
}

fn with_pointer(tag: c_int, work: impl FnOnce(&Cell<usize>)) -> Result {
    require_init()?;
    POINTERS.with(|pointers| pointers.get(tag as usize).map(work).ok_or(EINVAL))
}

#[unsafe(no_mangle)]
extern "C" fn PAPI_set_thr_specific(tag: c_int, value: usize) -> c_int {
    status(|| with_pointer(tag, |pointer| pointer.set(value)))
}

#[unsafe(no_mangle)]
extern "C" fn PAPI_get_thr_specific(tag: c_int, value: Option<&mut usize>) -> c_int {
    status(|| value.ok_or(EINVAL).and_then(|value| with_pointer(tag, |own| *value = own.get())))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_lock(number: c_int) -> c_int {
    status(|| {
        let (held, freed) = HELD.get(number as usize).ok_or(EINVAL)?;
        *freed.wait_while(lock(held), |held| *held).unwrap_or_else(PoisonError::into_inner) = true;
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_unlock(number: c_int) -> c_int {
    status(|| {
        let (held, freed) = HELD.get(number as usize).ok_or(EINVAL)?;
        *lock(held) = false;
        freed.notify_one();
        Ok(())
    })
}
