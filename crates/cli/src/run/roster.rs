//! Who belongs to a trace, and who is still running. It uses only file operations that are atomic
//! on network file systems, and nobody ever waits for long.
//!
//! ```text
//! TRACE/.run/key           the job that owns the trace
//! TRACE/.run/joined/RANK   a rank joins once; if it comes again, that is another run
//! TRACE/.run/running/RANK  whoever can remove this folder may be the last to leave
//! TRACE/.run/left/RANK     moved here from `running`
//! TRACE/.run/failure       the wait status of the first rank to fail
//! TRACE/.run/ended         made by the one that writes the summary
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
    /// Whether it made the directory.
    is_new: bool,
    job: Option<Job>,
}

impl Seat {
    /// Claims a new or empty directory, or joins the other ranks of `job` in it. `None` if it is
    /// in use for anything else.
    pub fn take(trace: &Path, job: Option<&Job>) -> io::Result<Option<Self>> {
        let is_new = !fs::exists(trace)?;
        fs::create_dir_all(trace)?;
        let roster = trace.join(ROSTER);
        let key = job.map_or("none\n".into(), |job| format!("{:016x}\n", job.key));
        let mut is_first = false;
        // The roster is the first thing that a rank puts there, and the marker comes after it.
        let is_empty = fs::read_dir(trace)?.next().is_none();
        if is_empty || fs::exists(&roster)? && !fs::exists(trace.join(layout::MARKER))? {
            for folder in ["joined", "left"] {
                fs::create_dir_all(roster.join(folder))?;
            }
            is_first = atomic_file::create(&roster.join("key"), key.as_bytes())?;
        }
        let belongs = match job {
            Some(job) => unless_gone(join(&roster, &key, job.rank))?,
            None => is_first,
        };
        Ok(belongs.then(|| Self { trace: trace.into(), is_first, is_new, job: job.cloned() }))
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
        self.job.as_ref().map_or(Ok(true), |job| unless_gone(leave(&self.roster(), job)))
    }

    /// Removes the roster unless more ranks may come. A failure leaves empty files, and no harm.
    pub fn clear_up(&self) {
        let joined = count(&self.roster().join("joined")).ok();
        if self.job.as_ref().is_none_or(|job| job.size == joined) {
            // In one step, or the next run of the job could take a seat that has just been cleared.
            let old = self.trace.join(".ended");
            let _ = fs::rename(self.roster(), &old).and_then(|()| fs::remove_dir_all(old));
        }
    }

    /// Takes back a trace whose command could not be started, so that the name can be used again.
    pub fn withdraw(&self) {
        if self.job.is_none() {
            self.clear_up();
            let _ = fs::remove_file(self.trace.join(layout::MARKER))
                .and_then(|()| fs::remove_file(self.trace.join(layout::RUN_INFO)))
                .and_then(|()| if self.is_new { fs::remove_dir(&self.trace) } else { Ok(()) });
        } else {
            let _ = self.leave();
        }
    }

    fn roster(&self) -> PathBuf {
        self.trace.join(ROSTER)
    }
}

fn join(roster: &Path, key: &str, rank: u32) -> io::Result<bool> {
    let (joined, running) = (roster.join("joined"), roster.join("running"));
    if fs::read(roster.join("key"))? != key.as_bytes()
        || age(&joined)? > STALE
        || !is_new(File::create_new(joined.join(rank.to_string())))?
    {
        return Ok(false);
    }
    // The folder goes whenever it is empty, which may be between these two steps.
    loop {
        is_new(fs::create_dir(&running))?;
        if unless_gone(File::create(running.join(rank.to_string())).map(|_| true))? {
            return Ok(true);
        }
    }
}

fn leave(roster: &Path, job: &Job) -> io::Result<bool> {
    let [joined, running, left] = ["joined", "running", "left"].map(|name| roster.join(name));
    fs::rename(running.join(job.rank.to_string()), left.join(job.rank.to_string()))?;
    if fs::remove_dir(&running).is_err() {
        return Ok(false);
    }
    let start = Instant::now();
    loop {
        let gone = count(&left)?;
        if count(&joined)? > gone {
            return Ok(false);
        }
        if job.size == Some(gone) || start.elapsed() > GRACE {
            return is_new(File::create_new(roster.join("ended")));
        }
        thread::sleep(Duration::from_millis(50));
    }
}

fn count(folder: &Path) -> io::Result<u32> {
    Ok(fs::read_dir(folder)?.count() as u32)
}

/// False if a file was missing, as all are once the roster has been cleared.
fn unless_gone(result: io::Result<bool>) -> io::Result<bool> {
    result.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(false) } else { Err(error) })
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
