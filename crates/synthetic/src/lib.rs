//! Writes traces of any size with known waits, for tests and benchmarks.
//!
//! The program is a stencil code. In each step a rank computes, perhaps with a team of threads that
//! runs tasks; exchanges halos with its neighbours on a torus; and every few steps joins a reduction.

mod rank;
mod schedule;

use std::io;
use std::path::Path;

use rayon::prelude::*;

use crate::schedule::Schedule;

#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub ranks: u32,
    pub ranks_per_node: u32,
    pub steps: u64,
    /// Calls of two nested regions in each step.
    pub calls: u64,
    /// Of the torus, up to 3. A rank has two neighbours in each.
    pub dimensions: u32,
    /// Steps from one reduction to the next, or 0 for none.
    pub reduce_every: u64,
    /// The tasks of each step, and the threads that run them.
    pub tasks: u64,
    pub threads: u32,
    /// The least work of a step, and the most that chance adds.
    pub work_ns: u64,
    pub noise_ns: u64,
    /// Half of all calls that wait end late by up to this, as on a node with too few cores.
    pub stall_ns: u64,
    /// A rank that works longer in every step, and by how much.
    pub delay: Option<(u32, u64)>,
    pub clock_errors: ClockErrors,
    pub seed: u64,
}

/// The most by which a node's clock is wrong, either way.
#[derive(Clone, Copy, Debug, Default)]
pub struct ClockErrors {
    pub offset_s: f64,
    pub drift_ppm: f64,
    /// The drift itself swings by this much, a few times in the run.
    pub wander_ppm: f64,
}

/// What really happened, by the true time.
#[derive(Debug)]
pub struct Truth {
    pub events: u64,
    /// From the end of `MPI_Init` to the last `MPI_Finalize`.
    pub elapsed_s: f64,
    /// By rank.
    pub waits: Vec<Waits>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Waits {
    pub late_sender_s: f64,
    pub reduction_s: f64,
}

impl Job {
    /// A ring on one node, with nothing but MPI calls.
    pub const RING: Self = Self {
        ranks: 4,
        ranks_per_node: u32::MAX,
        steps: 100,
        calls: 0,
        dimensions: 1,
        reduce_every: 1,
        tasks: 0,
        threads: 1,
        work_ns: 500_000,
        noise_ns: 200_000,
        stall_ns: 0,
        delay: None,
        clock_errors: ClockErrors { offset_s: 0.0, drift_ppm: 0.0, wander_ppm: 0.0 },
        seed: 1,
    };

    /// With as many steps as give about this many events.
    pub const fn with_events(self, events: u64) -> Self {
        let team = if self.tasks > 0 { 3 + 5 * (self.threads as u64 + self.tasks) } else { 0 };
        let step = 7 + 4 * self.calls + 24 * self.dimensions as u64 + team;
        Self { steps: events.div_ceil(step * self.ranks as u64), ..self }
    }

    pub fn write(&self, trace: &Path) -> io::Result<Truth> {
        let schedule = Schedule::new(self);
        let ranks = (0..self.ranks).into_par_iter().map(|rank| rank::write(trace, &schedule, rank));
        let (events, waits): (Vec<u64>, _) = ranks.collect::<io::Result<_>>()?;
        Ok(Truth { events: events.iter().sum(), elapsed_s: schedule.elapsed_s(), waits })
    }
}
