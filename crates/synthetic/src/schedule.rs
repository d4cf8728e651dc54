//! When everything happens, by the true time, and what each node's clock shows then.

use std::f64::consts::TAU;

use crate::{ClockErrors, Job};

/// The length of a call that waits for nothing, and of the pause after it.
pub const CALL_NS: u64 = 150;
pub const TASK_NS: u64 = 20_000;
pub const INITIALISED: u64 = 1_000_000;

/// Keeps a clock that is behind from going below zero.
const EPOCH_NS: u64 = 1 << 50;

pub struct Schedule<'a> {
    pub job: &'a Job,
    /// How far ahead each neighbour's rank is. Each is followed by its opposite.
    hops: Vec<u32>,
    /// When each rank begins each step, and when it has ended the last.
    starts: Vec<u64>,
    /// When the last rank ended each step's exchange.
    pub all_exchanged: Vec<u64>,
}

impl<'a> Schedule<'a> {
    pub fn new(job: &'a Job) -> Self {
        let side = f64::from(job.ranks).powf(1.0 / f64::from(job.dimensions)).round() as u32;
        let hops = (0..job.dimensions).map(|dimension| side.pow(dimension) % job.ranks);
        let hops = hops.flat_map(|hop| [hop, job.ranks - hop]).collect();
        let starts = vec![INITIALISED; job.ranks as usize];
        let mut this = Self { job, hops, starts, all_exchanged: Vec::new() };
        let mut ends = Vec::new();
        for step in 0..job.steps {
            ends.clear();
            ends.extend((0..job.ranks).map(|rank| this.exchanged(rank, step) + CALL_NS));
            let last = ends.iter().copied().max().unwrap_or(0);
            for (rank, end) in (0..).zip(&mut ends).filter(|_| this.reduces(step)) {
                *end =
                    last + 3_000 + this.chance(2_000, [rank, step, 0]) + this.stall(rank, step, 8);
            }
            this.all_exchanged.push(last);
            this.starts.extend(&ends);
        }
        this
    }

    /// A number below `bound` that depends only on the seed and the keys.
    fn chance(&self, bound: u64, keys: [u64; 3]) -> u64 {
        let mix = |state: u64, key: &u64| {
            let mixed = (state ^ key).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            mixed ^ mixed >> 29
        };
        ((u128::from(keys.iter().fold(self.job.seed, mix)) * u128::from(bound)) >> 64) as u64
    }

    fn stall(&self, rank: u64, step: u64, call: u64) -> u64 {
        self.chance(2 * self.job.stall_ns, [rank, step, call]).saturating_sub(self.job.stall_ns)
    }

    pub fn reduces(&self, step: u64) -> bool {
        (step + 1).is_multiple_of(self.job.reduce_every)
    }

    pub fn node(&self, rank: u32) -> u32 {
        rank / self.job.ranks_per_node
    }

    pub fn neighbours(&self, rank: u32) -> impl ExactSizeIterator<Item = u32> {
        self.hops.iter().map(move |hop| (rank + hop) % self.job.ranks)
    }

    pub fn start(&self, rank: u32, step: u64) -> u64 {
        self.starts[(step * u64::from(self.job.ranks) + u64::from(rank)) as usize]
    }

    /// When the team begins its tasks, and when it has ended them.
    pub fn team(&self, rank: u32, step: u64) -> (u64, u64) {
        let Job { calls, tasks, threads, .. } = *self.job;
        let begin = self.start(rank, step) + 100 * calls + CALL_NS * (tasks + 1);
        (begin, begin + TASK_NS * tasks.div_ceil(threads.into()))
    }

    pub fn computed(&self, rank: u32, step: u64) -> u64 {
        let Job { work_ns, noise_ns, delay, .. } = *self.job;
        let delay = delay.filter(|&(slow, _)| slow == rank).map_or(0, |(_, ns)| ns);
        self.team(rank, step).1 + work_ns + delay + self.chance(noise_ns, [rank.into(), step, 1])
    }

    /// When a rank begins its n-th call of the exchange: the receives, the sends, then the wait.
    pub fn call(&self, rank: u32, step: u64, nth: usize) -> u64 {
        self.computed(rank, step) + 2 * CALL_NS * nth as u64
    }

    /// When each message to a rank is sent, and when it arrives.
    pub fn incoming(&self, rank: u32, step: u64) -> impl Iterator<Item = (u64, u64)> {
        self.neighbours(rank).enumerate().map(move |(way, from)| {
            let sent = self.call(from, step, self.hops.len() + (way ^ 1));
            let least = if self.node(from) == self.node(rank) { 400 } else { 1_500 };
            (sent, sent + least + self.chance(least, [rank.into(), step, 2 + way as u64]))
        })
    }

    pub fn exchanged(&self, rank: u32, step: u64) -> u64 {
        let waiting = self.call(rank, step, 2 * self.hops.len());
        let arrivals = self.incoming(rank, step).map(|(_, arrives)| arrives);
        arrivals.fold(waiting + CALL_NS, u64::max) + self.stall(rank.into(), step, 9)
    }

    pub fn end(&self) -> u64 {
        (0..self.job.ranks).map(|rank| self.start(rank, self.job.steps)).max().unwrap_or(0)
    }

    pub fn elapsed_s(&self) -> f64 {
        (self.end() - INITIALISED) as f64 / 1e9
    }

    /// Turns the true time into a node's.
    pub fn clock(&self, node: u32) -> impl Fn(u64) -> u64 + use<> {
        let ClockErrors { offset_s, drift_ppm, wander_ppm } = self.job.clock_errors;
        // The first two nodes have the two extremes.
        let share = |of: u64| match node {
            0 | 1 => f64::from(node) * 2.0 - 1.0,
            _ => self.chance(2_001, [node.into(), of, u64::MAX]) as f64 / 1e3 - 1.0,
        };
        let (offset, drift) = (offset_s * 1e9 * share(0), drift_ppm / 1e6 * share(1));
        let pace = 2.5 * TAU / self.start(0, self.job.steps) as f64;
        let swing = wander_ppm / 1e6 * share(2) / pace;
        move |time| {
            let wander = if swing == 0.0 { 0.0 } else { swing * (pace * time as f64).sin() };
            (EPOCH_NS + time).saturating_add_signed((offset + drift * time as f64 + wander) as i64)
        }
    }
}
