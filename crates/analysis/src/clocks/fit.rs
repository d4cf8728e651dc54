//! The shift of each node's clock over time: first a line, then its wander, then whatever more the
//! order of messages demands.

use rustc_hash::{FxHashMap, FxHashSet};
use weft_read::ClockCorrection;

use super::evidence::{Evidence, Grid, Order, Stamp};
use super::least_squares::{Kind, Row, median, solve};

/// How fast a clock may be expected to run wrong, and to stray from its own line.
const DRIFT: f64 = 300e-6;
const WANDER: f64 = 1e-6;

/// No two calls on different nodes are known to end closer together than this.
pub(super) const MIN_UNCERTAINTY_NS: f64 = 1e3;

/// A message that was waited for is taken to be about as quick as this.
const AWAITED_UNCERTAINTY_NS: f64 = 50e3;

/// Messages whose times differ by less than this are taken to be equally quick.
const RIVALS_NS: f64 = 10e3;

/// Covers the rounding to whole nanoseconds.
const MARGIN_NS: f64 = 4.0;

#[derive(Clone)]
pub(super) struct Model {
    /// The first knot's time and the time between knots, by node.
    spacing: Vec<(u64, u64)>,
    knots: usize,
    /// By node and then by knot.
    shifts: Vec<f64>,
}

impl Model {
    pub fn new(grid: &Grid) -> Self {
        Self::with_parts(grid, grid.parts)
    }

    fn with_parts(grid: &Grid, parts: usize) -> Self {
        let stride = (grid.parts / parts) as u64;
        let lives = (0..).zip(&grid.lives);
        let spacing = lives.map(|(node, life)| (life.start, grid.step(node) * stride)).collect();
        Self { spacing, knots: parts + 1, shifts: vec![0.0; (parts + 1) * grid.lives.len()] }
    }

    /// Each node's length of life, and its shifts.
    pub fn nodes(&self) -> impl Iterator<Item = (f64, &[f64])> {
        let lives = self.spacing.iter().map(|&(_, step)| step as f64 * (self.knots - 1) as f64);
        lives.zip(self.shifts.chunks(self.knots))
    }

    pub fn corrections(&self) -> Vec<ClockCorrection> {
        let correction = |(&(start, step), shifts): (_, &[f64])| ClockCorrection {
            start,
            step,
            shifts: shifts.iter().map(|shift| shift.round() as i64).collect(),
        };
        self.spacing.iter().zip(self.shifts.chunks(self.knots)).map(correction).collect()
    }

    /// The two knots around a moment, and the share of each.
    fn around(&self, Stamp { node, time }: Stamp) -> [(usize, f64); 2] {
        let (start, step) = self.spacing[node as usize];
        let place = (time.saturating_sub(start) as f64 / step as f64).min((self.knots - 1) as f64);
        let knot = (place as usize).min(self.knots - 2);
        let (at, share) = (node as usize * self.knots + knot, place - knot as f64);
        [(at, 1.0 - share), (at + 1, share)]
    }

    fn shift(&self, stamp: Stamp) -> f64 {
        self.around(stamp).iter().map(|&(at, share)| self.shifts[at] * share).sum()
    }

    /// The corrected time from one moment to the other.
    pub fn between(&self, [from, to]: [Stamp; 2]) -> f64 {
        to.time.wrapping_sub(from.time) as i64 as f64 + self.shift(to) - self.shift(from)
    }

    /// Says that the two moments are one, where they are `gap` apart with all shifts zero.
    fn row(&self, stamps: [Stamp; 2], gap: f64, uncertainty: f64) -> Row {
        let [[a, b], [c, d]] = stamps.map(|stamp| self.around(stamp));
        Row { terms: [(a.0, -a.1), (b.0, -b.1), c, d], gap, uncertainty, kind: Kind::Measured }
    }

    fn add(&mut self, other: &Self) {
        for (at, shift) in self.shifts.iter_mut().enumerate() {
            let (node, knot) = (at / self.knots, at % self.knots);
            let (start, step) = self.spacing[node];
            *shift += other.shift(Stamp { node: node as u32, time: start + step * knot as u64 });
        }
    }

    pub fn resample(&mut self, grid: &Grid) {
        let coarse = std::mem::replace(self, Self::new(grid));
        self.add(&coarse);
    }

