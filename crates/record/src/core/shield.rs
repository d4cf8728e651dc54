//! Keeps the recorder's slow paths from touching the program.

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
}

const PTHREAD_CANCEL_DISABLE: c_int = 1;

/// Runs the recorder's own work with `errno` kept, cancellation put off and panics caught.
/// It must not call into the program, whose exceptions cannot pass.
#[inline(never)]
pub fn shielded<R>(work: impl FnOnce() -> R) -> Option<R> {
    let mut cancel_state = 0;
    // SAFETY: both calls only touch the calling thread's own state.
    let errno = unsafe {
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut cancel_state);
        *libc::__errno_location()
    };
    let result = catch_unwind(AssertUnwindSafe(work)).ok();
    // SAFETY: as above.
    unsafe {
        pthread_setcancelstate(cancel_state, std::ptr::null_mut());
        *libc::__errno_location() = errno;
    }
    result
}
