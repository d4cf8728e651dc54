//! Parquet tables, with one file for each rank. `docs/parquet.md` has their schema.

mod table;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use weft_analysis::listing::{Listing, Thread, Wanted};
use weft_analysis::{comm_name, describe_site};
use weft_format::{Event, RegionId};
use weft_read::Process;

use self::table::Type::{Double, Int32, Int64, Nanoseconds, Text, Uint64};
use self::table::{Cell, Table};
use crate::exporting::{Number, threads_of};
use crate::samples::Sampled;
use crate::slices::{Item, Slice};
use crate::{Export, Outcome, Result};

pub fn export(export: &Export) -> Result<Outcome> {
    let listing = export.list(Wanted { sent: true, waits: true, ..Wanted::default() })?;
    let sampled = Sampled::new(export);
    export.begin_writing();
    let processes: Vec<_> = export.processes().collect();
    processes.into_par_iter().with_max_len(1).try_for_each(|process| {
        let rank = Rank { export, listing: &listing, process };
        rank.threads()?;
        rank.events()?;
        rank.messages()?;
        rank.samples(&sampled)?;
        rank.waits()
    })?;
    Ok(Outcome::default())
}

struct Rank<'a> {
    export: &'a Export<'a>,
    listing: &'a Listing,
    process: &'a Process,
}

struct Open {
    slice: Slice,
    start: u64,
    /// The time in the slices inside it.
    inner: u64,
    bytes: Option<u64>,
    file: Cell,
    launch: Option<u64>,
}

fn number(value: impl Into<u64>) -> Cell {
    Some(value.into())
}

/// The bytes that an event adds to its call, as a report counts them.
fn moved(event: Event) -> Option<u64> {
    match event {
        Event::Send { bytes, .. } | Event::Io { bytes, .. } | Event::Operation { bytes, .. } => {
            Some(bytes)
        }
        Event::Collective { sent, .. } => Some(sent),
        Event::Rma { sent, received, .. } => Some(sent.saturating_add(received)),
        _ => None,
    }
}

