//! The hooks that `-finstrument-functions` calls. The C library's own do nothing.

use std::ffi::c_void;

use super::regions::{self, Region};
use super::{frames, symbol_table};
use crate::core::table::Table;
use crate::core::{shielded, thread};

static BY_ADDRESS: Table<Option<&Region>, { 1 << 16 }> = Table::new();

#[cold]
#[inline(never)]
fn define(address: usize) -> Option<&'static Region> {
    shielded(|| {
        let name = symbol_table::function_name(address);
        *BY_ADDRESS.insert(address as u64, regions::define(name.as_bytes(), None, Some(address)))
    })?
}

#[unsafe(no_mangle)]
extern "C" fn __cyg_profile_func_enter(function: usize, _call_site: *const c_void) {
    // Defined while the thread is busy, so that an instrumented `malloc` does not come back here.
    thread::with(|thread| {
        let known = BY_ADDRESS.get(function as u64).copied();
        if let Some(region) = known.unwrap_or_else(|| define(function)) {
            frames::enter(thread, region);
        }
    });
}

#[unsafe(no_mangle)]
extern "C" fn __cyg_profile_func_exit(function: usize, _call_site: *const c_void) {
    if let Some(&Some(region)) = BY_ADDRESS.get(function as u64) {
        thread::with(|thread| frames::leave_function(thread, region));
    }
}
