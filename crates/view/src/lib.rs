//! Shows a trace in a browser, or as one web page.
//!
//! `index` holds the trace in trees of sums, `query` turns those into what one screen needs, and
//! `api` and `http` hand that to the page in `web/`.

mod api;
mod assets;
mod digest;
mod html;
mod http;
mod index;
mod query;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::{Mutex, OnceLock};

use weft_read::Trace;

pub use http::Server;

use crate::index::{Overlay, Threads, Timeline};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] weft_read::Error),

    #[error(transparent)]
    Analysis(#[from] weft_analysis::Error),

    #[error(
        "cannot write the viewer's index: {0}. It needs about twice the trace's size, in the trace \
         or else in TMPDIR"
    )]
    Index(#[from] std::io::Error),
}

/// An open trace, and as much of its index as is ready.
pub struct Viewer {
    trace: Trace,
    threads: Threads,
    timeline: OnceLock<Timeline>,
    overlay: OnceLock<Overlay>,
    /// Why the rest of the index will not come.
    failure: OnceLock<String>,
    /// One selection is analysed at a time, and only the latest that was asked for.
    selecting: Mutex<()>,
    selections: AtomicU64,
}

impl Viewer {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let trace = weft_analysis::Session::default().open(path)?;
        if trace.processes.is_empty() {
            return Err(weft_analysis::Error::Empty(PathBuf::from(path)).into());
        } else if trace.is_profile() {
            return Err(weft_analysis::Error::OnlyTotals.into());
        }
        Ok(Self {
            threads: Threads::new(&trace),
            trace,
            timeline: OnceLock::new(),
            overlay: OnceLock::new(),
            failure: OnceLock::new(),
            selecting: Mutex::new(()),
            selections: AtomicU64::new(0),
        })
    }

    /// Loads or builds what the events alone give. With `keep`, what is built stays in the trace.
    fn index(&self, keep: bool) -> Result<&Timeline, Error> {
        let timeline = Timeline::obtain(&self.trace, &self.threads, keep)?;
        Ok(self.timeline.get_or_init(|| timeline))
    }

    /// Makes the whole index, and the timeline first: that is something to look at meanwhile.
    fn prepare(&self) -> Result<(), Error> {
        let timeline = self.index(true)?;
        let overlay = aside(|| Overlay::obtain(&self.trace, &self.threads, timeline, true))?;
        self.overlay.get_or_init(|| overlay);
        Ok(())
    }
}

/// Runs long work on threads of its own, so that drawing does not queue behind it.
fn aside<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().build().expect("threads can be started").install(work)
}
