//! `weft run` around a command: what it passes on, and what it refuses.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::Duration;

use weft_read::RunInfo;

use crate::support::{Mpi, Run, Sandbox, WEFT, measuring_test};

#[track_caller]
fn assert_refused(command: &mut Command, code: i32, message: &str) {
    let output = command.finish();
    assert_eq!((output.status.code(), output.stdout.as_str()), (Some(code), ""), "{output:?}");
    assert!(output.stderr.contains(message), "{output:?}");
}

#[test]
fn output_and_exit_status_are_the_programs() {
    let sandbox = Sandbox::new();
    let output = sandbox.weft(&["run", "sh", "-c", "echo $0; exit 3", "-o"]).finish();
    assert_eq!((output.status.code(), output.stdout.as_str()), (Some(3), "-o\n"));
    let run = RunInfo::load(&sandbox.path("weft-sh-0001")).unwrap();
    assert_eq!((run.exit_code, run.signal, run.command.len()), (Some(3), None, 4));
    assert!(run.ended_unix_ns.unwrap() > run.started_unix_ns);
}

#[test]
fn death_by_a_signal_is_passed_on() {
    let sandbox = Sandbox::new();
    for signal in [libc::SIGSEGV, libc::SIGKILL, libc::SIGPIPE] {
        let (mut command, trace) = sandbox.recorder(&["sh", "-c", &format!("kill -{signal} $$")]);
        assert_eq!(command.finish().status.signal(), Some(signal));
        assert_eq!(RunInfo::load(&trace.path).unwrap().signal, Some(signal));
    }
}

#[test]
fn a_signal_arrives_once_whether_sent_to_weft_or_to_the_group() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("gcc", "launch_signals.c", &[]);
    let mut running = sandbox.recorder(&[&program]).0.start();
    running.await_output("received 0");
    running.signal(libc::SIGRTMIN());
    running.await_output("received 1");
    running.signal_group(libc::SIGRTMIN());
    running.await_output("received 2");
    running.signal(libc::SIGRTMIN() + 1);
    assert_eq!(running.finish().stdout.lines().last(), Some("received 2"));
}

#[test]
fn killing_weft_kills_the_command() {
    let sandbox = Sandbox::new();
    let mut running = sandbox.recorder(&["sh", "-c", "echo $$; exec sleep 100"]).0.start();
    let status = format!("/proc/{}/status", running.await_output("\n").trim());
    running.signal(libc::SIGKILL);
    running.finish();
    let has_ended = || {
        thread::sleep(Duration::from_millis(10));
        fs::read_to_string(&status).map_or(true, |status| status.contains("(zombie)"))
    };
    assert!((0..3000).any(|_| has_ended()));
}

#[test]
fn ignored_and_blocked_signals_are_inherited_as_they_were() {
    let sandbox = Sandbox::new();
    for ignored in ["--ignore-signal=HUP,CHLD", "--ignore-signal=PIPE"] {
        let masks = |weft: &[&str]| {
            let mut command = sandbox.command("env");
            command.args([ignored, "--block-signal=USR1"]).args(weft);
            let lines = command.args(["grep", "^Sig[BI]", "/proc/self/status"]).succeed().stdout;
            // Signal 33 is glibc's own, whose action no program can ask for or rely on.
            let mask = |hex| u64::from_str_radix(hex, 16).unwrap() & !(1 << 32);
            Vec::from_iter(lines.split_whitespace().skip(1).step_by(2).map(mask))
        };
        assert_eq!(masks(&[WEFT, "run"]), masks(&[]));
    }
}

#[test]
fn the_users_preloads_follow_the_recorder() {
    let sandbox = Sandbox::new();
    let (mut command, _) = sandbox.recorder(&["printenv", "LD_PRELOAD"]);
    let list = command.env("LD_PRELOAD", "libm.so.6 libdl.so.2").succeed().stdout;
    assert!(list.ends_with("/libweft_record.so:libm.so.6:libdl.so.2\n"), "{list}");
}

