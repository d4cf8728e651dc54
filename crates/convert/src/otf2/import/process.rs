//! One process. Its locations are read together, since they share requests and collectives.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;
use std::path::Path;

use rustc_hash::FxHashMap;
use weft_format::definition::{self, Anchor, Counter, Note, Rank, ThreadName};
use weft_format::field::{Duration, Text};
use weft_format::writer::ProcessWriter;
use weft_format::{CounterId, CounterType, Definition, Event, RegionId, Severity, StreamKind};

use super::Tally;
use super::archive::{Archive, Process};
use super::devices::Devices;
use super::mpi::Mpi;
use super::openmp::{Tasks, Teams};
use super::regions::{Key, Stack};
use super::source::Source;
use crate::otf2::codes::{MEASUREMENT_OFF, UNDEFINED, kind};
use crate::otf2::library::{Entry, Record, Typed};
use crate::{Error, Result};

#[derive(Default)]
pub struct Thread {
    pub stack: Stack,
    pub teams: Teams,
    /// The last value of each accumulating metric.
    totals: FxHashMap<u32, u64>,
}

pub struct ProcessReader<'a> {
    folder: &'a Path,
    pub archive: &'a Archive,
    pub process: &'a Process,
    pub sources: Vec<Source<'a>>,
    pub tally: &'a mut Tally,
    pub writer: ProcessWriter,
    /// The first error in writing.
    pub failure: io::Result<()>,
    pub threads: Vec<Thread>,
    /// The source and the thread of the record in hand, and its time.
    pub source: usize,
    pub at: usize,
    pub now: u64,
    pub regions: FxHashMap<Key, RegionId>,
    counters: FxHashMap<u32, CounterId>,
    pub mpi: Mpi,
    pub tasks: Tasks,
    pub devices: Devices,
}

impl<'a> ProcessReader<'a> {
    pub fn new(
        folder: &'a Path,
        archive: &'a Archive,
        process: &'a Process,
        pid: u32,
        sources: Vec<Source<'a>>,
        tally: &'a mut Tally,
    ) -> Result<Self> {
        let firsts = || sources.iter().map(|source| source.ahead.front());
        let starts = process.locations.iter().zip(firsts()).map(|(location, first)| {
            Some(archive.clock.ns(location.start.or(first.map(|entry| entry.ticks))?))
        });
        let starts: Vec<_> = starts.collect();
        let now = starts.iter().flatten().copied().min().unwrap_or(archive.clock.zero());
        let command: Option<Vec<_>> = firsts().find_map(|first| match &first?.record {
            Record::ProgramBegin { words } if words.first() != Some(&UNDEFINED) => {
                Some(words.iter().map(|&word| Text::from(&archive.string(word))).collect())
            }
            _ => None,
        });
        let command = command.unwrap_or_default();
        let start = Anchor { ticks: now, monotonic_ns: now, realtime_ns: archive.clock.wall(now) };
        let writer = ProcessWriter::create_with(folder, &process.host, pid, command.clone(), start);
        let mut this = Self {
            folder,
            archive,
            process,
            sources,
            tally,
            writer: writer.map_err(Error::writing(folder))?,
            failure: Ok(()),
            threads: Vec::new(),
            source: 0,
            at: 0,
            now,
            regions: FxHashMap::default(),
            counters: FxHashMap::default(),
            mpi: Mpi::default(),
            tasks: Tasks::default(),
            devices: Devices::default(),
        };
        if process.has_own_clock {
            // This replaces the first definition. Readers align the clocks of different boots.
            let usual = ProcessWriter::describe(&process.host, pid, command);
            this.define(definition::Process {
                boot_id: Text::from(&format!("process {pid}")),
                ..usual
            });
        }
        for (number, (location, start)) in (0..).zip(process.locations.iter().zip(starts)) {
            if number == 0 || !location.only_metrics {
                let tid = if number == 0 { pid } else { 1 << 30 | number };
                let stream = this.writer.stream(StreamKind::Thread, tid, start.unwrap_or(now));
                let stream = stream.map_err(Error::writing(folder))?;
                // weft's own exports put the number before the name.
                let name = location.name.strip_prefix(&format!("thread {number}"));
                let name = name.unwrap_or(&location.name).trim_start();
                if !name.is_empty() {
                    this.define(ThreadName { stream, name: name.into() });
                }
                if number > 0 && location.is_accelerator {
                    this.add_queue(stream, location);
                }
                this.threads.push(Thread::default());
            }
        }
        if let Some(rank) = process.rank {
            this.define(Rank { job: 0, rank, size: archive.world_size });
        }
        this.define_comms();
        Ok(this)
    }

