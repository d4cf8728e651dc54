//! Every stage of an analysis, in order.

mod kept;
mod read;
mod totals;

use weft_read::Trace;

use self::kept::{Kept, Plan};
use crate::causes::{self, Blame};
use crate::loops::{self, ALL_STEPS, Loops, Search};
use crate::model::context::Context;
use crate::model::edges::Links;
use crate::model::lists::Wanted;
use crate::replay::spread::with_helpers;
use crate::report::{self, Evidence, OvniStates, OwnMessages};
use crate::samples::{Sampled, Tallies};
use crate::sources::mpi::matching::exchange;
use crate::status::{self, Status};
use crate::survey::Survey;
use crate::whatif::targets;
use crate::workers::Collective;
use crate::{
    Analysis, Error, Limits, Options, Report, duties, findings, limits, scan, trials, waits,
};

/// The last stage that is needed.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Goal {
    /// How each thread ended, and what it had left open.
    Endings,
    Survey,
    Waits,
    Report,
}

pub(crate) struct Found<'t> {
    pub analysis: Analysis<'t>,
    /// On the first worker, if that was the goal.
    pub report: Option<(Report, Blame)>,
}

/// Runs on the current rayon pool, and fills the lists that are `wanted` on the way.
///
/// Every worker must call this. They meet in the lines that have `all`, and nowhere else.
pub(crate) fn run<'t>(
    trace: &'t Trace,
    options: &Options,
    wanted: Option<Wanted>,
    goal: Goal,
) -> Result<Found<'t>, Error> {
    let limits = options.limits.clone();
    read::check(trace, &limits)?;
    let mut context = Context::new(trace, options.memory_bytes, wanted);
    let all = Collective::new(trace, &context.store);
    let (own_processes, own_threads) = (context.own.clone(), context.own_threads.clone());

    let plan = Plan::new(&mut context, options, goal);
    let cache_to_fill = plan.cache_to_fill();

    // Each process on its own: its threads' totals and timelines, and the edges between them.
    let scopes = limits::scopes(&context, &all, &limits)?;
    let known_damage = trace.warnings();
    let mut own = read::scan_and_link(&context, &scopes, |thread| plan.extent(thread))?;

    // Between processes: messages and collectives become edges, which go to their threads.
    let (parcels, new_links) =
        (std::mem::take(&mut own.parcels), |nth| Links::new(&context.store, nth));
    let (mut matching, between) = exchange(&context, &all, parcels, plan.cut(), new_links)?;
    let known_waits = plan.complete(&context, &mut own, &mut matching);
    let links = read::deliver_links(&context, &all, own.links, between);
    let mut scans = all.gather_table(&own_threads, own.scans);
    // What is kept must also serve questions about other ranks.
    if cache_to_fill.is_none() {
        read::add_up(&context, &limits, &mut own.linked);
    }
    let linked = all.gather_table(&own_processes, own.linked);
    context.store.check()?;
    for process in if all.is_first() { 0..trace.processes.len() } else { own_processes } {
        let threads = context.process_threads[process].threads.clone();
        duties::assign(&mut context, process, &scans[threads.clone()]);
        threads.take(1).for_each(|main| duties::mark_sleeps(&context, main, scans.get_mut(main)));
    }
    scan::share_spots(scans.rows_mut());
    let (window, worlds) = Default::default();
    let mut survey = Survey { context, limits, scans, linked, scopes, matching, window, worlds };
    survey.set_window(all.decide(|| survey.find_window())?);

    // Each thread on its own: where it waited, and for whom.
    let own_waits = match known_waits {
        None if goal >= Goal::Waits => waits::find(&mut survey, links)?,
        known => known.unwrap_or_default(),
    };
    let thread_waits = all.gather_table(&own_threads, own_waits);
    let analysis = Analysis { survey, thread_waits, has_helpers: false.into() };
    let survey = &analysis.survey;
    survey.context.store.check()?;
    // Damage that only reading finds would go unsaid by a later analysis.
    let cache_to_fill = cache_to_fill.filter(|_| trace.warnings() == known_damage);
    let keep = || cache_to_fill.iter().for_each(|cache| Kept::save(cache, &analysis));
    if goal < Goal::Report {
        keep();
        return Ok(Found { analysis, report: None });
    }

    // Backwards through the waits for their causes; then the loops, and each process's samples and states.
    let mut search = Search::default();
    let blame = std::thread::scope(|beside| {
        beside.spawn(keep);
        // The search needs the pool. On a thread of its own, it could wait for this one for ever.
        rayon::in_place_scope(|pool| {
            pool.spawn(|_| search = Search::new(&analysis, ALL_STEPS));
            causes::assign(survey, &analysis.thread_waits, &all)
        })
    })?;
    let loops = Loops::new(&analysis, &all, search)?;
    let tallies = Tallies::new(&analysis, &all, &all.broadcast(|| loops.periods()));
    let ovni = OvniStates::new(survey, &all);
    all.gather_problems(trace);
    let find_targets =
        |names| targets::find(&analysis, &all, &loops, Some(&tallies.symbols), names);
    if !all.is_first() {
        find_targets(Default::default());
        with_helpers(&analysis, &all, || ());
        return Ok(Found { analysis, report: None });
    }

    // On the first worker: the tables, the findings with their predictions, and the doubts.
    let names = survey.names();
    let sampled = Sampled::new(&names, &tallies, survey.in_window().count());
    let evidence = Evidence {
        analysis: &analysis,
        names: &names,
        blame: &blame,
        loops: &loops,
        tallies: &tallies,
        sampled: &sampled,
        ovni: &ovni,
        own_messages: OwnMessages::pair(survey),
    };
    let mut report = report::build(&evidence);
    let (mut measured, trials) = trials::propose(&evidence, &report);
    let targets = find_targets(trials.iter().flat_map(|own| own.proposal.regions()).collect());
    with_helpers(&analysis, &all, || {
        trials::prove(&evidence, &mut report, &mut measured, trials, &targets)
    });
    findings::add(&mut report, &measured);
    report::add_warnings(&mut report, &evidence);
    Ok(Found { report: Some((report, blame)), analysis })
}