    /// A first guess, for clocks that may be off by far more than any message takes.
    pub fn fit_roughly(&mut self, evidence: &Evidence, grid: &Grid) {
        self.improve(evidence, grid, Self::with_parts(grid, 1), DRIFT, f64::INFINITY);
    }

    pub fn fit_lines(&mut self, evidence: &Evidence, grid: &Grid) {
        /// Which messages were waited for depends on the fit, and the fit on them.
        const ROUNDS: usize = 3;
        let (covered, orders) = (covered(evidence, grid), || evidence.orders.iter().map(|o| o.1));
        let needs_messages = orders().any(|order| is_telling(&order, &covered, grid));
        for _ in 0..if needs_messages { ROUNDS } else { 1 } {
            if needs_messages {
                let (change, _) = self.bend(&Vec::from_iter(orders()), Self::with_parts(grid, 1));
                self.add(&change);
            }
            self.improve(evidence, grid, Self::with_parts(grid, 1), DRIFT, RIVALS_NS);
        }
        self.centre();
    }

    /// Messages cannot tell what is common to all clocks. Most are taken to show the right time,
    /// and their mean rate to be right.
    fn centre(&mut self) {
        let has_moved = |shifts: &[f64]| shifts.iter().any(|&shift| shift != 0.0);
        let moved = || self.nodes().filter(|(_, shifts)| has_moved(shifts));
        let rises = moved().map(|(life, shifts)| (life, shifts[self.knots - 1] - shifts[0]));
        let (lives, rises) = rises.fold((0.0, 0.0), |sum, own| (sum.0 + own.0, sum.1 + own.1));
        let (rate, offset) =
            (rises / (lives + rises), median(moved().map(|(_, s)| s[0]).collect()));
        let nodes = self.spacing.iter().zip(self.shifts.chunks_mut(self.knots));
        let mut origin = None;
        for (&(start, step), shifts) in nodes.filter(|(_, shifts)| has_moved(shifts)) {
            for (knot, shift) in (0..).zip(shifts) {
                let time = (start + step * knot) as f64 + *shift;
                *shift -= offset + rate * (time - *origin.get_or_insert(time));
            }
        }
    }

    pub fn fit_wander(&mut self, evidence: &Evidence, grid: &Grid) {
        self.improve(evidence, grid, Self::new(grid), WANDER, RIVALS_NS);
    }

    /// Adds the `change` that fits best, where a rate of `likely` is no surprise. A call may take
    /// several messages and wait for only one, so a node is taken to have waited for those that
    /// are within `rivals_ns` of its quickest.
    fn improve(
        &mut self,
        evidence: &Evidence,
        grid: &Grid,
        mut change: Self,
        likely: f64,
        rivals_ns: f64,
    ) {
        let coincidence = |&(uncertainty, stamps): &(u32, _)| {
            change.row(stamps, self.between(stamps), MIN_UNCERTAINTY_NS.max(uncertainty.into()))
        };
        let mut rows: Vec<_> = evidence.coincidences.iter().map(coincidence).collect();
        let (covered, mut quickest) = (covered(evidence, grid), FxHashMap::default());
        let receiver = |order: &Order| (order.stamps[1].node, grid.part(order.stamps[1]));
        for (_, order) in evidence.orders.iter().filter(|(_, order)| order.is_awaited) {
            let least = quickest.entry(receiver(order)).or_insert(f64::INFINITY);
            *least = least.min(self.between(order.stamps));
        }
        for (_, order) in &evidence.orders {
            let gap = self.between(order.stamps);
            let was_awaited =
                is_telling(order, &covered, grid) && gap <= quickest[&receiver(order)] + rivals_ns;
            // What runs backwards is known to be off by that much at least.
            if was_awaited || (gap < 0.0 && covered.is_empty()) {
                let row = change.row(order.stamps, gap, AWAITED_UNCERTAINTY_NS);
                rows.push(Row { kind: Kind::Delayed, ..row });
            }
        }
        for at in (0..change.shifts.len()).filter(|at| at % change.knots > 0) {
            let uncertainty = likely * change.spacing[at / change.knots].1 as f64;
            let terms = [(at - 1, -1.0), (at, 1.0), (at, 0.0), (at, 0.0)];
            // A line is judged with the drift that it adds to, and wander by itself.
            let own = &self.shifts[at / change.knots * self.knots..][..self.knots];
            let gap = if change.knots == 2 { own[self.knots - 1] - own[0] } else { 0.0 };
            rows.push(Row { terms, gap, uncertainty: uncertainty.max(10.0), kind: Kind::Expected });
        }
        change.shifts = solve(&rows, change.shifts.len());
        self.add(&change);
    }

