//! How much of each column of a band is work, MPI, the runtime and waiting.

use std::ops::Range;

use crate::index::track::{Piece, Track};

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

    /// Adds a stretch of time of one class or a mix, with each class `shift` kinds further.
    #[inline(always)]
    fn add_piece(&mut self, start: u64, end: u64, piece: Piece, shift: usize) {
        let shares = match piece {
            Piece::One(key) => std::array::from_fn(|class| f64::from(class == key.class())),
            Piece::Many(node) => node.shares(),
        };
        self.add_shares(start, end, shares, shift);
    }

    #[inline(always)]
    fn add_shares(&mut self, start: u64, end: u64, shares: [f64; 3], shift: usize) {
        for (class, share) in shares.into_iter().enumerate().filter(|&(_, share)| share > 0.0) {
            self.spread(start, end, class + shift, share);
        }
    }

    pub fn add(&mut self, time: Range<u64>, piece: Piece) {
        self.add_piece(time.start, time.end, piece, 0);
    }

    pub fn add_regions(&mut self, track: &Track, time: &Range<u64>, grain: u64) {
        self.add_track(track, time, grain, 0);
    }

    pub fn add_waits(&mut self, track: &Track, time: &Range<u64>, grain: u64) {
        self.add_track(track, time, grain, 2);
    }

    /// Slices that follow each other within a column's width are spread together.
    fn add_track(&mut self, track: &Track, time: &Range<u64>, grain: u64, shift: usize) {
        let column_ns = (1.0 / self.columns_per_ns) as u64;
        let (mut run, mut ns) = (time.start..time.start, [0; 4]);
        let end_run = |states: &mut Self, run: &Range<u64>, ns: [u64; 4]| {
            if run.start < run.end {
                let scale = 1.0 / (run.end - run.start) as f64;
                states.add_shares(
                    run.start,
                    run.end,
                    [0, 1, 2].map(|c| ns[c] as f64 * scale),
                    shift,
                );
            }
        };
        track.visit(time, grain, &mut |start, end, piece| match piece {
            Piece::One(key) if end - run.start <= column_ns => {
                (run.end, ns[key.class()]) = (end, ns[key.class()] + end - start);
            }
            _ => {
                end_run(self, &run, std::mem::take(&mut ns));
                self.add_piece(start, end, piece, shift);
                run = end..end;
            }
        });
        end_run(self, &run, ns);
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
