//! All that reading a trace has found, before any wait is known.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use weft_format::{RegionId, RegionKind};

use crate::model::context::Context;
use crate::model::scope::{Scope, ScopeCursor};
use crate::names::Names;
use crate::scan::Scanned;
use crate::sources::Linked;
use crate::sources::mpi::matching::Matching;
use crate::workers::Distributed;
use crate::{Error, Limits};

/// The first worker has all of it, and each other what is about its own processes.
pub(crate) struct Survey<'t> {
    pub context: Context<'t>,
    pub limits: Limits,
    /// By thread.
    pub scans: Distributed<Scanned>,
    /// By process.
    pub linked: Distributed<Linked>,
    pub scopes: Distributed<Scope>,
    pub matching: Matching,
    /// The time that efficiency, waits and predictions are about.
    pub window: Range<u64>,
    /// The MPI jobs that ran in it. A script may start others before and after.
    pub worlds: BTreeSet<usize>,
}

impl<'t> Survey<'t> {
    /// Only on the first worker.
    pub fn names(&self) -> Names<'t> {
        Names::new(self.context.trace, self.scans.iter().map(|scan| &scan.nodes[..]))
    }

    /// From the last return of `MPI_Init` to the last call of `MPI_Finalize`, in one job's ranks.
    fn window_of(&self, job: &[usize]) -> Range<u64> {
        let initialised = |&process: &usize| {
            let threads = &self.scans[self.context.process_threads[process].threads.clone()];
            threads.iter().filter_map(|scan| scan.notes.initialised).min()
        };
        let started = job.iter().map(|&process| self.context.trace.processes[process].start);
        let start = job.iter().filter_map(initialised).max().or(started.min());
        let end = job.iter().filter_map(|&process| self.ending(process)).map(|own| own.1).max();
        start.unwrap_or(0)..end.unwrap_or(0)
    }

    pub fn find_window(&self) -> Result<Range<u64>, Error> {
        let (trace, mut jobs) = (self.context.trace, BTreeMap::<_, Vec<_>>::new());
        for (at, process) in trace.members().iter().enumerate() {
            if process.world.is_some() || trace.worlds.is_empty() {
                jobs.entry(process.world).or_default().push(at);
            }
        }
        let asked = self.limits.limits_time().then(|| {
            let extents = self.scopes.iter().filter_map(Scope::extent);
            extents.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0)
        });
        let within = |all: Range<u64>| match &asked {
            Some(asked) => asked.start.max(all.start)..asked.end.min(all.end),
            None => all,
        };
        let mut windows = Vec::from_iter(jobs.values().map(|job| within(self.window_of(job))));
        windows.retain(|own| !own.is_empty());
        // Noise must not choose between jobs that are alike. Spawned ones lie inside their parent's.
        let longest = windows.iter().map(|own| own.end - own.start).max().unwrap_or(0);
        let main = windows.into_iter().find(|own| 2 * (own.end - own.start) >= longest);
        let window = Some(main.unwrap_or(within(0..trace.end)));
        window
            .filter(|own| !own.is_empty() || asked.is_none())
            .ok_or(Error::NothingInScope(trace.end as f64 / 1e9))
    }

    pub fn window_ns(&self) -> u64 {
        self.window.end - self.window.start
    }

    pub fn set_window(&mut self, window: Range<u64>) {
        let processes = self.context.trace.processes.iter();
        let lived = processes.filter(|own| own.start < window.end && window.start < own.end);
        (self.worlds, self.window) = (lived.filter_map(|own| own.world).collect(), window);
    }

    pub fn is_of_other_job(&self, process: usize) -> bool {
        self.context.trace.processes[process].world.is_some_and(|own| !self.worlds.contains(&own))
    }

    /// The members that the window's figures compare.
    pub fn in_window(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.context.members().len()).filter(|&process| !self.is_of_other_job(process))
    }

    /// For each of the `chosen`, whether the window's figures count it. They need some rank.
    pub fn counts_in_window(&self) -> impl Iterator<Item = bool> {
        let has_none = self.chosen().all(|process| self.is_of_other_job(process));
        self.chosen().map(move |process| has_none || !self.is_of_other_job(process))
    }

    /// The thread with which a process's part of the window ends, and when.
    pub fn ending(&self, process: usize) -> Option<(usize, u64)> {
        let threads = self.context.process_threads[process].threads.clone();
        let finalising = threads.filter_map(|t| Some((t, self.scans[t].notes.finalising?)));
        let exit = || {
            Some((self.context.main_thread(process)?, self.context.trace.processes[process].end))
        };
        finalising.max_by_key(|&(_, time)| time).or_else(exit)
    }

    /// Walks the time that counts for a thread.
    pub fn scope_of(&self, thread: usize) -> ScopeCursor<'_> {
        self.scopes[self.context.threads[thread].process].cursor(&self.window)
    }

    pub fn chosen(&self) -> impl Iterator<Item = usize> + Clone {
        self.limits.chosen(self.context.trace)
    }

    pub fn with_others(&self) -> impl Iterator<Item = usize> + Clone {
        self.limits.with_others(self.context.trace)
    }

    pub fn chosen_threads(&self) -> impl Iterator<Item = usize> + Clone {
        self.chosen().flat_map(|process| self.context.process_threads[process].threads.clone())
    }

    /// Whether a function of this name had calls that were counted and not timed.
    pub fn is_throttled(&self, name: &str) -> bool {
        let untimed = self
            .chosen_threads()
            .flat_map(|thread| self.scans[thread].notes.annotations.untimed_calls.keys());
        let mut regions = untimed.map(|&id| self.context.trace.region(RegionId(id)));
        regions.any(|region| region.kind == RegionKind::Function && region.name == name)
    }

    /// Whether a process takes messages in the order in which they come, as a master does.
    pub fn serves_any_rank(&self, process: usize) -> bool {
        let takes_any = |region: u32| {
            let name = &self.context.trace.region(RegionId(region)).name;
            name.starts_with("MPI_") && (name.ends_with("any") || name.ends_with("some"))
        };
        self.context.main_thread(process).map(|main| &self.scans[main]).is_some_and(|scan| {
            self.linked[process].mpi.traffic.has_wildcards
                || scan.notes.has_wildcard_probes
                || scan.nodes[1..].iter().any(|node| takes_any(node.region))
        })
    }

    pub fn rank(&self, process: usize) -> u32 {
        self.context.trace.processes[process].rank
    }
}
