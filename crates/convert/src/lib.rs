//! Exports traces for other tools, and imports theirs.
//!
//! Each format is a module. An exporter gets an [`Export`] and an importer an `Import`; both
//! write into a draft folder, which takes the destination's name only once all is written.

mod destination;
mod error;
mod exporting;
mod interleaved;
pub mod otf2;
pub mod ovni;
mod page_cache;
pub mod paraver;
pub mod parquet;
pub mod perfetto;
mod pytorch;
mod queues;
mod samples;
mod selection;
mod slices;

use std::path::{self, Path, PathBuf};

use weft_read::{Process, Progress, Trace};

use crate::destination::Destination;
pub use crate::error::Error;
pub use crate::selection::Selection;

type Result<T> = std::result::Result<T, Error>;

/// What an exporter works from.
pub struct Export<'a> {
    pub trace: &'a Trace,
    pub selection: &'a Selection,
    /// The processes that fall to this worker.
    own: &'a [Process],
    /// An empty folder to write into.
    pub folder: &'a Path,
}

/// What an importer works from.
struct Import<'a> {
    source: &'a Path,
    /// An empty folder to write the trace into.
    folder: &'a Path,
    progress: &'a Progress,
}

/// What a conversion made.
#[derive(Debug, Default)]
pub struct Outcome {
    /// The file to open, relative to the destination; empty for the destination itself.
    pub entry: PathBuf,
    /// Sentences on what was left out or changed.
    pub notes: Vec<String>,
}

pub type Exporter = fn(&Export) -> Result<Outcome>;
type Importer = fn(&Import) -> Result<Outcome>;

/// Writes the selected part of a trace into `destination`, which must be new or empty. For Parquet,
/// several workers may have opened the trace together. They must then all call this.
pub fn export(
    exporter: Exporter,
    trace: &Trace,
    selection: &Selection,
    destination: &Path,
) -> Result<Outcome> {
    selection.check(trace)?;
    let workers = &trace.workers;
    let write = |folder: Option<&Path>| {
        let folder = workers.broadcast(|| Some(path::absolute(folder?).ok()?.into_os_string()));
        let folder = folder.ok_or(weft_analysis::Error::Abandoned)?;
        let own = trace.own_processes();
        let export = Export { trace, selection, own, folder: folder.as_ref() };
        export.begin_writing();
        let outcome = exporter(&export)?;
        // The folder takes its name only once all have written.
        trace.gather_problems();
        Ok(outcome)
    };
    if !workers.is_first() {
        return write(None);
    }
    let mut has_begun = false;
    let result = Destination::fill(destination, |folder| {
        has_begun = true;
        write(Some(folder))
    });
    if !has_begun {
        _ = write(None);
    }
    result
}

/// Makes a trace in `destination`, which must be new or empty, from another tool's.
pub fn import(source: &Path, destination: &Path, progress: &Progress) -> Result<Outcome> {
    std::fs::metadata(source).map_err(Error::reading(source))?;
    if source.join(weft_format::layout::MARKER).is_file()
        || weft_read::pack::Pack::open(source).is_ok()
    {
        return Err(Error::Native(source.into()));
    }
    let importer = recognise(source).ok_or_else(|| Error::Unrecognised(source.into()))?;
    Destination::fill(destination, |folder| importer(&Import { source, folder, progress }))
}

/// As `import`, from several files of PyTorch's profiler, of which each is a rank.
pub fn import_ranks(files: &[PathBuf], destination: &Path, progress: &Progress) -> Result<Outcome> {
    Destination::fill(destination, |folder| pytorch::import_files(files, folder, progress))
}

fn recognise(source: &Path) -> Option<Importer> {
    /// Each importer, with the test for its input.
    type Known = (fn(&Path) -> bool, Importer);
    const IMPORTERS: &[Known] = &[
        (otf2::accepts, otf2::import),
        (ovni::is_trace, ovni::import),
        (pytorch::accepts, pytorch::import),
    ];
    IMPORTERS.iter().find(|(accepts, _)| accepts(source)).map(|&(_, importer)| importer)
}
