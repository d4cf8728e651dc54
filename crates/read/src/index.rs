//! Finds the chunks of a process's streams.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use weft_format::Event;
use weft_format::chunk::{HEADER_BYTES, Header, LAST, MAGIC, TOTALS};
use weft_format::event::AsStored;
use weft_format::live::Unfinished;

pub(crate) struct Chunk {
    pub header: Header,
    pub place: Place,
}

pub(crate) enum Place {
    /// The offset of its events in the events file.
    Stored(u64),
    /// A copy of an unfinished chunk, which may change on disk.
    Live(Box<[u8]>),
}

impl Chunk {
    pub fn is_stored(&self) -> bool {
        matches!(self.place, Place::Stored(_))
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
            Place::Stored(offset) => {
                bytes.resize(self.header.length as usize, 0);
                // Opened for each chunk, so that any number of cursors fit under the file limit.
                let read =
                    File::open(events_path).and_then(|file| file.read_exact_at(bytes, *offset));
                read.map_err(|error| format!("cannot be read: {error}"))?;
                if !self.header.matches(bytes) {
                    return Err("is damaged, and its events are lost".into());
                }
            }
        }
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Index {
    /// By stream, then by sequence number.
    pub streams: BTreeMap<u32, BTreeMap<u64, Chunk>>,
    pub bytes: u64,
}

impl Index {
    /// Chunks move from the live file to the events file, so `live` must have been read first.
    pub fn read(live: Vec<Unfinished>, events: &Path) -> io::Result<Self> {
        let mut index = Self::default();
        for (header, events) in live {
            index.bytes += u64::from(header.length);
            let header = Header { end: latest_time(header.start, &events), ..header };
            index.add(Chunk { header, place: Place::Live(events) });
        }
        if let Some(file) = open_if_present(events)? {
            index.read_stored(&file)?;
        }
        Ok(index)
    }

    fn add(&mut self, mut chunk: Chunk) {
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

    fn read_stored(&mut self, file: &File) -> io::Result<()> {
        let size = file.metadata()?.len();
        self.bytes += size;
        let mut offset = 0;
        // Where to search from if no header is at `offset`: a short write may have cut the
        // previous chunk, so that the next begins inside its stated length.
        let mut search_from = 1;
        while offset + HEADER_BYTES as u64 <= size {
            let events = offset + HEADER_BYTES as u64;
            match Header::parse(&read_header(file, offset)?) {
                Some(header) if events + u64::from(header.length) <= size => {
                    self.add(Chunk { header, place: Place::Stored(events) });
                    (offset, search_from) = (events + u64::from(header.length), events);
                }
                _ => {
                    offset = find_magic(file, search_from, size)?;
                    search_from = offset + 1;
                }
            }
        }
        Ok(())
    }
}

fn open_if_present(path: &Path) -> io::Result<Option<File>> {
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}

fn read_header(file: &File, offset: u64) -> io::Result<[u8; HEADER_BYTES]> {
    let mut bytes = [0; HEADER_BYTES];
    file.read_exact_at(&mut bytes, offset)?;
    Ok(bytes)
}

/// The offset of the next chunk magic, or `size`.
fn find_magic(file: &File, mut offset: u64, size: u64) -> io::Result<u64> {
    let mut block = [0; 4096];
    while offset + MAGIC.len() as u64 <= size {
        let length = (size - offset).min(block.len() as u64) as usize;
        file.read_exact_at(&mut block[..length], offset)?;
        if let Some(at) = block[..length].windows(MAGIC.len()).position(|bytes| bytes == MAGIC) {
            return Ok(offset + at as u64);
        }
        offset += (length + 1 - MAGIC.len()) as u64;
    }
    Ok(size)
}

fn latest_time(start: u64, mut events: &[u8]) -> u64 {
    let (mut ticks, mut latest) = (start, start);
    while let Some(event) = Event::take(&mut events, &mut ticks, &AsStored) {
        let span = if let Event::Poll { span, .. } = event { span.0 } else { 0 };
        latest = latest.max(ticks.saturating_add(span));
    }
    latest
}
