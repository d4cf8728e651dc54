//! Finds the very build of a module that ran. A job script may have run a copy of it and deleted
//! that, or have built another in its place.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;

use super::binary::{Binary, REBUILT, packaged_debug_file};
use crate::{Module, RunInfo, Site};

pub(crate) struct Search {
    /// Where a copy may be: in the trace, and where the run began.
    folders: Vec<PathBuf>,
    /// By module, when the first of the processes that had it was last seen.
    used_until: FxHashMap<usize, SystemTime>,
}

impl Search {
    pub fn new(trace: &Path, run: Option<&RunInfo>) -> Self {
        let folders = [trace.to_owned()].into_iter().chain(run.map(|run| (&run.directory).into()));
        Self { folders: folders.collect(), used_until: FxHashMap::default() }
    }

    /// Says that a process with this module was last seen then, in nanoseconds since 1970.
    pub fn note_use(&mut self, module: usize, unix_ns: u64) {
        let end = SystemTime::UNIX_EPOCH + Duration::from_nanos(unix_ns);
        let until = self.used_until.entry(module).or_insert(end);
        *until = end.min(*until);
    }

    /// The error says why the module's own file cannot be used.
    pub fn open(&self, number: usize, module: &Module, sites: &[Site]) -> Result<Binary, String> {
        if module.build_id.is_empty() {
            // Only its date tells such a file from another build, so a copy cannot be trusted.
            let changed = module.path.metadata().and_then(|file| file.modified()).ok();
            let is_newer = changed.zip(self.used_until.get(&number)).is_some_and(|(a, &b)| a > b);
            return if is_newer { Err(REBUILT.into()) } else { Binary::open(module, sites) };
        }
        Binary::open(module, sites).or_else(|why| {
            let name = module.path.file_name().unwrap_or_default();
            let copies = self.folders.iter().map(|folder| folder.join(name));
            let open = |path| Binary::open(&Module { path, ..module.clone() }, sites).ok();
            let found = copies.chain(packaged_debug_file(module)).find_map(open);
            found.ok_or_else(|| why + ". For names, copy the same build into the trace's folder")
        })
    }
}
