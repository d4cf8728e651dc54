//! Perfetto's protobuf format: one file, with a track for each node, rank, thread and counter.

mod proto;
mod sequence;
mod thread;

use std::fs::File;
use std::io::{self, Seek};

use rayon::prelude::*;
use tempfile::SpooledData;
use weft_analysis::listing::{Thread, Wanted};
use weft_read::{Process, Stream};

use self::proto::{Fields, annotation, callstack, event, interned};
use self::sequence::{Sequence, Track};
use crate::exporting::hosts;
use crate::samples::Sampled;
use crate::{Error, Export, Outcome, Result};

const FILE: &str = "trace.pftrace";

/// So many threads are written at once. Each waits for its turn in memory, or if it is longer in a file.
const BATCH: usize = 128;
const MAX_WAITING_BYTES: usize = 1 << 17;

/// Track ids have their kind in the lowest bits, then a number. Counters' go on above that.
#[derive(Clone, Copy)]
enum Kind {
    Node = 1,
    Rank,
    Thread,
    Counter,
    Samples,
}

impl Kind {
    fn uuid(self, number: u32) -> u64 {
        u64::from(number) << 3 | self as u64
    }
}

pub fn export(export: &Export) -> Result<Outcome> {
    let wanted = Wanted { sent: true, received: true, dependences: true, waits: false };
    let listing = export.list(wanted)?;
    let path = export.folder.join(FILE);
    let mut file = File::create(&path).map_err(Error::writing(&path))?;
    describe_machine(export, &mut file).map_err(Error::writing(&path))?;
    let threads: Vec<(_, (_, Thread))> = (1..).zip(export.threads()).collect();
    for batch in threads.chunks(BATCH) {
        let write = |at: usize, to: &mut dyn io::Write| {
            let (number, (process, thread)) = batch[at];
            thread::write(export, &listing, to, number, process, thread)
        };
        write_in_order(export, &mut file, batch.len(), write).map_err(Error::writing(&path))?;
    }
    let sampled = Sampled::new(export);
    let streams = export.processes().flat_map(|process| {
        process.sample_streams().into_iter().map(move |stream| (process, stream))
    });
    for (number, (process, stream)) in (export.threads().count() as u32 + 1..).zip(streams) {
        write_samples(&sampled, &mut file, number, process, stream)
            .map_err(Error::writing(&path))?;
    }
    Ok(Outcome { entry: FILE.into(), notes: Vec::new() })
}

/// Makes the parts in parallel, and appends them in order, so that an export is repeatable.
fn write_in_order(
    export: &Export,
    file: &mut File,
    parts: usize,
    write: impl Fn(usize, &mut dyn io::Write) -> io::Result<()> + Sync,
) -> io::Result<()> {
    let spool = |at| {
        let mut part = tempfile::spooled_tempfile_in(MAX_WAITING_BYTES, export.folder);
        write(at, &mut part).map(|()| part)
    };
    let (first, others) = rayon::join(
        || write(0, file),
        || (1..parts).into_par_iter().with_max_len(1).map(spool).collect::<io::Result<Vec<_>>>(),
    );
    first?;
    others?.into_iter().try_for_each(|part| match part.into_inner() {
        SpooledData::InMemory(bytes) => io::Write::write_all(file, bytes.get_ref()),
        SpooledData::OnDisk(mut part) => {
            part.rewind()?;
            io::copy(&mut part, file).map(drop)
        }
    })
}

fn describe_machine(export: &Export, file: &mut File) -> io::Result<()> {
    let (hosts, host_of) = hosts(export);
    let node = |number: usize| {
        let (name, order) = (hosts[number], number as u32);
        Track { uuid: Kind::Node.uuid(order), parent: None, name, order, unit: None }
    };
    let mut sequence = Sequence::new(file, 1, &node(0));
    (1..hosts.len()).for_each(|number| sequence.describe(&node(number)));
    for (process, host) in export.processes().zip(host_of) {
        sequence.describe(&Track {
            uuid: Kind::Rank.uuid(process.rank),
            parent: Some(node(host).uuid),
            name: &format!("rank {}", process.rank),
            order: process.rank,
            unit: None,
        });
    }
    sequence.flush()
}

/// Writes a thread's samples as instants on a track below its own.
fn write_samples(
    sampled: &Sampled,
    file: &mut File,
    number: u32,
    process: &Process,
    (thread, stream): (Option<usize>, &Stream),
) -> io::Result<()> {
    let owner = thread.map_or(format!("tid {}", stream.tid), |thread| format!("thread {thread}"));
    let track = Track {
        uuid: Kind::Samples.uuid(number),
        parent: Some(Kind::Rank.uuid(process.rank)),
        name: &format!("samples of {owner}"),
        order: 2 * thread.unwrap_or(process.threads().len()) as u32 + 1,
        unit: None,
    };
    // A thread without samples gets no track.
    let (mut sequence, mut is_used) = (Sequence::new(file, number + 1, &track), false);
    sampled.visit(process, stream, |sample| {
        is_used = true;
        let mut fields = Fields::default();
        fields.number(event::NAME_ID, sequence.intern(interned::NAMES, sample.function()));
        fields.number(event::CATEGORY_ID, sequence.intern(interned::CATEGORIES, "sample"));
        let time = |value: &mut Fields| _ = value.number(annotation::UNSIGNED, sample.cpu_ns);
        sequence.annotate(&mut fields, event::ANNOTATION, "cpu_ns", time);
        fields.nested(event::CALLSTACK, |stack| {
            for frame in sample.stack {
                stack.nested(callstack::FRAME, |to| {
                    frame.function.as_ref().inspect(|name| _ = to.text(callstack::FUNCTION, name));
                    frame.file.as_ref().inspect(|file| _ = to.text(callstack::FILE, file));
                    frame.line.inspect(|&line| _ = to.number(callstack::LINE, line.into()));
                });
            }
        });
        sequence.event = fields;
        sequence.emit(sample.time, event::INSTANT)
    })?;
    if is_used { sequence.flush() } else { Ok(()) }
}
