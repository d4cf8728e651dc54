//! The few moments that say the most about each node's clock in each part of the run.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use weft_read::{ClockCorrection, Trace};

use super::select::{Tables, select};
use super::sync_points::ClockConstraints;
use crate::model::context::Context;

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

    /// The times of its `part`. A stamp from before the node's life is not among them.
    pub fn part_around(&self, Stamp { node, time }: Stamp) -> Range<u64> {
        let (first, step) = (self.lives[node as usize].start, self.step(node));
        let start = time.max(first) - time.saturating_sub(first) % step;
        start..start.saturating_add(step)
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
        moments: &[ClockConstraints],
        grid: &Grid,
        corrections: &[ClockCorrection],
    ) -> Self {
        let batches = moments.chunks(1 + moments.len() / (4 * rayon::current_num_threads()));
        let mut own = Tables::default();
        let selected =
            context.stage("aligning clocks", batches, |batch| select(batch, grid, corrections));
        for tables in selected {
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
