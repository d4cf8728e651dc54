//! The few moments that say the most about each node's clock in each part of the run.

use std::hash::Hash;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use weft_read::{Piece, Trace, Warp};

use super::moments::{Moment, Side};
use crate::context::Context;
use crate::store::Spool;

/// A node keeps its tightest order with each of this many groups of other nodes.
const GROUP_BITS: u32 = 4;

/// A receive that takes this long was most likely waiting for its message.
const BLOCKED_NS: u32 = 10_000;

/// Cuts each node's life into equally many parts.
pub(super) struct Grid {
    pub lives: Vec<Range<u64>>,
    pub parts: usize,
}

impl Grid {
    pub fn new(trace: &Trace) -> Self {
        let mut lives = vec![(u64::MAX, 0); trace.nodes];
        for process in &trace.processes {
            let (start, end) = &mut lives[process.node];
            (*start, *end) = (process.start.min(*start), process.last_seen.max(*end));
        }
        let lives = lives.into_iter().map(|(start, end)| start..end.max(start)).collect();
        Self { lives, parts: ((1 << 16) / trace.nodes).clamp(4, 64) }
    }

    /// Lets the clocks bend more often, as far as that stays cheap.
    pub fn refine(&mut self) {
        if self.parts < 4096 && self.parts * self.lives.len() <= 1 << 16 {
            self.parts *= 4;
        }
    }

    /// The length of a node's parts.
    pub fn step(&self, node: u32) -> u64 {
        let life = &self.lives[node as usize];
        (life.end - life.start) / self.parts as u64 + 1
    }

    pub fn part(&self, Stamp { node, time }: Stamp) -> u32 {
        (time.saturating_sub(self.lives[node as usize].start) / self.step(node)) as u32
    }
}

/// A time by a node's own clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub node: u32,
    pub time: u64,
}

/// One moment that cannot have come after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Order {
    pub stamps: [Stamp; 2],
    /// Whether the second was waiting, and so is likely to be close behind.
    pub is_awaited: bool,
}

/// A node, a part of its life, and which of its slots for that part.
type Slot = (u32, u32, u32);

/// The best candidate for each slot.
#[derive(Default)]
struct Tables {
    orders: FxHashMap<Slot, (i64, Order)>,
    coincidences: FxHashMap<Slot, (u32, [Stamp; 2])>,
}

/// Complete on the first worker only. It is the same however the moments were shared out.
pub(super) struct Evidence {
    /// Each with its slack under the present correction.
    pub orders: Vec<(i64, Order)>,
    /// Moments that are the same to within about that many nanoseconds.
    pub coincidences: Vec<(u32, [Stamp; 2])>,
}

impl Evidence {
    pub fn gather(
        context: &Context,
        moments: &[Spool<Moment>],
        grid: &Grid,
        warps: &[Warp],
    ) -> Self {
        let batches = moments.chunks(1 + moments.len() / (4 * rayon::current_num_threads()));
        let mut own = Tables::default();
        let sifted = context.stage("aligning clocks", batches, |spools| sift(spools, grid, warps));
        for tables in sifted {
            own.absorb(tables.orders, tables.coincidences);
        }
        let mut all = vec![(Vec::from_iter(own.orders), Vec::from_iter(own.coincidences))];
        context.trace.workers.gather(&mut all);
        let mut tables = Tables::default();
        all.into_iter().for_each(|(orders, coincidences)| tables.absorb(orders, coincidences));
        let mut orders: Vec<_> = tables.orders.into_values().collect();
        let mut coincidences: Vec<_> = tables.coincidences.into_values().collect();
        orders.sort_unstable();
        orders.dedup();
        coincidences.sort_unstable();
        Self { orders, coincidences }
    }

    pub fn is_in_order(&self) -> bool {
        self.orders.iter().all(|&(slack, _)| slack >= 0)
    }
}

#[inline]
fn keep_least<K: Hash + Eq, V: Ord + Copy>(table: &mut FxHashMap<K, V>, key: K, value: V) {
    let known = table.entry(key).or_insert(value);
    if value < *known {
        *known = value;
    }
}

impl Tables {
    fn absorb(
        &mut self,
        orders: impl IntoIterator<Item = (Slot, (i64, Order))>,
        coincidences: impl IntoIterator<Item = (Slot, (u32, [Stamp; 2]))>,
    ) {
        orders.into_iter().for_each(|(slot, best)| keep_least(&mut self.orders, slot, best));
        coincidences
            .into_iter()
            .for_each(|(at, best)| keep_least(&mut self.coincidences, at, best));
    }

    /// The last source is the tightest for each waiter, and the first waiter for each source.
    fn take_gate(&mut self, gate: &[(i64, Moment)], grid: &Grid) {
        let stamp = |moment: &Moment| Stamp { node: moment.node, time: moment.time };
        let (sources, waiters) = gate.split_at(gate.partition_point(|m| m.1.side == Side::Source));
        let last = sources.iter().max_by_key(|source| source.0);
        let Some((last, first)) = last.zip(waiters.iter().min_by_key(|waiter| waiter.0)) else {
            return;
        };
        let towards = waiters.iter().map(|waiter| (last, waiter, 1));
        for (source, waiter, own) in towards.chain(sources.iter().map(|source| (source, first, 0)))
        {
            let stamps = [stamp(&source.1), stamp(&waiter.1)];
            if stamps[0].node != stamps[1].node {
                let is_awaited = matches!(waiter.1.side, Side::Waiter(BLOCKED_NS..));
                let group = stamps[1 - own].node.wrapping_mul(0x9e37_79b9) >> (32 - GROUP_BITS);
                let slot = (stamps[own].node, grid.part(stamps[own]), 2 * group + own as u32);
                let order = Order { stamps, is_awaited };
                keep_least(&mut self.orders, slot, (waiter.0.saturating_sub(source.0), order));
            }
        }
        if let [(_, first @ Moment { side: Side::Member(doubt), .. }), others @ ..] = waiters {
            for other in others.iter().map(|(_, other)| stamp(other)) {
                if other.node != first.node {
                    let slot = (other.node, grid.part(other), 0);
                    keep_least(&mut self.coincidences, slot, (*doubt, [stamp(first), other]));
                }
            }
        }
    }
}

fn sift(spools: &[Spool<Moment>], grid: &Grid, warps: &[Warp]) -> Tables {
    let (mut tables, mut gate) = (Tables::default(), Vec::<(i64, Moment)>::new());
    let mut pieces = vec![Piece::default(); warps.len()];
    for moment in spools.iter().flat_map(Spool::iter) {
        if moment.side == Side::Source && gate.last().is_some_and(|m| m.1.side != Side::Source) {
            tables.take_gate(&gate, grid);
            gate.clear();
        }
        let node = moment.node as usize;
        gate.push((warps[node].apply(moment.time, &mut pieces[node]), moment));
    }
    tables.take_gate(&gate, grid);
    tables
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clocks_that_are_centuries_apart_keep_their_order() {
        let grid = Grid { lives: vec![0..1, 0..1], parts: 4 };
        let moment = |node, side| Moment { time: 0, node, side };
        let gate = [(i64::MAX, moment(0, Side::Source)), (-9, moment(1, Side::Waiter(0)))];
        let mut tables = Tables::default();
        tables.take_gate(&gate, &grid);
        assert_eq!(Vec::from_iter(tables.orders.values().map(|order| order.0)), [i64::MIN; 2]);
    }
}
