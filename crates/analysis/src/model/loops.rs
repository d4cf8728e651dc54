//! A loop of the program, and where its steps lie.

use std::ops::Range;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Loop {
    /// The call or region that marks each step.
    pub region: u32,
    /// All that it has, whichever `rows` are of.
    pub steps: u64,
    pub rows: Rows,
    /// By member, the times between the rows and at both ends.
    pub cuts: Vec<Vec<u64>>,
    /// The member whose times stand for all.
    pub leader: usize,
    /// Whether most ranks go through its steps. If not, it is one rank's own, as a master's is.
    pub is_shared: bool,
}

impl Loop {
    /// Members without `cuts` of their own get the leader's. `peers` is how many ran at the time.
    pub fn new(
        region: u32,
        steps: u64,
        rows: Rows,
        cuts: Vec<Option<Vec<u64>>>,
        leader: usize,
        peers: usize,
    ) -> Option<Self> {
        let leading = cuts.get(leader)?.clone()?;
        let following = cuts.iter().flatten().count();
        let is_shared = 2 * following >= peers && following >= peers.min(2);
        let cuts = cuts.into_iter().map(|own| own.unwrap_or_else(|| leading.clone())).collect();
        Some(Self { region, steps, rows, cuts, leader, is_shared })
    }

    pub fn times(&self) -> &[u64] {
        &self.cuts[self.leader]
    }

    pub fn time(&self) -> Range<u64> {
        self.times()[0]..self.times()[self.rows.len()]
    }
}

/// Which steps get a row of figures. Of a great many, several share one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Rows {
    /// Counted from 0.
    pub steps: Range<u64>,
    pub stride: u64,
}

impl Rows {
    pub fn new(steps: Range<u64>, units: usize) -> Self {
        const MAX_ROWS: usize = 1 << 15;
        const MAX_CELLS: usize = 1 << 22;
        let most = (MAX_CELLS / units.max(1)).clamp(16, MAX_ROWS);
        Self { stride: (steps.end - steps.start).div_ceil(most as u64).max(1), steps }
    }

    pub fn len(&self) -> usize {
        (self.steps.end - self.steps.start).div_ceil(self.stride) as usize
    }

    /// Whether a row begins or ends after so many steps.
    pub fn is_cut(&self, done: u64) -> bool {
        done == self.steps.end
            || self.steps.contains(&done) && (done - self.steps.start).is_multiple_of(self.stride)
    }

    /// The rows that have any of some steps.
    pub fn holding(&self, steps: &Range<u64>) -> Range<usize> {
        let [start, end] = [steps.start, steps.end]
            .map(|step| step.clamp(self.steps.start, self.steps.end) - self.steps.start);
        (start / self.stride) as usize..end.div_ceil(self.stride) as usize
    }

    /// The steps of a row.
    pub fn of(&self, row: usize) -> Range<u64> {
        let first = self.steps.start + row as u64 * self.stride;
        first..(first + self.stride).min(self.steps.end)
    }
}
