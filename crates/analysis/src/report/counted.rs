//! Hardware and kernel counters by place, and the rates that follow from them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use weft_format::CounterId;

use super::shaped::shaped;
use super::{Evidence, Name, Report, Section};
use crate::Analysis;
use crate::model::place::Class;
use crate::scan::Counted;
use crate::survey::Survey;
use crate::table::{Table, gather, greatest_first, place};
use crate::words::{count, percent, seconds, time};

pub(super) const PLACE_COUNTS: Section<Vec<PlaceCountsRow>> =
    Section::new(places).shown_as("counters", tables);

shaped! {
    /// What was counted in one place itself, over the whole run.
    #[derive(Clone, Debug)]
    pub struct PlaceCountsRow {
        pub rank: u32,
        pub region: Name,
        pub site: Option<Name>,
        /// Whether it is the program's own work, and not MPI's or a runtime's.
        pub useful: bool,
        #[json(flatten)]
        pub counts: Counts,
        pub rates: BTreeMap<String, f64>,
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    pub seconds: f64,
    /// By the counter's name.
    pub counts: BTreeMap<Name, i64>,
    /// Whether any was scaled up from part of the time.
    pub estimated: bool,
    units: BTreeMap<Name, Name>,
}

impl Counts {
    pub fn sum<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = Self::default();
        for part in parts {
            sum.seconds += part.seconds;
            sum.estimated |= part.estimated;
            sum.units.extend(part.units.clone());
            part.counts.iter().for_each(|(name, &amount)| sum.add(name.clone(), amount));
        }
        sum
    }

    fn add(&mut self, name: Name, amount: i64) {
        let sum = self.counts.entry(name).or_default();
        *sum = sum.saturating_add(amount);
    }

    fn absorb(&mut self, survey: &Survey, counter: u32, counted: Counted) {
        let counter = survey.context.trace.counter(CounterId(counter));
        self.add(counter.name.as_str().into(), counted.amount);
        self.units.insert(counter.name.as_str().into(), counter.unit.as_str().into());
        self.estimated |= counted.estimated;
    }

    pub fn unit(&self, counter: &str) -> Option<&str> {
        self.units.get(counter).map(|unit| &**unit)
    }

    /// The count of a counter in this unit, if it is above zero.
    pub(crate) fn in_unit(&self, unit: &str) -> Option<f64> {
        let (name, _) = self.units.iter().find(|(_, own)| ***own == *unit)?;
        Some(self.counts[name] as f64).filter(|&count| count > 0.0)
    }

    pub fn ipc(&self) -> Option<f64> {
        Some(self.in_unit("instructions")? / self.in_unit("cycles")?)
    }

    /// Over the CPU time if that was counted, and else over all the time.
    pub fn ghz(&self) -> Option<f64> {
        Some(self.in_unit("cycles")? / self.cpu_ns()?)
    }

    fn cpu_ns(&self) -> Option<f64> {
        self.in_unit("ns").or(Some(self.seconds * 1e9).filter(|&ns| ns > 0.0))
    }

    /// `ipc`, `ghz`, and for each counter that has one `NAME miss ratio`, `NAME per 1000
    /// instructions` or `NAME per ns`.
    pub fn rates(&self) -> BTreeMap<String, f64> {
        let mut rates = vec![("ipc".to_owned(), self.ipc()), ("ghz".to_owned(), self.ghz())];
        for (name, unit) in &self.units {
            let per = |whole: Option<f64>| Some(self.counts[name] as f64 / whole?);
            if let Some(what) = unit.strip_suffix(" misses") {
                let all =
                    if what == "branch" { "branches".into() } else { format!("{what} accesses") };
                rates.push((format!("{name} miss ratio"), per(self.in_unit(&all))));
                let thousands = self.in_unit("instructions").map(|count| count / 1000.0);
                rates.push((format!("{name} per 1000 instructions"), per(thousands)));
            } else if **unit == *"flops" {
                rates.push((format!("{name} per ns"), per(self.cpu_ns())));
            }
        }
        rates.into_iter().filter_map(|(name, rate)| Some((name, rate?))).collect()
    }
}

/// The time and counts of each of a thread's spots. Empty if it has no counters.
pub(crate) fn by_spot(analysis: &Analysis, thread: usize) -> Vec<Counts> {
    let survey = &analysis.survey;
    let timeline = &survey.scans[thread].timeline;
    if timeline.counted.is_empty() {
        return Vec::new();
    }
    let mut spots = vec![Counts::default(); timeline.spots.len()];
    let mut scope = survey.scopes[survey.context.threads[thread].process].cursor(&(0..u64::MAX));
    let mut begin = 0;
    for slice in analysis.thread_waits[thread].timeline.iter() {
        spots[slice.what as usize].seconds += seconds(scope.overlap(begin, slice.end));
        begin = slice.end;
    }
    for (&(spot, counter), &counted) in &timeline.counted {
        spots[spot as usize].absorb(survey, counter, counted);
    }
    spots
}

