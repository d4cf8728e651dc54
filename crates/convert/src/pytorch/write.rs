//! Writes a rank's records, in order of time, as a process.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use weft_format::definition::{Anchor, Comm, CommName, Note, Rank};
use weft_format::event::NO_ROOT;
use weft_format::writer::ProcessWriter;
use weft_format::{CommId, CommOrigin, Event, MAX_DEPTH, RegionId, Severity, StreamKind};
use weft_names::cuda::Call;

use super::json::Header;
use super::records::{NO_ID, NONE, Record, Tables, what};
use super::sorter::Sorter;
use crate::queues::{Operation, QueueWriter};

/// Ranks on different nodes may have had one id.
const FIRST_PID: u32 = 100_000_000;

struct Writer<'a> {
    process: ProcessWriter,
    tables: Tables,
    header: &'a Header,
    /// The rank, and the size of its world.
    seat: (u32, u32),
    regions: Vec<RegionId>,
    main: u32,
    /// The stream of each thread, and when its open regions end.
    threads: BTreeMap<u32, (u32, Vec<u64>)>,
    queues: BTreeMap<u32, QueueWriter>,
    /// By name: its id, and how many collectives it has had.
    groups: BTreeMap<String, (CommId, u64)>,
}

/// Returns what is to be said of it.
pub fn write(
    folder: &Path,
    header: &Header,
    seat: (u32, u32),
    (tables, records): (Tables, Sorter<Record>),
) -> io::Result<Vec<String>> {
    let mut records = records.sorted().peekable();
    let start = header.base_ns
        + records.peek().and_then(|first| first.as_ref().ok()).map_or(0, |first| first.start);
    let main = tables.threads.rows.iter().position(|(pid, tid)| pid == tid).unwrap_or(0);
    let command =
        tables.programs.get(&tables.threads.rows[main].0).map(Into::into).into_iter().collect();
    let (host, pid) = (header.host.as_deref().unwrap_or("unknown"), FIRST_PID.wrapping_add(seat.0));
    let anchor = Anchor { ticks: start, monotonic_ns: start, realtime_ns: start };
    let mut process = ProcessWriter::create_with(folder, host, pid, command, anchor)?;
    if seat.1 > 1 {
        process.define(Rank { job: 0, rank: seat.0, size: seat.1 })?;
    }
    let regions = tables
        .names
        .rows
        .iter()
        .map(|(name, kind, role)| process.region(name, *kind, *role))
        .collect::<io::Result<_>>()?;
    let threads =
        [(main as u32, (process.stream(StreamKind::Thread, pid, start)?, Vec::new()))].into();
    let (queues, groups) = Default::default();
    let mut writer = Writer {
        process,
        tables,
        header,
        seat,
        regions,
        main: main as u32,
        threads,
        queues,
        groups,
    };
    let mut end = start;
    for record in records {
        let mut record = record?;
        (record.start, record.end) = (record.start + header.base_ns, record.end + header.base_ns);
        end = end.max(record.end);
        match record.what {
            what::OPERATION => writer.operation(&record)?,
            _ => writer.region(&record)?,
        }
    }
    writer.finish(end)
}

