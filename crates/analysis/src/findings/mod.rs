//! What a user should look at first: all that stands out in the report and the `Measurements`, in
//! order of its gain. Nothing here reads a trace or runs a stage.

pub(crate) mod bounded;
mod communication;
mod constructs;
mod cores;
mod devices;
mod hot_spots;
mod machine;
mod measurements;
mod memory;
mod off_cpu;
mod steps;
mod transfers;
mod trial;
mod workers;

use std::collections::BTreeSet;

pub(crate) use self::constructs::SMALL_TASK_S;
pub(crate) use self::measurements::{
    Awaited, Branch, HotPath, Measurements, Node, OffCpu, Part, SiteCost,
};
pub(crate) use self::steps::{growing_imbalance, who_is_slowest};
pub(crate) use self::trial::Trial;
use crate::names::{Label, brief};
use crate::report::{Finding, FindingKind, RankRow, Report};
use crate::table::greatest_first;
use crate::words::{percent, time};

/// The share of the run that a change must save to be worth a finding; more where the loss may be
/// only the machine's noise, or the price that any parallel program pays.
const WORTH_TELLING: f64 = 0.03;
const WORTH_TELLING_IF_VAGUE: f64 = 0.05;

/// Less than this is never worth telling, whatever its share.
const MIN_GAIN_S: f64 = 0.001;

impl Finding {
    pub(crate) fn new(kind: FindingKind, text: String, advice: &str) -> Self {
        Self {
            kind,
            text,
            advice: advice.into(),
            gain_s: None,
            is_bound: false,
            whatif: Vec::new(),
            region: None,
            site: None,
            ranks: Vec::new(),
            overall: false,
        }
    }

    pub(crate) fn at(self, label: &Label) -> Self {
        Self { region: Some(label.region.clone()), site: label.site.clone(), ..self }
    }

    pub(crate) fn on(self, ranks: Vec<u32>) -> Self {
        Self { ranks, ..self }
    }

    /// Its gain, or what is likely of one that would take all of a part of the job away.
    fn weight(&self) -> f64 {
        const LIKELY: f64 = 0.25;
        let is_whole = self.is_of_a_part() || self.kind == FindingKind::Blocked;
        self.gain_s.unwrap_or(0.0) * if self.is_bound && is_whole { LIKELY } else { 1.0 }
    }

    fn is_of_a_part(&self) -> bool {
        use FindingKind::*;
        matches!(
            self.kind,
            HotSpot | StartUp | ShutDown | ScriptStep | DeviceBound | HostBound | DeviceManagement
        )
    }

    fn is_about(&self, hot: &Self) -> bool {
        let name =
            hot.region.as_deref().map(brief).filter(|name| name != "main" && !self.is_vague());
        let is_letter = |letter: char| letter == '_' || letter.is_alphanumeric();
        let is_whole = |(at, name): (usize, &str)| {
            !self.text[..at].ends_with(is_letter)
                && !self.text[at + name.len()..].starts_with(is_letter)
        };
        name.is_some_and(|name| self.text.match_indices(&name).any(is_whole))
    }

    fn is_worth_telling(&self, report: &Report) -> bool {
        use FindingKind::*;
        let least_s = match self.kind {
            // These count the time outside the window too.
            SmallRequests | FileSyncs | FileMetadata | SerialIo | RepeatedReads | Blocked => {
                WORTH_TELLING_IF_VAGUE * report.run_s()
            }
            Periodic | Growth | DeviceIdle | HostBound | BlockingCopies | NeedlessSyncs
            | TinyLaunches => WORTH_TELLING_IF_VAGUE * report.elapsed_s,
            _ if self.is_vague() => WORTH_TELLING_IF_VAGUE * report.elapsed_s,
            _ => WORTH_TELLING * report.elapsed_s,
        };
        self.gain_s.is_none_or(|gain| gain >= MIN_GAIN_S.max(least_s))
    }

    fn is_vague(&self) -> bool {
        use FindingKind::*;
        matches!(
            self.kind,
            MovingImbalance
                | Outliers
                | Serialisation
                | TinyMessages
                | SlowTransfers
                | Polling
                | ForkJoin
        )
    }
}

/// Those that follow from the report and the measurements alone.
pub(crate) fn trials(report: &Report, measured: &Measurements) -> Vec<Trial> {
    if let Some(script) = workers::short_programs(report) {
        return vec![script];
    }
    let mut all = hot_spots::trials(measured, report);
    all.extend(steps::trials(report));
    all.extend(constructs::forks(report));
    all.extend(workers::uneven_processes(report));
    all
}

/// `report` must have its efficiency by now.
pub(crate) fn add(report: &mut Report, measured: &Measurements) {
    report.findings = conclude(report, measured);
    bounded::restrict(report, measured.has_chosen_ranks);
}

