//! Gives every thread a sampler for its whole life.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use weft_counters::kernel::AtThreadExit;

use super::sampler::{self, Sampler};
use super::{settings, signal, signal_stack, ticker};
use crate::core::arch::{FloatRegisterArg, entry_stub};
use crate::core::loader::{Action, Hook, HookSet, Library, ThunkArg, thunk_around};
use crate::core::program::bodies;
use crate::core::program::code;
use crate::core::safe::checkers;
use crate::core::{shielded, shielded_in_place};
use crate::sources::{calls, threads};

/// Every way in which the C library makes a thread. A tag is the place of the argument that leads
/// to the thread's function.
pub static HOOKS: HookSet = HookSet {
    prepare,
    ..HookSet::new(
        "thread",
        &[
            Hook::new(b"pthread_create", Action::Wrap(entry_stub!(create))).tagged(2),
            Hook::new(b"thrd_create", Action::Wrap(entry_stub!(create))).tagged(1),
            Hook::new(b"timer_create", Action::Wrap(entry_stub!(notify))).tagged(1),
            Hook::new(b"mq_notify", Action::Wrap(entry_stub!(notify))).tagged(1),
            Hook::new(b"aio_read", WITH_HELPERS),
            Hook::new(b"aio_read64", WITH_HELPERS),
            Hook::new(b"aio_write", WITH_HELPERS),
            Hook::new(b"aio_write64", WITH_HELPERS),
            Hook::new(b"aio_fsync", WITH_HELPERS),
            Hook::new(b"aio_fsync64", WITH_HELPERS),
            Hook::new(b"lio_listio", WITH_HELPERS),
            Hook::new(b"lio_listio64", WITH_HELPERS),
            Hook::new(b"getaddrinfo_a", WITH_HELPERS),
        ],
    )
};

const WITH_HELPERS: Action = Action::Wrap(entry_stub!(start_helpers));

/// A checker's own function comes first, and passes on a thread that is not ready for the recorder.
fn prepare(library: &mut Library) {
    static HAS_FIRST: AtomicBool = AtomicBool::new(false);
    if HAS_FIRST.swap(true, Relaxed) && checkers::any() {
        library.leave(|_| true);
    }
}

/// Whether threads get their samplers as they start, and not only at their first event.
static FROM_THE_START: AtomicBool = AtomicBool::new(false);

pub fn is_from_the_start() -> bool {
    FROM_THE_START.load(Relaxed)
}

/// Launchers and what they start their daemons with are sampled only if they use MPI.
pub fn on_load(name: &str) {
    if crate::core::settings::get().trace.is_some()
        && !weft_job::is_launcher_program(name)
        && !["ssh", "weft", "weft-agent"].contains(&name)
    {
        FROM_THE_START.store(true, Relaxed);
        shielded(begin);
    }
}

/// Gives the calling thread its sampler, unless it has one. A slow path.
pub fn begin() {
    static AT_EXIT: AtThreadExit = AtThreadExit::new(at_thread_exit);
    static SYSTEM_CODE: OnceLock<()> = OnceLock::new();
    SYSTEM_CODE.get_or_init(code::find_system_code);
    if !sampler::exists() && AT_EXIT.ask(1).is_some() {
        let interrupts = settings::get().takes_stacks() && signal::install();
        Sampler::create(interrupts);
    }
}

extern "C" fn at_thread_exit(_: *mut c_void) {
    threads::end();
    calls::end_thread();
    shielded(|| {
        sampler::with(Sampler::conclude);
        sampler::remove(true);
    });
    // A sample that is pending comes here.
    shielded(signal_stack::remove);
}

/// In a forked child, whose sampler still points into its parent's files.
pub fn after_fork() {
    shielded(|| {
        sampler::remove(false);
        ticker::expect_long_threads();
        if FROM_THE_START.load(Relaxed) {
            begin();
        }
    });
}

/// Makes a call that may have the C library start its first thread. None takes over four words.
///
/// # Safety
/// The arguments are valid for the thunk's function.
unsafe fn pass_on(thunk: ThunkArg, [a, b, c, d]: [usize; 4]) -> c_int {
    type Function = unsafe extern "C-unwind" fn(usize, usize, usize, usize) -> c_int;
    // SAFETY: see above.
    let result = unsafe { thunk.get().real_as::<Function>()(a, b, c, d) };
    after_thread_start();
    result
}

/// With its first thread, the C library takes the signal of the samples for itself.
pub fn after_thread_start() {
    if signal::is_installed() {
        shielded_in_place(signal::install);
    }
}

/// What a thread is to run in place of `routine`.
fn sampled(routine: usize, is_runtimes: bool) -> usize {
    match FROM_THE_START.load(Relaxed) {
        true if is_runtimes => thunk_around(routine, entry_stub!(run_sampled::<true>)),
        true => thunk_around(routine, entry_stub!(run_sampled::<false>)),
        false => routine,
    }
}

unsafe extern "C-unwind" fn create(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    thunk: ThunkArg,
    caller: FloatRegisterArg,
    stack: FloatRegisterArg,
) -> c_int {
    let mut arguments = [a, b, c, d];
    if let Some(routine) = arguments.get_mut(thunk.get().tag()) {
        *routine =
            sampled(*routine, !threads::announce(*routine, calls::Origin::new(caller, stack)));
    }
    // SAFETY: the arguments are the program's, but for a function that calls the program's.
    unsafe { pass_on(thunk, arguments) }
}

/// For a call that takes a `sigevent`, of which it keeps a copy.
unsafe extern "C-unwind" fn notify(
    a: usize,
    b: *const libc::sigevent,
    c: usize,
    thunk: ThunkArg,
) -> c_int {
    // SAFETY: the pointer is null or valid. For `SIGEV_THREAD`, the union starts with the function.
    unsafe {
        let mut copy = b.as_ref().copied().filter(|it| it.sigev_notify == libc::SIGEV_THREAD);
        let event = copy.as_mut().map_or(b, |copy| {
            let at = std::mem::offset_of!(libc::sigevent, sigev_notify_thread_id);
            let routine = std::ptr::from_mut(copy).byte_add(at).cast::<usize>();
            routine.write(sampled(routine.read(), false));
            copy
        });
        pass_on(thunk, [a, event as usize, c, 0])
    }
}

/// For a call whose threads run only the C library's code, or a function that the recorder cannot
/// change. They are not sampled.
unsafe extern "C-unwind" fn start_helpers(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    thunk: ThunkArg,
) -> c_int {
    // SAFETY: the arguments are the program's.
    unsafe { pass_on(thunk, [a, b, c, d]) }
}

/// Holds nothing that needs dropping, so `pthread_exit` and cancellation may unwind through it.
unsafe extern "C-unwind" fn run_sampled<const IS_RUNTIMES: bool>(
    argument: usize,
    thunk: ThunkArg,
) -> usize {
    if IS_RUNTIMES {
        calls::mark_runtimes_thread()
    } else {
        threads::begin(thunk.get().real())
    }
    shielded(begin);
    // SAFETY: the program asked for this call.
    unsafe { bodies::run(thunk.get().real(), argument) }
}
