//! How much of a thread's work was spent off the processor.
//!
//! Between two readings of its CPU time, the time that is missing is exact. It fell into work at
//! least as far as library calls cannot hold it, and at most entirely. Within those bounds, the
//! share of the samples that fell into work decides.

use rustc_hash::FxHashMap;

use crate::model::scope::ScopeCursor;

#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub time: u64,
    pub cpu_ns: u64,
    pub work_ns: u64,
}

/// Of intervals that end in a sample.
#[derive(Default)]
struct Sampled {
    least: f64,
    most: f64,
    work: f64,
    /// The CPU time and number of those whose sample is in work, and the number of the others.
    cpu_in_work: f64,
    counts: [f64; 2],
}

/// The time for which the thread was ready to run but had no core, which is read less often.
#[derive(Default)]
struct Queue {
    last: u64,
    /// The time off the processor since, and about how much of that was in work.
    missing_ns: u64,
    in_work: f64,
    /// The sum of `in_work` over all readings, and the part of that in the queue.
    weight: f64,
    queued: f64,
}

#[derive(Default)]
pub(super) struct Account {
    last: Option<Reading>,
    /// Whether a sample has come since, with its spot if that is work.
    sample: Option<Option<u32>>,
    sampled: Sampled,
    certain: f64,
    /// That outside the window, and all time off the processor within it, in work or not.
    outside: f64,
    pub missing_ns: f64,
    /// The part of the last interval that was surely work off the processor.
    pub latest_ns: u64,
    /// Over the thread's whole life.
    pub cpu_ns: u64,
    queue: Queue,
    pub cpu_by_spot: FxHashMap<u32, f64>,
}

impl Account {
    pub fn note_sample(&mut self, work_spot: Option<u32>) {
        self.sample = Some(work_spot);
    }

    pub fn note_gap(&mut self) {
        self.last = None;
    }

    pub fn note_queue(&mut self, ns: u64) {
        let queue = &mut self.queue;
        let since = ns.saturating_sub(std::mem::replace(&mut queue.last, ns));
        queue.weight += queue.in_work;
        queue.queued += queue.in_work * (since as f64 / queue.missing_ns.max(1) as f64).min(1.0);
        (queue.missing_ns, queue.in_work) = (0, 0.0);
    }

    /// Returns the CPU time since the last reading, as far as it lies in `whole`.
    pub fn note(&mut self, now: Reading, window: &mut ScopeCursor, whole: &mut ScopeCursor) -> f64 {
        let (sample, last) = (self.sample.take(), self.last.replace(now));
        self.latest_ns = 0;
        let Some(last) = last.filter(|last| last.time < now.time) else { return 0.0 };
        let (length, cpu) = (now.time - last.time, now.cpu_ns.saturating_sub(last.cpu_ns));
        let (missing, work) =
            (length.saturating_sub(cpu), now.work_ns.saturating_sub(last.work_ns));
        self.cpu_ns += cpu;

        // What lies outside the window is taken to be MPI's start or end, before it is work.
        let inside = window.overlap(last.time, now.time);
        let share = if work > 0 { inside.min(work) as f64 / work as f64 } else { 0.0 };
        self.queue.missing_ns += missing;
        self.queue.in_work += share * missing as f64 * (work as f64 / length as f64).min(1.0);
        self.latest_ns = missing.saturating_sub(length.saturating_sub(work));
        let (least, counted) = (share * self.latest_ns as f64, whole.overlap(last.time, now.time));
        let outside = counted.saturating_sub(inside) as f64 / length as f64;
        self.outside += self.latest_ns as f64 * outside.min(1.0 - share);
        self.missing_ns += missing as f64 * inside as f64 / length as f64;
        match sample.filter(|_| inside > 0) {
            Some(spot) => {
                let sampled = &mut self.sampled;
                sampled.least += least;
                sampled.most += share * missing.min(work) as f64;
                sampled.work += share * work as f64;
                sampled.counts[usize::from(spot.is_none())] += 1.0;
                if let Some(spot) = spot {
                    sampled.cpu_in_work += share * cpu as f64;
                    *self.cpu_by_spot.entry(spot).or_default() += share * cpu as f64;
                }
            }
            None => self.certain += least,
        }
        cpu as f64 * counted as f64 / length as f64
    }

    pub fn off_cpu_ns(&self, in_window: bool) -> f64 {
        if !in_window {
            return self.outside;
        }
        let Sampled { least, most, work, cpu_in_work, counts: [hits, misses] } = self.sampled;
        // Two standard deviations of the samples' error are given to the program.
        let period = self.cpu_ns as f64 / (hits + misses).max(1.0);
        let uncertainty = 2.0 * period * ((hits + 1.0) * misses / (hits + misses + 1.0)).sqrt();
        self.certain + (work - cpu_in_work - uncertainty).min(most).max(least)
    }

    /// The share of its work's time off the processor for which the thread was ready to run.
    /// Sleeping in a library, as in `MPI_Init`, has no part in it.
    pub fn queued_share(&self) -> f64 {
        let Queue { weight, queued, .. } = self.queue;
        if weight > 0.0 { queued / weight } else { 0.0 }
    }
}
