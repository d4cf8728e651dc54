//! A stack for the signal handler, as a thread's own may have no room for the kernel's frame.
//!
//! It is the thread's alternate signal stack. One of the program's takes its place only if that is
//! as large; a smaller one is remembered, so that the program reads back what it set.

use std::ffi::c_int;
use std::ptr;

use libc::{SS_DISABLE, SS_ONSTACK, stack_t};

use super::sampler;
use crate::core::heap;

/// Only the pages that are used cost memory.
const BYTES: usize = 256 << 10;

const NONE: stack_t = stack_t { ss_sp: ptr::null_mut(), ss_flags: SS_DISABLE, ss_size: 0 };

pub struct SignalStack {
    own: stack_t,
    programs: stack_t,
}

/// # Safety
/// As for `sigaltstack`.
unsafe fn exchange(new: *const stack_t, old: *mut stack_t) -> c_int {
    // SAFETY: the caller vouches for both.
    unsafe { libc::syscall(libc::SYS_sigaltstack, new, old) as c_int }
}

fn current() -> stack_t {
    let mut stack = NONE;
    // SAFETY: it is valid to write.
    unsafe { exchange(ptr::null(), &mut stack) };
    stack
}

fn guard_bytes() -> usize {
    weft_counters::kernel::page_bytes()
}

impl SignalStack {
    /// For the calling thread.
    pub fn install() -> Option<Self> {
        let start = ptr::NonNull::new(heap::map(guard_bytes() + BYTES))?.as_ptr().cast();
        // SAFETY: the guard is the new mapping's first page.
        let ss_sp = unsafe {
            libc::mprotect(start, guard_bytes(), libc::PROT_NONE);
            start.byte_add(guard_bytes())
        };
        let mut stack =
            Self { own: stack_t { ss_sp, ss_flags: 0, ss_size: BYTES }, programs: NONE };
        stack.adopt(current()).then_some(stack)
    }

    /// Takes the program's wish. Fails while the thread runs on the present stack.
    fn adopt(&mut self, wanted: stack_t) -> bool {
        let is_off = wanted.ss_flags & SS_DISABLE != 0;
        let chosen = if !is_off && wanted.ss_size >= BYTES { &wanted } else { &self.own };
        // SAFETY: ours stays mapped until it is dropped, and the program answers for its own.
        let is_set = unsafe { exchange(chosen, ptr::null_mut()) } == 0;
        if is_set {
            self.programs = if is_off { NONE } else { wanted };
        }
        is_set
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        // SAFETY: it is unmapped only once the kernel no longer uses it.
        unsafe {
            if current().ss_sp != self.own.ss_sp || exchange(&self.programs, ptr::null_mut()) == 0 {
                libc::munmap(self.own.ss_sp.byte_sub(guard_bytes()), guard_bytes() + BYTES);
            }
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaltstack(new: *const stack_t, old: *mut stack_t) -> c_int {
    // SAFETY: the pointer is null or valid, as for the C library's function.
    let wanted = unsafe { new.as_ref() }.copied();
    let is_valid =
        |stack: stack_t| stack.ss_flags & SS_DISABLE != 0 || stack.ss_size >= libc::MINSIGSTKSZ;
    let before = sampler::with(|sampler| {
        let stack = sampler.signal_stack.as_mut().filter(|_| wanted.is_none_or(is_valid))?;
        let mut before = stack.programs;
        before.ss_flags |= if before.ss_size > 0 { current().ss_flags & SS_ONSTACK } else { 0 };
        wanted.is_none_or(|wanted| stack.adopt(wanted)).then_some(before)
    });
    // SAFETY: as above. What was refused here, the kernel refuses with the right error.
    unsafe {
        let Some(before) = before.flatten() else { return exchange(new, old) };
        old.as_mut().into_iter().for_each(|old| *old = before);
    }
    0
}
