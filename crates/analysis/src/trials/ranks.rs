//! Work that is spread unevenly over the ranks.

use std::collections::{BTreeMap, BTreeSet};

use super::{Evidence, Suspect, Trial, counters};
use crate::findings::{growing_imbalance, share_of_cpu, times, who_is_slowest};
use crate::model::change::{Change, Proposal};
use crate::model::context::ProcessThreads;
use crate::model::place::{Class, Place};
use crate::names::with_site;
use crate::replay::balance::all_work;
use crate::replay::selection::Selection;
use crate::words::{self, capital, percent, time};
use crate::{Finding, FindingKind, Report};

const SUSPECTS: usize = 3;
/// Balancing can save what a finding must only if the work differs by so much of the run, or if twice
/// that share of the CPU time is spent waiting for it.
const WORTH_TRYING: f64 = 0.02;

const REBALANCE: &str = "The work moves, so balance it anew as the run goes on.";

/// Ranks with more work are at fault only if this share of the waiting is for them.
const BLAMED: f64 = 0.4;

impl Suspect {
    /// `processes` must ascend.
    fn share_of(&self, processes: &[usize]) -> f64 {
        let own =
            self.shares.iter().filter(|(process, _)| processes.binary_search(process).is_ok());
        own.map(|(_, share)| share).sum()
    }
}

/// By process of the window, the seconds that it spends in some work, per thread that has any of it.
struct Loads(BTreeMap<usize, f64>);

impl Loads {
    fn of(evidence: &Evidence, selection: &Selection) -> Self {
        let context = &evidence.analysis.survey.context;
        let load = |group: &ProcessThreads| {
            let threads = group.threads.clone().map(|at| (at, selection.ns(evidence.analysis, at)));
            let working =
                threads.filter(|&(at, ns)| ns > 0.0 && context.threads[at].duty.needs_core());
            let slots = BTreeSet::from_iter(working.clone().map(|(at, _)| context.slot_of(at)));
            working.map(|(_, ns)| ns).sum::<f64>() / slots.len().max(1) as f64 / 1e9
        };
        Self(evidence.survey().in_window().map(|at| (at, load(&context.members()[at]))).collect())
    }

    fn mean(&self) -> f64 {
        self.0.values().sum::<f64>() / self.0.len() as f64
    }

    fn most(&self) -> f64 {
        self.0.values().copied().fold(0.0, f64::max)
    }

    fn count_above(&self, least: f64) -> usize {
        self.0.values().filter(|&&load| load > least).count()
    }

    fn is_on_all(&self) -> bool {
        self.count_above(0.0) == self.0.len()
    }

    /// Those that are well above the mean.
    fn heavy(&self) -> Vec<usize> {
        let limit = self.mean() + (self.most() - self.mean()) / 3.0;
        self.0.iter().filter(|own| *own.1 >= limit).map(|own| *own.0).collect()
    }
}

pub(super) fn trials(evidence: &Evidence, report: &Report, suspects: &[Suspect]) -> Vec<Trial> {
    if evidence.survey().in_window().count() < 2 {
        return Vec::new();
    }
    let totals = Loads::of(evidence, &all_work(evidence.analysis, false));
    let mut trials: Vec<_> = suspects
        .iter()
        .take(SUSPECTS)
        .filter_map(|s| one_place(evidence, report, s, &totals))
        .collect();
    trials.extend(everywhere(evidence, report, suspects, &totals));
    trials.iter_mut().for_each(|trial| _ = tell_of_master(evidence, &totals, &mut trial.finding));
    trials
}

/// Where all ranks but a master have too much work, the flaw is the master's idle core.
fn tell_of_master(evidence: &Evidence, totals: &Loads, finding: &mut Finding) -> Option<()> {
    const IDLE: f64 = 0.1;
    let (survey, workers) = (evidence.survey(), totals.heavy());
    let (&master, &load) = totals.0.iter().min_by(|a, b| a.1.total_cmp(b.1))?;
    let is_idle_master = load < IDLE * totals.mean() && survey.serves_any_rank(master);
    (is_idle_master && workers.len() + 1 == totals.0.len()).then_some(())?;
    (finding.ranks == ranks_of(evidence, &workers)).then_some(())?;
    let text = format!(
        "Rank {} only serves the others, and so leaves its core idle: it works for {}, against up to {} \
         on {}, most of all in {}.",
        survey.rank(master),
        time(load),
        time(totals.most()),
        words::ranks(finding.ranks.iter().copied()),
        with_site(finding.region.as_deref()?, finding.site.as_deref())
    );
    let advice = "Let it take a share of the work, or run more ranks, so that one matters less.";
    (finding.kind, finding.text, finding.advice) = (FindingKind::Imbalance, text, advice.into());
    Some(())
}

