//! Parallel regions, locks and tasks in the report, by rank.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::names::Name;
use crate::sources::{Gathered, Layout, Section, bucket_range};
use crate::table::{Table, gather, greatest_first, place, sum};
use crate::words::{count, percent, seconds, time};

pub(crate) const REGIONS: Section<ParallelRow> =
    Section::new(parallel_regions).shown_as("openmp", region_tables).needing_events();
pub(crate) const LOCKS: Section<LockRow> =
    Section::new(locks).shown_as("openmp", lock_tables).needing_events();
pub(crate) const TASKS: Section<TaskRow> =
    Section::new(tasks).shown_as("openmp", task_tables).needing_events();
pub(crate) const TASK_GRAPHS: Section<TaskGraphRow> =
    Section::new(task_graphs).shown_as("openmp", graph_tables).needing_events();

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ParallelRow {
    pub rank: u32,
    pub site: Option<Name>,
    pub function: Option<Name>,
    pub calls: u64,
    pub threads: u32,
    /// From fork to join.
    pub seconds: f64,
    /// These two are summed over the threads.
    pub work_s: f64,
    pub barrier_s: f64,
    /// The part of the last that is neither in the fork nor in the join.
    pub inner_barrier_s: f64,
    /// The busiest thread's work beyond the mean, summed over the calls.
    pub imbalance_s: f64,
    pub fork_s: f64,
    pub join_s: f64,
}

