//! The files of a trace directory.
//!
//! ```text
//! TRACE/weft-trace                  "weft trace format 1"
//! TRACE/run.json                    the command and how it ended, if `weft run` made the trace
//! TRACE/symbols.json                functions and lines of sites, so that binaries may go
//! TRACE/nodes/HOST/PROCESS.defs     definitions
//! TRACE/nodes/HOST/PROCESS.events   finished chunks of all the process's streams
//! TRACE/nodes/HOST/PROCESS.live     unfinished chunks; removed when the process exits
//! TRACE/nodes/HOST/PROCESS.last     unfinished chunks that were collected from the node
//! TRACE/running/HOST.NAMESPACE      a node's snapshot of its unfinished chunks
//! TRACE/running/request             changed by a reader that wants fresh snapshots
//! TRACE/claims/HOST-BOOT            the space that a node's processes have claimed
//! TRACE/overfull                    made by a process for which the trace had no room
//! ```

use std::path::{Path, PathBuf};
use std::{fs, io};

/// The file that makes a directory a trace.
pub const MARKER: &str = "weft-trace";
pub const RUN_INFO: &str = "run.json";
pub const SYMBOLS: &str = "symbols.json";
pub const NODES: &str = "nodes";
pub const RUNNING: &str = "running";
pub const REQUEST: &str = "request";
pub const CLAIMS: &str = "claims";
/// Files that are needed only while `weft run` runs.
pub const ROSTER: &str = ".run";
pub const OVERFULL: &str = "overfull";
/// Results of analyses, which are no part of the format.
pub const CACHE: &str = "cache";

pub const DEFINITIONS_EXTENSION: &str = "defs";
pub const EVENTS_EXTENSION: &str = "events";
pub const LIVE_EXTENSION: &str = "live";
pub const COLLECTED_EXTENSION: &str = "last";
/// Only in a pack.
pub const UNFINISHED_EXTENSION: &str = "unfinished";
pub const PACK_EXTENSION: &str = "weft";

/// The variable that gives the recorder the absolute path of its trace.
pub const TRACE_VARIABLE: &str = "WEFT_TRACE";
/// A directory on each node for the live files, or [`BUFFERS_IN_TRACE`].
pub const BUFFERS_VARIABLE: &str = "WEFT_BUFFERS";
pub const BUFFERS_IN_TRACE: &str = "trace";
/// The program that the recorder starts on each node to publish its snapshots.
pub const AGENT_VARIABLE: &str = "WEFT_AGENT";
/// The `weft` command, which the recorder has start a launcher anew.
pub const COMMAND_VARIABLE: &str = "WEFT_COMMAND";
/// Tells the recorder in a launcher that this has been done.
pub const FORWARDED_VARIABLE: &str = "WEFT_FORWARDED";
/// The name of a [`Keep`](crate::Keep), the value of `--max-size`, and the ranks to record.
pub const KEEP_VARIABLE: &str = "WEFT_KEEP";
pub const MAX_SIZE_VARIABLE: &str = "WEFT_MAX_SIZE";
pub const RANKS_VARIABLE: &str = "WEFT_RANKS";
/// The bytes that were free when the run began, from which the default limit follows.
pub const FREE_SPACE_VARIABLE: &str = "WEFT_FREE_SPACE";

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
    trace.join(NODES).join(plain_name(host))
}

/// The snapshot of the processes that share a host and a namespace of process ids.
pub fn snapshot(trace: &Path, host: &str, pid_namespace: u64) -> PathBuf {
    trace.join(RUNNING).join(format!("{}.{pid_namespace}", plain_name(host)))
}

/// A host's name, made safe as the name of a file.
pub fn plain_name(host: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || c == '-';
    let name: String = host.chars().map(|c| if plain(c) { c } else { '_' }).collect();
    if name.is_empty() { "_".into() } else { name }
}
