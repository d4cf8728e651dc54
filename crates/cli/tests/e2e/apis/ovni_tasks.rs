//! What the analysis makes of a task runtime's tasks and pauses, on made-up events.

use super::ovni_script::{Thread, write_and_import};
use super::{problems, rows};
use crate::support::{Run, Sandbox, Trace};

const MS: u64 = 1_000_000;

/// The main thread sleeps while a worker runs one task three times, and then looks for more.
fn three_runs(sandbox: &Sandbox) -> Trace {
    let (mut main, mut worker) = (Thread::new(100), Thread::new(101));
    main.event("OHx", &[0, -1, 0, 0], 10).task_type("VYc", 1, "again").event("VTc", &[1, 1], 10);
    main.events("OHp", 1001 * MS).events("OHr OHe", 10);
    worker.clock += 100;
    worker.event("OHx", &[1, -1, 0, 0], 10);
    for length in [100, 200, 300] {
        worker.event("VTx", &[1, 0], length * MS).event("VTe", &[1, 0], 10);
    }
    worker.events("VSh", 400 * MS).events("VSf OHe", 10);
    let trace = write_and_import(sandbox, "runs", &[main, worker]);
    assert_eq!(problems(&trace), [""; 0]);
    trace
}

#[test]
fn a_task_that_is_submitted_again_counts_for_each_run() {
    let sandbox = Sandbox::new();
    let report = three_runs(&sandbox).report();
    let [task] = rows(&report, "tasks") else { panic!("{}", report["tasks"]) };
    let figures = ["count", "work_s", "min_s", "max_s"].map(|key| task[key].as_f64().unwrap());
    assert_eq!((figures, &task["function"]), ([3.0, 0.6, 0.1, 0.3], &"again".into()));
}

#[test]
fn nothing_is_ruled_out_while_the_main_thread_is_paused() {
    let sandbox = Sandbox::new();
    let trace = three_runs(&sandbox);
    let report = trace.report();
    let longest = &report["critical_path"][0];
    assert_eq!((&longest["region"], &longest["seconds"]), (&"(paused)".into(), &1.001.into()));
    let finding = report["findings"][0]["text"].as_str().unwrap();
    assert!(finding.contains("paused for 100%") && !finding.contains("no single"), "{finding}");
    let answer = trace.weft(&["whatif", "--scale", "again=0.5"]).succeed().stdout;
    assert!(answer.contains("paused for 100%") && !answer.contains("elsewhere"), "{answer}");
}
