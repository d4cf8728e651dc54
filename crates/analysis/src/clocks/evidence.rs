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

/// The places of the two in `Order::stamps`.
const SOURCE: usize = 0;
const WAITER: usize = 1;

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

    /// The times of the part that the stamp is in.
    pub fn part_around(&self, Stamp { node, time }: Stamp) -> Range<u64> {
        let since = time.saturating_sub(self.lives[node as usize].start);
        let start = time - since % self.step(node);
        start..start.saturating_add(self.step(node))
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

#[inline(never)]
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
}

/// What is known of the part of a node's life that came up last. Most moments are no better than
/// that, and need no look at the tables.
#[derive(Clone)]
struct Recent {
    times: Range<u64>,
    part: u32,
    /// By slot.
    least_slack: [i64; 2 << GROUP_BITS],
}

impl Recent {
    fn new(times: Range<u64>, part: u32) -> Self {
        Self { times, part, least_slack: [i64::MAX; _] }
    }
}

struct Sieve<'a> {
    grid: &'a Grid,
    tables: Tables,
    /// By node.
    recent: Vec<Recent>,
}

impl<'a> Sieve<'a> {
    fn new(grid: &'a Grid) -> Self {
        let recent = vec![Recent::new(0..0, 0); grid.lives.len()];
        Self { grid, tables: Tables::default(), recent }
    }

    /// The last source is the tightest for each waiter, and the first waiter for each source.
    #[inline(always)]
    fn take_gate(&mut self, gate: &[(i64, Moment)]) {
        match gate {
            [source, waiter] if source.1.side == Side::Source && waiter.1.side != Side::Source => {
                self.take_order::<WAITER>(source, waiter);
                self.take_order::<SOURCE>(source, waiter);
            }
            _ => self.take_wide_gate(gate),
        }
    }

    #[inline(never)]
    fn take_wide_gate(&mut self, gate: &[(i64, Moment)]) {
        let (sources, waiters) = gate.split_at(gate.partition_point(|m| m.1.side == Side::Source));
        let last = sources.iter().max_by_key(|source| source.0);
        let Some((last, first)) = last.zip(waiters.iter().min_by_key(|waiter| waiter.0)) else {
            return;
        };
        waiters.iter().for_each(|waiter| self.take_order::<WAITER>(last, waiter));
        sources.iter().for_each(|source| self.take_order::<SOURCE>(source, first));
        if let [(_, first @ Moment { side: Side::Member(doubt), .. }), others @ ..] = waiters {
            for other in others.iter().map(|(_, other)| stamp(other)) {
                if other.node != first.node {
                    let (slot, stamps) =
                        ((other.node, self.grid.part(other), 0), [stamp(first), other]);
                    keep_least(&mut self.tables.coincidences, slot, (*doubt, stamps));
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
        let recent = &mut self.recent[own.node as usize];
        if !recent.times.contains(&own.time) {
            *recent = Recent::new(self.grid.part_around(own), self.grid.part(own));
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

fn sift(spools: &[Spool<Moment>], grid: &Grid, warps: &[Warp]) -> Tables {
    let (mut sieve, mut gate) = (Sieve::new(grid), Vec::<(i64, Moment)>::new());
    let mut pieces = vec![Piece::default(); warps.len()];
    for spool in spools {
        spool.for_each(|moment| {
            if moment.side == Side::Source && gate.last().is_some_and(|m| m.1.side != Side::Source)
            {
                sieve.take_gate(&gate);
                gate.clear();
            }
            let node = moment.node as usize;
            gate.push((warps[node].apply(moment.time, &mut pieces[node]), moment));
        });
    }
    sieve.take_wide_gate(&gate);
    sieve.tables
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clocks_that_are_centuries_apart_keep_their_order() {
        let grid = Grid { lives: vec![0..1, 0..1], parts: 4 };
        let moment = |node, side| Moment { time: 0, node, side };
        let gate = [(i64::MAX, moment(0, Side::Source)), (-9, moment(1, Side::Waiter(0)))];
        let mut sieve = Sieve::new(&grid);
        sieve.take_gate(&gate);
        let slacks = sieve.tables.orders.values().map(|order| order.0);
        assert_eq!(Vec::from_iter(slacks), [i64::MIN; 2]);
    }
}
