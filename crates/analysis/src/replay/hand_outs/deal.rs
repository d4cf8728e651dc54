//! Hands a pool's pieces of work out anew: in their recorded order, each to whoever is free first.
//!
//! The same is done with their recorded lengths. What that misses of the recorded end is added to
//! each scenario's, so that no change gives exactly the measured time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Member, Part};
use crate::replay::times::Times;

pub(in crate::replay) struct Piece<const SCENARIOS: usize> {
    pub start: u64,
    pub recorded: f64,
    pub lengths: Times<SCENARIOS>,
}

/// What one member did.
#[derive(Default)]
pub(in crate::replay) struct Share<const SCENARIOS: usize> {
    pub pieces: Vec<Piece<SCENARIOS>>,
    /// How many pieces there were before short ones were joined.
    pub count: usize,
}

/// When each member ends. `by_rank` has a bit for each scenario that changes the speed of some ranks,
/// and not the size of some jobs.
pub(in crate::replay) fn deal<const SCENARIOS: usize>(
    members: &[Member],
    shares: &[Share<SCENARIOS>],
    arrivals: &[Times<SCENARIOS>],
    by_rank: u8,
) -> Vec<Times<SCENARIOS>> {
    let takers = Vec::from_iter((0..members.len()).filter(|&at| members[at].part != Part::Master));
    let mut pieces = Vec::from_iter(
        (0..takers.len())
            .flat_map(|nth| shares[takers[nth]].pieces.iter().map(move |own| (nth, own))),
    );
    pieces.sort_by_key(|(nth, piece)| (piece.start, *nth));
    let ends = |arrival: &dyn Fn(usize) -> f64,
                length: &dyn Fn(&Piece<SCENARIOS>) -> f64,
                has_paces: bool| {
        let pace = |&at: &usize| match shares[at].pieces.iter().map(length).sum::<f64>() {
            all if has_paces && all > 0.0 => all / shares[at].count as f64,
            _ => 1.0,
        };
        let paces = Vec::from_iter(takers.iter().map(pace));
        let mut free = BinaryHeap::from_iter(
            (0..takers.len()).map(|nth| Reverse((arrival(takers[nth]) as i64, nth))),
        );
        for (owner, piece) in &pieces {
            let mut first = free.peek_mut().expect("a piece has its taker");
            let Reverse((time, nth)) = &mut *first;
            *time += (length(piece) * paces[*nth] / paces[*owner]).round() as i64;
        }
        Vec::from_iter(
            free.into_sorted_vec().into_iter().rev().map(|Reverse((time, _))| time as f64),
        )
    };
    let mut order = takers.clone();
    order.sort_by_key(|&at| members[at].time.end);
    let may_have_paces =
        takers.iter().all(|&at| members[at].part == Part::Worker && shares[at].count > 0);
    let as_recorded = [false, may_have_paces && by_rank > 0].map(|has_paces| {
        ends(&|at| members[at].time.start as f64, &|piece| piece.recorded, has_paces)
    });
    let recorded_ns: f64 = pieces.iter().map(|own| own.1.recorded).sum();
    let last_end = order.last().map_or(0, |&at| members[at].time.end) as f64;

    let mut all = arrivals.to_vec();
    for which in 0..SCENARIOS {
        let has_paces = may_have_paces && by_rank >> which & 1 == 1;
        let own = ends(&|at| arrivals[at][which], &|piece| piece.lengths[which], has_paces);
        let ratio =
            pieces.iter().map(|own| own.1.lengths[which]).sum::<f64>() / recorded_ns.max(1.0);
        for (nth, &at) in order.iter().enumerate() {
            let missed = members[at].time.end as f64 - as_recorded[usize::from(has_paces)][nth];
            all[at][which] = own[nth] + missed * ratio.min(1.0);
        }
        // Nobody is done before the master has served all.
        for at in (0..members.len()).filter(|&at| members[at].part == Part::Master) {
            let served = arrivals[at][which]
                + shares[at].pieces.iter().map(|own| own.lengths[which]).sum::<f64>();
            let last = takers.iter().map(|&at| all[at][which]).fold(0.0, f64::max);
            all[at][which] = served.max(last + members[at].time.end as f64 - last_end);
        }
    }
    all
}
