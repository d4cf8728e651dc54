//! The few lines that end `weft run`. The job's nodes stand idle meanwhile, so they have a deadline.

use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use weft_analysis::words::{bytes, time};
use weft_analysis::{Session, Summary};
use weft_read::Trace;

use super::{FINDINGS_SHOWN, overview};
use crate::messages::quoted;
use crate::page::Page;

/// The job is held for at most this, and a twentieth of its own time.
const HOLD: Duration = Duration::from_secs(2);
/// Printing and exiting come after the deadline.
const MARGIN: Duration = Duration::from_millis(150);

/// Prints on standard error. `ended` is when the command did.
pub fn print(trace: Trace, ended: Instant) -> anyhow::Result<()> {
    let deadline = ended + HOLD - MARGIN + Duration::from_nanos(trace.job_ns()) / 20;
    let (path, size, run_ns) =
        (trace.path.clone(), trace.bytes_for(&(0..u64::MAX)), trace.job_ns());
    let mut page = Page::default();
    page.blank();
    match best(trace, deadline)? {
        Some(Summary { report, stretch }) => {
            let name = if stretch.is_some() { "weft, on a part of the run" } else { "weft" };
            overview::heading(&mut page, &report, name, &path);
            if let Some(stretch) = stretch {
                let [from, to, run] =
                    [stretch.start, stretch.end, run_ns].map(|ns| time(ns as f64 / 1e9));
                let text = format!(
                    "So as not to hold the job up, this covers only {from} to {to} of the run's \
                     {run}. The report covers all of it."
                );
                page.paragraph("  ! ", &text);
            }
            overview::warnings(&mut page, &report, 3);
            overview::findings(&mut page, &report, &path, FINDINGS_SHOWN);
        }
        None => {
            page.title(&format!("weft: recorded {} of events", bytes(size as f64)), &path);
            page.paragraph("  ", "There is no summary, as making one would hold the job up.");
        }
    }
    page.command("  More: ", &format!("weft report {}", quoted(&path)));
    Ok(page.print_to_stderr()?)
}

/// An analysis that is still under way at the deadline ends with the process.
fn best(trace: Trace, deadline: Instant) -> anyhow::Result<Option<Summary>> {
    let (session, (sender, receiver)) = (Session::default(), channel());
    let (progress, is_quick) = (session.progress.clone(), Summary::is_quick(&trace));
    std::thread::Builder::new().stack_size(8 << 20).spawn(move || {
        let result = session.summarise(trace, deadline, |summary| _ = sender.send(Ok(summary)));
        result.unwrap_or_else(|error| _ = sender.send(Err(error)));
    })?;
    let next = || match is_quick {
        true => receiver.recv().ok(),
        false => receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok(),
    };
    Ok(crate::progress::show(&progress, || std::iter::from_fn(next).last()).transpose()?)
}
