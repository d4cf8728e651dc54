//! Runs the command as if weft were not between it and whoever signals it or waits for it.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Child, Command, ExitCode, ExitStatus, Stdio};
use std::time::Duration;
use std::{fs, io, mem, ptr, thread};

use libc::{c_int, sigset_t};

/// Signals that concern weft's own process, or that act on the whole job from the terminal.
const NOT_PASSED_ON: &[c_int] = &[
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
    libc::SIGSEGV,
    libc::SIGTSTP,
    libc::SIGTTIN,
    libc::SIGTTOU,
    libc::SIGCONT,
];

/// The time that a launcher may take between signalling one process of a job and the next.
const SIGNAL_SPREAD: Duration = Duration::from_millis(20);

/// Runs the command to its end, passing signals on. Afterwards they act on weft again, except
/// those of a failed write.
pub fn run(mut command: Command) -> io::Result<ExitStatus> {
    let awaited = signal_set(NOT_PASSED_ON);
    let mut original = signal_set(&[]);
    // SAFETY: both sets are initialised. An ignored SIGCHLD would discard the child's status.
    let on_child = unsafe {
        libc::sigprocmask(libc::SIG_BLOCK, &awaited, &mut original);
        libc::signal(libc::SIGCHLD, libc::SIG_DFL)
    };
    let parent = process::id() as libc::pid_t;
    // SAFETY: the closure makes only calls that are safe between fork and exec.
    unsafe {
        command.pre_exec(move || {
            libc::signal(libc::SIGCHLD, on_child);
            libc::sigprocmask(libc::SIG_SETMASK, &original, ptr::null_mut());
            // SIGKILL cannot be caught and passed on.
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            if libc::getppid() != parent {
                libc::raise(libc::SIGKILL);
            }
            Ok(())
        });
    }
    let bystander = Bystander::start();
    let status = command.spawn().and_then(|child| supervise(child, &awaited, bystander));

    let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the sets and the time are initialised.
    unsafe {
        // What is still pending was meant for the command.
        while libc::sigtimedwait(&awaited, ptr::null_mut(), &at_once) > 0 {}
        libc::sigaddset(&mut original, libc::SIGPIPE);
        libc::sigaddset(&mut original, libc::SIGXFSZ);
        libc::sigprocmask(libc::SIG_SETMASK, &original, ptr::null_mut());
    }
    status
}

fn supervise(
    mut child: Child,
    awaited: &sigset_t,
    mut bystander: Option<Bystander>,
) -> io::Result<ExitStatus> {
    let pid = child.id() as libc::pid_t;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // SAFETY: the set is initialised, and the information is optional.
        let signal = unsafe { libc::sigwaitinfo(awaited, ptr::null_mut()) };
        if signal < 0 || signal == libc::SIGCHLD {
            continue;
        }
        let sent_to_group = bystander.as_ref().is_some_and(|other| other.received(signal));
        if sent_to_group {
            bystander = Bystander::start();
        }
        // SAFETY: the child has not been waited for, so the id is still its own.
        unsafe {
            if !sent_to_group || libc::getpgid(pid) != libc::getpgrp() {
                libc::kill(pid, signal);
            }
        }
    }
}

/// An idle process beside the command, with signals blocked. Terminals and launchers signal the
/// whole process group; passing that on would deliver it twice, and to `mpirun` and many programs
/// a second signal means "give up at once". Only a bystander can tell the two ways apart.
struct Bystander(Child);

impl Bystander {
    fn start() -> Option<Self> {
        let mut command = Command::new("/bin/cat");
        command.env_clear().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().ok().map(Self)
    }

    fn received(&self, signal: c_int) -> bool {
        let is_pending = || {
            let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).ok()?;
            let mask = status.lines().find_map(|line| line.strip_prefix("ShdPnd:"))?;
            Some(u64::from_str_radix(mask.trim(), 16).ok()? >> (signal - 1) & 1 == 1)
        };
        thread::sleep(SIGNAL_SPREAD);
        is_pending().unwrap_or(false)
    }
}

impl Drop for Bystander {
    fn drop(&mut self) {
        // It can only have ended already.
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Every signal but those given.
fn signal_set(except: &[c_int]) -> sigset_t {
    // SAFETY: a signal set is plain integers, and the calls only write to it.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigfillset(&mut set);
        for &signal in except {
            libc::sigdelset(&mut set, signal);
        }
        set
    }
}

/// Dies of the signal that the command died of, or else returns its exit code.
pub fn end_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    // SAFETY: the calls change only this process's own settings, and the set is initialised.
    unsafe {
        // A core file of weft's would overwrite the program's.
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_SETMASK, &signal_set(&[signal]), ptr::null_mut());
        libc::raise(signal);
    }
    // The first process of a container cannot be killed from within.
    ExitCode::from(128 + signal as u8)
}
