//! The variables that load the recorder into the command, on every node.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::Command;
use std::{env, io};

use weft_format::layout;

use crate::libraries::{Libraries, RECORDER};

const PRELOAD: &str = "LD_PRELOAD";

/// Puts the recorder before the user's own preloads, in place of any other copy.
pub fn preload(command: &mut Command, libraries: &Libraries, trace: &Path) {
    let mut list = libraries.recorder().into_os_string().into_vec();
    let own = env::var_os(PRELOAD).unwrap_or_default();
    for library in own.as_bytes().split(|byte| b": ".contains(byte)) {
        if !library.is_empty() && !library.ends_with(RECORDER.as_bytes()) {
            list.push(b':');
            list.extend(library);
        }
    }
    command.env(PRELOAD, OsString::from_vec(list)).env(layout::TRACE_VARIABLE, trace);
}

pub fn forward_to_other_nodes(_command: &mut Command, _scratch: &Path) -> io::Result<()> {
    Ok(())
}
