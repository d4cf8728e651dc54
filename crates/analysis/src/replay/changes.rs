//! What several scenarios make of each slice of one thread.

use std::ops::Range;

use super::scenario::{Adjustment, Scenario};
use super::times::{Times, as_float};
use super::turns::TurnCounter;
use crate::Analysis;
use crate::loops::cuts::split;
use crate::model::place::Class;
use crate::model::scope::ScopeCursor;

#[derive(Clone, Copy)]
struct Change<const SCENARIOS: usize> {
    /// What each adds per nanosecond, to a slice that ends by `fresh_until`.
    growth: Times<SCENARIOS>,
    fresh_until: u64,
    /// A bit for each that frees it of gates.
    unbound: u8,
    is_work: bool,
}

pub(super) struct Changes<'a, const SCENARIOS: usize> {
    /// By spot, as is the growth that holds in all of a loop's steps. Without adjustments it has
    /// none of that, as all growth lasts.
    spots: Vec<Change<SCENARIOS>>,
    lasting: Vec<Times<SCENARIOS>>,
    /// Each with its scenario.
    adjustments: Vec<(usize, &'a Adjustment, TurnCounter)>,
    cuts: &'a [u64],
    row: usize,
    /// How many slices that are no work it has seen, if any turns are levelled.
    steps: u64,
}

impl<'a, const SCENARIOS: usize> Changes<'a, SCENARIOS> {
    /// For each of the `threads`, which must be all that the scenarios change.
    pub fn of(
        analysis: &Analysis,
        threads: Range<usize>,
        cuts: impl Fn(usize) -> &'a [u64],
        scenarios: &[&'a Scenario],
    ) -> Vec<Self> {
        let (survey, none) = (&analysis.survey, [0.0; SCENARIOS]);
        let unchanged = |thread: usize| {
            let spots = &survey.scans[thread].timeline.spots;
            let change =
                |is_work| Change { growth: none, fresh_until: u64::MAX, unbound: 0, is_work };
            Self {
                spots: spots.iter().map(|spot| change(spot.class == Class::Work)).collect(),
                lasting: Vec::new(),
                adjustments: Vec::new(),
                cuts: cuts(survey.context.threads[thread].process),
                row: 0,
                steps: 0,
            }
        };
        let (first, mut all) = (threads.start, Vec::from_iter(threads.map(unchanged)));
        for (which, scenario) in scenarios.iter().enumerate() {
            for (thread, weights, growth) in &scenario.growth {
                let spots = all[thread - first].spots.iter_mut().zip(weights.iter());
                for (spot, weight) in spots.filter(|own| *own.1 != 0.0) {
                    let total = &mut spot.growth[which];
                    *total = (1.0 + *total) * (1.0 + weight * growth) - 1.0;
                }
            }
            for &(thread, spot) in &scenario.unbound {
                all[thread - first].spots[spot].unbound |= 1 << which;
            }
            for (thread, adjustment) in &scenario.adjustments {
                let own = &mut all[*thread - first];
                own.adjustments.push((which, adjustment, TurnCounter::default()));
                for spot in 0..own.spots.len() {
                    if adjustment.reach(spot, own.spots[spot].is_work).is_some() {
                        own.spots[spot].fresh_until = 0;
                    }
                }
            }
        }
        for own in all.iter_mut().filter(|own| !own.adjustments.is_empty()) {
            own.lasting = own.spots.iter().map(|spot| spot.growth).collect();
        }
        all
    }

    #[inline(always)]
    pub fn unbound(&self, spot: u32) -> u8 {
        self.spots[spot as usize].unbound
    }

    pub fn is_work(&self, spot: u32) -> bool {
        self.spots[spot as usize].is_work
    }

    /// Whether `add_plain` will do for a slice, if all of it counts.
    #[inline(always)]
    pub fn is_plain(&self, spot: u32, end: u64) -> bool {
        end < self.spots[spot as usize].fresh_until
    }

    #[inline(always)]
    pub fn add_plain(
        &mut self,
        spent: Times<SCENARIOS>,
        spot: u32,
        length: f64,
    ) -> Times<SCENARIOS> {
        let Change { growth, is_work, .. } = &self.spots[spot as usize];
        self.steps += u64::from(!is_work);
        std::array::from_fn(|which| spent[which] + (length + length * growth[which]))
    }

    #[inline(never)]
    pub fn add(
        &mut self,
        spent: Times<SCENARIOS>,
        spot: u32,
        time: Range<u64>,
        scope: &mut ScopeCursor,
    ) -> Times<SCENARIOS> {
        let (at, is_work) = (spot as usize, self.is_work(spot));
        self.steps += u64::from(!is_work);
        let lasting = *self.lasting.get(at).unwrap_or(&self.spots[at].growth);
        let adjustments = &self.adjustments;
        let growth = |row: usize| {
            let mut growth = lasting;
            for (which, adjustment, _) in adjustments {
                if let Adjustment::ByStep { weights, first, growth: by_row } = adjustment
                    && let Some(&own) = by_row.get(row.wrapping_sub(*first))
                {
                    growth[*which] += (1.0 + growth[*which]) * weights[at] * f64::from(own);
                }
            }
            growth
        };
        let (mut added, mut counted) = ([0.0; SCENARIOS], 0);
        let is_reached = adjustments.iter().any(|own| own.1.reach(at, is_work).is_some());
        let cuts = if is_reached { self.cuts } else { &[] };
        scope.visit(time.start, time.end, |from, to| {
            split(cuts, &mut self.row, from..to, |row, ns| {
                let growth = growth(row);
                added = std::array::from_fn(|which| added[which] + as_float(ns) * growth[which]);
                counted += ns;
            });
        });
        let (change, next_cut) =
            (&mut self.spots[at], cuts.get(self.row).copied().unwrap_or(u64::MAX));
        (change.growth, change.fresh_until) = (growth(self.row), u64::MAX);
        for (which, adjustment, turns) in &mut self.adjustments {
            let is_each_slice = adjustment.reach(at, is_work);
            change.fresh_until = change
                .fresh_until
                .min(is_each_slice.map_or(u64::MAX, |each| if each { 0 } else { next_cut }));
            added[*which] += match adjustment {
                _ if is_each_slice.is_none() || counted == 0 => 0.0,
                Adjustment::ByStep { .. } => 0.0,
                Adjustment::ByTurn { weights, means } => {
                    let ns = weights[at] * as_float(counted);
                    turns.begin(self.steps).map_or(0.0, |turn| means[turn]) - ns
                }
                Adjustment::Steady { means } => means[at] - as_float(counted),
            };
        }
        std::array::from_fn(|which| spent[which] + (as_float(time.end - time.start) + added[which]))
    }
}
