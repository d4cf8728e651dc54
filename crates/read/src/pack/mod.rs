//! A pack: all files of a finished trace in one, compressed, checksummed and seekable.
//!
//! ```text
//! "weft pack format 1\n"   pieces   table   the table's offset, as a little-endian u64
//! ```
//!
//! A file is a row of pieces, and a chunk of events is one piece, so that it can be read alone.

mod columns;
mod unpack;
mod write;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteArray;
use weft_format::chunk::{HEADER_BYTES, Header};
use weft_format::layout;
use weft_format::live::{self, Unfinished};

pub use self::write::{mode_for, write};
use crate::Error;

const PREFIX: &str = "weft pack format ";
const VERSION: u32 = 1;
const FOOTER_BYTES: u64 = 8;
/// No piece holds more.
const PIECE_BYTES: usize = 1 << 20;

/// The table is a list of these in postcard's wire format. Their pieces lie in the same order.
#[derive(Serialize, Deserialize)]
struct Entry {
    /// Its path within the trace.
    #[serde(with = "serde_bytes")]
    name: Vec<u8>,
    kind: Kind,
    pieces: Vec<Piece>,
}

#[derive(Serialize, Deserialize)]
enum Kind {
    File {
        mode: u32,
    },
    /// No file, but the unfinished chunks of a process that did not exit, wherever they were found.
    /// If some were out of reach, it has the directory that they are in.
    Unfinished {
        stranded: Option<String>,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Piece {
    /// Of a chunk, whose events follow as columns or as they are. Any other piece is one frame of zstd.
    header: Option<ByteArray<HEADER_BYTES>>,
    packed_bytes: u32,
}

pub struct Pack {
    path: PathBuf,
    file: File,
    /// Each with the offset of its first piece.
    entries: BTreeMap<PathBuf, (u64, Entry)>,
}

fn damaged() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "the pack is damaged or cut off")
}

impl Pack {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let (file, mut start) = (File::open(path).map_err(Error::io(path))?, Vec::new());
        (&file).take(32).read_to_end(&mut start).map_err(Error::io(path))?;
        let line = start.split(|&byte| byte == b'\n').next().unwrap_or_default();
        match String::from_utf8_lossy(line).strip_prefix(PREFIX).and_then(|it| it.parse().ok()) {
            None => Err(Error::NotATrace(path.into())),
            Some(VERSION) => {
                let entries = read_table(&file, line.len() as u64 + 1).map_err(Error::io(path))?;
                Ok(Self { path: path.into(), file, entries })
            }
            Some(_) => Err(Error::NewerPack(path.into())),
        }
    }

    /// The paths of its files within the trace.
    pub fn names(&self) -> impl Iterator<Item = &Path> {
        let is_file = |entry: &Entry| matches!(entry.kind, Kind::File { .. });
        self.entries.iter().filter(move |(_, own)| is_file(&own.1)).map(|(name, _)| &**name)
    }

    pub(crate) fn has(&self, name: &Path) -> bool {
        self.entries.contains_key(name)
    }

    /// Each piece of a file, with where it lies.
    fn pieces(&self, name: &Path) -> impl Iterator<Item = (Piece, Range<u64>)> {
        self.entries.get(name).into_iter().flat_map(|(offset, entry)| {
            entry.pieces.iter().scan(*offset, |offset, &piece| {
                let start = std::mem::replace(offset, *offset + u64::from(piece.packed_bytes));
                Some((piece, start..*offset))
            })
        })
    }

    /// Passes on the bytes of a file, a piece at a time.
    fn stream(&self, name: &Path, take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        self.stream_pieces(self.pieces(name), take)
    }

    fn stream_pieces(
        &self,
        pieces: impl Iterator<Item = (Piece, Range<u64>)>,
        mut take: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut bytes = Vec::new();
        for (piece, place) in pieces {
            if let Some(header) = piece.header {
                take(&*header)?;
                read_events(
                    &self.file,
                    (&Header::parse(&header).ok_or_else(damaged)?, place),
                    &mut bytes,
                )?;
            } else {
                bytes = columns::expand(&read_at(&self.file, place)?, PIECE_BYTES)?;
            }
            take(&bytes)?;
        }
        Ok(())
    }

    pub(crate) fn read(&self, name: &Path) -> io::Result<Vec<u8>> {
        self.has(name).then_some(()).ok_or(ErrorKind::NotFound)?;
        let mut all = Vec::new();
        self.stream(name, |bytes| io::Write::write_all(&mut all, bytes))?;
        Ok(all)
    }

    /// The chunks of an events file, each with where `read_events` finds it.
    pub(crate) fn chunks(&self, name: &Path) -> impl Iterator<Item = (Header, Range<u64>)> {
        self.pieces(name).filter_map(|(own, place)| Some((Header::parse(&*own.header?)?, place)))
    }

    /// Those of the process with these definitions, and the directory of any that are stranded.
    pub(crate) fn unfinished(&self, name: &Path) -> io::Result<(Vec<Unfinished>, Option<String>)> {
        let name = name.with_extension(layout::UNFINISHED_EXTENSION);
        match self.entries.get(&name).map(|(_, entry)| &entry.kind) {
            Some(Kind::Unfinished { stranded }) => {
                Ok((live::unpack(&self.read(&name)?), stranded.clone()))
            }
            _ => Ok(Default::default()),
        }
    }
}

