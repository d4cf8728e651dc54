//! The page in Chromium and Firefox. The steps are in `crates/view/browser/cases`.

use std::path::Path;

use serde_json::json;
use weft_format::definition::{Comm, Rank};
use weft_format::writer::ProcessWriter;
use weft_format::{CommId, Event, RegionKind, Role, StreamKind};
use weft_synthetic::{ClockErrors, Job};

use super::marked_up;
use crate::support::{Mpi, Run, Sandbox, Trace, WEFT, measuring_test};

fn node(sandbox: &Sandbox, script: &str) -> std::process::Command {
    let mut node = sandbox.command("node");
    node.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../view/browser").join(script));
    node
}

pub fn check(sandbox: &Sandbox, case: &str, trace: &Trace) {
    node(sandbox, "check.js").args([case, WEFT]).arg(&trace.path).succeed();
}

fn generated(sandbox: &Sandbox, name: &str, job: Job) -> Trace {
    let path = sandbox.path(name);
    job.write(&path).unwrap();
    Trace { path }
}

#[apply(measuring_test)]
fn a_user_follows_a_finding_zooms_searches_selects_and_reloads() {
    let (sandbox, mpi) = (Sandbox::new(), Mpi::open_mpi());
    let flags = sandbox.weft(&["flags"]).succeed().stdout;
    let flags: Vec<_> = flags.split_whitespace().collect();
    let program = sandbox.compile_mpi(&mpi, "view/uneven.c", &flags);
    check(&sandbox, "mpi", &sandbox.record_mpi(&mpi, 2, &[&program]).1);
}

#[apply(measuring_test)]
fn work_in_no_region_is_named_and_leads_to_its_line_in_chromium_and_firefox() {
    let (sandbox, mpi) = (Sandbox::new(), Mpi::open_mpi());
    let program = sandbox.compile_mpi(&mpi, "view/uneven.c", &["-DUNMARKED"]);
    let trace = sandbox.record_mpi(&mpi, 2, &[&program]).1;
    check(&sandbox, "unmarked", &trace);
    node(&sandbox, "firefox.js").env("HOME", sandbox.path("")).arg(WEFT).arg(&trace.path).succeed();
}

#[apply(measuring_test)]
fn a_loop_that_calls_libm_opens_the_users_own_source() {
    let (sandbox, mpi) = (Sandbox::new(), Mpi::open_mpi());
    let program = sandbox.compile_mpi(&mpi, "../../../../examples/plume.c", &["-fopenmp", "-lm"]);
    let (mut command, trace) = sandbox.mpi_recorder(&mpi, 2, &[&program]);
    command.env("OMP_NUM_THREADS", "2").env("OMP_WAIT_POLICY", "passive");
    command.env("OMPI_MCA_mpi_yield_when_idle", "1").succeed();
    check(&sandbox, "plume", &trace);
}

#[test]
fn a_python_program_has_its_lines_files_and_memory() {
    let sandbox = Sandbox::new();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/view/save.py");
    check(&sandbox, "python", &sandbox.record(&["/usr/bin/python3", script]).1);
}

#[test]
fn every_tab_has_the_reports_figures_and_keeps_its_state_in_any_window() {
    let sandbox = Sandbox::new();
    let frozen = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/frozen/format-1/hybrid");
    sandbox.command("cp").args(["-r", frozen, "trace"]).succeed();
    check(&sandbox, "frozen", &Trace { path: sandbox.path("trace") });
}

const NODES: Job =
    Job { ranks: 48, ranks_per_node: 12, steps: 20, delay: Some((5, 2_000_000)), ..Job::RING };

#[test]
fn figures_follow_the_selection_and_the_ranks() {
    let sandbox = Sandbox::new();
    check(&sandbox, "choices", &generated(&sandbox, "trace", NODES));
}

#[test]
fn messages_the_critical_path_and_calls_are_followed_over_a_bad_link() {
    let sandbox = Sandbox::new();
    check(&sandbox, "links", &generated(&sandbox, "trace", NODES));
}

#[test]
fn two_runs_are_compared_in_the_viewer_and_in_a_file() {
    let sandbox = Sandbox::new();
    let a = generated(&sandbox, "a", Job::RING);
    let b = generated(&sandbox, "b", Job { delay: Some((2, 900_000)), ..Job::RING });
    node(&sandbox, "check.js").args(["comparison", WEFT]).args([&a.path, &b.path]).succeed();
}

#[test]
fn stuck_calls_say_whom_they_wait_for() {
    let sandbox = Sandbox::new();
    let path = sandbox.path("trace");
    (0..2).for_each(|rank| write_stuck(&path, rank).unwrap());
    check(&sandbox, "deadlock", &Trace { path });
}

