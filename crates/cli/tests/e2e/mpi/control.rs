//! Pausing, polling, errors and aborting.

use serde_json::Value;

use super::account::matrix;
use crate::support::{Mpi, Output, Run, Sandbox, Trace, calls};

fn on_each_mpi(case: &str, check: impl Fn(Output, &Trace)) {
    for mpi in Mpi::all() {
        eprintln!("{case} on {}", mpi.name);
        let sandbox = Sandbox::new();
        let program = sandbox.compile_mpi(&mpi, "mpi/control.c", &[]);
        let (mut command, trace) = sandbox.mpi_recorder(&mpi, 2, &[&program, case]);
        check(command.finish(), &trace);
    }
}

fn values(events: &[Value], name: &str, key: &str) -> Vec<u64> {
    events
        .iter()
        .filter(|event| event["event"] == name)
        .map(|event| event[key].as_u64().unwrap())
        .collect()
}

#[test]
fn counts_go_on_through_a_pause() {
    on_each_mpi("pause", |_, trace| {
        let events = trace.dump();
        let bytes_outside = |gap: std::ops::Range<u64>| {
            (1..=30).filter(|i| !gap.contains(i)).map(|i| 4 * i).collect::<Vec<_>>()
        };
        assert_eq!(values(&events, "send", "bytes"), bytes_outside(5..10));
        assert_eq!(values(&events, "received", "bytes"), bytes_outside(15..20));
        assert_eq!(values(&events, "gap", "rank"), [0, 1]);
        assert_eq!(values(&events, "missed", "sent"), [5, 0]);
        assert_eq!(values(&events, "missed", "received"), [0, 5]);
        assert_eq!(values(&events, "flush", "rank"), [0, 1]);
    });
}

#[test]
fn a_polling_loop_is_folded_and_still_counted() {
    on_each_mpi("poll", |_, trace| {
        let report = trace.report();
        assert_eq!(
            ["MPI_Test", "MPI_Iprobe", "MPI_Wtime"].map(|f| calls(&report, f)),
            [400_000; 3]
        );
        // Only an interruption of the process breaks the loop.
        assert!(report["events"].as_u64().unwrap() < 60_000, "{}", report["events"]);
    });
}

#[test]
fn a_function_that_runs_between_polls_is_not_in_mpi() {
    on_each_mpi("beside", |_, trace| {
        let report = trace.report();
        let mpi_s = |function: &str| -> f64 {
            let rows = report["call_tree"].as_array().unwrap().iter();
            let rows = rows.filter(|row| row["function"] == function);
            rows.map(|row| row["times"]["mpi_s"].as_f64().unwrap()).sum()
        };
        assert!(
            mpi_s("between_polls") == 0.0 && mpi_s("MPI_Iprobe") > 0.0,
            "{}",
            report["call_tree"]
        );
    });
}

#[test]
fn a_truncated_message_is_still_matched() {
    on_each_mpi("truncate", |output, trace| {
        assert!(output.stdout.contains("errors 1 1 0"), "{output:?}");
        let report = trace.report();
        assert_eq!(matrix(&report), [((0, 1), (3, 84))].into());
        assert_eq!(report["unmatched_messages"], 0);
    });
}

#[test]
fn a_call_that_ends_a_task_or_a_region_is_the_programs() {
    for mpi in Mpi::all() {
        let sandbox = Sandbox::new();
        let program = sandbox.compile_mpi(&mpi, "mpi/last_calls.c", &["-O2", "-fopenmp"]);
        let report = sandbox.record_mpi(&mpi, 2, &[&program]).1.report();
        assert_eq!(matrix(&report), [((0, 1), (5, 80))].into(), "{}", mpi.name);
        assert_eq!((calls(&report, "MPI_Barrier"), &report["unmatched_messages"]), (10, &0.into()));
        let sites = report["mpi_sites"].as_array().unwrap();
        let send = sites.iter().find(|site| site["name"] == "MPI_Send").unwrap();
        assert!(send["site"].as_str().unwrap().contains("last_calls.c:1"), "{send}");
    }
}

#[test]
fn an_abort_names_its_rank() {
    on_each_mpi("abort", |output, trace| {
        assert!(!output.status.success());
        let report = trace.report();
        let warnings = report["warnings"].as_array().unwrap().iter().filter_map(Value::as_str);
        let about: Vec<_> = warnings.filter(|warning| warning.contains("MPI_Abort")).collect();
        assert!(
            about.len() == 1
                && about[0].to_lowercase().contains("rank 1")
                && about[0].contains("code 7"),
            "{about:?}"
        );
        assert_eq!(report["complete"], false);
    });
}
