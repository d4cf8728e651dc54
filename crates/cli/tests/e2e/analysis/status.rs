//! Jobs that hang, looked at while they run and after they are killed.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{build, json};
use crate::support::{Mpi, Run, Sandbox, Trace};

/// The status once every rank has been where it is for a while, and the trace of the killed job.
fn hang(sandbox: &Sandbox, mpi: &Mpi, program: &str, how: &str) -> (Value, Trace) {
    let (mut command, trace) = sandbox.mpi_recorder(mpi, 3, &[program, how]);
    let mut job = command.start();
    job.await_output("started");
    let start = Instant::now();
    loop {
        let status = json(&trace, &["status"]);
        if status["ranks"].as_array().unwrap().iter().all(|row| row["seconds"].as_f64() > Some(1.2))
        {
            job.signal(libc::SIGTERM);
            job.finish();
            return (status, trace);
        }
        assert!(start.elapsed() < Duration::from_secs(60), "{status}");
        std::thread::sleep(Duration::from_millis(300));
    }
}

#[test]
fn a_deadlock_is_found_live_and_afterwards() {
    let cases = [("receive", "MPI_Recv", 22), ("send", "MPI_Send", 24), ("poll", "MPI_Test", 28)];
    for ((how, call, line), mpi) in cases.into_iter().zip(Mpi::all().iter().cycle()) {
        let sandbox = Sandbox::new();
        let (live, trace) = hang(&sandbox, mpi, &build(&sandbox, mpi, "hang", &[]), how);
        assert_eq!(
            json!([live["state"], live["deadlock"], live["stuck"]]),
            json!(["running", [0, 1], [0, 1, 2]]),
            "{live}"
        );
        let first = &live["ranks"][0];
        assert_eq!(
            json!([first["call"], first["site"], first["waits_for"]]),
            json!([call, format!("hang.c:{line}"), [1]])
        );
        if how != "poll" {
            assert_eq!(json(&trace, &["status"])["deadlock"], json!([0, 1]));
            assert_eq!(trace.report()["findings"][0]["kind"], "hang");
        }
    }
}

#[test]
fn a_slow_rank_is_missing_from_the_barrier_but_is_no_deadlock() {
    let (sandbox, mpi) = (Sandbox::new(), Mpi::mpich());
    let (live, trace) = hang(&sandbox, &mpi, &build(&sandbox, &mpi, "hang", &[]), "slow");
    let [waiter, slow] = [0, 1].map(|rank| &live["ranks"][rank]);
    assert_eq!(
        json!([live["deadlock"], waiter["waits_for"], slow["state"]]),
        json!([[], [1], "working"])
    );
    let text = trace.weft(&["status"]).succeed().stdout;
    for words in [
        "ranks 0, 2: in MPI_Barrier (hang.c:32)",
        "rank 1, missing from this collective",
        "no deadlock",
    ] {
        assert!(text.contains(words), "{text}");
    }
}

#[test]
fn the_last_of_many_requests_may_end_a_wait() {
    let (sandbox, mpi) = (Sandbox::new(), Mpi::mpich());
    let program = build(&sandbox, &mpi, "many_requests", &[]);
    for (how, stuck) in [("busy", &[][..]), ("busy, polled", &[]), ("stuck", &[0, 1, 2])] {
        let (live, _) = hang(&sandbox, &mpi, &program, how);
        assert_eq!(live["stuck"], json!(stuck), "{how}: {live}");
        assert_eq!(live["ranks"][0]["state"], "waiting", "{how}: {live}");
    }
}