fn places(evidence: &Evidence) -> Vec<PlaceCountsRow> {
    let &Evidence { analysis, names, tallies, .. } = evidence;
    let (survey, mut rows) = (&analysis.survey, Vec::new());
    for process in survey.chosen() {
        let mut places: BTreeMap<_, Vec<Counts>> = BTreeMap::new();
        for thread in survey.context.process_threads[process].threads.clone() {
            let spots = survey.scans[thread].timeline.spots.iter().zip(by_spot(analysis, thread));
            for (spot, counts) in spots.filter(|(spot, _)| spot.class != Class::Unrecorded) {
                let label = names.label(spot.place);
                places
                    .entry((label.region, label.site, spot.class == Class::Work))
                    .or_default()
                    .push(counts);
            }
        }
        for (&counter, &counted) in &tallies.processes[process].counted {
            let mut counts = Counts::default();
            counts.absorb(survey, counter, counted);
            places.entry(("(threads without events)".into(), None, true)).or_default().push(counts);
        }
        // A counter that the process has, and that is missing from a place, added nothing there.
        let mut zeros =
            Counts { seconds: 0.0, estimated: false, ..Counts::sum(places.values().flatten()) };
        zeros.counts.values_mut().for_each(|count| *count = 0);
        for ((region, site, useful), parts) in places {
            let (rank, counts) = (survey.rank(process), Counts::sum(parts.iter().chain([&zeros])));
            if counts.seconds > 0.0 || counts.counts.values().any(|&count| count != 0) {
                rows.push(PlaceCountsRow {
                    rank,
                    region,
                    site,
                    useful,
                    rates: counts.rates(),
                    counts,
                });
            }
        }
    }
    greatest_first(rows, |row| row.counts.seconds)
}

/// The counts of each place over all ranks, and the rates that follow.
fn tables(report: &Report, most: usize) -> Vec<Table> {
    let places =
        gather(&report.place_counts, |row| (&row.region, &row.site), |row| row.counts.seconds);
    let sums = places.iter().map(|rows| {
        (place(&rows[0].region, &rows[0].site), Counts::sum(rows.iter().map(|row| &row.counts)))
    });
    let all = Counts::sum(report.place_counts.iter().map(|row| &row.counts));
    let whole = (places.len() > 1).then(|| ("(whole run)".to_owned(), all.clone()));
    let sums: Vec<_> = whole.into_iter().chain(sums).collect();
    let mark = |counts: &Counts| if counts.estimated { "~" } else { "" };

    let counts = sums.iter().map(|(name, sum)| {
        let cell = |counter: &Name| match sum.counts.get(counter) {
            Some(&ns) if sum.unit(counter) == Some("ns") => time(ns as f64 / 1e9),
            Some(&amount) => format!("{}{}", mark(sum), count(amount.max(0) as u64)),
            None => "-".into(),
        };
        [name.clone(), time(sum.seconds)].into_iter().chain(all.counts.keys().map(cell)).collect()
    });
    let title = if all.estimated { "Counted (~ is an estimate)" } else { "Counted" };
    let headings = [title, "time"].into_iter().chain(all.counts.keys().map(|name| &**name));

    let kinds: BTreeSet<_> = sums.iter().flat_map(|(_, sum)| sum.rates().into_keys()).collect();
    let rates = sums.iter().filter(|_| !kinds.is_empty()).map(|(name, sum)| {
        let rates = sum.rates();
        let cell = |kind: &String| match rates.get(kind) {
            Some(&rate) if kind.ends_with("ratio") => format!("{}{}", mark(sum), percent(rate)),
            Some(rate) => format!("{}{rate:.2}", mark(sum)),
            None => "-".into(),
        };
        [name.clone()].into_iter().chain(kinds.iter().map(cell)).collect()
    });
    let heading = |kind: &String| match kind.as_str() {
        "ipc" => "IPC".to_owned(),
        "ghz" => "GHz".to_owned(),
        _ => kind.replace(" miss ratio", "").replace(" per 1000 instructions", "/1000 ins."),
    };
    let rate_headings = ["Rates".to_owned()].into_iter().chain(kinds.iter().map(heading));
    vec![Table::new(rate_headings, rates, most), Table::new(headings, counts, most)]
}