fn ranks_of(evidence: &Evidence, processes: &[usize]) -> Vec<u32> {
    processes.iter().map(|&process| evidence.analysis.survey.rank(process)).collect()
}

fn one_place(
    evidence: &Evidence,
    report: &Report,
    suspect: &Suspect,
    totals: &Loads,
) -> Option<Trial> {
    let (label, region) = (suspect.label.clone(), evidence.name(suspect.family));
    let selection = evidence.select(suspect);
    let loads = Loads::of(evidence, &selection);
    let heavy = ranks_of(evidence, &loads.heavy());
    let uneven = (loads.most() - loads.mean()) / report.elapsed_s;
    (uneven.max(share_of_cpu(report, suspect.seconds) / 2.0) >= WORTH_TRYING).then_some(())?;
    if evidence.has_own_finding(suspect, loads.is_on_all()) {
        return None;
    }
    // The label may name a function, which has only a part of the stretch's time.
    let own = loads
        .0
        .iter()
        .map(|(&at, load)| (at, load * evidence.sampled.share_of(suspect.family, &label, at)));
    let own = Loads(own.collect());
    let (most, mean) = (time(own.most()), time(own.mean()));
    let (phrase, ranks) = (&label.phrase, words::ranks(heavy.iter().copied()));
    let waiting = format!(
        "{} of all CPU time is spent waiting for {phrase}",
        percent(share_of_cpu(report, suspect.seconds))
    );
    let spread =
        if suspect.direct_s < 0.7 * suspect.seconds { ", and spreads from there" } else { "" };
    let symptom =
        format!("The wait shows up in {}{spread}.", evidence.names.call(suspect.symptom.1));
    let up_to = if heavy.len() > 1 { "up to " } else { "" };

    // A rank that merely passes through some code may do the same work before another call.
    let least =
        if matches!(suspect.family, Place::Between(..)) { 0.02 * loads.most() } else { 0.0 };
    let holders = loads.count_above(least);
    let agrees = suspect.share_of(&loads.heavy()) >= BLAMED;
    let growing = growing_imbalance(report);
    if holders == loads.0.len() {
        let is_it = |place: Place| place.family() == suspect.family;
        let counted = counters::more_or_slower(evidence, &loads.heavy(), is_it);
        let text = format!(
            "{waiting} on {ranks}: it takes {up_to}{most} there, against a mean of \
             {mean}.{counted}{} {symptom}",
            growing.as_deref().unwrap_or_default()
        );
        let advice = if growing.is_some() {
            REBALANCE.into()
        } else {
            format!("Give {ranks} less of that work.")
        };
        let finding = Finding::new(FindingKind::Imbalance, text, &advice).on(heavy).at(&label);
        let moving = format!("{waiting}, where {}. {symptom}", who_is_slowest(report, "rank"));
        let trial =
            Trial::new(finding, "Balancing it would save about", Change::Balance { region });
        return Some(Trial {
            if_moving: Some(moving_imbalance(report, moving).at(&label)),
            must_move: !agrees,
            ..trial
        });
    }
    // The others have no such work to enlarge, so these ranks shed what they have above the mean.
    // The others must then do it, so these keep at least an equal share.
    let worst = loads
        .heavy()
        .into_iter()
        .max_by(|a, b| loads.0[a].total_cmp(&loads.0[b]))
        .filter(|_| agrees)?;
    let (mean_total, load) = (totals.mean(), loads.0[&worst]);
    let factor = (load - (totals.0[&worst] - mean_total).max(0.0)).max(loads.mean()) / load;
    let mut proposal = Proposal::from(Change::scale(&region, factor));
    if heavy.len() < loads.count_above(0.0) {
        proposal = proposal.on(&heavy);
    }
    let text = format!("{waiting} on {ranks}: it takes {up_to}{most} there");
    let (finding, words) = if holders == 1 && matches!(suspect.family, Place::Region(_)) {
        let text = format!("{text}, and no other rank runs it. {symptom}");
        let advice = "Share that work among the ranks, or let the others go on meanwhile.";
        (Finding::new(FindingKind::SerialSection, text, advice), "Sharing it would save about")
    } else {
        let text =
            format!("{text}, and the mean rank works {} in all. {symptom}", time(mean_total));
        let advice = format!("Give {ranks} less work.");
        (
            Finding::new(FindingKind::Imbalance, text, &advice),
            "Balancing the ranks would save about",
        )
    };
    Some(Trial::new(finding.on(heavy).at(&label), words, proposal))
}

fn moving_imbalance(report: &Report, text: String) -> Finding {
    let advice = match report.loops.first().is_none_or(|main| main.spells.len() < 2) {
        true => {
            "If the work moves, balance it more often or synchronise less often. If it does not, \
             look for noise: unbound ranks, or other jobs on the nodes."
        }
        false => REBALANCE,
    };
    Finding::new(FindingKind::MovingImbalance, text, advice)
}

