//! The default limit on a trace's size, and what counts towards it.

use std::process::Command;

use serde_json::{Value, json};

use super::{Disks, EXT4, assert_warns, build_flood, counted, size};
use crate::support::{Mpi, Output, Run, Sandbox, Trace, WEFT, calls};

const MIB: u64 = 1 << 20;

/// Records a shell's line on a disk with so much free.
fn record(sandbox: &Sandbox, free_mib: u64, options: &str, line: &str) -> (Output, Trace) {
    let (mut command, trace) = sandbox.recorder_with(options, &["sh", "-c", line]);
    (
        Disks::new(sandbox)
            .with(&sandbox.path(""), EXT4, free_mib << 10)
            .apply(&mut command)
            .finish(),
        trace,
    )
}

/// The limit that each process was given.
fn limits(trace: &Trace) -> Vec<u64> {
    let of_process = |process: &weft_read::Process| {
        let bytes = std::fs::read(process.files().events_path.with_extension("defs")).unwrap();
        let mut definitions = weft_format::definition::parse(&bytes).definitions.into_iter();
        let limit = definitions.find_map(|definition| match definition {
            weft_format::Definition::Bounds(bounds) => Some(bounds.max_bytes),
            _ => None,
        });
        limit.unwrap_or(0)
    };
    weft_read::Trace::open(&trace.path).unwrap().processes.iter().map(of_process).collect()
}

#[test]
fn the_default_limit_follows_the_free_space_and_the_quota() {
    let sandbox = Sandbox::new();
    let program = build_flood(&sandbox);
    let limit = |free_mib: u64, options: &str, variables: &[(&str, &str)]| {
        let (mut command, trace) = sandbox.recorder_with(options, &[&program, "1"]);
        let disks = Disks::new(&sandbox).with(&sandbox.path(""), EXT4, free_mib << 10);
        disks.apply(&mut command).envs(variables.iter().copied()).succeed();
        limits(&trace)[0]
    };
    assert_eq!(limit(400, "", &[]), 100 * MIB);
    assert_eq!(limit(5_000_000, "", &[]), 256 << 30);
    assert_eq!(limit(400, "--max-size 300M", &[("WEFT_MAX_SIZE", "7M")]), 300 * MIB);
    assert_eq!(limit(400, "", &[("WEFT_MAX_SIZE", "7M")]), 7 * MIB);
    assert_eq!(limit(400, "--max-size none", &[]), 0);
    for (quota, expected_mib) in [
        ("user 0 102400 20480", 20),
        ("user 61440 102400 20480", 10),
        ("group 0 40960 0", 10),
        ("user 0 0 20480", 100),
        ("user 0 9000000 0", 100),
    ] {
        assert_eq!(limit(400, "", &[("FAKE_QUOTA", quota)]), expected_mib * MIB, "{quota}");
    }
    let old = [("FAKE_QUOTA", "user 0 40960 0"), ("FAKE_OLD_KERNEL", "1")];
    assert_eq!(limit(400, "", &old), 10 * MIB);

    let refusal = |options, variable: (&str, &str)| {
        let output = sandbox.recorder_with(options, &["true"]).0.envs([variable]).finish();
        assert!(!output.status.success(), "{output:?}");
        output.stderr
    };
    assert!(refusal("", ("WEFT_MAX_SIZE", "lots")).contains("WEFT_MAX_SIZE=lots: expected a size"));
    assert!(refusal("", ("WEFT_BUFFERS", "shm")).contains("absolute path"));
    assert!(refusal("--max-size none --keep latest", ("A", "")).contains("--keep needs a size"));
}

#[test]
fn ranks_inside_a_launcher_agree_on_the_limit() {
    let (sandbox, mpi) = (Sandbox::new(), Mpi::open_mpi());
    let program = build_flood(&sandbox);
    let rank = |free_kib: u64| {
        let disks = format!("FAKE_DISKS={} {EXT4:x} {free_kib}", "t");
        ["-n", "1", "env", &disks, WEFT, "run", "--no-report", "-o", "t", &program, "1"]
            .map(String::from)
    };
    let mut launcher = sandbox.command(&mpi.launcher);
    launcher.args(rank(40 << 10)).arg(":").args(rank(80 << 10)).envs(mpi.env.iter().cloned());
    Disks::new(&sandbox).apply(&mut launcher).succeed();
    let found = limits(&Trace { path: sandbox.path("t") });
    assert!(found == [10 * MIB; 2] || found == [20 * MIB; 2], "{found:?}");
}

#[test]
fn threads_forks_and_a_scripts_programs_share_one_limit_and_keep_their_counts() {
    let sandbox = Sandbox::new();
    build_flood(&sandbox);
    for line in [
        "./flood 5000000",
        "./flood 150000 threads 24",
        "./flood 30000 threads 100",
        "./flood 400000 forks 12",
        "for i in 1 2 3 4 5 6; do ./flood 1000000; done",
        "for i in $(seq 100); do ./flood 30000; done",
        "./flood 5000000 kill 1",
    ] {
        let (output, trace) = record(&sandbox, 32, "", line);
        assert!((2 * MIB..=8 * MIB).contains(&size(&trace)), "{line}: {}", size(&trace));
        let report = trace.report();
        assert_eq!(calls(&report, "step"), counted(&output), "{line}: {}", report["warnings"]);
        assert_warns(&report, "limit of 8.0 MiB");
        assert!(!report["warnings"].to_string().contains("damaged"), "{}", report["warnings"]);
        let paths = report["call_paths"].as_array().unwrap().iter();
        let depths = paths.filter(|row| row["kind"] == "user").map(|row| &row["depth"]);
        assert_eq!(json!(Vec::from_iter(depths)), json!([0, 1]), "{line}");
        assert!(size(&trace) <= 8 * MIB, "{line}: {} with the cache", size(&trace));
    }
    let (_, trace) = record(&sandbox, 32, "--max-size none", "./flood 3000000");
    assert!(size(&trace) > 8 * MIB && trace.report()["complete"] == true);
}

