//! Where most of the job's time goes: a function, the start-up, or a step of a script.

use weft_format::RegionKind;

use super::{Branch, Finding, FindingKind, HotPath, Measurements, Part, Trial};
use crate::Report;
use crate::model::change::{Change, SHUT_DOWN, START_UP};
use crate::words::{count, percent, time};

/// The share of the job that makes a hot spot stand out, and any other part of it.
const HOT: f64 = 0.3;
const LONG: f64 = 0.2;
/// Any program takes so long to start and end MPI, and less of a hot spot has too few samples.
const MIN_PART_S: f64 = 0.5;
const MIN_HOT_S: f64 = 0.1;
const USUAL_MPI_S: f64 = 2.0;

/// Parts of the names of functions that format numbers in C, C++ and Fortran.
const CONVERSIONS: &[&str] =
    &["printf", "scanf", "strtod", "_M_insert", "_M_extract", "gfortran_transfer", "gfortran_st_"];

const IMPORTS: &str = "Import less, or later. On a cluster, keep the packages in one archive or on the nodes' own disks.";

fn is_import(path: &HotPath) -> bool {
    let labels = [&path.spot, &path.within].into_iter().flatten().map(|own| &own.label);
    labels.chain(&path.caller).any(|label| &*label.region == weft_names::python::IMPORT)
}

pub(super) fn trials(measured: &Measurements, report: &Report) -> Vec<Trial> {
    let set_up = set_up(measured, report);
    let of_path = |path: &HotPath| match path.part {
        Part::Main => hot_spot(path, report),
        Part::StartUp if set_up.is_some() => None,
        _ => long_part(path, report),
    };
    let others = Vec::from_iter(measured.hot_paths.iter().filter_map(of_path));
    set_up.into_iter().chain(others).collect()
}

fn steps(report: &Report) -> String {
    let describe = |main: &crate::report::LoopRow| {
        format!(
            " The main loop's {} steps take {} each.",
            count(main.steps),
            time(main.mean_step_s)
        )
    };
    report.loops.first().map(describe).unwrap_or_default()
}

/// A start-up of which most lies between `MPI_Init` and the first loop.
fn set_up(measured: &Measurements, report: &Report) -> Option<Trial> {
    let (all_s, first_s) =
        (report.around_loops()?[0], report.loops.iter().map(|own| own.start_s).reduce(f64::min)?);
    // Threads that meet for a small part of the run are a pool, and no main loop.
    let main = report.loops.first()?;
    let is_of_threads =
        report.profile.iter().any(|row| row.name == main.region && row.kind == RegionKind::Thread);
    (!is_of_threads || main.seconds() >= HOT * report.run_s()).then_some(())?;
    let inside_s = first_s - report.start_s;
    (inside_s >= MIN_PART_S.max(HOT * report.run_s()).max(all_s / 2.0)).then_some(())?;
    let mut text = format!(
        "The start-up hides the loop: {} of the job's {} ({}) passes before the first step.",
        time(all_s),
        time(report.run_s()),
        percent(all_s / report.run_s())
    );
    text.extend(
        measured.in_start_up.as_ref().map(|label| format!(" Most is in {}.", label.phrase)),
    );
    let advice =
        "A longer run would amortise it. To judge the loop alone, use 'weft report --steps 1-'.";
    let finding = Finding::new(FindingKind::StartUp, text + &steps(report), advice);
    let finding = measured.in_start_up.iter().fold(finding, |finding, label| finding.at(label));
    Some(Trial::bound(
        finding,
        "Shortening the start-up would save up to",
        Change::scale(START_UP, 0.0),
    ))
}

/// One flaw is one finding. That on a call which is most of the start-up tells more than the start-up's.
pub(super) fn merge_start_up(findings: &mut Vec<Finding>, measured: &Measurements) {
    const MOST: f64 = 0.7;
    let is_start_up = |own: &Finding| own.kind == FindingKind::StartUp;
    let (Some(call), Some(at)) = (&measured.start_up_call, findings.iter().position(is_start_up))
    else {
        return;
    };
    let least_s = findings[at].gain_s.map(|gain| MOST * gain);
    let is_same = |own: &&mut Finding| {
        !is_start_up(own)
            && (own.region.as_ref(), &own.site) == (Some(&call.region), &call.site)
            && own.gain_s >= least_s
    };
    if let Some(same) = findings.iter_mut().find(is_same) {
        same.advice += " It is most of the start-up, which 'weft report --steps 1-' leaves out.";
        findings.remove(at);
    }
}

