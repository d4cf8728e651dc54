//! `weft report`, `whatif` and `export`, spread over each MPI.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use weft_synthetic::{ClockErrors, Job};

use crate::support::{Mpi, Run, Sandbox, WEFT};

const SKEWED: Job = Job {
    ranks: 6,
    ranks_per_node: 2,
    delay: Some((1, 400_000)),
    clock_errors: ClockErrors { offset_s: 2.0, drift_ppm: 100.0, wander_ppm: 0.0 },
    ..Job::RING
};

/// The standard ABI has no launcher of its own, so its library is named.
fn launch(sandbox: &Sandbox, mpi: &Mpi, count: usize, args: &[&str]) -> Command {
    let mut command = sandbox.command(&mpi.launcher);
    command.envs(mpi.env.iter().cloned()).args(["-n", &count.to_string(), WEFT]).args(args);
    if mpi.name == "standard-abi" {
        command.args(["--mpi", &mpi.cc]);
    }
    command
}

#[test]
fn the_report_of_a_real_run_is_the_same_on_any_number_of_processes() {
    let sandbox = Sandbox::new();
    for mpi in Mpi::all() {
        let program =
            sandbox.compile_mpi(&mpi, "../../../../examples/plume.c", &["-fopenmp", "-lm"]);
        let (mut recorder, trace) = sandbox.mpi_recorder(&mpi, 3, &[&program]);
        recorder.envs([("OMP_NUM_THREADS", "2"), ("OMP_WAIT_POLICY", "passive")]).succeed();
        let report = trace.report();
        assert!(
            ["samples", "waits", "parallel_regions"].iter().all(|key| report[key][0].is_object())
        );
        let args = ["report", "--json", "--no-cache", trace.path.to_str().unwrap()];
        let alone = sandbox.weft(&args).succeed().stdout;
        for count in [1, 2, 3, 8] {
            let joint = launch(&sandbox, &mpi, count, &args).succeed().stdout;
            assert!(joint == alone, "{count} processes of {}", mpi.name);
        }
        // Each worker looks for a function in its own ranks' samples. Its stays may be too short.
        let args = [&args[..], &["--region", "main"]].concat();
        let (alone, joint) =
            (sandbox.weft(&args).finish(), launch(&sandbox, &mpi, 3, &args).finish());
        assert!(
            alone.stdout.contains("main was only sampled") || alone.stderr.contains("stays in it")
        );
        assert!(joint.stdout == alone.stdout && joint.stderr.contains(&alone.stderr), "{joint:?}");
    }
}

/// The name and contents of each file under a folder.
fn files(folder: &Path) -> Vec<(OsString, Vec<u8>)> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|e| e.unwrap().path()).collect();
    paths.sort();
    let read = |path: &PathBuf| match path.is_dir() {
        true => files(path),
        false => vec![(path.file_name().unwrap().into(), fs::read(path).unwrap())],
    };
    paths.iter().flat_map(read).collect()
}

#[test]
fn predictions_and_parquet_tables_are_the_same_too() {
    let sandbox = Sandbox::new();
    SKEWED.write(&sandbox.path("trace")).unwrap();
    let text = sandbox.weft(&["report", "trace"]).succeed().stdout;
    assert!(text.contains("3 nodes were up to 4.00 s apart"), "{text}");
    let whatif = ["whatif", "--balance", "compute", "--json", "trace"];
    let prediction = sandbox.weft(&whatif).succeed().stdout;
    let export = |format, folder| ["export", "--format", format, "-o", folder, "trace"];
    sandbox.weft(&export("parquet", "alone")).succeed();
    assert!(files(&sandbox.path("alone")).len() >= 4 * 6);
    for mpi in Mpi::all() {
        assert_eq!(launch(&sandbox, &mpi, 3, &whatif).succeed().stdout, prediction);
        launch(&sandbox, &mpi, 3, &export("parquet", "joint")).succeed();
        assert!(files(&sandbox.path("joint")) == files(&sandbox.path("alone")), "{}", mpi.name);
        let said = launch(&sandbox, &mpi, 2, &export("paraver", "first")).succeed().stderr;
        assert_eq!(said.matches("wrote").count(), 1, "{said}");
        ["joint", "first"].iter().for_each(|name| fs::remove_dir_all(sandbox.path(name)).unwrap());
    }
}

#[test]
fn a_failure_ends_the_job_and_is_said_once() {
    let sandbox = Sandbox::new();
    SKEWED.write(&sandbox.path("other/trace")).unwrap();
    let marker = fs::File::open(sandbox.path("other/trace/weft-trace")).unwrap();
    marker.set_modified(std::time::SystemTime::UNIX_EPOCH).unwrap();
    SKEWED.write(&sandbox.path("trace")).unwrap();
    for mpi in Mpi::all() {
        let fails = |mut command: Command, words: &str| {
            let output = command.finish();
            assert!(
                !output.status.success() && output.stderr.matches(words).count() == 1,
                "{output:?}"
            );
        };
        fails(launch(&sandbox, &mpi, 3, &["report", "absent"]), "absent");
        fails(launch(&sandbox, &mpi, 3, &["report", "--region", "computer", "trace"]), "no region");
        fails(
            launch(&sandbox, &mpi, 2, &["export", "--format", "parquet", "-o", ".", "trace"]),
            "weft: ",
        );

        let with_third = |place: &[&str], trace| {
            let mut job = launch(&sandbox, &mpi, 2, &["report", "trace"]);
            job.arg(":").args(place).args(launch(&sandbox, &mpi, 1, &["report", trace]).get_args());
            job
        };
        fails(with_third(&[], "other/trace"), "different arguments");
        // Only the last worker fails, while the others wait for it.
        let other = sandbox.path("other");
        let job = with_third(&["-wdir", other.to_str().unwrap()], "trace");
        fails(job, r#"worker 2 failed: "trace" is not the trace that the first"#);
    }
}

#[test]
fn the_library_of_another_mpi_is_refused() {
    let sandbox = Sandbox::new();
    SKEWED.write(&sandbox.path("trace")).unwrap();
    let run = |library| {
        launch(&sandbox, &Mpi::mpich(), 2, &["report", "trace", "--mpi", library]).finish()
    };
    let refused = run("mpicc.openmpi");
    assert!(
        !refused.status.success() && refused.stderr.contains("started 2 processes"),
        "{refused:?}"
    );
    assert_eq!(run("none").stdout.matches("parallel efficiency").count(), 2);
}
