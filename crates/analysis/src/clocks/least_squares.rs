//! Sparse least squares that a few wild rows cannot sway.

/// Says that `gap` plus a weighted sum of unknowns is zero, to within about `uncertainty`.
pub(super) struct Row {
    pub terms: [(usize, f64); 4],
    pub gap: f64,
    pub uncertainty: f64,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Expected,
    /// It may be wild, so if it is off by more than its uncertainty it pulls no harder.
    Measured,
    /// As `Measured`, but it is often too great and never too small.
    Delayed,
}

impl Row {
    #[inline]
    pub fn times(&self, unknowns: &[f64]) -> f64 {
        self.terms.iter().map(|&(at, factor)| unknowns[at] * factor).sum()
    }

    #[inline]
    pub fn add_to(&self, sums: &mut [f64], amount: f64) {
        self.terms.iter().for_each(|&(at, factor)| sums[at] += amount * factor);
    }
}

/// Starts from zero, which the unknowns keep as far as the rows leave them free.
pub(super) fn solve(rows: &[Row], unknowns: usize) -> Vec<f64> {
    const MAX_ROUNDS: usize = 30;
    /// In nanoseconds.
    const SETTLED: f64 = 20.0;
    /// The weight of a delayed row that is too great.
    const LATE_SHARE: f64 = 0.05;
    let mut solution = vec![0.0; unknowns];
    for round in 0..MAX_ROUNDS {
        let errors: Vec<_> = rows.iter().map(|row| row.gap + row.times(&solution)).collect();
        // No measurement is surer than the usual one has turned out to be.
        let usual = [Kind::Measured, Kind::Delayed].map(|kind| {
            let errors = rows.iter().zip(&errors).filter(|(row, _)| row.kind == kind);
            median(errors.map(|(_, error)| error.abs()).collect())
        });
        let weigh = |(row, &error): (&Row, &f64)| {
            let (usual, share) = match row.kind {
                _ if round == 0 => return row.uncertainty.powi(-2),
                Kind::Expected => return row.uncertainty.powi(-2),
                Kind::Measured => (usual[0], 1.0),
                Kind::Delayed => (usual[1], if error > row.uncertainty { LATE_SHARE } else { 1.0 }),
            };
            let uncertainty = row.uncertainty.max(usual);
            share / (uncertainty * uncertainty.max(error.abs()))
        };
        let weights: Vec<_> = rows.iter().zip(&errors).map(weigh).collect();
        let step = conjugate_gradients(rows, &weights, &errors, unknowns);
        solution.iter_mut().zip(&step).for_each(|(value, step)| *value += step);
        if round > 0 && step.iter().all(|step| step.abs() < SETTLED) {
            break;
        }
    }
    solution
}

/// The step that leaves the least weighted square error.
fn conjugate_gradients(rows: &[Row], weights: &[f64], errors: &[f64], unknowns: usize) -> Vec<f64> {
    /// Keeps the step from running off along directions that no row minds.
    const DAMPING: f64 = 1e-9;
    const MAX_ROW_VISITS: usize = 20_000_000;
    let [mut step, mut residual, mut diagonal, mut direction] =
        [(); 4].map(|()| vec![0.0; unknowns]);
    for ((row, weight), error) in rows.iter().zip(weights).zip(errors) {
        row.add_to(&mut residual, -weight * error);
        row.terms.iter().for_each(|&(at, factor)| diagonal[at] += weight * factor * factor);
    }
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let (mut first, mut last) = (None, f64::INFINITY);
    for _ in 0..(MAX_ROW_VISITS / (rows.len() + 1)).clamp(50, 5000) {
        let scale = |(residual, &own): (&f64, &f64)| if own > 0.0 { residual / own } else { 0.0 };
        let scaled: Vec<_> = residual.iter().zip(&diagonal).map(scale).collect();
        let size = dot(&residual, &scaled);
        if size <= 1e-12 * *first.get_or_insert(size) {
            break;
        }
        direction.iter_mut().zip(scaled).for_each(|(old, new)| *old = new + size / last * *old);
        let mut image: Vec<_> =
            direction.iter().zip(&diagonal).map(|(a, b)| DAMPING * a * b).collect();
        for (row, weight) in rows.iter().zip(weights) {
            row.add_to(&mut image, weight * row.times(&direction));
        }
        let length = size / dot(&direction, &image);
        step.iter_mut().zip(&direction).for_each(|(step, along)| *step += length * along);
        residual.iter_mut().zip(&image).for_each(|(rest, gained)| *rest -= length * gained);
        last = size;
    }
    step
}

/// Zero if there are none.
pub(super) fn median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    if values.is_empty() { 0.0 } else { *values.select_nth_unstable_by(middle, f64::total_cmp).1 }
}
