//! How the workers share a trace, and pass each other what they find.

use std::ops::{Deref, Index, Range};
use std::sync::Arc;

use weft_read::{Portable, Site, Trace, Workers};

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

    /// A table that needs no gathering, as `row` works on any worker.
    pub fn make_table<T>(
        &self,
        (own, count): (&Range<usize>, usize),
        row: impl FnMut(usize) -> T,
    ) -> Distributed<T> {
        let held = if self.is_first() { 0..count } else { own.clone() };
        Distributed { first: held.start, rows: held.map(row).collect(), is_whole: self.is_first() }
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

    /// The places in any stack of any process, in order. Complete on the first worker only.
    pub fn sampled_sites(&self, trace: &Trace) -> Vec<Site> {
        let mut sites = Vec::from_iter(trace.sampled_sites(trace.own_processes()));
        self.gather(&mut sites);
        sites.sort_unstable();
        sites.dedup();
        sites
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
