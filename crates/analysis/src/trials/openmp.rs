//! Time that OpenMP threads lose.

use std::collections::BTreeMap;

use weft_format::{RegionId, RegionKind, Role};

use super::{Evidence, Suspect, Trial};
use crate::findings::{SMALL_TASK_S, growing_imbalance, share_of_cpu, times, who_is_slowest};
use crate::model::change::Change;
use crate::model::place::Place;
use crate::replay::selection::Selection;
use crate::words::{percent, plural, time};
use crate::{Finding, FindingKind, Pattern, Report};

pub(super) fn trials(evidence: &Evidence, report: &Report) -> Vec<Trial> {
    let in_team = |pattern| matches!(pattern, Pattern::OmpBarrier | Pattern::OmpTaskwait);
    let at_barriers = evidence.suspects(report, in_team, 3);
    let when_idle = evidence.suspects(report, |pattern| pattern == Pattern::OmpIdle, 2);
    let mut trials: Vec<_> =
        at_barriers.iter().filter_map(|s| in_a_team(evidence, report, s)).collect();
    trials.extend(
        when_idle
            .iter()
            .map(|suspect| serial(evidence, report, suspect, "outside parallel regions")),
    );
    trials.extend(lock(evidence, report));
    trials
}

/// Work that one thread does while the rest of its team has none.
fn serial(evidence: &Evidence, report: &Report, suspect: &Suspect, how: &str) -> Trial {
    let (analysis, label) = (evidence.analysis, suspect.label.clone());
    let outside = suspect.symptom.0 == Pattern::OmpIdle;
    let selection = Selection::of(analysis, |thread, spot| {
        spot.place.family() == suspect.family
            && (!outside || analysis.survey.context.threads[thread].number == 0)
    });
    let longest = (0..analysis.survey.context.members().len())
        .map(|p| selection.process_ns(analysis, p))
        .fold(0.0, f64::max);
    let text = format!(
        "{} of all CPU time is lost to idle OpenMP threads while one runs {}, for {} {how}.",
        percent(share_of_cpu(report, suspect.seconds)),
        label.phrase,
        time(longest / 1e9)
    );
    let advice = match report.ranks {
        2.. if report.has_ranks => "Parallelise it, or run more ranks with fewer threads each.",
        _ => "Parallelise it, or overlap it with other work.",
    };
    let finding = Finding::new(FindingKind::IdleThreads, text, advice).at(&label);
    Trial::new(
        finding,
        "Running it on all threads would save about",
        Change::Share { region: evidence.name(suspect.family) },
    )
}

