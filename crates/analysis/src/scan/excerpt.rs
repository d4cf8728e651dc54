//! Scans a part of a thread, given what a scan of all of it has found.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::observed::SampleContext;
use super::{Notes, Scanned, Scanner};
use crate::model::context::Context;
use crate::spool::Writer;

/// How to pick up a thread for a cell.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Restart {
    /// Of the last event before the cell that is in no polling loop.
    pub time: u64,
    /// The region of the last step until then.
    pub last_site: u32,
}

#[derive(Clone, Copy)]
pub(crate) enum Extent<'a> {
    Whole,
    Nothing,
    /// From the start of a cell, until a time.
    Part {
        whole: &'a Scanned,
        cell: u32,
        until: u64,
    },
}

impl Scanner<'_, '_, '_> {
    /// Notes a restart for each cell that begins by `time`.
    pub(super) fn pass_cells(&mut self, time: u64) {
        let cells = &self.context.cells;
        let passed = cells.count().min(cells.of(time) as usize + 1).max(self.restarts.len());
        self.restarts
            .resize(passed, Restart { time: self.now, last_site: self.timeline.last_site });
    }

    /// When `pass_cells` is next due.
    pub(super) fn next_cell(&self) -> u64 {
        let (cells, next) = (&self.context.cells, self.restarts.len());
        if next < cells.count() { cells.start(next as u32) } else { u64::MAX }
    }
}

impl Scanned {
    /// Of a part that is exact `within` a time: takes over all that is about the whole run.
    pub fn complete_from(&mut self, whole: Self, context: &Context, within: &Range<u64>) {
        let mut contexts = Writer::new(&context.store);
        for (own, known) in self.sample_contexts.iter().zip(whole.sample_contexts.iter()) {
            let spot = if within.contains(&own.time) { own.spot } else { known.spot };
            contexts.push(SampleContext { spot, ..known });
        }
        self.sample_contexts = contexts.finish().into();

        let Notes { counters, files, own_calls, mut annotations, .. } =
            std::mem::take(&mut self.notes);
        for &region in whole.notes.annotations.untimed_calls.keys() {
            annotations.untimed_calls.entry(region).or_default();
        }
        self.notes = Notes { counters, files, own_calls, annotations, ..whole.notes };
    }
}
