//! The loops of a run and their steps. `docs/steps.md` says how they are found.
//!
//! Here a *step* is one turn of a loop, and not a slice of a timeline.

mod calls;
mod census;
pub(crate) mod cuts;
mod levels;
mod named;
mod search;
pub(crate) mod trend;

use std::collections::BTreeMap;
use std::ops::Range;

use weft_format::{RegionId, RegionKind};
use weft_read::Trace;

use self::calls::{Calls, DeviceCalls, Originals};
use self::cuts::Cuts;
use self::search::Rule;
use self::trend::{Period, Trend};
use crate::model::loops::{Loop, Rows};
use crate::parallel::in_parallel;
use crate::workers::Collective;
use crate::{Analysis, Error};

/// A shorter loop must hold some work, or it is only a burst of calls.
const PLAIN_SHARE: f64 = 0.25;
/// Signals to other threads in a lesser part of the run feed a pool.
const SIGNALS_SHARE: f64 = 0.5;

pub(crate) const ALL_STEPS: Range<u64> = 0..u64::MAX;

/// A loop, and by thread the work in each row that was seen on the way.
type Found = (Loop, BTreeMap<usize, Vec<u64>>);

/// What the first worker finds on its own, beside other stages.
#[derive(Default)]
pub(crate) struct Search(Vec<Found>);

/// Complete on the first worker only.
#[derive(Default)]
pub(crate) struct Loops {
    /// The longest, which is the main one, first.
    pub all: Vec<(Loop, Trend)>,
    /// By member, the cuts of all shared loops. Empty if there are none.
    cuts: Vec<Vec<u64>>,
}

impl Loops {
    /// Every worker must call this.
    pub fn new(analysis: &Analysis, all: &Collective, search: Search) -> Result<Self, Error> {
        let found = match &analysis.survey.limits.chosen_steps {
            Some(known) => {
                Vec::from_iter(all.is_first().then(|| (Loop::clone(&known.0), BTreeMap::new())))
            }
            None => search.complete(analysis, all, ALL_STEPS)?,
        };
        let mut shared = Vec::from_iter(found.iter().map(|own| &own.0).filter(|own| own.is_shared));
        shared.sort_by_key(|own| own.time().start);
        let of_member = |member: usize| {
            let mut latest = 0;
            let cuts = shared.iter().flat_map(|own| &own.cuts[member]);
            Vec::from_iter(cuts.map(|&cut| {
                latest = cut.max(latest);
                latest
            }))
        };
        let cuts = (0..shared.first().map_or(0, |own| own.cuts.len())).map(of_member).collect();
        let with_trend = |(own, seen): Found| {
            let trend = Trend::new(&own, work(analysis, &own, &seen));
            (own, trend)
        };
        Ok(Self { all: found.into_iter().map(with_trend).collect(), cuts })
    }

    pub fn main(&self) -> Option<&(Loop, Trend)> {
        self.all.first()
    }

    /// Every member has equally many.
    pub fn cuts(&self, process: usize) -> &[u64] {
        self.cuts.get(process).map_or(&[], Vec::as_slice)
    }

    /// How many rows, by `cuts`, lie before the first of the main loop.
    pub fn rows_before_main(&self) -> usize {
        let start = self.main().map_or(0, |main| main.0.time().start);
        let earlier = self
            .all
            .iter()
            .map(|own| &own.0)
            .filter(|own| own.is_shared && own.time().start < start);
        1 + earlier.map(|own| own.times().len()).sum::<usize>()
    }

    /// When each period ends, in order.
    pub fn periods(&self) -> Vec<(u64, Period)> {
        let (Some((main, trend)), Some(time)) = (self.main(), self.time()) else {
            return Vec::new();
        };
        let mut all = vec![(time.start, Period::StartUp), (main.time().start, Period::Other)];
        all.extend((0..main.rows.len()).map(|row| (main.times()[row + 1], trend.period(row))));
        all.chunk_by(|a, b| a.1 == b.1).map(|run| run[run.len() - 1]).collect()
    }

    /// From the start of the first to the end of the last.
    pub fn time(&self) -> Option<Range<u64>> {
        self.all
            .iter()
            .map(|own| own.0.time())
            .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }
}

