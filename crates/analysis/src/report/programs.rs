//! The whole job: each program that it ran, and the cores that they used.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Evidence, Name, Report, Section};
use crate::model::context::Duty;
use crate::model::programs::Program;
use crate::model::times::Times;
use crate::samples::symbols::OTHER_THREADS;
use crate::table::{Table, greatest_first};
use crate::words::{percent, seconds, time};

pub(super) const PROGRAMS: Section<Vec<ProgramRow>> =
    Section::new(programs).shown_as("programs", tables);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProgramRow {
    pub name: Name,
    /// Whether its processes are the report's ranks.
    pub is_main: bool,
    pub processes: usize,
    pub start_s: f64,
    /// For which any of its processes lived.
    pub seconds: f64,
    /// How much of the job it stands for: beside the ranks, only the time in which it computed.
    pub weight_s: f64,
    /// The mean number that it ran on, and how many it was allowed.
    pub cores_used: f64,
    pub cores: usize,
    /// Those seconds, shared out as its threads spent their time.
    pub times: Times,
}

fn chosen<'a>(evidence: &'a Evidence, program: &'a Program) -> impl Iterator<Item = usize> + Clone {
    let survey = evidence.survey();
    program.processes.iter().copied().filter(|&at| survey.limits.has_rank(survey.rank(at)))
}

/// How many of its processes lived at once, on average.
pub(crate) fn width(evidence: &Evidence, program: &Program) -> f64 {
    program.width(evidence.survey().context.trace, chosen(evidence, program))
}

pub(super) fn weight_ns(evidence: &Evidence, program: &Program) -> f64 {
    let cpu_ns: f64 =
        program.processes.iter().map(|&at| evidence.tallies.processes[at].cpu_ns).sum();
    cpu_ns.min(program.ns as f64).max(program.apart_ns as f64)
}

fn programs(evidence: &Evidence) -> Vec<ProgramRow> {
    let (survey, tallies) = (evidence.survey(), evidence.tallies);
    let row = |program: &Program| {
        let (mut times, mut cpu_ns, mut cores, mut counted) =
            (Times::default(), 0.0, BTreeSet::new(), 0.0_f64);
        for at in chosen(evidence, program) {
            let (process, tally) = (&survey.context.trace.processes[at], &tallies.processes[at]);
            let threads =
                &survey.context.threads[survey.context.process_threads[at].threads.clone()];
            for (thread, own) in threads.iter().zip(&tally.threads) {
                let idle_s = if thread.duty == Duty::Full { own.whole.idle_s } else { 0.0 };
                times += Times { idle_s, ..own.whole };
            }
            cpu_ns +=
                tally.cpu_ns + tally.functions.get(&OTHER_THREADS).map_or(0.0, |ns| ns[0] as f64);
            cores.extend(process.cores().map(|core| (process.node, core)));
            counted =
                counted.max(survey.scopes[at].ns_within(&program.life).min(program.ns) as f64);
        }
        (times.total() > 0.0).then(|| ProgramRow {
            name: program.name.as_str().into(),
            is_main: program.is_member,
            processes: chosen(evidence, program).count(),
            start_s: seconds(program.life.start),
            seconds: counted / 1e9,
            weight_s: weight_ns(evidence, program).min(counted) / 1e9,
            cores_used: cpu_ns / counted.max(1.0),
            cores: cores.len(),
            times: times.scaled(counted / 1e9 / times.total()),
        })
    };
    greatest_first(tallies.programs.all.iter().filter_map(row).collect(), |row| -row.start_s)
}

impl Report {
    /// Of the whole job.
    pub fn times(&self) -> Times {
        let mut all = Times::default();
        self.programs
            .iter()
            .for_each(|row| all += row.times.scaled(row.weight_s / row.seconds.max(1e-9)));
        all
    }

    /// "1.9 of 8 cores", for a job without MPI whose processor time is known.
    pub(crate) fn describe_cores(&self) -> Option<String> {
        let cores = self.programs.iter().map(|row| row.cores).max().filter(|_| !self.has_ranks)?;
        let cpu_s: f64 = self.programs.iter().map(|row| row.cores_used * row.seconds).sum();
        let used = (cpu_s / self.run_s()).min(cores as f64);
        (cpu_s > 0.0 && cores > 0)
            .then(|| format!("{used:.1} of {}", crate::words::plural(cores as u64, "core")))
    }
}

fn tables(report: &Report, most: usize) -> Vec<Table> {
    let mut shown = greatest_first(Vec::from_iter(&report.programs), |row| row.seconds);
    let count = most.min(shown.len());
    shown[..count].sort_by(|a, b| a.start_s.total_cmp(&b.start_s));
    let rows = shown.into_iter().map(|row| {
        vec![
            row.name.to_string(),
            row.processes.to_string(),
            time(row.start_s),
            time(row.seconds),
            percent(row.seconds / report.run_s()),
            format!("{:.1}", row.cores_used),
            row.times.describe(0.1, 2),
        ]
    });
    vec![Table::new(
        ["Programs", "processes", "from", "time", "of job", "cores", "<mostly"],
        rows,
        most,
    )]
}
