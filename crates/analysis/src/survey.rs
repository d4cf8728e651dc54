//! All that reading a trace has found, before any wait is known.

use std::collections::BTreeSet;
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
}

impl<'t> Survey<'t> {
    /// Only on the first worker.
    pub fn names(&self) -> Names<'t> {
        Names::new(self.context.trace, self.scans.iter().map(|scan| &scan.nodes[..]))
    }

    pub fn find_window(&self) -> Result<Range<u64>, Error> {
        let trace = self.context.trace;
        // Spawned jobs start and end inside the first one.
        let first_world = trace.processes.iter().filter_map(|process| process.world).min();
        let job = (0..trace.members().len()).filter(|&at| trace.processes[at].world == first_world);
        let initialised = |process: usize| {
            let threads = &self.scans[self.context.process_threads[process].threads.clone()];
            threads.iter().filter_map(|scan| scan.notes.initialised).min()
        };
        let start = job.clone().filter_map(initialised).max();
        let start =
            start.or(trace.members().iter().map(|process| process.start).min()).unwrap_or(0);
        let end = job.filter_map(|process| self.ending(process)).map(|(_, time)| time).max();
        let usual = Some(start..end.unwrap_or(0)).filter(|window| !window.is_empty());
        let usual = usual.unwrap_or(0..trace.end);
        if !self.limits.limits_time() {
            return Ok(usual);
        }
        let extents = self.scopes.iter().filter_map(Scope::extent);
        let asked = extents.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0);
        let within = |bounds: Range<u64>| asked.start.max(bounds.start)..asked.end.min(bounds.end);
        let window = [within(usual), within(0..trace.end)].into_iter().find(|w| !w.is_empty());
        window.ok_or(Error::NothingInScope(trace.end as f64 / 1e9))
    }

    pub fn window_ns(&self) -> u64 {
        self.window.end - self.window.start
    }

    /// Says of a process that its MPI job ran before or after the window, as in a script with several.
    pub fn is_of_other_job(&self) -> impl Fn(usize) -> bool + use<'t> {
        let (processes, window) = (&self.context.trace.processes, &self.window);
        let lived = processes.iter().filter(|own| own.start < window.end && window.start < own.end);
        let present = BTreeSet::from_iter(lived.filter_map(|own| own.world));
        move |process| processes[process].world.is_some_and(|world| !present.contains(&world))
    }

    /// For each of the `chosen`, whether the window's figures count it. They need some rank.
    pub fn counts_in_window(&self) -> Vec<bool> {
        let is_other = self.is_of_other_job();
        let has_none = self.chosen().all(&is_other);
        self.chosen().map(|process| has_none || !is_other(process)).collect()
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

    pub fn rank(&self, process: usize) -> u32 {
        self.context.trace.processes[process].rank
    }
}
