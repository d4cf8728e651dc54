//! Traces that have events up to their limit, and totals after it.

use std::fs;

use serde_json::{Value, json};

use super::bounds::{assert_same_counts, steps};
use super::{assert_warns, eventually, size, status};
use crate::support::{Mpi, Run, Sandbox, Trace, calls, sum};

fn json_of(trace: &Trace, line: &str) -> Value {
    serde_json::from_str(&trace.weft(&Vec::from_iter(line.split(' '))).succeed().stdout).unwrap()
}

#[test]
fn counts_cover_the_whole_run_and_waits_the_part_that_has_events() {
    let sandbox = Sandbox::new();
    let (output, trace) = steps(&sandbox, "--max-size 4M", 2, "300");
    let (report, full) = (trace.report(), steps(&sandbox, "", 2, "300").1.report());
    assert_same_counts(&report, &full);
    assert_eq!(calls(&report, "cell"), 2 * 300 * 5000);
    let own = output.stdout.lines().find(|line| line.starts_with("0 ")).unwrap();
    let [uneven_s, window_s] =
        [2, 3].map(|at| own.split(' ').nth(at).unwrap().parse::<f64>().unwrap());
    let found =
        sum(&report, "regions", "inclusive_s", |row| row["rank"] == 0 && row["name"] == "uneven");
    assert!((0.999..1.1).contains(&(found / uneven_s)), "{found} {uneven_s}");
    let [elapsed_s, start_s, from_s] =
        ["elapsed_s", "start_s", "totals_from_s"].map(|key| report[key].as_f64().unwrap());
    assert!((elapsed_s - window_s).abs() < 0.08 && from_s - start_s < 0.7 * elapsed_s, "{from_s}");
    assert_eq!(
        json!([report["complete"], report["profile_only"], report["unmatched_messages"]]),
        json!([false, false, 0])
    );
    assert_warns(&report, &format!("only totals from {from_s:.3} s"));
    assert!(report["by_rank"][1]["waiting_s"].is_null());

    // A report on a time range has only that part, however far the range goes.
    let early = json_of(&trace, "report --json --to 1000");
    assert!((early["elapsed_s"].as_f64().unwrap() - (from_s - start_s)).abs() < 1e-6);
    assert!((20..400).contains(&calls(&early, "step")), "{}", calls(&early, "step"));
    assert_warns(&early, "All figures here are about the time up to then");
    for table in ["waits", "causes", "critical_path"] {
        assert!(report[table] == early[table] && report[table] != json!([]), "{table}");
    }
    assert_eq!(calls(&json_of(&trace, "report --json --step step --steps 3-7"), "step"), 2 * 5);
    assert_same_counts(&json_of(&trace, "report --json --step step"), &full);
    let mut findings = report["findings"].as_array().unwrap().iter();
    let blame = findings.find(|f| f["region"] == "uneven" && f["ranks"] == json!([0])).unwrap();
    assert!(blame["text"].as_str().unwrap().contains("That is of the first"), "{blame}");
    let text = trace.weft(&["report", "--all"]).succeed().stdout;
    assert!(text.contains("Causes of waiting up to") && !text.contains("NaN"), "{text}");

    let prediction = json_of(&trace, "whatif --json --scale uneven=0");
    assert_eq!(prediction["elapsed_s"], early["elapsed_s"]);
    assert!(prediction["predicted_s"].as_f64() < prediction["elapsed_s"].as_f64());
    assert_warns(&prediction, "only totals from");

    let (page, folder) = (sandbox.path("page.html"), sandbox.path("export"));
    trace.weft(&["report", "--html", page.to_str().unwrap()]).succeed();
    assert!(fs::read_to_string(page).unwrap().contains("\"3,000,000\""));
    let export = ["export", "--format", "paraver", "-o", folder.to_str().unwrap()];
    let late = trace.weft(&export).args(["--from", &(from_s + 0.01).to_string()]).finish();
    assert!(late.stderr.contains("only totals from") && !late.status.success(), "{late:?}");
    assert!(trace.weft(&export).succeed().stderr.contains("only totals from"));
    let late = trace.weft(&["report", "--from", &(from_s + 0.01).to_string()]).finish();
    assert!(late.stderr.contains("Ask for an earlier time"), "{late:?}");
    assert!(size(&trace) <= 4 << 20, "{}", size(&trace));

    let mpi = Mpi::open_mpi();
    let mut workers = sandbox.command(&mpi.launcher);
    workers
        .args(["-n", "2", crate::support::WEFT, "report", "--json", "--no-cache"])
        .arg(&trace.path);
    let together = workers.envs(mpi.env.iter().cloned()).succeed().stdout;
    assert_eq!(serde_json::from_str::<Value>(&together).unwrap(), report);
}

