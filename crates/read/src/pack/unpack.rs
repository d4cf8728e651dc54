//! Turns a pack back into files, or compares it with them.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use weft_format::layout;

use super::{Kind, Pack};
use crate::{Error, Progress};

impl Pack {
    /// Writes its files into a folder that has none of them.
    pub fn unpack(&self, folder: &Path, progress: &Progress) -> Result<(), Error> {
        let done = progress.begin("unpacking", self.entries.len() as u64);
        self.entries.par_iter().try_for_each(|(name, (_, entry))| {
            done.fetch_add(1, Relaxed);
            let collected = name.with_extension(layout::COLLECTED_EXTENSION);
            let (path, mode) = match entry.kind {
                Kind::File { mode } => (folder.join(name), mode & 0o777),
                // They may have been on the node's own storage, which the folder no longer reaches.
                Kind::Unfinished { stranded: None } if !self.has(&collected) => {
                    (folder.join(collected), 0o644)
                }
                Kind::Unfinished { .. } => return Ok(()),
            };
            let write = || {
                fs::create_dir_all(path.parent().unwrap_or(folder))?;
                let file = File::options().write(true).create_new(true).mode(mode).open(&path)?;
                let mut out = BufWriter::new(file);
                self.stream(name, |bytes| out.write_all(bytes)).and_then(|()| out.flush())
            };
            write().map_err(|cause| match cause.kind() {
                io::ErrorKind::InvalidData => Error::Io { path: self.path.join(name), cause },
                _ => Error::Write { path, cause },
            })
        })
    }

    /// Reads all of it, and returns the files that fail their checksums.
    pub fn damaged(&self) -> Vec<&Path> {
        self.damaged_beside(&FxHashSet::default())
    }

    /// As `damaged`, without reading the pieces that lie at the `sound` places.
    pub(crate) fn damaged_beside(&self, sound: &FxHashSet<Range<u64>>) -> Vec<&Path> {
        let is_damaged = |name: &&Path| {
            let others = self.pieces(name).filter(|(_, place)| !sound.contains(place));
            self.stream_pieces(others, |_| Ok(())).is_err()
        };
        self.entries.par_iter().map(|(name, _)| &**name).filter(is_damaged).collect()
    }

    /// Checks that it gives back every file that the trace has now, byte for byte.
    pub fn compare(&self, trace: &Path, progress: &Progress) -> Result<(), Error> {
        let names = super::write::list(trace)?;
        let done = progress.begin("checking", names.len() as u64);
        names.par_iter().try_for_each(|name| {
            done.fetch_add(1, Relaxed);
            let path = trace.join(name);
            match self.equals(name, &path).map_err(Error::io(&path))? {
                true => Ok(()),
                false => Err(Error::Changed(path)),
            }
        })
    }

    fn equals(&self, name: &Path, path: &Path) -> io::Result<bool> {
        let (mut file, mut found) = (BufReader::new(File::open(path)?), Vec::new());
        let mut is_same = self.has(name);
        self.stream(name, |bytes| {
            found.clear();
            file.by_ref().take(bytes.len() as u64).read_to_end(&mut found)?;
            is_same &= found == bytes;
            Ok(())
        })?;
        Ok(is_same && file.read(&mut [0])? == 0)
    }
}
