//! How the workers share a trace, and pass each other what they find.

use std::ops::{Deref, Index, Range};
use std::sync::Arc;

use weft_read::{Portable, Process, Trace, Workers};

use crate::Error;
use crate::spool::Store;

/// The calls that all workers must make together, in the same order. A function makes them only if
/// it takes this. The values may hold spools.
pub(crate) struct Collective {
    workers: Workers,
    store: Arc<Store>,
}

impl Collective {
    pub fn new(trace: &Trace, store: &Arc<Store>) -> Self {
        Self { workers: trace.workers.clone(), store: store.clone() }
    }

    pub fn is_first(&self) -> bool {
        self.workers.is_first()
    }

    pub fn gather<T: Portable>(&self, items: &mut Vec<T>) {
        self.store.receiving(|| self.workers.gather(items));
    }

    /// Takes the rows of this worker's `own` processes or threads.
    pub fn gather_table<T: Portable>(
        &self,
        own: &Range<usize>,
        mut rows: Vec<T>,
    ) -> Distributed<T> {
        self.gather(&mut rows);
        Distributed { first: own.start, rows, is_whole: self.is_first() }
    }

    pub fn route<T: Portable>(&self, items: Vec<T>, worker_of: impl Fn(&T) -> usize) -> Vec<T> {
        self.store.receiving(|| self.workers.route(items, worker_of))
    }

    pub fn broadcast<T: Portable>(&self, make: impl FnOnce() -> T) -> T {
        self.workers.broadcast(make)
    }

    /// Tells the first worker of the damage that the others met while they read.
    pub fn gather_problems(&self, trace: &Trace) {
        trace.gather_problems();
    }

    /// Lets the first worker decide for all. If it fails, so do the others.
    pub fn decide<T: Portable>(
        &self,
        decide: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut failure = Error::Abandoned;
        self.broadcast(|| decide().map_err(|e| failure = e).ok()).ok_or(failure)
    }
}

/// Which processes each worker reads: a range of them, with about as many bytes as the others'.
pub(crate) struct Division {
    /// The first process of each worker, and then the number of processes.
    starts: Vec<usize>,
}

impl Division {
    pub fn new(trace: &Trace) -> Self {
        /// A process without events is as much work as this many bytes of them.
        const MIN_BYTES: u64 = 1000;
        let weights = || trace.processes.iter().map(|process| process.event_bytes + MIN_BYTES);
        let (workers, total) = (trace.workers.count(), weights().sum::<u64>());
        // The first has the tables of all ranks. If those are large, it reads none itself.
        let spared = usize::from(workers >= 4 && trace.processes.len() >= 128 * workers);
        let (mut starts, mut before) = (vec![0; 1 + spared], 0);
        for (process, weight) in weights().enumerate() {
            let share =
                u128::from(before + weight / 2) * (workers - spared) as u128 / u128::from(total);
            starts.resize(spared + share as usize + 1, process);
            before += weight;
        }
        starts.resize(workers + 1, trace.processes.len());
        Self { starts }
    }

    pub fn processes(&self, worker: usize) -> Range<usize> {
        self.starts[worker]..self.starts[worker + 1]
    }

    pub fn worker(&self, process: usize) -> usize {
        self.starts.partition_point(|&start| start <= process) - 1
    }
}

/// A table by process or by thread. The first worker has gathered all of it, and each other has the
/// rows of its own. Any may index those, but only the first may go through it as a slice.
pub(crate) struct Distributed<T> {
    first: usize,
    rows: Vec<T>,
    is_whole: bool,
}

impl<T> Distributed<T> {
    /// Those that this worker has.
    pub fn rows_mut(&mut self) -> &mut [T] {
        &mut self.rows
    }

    pub fn get_mut(&mut self, index: usize) -> &mut T {
        &mut self.rows[index - self.first]
    }
}

impl<T> Index<usize> for Distributed<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        &self.rows[index - self.first]
    }
}

impl<T> Index<Range<usize>> for Distributed<T> {
    type Output = [T];

    fn index(&self, range: Range<usize>) -> &[T] {
        &self.rows[range.start - self.first..range.end - self.first]
    }
}

impl<T> Deref for Distributed<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        assert!(self.is_whole, "only the first worker has the whole table");
        &self.rows
    }
}

/// The processes that this worker reads.
pub fn own_processes(trace: &Trace) -> &[Process] {
    &trace.processes[Division::new(trace).processes(trace.workers.number())]
}
