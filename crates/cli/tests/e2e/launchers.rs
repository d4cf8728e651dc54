//! `weft run` inside launchers, and around one that reaches other nodes.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use weft_format::layout;
use weft_read::RunInfo;

use crate::support::{Mpi, Output, Run, Sandbox, WEFT};

fn launch(sandbox: &Sandbox, mpi: &Mpi, line: &str) -> Command {
    let mut command = sandbox.command(&mpi.launcher);
    command.args(line.split(' ').map(|word| if word == "weft" { WEFT } else { word }));
    command.envs(mpi.env.iter().cloned());
    command
}

/// The distinct lines of output. Ranks that print `WEFT_TRACE` agree if there is one.
fn distinct(outputs: &[Output]) -> BTreeSet<&str> {
    outputs.iter().flat_map(|output| output.stdout.lines()).collect()
}

/// How many ranks concluded a run that recorded nothing.
fn summaries(outputs: &[Output]) -> usize {
    outputs.iter().map(|output| output.stderr.matches("weft: ").count()).sum()
}

/// One task as Flux would start it. No real launcher starts its tasks late, or reuses a job's name.
fn task(sandbox: &Sandbox, rank: u32, size: u32, options: &[&str]) -> Command {
    let mut command = sandbox.weft(&["run"]);
    command.args(options).args(["printenv", "WEFT_TRACE"]).env("FLUX_JOB_ID", "f77");
    command.env("FLUX_TASK_RANK", rank.to_string()).env("FLUX_JOB_SIZE", size.to_string());
    command
}

fn together(commands: impl Iterator<Item = Command>) -> Vec<Output> {
    let started: Vec<_> = commands.map(|mut command| command.start()).collect();
    started.into_iter().map(|running| running.finish()).collect()
}

#[test]
fn ranks_of_different_programs_share_a_trace_and_concurrent_jobs_do_not() {
    for mpi in Mpi::all() {
        let sandbox = Sandbox::new();
        let line = "-n 2 weft run printenv WEFT_TRACE : -n 2 weft run sh show";
        fs::write(sandbox.path("show"), "echo $WEFT_TRACE").unwrap();
        let jobs = together((0..3).map(|job| {
            let mut command = launch(&sandbox, &mpi, line);
            fs::create_dir(sandbox.path(job.to_string())).unwrap();
            command.env("TMPDIR", sandbox.path(job.to_string()));
            command
        }));
        for job in jobs.chunks(1) {
            assert_eq!((distinct(job).len(), summaries(job)), (1, 1), "{}: {job:?}", mpi.name);
        }
        assert_eq!((distinct(&jobs).len(), sandbox.default_traces().len()), (3, 3));
    }
}

#[test]
fn runs_in_a_row_within_one_job_get_a_trace_each() {
    for mpi in Mpi::all() {
        let sandbox = Sandbox::new();
        let script = format!("for i in 1 2 3; do {WEFT} run sh -c \"echo $i \\$WEFT_TRACE\"; done");
        fs::write(sandbox.path("runs"), script).unwrap();
        let job = [launch(&sandbox, &mpi, "-n 4 sh runs").succeed()];
        assert_eq!((distinct(&job).len(), summaries(&job)), (3, 3), "{}: {job:?}", mpi.name);
    }
}

#[test]
fn a_crowd_of_ranks_elects_one_to_summarise_and_leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    for _ in 0..3 {
        let job = together((0..48).map(|rank| task(&sandbox, rank, 48, &[])));
        assert_eq!((distinct(&job).len(), summaries(&job)), (1, 1), "{job:?}");
    }
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 3);
    for trace in sandbox.default_traces() {
        let names = fs::read_dir(&trace.path).unwrap().map(|entry| entry.unwrap().file_name());
        // In such a crowd, a rank may last long enough to be recorded.
        let others = names.filter(|name| name != layout::NODES && name != layout::SYMBOLS);
        let expected = [layout::MARKER, layout::RUN_INFO].map(OsString::from);
        assert_eq!(BTreeSet::from_iter(others), expected.into());
    }
}

