//! Copies an ovni trace's events and metadata as they are. The reader gives them their meaning.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use rayon::prelude::*;
use serde_json::Value;
use weft_format::definition::{Note, OvniAttribute};
use weft_format::ovni::{self, MAX_JUMBO_BYTES};
use weft_format::writer::ProcessWriter;
use weft_format::{Mcv, Severity, StreamKind};

use super::{EVENTS, JUMBO, METADATA, METADATA_VERSION, STREAM_HEADER};
use crate::{Error, Import, Outcome, Result};

const OFFSETS: &str = "clock-offsets.txt";
/// Streams lie three folders down, or a few more where traces were gathered by hand.
const MAX_FOLDER_DEPTH: usize = 8;

struct Stream {
    events: PathBuf,
    tid: u32,
    metadata: Value,
}

/// A loom's name and a process id.
type ProcessKey = (String, u32);

fn find_streams(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(folder).map_err(Error::reading(folder))? {
        let path = entry.map_err(Error::reading(folder))?.path();
        if path.ends_with(METADATA) {
            found.push(path);
        } else if depth < MAX_FOLDER_DEPTH && path.is_dir() {
            find_streams(&path, depth + 1, found)?;
        }
    }
    Ok(())
}

pub(crate) fn is_trace(source: &Path) -> bool {
    let mut found = Vec::new();
    // A folder that cannot be read is reported by the import itself.
    let _ = find_streams(source, 0, &mut found);
    !found.is_empty()
}

fn host(loom: &str) -> &str {
    loom.split('.').next().unwrap_or(loom)
}

pub(crate) fn import(import: &Import) -> Result<Outcome> {
    let (mut paths, mut notes) = (Vec::new(), Vec::new());
    find_streams(import.source, 0, &mut paths)?;
    paths.sort();
    let (mut processes, mut unreadable) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for path in &paths {
        match read_metadata(path) {
            Ok(Some((process, stream))) => processes.entry(process).or_default().push(stream),
            Ok(None) => notes.push(format!("{path:?} is not a thread's, and was skipped.")),
            Err(error) => unreadable.push(error),
        }
    }
    if processes.is_empty() {
        return Err(unreadable
            .into_iter()
            .next()
            .unwrap_or(Error::Unrecognised(import.source.into())));
    }
    let losses: Vec<_> =
        unreadable.iter().map(|error| format!("A thread is left out: {error}.")).collect();

    let offsets = read_offsets(&import.source.join(OFFSETS))?;
    for name in offsets.keys().filter(|name| !processes.keys().any(|key| host(&key.0) == *name)) {
        notes.push(format!("{OFFSETS} names {name:?}, which is no loom's host."));
    }
    // All clocks move together as far as it takes to keep them positive.
    let least = offsets.values().copied().fold(0, i64::min);

    let size = |stream: &Stream| stream.events.metadata().map_or(0, |file| file.len());
    let done = import.progress.begin("reading", processes.values().flatten().map(size).sum());
    let copy = |(number, ((loom, pid), streams)): (usize, (&ProcessKey, &Vec<Stream>))| {
        let shift = offsets.get(host(loom)).unwrap_or(&0).abs_diff(least);
        let mut writer = match ProcessWriter::create(import.folder, host(loom), *pid) {
            // Two looms of one host may have the same process ids.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                ProcessWriter::create(import.folder, &format!("{loom}.{number}"), *pid)
            }
            created => created,
        }?;
        let mut losses = if number == 0 { losses.clone() } else { Vec::new() };
        for stream in streams {
            let damage = copy_stream(stream, shift, &mut writer)?;
            let name =
                stream.events.strip_prefix(import.source).unwrap_or(&stream.events).display();
            losses.extend(
                damage.map(|why| format!("{name} {why}; its events before that are kept.")),
            );
            done.fetch_add(size(stream), Ordering::Relaxed);
        }
        for text in &losses {
            writer.define(Note { severity: Severity::Loss, text: text.into() })?;
        }
        if streams.iter().all(|stream| stream.metadata["ovni"]["finished"].as_f64() == Some(1.0)) {
            writer.finish(0)?;
        } else {
            losses
                .push(format!("Process {pid} of loom {loom} did not finish; its events are kept."));
            writer.cut_short()?;
        }
        Ok(losses)
    };
    let processes: Vec<_> = processes.iter().collect();
    let losses: io::Result<Vec<_>> = processes.into_par_iter().enumerate().map(copy).collect();
    notes.extend(losses.map_err(Error::writing(import.folder))?.into_iter().flatten());
    Ok(Outcome { notes, ..Outcome::default() })
}