#[test]
fn a_program_that_cannot_start_leaves_no_trace() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("data"), "").unwrap();
    fs::write(sandbox.path("job-of-mine"), "#!/no/such/shell\n").unwrap();
    fs::set_permissions(sandbox.path("job-of-mine"), Permissions::from_mode(0o755)).unwrap();
    for (program, code, message) in [
        ("./absent", 127, "cannot run ./absent: no such file"),
        ("absent\x1b", 127, "cannot run absent\\u{1b}: not found in PATH"),
        ("job-of-mine", 127, "write ./job-of-mine"),
        ("./job-of-mine", 127, "its interpreter is not found"),
        ("./data", 126, "chmod +x ./data"),
        ("/", 126, "it is a directory"),
    ] {
        assert_refused(&mut sandbox.weft(&["run", "--", program]), code, message);
    }
    assert!(sandbox.default_traces().is_empty());
}

#[test]
fn nothing_is_overwritten() {
    let sandbox = Sandbox::new();
    let run = |output: &str| sandbox.weft(&["run", "-o", output, "--", "echo", "ran"]);
    run("a/trace").succeed();
    let first = RunInfo::load(&sandbox.path("a/trace")).unwrap();
    assert_refused(&mut run("a/trace"), 125, "a/trace already holds a trace");
    assert_refused(&mut run("a"), 125, "a exists and is not empty");
    assert_refused(&mut run("a/trace/run.json"), 125, "is no directory");
    assert_eq!(RunInfo::load(&sandbox.path("a/trace")).unwrap(), first);
}

#[test]
fn an_unwritable_place_is_refused_before_the_program_starts() {
    let sandbox = Sandbox::new();
    let mut given = sandbox.weft(&["run", "-o", "/proc/trace", "--", "echo", "ran"]);
    assert_refused(&mut given, 125, "cannot write a trace in /proc/trace");
    let mut default = sandbox.weft(&["run", "--", "echo", "ran"]);
    assert_refused(default.current_dir("/proc"), 125, "choose another place with -o");
}

#[test]
fn simultaneous_runs_get_a_trace_each_and_unpack_the_libraries_safely() {
    let sandbox = Sandbox::new();
    let start = |_| sandbox.weft(&["run", "true"]).env("WEFT_HOME", sandbox.path("home")).start();
    for running in (0..12).map(start).collect::<Vec<_>>() {
        let output = running.finish();
        assert!(output.status.success() && output.stderr.lines().count() == 1, "{output:?}");
    }
    assert_eq!(sandbox.default_traces().len(), 12);
}

measuring_test! {
    /// A program that is kept from a core for long enough is recorded.
    fn a_brief_run_says_why_nothing_was_recorded() {
        let (output, _) = Sandbox::new().record(&["true"]);
        assert!(output.stderr.contains("nothing was recorded: no process used MPI"), "{output:?}");
    }
}

#[test]
fn a_static_program_is_named_as_why_nothing_was_recorded() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("gcc", "launch_plain.c", &["-static"]);
    let behind_launcher = sandbox.record_mpi(&Mpi::open_mpi(), 1, &["--map-by", "node", &program]);
    for (output, _) in [sandbox.record(&[&program]), behind_launcher] {
        assert_eq!(output.stdout, "ran\n");
        assert!(output.stderr.contains("./launch_plain is statically linked"), "{output:?}");
    }
}

#[test]
fn libraries_are_repaired_or_taken_from_an_installed_copy() {
    let sandbox = Sandbox::new();
    let flags = |name: &str, value: &Path| {
        let mut command = sandbox.weft(&["flags", "--link"]);
        command.env(name, value);
        command
    };
    let line = flags("WEFT_HOME", &sandbox.path("home")).succeed().stdout;
    let lib = Path::new(line.split(' ').next().unwrap().strip_prefix("-L").unwrap());
    let whole = fs::read(lib.join("libweft.so")).unwrap();
    fs::write(lib.join("libweft.so"), "damaged").unwrap();
    flags("WEFT_HOME", &sandbox.path("home")).succeed();
    assert!(fs::read(lib.join("libweft.so")).unwrap() == whole);

    assert_eq!(flags("WEFT_PREFIX", lib.parent().unwrap()).succeed().stdout, line);
    assert_refused(&mut flags("WEFT_PREFIX", lib), 1, "holds no lib/libweft_record.so");
    assert_refused(&mut flags("WEFT_HOME", &sandbox.path("a b")), 1, "its path has ' '");
}

#[test]
fn without_a_usable_home_the_libraries_go_to_a_temporary_folder() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.weft(&["run", "printenv", "LD_PRELOAD"]);
    command.env_remove("WEFT_HOME").env_remove("XDG_DATA_HOME").env("HOME", "/proc");
    assert!(Path::new(command.succeed().stdout.trim()).starts_with(sandbox.path("")));
}
