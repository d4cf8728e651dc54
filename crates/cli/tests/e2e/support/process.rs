//! Runs commands with a time limit.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

/// Only a hang takes this long, even on a loaded machine.
const LIMIT: Duration = Duration::from_secs(180);

#[derive(Debug)]
pub struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

pub trait Run {
    /// Starts the command in a process group of its own.
    fn start(&mut self) -> Running;

    /// Runs the command to its end, whatever its status.
    fn finish(&mut self) -> Output {
        self.start().finish()
    }

    #[track_caller]
    fn succeed(&mut self) -> Output {
        let running = self.start();
        let command = running.command.clone();
        let output = running.finish();
        let Output { status, stdout, stderr } = &output;
        assert!(status.success(), "{command} ended with {status}\n{stdout}\n{stderr}");
        output
    }
}

impl Run for Command {
    fn start(&mut self) -> Running {
        let command = format!("{:?} {:?}", self.get_program(), self.get_args().collect::<Vec<_>>());
        // Files, not pipes: nothing blocks on them, and they can be read at any time.
        let [stdout, stderr] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
        let child = (self.process_group(0).stdin(Stdio::null()))
            .stdout(stdout.as_file().try_clone().unwrap())
            .stderr(stderr.as_file().try_clone().unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("{command}: {error}. 'make setup' installs it."));
        let [stdout, stderr] = [stdout, stderr].map(|file| file.reopen().unwrap());
        Running { command, child, stdout, stderr }
    }
}

/// A command that is ended, with its process group, when this is dropped.
pub struct Running {
    command: String,
    child: Child,
    stdout: File,
    stderr: File,
}

impl Running {
    pub fn id(&self) -> i32 {
        self.child.id() as i32
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: the child has not been waited for, so the id is still its own.
        unsafe { libc::kill(self.id(), signal) };
    }

    pub fn signal_group(&self, signal: i32) {
        // SAFETY: as in `signal`; the child leads the group.
        unsafe { libc::killpg(self.id(), signal) };
    }

    /// Waits until standard output holds `text`, and returns all of it so far.
    pub fn await_output(&mut self, text: &str) -> String {
        self.poll(|this| Some(read(&this.stdout)).filter(|output| output.contains(text)))
    }

    pub fn finish(mut self) -> Output {
        let status = self.poll(|this| this.child.try_wait().unwrap());
        Output { status, stdout: read(&self.stdout), stderr: read(&self.stderr) }
    }

    fn poll<T>(&mut self, mut ready: impl FnMut(&mut Self) -> Option<T>) -> T {
        let start = Instant::now();
        while start.elapsed() < LIMIT {
            let has_ended = self.child.try_wait().unwrap().is_some();
            match ready(self) {
                Some(result) => return result,
                None if has_ended => break,
                None => thread::sleep(Duration::from_millis(5)),
            }
        }
        let (stdout, stderr) = (read(&self.stdout), read(&self.stderr));
        panic!("waited in vain for {}\n{stdout}\n{stderr}", self.command);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            // Launchers put their ranks in other groups, and need a moment to end them.
            self.signal_group(libc::SIGTERM);
            thread::sleep(Duration::from_secs(2));
            self.signal_group(libc::SIGKILL);
            self.child.wait().unwrap();
        }
    }
}

fn read(mut file: &File) -> String {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
    String::from_utf8_lossy(&bytes).into()
}
