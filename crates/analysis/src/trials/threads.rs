//! Time that a program's own threads lose to each other.

use std::collections::BTreeMap;

use weft_format::{GIL, RegionId};

use super::{Evidence, Suspect, Trial};
use crate::findings::{share_of_cpu, times, who_is_slowest};
use crate::model::change::{ALL_WORK, Change};
use crate::model::context::Duty;
use crate::model::patterns::Symptom;
use crate::model::place::{Class, Place};
use crate::names::Label;
use crate::replay::balance::waves;
use crate::replay::selection::Selection;
use crate::words::{percent, plural, rank_noun, seconds, time};
use crate::{Finding, FindingKind, Pattern, Report};

pub(super) fn trials(evidence: &Evidence, report: &Report) -> Vec<Trial> {
    let is_awaited = |pattern| matches!(pattern, Pattern::ThreadCondition | Pattern::ThreadBarrier);
    let (mut suspects, lock) = (evidence.suspects(report, is_awaited, 2), lock(evidence, report));
    suspects.retain(|suspect| !is_lock(evidence, suspect.symptom));
    let serial = suspects.iter().filter_map(|suspect| serial(evidence, report, suspect));
    let mut trials = Vec::from_iter(serial);
    // Threads that queue for a lock take uneven turns because of that.
    let at_locks =
        report.waits.iter().filter(|row| row.pattern == Pattern::ThreadLock).map(|row| row.seconds);
    if trials.is_empty() && share_of_cpu(report, at_locks.sum()) < 0.1 {
        trials.extend(imbalance(evidence, report));
    }
    trials.extend(lock);
    trials
}

/// Work that one thread of a process does, while the others wait for it.
fn serial(evidence: &Evidence, report: &Report, suspect: &Suspect) -> Option<Trial> {
    let (analysis, context) = (evidence.analysis, &evidence.survey().context);
    let selection = evidence.select(suspect);
    let ns = |thread| selection.ns(analysis, thread);
    let thread = evidence.survey().chosen_threads().max_by(|&a, &b| ns(a).total_cmp(&ns(b)))?;
    let is_alone =
        ns(thread) >= 0.9 * selection.process_ns(analysis, context.threads[thread].process);
    (is_alone && !evidence.has_own_finding(suspect, false)).then_some(())?;
    let (process, others) =
        (context.threads[thread].process, (context.slots_around(thread) as f64 - 1.0).max(1.0));
    let label = evidence.sampled.as_threads_excess(suspect.family, process, others);
    let label = label.as_ref().unwrap_or(&suspect.label);
    let share = evidence.sampled.share_of(suspect.family, label, process);
    let text = format!(
        "{} of all CPU time is spent waiting in {} while thread {} alone runs {}, for {}.",
        percent(share_of_cpu(report, suspect.seconds)),
        evidence.names.label(Place::Region(suspect.symptom.1)).phrase,
        context.threads[thread].number,
        label.phrase,
        time(share * ns(thread) / 1e9)
    );
    let region = if share < 1.0 { label.region.to_string() } else { evidence.name(suspect.family) };
    let finding = Finding::new(
        FindingKind::IdleThreads,
        text,
        "Share that work among the threads, or overlap it with theirs.",
    );
    Some(Trial::bound(
        finding.at(label),
        "Running it on all threads would save up to",
        Change::Share { region },
    ))
}

fn imbalance(evidence: &Evidence, report: &Report) -> Option<Trial> {
    const UNEVEN: f64 = 1.1;
    let (analysis, context) = (evidence.analysis, &evidence.survey().context);
    // A team of OpenMP's has findings of its own.
    let has_own_threads = Vec::from_iter(context.process_threads.iter().map(|group| {
        let others =
            || group.threads.clone().skip(1).filter(|&at| context.threads[at].duty == Duty::Full);
        // Where threads block unseen, as Go's do, nothing says who waits for whom.
        let unseen_ns: f64 = group.threads.clone().next().map_or(0.0, |main| {
            evidence.tallies.processes[context.threads[main].process].blocked_unseen_ns()
        });
        group.slots > 1
            && unseen_ns < 0.2e9 * report.elapsed_s
            && !group.is_pooled
            && others().all(|at| analysis.survey.scans[at].nodes[0].class == Class::Work)
    }));
    let selection = Selection::of(analysis, |at, spot| {
        let thread = &context.threads[at];
        spot.class == Class::Work
            && thread.duty == Duty::Full
            && has_own_threads[thread.process]
            && evidence.is_on_duty(at)
    });
    let ns = |thread| selection.ns(analysis, thread);
    let working = |process: usize| {
        context.process_threads[process].threads.clone().filter(|&at| ns(at) > 0.0).collect()
    };
    let waves = Vec::from_iter(
        evidence.survey().chosen().flat_map(|process| waves(analysis, working(process))),
    );
    let mean = |wave: &[usize]| {
        wave.iter().map(|&at| ns(at)).sum::<f64>()
            / wave.len().min(context.slots_around(wave[0])) as f64
    };
    let heaviest =
        |wave: &[usize]| wave.iter().copied().max_by(|&a, &b| ns(a).total_cmp(&ns(b))).unwrap_or(0);
    let excess = |wave: &&Vec<usize>| ns(heaviest(wave)) - mean(wave);
    let worst = waves.iter().max_by(|a, b| excess(a).total_cmp(&excess(b)))?;
    let (thread, ratio) = (heaviest(worst), ns(heaviest(worst)) / mean(worst));

    let label = busiest_place(evidence, thread)?;
    let moving = Finding::new(
        FindingKind::MovingImbalance,
        format!(
            "The threads wait for each other after {}, where {}.",
            label.phrase,
            who_is_slowest(report, "thread")
        ),
        "Hand out the work in smaller pieces, or synchronise less often.",
    );
    let (rank, noun) = (context.process_of(thread).rank, rank_noun(report.has_ranks));
    let of_rank = if report.ranks > 1 { format!(" of {noun} {rank}") } else { String::new() };
    let text = format!(
        "Thread {}{of_rank} has {} the mean work of {}, most of all in {}. The others are done early, or wait for it.",
        context.threads[thread].number,
        times(ratio),
        plural(context.slots_around(thread) as u64, "thread"),
        label.phrase
    );
    let advice = "Split the work more evenly, or hand it out in small pieces as threads get free.";
    let finding = Finding::new(FindingKind::ThreadImbalance, text, advice).at(&label);
    let trial = Trial::new(
        finding,
        "Balancing it would save about",
        Change::BalanceThreads { region: ALL_WORK.into() },
    );
    Some(Trial { if_moving: Some(moving.at(&label)), must_move: ratio < UNEVEN, ..trial })
}

