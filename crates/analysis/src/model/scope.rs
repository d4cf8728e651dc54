//! The times that count for a report.

use std::ops::Range;
use std::sync::Arc;

use macro_rules_attribute::macro_rules_derive;
use serde::{Deserialize, Serialize};

use crate::spool::{Reader, Record, Spool, derive_lanes};

#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy, Debug)]
pub(crate) struct Interval {
    pub start: u64,
    pub end: u64,
}

impl Record for Interval {
    fn key(&self) -> u64 {
        self.start
    }
}

/// The disjoint intervals that count for one process, in order.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Scope(pub Arc<Spool<Interval>>);

impl Scope {
    /// From the start of the first interval to the end of the last.
    pub fn extent(&self) -> Option<Range<u64>> {
        let mut reader = self.0.reader();
        Some(reader.try_get(0)?.start..reader.get(self.0.len() - 1).end)
    }

    pub fn ns_within(&self, window: &Range<u64>) -> u64 {
        self.cursor(window).overlap(window.start, window.end)
    }

    pub fn cursor(&self, window: &Range<u64>) -> ScopeCursor<'_> {
        let (intervals, window) = (self.0.reader(), window.clone());
        let mut cursor = ScopeCursor { intervals, next: 0, current: 0..0, window };
        cursor.advance();
        cursor
    }
}

/// Walks forwards through a scope, clipped to a window.
pub(crate) struct ScopeCursor<'a> {
    intervals: Reader<'a, Interval>,
    next: usize,
    current: Range<u64>,
    window: Range<u64>,
}

impl ScopeCursor<'_> {
    fn advance(&mut self) {
        let clip = |time: u64| time.max(self.window.start).min(self.window.end);
        self.current = match self.intervals.try_get(self.next) {
            Some(interval) => clip(interval.start)..clip(interval.end),
            None => u64::MAX..u64::MAX,
        };
        self.next += 1;
    }

    /// Goes on to the next interval, or to the last that begins by `time` if that is later. A short-lived
    /// thread would otherwise pass all of its process's.
    fn advance_to(&mut self, time: u64) {
        self.advance();
        if self.current.end < time && self.current.start < u64::MAX {
            self.next = self.next.max(self.intervals.first_above(time).saturating_sub(1));
            self.advance();
        }
    }

    /// Whether `time` counts, and when that next changes.
    pub fn at(&mut self, time: u64) -> (bool, u64) {
        while self.current.end <= time && self.current.start < u64::MAX {
            self.advance_to(time);
        }
        if time < self.current.start {
            (false, self.current.start)
        } else {
            (true, self.current.end)
        }
    }

    /// Visits the parts of a stretch that count. Stretches must come in order.
    #[inline]
    pub fn visit(&mut self, start: u64, end: u64, mut visit: impl FnMut(u64, u64)) {
        while self.current.start < end {
            let (from, to) = (start.max(self.current.start), end.min(self.current.end));
            if from < to {
                visit(from, to);
            }
            if self.current.end >= end {
                break;
            }
            self.advance_to(start);
        }
    }

    /// All of a stretch from `start` counts if it ends before this.
    #[inline(always)]
    pub fn whole_until(&self, start: u64) -> u64 {
        if self.current.start <= start { self.current.end } else { 0 }
    }

    /// How much of a stretch counts.
    #[inline(always)]
    pub fn overlap(&mut self, start: u64, end: u64) -> u64 {
        if self.current.start <= start && end <= self.current.end {
            return end.saturating_sub(start);
        }
        self.overlap_in_parts(start, end)
    }

    #[inline(never)]
    fn overlap_in_parts(&mut self, start: u64, end: u64) -> u64 {
        let mut total = 0;
        self.visit(start, end, |from, to| total += to - from);
        total
    }
}

/// The length of the time that any of the intervals covers.
pub(crate) fn covered(intervals: &mut [Range<u64>]) -> u64 {
    intervals.sort_unstable_by_key(|interval| interval.start);
    let mut reached = 0;
    let fresh = |own: &Range<u64>| {
        let from = own.start.max(reached);
        reached = own.end.max(reached);
        own.end.saturating_sub(from)
    };
    intervals.iter().map(fresh).sum()
}
