//! Finds the chunks of a process's streams.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weft_format::Event;
use weft_format::chunk::{self, HEADER_BYTES, Header, LAST, TOTALS};
use weft_format::event::AsStored;
use weft_format::live::Unfinished;

use crate::store::Store;

#[derive(Serialize, Deserialize)]
pub(crate) struct Chunk {
    #[serde(with = "HeaderFields")]
    pub header: Header,
    pub place: Place,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Place {
    /// The offset of its events in the events file.
    Stored(u64),
    /// Where its events lie in the pack.
    Packed(Range<u64>),
    /// A copy of an unfinished chunk, which may change on disk.
    Live(#[serde(with = "serde_bytes")] Vec<u8>),
    /// Such a copy, at this offset in a temporary file.
    #[serde(skip)]
    Shelved(Arc<File>, u64),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Header")]
struct HeaderFields {
    checksum: u32,
    length: u32,
    stream: u32,
    flags: u32,
    sequence: u64,
    start: u64,
    end: u64,
}

/// A killed job has an unfinished chunk for every thread, which is too much to keep in memory.
#[derive(Default)]
pub(crate) struct Shelf {
    held_bytes: usize,
    file: Option<Arc<File>>,
    file_bytes: u64,
}

const MAX_HELD: usize = 64 << 20;

impl Shelf {
    /// A copy that cannot be written stays where it is.
    pub fn relieve(&mut self, streams: &mut BTreeMap<u32, Chunks>) {
        for chunk in streams.values_mut().flat_map(BTreeMap::values_mut) {
            let Place::Live(events) = &chunk.place else { continue };
            self.held_bytes += events.len();
            if self.held_bytes > MAX_HELD && self.file.is_none() {
                self.file = tempfile::tempfile().ok().map(Arc::new);
            }
            let (offset, length) = (self.file_bytes, events.len() as u64);
            if let Some(file) = self.file.clone().filter(|f| f.write_all_at(events, offset).is_ok())
            {
                (chunk.place, self.file_bytes) = (Place::Shelved(file, offset), offset + length);
            }
        }
    }
}

/// Takes the copies back from their shelf, so that they can go to another worker.
pub(crate) fn unshelve(streams: &mut BTreeMap<u32, Chunks>) -> io::Result<()> {
    for chunk in streams.values_mut().flat_map(BTreeMap::values_mut) {
        if let Place::Shelved(file, offset) = &chunk.place {
            let mut events = vec![0; chunk.header.length as usize];
            file.read_exact_at(&mut events, *offset)?;
            chunk.place = Place::Live(events);
        }
    }
    Ok(())
}

impl Chunk {
    pub fn is_stored(&self) -> bool {
        matches!(self.place, Place::Stored(_) | Place::Packed(_))
    }

    /// Of two copies of a chunk, the greater is the one to read. A stored one may have been cut
    /// short, so it must have more to offer than a live one.
    fn merit(&self) -> (bool, u64, u64, bool) {
        let Header { flags, start, end, length, .. } = self.header;
        let is_totals = flags & TOTALS != 0;
        (is_totals, start, if is_totals { end } else { length.into() }, !self.is_stored())
    }

    /// Puts its events in `bytes`. The error is the predicate of a sentence about it.
    pub fn read(&self, events_path: &Path, bytes: &mut Vec<u8>) -> Result<(), String> {
        match &self.place {
            Place::Live(events) => events[..].clone_into(bytes),
            Place::Shelved(file, offset) => {
                bytes.resize(self.header.length as usize, 0);
                let read = file.read_exact_at(bytes, *offset);
                read.map_err(|error| format!("cannot be read back: {error}"))?;
            }
            Place::Stored(offset) => {
                bytes.resize(self.header.length as usize, 0);
                // Opened for each chunk, so that any number of cursors fit under the file limit.
                let read =
                    File::open(events_path).and_then(|file| file.read_exact_at(bytes, *offset));
                read.map_err(|error| format!("cannot be read: {error}"))?;
            }
            Place::Packed(place) => {
                // The path is PACK/nodes/HOST/PROCESS.events.
                let pack = File::open(events_path.ancestors().nth(3).unwrap_or(events_path));
                let read = pack.and_then(|it| {
                    crate::pack::read_events(&it, (&self.header, place.clone()), bytes)
                });
                read.map_err(|error| format!("cannot be read: {error}"))?;
            }
        }
        if self.is_stored() && !self.header.matches(bytes) {
            return Err("is damaged, and its events are lost".into());
        }
        Ok(())
    }
}

/// By sequence number. They are boxed as a map takes room for eleven, and most threads have one.
pub(crate) type Chunks = BTreeMap<u64, Box<Chunk>>;

pub(crate) fn in_order(chunks: Chunks) -> Vec<Chunk> {
    let mut all = Vec::with_capacity(chunks.len());
    all.extend(chunks.into_values().map(|chunk| *chunk));
    all
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Index {
    pub streams: BTreeMap<u32, Chunks>,
    pub bytes: u64,
    /// The CPU time in unfinished chunks. A process that is killed early has no other record of it.
    pub unfinished_cpu_ns: u64,
}

impl Index {
    /// Chunks move from the live file to the events file, so `live` must have been read first.
    pub fn read(live: Vec<Unfinished>, store: &Store, events: &Path) -> io::Result<Self> {
        let mut index = Self::default();
        for (header, events) in live {
            index.bytes += u64::from(header.length);
            let (end, cpu_ns) = end_and_cpu_ns(header.start, &events);
            index.unfinished_cpu_ns = index.unfinished_cpu_ns.saturating_add(cpu_ns);
            let header = Header { end, ..header };
            index.add(Chunk { header, place: Place::Live(events.into()) });
        }
        if let Some(pack) = &store.pack {
            for (header, place) in pack.chunks(events) {
                index.bytes += HEADER_BYTES as u64 + u64::from(header.length);
                index.add(Chunk { header, place: Place::Packed(place) });
            }
            return Ok(index);
        }
        match File::open(store.path.join(events)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            file => {
                let add =
                    |header, offset| index.add(Chunk { header, place: Place::Stored(offset) });
                index.bytes += chunk::list(&file?, add)?;
            }
        }
        Ok(index)
    }

    fn add(&mut self, chunk: Chunk) {
        let mut chunk = Box::new(chunk);
        let chunks = self.streams.entry(chunk.header.stream).or_default();
        if let Some(mut known) = chunks.remove(&chunk.header.sequence) {
            if known.merit() > chunk.merit() {
                std::mem::swap(&mut known, &mut chunk);
            }
            // A thread may write its chunk just as the exiting process saves it as the last.
            chunk.header.flags |= known.header.flags & LAST;
            if known.merit().0 == chunk.merit().0 {
                chunk.header.end = chunk.header.end.max(known.header.end);
            }
        }
        chunks.insert(chunk.header.sequence, chunk);
    }
}

fn end_and_cpu_ns(start: u64, mut events: &[u8]) -> (u64, u64) {
    let (mut ticks, mut latest, mut first_cpu_ns, mut cpu_ns) = (start, start, None, 0);
    while let Some(event) = Event::take(&mut events, &mut ticks, &AsStored) {
        if let Event::CpuTime { ns } = event {
            cpu_ns = ns.saturating_sub(*first_cpu_ns.get_or_insert(ns));
        }
        let span = match event {
            Event::Poll { span, .. } | Event::Calls { inside: span, .. } => span.0,
            _ => 0,
        };
        latest = latest.max(ticks.saturating_add(span));
    }
    (latest, cpu_ns)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shelved_chunks_come_back_as_they_were() {
        let mut index = Index::default();
        for stream in 0..3 {
            let (checksum, flags, sequence, start, end) = Default::default();
            let header = Header { checksum, length: 5, stream, flags, sequence, start, end };
            index.add(Chunk { header, place: Place::Live(vec![stream as u8; 5]) });
        }
        Shelf { held_bytes: MAX_HELD, ..Shelf::default() }.relieve(&mut index.streams);
        assert!(index.streams.values().all(|own| matches!(own[&0].place, Place::Shelved(..))));
        unshelve(&mut index.streams).unwrap();
        for (stream, own) in index.streams {
            assert!(matches!(&own[&0].place, Place::Live(events) if *events == [stream as u8; 5]));
        }
    }
}
