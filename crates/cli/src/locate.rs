//! Finds and opens the trace that a command works on.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Context;
use weft_analysis::{Error, Options, Report, Session};
use weft_format::layout;
use weft_read::{RunInfo, Trace};

/// Finds the trace as `trace` does, and opens all of it with its clocks corrected.
pub fn open(given: Option<PathBuf>) -> anyhow::Result<Trace> {
    open_with_cache(given, &mut Options::default(), false)
}

/// As `open`, with the options' cache set to the trace's unless it is to be `uncached`.
pub fn open_with_cache(
    given: Option<PathBuf>,
    options: &mut Options,
    uncached: bool,
) -> anyhow::Result<Trace> {
    let (path, session) = (trace(given)?, Session { uncached, ..Session::default() });
    let mut trace =
        crate::progress::show(&session.progress, || session.open_with_cache(&path, options))?;
    trace.show_totals();
    Ok(trace)
}

/// Makes the report of a trace in this process alone.
pub fn analyse(path: &Path, options: &Options) -> anyhow::Result<Report> {
    let session = Session::default();
    let report = crate::progress::show(&session.progress, || session.report(path, options))?;
    Ok(report.ok_or(Error::Abandoned)?)
}

/// As `path`, for reading. If the job is running on other nodes, they bring the trace up to date.
pub fn trace(given: Option<PathBuf>) -> anyhow::Result<PathBuf> {
    path(given).inspect(|trace| crate::nodes::refresh(trace))
}

/// The trace that was given; or else the working directory if it is one, or the newest in it.
pub fn path(given: Option<PathBuf>) -> anyhow::Result<PathBuf> {
    if let Some(given) = given {
        return Ok(given);
    }
    if started(Path::new(".")).is_some() {
        return Ok(".".into());
    }
    fs::read_dir(".")
        .context("cannot look for a trace in the working directory")?
        .filter_map(|entry| {
            let path = PathBuf::from(entry.ok()?.file_name());
            // A folder comes before its pack, as it has a cache.
            Some((started(&path)?, path.is_dir(), path))
        })
        .max()
        .map(|(.., path)| path)
        .context(
            "there is no trace in the working directory. Name one, or record one with \
             'weft run -- COMMAND'.",
        )
}

/// `None` for what is no trace. The run's own record comes first, as it survives copying.
fn started(trace: &Path) -> Option<SystemTime> {
    let is_pack = || trace.extension() == Some(layout::PACK_EXTENSION.as_ref()) && trace.is_file();
    (trace.join(layout::MARKER).is_file() || is_pack()).then_some(())?;
    match RunInfo::load(trace) {
        Some(run) => Some(SystemTime::UNIX_EPOCH + Duration::from_nanos(run.started_unix_ns)),
        None => weft_read::made(trace),
    }
}
