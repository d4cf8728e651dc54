//! How much of each column of a band is work, MPI, the runtime and waiting.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::track::{Piece, Track};

/// A share is one character: `ZERO` plus up to `STEPS`. None of them needs escaping in JSON.
const ZERO: u8 = b'(';
const STEPS: f64 = 50.0;

/// The letters from `a` on stand for that many more columns like the last.
const LONGEST_RUN: u8 = 26;

/// The shares of work, MPI, the runtime and waiting, each out of `CELL_STEPS`.
pub type Cell = [u8; 4];
const CELL_STEPS: f64 = 250.0;

/// The classes of regions, and then those of waits.
const KINDS: usize = 6;
const WAITS: usize = 3;

/// As in the report, a helper is idle, and so is a host while it waits for the other threads.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub enum Duty {
    #[default]
    Full,
    Host,
    Helper,
}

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

    /// From `time` on, the shares of three kinds are greater by `change`.
    #[inline(always)]
    fn step(&mut self, time: u64, first_kind: usize, change: [f64; 3]) {
        let x = (time - self.start) as i64 as f64 * self.columns_per_ns;
        let column = x as i32;
        let late = x - f64::from(column);
        for (steps, part) in self.steps[column as usize..][..2].iter_mut().zip([1.0 - late, late]) {
            (0..3).for_each(|class| steps[first_kind + class] += part * change[class]);
        }
    }

    pub fn add(&mut self, time: Range<u64>, piece: Piece) {
        self.step(time.start, 0, shares(piece));
        self.step(time.end, 0, shares(piece).map(|share| -share));
    }

    pub fn add_regions(&mut self, track: &Track, duty: Duty, time: &Range<u64>, grain: u64) {
        match duty {
            Duty::Full => self.add_track::<0, 3>(track, time, grain),
            Duty::Host => self.add_track::<0, 2>(track, time, grain),
            Duty::Helper => {}
        }
    }

    pub fn add_waits(&mut self, track: &Track, time: &Range<u64>, grain: u64) {
        self.add_track::<WAITS, 3>(track, time, grain);
    }

    /// A track has no gaps, so each piece costs one step, or none if it is like the last. Only the
    /// first `CLASSES` count.
    fn add_track<const FIRST: usize, const CLASSES: usize>(
        &mut self,
        track: &Track,
        time: &Range<u64>,
        grain: u64,
    ) {
        let (mut last, mut last_class, mut until) = ([0.0; 3], None, time.start);
        track.visit(time, grain, &mut |start, end, piece| {
            let class = if let Piece::One(key) = piece { Some(key.class()) } else { None };
            if class.is_none() || class != last_class {
                let mut next = shares(piece);
                next[CLASSES..].fill(0.0);
                self.step(start, FIRST, std::array::from_fn(|at| next[at] - last[at]));
                (last, last_class) = (next, class);
            }
            until = end;
        });
        self.step(until, FIRST, last.map(|share| -share));
    }

    /// Each sum of cells holds from its time until the next.
    pub fn add_cells(&mut self, sums: impl Iterator<Item = (u64, [u32; 4])>) {
        let mut last = [0; 4];
        for (time, sum) in sums {
            let [work, mpi, runtime, waiting] = std::array::from_fn(|at| {
                (f64::from(sum[at]) - f64::from(last[at])) * (1.0 / CELL_STEPS)
            });
            self.step(time, 0, [work, mpi + waiting, runtime]);
            self.step(time, WAITS, [0.0, waiting, 0.0]);
            last = sum;
        }
    }

    pub fn merge(mut self, other: Self) -> Self {
        let pairs = self.steps.as_flattened_mut().iter_mut().zip(other.steps.as_flattened());
        pairs.for_each(|(own, other)| *own += other);
        self
    }

    /// Each column's mean shares of work, MPI, the runtime and waiting, out of `whole`.
    fn columns(&self, rows: usize, whole: f64) -> impl Iterator<Item = [u8; 4]> {
        let (scale, mut sums) = (whole / rows.max(1) as f64, [0.0; KINDS]);
        self.steps[..self.steps.len() - 2].iter().map(move |step| {
            sums.iter_mut().zip(step).for_each(|(sum, step)| *sum += step * scale);
            let [work, mpi, runtime, _, in_mpi, in_runtime] = sums;
            let (mpi, runtime) = ((mpi - in_mpi).max(0.0), (runtime - in_runtime).max(0.0));
            let waiting = in_mpi + in_runtime;
            let work = work.min(whole - mpi - runtime - waiting);
            [work, mpi, runtime, waiting].map(|share| (share.min(whole) + 0.5) as u8)
        })
    }

    /// Of a single row.
    pub fn cells(&self) -> impl Iterator<Item = Cell> {
        self.columns(1, CELL_STEPS)
    }

    /// Four characters a column, or one for a run of them.
    pub fn encode(&self, rows: usize) -> String {
        let (mut text, mut last) = (Vec::with_capacity(4 * self.steps.len()), None);
        for column in self.columns(rows, STEPS) {
            match text.last_mut() {
                _ if last.replace(column) != Some(column) => text.extend(column.map(|s| ZERO + s)),
                Some(run) if (b'a'..b'a' + LONGEST_RUN - 1).contains(run) => *run += 1,
                _ => text.push(b'a'),
            }
        }
        String::from_utf8(text).expect("the characters are ASCII")
    }
}

#[inline(always)]
fn shares(piece: Piece) -> [f64; 3] {
    const WHOLLY: [[f64; 3]; 4] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [0.0; 3]];
    match piece {
        Piece::One(key) => WHOLLY[key.class()],
        Piece::Many(node) => node.shares(),
    }
}