/// It receives from the other of two ranks, from 1 ms until it is killed at 5 s.
fn write_stuck(path: &Path, rank: u32) -> std::io::Result<()> {
    let mut writer = ProcessWriter::create(path, "node", (1 << 23) + rank)?;
    writer.define(Rank { job: 0, rank, size: 2 })?;
    writer.define(Comm::world(CommId(0), rank, 2))?;
    let stream = writer.stream(StreamKind::Thread, (1 << 23) + rank, 0)?;
    let region = writer.region("MPI_Recv", RegionKind::Mpi, Role::PointToPoint)?;
    let channel = writer.channel(stream, (CommId(0), 1 - rank as i32, 7));
    writer.write(stream, 1_000_000, Event::Enter { region })?;
    writer.write(stream, 1_000_000, Event::Receive { channel })?;
    writer.extend(stream, 5_000_000_000);
    writer.cut_short()
}

#[test]
fn a_kernel_leads_to_its_launch_and_is_the_cause_of_a_wait() {
    let sandbox = Sandbox::new();
    let call = |name, ts, dur, id| json!({ "ph": "X", "cat": "cuda_runtime", "name": name, "pid": 9, "tid": 9, "ts": ts, "dur": dur, "args": { "correlation": id } });
    let kernel = |name, ts, dur, id| json!({ "ph": "X", "cat": "kernel", "name": name, "pid": 0, "tid": 7, "ts": ts, "dur": dur, "args": { "correlation": id, "device": 0, "stream": 7 } });
    let events = [
        call("cudaLaunchKernel", 1_000, 10, 1),
        kernel("gemm", 1_015, 900, 1),
        call("cudaDeviceSynchronize", 1_020, 900, 2),
        call("cudaLaunchKernel", 2_000, 10, 3),
        kernel("late", 2_900, 5, 3),
        call("cudaDeviceSynchronize", 2_020, 890, 4),
    ];
    std::fs::write(
        sandbox.path("torch.json"),
        json!({ "schemaVersion": 1, "traceEvents": events }).to_string(),
    )
    .unwrap();
    sandbox.weft(&["import", "-o", "trace", "torch.json"]).succeed();
    check(&sandbox, "device", &Trace { path: sandbox.path("trace") });
}

#[test]
fn a_run_without_mpi_is_balanced_by_thread_and_has_no_factors_of_mpi() {
    let sandbox = Sandbox::new();
    let path = sandbox.path("trace");
    write_threads(&path).unwrap();
    check(&sandbox, "threads", &Trace { path });
}

/// Three threads work for 1, 2 and 4 ms, and then meet.
fn write_threads(path: &Path) -> std::io::Result<()> {
    let mut writer = ProcessWriter::create(path, "node", 1 << 23)?;
    let mut enter = |name, role| {
        writer.region(name, RegionKind::OpenMp, role).map(|region| Event::Enter { region })
    };
    let member = enter("omp implicit task", Role::ImplicitTask)?;
    let barrier = enter("omp implicit barrier", Role::ImplicitBarrier)?;
    for index in 0..3 {
        let stream = writer.stream(StreamKind::Thread, (1 << 23) + index, 0)?;
        let joined = Event::Member { team: 1, index, size: 3 };
        let (met, left) = (1_000_000 << index, (4_000_000, Event::Leave));
        for (time, event) in [(0, member), (0, joined), (met, barrier), left, left] {
            writer.write(stream, time, event)?;
        }
    }
    writer.finish(4_000_000)
}

#[test]
fn names_stay_text_and_a_cut_off_trace_says_so() {
    let sandbox = Sandbox::new();
    check(&sandbox, "markup", &marked_up(&sandbox));
}

#[test]
fn a_first_picture_by_wrong_clocks_gives_way_to_the_right_one() {
    let sandbox = Sandbox::new();
    let clock_errors = ClockErrors { offset_s: 5.0, ..ClockErrors::default() };
    let path = sandbox.path("trace");
    Job { ranks_per_node: 2, steps: 5_000, clock_errors, ..Job::RING }.write(&path).unwrap();
    std::fs::write(path.join("nodes/ballast"), vec![0; 4 << 20]).unwrap();
    check(&sandbox, "clocks", &Trace { path });
}

#[test]
fn a_slow_rank_among_thousands_is_shown_beside_one_that_waits() {
    let sandbox = Sandbox::new();
    let job = Job {
        ranks: 4_096,
        ranks_per_node: 128,
        steps: 4,
        delay: Some((401, 3_000_000)),
        ..Job::RING
    };
    check(&sandbox, "many", &generated(&sandbox, "trace", job));
}

/// Of 300 steps, every 30th is slow in the same call.
#[test]
fn the_typical_case_of_slow_steps_is_a_slow_one() {
    let sandbox = Sandbox::new();
    let path = sandbox.path("trace");
    let mut writer = ProcessWriter::create(&path, "node", 1 << 23).unwrap();
    let stream = writer.stream(StreamKind::Thread, 1 << 23, 0).unwrap();
    let (region, mut now) = (writer.region("solve", RegionKind::User, Role::Code).unwrap(), 0);
    for step in 1..=300 {
        writer.write(stream, now, Event::Enter { region }).unwrap();
        now += if step % 30 == 15 { 50_000_000 } else { 1_000_000 };
        writer.write(stream, now, Event::Leave).unwrap();
    }
    writer.finish(now).unwrap();
    check(&sandbox, "typical", &Trace { path });
}
