//! OpenMP constructs that are too small to pay for themselves.

use super::{Finding, FindingKind, Trial, WORTH_TELLING_IF_VAGUE};
use crate::Report;
use crate::model::change::{Change, RUNTIME};
use crate::report::{Name, ParallelRow};
use crate::table::{gather, sum};
use crate::words::{self, count, time};

/// Creating and scheduling a task takes from a few tenths of a microsecond to a few.
pub(crate) const SMALL_TASK_S: f64 = 10e-6;

fn place(site: &Option<Name>) -> String {
    site.as_ref().map(|site| format!(" at {site}")).unwrap_or_default()
}

pub(super) fn forks(report: &Report) -> Option<Trial> {
    let ranks = report.ranks_in_window() as f64;
    let cost = |row: &ParallelRow| row.fork_s + row.join_s;
    let regions =
        gather(report.of_window(&report.parallel_regions, |row| row.rank), |row| &row.site, cost);
    let all: f64 = regions.iter().map(|rows| sum(rows, cost)).sum();
    let calls = |rows: &[&ParallelRow]| sum(rows, |row| row.calls as f64);
    let is_costly = all / ranks >= WORTH_TELLING_IF_VAGUE * report.elapsed_s;
    regions.first().filter(|rows| is_costly && calls(rows) >= 100.0).map(|rows| {
        let (site, calls) = (&rows[0].site, calls(rows));
        let text = format!(
            "Starting and ending parallel regions is costly. The one{} runs {} for {} \
             each, of which {} is its fork and join.",
            place(site),
            count((calls / ranks) as u64)
                + if ranks > 1.0 { " times on each rank," } else { " times," },
            time(sum(rows, |row| row.seconds) / calls),
            time(sum(rows, cost) / calls)
        );
        let advice = "Move the parallel construct outside the loop around it, or try \
                      OMP_WAIT_POLICY=active with bound threads.";
        let finding =
            Finding { site: site.clone(), ..Finding::new(FindingKind::ForkJoin, text, advice) };
        Trial::bound(
            finding,
            "A runtime that cost nothing would save up to",
            Change::scale(RUNTIME, 0.0),
        )
    })
}

/// Creating a task is hidden in its creator's work, so no replay can take that out.
pub(super) fn small_tasks(report: &Report) -> Option<Finding> {
    let ranks = report.ranks_in_window() as f64;
    let tasks = gather(
        report.of_window(&report.tasks, |row| row.rank),
        |row| &row.site,
        |row| row.count as f64,
    );
    let small = tasks.iter().find_map(|rows| {
        let (number, work) = (sum(rows, |row| row.count as f64), sum(rows, |row| row.work_s));
        (number >= 1000.0 && work / number < SMALL_TASK_S).then_some((&rows[0].site, number, work))
    });
    small.map(|(site, number, work)| {
        let text = format!(
            "The {} tasks{} take {} each, too little to pay for creating and scheduling them.",
            words::count(number as u64),
            place(site),
            time(work / number)
        );
        let advice = "Make each task larger: add a cut-off with final or if, or a grainsize.";
        // All of the teams' time but the tasks' own.
        let regions = report.of_window(&report.parallel_regions, |row| row.rank);
        let graphs = report.of_window(&report.task_graphs, |row| row.rank);
        let teams = sum(&regions, |row| row.seconds) / ranks;
        let in_tasks = sum(&graphs, |row| row.work_s) / report.threads_in_window as f64;
        let gain = (teams - in_tasks).min(number * SMALL_TASK_S / ranks).min(report.elapsed_s);
        let finding = Finding {
            site: site.clone(),
            is_bound: true,
            ..Finding::new(FindingKind::SmallTasks, text, advice)
        };
        finding.gaining("Larger tasks would save up to", gain, report)
    })
}
