//! The time that a name stands for. It takes every name that a report gives.

use std::collections::{BTreeMap, BTreeSet};

use weft_format::LabelId;

use crate::loops::Loops;
use crate::model::change::{ALL_KERNELS, ALL_WORK, LAUNCHES, LOOP, RUNTIME, SHUT_DOWN, START_UP};
use crate::model::place::{Class, Place, Spot};
use crate::model::programs::Programs;
use crate::names::{IDLE, Names, brief, find_regions, unqualified};
use crate::replay::balance::{all_kernels, all_launches, all_work};
use crate::replay::selection::Selection;
use crate::report::short_path;
use crate::samples::shares::{self, Wanted};
use crate::samples::symbols::Symbols;
use crate::workers::Collective;
use crate::{Analysis, Error};

/// A report has these for time that is nobody's work.
const NO_WORK: [Place; 4] = [Place::Waiting, Place::Unrecorded, Place::Paused, Place::Unexplained];

#[derive(Default)]
pub(crate) struct Target {
    /// Within the window.
    pub selection: Selection,
    /// Of each thread, with its process, the time that no replay covers.
    pub outside: Vec<(usize, f64)>,
    /// Or the length of the whole part of the job that it names.
    pub period_ns: f64,
}

pub(crate) type Targets = BTreeMap<String, Result<Target, Error>>;

/// Every worker must call this. The first has the `names`, and gets them.
pub(crate) fn find(
    analysis: &Analysis,
    all: &Collective,
    loops: &Loops,
    symbols: Option<&Symbols>,
    names: BTreeSet<&str>,
) -> Targets {
    let mut targets =
        if all.is_first() { among_events(analysis, loops, names) } else { Targets::new() };
    let unknown =
        || Vec::from_iter(targets.iter().filter(|own| own.1.is_err()).map(|own| own.0.clone()));
    let unknown = all.broadcast(unknown);
    if unknown.is_empty() {
        return targets;
    }
    let made = symbols.is_none().then(|| Symbols::new(analysis.survey.context.trace, all));
    let Some(symbols) = symbols.or(made.as_ref()) else { return targets };
    let wanted = Vec::from_iter(unknown.iter().map(|name| sampled(symbols, name)));
    let mut shares =
        shares::of(analysis, all, symbols, &Vec::from_iter(wanted.iter().flatten())).into_iter();
    for (name, wanted) in unknown.into_iter().zip(&wanted).filter(|_| all.is_first()) {
        let Some(Err(error)) = targets.remove(&name) else { continue };
        let found = match wanted.as_ref().and_then(|_| shares.next()) {
            Some(own) if matches!(error, Error::Throttled(_)) && own.is_empty() => Err(error),
            Some(own) => Ok(Target {
                selection: Selection::new(own.by_thread),
                outside: own.outside,
                period_ns: 0.0,
            }),
            None => Err(error.also_among(symbols.names.iter().map(|name| &**name))),
        };
        targets.insert(name, found);
    }
    targets
}

/// Without what only samples know, and so on the first worker alone.
pub(crate) fn among_events<'n>(
    analysis: &Analysis,
    loops: &Loops,
    names: impl IntoIterator<Item = &'n str>,
) -> Targets {
    let labels = analysis.survey.names();
    names
        .into_iter()
        .map(|name| (name.to_owned(), recorded(analysis, loops, &labels, name)))
        .collect()
}

/// The name as it is, and then without what a table or a sentence has put around it.
fn spellings(name: &str) -> impl Iterator<Item = &str> {
    let last = name.rsplit(" > ").next().unwrap_or(name);
    let bare = last.strip_suffix(')').and_then(|own| Some(own.rsplit_once(" (")?.0));
    [name, last, last.strip_prefix("the ").unwrap_or(last)].into_iter().chain(bare)
}

fn sampled(symbols: &Symbols, name: &str) -> Option<Wanted> {
    spellings(name).find_map(|name| {
        // A table has a line as "cg.c:40 in solve".
        let line = name.split(" in ").next().filter(|line| symbols.has_line(line));
        let is_short = |own: &str| unqualified(own) == name || brief(own) == name;
        let short = (0..).zip(&symbols.names).filter(|own| is_short(own.1)).map(|own| own.0);
        let functions =
            symbols.find(name).map_or_else(|| short.collect(), |function| vec![function]);
        match functions.is_empty() {
            true => line.map(|line| Wanted::Line(line.into())),
            false => Some(Wanted::Functions(functions)),
        }
    })
}

