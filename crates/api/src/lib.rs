//! The library that annotated programs link against. It records nothing: under `weft run`, the
//! recorder's functions of the same names take over.

#[expect(dead_code, reason = "only the recorder forgets entries")]
#[path = "../../record/src/core/safe/table.rs"]
mod table;
mod vt;

use std::ffi::{CStr, c_char, c_int};
use std::hash::Hash;
use std::sync::atomic::{AtomicU32, Ordering};

use self::table::{Table, stable_hash};

fn new_id() -> u32 {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    COUNT.fetch_add(1, Ordering::Relaxed) + 1
}

/// Programs may compare ids, so those are the same or different just as they are when recording.
/// It takes no lock, which a child of `fork` might find held for ever.
fn id_of(key: impl Hash) -> u32 {
    static IDS: Table<u32, { 1 << 12 }> = Table::new();
    let key = stable_hash(key);
    *IDS.get(key).unwrap_or_else(|| IDS.insert(key, new_id()))
}

/// # Safety
/// Each text is null or a string.
unsafe fn id_for<const N: usize>(texts: [*const c_char; N], value_type: c_int) -> u32 {
    // SAFETY: it is a string, as it is not null.
    let read = |text: *const c_char| (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    id_of((texts.map(read), value_type))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weft_region(name: *const c_char) -> u32 {
    // SAFETY: the header asks for a string.
    unsafe { id_for([name], 0) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weft_counter(
    name: *const c_char,
    unit: *const c_char,
    group: *const c_char,
    value_type: c_int,
) -> u32 {
    // SAFETY: the header asks for strings or nulls.
    unsafe { id_for([name, unit, group], value_type) }
}

macro_rules! empty {
    ($($function:ident($($type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $function($(_: $type),*) {}
    )*};
}

empty! {
    weft_enter(u32);
    weft_leave(u32);
    weft_set_int64(u32, i64);
    weft_set_uint64(u32, u64);
    weft_set_float(u32, f32);
    weft_set_double(u32, f64);
    weft_marker(*const c_char, *const c_char);
    weft_thread_name(*const c_char);
    weft_pause();
    weft_resume();
}