#[test]
fn the_launcher_of_another_mpi_is_noticed() {
    let (sandbox, mpi) = (Sandbox::new(), Mpi::mpich());
    let program = sandbox.compile_mpi(&mpi, "convert/paused.c", &[]);
    for (launcher, is_wrong) in [(Mpi::open_mpi(), true), (mpi, false)] {
        let report = sandbox.record_mpi(&launcher, 2, &[&program]).1.report();
        assert_eq!(report["warnings"].to_string().contains("of its own"), is_wrong, "{report}");
    }
}

#[test]
fn a_recycled_key_never_adds_to_a_given_trace() {
    let sandbox = Sandbox::new();
    let job = || together((0..2).map(|rank| task(&sandbox, rank, 2, &["-o", "t"])));
    assert!(job().iter().all(|rank| rank.status.success()));
    let again = job();
    assert!(again.iter().all(|rank| !rank.status.success() && rank.stdout.is_empty()), "{again:?}");
    assert!(again.iter().any(|rank| rank.stderr.contains("t already holds a trace")), "{again:?}");
}

#[test]
fn a_late_rank_joins_its_job_but_not_one_of_long_ago() {
    let sandbox = Sandbox::new();
    let rank = |rank| task(&sandbox, rank, 3, &[]).succeed();
    let job = [rank(0), rank(1)];
    assert_eq!((distinct(&job).len(), summaries(&job)), (1, 1));

    let roster = File::open(sandbox.default_traces()[0].path.join(".run/joined")).unwrap();
    roster.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
    assert_eq!(rank(2).stdout, job[0].stdout.replace('\n', "-2\n"));
}

#[test]
fn a_failing_rank_is_on_record() {
    for mpi in Mpi::all() {
        let sandbox = Sandbox::new();
        let line = "-n 1 weft run -o t true : -n 1 weft run -o t false";
        assert!(!launch(&sandbox, &mpi, line).finish().status.success());
        assert_eq!(RunInfo::load(&sandbox.path("t")).unwrap().exit_code, Some(1), "{}", mpi.name);
    }
}

#[test]
fn both_styles_at_once_give_one_trace() {
    let (sandbox, mpi) = (Sandbox::new(), Mpi::mpich());
    let (output, trace) = sandbox.record_mpi(&mpi, 2, &[WEFT, "run", "printenv", "WEFT_TRACE"]);
    assert_eq!(distinct(&[output]), [trace.path.to_str().unwrap()].into());
}

#[test]
fn variables_of_another_launcher_in_some_ranks_do_not_split_the_job() {
    for mpi in Mpi::all() {
        let sandbox = Sandbox::new();
        let program = sandbox.compile_mpi(&mpi, "cluster/slow_last.c", &[]);
        let other = "env SLURM_STEP_ID=0 SLURM_JOB_ID=7 SLURM_PROCID=0 FLUX_JOB_ID=f1";
        let words = format!("{program} : -n 2 {other} {program}");
        let report = sandbox.record_mpi(&mpi, 2, &Vec::from_iter(words.split(' '))).1.report();
        let figures = json!([report["ranks"], report["unmatched_messages"], report["warnings"]]);
        assert_eq!(figures, json!([4, 0, []]), "{}", mpi.name);
    }
}

#[test]
fn a_program_with_a_name_like_a_launchers_gets_one_trace() {
    let (sandbox, mpi) = (Sandbox::new(), Mpi::mpich());
    let program = sandbox.compile_mpi(&mpi, "launch_rank.c", &[]);
    fs::rename(sandbox.path(program), sandbox.path("flux.x")).unwrap();
    launch(&sandbox, &mpi, "-n 2 weft run ./flux.x a b").succeed();
    let [trace] = &sandbox.default_traces()[..] else { panic!("there is not one trace") };
    assert_eq!(trace.report()["ranks"], 2);
}

