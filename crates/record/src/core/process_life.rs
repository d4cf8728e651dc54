//! What the recorder does as it is loaded, and as the process forks or exits.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use weft_format::Severity;

use super::process::{self, STARTING};
use super::{clock, definitions, lock, settings, shielded, thread_life, warnings};
use crate::sampling;

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    fn __cxa_at_quick_exit(
        handler: extern "C" fn(*mut c_void, c_int),
        library: *mut c_void,
    ) -> c_int;
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = on_load;

extern "C" fn on_load() {
    shielded(|| {
        warnings::standard_error();
        if process::trace_directory().is_some() {
            install_handlers();
        }
        sampling::on_load(settings::get().trace.is_some());
    });
}

/// Gets ready to record, the first time.
pub fn install_handlers() {
    static INSTALLED: AtomicBool = AtomicBool::new(false);
    if INSTALLED.swap(true, Ordering::Relaxed) {
        return;
    }
    clock::choose();
    thread_life::AT_EXIT.key();
    std::panic::set_hook(Box::new(|panic| {
        let text = format!("The recorder met a fault of its own and lost events: {panic}");
        definitions::note(Severity::Loss, &text);
    }));
    // SAFETY: the handlers are in a library that is never unloaded. Registered this early, the
    // exit handler runs after every other one and after all destructors.
    unsafe {
        on_exit(at_exit, ptr::null_mut());
        __cxa_at_quick_exit(at_quick_exit, ptr::null_mut());
        libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(in_child));
    }
}

extern "C" fn at_exit(status: c_int, _: *mut c_void) {
    shielded(|| {
        thread_life::read_counters_once_more();
        sampling::at_exit();
        crate::devices::note_unseen();
        thread_life::report_interrupted_events();
        if lock::HAS_GIVEN_UP.load(Ordering::Relaxed) {
            let text = "A fork kept other threads waiting for seconds. Regions that they named \
                        meanwhile have no name, and threads that began then may be missing.";
            definitions::note(Severity::Loss, text);
        }
        process::current().map(|process| process.finish(status))
    });
}

/// Exits that skip the usual handlers are orderly all the same.
extern "C" fn at_quick_exit(_: *mut c_void, status: c_int) {
    if let Some(process) = process::current() {
        shielded(|| process.finish(status));
    }
}

#[unsafe(no_mangle)]
extern "C" fn _exit(status: c_int) -> ! {
    at_quick_exit(ptr::null_mut(), status);
    loop {
        // SAFETY: this is all that the C library's `_exit` does.
        unsafe { libc::syscall(libc::SYS_exit_group, status) };
    }
}

#[unsafe(no_mangle)]
extern "C" fn _Exit(status: c_int) -> ! {
    _exit(status)
}

/// It cannot take the locks in a signal handler that interrupted them.
extern "C" fn before_fork() {
    if let Some(guards) = STARTING.lock().and_then(|a| Some((a, definitions::REGISTRY.lock()?))) {
        lock::hold_for_fork(guards);
    }
}

extern "C" fn after_fork() {
    if lock::was_held_for_fork() {
        // SAFETY: `before_fork` took both on this thread and forgot the guards.
        unsafe {
            definitions::REGISTRY.release();
            STARTING.release();
        }
    }
}

/// The child must not write into its parent's buffers. If it records anything, it is a new process.
extern "C" fn in_child() {
    after_fork();
    lock::note_fork();
    thread_life::detach_after_fork();
    crate::ovni::forget_after_fork();
    process::forget_after_fork();
    sampling::after_fork();
}
