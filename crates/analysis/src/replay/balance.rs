//! Evens work out: among ranks, among threads, or among the steps of a loop.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use weft_format::Role;

use super::scenario::{Adjustment, Scenario};
use super::selection::Selection;
use super::turns::turn_means;
use crate::Analysis;
use crate::loops::trend::{Period, SLOW, median};
use crate::loops::{Loops, cuts};
use crate::model::context::Duty;
use crate::model::place::{Class, Place};
use crate::parallel::in_parallel;

/// With more threads times steps, only totals are evened out.
const MAX_CELLS: usize = 1 << 24;

/// Who shares the work that is balanced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Among {
    Ranks,
    /// The threads of each rank.
    Threads,
}

/// By how much the busiest exceeds the mean: in all, and summed over the steps or turns.
#[derive(Clone, Copy, Default)]
pub(crate) struct Imbalance {
    lasting_ns: f64,
    moving_ns: f64,
}

impl Imbalance {
    /// Whether most of it moves between ranks or threads as the run goes on.
    pub fn moves(&self) -> bool {
        self.moving_ns > 2.0 * self.lasting_ns + 1.0
    }
}

/// Threads that are given the same share of their work, and how many of them work at once.
struct Unit {
    threads: Vec<usize>,
    width: f64,
}

pub(crate) struct Balancer<'a> {
    pub analysis: &'a Analysis<'a>,
    pub loops: &'a Loops,
    pub selection: &'a Selection,
}

