//! The page in Chromium. The steps are in `crates/view/browser/check.js`.

use weft_synthetic::Job;

use super::marked_up;
use crate::support::{Mpi, Run, Sandbox, Trace, WEFT};

fn check(sandbox: &Sandbox, case: &str, trace: &Trace) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../view/browser/check.js");
    sandbox.command("node").args([script, case, WEFT]).arg(&trace.path).succeed();
}

#[test]
fn a_user_follows_a_finding_zooms_searches_selects_and_reloads() {
    let (sandbox, mpi) = (Sandbox::new(), Mpi::open_mpi());
    let flags = sandbox.weft(&["flags"]).succeed().stdout;
    let flags: Vec<_> = flags.split_whitespace().collect();
    let program = sandbox.compile_mpi(&mpi, "view/uneven.c", &flags);
    check(&sandbox, "mpi", &sandbox.record_mpi(&mpi, 2, &[&program]).1);
}

#[test]
fn names_stay_text_and_a_cut_off_trace_says_so() {
    let sandbox = Sandbox::new();
    check(&sandbox, "markup", &marked_up(&sandbox));
}

#[test]
fn a_slow_rank_among_hundreds_is_shown_beside_one_that_waits() {
    let sandbox = Sandbox::new();
    let job = Job {
        ranks: 600,
        ranks_per_node: 100,
        steps: 4,
        delay: Some((401, 3_000_000)),
        ..Job::RING
    };
    let path = sandbox.path("trace");
    job.write(&path).unwrap();
    check(&sandbox, "many", &Trace { path });
}
