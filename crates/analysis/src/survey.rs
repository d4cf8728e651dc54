//! The forward half of the analysis: scan each thread, link each process, exchange between them.

use std::ops::Range;

use rayon::prelude::*;
use weft_read::{Trace, describe_ranks};

use crate::context::Context;
use crate::exchange::{Matching, exchange};
use crate::graph::Link;
use crate::link::parcels::Parcels;
use crate::link::{Linked, Linker, LinksByThread};
use crate::listing::Wanted;
use crate::scan::{Scanned, scan};
use crate::scope::{Scope, ScopeCursor};
use crate::store::{Merge, Spool, Writer, deliver_to_threads};
use crate::{Error, Limits, Options};

/// The links of one thread, as they came from each source.
type ThreadLinks = Vec<Spool<Link>>;

pub(crate) struct Survey<'t> {
    pub context: Context<'t>,
    pub limits: Limits,
    /// By thread.
    pub scans: Vec<Scanned>,
    /// By process.
    pub linked: Vec<Linked>,
    pub scopes: Vec<Scope>,
    pub matching: Matching,
    /// The time that efficiency, waits and predictions are about.
    pub window: Range<u64>,
}

impl<'t> Survey<'t> {
    /// Also returns each thread's links.
    pub fn new(trace: &'t Trace, options: &Options) -> Result<(Self, Vec<ThreadLinks>), Error> {
        Self::listing(trace, options, None)
    }

    /// As `new`, and fills the lists that are wanted.
    pub fn listing(
        trace: &'t Trace,
        options: &Options,
        wanted: Option<Wanted>,
    ) -> Result<(Self, Vec<ThreadLinks>), Error> {
        let limits = options.limits.clone();
        let ranks = || trace.processes.iter().map(|process| process.rank);
        if trace.processes.is_empty() {
            return Err(Error::Empty(trace.path.clone()));
        } else if !ranks().any(|rank| limits.has_rank(rank)) {
            return Err(Error::NoSuchRanks(describe_ranks(ranks())));
        }
        let context = Context { wanted, ..Context::new(trace, options.memory_bytes) };
        let scopes = Scope::of_each_process(&context, &limits)?;
        let read: Vec<_> = (scopes.par_iter().enumerate().with_max_len(1))
            .map(|(process, scope)| read_process(&context, process, scope))
            .collect();
        context.store.check()?;

        let (mut scans, mut linked, mut parcels, mut links) = (vec![], vec![], vec![], vec![]);
        for (own_scans, (own_linked, own_parcels, own_links)) in read {
            scans.extend(own_scans);
            linked.push(own_linked);
            parcels.push(own_parcels);
            links.extend(own_links);
        }
        if let Some(thread) = scans.iter().position(|s| s.timeline.slices.len() > u32::MAX as usize)
        {
            return Err(Error::TooManyCalls(context.process_of(thread).rank));
        }
        let (matching, exchanged) = exchange(&context, parcels);
        context.store.check()?;

        let links = deliver_to_threads(links.into_iter().chain(exchanged), scans.len());
        let mut survey = Self { context, limits, scans, linked, scopes, matching, window: 0..0 };
        survey.window = survey.find_window()?;
        Ok((survey, links))
    }

    fn find_window(&self) -> Result<Range<u64>, Error> {
        let trace = self.context.trace;
        // Spawned jobs start and end inside the first one.
        let first_world = trace.processes.iter().filter_map(|process| process.world).min();
        let job = (0..trace.processes.len()).filter(|&at| trace.processes[at].world == first_world);
        let initialised = |process: usize| {
            let threads = &self.scans[self.context.crews[process].threads.clone()];
            threads.iter().filter_map(|scan| scan.notes.initialised).min()
        };
        let start = job.clone().filter_map(initialised).max().unwrap_or(0);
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

    /// The thread with which a process's part of the window ends, and when.
    pub fn ending(&self, process: usize) -> Option<(usize, u64)> {
        let threads = self.context.crews[process].threads.clone();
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

    /// The processes that the report is about.
    pub fn chosen(&self) -> impl Iterator<Item = usize> + Clone {
        let processes = &self.context.trace.processes;
        (0..processes.len()).filter(|&process| self.limits.has_rank(processes[process].rank))
    }

    pub fn chosen_threads(&self) -> impl Iterator<Item = usize> + Clone {
        self.chosen().flat_map(|process| self.context.crews[process].threads.clone())
    }

    pub fn rank(&self, process: usize) -> u32 {
        self.context.trace.processes[process].rank
    }
}

fn read_process(
    context: &Context,
    process: usize,
    scope: &Scope,
) -> (Vec<Scanned>, (Linked, Parcels, LinksByThread)) {
    let threads = context.crews[process].threads.clone();
    if threads.len() == 1 {
        let mut linker = Linker::new(context, process);
        let scanned = scan(context, threads.start, scope, |op| linker.take(&op));
        return (vec![scanned], linker.finish());
    }
    let scan_apart = |thread| {
        let mut ops = Writer::new(&context.store);
        (scan(context, thread, scope, |op| ops.push(op)), ops.finish())
    };
    let (scans, ops): (Vec<_>, Vec<_>) = threads.into_par_iter().map(scan_apart).unzip();
    let mut linker = Linker::new(context, process);
    Merge::new(&ops).for_each(|(_, op)| linker.take(&op));
    (scans, linker.finish())
}
