//! A stack for the samples' signal, as a thread's own may have no room for the kernel's frame.
//!
//! **Problem.** A thread has one alternate stack. Samples must not use the program's, which may be
//! too small or already freed, and the program's handlers must, as some check or keep their frames.
//!
//! **Method.** The kernel is told of the recorder's stack, and the program reads back the one that
//! it set. Each handler that asks for the alternate stack is wrapped. The wrapper moves to the
//! program's stack, and tells the kernel of that one for as long as the handler runs.

use std::ffi::{c_int, c_void};
use std::ptr;

use libc::{SS_DISABLE, SS_ONSTACK, stack_t};

use super::signal::SIGNAL;
use crate::core::arch::{self, entry_stub, thread_words};
use crate::core::loader::ThunkArg;
use crate::core::safe::side_stack::StackPool;
use crate::core::safe::signals;

thread_words! {
    fn signal_stack_words {
        /// The thread's `Stacks`.
        SIGNAL_STACK_WORD = 0,
    }
}

/// Only the pages that are used cost memory.
const BYTES: usize = 256 << 10;
/// A handler is sampled if its stack has this much, which leaves room for a sample's frame.
const ROOMY_BYTES: usize = 64 << 10;
const SS_AUTODISARM: c_int = 1 << 31;

static POOL: StackPool<BYTES> = StackPool::new();

/// The `entry_stub!` for a thunk around one of the program's handlers.
pub const HANDLER_STUB: *const () = entry_stub!(run_handler);

const NONE: stack_t = stack_t { ss_sp: ptr::null_mut(), ss_flags: SS_DISABLE, ss_size: 0 };

struct Stacks {
    own: stack_t,
    programs: stack_t,
}

/// The calling thread's, if it has a stack for samples.
fn stacks() -> Option<ptr::NonNull<Stacks>> {
    ptr::NonNull::new(signal_stack_words().load::<SIGNAL_STACK_WORD>() as *mut Stacks)
}

fn read_stacks() -> Option<Stacks> {
    // SAFETY: they are this thread's, and change only while its signals are held back.
    stacks().map(|stacks| unsafe { stacks.read() })
}

/// Fails while the thread runs on the present one.
///
/// # Safety
/// The stack may be written for as long as it is set.
unsafe fn set(stack: &stack_t) -> bool {
    // SAFETY: see above.
    unsafe { libc::syscall(libc::SYS_sigaltstack, stack, ptr::null_mut::<stack_t>()) == 0 }
}

fn current() -> stack_t {
    let mut stack = NONE;
    // SAFETY: it is valid to write.
    unsafe { libc::syscall(libc::SYS_sigaltstack, ptr::null::<stack_t>(), &mut stack) };
    stack
}

/// Gives the calling thread a stack for samples, unless it has one. Signals must be held back.
pub fn install() -> Option<()> {
    if stacks().is_some() {
        return Some(());
    }
    let own = stack_t { ss_sp: POOL.take()? as _, ss_flags: 0, ss_size: BYTES };
    let stacks = Box::into_raw(Box::new(Stacks { own, programs: current() }));
    signal_stack_words().store::<SIGNAL_STACK_WORD>(stacks as usize);
    // SAFETY: it stays mapped until `remove`.
    unsafe { set(&own) }.then_some(())
}

/// For a thread that is ending, and has no sample pending. Signals must be held back.
pub fn remove() {
    let Some(stacks) = stacks() else { return };
    signal_stack_words().clear::<SIGNAL_STACK_WORD>();
    // SAFETY: this is the box from `install`. Its stack is given back once the kernel has let go of it.
    unsafe {
        let Stacks { own, programs } = *Box::from_raw(stacks.as_ptr());
        if current().ss_sp != own.ss_sp || set(&programs) {
            POOL.give_back(own.ss_sp as usize);
        }
    }
}

/// A handler that was left by a jump has left the program's stack set. This puts the recorder's back
/// at the next sample, from a third stack: the kernel lets go of none that is in use.
pub fn reclaim(context: &mut libc::ucontext_t, interrupted_stack: usize) {
    if let Some(Stacks { own, programs }) = read_stacks()
        && is_borrowed(&programs)
        && context.uc_stack.ss_sp == programs.ss_sp
        && interrupted_stack.wrapping_sub(programs.ss_sp as usize) >= programs.ss_size
    {
        // The kernel sets the context's stack again as the handler returns.
        context.uc_stack = own;
        // SAFETY: it stays mapped until `remove`.
        unsafe { set(&own) };
    }
}

/// Whether the recorder's stack stands in for this one. A stack that disarms itself is for
/// handlers that switch to other contexts, of which each needs its own.
fn is_borrowed(programs: &stack_t) -> bool {
    programs.ss_flags & (SS_DISABLE | SS_AUTODISARM) == 0
}

pub unsafe extern "C" fn sigaltstack(
    new: *const stack_t,
    old: *mut stack_t,
    thunk: ThunkArg,
) -> c_int {
    type Sigaltstack = unsafe extern "C" fn(*const stack_t, *mut stack_t) -> c_int;
    // SAFETY: the pointers are the program's. The stacks are this thread's, and no handler runs.
    signals::held_back(|| unsafe {
        let real = thunk.get().real_as::<Sigaltstack>();
        let Some(mut stacks) = stacks() else { return real(new, old) };
        let Stacks { own, programs } = stacks.as_mut();
        // The kernel checks the arguments, and refuses what it would have.
        if real(new, old) != 0 {
            return -1;
        }
        if let Some(old) = old.as_mut().filter(|old| old.ss_sp == own.ss_sp) {
            *old = *programs;
        }
        if !new.is_null() {
            *programs = current();
            if programs.ss_flags & SS_AUTODISARM == 0 {
                set(own);
            }
        }
        0
    })
}

unsafe extern "C-unwind" fn run_handler(
    number: c_int,
    info: *mut c_void,
    context: *mut c_void,
    thunk: ThunkArg,
) {
    type Handler = unsafe extern "C-unwind" fn(c_int, *mut c_void, *mut c_void);
    // SAFETY: the program gave this handler. One that takes a single argument ignores the rest.
    let handler = move || unsafe { thunk.get().real_as::<Handler>()(number, info, context) };
    let is_on = |own: &stack_t| {
        let present = current();
        present.ss_sp == own.ss_sp && present.ss_flags & SS_ONSTACK != 0
    };
    match read_stacks() {
        Some(Stacks { own, programs }) if is_borrowed(&programs) && is_on(&own) => {
            on_programs_stack(&own, &programs, &handler);
        }
        _ => handler(),
    }
}

/// Holds nothing that needs dropping, so that the handler may jump out.
#[inline(never)]
fn on_programs_stack(own: &stack_t, programs: &stack_t, handler: &dyn Fn()) {
    // While the thread is on one stack and the kernel knows the other, a signal would overwrite it.
    let mask = signals::set_mask(!0);
    let samples = u64::from(programs.ss_size < ROOMY_BYTES) << (SIGNAL - 1);
    let mut run = || {
        // SAFETY: the program has given this stack to its handlers.
        unsafe { set(programs) };
        signals::set_mask(mask | samples);
        handler();
        signals::set_mask(!0);
    };
    // SAFETY: as above. The thread is then back on the recorder's, where the signal's frame is.
    unsafe {
        arch::on_stack((programs.ss_sp as usize + programs.ss_size) & !15, &mut run);
        set(own);
    }
    signals::set_mask(mask);
}
