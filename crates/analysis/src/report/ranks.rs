//! The time of each rank, and of each thread of a single one.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::memory::peak_bytes;
use super::{Evidence, Name, Report, Section};
use crate::model::context::{Duty, Thread};
use crate::model::place::Class;
use crate::model::times::Times;
use crate::table::{Table, extremes};
use crate::words::{seconds, time};

pub(super) const BY_RANK: Section<Vec<RankRow>> = Section::new(by_rank).shown_as("ranks", tables);
pub(super) const BY_THREAD: Section<Vec<ThreadRow>> = Section::new(by_thread);

/// One rank's time within the window.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RankRow {
    pub rank: u32,
    pub host: Name,
    /// False for the ranks of an MPI job that ran before or after it.
    pub is_in_window: bool,
    /// The most that lived at once, without those that need no core.
    pub threads: usize,
    /// In the program's own code: on a processor, and off it.
    pub useful_s: f64,
    pub off_cpu_s: f64,
    /// The part of the last for which a thread was ready to run.
    pub queued_s: f64,
    pub mpi_s: f64,
    /// In the OpenMP runtime, and idle between its regions.
    pub openmp_s: f64,
    /// In the runtimes of devices.
    pub device_s: f64,
    /// The part of the last three that is waiting, and the waits of threads for each other.
    pub waiting_s: f64,
    /// Of the main thread alone.
    pub outside_mpi_s: f64,
    /// Classes that cut across those above.
    pub kernel_s: f64,
    pub io_s: f64,
    pub blocked_s: f64,
    /// Over its whole life.
    pub peak_memory_bytes: Option<u64>,
}

impl RankRow {
    /// All the time in the program's own code.
    pub fn work_s(&self) -> f64 {
        self.useful_s + self.off_cpu_s
    }
}

impl Report {
    pub(crate) fn sum_of_ranks(&self, seconds: impl Fn(&RankRow) -> f64) -> f64 {
        self.by_rank.iter().map(seconds).sum()
    }

    pub(crate) fn rows_in_window(&self) -> impl Iterator<Item = &RankRow> {
        self.by_rank.iter().filter(|row| row.is_in_window)
    }

    pub(crate) fn ranks_in_window(&self) -> usize {
        self.rows_in_window().count()
    }

    /// Those of a whole run's `rows` that are of the window's ranks.
    pub(crate) fn of_window<'a, T>(&self, rows: &'a [T], rank: fn(&T) -> u32) -> Vec<&'a T> {
        let ranks = BTreeSet::from_iter(self.rows_in_window().map(|row| row.rank));
        rows.iter().filter(|row| ranks.contains(&rank(row))).collect()
    }
}

/// One thread's time within the window, with that of the threads which took its place.
#[derive(Clone, Debug)]
pub struct ThreadRow {
    pub thread: usize,
    pub work_s: f64,
    /// In MPI and runtimes, and idle.
    pub library_s: f64,
    /// The part of the last that is waiting.
    pub waiting_s: f64,
}

/// Empty unless the report is about one rank, whose threads keep their places.
fn by_thread(evidence: &Evidence) -> Vec<ThreadRow> {
    let analysis = evidence.analysis;
    let (context, mut slots) = (&analysis.survey.context, BTreeMap::new());
    let chosen: Vec<_> = analysis.survey.chosen().take(2).collect();
    let [process] = chosen[..] else { return Vec::new() };
    let group = &context.process_threads[process];
    for at in group
        .threads
        .clone()
        .filter(|&at| !group.is_pooled && context.threads[at].duty == Duty::Full)
    {
        let Thread { slot, number: thread, .. } = context.threads[at];
        let empty = ThreadRow { thread, work_s: 0.0, library_s: 0.0, waiting_s: 0.0 };
        let row = slots.entry(slot).or_insert(empty);
        row.work_s += seconds(analysis.class_ns(at, |class| class == Class::Work));
        row.library_s += seconds(analysis.class_ns(at, |c| {
            matches!(c, Class::Mpi | Class::Runtime | Class::Idle | Class::Blocked | Class::Offload)
        }));
        row.waiting_s += seconds(analysis.waiting_ns(at));
    }
    let mut rows: Vec<_> = slots.into_values().collect();
    rows.sort_by_cached_key(|row| row.thread);
    rows
}

fn by_rank(evidence: &Evidence) -> Vec<RankRow> {
    let &Evidence { analysis, tallies, .. } = evidence;
    let context = &analysis.survey.context;
    let row = |(process, is_in_window): (usize, bool)| {
        let (own, group) = (&context.trace.processes[process], &context.process_threads[process]);
        let on_duty = || group.threads.clone().filter(|&at| context.threads[at].duty.needs_core());
        let sum = |ns: &dyn Fn(usize) -> u64| seconds(on_duty().map(ns).sum());
        let outside =
            |main| analysis.class_ns(main, |c| !matches!(c, Class::Mpi | Class::Unrecorded));
        let tally = &tallies.processes[process];
        let off_cpu_s = tally.off_cpu.values().fold(0.0, |sum, ns| sum + ns / 1e9);
        let work_s = sum(&|t| analysis.class_ns(t, |class| class == Class::Work));
        let mpi_s = sum(&|t| analysis.class_ns(t, |class| class == Class::Mpi));
        let window = &analysis.survey.window;
        let mut times = Times::default();
        on_duty().for_each(|at| times += tally.threads[context.threads[at].number].window);
        RankRow {
            kernel_s: times.kernel_s,
            io_s: times.io_s,
            blocked_s: times.blocked_s,
            peak_memory_bytes: peak_bytes(own),
            rank: own.rank,
            host: own.host.as_str().into(),
            is_in_window,
            threads: group.slots,
            useful_s: (work_s - off_cpu_s).max(0.0),
            off_cpu_s,
            queued_s: tally.queued_ns / 1e9,
            mpi_s,
            openmp_s: sum(&|t| analysis.class_ns(t, |c| matches!(c, Class::Runtime | Class::Idle))),
            device_s: sum(&|t| analysis.class_ns(t, |class| class == Class::Offload)),
            waiting_s: sum(&|t| analysis.waiting_ns(t)),
            outside_mpi_s: match group.is_pooled {
                true => (seconds(window.end - window.start) - mpi_s / group.slots as f64).max(0.0),
                false => seconds(context.main_thread(process).map_or(0, outside)),
            },
        }
    };
    analysis.survey.chosen().zip(analysis.survey.counts_in_window()).map(row).collect()
}

/// All ranks in order if they fit, and otherwise the busiest and the least busy.
fn tables(report: &Report, most: usize) -> Vec<Table> {
    let (mut rows, mut title): (Vec<_>, _) = (report.by_rank.iter().collect(), "Ranks");
    if rows.len() > most {
        rows = extremes(rows, |row| row.work_s(), most);
        title = "Busiest and idlest ranks";
    }
    let rows = rows.into_iter().map(|row| {
        let times = [
            row.useful_s,
            row.off_cpu_s,
            row.mpi_s,
            row.openmp_s,
            row.device_s,
            row.waiting_s,
            row.io_s,
        ]
        .map(time);
        [&[row.rank.to_string(), row.host.to_string(), row.threads.to_string()], &times[..]]
            .concat()
    });
    let table = Table::new(
        [
            title,
            "<node",
            "threads",
            "work",
            "off CPU",
            "MPI",
            report.thread_runtime(),
            "devices",
            "waiting",
            "files",
        ],
        rows,
        most,
    );
    vec![if report.devices.is_empty() { table.without("devices") } else { table }]
}
