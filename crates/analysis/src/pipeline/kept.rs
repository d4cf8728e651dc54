//! What the first analysis of a trace keeps in the cache, so that later ones read little or nothing.
//!
//! Without limits on time, all that reading has found still holds, down to each thread's waits.
//! A shorter time needs an excerpt of the trace.
//!
//! **Problem.** The figures of a short time depend on events outside it: where its messages were
//! sent, which send is which receive's, and the counts that a report gives for the whole run.
//!
//! **Method.** The first analysis notes which [cells](crate::model::cells) belong together, how to
//! pick up each thread at each, and the messages that cross them. It keeps that with its totals. A
//! later one runs the usual stages on the cells around its time, and completes them from those totals.
//!
//! **Invariant.** All that touches the time asked for lies whole inside the excerpt. What the
//! excerpt's edges cut in two ends before that time or begins after it, and so counts for nothing.

use std::ops::Range;

use weft_read::Trace;

use super::Goal;
use super::read::Read;
use crate::model::cells::Cells;
use crate::model::context::Context;
use crate::scan::observed::SampleContext;
use crate::scan::{Extent, Scanned};
use crate::sources::Linked;
use crate::sources::mpi::matching::{Cut, Matching};
use crate::spool::Spool;
use crate::survey::Survey;
use crate::waits::ThreadWaits;
use crate::{Analysis, Cache, Limits, Options};

const SURVEY: &str = "survey";
const WAITS: &str = "waits";

/// Of the size of the trace's events, in tenths: the most that each of the two may take.
const MAX_TENTHS: [u64; 2] = [2, 12];

/// How often the cells are widened: to the calls that touch the time, to the operations that those
/// wait for, and to what these wait for in turn, which a replay follows past the time's end.
const WIDENINGS: usize = 3;

pub(super) struct Kept {
    cells: Cells,
    is_unlimited: bool,
    scans: Vec<Scanned>,
    linked: Vec<Linked>,
    matching: Matching,
}

/// The part of a trace that is to be read.
pub(super) struct Excerpt {
    whole: Kept,
    /// Threads are picked up at the first cell, and messages are matched from the second.
    first_cells: [u32; 2],
    until: u64,
    /// When the scan says exactly where each thread was.
    exact: Range<u64>,
}

/// How much of the trace an analysis reads.
pub(super) enum Plan {
    /// With the cache that is to keep what it finds.
    Whole(Option<Cache>),
    Excerpt(Excerpt),
    /// With each thread's waits, unless only the endings are needed.
    Known(Kept, Vec<ThreadWaits>),
    /// Only the endings are needed, and all processes have finished.
    Nothing,
}

impl Plan {
    /// Also prepares the context for it.
    pub fn new(context: &mut Context, Options { cache, limits, .. }: &Options, goal: Goal) -> Self {
        let trace = context.trace;
        if goal == Goal::Endings && context.has_finished {
            return Self::Nothing;
        }
        // One worker could hardly hold what several have found.
        let applies = cache.is_in_use()
            && trace.workers.count() == 1
            && trace.has_ended()
            && !trace.is_profile();
        let plan = match applies.then(|| Kept::load(cache, context)).flatten() {
            None => Self::Whole((applies && goal >= Goal::Waits).then(|| cache.clone())),
            Some(kept) if goal == Goal::Endings => Self::Known(kept, Vec::new()),
            // Lists are made only as events are read.
            Some(_) if context.wanted.is_some() => Self::Whole(None),
            Some(kept) if limits.limits_time() => {
                kept.excerpt(limits, trace).map_or(Self::Whole(None), Self::Excerpt)
            }
            Some(kept) if !kept.is_unlimited => Self::Whole(Some(cache.clone())),
            Some(kept) => Kept::load_waits(cache, context)
                .map_or(Self::Whole(None), |waits| Self::Known(kept, waits)),
        };
        context.is_excerpt = matches!(plan, Self::Excerpt(_));
        if let Self::Whole(Some(_)) = plan {
            context.cells = Cells::new(trace, context.threads.len());
        }
        plan
    }

