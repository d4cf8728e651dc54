//! Tables with a row for each place, however many ranks share in its time.

use std::collections::BTreeMap;

use super::{Name, Report};
use crate::table::{Table, greatest_first, place};
use crate::words::{self, percent, time};

/// One key's seconds on each rank.
pub(super) struct Shares(Vec<(u32, f64)>);

impl Shares {
    /// Greatest first.
    pub fn gather<K: Ord>(rows: impl Iterator<Item = (K, u32, f64)>) -> Vec<(K, Self)> {
        let mut sums: BTreeMap<K, BTreeMap<u32, f64>> = BTreeMap::new();
        for (key, rank, seconds) in rows {
            *sums.entry(key).or_default().entry(rank).or_default() += seconds;
        }
        let shares = sums.into_iter().map(|(key, ranks)| (key, Self(ranks.into_iter().collect())));
        greatest_first(shares.collect(), |(_, shares)| shares.total())
    }

    fn total(&self) -> f64 {
        self.0.iter().map(|(_, seconds)| seconds).sum()
    }

    /// The time, its share of `whole`, and the ranks that have much of it.
    pub fn cells(&self, report: &Report, whole: f64) -> Vec<String> {
        const LONGEST_LIST: usize = 18;
        let mut cells = vec![time(self.total()), percent(self.total() / whole)];
        if report.ranks == 1 {
            return cells;
        }
        let (top, most) =
            self.0.iter().copied().fold((0, 0.0), |a, b| if b.1 > a.1 { b } else { a });
        let ranks: Vec<_> =
            self.0.iter().filter(|(_, seconds)| *seconds >= most / 3.0).map(|own| own.0).collect();
        let list = words::ranks(ranks.iter().copied());
        let list = match list.split_once(' ') {
            _ if ranks.len() == report.ranks => "all".into(),
            Some((_, list)) if list.len() <= LONGEST_LIST => list.into(),
            _ => format!("{top} and {} more", ranks.len() - 1),
        };
        cells.push(list);
        cells
    }

    /// A table whose rows end in those cells. `headings` lacks that of the ranks.
    pub fn table(report: &Report, headings: &[&str], rows: Vec<Vec<String>>, most: usize) -> Table {
        let ranks = if report.has_ranks { "<on ranks" } else { "<in processes" };
        Table::new(headings.iter().copied().chain((report.ranks > 1).then_some(ranks)), rows, most)
    }
}

/// A device counts as one thread more.
pub(super) fn cpu_seconds(report: &Report) -> f64 {
    report.events_s() * (report.threads_in_window + report.devices.len()) as f64
}

/// Rows are a family, a region, its site, a rank and seconds. A family is one line.
pub(super) fn by_place<'a>(
    report: &Report,
    headings: &[&str],
    rows: impl Iterator<Item = (&'a Name, &'a Name, &'a Option<Name>, u32, f64)> + Clone,
    whole: f64,
    most: usize,
) -> Table {
    const LONGEST_NAME: usize = 68;
    let mut names = BTreeMap::new();
    for (family, region, site, ..) in rows.clone() {
        let name = names.entry((family, site)).or_insert(region);
        if *name != region || region.len() > LONGEST_NAME {
            *name = family;
        }
    }
    let families = rows.map(|(family, _, site, rank, seconds)| ((family, site), rank, seconds));
    let cells = |(key, shares): ((_, _), Shares)| {
        [vec![place(names[&key], key.1)], shares.cells(report, whole)].concat()
    };
    Shares::table(report, headings, Shares::gather(families).into_iter().map(cells).collect(), most)
}