impl Writer<'_> {
    fn region(&mut self, record: &Record) -> io::Result<()> {
        // The thread that calls `backward` stands still while another runs it, which no event says.
        let thread =
            if self.tables.backward_threads == [record.thread] { self.main } else { record.thread };
        if !self.threads.contains_key(&thread) {
            let stream = self.process.stream(StreamKind::Thread, 1 << 29 | thread, record.start)?;
            self.threads.insert(thread, (stream, Vec::new()));
        }
        let details = self.details(record);
        let (stream, open) = self.threads.entry(thread).or_default();
        while let Some(end) = open.pop_if(|end| *end <= record.start) {
            self.process.write(*stream, end, Event::Leave)?;
        }
        if open.len() == MAX_DEPTH {
            return Ok(());
        }
        open.push(open.last().map_or(record.end, |&outer| outer.min(record.end)));
        let enter = Event::Enter { region: self.regions[record.name as usize] };
        [enter]
            .into_iter()
            .chain(details)
            .try_for_each(|event| self.process.write(*stream, record.start, event))
    }

    fn details(&self, &Record { what, id, name, queue, other, after, .. }: &Record) -> Vec<Event> {
        if what != what::CALL || id == NO_ID {
            return Vec::new();
        }
        // `NONE` becomes the queue that is not known.
        let (call, queue) =
            (Call::named(&self.tables.names.rows[name as usize].0), queue.wrapping_add(1));
        let launch = |work: u32| Event::Launch { id, queue, work: self.regions[work as usize] };
        match call {
            Call::Copy { blocks: true } if other != NONE => {
                vec![launch(other), Event::Finish { id }]
            }
            _ if other != NONE => vec![launch(other)],
            Call::Launch => vec![launch(name)],
            Call::StreamWaitsEvent if after != NO_ID && queue > 0 => {
                vec![Event::QueueMarker { id, queue }, Event::After { id: after }]
            }
            Call::SyncEvent if after != NO_ID => vec![Event::Finish { id: after }],
            Call::SyncEvent | Call::SyncDevice | Call::Free => vec![Event::Drain { queue: 0 }],
            Call::SyncStream => vec![Event::Drain { queue }],
            _ => Vec::new(),
        }
    }

    fn operation(&mut self, record: &Record) -> io::Result<()> {
        let collective = self.collective(record.other)?;
        let queue = self.queues.entry(record.queue).or_insert_with(|| {
            let (device, number) = self.tables.queues.rows[record.queue as usize];
            let known = self.header.devices.iter().find(|own| own.id == Some(device));
            QueueWriter {
                device,
                number,
                device_name: known.and_then(|own| own.name.clone()).unwrap_or_default(),
                ..QueueWriter::default()
            }
        });
        let launch =
            (record.launched != NO_ID).then(|| (record.id, record.launched + self.header.base_ns));
        let (region, time) = (self.regions[record.name as usize], record.start..record.end);
        queue.write(
            &mut self.process,
            Operation { region, time, launch, bytes: record.bytes, collective },
            &mut self.tables.flaws,
        )
    }

    /// The n-th of a group on each rank are taken to be one.
    fn collective(&mut self, number: u32) -> io::Result<Option<Event>> {
        let Some((name, op)) =
            self.tables.collectives.rows.get(number as usize).filter(|_| self.seat.1 > 1)
        else {
            return Ok(None);
        };
        let next = CommId(self.groups.len() as u32);
        let (comm, count) = self.groups.entry(name.clone()).or_insert((next, 0));
        if *comm == next {
            let key = std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, name);
            self.process.define(Comm {
                origin: CommOrigin::Group,
                key,
                ..Comm::world(next, self.seat.0, self.seat.1)
            })?;
            self.process.define(CommName {
                comm: next,
                name: format!("NCCL group {name}").trim_end().into(),
            })?;
        }
        *count += 1;
        Ok(Some(Event::Collective {
            op: *op,
            comm: *comm,
            ordinal: *count - 1,
            root: NO_ROOT,
            sent: 0,
            received: 1,
        }))
    }

    fn finish(mut self, end: u64) -> io::Result<Vec<String>> {
        const NAMED: usize = 5;
        for (stream, open) in self.threads.values() {
            open.iter()
                .rev()
                .try_for_each(|&end| self.process.write(*stream, end, Event::Leave))?;
        }
        let skipped = Vec::from_iter(
            self.tables
                .skipped
                .iter()
                .take(NAMED)
                .map(|(category, count)| format!("{count} of {category:?}")),
        );
        let text =
            format!("The import skipped events of unknown categories: {}.", skipped.join(", "));
        let note = (!skipped.is_empty())
            .then(|| Note { severity: Severity::Warning, text: (&text).into() });
        let notes = Vec::from_iter(self.tables.flaws.notes().chain(note));
        notes.iter().try_for_each(|note| self.process.define(note.clone()))?;
        self.process.finish(end)?;
        Ok(notes.iter().map(|note| note.text.to_string()).collect())
    }
}