    pub fn extent(&self, thread: usize) -> Extent<'_> {
        match self {
            Self::Whole(_) => Extent::Whole,
            Self::Excerpt(Excerpt { whole, first_cells, until, .. }) => {
                Extent::Part { whole: &whole.scans[thread], cell: first_cells[0], until: *until }
            }
            Self::Known(..) | Self::Nothing => Extent::Nothing,
        }
    }

    pub fn cut(&self) -> Option<Cut<'_>> {
        let Self::Excerpt(Excerpt { whole, first_cells, exact, .. }) = self else { return None };
        Some(Cut { cell: first_cells[1], time: exact.start, whole: &whole.matching })
    }

    pub fn cache_to_fill(&self) -> Option<Cache> {
        if let Self::Whole(cache) = self { cache.clone() } else { None }
    }

    /// Adds what was kept to what was read. Returns each thread's waits, if those are known too.
    pub fn complete(
        self,
        context: &Context,
        read: &mut Read,
        matching: &mut Matching,
    ) -> Option<Vec<ThreadWaits>> {
        match self {
            Self::Whole(_) | Self::Nothing => None,
            Self::Excerpt(Excerpt { whole, exact, .. }) => {
                let scans = read.scans.iter_mut().zip(whole.scans);
                scans.for_each(|(own, whole)| own.complete_from(whole, context, &exact));
                read.linked
                    .iter_mut()
                    .zip(whole.linked)
                    .for_each(|(own, whole)| own.complete_from(whole));
                *matching = whole.matching;
                None
            }
            Self::Known(kept, waits) => {
                (read.scans, read.linked, *matching) = (kept.scans, kept.linked, kept.matching);
                Some(waits)
            }
        }
    }
}

impl Kept {
    fn load(cache: &Cache, context: &Context) -> Option<Self> {
        let (cells, is_unlimited, mut scans, contexts, linked, matching): (
            _,
            _,
            Vec<Scanned>,
            Vec<Spool<SampleContext>>,
            _,
            _,
        ) = context.store.receiving(|| cache.get(SURVEY))?;
        scans.iter_mut().zip(contexts).for_each(|(scan, own)| scan.sample_contexts = own.into());
        Some(Self { cells, is_unlimited, scans, linked, matching })
    }

    /// Takes the analysis of a whole trace. Under limits on time, its totals serve only excerpts.
    pub fn save(cache: &Cache, analysis: &Analysis) {
        let Survey { context, scans, linked, matching, limits, .. } = &analysis.survey;
        let bytes: u64 = context.trace.processes.iter().map(|process| process.event_bytes).sum();
        let [survey_bytes, waits_bytes] = MAX_TENTHS.map(|tenths| bytes / 10 * tenths);
        let mut streams = context.trace.processes.iter().flat_map(|process| process.threads());
        if streams.any(|stream| stream.ovni.is_some()) {
            // The states of ovni's models are known only from the start.
            context.cells.note_indivisible_from(0);
        }
        let contexts = Vec::from_iter(scans.iter().map(|scan| &*scan.sample_contexts));
        let survey =
            (&context.cells, !limits.limits_time(), &**scans, contexts, &**linked, matching);
        cache.put_within(SURVEY, &survey, context.trace, survey_bytes);
        if !limits.limits_time() {
            let waits = Vec::from_iter(analysis.thread_waits.iter().map(|own| (own, &own.past)));
            cache.put_within(WAITS, &waits, context.trace, waits_bytes);
        }
    }

    fn load_waits(cache: &Cache, context: &Context) -> Option<Vec<ThreadWaits>> {
        let kept: Vec<(ThreadWaits, _)> = context.store.receiving(|| cache.get(WAITS))?;
        Some(kept.into_iter().map(|(own, past)| ThreadWaits { past, ..own }).collect())
    }

    /// `None` if the limits need the whole trace.
    fn excerpt(self, limits: &Limits, trace: &Trace) -> Option<Excerpt> {
        let cells = &self.cells;
        let asked =
            limits.from.unwrap_or(0).min(trace.end)..limits.to.unwrap_or(trace.end).min(trace.end);
        let needed = (0..WIDENINGS).fold(asked.clone(), |time, _| cells.time(cells.around(time)));
        // Requests that are open where the matching begins must be known.
        let first_cells =
            [*cells.around(needed.start..needed.start).start(), cells.of(needed.start)];
        let is_less = first_cells[0] > 0 || needed.end < trace.end;
        let exact = needed.start..limits.to.unwrap_or(u64::MAX);
        let is_possible = !asked.is_empty() && cells.is_divisible_at(needed.end.min(trace.end));
        (is_less && is_possible).then_some(Excerpt {
            whole: self,
            first_cells,
            until: needed.end,
            exact,
        })
    }
}
