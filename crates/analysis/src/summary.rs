//! The best report that can be had by a deadline.
//!
//! **Method.** How quickly a trace is analysed depends on its shape and on the machine. So a short
//! stretch from the middle of the run comes first, and its pace says whether there is time for a
//! longer one, or for the whole.

use std::ops::Range;
use std::time::Instant;

use weft_read::Trace;

use crate::{Cache, Error, Limits, Options, Report, Session};

/// A trace of this size is analysed whole, whatever the deadline.
const SMALL_BYTES: u64 = 16 << 20;
const FIRST_BYTES: u64 = 6 << 20;
/// A longer stretch would tell little more.
const MAX_BYTES: u64 = 96 << 20;
/// No core reads more in a second.
const BEST_BYTES_PER_S: f64 = 100e6;
/// Of the time that is left, the share that a plan may use.
const SAFETY: f64 = 0.7;

pub struct Summary {
    pub report: Report,
    /// The time that it covers, unless that is the whole run.
    pub stretch: Option<Range<u64>>,
}

impl Summary {
    pub fn is_quick(trace: &Trace) -> bool {
        /// A thread is as much work as so many bytes of events.
        const THREAD_BYTES: u64 = 2 << 10;
        let threads: usize = trace.processes.iter().map(|process| process.threads().len()).sum();
        trace.bytes_for(&(0..u64::MAX)) + THREAD_BYTES * threads as u64 <= SMALL_BYTES
    }
}

impl Session {
    /// Passes on ever better summaries, or none if not even one moment of the run could be analysed
    /// in time. It only plans for the deadline, and the caller must not wait past it.
    pub fn summarise(
        &self,
        mut trace: Trace,
        deadline: Instant,
        mut found: impl FnMut(Summary),
    ) -> Result<(), Error> {
        let left_s = || deadline.saturating_duration_since(Instant::now()).as_secs_f64();
        let (path, mut wanted) = (&trace.path.clone(), FIRST_BYTES);
        trace.hide_totals();
        trace.progress = self.progress.clone();
        let all = trace.bytes_for(&(0..u64::MAX));
        while all > SMALL_BYTES && !trace.is_profile() && wanted < all {
            let (time, begun) = (trace.middle(wanted.min(MAX_BYTES)), Instant::now());
            let bytes = trace.bytes_for(&time);
            if bytes as f64 > left_s() * BEST_BYTES_PER_S * rayon::current_num_threads() as f64 {
                return Ok(());
            } else if bytes > all / 2 && wanted == FIRST_BYTES {
                break;
            }
            trace.narrow_to(&time);
            let narrowed = self.align(trace, &Cache::default())?;
            let Range { start, end } = narrowed.kept();
            // The commands of its findings then carry these limits.
            let limits = Limits { from: Some(start), to: Some(end), ..Limits::default() };
            let report = Report::new(&narrowed, &Options { limits, ..Options::default() });
            drop(narrowed);
            let is_found =
                report.map(|report| found(Summary { report, stretch: Some(start..end) })).is_ok();
            trace = self.open_unaligned(path)?;
            // The middle of a job may fall between its programs.
            if !is_found {
                break;
            }
            wanted = (bytes as f64 / begun.elapsed().as_secs_f64() * left_s() * SAFETY) as u64;
            if wanted < all && wanted.min(MAX_BYTES) < 2 * bytes {
                return Ok(());
            }
        }
        drop(trace);
        let report = self.report(path, &Options::default())?.ok_or(Error::Abandoned)?;
        found(Summary { report, stretch: None });
        Ok(())
    }
}
