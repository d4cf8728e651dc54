//! The files of a trace directory.
//!
//! ```text
//! TRACE/weft-trace                  "weft trace format 1"
//! TRACE/run.json                    the command and how it ended, if `weft run` made the trace
//! TRACE/symbols.json                functions and lines of sites, so that binaries may go
//! TRACE/nodes/HOST/PROCESS.defs     definitions
//! TRACE/nodes/HOST/PROCESS.events   finished chunks of all the process's streams
//! TRACE/nodes/HOST/PROCESS.live     unfinished chunks; removed when the process exits
//! ```

use std::path::{Path, PathBuf};
use std::{fs, io};

/// The file that makes a directory a trace.
pub const MARKER: &str = "weft-trace";
pub const RUN_INFO: &str = "run.json";
pub const SYMBOLS: &str = "symbols.json";
pub const NODES: &str = "nodes";

pub const DEFINITIONS_EXTENSION: &str = "defs";
pub const EVENTS_EXTENSION: &str = "events";
pub const LIVE_EXTENSION: &str = "live";

/// The variable that gives the recorder the absolute path of its trace.
pub const TRACE_VARIABLE: &str = "WEFT_TRACE";

const MARKER_PREFIX: &str = "weft trace format ";

/// Makes an existing directory a trace of the current version.
pub fn write_marker(trace: &Path) -> io::Result<()> {
    fs::write(trace.join(MARKER), format!("{MARKER_PREFIX}{}\n", crate::VERSION))
}

/// The format version that a marker file's text states.
pub fn marker_version(text: &str) -> Option<u32> {
    text.strip_prefix(MARKER_PREFIX)?.trim().parse().ok()
}

/// The directory for the processes of one host.
pub fn node_directory(trace: &Path, host: &str) -> PathBuf {
    let plain = |c: char| c.is_ascii_alphanumeric() || c == '-';
    let name: String = host.chars().map(|c| if plain(c) { c } else { '_' }).collect();
    trace.join(NODES).join(if name.is_empty() { "_" } else { &name })
}
