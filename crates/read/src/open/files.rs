//! Reads the files of each process as they are, before anything is resolved across processes.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use weft_format::definition::{self, Anchor, Definition, Exit, Rank};
use weft_format::{StreamKind, TrackKind};
use weft_format::{layout, secrets};

use super::bulk::Bulk;
use super::fetch::{Fetched, fetch};
use crate::index::{self, Index, Shelf};
use crate::ovni::Survey;
use crate::shared::share;
use crate::store::Store;
use crate::tables::{OwnIds, Tables};
use crate::unfinished::Presence;
use crate::{Error, Progress, Setting, Workers};

/// All the definitions of only so many processes are in memory at a time.
pub(crate) const AT_ONCE: usize = 1024;

pub(crate) struct ProcessFiles {
    pub events_path: PathBuf,
    pub process: definition::Process,
    pub anchors: Vec<Anchor>,
    /// The last reading of the CPU time.
    pub cpu_ns: Option<u64>,
    pub rank: Option<Rank>,
    pub exit: Option<Exit>,
    pub presence: Presence,
    /// Whether it has no exit because it called `exec`, or was a fork that a good run ended.
    pub needs_no_exit: bool,
    /// See `Process::is_member`.
    pub is_member: bool,
    /// Its status as the run's own tells it, for one that exits past the recorder.
    pub unseen_status: Option<i32>,
    pub ids: Arc<OwnIds>,
    pub settings: Arc<Vec<Arc<Setting>>>,
    /// All the other definitions, in order.
    pub definitions: Vec<Definition>,
    pub damaged_definitions: bool,
    pub unknown_definitions: bool,
    pub index: Index,
    pub ovni: Survey,
    /// On the worker that fetched them, until `spread_bulks`.
    bulk: Option<Box<Bulk>>,
}

impl ProcessFiles {
    /// Whether any thread has recorded more than its calls of the C library.
    pub fn has_own_events(&self) -> bool {
        let mut is_plain = FxHashMap::default();
        for definition in &self.definitions {
            match definition {
                Definition::Stream(s) if s.kind == StreamKind::Thread => {
                    is_plain.entry(s.id).or_insert(false);
                }
                Definition::Track(track) if track.kind == TrackKind::Plain => {
                    is_plain.insert(track.stream, true);
                }
                Definition::Track(track) => {
                    _ = is_plain.get_mut(&track.stream).map(|is| *is = false)
                }
                _ => {}
            }
        }
        is_plain.values().any(|is_plain| !is_plain)
    }

    /// Replaces the definitions that processes have in common by their rows in the trace's tables.
    fn move_into(&mut self, tables: &mut Tables, earlier: Option<&Self>) {
        let is_intact = !self.damaged_definitions && !self.unknown_definitions;
        self.ids = tables.add_process(&self.definitions, is_intact).into();
        self.settings = tables.settings(&self.definitions).into();
        if let Some(earlier) = earlier {
            share(&mut self.ids, &earlier.ids);
            share(&mut self.settings, &earlier.settings);
        }
        self.definitions.retain(|definition| !Tables::absorbs(definition));
        // Shrinking in place leaves a hole in the heap that the next process's are too long for. But
        // those of a great many threads must not be there twice.
        const MAX_COPIED: usize = 1024;
        if self.definitions.len() <= MAX_COPIED {
            let mut rest = Vec::with_capacity(self.definitions.len());
            rest.append(&mut self.definitions);
            self.definitions = rest;
        }
        self.definitions.shrink_to_fit();
    }

    /// Its program's file name.
    pub fn program(&self) -> String {
        let path = self.process.command.first().map(ToString::to_string).unwrap_or_default();
        path.rsplit('/').next().unwrap_or_default().into()
    }
}

