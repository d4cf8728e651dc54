//! Reads an archive into a trace, one process at a time.

mod archive;
mod devices;
mod mpi;
mod names;
mod openmp;
mod process;
mod regions;
mod source;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use weft_format::definition::Note;
use weft_format::{Definition, Severity, layout};

use self::archive::Archive;
use self::process::ProcessReader;
use self::source::{Source, damaged, events_path};
use super::library::{Library, Reader};
use crate::{Error, Import, Outcome, Result};

/// Made-up ids of one width keep the order of processes that start at the same moment.
const FIRST_PID: u32 = 100_000_000;

/// What could not be taken over, in all processes.
#[derive(Default)]
struct Tally {
    skipped: BTreeMap<&'static str, u64>,
    /// Nonblocking receives whose end was never recorded.
    open_receives: u64,
}

impl Tally {
    fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if !self.skipped.is_empty() {
            let kinds: Vec<_> =
                self.skipped.iter().map(|(name, n)| format!("{n} {name}")).collect();
            notes.push(format!("The import skipped these OTF2 records: {}.", kinds.join(", ")));
        }
        if self.open_receives > 0 {
            notes.push(format!(
                "The OTF2 archive does not say how {} nonblocking receives ended, so their messages \
                 cannot be matched. EZTrace 2.0 never records that.",
                self.open_receives
            ));
        }
        notes
    }
}

/// The anchor file that a path names, or the only one in a directory.
fn anchor(source: &Path) -> Option<PathBuf> {
    let is_anchor =
        |path: &PathBuf| path.is_file() && path.extension().is_some_and(|e| e == "otf2");
    let Ok(entries) = fs::read_dir(source) else { return Some(source.into()).filter(is_anchor) };
    let mut anchors = entries.filter_map(|entry| Some(entry.ok()?.path())).filter(is_anchor);
    anchors.next().filter(|_| anchors.next().is_none())
}

pub fn accepts(source: &Path) -> bool {
    anchor(source).is_some()
}

pub(crate) fn import(import: &Import) -> Result<Outcome> {
    let anchor = anchor(import.source).ok_or_else(|| Error::Unrecognised(import.source.into()))?;
    let (folder, definitions) = (anchor.with_extension(""), anchor.with_extension("def"));
    let library = Library::get()?;
    fs::File::open(&anchor).map_err(Error::reading(&anchor))?;
    let reader = Reader::open(library, &anchor).map_err(damaged(&anchor))?;
    fs::File::open(&definitions).map_err(Error::reading(&definitions))?;
    let archive = Archive::new(reader.definitions().map_err(damaged(&definitions))?);
    let archive = archive.filter(|archive| !archive.processes.is_empty()).ok_or_else(|| {
        Error::Damaged { path: definitions, why: "it defines no clock or no location".into() }
    })?;

    let locations = || archive.processes.iter().flat_map(|process| &process.locations);
    reader.select(locations().map(|location| location.id)).map_err(damaged(&folder))?;
    let size = |location| events_path(&folder, location).metadata().map_or(0, |file| file.len());
    let progress = import.progress.begin("reading", locations().map(size).sum());
    let mut tally = Tally::default();
    for (pid, process) in (FIRST_PID..).zip(&archive.processes) {
        let open = |location| Source::open(&reader, &folder, location, &progress);
        let sources = process.locations.iter().map(open).collect::<Result<_>>()?;
        ProcessReader::new(import.folder, &archive, process, pid, sources, &mut tally)?.read()?;
    }
    let notes = tally.notes();
    keep_notes(import.folder, &archive, &notes).map_err(Error::writing(import.folder))?;
    Ok(Outcome { entry: PathBuf::new(), notes })
}

/// Adds the notes to every process, so that reports say them of the whole trace.
fn keep_notes(trace: &Path, archive: &Archive, notes: &[String]) -> io::Result<()> {
    let mut bytes = Vec::new();
    for note in notes {
        Definition::from(Note { severity: Severity::Warning, text: note.into() }).put(&mut bytes);
    }
    (FIRST_PID..).zip(&archive.processes).try_for_each(|(pid, process): (u32, _)| {
        let name = format!("{pid}.{}", layout::DEFINITIONS_EXTENSION);
        let path = layout::node_directory(trace, &process.host).join(name);
        fs::File::options().append(true).open(path)?.write_all(&bytes)
    })
}
