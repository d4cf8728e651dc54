//! MPI's time by call site, over the same part of the run as the profile.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weft_format::RegionKind;

use super::spread::{Spread, Sums, spread_table};
use super::{Evidence, Name, Report, Section};
use crate::model::place::Class;
use crate::table::{Table, greatest_first, place};
use crate::words::{bytes, count, percent, seconds};

pub(super) const MPI_SITES: Section<Vec<SiteRow>> = Section::new(mpi_sites).shown_as("mpi", tables);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SiteRow {
    pub name: Name,
    pub site: Option<Name>,
    pub function: Option<Name>,
    pub calls: u64,
    pub bytes: u64,
    pub time: Spread,
    pub waiting: Spread,
}

fn mpi_sites(evidence: &Evidence) -> Vec<SiteRow> {
    let &Evidence { analysis, names, .. } = evidence;
    let (survey, ranks) = (&analysis.survey, evidence.ranks());
    let mut sites: BTreeMap<_, (u32, u64, Sums)> = BTreeMap::new();
    for thread in survey.chosen_threads() {
        let (rank, times) =
            (survey.context.process_of(thread).rank, analysis.split_spots_ns(thread));
        for node in survey.scans[thread].nodes.iter().filter(|node| node.class == Class::Mpi) {
            let fresh = (node.region, 0, Sums::default());
            let (_, bytes, sums) = sites.entry(names.region(node.region)).or_insert(fresh);
            let waiting = times.get(node.spot as usize).map_or(0, |own| own[1]);
            *bytes = bytes.saturating_add(node.bytes);
            sums.add(rank, node.calls, [node.exclusive, waiting].map(seconds));
        }
    }
    let rows = sites.into_iter().map(|((name, site), (region, bytes, sums))| {
        let [time, waiting] = sums.times.map(|time| time.finish(ranks));
        SiteRow {
            name,
            site,
            function: names.function(region),
            calls: sums.calls,
            bytes,
            time,
            waiting,
        }
    });
    let rows = rows.filter(|row| row.calls > 0 || row.time.max_s > 0.0);
    greatest_first(rows.collect(), |row| row.time.mean_s)
}

fn tables(report: &Report, most: usize) -> Vec<Table> {
    let sites = report.mpi_sites.iter().map(|row| {
        let data = if row.bytes > 0 { bytes(row.bytes as f64) } else { String::new() };
        let waiting = row.waiting.mean_s;
        let waiting =
            if waiting > 0.0 { percent(waiting / row.time.mean_s) } else { String::new() };
        (vec![place(&row.name, &row.site), count(row.calls), data, waiting], row.time)
    });
    let headings = ["MPI by call site", "calls", "data", "waiting", "time/rank"];
    let by_site = spread_table(report, &headings, sites, most).without("min");

    let functions = report.profile.iter().filter(|row| row.kind == RegionKind::Mpi);
    let functions =
        functions.map(|row| (vec![row.name.to_string(), count(row.calls)], row.exclusive));
    vec![by_site, spread_table(report, &["MPI by function", "calls", "time/rank"], functions, most)]
}