/// Ranks that are slower in many places at once.
fn everywhere(
    evidence: &Evidence,
    report: &Report,
    suspects: &[Suspect],
    totals: &Loads,
) -> Option<Trial> {
    let (survey, heavy) = (&evidence.analysis.survey, totals.heavy());
    let blamed = |suspect: &Suspect| suspect.seconds * suspect.share_of(&heavy);
    let all: f64 = suspects.iter().map(|suspect| suspect.seconds).sum();
    let must_move = suspects.iter().map(blamed).sum::<f64>() < BLAMED * all;
    let in_steps =
        report.loops.iter().map(|own| own.stride as f64 * own.imbalance_s.iter().sum::<f64>());
    let moving_s = if report.loops.is_empty() { all } else { in_steps.sum() };
    (moving_s.max(totals.most() - totals.mean()) >= WORTH_TRYING * report.elapsed_s)
        .then_some(())?;
    let first = suspects.iter().max_by(|a, b| blamed(a).total_cmp(&blamed(b)))?;
    if evidence.has_own_finding(first, Loads::of(evidence, &evidence.select(first)).is_on_all()) {
        return None;
    }
    let is_heavy = |process| heavy.binary_search(&process).is_ok();
    let group_sizes = [totals.0.len() - heavy.len(), heavy.len()];
    let mut places: BTreeMap<Place, [f64; 2]> = BTreeMap::new();
    for (thread, scan) in survey.scans.iter().enumerate().filter(|own| evidence.is_on_duty(own.0)) {
        let group = usize::from(is_heavy(survey.context.threads[thread].process));
        let spots = scan.timeline.spots.iter().zip(&evidence.analysis.thread_waits[thread].spot_ns);
        for (spot, &ns) in spots.filter(|(spot, _)| spot.class == Class::Work) {
            places.entry(spot.place.family()).or_default()[group] +=
                ns as f64 / group_sizes[group] as f64;
        }
    }
    let [others, own] = places.values().fold([0.0; 2], |sum, ns| [sum[0] + ns[0], sum[1] + ns[1]]);
    let ratio = Some(own / others).filter(|ratio| ratio.is_finite() && *ratio > 1.0)?;
    let main_parts: Vec<_> = places.values().filter(|ns| ns[0] > 0.05 * others).collect();
    let alike = |ns: &&[f64; 2]| (0.75..1.33).contains(&((ns[1] / ns[0] - 1.0) / (ratio - 1.0)));
    let uniform = main_parts.len() >= 2 && main_parts.iter().all(alike);

    let host = |process: usize| &survey.context.trace.processes[process].host;
    let one_node = survey.in_window().all(|p| is_heavy(p) == (host(p) == host(heavy[0])));
    let ranks = ranks_of(evidence, &heavy);
    let who = words::ranks(ranks.iter().copied());
    let label = &first.label;
    let (symptom, verb) =
        (evidence.names.call(first.symptom.1), if ranks.len() == 1 { "takes" } else { "take" });
    let counted = counters::more_or_slower(evidence, &heavy, |_| true);
    let growing = growing_imbalance(report).unwrap_or_default();
    let rest =
        format!("most of all in {}.{counted}{growing} The others wait in {symptom}.", label.phrase);
    let finding = if uniform && (one_node || (ranks.len() == 1 && group_sizes[0] > 1)) {
        let node = host(heavy[0]);
        let place = if one_node { format!(" (all of node {node})") } else { String::new() };
        let text = format!(
            "{}{place} {verb} {} as long as the others in every part of the work, {rest}",
            capital(&who),
            times(ratio)
        );
        let advice = format!(
            "Unless there is more data there, the hardware is slower: look at the clock rate, the \
             binding and other processes on {node}."
        );
        Finding::new(FindingKind::SlowRank, text, &advice)
    } else {
        let text = format!(
            "{} {verb} {} as long as the others over several parts of the work, {rest}",
            capital(&who),
            times(ratio)
        );
        Finding::new(FindingKind::Imbalance, text, &format!("Give {who} less work."))
    };
    let moving = format!(
        "The ranks wait for each other over several parts of the work, most of all for {}, and {}. They wait in {symptom}.",
        label.phrase,
        who_is_slowest(report, "rank")
    );
    let [finding, moving] = [finding.on(ranks), moving_imbalance(report, moving)]
        .map(|own| Finding { overall: true, ..own.at(label) });
    let trial = Trial::new(finding, "Evening out the ranks would save about", Change::BalanceRanks);
    Some(Trial { if_moving: Some(moving), must_move, ..trial })
}
