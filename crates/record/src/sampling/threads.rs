//! Gives every thread a sampler for its whole life.

use std::ffi::{c_int, c_void};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use weft_counters::kernel::AtThreadExit;

use super::sampler::{self, Sampler};
use super::{code, settings, signal};
use crate::core::symbols::Hidden;
use crate::core::{bodies, shielded};
use crate::counters::Meter;

/// How the names of launchers and their daemons begin. They are sampled only if they use MPI.
const LAUNCHERS: &[&str] = &[
    "mpirun", "mpiexec", "orterun", "orted", "prte", "prun", "oshrun", "hydra_", "srun", "slurm",
    "aprun", "jsrun", "flux", "ssh", "weft",
];

/// Whether threads get their samplers as they start, and not only at their first event.
static FROM_THE_START: AtomicBool = AtomicBool::new(false);

/// `is_traced` says whether the process runs under `weft run`.
pub fn on_load(is_traced: bool) {
    signal::find_hidden_functions();
    let program = std::env::args_os().next().unwrap_or_default();
    let name = Path::new(&program).file_name().unwrap_or_default().as_encoded_bytes();
    let is_launcher = |launcher: &&str| name.starts_with(launcher.as_bytes());
    if is_traced && !LAUNCHERS.iter().any(is_launcher) {
        FROM_THE_START.store(true, Relaxed);
        begin();
    }
}

/// A thread with events gets its stream of samples at once. Returns its counters.
pub fn on_first_event() -> Option<Box<Meter>> {
    if !sampler::exists() {
        begin();
    }
    sampler::with(|sampler| {
        sampler.open_stream();
        sampler.meter.take()
    })?
}

fn begin() {
    static AT_EXIT: AtThreadExit = AtThreadExit::new(at_thread_exit);
    static SYSTEM_CODE: OnceLock<()> = OnceLock::new();
    SYSTEM_CODE.get_or_init(code::find_system_code);
    if AT_EXIT.ask(1).is_some() {
        let interrupts = settings::get().takes_stacks() && signal::install();
        Sampler::create(interrupts);
    }
}

extern "C" fn at_thread_exit(_: *mut c_void) {
    sampler::with(Sampler::conclude);
    shielded(|| sampler::remove(true));
}

/// The exiting thread's last figures. Other threads' are read with their unfinished chunks.
pub fn at_exit() {
    sampler::with(Sampler::conclude);
}

/// In a forked child, whose sampler still points into its parent's files.
pub fn after_fork() {
    shielded(|| {
        sampler::remove(false);
        if FROM_THE_START.load(Relaxed) {
            begin();
        }
    });
}

type Routine = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;
type Start = (Routine, *mut c_void);
type Create = unsafe extern "C" fn(*mut c_void, *const c_void, Routine, *mut c_void) -> c_int;

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    thread: *mut c_void,
    attributes: *const c_void,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    static REAL: Hidden = Hidden::new(c"pthread_create");
    // SAFETY: the arguments are passed on, and the block goes to the new thread or else is freed.
    unsafe {
        let Some(real) = REAL.get::<Create>() else { return libc::EAGAIN };
        if !FROM_THE_START.load(Relaxed) {
            return real(thread, attributes, routine, argument);
        }
        // A leak checker must find the argument meanwhile, and does not look in the recorder's heap.
        let start = libc::malloc(size_of::<Start>()).cast::<Start>();
        if start.is_null() {
            return libc::EAGAIN;
        }
        start.write((routine, argument));
        let result = real(thread, attributes, run_sampled, start.cast());
        if result != 0 {
            libc::free(start.cast());
        }
        result
    }
}

/// Holds nothing that needs dropping, so `pthread_exit` and cancellation may unwind through it.
unsafe extern "C-unwind" fn run_sampled(start: *mut c_void) -> *mut c_void {
    // SAFETY: this is the block from `pthread_create`.
    let ((routine, argument), ()) = unsafe { (start.cast::<Start>().read(), libc::free(start)) };
    shielded(begin);
    // SAFETY: the program asked for this call.
    unsafe { bodies::run(routine as usize, argument as usize) as *mut c_void }
}
