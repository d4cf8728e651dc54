//! Goes through all moments, and keeps the best for each node and part of its life.

use std::hash::Hash;
use std::ops::Range;

use rustc_hash::FxHashMap;
use weft_read::{ClockCorrection, Piece};

use super::evidence::{Grid, Order, Stamp};
use super::sync_points::{ClockConstraints, Crossing, Moment, Side};

/// A node keeps its tightest order with each of this many groups of other nodes.
const GROUP_BITS: u32 = 4;

/// The places of the two in `Order::stamps`.
const SOURCE: usize = 0;
const WAITER: usize = 1;

/// A receive that takes this long was most likely waiting for its message.
const BLOCKED_NS: u32 = 10_000;

/// A node, a part of its life, and which of its slots for that part.
type Slot = (u32, u32, u32);

/// The best candidate for each slot.
#[derive(Default)]
pub(super) struct Tables {
    pub orders: FxHashMap<Slot, (i64, Order)>,
    pub coincidences: FxHashMap<Slot, (u32, [Stamp; 2])>,
}

#[inline(never)]
fn keep_least<K: Hash + Eq, V: Ord + Copy>(table: &mut FxHashMap<K, V>, key: K, value: V) {
    let known = table.entry(key).or_insert(value);
    if value < *known {
        *known = value;
    }
}

impl Tables {
    pub fn absorb(
        &mut self,
        orders: impl IntoIterator<Item = (Slot, (i64, Order))>,
        coincidences: impl IntoIterator<Item = (Slot, (u32, [Stamp; 2]))>,
    ) {
        orders.into_iter().for_each(|(slot, best)| keep_least(&mut self.orders, slot, best));
        coincidences
            .into_iter()
            .for_each(|(at, best)| keep_least(&mut self.coincidences, at, best));
    }
}

/// More nodes than this take turns in the places for a `Recent`.
const RECENT_NODES: usize = 1024;

/// What is known of the part of a node's life that came up last. Most moments are no better than
/// that, and need no look at the tables.
#[derive(Clone)]
struct Recent {
    node: u32,
    times: Range<u64>,
    part: u32,
    /// By slot.
    least_slack: [i64; 2 << GROUP_BITS],
}

impl Recent {
    fn new(node: u32, times: Range<u64>, part: u32) -> Self {
        Self { node, times, part, least_slack: [i64::MAX; _] }
    }
}

struct Selector<'a> {
    grid: &'a Grid,
    tables: Tables,
    recent: Vec<Recent>,
}

impl<'a> Selector<'a> {
    fn new(grid: &'a Grid) -> Self {
        let recent = vec![Recent::new(0, 0..0, 0); grid.lives.len().min(RECENT_NODES)];
        Self { grid, tables: Tables::default(), recent }
    }

    #[inline(always)]
    fn take_crossing(&mut self, source: (i64, Moment), waiter: (i64, Moment)) {
        self.take_order::<WAITER>(&source, &waiter);
        self.take_order::<SOURCE>(&source, &waiter);
    }

    /// The last source is the tightest for each waiter, and the first waiter for each source.
    #[inline(never)]
    fn take_gate(&mut self, gate: &[(i64, Moment)]) {
        let (sources, waiters) = gate.split_at(gate.partition_point(|m| m.1.side == Side::Source));
        let last = sources.iter().max_by_key(|source| source.0);
        let Some((last, first)) = last.zip(waiters.iter().min_by_key(|waiter| waiter.0)) else {
            return;
        };
        waiters.iter().for_each(|waiter| self.take_order::<WAITER>(last, waiter));
        sources.iter().for_each(|source| self.take_order::<SOURCE>(source, first));
        if let [(_, first @ Moment { side: Side::Member(uncertainty), .. }), others @ ..] = waiters
        {
            for other in others.iter().map(|(_, other)| stamp(other)) {
                if other.node != first.node {
                    let (slot, stamps) =
                        ((other.node, self.grid.part(other), 0), [stamp(first), other]);
                    keep_least(&mut self.tables.coincidences, slot, (*uncertainty, stamps));
                }
            }
        }
    }

