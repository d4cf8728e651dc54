//! Asks the nodes of a running job to publish where its processes are.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use weft_format::live::Node;
use weft_format::{layout, snapshot};

/// Returns when every other node has answered, has no process left, or has taken too long.
pub fn refresh(trace: &Path) {
    let here = Node::here();
    let own = layout::snapshot(trace, &here.host, here.pid_namespace);
    ask_and_wait(trace, |path| *path != own);
}

/// Clears up after a run. The nodes of a failed one first get the time to save its last events.
pub fn conclude(trace: &Path, has_succeeded: bool) {
    if !has_succeeded {
        ask_and_wait(trace, |_| true);
    }
    if has_succeeded || snapshots(trace).is_empty() {
        // An agent may be clearing up too.
        let _ = fs::remove_dir_all(trace.join(layout::RUNNING));
    }
}

fn ask_and_wait(trace: &Path, is_wanted: impl Fn(&PathBuf) -> bool) {
    let is_behind = |path: &PathBuf, request| {
        let published = snapshot::Reader::open(path);
        published.is_some_and(|found| found.head.request < request && !found.is_outdated())
    };
    let mut awaited = snapshots(trace);
    awaited.retain(|path| is_wanted(path) && is_behind(path, u64::MAX));
    if awaited.is_empty() {
        return;
    }
    let request = match snapshot::ask(trace) {
        Ok(request) => request,
        Err(error) => {
            return crate::say(format_args!(
                "cannot ask the job's nodes for their state, so it may be a minute old: {error}"
            ));
        }
    };
    let asked = Instant::now();
    while !awaited.is_empty() && asked.elapsed() < snapshot::PATIENCE {
        thread::sleep(Duration::from_millis(50));
        // Listing the directory also makes an NFS client look its names up again.
        let present = snapshots(trace);
        awaited.retain(|path| present.binary_search(path).is_ok() && is_behind(path, request));
    }
}

/// In order.
fn snapshots(trace: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(trace.join(layout::RUNNING)).into_iter().flatten().flatten();
    // The request has no extension, and drafts begin with a dot.
    let is_snapshot = |name: &[u8]| name.iter().position(|&byte| byte == b'.') > Some(0);
    let entries = entries.filter(|entry| is_snapshot(entry.file_name().as_encoded_bytes()));
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
