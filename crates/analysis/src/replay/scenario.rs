//! The changes that a replay can make.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weft_format::Role;

use super::selection::Selection;
use super::times::Times;
use crate::Analysis;
use crate::model::place::Class;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Scenario {
    /// A thread, a weight for each of its spots, and by what share of itself a weight of 1 grows.
    pub(super) growth: Vec<(usize, Arc<[f64]>, f64)>,
    /// Steps that wait for nobody.
    pub(super) unbound: Vec<(usize, usize)>,
    /// Each with its thread.
    pub(super) adjustments: Vec<(usize, Adjustment)>,
    /// What it adds to each message.
    pub latency_ns: f64,
    /// Whether work that was handed out as the program ran is handed out anew.
    pub deals: bool,
    /// Whether it changes how fast some ranks are, and not how large some work is.
    pub is_by_rank: bool,
}

/// A change that differs from slice to slice of a spot. `weights` and the last `means` are by spot.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Adjustment {
    /// By what share the work grows after so many of the process's cuts, and after each later one.
    ByStep { weights: Arc<[f64]>, first: usize, growth: Vec<f32> },
    /// The n-th turn at the work takes the n-th time.
    ByTurn { weights: Arc<[f64]>, means: Arc<[f64]> },
    /// Each slice of work takes the mean time of its spot's.
    Steady { means: Vec<f64> },
}

impl Adjustment {
    /// `None` if it leaves a spot alone, and otherwise whether it must see each slice of it.
    pub fn reach(&self, spot: usize, is_work: bool) -> Option<bool> {
        match self {
            Self::ByStep { weights, .. } => (weights[spot] > 0.0).then_some(false),
            Self::ByTurn { weights, .. } => (is_work && weights[spot] > 0.0).then_some(true),
            Self::Steady { .. } => is_work.then_some(true),
        }
    }
}

/// What each adds to a message, if any does.
pub(super) fn latencies<const SCENARIOS: usize>(all: &[&Scenario]) -> Option<Times<SCENARIOS>> {
    let latencies = std::array::from_fn(|which| all.get(which).map_or(0.0, |own| own.latency_ns));
    Some(latencies).filter(|own| *own != [0.0; SCENARIOS])
}

impl Scenario {
    /// What it does to some threads.
    pub(super) fn of_threads(&self, threads: &Range<usize>) -> Self {
        Self {
            growth: self.growth.iter().filter(|own| threads.contains(&own.0)).cloned().collect(),
            unbound: self.unbound.iter().filter(|own| threads.contains(&own.0)).copied().collect(),
            adjustments: self
                .adjustments
                .iter()
                .filter(|own| threads.contains(&own.0))
                .cloned()
                .collect(),
            ..*self
        }
    }

    pub fn is_empty(&self) -> bool {
        self.growth.is_empty()
            && self.unbound.is_empty()
            && self.adjustments.is_empty()
            && self.latency_ns == 0.0
    }

    pub fn scale(&mut self, selection: &Selection, factor: impl Fn(usize) -> f64) {
        for thread in (0..selection.0.len()).filter(|&thread| !selection.0[thread].is_empty()) {
            self.scale_thread(selection, thread, factor(thread));
        }
    }

    pub(super) fn scale_thread(&mut self, selection: &Selection, thread: usize, factor: f64) {
        self.growth.push((thread, selection.0[thread].clone(), factor - 1.0));
    }

    /// MPI calls take no time once their partners are there. File access is no part of the network.
    pub fn make_network_ideal(&mut self, analysis: &Analysis) {
        let context = &analysis.survey.context;
        let kept = |role| matches!(role, Some(Role::Io | Role::Init | Role::Finalize));
        let calls =
            Selection::of(analysis, |_, s| s.class == Class::Mpi && !kept(context.role(s.place)));
        self.scale(&calls, |_| 0.0);
    }

    pub fn unbind(&mut self, selection: &Selection) {
        for (thread, weights) in selection.0.iter().enumerate() {
            let spots = (0..weights.len()).filter(|&spot| weights[spot] > 0.0);
            self.unbound.extend(spots.map(|spot| (thread, spot)));
        }
    }

    /// Takes the noise out of all work, which leaves the waiting that the order of the calls causes.
    pub fn steady(&mut self, analysis: &Analysis) {
        for thread in analysis.survey.context.members().iter().flat_map(|own| own.threads.clone()) {
            let own = &analysis.thread_waits[thread];
            let (mut counts, mut scope) =
                (vec![0.0_f64; own.spot_ns.len()], analysis.survey.scope_of(thread));
            own.visit_own_time(&analysis.survey.window, false, |time, spot| {
                counts[spot] += f64::from(scope.overlap(time.start, time.end) > 0);
            });
            let means =
                own.spot_ns.iter().zip(counts).map(|(&ns, count)| ns as f64 / count.max(1.0));
            self.adjustments.push((thread, Adjustment::Steady { means: means.collect() }));
        }
    }
}
