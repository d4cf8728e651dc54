//! `--max-size`, `--profile-only` and `--ranks`.

use serde_json::{Value, json};

use super::{assert_warns, build_steps, size, sizes, status};
use crate::support::{Mpi, Output, Run, Sandbox, Trace, calls, sum};

fn record(sandbox: &Sandbox, options: &str, line: &str) -> (Output, Trace) {
    let (mut command, trace) = sandbox.recorder_with(options, &Vec::from_iter(line.split(' ')));
    (command.env("OMPI_MCA_mpi_yield_when_idle", "1").finish(), trace)
}

/// Records `steps.c`.
pub fn steps(sandbox: &Sandbox, options: &str, ranks: u32, arguments: &str) -> (Output, Trace) {
    let mpi = Mpi::open_mpi();
    if !sandbox.path("steps").exists() {
        build_steps(sandbox, &mpi);
    }
    let (output, trace) =
        record(sandbox, options, &format!("{} -n {ranks} ./steps {arguments}", mpi.launcher));
    assert_eq!(output.status.success(), !arguments.contains("kill"), "{output:?}");
    (output, trace)
}

/// Compares two reports on `steps.c`.
pub fn assert_same_counts(totals: &Value, full: &Value) {
    let columns = |report: &Value, table: &str, keys: &[&str]| {
        let rows = report[table].as_array().unwrap().iter().filter(|row| row["name"] != "MPI_Test");
        let mut rows = Vec::from_iter(
            rows.map(|row| json!(Vec::from_iter(keys.iter().map(|key| &row[key]))).to_string()),
        );
        rows.sort();
        rows
    };
    for (table, keys) in [
        ("regions", &["rank", "name", "calls"][..]),
        ("call_paths", &["name", "depth", "calls"]),
        ("mpi_sites", &["name", "site", "calls", "bytes"]),
        ("messages", &["from", "to", "count", "bytes"]),
        ("message_sizes", &["min_bytes", "count", "bytes"]),
        ("counters", &["rank", "name", "samples", "min", "max", "last"]),
    ] {
        assert_eq!(columns(totals, table, keys), columns(full, table, keys), "{table}");
    }
}

/// The least and the greatest step of which a rank has any event in the report.
fn steps_seen(report: &Value, rank: usize) -> [i64; 2] {
    let rows = report["counters"].as_array().unwrap();
    let row = rows.iter().find(|row| row["name"] == "step" && row["rank"] == rank).unwrap();
    ["min", "max"].map(|key| row[key].as_i64().unwrap() + 5)
}

fn assert_rank_0_is_blamed(report: &Value) {
    let findings = report["findings"].as_array().unwrap();
    let blames = |f: &Value| f["region"] == "uneven" && f["ranks"] == json!([0]);
    assert!(findings.iter().any(blames), "{findings:?}");
}

#[test]
fn a_size_limit_keeps_the_start_or_the_end_and_ranks_are_compared_over_the_same_time() {
    let sandbox = Sandbox::new();
    for (keep, arguments) in [("start", "200"), ("latest", "200"), ("latest", "200 kill")] {
        let (_, trace) = steps(&sandbox, &format!("--max-size 4M --keep {keep}"), 2, arguments);
        assert!((2 << 20..=4 << 20).contains(&size(&trace)), "{keep}: {}", size(&trace));
        let report = trace.report();
        let [[first, last], other] = [0, 1].map(|rank| steps_seen(&report, rank));
        assert!(first.abs_diff(other[0]) <= 1 && last.abs_diff(other[1]) <= 1, "{other:?}");
        assert_eq!((first == 0, last == 199), (keep == "start", keep == "latest"));
        assert!(last - first > 20, "{first} to {last}");
        assert_eq!(
            (&report["complete"], &report["unmatched_messages"]),
            (&json!(false), &json!(0))
        );
        assert_warns(&report, "--max-size");
        assert!(!report["warnings"].to_string().contains("damaged"), "{}", report["warnings"]);
        if arguments == "200" {
            assert_rank_0_is_blamed(&report);
        }
    }
    let (_, trace) = steps(&sandbox, "--max-size 4M --keep latest", 2, "20");
    assert_eq!((calls(&trace.report(), "step"), &trace.report()["complete"]), (40, &json!(true)));
}

#[test]
fn a_size_limit_holds_for_many_threads() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile_annotated("gcc", "annotated.c", &["-pthread"]);
    for keep in ["start", "latest"] {
        let options = format!("--sample 0 --max-size 2M --keep {keep}");
        let (output, trace) = record(&sandbox, &options, &format!("{program} crowd"));
        assert!(output.status.success() && size(&trace) <= 2 << 20, "{}", size(&trace));
        let warnings = trace.report()["warnings"].to_string();
        assert!(warnings.contains("--max-size") && !warnings.contains("damaged"), "{warnings}");
    }
}

