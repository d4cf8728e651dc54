//! What it would save to shorten some of the calls on files, or some sleeps.

use std::collections::BTreeMap;

use super::{Evidence, Trial};
use crate::model::change::{Change, Proposal};
use crate::model::place::{NOWHERE, Place};
use crate::names::Label;
use crate::report::program_width;
use crate::scan::own_calls::{CallKey, FileUse};
use crate::table::greatest_first;
use crate::words::{self, percent, seconds, time};
use crate::{Finding, Report};

/// Calls of one thread that are alike, and the share of their time that a change would save.
#[derive(Clone, Copy)]
pub(super) struct Calls {
    pub process: usize,
    pub thread: usize,
    pub key: CallKey,
    pub used: FileUse,
    pub saved: f64,
}

/// Those that have one flaw.
pub(super) struct Flawed<'a> {
    pub evidence: &'a Evidence<'a>,
    pub calls: Vec<Calls>,
}

/// Without those of helpers and the sleeps of hosts, which hold nothing up.
pub(super) fn all(evidence: &Evidence) -> Vec<Calls> {
    let context = &evidence.survey().context;
    let calls = evidence.own_calls().filter(|&(_, thread, key, _)| {
        context.threads[thread].duty.needs_core()
            && !context.is_off_duty(thread, Some(context.facts(key.region).role))
    });
    calls
        .map(|(process, thread, key, used)| Calls { process, thread, key, used, saved: 1.0 })
        .collect()
}

pub(super) fn sums_by<K: Ord>(calls: &[Calls], key: impl Fn(&Calls) -> K) -> BTreeMap<K, FileUse> {
    let mut sums: BTreeMap<K, FileUse> = BTreeMap::new();
    calls.iter().for_each(|own| sums.entry(key(own)).or_default().absorb(own.used));
    sums
}

impl Flawed<'_> {
    pub fn total(&self) -> FileUse {
        sums_by(&self.calls, |_| ()).into_values().next().unwrap_or_default()
    }

    pub fn costliest<K: Ord>(&self, key: impl Fn(&Calls) -> K) -> Option<(K, FileUse)> {
        sums_by(&self.calls, key).into_iter().max_by_key(|(_, used)| used.ns)
    }

    /// The call that has the most of the time, with the program's region around it.
    pub fn label(&self) -> Option<Label> {
        let (evidence, ((thread, call, node), _)) =
            (self.evidence, self.costliest(|own| (own.thread, own.key.region, own.key.node))?);
        let (label, region) = (
            evidence.names.label(Place::Region(call)),
            evidence.survey().scans[thread].nodes[node as usize].region,
        );
        let outer = match region {
            NOWHERE => evidence.own_caller(call),
            _ => Some(evidence.names.label(Place::Region(region))),
        };
        Some(match outer.filter(|outer| !label.phrase.contains(&*outer.region)) {
            Some(outer) => {
                let phrase = format!("{}, within {}", label.phrase, outer.phrase).into();
                Label { phrase, ..if region == NOWHERE { label } else { outer } }
            }
            None => label,
        })
    }

    /// The ranks with much of the time. Empty if that is all of them.
    pub fn ranks(&self) -> Vec<u32> {
        let (survey, by_process) =
            (self.evidence.survey(), sums_by(&self.calls, |own| own.process));
        let most = by_process.values().map(|used| used.ns).max().unwrap_or(0);
        let heavy = Vec::from_iter(
            by_process.iter().filter(|(_, used)| used.ns >= most / 3).map(|own| *own.0),
        );
        let is_everyone = heavy.iter().copied().eq(survey.chosen());
        heavy.into_iter().filter(|_| !is_everyone).map(|at| survey.rank(at)).collect()
    }

    /// "2.1 s (83% of the run) on rank 0".
    pub fn cost(&self, report: &Report) -> String {
        let context = &self.evidence.survey().context;
        let (thread, used) = self.costliest(|own| own.thread).unwrap_or_default();
        let ranks = self.ranks();
        let place = match context.process_of(thread) {
            process if !process.is_member => format!(" in {}", process.program()),
            _ if ranks.is_empty() || report.ranks == 1 => String::new(),
            _ => format!(" on {}", words::ranks_or_processes(report.has_ranks, ranks)),
        };
        // Threads and processes that follow one another add up.
        let programs = &self.evidence.tallies.programs;
        let program = &programs.all[programs.of_process[context.threads[thread].process] as usize];
        let slots = context.slots_around(thread) as f64;
        let own_s = seconds(used.ns)
            .max(seconds(self.total().ns) / program_width(self.evidence, program) / slots);
        format!("{} ({} of the run){place}", time(own_s), percent(own_s / report.run_s()))
    }

    /// Shortens the calls at their costliest sites.
    pub fn trial(&self, finding: Finding, words: &'static str) -> Trial {
        const MAX_SITES: usize = 4;
        let (evidence, mut by_region) = (self.evidence, BTreeMap::<u32, [f64; 2]>::new());
        for own in &self.calls {
            by_region.entry(own.key.region).or_default()[0] += own.saved * own.used.ns as f64;
        }
        for (.., key, used) in evidence.own_calls() {
            by_region.entry(key.region).or_default()[1] += used.ns as f64;
        }
        let mut sites = BTreeMap::<String, [f64; 2]>::new();
        for (region, [saved, all]) in by_region {
            let sums = sites.entry(evidence.names.call(region)).or_default();
            *sums = [sums[0] + saved, sums[1] + all];
        }
        let least = sites.values().map(|own| own[0]).sum::<f64>() / 50.0;
        let sites =
            greatest_first(Vec::from_iter(sites), |own| own.1[0]).into_iter().take(MAX_SITES);
        let changes = sites
            .filter(|own| own.1[0] > least)
            .map(|(name, [saved, all])| Change::scale(&name, (1.0 - saved / all).max(0.0)));
        let ranks =
            if evidence.survey().context.members().len() > 1 { self.ranks() } else { Vec::new() };
        Trial::new(finding.on(ranks), words, Proposal::from_iter(changes))
    }
}
