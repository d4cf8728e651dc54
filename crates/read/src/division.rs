//! Which processes each worker reads: a range of them, with about as many bytes as the others'.

use std::ops::Range;

pub struct Division {
    /// The first process of each worker, and then the number of processes.
    starts: Vec<usize>,
    /// 1 if the first worker reads none, and else 0.
    spared: usize,
}

impl Division {
    /// Takes the size of each process's events, in order of rank.
    pub(crate) fn new(event_bytes: &[u64], workers: usize) -> Self {
        /// A process without events is as much work as this many bytes of them.
        const MIN_BYTES: u64 = 1000;
        let weights = || event_bytes.iter().map(|bytes| bytes + MIN_BYTES);
        let total = weights().sum::<u64>();
        // The first has the tables of all ranks. If those are large, it reads none itself.
        let spared = usize::from(workers >= 4 && event_bytes.len() >= 128 * workers);
        let (mut starts, mut before) = (vec![0; 1 + spared], 0);
        for (process, weight) in weights().enumerate() {
            let share =
                u128::from(before + weight / 2) * (workers - spared) as u128 / u128::from(total);
            starts.resize(spared + share as usize + 1, process);
            before += weight;
        }
        starts.resize(workers + 1, event_bytes.len());
        Self { starts, spared }
    }

    /// Indexes into `Trace::processes`.
    pub fn processes(&self, worker: usize) -> Range<usize> {
        self.starts[worker]..self.starts[worker + 1]
    }

    pub fn worker(&self, process: usize) -> usize {
        self.starts.partition_point(|&start| start <= process) - 1
    }

    /// The worker for the `nth` of the things that belong to no process. A first worker that reads
    /// no process gets none of them either.
    pub fn deal(&self, nth: usize) -> usize {
        self.spared + nth % (self.starts.len() - 1 - self.spared)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_worker_is_spared_only_among_many_ranks() {
        let shares = |ranks: usize| {
            let division = Division::new(&vec![5000; ranks], 4);
            ([0, 1, 2, 3].map(|at| division.processes(at)), [0, 1, 2, 3].map(|n| division.deal(n)))
        };
        assert_eq!(shares(8), ([0..2, 2..4, 4..6, 6..8], [0, 1, 2, 3]));
        assert_eq!(shares(600), ([0..0, 0..200, 200..400, 400..600], [1, 2, 3, 1]));
    }
}