/// Stands in for `ssh`: runs the command on this machine, with as little environment as a login.
const REMOTE_SHELL: &str = r#"#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
shift
exec env -i PATH="$PATH" TMPDIR="$TMPDIR" PMIX_MCA_ptl_tcp_if_include=lo NODE=other sh -c "$*"
"#;

#[test]
fn open_mpi_passes_the_recorder_to_other_nodes_beside_the_users_variables() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("remote"), REMOTE_SHELL).unwrap();
    fs::set_permissions(sandbox.path("remote"), Permissions::from_mode(0o755)).unwrap();
    fs::write(sandbox.path("show"), "echo $NODE $OWN $WEFT_X $WEFT_TRACE $LD_PRELOAD").unwrap();
    fs::write(sandbox.path("tune"), "-x OWN\n").unwrap();
    fs::write(sandbox.path("preloading"), "-x OWN\n-x LD_PRELOAD=libm.so.6\n").unwrap();

    let line = |options| format!("mpirun.openmpi --host 127.0.0.2:1 {options} -n 1 sh show");
    let check = |line: &str, list: Option<&str>, last_preload: &str| {
        let (mut command, trace) = sandbox.recorder(&line.split(' ').collect::<Vec<_>>());
        command.env("OMPI_MCA_plm_rsh_agent", sandbox.path("remote"));
        command
            .env("HOME", sandbox.path(""))
            .envs(list.map(|list| ("OMPI_MCA_mca_base_env_list", list)));
        let seen = command.env("OWN", "own").env("WEFT_X", "a;b").succeed().stdout;
        assert!(
            seen.starts_with(&format!("other own a;b {} ", trace.path.display())),
            "{line}: {seen}"
        );
        assert!(seen.ends_with(&format!("libweft_record.so{last_preload}\n")), "{line}: {seen}");
    };
    check(&line("-x OWN"), None, "");
    check(&line("--tune tune"), None, "");
    check(&line("--mca mca_base_env_list OWN"), None, "");
    check(&line("-x OWN -x LD_PRELOAD=libm.so.6"), None, ":libm.so.6");
    check(&line("--bind-to none"), Some("OWN;LD_PRELOAD=libm.so.6"), ":libm.so.6");
    check(&line("--tune preloading"), None, ":libm.so.6");
    std::os::unix::fs::symlink("/usr/bin/mpirun.openmpi", sandbox.path("go")).unwrap();
    check(&line("-x OWN").replace("mpirun.openmpi", "./go"), None, "");

    // Open MPI takes no file with such a path.
    let mut command = sandbox.weft(&["run", "-o", "n=2,12:30", "--"]);
    command.args(line("-x HOME").split(' ')).env("OMPI_MCA_plm_rsh_agent", sandbox.path("remote"));
    let seen = command.succeed().stdout;
    assert!(seen.contains("12:30 /") && seen.ends_with("libweft_record.so\n"), "{seen}");

    for options in ["-x OWN", "--tune tune", "--mca mca_base_env_list OWN"] {
        fs::write(sandbox.path("job"), line(options)).unwrap();
        check("sh job", None, "");
    }
    fs::create_dir(sandbox.path(".openmpi")).unwrap();
    for (list, preload) in [("OWN", ""), ("OWN;LD_PRELOAD=libm.so.6", ":libm.so.6")] {
        let parameters = format!("mca_base_env_list = {list}\n");
        fs::write(sandbox.path(".openmpi/mca-params.conf"), parameters).unwrap();
        check(&line("--bind-to none"), None, preload);
    }
}

#[test]
fn hydra_keeps_the_recorder_beside_the_users_preload_and_whatever_it_holds_back() {
    let sandbox = Sandbox::new();
    for (options, end) in [
        ("-genv LD_PRELOAD libm.so.6", ":libm.so.6"),
        ("-envnone", ""),
        ("-genvlist PATH", ""),
        ("-genv=LD_PRELOAD=libm.so.6", ":libm.so.6"),
        ("-genvnone -genv LD_PRELOAD=libm.so.6", ":libm.so.6"),
    ] {
        let line = format!("mpirun.mpich {options} -n 1 /usr/bin/printenv WEFT_TRACE LD_PRELOAD");
        let seen = sandbox.record(&["sh", "-c", &line]).0.stdout;
        assert!(seen.ends_with(&format!("libweft_record.so{end}\n")), "{options}: {seen}");
    }
}

