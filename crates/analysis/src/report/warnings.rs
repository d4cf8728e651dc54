//! All that is in doubt or missing, in sentences.

use std::collections::BTreeMap;

use weft_format::{Misuse, RegionKind};
use weft_read::{Process, RunInfo};

use super::functions::FunctionRow;
use crate::model::programs::Programs;
use crate::names::Names;
use crate::sources::devices;
use crate::sources::mpi::matching::Outcome;
use crate::status::{Abort, abort};
use crate::survey::Survey;
use crate::words::{self, plural, seconds};

/// Messages with only one end in the trace, and those whose other end may lie in a gap.
pub(super) fn unmatched(survey: &Survey) -> (u64, u64) {
    let has_gaps = |rank| {
        let threads = survey
            .context
            .process_index(rank)
            .map(|p| survey.context.process_threads[p].threads.clone());
        survey.context.kept.end < u64::MAX
            || threads
                .is_some_and(|threads| survey.scans[threads].iter().any(|scan| scan.notes.gaps > 0))
    };
    // The other end is not missed if its rank was left out on purpose.
    let has_all = !survey.context.trace.has_chosen_ranks();
    let is_expected = |rank| has_all || survey.context.process_index(rank).is_some();
    let untraced = survey.linked.iter().map(|linked| linked.mpi.traffic.with_untraced_peers);
    let mut counts = [untraced.filter(|_| has_all).sum(), 0];
    let pairs = survey.matching.pairs.iter();
    for (&(from, to), outcome) in pairs.filter(|((a, b), _)| is_expected(*a) && is_expected(*b)) {
        counts[usize::from(has_gaps(to))] += outcome.unreceived.values().sum::<u64>();
        counts[usize::from(has_gaps(from))] += outcome.unsent;
        counts[1] += outcome.half_seen;
    }
    counts.into()
}

/// Sentences on the waits that could not be judged.
pub(crate) fn doubts_on_matching(survey: &Survey) -> Vec<String> {
    let (pairs, mut doubts) = (&survey.matching.pairs, Vec::new());
    let sum = |field: fn(&Outcome) -> u64| pairs.values().map(field).sum::<u64>();
    let mut doubt = |count, noun, text: String| {
        doubts.extend((count > 0).then(|| format!("{} {text}", plural(count, noun))));
    };
    let (unmatched, in_gaps) = unmatched(survey);
    let example =
        pairs.iter().find_map(|(&(from, to), outcome)| match outcome.unreceived.keys().next() {
            Some(label) => Some(format!(
                " (the first: rank {from} to {to}, tag {}, never received)",
                label.tag
            )),
            None => (outcome.unsent > 0)
                .then(|| format!(" (the first: rank {from} to {to}, no send seen)")),
        });
    let example = example.filter(|_| in_gaps == 0).unwrap_or_default();
    doubt(
        unmatched,
        "message",
        format!("had only one end in the trace{example}. No wait is counted for them."),
    );
    // The ranks' events begin or end at different times, all outside the time that is reported on.
    let unless_cut = |count| if survey.context.is_cut() { 0 } else { count };
    doubt(
        unless_cut(in_gaps),
        "message",
        "had one end in a gap of the trace. No wait is counted for them.".into(),
    );
    let why = "threads used the same peer and tag at once, or a gap hid how many came before";
    doubt(sum(|pair| pair.ambiguous), "message", format!("may be paired wrongly: {why}."));
    let lead =
        words::time(seconds(pairs.values().map(|pair| pair.most_backwards_ns).max().unwrap_or(0)));
    let consequence = match survey.context.trace.nodes {
        1 => "They may be paired wrongly",
        _ => "Waits between nodes are no more exact than that",
    };
    let text = format!("arrived before being sent, by up to {lead}. {consequence}.");
    doubt(sum(|pair| pair.backwards), "message", text);
    let unaligned = survey.context.trace.alignment.map_or(0, |found| found.unaligned_nodes);
    let text = "exchanged nothing with any other, and so went by the wall clock alone.";
    doubt(unaligned as u64, "node", text.into());
    let text = "lacked some members in the trace. Waiting for those is not counted.";
    doubt(unless_cut(survey.matching.partial_collectives), "collective call", text.into());
    let of_devices = |field: fn(&devices::Linked) -> u64| {
        survey.linked.iter().map(|own| field(&own.devices)).sum()
    };
    let text = "launched work of which the trace has no record. Waiting for that counts as the call's own time.";
    doubt(unless_cut(of_devices(|own| own.without_work)), "call", text.into());
    let text = "ran on a device without a launch in the trace. The time before each counts as a launch's delay.";
    doubt(unless_cut(of_devices(|own| own.without_launch)), "operation", text.into());
    doubts
}

/// A runtime that is built into the program has no calls to hook, and shows only in the samples.
pub(super) fn built_in_runtimes(survey: &Survey, sampled: &[FunctionRow]) -> Vec<String> {
    let runtimes = [
        ("MPI", RegionKind::Mpi, &["PMPI_", "MPIR_", "MPID"][..]),
        ("OpenMP", RegionKind::OpenMp, &["GOMP_", "gomp_"]),
    ];
    let unseen = runtimes.into_iter().filter_map(|(runtime, kind, starts)| {
        survey.context.trace.regions.iter().all(|region| region.kind != kind).then_some(())?;
        let mut names = sampled.iter().map(|row| &row.function);
        let function = names.find(|name| starts.iter().any(|start| name.starts_with(start)))?;
        Some(format!(
            "Samples fell in {function}, but no call of {runtime} was seen, so its waiting counts \
             as work. Link the program with the shared library of {runtime}, not the static one."
        ))
    });
    unseen.collect()
}

