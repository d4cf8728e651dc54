//! The signal that samples come by, and the program's view of it.
//!
//! It is `SIGURG`, since that does nothing by default: one that is pending at `exec` kills nobody,
//! and none pile up while it is blocked. Some libraries catch every signal, PETSc among them, so
//! the program's own action is kept here and gets only the signals that are not samples.

use std::ffi::{c_int, c_void};
use std::mem;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use libc::{SA_SIGINFO, SIG_DFL, SIG_IGN, sighandler_t, siginfo_t, sigset_t};

use super::sampler;
use super::ticker::Cause;
use crate::core::symbols::Hidden;

pub const SIGNAL: c_int = libc::SIGURG;

/// The process in which the handler is installed, or 0. A child of `vfork` shares this memory.
static INSTALLED_IN: AtomicU32 = AtomicU32::new(0);
static PROGRAM_HANDLER: AtomicUsize = AtomicUsize::new(SIG_DFL);
static PROGRAM_FLAGS: AtomicU32 = AtomicU32::new(0);

type SetAction = unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;
type SetHandler = unsafe extern "C" fn(c_int, sighandler_t) -> sighandler_t;
type SetMask = unsafe extern "C" fn(c_int, *const sigset_t, *mut sigset_t) -> c_int;

static SIGACTION: Hidden = Hidden::new(c"sigaction");
static BSD_SIGNAL: Hidden = Hidden::new(c"signal");
static SYSV_SIGNAL: Hidden = Hidden::new(c"__sysv_signal");
static PROCESS_MASK: Hidden = Hidden::new(c"sigprocmask");
static THREAD_MASK: Hidden = Hidden::new(c"pthread_sigmask");

/// The program may call these in a signal handler, where they could not be looked up.
pub fn find_hidden_functions() {
    for function in [&SIGACTION, &BSD_SIGNAL, &SYSV_SIGNAL, &PROCESS_MASK, &THREAD_MASK] {
        // SAFETY: the address is not used.
        unsafe { function.get::<usize>() };
    }
}

fn blank_action() -> libc::sigaction {
    // SAFETY: all zeros is the default action.
    unsafe { mem::zeroed() }
}

/// Returns whether the handler is in place.
pub fn install() -> bool {
    let is_new = INSTALLED_IN.load(Relaxed) == 0;
    let installed = !is_new || set_own_action().inspect(keep).is_some();
    INSTALLED_IN.store(if installed { std::process::id() } else { 0 }, Relaxed);
    installed
}

fn set_own_action() -> Option<libc::sigaction> {
    let (mut action, mut old) = (blank_action(), blank_action());
    action.sa_sigaction = handle as *const () as usize;
    action.sa_flags = SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
    // SAFETY: both actions are valid. With all signals blocked, none can jump out of the handler.
    unsafe {
        libc::sigfillset(&mut action.sa_mask);
        (SIGACTION.get::<SetAction>()?(SIGNAL, &action, &mut old) == 0).then_some(old)
    }
}

fn keep(action: &libc::sigaction) {
    PROGRAM_FLAGS.store(action.sa_flags as u32, Relaxed);
    PROGRAM_HANDLER.store(action.sa_sigaction, Relaxed);
}

fn is_ours(signal: c_int) -> bool {
    signal == SIGNAL && INSTALLED_IN.load(Relaxed) == std::process::id()
}

unsafe extern "C-unwind" fn handle(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes both, as `SA_SIGINFO` is set.
    let (cause, interrupted) = unsafe { (Cause::of(&*info), &*context.cast()) };
    if let Some(cause) = cause {
        sampler::with(|sampler| sampler.interrupt(cause, interrupted));
        return;
    }
    let handler = PROGRAM_HANDLER.load(Relaxed);
    if handler != SIG_DFL && handler != SIG_IGN {
        type Handler = unsafe extern "C-unwind" fn(c_int, *mut siginfo_t, *mut c_void);
        // SAFETY: the program gave this handler. One that takes a single argument ignores the rest.
        unsafe { mem::transmute::<usize, Handler>(handler)(signal, info, context) };
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(
    signal: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    // SAFETY: the pointers are null or valid, as for the C library's function.
    unsafe {
        if !is_ours(signal) {
            return SIGACTION.get::<SetAction>().map_or(-1, |real| real(signal, new, old));
        }
        let mut previous = blank_action();
        previous.sa_sigaction = PROGRAM_HANDLER.load(Relaxed);
        previous.sa_flags = PROGRAM_FLAGS.load(Relaxed) as c_int;
        new.as_ref().inspect(|new| keep(new));
        if let Some(old) = old.as_mut() {
            *old = previous;
        }
    }
    0
}

/// # Safety
/// `real` is a function like `signal`, and the handler is one that it would take.
unsafe fn set_handler(real: &Hidden, signal: c_int, handler: sighandler_t) -> sighandler_t {
    if is_ours(signal) {
        return PROGRAM_HANDLER.swap(handler, Relaxed);
    }
    // SAFETY: the caller vouches for both.
    unsafe { real.get::<SetHandler>().map_or(libc::SIG_ERR, |real| real(signal, handler)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: as for the C library's function.
    unsafe { set_handler(&BSD_SIGNAL, signal, handler) }
}

/// What `signal` is called in programs compiled for strict ISO C.
#[unsafe(no_mangle)]
unsafe extern "C" fn __sysv_signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: as for the C library's function.
    unsafe { set_handler(&SYSV_SIGNAL, signal, handler) }
}

/// Leaves the signal out when the program blocks them all. Otherwise a sample would be pending at
/// its next `sigwait` or `sigsuspend`, and end that early.
///
/// # Safety
/// `real` is a function like `sigprocmask`, and the rest are arguments that it would take.
unsafe fn set_mask(real: &Hidden, how: c_int, new: *const sigset_t, old: *mut sigset_t) -> c_int {
    // SAFETY: the caller vouches for all of them.
    unsafe {
        let Some(real) = real.get::<SetMask>() else { return -1 };
        let blocks = how != libc::SIG_UNBLOCK && INSTALLED_IN.load(Relaxed) != 0;
        // Hardly a program names both of these, unless it means all.
        match new.as_ref().filter(|set| blocks && libc::sigismember(*set, libc::SIGWINCH) == 1) {
            Some(&(mut set)) => {
                libc::sigdelset(&mut set, SIGNAL);
                real(how, &set, old)
            }
            None => real(how, new, old),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigprocmask(how: c_int, new: *const sigset_t, old: *mut sigset_t) -> c_int {
    // SAFETY: as for the C library's function.
    unsafe { set_mask(&PROCESS_MASK, how, new, old) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_sigmask(
    how: c_int,
    new: *const sigset_t,
    old: *mut sigset_t,
) -> c_int {
    // SAFETY: as for the C library's function.
    unsafe { set_mask(&THREAD_MASK, how, new, old) }
}
