//! Waits, their causes and the critical path, by rank.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::shares::{Shares, by_place, cpu_seconds};
use super::{Evidence, Name, Report, Section};
use crate::Pattern;
use crate::causes::Cause;
use crate::model::place::Place;
use crate::names::Label;
use crate::table::{Table, greatest_first, place};
use crate::words::seconds;

pub(super) const WAITS: Section<Vec<WaitRow>> =
    Section::new(waits).shown_as("waits", wait_tables).needing_events();
pub(super) const CAUSES: Section<Vec<CauseRow>> =
    Section::new(causes).shown_as("causes", cause_tables).needing_events();
pub(super) const CRITICAL_PATH: Section<Vec<PathRow>> =
    Section::new(critical_path).shown_as("critical-path", path_tables).needing_events();

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WaitRow {
    pub rank: u32,
    pub pattern: Pattern,
    pub region: Name,
    pub site: Option<Name>,
    pub seconds: f64,
    pub count: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CauseRow {
    pub rank: u32,
    pub region: Name,
    pub site: Option<Name>,
    pub seconds: f64,
    /// The part that was spent waiting for this rank itself; the rest spread from there.
    pub direct_s: f64,
    /// The name of all code that leads up to the same call; otherwise `region`.
    pub family: Name,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PathRow {
    pub rank: u32,
    pub region: Name,
    pub site: Option<Name>,
    pub seconds: f64,
    pub family: Name,
}

fn waits(evidence: &Evidence) -> Vec<WaitRow> {
    let &Evidence { analysis, names, .. } = evidence;
    let of_process = |process: usize| {
        let (rank, mut sums) = (analysis.survey.rank(process), BTreeMap::<_, (u64, u64)>::new());
        for thread in analysis.survey.context.process_threads[process].threads.clone() {
            for &((pattern, region), waiting) in &analysis.thread_waits[thread].waiting {
                let (ns, count) = sums.entry((pattern, names.region(region))).or_default();
                (*ns, *count) = (*ns + waiting.ns, *count + waiting.count);
            }
        }
        sums.into_iter().map(move |((pattern, (region, site)), (ns, count))| WaitRow {
            rank,
            pattern,
            region,
            site,
            seconds: seconds(ns),
            count,
        })
    };
    greatest_first(analysis.survey.chosen().flat_map(of_process).collect(), |row| row.seconds)
}

fn wait_tables(report: &Report, most: usize) -> Vec<Table> {
    let rows = report
        .waits
        .iter()
        .map(|row| ((&row.region, &row.site, row.pattern), row.rank, row.seconds));
    let rows = Shares::gather(rows).into_iter().map(|((region, site, pattern), shares)| {
        [
            vec![place(region, site), pattern.describe().into()],
            shares.cells(report, cpu_seconds(report)),
        ]
        .concat()
    });
    vec![Shares::table(report, &["Waits", "<pattern", "summed", "of CPU"], rows.collect(), most)]
}

fn key(
    evidence: &Evidence,
    thread: usize,
    place: Place,
    function: Option<Label>,
) -> (u32, Name, Option<Name>, Name) {
    let family = function.clone().unwrap_or_else(|| evidence.names.label(place.family()));
    let label = function.unwrap_or_else(|| evidence.names.label(place));
    (evidence.survey().context.process_of(thread).rank, label.region, label.site, family.region)
}

/// Causes on every rank are kept, since they add up to the waits of the chosen ones.
fn causes(evidence: &Evidence) -> Vec<CauseRow> {
    let Evidence { blame, sampled, .. } = evidence;
    let process = |cause: &Cause| evidence.survey().context.threads[cause.thread].process;
    let mut causes = Vec::from_iter(&blame.causes);
    causes.sort_by_key(|cause| process(cause));
    let of_process = |causes: &[&Cause]| {
        let mut sums: BTreeMap<_, (f64, f64)> = BTreeMap::new();
        for cause in causes {
            let key = key(evidence, cause.thread, cause.place, sampled.as_cause(cause.place));
            let (ns, direct) = sums.entry(key).or_default();
            (*ns, *direct) = (*ns + cause.ns, *direct + cause.direct_ns);
        }
        sums.into_iter().map(|((rank, region, site, family), (ns, direct))| CauseRow {
            family,
            rank,
            region,
            site,
            seconds: ns / 1e9,
            direct_s: direct / 1e9,
        })
    };
    let rows = causes.chunk_by(|a, b| process(a) == process(b)).flat_map(of_process);
    greatest_first(rows.collect(), |row| row.seconds)
}

fn cause_tables(report: &Report, most: usize) -> Vec<Table> {
    let rows = report
        .causes
        .iter()
        .map(|row| (&row.family, &row.region, &row.site, row.rank, row.seconds));
    vec![by_place(
        report,
        &["Causes of waiting", "caused", "of CPU"],
        rows,
        cpu_seconds(report),
        most,
    )]
}

fn critical_path(evidence: &Evidence) -> Vec<PathRow> {
    let Evidence { blame, sampled, .. } = evidence;
    let mut sums: BTreeMap<_, u64> = BTreeMap::new();
    for &(thread, place, ns) in &blame.critical_path {
        *sums.entry(key(evidence, thread, place, sampled.by_time(place))).or_default() += ns;
    }
    let chosen =
        sums.into_iter().filter(|((rank, ..), _)| evidence.survey().limits.has_rank(*rank));
    let rows = chosen.map(|((rank, region, site, family), ns)| PathRow {
        family,
        rank,
        region,
        site,
        seconds: seconds(ns),
    });
    greatest_first(rows.collect(), |row| row.seconds)
}

fn path_tables(report: &Report, most: usize) -> Vec<Table> {
    let rows = report
        .critical_path
        .iter()
        .map(|row| (&row.family, &row.region, &row.site, row.rank, row.seconds));
    vec![by_place(report, &["Critical path", "time", "of run"], rows, report.events_s(), most)]
}
