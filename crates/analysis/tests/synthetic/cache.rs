//! Results that are kept beside a trace.

use std::fs;
use std::path::Path;

use weft_analysis::{Options, Session};
use weft_synthetic::{ClockErrors, Job};

/// The report, and whether the trace had to be read for it.
fn report(path: &Path, uncached: bool) -> (String, bool) {
    let session = Session { uncached, ..Session::default() };
    let report = session.report(path, &Options::default()).unwrap().unwrap();
    (serde_json::to_string(&report).unwrap(), !session.progress.now().0.is_empty())
}

#[test]
fn a_report_is_kept_until_the_trace_or_the_copy_changes() {
    let folder = tempfile::tempdir().unwrap();
    let (path, cache) = (folder.path(), folder.path().join("cache"));
    let clock_errors = ClockErrors { offset_s: 1.0, ..ClockErrors::default() };
    let job =
        Job { calls: 500, ranks_per_node: 2, tasks: 2, threads: 2, clock_errors, ..Job::RING };
    job.with_events(2_000_000).write(path).unwrap();

    let (reference, _) = report(path, true);
    assert!(!cache.exists());
    assert!(report(path, false) == (reference.clone(), true));
    assert!(report(path, false) == (reference.clone(), false));

    let mut copy = fs::read(cache.join("report")).unwrap();
    *copy.last_mut().unwrap() ^= 1;
    fs::write(cache.join("report"), copy).unwrap();
    assert!(report(path, false) == (reference.clone(), true));

    fs::remove_dir_all(path.join("nodes/node1")).unwrap();
    let (halved, was_read) = report(path, false);
    assert!(was_read && halved.contains("2 of the job's 4 ranks left no trace"));
}

#[test]
fn a_cache_that_cannot_be_written_is_no_error() {
    let folder = tempfile::tempdir().unwrap();
    Job { calls: 500, ..Job::RING }.with_events(2_000_000).write(folder.path()).unwrap();
    fs::write(folder.path().join("cache"), "in the way").unwrap();
    let first = report(folder.path(), false);
    assert!(first.1 && report(folder.path(), false) == first);
}
