//! Who belongs to a trace, and who is still running. It uses only file operations that are atomic
//! on network file systems, and nobody ever waits for long.
//!
//! ```text
//! TRACE/.run/key          the job that owns the trace
//! TRACE/.run/joined/RANK  a rank joins once; if it comes again, that is another run
//! TRACE/.run/running/RANK whoever removes this folder is the last to leave
//! TRACE/.run/failure      the wait status of the first rank to fail
//! ```

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::path::{self, Path, PathBuf};
use std::process::ExitStatus;
use std::thread;
use std::time::{Duration, Instant};

use weft_format::layout;

use super::job::Job;
use crate::atomic_file;

const ROSTER: &str = ".run";

/// How long the last rank to leave waits for ranks that have not joined. They may never: they
/// need not run under weft.
const GRACE: Duration = Duration::from_secs(2);

/// A trace that no rank has joined for this long belongs to an earlier job with the same key.
const STALE: Duration = Duration::from_secs(600);

/// One `weft run`'s membership of a trace.
pub struct Seat {
    pub trace: PathBuf,
    /// Whether it claimed the trace, and so has to set it up.
    pub is_first: bool,
    job: Option<Job>,
}

impl Seat {
    /// Claims a new or empty directory, or joins the other ranks of `job` in it. `None` if it is
    /// in use for anything else.
    pub fn take(trace: &Path, job: Option<&Job>) -> io::Result<Option<Self>> {
        fs::create_dir_all(trace)?;
        let roster = trace.join(ROSTER);
        // In this order, because the roster is the first thing that a rank puts there.
        if fs::read_dir(trace)?.next().is_some() && !fs::exists(&roster)? {
            return Ok(None);
        }
        let seat = |is_first| Self { trace: trace.into(), is_first, job: job.cloned() };
        let Some(job) = job else {
            return Ok(is_new(fs::create_dir(&roster))?.then(|| seat(true)));
        };

        // A run outside a launcher has a roster with no key.
        if fs::exists(trace.join(layout::MARKER))? && !fs::exists(roster.join("key"))? {
            return Ok(None);
        }
        fs::create_dir_all(&roster)?;
        let key = format!("{:016x}\n", job.key);
        let is_first = atomic_file::create(&roster.join("key"), key.as_bytes())?;
        if fs::read(roster.join("key"))? != key.as_bytes() {
            return Ok(None);
        }
        let (joined, rank) = (roster.join("joined"), job.rank.to_string());
        fs::create_dir_all(&joined)?;
        let idle = age(&joined)?;
        if idle > STALE || !is_new(File::create_new(joined.join(&rank)))? {
            return Ok(None);
        }
        let running = roster.join("running");
        // The folder goes whenever it is empty, which may be between these two steps.
        loop {
            match fs::create_dir_all(&running).and_then(|()| File::create(running.join(&rank))) {
                Err(error) if error.kind() == ErrorKind::NotFound && fs::exists(&roster)? => {}
                result => return result.map(|_| Some(seat(is_first))),
            }
        }
    }

    /// A folder for files that are needed only while the command runs.
    pub fn scratch(&self) -> io::Result<PathBuf> {
        path::absolute(self.roster())
    }

    /// Whether this is the first failure among several ranks.
    pub fn report_failure(&self, status: ExitStatus) -> bool {
        let (path, status) = (self.roster().join("failure"), status.into_raw().to_string());
        self.job.is_some() && atomic_file::create(&path, status.as_bytes()).unwrap_or(false)
    }

    pub fn first_failure(&self) -> Option<ExitStatus> {
        let status = fs::read_to_string(self.roster().join("failure")).ok()?;
        status.parse().ok().map(ExitStatus::from_raw)
    }

    /// Whether this was the last to leave. At most one ever is.
    pub fn leave(&self) -> io::Result<bool> {
        let Some(job) = &self.job else { return Ok(true) };
        let roster = self.roster();
        let running = roster.join("running");
        fs::remove_file(running.join(job.rank.to_string()))?;
        if fs::remove_dir(&running).is_err() {
            return Ok(false);
        }
        let count_joined = || fs::read_dir(roster.join("joined")).map(Iterator::count);
        let (joined, start) = (count_joined()?, Instant::now());
        while job.size.is_none_or(|size| joined < size as usize) && start.elapsed() < GRACE {
            thread::sleep(Duration::from_millis(50));
            if count_joined()? > joined {
                return Ok(false);
            }
        }
        Ok(!fs::exists(&running)? && is_new(File::create_new(roster.join("ended")))?)
    }

    /// Removes what only a running job needs. Failure leaves a few empty files, and no harm.
    pub fn clear_up(&self) {
        let joined = fs::read_dir(self.roster().join("joined")).map_or(0, Iterator::count);
        if self.job.as_ref().is_none_or(|job| job.size == Some(joined as u32)) {
            let _ = fs::remove_dir_all(self.roster());
        }
    }

    /// Takes back a trace whose command could not be started, so that the name can be used again.
    pub fn withdraw(&self) {
        if self.job.is_none() {
            self.clear_up();
            let _ = fs::remove_file(self.trace.join(layout::MARKER))
                .and_then(|()| fs::remove_file(self.trace.join(layout::RUN_INFO)));
        } else {
            let _ = self.leave();
        }
    }

    fn roster(&self) -> PathBuf {
        self.trace.join(ROSTER)
    }
}

/// The time since the folder changed, by the file server's clock, which need not be this node's.
fn age(folder: &Path) -> io::Result<Duration> {
    let changed = fs::metadata(folder)?.modified()?;
    if changed.elapsed().is_ok_and(|age| age < STALE) {
        return Ok(Duration::ZERO);
    }
    let now = tempfile::tempfile_in(folder.join(".."))?.metadata()?.modified()?;
    Ok(now.duration_since(changed).unwrap_or_default())
}

/// Whether the creation succeeded, as against finding the name taken.
fn is_new<T>(creation: io::Result<T>) -> io::Result<bool> {
    match creation {
        Ok(_) => Ok(true),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(error),
    }
}
