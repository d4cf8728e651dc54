//! How work is shared out: among the workers by rank, and among each worker's threads.

use std::ops::{Deref, DerefMut, Index, Range};
use std::sync::Mutex;

use rayon::prelude::*;
use weft_read::{Process, Trace};

/// Which processes each worker reads: a range of them, with about as many bytes as the others'.
pub(crate) struct Division {
    /// The first process of each worker, and then the number of processes.
    starts: Vec<usize>,
}

impl Division {
    pub fn new(trace: &Trace) -> Self {
        /// A process without events is as much work as this many bytes of them.
        const LEAST_BYTES: u64 = 1000;
        let weights = || trace.processes.iter().map(|process| process.event_bytes + LEAST_BYTES);
        let (workers, total) = (trace.workers.count(), weights().sum::<u64>());
        let (mut starts, mut before) = (vec![0], 0);
        for (process, weight) in weights().enumerate() {
            let share = u128::from(before + weight / 2) * workers as u128 / u128::from(total);
            starts.resize(share as usize + 1, process);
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

/// One worker's part of a table by process or by thread, indexed as the whole is. As a slice it is
/// only that part. Gathering makes the first worker's the whole.
pub(crate) struct Share<T> {
    first: usize,
    items: Vec<T>,
}

impl<T> Share<T> {
    pub fn new(own: &Range<usize>, items: Vec<T>) -> Self {
        Self { first: own.start, items }
    }
}

impl<T> Index<usize> for Share<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        &self.items[index - self.first]
    }
}

impl<T> Index<Range<usize>> for Share<T> {
    type Output = [T];

    fn index(&self, range: Range<usize>) -> &[T] {
        &self.items[range.start - self.first..range.end - self.first]
    }
}

impl<T> Deref for Share<T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        &self.items
    }
}

impl<T> DerefMut for Share<T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.items
    }
}

/// Maps the items on the current rayon pool, and keeps their order.
pub(crate) fn in_parallel<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    /// Not generic, so that rayon is compiled once and not for each stage.
    fn each(count: usize, work: &(dyn Fn(usize) + Sync)) {
        (0..count).into_par_iter().with_max_len(1 + count / 256).for_each(work);
    }
    let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
    each(slots.len(), &|at| {
        let (item, result) = &mut *slots[at].lock().expect("no unit panicked");
        *result = item.take().map(&work);
    });
    slots.into_iter().filter_map(|slot| slot.into_inner().ok()?.1).collect()
}

/// The processes that this worker reads.
pub fn own_processes(trace: &Trace) -> &[Process] {
    &trace.processes[Division::new(trace).processes(trace.workers.number())]
}