#[test]
fn hydra_passes_the_users_preload_to_the_very_parts_that_it_would_have() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("show"), "echo $1 ${LD_PRELOAD##*/} ${WEFT_TRACE:+traced}").unwrap();
    let parts =
        "/bin/sh show a : -n 1 -envnone /bin/sh show b : -n 1 -envlist LD_PRELOAD /bin/sh show c";
    for global in ["", "-genvlist LD_PRELOAD"] {
        let line = format!("env LD_PRELOAD=libm.so.6 mpirun.mpich {global} -n 1 {parts}");
        let output = sandbox.record(&Vec::from_iter(line.split_whitespace())).0;
        let [a, b, c] = [("a", ":libm.so.6"), ("b", ""), ("c", ":libm.so.6")]
            .map(|(part, own)| format!("{part} libweft_record.so{own} traced"));
        assert_eq!(distinct(&[output]), [&*a, &b, &c].into(), "{global}");
    }
}

#[test]
fn the_programs_own_arguments_stay_as_they_are() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("sub")).unwrap();
    ["say", "mpirun_stats"].iter().for_each(|name| drop(fs::copy("/bin/echo", sandbox.path(name))));
    let arguments = "-envnone LD_PRELOAD=x --tune t /bin/sh";
    let sub = sandbox.path("sub").display().to_string();
    for start in [
        "mpirun.openmpi -n 1 say",
        &format!("mpirun.openmpi -n 1 -wdir {sub} --tag-output ../say"),
        &format!("mpirun.mpich -n 1 -wdir {sub} -l ../say"),
        "./mpirun_stats",
    ] {
        let line = format!("{start} {arguments}");
        let printed = sandbox.record(&Vec::from_iter(line.split(' '))).0.stdout;
        assert!(
            printed.ends_with(&format!("{arguments}\n")) && !printed.contains("WEFT"),
            "{printed}"
        );
    }
}

#[test]
fn an_mpi_program_inside_its_launcher_gives_one_whole_trace() {
    for mpi in Mpi::all() {
        let sandbox = Sandbox::new();
        let program = sandbox.compile_mpi(&mpi, "launch_rank.c", &[]);
        let line = format!("-n 1 weft run {program} a b : -n 2 weft run {program} c d");
        let output = launch(&sandbox, &mpi, &line).succeed();
        let [trace] = &sandbox.default_traces()[..] else { panic!("{output:?}") };
        let name = trace.path.file_name().unwrap().to_str().unwrap();
        assert_eq!(output.stderr.matches(&format!("trace: {name}")).count(), 1, "{output:?}");
        let is_barrier = |e: &Value| e["event"] == "enter" && e["region"] == "MPI_Barrier";
        let ranks: Vec<_> =
            trace.dump().into_iter().filter(is_barrier).map(|e| e["rank"].clone()).collect();
        assert_eq!(ranks, [0, 0, 1, 1, 2, 2], "{}", mpi.name);
    }
}

#[test]
fn an_error_of_every_rank_is_said_once() {
    let sandbox = Sandbox::new();
    for (line, error) in [
        ("-n 3 weft run --sampel 9 true", "unexpected argument"),
        ("-n 3 weft run ./absent", "cannot run"),
    ] {
        let is_said_once = |_| {
            let output = launch(&sandbox, &Mpi::mpich(), line).finish();
            assert!(!output.status.success() && output.stderr.contains(error), "{output:?}");
            output.stderr.matches(error).count() == 1
        };
        // On a loaded machine, a rank may start too late to know.
        assert!((0..10).any(is_said_once), "{line}");
    }
}
