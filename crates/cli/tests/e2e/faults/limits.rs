//! Disks, files and descriptors that run out.

use std::fs;

use super::{assert_unharmed, build_guest, record};
use crate::support::{Run, Sandbox, Trace, WEFT, calls, skip};

#[test]
fn a_full_disk_stops_recording_and_not_the_program() {
    let sandbox = Sandbox::new();
    // A chroot allows no user namespace, and root needs none.
    let works =
        |way: &&[&str]| sandbox.command("unshare").args(*way).arg("true").finish().status.success();
    let Some(private) = [&["--mount"][..], &["--map-root-user", "--mount"]].into_iter().find(works)
    else {
        return skip("cannot mount a small disk to fill");
    };
    build_guest(&sandbox);
    fs::create_dir(sandbox.path("disk")).unwrap();
    // With room for some chunks, for no buffer, and for little but the run's own files.
    for (size, least) in [("4m", 200_000), ("128k", 0), ("20k", 0)] {
        let script = format!(
            "mount -t tmpfs -o size={size} none disk; {WEFT} run -o disk/t ./guest busy
             cp -r disk/t {size}"
        );
        let mut command = sandbox.command("unshare");
        let output =
            assert_unharmed(&sandbox, "busy", command.args(private).args(["sh", "-ec", &script]));
        assert!(output.stderr.contains("No space left on device"), "{size}: {output:?}");
        if least > 0 {
            let report = Trace { path: sandbox.path(size) }.report();
            assert!((least..1_600_000).contains(&calls(&report, "step")));
            assert_eq!(report["complete"], false);
        }
    }
}

#[test]
fn threads_that_reach_a_file_size_limit_together_raise_no_signal() {
    for options in ["", "--max-size 64M --keep latest"] {
        let (_sandbox, output, trace) = record(options, "file_limit");
        assert_eq!(output.stderr.matches("File too large").count(), 1, "{output:?}");
        let report = trace.report();
        assert!(calls(&report, "step") > 200_000 && report["complete"] == false);
    }
}

#[test]
fn a_warning_raises_no_signal_and_spoils_no_file() {
    let (sandbox, _, trace) = record("", "reused_stderr");
    assert_eq!(fs::read(sandbox.path("data")).unwrap(), b"");
    assert!(trace.report()["warnings"].to_string().contains("File too large"));
    for stderr in
        ["2>&1 >/dev/null; echo $? >&3; } | true; } 3>&1", "2>log >/dev/null; echo $?; }; }"]
    {
        let line = format!("{{ {{ ./guest no_reader {stderr}");
        assert_eq!(sandbox.record(&["sh", "-c", &line]).0.stdout, "0\n", "{line}");
    }
}

#[test]
fn a_program_that_uses_up_its_descriptors_runs_on() {
    let (_sandbox, output, _) = record("", "no_descriptors");
    assert_eq!(output.stderr.matches("Too many open files").count(), 1, "{output:?}");
    let (_sandbox, _, trace) = record("", "last_descriptors");
    let report = trace.report();
    assert_eq!((calls(&report, "step"), &report["complete"]), (1_600_001, &true.into()));
}

#[test]
fn a_trace_that_is_removed_stays_removed() {
    let (_sandbox, output, trace) = record("", "removed");
    assert_eq!(output.stderr.matches("Recording stopped early").count(), 1, "{output:?}");
    assert!(output.stderr.contains("it was removed during the run"), "{output:?}");
    assert!(!trace.path.exists());
}