impl Rank<'_> {
    fn table<const N: usize>(
        &self,
        name: &str,
        schema: [(&str, table::Type); N],
    ) -> Result<Table<N>> {
        Table::create(self.export.folder, name, self.process.rank, schema)
    }

    /// A region's name, kind and site.
    fn describe<const N: usize>(&self, table: &mut Table<N>, id: RegionId) -> [Cell; 3] {
        let (region, location) = (self.export.trace.region(id), self.export.trace.location(id));
        let site = location.and_then(|location| table.text(&describe_site(&location)));
        [table.text(&region.name), table.text(region.kind.name()), site]
    }

    fn threads(&self) -> Result<()> {
        let schema =
            [("thread", Int32), ("name", Text), ("host", Text), ("pid", Int64), ("tid", Int64)];
        let mut table = self.table("threads", schema)?;
        for (thread, stream) in (0u32..).zip(self.process.threads()) {
            let name = stream.name.as_ref().and_then(|name| table.text(name));
            let host = table.text(&self.process.host);
            table.push([
                number(thread),
                name,
                host,
                number(self.process.pid),
                number(stream.tid),
            ])?;
        }
        table.finish()
    }

    fn events(&self) -> Result<()> {
        let mut slices = self.table(
            "slices",
            [
                ("thread", Int32),
                ("start_ns", Nanoseconds),
                ("duration_ns", Nanoseconds),
                ("exclusive_ns", Nanoseconds),
                ("depth", Int32),
                ("name", Text),
                ("kind", Text),
                ("site", Text),
                ("calls", Int64),
                ("bytes", Int64),
                ("file", Text),
                ("launch", Uint64),
            ],
        )?;
        let mut counters = self.table(
            "counters",
            [
                ("thread", Int32),
                ("time_ns", Nanoseconds),
                ("name", Text),
                ("group", Text),
                ("unit", Text),
                ("mode", Text),
                ("value", Double),
                ("int64_value", Int64),
                ("uint64_value", Uint64),
            ],
        )?;
        let schema = [
            ("thread", Int32),
            ("time_ns", Nanoseconds),
            ("name", Text),
            ("level", Text),
            ("text", Text),
        ];
        let mut markers = self.table("markers", schema)?;
        let schema = [
            ("thread", Int32),
            ("time_ns", Nanoseconds),
            ("side", Text),
            ("comm", Text),
            ("tag", Int64),
            ("bytes", Int64),
        ];
        let mut messages = self.table("user_messages", schema)?;
        let (trace, mut regions) = (self.export.trace, FxHashMap::default());
        for own in threads_of(self.process) {
            let (thread, mut open) = (number(own.number), Vec::<Open>::new());
            for (time, item) in self.export.walk(self.process, own) {
                match item {
                    Item::Enter(slice) => open.push(Open {
                        slice,
                        start: time,
                        inner: 0,
                        bytes: None,
                        file: None,
                        launch: None,
                    }),
                    Item::Leave => {
                        let Some(Open { slice, start, inner, bytes, file, launch }) = open.pop()
                        else {
                            continue;
                        };
                        let duration = time - start;
                        open.last_mut().into_iter().for_each(|outer| outer.inner += duration);
                        let [name, kind, site] = *regions
                            .entry(slice.region)
                            .or_insert_with(|| self.describe(&mut slices, slice.region));
                        let [start, duration, own, depth, calls] =
                            [start, duration, duration - inner, open.len() as u64, slice.calls]
                                .map(Some);
                        slices.push([
                            thread, start, duration, own, depth, name, kind, site, calls, bytes,
                            file, launch,
                        ])?;
                    }
                    Item::Event(Event::FileUse { file, calls, bytes, .. }, _) => {
                        if let Some(call) = open.last_mut() {
                            let path = Some(trace.label(file)).filter(|path| !path.is_empty());
                            (call.slice.calls, call.bytes) = (calls, path.map(|_| bytes));
                            call.file = path.and_then(|path| slices.text(path));
                        }
                    }
                    Item::Event(Event::Marker { level, name, text }, _) => {
                        let texts = [trace.label(name), level.name(), trace.label(text)];
                        let [name, level, text] = texts.map(|text| markers.text(text));
                        markers.push([thread, Some(time), name, level, text])?;
                    }
                    Item::Event(
                        event @ (Event::UserSend { comm, tag, bytes }
                        | Event::UserReceive { comm, tag, bytes }),
                        _,
                    ) => {
                        let is_send = matches!(event, Event::UserSend { .. });
                        let side = messages.text(if is_send { "send" } else { "receive" });
                        let comm = messages.text(trace.label(comm));
                        messages.push([
                            thread,
                            Some(time),
                            side,
                            comm,
                            number(tag),
                            Some(bytes),
                        ])?;
                    }
                    Item::Event(event, _) => {
                        if let (Some(bytes), Some(call)) = (moved(event), open.last_mut()) {
                            call.bytes = Some(call.bytes.unwrap_or(0).saturating_add(bytes));
                        }
                        if let (
                            Event::Launch { id, .. } | Event::Operation { id, .. },
                            Some(call),
                        ) = (event, open.last_mut())
                        {
                            call.launch = Some(id).filter(|&id| id != u64::MAX);
                        }
                        self.count(&mut counters, own, time, event)?;
                    }
                    Item::Born | Item::Died => {}
                }
            }
        }
        slices.finish()?;
        markers.finish()?;
        messages.finish()?;
        counters.finish()
    }

    fn count(&self, table: &mut Table<9>, thread: Thread, time: u64, event: Event) -> Result<()> {
        let (id, value, mode) = match (event, Number::reading(event)) {
            (Event::Counted { counter, amount, estimated }, _) => {
                (counter, Number::Signed(amount), if estimated { "estimate" } else { "increase" })
            }
            (_, Some((counter, value))) => (counter, value, "value"),
            (_, None) => return Ok(()),
        };
        let counter = self.export.trace.counter(id);
        let texts = [&counter.name, &counter.group, &counter.unit, mode];
        let [name, group, unit, mode] = texts.map(|text| table.text(text));
        let (signed, unsigned) = match value {
            Number::Signed(value) => (Some(value as u64), None),
            Number::Unsigned(value) => (None, Some(value)),
            Number::Real(_) => (None, None),
        };
        let real = Some(value.as_f64().to_bits());
        table.push([
            number(thread.number),
            Some(time),
            name,
            group,
            unit,
            mode,
            real,
            signed,
            unsigned,
        ])
    }

    fn messages(&self) -> Result<()> {
        let mut table = self.table(
            "messages",
            [
                ("thread", Int32),
                ("send_ns", Nanoseconds),
                ("to_rank", Int32),
                ("to_thread", Int32),
                ("receive_ns", Nanoseconds),
                ("comm", Text),
                ("tag", Int32),
                ("bytes", Int64),
            ],
        )?;
        let (window, mut comms) = (self.export.selection.window(), FxHashMap::default());
        let sent = self.listing.sent(threads_of(self.process));
        for message in sent.filter(|message| window.contains(&message.send.enter)) {
            if table.forget_texts() {
                comms.clear();
            }
            let comm = *comms
                .entry(message.comm())
                .or_insert_with(|| table.text(&comm_name(self.export.trace, message.comm())));
            table.push([
                number(message.send.thread.number),
                Some(message.send.enter),
                number(message.to),
                message.receive.map(|receive| receive.thread.number.into()),
                message.receive.map(|receive| receive.leave),
                comm,
                Some(message.tag as u64),
                Some(message.bytes),
            ])?;
        }
        table.finish()
    }

    fn samples(&self, sampled: &Sampled) -> Result<()> {
        let mut table = self.table(
            "samples",
            [
                ("thread", Int32),
                ("time_ns", Nanoseconds),
                ("cpu_ns", Int64),
                ("function", Text),
                ("file", Text),
                ("line", Int32),
                ("stack", Text),
            ],
        )?;
        for (thread, stream) in self.process.sample_streams() {
            sampled.visit(self.process, stream, |sample| {
                let names: Vec<_> =
                    sample.stack.iter().filter_map(|f| f.function.as_deref()).collect();
                let innermost = sample.stack.last();
                let row = [
                    thread.map(|thread| thread as u64),
                    Some(sample.time),
                    Some(sample.cpu_ns),
                    table.text(sample.function()),
                    innermost.and_then(|frame| table.text(frame.file.as_ref()?)),
                    innermost.and_then(|frame| frame.line).map(u64::from),
                    table.text(&names.join(";")),
                ];
                table.push(row)
            })?;
        }
        table.finish()
    }

    fn waits(&self) -> Result<()> {
        let mut table = self.table(
            "waits",
            [
                ("thread", Int32),
                ("start_ns", Nanoseconds),
                ("duration_ns", Nanoseconds),
                ("pattern", Text),
                ("region", Text),
                ("site", Text),
                ("for_rank", Int32),
                ("for_thread", Int32),
            ],
        )?;
        let mut regions = FxHashMap::default();
        for thread in threads_of(self.process) {
            for wait in self.listing.waits(thread) {
                let [region, _, site] = wait.region().map_or([None; 3], |region| {
                    *regions.entry(region).or_insert_with(|| self.describe(&mut table, region))
                });
                let pattern = table.text(wait.pattern.name());
                table.push([
                    number(thread.number),
                    Some(wait.start),
                    Some(wait.duration),
                    pattern,
                    region,
                    site,
                    wait.awaited.map(|awaited| awaited.rank.into()),
                    wait.awaited.map(|awaited| awaited.number.into()),
                ])?;
            }
        }
        table.finish()
    }
}
