//! What the command inherits, with the variables that load the recorder into it.

use std::collections::BTreeSet;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use weft_format::layout;

use crate::libraries::{Libraries, RECORDER};

pub const PRELOAD: &str = "LD_PRELOAD";

/// How SIGPIPE was handled before Rust's runtime changed that.
static ON_BROKEN_PIPE: AtomicUsize = AtomicUsize::new(libc::SIG_DFL);

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note() {
        // SAFETY: ignoring a signal needs no handler, and the runtime is about to do the same.
        ON_BROKEN_PIPE.store(unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) }, Relaxed);
    }
    note
};

pub fn command(words: &[OsString], libraries: &Libraries, trace: &Path) -> Command {
    let preloads = with_recorder(&env::var_os(PRELOAD).unwrap_or_default(), libraries);
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).env(PRELOAD, preloads).env(layout::TRACE_VARIABLE, trace);
    // AddressSanitizer refuses to start behind any preload. The user's own options come later, and win.
    let mut options = OsString::from("verify_asan_link_order=0:");
    options.push(env::var_os("ASAN_OPTIONS").unwrap_or_default());
    command.env("ASAN_OPTIONS", options);
    // SAFETY: the closure makes only a call that is safe between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGPIPE, ON_BROKEN_PIPE.load(Relaxed));
            Ok(())
        });
    }
    command
}

/// Puts the recorder before the user's own preloads, in place of any other copy.
pub fn with_recorder(preloads: &OsStr, libraries: &Libraries) -> OsString {
    let mut list = libraries.recorder().into_os_string();
    for library in preloads.as_bytes().split(|byte| b": ".contains(byte)) {
        if !library.is_empty() && !library.ends_with(RECORDER.as_bytes()) {
            list.push(":");
            list.push(OsStr::from_bytes(library));
        }
    }
    list
}

/// Adds the recorder to an `LD_PRELOAD=...` that would replace it.
pub fn keep_recorder(assignment: &OsStr, libraries: &Libraries) -> OsString {
    match assignment.as_bytes().strip_prefix(format!("{PRELOAD}=").as_bytes()) {
        Some(own) => {
            [PRELOAD.into(), with_recorder(OsStr::from_bytes(own), libraries)].join(OsStr::new("="))
        }
        None => assignment.into(),
    }
}

/// The names of all that a launcher must pass to other nodes.
pub fn recorder_variables() -> Vec<String> {
    let own = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let is_plain = |name: &str| name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
    let mut names: BTreeSet<_> = own.filter(|n| n.starts_with("WEFT_") && is_plain(n)).collect();
    names.extend([PRELOAD, layout::TRACE_VARIABLE].map(String::from));
    Vec::from_iter(names)
}
