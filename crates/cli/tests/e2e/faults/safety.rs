//! Secrets, other users, and the recorder's own memory.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::Path;

use super::build_guest;
use crate::support::{Mpi, Run, Sandbox, calls, skip};

#[test]
fn a_trace_holds_only_the_listed_variables() {
    for mpi in Mpi::all() {
        let sandbox = Sandbox::new();
        let program = sandbox.compile_mpi(&mpi, "launch_rank.c", &[]);
        let pass = if mpi.is_open_mpi() { "-x B=hush2" } else { "-genv B hush2 -genv C=hush3" };
        let line = format!("env A=hush1 {} {pass} -n 2 {program} a b=kept", mpi.launcher);
        let (mut command, trace) = sandbox.recorder(&Vec::from_iter(line.split(' ')));
        command.env("TOKEN", "hush4").env("OMP_NUM_THREADS", "7").envs(mpi.env.clone()).succeed();
        let search = |text| sandbox.command("grep").args(["-rl", text]).arg(&trace.path).finish();
        assert_eq!(search("hush").stdout, "");
        assert!(search("b=kept").stdout.contains("run.json"));
        assert!(search("OMP_NUM_THREADS").stdout.contains(".defs"));
    }
}

#[test]
fn libraries_are_not_kept_where_another_user_could_swap_them() {
    const OTHER: Option<u32> = Some(4321);
    let sandbox = Sandbox::new();
    let set_mode =
        |path: &Path, mode| fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    set_mode(&sandbox.path(""), 0o755);
    let (above, home) = (sandbox.path("above"), sandbox.path("above/home"));
    let run = || sandbox.weft(&["run", "printenv", "LD_PRELOAD"]).env("WEFT_HOME", &home).finish();
    let refuses = |words: &str| {
        let output = run();
        assert!(output.status.code() == Some(125) && output.stderr.contains(words), "{output:?}");
    };
    let recorder = Path::new(run().stdout.trim()).to_owned();
    for folder in [&above, &home, recorder.parent().unwrap()] {
        set_mode(folder, 0o777);
        refuses("any user can write");
        set_mode(folder, 0o755);
    }
    set_mode(&recorder, 0o666);
    assert!(run().status.success());
    assert_eq!(fs::metadata(&recorder).unwrap().permissions().mode() & 0o022, 0);

    if chown(&above, None, OTHER).is_err() {
        return skip("cannot give files to another user");
    }
    set_mode(&above, 0o775);
    refuses("members of its group");
    set_mode(&above, 0o755);
    chown(&above, OTHER, None).unwrap();
    refuses("belongs to another user");
}

#[test]
fn valgrind_finds_no_fault_in_the_recorder() {
    let sandbox = Sandbox::new();
    let (guest, buffers) = (build_guest(&sandbox), sandbox.path("local"));
    let plain = sandbox.compile_annotated("gcc", "annotated.c", &["-pthread"]);
    let parallel = sandbox.compile("gcc", "omp_constructs.c", &["-fopenmp"]);
    let ring = format!("--max-size 1M --keep latest --buffers {}", buffers.display());
    for (options, words, has_steps) in [
        ("--counters page-faults", &[&plain, "counters"][..], false),
        ("", &[&plain, "fork"], true),
        ("--profile-only", &[&plain, "fork"], true),
        (&ring, &[&guest, "cancels"], true),
        ("", &[&parallel], false),
    ] {
        let line = [&["valgrind", "--quiet", "--error-exitcode=99", "--fair-sched=yes"], words];
        let (mut command, trace) = sandbox.recorder_with(options, &line.concat());
        let output = command.env("OMP_WAIT_POLICY", "passive").succeed();
        assert!(!output.stderr.contains("=="), "{words:?}: {}", output.stderr);
        let report = trace.report();
        assert!(report["events"].as_u64() > Some(0) && has_steps == (calls(&report, "step") > 0));
    }
}