#[test]
fn totals_equal_those_of_a_full_trace_and_take_the_same_space_for_a_longer_run() {
    let sandbox = Sandbox::new();
    let (output, trace) = steps(&sandbox, "--profile-only", 2, "150");
    let (totals, full) = (trace.report(), steps(&sandbox, "", 2, "150").1.report());
    assert_same_counts(&totals, &full);

    let own = output.stdout.lines().find(|line| line.starts_with("0 ")).unwrap().split(' ');
    let [uneven_s, window_s] = Vec::from_iter(own.skip(2).map(|n| n.parse::<f64>().unwrap()))[..]
    else {
        panic!("{output:?}")
    };
    let on = |rank: u32, name: &str| {
        sum(&totals, "regions", "inclusive_s", |row| row["rank"] == rank && row["name"] == name)
    };
    assert!((0.999..1.1).contains(&(on(0, "uneven") / uneven_s)), "{uneven_s}");
    let elapsed_s = totals["elapsed_s"].as_f64().unwrap();
    assert!((elapsed_s - window_s).abs() < 0.08, "{elapsed_s} {window_s}");
    // Rank 1 waits for as long as rank 0 works.
    assert!(on(1, "MPI_Send") + on(1, "MPI_Test") + on(1, "MPI_Barrier") > 0.5 * uneven_s);
    assert!(sum(&totals, "samples", "seconds", |row| row["function"] == "grind") > 0.05);
    assert_rank_0_is_blamed(&totals);

    let unknown = ["waits", "causes", "critical_path"].map(|key| &totals[key]);
    assert_eq!(json!([unknown, totals["efficiency"]["transfer"]]), json!([[[], [], []], null]));
    assert_eq!(json!([totals["complete"], totals["profile_only"]]), json!([true, true]));
    assert_eq!(totals["warnings"].as_array().unwrap().len(), 1, "{}", totals["warnings"]);
    assert!(!trace.weft(&["report", "--all"]).succeed().stdout.contains("NaN"));
    for line in ["whatif --ideal-network", "report --from 0.1", "export --format perfetto -o x"] {
        let refused = trace.weft(&Vec::from_iter(line.split(' '))).finish();
        assert!(refused.stderr.contains("has only totals"), "{refused:?}");
    }

    let bytes = |steps_taken| {
        let (_, trace) = steps(&sandbox, "--profile-only --sample 0", 2, steps_taken);
        trace.report()["recorder"]["event_bytes"].as_f64().unwrap()
    };
    assert!(bytes("300") < 1.25 * bytes("30"));
}

#[test]
fn totals_compare_a_rank_with_those_of_its_own_job() {
    let (sandbox, mpi) = (Sandbox::new(), Mpi::open_mpi());
    build_steps(&sandbox, &mpi);
    let script = format!("{0} -n 2 ./steps 150 && {0} -n 3 ./steps 2", mpi.launcher);
    let (mut command, trace) = sandbox.recorder_with("--profile-only", &["sh", "-c", &script]);
    command.env("OMPI_MCA_mpi_yield_when_idle", "1").succeed();
    let report = trace.report();
    let rows = report["by_rank"].as_array().unwrap();
    let counted = Vec::from_iter(rows.iter().map(|row| &row["is_in_window"]));
    assert_eq!(counted, [true, true, false, false, false]);
    assert_rank_0_is_blamed(&report);
    let [slow, quick] = [0, 1].map(|rank| rows[rank]["outside_mpi_s"].as_f64().unwrap());
    let words = format!("works {:.1}x as long as the mean", slow / slow.midpoint(quick));
    assert!(report["findings"].to_string().contains(&words), "{words}: {}", report["findings"]);
}

#[test]
fn totals_survive_a_kill_and_show_where_it_struck() {
    let sandbox = Sandbox::new();
    let (_, trace) = steps(&sandbox, "--profile-only", 2, "60 kill");
    let report = trace.report();
    assert_eq!((calls(&report, "cell"), &report["complete"]), (600_000, &json!(false)));
    assert_eq!(sum(&report, "messages", "count", |_| true), 120.0);
    let status = status(&trace);
    assert_eq!(json!([status["ranks"][0]["call"], status["deadlock"]]), json!(["MPI_Barrier", []]));
}

#[test]
fn totals_that_outgrow_their_space_keep_the_greatest_and_say_so() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile_annotated("gcc", "annotated.c", &["-pthread"]);
    let (_, trace) = record(&sandbox, "--profile-only --sample 0", &format!("{program} paths"));
    let report = trace.report();
    assert!(size(&trace) < 300 << 10);
    assert_eq!([calls(&report, "outer"), calls(&report, "step")], [1, 400_000]);
    assert_warns(&report, "outgrew their space");
}

#[test]
fn chosen_ranks_are_reported_without_blaming_what_is_missing() {
    let sandbox = Sandbox::new();
    let (output, trace) = steps(&sandbox, "--ranks 1-9:2", 4, "30");
    assert_eq!(output.stdout.lines().count(), 4);
    let report = trace.report();
    let ranks = Vec::from_iter(report["by_rank"].as_array().unwrap().iter().map(|r| &r["rank"]));
    assert_eq!(json!([ranks, report["complete"]]), json!([[1, 3], true]), "{}", report["warnings"]);
    assert_eq!((calls(&report, "step"), &report["unmatched_messages"]), (60, &json!(0)));
    assert_eq!(sum(&report, "messages", "count", |row| row["from"] == 3 && row["to"] == 0), 15.0);
    assert_warns(&report, "Only 2 of the job's 4 ranks were recorded (--ranks 1-9:2)");
    let findings = report["findings"].to_string();
    assert!(!findings.contains("slow_transfers") && !findings.contains("polling"), "{findings}");
    // On a busy machine, the launcher runs long enough to leave two files too.
    assert!([4, 6].contains(&sizes(&trace.path.join("nodes")).len()));

    let (output, _) = steps(&sandbox, "--ranks 7", 2, "1");
    assert!(output.stderr.contains("any of --ranks 7"), "{output:?}");
}