/// A build without MPI runs under `mpirun` without complaint, and does all its work in each process.
pub(super) fn copies_without_mpi(survey: &Survey) -> Option<String> {
    let trace = survey.context.trace;
    let members = trace.members();
    let is_copy = |own: &Process| own.parent.is_none() && own.command == members[0].command;
    (trace.worlds.is_empty() && members.len() > 1 && members.iter().all(is_copy)).then_some(())?;
    let run = RunInfo::load(&trace.path)?;
    let launcher = run.command.first()?.rsplit('/').next()?;
    ["mpirun", "mpiexec"].iter().any(|name| launcher.starts_with(name)).then(|| {
        format!(
            "{launcher} started {} of {}, but none was seen to call MPI_Init. If it was built \
             without MPI, each did the whole work.",
            plural(members.len() as u64, "process"),
            run.program
        )
    })
}

/// The window is that of one of a script's MPI jobs.
pub(super) fn other_jobs(survey: &Survey, programs: &Programs) -> Option<String> {
    (!survey.limits.limits_time()).then_some(())?;
    let others =
        Vec::from_iter(programs.all.iter().filter(|own| survey.is_of_other_job(own.processes[0])));
    let longest = others.iter().max_by_key(|own| own.ns)?;
    Some(format!(
        "Efficiency, waits and findings are about the MPI job on {}, and leave out {}. For {} on \
         {}, add --from {:.3} --to {:.3}.",
        words::ranks(survey.in_window().map(|process| survey.rank(process))),
        plural(others.len() as u64, "other"),
        longest.name,
        words::ranks(longest.processes.iter().map(|&process| survey.rank(process))),
        seconds(longest.life.start),
        seconds(longest.life.end)
    ))
}

pub(super) fn warnings(survey: &Survey, names: &Names) -> Vec<String> {
    const MISUSES_SHOWN: usize = 5;
    let trace = survey.context.trace;
    let mut warnings = Vec::new();
    if let Some(Abort { rank, code, site, time_s }) = abort(survey, names) {
        let site = site.map(|site| format!(" at {site}")).unwrap_or_default();
        warnings.push(format!(
            "Rank {rank} called MPI_Abort{site} with code {code}, after {}.",
            words::time(time_s)
        ));
    }
    warnings.extend(trace.warnings());
    if !trace.is_profile() {
        warnings.extend(doubts_on_matching(survey));
    }

    if let Some(name) = survey.limits.region.as_ref().filter(|name| survey.is_throttled(name)) {
        warnings.push(format!(
            "{name} was throttled, so this is about its first calls alone. For all of them, \
             record with --no-throttle."
        ));
    }

    let (mut misuses, mut paused, mut failed) = (BTreeMap::new(), Vec::new(), 0);
    for thread in survey.chosen_threads() {
        let (notes, process) = (&survey.scans[thread].notes, survey.context.process_of(thread));
        let mut note = |region, what, count| {
            let (total, ranks) =
                misuses.entry((names.region(region).0, what)).or_insert((0, Vec::new()));
            *total += count;
            ranks.extend(Some(process.rank).filter(|rank| ranks.last() != Some(rank)));
        };
        for (&(misuse, region), &count) in &notes.misuses {
            let what = match misuse {
                // VT_USER_END also reports so a region that is open, but not the innermost.
                Misuse::NotOpen => "was left out of order, or without being open",
                Misuse::NotClosed => {
                    "was still open when a region around it was left, and was closed then"
                }
            };
            // A function that merely calls weft_leave is not the program's mistake.
            if trace.regions[region as usize].kind != RegionKind::Function {
                note(region, what, count);
            }
        }
        let exited = process.has_finished() && notes.abort.is_none();
        for &region in notes.last.open.iter().filter(|_| exited) {
            if trace.regions[region as usize].kind == RegionKind::User
                && !notes.inherited.contains(&region)
            {
                note(region, "was never left, and counts until its thread ended", 1);
            }
        }
        paused.extend(
            Some(process.rank).filter(|rank| notes.gaps > 0 && paused.last() != Some(rank)),
        );
        failed += notes.failed_calls;
    }
    let more = misuses.len().saturating_sub(MISUSES_SHOWN);
    for ((name, what), (count, ranks)) in misuses.into_iter().take(MISUSES_SHOWN) {
        let (times, ranks) = (plural(count, "time"), words::ranks(ranks));
        warnings.push(format!(
            "Unbalanced regions: {name:?} {what} ({times}, {ranks}). Pair each enter with a \
             leave, innermost first."
        ));
    }
    warnings.extend(
        (more > 0).then(|| format!("{} unbalanced too.", plural(more as u64, "other region"))),
    );
    if !paused.is_empty() && !survey.context.is_cut() {
        let ranks = words::ranks(paused);
        warnings.push(format!(
            "Part of the time of {ranks} was not recorded. It counts \
            neither as work nor as waiting."
        ));
    }
    warnings
        .extend((failed > 0).then(|| format!("{} returned an error.", plural(failed, "MPI call"))));
    warnings
}