/// `None` for a part of the trace that is no thread.
fn read_metadata(path: &Path) -> Result<Option<(ProcessKey, Stream)>> {
    let damaged = |why: String| Error::Damaged { path: path.into(), why };
    let text = fs::read(path).map_err(Error::reading(path))?;
    let metadata: Value =
        serde_json::from_slice(&text).map_err(|error| damaged(error.to_string()))?;
    if metadata["version"] != METADATA_VERSION {
        let found = &metadata["version"];
        return Err(damaged(format!("its version is {found}, and weft reads ovni's version 3")));
    }
    let facts = &metadata["ovni"];
    if facts["part"].as_str().is_some_and(|part| part != "thread") {
        return Ok(None);
    }
    let missing = |name: &str| damaged(format!("it has no valid ovni.{name}"));
    let id =
        |name| facts[name].as_u64().and_then(|id| id.try_into().ok()).ok_or_else(|| missing(name));
    let loom = facts["loom"].as_str().ok_or_else(|| missing("loom"))?.to_owned();
    let (pid, tid) = (id("pid")?, id("tid")?);
    Ok(Some(((loom, pid), Stream { events: path.with_file_name(EVENTS), tid, metadata })))
}

/// What to add to the clocks of each host.
fn read_offsets(path: &Path) -> Result<BTreeMap<String, i64>> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        text => text.map_err(Error::reading(path))?,
    };
    let mut offsets = BTreeMap::new();
    for (number, line) in
        (1..).zip(text.lines()).skip(1).filter(|(_, line)| !line.trim().is_empty())
    {
        let damaged =
            |why| Error::Damaged { path: path.into(), why: format!("line {number} {why}") };
        let fields: Vec<_> = line.split_whitespace().collect();
        let median = fields.get(2).and_then(|median| median.parse::<f64>().ok());
        let Some(median) = median.filter(|median| fields.len() >= 5 && median.is_finite()) else {
            return Err(damaged("should have a rank, a host, a median, a mean and a deviation"));
        };
        if offsets
            .insert(host(fields[1]).to_owned(), median as i64)
            .is_some_and(|old| old != median as i64)
        {
            return Err(damaged("gives its host a second offset"));
        }
    }
    Ok(offsets)
}

/// Fails only on writing. The result says what is wrong with the input, if anything.
fn copy_stream(
    stream: &Stream,
    shift: u64,
    writer: &mut ProcessWriter,
) -> io::Result<Option<String>> {
    let id = writer.stream(StreamKind::Ovni, stream.tid, 0)?;
    let json = (&stream.metadata.to_string()).into();
    writer.define(OvniAttribute { stream: id, key: "".into(), appends: false, json })?;
    let describe = |error: io::Error, events: u64| match error.kind() {
        ErrorKind::UnexpectedEof => format!("is cut off after {events} events"),
        _ => format!("cannot be read after {events} events: {error}"),
    };
    let mut input = match open_events(&stream.events) {
        Ok(input) => input,
        Err(error) => return Ok(Some(describe(error, 0))),
    };
    let mut payload = Vec::new();
    for count in 0.. {
        match read_event(&mut input, &mut payload) {
            Ok(None) => break,
            Ok(Some((mcv, clock, is_jumbo))) => {
                let mut write = |event| writer.write(id, clock.wrapping_add(shift), event);
                match is_jumbo {
                    true => ovni::jumbo(mcv, &payload).try_for_each(write)?,
                    false => write(ovni::event(mcv, &payload))?,
                }
            }
            Err(error) => return Ok(Some(describe(error, count))),
        }
    }
    Ok(None)
}

fn open_events(path: &Path) -> io::Result<impl BufRead> {
    let (mut input, mut header) = (BufReader::with_capacity(1 << 16, File::open(path)?), [0; 8]);
    input.read_exact(&mut header)?;
    if header != STREAM_HEADER {
        return Err(io::Error::other("it is no little-endian ovni stream of version 1"));
    }
    Ok(input)
}

fn read_event(
    input: &mut impl BufRead,
    payload: &mut Vec<u8>,
) -> io::Result<Option<(Mcv, u64, bool)>> {
    if input.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut header = [0; 12];
    input.read_exact(&mut header)?;
    let [flags, model, category, value, clock @ ..] = header;
    let bytes = match flags {
        0 => 0,
        1..JUMBO => usize::from(flags) + 1,
        JUMBO..0x20 => {
            let mut length = [0; 4];
            input.read_exact(&mut length)?;
            u32::from_le_bytes(length) as usize
        }
        _ => usize::MAX,
    };
    // A file system may fill what a crashed node never wrote with zeros.
    if bytes > MAX_JUMBO_BYTES || model == 0 {
        return Err(io::Error::other("what follows is no event"));
    }
    payload.resize(bytes, 0);
    input.read_exact(payload)?;
    Ok(Some((Mcv([model, category, value]), u64::from_le_bytes(clock), flags & JUMBO != 0)))
}