fn in_a_team(evidence: &Evidence, report: &Report, suspect: &Suspect) -> Option<Trial> {
    let (analysis, context) = (evidence.analysis, &evidence.analysis.survey.context);
    let region = suspect.family.region().map(|region| context.trace.region(RegionId(region)))?;
    let (label, selection) = (suspect.label.clone(), evidence.select(suspect));
    // The thread that is furthest above its rank's mean.
    let excesses = context.members().iter().flat_map(|group| {
        let mean = group.threads.clone().map(|t| selection.ns(analysis, t)).sum::<f64>()
            / group.slots as f64;
        group.threads.clone().map(move |thread| (thread, mean)).collect::<Vec<_>>()
    });
    let excess = |&(thread, mean): &(usize, f64)| selection.ns(analysis, thread) - mean;
    let (thread, mean) = excesses.max_by(|a, b| excess(a).total_cmp(&excess(b)))?;
    let group = &context.process_threads[context.threads[thread].process];
    let holders = group.threads.clone().filter(|&t| selection.ns(analysis, t) > 0.0).count();
    let lost = percent(share_of_cpu(report, suspect.seconds));
    let barrier = evidence.names.call(suspect.symptom.1);

    let name = evidence.name(suspect.family);
    if region.kind == RegionKind::Task {
        let graph = report.task_graphs.iter().max_by(|a, b| a.work_s.total_cmp(&b.work_s))?;
        if graph.work_s / (graph.tasks as f64) < SMALL_TASK_S {
            return None;
        }
        let text = format!(
            "{lost} of all CPU time is spent in {barrier} with no task to run, waiting for {}. The \
             tasks hold {} of work and their longest chain takes {}, so they can keep {:.1} \
             threads busy.",
            label.phrase,
            time(graph.work_s),
            time(graph.span_s),
            graph.work_s / graph.span_s
        );
        let advice = "Split the longest tasks, start them first, or remove dependences.";
        let all: f64 =
            (0..context.threads.len()).map(|thread| selection.ns(analysis, thread)).sum();
        // Shared with the waiting threads, the same work would end this much sooner.
        let factor =
            (all / (all + suspect.seconds * 1e9)).max(1.0 / context.slots_around(thread) as f64);
        let finding = Finding::new(FindingKind::FewTasks, text, advice).at(&label);
        return Some(Trial::new(
            finding,
            "Keeping all threads busy would save about",
            Change::scale(&name, factor),
        ));
    }
    let one_at_a_time = ["single", "masked"].iter().any(|name| region.name.ends_with(name));
    if holders == 1 || (region.role == Role::Workshare && one_at_a_time) {
        return Some(serial(evidence, report, suspect, &format!("with the others in {barrier}")));
    }

    let (rank, noun) = (context.process_of(thread).rank, crate::words::rank_noun(report.has_ranks));
    let of_rank = if report.ranks > 1 { format!(" of {noun} {rank}") } else { String::new() };
    let (number, ratio) =
        (context.threads[thread].number, times(selection.ns(analysis, thread) / mean));
    let lead = format!("{lost} of all CPU time is spent at the barrier after {}", label.phrase);
    let growing = growing_imbalance(report).filter(|_| report.ranks == 1).unwrap_or_default();
    let lasting = Finding::new(
        FindingKind::ThreadImbalance,
        format!("{lead}: thread {number}{of_rank} has {ratio} the mean work.{growing}"),
        "Try schedule(dynamic) or schedule(guided), or split the work more evenly.",
    );
    let moving = Finding::new(
        FindingKind::MovingImbalance,
        format!("{lead}: {}.", who_is_slowest(report, "thread")),
        "Try schedule(dynamic) or nowait, and bind the threads with OMP_PROC_BIND=true.",
    );
    let trial = Trial::new(
        lasting.at(&label),
        "Balancing it would save about",
        Change::BalanceThreads { region: name },
    );
    Some(Trial { if_moving: Some(moving.at(&label)), ..trial })
}

fn lock(evidence: &Evidence, report: &Report) -> Option<Trial> {
    let mut sites: BTreeMap<_, (f64, u64)> = BTreeMap::new();
    for row in &report.locks {
        let (seconds, waits) = sites.entry((&row.region, &row.site)).or_default();
        (*seconds, *waits) = (*seconds + row.seconds, *waits + row.count);
    }
    let (key, (seconds, waits)) = sites.into_iter().max_by(|a, b| a.1.0.total_cmp(&b.1.0))?;
    let worst = report.locks.iter().find(|row| (&row.region, &row.site) == key)?;
    let context = &evidence.analysis.survey.context;
    let is_meant = |region: u32| {
        let (name, site) = evidence.names.region(region);
        (&name, &site) == key
    };
    let region = (0..context.facts.len() as u32)
        .filter(|&r| context.facts(r).role == Role::LockWait)
        .find(|&r| is_meant(r))?;
    let label = evidence.names.label(Place::Region(region));
    let taken = worst.holder_site.as_ref().filter(|site| Some(*site) != worst.site.as_ref());
    let text = format!(
        "{} of all CPU time is spent waiting for the lock of {}, in {}. Most often thread \
         {} holds it{}.",
        percent(share_of_cpu(report, seconds)),
        label.phrase,
        plural(waits, "wait"),
        worst.holder_thread,
        taken.map(|site| format!(", from {site}")).unwrap_or_default()
    );
    let advice =
        "Do less while holding the lock, use a reduction, or give each thread its own data.";
    let finding = Finding::new(FindingKind::LockContention, text, advice).at(&label);
    Some(Trial::new(
        finding,
        "Without contention the run would save about",
        Change::NoWait { region: evidence.names.call(region) },
    ))
}