#[test]
fn jobs_of_one_script_share_one_limit() {
    let (sandbox, mpi) = (Sandbox::new(), Mpi::open_mpi());
    super::build_steps(&sandbox, &mpi);
    let job = format!("OMPI_MCA_mpi_yield_when_idle=1 {} -n 2 ./steps 100", mpi.launcher);
    let (output, trace) = record(&sandbox, 24, "", &[&*job; 3].join(" && "));
    assert!(output.status.success() && size(&trace) <= 6 * MIB, "{}: {output:?}", size(&trace));
    assert_eq!(calls(&trace.report(), "cell"), 3 * 2 * 100 * 5000);
}

#[test]
fn what_totals_cannot_hold_stops_at_the_limit_and_is_said() {
    let sandbox = Sandbox::new();
    build_flood(&sandbox);
    for (options, line, words) in [
        ("", "./flood 1 labels 3000", "Recording stopped altogether"),
        ("--profile-only", "./flood 1 labels 3000", "Recording stopped altogether"),
        ("", "for i in $(seq 150); do ./flood 1; done", "Some processes were not recorded"),
    ] {
        let (output, trace) = record(&sandbox, 4, options, line);
        assert!(output.status.success() && size(&trace) <= MIB, "{line}: {}", size(&trace));
        let report = trace.report();
        assert_warns(&report, words);
        assert_eq!(report["complete"], false);
    }
}

#[test]
fn a_trace_gives_way_when_others_fill_the_disk() {
    let sandbox = Sandbox::new();
    build_flood(&sandbox);
    let line = format!("FAKE_DISKS='{} {EXT4:x} 8192' ./flood 3000000", sandbox.path("").display());
    let (output, trace) = record(&sandbox, 4000, "", &line);
    assert!(size(&trace) <= 4 * MIB, "{}", size(&trace));
    let report = trace.report();
    assert_eq!(calls(&report, "step"), counted(&output));
    assert_warns(&report, "running out of space");
}

#[test]
fn a_file_system_that_stalls_or_is_suddenly_full_gets_no_more_events() {
    let sandbox = Sandbox::new();
    build_flood(&sandbox);
    for (fault, words) in [("STALL", "held the program up"), ("FULL", "running out of space")] {
        let (output, trace) =
            record(&sandbox, 4000, "", &format!("FAKE_{fault}=1 ./flood 2000000"));
        assert!(output.status.success(), "{output:?}");
        let report = trace.report();
        assert_eq!(calls(&report, "step"), counted(&output));
        assert_warns(&report, words);
    }
}

#[test]
fn an_index_does_not_fill_the_temporary_directory() {
    let sandbox = Sandbox::new();
    build_flood(&sandbox);
    let (_, trace) = record(&sandbox, 4000, "", "./flood 500000");
    let mut page = trace.weft(&["report", "--html", sandbox.path("page.html").to_str().unwrap()]);
    page.env("TMPDIR", sandbox.path(""));
    let output = Disks::new(&sandbox).with(&sandbox.path(""), EXT4, 512).apply(&mut page).finish();
    assert!(output.stderr.contains("three quarters of the free space"), "{output:?}");
}

#[test]
fn a_program_that_records_alone_keeps_to_the_limit_too() {
    let sandbox = Sandbox::new();
    let flags = sandbox.weft(&["flags", "ovni"]).succeed().stdout;
    let program =
        sandbox.compile("gcc", "cluster/ovni_flood.c", &Vec::from_iter(flags.split_whitespace()));
    let alone = |name: &str, change: fn(&mut Command) -> &mut Command| -> (u64, Value) {
        let (mut command, trace) = (sandbox.command(&program), Trace { path: sandbox.path(name) });
        let disks = Disks::new(&sandbox).with(&sandbox.path(""), EXT4, 16 << 10);
        let output = change(disks.apply(&mut command).env("OVNI_TRACEDIR", name)).succeed();
        assert_eq!((&*output.stdout, &*output.stderr), ("done\n", ""));
        (size(&trace), trace.report())
    };
    let (bytes, report) = alone("limited", |command| command);
    assert!((MIB..=4 * MIB).contains(&bytes), "{bytes}");
    assert_warns(&report, "ovni's events end at");
    assert!(!report["warnings"].to_string().contains("damaged"), "{}", report["warnings"]);
    let (bytes, report) = alone("whole", |command| command.env("WEFT_MAX_SIZE", "none"));
    assert!(bytes > 8 * MIB && report["totals_from_s"].is_null(), "{bytes}");
}
