//! The part of a run that a report is asked for.

mod stays;

use std::ops::Range;
use std::sync::Arc;

use weft_format::RankList;
use weft_read::Trace;
use weft_read::activity::Activity;

use self::stays::Stays;
use crate::model::change::{describe_steps, option};
use crate::model::context::Context;
use crate::model::loops::Loop;
use crate::model::scope::{Interval, Scope};
use crate::parallel::in_parallel;
use crate::spool::{Merge, Spool, Writer};
use crate::words::seconds;
use crate::workers::{Collective, Distributed};
use crate::{Error, names};

/// Limits a report.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    /// Nanoseconds from the start of the trace.
    pub from: Option<u64>,
    pub to: Option<u64>,
    /// Only the time that a rank spends inside this region.
    pub region: Option<String>,
    pub ranks: RankList,
    /// Only these steps of the main loop, counted from 0.
    pub steps: Option<Range<u64>>,
    /// The region whose calls are the steps, if those are not to be found.
    pub step: Option<String>,
    /// Where those steps are, once an analysis of the whole has found them.
    pub chosen_steps: Option<ChosenSteps>,
}

#[derive(Clone, Debug)]
pub struct ChosenSteps(pub(crate) Arc<Loop>);

impl Limits {
    pub(crate) fn has_rank(&self, rank: u32) -> bool {
        self.ranks.contains(rank)
    }

    /// Unless other times are asked for, only that which all ranks have kept is compared.
    pub(crate) fn within(&self, trace: &Trace) -> Result<Self, Error> {
        if trace.is_profile()
            && (self.from.or(self.to).is_some() || self.steps.is_some() || self.step.is_some())
        {
            return Err(Error::OnlyTotals);
        }
        let kept = trace.kept();
        let from = self.from.or(Some(kept.start).filter(|&start| start > 0));
        let to = self.to.or(Some(kept.end).filter(|&end| end < u64::MAX));
        let to = if trace.is_profile() { to } else { end_before_totals(trace, from, to)? };
        let is_empty = from.zip(to).is_some_and(|(from, to)| from >= to);
        Ok(if is_empty { self.clone() } else { Self { from, to, ..self.clone() } })
    }

    pub(crate) fn is_whole(&self) -> bool {
        !self.limits_time() && self.ranks.is_all() && self.steps.is_none() && self.step.is_none()
    }

    /// Without those on time, in place of which it has the steps that `main` has rows for.
    pub(crate) fn with_steps(&self, main: Loop) -> Self {
        let from = main.cuts.iter().filter_map(|cuts| cuts.first()).min().copied();
        let to = main.cuts.iter().filter_map(|cuts| cuts.last()).max().copied();
        Self { from, to, chosen_steps: Some(ChosenSteps(Arc::new(main))), ..self.clone() }
    }

    /// As a command takes them. Predictions cover all ranks, whichever a report shows.
    pub(crate) fn arguments(&self) -> Vec<String> {
        let time = |ns: &u64| format!("{}", *ns as f64 / 1e9);
        let all = [
            ("from", self.from.as_ref().map(time)),
            ("to", self.to.as_ref().map(time)),
            ("region", self.region.clone()),
            ("steps", self.steps.as_ref().map(describe_steps)),
            ("step", self.step.clone()),
        ];
        all.into_iter().filter_map(|(name, value)| Some(option(name, value?))).flatten().collect()
    }

    /// The time that counts for a process, but for any region.
    fn range(&self, process: usize) -> Range<u64> {
        match self.chosen_steps.as_ref().and_then(|chosen| chosen.0.cuts.get(process)) {
            Some(cuts) => cuts[0]..cuts[cuts.len() - 1],
            None => self.from.unwrap_or(0)..self.to.unwrap_or(u64::MAX),
        }
    }

    /// The ranks that the report is about. A process that is none counts only if it alone is asked for.
    pub(crate) fn chosen(&self, trace: &Trace) -> impl Iterator<Item = usize> + Clone {
        let members = trace.members().len();
        let has_member = self.with_others(trace).next().is_some_and(|first| first < members);
        self.with_others(trace).filter(move |&process| process < members || !has_member)
    }