/// As `run`, within the times that all ranks have kept unless others are asked for.
fn run_within<'t>(trace: &'t Trace, options: &Options, goal: Goal) -> Result<Found<'t>, Error> {
    let mut limits = options.limits.within(trace)?;
    if let Some(steps) = limits.steps.clone() {
        // Only all of the run says where they are.
        let whole =
            Options { limits: Limits { region: None, ..limits.clone() }, ..options.clone() };
        let analysis = run(trace, &whole, None, Goal::Waits)?.analysis;
        let all = Collective::new(trace, &analysis.survey.context.store);
        limits = limits.with_steps(loops::choose(&analysis, &all, steps)?);
    }
    let mut found = run(trace, &Options { limits, ..options.clone() }, None, goal)?;
    let findings = found.report.iter_mut().flat_map(|own| &mut own.0.findings);
    findings
        .filter(|own| !own.whatif.is_empty())
        .for_each(|own| own.whatif.extend(options.limits.arguments()));
    Ok(found)
}

impl<'t> Analysis<'t> {
    pub fn new(trace: &'t Trace, options: &Options) -> Result<Self, Error> {
        Ok(run_within(trace, options, Goal::Waits)?.analysis)
    }
}

impl Report {
    /// Of a trace that one worker opened, and without any totals that follow its events.
    pub fn new(trace: &Trace, options: &Options) -> Result<Self, Error> {
        Ok(run_within(trace, options, Goal::Report)?.report.ok_or(Error::Abandoned)?.0)
    }
}

impl Status {
    pub fn new(trace: &Trace, options: &Options) -> Result<Self, Error> {
        let survey = run(trace, options, Some(Wanted::default()), Goal::Endings)?.analysis.survey;
        Ok(status::diagnose(&survey, &survey.names()))
    }
}
