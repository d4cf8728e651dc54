//! The functions of `weft.h`. Under `weft run` these take the place of the link library's.

use std::ffi::{CStr, c_char, c_int};

use weft_format::{CounterId, CounterType, Event, RegionId, RegionKind, Role, Severity};

use crate::core::table::{Table, stable_hash};
use crate::core::{definitions, quick, shielded, thread};

/// By a 64-bit hash of the name, so that asking again takes no lock.
static REGIONS: Table<u32, { 1 << 14 }> = Table::new();
static COUNTERS: Table<u32, { 1 << 14 }> = Table::new();

fn named<const N: usize>(
    table: &Table<u32, N>,
    key: u64,
    define: impl FnOnce() -> Option<u32>,
) -> u32 {
    let known = table.get(key).copied();
    known.or_else(|| shielded(|| Some(*table.insert(key, define()?))).flatten()).unwrap_or(0)
}

/// # Safety
/// `text` is null or a string.
unsafe fn bytes<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: it is a string, as it is not null.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

fn complain(text: &str) {
    shielded(|| definitions::note(Severity::Warning, text));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weft_region(name: *const c_char) -> u32 {
    // SAFETY: the header asks for a string.
    let name = unsafe { bytes(name) }.unwrap_or_else(|| {
        complain("weft_region was given a null name, which is shown as (null). Pass it a string.");
        b"(null)"
    });
    named(&REGIONS, stable_hash(name), || {
        definitions::region(name, RegionKind::User, Role::Code, None).map(|id| id.0)
    })
}

#[unsafe(no_mangle)]
extern "C" fn weft_enter(region: u32) {
    #[cold]
    #[inline(never)]
    extern "C" fn slowly(region: u32) {
        thread::with(|thread| thread.enter_user(RegionId(region)));
    }
    quick::with(|quick| quick.enter_user(RegionId(region))).unwrap_or_else(|| slowly(region));
}

#[unsafe(no_mangle)]
extern "C" fn weft_leave(region: u32) {
    #[cold]
    #[inline(never)]
    extern "C" fn slowly(region: u32) {
        thread::with(|thread| thread.leave_user(RegionId(region)));
    }
    quick::with(|quick| quick.leave_user(RegionId(region))).unwrap_or_else(|| slowly(region));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weft_counter(
    name: *const c_char,
    unit: *const c_char,
    group: *const c_char,
    value_type: c_int,
) -> u32 {
    // SAFETY: the header asks for strings or nulls.
    let (name, unit, group) = unsafe { (bytes(name), bytes(unit), bytes(group)) };
    let name = name.unwrap_or_else(|| {
        complain("weft_counter was given a null name, which is shown as (null). Pass it a string.");
        b"(null)"
    });
    let (unit, group) = (unit.unwrap_or_default(), group.unwrap_or(b"user"));
    let value_type = match value_type {
        0 => CounterType::Int64,
        1 => CounterType::Uint64,
        2 => CounterType::Float,
        3 => CounterType::Double,
        _ => {
            complain("weft_counter was given an unknown type, and took WEFT_DOUBLE instead.");
            CounterType::Double
        }
    };
    named(&COUNTERS, stable_hash((name, unit, group, value_type)), || {
        definitions::counter(name, group, unit, value_type).map(|id| id.0)
    })
}

macro_rules! setters {
    ($($function:ident($type:ty) => $event:ident,)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $function(counter: u32, value: $type) {
            thread::with(|thread| thread.put(Event::$event { counter: CounterId(counter), value }));
        }
    )*};
}

setters! {
    weft_set_int64(i64) => Int64,
    weft_set_uint64(u64) => Uint64,
    weft_set_float(f32) => Float,
    weft_set_double(f64) => Double,
}