/// "solve (cg.c:40), called by step; most of it in dot (31%)".
fn describe(path: &HotPath, spot: &Branch, report: &Report) -> String {
    let mut text = spot.label.phrase.to_string();
    text.extend(path.caller.as_ref().map(|caller| format!(", called by {}", caller.phrase)));
    text.extend(path.within.as_ref().map(|within| {
        format!(
            "; within it, {} takes {}",
            within.label.phrase,
            percent(within.times.total() / report.run_s())
        )
    }));
    text
}

fn hot_spot(path: &HotPath, report: &Report) -> Option<Trial> {
    let spot = path.spot.as_ref()?;
    let (times, seconds) = (spot.times, spot.times.total());
    // Waits and files have findings of their own, which know more.
    let is_computed = times.work_s + times.kernel_s + times.no_core_s >= seconds / 2.0;
    (is_computed && seconds >= MIN_HOT_S.max(HOT * report.elapsed_s)).then_some(())?;
    let program =
        if report.programs.len() > 1 { format!(" of {}", path.program) } else { String::new() };
    let text = format!(
        "{} of the run{program} is spent in {}. That time is {}.",
        percent(seconds / report.run_s()),
        describe(path, spot, report),
        times.describe(0.05, 3)
    );
    let innermost = &path.within.as_ref().unwrap_or(spot).label.region;
    let advice = match () {
        () if CONVERSIONS.iter().any(|word| innermost.contains(word)) => {
            "That turns numbers into text, or back. Use a binary format, or write less often."
        }
        () if is_import(path) => IMPORTS,
        () if path.within.as_ref().unwrap_or(spot).is_script => {
            "That is Python's interpreter at work. Use NumPy's whole arrays, or compile it, as Numba does."
        }
        () if times.kernel_s >= seconds / 3.0 => {
            "Kernel time comes from page faults and system calls: reuse memory instead of \
             allocating it anew, and make fewer calls."
        }
        () if report.describe_cores().is_some()
            && report.threads == 1
            && report.programs.iter().any(|own| own.cores > 1) =>
        {
            "It runs on one core. Look for a better algorithm, compiler options, or a way to use more cores."
        }
        () => "Look for a better algorithm or library, fewer calls, and vectorisation.",
    };
    let finding = Finding::new(FindingKind::HotSpot, text, advice).at(&spot.label);
    Some(Trial::bound(
        finding,
        "Making it faster would save up to",
        Change::scale(&spot.label.region, 0.0),
    ))
}

fn long_part(path: &HotPath, report: &Report) -> Option<Trial> {
    let (seconds, mpi_s) = (path.times.total(), path.times.mpi_s);
    let unusual_s = seconds - if mpi_s < USUAL_MPI_S { mpi_s } else { 0.0 };
    (unusual_s >= MIN_PART_S.max(LONG * report.run_s())).then_some(())?;
    let (kind, what, advice) = match path.part {
        Part::StartUp => (
            FindingKind::StartUp,
            "passes before all ranks have left MPI_Init".into(),
            "Do that once and keep its result, or share it among the ranks. A longer run would amortise it.",
        ),
        Part::ShutDown => (
            FindingKind::ShutDown,
            "comes after the ranks have reached MPI_Finalize".into(),
            "Share that work among the ranks, or leave it to a job with fewer cores.",
        ),
        _ => (
            FindingKind::ScriptStep,
            format!("goes to {}, beside the parallel program", path.program),
            "Speed that step up, or give it a job of its own with fewer cores.",
        ),
    };
    let advice = if is_import(path) { IMPORTS } else { advice };
    let mut text = format!(
        "{} of the job's {} {what}: {}.",
        time(seconds),
        time(report.run_s()),
        path.times.describe(0.1, 3)
    );
    text.extend(
        path.spot.as_ref().map(|spot| format!(" Most is in {}.", describe(path, spot, report))),
    );
    let around = |side: usize, words| {
        let all_s =
            report.around_loops().map(|both| both[side]).filter(|&all| all > 1.05 * seconds);
        all_s.map(|all| format!(" In all, {} lies {words}.", time(all))).unwrap_or_default()
    };
    let (text, name) = match path.part {
        Part::StartUp => (text + &around(0, "before the first step") + &steps(report), START_UP),
        Part::ShutDown => (text + &around(1, "after the last step"), SHUT_DOWN),
        _ => (text, &*path.program),
    };
    let finding = path
        .spot
        .iter()
        .fold(Finding::new(kind, text, advice), |finding, spot| finding.at(&spot.label));
    Some(Trial::bound(finding, "Shortening it would save up to", Change::scale(name, 0.0)))
}
