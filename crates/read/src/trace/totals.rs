//! A trace whose processes ran short of room has events up to some moment, and totals after it.
//!
//! Totals have made-up times. So such a trace is read in one of two ways: whole, when only sums and
//! the last state are true, or without its totals, as if recording had stopped where they begin.

use weft_format::Keep;
use weft_format::chunk::TOTALS;

use crate::{Stream, Trace};

impl Stream {
    /// Where its first chunk of totals is, or its length.
    fn first_totals(&self) -> usize {
        let is_totals = |chunk: &crate::index::Chunk| chunk.header.flags & TOTALS != 0;
        self.chunks.iter().position(is_totals).unwrap_or(self.chunks.len())
    }

    /// The time up to which it has totals, and after which its events are true again.
    pub fn totals_until(&self) -> Option<u64> {
        let last = self.chunks.iter().rfind(|chunk| chunk.header.flags & TOTALS != 0)?;
        Some(self.time(last.header.end))
    }
}

impl Trace {
    /// When the first process went on in totals. All have their events up to then.
    pub fn totals_from(&self) -> Option<u64> {
        self.processes.iter().filter_map(|process| process.bounds.totals_from()).min()
    }

    /// Whether it is read with totals. The order and times of its events are then made up, and only
    /// their sums are true.
    pub fn is_profile(&self) -> bool {
        self.processes.iter().any(|process| process.bounds.keep == Keep::Totals)
            || (!self.hides_totals && self.totals_from().is_some())
    }

    /// Whether its totals take up all that its events leave off. Those of ovni have none.
    pub fn has_whole_totals(&self) -> bool {
        !self.processes.iter().any(|process| process.bounds.lacks_ovni())
    }

    /// Leaves out the totals that follow its events, unless that leaves nothing.
    pub fn hide_totals(&mut self) {
        if self.hides_totals || self.totals_from().is_none_or(|from| from == 0) {
            return;
        }
        self.amend_bounds(|trace| {
            trace.hides_totals = true;
            for stream in trace.processes.iter_mut().flat_map(|process| &mut process.streams) {
                stream.hidden = stream.chunks.split_off(stream.first_totals());
            }
        });
    }

    /// Undoes `hide_totals`. A trace opens with its totals shown.
    pub fn show_totals(&mut self) {
        self.amend_bounds(|trace| {
            trace.hides_totals = false;
            for stream in trace.processes.iter_mut().flat_map(|process| &mut process.streams) {
                stream.chunks.append(&mut stream.hidden);
            }
        });
    }
}
