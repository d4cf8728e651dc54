//! The run in steps: its loops, each step's time, and what sets the slow steps apart.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Evidence, Name, Report, Section};
use crate::loops::cuts::rows_of_life;
use crate::loops::trend::{Period, Trend, median};
use crate::model::change::{SHUT_DOWN, START_UP};
use crate::model::context::Duty;
use crate::model::loops::Loop;
use crate::model::place::{Class, Place};
use crate::names::{Names, with_site};
use crate::parallel::in_parallel;
use crate::table::{Table, greatest_first, place};
use crate::words::{self, count, percent, seconds, time};

pub(super) const LOOPS: Section<Vec<LoopRow>> =
    Section::new(rows).shown_as("steps", tables).needing_events();

/// Slow steps are looked into if they cost so much of their loop, and growth from this factor on.
const NOTICEABLE: f64 = 0.02;
const GROWN: f64 = 1.25;
/// Less time may lack samples by chance.
const MIN_SAMPLED_NS: f64 = 5e7;
/// So many steps are enough to compare.
const MAX_COMPARED: usize = 128;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoopRow {
    /// The call or region that marks each step.
    pub region: Name,
    pub site: Option<Name>,
    pub steps: u64,
    /// The number of the first, which is 1 unless the report is limited to some.
    pub first_step: u64,
    pub start_s: f64,
    pub end_s: f64,
    /// The rank whose own loop it is, if the others do not take its steps.
    pub only_rank: Option<u32>,
    pub mean_step_s: f64,
    pub median_step_s: f64,
    /// The usual step in the first tenth of the loop, and in the last.
    pub early_step_s: f64,
    pub late_step_s: f64,
    /// The lists have an entry for every so many steps, with their mean.
    pub stride: u64,
    pub step_s: Vec<f64>,
    /// The work of the mean rank, by how much the busiest exceeds that, and its number. They are of
    /// threads if there is one rank.
    pub work_s: Vec<f64>,
    pub imbalance_s: Vec<f64>,
    pub busiest: Vec<u32>,
    /// The first and last step of each stretch in which one stays the busiest, and its number.
    pub spells: Vec<(u64, u64, u32)>,
    pub slow_steps: Vec<u64>,
    pub slow_every: Option<u64>,
    /// The slow steps against the usual ones, and the late ones against the early.
    pub slow: Option<Contrast>,
    pub growth: Option<Contrast>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contrast {
    /// The length of one step of each kind.
    pub usual_s: f64,
    pub other_s: f64,
    /// The time that the others take beyond usual ones, all together.
    pub excess_s: f64,
    /// Those that have much of it. Empty if all have.
    pub ranks: Vec<u32>,
    /// Whether most of it is work for which no thread had a core.
    pub is_off_cpu: bool,
    /// The greatest first, each on the rank where it is greatest.
    pub differences: Vec<Difference>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Difference {
    pub region: Name,
    pub site: Option<Name>,
    pub rank: u32,
    pub usual_s: f64,
    pub other_s: f64,
}

fn rows(evidence: &Evidence) -> Vec<LoopRow> {
    let row = |(at, (found, trend)): (usize, &(Loop, Trend))| {
        let (survey, (region, site)) = (evidence.survey(), evidence.names.region(found.region));
        let in_seconds = |all: &[f64]| Vec::from_iter(all.iter().map(|ns| ns.round() / 1e9));
        let (steps, whole) = (found.rows.steps.end - found.rows.steps.start, found.time());
        let [early, late] = trend.ends().map(|rows| median(&trend.step_ns[rows]));
        let ranks = Vec::from_iter(survey.in_window().map(|process| survey.rank(process)));
        let number = |unit: u32| {
            if survey.context.members().len() > 1 { ranks[unit as usize] } else { unit }
        };
        let spell = |(rows, unit): &(Range<usize>, u32)| {
            (found.rows.of(rows.start).start + 1, found.rows.of(rows.end - 1).end, number(*unit))
        };
        let compared = Comparison { evidence, found, trend };
        LoopRow {
            region,
            site,
            steps,
            first_step: found.rows.steps.start + 1,
            start_s: seconds(whole.start),
            end_s: seconds(whole.end),
            only_rank: (!found.is_shared).then(|| survey.rank(found.leader)),
            mean_step_s: seconds(whole.end - whole.start) / steps as f64,
            median_step_s: median(&trend.step_ns) / 1e9,
            early_step_s: early / 1e9,
            late_step_s: late / 1e9,
            stride: found.rows.stride,
            step_s: in_seconds(&trend.step_ns),
            work_s: in_seconds(&trend.work_ns),
            imbalance_s: in_seconds(&trend.imbalance_ns),
            busiest: trend.busiest.iter().map(|&unit| number(unit)).collect(),
            spells: trend.spells.iter().map(spell).collect(),
            slow_steps: trend.slow.iter().map(|&row| found.rows.of(row).start + 1).collect(),
            slow_every: trend.every.map(|rows| rows as u64),
            slow: compared.slow().filter(|_| at == 0),
            growth: (at == 0 && found.is_shared && late >= GROWN * early && early > 0.0)
                .then(|| compared.growth()),
        }
    };
    evidence.loops.all.iter().enumerate().map(row).collect()
}

struct Comparison<'a> {
    evidence: &'a Evidence<'a>,
    found: &'a Loop,
    trend: &'a Trend,
}

/// If there are many, some that are spread over them without keeping time with any rhythm of theirs.
fn some_of(rows: impl Iterator<Item = usize>) -> Vec<usize> {
    const GOLDEN: f64 = 0.618_033_988_749_895;
    let mut rows = Vec::from_iter(rows);
    let share = MAX_COMPARED as f64 / rows.len() as f64;
    rows.retain(|&row| (row as f64 * GOLDEN).fract() < share);
    rows
}

/// By place, its time in a step of each of two kinds.
type Places = BTreeMap<Place, [f64; 2]>;

/// A line of Python, or a macro, may stand for several calls of one function.
fn merge_namesakes(by_process: Vec<Places>, names: &Names) -> Vec<Places> {
    let mut firsts = BTreeMap::new();
    let merge = |places: Places| {
        let mut merged = Places::new();
        for (place, ns) in places {
            let first = match place {
                Place::Region(region) => *firsts.entry(names.region(region)).or_insert(place),
                _ => place,
            };
            let sums = merged.entry(first).or_default();
            *sums = [sums[0] + ns[0], sums[1] + ns[1]];
        }
        merged
    };
    by_process.into_iter().map(merge).collect()
}

impl Comparison<'_> {
    fn rows_in(&self, periods: &'static [Period]) -> impl Iterator<Item = usize> {
        (0..self.trend.step_ns.len()).filter(|&row| periods.contains(&self.trend.period(row)))
    }

    fn steps(&self, row: usize) -> f64 {
        self.found.rows.of(row).count() as f64
    }

    fn slow(&self) -> Option<Contrast> {
        const USUAL: &[Period] = &[Period::Early, Period::Middle, Period::Late];
        let (trend, whole) = (self.trend, self.found.time());
        let excess: f64 =
            trend.slow.iter().map(|&row| trend.excess_ns(row) * self.steps(row)).sum();
        (excess > 0.0 && excess >= NOTICEABLE * (whole.end - whole.start) as f64).then_some(())?;
        Some(self.contrast([USUAL, &[Period::Slow]], excess))
    }

    fn growth(&self) -> Contrast {
        let early = median(&self.trend.step_ns[self.trend.ends()[0].clone()]);
        let rows = 0..self.trend.step_ns.len();
        let excess =
            rows.map(|row| (self.trend.usual_ns[row] - early).max(0.0) * self.steps(row)).sum();
        self.contrast([&[Period::Early], &[Period::Late]], excess)
    }

    fn contrast(&self, periods: [&'static [Period]; 2], excess_ns: f64) -> Contrast {
        let (Evidence { analysis, names, sampled, .. }, context) =
            (self.evidence, &self.evidence.survey().context);
        let (rows, found) = (periods.map(|own| some_of(self.rows_in(own))), self.found);
        let steps = rows
            .each_ref()
            .map(|rows| rows.iter().map(|&row| self.steps(row)).sum::<f64>().max(1.0));
        let by_process = in_parallel(0..context.members().len(), |process| {
            let (group, mut places) = (&context.process_threads[process], Places::new());
            for thread in group.threads.clone().filter(|&at| context.threads[at].duty == Duty::Full)
            {
                let spots = &analysis.survey.scans[thread].timeline.spots;
                let (mut sums, cuts) = (vec![[0.0; 2]; spots.len()], &found.cuts[process]);
                let life = rows_of_life(analysis, thread, cuts);
                for (which, &row) in
                    (0..2).flat_map(|which| rows[which].iter().map(move |row| (which, row)))
                {
                    // The first of those lies before the loop.
                    if !life.contains(&(row + 1)) {
                        continue;
                    }
                    let time = cuts[row]..cuts[row + 1];
                    analysis.thread_waits[thread].visit_own_time(&time, true, |time, spot| {
                        sums[spot][which] +=
                            (time.end - time.start) as f64 / steps[which] / group.slots as f64;
                    });
                }
                for (spot, ns) in spots
                    .iter()
                    .zip(sums)
                    .filter(|own| matches!(own.0.class, Class::Work | Class::Mpi))
                {
                    let sums = places
                        .entry(spot.call().map_or(spot.place.family(), Place::Region))
                        .or_default();
                    *sums = [sums[0] + ns[0], sums[1] + ns[1]];
                }
            }
            places
        });
        let by_process = merge_namesakes(by_process, names);
        let more = |ns: &[f64; 2]| ns[1] - ns[0];
        let mut greatest = BTreeMap::<Place, (usize, [f64; 2])>::new();
        for (process, (&place, ns)) in
            by_process.iter().enumerate().flat_map(|(at, own)| own.iter().map(move |own| (at, own)))
        {
            let known = greatest.entry(place).or_insert((process, *ns));
            *known = if more(ns) > more(&known.1) { (process, *ns) } else { *known };
        }
        let totals =
            Vec::from_iter(by_process.iter().map(|places| places.values().map(more).sum::<f64>()));
        let most = totals.iter().copied().fold(0.0, f64::max);
        let heavy = Vec::from_iter(
            (0..totals.len())
                .filter(|&at| totals[at] >= most / 3.0)
                .map(|at| analysis.survey.rank(at)),
        );

        let all_steps =
            periods.map(|own| self.rows_in(own).map(|row| self.steps(row)).sum::<f64>());
        let sampling = sampled.in_periods(periods, all_steps);
        let mut differences = greatest_first(Vec::from_iter(greatest), |own| more(&own.1.1));
        differences.retain(|own| more(&own.1.1) >= 0.05 * most && most > 0.0);
        let first = differences.first().copied();
        let is_work =
            first.is_some_and(|own| context.role(own.0).is_none_or(|role| role.is_useful()));
        let slots = context.members().iter().map(|group| group.slots as f64);
        let work_ns: f64 = totals.iter().zip(slots).map(|(ns, slots)| ns * slots).sum();
        // A function says more than the calls that the code lies between.
        let is_code = |place: Place| matches!(place, Place::Between(..));
        let function = sampling.function.zip(first.filter(|own| is_code(own.0))).map(
            |((label, ns), (_, (process, _)))| {
                let code_ns: f64 = by_process[process]
                    .iter()
                    .filter(|own| is_code(*own.0))
                    .map(|own| more(own.1))
                    .sum();
                let share = sampling.all_ns.map_or(1.0, |all| (more(&ns) / more(&all)).min(1.0));
                let present =
                    analysis.survey.in_window().map(|at| context.members()[at].slots as f64);
                let usual = ns[0] / present.sum::<f64>();
                (label, process, [usual, usual + share * code_ns])
            },
        );
        differences.retain(|own| function.is_none() || !is_code(own.0));
        let places =
            differences.into_iter().map(|(place, (process, ns))| (names.label(place), process, ns));
        let differences =
            function.into_iter().chain(places).map(|(label, process, [usual, other])| {
                let rank = analysis.survey.rank(process);
                Difference {
                    region: label.region,
                    site: label.site,
                    rank,
                    usual_s: usual / 1e9,
                    other_s: other / 1e9,
                }
            });
        let length = |periods| {
            let lengths = Vec::from_iter(self.rows_in(periods).map(|row| self.trend.step_ns[row]));
            lengths.iter().sum::<f64>() / lengths.len().max(1) as f64 / 1e9
        };
        Contrast {
            usual_s: length(periods[0]),
            other_s: length(periods[1]),
            excess_s: excess_ns / 1e9,
            ranks: if heavy.len() < analysis.survey.in_window().count() {
                heavy
            } else {
                Vec::new()
            },
            is_off_cpu: is_work
                && excess_ns >= MIN_SAMPLED_NS
                && sampling.all_ns.is_some_and(|ns| more(&ns) < 0.4 * work_ns),
            differences: differences.collect(),
        }
    }
}

impl LoopRow {
    pub fn seconds(&self) -> f64 {
        self.end_s - self.start_s
    }

    /// "MPI_Allreduce (cg.c:88)".
    pub fn marker(&self) -> String {
        with_site(&self.region, self.site.as_deref())
    }

    /// "Every 25th step", or "3 steps (17, 40, 212)".
    pub fn describe_slow(&self) -> String {
        const LISTED: usize = 5;
        let listed =
            Vec::from_iter(self.slow_steps.iter().take(LISTED).map(u64::to_string)).join(", ");
        let more = if self.slow_steps.len() > LISTED { ", ..." } else { "" };
        match (self.slow_every, self.slow_steps.len() as u64 * self.stride) {
            (Some(every), _) => format!("Every {} step", words::ordinal(every)),
            (_, 1) => format!("Step {listed}"),
            (_, steps) => format!("{} steps ({listed}{more})", count(steps)),
        }
    }
}

impl Report {
    /// The time from the first rank's start to the first loop, and from the last loop to the end.
    pub fn around_loops(&self) -> Option<[f64; 2]> {
        let is_whole = self.job_s.is_some() && self.totals_from_s.is_none() && self.complete;
        let main = self.programs.iter().filter(|row| row.is_main && is_whole);
        let life = main
            .map(|row| (row.start_s, row.start_s + row.seconds))
            .filter(|life| life.0 < self.start_s + self.elapsed_s && self.start_s < life.1)
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        let loops = self
            .loops
            .iter()
            .map(|row| (row.start_s, row.end_s))
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        Some([loops.0 - life.0, life.1 - loops.1].map(|seconds| seconds.max(0.0)))
    }
}

fn tables(report: &Report, most: usize) -> Vec<Table> {
    let Some(main) = report.loops.first() else { return Vec::new() };
    let part =
        |name: String, seconds: f64| vec![name, time(seconds), percent(seconds / report.run_s())];
    let of_loop = |row: &LoopRow| {
        let owner = row
            .only_rank
            .map(|rank| format!(" of {} {rank}", report.rank_noun()))
            .unwrap_or_default();
        let longest = row.step_s.iter().copied().fold(0.0, f64::max);
        let figures =
            [count(row.steps), time(row.mean_step_s), time(row.median_step_s), time(longest)];
        [part(format!("loop{owner} at {}", row.marker()), row.seconds()), figures.into()].concat()
    };
    let [before, after] = [0, 1].map(|at| {
        let row = part([START_UP, SHUT_DOWN][at].into(), report.around_loops()?[at]);
        Some([row, vec![String::new(); 4]].concat())
    });
    let loops =
        greatest_first(Vec::from_iter(&report.loops), |row| -row.start_s).into_iter().map(of_loop);
    let headings = ["The run in steps", "time", "share", "steps", "mean", "median", "longest"];
    let mut tables =
        vec![Table::new(headings, before.into_iter().chain(loops).chain(after), usize::MAX)];

    let slow = format!("What differs in {}", words::lower(&main.describe_slow()));
    let growth = "What differs in the last steps".to_owned();
    for (title, kinds, contrast) in
        [(slow, ["usual", "slow"], &main.slow), (growth, ["first", "last"], &main.growth)]
    {
        let Some(contrast) = contrast else { continue };
        let row = |name, rank: String, usual: f64, other: f64| {
            vec![name, time(usual), time(other), time(other - usual), rank]
        };
        let whole = row("the whole step".into(), String::new(), contrast.usual_s, contrast.other_s);
        let parts = (contrast.differences.iter()).map(|own| {
            row(
                format!("  {}", place(&own.region, &own.site)),
                own.rank.to_string(),
                own.usual_s,
                own.other_s,
            )
        });
        let rank = format!("on {}", report.rank_noun());
        let table = Table::new(
            [&title, kinds[0], kinds[1], "more", &rank],
            [whole].into_iter().chain(parts),
            most,
        );
        tables.push(if report.ranks > 1 { table } else { table.without(&rank) });
    }

    let each = main.step_s.iter().enumerate().map(|(at, &seconds)| {
        let first = main.first_step - 1 + at as u64 * main.stride;
        let steps = first..(first + main.stride).min(main.first_step - 1 + main.steps);
        let figures = [
            time(seconds),
            time(main.work_s[at]),
            time(main.imbalance_s[at]),
            main.busiest[at].to_string(),
        ];
        (seconds, [vec![crate::describe_steps(&steps)], figures.into()].concat())
    });
    let each = greatest_first(each.collect(), |own| own.0).into_iter().map(|own| own.1);
    tables.push(Table::new(
        ["The longest steps", "time", "mean work", "imbalance", "busiest"],
        each,
        most,
    ));
    tables
}
