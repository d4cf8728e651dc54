//! Time by region and by place. That by region covers the whole run, and not only the window, unless
//! the report is limited.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weft_format::{RegionId, RegionKind};

use super::shaped::shaped;
use super::spread::{Spread, Spreader, Sums, spread_table};
use super::{Evidence, Name, Report, Section};
use crate::model::place::Class;
use crate::table::{Table, greatest_first, place};
use crate::words::{count, seconds, time};

pub(super) const REGIONS: Section<Vec<RegionRow>> = Section::new(regions_and_states);
pub(super) const PROFILE: Section<Vec<ProfileRow>> =
    Section::new(flat).shown_as("profile", flat_tables);
pub(super) const PLACES: Section<Vec<PlaceRow>> =
    Section::new(places).shown_as("profile", work_tables);

shaped! {
    #[derive(Clone, Debug)]
    pub struct RegionRow {
        pub rank: u32,
        pub name: Name,
        pub kind: RegionKind,
        pub calls: u64,
        pub inclusive_s: f64,
        pub exclusive_s: f64,
        /// For ovni's models: the time on top of the model's own stack.
        #[json(skip_serializing_if = "Option::is_none")]
        pub state_s: Option<f64>,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProfileRow {
    pub name: Name,
    pub kind: RegionKind,
    pub calls: u64,
    pub inclusive: Spread,
    pub exclusive: Spread,
}

impl ProfileRow {
    pub(super) fn new(name: Name, kind: RegionKind, sums: Sums, ranks: usize) -> Self {
        let [inclusive, exclusive] = sums.times.map(|time| time.finish(ranks));
        Self { name, kind, calls: sums.calls, inclusive, exclusive }
    }
}

/// The time within the window, less waiting, of a place as the causes name it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlaceRow {
    pub region: Name,
    pub site: Option<Name>,
    /// Whether it is the program's own work, and not MPI's or a runtime's.
    pub useful: bool,
    pub time: Spread,
}

fn regions(evidence: &Evidence, with_idling: bool) -> impl Iterator<Item = RegionRow> {
    let survey = evidence.survey();
    survey.chosen().flat_map(move |process| {
        let mut totals: BTreeMap<u32, [u64; 3]> = BTreeMap::new();
        for thread in survey.context.process_threads[process].threads.clone() {
            let scan = &survey.scans[thread];
            let counts = |region| with_idling || !survey.context.idles_in(thread, region);
            for (first_with_name, timer) in scan.names.iter().filter(|own| counts(own.0)) {
                totals.entry(*first_with_name).or_default()[1] += timer.total;
            }
            for node in scan.nodes[1..].iter().filter(|node| counts(node.region)) {
                let total = totals.entry(scan.names[node.name as usize].0).or_default();
                (total[0], total[2]) = (total[0] + node.calls, total[2] + node.exclusive);
            }
            for ((node, call), used) in scan.file_calls(&survey.context) {
                let total = totals.entry(call).or_default();
                *total =
                    [total[0].saturating_add(used.calls), total[1] + used.ns, total[2] + used.ns];
                if node > 0 {
                    let around = totals
                        .entry(scan.names[scan.nodes[node as usize].name as usize].0)
                        .or_default();
                    around[2] = around[2].saturating_sub(used.ns);
                }
            }
        }
        totals.retain(|_, total| *total != [0; 3]);
        totals.into_iter().map(move |(region, [calls, inclusive, exclusive])| RegionRow {
            rank: survey.rank(process),
            name: evidence.names.region(region).0,
            kind: survey.context.trace.region(RegionId(region)).kind,
            calls,
            inclusive_s: seconds(inclusive),
            exclusive_s: seconds(exclusive),
            state_s: None,
        })
    })
}

pub(super) fn regions_and_states(evidence: &Evidence) -> Vec<RegionRow> {
    let mut rows = regions(evidence, true).collect();
    evidence.ovni.complete(evidence.survey(), &mut rows);
    rows
}

fn flat(evidence: &Evidence) -> Vec<ProfileRow> {
    let (mut sums, ranks) = (BTreeMap::<_, Sums>::new(), evidence.ranks());
    for row in regions(evidence, false) {
        let times = [row.inclusive_s, row.exclusive_s];
        sums.entry((row.name, row.kind)).or_default().add(row.rank, row.calls, times);
    }
    let rows =
        sums.into_iter().map(|((name, kind), sums)| ProfileRow::new(name, kind, sums, ranks));
    greatest_first(rows.collect(), |row| row.exclusive.mean_s)
}

pub(super) fn profile_table<'a>(
    report: &Report,
    title: &str,
    rows: impl Iterator<Item = (String, &'a ProfileRow)>,
    most: usize,
) -> Table {
    let rows = rows.map(|(name, row)| {
        (vec![name, count(row.calls), time(row.inclusive.mean_s)], row.exclusive)
    });
    spread_table(report, &[title, "calls", "total/rank", "self/rank"], rows, most)
}

fn flat_tables(report: &Report, most: usize) -> Vec<Table> {
    let rows = report.profile.iter().map(|row| (row.name.to_string(), row));
    vec![profile_table(report, "Profile", rows, most)]
}

fn places(evidence: &Evidence) -> Vec<PlaceRow> {
    let &Evidence { analysis, names, .. } = evidence;
    let ranks = analysis.survey.counts_in_window().filter(|&counts| counts).count();
    let mut places: BTreeMap<_, Spreader> = BTreeMap::new();
    for thread in analysis.survey.chosen_threads() {
        let rank = analysis.survey.context.process_of(thread).rank;
        let spots = analysis.survey.scans[thread].timeline.spots.iter();
        for (spot, [ns, _]) in spots.zip(analysis.split_spots_ns(thread)) {
            if ns > 0 && spot.class != Class::Unrecorded {
                let label = names.label(spot.place);
                places
                    .entry((label.region, label.site, spot.class == Class::Work))
                    .or_default()
                    .add(rank, seconds(ns));
            }
        }
    }
    let row = |((region, site, useful), time): (_, Spreader)| PlaceRow {
        region,
        site,
        useful,
        time: time.finish(ranks),
    };
    greatest_first(places.into_iter().map(row).collect(), |row| row.time.mean_s)
}

fn work_tables(report: &Report, most: usize) -> Vec<Table> {
    let rows = report.places.iter().filter(|row| row.useful);
    let rows = rows.map(|row| (vec![place(&row.region, &row.site)], row.time));
    vec![spread_table(report, &["The program's own work", "time/rank"], rows, most)]
}
