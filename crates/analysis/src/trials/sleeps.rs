//! Time blocked in a sleep, or on a pipe, a socket or a child.

use std::collections::BTreeMap;

use weft_format::{RegionId, Role};

use super::own_calls::{self, Flawed, sums_by};
use super::{Evidence, Trial};
use crate::table::greatest_first;
use crate::words::{plural, seconds, time};
use crate::{Finding, FindingKind, Report};

const MAX_TRIALS: usize = 2;

pub(super) fn trials(evidence: &Evidence, report: &Report) -> Vec<Trial> {
    let trace = evidence.survey().context.trace;
    let is_sleep = |region| trace.region(RegionId(region)).name.contains("sleep");
    let mut sites: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for own in own_calls::all(evidence)
        .into_iter()
        .filter(|own| trace.region(RegionId(own.key.region)).role == Role::Sleep)
    {
        // Other processes wait for each other, and the ones that they wait for are the cause.
        let process = &trace.processes[own.process];
        let is_alone = process.world.is_some() || trace.processes.len() == 1;
        if is_alone || is_sleep(own.key.region) && process.is_member {
            let around = evidence.survey().scans[own.thread].nodes[own.key.node as usize].region;
            sites
                .entry((evidence.names.region(own.key.region), evidence.names.region(around).0))
                .or_default()
                .push(own);
        }
    }
    let sites = sites.into_values().map(|calls| Flawed { evidence, calls });
    let trial = |flawed: Flawed| {
        let (label, all) = (flawed.label()?, flawed.total());
        let text = format!(
            "The program is blocked for {} in {}: {} of {} on average.",
            flawed.cost(report),
            label.phrase,
            plural(all.calls, "call"),
            time(seconds(all.ns) / all.calls.max(1) as f64)
        );
        let advice = match is_sleep(flawed.calls[0].key.region) {
            true => "Sleep less, or let a thread of its own do the waiting.",
            false => {
                "It waits for something outside the process: speed that up, or work meanwhile."
            }
        };
        // Where all sleep, that may stand for work, and the difference between them is a finding too.
        let is_on_some = sums_by(&flawed.calls, |own| own.thread).len() < report.threads_in_window
            || report.threads_in_window == 1;
        let change = if is_on_some {
            "Without that wait the run would save about"
        } else {
            "Waiting less would save up to"
        };
        let finding =
            Finding { is_bound: !is_on_some, ..Finding::new(FindingKind::Blocked, text, advice) };
        Some(flawed.trial(finding.at(&label), change))
    };
    greatest_first(sites.collect(), |own| own.total().ns as f64)
        .into_iter()
        .take(MAX_TRIALS)
        .filter_map(trial)
        .collect()
}
