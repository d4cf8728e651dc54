//! Which processes belong to the run, and which of them ended well without a record of that.

use rustc_hash::{FxHashMap, FxHashSet};
use weft_format::{Definition, StreamKind};

use super::files::ProcessFiles;
use crate::RunInfo;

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
    let programs: FxHashMap<_, _> = (processes.iter().map(|files| &files.process))
        .map(|process| ((&process.boot_id, process.pid), &process.command))
        .collect();
    // A pool of forked workers is ended by a signal, or by `_exit`.
    let is_ended_fork = |files: &ProcessFiles| {
        let process = &files.process;
        programs.get(&(&process.boot_id, process.parent_pid)) == Some(&&process.command)
            && files.rank.is_none()
            && !files.presence.is_running()
    };
    // However the command itself exited, `weft run` saw it.
    let status_as_command = |files: &ProcessFiles| {
        let is_launched = files.process.launch_rank.is_some() || files.rank.is_some();
        run.filter(|run| run.pid == Some(files.process.parent_pid) && !is_launched)?.exit_code
    };
    let exits_unseen = |files: &ProcessFiles| {
        files.definitions.iter().any(|d| matches!(d, Definition::RawExit(_)))
            && !files.presence.is_running()
    };
    let forks: Vec<_> = processes.iter().map(is_ended_fork).collect();
    for (files, is_fork) in processes.iter_mut().zip(forks) {
        // A short program leaves no files to show that it took over.
        files.needs_no_exit = start(files) < last_starts[&identity(files)]
            || (succeeded && (is_fork || is_only_sampled(files)));
        files.unseen_status =
            status_as_command(files).or((succeeded && exits_unseen(files)).then_some(0));
    }
    sort_out(processes, run);
}

/// Tells the members from the scripts and tools around them, and drops those that hardly matter.
fn sort_out(processes: &mut Vec<ProcessFiles>, run: Option<&RunInfo>) {
    /// The share of the run for which another process must be busy.
    const MATTERS: f64 = 0.02;
    let is_parallel = |files: &ProcessFiles| !is_only_sampled(files);
    let is_launcher = |files: &ProcessFiles| weft_job::is_launcher_program(&files.program());
    let first =
        processes.iter().filter_map(|files| files.anchors.first()).map(|a| a.realtime_ns).min();
    let last =
        processes.iter().filter_map(|files| files.anchors.last()).map(|a| a.realtime_ns).max();
    let least_ns = MATTERS * last.unwrap_or(0).saturating_sub(first.unwrap_or(0)) as f64;
    let computes = |files: &ProcessFiles| {
        let unfinished = Some(files.index.unfinished_cpu_ns).filter(|&ns| ns > 0);
        let cpu_ns = files.cpu_ns.max(unfinished);
        cpu_ns.is_some_and(|ns| ns as f64 >= least_ns) && !is_launcher(files)
    };
    let is_member: &dyn Fn(&ProcessFiles) -> bool = match () {
        () if processes.iter().any(is_parallel) => &is_parallel,
        () if processes.iter().any(computes) => &computes,
        () => return,
    };
    // A shell does nothing but wait for its children, which are there to be seen.
    let parents: FxHashSet<_> = (processes.iter().map(|files| &files.process))
        .map(|process| (process.boot_id.clone(), process.parent_pid))
        .collect();
    let span = |files: &ProcessFiles| {
        Some(files.anchors.first()?.realtime_ns..files.anchors.last()?.realtime_ns)
    };
    let members =
        Vec::from_iter(processes.iter().filter(|files| is_member(files)).filter_map(span));
    let waits_itself = |files: &ProcessFiles| {
        let life = span(files);
        let middle = life.as_ref().map_or(0, |life| life.start.midpoint(life.end));
        // Beside the ranks, it is an idle helper.
        if members.iter().any(|member| member.contains(&middle)) {
            return false;
        }
        let process = &files.process;
        has_stream(files, StreamKind::Thread)
            && life.is_some_and(|life| life.end.saturating_sub(life.start) as f64 >= least_ns)
            && !parents.contains(&(process.boot_id.clone(), process.pid))
            && !is_launcher(files)
    };
    let has_ended = run.is_none_or(|run| run.ended_unix_ns.is_some());
    processes.retain_mut(|files| {
        files.is_member = is_member(files);
        files.needs_no_exit |= !files.is_member && (has_ended || !files.presence.is_running());
        files.is_member || computes(files) || waits_itself(files)
    });
}

fn has_stream(files: &ProcessFiles, kind: StreamKind) -> bool {
    files.definitions.iter().any(|d| matches!(d, Definition::Stream(s) if s.kind == kind))
}

/// Whether the process has recorded something, but has used nothing beyond the C library.
fn is_only_sampled(files: &ProcessFiles) -> bool {
    (has_stream(files, StreamKind::Samples) || has_stream(files, StreamKind::Thread))
        && !files.has_own_events()
        && files.ovni.threads.is_empty()
}
