//! Turns a proposal into a scenario, and into what it saves besides.

use weft_read::describe_ranks;

use super::estimate;
use super::targets::{Target, Targets};
use crate::Analysis;
use crate::loops::Loops;
use crate::model::change::{Change, Proposal};
use crate::model::nesting::Nesting;
use crate::model::programs::Programs;
use crate::replay::balance::{Among, Balancer, all_kernels, all_work};
use crate::replay::scenario::Scenario;
use crate::replay::selection::Selection;

#[derive(Default)]
pub(super) struct Plan {
    pub scenario: Scenario,
    /// What it saves in time that is not replayed: in the ranks, and in the rest of the job.
    pub saved_ns: [f64; 2],
    /// Whether it only spreads work over threads, which takes cores.
    pub needs_cores: bool,
    /// Whether most of the imbalance that it removes moves as the run goes on.
    pub is_moving: bool,
    pub warnings: Vec<String>,
}

pub(super) struct Planner<'a> {
    pub analysis: &'a Analysis<'a>,
    pub loops: &'a Loops,
    pub programs: Programs,
    pub targets: &'a Targets,
}

impl Planner<'_> {
    /// `None` if one of its names is unknown.
    pub fn plan(&self, proposal: &Proposal) -> Option<Plan> {
        let (analysis, mut plan) = (self.analysis, Plan::default());
        let all_are = |is_it: fn(&Change) -> bool| proposal.changes.iter().all(is_it);
        plan.scenario.deals = !proposal.changes.is_empty()
            && all_are(|own| matches!(own, Change::Scale { .. } | Change::Share { .. }));
        plan.scenario.is_by_rank = !proposal.ranks.is_all();
        plan.needs_cores = !proposal.changes.is_empty()
            && all_are(|own| {
                matches!(
                    own,
                    Change::BalanceThreads { .. } | Change::Share { .. } | Change::NoWait { .. }
                )
            });
        for change in &proposal.changes {
            let work =
                matches!(change, Change::BalanceRanks | Change::EvenSteps { .. }).then(|| Target {
                    selection: all_work(analysis, change != &Change::BalanceRanks)
                        .and(all_kernels(analysis)),
                    ..Target::default()
                });
            let named = change.region().map(|name| self.targets.get(name)?.as_ref().ok());
            match (change, named.unwrap_or(work.as_ref())) {
                (Change::IdealNetwork, _) => plan.scenario.make_network_ideal(analysis),
                (&Change::Latency(ns), _) => plan.scenario.latency_ns += ns as f64,
                (_, target) => self.add(&mut plan, change, target?, proposal),
            }
        }
        Some(plan)
    }

    fn add(&self, plan: &mut Plan, change: &Change, target: &Target, proposal: &Proposal) {
        let (analysis, survey, context) =
            (self.analysis, &self.analysis.survey, &self.analysis.survey.context);
        let is_chosen = |process: usize| proposal.ranks.contains(survey.rank(process));
        let chosen = target.selection.of_processes(analysis, is_chosen);
        let selection = chosen.of_processes(analysis, |process| analysis.is_replayed(process));
        let outside = Vec::from_iter(
            target.outside.iter().copied().filter(|own| is_chosen(own.0) && own.1 > 0.0),
        );
        let running = Vec::from_iter(
            (0..context.members().len()).filter(|&at| chosen.process_ns(analysis, at) > 0.0),
        );
        let name = change.region().map_or("All work".into(), |name| format!("{name:?}"));
        let is_scaled = matches!(change, Change::Scale { .. });
        let is_idle =
            running.is_empty() && !(is_scaled && (!outside.is_empty() || target.period_ns > 0.0));
        let has_waits = matches!(change, Change::NoWait { .. }) && !selection.is_empty();
        if is_idle && !has_waits {
            return plan
                .warnings
                .push(format!("{name} does no work in the time that is replayed."));
        }
        let balancer = Balancer { analysis, loops: self.loops, selection: &selection };
        match change {
            Change::Scale { factor, .. } => {
                plan.scenario.scale(&selection, |_| *factor);
                let [own, others] = estimate::saved_ns(analysis, &self.programs, &outside);
                plan.saved_ns[0] += own * (1.0 - factor);
                plan.saved_ns[1] += (others + target.period_ns) * (1.0 - factor);
            }
            Change::Balance { .. } | Change::BalanceRanks
                if running.len() > 1 && selection.is_empty() =>
            {
                plan.saved_ns[0] += estimate::imbalance_ns(analysis, &chosen);
            }
            Change::BalanceRanks if running.len() == 1 => {
                plan.warnings.push("Only one rank works, so there is nothing to balance. For threads, use --balance-threads.".into());
            }
            Change::BalanceRanks => {
                let by_turns = self.loops.cuts(0).is_empty();
                plan.is_moving |=
                    balancer.balance(&mut plan.scenario, Among::Ranks, by_turns).moves();
            }
            Change::Balance { .. } => {
                let among = if running.len() > 1 { Among::Ranks } else { Among::Threads };
                plan.is_moving |= balancer.balance(&mut plan.scenario, among, true).moves();
                plan.warnings
                    .extend(self.doubt_on_balance(&name, target, &chosen, &running, proposal));
            }
            Change::BalanceThreads { .. } => {
                plan.is_moving |=
                    balancer.balance(&mut plan.scenario, Among::Threads, true).moves();
            }
            Change::Share { .. } => {
                let share = |thread| 1.0 / context.slots_around(thread) as f64;
                plan.scenario.scale(&serial_part(analysis, selection), share);
            }
            Change::NoWait { .. } => {
                plan.scenario.unbind(&selection);
                plan.scenario.scale(&selection, |_| 0.0);
            }
            Change::EvenSteps { like } => balancer.even_steps(&mut plan.scenario, like.as_ref()),
            Change::IdealNetwork | Change::Latency(_) => {}
        }
    }

    fn doubt_on_balance(
        &self,
        name: &str,
        target: &Target,
        chosen: &Selection,
        running: &[usize],
        proposal: &Proposal,
    ) -> Option<String> {
        let (analysis, survey) = (self.analysis, &self.analysis.survey);
        let threads =
            |own: &Selection| (0..own.0.len()).filter(|&at| own.ns(analysis, at) > 0.0).count();
        let ranks = describe_ranks(running.iter().map(|&process| survey.rank(process)));
        let members = survey.in_window().filter(|&at| proposal.ranks.contains(survey.rank(at)));
        if running.len() == 1 && threads(&target.selection) > threads(chosen) {
            Some(format!(
                "Of the ranks that run {name}, --ranks leaves only {ranks}, so work moves only between its threads."
            ))
        } else if threads(chosen) == 1 {
            Some(format!(
                "{name} runs on one thread alone, so there is nothing to balance. Sharing it among N \
                 is --scale with a factor of 1/N."
            ))
        } else {
            (running.len() < members.count()).then(|| {
                format!("{name} runs only on {ranks}, and is balanced there alone. To move work off them, use --scale.")
            })
        }
    }
}

/// Of a region that is also in parallel regions, the part outside them.
fn serial_part(analysis: &Analysis, selection: Selection) -> Selection {
    let scans = analysis.survey.scans.iter();
    let nestings =
        Vec::from_iter(scans.map(|scan| Nesting::of(&analysis.survey.context, &scan.nodes)));
    let serial =
        selection.filter(analysis, |thread, spot| nestings[thread][spot.node as usize].teams == 0);
    let ns = |own: &Selection| (0..own.0.len()).map(|thread| own.ns(analysis, thread)).sum::<f64>();
    if ns(&serial) > 0.01 * ns(&selection) { serial } else { selection }
}