fn read_table(file: &File, mut offset: u64) -> io::Result<BTreeMap<PathBuf, (u64, Entry)>> {
    /// No true table shrinks by more.
    const MAX_RATIO: usize = 1000;
    let end = file.metadata()?.len().checked_sub(FOOTER_BYTES).ok_or_else(damaged)?;
    let mut footer = [0; FOOTER_BYTES as usize];
    file.read_exact_at(&mut footer, end)?;
    let start = Some(u64::from_le_bytes(footer)).filter(|&at| at < end).ok_or_else(damaged)?;
    let packed = read_at(file, start..end)?;
    let table = columns::expand(&packed, MAX_RATIO * packed.len())?;
    let mut entries = BTreeMap::new();
    for entry in postcard::from_bytes::<Vec<Entry>>(&table).map_err(|_| damaged())? {
        let name = PathBuf::from(OsStr::from_bytes(&entry.name));
        // Unpacking must stay inside its folder, whoever made the pack.
        if !name.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(damaged());
        }
        let bytes: u64 = entry.pieces.iter().map(|piece| u64::from(piece.packed_bytes)).sum();
        entries.insert(name, (offset, entry));
        offset += bytes;
    }
    if offset == start { Ok(entries) } else { Err(damaged()) }
}

fn read_at(file: &File, place: Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (place.end - place.start) as usize];
    file.read_exact_at(&mut bytes, place.start).map(|()| bytes)
}

/// The piece for a chunk. It has the length of the events only if it is those themselves, which the
/// header's checksum then covers.
fn shrink_events(header: &Header, events: Vec<u8>) -> io::Result<Vec<u8>> {
    /// Five frames take about this much when empty.
    const MIN_BYTES: usize = 64;
    if events.len() < MIN_BYTES && header.matches(&events) {
        return Ok(events);
    }
    let mut packed = columns::encode(&events)?;
    if packed.len() >= events.len() && header.matches(&events) {
        return Ok(events);
    }
    packed.extend((packed.len() == events.len()).then_some(0));
    Ok(packed)
}

/// Puts the events of one chunk in `events`.
pub(crate) fn read_events(
    file: &File,
    (header, place): (&Header, Range<u64>),
    events: &mut Vec<u8>,
) -> io::Result<()> {
    let packed = read_at(file, place)?;
    if packed.len() != header.length as usize {
        return columns::decode(&packed, events);
    }
    *events = packed;
    header.matches(events).then_some(()).ok_or_else(damaged)
}