    pub fn read(mut self) -> Result<()> {
        let turn = |at: usize, source: &Source| Some(Reverse((source.ahead.front()?.ticks, at)));
        let turns = self.sources.iter().enumerate().filter_map(|(at, source)| turn(at, source));
        let (mut turns, mut end): (BinaryHeap<_>, _) = (turns.collect(), self.now);
        while let Some(Reverse((_, source))) = turns.pop() {
            let Some(entry) = self.sources[source].take()? else { continue };
            // Locations with only metrics come last, and lend them to the main thread.
            (self.source, self.at) = (source, if source < self.threads.len() { source } else { 0 });
            self.now = self.archive.clock.ns(entry.ticks);
            end = end.max(self.now);
            self.writer.extend(self.at as u32, self.now);
            self.take(entry)?;
            std::mem::replace(&mut self.failure, Ok(())).map_err(Error::writing(self.folder))?;
            turns.extend(turn(source, &self.sources[source]));
        }
        for (at, location) in self.process.locations.iter().enumerate().take(self.threads.len()) {
            self.at = at;
            self.end_polling(None);
            if let Some(time) = location.end.map(|ticks| self.archive.clock.ns(ticks)) {
                self.writer.extend(at as u32, time);
                end = end.max(time);
            }
        }
        self.finish_devices();
        self.tally.open_receives += self.mpi.open_receives();
        if self.process.cut_short {
            self.define(Note { severity: Severity::Loss, text: weft_read::CUT_SHORT.into() });
        }
        self.failure.and_then(|()| self.writer.finish(end)).map_err(Error::writing(self.folder))
    }

    #[inline]
    pub fn here(&mut self) -> &mut Thread {
        &mut self.threads[self.at]
    }

    /// The location's next record.
    pub fn next_record(&self) -> Option<&Record> {
        self.sources[self.source].ahead.front().map(|entry| &entry.record)
    }

    #[inline]
    pub fn put(&mut self, event: Event) {
        self.put_at(self.now, event);
    }

    #[inline]
    pub fn put_at(&mut self, time: u64, event: Event) {
        if let Err(error) = self.writer.write(self.at as u32, time, event) {
            self.failure = Err(error);
        }
    }

    pub fn define(&mut self, definition: impl Into<Definition>) {
        if let Err(error) = self.writer.define(definition) {
            self.failure = Err(error);
        }
    }

    pub fn skip(&mut self, name: &'static str) {
        *self.tally.skipped.entry(name).or_default() += 1;
    }

    fn take(&mut self, Entry { record, attributes, ticks }: Entry) -> Result<()> {
        let archive = self.archive;
        let own = attributes.into_iter().filter_map(|(id, (kind, bits))| {
            let value = if matches!(kind, kind::UINT64 | kind::LOCATION) {
                bits
            } else {
                bits & u64::from(u32::MAX)
            };
            Some((archive.attributes.get(&id)?.as_str(), value))
        });
        let attributes: Vec<_> = own.collect();
        if !matches!(
            record,
            Record::Enter { .. } | Record::BufferFlush { .. } | Record::Metric { .. }
        ) {
            self.end_polling(None);
        }
        for &(name, value) in &attributes {
            self.take_mpi_attribute(name, value);
            self.take_openmp_attribute(name, value);
            self.take_device_attribute(name, value);
        }
        match record {
            _ if self.take_on_queue(&record) => {}
            Record::Enter { region } => {
                self.enter(Key::Defined(region), &attributes);
                self.begin_device_call(region, &attributes);
            }
            Record::Leave { region } => {
                self.end_device_call(region, &attributes);
                self.leave(region);
            }
            Record::BufferFlush { until } => {
                let duration = archive.clock.ns(until.max(ticks)).saturating_sub(self.now);
                self.put(Event::Flush { duration: Duration(duration) });
            }
            Record::MeasurementOnOff { mode: MEASUREMENT_OFF } => self.pause(),
            Record::MeasurementOnOff { .. } => self.go_on(),
            Record::Metric { metric, values } => self.measure(metric, &values),
            Record::Skipped(name) => self.skip(name),
            _ => {
                self.take_mpi(&record)?;
                self.take_openmp(&record, &attributes)?;
            }
        }
        Ok(())
    }

    fn measure(&mut self, metric: u32, values: &[Typed]) {
        let archive = self.archive;
        let Some((members, synchronous)) = archive.metrics.get(&metric) else {
            return self.skip("Metric");
        };
        for (&id, &(kind, bits)) in members.iter().zip(values) {
            let Some(member) = archive.members.get(&id) else { continue };
            let exact = member.scale == 1.0 && matches!(kind, kind::INT64 | kind::UINT64);
            let is_total = exact && member.accumulated && *synchronous;
            let value_type = match kind {
                _ if !exact => CounterType::Double,
                kind::UINT64 if !is_total => CounterType::Uint64,
                _ => CounterType::Int64,
            };
            let next = CounterId(self.counters.len() as u32);
            let counter = *self.counters.entry(id).or_insert(next);
            if counter == next {
                let [name, group, unit] =
                    [&member.name, &member.group, &member.unit].map(Text::from);
                self.define(Counter { id: counter, name, group, unit, value_type });
            }
            let real = match kind {
                kind::INT64 => bits as i64 as f64,
                kind::UINT64 => bits as f64,
                _ => f64::from_bits(bits),
            };
            let event = match value_type {
                _ if is_total => {
                    let before = self.here().totals.insert(id, bits).unwrap_or(0);
                    Event::Counted {
                        counter,
                        amount: bits.wrapping_sub(before) as i64,
                        estimated: false,
                    }
                }
                CounterType::Int64 => Event::Int64 { counter, value: bits as i64 },
                CounterType::Uint64 => Event::Uint64 { counter, value: bits },
                _ => Event::Double { counter, value: real * member.scale },
            };
            self.put(event);
        }
    }
}
