//! The spots that a change applies to.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use weft_format::Role;

use crate::Analysis;
use crate::model::alike::Alike;
use crate::model::call_tree::Node;
use crate::model::place::{Class, Place, Spot};

/// For each thread, the share of each of its spots that is meant; empty if none is.
#[derive(Default)]
pub(crate) struct Selection(pub Vec<Arc<[f64]>>);

impl Selection {
    /// Takes each thread's shares.
    pub fn new(threads: impl IntoIterator<Item = Vec<f64>>) -> Self {
        let mut alike = Alike::default();
        let share = |weights: Vec<f64>| {
            alike.share(if weights.iter().any(|&weight| weight > 0.0) {
                weights
            } else {
                Vec::new()
            })
        };
        Self(threads.into_iter().map(share).collect())
    }

    pub fn weighing(analysis: &Analysis, weigh: impl Fn(usize, &Spot) -> f64) -> Self {
        Self::new(analysis.survey.scans.iter().enumerate().map(|(thread, scan)| {
            scan.timeline.spots.iter().map(|spot| weigh(thread, spot)).collect()
        }))
    }

    pub fn of(analysis: &Analysis, wanted: impl Fn(usize, &Spot) -> bool) -> Self {
        Self::weighing(analysis, |thread, spot| f64::from(u8::from(wanted(thread, spot))))
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|own| own.is_empty())
    }

    pub fn filter(&self, analysis: &Analysis, wanted: impl Fn(usize, &Spot) -> bool) -> Self {
        Self::new(analysis.survey.scans.iter().enumerate().map(|(thread, scan)| {
            let own = scan.timeline.spots.iter().zip(self.0.get(thread).map_or(&[][..], |own| own));
            own.map(|(spot, &weight)| if wanted(thread, spot) { weight } else { 0.0 }).collect()
        }))
    }

    /// With all that either has. They must be of different threads.
    pub fn and(mut self, other: Self) -> Self {
        self.0
            .iter_mut()
            .zip(other.0)
            .filter(|both| !both.1.is_empty())
            .for_each(|(own, other)| *own = other);
        self
    }

    pub fn of_processes(&self, analysis: &Analysis, wanted: impl Fn(usize) -> bool) -> Self {
        let context = &analysis.survey.context;
        let wanted = Vec::from_iter((0..context.process_threads.len()).map(wanted));
        self.filter(analysis, |thread, _| wanted[context.threads[thread].process])
    }

    /// The work in some regions and all that they call, or a library call's own time. `regions` is by id.
    pub fn of_regions(analysis: &Analysis, regions: &[bool]) -> Self {
        let survey = &analysis.survey;
        let mut shares: Vec<Vec<f64>> = Vec::new();
        for group in &survey.context.process_threads {
            let mut forked = FxHashMap::default();
            for scan in &survey.scans[group.threads.clone()] {
                shares.push(node_shares(analysis, &scan.nodes, regions, &mut forked));
            }
        }
        Self::weighing(analysis, |thread, spot| match spot.place {
            _ if spot.call().is_some_and(|call| regions[call as usize]) => 1.0,
            _ if spot.class == Class::Work => shares[thread][spot.node as usize],
            Place::Region(region) if regions[region as usize] => {
                f64::from(spot.class != Class::Unrecorded)
            }
            _ => 0.0,
        })
    }

    /// The selected time of one thread, less its waiting.
    pub fn ns(&self, analysis: &Analysis, thread: usize) -> f64 {
        analysis.thread_waits[thread].weighted_ns(&self.0[thread])
    }

    pub fn process_ns(&self, analysis: &Analysis, process: usize) -> f64 {
        let threads = analysis.survey.context.process_threads[process].threads.clone();
        threads.map(|thread| self.ns(analysis, thread)).sum()
    }
}

/// The share of each node that lies inside one of `regions`. A worker's implicit task has the
/// share that the same construct has on the threads before it, which `forked` gathers.
fn node_shares(
    analysis: &Analysis,
    nodes: &[Node],
    regions: &[bool],
    forked: &mut FxHashMap<u32, (f64, f64)>,
) -> Vec<f64> {
    let mut shares = vec![0.0; nodes.len()];
    for (at, node) in nodes.iter().enumerate().skip(1) {
        let member = analysis.survey.context.facts(node.region).role == Role::ImplicitTask;
        shares[at] = match forked.get(&node.region) {
            _ if regions[node.region as usize] => 1.0,
            Some((inside, all)) if node.parent == 0 && *all > 0.0 => inside / all,
            _ => shares[node.parent as usize],
        };
        if member && node.parent != 0 {
            let (inside, all) = forked.entry(node.region).or_default();
            *inside += shares[at] * node.inclusive.total as f64;
            *all += node.inclusive.total as f64;
        }
    }
    shares
}
