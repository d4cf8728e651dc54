//! What findings need of the stages, but takes no replay.

use std::collections::BTreeMap;

use weft_read::{ProcessState, ThreadCores};

use super::Evidence;
use crate::Report;
use crate::findings::{Node, OffCpu, SiteCost};
use crate::model::context::Duty;
use crate::model::place::{Class, Place};
use crate::names::Label;
use crate::status::{Status, diagnose};
use crate::table::greatest_first;

pub(super) fn site_costs(evidence: &Evidence) -> Vec<SiteCost> {
    let (survey, mut sites) = (&evidence.analysis.survey, BTreeMap::new());
    for thread in survey.chosen_threads() {
        let (scan, times) = (&survey.scans[thread], evidence.analysis.split_spots_ns(thread));
        for (spot, [ns, _]) in scan.timeline.spots.iter().zip(times) {
            let node = &scan.nodes[spot.node as usize];
            if spot.class == Class::Mpi {
                let site = sites.entry(node.region).or_insert_with(|| {
                    let label = evidence.names.label(Place::Region(node.region));
                    let role = survey.context.facts(node.region).role;
                    SiteCost { label, role, seconds: 0.0, calls: 0.0, bytes: 0.0 }
                });
                site.seconds += ns as f64 / 1e9;
                site.calls += node.calls.max(1) as f64;
                site.bytes += node.bytes as f64;
            }
        }
    }
    greatest_first(sites.into_values().collect(), |site| site.seconds)
}

/// The call in which the first rank spends most of the time before the first loop.
pub(super) fn start_up_call(evidence: &Evidence, report: &Report) -> Option<Label> {
    let (analysis, survey) = (evidence.analysis, evidence.survey());
    let first_s = report.loops.iter().map(|own| own.start_s).reduce(f64::min)?;
    let (start, end) = (survey.window.start, (first_s * 1e9) as u64);
    let thread = survey.context.main_thread(survey.chosen().next()?).filter(|_| start < end)?;
    let spots = &survey.scans[thread].timeline.spots;
    let mut times = vec![0; spots.len()];
    analysis.thread_waits[thread]
        .visit_own_time(&(start..end), false, |time, spot| times[spot] += time.end - time.start);
    let (spot, _) = spots.iter().zip(times).find(|&(_, ns)| ns > (end - start) / 2)?;
    let call = spot.call().or(spot.place.region().filter(|_| spot.class != Class::Work))?;
    Some(evidence.names.label(Place::Region(call)))
}

pub(super) fn off_cpu(evidence: &Evidence) -> Option<OffCpu> {
    let (mut places, mut by_rank) = (BTreeMap::<Place, f64>::new(), Vec::new());
    for process in evidence.analysis.survey.chosen() {
        let own = &evidence.tallies.processes[process].off_cpu_unseen;
        own.iter().for_each(|(place, ns)| *places.entry(place.family()).or_default() += ns);
        by_rank.push(own.values().sum::<f64>() / 1e9);
    }
    let family = *places.iter().max_by(|a, b| a.1.total_cmp(b.1))?.0;
    let label = evidence.sampled.by_time(family).unwrap_or_else(|| evidence.names.label(family));
    Some(OffCpu { label, by_rank })
}

pub(super) fn nodes<'e>(evidence: &'e Evidence) -> BTreeMap<&'e str, Node> {
    let (survey, context) = (&evidence.analysis.survey, &evidence.analysis.survey.context);
    let middle = survey.window.start.midpoint(survey.window.end);
    let mut nodes: BTreeMap<&str, Node> = BTreeMap::new();
    for (process, group) in context.trace.members().iter().zip(context.members()) {
        if !(process.start..=process.end).contains(&middle) {
            continue;
        }
        let node = nodes.entry(&process.host).or_default();
        if group.is_pooled {
            // A task runtime moves its threads, and runs only so many at once.
            let whole =
                || (process.rank, ThreadCores { allowed: process.cpus.to_vec(), used: Vec::new() });
            node.extend(std::iter::repeat_with(whole).take(group.slots));
        } else {
            let present = group.threads.clone().filter(|&at| {
                context.threads[at].duty == Duty::Full
                    // Without MPI or OpenMP, more threads than cores are usual, and many only wait.
                    && (process.world.is_some() || !context.stream(at).is_plain())
                    && context.threads[at].slot_interval.contains(&middle)
            });
            node.extend(
                present.map(|at| (process.rank, process.cores_of(context.stream(at), middle))),
            );
        }
    }
    nodes
}

pub(super) fn status(evidence: &Evidence) -> Option<Status> {
    let survey = evidence.survey();
    survey.context.trace.processes.iter().find(|p| !matches!(p.state, ProcessState::Exited(_)))?;
    Some(diagnose(survey, evidence.names))
}

pub(super) fn unfinished_share(evidence: &Evidence) -> f64 {
    let (scans, window) = (&evidence.analysis.survey.scans, &evidence.analysis.survey.window);
    let inside = scans.iter().filter(|scan| {
        scan.notes.last.class == Some(Class::Mpi) && scan.notes.finalising.is_none()
    });
    let since = inside.map(|scan| scan.notes.last.since).fold(window.end, u64::min);
    (window.end - since) as f64 / (window.end - window.start) as f64
}
