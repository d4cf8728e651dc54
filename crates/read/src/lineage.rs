//! Which processes belong to the run, and which of them ended in `exec`, which leaves no record.

use rustc_hash::FxHashMap;
use weft_format::{Definition, StreamKind};

use crate::RunInfo;
use crate::files::ProcessFiles;

pub(crate) fn settle(processes: &mut Vec<ProcessFiles>, run: Option<&RunInfo>) {
    // Processes in separate containers can have one id, but not one rank as well.
    let identity = |files: &ProcessFiles| {
        let process = &files.process;
        (process.boot_id.clone(), process.pid, process.parent_pid, process.launch_rank)
    };
    let start = |files: &ProcessFiles| files.anchors.first().map_or(0, |first| first.monotonic_ns);
    let mut last_starts = FxHashMap::default();
    for files in processes.iter() {
        let last = last_starts.entry(identity(files)).or_insert(0);
        *last = start(files).max(*last);
    }
    let succeeded = run.is_some_and(|run| run.exit_code == Some(0));
    for files in processes.iter_mut() {
        // A short program leaves no files to show that it took over.
        files.was_replaced =
            start(files) < last_starts[&identity(files)] || (succeeded && is_only_sampled(files));
    }
    // Scripts and tools around a parallel program are sampled too, but are no part of it.
    if !processes.iter().all(is_only_sampled) {
        processes.retain(|files| !is_only_sampled(files));
    }
}

/// Whether the process has samples, and used no traced interface.
fn is_only_sampled(files: &ProcessFiles) -> bool {
    let has = |kind| {
        files.definitions.iter().any(|d| matches!(d, Definition::Stream(s) if s.kind == kind))
    };
    has(StreamKind::Samples) && !has(StreamKind::Thread) && files.ovni.threads.is_empty()
}