fn conclude(report: &Report, measured: &Measurements) -> Vec<Finding> {
    let (parts, mut findings): (Vec<_>, Vec<_>) =
        measured.replayed.iter().cloned().partition(Finding::is_of_a_part);
    if workers::short_programs(report).is_some() {
        return parts;
    }
    let worth_telling = |finding: &Finding| finding.is_worth_telling(report);
    findings.retain(worth_telling);
    devices::drop_overlaps(&mut findings);
    drop_overlaps(&mut findings);
    steps::merge(&mut findings, report);
    // One function can name the code before several calls.
    let mut told = BTreeSet::new();
    findings = greatest_first(findings, |finding| finding.gain_s.unwrap_or(0.0));
    findings
        .retain(|f| told.insert((f.kind as u8, f.region.clone(), f.site.clone(), f.ranks.clone())));
    // The time in calls that never returned is neither known waiting nor a cost of MPI's.
    if measured.unfinished_share < WORTH_TELLING {
        findings.extend(transfers::finding(measured, report));
    } else {
        // Nor is the step in which the job stood still a slow one.
        let main = report.loops.first();
        let has_stopped = main.is_some_and(|own| {
            own.slow_steps.last() >= Some(&(own.first_step + own.steps - own.stride))
        });
        findings.retain(|own| {
            own.kind != FindingKind::Serialisation
                && !(has_stopped && own.kind == FindingKind::Outliers)
        });
    }
    findings.extend(constructs::small_tasks(report));
    findings.extend(communication::unexpected_messages(report));
    findings.retain(worth_telling);
    let mut findings = greatest_first(findings, Finding::weight);
    for hot in parts.into_iter().filter(worth_telling) {
        if devices::explains(&findings, &hot) {
            continue;
        }
        // A flaw in the same function says more of it.
        let after =
            findings.iter().rposition(|own| own.weight() >= hot.weight() || own.is_about(&hot));
        findings.insert(after.map_or(0, |at| at + 1), hot);
    }

    hot_spots::merge_start_up(&mut findings, measured);

    // Threads that take turns on a core cause just these, so that comes before them.
    let mut off_cpu = off_cpu::finding(measured, report);
    let queued = off_cpu.take_if(|finding| finding.kind == FindingKind::SharedCores);
    if let Some(shared) =
        cores::shared_cores(measured, report.has_ranks, queued.is_some()).or(queued)
    {
        findings.retain(|finding| finding.kind != FindingKind::StalledCalls);
        let shared = cores::with_openmp_advice(shared, &mut findings, report);
        // A rank loses its core in MPI too, unseen. That makes steps slow, but in no rhythm.
        let has_rhythm = report.loops.first().is_some_and(|main| main.slow_every.is_some());
        let unseen = if has_rhythm {
            0.0
        } else {
            report.sum_of_ranks(|row| row.mpi_s) / report.sum_of_ranks(RankRow::work_s)
        };
        let queued_s = report.sum_of_ranks(|row| row.queued_s) * (1.0 + unseen);
        let noise = |finding: &Finding| {
            finding.kind == FindingKind::HotSpot
                || matches!(finding.kind, FindingKind::Periodic | FindingKind::Growth)
                    && queued_s >= finding.weight() / 2.0
                || finding.is_vague() && finding.kind != FindingKind::Serialisation
        };
        findings.insert(findings.iter().position(noise).unwrap_or(findings.len()), shared);
    }
    if let Some(shared) = devices::shared(report) {
        let is_explained = |own: &Finding| {
            matches!(own.kind, FindingKind::DeviceBound | FindingKind::DeviceImbalance)
                || own.is_vague()
        };
        findings.insert(findings.iter().position(is_explained).unwrap_or(findings.len()), shared);
    }
    let hot = findings.iter().position(|finding| finding.kind == FindingKind::HotSpot);
    let others = [
        workers::short_threads(report),
        off_cpu,
        memory::growth(report),
        memory::imbalance(report),
    ];
    let at = hot.filter(|&at| at + 1 == findings.len()).unwrap_or(findings.len());
    findings.splice(at..at, others.into_iter().flatten());
    findings.extend(machine::overhead(report));
    findings.splice(..0, memory::exhaustion(measured, report).or_else(|| machine::hang(measured)));
    if findings.is_empty() {
        findings.push(verdict(report, measured.doubt_on_pauses.clone()));
    }
    findings
}