/// The main loop, with rows for the `wanted` steps alone. Every worker must call this, and gets it.
pub(crate) fn choose(
    analysis: &Analysis,
    all: &Collective,
    wanted: Range<u64>,
) -> Result<Loop, Error> {
    let found = Search::new(analysis, wanted.clone()).complete(analysis, all, wanted.clone())?;
    all.decide(|| match found.into_iter().next().map(|own| own.0) {
        Some(main) if wanted.start < main.steps => Ok(main),
        Some(main) => Err(Error::NoSuchSteps(1, main.steps)),
        None => Err(Error::NoLoop),
    })
}

fn rows_of(analysis: &Analysis, wanted: Range<u64>) -> impl Fn(u64) -> Rows + Sync {
    let units = analysis.survey.context.members().iter().map(|group| group.slots).sum();
    move |steps| {
        Rows::new(
            if wanted.start < steps { wanted.start..wanted.end.min(steps) } else { 0..steps },
            units,
        )
    }
}

fn has_steps(analysis: &Analysis) -> bool {
    let limits = &analysis.survey.limits;
    !analysis.survey.context.is_profile && limits.region.is_none() && limits.chosen_steps.is_none()
}

impl Search {
    /// Only the `wanted` steps get rows.
    pub fn new(analysis: &Analysis, wanted: Range<u64>) -> Self {
        let survey = &analysis.survey;
        match survey.context.trace.workers.is_first()
            && has_steps(analysis)
            && survey.limits.step.is_none()
        {
            true => Self(in_calls(analysis, &rows_of(analysis, wanted))),
            false => Self::default(),
        }
    }

    /// A region's calls may be the steps instead.
    fn complete(
        self,
        analysis: &Analysis,
        all: &Collective,
        wanted: Range<u64>,
    ) -> Result<Vec<Found>, Error> {
        if !has_steps(analysis) {
            return Ok(Vec::new());
        }
        let named = named::find(
            analysis,
            all,
            self.0.first().map(|main| main.0.steps),
            &rows_of(analysis, wanted),
        )?;
        Ok(named.map_or(self.0, |own| Vec::from_iter(own.map(|own| (own, BTreeMap::new())))))
    }
}

/// The first rank may be a master with a loop of its own, so the last is tried too.
fn in_calls(analysis: &Analysis, rows: &(dyn Fn(u64) -> Rows + Sync)) -> Vec<Found> {
    let originals = Originals::new(analysis.survey.context.trace);
    let first = analysis.survey.in_window().next().unwrap_or(0);
    let last = analysis.survey.in_window().last().unwrap_or(0);
    let of_first = led_by(analysis, &originals, first, rows);
    let is_shared = |loops: &Vec<Found>| loops.first().is_some_and(|main| main.0.is_shared);
    if last == first || is_shared(&of_first) {
        return of_first;
    }
    Some(led_by(analysis, &originals, last, rows)).filter(is_shared).unwrap_or(of_first)
}

/// The first few threads of a process that may show its loop.
fn candidates(analysis: &Analysis, process: usize) -> impl Iterator<Item = usize> {
    let context = &analysis.survey.context;
    let threads = context.members().get(process).map_or(0..0, |group| group.threads.clone());
    threads.filter(|&at| context.threads[at].duty.needs_core()).take(3)
}

