//! Stacks for the recorder's slow paths. Threads share them, as few are in such a path at once.

use std::ffi::c_void;

use super::spares::Spares;
use super::{checkers, heap, signals};
use crate::core::arch::{self, thread_words};

thread_words! {
    fn side_stack_words {
        /// 1 while the thread runs on one of these stacks.
        SIDE_STACK_WORD = 0,
    }
}

/// Only the pages that are used cost memory.
const BYTES: usize = 128 << 10;

static STACKS: StackPool<BYTES> = StackPool::new();

/// Stacks of one size, each known by its lowest address.
pub struct StackPool<const BYTES: usize>(Spares);

impl<const BYTES: usize> StackPool<BYTES> {
    pub const fn new() -> Self {
        Self(Spares::new())
    }

    pub fn take(&self) -> Option<usize> {
        self.0.take().or_else(|| map(BYTES))
    }

    /// # Safety
    /// The stack came from `take`, and is not in use.
    pub unsafe fn give_back(&self, stack: usize) {
        if !self.0.keep(stack) {
            // SAFETY: see above.
            unsafe { unmap(stack, BYTES) };
        }
    }
}

/// A new stack with a guard below it, as its lowest address. It keeps `errno`.
pub fn map(bytes: usize) -> Option<usize> {
    let guard = weft_counters::kernel::page_bytes();
    // SAFETY: `errno` is the thread's own, and the guard is the new mapping's first page.
    unsafe {
        let errno = *libc::__errno_location();
        let start = std::ptr::NonNull::new(heap::map(guard + bytes));
        start.inspect(|start| _ = libc::mprotect(start.as_ptr().cast(), guard, libc::PROT_NONE));
        *libc::__errno_location() = errno;
        start.map(|start| start.addr().get() + guard)
    }
}

/// # Safety
/// The stack came from `map` with this size, and is not in use.
pub unsafe fn unmap(stack: usize, bytes: usize) {
    let guard = weft_counters::kernel::page_bytes();
    // SAFETY: see above.
    unsafe { libc::munmap((stack - guard) as *mut c_void, guard + bytes) };
}

/// Whether the calling thread is in a slow path of the recorder's.
#[inline(always)]
pub fn is_in_use() -> bool {
    side_stack_words().load::<SIDE_STACK_WORD>() != 0
}

/// Runs `work`, which must not unwind. Signals are held back, since a handler of the program's
/// expects the program's stack: a garbage collector's scans from there.
#[inline(never)]
pub fn run(work: &mut dyn FnMut()) {
    let words = side_stack_words();
    // Checkers keep track of the stack.
    if words.load::<SIDE_STACK_WORD>() != 0 || checkers::any() {
        return work();
    }
    signals::held_back(|| {
        let Some(stack) = STACKS.take() else { return work() };
        words.store::<SIDE_STACK_WORD>(1);
        // SAFETY: the stack is this thread's alone until it is given back.
        unsafe { arch::on_stack(stack + BYTES, work) };
        words.clear::<SIDE_STACK_WORD>();
        // SAFETY: the thread has left it.
        unsafe { STACKS.give_back(stack) };
    });
}
