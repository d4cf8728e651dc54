//! How large a correction is, and how far it can be trusted.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use weft_read::{Alignment, Correction};

use super::evidence::Evidence;
use super::fit::{MIN_UNCERTAINTY_NS, Model};
use super::least_squares::median;

/// `evidence` must have been gathered under `model`. If the wall clocks `were_in_order` too, order
/// cannot say that the correction is any better than none.
pub(super) fn conclude(model: &Model, evidence: &Evidence, were_in_order: bool) -> Correction {
    let corrections = model.corrections();
    let is_tied = tied(model, evidence);
    let spread = |of: &dyn Fn(f64, &[f64]) -> f64| {
        let tied = model.nodes().zip(&is_tied).filter(|(_, is_tied)| **is_tied);
        let values: Vec<_> = tied.map(|((life, shifts), _)| of(life, shifts)).collect();
        let extreme = |pick| values.iter().copied().reduce(pick).unwrap_or(0.0);
        extreme(f64::max as fn(f64, f64) -> f64) - extreme(f64::min)
    };
    let least = if were_in_order { model.size() } else { 0.0 };
    let bound_s = bound(evidence, &is_tied).map(|ns| least.max(ns as f64) / 1e9);
    let estimate_s = estimate(model, evidence, &is_tied).map(|ns| ns / 1e9);
    let worst =
        evidence.orders.first().map_or(0.0, |&(slack, _)| slack.min(0).unsigned_abs() as f64 / 1e9);
    let alignment = Alignment {
        nodes: corrections.len(),
        unaligned_nodes: is_tied.iter().filter(|is_tied| !**is_tied).count(),
        offset_s: spread(&|_, shifts| shifts[0]) / 1e9,
        drift_ppm: spread(&|life, shifts| (shifts[shifts.len() - 1] - shifts[0]) / life) * 1e6,
        uncertainty_s: estimate_s.into_iter().chain(bound_s).reduce(f64::min).map(|s| s.max(worst)),
        bound_s: bound_s.filter(|_| evidence.is_in_order()),
    };
    Correction { corrections, alignment }
}

/// Whether a correction is far greater than the scatter of the evidence for it.
pub(super) fn is_clear(model: &Model, evidence: &Evidence) -> bool {
    let error = estimate(model, evidence, &tied(model, evidence));
    error.is_some_and(|error| model.size() > 4.0 * error)
}

/// For each node, whether anything ties it to another.
fn tied(model: &Model, evidence: &Evidence) -> Vec<bool> {
    let mut is_tied = vec![false; model.nodes().count()];
    let stamps = evidence.orders.iter().flat_map(|(_, order)| order.stamps);
    stamps.for_each(|stamp| is_tied[stamp.node as usize] = true);
    is_tied
}

/// For the worst node: how far apart its collectives may have ended, and how far apart they seem to.
/// If it has none, how long the messages that were waited for seem to take.
fn estimate(model: &Model, evidence: &Evidence, is_tied: &[bool]) -> Option<f64> {
    let mut errors = vec![Vec::new(); is_tied.len()];
    for &(uncertainty, stamps) in &evidence.coincidences {
        let error = MIN_UNCERTAINTY_NS.max(uncertainty.into()) + model.between(stamps).abs();
        stamps.iter().for_each(|stamp| errors[stamp.node as usize].push(error));
    }
    let has_none: Vec<_> = errors.iter().map(Vec::is_empty).collect();
    for (_, order) in evidence.orders.iter().filter(|(_, order)| order.is_awaited) {
        let error = MIN_UNCERTAINTY_NS + model.between(order.stamps).abs();
        let nodes = order.stamps.iter().map(|stamp| stamp.node as usize);
        nodes.filter(|&node| has_none[node]).for_each(|node| errors[node].push(error));
    }
    let tied = errors.into_iter().zip(is_tied).filter(|(_, is_tied)| **is_tied);
    let medians = tied.map(|(errors, _)| (!errors.is_empty()).then(|| median(errors)));
    medians.collect::<Option<Vec<_>>>()?.into_iter().reduce(f64::max)
}

/// A clock can move against another only by the slack on the tightest chain of messages between
/// them. The chain through one chosen node is no tighter than that.
fn bound(evidence: &Evidence, is_tied: &[bool]) -> Option<u64> {
    let hub = is_tied.iter().position(|&is_tied| is_tied)?;
    let farthest = |from: usize| {
        let mut edges = vec![Vec::new(); is_tied.len()];
        for (slack, order) in &evidence.orders {
            let [from, to] = [from, 1 - from].map(|end| order.stamps[end].node as usize);
            edges[from].push((to, (*slack).max(0) as u64));
        }
        let (mut unreached, mut farthest) = (is_tied.to_vec(), 0);
        let mut due = BinaryHeap::from([Reverse((0, hub))]);
        while let Some(Reverse((slack, node))) = due.pop() {
            if std::mem::take(&mut unreached[node]) {
                farthest = slack;
                let onward = |&(to, more): &(_, u64)| Reverse((more.saturating_add(slack), to));
                due.extend(edges[node].iter().map(onward));
            }
        }
        (!unreached.contains(&true)).then_some(farthest)
    };
    Some(farthest(0)?.saturating_add(farthest(1)?))
}
