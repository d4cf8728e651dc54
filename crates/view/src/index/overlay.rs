//! The part of the index that takes an analysis: waits, arrows, samples, the critical path and
//! the report.

use std::ops::Range;
use std::sync::Mutex;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use weft_analysis::listing::{self, Dependence, Listing, Message, Wanted};
use weft_analysis::report::{Around, PlaceName};
use weft_analysis::table::place;
use weft_analysis::{Pattern, Report};
use weft_read::Trace;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::file::{self, Extent, Home, Mapped, Sink};
use super::grid::{self, Grid};
use super::states::Duty;
use super::track::{self, Class, Key, Track};
use super::{Samples, Threads, Timeline, samples};
use crate::Error;
use crate::steps::{self, Steps};

/// The `comm` of an arrow from a task to one that depends on it.
pub const DEPENDENCE: u32 = u32::MAX;
/// That of one from a launch to its work.
pub const LAUNCH: u32 = u32::MAX - 1;
const ARROWS_IN_FLIGHT: usize = 64;
const MAX_DATA_FILES: usize = 2_000;

#[derive(Clone, Copy)]
pub struct Wait {
    pub start: u64,
    pub end: u64,
    pub pattern: Pattern,
    /// A row.
    pub awaited: Option<usize>,
}

/// `from` and `to` are rows.
#[derive(Clone, Copy, Serialize, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Arrow {
    pub start: u64,
    pub end: u64,
    pub bytes: u64,
    pub from: u32,
    pub to: u32,
    pub tag: i32,
    pub comm: u32,
}

#[derive(Serialize, Deserialize)]
struct Row {
    duty: Duty,
    waits: track::Stored,
    /// The pattern and awaited row of each key of `waits`, from 1.
    reasons: Extent,
    /// In order of start, and of end.
    leaving: Extent,
    arriving: Extent,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    rows: Vec<Row>,
    /// Its keys are one more than the row that the critical path is on.
    path: track::Stored,
    /// By number.
    patterns: FxHashMap<u32, Pattern>,
    samples: samples::Stored,
    /// In their order.
    places: Vec<PlaceName>,
    /// The files that the program used, each with the calls that spend the most time on it.
    data_files: Vec<(String, Vec<String>)>,
    steps: Extent,
    report: Extent,
    grid: grid::Stored,
}

pub struct Overlay {
    file: Mapped,
    contents: Contents,
}

impl Overlay {
    /// `describe` makes the digest of a report, with the help of all else.
    pub fn obtain(
        trace: &Trace,
        threads: &Threads,
        timeline: &Timeline,
        home: Home,
        describe: impl Fn(&Self, &Report) -> Result<Value, Error>,
    ) -> Result<Self, Error> {
        let build = |sink: &Sink| {
            let (contents, report) = build(trace, threads, timeline, home.cache, sink)?;
            let draft = Self { file: sink.so_far()?, contents };
            let report = sink.put(describe(&draft, &report)?.to_string().as_bytes());
            Ok(Contents { report, ..draft.contents })
        };
        let (file, contents) = file::obtain(trace, "view-analysis", home, build)?;
        Ok(Self { file, contents })
    }

    /// The digest of the whole run's report, in JSON.
    pub fn report(&self) -> &[u8] {
        self.file.get(self.contents.report)
    }

    pub fn waits(&self, row: usize) -> Track<'_> {
        Track::new(&self.file, &self.contents.rows[row].waits)
    }

    pub fn duty(&self, row: usize) -> Duty {
        self.contents.rows[row].duty
    }

    /// `None` if the rows are few.
    pub fn grid(&self, window: &Range<u64>) -> Option<Grid<'_>> {
        Grid::new(&self.file, &self.contents.grid, window)
    }

    pub fn wait_at(&self, row: usize, time: u64) -> Option<Wait> {
        let slice = self.waits(row).at(time)?;
        let reasons: &[[u32; 2]] = self.file.get(self.contents.rows[row].reasons);
        let [pattern, awaited] = reasons.get(slice.key.id().checked_sub(1)? as usize)?;
        let (pattern, awaited) =
            (*self.contents.patterns.get(pattern)?, (*awaited as usize).checked_sub(1));
        Some(Wait { start: slice.start, end: slice.end, pattern, awaited })
    }

    pub fn samples(&self) -> Samples<'_> {
        Samples { file: &self.file, stored: &self.contents.samples }
    }

    pub fn place(&self, around: Around) -> Option<&PlaceName> {
        let places = &self.contents.places;
        places.binary_search_by_key(&around, |own| own.place).ok().map(|at| &places[at])
    }

    pub fn data_files(&self) -> &[(String, Vec<String>)] {
        &self.contents.data_files
    }

    pub fn steps(&self) -> &[Steps] {
        self.file.get(self.contents.steps)
    }

    pub fn arriving_at(&self, row: usize, time: u64) -> Option<&Arrow> {
        self.arrows(row, &(time..time + 1))[1].first()
    }

    pub fn critical_path(&self) -> Track<'_> {
        Track::new(&self.file, &self.contents.path)
    }

    /// The arrows from a row that begin before a window and end after it. Only the latest are tried.
    pub fn arrows_across(&self, row: usize, window: &Range<u64>) -> impl Iterator<Item = &Arrow> {
        let [earlier, _] = self.arrows(row, &(0..window.start));
        earlier.iter().rev().take(ARROWS_IN_FLIGHT).filter(|arrow| arrow.end >= window.end)
    }

    /// The arrows that leave a row within a window, and those that arrive there.
    pub fn arrows(&self, row: usize, window: &Range<u64>) -> [&[Arrow]; 2] {
        let within = |extent, time: fn(&Arrow) -> u64| {
            let arrows: &[Arrow] = self.file.get(extent);
            let before = |limit| arrows.partition_point(|arrow| time(arrow) < limit);
            &arrows[before(window.start)..before(window.end)]
        };
        let row = &self.contents.rows[row];
        [within(row.leaving, |arrow| arrow.start), within(row.arriving, |arrow| arrow.end)]
    }
}