/// Each process's files, and the paths of those that do not say whose they are. Each file is read by
/// one of the workers, and all get the same but for the bulk.
pub(crate) fn read_all(
    store: &Store,
    workers: &Workers,
    progress: &Progress,
    tables: &mut Tables,
) -> Result<(Vec<ProcessFiles>, Vec<PathBuf>), Error> {
    let (trace, made) = (&store.path, crate::made(&store.path));
    if workers.broadcast(|| made) != made {
        return Err(Error::AnotherTrace(trace.to_owned()));
    }
    let names = if workers.is_first() { list_processes(store)? } else { Vec::new() };
    let names = workers.broadcast(|| names);
    let done = progress.begin("opening", names.len() as u64);
    let (mut all, mut lost) = (Vec::<ProcessFiles>::with_capacity(names.len()), Vec::new());
    let mut shelf = Shelf::default();
    for batch in names.chunks(AT_ONCE) {
        let each = batch.len().div_ceil(workers.count());
        let own = batch.chunks(each).nth(workers.number());
        let own = own.unwrap_or_default().par_iter().map(|name| fetch(store, name.as_ref()));
        let (own, bulks): (Vec<_>, Vec<_>) = own.collect::<Result<_, _>>()?;
        let fetched = workers.gather_everywhere(own).into_par_iter().zip(batch);
        let found: Vec<_> = fetched.map(|(own, name)| sort_out(trace.join(name), own)).collect();
        let earlier = std::iter::repeat_with(|| None).take(each * workers.number());
        let mut bulks = earlier.chain(bulks.into_iter().map(Some));
        for (found, bulk) in found.into_iter().map(|found| (found, bulks.next().flatten())) {
            match found {
                Some(Ok(mut files)) => {
                    files.move_into(tables, all.last());
                    files.bulk = bulk.map(Box::new);
                    files.bulk.iter_mut().for_each(|bulk| shelf.relieve(&mut bulk.streams));
                    all.push(files);
                }
                Some(Err(path)) => lost.push(path),
                None => {}
            }
        }
        done.fetch_add(batch.len() as u64, Relaxed);
    }
    Ok((all, lost))
}

/// Completes these processes' files on every worker. All must call this.
pub(crate) fn spread_bulks(batch: &mut [ProcessFiles], workers: &Workers) -> Result<(), Error> {
    let mut own = Vec::new();
    for (at, files) in batch.iter_mut().enumerate() {
        let Some(mut bulk) = files.bulk.take() else { continue };
        if workers.count() > 1 {
            index::unshelve(&mut bulk.streams).map_err(Error::io(&std::env::temp_dir()))?;
        }
        own.push((at, bulk));
    }
    for (at, bulk) in workers.gather_everywhere(own) {
        batch[at].index.streams = bulk.streams;
        batch[at].definitions.extend(bulk.definitions);
    }
    Ok(())
}

/// The paths of their definitions, within the trace.
fn list_processes(store: &Store) -> Result<Vec<OsString>, Error> {
    let extensions = [layout::DEFINITIONS_EXTENSION, layout::EVENTS_EXTENSION];
    let is_ours = |name: &PathBuf| extensions.iter().any(|e| name.extension() == Some(e.as_ref()));
    let ours = store.node_files()?.into_iter().filter(is_ours);
    let mut names: Vec<OsString> =
        ours.map(|name| name.with_extension(layout::DEFINITIONS_EXTENSION).into()).collect();
    names.sort_unstable();
    names.dedup();
    Ok(names)
}

/// `None` for a process that has only just made its files.
fn sort_out(path: PathBuf, fetched: Fetched) -> Option<Result<ProcessFiles, PathBuf>> {
    let Fetched { mut definitions, has_exited, presence, mut index, .. } = fetched;
    let events_path = path.with_extension(layout::EVENTS_EXTENSION);
    let (mut process, mut rank, mut exit, mut anchors) = (None, None, None, Vec::new());
    definitions.retain(|definition| {
        match definition {
            Definition::Process(found) => process = Some(found.clone()),
            Definition::Rank(found) => rank = Some(found.clone()),
            Definition::Anchor(anchor) => anchors.push(anchor.clone()),
            Definition::Exit(found) if has_exited => exit = Some(found.clone()),
            _ => return true,
        }
        false
    });
    let Some(mut process) = process else {
        return fetched.has_chunks.then_some(Err(path));
    };
    // Not every writer has done this, and nothing that is made from the trace may show a secret.
    process.command = secrets::masked(&process.command);
    let ovni = Survey::take(&mut index, &mut definitions, &events_path);
    let rank = rank.or_else(|| ovni.rank());
    Some(Ok(ProcessFiles {
        events_path,
        process,
        anchors,
        cpu_ns: fetched.cpu_ns,
        rank: rank.filter(|rank| rank.rank < rank.size && rank.size <= crate::comms::MAX_RANKS),
        exit,
        presence,
        needs_no_exit: false,
        is_member: true,
        unseen_status: None,
        ids: Arc::default(),
        settings: Arc::default(),
        definitions,
        damaged_definitions: fetched.is_damaged,
        unknown_definitions: fetched.has_unknown,
        index,
        ovni,
        bulk: None,
    }))
}
