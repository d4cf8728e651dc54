//! CUDA, through CUPTI. Its callbacks tell of the host's calls, and its buffers of the devices' work.
//!
//! The driver loads the library that a variable names, and calls a function there. That covers a
//! static runtime and every language. CUPTI serves one tool, so weft gives way to any other.

mod callbacks;
mod cupti;
mod functions;
mod nccl;
mod records;
mod sites;
mod streams;

use std::ffi::{CString, OsStr, c_int};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{LazyLock, OnceLock};

use weft_format::Severity;
use weft_names::cuda::{ASK_VARIABLE, INJECTION_VARIABLE};

use self::cupti::Cupti;
use super::timer;
use crate::core::arch::entry_stub;
use crate::core::loader::{Action, Hook, HookSet, ThunkArg};
use crate::core::write::definitions;
use crate::core::{process, settings, shielded, shielded_in_place};
use crate::sources::{sampling, tool};

static HOOKS: HookSet = HookSet {
    prepare: tool::only_in_own,
    ..HookSet::new(
        "CUDA",
        &[Hook::new(b"InitializeInjection", Action::Replace(attach as *const ()))],
    )
};

/// What any other user of CUPTI calls first.
static OTHER_TOOLS: HookSet = HookSet::new(
    "CUPTI",
    &[
        Hook::new(b"cuptiSubscribe", GIVING_WAY),
        Hook::new(b"cuptiSubscribe_v2", GIVING_WAY),
        Hook::new(b"cuptiActivityRegisterCallbacks", GIVING_WAY),
        Hook::new(b"cuptiActivityRegisterTimestampCallback", GIVING_WAY),
        Hook::new(b"cuptiActivityEnable", GIVING_WAY),
        Hook::new(b"cuptiFinalize", GIVING_WAY),
    ],
);
const GIVING_WAY: Action = Action::Wrap(entry_stub!(give_way));

static CUPTI: OnceLock<Cupti> = OnceLock::new();
static IS_ATTACHED: AtomicBool = AtomicBool::new(false);
static HAS_OTHER_TOOL: AtomicBool = AtomicBool::new(false);

fn is_asked_for() -> bool {
    // The first call comes as the recorder is loaded, before the program has threads.
    static IS_ASKED: LazyLock<bool> =
        LazyLock::new(|| settings::is_on(ASK_VARIABLE) && process::trace_directory().is_some());
    *IS_ASKED
}

pub fn hook_sets() -> impl Iterator<Item = &'static HookSet> {
    [&HOOKS, &OTHER_TOOLS, &nccl::HOOKS].into_iter().filter(|_| is_asked_for())
}

pub fn is_attached() -> bool {
    IS_ATTACHED.load(SeqCst)
}

fn note_unrecorded(why: &str) {
    let text = format!("CUDA's devices were not recorded: {why}.");
    shielded(|| definitions::note(Severity::Warning, &text));
}

pub fn on_load() {
    let name = CString::new(INJECTION_VARIABLE).ok().filter(|_| is_asked_for());
    let Some(name) = name else { return };
    let given = std::env::var_os(INJECTION_VARIABLE).filter(|path| !path.is_empty());
    match (tool::path(), given) {
        (Err(why), _) => note_unrecorded(&why),
        (Ok(own), Some(given)) if given != OsStr::from_bytes(own.to_bytes()) => {
            note_unrecorded(&format!("{INJECTION_VARIABLE} is set for another tool. Unset it"));
        }
        // SAFETY: both are strings, and the program has no threads yet.
        (Ok(own), _) => _ = unsafe { libc::setenv(name.as_ptr(), own.as_ptr(), 1) },
    }
}

/// The driver calls this as it starts. It goes on whatever the result.
extern "C" fn attach() -> c_int {
    const OTHER_TOOL: &str = "another profiler uses CUPTI";
    let start = || {
        let cupti = Cupti::load()?;
        let cupti = CUPTI.get_or_init(|| cupti);
        if HAS_OTHER_TOOL.load(SeqCst) {
            return Err(OTHER_TOOL.into());
        }
        cupti.subscribe(callbacks::on_call).map_err(|error| match error {
            cupti::Error::TAKEN => OTHER_TOOL.into(),
            error => error.to_string(),
        })?;
        let started = cupti.start_records(records::give_buffer, records::take_buffer);
        started.inspect_err(|_| cupti.stop()).map_err(|error| error.to_string())?;
        IS_ATTACHED.store(true, SeqCst);
        functions::enable(cupti);
        Ok::<_, String>(())
    };
    // A launcher starts the driver only to count devices.
    if CUPTI.get().is_none() && sampling::is_from_the_start() {
        shielded_in_place(|| start().inspect_err(|why| note_unrecorded(why)));
    }
    1
}

unsafe extern "C-unwind" fn give_way(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    thunk: ThunkArg,
) -> usize {
    type Real = unsafe extern "C-unwind" fn(usize, usize, usize, usize) -> usize;
    // CUPTI may call its own functions.
    if !cupti::is_in_use() && !HAS_OTHER_TOOL.swap(true, SeqCst) && IS_ATTACHED.swap(false, SeqCst)
    {
        shielded_in_place(|| {
            timer::exclusively(|| _ = CUPTI.get().map(|cupti| records::collect(cupti, true)));
            CUPTI.get().map(Cupti::stop)
        });
        let text = "The program started a profiler of its own, so CUDA's devices were recorded only \
                    until then.";
        shielded(|| definitions::note(Severity::Warning, text));
    }
    // SAFETY: none of these functions takes more words, and spare ones do no harm.
    unsafe { thunk.get().real_as::<Real>()(a, b, c, d) }
}

/// Returns whether more may come. CUPTI does not tell whether it holds any.
pub fn collect(is_last: bool) -> bool {
    CUPTI
        .get()
        .filter(|_| is_attached())
        .inspect(|cupti| records::collect(cupti, is_last))
        .is_some()
}

/// A child cannot use its parent's CUDA.
pub fn after_fork() {
    IS_ATTACHED.store(false, SeqCst);
}