fn busiest_place(evidence: &Evidence, thread: usize) -> Option<Label> {
    let spots = evidence.survey().scans[thread]
        .timeline
        .spots
        .iter()
        .zip(&evidence.analysis.thread_waits[thread].spot_ns);
    let family = spots
        .filter(|(spot, _)| spot.class == Class::Work)
        .max_by_key(|own| own.1)?
        .0
        .place
        .family();
    Some(evidence.sampled.by_time(family).unwrap_or_else(|| evidence.names.label(family)))
}

/// Rust's and TBB's locks wait in a futex.
fn is_lock(evidence: &Evidence, (pattern, region): Symptom) -> bool {
    if pattern != Pattern::ThreadCondition || !evidence.names.region(region).0.starts_with("futex")
    {
        return pattern == Pattern::ThreadLock;
    }
    let location = evidence.survey().context.trace.location(RegionId(region));
    let mut functions = location.iter().flat_map(|own| &own.frames).flat_map(|own| &own.function);
    functions.any(|name| ["mutex", "rwlock"].iter().any(|word| name.to_lowercase().contains(word)))
}

fn lock(evidence: &Evidence, report: &Report) -> Option<Trial> {
    let (analysis, names) = (evidence.analysis, evidence.names);
    // There is one global lock, wherever it is waited for.
    let site_of = |region| {
        Some(names.region(region)).filter(|own| &*own.0 != GIL).unwrap_or((GIL.into(), None))
    };
    let mut sites: BTreeMap<_, (u64, u64, Symptom)> = BTreeMap::new();
    for thread in analysis.survey.chosen_threads() {
        for &(symptom, waiting) in
            analysis.thread_waits[thread].waiting.iter().filter(|own| is_lock(evidence, own.0))
        {
            let (ns, count, _) = sites.entry(site_of(symptom.1)).or_insert((0, 0, symptom));
            (*ns, *count) = (*ns + waiting.ns, *count + waiting.count);
        }
    }
    let (site, (ns, count, (pattern, region))) = sites.into_iter().max_by_key(|own| own.1)?;
    let change = Change::NoWait { region: crate::table::place(&site.0, &site.1) };
    let label = names.label(Place::Region(region));
    let holders = evidence.suspects(report, |own| own == pattern, 1);
    let holder = holders
        .first()
        .map(|held| format!(" Meanwhile its holder mostly runs {}.", held.label.phrase))
        .unwrap_or_default();
    if &*site.0 == GIL {
        let share = percent(share_of_cpu(report, seconds(ns)));
        let text = format!(
            "The threads take turns at Python's global interpreter lock: {share} of all CPU time is spent waiting for it.{holder}"
        );
        let advice = "Use processes, or libraries that release the lock, as NumPy does.";
        let finding = Finding::new(FindingKind::LockContention, text, advice).at(&label);
        return Some(Trial::bound(finding, "Running them at once would save up to", change));
    }
    let caller =
        evidence.own_caller(region).filter(|caller| !label.phrase.contains(&*caller.region));
    let text = format!(
        "{} of all CPU time is spent waiting for the lock of {}{}, in {}.{}",
        percent(share_of_cpu(report, seconds(ns))),
        label.phrase,
        caller.map(|caller| format!(", within {}", caller.phrase)).unwrap_or_default(),
        plural(count, "wait"),
        holder
    );
    let advice = "Do less while holding the lock, or give each thread its own data.";
    let finding = Finding::new(FindingKind::LockContention, text, advice).at(&label);
    Some(Trial::new(finding, "Without contention the run would save about", change))
}