impl Balancer<'_> {
    /// Gives each rank or thread that has any of the work in a step the mean of it. With `by_turns`
    /// it goes from one synchronisation to the next, if most of the imbalance moves within steps.
    pub fn balance(&self, scenario: &mut Scenario, among: Among, by_turns: bool) -> Imbalance {
        let context = &self.analysis.survey.context;
        let working = context.members().iter().map(|group| {
            let is_working = |&at: &usize| {
                context.threads[at].duty.needs_core() && self.selection.ns(self.analysis, at) > 0.0
            };
            Vec::from_iter(group.threads.clone().filter(is_working))
        });
        let working = working.filter(|threads| !threads.is_empty());
        let mut groups = match among {
            Among::Ranks => vec![Vec::from_iter(working.map(|threads| {
                let slot = |&at: &usize| context.slot_of(at);
                Unit { width: BTreeSet::from_iter(threads.iter().map(slot)).len() as f64, threads }
            }))],
            Among::Threads => {
                let waves = working.flat_map(|threads| waves(self.analysis, threads));
                let unit = |thread| Unit { threads: vec![thread], width: 1.0 };
                waves.map(|wave| wave.into_iter().map(unit).collect()).collect()
            }
        };
        groups.push(self.devices());
        let is_stepwise = context.threads.len() * self.loops.cuts(0).len() <= MAX_CELLS;
        let mut all = Imbalance::default();
        for units in groups.iter().filter(|units| units.len() > 1) {
            let own = self.level(scenario, units, is_stepwise, by_turns);
            (all.lasting_ns, all.moving_ns) =
                (all.lasting_ns + own.lasting_ns, all.moving_ns + own.moving_ns);
        }
        all
    }

    /// Those of all ranks that have any of the work.
    fn devices(&self) -> Vec<Unit> {
        let context = &self.analysis.survey.context;
        let devices =
            (0..context.members().len()).flat_map(|process| context.devices(process).into_values());
        let unit = |mut threads: Vec<usize>| {
            threads.retain(|&at| self.selection.ns(self.analysis, at) > 0.0);
            (!threads.is_empty()).then_some(Unit { threads, width: 1.0 })
        };
        devices.filter_map(unit).collect()
    }

    fn cuts(&self, thread: usize) -> &[u64] {
        self.loops.cuts(self.analysis.survey.context.threads[thread].process)
    }

    /// By thread and spot, the factor that gives each unit the mean of every place that all of them run.
    /// A rank with more cells may be slower by another factor in each loop over them.
    fn by_place(&self, units: &[Unit]) -> BTreeMap<usize, Vec<f64>> {
        let spots = |thread: usize| &self.analysis.survey.scans[thread].timeline.spots;
        let threads = units.iter().flat_map(|unit| &unit.threads);
        // NaN until it is known.
        let mut factors =
            BTreeMap::from_iter(threads.map(|&at| (at, vec![f64::NAN; spots(at).len()])));
        let width: f64 = units.iter().map(|unit| unit.width).sum();
        // Ranks may reach the same work from different calls, and what is left is one place.
        let groupings: [fn(Place) -> Place; 3] =
            [|place| place, Place::family, |_| Place::Unexplained];
        for group in groupings {
            let loads_of = |unit: &Unit, factors: &BTreeMap<usize, Vec<f64>>| {
                let mut loads = BTreeMap::<Place, f64>::new();
                for &thread in &unit.threads {
                    let (own, known) = (&self.analysis.thread_waits[thread], &factors[&thread]);
                    for (at, spot) in
                        spots(thread).iter().enumerate().filter(|own| known[own.0].is_nan())
                    {
                        let ns = self.selection.0[thread][at] * own.own_ns(at) as f64;
                        *loads.entry(group(spot.place)).or_default() += ns / unit.width;
                    }
                }
                loads
            };
            // By place: how many units have it, the sum of their loads, and the least.
            let mut all = BTreeMap::<Place, (usize, f64, f64)>::new();
            for unit in units {
                for (place, ns) in loads_of(unit, &factors) {
                    let own = all.entry(place).or_insert((0, 0.0, ns));
                    *own = (own.0 + 1, own.1 + ns * unit.width, own.2.min(ns));
                }
            }
            // One that merely passes through may do that work elsewhere.
            all.retain(|_, &mut (count, sum, least)| {
                count == units.len() && least > 0.05 * (sum / width)
            });
            for unit in units {
                let loads = loads_of(unit, &factors);
                for &thread in &unit.threads {
                    let own =
                        factors.entry(thread).or_default().iter_mut().zip(spots(thread).iter());
                    for (factor, spot) in own.filter(|own| own.0.is_nan()) {
                        let place = group(spot.place);
                        *factor =
                            all.get(&place).map_or(f64::NAN, |own| own.1 / width / loads[&place]);
                    }
                }
            }
        }
        factors.values_mut().flatten().filter(|own| own.is_nan()).for_each(|own| *own = 1.0);
        factors
    }

    fn loads(&self, thread: usize, weights: &[f64], is_stepwise: bool) -> Vec<f64> {
        let own = &self.analysis.thread_waits[thread];

        match self.cuts(thread) {
            cuts @ [_, ..] if is_stepwise => cuts::loads(self.analysis, thread, weights, cuts),
            _ => vec![own.weighted_ns(weights)],
        }
    }

    fn level(
        &self,
        scenario: &mut Scenario,
        units: &[Unit],
        is_stepwise: bool,
        by_turns: bool,
    ) -> Imbalance {
        let measure = |factors: Option<&BTreeMap<usize, Vec<f64>>>| {
            in_parallel(units, |unit| {
                let all = unit.threads.iter().map(|&thread| {
                    let factor = |at: usize| factors.map_or(1.0, |all| all[&thread][at]);
                    let weights = self.selection.0[thread]
                        .iter()
                        .enumerate()
                        .map(|(at, own)| own * factor(at));
                    self.loads(thread, &Vec::from_iter(weights), is_stepwise)
                });
                let sums = all.reduce(|a, b| a.iter().zip(b).map(|(a, b)| a + b).collect());
                Vec::from_iter(sums.into_iter().flatten().map(|ns| ns / unit.width))
            })
        };
        let loads = measure(None);
        let mean_and_excess = |load: &dyn Fn(&Vec<f64>) -> f64| {
            let own = units
                .iter()
                .zip(&loads)
                .map(|(unit, own)| (load(own), unit.width))
                .filter(|own| own.0 > 0.0);
            let (sum, width, most) = own.fold((0.0, 0.0, 0.0), |all, (ns, width)| {
                (all.0 + ns * width, all.1 + width, ns.max(all.2))
            });
            let mean = sum / f64::max(width, 1.0);
            (mean, most - mean)
        };
        let rows = Vec::from_iter((0..loads[0].len()).map(|row| mean_and_excess(&|own| own[row])));
        let lasting_ns = mean_and_excess(&|own| own.iter().sum()).1;
        let moving_ns = rows.iter().map(|row| row.1).sum();

        let threads = Vec::from_iter(units.iter().map(|unit| unit.threads.clone()));
        if by_turns
            && let Some((means, excess)) = turn_means(self.analysis, self.selection, &threads)
            && excess > 2.0 * moving_ns + 1.0
            && !means.is_empty()
        {
            let means = std::sync::Arc::<[f64]>::from(means);
            for &thread in threads.iter().flatten() {
                let (weights, means) = (self.selection.0[thread].clone(), means.clone());
                scenario.adjustments.push((thread, Adjustment::ByTurn { weights, means }));
            }
            return Imbalance { lasting_ns, moving_ns: excess };
        }
        // If each is slower by one factor everywhere, its steps will do.
        let is_alike = |(&thread, factors): (&usize, &Vec<f64>)| {
            let (own, weights) =
                (&self.analysis.thread_waits[thread].spot_ns, &self.selection.0[thread]);
            let sum = |of: &dyn Fn(f64) -> f64| {
                (0..own.len()).map(|at| weights[at] * own[at] as f64 * of(factors[at])).sum::<f64>()
            };
            let mean = sum(&|factor| factor) / sum(&|_| 1.0);
            sum(&|factor| (factor - mean).abs()) <= 0.01 * self.analysis.survey.window_ns() as f64
        };
        let by_place = Some(self.by_place(units)).filter(|all| !all.iter().all(is_alike));
        for (&thread, factors) in by_place.iter().flatten() {
            let weights = self.selection.0[thread].iter().zip(factors);
            let growth = weights.map(|(weight, factor)| weight * (factor - 1.0));
            scenario.growth.push((thread, growth.collect(), 1.0));
        }
        for (unit, loads) in
            units.iter().zip(&by_place.map_or(loads, |factors| measure(Some(&factors))))
        {
            let factors =
                rows.iter().zip(loads).map(|(row, &ns)| if ns > 0.0 { row.0 / ns } else { 1.0 });
            let factors = Vec::from_iter(factors);
            unit.threads.iter().for_each(|&thread| self.scale_steps(scenario, thread, &factors));
        }
        Imbalance { lasting_ns, moving_ns }
    }

    /// Takes a factor for each row, or one for all.
    fn scale_steps(&self, scenario: &mut Scenario, thread: usize, factors: &[f64]) {
        if let &[only] = factors {
            return scenario.scale_thread(self.selection, thread, only);
        }
        let rows = cuts::rows_of_life(self.analysis, thread, self.cuts(thread));
        let (weights, first) = (self.selection.0[thread].clone(), rows.start);
        let growth = factors[rows].iter().map(|own| (own - 1.0) as f32).collect();
        scenario.adjustments.push((thread, Adjustment::ByStep { weights, first, growth }));
    }

    /// Cuts each thread's time in the main loop's slow steps to that in a usual one. Or, given steps
    /// to be `like`, scales each step by how much longer than those it is usual to be there.
    pub fn even_steps(&self, scenario: &mut Scenario, like: Option<&Range<u64>>) {
        let Some((main, trend)) = self.loops.main().filter(|own| own.0.is_shared) else { return };
        let (offset, rows) = (self.loops.rows_before_main(), main.rows.len());
        let threads = (0..self.selection.0.len())
            .filter(|&at| !self.selection.0[at].is_empty() && !self.cuts(at).is_empty());
        let (context, mut slots) = (&self.analysis.survey.context, BTreeMap::<_, Vec<_>>::new());
        threads.for_each(|at| slots.entry(context.slot_of(at)).or_default().push(at));
        let factors = in_parallel(slots.values(), |threads| {
            let cuts = self.cuts(threads[0]);
            let mut loads = vec![0.0; cuts.len() + 1];
            for &thread in threads {
                cuts::loads_in_life(self.analysis, thread, &self.selection.0[thread], cuts)
                    .for_each(|(row, ns)| loads[row] += ns);
            }
            let own = Vec::from_iter(
                (0..rows).map(|row| loads[offset + row] / main.rows.of(row).count() as f64),
            );
            let mut factors = vec![1.0; loads.len()];
            let aim = like.map(|like| median(&own[main.rows.holding(like)]));
            for row in 0..rows {
                let near = (row.saturating_sub(5)..(row + 6).min(rows))
                    .filter(|&at| trend.period(at) != Period::Slow);
                let usual = || median(&Vec::from_iter(near.clone().map(|at| own[at])));
                let is_near_slow = trend.every.is_none()
                    && (row..(row + 4).min(rows)).any(|at| trend.period(at) == Period::Slow);
                let (wanted, is) = match aim {
                    Some(aim) => (aim, usual()),
                    None if trend.period(row) == Period::Slow => (usual(), own[row]),
                    // Through messages alone, a delay may take a few steps to reach the leader.
                    None if is_near_slow && own[row] > SLOW * usual() => (usual(), own[row]),
                    None => continue,
                };
                factors[offset + row] = if is > wanted { wanted / is } else { 1.0 };
            }
            factors
        });
        for (threads, factors) in slots.values().zip(factors) {
            threads.iter().for_each(|&thread| self.scale_steps(scenario, thread, &factors));
        }
    }
}

