//! The forward half of the analysis: scan each thread, link each process, exchange between them.

use std::ops::Range;

use weft_format::{RegionId, RegionKind};
use weft_read::{Process, Trace, describe_ranks};

use crate::context::Context;
use crate::exchange::{Matching, Unit, exchange};
use crate::graph::{Links, Sides};
use crate::link::outlet::link_threads;
use crate::link::{Linked, Linker};
use crate::listing::Wanted;
use crate::scan::{Scanned, scan};
use crate::scope::{Scope, ScopeCursor};
use crate::share::Share;
use crate::store::deliver_to_threads;
use crate::waits::{self, Resolved};
use crate::{Error, Limits, Options};

const DAY_NS: u64 = 86_400_000_000_000;
/// Sums of longer times would not fit in 64 bits.
pub(crate) const MOST_DAYS: u64 = 400;

/// The links of one thread, as they came from each source.
type ThreadLinks = Vec<Sides>;

/// The first worker has all of it, and each other what is about its own processes.
pub(crate) struct Survey<'t> {
    pub context: Context<'t>,
    pub limits: Limits,
    /// By thread.
    pub scans: Share<Scanned>,
    /// By process.
    pub linked: Share<Linked>,
    pub scopes: Share<Scope>,
    pub matching: Matching,
    /// The time that efficiency, waits and predictions are about.
    pub window: Range<u64>,
}

impl<'t> Survey<'t> {
    /// Also returns the links of each of this worker's threads.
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
        let days = |process: &Process| process.last_seen.saturating_sub(process.start) / DAY_NS;
        if let Some(process) = trace.processes.iter().find(|process| days(process) > MOST_DAYS) {
            return Err(Error::TooLong { rank: process.rank, days: days(process) });
        }
        let mut context = Context::new(trace, options.memory_bytes);
        context.wanted = wanted;
        let mut scopes = Scope::of_each_process(&context, &limits)?;
        let read = context.read_processes("reading events", |process| {
            let mut linker = Linker::new(&context, process, &|_| true);
            let scans = link_threads(&context, process, &mut linker, |thread, outlet| {
                scan(&context, thread, &scopes[process], outlet)
            });
            (scans, linker.finish())
        })?;

        let (mut scans, mut linked, mut parcels, mut links) = (vec![], vec![], vec![], vec![]);
        for (own_scans, (own_linked, own_parcels, own_links)) in read {
            scans.extend(own_scans);
            linked.push(own_linked);
            parcels.push(own_parcels);
            links.extend(own_links.into_iter().map(|links| (Unit::Process, links)));
        }
        let is_too_long = |scan: &Scanned| scan.timeline.slices.len() > u32::MAX as usize;
        if let Some(at) = scans.iter().position(is_too_long) {
            return Err(Error::TooManyCalls(
                context.process_of(context.own_threads.start + at).rank,
            ));
        }
        let (matching, units) = exchange(&context, parcels, |nth| Links::new(&context.store, nth))?;
        for (unit, found) in units {
            links.extend(found.into_iter().map(|links| (unit, links)));
        }
        let mut links = context.route(links, |&(_, (thread, _))| context.worker_of_thread(thread));
        links.sort_by_cached_key(|&(unit, _)| unit);
        let links =
            deliver_to_threads(links.into_iter().map(|(_, links)| links), &context.own_threads);

        context.gather(&mut scans);
        context.gather(&mut linked);
        context.gather(&mut scopes);
        context.store.check()?;
        let (scans, linked) =
            (Share::new(&context.own_threads, scans), Share::new(&context.own, linked));
        let mut survey = Self { context, limits, scans, linked, scopes, matching, window: 0..0 };
        survey.window = survey.context.decide(|| survey.find_window())?;
        Ok((survey, links))
    }

    /// Finds the waits of this worker's threads.
    pub fn resolve(&self, links: Vec<ThreadLinks>) -> Result<Share<Resolved>, Error> {
        let own = &self.context.own_threads;
        let resolve = |(thread, links): (_, ThreadLinks)| waits::resolve(self, thread, &links);
        let resolved =
            self.context.spooling_stage("finding waits", own.clone().zip(links), resolve)?;
        Ok(Share::new(own, resolved))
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
