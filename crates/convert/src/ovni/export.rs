//! Writes the events that came through ovni's API, sorted, so that `ovniemu` takes them as they are.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::atomic::Ordering;

use rayon::prelude::*;
use weft_format::{Mcv, ThreadState};
use weft_read::Process;
use weft_read::ovni::catalogue::{Action, CATALOGUE};
use weft_read::ovni::{OvniThread, RawEvents};

use super::unwind::Open;
use super::{EVENTS, JUMBO, METADATA, STREAM_HEADER};
use crate::{Error, Export, Outcome, Result};

pub fn export(export: &Export) -> Result<Outcome> {
    let Export { trace, selection, folder, .. } = *export;
    if selection.from.is_some() || selection.to.is_some() {
        let why = "ovniemu needs each thread's events from its start. Leave out --from and --to";
        return Err(Error::Unfit(why.into()));
    }
    let threads = selection.processes(trace).flat_map(|process| {
        process.threads().iter().filter_map(move |stream| Some((process, stream.ovni.as_deref()?)))
    });
    let threads: Vec<_> = threads.collect();
    if threads.is_empty() {
        let why = "no event came through ovni's API. For Paraver, use --format paraver";
        return Err(Error::Unfit(why.into()));
    }

    let done =
        trace.progress.begin("writing", threads.iter().map(|(_, thread)| thread.bytes()).sum());
    let write = |(number, &(process, thread)): (usize, &(&Process, &OvniThread))| {
        let place = make_folder(folder, thread).map_err(Error::writing(folder))?;
        let (events, metadata) = (place.join(EVENTS), place.join(METADATA));
        fs::write(&metadata, describe(process, thread)).map_err(Error::writing(&metadata))?;
        let ending = Ending { all: trace.end + 1, own: trace.end + 2 + 2 * number as u64 };
        let was_cut = write_events(&events, trace.ovni_events(process, thread), ending);
        done.fetch_add(thread.bytes(), Ordering::Relaxed);
        was_cut.map(usize::from).map_err(Error::writing(&events))
    };
    let cut: usize = threads.par_iter().enumerate().map(write).sum::<Result<_>>()?;

    let mut notes = Vec::new();
    if cut > 0 {
        notes.push(format!("Threads that had not ended were ended with the trace: {cut}."));
    }
    if trace.ovni_violations().iter().any(|violation| violation.event.is_some()) {
        let note = "Some events break ovni's rules, so ovniemu will stop at the first. \
                    'weft check' lists them.";
        notes.push(note.into());
    }
    Ok(Outcome { notes, ..Outcome::default() })
}

/// Readers take identities from the metadata, so a name only has to be safe and unique.
fn make_folder(root: &Path, thread: &OvniThread) -> io::Result<std::path::PathBuf> {
    let plain = |c: char| if c.is_ascii_alphanumeric() || ".-".contains(c) { c } else { '_' };
    let loom: String = thread.loom().chars().take(200).map(plain).collect();
    let pid = thread.fact("pid").as_i64().unwrap_or(0);
    let process = root.join(format!("loom.{loom}/proc.{pid}"));
    fs::create_dir_all(&process)?;
    let mut name = format!("thread.{}", thread.given_tid());
    loop {
        match fs::create_dir(process.join(&name)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => name.push('+'),
            made => return made.map(|()| process.join(name)),
        }
    }
}

fn describe(process: &Process, thread: &OvniThread) -> String {
    let mut metadata = thread.metadata.clone();
    if let Some(facts) = metadata.get_mut("ovni").and_then(|facts| facts.as_object_mut()) {
        facts.insert("finished".into(), 1.into());
        // libovni stores a loom's processors only at the end, so a crashed trace has none.
        if process.ovni.has_no_cpus() {
            facts.insert("loom_cpus".into(), serde_json::json!([{ "index": 0, "phyid": 0 }]));
        }
    }
    format!("{metadata:#}\n")
}

/// When the threads of a run that was cut short end. Those that have to run once more for that do so
/// one at a time, since they may share a processor.
#[derive(Clone, Copy)]
struct Ending {
    all: u64,
    own: u64,
}

/// True if the thread had to be ended.
fn write_events(path: &Path, events: RawEvents, ending: Ending) -> io::Result<bool> {
    let mut out = BufWriter::new(File::create_new(path)?);
    out.write_all(&STREAM_HEADER)?;
    let (mut state, mut is_descheduled, mut open) = (None, false, Open::default());
    for event in events {
        put(&mut out, event.mcv, event.time, event.payload(), event.is_jumbo())?;
        let Some(entry) = CATALOGUE.entry(event.mcv) else { continue };
        match (event.mcv.0, entry.action) {
            ([b'K', b'C', value], _) => is_descheduled = value == b'O',
            (_, Action::Execute) => state = Some(ThreadState::Running),
            (_, Action::Become(next)) => state = Some(next),
            _ => open.take(entry, &event),
        }
    }

    let mut add =
        |mcv: &[u8; 3], time, payload: &[u8]| put(&mut out, Mcv(*mcv), time, payload, false);
    if state != Some(ThreadState::Ended) {
        if is_descheduled {
            add(b"KCI", ending.all, &[])?;
        }
        if state == Some(ThreadState::Cooling) {
            add(b"OHp", ending.all, &[])?;
        }
        // Only a running thread may leave its states.
        let (left, ended) = match state {
            Some(ThreadState::Running) => (ending.all, ending.all),
            _ => (ending.own, ending.own + 1),
        };
        match state {
            Some(ThreadState::Running) => {}
            Some(_) => add(b"OHr", left, &[])?,
            None => add(b"OHx", left, &(-1i32).to_le_bytes())?,
        }
        open.ends().try_for_each(|(mcv, payload)| add(&mcv.0, left, payload))?;
        add(b"OHe", ended, &[])?;
    }
    out.flush()?;
    Ok(state != Some(ThreadState::Ended))
}

fn put(
    out: &mut impl Write,
    mcv: Mcv,
    time: u64,
    payload: &[u8],
    is_jumbo: bool,
) -> io::Result<()> {
    let flags = if is_jumbo { JUMBO | 3 } else { payload.len().saturating_sub(1) as u8 };
    out.write_all(&[flags, mcv.0[0], mcv.0[1], mcv.0[2]])?;
    out.write_all(&time.to_le_bytes())?;
    if is_jumbo {
        out.write_all(&(payload.len() as u32).to_le_bytes())?;
    }
    out.write_all(payload)
}
