//! `weft run --counters` and `weft list counters`.

use serde_json::Value;

use super::{assert_within, launcher, printed, recorder};
use crate::support::{Mpi, Run, Sandbox, WEFT, sum};

fn counted(report: &Value, region: &str, counter: &str) -> f64 {
    let rows = report["place_counts"].as_array().unwrap().iter();
    rows.filter(|row| row["region"] == region)
        .map(|row| row["counts"][counter].as_f64().unwrap())
        .sum()
}

#[test]
fn planted_faults_switches_and_time_are_counted_within_one_percent() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile_annotated("gcc", "inside/planted.c", &[]);
    for allowed in [true, false] {
        let options =
            ["--counters", "page-faults, Context-Switches,perf::TASK-CLOCK,major-faults,memory"];
        let (mut command, trace) = recorder(&sandbox, allowed, &options, &[&program]);
        let truth = printed(&command.succeed());
        let report = trace.report();
        for (region, counter) in
            [("fault", "page-faults"), ("doze", "Context-Switches"), ("burn", "perf::TASK-CLOCK")]
        {
            assert_within(0.01, counted(&report, region, counter), truth[region], counter);
        }
        assert_eq!(counted(&report, "fault", "major-faults"), 0.0);
        let most = |name: &str| sum(&report, "counters", "max", |row| row["name"] == name);
        assert_within(0.05, most("page-faults"), truth["fault"], "all faults");
        assert!(most("memory") > truth["fault"] * 4096.0);
    }
}

#[test]
fn what_is_counted_in_a_pause_goes_to_no_region() {
    let (sandbox, mpi) = (Sandbox::new(), Mpi::open_mpi());
    let flags = sandbox.weft(&["flags", "vt"]).succeed().stdout;
    let program =
        sandbox.compile_mpi(&mpi, "inside/paused.c", &Vec::from_iter(flags.split_whitespace()));
    let words = [mpi.launcher.as_str(), "-n", "1", &program];
    let (mut command, trace) = recorder(&sandbox, true, &["--counters", "page-faults"], &words);
    let (truth, report) = (printed(&command.succeed())["recorded"], trace.report());
    for region in ["weft", "vt", "mpi"] {
        assert_within(0.01, counted(&report, region, "page-faults"), truth, region);
    }
}

#[test]
fn a_program_without_events_gets_totals_and_samples_on_a_counter() {
    let sandbox = Sandbox::new();
    let plain = sandbox.compile("gcc", "inside/split.c", &["-pthread"]);
    let (mut command, trace) =
        recorder(&sandbox, true, &["--sample", "0", "--counters", "task-clock"], &[&plain, "2"]);
    let truth: f64 = printed(&command.succeed()).values().sum();
    assert_within(
        0.03,
        sum(&trace.report(), "counters", "last", |_| true) / 1e9,
        truth,
        "CPU time",
    );

    let program = sandbox.compile_annotated("gcc", "inside/planted.c", &[]);
    let (mut command, trace) =
        recorder(&sandbox, true, &["--sample-on", "page-faults@100"], &[&program]);
    let output = command.succeed();
    let report = trace.report();
    if report["warnings"].to_string().contains("Cannot sample") {
        return crate::support::skip(format!("sampling on a counter: {}", report["warnings"]));
    }
    let faults = sum(&report, "counter_samples", "count", |row| row["function"] == "fault");
    assert_within(0.02, faults, printed(&output)["fault"], "sampled faults");
}

#[test]
fn a_counter_that_cannot_be_had_gets_its_reason_and_the_run_goes_on() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile_annotated("gcc", "inside/planted.c", &[]);
    let options = ["--counters", "page-fualts,cpu-migrations,PAPI_CA_SNP,faults"];
    let (mut command, trace) = recorder(&sandbox, false, &options, &[&program]);
    let (stderr, report) = (command.succeed().stderr, trace.report());
    for said in [stderr, report["warnings"].to_string()] {
        assert!(
            said.contains("page-fualts: there is no such counter. The nearest: page-faults"),
            "{said}"
        );
        assert!(
            said.contains("cpu-migrations: perf_event") && said.contains("count PAPI_CA_SNP: "),
            "{said}"
        );
    }
    let names: Vec<_> =
        report["counters"].as_array().unwrap().iter().map(|row| &row["name"]).collect();
    assert_eq!(names, ["faults"]);

    for options in [
        ["--sample", "50000"],
        ["--sample", "fast"],
        ["--sample-on", "cycles"],
        ["--sample-on", "cycles@0"],
        ["--sample-on", "memory@10"],
    ] {
        let output = recorder(&sandbox, true, &options, &[&program]).0.finish();
        assert!(!output.status.success() && output.stderr.contains(options[0]), "{output:?}");
    }
}

#[test]
fn the_list_says_what_opens_and_why_the_rest_does_not() {
    let sandbox = Sandbox::new();
    let list = |args: &[&str]| {
        launcher(&sandbox, false).args([WEFT, "list", "counters"]).args(args).succeed().stdout
    };
    let json: Value = serde_json::from_str(&list(&["--json"])).unwrap();
    let rows = json["counters"].as_array().unwrap();
    let open: Vec<_> =
        rows.iter().filter(|row| row["available"] == true).map(|row| &row["name"]).collect();
    let expected = [
        "task-clock",
        "cpu-clock",
        "page-faults",
        "minor-faults",
        "major-faults",
        "context-switches",
        "memory",
    ];
    assert_eq!(open, expected);
    assert!(rows.iter().all(|row| row["reason"].is_string() != row["available"]));
    let text = list(&["MIGRAT"]);
    assert!(
        text.contains("Not available, as perf_event") && !text.contains("page-faults"),
        "{text}"
    );
}
