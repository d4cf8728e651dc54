//! How much of each column of a band is work, MPI, the runtime and waiting.

use std::ops::Range;

use crate::index::track::{Class, Piece};

/// A share is one character: `ZERO` plus up to `STEPS`. None of them needs escaping in JSON.
const ZERO: u8 = b'(';
const STEPS: f64 = 50.0;

/// Work, MPI, the runtime, and the waiting within the last two.
const KINDS: usize = 5;

pub struct States {
    start: u64,
    columns_per_ns: f64,
    /// The change from each column to the next, so that a piece of any length costs the same.
    steps: Vec<[f64; KINDS]>,
}

impl States {
    pub fn new(window: &Range<u64>, columns: usize) -> Self {
        let columns_per_ns = columns as f64 / (window.end - window.start) as f64;
        Self { start: window.start, columns_per_ns, steps: vec![[0.0; KINDS]; columns + 2] }
    }

    #[inline(always)]
    fn spread(&mut self, start: u64, end: u64, kind: usize, share: f64) {
        for (time, share) in [(start, share), (end, -share)] {
            let x = (time - self.start) as i64 as f64 * self.columns_per_ns;
            let column = x as i32;
            let late = share * (x - f64::from(column));
            self.steps[column as usize][kind] += share - late;
            self.steps[column as usize + 1][kind] += late;
        }
    }

    /// Adds the classes from `first` on, each `shift` kinds further.
    #[inline(always)]
    fn add_classes(&mut self, start: u64, end: u64, piece: Piece, first: usize, shift: usize) {
        match piece {
            Piece::One(key) if key.class() == Class::Nothing as usize => {}
            Piece::One(key) => self.spread(start, end, key.class() + shift, 1.0),
            Piece::Many(node) => {
                for (class, share) in node.shares().into_iter().enumerate().skip(first) {
                    if share > 0.0 {
                        self.spread(start, end, class + shift, share);
                    }
                }
            }
        }
    }

    #[inline(always)]
    pub fn add(&mut self, start: u64, end: u64, piece: Piece) {
        self.add_classes(start, end, piece, 0, 0);
    }

    #[inline(always)]
    pub fn wait(&mut self, start: u64, end: u64, piece: Piece) {
        self.add_classes(start, end, piece, 1, 2);
    }

    pub fn merge(mut self, other: Self) -> Self {
        let pairs = self.steps.as_flattened_mut().iter_mut().zip(other.steps.as_flattened());
        pairs.for_each(|(own, other)| *own += other);
        self
    }

    /// Four characters a column: the mean shares of work, MPI, the runtime and waiting.
    pub fn encode(&self, rows: usize) -> String {
        let (mut text, mut sums) = (Vec::with_capacity(4 * self.steps.len()), [0.0; KINDS]);
        let scale = STEPS / rows.max(1) as f64;
        for step in &self.steps[..self.steps.len() - 2] {
            sums.iter_mut().zip(step).for_each(|(sum, step)| *sum += step * scale);
            let [work, mpi, runtime, in_mpi, in_runtime] = sums;
            let (mpi, runtime) = ((mpi - in_mpi).max(0.0), (runtime - in_runtime).max(0.0));
            let waiting = in_mpi + in_runtime;
            let work = work.min(STEPS - mpi - runtime - waiting);
            text.extend([work, mpi, runtime, waiting].map(|s| ZERO + (s.min(STEPS) + 0.5) as u8));
        }
        String::from_utf8(text).expect("the characters are ASCII")
    }
}
