//! An index file: arrays at any offsets, then a table of contents in JSON, then a trailer.
//! It is a cache in the machine's own byte order, and no part of the trace format.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use memmap2::Mmap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use weft_analysis::Cache;
use weft_read::Trace;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::Error;

/// Where an index is looked for, and whether a new one is left there.
#[derive(Clone, Copy)]
pub struct Home<'a> {
    pub cache: &'a Cache,
    pub keep: bool,
}

/// The offset and length of an array, in bytes.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Extent(pub u64, pub u64);

/// A file that many threads append to. The first failure is kept for the end.
pub struct Sink {
    file: File,
    length: AtomicU64,
    /// The most that it may take.
    room: u64,
    failure: OnceLock<io::Error>,
}

impl Sink {
    fn new(file: File, room: u64) -> Self {
        Self { file, length: AtomicU64::new(0), room, failure: OnceLock::new() }
    }

    /// In a file without a name.
    pub fn temporary() -> io::Result<Self> {
        Ok(Self::new(tempfile::tempfile()?, weft_disk::temporary_room(&std::env::temp_dir())))
    }

    pub fn put<T: IntoBytes + Immutable>(&self, items: &[T]) -> Extent {
        let bytes = items.as_bytes();
        let offset = self.reserve(bytes.len());
        self.write(offset, bytes);
        Extent(offset, bytes.len() as u64)
    }

    /// As `put`, for up to `most` items, of which only a few are in memory at a time.
    pub fn put_each<T: IntoBytes + Immutable>(
        &self,
        most: usize,
        items: impl Iterator<Item = T>,
    ) -> Extent {
        const AT_ONCE: usize = 1 << 12;
        let (offset, mut items) = (self.reserve(most * size_of::<T>()), items.take(most));
        let (mut some, mut length) = (Vec::new(), 0);
        loop {
            some.extend(items.by_ref().take(AT_ONCE));
            if some.is_empty() {
                return Extent(offset, length);
            }
            self.write(offset + length, some.as_bytes());
            length += some.as_bytes().len() as u64;
            some.clear();
        }
    }

    fn reserve(&self, bytes: usize) -> u64 {
        if bytes == 0 {
            0
        } else {
            self.length.fetch_add(bytes.next_multiple_of(8) as u64, Relaxed)
        }
    }

    fn write(&self, offset: u64, bytes: &[u8]) {
        if offset + bytes.len() as u64 > self.room {
            _ = self.failure.set(weft_disk::too_little_room());
        } else if let Err(error) = self.file.write_all_at(bytes, offset) {
            _ = self.failure.set(error);
        }
    }

    /// What has been put so far.
    pub fn so_far(&self) -> io::Result<Mapped> {
        Mapped::new(&self.file)
    }

    pub fn finish(self, contents: &impl Serialize, fingerprint: u64) -> io::Result<Mapped> {
        let Extent(offset, length) = self.put(&serde_json::to_vec(contents)?);
        self.put(&[offset, length, fingerprint]);
        self.failure.into_inner().map_or_else(|| Mapped::new(&self.file), Err)
    }
}

pub struct Mapped(Mmap);

impl Mapped {
    fn new(file: &File) -> io::Result<Self> {
        // SAFETY: an index is only ever appended to: a new one takes its name.
        unsafe { Mmap::map(file) }.map(Self)
    }

    /// Empty if the file is damaged.
    pub fn get<T: FromBytes + Immutable + KnownLayout>(&self, Extent(at, length): Extent) -> &[T] {
        let bytes = self.bytes_from(at).get(..length as usize).unwrap_or_default();
        <[T]>::ref_from_bytes(bytes).unwrap_or_default()
    }

    pub fn bytes_from(&self, offset: u64) -> &[u8] {
        self.0.get(offset as usize..).unwrap_or_default()
    }

    fn contents<C: DeserializeOwned>(&self, fingerprint: u64) -> Option<C> {
        let (_, [offset, length, found]) = <[u64; 3]>::read_from_suffix(&self.0).ok()?;
        let text = Some(self.get(Extent(offset, length))).filter(|_| found == fingerprint)?;
        serde_json::from_slice(text).ok()
    }
}

/// The trace's index of this name if it is up to date, and else a new one.
pub fn obtain<C: Serialize + DeserializeOwned>(
    trace: &Trace,
    name: &str,
    Home { cache, keep }: Home,
    build: impl Fn(&Sink) -> Result<C, Error>,
) -> Result<(Mapped, C), Error> {
    let write = |sink: Sink, fingerprint| {
        let contents = build(&sink)?;
        Ok((sink.finish(&contents, fingerprint)?, contents))
    };
    let Some((path, fingerprint)) = cache.place(name) else {
        return write(Sink::temporary()?, 0);
    };
    if let Ok(mapped) = File::open(&path).and_then(|file| Mapped::new(&file))
        && let Some(contents) = mapped.contents(fingerprint)
    {
        return Ok((mapped, contents));
    }
    // The draft has a fixed name, so that what an interrupted viewer leaves is cleared by the next.
    let draft = path.with_extension("part");
    let begin = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        // An index that is there is outdated.
        _ = [&draft, &path].map(fs::remove_file);
        // With so little room, the work would most likely be done twice.
        let least = trace.processes.iter().map(|process| process.event_bytes).sum::<u64>() / 2;
        let room = Some(trace.room()).filter(|&room| room >= least);
        let room = room.ok_or_else(weft_disk::too_little_room)?;
        io::Result::Ok(Sink::new(File::create_new(&draft)?, room))
    };
    if keep
        && !trace.is_running()
        && let Ok(sink) = begin()
    {
        let (inode, result) = (sink.file.metadata()?.ino(), write(sink, fingerprint));
        // Another viewer may have begun its own meanwhile. An index that is not kept serves as well.
        if fs::metadata(&draft).is_ok_and(|found| found.ino() == inode) {
            _ = if result.is_ok() { fs::rename(&draft, path) } else { fs::remove_file(&draft) };
        }
        // The temporary directory shares neither the trace's limit nor, most likely, its quota.
        if !matches!(result, Err(Error::Index(_))) {
            return result;
        }
    }
    write(Sink::temporary()?, fingerprint)
}
