//! Reads the files of each process as they are, before anything is resolved across processes.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use weft_format::definition::{self, Anchor, Definition, Exit, Rank};
use weft_format::layout;
use weft_format::live::Owner;

use crate::Error;
use crate::index::Index;
use crate::ovni::Survey;
use crate::unfinished::{self, Presence};

pub(crate) struct ProcessFiles {
    pub events_path: PathBuf,
    pub process: definition::Process,
    pub anchors: Vec<Anchor>,
    pub rank: Option<Rank>,
    pub exit: Option<Exit>,
    pub presence: Presence,
    /// Whether it has no exit because it called `exec`.
    pub was_replaced: bool,
    /// All the other definitions, in order.
    pub definitions: Vec<Definition>,
    pub damaged_definitions: bool,
    pub unknown_definitions: bool,
    pub index: Index,
    pub ovni: Survey,
}

/// Refuses what is no trace, or one of a later version.
pub(crate) fn check_marker(trace: &Path) -> Result<(), Error> {
    let marker = trace.join(layout::MARKER);
    let text = fs::read(&marker).map_err(|error| match error.kind() {
        ErrorKind::NotFound if !trace.exists() => Error::Missing(trace.to_owned()),
        ErrorKind::NotFound | ErrorKind::NotADirectory => Error::NotATrace(trace.to_owned()),
        _ => Error::io(&marker)(error),
    })?;
    match layout::marker_version(&String::from_utf8_lossy(&text)) {
        None => Err(Error::NotATrace(trace.to_owned())),
        Some(version) if version > weft_format::VERSION => {
            Err(Error::TooNew { path: trace.to_owned(), version })
        }
        Some(_) => Ok(()),
    }
}

/// Each process's files, or the path of those that do not say whose they are.
pub(crate) fn read_all(trace: &Path) -> Result<Vec<Result<ProcessFiles, PathBuf>>, Error> {
    let mut paths = Vec::new();
    for node in list(&trace.join(layout::NODES))? {
        let files = list(&node)?.into_iter();
        let extensions = [layout::DEFINITIONS_EXTENSION, layout::EVENTS_EXTENSION];
        let ours =
            files.filter(|path| extensions.iter().any(|e| path.extension() == Some(e.as_ref())));
        paths.extend(ours.map(|path| path.with_extension(layout::DEFINITIONS_EXTENSION)));
    }
    paths.sort();
    paths.dedup();
    let processes = paths.into_par_iter().map(read_process).collect::<Result<Vec<_>, _>>()?;
    Ok(processes.into_iter().flatten().collect())
}

fn list(directory: &Path) -> Result<Vec<PathBuf>, Error> {
    match fs::read_dir(directory) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(Vec::new())
        }
        entries => entries
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
            .map_err(Error::io(directory)),
    }
}

/// `None` for a process that has only just made its files.
fn read_process(path: PathBuf) -> Result<Option<Result<ProcessFiles, PathBuf>>, Error> {
    let events_path = path.with_extension(layout::EVENTS_EXTENSION);
    let read_definitions = || match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(definition::Parsed::default()),
        bytes => bytes.map(|bytes| definition::parse(&bytes)).map_err(Error::io(&path)),
    };
    // An exit counts only if it came before the chunks were listed, while a running process's
    // definitions must be read after them, to cover all their events.
    let mut parsed = read_definitions()?;
    let exit = parsed.definitions.iter().rev().find_map(|definition| match definition {
        Definition::Exit(exit) => Some(exit.clone()),
        _ => None,
    });
    let owner = match &parsed.definitions[..] {
        [Definition::Process(process), rest @ ..] => Owner::new(&path, process, rest),
        _ => None,
    };
    let (live, presence) = match exit {
        Some(_) => Default::default(),
        None => unfinished::find(&path, owner.as_ref()).map_err(Error::io(&path))?,
    };
    let mut index = Index::read(live, &events_path).map_err(Error::io(&events_path))?;
    if exit.is_none() {
        parsed = read_definitions()?;
    }

    let (mut process, mut rank, mut anchors, mut definitions) =
        (None, None, Vec::new(), Vec::new());
    for definition in parsed.definitions {
        match definition {
            Definition::Process(found) => process = Some(found),
            Definition::Rank(found) => rank = Some(found),
            Definition::Anchor(anchor) => anchors.push(anchor),
            other => definitions.push(other),
        }
    }
    let Some(process) = process else {
        return Ok((!index.streams.is_empty()).then_some(Err(path)));
    };
    let ovni = Survey::take(&mut index, &mut definitions, &events_path);
    let rank = rank.or_else(|| ovni.rank());
    Ok(Some(Ok(ProcessFiles {
        events_path,
        process,
        anchors,
        rank: rank.filter(|rank| rank.rank < rank.size && rank.size <= crate::comms::MAX_RANKS),
        exit,
        presence,
        was_replaced: false,
        definitions,
        damaged_definitions: parsed.damaged_bytes > 0,
        unknown_definitions: parsed.unknown > 0,
        index,
        ovni,
    })))
}
