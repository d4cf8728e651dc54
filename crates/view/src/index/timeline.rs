//! The part of the index that the events alone give: regions, counters, markers and processors.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use weft_read::{Stream, Trace};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::file::{self, Extent, Home, Mapped, Sink};
use super::paths::{self, Interner, Path};
use super::series::{self, Series};
use super::track::{self, Class, Key, Node, Slice, Track};
use super::{Threads, row};
use crate::Error;

/// The key of a processor's track is one more than the row that runs there, or else this.
pub const SEVERAL: Key = Key::new(0, Class::Runtime);

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Mark {
    pub time: u64,
    pub level: u64,
    pub name: u32,
    pub text: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Row {
    pub(super) track: track::Stored,
    pub(super) marks: Extent,
    /// By counter, and whether the values are its rate a second.
    pub(super) counters: Vec<((u32, bool), series::Stored)>,
    pub depth: u16,
}

#[derive(Serialize, Deserialize)]
pub struct Cpu {
    pub host: String,
    pub number: u32,
    track: track::Stored,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    rows: Vec<Row>,
    cpus: Vec<Cpu>,
    paths: Extent,
}

pub struct Timeline {
    file: Mapped,
    pub rows: Vec<Row>,
    pub cpus: Vec<Cpu>,
    /// The keys of all rows' counters, in order.
    pub counters: Vec<(u32, bool)>,
    paths: Extent,
}

/// One call of a region.
#[derive(Clone, Copy, Serialize)]
pub struct Call {
    pub region: u32,
    pub start: u64,
    pub end: u64,
}

impl Timeline {
    pub fn obtain(trace: &Trace, threads: &Threads, home: Home) -> Result<Self, Error> {
        let (file, Contents { rows, cpus, paths }) =
            file::obtain(trace, "view-events", home, |sink| Ok(build(trace, threads, sink)))?;
        let mut counters: Vec<_> = rows.iter().flat_map(|r| &r.counters).map(|c| c.0).collect();
        counters.sort_unstable();
        counters.dedup();
        Ok(Self { file, rows, cpus, counters, paths })
    }

    pub fn track(&self, row: usize) -> Track<'_> {
        Track::new(&self.file, &self.rows[row].track)
    }

    pub fn cpu_track(&self, cpu: usize) -> Track<'_> {
        Track::new(&self.file, &self.cpus[cpu].track)
    }

    pub fn paths(&self) -> &[Path] {
        self.file.get(self.paths)
    }

    pub fn marks(&self, row: usize) -> &[Mark] {
        self.file.get(self.rows[row].marks)
    }

    pub fn series(&self, row: usize, counter: (u32, bool)) -> Option<Series<'_>> {
        let (_, stored) = self.rows[row].counters.iter().find(|(key, _)| *key == counter)?;
        Some(Series::new(&self.file, stored))
    }

    /// The regions that a thread is in at some time, outermost first.
    pub fn regions_at(&self, row: usize, time: u64) -> Vec<u32> {
        let (paths, mut chain) = (self.paths(), Vec::new());
        paths::chain(paths, self.track(row).at(time).map_or(0, |own| own.key.id()), &mut chain);
        chain.into_iter().map(|id| paths[id as usize].region).collect()
    }

    /// The calls that a thread is in at some time, outermost first.
    pub fn stack(&self, row: usize, time: u64) -> Vec<Call> {
        let (track, paths, mut chain) = (self.track(row), self.paths(), Vec::new());
        let Some(here) = track.at(time) else { return Vec::new() };
        paths::chain(paths, here.key.id(), &mut chain);
        let call = |id: u32| {
            let Path { region, depth, .. } = paths[id as usize];
            let leaves = |node: &Node| u32::from(node.floor) < depth;
            let outside = |slice: &Slice| paths[slice.key.id() as usize].depth < depth;
            let before = track.find(0..time, false, &leaves, &|s| s.end <= time && outside(s));
            let after =
                track.find(time..u64::MAX, true, &leaves, &|s| s.start > time && outside(s));
            let (start, end) = (before.map_or(0, |s| s.end), after.map_or(here.end, |s| s.start));
            Call { region, start, end }
        };
        chain.into_iter().map(call).collect()
    }

    /// The next or previous call of any `wanted` region, in order of time and then of row.
    pub fn next_call(
        &self,
        wanted: &[bool],
        rows: impl IntoIterator<Item = usize>,
        from: (u64, usize),
        forwards: bool,
    ) -> Option<(usize, Call)> {
        let regions = (0..).zip(wanted).filter(|(_, wanted)| **wanted);
        let mask = regions.fold(0, |mask, (region, _)| mask | paths::mask(region));
        let paths = self.paths();
        let region = |slice: &Slice| paths[slice.key.id() as usize].region;
        let mut best: Option<(usize, Slice)> = None;
        for row in rows {
            let limit = best.map(|(row, slice)| (slice.start, row));
            let (low, high) = match forwards {
                true => (from, limit.unwrap_or((u64::MAX, 0))),
                false => (limit.unwrap_or((0, 0)), from),
            };
            let fits = |slice: &Slice| {
                let between = low < (slice.start, row) && (slice.start, row) < high;
                between && slice.entry && wanted[region(slice) as usize]
            };
            let found =
                self.track(row).find(low.0..high.0, forwards, &|n| n.mask & mask != 0, &fits);
            best = found.map(|slice| (row, slice)).or(best);
        }
        let (row, slice) = best?;
        let depth = paths[slice.key.id() as usize].depth as usize;
        let instant = Call { region: region(&slice), start: slice.start, end: slice.end };
        let call = self.stack(row, slice.start).get(depth - 1).copied();
        Some((row, call.filter(|call| call.region == instant.region).unwrap_or(instant)))
    }
}

fn build(trace: &Trace, threads: &Threads, sink: &Sink) -> Contents {
    let streams = trace.processes.iter().flat_map(|process| process.threads());
    trace.progress.follow("indexing", streams.map(Stream::bytes).sum(), trace.bytes_read.clone());
    let interner = Interner::new();
    let (rows, stays): (Vec<_>, Vec<_>) = (0..threads.rows.len())
        .into_par_iter()
        .with_max_len(1)
        .map(|at| row::write(threads.track(trace, at), &interner, sink))
        .unzip();

    // By the node's first row and the processor: when a row comes or goes.
    let mut changes: BTreeMap<_, Vec<(u64, bool, u32)>> = BTreeMap::new();
    let host = |row: usize| &threads.stream(trace, row).0.host;
    let mut node = 0;
    for (row, stays) in stays.into_iter().enumerate() {
        if host(row) != host(node) {
            node = row;
        }
        for (cpu, time) in stays {
            let both = [(time.start, true, row as u32), (time.end, false, row as u32)];
            changes.entry((node, cpu)).or_default().extend(both);
        }
    }
    let cpus = changes.into_iter().map(|((node, number), mut changes)| {
        changes.sort_unstable();
        let (mut track, mut present) = (track::Writer::new(sink), Vec::new());
        for (time, comes, row) in changes {
            let key = match present[..] {
                [] => Key::NOTHING,
                [only] => Key::new(only + 1, Class::Work),
                _ => SEVERAL,
            };
            track.push(time, key.into(), false);
            if comes { present.push(row) } else { present.retain(|&other| other != row) }
        }
        Cpu { host: host(node).to_string(), number, track: track.finish() }
    });
    Contents { rows, cpus: cpus.collect(), paths: sink.put(&interner.finish()) }
}
