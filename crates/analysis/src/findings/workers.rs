//! Processes and threads that a program starts for itself, where no edge ties them together.

use std::collections::BTreeSet;

use weft_format::RegionKind;

use super::{Finding, FindingKind, Trial, share_of_cpu, times};
use crate::Report;
use crate::model::change::Change;
use crate::table::sum;
use crate::words::{count, percent, plural, time};

/// A pool of forked workers, of which some have more to do.
pub(super) fn uneven_processes(report: &Report) -> Option<Trial> {
    const UNEVEN: f64 = 1.25;
    let programs = report.programs.iter().filter(|row| row.is_main && !report.is_parallel());
    let program = programs.max_by_key(|row| row.processes)?;
    // Their parent only hands out the work.
    let children = BTreeSet::from_iter(report.children.iter().map(|own| own.rank));
    let is_worker = |rank: u32| match children.is_empty() {
        true => rank > 0 && program.processes == report.ranks,
        false => children.contains(&rank),
    };
    let workers = Vec::from_iter(report.by_rank.iter().filter(|row| is_worker(row.rank)));
    (workers.len() > 1).then_some(())?;
    let most = workers.iter().max_by(|a, b| a.useful_s.total_cmp(&b.useful_s))?;
    let mean = workers.iter().map(|row| row.useful_s).sum::<f64>() / workers.len() as f64;
    let least_s = mean.max(mean * workers.len() as f64 / program.cores.max(1) as f64);
    (most.useful_s >= UNEVEN * least_s && most.useful_s >= program.seconds / 2.0).then_some(())?;
    let text = format!(
        "Process {} computes for {}, which is {} the mean of the {} workers.",
        most.rank,
        time(most.useful_s),
        times(most.useful_s / mean),
        workers.len()
    );
    let finding =
        Finding::new(FindingKind::Imbalance, text, "Hand out the work in smaller pieces.");
    Some(Trial::bound(
        finding.on(vec![most.rank]),
        "Balancing it would save up to",
        Change::BalanceRanks,
    ))
}

pub(super) fn short_threads(report: &Report) -> Option<Finding> {
    const MANY: u64 = 1000;
    const SHORT_S: f64 = 0.001;
    let regions = report.of_window(&report.regions, |row| row.rank).into_iter();
    let starts = regions.filter(|row| &*row.name == "pthread_create").map(|row| row.calls);
    let starts = starts.sum::<u64>() / report.ranks_in_window() as u64;
    let each_s = report.elapsed_s / starts as f64;
    (starts >= MANY && each_s < SHORT_S).then_some(())?;
    let text = format!(
        "The program starts {}, one every {}. Each costs tens of microseconds, and more under weft.",
        plural(starts, "thread"),
        time(each_s)
    );
    Some(Finding::new(
        FindingKind::ForkJoin,
        text,
        "Keep a pool of threads, or give each more work.",
    ))
}

/// What totals show of a contended lock.
pub(super) fn contention(report: &Report) -> Option<Finding> {
    const NOTICEABLE: f64 = 0.1;
    let lock = report
        .profile
        .iter()
        .find(|row| row.kind == RegionKind::Thread && row.name.ends_with("lock"))?;
    let mut rows = report.of_window(&report.regions, |row| row.rank);
    rows.retain(|row| row.name == lock.name);
    // Those rows have the waits of helpers too, and the profile those of other jobs.
    let seconds =
        sum(&rows, |row| row.exclusive_s).min(lock.exclusive.mean_s * report.ranks as f64);
    let share = Some(share_of_cpu(report, seconds)).filter(|&share| share >= NOTICEABLE)?;
    let text = format!(
        "{} of all CPU time is spent waiting in {}, in {} calls.",
        percent(share),
        lock.name,
        count(lock.calls)
    );
    let finding = Finding::new(
        FindingKind::LockContention,
        text,
        "A full trace of a shorter run shows who holds the lock.",
    );
    Some(Finding { region: Some(lock.name.clone()), ..finding })
}

/// A script of programs that are each too short to be recorded.
pub(super) fn short_programs(report: &Report) -> Option<Trial> {
    const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "make", "xargs"];
    let is_shell = |name: &str| SHELLS.contains(&name.split(' ').next().unwrap_or_default());
    let shell = report
        .programs
        .first()
        .filter(|_| report.programs.iter().all(|row| is_shell(&row.name)))?;
    let seconds = Some(shell.times.blocked_s).filter(|&seconds| seconds >= report.run_s() / 2.0)?;
    let text = format!(
        "For {}, {} waits for programs that are each too short to be recorded.",
        time(seconds),
        shell.name
    );
    let finding = Finding::new(
        FindingKind::ScriptStep,
        text,
        "Start fewer programs, and give each more to do.",
    );
    Some(Trial::bound(finding, "That would save up to", Change::scale(&shell.name, 0.0)))
}
