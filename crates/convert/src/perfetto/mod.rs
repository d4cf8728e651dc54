//! Perfetto's protobuf format: one file, with a track for each node, rank, thread and counter.

mod proto;
mod sequence;
mod thread;
mod turns;

use std::fs::File;
use std::io;

use weft_analysis::listing::{Listing, Wanted};
use weft_read::{Process, Stream};

use self::proto::{Fields, annotation, callstack, event, interned};
use self::sequence::{Sequence, Track};
use crate::exporting::hosts;
use crate::samples::Sampled;
use crate::{Error, Export, Outcome, Result, page_cache};

const FILE: &str = "trace.pftrace";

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
    let write =
        |file: File| page_cache::release_behind(&file, 0, || write(export, &listing, &file));
    File::create(&path).and_then(write).map_err(Error::writing(&path))?;
    Ok(Outcome { entry: FILE.into(), notes: Vec::new() })
}

fn write(export: &Export, listing: &Listing, mut file: &File) -> io::Result<()> {
    describe_machine(export, &mut file)?;
    let (threads, window) = (Vec::from_iter(export.threads()), export.selection.window());
    let streams = export.processes().flat_map(|process| process.threads());
    turns::write_all(file, streams.map(|stream| stream.bytes_for(&window)), |at, to| {
        let (process, thread) = threads[at];
        thread::write(export, listing, to, at as u32 + 1, process, thread)
    })?;
    let sampled = Sampled::new(export);
    let streams = export.processes().flat_map(|process| {
        process.sample_streams().into_iter().map(move |stream| (process, stream))
    });
    for (number, (process, stream)) in (threads.len() as u32 + 1..).zip(streams) {
        write_samples(&sampled, &mut file, number, process, stream)?;
    }
    Ok(())
}

fn describe_machine(export: &Export, file: &mut dyn io::Write) -> io::Result<()> {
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
    file: &mut dyn io::Write,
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
        sequence.annotate(&mut fields, event::ANNOTATION, ("cpu_ns", 1), time);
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