fn led_by(
    analysis: &Analysis,
    originals: &Originals,
    leader: usize,
    rows: &(dyn Fn(u64) -> Rows + Sync),
) -> Vec<Found> {
    let (survey, mut window) = (&analysis.survey, analysis.survey.window.clone());
    // The first to leave MPI_Init may be in its loop before the window opens.
    if !survey.limits.limits_time() {
        window.start = survey
            .scans
            .iter()
            .filter_map(|scan| scan.notes.initialised)
            .fold(window.start, u64::min);
    }
    let window = &window;
    let of_thread = |thread, of_devices| {
        let calls = Calls::of(analysis, originals, thread, of_devices);
        let mut rules = search::find(&calls, window);
        rules.retain(|rule| is_loop(survey.context.trace, &calls, rule, window));
        Some(rules).filter(|rules| !rules.is_empty())
    };
    let with = |own| candidates(analysis, leader).find_map(|thread| of_thread(thread, own));
    // A program writes or prints in only some of its steps.
    let is_plain = |rule: &Rule| {
        let kind = survey.context.trace.region(RegionId(rule.marker.site.0)).kind;
        !matches!(kind, RegionKind::Io | RegionKind::Thread)
            && (rule.span.end - rule.span.start) as f64
                >= PLAIN_SHARE * (window.end - window.start) as f64
    };
    let rules = match survey.context.devices(leader).is_empty() {
        true => with(DeviceCalls::None),
        false => [DeviceCalls::None, DeviceCalls::WaitsAndCopies]
            .into_iter()
            .find_map(|own| with(own).filter(|rules| rules.iter().any(is_plain)))
            .or_else(|| with(DeviceCalls::LaunchesToo)),
    };
    let rules = rules.unwrap_or_default();
    let of_rule = |rule: &Rule| {
        let (rows, members) = (rows(rule.steps), analysis.survey.context.members().len());
        let cuts =
            in_parallel(0..members, |process| follow(analysis, originals, process, rule, &rows));
        let (times, work): (_, Vec<_>) =
            cuts.into_iter().map(|own| own.map(|own| (own.times, own.work)).unzip()).unzip();
        Some((
            Loop::new(
                rule.marker.site.0,
                rule.steps,
                rows,
                times,
                leader,
                survey.in_window().count(),
            )?,
            work.into_iter().flatten().collect(),
        ))
    };
    let mut loops = Vec::from_iter(rules.iter().filter_map(|rule| Some((rule, of_rule(rule)?))));
    loops.sort_by_key(|(rule, _)| std::cmp::Reverse(rule.span.end - rule.span.start));
    loops.into_iter().map(|own| own.1).collect()
}

fn is_loop(trace: &Trace, calls: &Calls, rule: &Rule, window: &Range<u64>) -> bool {
    const MIN_STEPS: u64 = 10;
    let length = (rule.span.end - rule.span.start) as f64;
    let share = length / (window.end - window.start) as f64;
    if calls::is_signal(trace.region(RegionId(rule.marker.site.0))) {
        return share >= SIGNALS_SHARE;
    } else if share >= PLAIN_SHARE {
        return true;
    }
    let mut worked = 0;
    calls.visit(&rule.span, |call| worked = call.worked);
    rule.steps >= MIN_STEPS && worked as f64 >= PLAIN_SHARE * length
}

/// A process that runs other code than the leader's may still take as many steps.
fn follow(
    analysis: &Analysis,
    originals: &Originals,
    process: usize,
    rule: &Rule,
    rows: &Rows,
) -> Option<Cuts> {
    let calls = || {
        candidates(analysis, process)
            .map(|thread| Calls::of(analysis, originals, thread, rule.of_devices))
    };
    calls().find_map(|calls| cuts::by_rule(&calls, rule, rows)).or_else(|| {
        calls().find_map(|calls| {
            let own = search::with_steps(&calls, rule)?;
            cuts::by_rule(&calls, &own, rows)
        })
    })
}

/// By row, the work of the mean thread of each rank in the window, or of each thread if there is one process.
fn work(analysis: &Analysis, found: &Loop, seen: &BTreeMap<usize, Vec<u64>>) -> Vec<Vec<f32>> {
    let (context, rows) = (&analysis.survey.context, found.rows.len());
    let of_threads = |threads: Vec<usize>, width: usize| {
        let mut sums = vec![0.0; rows];
        for thread in threads.into_iter().filter(|&at| context.threads[at].duty.needs_core()) {
            if let Some(work) = seen.get(&thread) {
                sums.iter_mut().zip(work).for_each(|(sum, &ns)| *sum += ns as f32 / width as f32);
                continue;
            }
            let spots = analysis.survey.scans[thread].timeline.spots.iter();
            let weights = Vec::from_iter(spots.map(|spot| f64::from(calls::is_work(spot.class))));
            let cuts = &found.cuts[context.threads[thread].process];
            for (row, ns) in cuts::loads_in_life(analysis, thread, &weights, cuts) {
                // The first is the time before the loop.
                if let Some(sum) = sums.get_mut(row.wrapping_sub(1)) {
                    *sum += (ns / width as f64) as f32;
                }
            }
        }
        sums
    };
    match context.members() {
        [only] if !only.is_pooled => {
            let mut slots = vec![Vec::new(); only.slots];
            only.threads.clone().for_each(|at| slots[context.threads[at].slot].push(at));
            in_parallel(slots, |threads| of_threads(threads, 1))
        }
        members => in_parallel(analysis.survey.in_window().map(|at| &members[at]), |group| {
            of_threads(group.threads.clone().collect(), group.slots)
        }),
    }
}