/// The hosts' work; or with `calls` all that is no waiting, in the calls of MPI too.
pub(crate) fn all_work(analysis: &Analysis, calls: bool) -> Selection {
    let context = &analysis.survey.context;
    Selection::of(analysis, |thread, spot| {
        (spot.class == Class::Work || calls && spot.class == Class::Mpi)
            && context.process_of(thread).is_member
            && context.threads[thread].duty == Duty::Full
    })
}

/// Without those that communicate, which mostly wait.
pub(crate) fn all_kernels(analysis: &Analysis) -> Selection {
    Selection::of(analysis, |_, spot| {
        spot.class == Class::Device
            && spot.place.region().is_some_and(|own| analysis.survey.context.computes(own))
    })
}

/// The calls that launch kernels, and the delay until those begin.
pub(crate) fn all_launches(analysis: &Analysis) -> Selection {
    Selection::of(analysis, |_, spot| {
        spot.place == Place::LaunchDelay
            || analysis.survey.context.role(spot.place) == Some(Role::Launch)
    })
}

/// Threads of one process, in groups whose lives overlap.
pub(crate) fn waves(analysis: &Analysis, mut threads: Vec<usize>) -> Vec<Vec<usize>> {
    let life = |thread: usize| analysis.survey.context.track(thread).life();
    threads.sort_by_key(|&thread| life(thread).start);
    let (mut waves, mut reached) = (Vec::<Vec<usize>>::new(), 0);
    for thread in threads {
        match waves.last_mut().filter(|_| life(thread).start < reached) {
            Some(wave) => wave.push(thread),
            None => waves.push(vec![thread]),
        }
        reached = reached.max(life(thread).end);
    }
    waves
}