/// Waits for `late_hang.c` to stop, checks its status, and again once it has been killed.
fn assert_status(sandbox: &Sandbox, options: &str, case: &str, waits_for: Value, deadlock: Value) {
    let mpi = Mpi::open_mpi();
    let (mut command, trace) =
        sandbox.recorder_with(options, &[&mpi.launcher, "-n", "3", "./late_hang", case]);
    let mut job =
        command.envs(mpi.env.iter().cloned()).env("OMPI_MCA_mpi_yield_when_idle", "1").start();
    job.await_output("stopped 0");
    let output = job.await_output("stopped 1");
    let assert_right = |status: &Value| {
        let [first, second, third] = [0, 1, 2].map(|rank| &status["ranks"][rank]);
        let found = json!([[first["waits_for"], second["waits_for"]], status["deadlock"]]);
        assert_eq!(found, json!([waits_for, deadlock]), "{options} {case}: {status}");
        assert_eq!(json!([third["state"], third["call"]]), json!(["working", null]), "{status}");
    };
    assert_right(&eventually(|| {
        let status = status(&trace);
        let has_settled = |rank: usize| {
            status["ranks"][rank]["call"] == "MPI_Waitall"
                && status["ranks"][rank]["seconds"].as_f64() > Some(2.0)
        };
        if has_settled(0) && has_settled(1) { Ok(status) } else { Err(status.to_string()) }
    }));
    for line in output.lines() {
        // SAFETY: the rank has printed its own id, and hangs.
        unsafe { libc::kill(line.rsplit(' ').next().unwrap().parse().unwrap(), libc::SIGKILL) };
    }
    job.finish();
    assert_right(&status(&trace));
    let report = trace.report();
    assert_eq!(
        report["findings"][0]["kind"] == "hang",
        deadlock != json!([]),
        "{}",
        report["findings"]
    );
    assert_eq!(
        sum(&report, "messages", "count", |_| true),
        f64::from(40 + 2 * u8::from(case == "send") + u8::from(case == "served"))
    );
}

fn build_late_hang() -> Sandbox {
    let sandbox = Sandbox::new();
    let flags = sandbox.weft(&["flags"]).succeed().stdout;
    sandbox.compile_mpi(
        &Mpi::open_mpi(),
        "cluster/late_hang.c",
        &Vec::from_iter(flags.split_whitespace()),
    );
    sandbox
}

#[test]
fn a_deadlock_on_requests_from_long_before_is_found() {
    let sandbox = build_late_hang();
    for (options, case) in
        [("--max-size 4M", "early"), ("--max-size 4M", "receive"), ("--profile-only", "send")]
    {
        assert_status(&sandbox, options, case, json!([[1], [0]]), json!([0, 1]));
    }
}

#[test]
fn what_a_rank_did_long_before_is_not_taken_for_missing() {
    let sandbox = build_late_hang();
    for (options, case) in [("--max-size 4M", "collective"), ("--profile-only", "served")] {
        assert_status(&sandbox, options, case, json!([[2], [0]]), json!([]));
    }
}

#[test]
fn a_deadlock_on_locks_from_long_before_is_found() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile_annotated("gcc", "cluster/late_locks.c", &["-fopenmp"]);
    let (mut command, trace) = sandbox.recorder_with("--max-size 2M", &[&program]);
    let mut job = command.start();
    job.await_output("stopped\nstopped");
    let status = eventually(|| {
        let status = status(&trace);
        if status["deadlock"] == json!([0]) { Ok(status) } else { Err(status.to_string()) }
    });
    assert_warns(&status, "only totals from");
    assert_eq!(status["ranks"][0]["threads"][0]["needs"], "the lock that its thread 1 holds");
    job.signal_group(libc::SIGTERM);
    job.finish();
}