/// Among all that events show.
fn recorded(
    analysis: &Analysis,
    loops: &Loops,
    labels: &Names,
    name: &str,
) -> Result<Target, Error> {
    if analysis.survey.is_throttled(name) {
        return Err(Error::Throttled(name.into()));
    }
    if let Some(period_ns) =
        part_of_job(analysis, loops, name).or_else(|| of_loop(loops, labels, name))
    {
        return Ok(Target { period_ns, ..Target::default() });
    }
    let selection = match name {
        ALL_WORK => Ok(all_work(analysis, false)),
        ALL_KERNELS => Ok(all_kernels(analysis)),
        LAUNCHES => Ok(all_launches(analysis)),
        IDLE => Ok(Selection::of(analysis, |_, spot| spot.class == Class::Idle)),
        RUNTIME => Ok(Selection::of(analysis, |_, spot| {
            matches!(spot.class, Class::Runtime | Class::Idle)
        })),
        _ if NO_WORK.iter().any(|&place| labels.label(place).is_called(name)) => {
            Ok(Selection::default())
        }
        // No region is called so, and looking for the likeliest takes long.
        _ if name.starts_with("code ")
            && let Some(found) = labelled(analysis, labels, name) =>
        {
            Ok(found)
        }
        _ => find_regions(analysis.survey.context.trace, name)
            .map(|regions| Selection::of_regions(analysis, &regions))
            .or_else(|error| {
                let is_call = |name| find_regions(analysis.survey.context.trace, name).ok();
                // The site of a function's hottest line is no site of a call.
                let exact = spellings(name).take(3).filter(|&own| own != name).find_map(is_call);
                (labelled(analysis, labels, name).or_else(|| file(analysis, labels, name)))
                    .or_else(|| Some(Selection::of_regions(analysis, &exact?)))
                    .ok_or(error)
            }),
    };
    match (selection, program(analysis, name)) {
        (Ok(selection), _) => Ok(Target::of(analysis, selection)),
        (Err(error), program) => program.ok_or(error),
    }
}

impl Target {
    fn of(analysis: &Analysis, selection: Selection) -> Self {
        let threads = &analysis.survey.context.threads;
        let outside = selection.0.iter().enumerate().filter(|own| !own.1.is_empty()).map(
            |(thread, weights)| {
                let (process, lengths) =
                    (threads[thread].process, &analysis.thread_waits[thread].spot_outside_ns);
                let inside = if analysis.is_replayed(process) {
                    0.0
                } else {
                    selection.ns(analysis, thread)
                };
                (
                    process,
                    inside
                        + weights
                            .iter()
                            .zip(lengths)
                            .map(|(weight, &ns)| weight * ns as f64)
                            .sum::<f64>(),
                )
            },
        );
        Self { outside: outside.collect(), selection, period_ns: 0.0 }
    }
}

/// From the start of the first rank to the first loop, or from the last loop to the end of the last.
fn part_of_job(analysis: &Analysis, loops: &Loops, name: &str) -> Option<f64> {
    let survey = &analysis.survey;
    let members = || survey.in_window().map(|at| &survey.context.trace.processes[at]);
    let life = match survey.limits.limits_time() {
        true => survey.window.clone(),
        false => members().map(|own| own.start).min()?..members().map(|own| own.end).max()?,
    };
    let middle = loops.time().unwrap_or(survey.window.clone());
    match name {
        START_UP => Some(middle.start.saturating_sub(life.start) as f64),
        SHUT_DOWN => Some(life.end.saturating_sub(middle.end) as f64),
        _ => None,
    }
}

/// "loop at MPI_Allreduce (cg.c:88)".
fn of_loop(loops: &Loops, labels: &Names, name: &str) -> Option<f64> {
    let marker = name.strip_prefix(LOOP)?.split_once("at ")?.1;
    let found = loops.all.iter().map(|own| &own.0).filter(|own| labels.call(own.region) == marker);
    found.map(|own| (own.time().end - own.time().start) as f64).reduce(|a, b| a + b)
}

fn labelled(analysis: &Analysis, labels: &Names, name: &str) -> Option<Selection> {
    let is_named = |place| spellings(name).take(3).any(|name| labels.label(place).is_called(name));
    let is_it = |spot: &Spot| {
        spot.class != Class::Unrecorded && (is_named(spot.place) || is_named(spot.place.family()))
    };
    Some(Selection::of(analysis, |_, spot| is_it(spot))).filter(|own| !own.is_empty())
}

/// The calls on a file. MPI-IO's at one site are not told apart by their files.
fn file(analysis: &Analysis, labels: &Names, name: &str) -> Option<Selection> {
    let (survey, context) = (&analysis.survey, &analysis.survey.context);
    let is_it = |path: &str| path == name || short_path(path) == name;
    let of_thread = |scan: &crate::scan::Scanned| {
        let mut by_call = BTreeMap::<_, [f64; 2]>::new();
        for (key, used) in &scan.notes.own_calls {
            let which = usize::from(key.file > 0 && is_it(context.trace.label(LabelId(key.file))));
            by_call.entry((key.region, key.node)).or_default()[which] += used.ns.max(1) as f64;
        }
        let mut in_mpi = [0.0; 2];
        for (&(file, _), used) in &scan.notes.files {
            in_mpi[usize::from(is_it(&labels.comm(file)))] += used.ns.max(1) as f64;
        }
        (by_call, in_mpi)
    };
    let times = Vec::from_iter(survey.scans.iter().map(of_thread));
    let selection = Selection::weighing(analysis, |thread, spot| {
        let (by_call, in_mpi) = &times[thread];
        let in_mpi = (context.role(spot.place) == Some(weft_format::Role::Io)).then_some(in_mpi);
        by_call
            .get(&(spot.call, spot.node))
            .or(in_mpi)
            .map_or(0.0, |[others, own]| own / (others + own).max(1.0))
    });
    Some(selection).filter(|own| !own.is_empty())
}

fn program(analysis: &Analysis, name: &str) -> Option<Target> {
    let mut programs = Programs::new(analysis.survey.context.trace).all;
    programs.retain(|own| spellings(name).any(|name| own.name == name));
    let period_ns = programs.iter().map(|own| own.apart_ns as f64).sum();
    (!programs.is_empty()).then(|| Target { period_ns, ..Target::default() })
}
