//! The recorder's core and `weft.h`, in programs that treat it badly.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Run, Sandbox, Trace, calls, measuring_test, sum};

fn build(sandbox: &Sandbox) -> String {
    sandbox.compile_annotated("gcc", "annotated.c", &["-pthread"])
}

/// Records a case of `annotated.c`, whose output and status must be what they are without weft.
fn record(case: &str) -> (Sandbox, Trace) {
    let sandbox = Sandbox::new();
    let program = build(&sandbox);
    let alone = sandbox.command(&program).arg(case).finish();
    let (mut command, trace) = sandbox.recorder(&[&program, case]);
    let traced = command.finish();
    assert_eq!((traced.status, &traced.stdout), (alone.status, &alone.stdout), "{traced:?}");
    assert_ne!(alone.status.code(), Some(9), "{alone:?}");
    (sandbox, trace)
}

fn check(trace: &Trace) -> Value {
    serde_json::from_str(&trace.weft(&["check", "--json"]).finish().stdout).unwrap()
}

#[apply(measuring_test)]
fn regions_have_the_times_that_the_program_measured() {
    let sandbox = Sandbox::new();
    let program = build(&sandbox);
    for clock in ["", "monotonic"] {
        let (mut command, trace) = sandbox.recorder(&[&program, "timed"]);
        let output = command.env("WEFT_CLOCK", clock).succeed().stdout;
        let bounds: Vec<f64> =
            output.split_whitespace().map(|word| word.parse().unwrap()).collect();
        let seconds = sum(&trace.report(), "regions", "inclusive_s", |row| row["name"] == "sleep");
        assert!(
            bounds[0] * 0.999 <= seconds && seconds <= bounds[1] * 1.001,
            "{seconds} {bounds:?}"
        );
        // The program sleeps before its first event too, and that is part of the run.
        assert!(trace.report()["elapsed_s"].as_f64().unwrap() >= seconds + 0.049);
    }
}

#[test]
fn counters_keep_their_exact_values() {
    let (_sandbox, trace) = record("counters");
    let values: Vec<_> = trace.dump().iter().map(|event| event["value"].clone()).collect();
    let expected = json!([i64::MIN, i64::MAX, u64::MAX, 0.25, 1e-300, "-Infinity", "NaN"]);
    assert_eq!(Value::from(values), expected);
    let report = trace.report();
    let row =
        report["counters"].as_array().unwrap().iter().find(|row| row["name"] == "signed").unwrap();
    let found = ["unit", "group", "samples", "min", "max", "last"].map(|key| row[key].clone());
    assert_eq!(json!(found), json!(["cells", "mesh", 2, i64::MIN, i64::MAX, i64::MAX]));
}

#[test]
fn memory_does_not_grow_with_events_or_ended_threads() {
    let sandbox = Sandbox::new();
    let (output, trace) = sandbox.record(&[&build(&sandbox), "memory"]);
    let grown: Vec<u64> =
        output.stdout.split_whitespace().map(|kib| kib.parse().unwrap()).collect();
    assert!(grown[0] <= 1024 && grown[1] <= 1024, "{grown:?} KiB");
    let report = trace.report();
    assert_eq!((calls(&report, "step"), &report["complete"]), (6_002_000, &true.into()));
    let node = fs::read_dir(trace.path.join("nodes")).unwrap().next().unwrap().unwrap();
    assert_eq!(fs::read_dir(node.path()).unwrap().count(), 2);
}

#[test]
fn unbalanced_regions_are_mended_and_named() {
    let (_sandbox, trace) = record("unbalanced");
    let problems = check(&trace)["problems"].to_string();
    for problem in
        ["'stray' was left out of order", "'inner' was still open", "'forgotten' was never left"]
    {
        assert!(problems.contains(problem), "{problems}");
    }
    let report = trace.report();
    assert_eq!(
        ["outer", "inner", "forgotten", "stray"].map(|name| calls(&report, name)),
        [1, 1, 1, 0]
    );
    assert!(report["warnings"].to_string().contains("stray"));
}

#[test]
fn nesting_past_the_limit_is_reported() {
    let (_sandbox, trace) = record("deep");
    let report = trace.report();
    assert_eq!((calls(&report, "level"), calls(&report, "after")), (4096, 1));
    assert!(report["warnings"].to_string().contains("deeper than 4096"));
}

#[test]
fn a_forked_child_is_a_process_of_its_own() {
    let (_sandbox, trace) = record("fork");
    let report = trace.report();
    let on = |rank: u64, name: &str| {
        sum(&report, "regions", "calls", |row| row["rank"] == rank && row["name"] == name)
    };
    assert_eq!(
        [on(0, "step"), on(1, "step"), on(0, "outer"), on(1, "outer")],
        [30.0, 200_000.0, 1.0, 0.0]
    );
    assert_eq!(check(&trace)["problems"], json!([]));
}

#[test]
fn closed_descriptors_a_new_directory_and_late_calls_lose_nothing() {
    let (sandbox, trace) = record("hostile");
    assert_eq!(fs::read(sandbox.path("own")).unwrap(), b"");
    let report = trace.report();
    assert_eq!(
        ["step", "constructor", "destructor"].map(|name| calls(&report, name)),
        [400_000, 1, 1]
    );
    assert_eq!(report["complete"], true);
}

#[test]
fn signal_handlers_that_record_never_corrupt_the_stream() {
    let (_sandbox, trace) = record("signals");
    assert_eq!(calls(&trace.report(), "step"), 2_000_000);
    let problems = check(&trace)["problems"].clone();
    assert!(
        problems.as_array().unwrap().iter().all(|p| p.to_string().contains("signal handlers")),
        "{problems}"
    );
}

#[test]
fn a_file_size_limit_costs_events_but_neither_counts_nor_the_program() {
    let (_sandbox, trace) = record("limited");
    let report = trace.report();
    assert_eq!(calls(&report, "step"), 2_000_000);
    assert_eq!(report["complete"], false);
    assert!(report["warnings"].to_string().contains("ulimit -f"), "{}", report["warnings"]);
}

#[test]
fn what_is_no_trace_is_refused_with_a_remedy() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("future")).unwrap();
    fs::write(sandbox.path("future/weft-trace"), "weft trace format 999\n").unwrap();
    for command in ["dump", "check", "report"] {
        for (path, cause) in
            [("/usr", "not a weft trace"), ("absent", "does not exist"), ("future", "newer weft")]
        {
            let output = sandbox.weft(&[command, path]).finish();
            assert!(output.status.code() == Some(1) && output.stderr.contains(cause), "{output:?}");
        }
    }
}