/// Waits for a lock that another thread held.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LockRow {
    pub rank: u32,
    pub region: Name,
    pub site: Option<Name>,
    pub holder_thread: usize,
    pub holder_site: Option<Name>,
    pub count: u64,
    pub seconds: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskRow {
    pub rank: u32,
    pub site: Option<Name>,
    pub function: Option<Name>,
    pub count: u64,
    pub work_s: f64,
    pub min_s: f64,
    pub max_s: f64,
    pub sizes: Vec<TaskSizeRow>,
    /// From ready to start, summed over the tasks.
    pub delay_s: f64,
    pub max_delay_s: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskSizeRow {
    pub min_s: f64,
    pub max_s: f64,
    pub count: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskGraphRow {
    pub rank: u32,
    pub tasks: u64,
    pub work_s: f64,
    pub span_s: f64,
}

fn construct(function: &Option<Name>, site: &Option<Name>) -> String {
    place(function.as_deref().or(site.as_deref()).unwrap_or("(unknown site)"), site)
}

fn parallel_regions(gathered: &Gathered) -> Vec<ParallelRow> {
    let Gathered { names, ranks, .. } = gathered;
    let rows = ranks.iter().flat_map(|&(rank, linked)| {
        linked.openmp.teams.iter().map(move |(&region, totals)| ParallelRow {
            rank,
            site: names.region(region).1,
            function: names.holder(region),
            calls: totals.calls,
            threads: totals.most_threads,
            seconds: seconds(totals.ns),
            work_s: seconds(totals.work_ns),
            barrier_s: seconds(totals.barrier_ns),
            inner_barrier_s: seconds(totals.inner_barrier_ns),
            imbalance_s: seconds(totals.imbalance_ns),
            fork_s: seconds(totals.fork_ns),
            join_s: seconds(totals.join_ns),
        })
    });
    greatest_first(rows.collect(), |row| row.seconds)
}

fn region_tables(all: &[ParallelRow], layout: Layout) -> Vec<Table> {
    let regions = gather(all, |row| (&row.site, &row.function), |row| row.seconds);
    let regions = regions.iter().map(|rows| {
        // A rank has a row for each copy that the compiler made of the region.
        let ranks = BTreeSet::from_iter(rows.iter().map(|row| row.rank)).len() as f64;
        let seconds = sum(rows, |row| row.seconds);
        let share = |part: f64| percent(if seconds > 0.0 { part / seconds } else { 0.0 });
        vec![
            construct(&rows[0].function, &rows[0].site),
            count(rows.iter().map(|row| row.calls).sum()),
            time(seconds / ranks),
            share(sum(rows, |row| row.imbalance_s)),
            share(sum(rows, |row| row.inner_barrier_s / f64::from(row.threads.max(1)))),
            share(sum(rows, |row| row.fork_s)),
            share(sum(rows, |row| row.join_s)),
        ]
    });
    let mean_time = if layout.ranks > 1 { "time/rank" } else { "time" };
    let headings = ["Parallel regions", "calls", mean_time, "imbalance", "barrier", "fork", "join"];
    vec![Table::new(headings, regions, layout.max_rows)]
}

fn locks(gathered: &Gathered) -> Vec<LockRow> {
    let Gathered { context, names, ranks } = gathered;
    let rows = ranks.iter().flat_map(|&(rank, linked)| {
        linked.openmp.contention.iter().map(move |(&(waiter, thread, holder), contention)| {
            let (region, site) = names.region(waiter);
            LockRow {
                rank,
                region,
                site,
                holder_thread: context.threads[thread as usize].number,
                holder_site: names.region(holder).1,
                count: contention.waits,
                seconds: seconds(contention.ns),
            }
        })
    });
    greatest_first(rows.collect(), |row| row.seconds)
}

fn lock_tables(all: &[LockRow], layout: Layout) -> Vec<Table> {
    let locks = gather(all, |row| (&row.region, &row.site, &row.holder_site), |row| row.seconds);
    let locks = locks.iter().map(|rows| {
        let worst = rows[0];
        let rank = if layout.ranks > 1 {
            format!(" of {} {}", layout.rank_noun, worst.rank)
        } else {
            String::new()
        };
        vec![
            place(&worst.region, &worst.site),
            count(rows.iter().map(|row| row.count).sum()),
            time(sum(rows, |row| row.seconds)),
            place(&format!("thread {}{rank}", worst.holder_thread), &worst.holder_site),
        ]
    });
    vec![Table::new(
        ["Contended locks", "waits", "summed", "<held most by"],
        locks,
        layout.max_rows,
    )]
}

fn tasks(gathered: &Gathered) -> Vec<TaskRow> {
    let Gathered { names, ranks, .. } = gathered;
    let size = |(bits, &count): (usize, &u64)| {
        let (least, most) = bucket_range(bits);
        (count > 0).then(|| TaskSizeRow { min_s: seconds(least), max_s: seconds(most), count })
    };
    let rows = ranks.iter().flat_map(|&(rank, linked)| {
        linked.openmp.tasks.sites.iter().map(move |(&region, totals)| TaskRow {
            rank,
            site: names.region(region).1,
            function: names.task_type(region).or_else(|| names.function(region)),
            count: totals.count,
            work_s: seconds(totals.work_ns),
            min_s: seconds(totals.least_ns),
            max_s: seconds(totals.most_ns),
            sizes: totals.sizes.iter().enumerate().filter_map(size).collect(),
            delay_s: totals.delay_ns / 1e9,
            max_delay_s: seconds(totals.most_delay_ns),
        })
    });
    greatest_first(rows.filter(|row| row.count > 0).collect(), |row| row.work_s)
}

fn task_tables(all: &[TaskRow], layout: Layout) -> Vec<Table> {
    let tasks = gather(all, |row| (&row.site, &row.function), |row| row.work_s);
    let tasks = tasks.iter().map(|rows| {
        let (number, work) =
            (rows.iter().map(|row| row.count).sum::<u64>(), sum(rows, |row| row.work_s));
        let least = rows.iter().map(|row| row.min_s).fold(f64::INFINITY, f64::min);
        let most = rows.iter().map(|row| row.max_s).fold(0.0, f64::max);
        let times =
            [work, least, work / number as f64, most, sum(rows, |row| row.delay_s) / number as f64];
        [&[construct(&rows[0].function, &rows[0].site), count(number)], &times.map(time)[..]]
            .concat()
    });

    let mut sizes: BTreeMap<u64, (f64, u64)> = BTreeMap::new();
    for size in all.iter().flat_map(|row| &row.sizes) {
        sizes.entry(size.min_s.to_bits()).or_insert((size.max_s, 0)).1 += size.count;
    }
    let sizes = sizes.into_iter().map(|(least, (most, number))| {
        vec![format!("{} to {}", time(f64::from_bits(least)), time(most)), count(number)]
    });
    let headings = ["Tasks", "count", "work", "min", "mean", "max", "ready to start"];
    vec![
        Table::new(headings, tasks, layout.max_rows),
        Table::new(["Task sizes", "count"], sizes, usize::MAX),
    ]
}

fn task_graphs(gathered: &Gathered) -> Vec<TaskGraphRow> {
    let rows = gathered.ranks.iter().map(|&(rank, linked)| {
        let tasks = &linked.openmp.tasks;
        TaskGraphRow {
            rank,
            tasks: tasks.sites.values().map(|totals| totals.count).sum(),
            work_s: seconds(tasks.sites.values().map(|totals| totals.work_ns).sum()),
            span_s: seconds(tasks.span_ns),
        }
    });
    rows.filter(|row| row.tasks > 0).collect()
}

fn graph_tables(all: &[TaskGraphRow], layout: Layout) -> Vec<Table> {
    let graphs = greatest_first(all.iter().collect(), |row| row.span_s).into_iter().map(|row| {
        let parallelism = (row.span_s > 0.0).then(|| format!("{:.1}", row.work_s / row.span_s));
        let rank = format!("{} {}", layout.rank_noun, row.rank);
        vec![
            rank,
            count(row.tasks),
            time(row.work_s),
            time(row.span_s),
            parallelism.unwrap_or_default(),
        ]
    });
    vec![Table::new(
        ["Task graph", "tasks", "work", "span", "parallelism"],
        graphs,
        layout.max_rows,
    )]
}
