//! An analysis whose temporary files cannot be written.

use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;

use weft_analysis::{Analysis, Error, Options, Session};
use weft_synthetic::Job;

const FOLDER: &str = "WEFT_TEST_FOLDER";

#[test]
fn a_failed_spill_ends_the_analysis_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--ignored", "--exact", "spilling::without_a_temporary_directory"]);
    child.env(FOLDER, folder.path()).env("TMPDIR", folder.path().join("missing"));
    let output = child.env("RAYON_NUM_THREADS", "1").output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(text.contains("ok. 1 passed"), "{text}");
}

#[test]
#[ignore = "the test above runs it with another TMPDIR"]
fn without_a_temporary_directory() {
    let folder = std::path::PathBuf::from(std::env::var_os(FOLDER).unwrap());
    let (long, hybrid) = (Job { ranks: 2, ..Job::RING }, Job { threads: 2, tasks: 5, ..Job::RING });
    for (name, job) in [("long", long), ("hybrid", hybrid)] {
        job.with_events(1_000_000).write(&folder.join(name)).unwrap();
        let trace = Session::default().open(&folder.join(name)).unwrap();
        let result = Analysis::new(&trace, &Options { memory_bytes: 0, ..Options::default() });
        assert!(matches!(result, Err(Error::Spill { .. })), "{name}");
        // Not even the first of two ranks is read to its end.
        let all: u64 = trace.processes.iter().map(|process| process.event_bytes).sum();
        let read = trace.bytes_read.load(Relaxed);
        assert!(read < all / 3, "{name}: {read} of {all}");
    }
}
