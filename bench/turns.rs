//! Has several programs take turns, a batch each, so that a host whose speed changes from second to
//! second slows them all alike. `timing.h` has their side of it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStdout, Stdio};
use std::time::Duration;

use tempfile::{NamedTempFile, TempDir};

use super::{bytes_under, command};

/// The nanoseconds of one iteration, and those of a clock read just before.
#[derive(Clone, Copy)]
pub struct Batch {
    pub ns: f64,
    pub clock_ns: f64,
}

impl Batch {
    pub fn parse(line: &str) -> Option<Self> {
        let (ns, clock_ns) = line.strip_prefix("BATCH ")?.split_once(' ')?;
        Some(Self { ns: ns.parse().ok()?, clock_ns: clock_ns.trim().parse().ok()? })
    }

    pub fn reads(self) -> f64 {
        self.ns / self.clock_ns
    }
}

pub struct Run {
    pub batches: Vec<Batch>,
    /// Of all that it wrote.
    pub bytes: u64,
}

struct Player {
    child: Child,
    output: BufReader<ChildStdout>,
    errors: NamedTempFile,
    directory: TempDir,
    /// Its id while it waits for its turn.
    stopped: Option<i32>,
    batches: Vec<Batch>,
}

impl Player {
    fn start(line: &str) -> Self {
        let (directory, errors) = (TempDir::new().unwrap(), NamedTempFile::new().unwrap());
        let mut child = command(directory.path(), line)
            .env("TAKE_TURNS", "1")
            .stdout(Stdio::piped())
            .stderr(File::create(&errors).unwrap())
            .spawn()
            .unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let mut player = Self { child, output, errors, directory, stopped: None, batches: vec![] };
        player.follow();
        player
    }

    /// Returns once it has stopped or ended.
    fn follow(&mut self) {
        let lines = (&mut self.output).lines().map_while(Result::ok);
        let mut lines = lines.inspect(|line| self.batches.extend(Batch::parse(line)));
        self.stopped = lines.find_map(|line| line.strip_prefix("READY ")?.parse().ok());
        let state = |id| fs::read_to_string(format!("/proc/{id}/stat")).ok();
        while self.stopped.and_then(state).is_some_and(|state| !state.contains(") T ")) {
            std::thread::sleep(Duration::from_micros(100));
        }
    }

    fn take_turn(&mut self) {
        if let Some(id) = self.stopped {
            // SAFETY: it only signals a process that this one started.
            unsafe { libc::kill(id, libc::SIGCONT) };
            self.follow();
        }
    }

    fn finish(mut self) -> Result<Run, String> {
        if !self.child.wait().unwrap().success() || self.batches.is_empty() {
            let errors = fs::read_to_string(&self.errors).unwrap_or_default();
            return Err(errors.trim().lines().last().unwrap_or("no result").into());
        }
        Ok(Run { batches: self.batches, bytes: bytes_under(self.directory.path()) })
    }
}

/// Runs each shell command in a folder of its own. One that fails gives the end of its errors.
pub fn run(lines: &[String]) -> Vec<Result<Run, String>> {
    let mut players: Vec<_> = lines.iter().map(|line| Player::start(line)).collect();
    while players.iter().any(|player| player.stopped.is_some()) {
        players.iter_mut().for_each(Player::take_turn);
    }
    players.into_iter().map(Player::finish).collect()
}

impl Run {
    /// The median of what `of` makes of each batch and the other's of the same turn.
    pub fn against(&self, other: &Self, of: impl Fn(f64, f64) -> f64) -> f64 {
        let pairs = self.batches.iter().zip(&other.batches);
        super::spread(pairs.map(|(own, other)| of(own.reads(), other.reads())))[1]
    }
}