fn build(
    trace: &Trace,
    threads: &Threads,
    timeline: &Timeline,
    cache: &weft_analysis::Cache,
    sink: &Sink,
) -> Result<(Contents, Report), Error> {
    let wanted = Wanted { sent: true, received: true, dependences: true, waits: true };
    let sampled = Mutex::new(FxHashMap::default());
    let keep = |thread, listed: &[listing::Sample]| {
        let extent = samples::store_row(listed, sink);
        sampled.lock().expect("no holder panics").insert(threads.row(thread), extent);
    };
    let (listing, mut report, stacks) = Listing::with_report(trace, cache, wanted, &keep)?;
    let samples = samples::store(stacks, sampled.into_inner().expect("no holder panics"), sink);
    let mut path = track::Writer::new(sink);
    for stretch in listing.critical_path() {
        let key = Key::new(threads.row(stretch.thread) + 1, Class::Work);
        path.place(stretch.start..stretch.end, key);
    }

    let mut duties = vec![Duty::Full; threads.rows.len()];
    for own in report.thread_times.iter().filter(|own| own.is_helper || own.is_host) {
        let row = threads.row(listing::Thread { rank: own.rank, number: own.thread as u32 });
        duties[row as usize] = if own.is_host { Duty::Host } else { Duty::Helper };
    }

    let store_row = |row: usize| {
        let thread = threads.thread(trace, row);
        let (of_message, of_dependence) =
            (|own| arrow(threads, own), |own| arrow_of_dependence(threads, own));
        let leaving = (listing.releases([thread]).map(of_dependence))
            .merge_by(listing.sent([thread]).filter_map(of_message), |a, b| a.start <= b.start);
        let arriving = (listing.starts(thread).map(of_dependence))
            .merge_by(listing.received(thread).filter_map(of_message), |a, b| a.end <= b.end);
        let most = listing.arrows(thread);
        let (leaving, arriving) =
            (sink.put_each(most[0], leaving), sink.put_each(most[1], arriving));

        let (mut waits, mut ids) = (track::Writer::new(sink), FxHashMap::default());
        let (mut reasons, mut patterns) = (Vec::new(), Vec::new());
        for wait in listing.waits(thread) {
            let reason = [wait.pattern as u32, wait.awaited.map_or(0, |by| threads.row(by) + 1)];
            let id = *ids.entry(reason).or_insert_with(|| {
                reasons.push(reason);
                patterns.push(wait.pattern);
                reasons.len() as u32
            });
            waits.place(wait.start..wait.start + wait.duration, Key::new(id, class(&wait)));
        }
        let reasons = sink.put(&reasons);
        (Row { duty: duties[row], waits: waits.finish(), reasons, leaving, arriving }, patterns)
    };
    let (rows, patterns): (Vec<Row>, Vec<_>) =
        (0..threads.rows.len()).into_par_iter().map(store_row).unzip();
    let written = sink.so_far()?;
    let grid = grid::store((rows.len(), trace.end), sink, |states, row, window, grain| {
        states.add_regions(&timeline.track(row), duties[row], window, grain);
        states.add_waits(&Track::new(&written, &rows[row].waits), window, grain);
    });
    let mut places = std::mem::take(&mut report.place_names);
    places.sort_by_key(|own| own.place);
    let contents = Contents {
        rows,
        path: path.finish(),
        patterns: patterns.into_iter().flatten().map(|own| (own as u32, own)).collect(),
        samples,
        places,
        data_files: data_files(&report),
        steps: sink.put(&steps::of(&report)),
        report: Extent::default(),
        grid,
    };
    Ok((contents, report))
}

fn data_files(report: &Report) -> Vec<(String, Vec<String>)> {
    let of_path = |path: &str| {
        let sites = report.file_sites.iter().filter(|row| *row.path == *path);
        (path.into(), sites.map(|row| place(&row.region, &row.site)).collect())
    };
    report.files.iter().take(MAX_DATA_FILES).map(|row| of_path(&row.path)).collect()
}

fn arrow(threads: &Threads, message: Message) -> Option<Arrow> {
    let (send, receive) = (message.send, message.receive?);
    Some(Arrow {
        start: send.enter,
        end: receive.leave,
        bytes: message.bytes,
        from: threads.row(send.thread),
        to: threads.row(receive.thread),
        tag: message.tag,
        comm: message.comm().0,
    })
}

fn arrow_of_dependence(threads: &Threads, own: Dependence) -> Arrow {
    let comm = if own.is_launch() { LAUNCH } else { DEPENDENCE };
    let (from, to) = (threads.row(own.from), threads.row(own.to));
    Arrow { start: own.ended, end: own.began, bytes: 0, from, to, tag: 0, comm }
}

/// The class whose time a wait is part of.
fn class(wait: &listing::Wait) -> Class {
    use weft_analysis::Source;
    match wait.pattern.source() {
        _ if matches!(wait.pattern, Pattern::OmpIdle | Pattern::DeviceIdle) => Class::Nothing,
        Source::OpenMp | Source::Threads | Source::Devices => Class::Runtime,
        Source::Mpi => Class::Mpi,
    }
}
