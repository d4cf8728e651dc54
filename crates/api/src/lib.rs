//! The library that annotated programs link against. It records nothing: under `weft run`, the
//! recorder's functions of the same names take over.

mod vt;

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int};
use std::sync::{Mutex, PoisonError};

type Key = (Vec<Option<CString>>, c_int);

/// Programs may compare ids, so those are the same or different just as they are when recording.
///
/// # Safety
/// Each text is null or a string.
unsafe fn id_for(texts: &[*const c_char], value_type: c_int) -> u32 {
    static IDS: Mutex<BTreeMap<Key, u32>> = Mutex::new(BTreeMap::new());
    // SAFETY: it is a string, as it is not null.
    let copy =
        |&text: &*const c_char| (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.into());
    let mut ids = IDS.lock().unwrap_or_else(PoisonError::into_inner);
    let next = ids.len() as u32 + 1;
    *ids.entry((texts.iter().map(copy).collect(), value_type)).or_insert(next)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weft_region(name: *const c_char) -> u32 {
    // SAFETY: the header asks for a string.
    unsafe { id_for(&[name], 0) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weft_counter(
    name: *const c_char,
    unit: *const c_char,
    group: *const c_char,
    value_type: c_int,
) -> u32 {
    // SAFETY: the header asks for strings or nulls.
    unsafe { id_for(&[name, unit, group], value_type) }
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