/// One overloaded rank is one finding. That on all its work replaces those on single places, unless
/// one of these has nearly all of the gain.
fn drop_overlaps(findings: &mut Vec<Finding>) {
    use FindingKind::{Imbalance, MovingImbalance, SerialSection, SlowRank};
    let Some(at) = findings.iter().position(|finding| finding.overall) else { return };
    let whole = findings.remove(at);
    let is_uneven = |own: &Finding| matches!(own.kind, Imbalance | MovingImbalance | SerialSection);
    let is_part = |own: &Finding| is_uneven(own) && own.ranks == whole.ranks;
    let best = |wanted: &dyn Fn(&Finding) -> bool| {
        findings.iter().filter(|own| wanted(own)).filter_map(|own| own.gain_s).fold(0.0, f64::max)
    };
    let (gain, own, any) = (whole.gain_s.unwrap_or(0.0), best(&is_part), best(&is_uneven));
    if whole.kind == SlowRank || gain > 1.4 * any || own == any && gain > 1.1 * own {
        findings.retain(|finding| !is_part(finding));
        findings.push(whole);
    }
}

fn verdict(report: &Report, doubt: Option<String>) -> Finding {
    const HEALTHY: f64 = 0.85;
    if let Some(own) = devices::verdict(report, HEALTHY)
        .filter(|_| report.complete && report.totals_from_s.is_none())
    {
        return own;
    }
    let efficiency = report.efficiency.hybrid.parallel;
    let cpu_s = report.sampled_s();
    let elsewhere = report.sum_of_ranks(|row| row.kernel_s + row.io_s + row.blocked_s);
    let own_share = 1.0 - share_of_cpu(report, elsewhere);
    let hottest = report.functions.first().filter(|row| !row.function.starts_with('('));
    let hottest = hottest.map_or(String::new(), |row| {
        let (name, share) = (brief(&row.function), percent(row.exclusive.mean_s / cpu_s));
        format!(" The hottest function is {name}, with {share} of the CPU time.")
    });
    let (kind, text, advice) = if report.totals_from_s.is_some() {
        let text = format!("Nothing stands out, but only a part of the run has events.{hottest}");
        (FindingKind::Inconclusive, text, "Record a shorter run, or raise --max-size.")
    } else if !report.complete {
        let text = "Nothing stands out in what was recorded, but the trace is incomplete.".into();
        (FindingKind::Inconclusive, text, "'weft status' shows where each rank was last.")
    } else if !report.is_parallel() {
        let times = report.times().describe(0.02, 4);
        let text = format!("No one function or wait stands out. The time is {times}.{hottest}");
        let is_clear = cpu_s > 0.0 && report.times().work_s >= HEALTHY * report.times().total();
        (
            if is_clear { FindingKind::Healthy } else { FindingKind::Inconclusive },
            text,
            "'weft report --show tree' has all of it.",
        )
    } else if let Some(doubt) = doubt.filter(|_| efficiency < HEALTHY) {
        let lost = percent(1.0 - efficiency);
        let text = format!("{lost} of the CPU time goes to no work of the program's. {doubt}");
        (FindingKind::Inconclusive, text, "'weft report --show states' shows where the time went.")
    } else if efficiency >= HEALTHY && own_share < HEALTHY {
        let text = format!(
            "Little time is lost to waiting, and no one change stands out. The time is {}.{hottest}",
            report.times().describe(0.02, 4)
        );
        (FindingKind::Inconclusive, text, "'weft report --show tree' has all of it.")
    } else if report.threads == 1 {
        let text =
            "One thread ran, so no time is lost to waiting for others.".to_owned() + &hottest;
        (FindingKind::Healthy, text, "")
    } else if efficiency >= HEALTHY {
        let text = format!(
            "This run is healthy: {} of its CPU time goes to the program's own work, and no \
             one wait costs much.{hottest}",
            percent(efficiency)
        );
        (FindingKind::Healthy, text, "To go faster, speed up the work on the critical path.")
    } else if report.elapsed_s < 20.0 * MIN_GAIN_S {
        let text = format!("The run took {}, which is too short to judge.", time(report.elapsed_s));
        (FindingKind::Inconclusive, text, "Record a longer run.")
    } else {
        let text = format!(
            "{} of the CPU time goes to no work of the program's, but no single change \
             would save {} of the run.",
            percent(1.0 - efficiency),
            percent(WORTH_TELLING_IF_VAGUE)
        );
        (
            FindingKind::Inconclusive,
            text,
            "'weft report --show waits,causes' lists the small losses.",
        )
    };
    Finding::new(kind, text, advice)
}

pub(crate) fn share_of_cpu(report: &Report, seconds: f64) -> f64 {
    seconds / (report.elapsed_s * report.threads_in_window as f64)
}

/// "1.6x".
pub(crate) fn times(ratio: f64) -> String {
    format!("{ratio:.*}x", if ratio < 1.15 { 2 } else { usize::from(ratio < 20.0) })
}