    /// Offers it to the node of the source or of the waiter.
    #[inline(always)]
    fn take_order<const OWN: usize>(&mut self, source: &(i64, Moment), waiter: &(i64, Moment)) {
        let (stamps, slack) =
            ([stamp(&source.1), stamp(&waiter.1)], waiter.0.saturating_sub(source.0));
        let (own, other) = (stamps[OWN], stamps[1 - OWN]);
        let recent = &mut self.recent[own.node as usize % RECENT_NODES];
        if recent.node != own.node || !recent.times.contains(&own.time) {
            *recent = Recent::new(own.node, self.grid.part_around(own), self.grid.part(own));
        }
        let slot = 2 * (other.node.wrapping_mul(0x9e37_79b9) >> (32 - GROUP_BITS)) + OWN as u32;
        if slack <= recent.least_slack[slot as usize] && own.node != other.node {
            recent.least_slack[slot as usize] = slack;
            let is_awaited = matches!(waiter.1.side, Side::Waiter(BLOCKED_NS..));
            let order = Order { stamps, is_awaited };
            keep_least(&mut self.tables.orders, (own.node, recent.part, slot), (slack, order));
        }
    }
}

#[inline(always)]
fn stamp(moment: &Moment) -> Stamp {
    Stamp { node: moment.node, time: moment.time }
}

pub(super) fn select(
    batch: &[ClockConstraints],
    grid: &Grid,
    corrections: &[ClockCorrection],
) -> Tables {
    let (mut selector, mut gate) = (Selector::new(grid), Vec::<(i64, Moment)>::new());
    let mut pieces = vec![Piece::default(); corrections.len()];
    let mut corrected = |moment: Moment| {
        let node = moment.node as usize;
        (corrections[node].apply(moment.time, &mut pieces[node]), moment)
    };
    for ClockConstraints { crossings, moments } in batch {
        crossings.for_each(|Crossing { sent, flight, from, to, waited }| {
            let (time, side) = (sent.wrapping_add(flight), Side::Waiter(waited));
            selector.take_crossing(
                corrected(Moment { time: sent, node: from, side: Side::Source }),
                corrected(Moment { time, node: to, side }),
            );
        });
        moments.for_each(|moment| {
            if moment.side == Side::Source && gate.last().is_some_and(|m| m.1.side != Side::Source)
            {
                selector.take_gate(&gate);
                gate.clear();
            }
            gate.push(corrected(moment));
        });
    }
    selector.take_gate(&gate);
    selector.tables
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::spool::seeded())]

        /// Each gate is a source and a waiter: their nodes, their times and the corrections of those.
        #[test]
        fn what_came_before_hides_nothing_better(
            gates in prop::collection::vec([(0..3_usize, 0..60_u64, -3..3_i64), (0..3, 0..60, -3..3)], 0..300),
        ) {
            let mut lives = vec![7..50; RECENT_NODES + 1];
            (lives[0], lives[1]) = (0..40, 20..21);
            let (grid, nodes) = (Grid { lives, parts: 4 }, [0, 1, RECENT_NODES as u32]);
            let (mut together, mut apart) = (Selector::new(&grid), Tables::default());
            for [source, waiter] in gates {
                let gate = [(source, Side::Source), (waiter, Side::Waiter(0))]
                    .map(|((node, time, shift), side)| (time as i64 + shift, Moment { time, node: nodes[node], side }));
                together.take_crossing(gate[0], gate[1]);
                let mut alone = Selector::new(&grid);
                alone.take_gate(&gate);
                apart.absorb(alone.tables.orders, []);
            }
            prop_assert_eq!(together.tables.orders, apart.orders);
        }
    }

    #[test]
    fn clocks_that_are_centuries_apart_keep_their_order() {
        let grid = Grid { lives: vec![0..1, 0..1], parts: 4 };
        let moment = |node, side| Moment { time: 0, node, side };
        let gate = [(i64::MAX, moment(0, Side::Source)), (-9, moment(1, Side::Waiter(0)))];
        let mut selector = Selector::new(&grid);
        selector.take_gate(&gate);
        let slacks = selector.tables.orders.values().map(|order| order.0);
        assert_eq!(Vec::from_iter(slacks), [i64::MIN; 2]);
    }
}
