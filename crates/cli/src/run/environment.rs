//! The variables that load the recorder into the command.

use std::collections::BTreeSet;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use weft_format::layout;

use crate::libraries::{Libraries, RECORDER};

pub const PRELOAD: &str = "LD_PRELOAD";

pub fn command(words: &[OsString], libraries: &Libraries, trace: &Path) -> Command {
    let preloads = with_recorder(&env::var_os(PRELOAD).unwrap_or_default(), libraries);
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).env(PRELOAD, preloads).env(layout::TRACE_VARIABLE, trace);
    // AddressSanitizer refuses to start behind any preload. The user's own options come later, and win.
    let mut options = OsString::from("verify_asan_link_order=0:");
    options.push(env::var_os("ASAN_OPTIONS").unwrap_or_default());
    command.env("ASAN_OPTIONS", options);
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