    /// Those, and the scripts and tools around them.
    pub(crate) fn with_others(&self, trace: &Trace) -> impl Iterator<Item = usize> + Clone {
        (0..trace.processes.len()).filter(|&process| self.has_rank(trace.processes[process].rank))
    }

    pub(crate) fn limits_time(&self) -> bool {
        self.from.is_some() || self.to.is_some() || self.region.is_some()
    }
}

/// The end of a time range, which may not reach into the totals that follow a trace's events.
pub fn end_before_totals(
    trace: &Trace,
    from: Option<u64>,
    to: Option<u64>,
) -> Result<Option<u64>, Error> {
    match trace.totals_from() {
        Some(end) if from.unwrap_or(0) >= end => Err(Error::OnlyTotalsFrom(seconds(end))),
        Some(end) => Ok(Some(to.map_or(end, |to| to.min(end)))),
        None => Ok(to),
    }
}

/// What `Limits::region` names.
enum Inside {
    /// By region id.
    Regions(Vec<bool>),
    Function(Stays),
}

/// The times that count for each process.
pub(crate) fn scopes(
    context: &Context,
    all: &Collective,
    limits: &Limits,
) -> Result<Distributed<Scope>, Error> {
    let trace = context.trace;
    let find = |name: &String| {
        let mut unknown = Error::Abandoned;
        match all.broadcast(|| names::find_regions(trace, name).map_err(|e| unknown = e).ok()) {
            Some(regions) => Ok(Inside::Regions(regions)),
            None => Stays::find(trace, all, name, unknown).map(Inside::Function),
        }
    };
    let regions = limits.region.as_ref().map(find).transpose()?;
    let scope = |process: usize| {
        let (mut scope, range) = (Writer::new(&context.store), limits.range(process));
        let mut add = |Interval { start, end }| {
            let (start, end) = (start.max(range.start), end.min(range.end));
            if start < end {
                scope.push(Interval { start, end });
            }
        };
        match &regions {
            None => add(Interval { start: 0, end: u64::MAX }),
            Some(Inside::Regions(regions)) => {
                calls_of(context, process, regions).iter().for_each(add)
            }
            Some(Inside::Function(stays)) => _ = stays.visit(trace, &trace.processes[process], add),
        }
        Scope(scope.finish().into())
    };
    if regions.is_none() {
        // No events are needed then, and most processes have the same times.
        let mut last = None;
        return Ok(all.make_table((&context.own, trace.processes.len()), |process| {
            let range = limits.range(process);
            let known = last.take().filter(|own: &(_, Scope)| own.0 == range);
            last.insert(known.unwrap_or_else(|| (range, scope(process)))).1.clone()
        }));
    }
    Ok(all.gather_table(&context.own, in_parallel(context.own.clone(), scope)))
}

/// The intervals in which any thread of the process is inside one of `regions`.
pub(crate) fn calls_of(context: &Context, process: usize, regions: &[bool]) -> Spool<Interval> {
    let calls = |thread: usize| {
        let (mut calls, mut depth, mut start) = (Writer::new(&context.store), 0, 0);
        for (now, activity) in context.track(thread).walk() {
            match activity {
                Activity::Enter { .. } if depth > 0 => depth += 1,
                Activity::Enter { region, .. } if regions[region.0 as usize] => {
                    (depth, start) = (1, now);
                }
                Activity::Leave if depth > 0 => {
                    depth -= 1;
                    if depth == 0 {
                        calls.push(Interval { start, end: now });
                    }
                }
                _ => {}
            }
        }
        calls.finish()
    };
    let calls: Vec<_> = context.process_threads[process].threads.clone().map(calls).collect();
    let (mut all, mut joined) = (Writer::new(&context.store), None::<Interval>);
    for (_, call) in Merge::new(&calls) {
        match &mut joined {
            Some(open) if call.start < open.end => open.end = open.end.max(call.end),
            _ => joined.replace(call).into_iter().for_each(|ended| all.push(ended)),
        }
    }
    joined.into_iter().for_each(|last| all.push(last));
    all.finish()
}
