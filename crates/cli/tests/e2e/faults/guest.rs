//! Living in someone else's process. `recorder.rs` has the plainer cases.

use serde_json::{Value, json};

use super::record;
use crate::support::{Sandbox, calls, sum};

/// The calls of "step", and whether the trace is complete.
fn outcome(options: &str, case: &str) -> (Value, Value) {
    let (_sandbox, _, trace) = record(options, case);
    let report = trace.report();
    (json!([calls(&report, "step"), report["complete"]]), report)
}

#[test]
fn every_way_to_end_keeps_the_events() {
    for case in ["quick", "execs", "main_ends_first", "cancels"] {
        for options in ["", "--profile-only"] {
            let (found, report) = outcome(options, case);
            assert_eq!(found, json!([1000, true]), "{case} {options}: {}", report["warnings"]);
            assert!(case != "execs" || calls(&report, "before") == 200_000);
        }
    }
}

#[test]
fn ten_thousand_threads_live_at_once() {
    // Their buffers alone would reach the default limit on a disk with under 30 GiB free.
    let (found, report) = outcome("--max-size 16G", "crowd");
    assert_eq!(found, json!([10_000, true]), "{}", report["warnings"]);
}

#[test]
fn a_jump_out_of_a_handler_costs_at_most_that_threads_events() {
    let (found, report) = outcome("", "jumps_out");
    assert_eq!((&found[0], calls(&report, "before")), (&json!(1000), 1));
    let warnings = report["warnings"].to_string();
    assert!(found[1] == true || warnings.contains("signal handler"), "{warnings}");
    assert!(!warnings.contains("damaged"), "{warnings}");
}

#[test]
fn a_child_never_writes_into_its_parents_buffers_or_waits_for_its_threads() {
    let (_, report) = outcome("", "forks_in_handler");
    let in_parent = |name: &str| {
        sum(&report, "regions", "calls", |row| row["rank"] == 0 && row["name"] == name)
    };
    assert_eq!([in_parent("step"), in_parent("child")], [1_000_001.0, 0.0]);
    assert!(!report["warnings"].to_string().contains("damaged"), "{}", report["warnings"]);
    assert_eq!(outcome("", "forks_beside_threads").0, json!([1000, true]));
}

#[test]
fn a_fork_handler_may_wait_for_a_thread_that_names_a_region() {
    let (found, report) = outcome("", "fork_handler_waits");
    assert_eq!(found[0], 1000);
    assert!(report["warnings"].to_string().contains("A fork kept"), "{}", report["warnings"]);
}

#[test]
fn a_handler_that_interrupts_malloc_may_record_anything() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile_annotated("gcc", "faults/own_malloc.c", &["-pthread"]);
    let report = sandbox.record(&[&program]).1.report();
    for letter in ["a", "b", "c", "d"] {
        for length in (3..=900).step_by(3) {
            assert_eq!(calls(&report, &letter.repeat(length)), 200, "{length} of {letter}");
        }
    }
}

#[test]
fn the_agent_is_no_child_of_the_program() {
    let buffers = tempfile::tempdir().unwrap();
    let (found, report) = outcome(&format!("--buffers {}", buffers.path().display()), "alone");
    assert_eq!((found, &report["notes"]), (json!([1000, true]), &json!([])));
}
