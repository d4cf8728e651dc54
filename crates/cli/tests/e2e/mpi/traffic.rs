//! Messages, communicators, collectives, one-sided calls and I/O, from C.

use super::account::{self, check};
use crate::support::{Mpi, Run, Sandbox};

#[test]
fn every_kind_of_message_is_counted_and_matched() {
    Mpi::all().iter().for_each(|mpi| check(mpi, "messages.c", &[], 2));
}

#[test]
fn messages_match_on_every_kind_of_communicator() {
    Mpi::all().iter().for_each(|mpi| check(mpi, "communicators.c", &[], 4));
}

#[test]
fn collectives_one_sided_calls_and_io_have_their_bytes() {
    Mpi::all().iter().for_each(|mpi| check(mpi, "collectives.c", &[], 3));
}

#[test]
fn threads_send_at_once_and_complete_each_others_requests() {
    Mpi::all().iter().for_each(|mpi| check(mpi, "threads.c", &["-pthread"], 2));
}

/// For what some installations cannot do even without weft. One of the matrix must be able to.
fn check_where_possible(source: &str, launched: usize, ranks: usize) {
    let mut checked = 0;
    for mpi in Mpi::all() {
        let sandbox = Sandbox::new();
        let program = sandbox.compile_mpi(&mpi, &format!("mpi/{source}"), &[]);
        let mut untraced = sandbox.command("timeout");
        untraced.args(["10", &mpi.launcher, "-n", &launched.to_string(), &program]);
        let untraced = untraced.envs(mpi.env.iter().cloned()).finish();
        if !untraced.status.success() || untraced.stdout.starts_with("no ") {
            // Past the test harness's capture, so that it shows in a green run.
            let notice = format!("skipped: {} cannot run {source} even untraced\n", mpi.name);
            std::io::Write::write_all(&mut std::io::stderr(), notice.as_bytes()).unwrap();
            continue;
        }
        let (_, trace) = sandbox.record_mpi(&mpi, launched, &[&program]);
        account::compare(&sandbox, &trace, source, ranks);
        checked += 1;
    }
    assert!(checked > 0 || std::env::var_os("WEFT_TEST_MATRIX").is_none());
}

#[test]
fn a_program_may_use_sessions_alone() {
    check_where_possible("sessions.c", 2, 2);
}

#[test]
fn spawned_ranks_follow_their_parents() {
    check_where_possible("spawn.c", 1, 3);
}

#[test]
fn two_programs_may_share_a_job() {
    for mpi in Mpi::all() {
        let sandbox = Sandbox::new();
        let first = sandbox.compile_mpi(&mpi, "mpi/threads.c", &["-pthread"]);
        std::fs::rename(sandbox.path(first), sandbox.path("first")).unwrap();
        let second = sandbox.compile_mpi(&mpi, "mpi/threads.c", &["-pthread", "-O0"]);
        let (_, trace) = sandbox.record_mpi(&mpi, 1, &["./first", ":", "-n", "1", &second]);
        account::compare(&sandbox, &trace, "threads.c", 2);
    }
}

#[test]
fn jobs_of_one_script_keep_apart() {
    for mpi in Mpi::all() {
        let sandbox = Sandbox::new();
        let program = sandbox.compile_mpi(&mpi, "mpi/control.c", &[]);
        let job = format!("{} -n 2 {program} backlog", mpi.launcher);
        let (mut command, trace) = sandbox.recorder(&["sh", "-c", &format!("{job} && {job}")]);
        command.envs(mpi.env.iter().cloned()).succeed();
        let report = trace.report();
        assert_eq!(account::matrix(&report), [((0, 1), (501, 2004)), ((2, 3), (501, 2004))].into());
        assert_eq!(report["unmatched_messages"], 0);

        let warning = report["warnings"][0].as_str().unwrap();
        let (said, limits) = warning.trim_end_matches('.').split_once(", add ").unwrap();
        // Either may have taken twice as long as the other.
        let [main, other] = if said.ends_with("0-1") { [2, 0] } else { [0, 2] };
        let words = format!("leave out 1 other. For control on ranks {other}-{}", other + 1);
        assert!(said.ends_with(&words), "{warning}");
        let words = Vec::from_iter(["report", "--json"].into_iter().chain(limits.split(' ')));
        let limited = serde_json::from_str(&trace.weft(&words).succeed().stdout).unwrap();
        for (report, first) in [(report, main), (limited, other)] {
            let figure = |value: &serde_json::Value| value.as_f64().unwrap();
            let rows = [first, first + 1].map(|rank| &report["by_rank"][rank]);
            let work = rows.map(|row| figure(&row["useful_s"]) + figure(&row["off_cpu_s"]));
            let truth = work[0].midpoint(work[1]) / figure(&report["elapsed_s"]);
            let found = figure(&report["efficiency"]["parallel"]);
            assert!((found - truth).abs() < 1e-6 && truth > 0.0, "{found} {truth}");
            assert_eq!(report["threads_in_window"], 2);
        }
    }
}
