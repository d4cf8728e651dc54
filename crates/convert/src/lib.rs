//! Exports traces for other tools, and imports theirs.
//!
//! Each format is a module. An exporter gets an [`Export`] and an importer an [`Import`]; both
//! write into a draft folder, which takes the destination's name only once all is written.

mod destination;
mod error;
mod exporting;
pub mod otf2;
pub mod ovni;
pub mod paraver;
pub mod parquet;
pub mod perfetto;
mod progress;
mod samples;
mod selection;
mod walk;

use std::path::{Path, PathBuf};

use weft_read::Trace;

use crate::destination::Destination;
pub use crate::error::Error;
pub use crate::progress::Progress;
pub use crate::selection::Selection;

type Result<T> = std::result::Result<T, Error>;

/// What an exporter works from.
pub struct Export<'a> {
    pub trace: &'a Trace,
    pub selection: &'a Selection,
    /// An empty folder to write into.
    pub folder: &'a Path,
    /// It follows the reading of the selected streams by itself, once over.
    pub progress: &'a Progress,
}

/// What an importer works from.
pub struct Import<'a> {
    pub source: &'a Path,
    /// An empty folder to write the trace into.
    pub folder: &'a Path,
    pub progress: &'a Progress,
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
pub type Importer = fn(&Import) -> Result<Outcome>;

/// Writes the selected part of a trace into `destination`, which must be new or empty.
pub fn export(
    exporter: Exporter,
    trace: &Trace,
    selection: &Selection,
    destination: &Path,
    progress: &Progress,
) -> Result<Outcome> {
    selection.check(trace)?;
    Destination::fill(destination, |folder| {
        let export = Export { trace, selection, folder, progress };
        export.begin_writing();
        exporter(&export)
    })
}

/// Makes a trace in `destination`, which must be new or empty, from another tool's.
pub fn import(source: &Path, destination: &Path, progress: &Progress) -> Result<Outcome> {
    std::fs::metadata(source).map_err(Error::reading(source))?;
    let importer = recognise(source).ok_or_else(|| Error::Unrecognised(source.into()))?;
    Destination::fill(destination, |folder| importer(&Import { source, folder, progress }))
}

fn recognise(source: &Path) -> Option<Importer> {
    /// Each importer, with the test for its input.
    type Known = (fn(&Path) -> bool, Importer);
    const IMPORTERS: &[Known] = &[(otf2::accepts, otf2::import), (ovni::is_trace, ovni::import)];
    IMPORTERS.iter().find(|(accepts, _)| accepts(source)).map(|&(_, importer)| importer)
}