    /// The greatest difference that it makes between two nodes at one knot.
    pub fn size(&self) -> f64 {
        let spread = |knot| {
            let shifts = || self.shifts[knot..].iter().step_by(self.knots).copied();
            shifts().fold(f64::MIN, f64::max) - shifts().fold(f64::MAX, f64::min)
        };
        (0..self.knots).map(spread).fold(0.0, f64::max)
    }

    /// Tilts the clocks, or else bends them, until all of `orders` hold. False if it gave up.
    pub fn enforce_order(&mut self, orders: &mut Vec<Order>, grid: &Grid) -> bool {
        orders.sort_unstable();
        orders.dedup();
        let changes = [1, grid.parts]
            .into_iter()
            .map(|parts| self.bend(orders, Self::with_parts(grid, parts)));
        let change = changes.into_iter().find(|(_, all_hold)| *all_hold);
        change.map(|(change, _)| self.add(&change)).is_some()
    }

    /// Mends one order after another, each time with the least `change`. Says if all hold then.
    fn bend(&self, orders: &[Order], mut change: Self) -> (Self, bool) {
        const MAX_ROW_VISITS: usize = 50_000_000;
        const LEVEL_ROUNDS: usize = 50;
        let row = |order: &Order| change.row(order.stamps, self.between(order.stamps), 0.0);
        let (rows, shifts): (Vec<_>, _) = (orders.iter().map(row).collect(), &mut change.shifts);
        // Lines are first moved as a whole, or an offset would pass for a drift that no clock has.
        let level = |row: &Row| {
            let terms = [0, 1, 2, 3].map(|at| (row.terms[at].0, if at < 2 { -0.5 } else { 0.5 }));
            Row { terms, ..*row }
        };
        if change.knots == 2 {
            mend(&Vec::from_iter(rows.iter().map(level)), shifts, LEVEL_ROUNDS);
        }
        let all_hold = mend(&rows, shifts, (MAX_ROW_VISITS / (rows.len() + 1)).clamp(50, 2000));
        (change, all_hold)
    }

    /// Whether no clock's rate is changed by more than a clock could be wrong.
    pub fn is_smooth(&self) -> bool {
        const STEEPEST: f64 = 0.05;
        self.spacing.iter().zip(self.shifts.chunks(self.knots)).all(|(&(_, step), shifts)| {
            shifts.windows(2).all(|pair| (pair[1] - pair[0]).abs() <= STEEPEST * step as f64)
        })
    }
}

/// Raises each row that is below zero in turn. Says if none is, within so many rounds.
fn mend(rows: &[Row], shifts: &mut [f64], rounds: usize) -> bool {
    /// Going a little too far ends much sooner.
    const OVERSHOOT: f64 = 1.5;
    (0..rounds).any(|_| {
        let mut all_hold = true;
        for row in rows {
            let lack = MARGIN_NS - row.gap - row.times(shifts);
            if lack > 0.0 {
                let size: f64 = row.terms.iter().map(|(_, factor)| factor * factor).sum();
                row.add_to(shifts, (OVERSHOOT * lack + MARGIN_NS) / size);
                all_hold = false;
            }
        }
        all_hold
    })
}

/// The parts of nodes' lives in which collectives say more than messages can.
fn covered(evidence: &Evidence, grid: &Grid) -> FxHashSet<(u32, u32)> {
    let sharp = evidence
        .coincidences
        .iter()
        .filter(|(uncertainty, _)| f64::from(*uncertainty) < AWAITED_UNCERTAINTY_NS);
    sharp.flat_map(|(_, stamps)| stamps).map(|&stamp| (stamp.node, grid.part(stamp))).collect()
}

fn is_telling(order: &Order, covered: &FxHashSet<(u32, u32)>, grid: &Grid) -> bool {
    order.is_awaited && !order.stamps.iter().all(|&s| covered.contains(&(s.node, grid.part(s))))
}
