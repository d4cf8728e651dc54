//! Why devices idle, or what they are busy with.

mod idle;

use std::collections::{BTreeMap, BTreeSet};

use weft_format::devices::Transfer;

use self::idle::Idle;
use super::{Evidence, Trial};
use crate::findings::times;
use crate::model::change::{ALL_KERNELS, Change, LAUNCHES, Proposal};
use crate::model::patterns::Source;
use crate::model::place::{Class, Place};
use crate::names::{Label, brief};
use crate::replay::balance::{all_kernels, all_launches};
use crate::table::{gather, greatest_first, place, sum};
use crate::words::{self, bytes, capital, count, percent, plural, seconds, time};
use crate::{Finding, FindingKind, Report};

/// Less of the run than this is not worth a replay.
const WORTH_TRYING: f64 = 0.02;
/// A run is bound by a kernel that has this share of the critical path.
const BOUND: f64 = 0.3;

struct Devices<'a> {
    evidence: &'a Evidence<'a>,
    report: &'a Report,
    /// The critical path's time in each kernel and copy, the longest first.
    on_path: Vec<(u32, f64)>,
}

pub(super) fn trials(evidence: &Evidence, report: &Report) -> Vec<Trial> {
    if report.devices.is_empty() || report.profile_only {
        return Vec::new();
    }
    let context = &evidence.survey().context;
    let mut on_path = BTreeMap::<u32, f64>::new();
    let queues =
        evidence.survey().chosen_threads().filter(|&at| context.stream(at).is_device_queue());
    let queues = BTreeSet::from_iter(queues);
    for &(thread, place, ns) in &evidence.blame.critical_path {
        if let Some(region) = place.region().filter(|_| queues.contains(&thread)) {
            *on_path.entry(region).or_default() += seconds(ns);
        }
    }
    let all = Devices {
        evidence,
        report,
        on_path: greatest_first(on_path.into_iter().collect(), |own| own.1),
    };
    let idle = Idle::new(evidence.analysis);
    let trials = [
        all.uneven(),
        all.behind_work(&idle),
        all.behind_mpi(&idle),
        all.management(),
        all.copies(),
        all.syncs(),
        all.launches(),
        all.bound(),
    ];
    trials.into_iter().flatten().collect()
}

impl Devices<'_> {
    fn label(&self, region: u32) -> Label {
        self.evidence.names.label(Place::Region(region))
    }

    /// As `weft whatif` takes it: without its template's arguments, if no other kernel is called so.
    fn kernel_name(&self, region: u32) -> String {
        let (name, _) = self.evidence.names.region(region);
        let short = brief(&name);
        let has_same_brief =
            |other: &weft_read::Region| *other.name != *name && brief(&other.name) == short;
        if self.evidence.survey().context.trace.regions.iter().any(has_same_brief) {
            name.to_string()
        } else {
            short
        }
    }

    /// Of the mean device's time.
    fn share(&self, seconds: f64) -> f64 {
        seconds / self.report.devices.len() as f64 / self.report.elapsed_s
    }

    fn kernel_s(&self) -> f64 {
        self.report.devices.iter().map(|row| row.kernel_s).sum()
    }

    /// Kernels that take longer on some devices than on the others.
    fn uneven(&self) -> Option<Trial> {
        let (analysis, survey) = (self.evidence.analysis, self.evidence.survey());
        let devices = Vec::from_iter(survey.chosen().flat_map(|at| survey.context.devices(at)));
        let (kernels, mut loads) = (all_kernels(analysis), BTreeMap::<u32, Vec<f64>>::new());
        for (nth, queue) in
            devices.iter().enumerate().flat_map(|(nth, own)| own.1.iter().map(move |&at| (nth, at)))
        {
            for (at, spot) in survey.scans[queue].timeline.spots.iter().enumerate() {
                if let Some(region) =
                    spot.place.region().filter(|_| kernels.0[queue].get(at) > Some(&0.0))
                {
                    loads.entry(region).or_insert_with(|| vec![0.0; devices.len()])[nth] +=
                        seconds(analysis.thread_waits[queue].spot_ns[at]);
                }
            }
        }
        let mean = |own: &[f64]| own.iter().sum::<f64>() / own.len() as f64;
        let totals = Vec::from_iter(
            (0..devices.len()).map(|nth| loads.values().map(|own| own[nth]).sum::<f64>()),
        );
        let worst = (0..devices.len()).max_by(|&a, &b| totals[a].total_cmp(&totals[b]))?;
        let excess = |own: &[f64]| own[worst] - mean(own);
        (excess(&totals) >= WORTH_TRYING * self.report.elapsed_s).then_some(())?;
        let (&region, own) = loads.iter().max_by(|a, b| excess(a.1).total_cmp(&excess(b.1)))?;
        let is_alone = excess(own) >= 0.8 * excess(&totals);
        let (label, shown) = (self.label(region), if is_alone { own } else { &totals });

        let rank = |nth: usize| survey.context.process_of(devices[nth].1[0]).rank;
        let limit = mean(shown) + excess(shown) / 3.0;
        let is_heavy = |&nth: &usize| shown[nth] >= limit;
        let heavy = BTreeSet::from_iter((0..devices.len()).filter(is_heavy).map(rank));
        let place = match devices.len() > self.report.ranks {
            true => format!(
                "device {} of {}",
                devices[worst].0,
                words::ranks_or_processes(self.report.has_ranks, [rank(worst)])
            ),
            false => words::ranks_or_processes(self.report.has_ranks, heavy.iter().copied()),
        };
        let what = if is_alone { label.phrase.to_string() } else { "the kernels".into() };
        let start = match self.waiters(&heavy) {
            Some(waiters) => format!("{waiters} for {what} on {place}"),
            None => format!("The run waits for {what} on {place}"),
        };
        let (most, usual) = (time(shown[worst]), time(mean(shown)));
        let text = match is_alone {
            true => format!("{start}: it takes {most} there, against a mean of {usual}."),
            false => format!(
                "{start}: they take {most} there, {} the mean, and most of all {}.",
                times(shown[worst] / mean(shown)),
                label.phrase
            ),
        };
        let advice = format!(
            "Give {place} less of that work. If it has no more than the others, look at the device's model, clock and other users."
        );
        let finding = Finding::new(FindingKind::DeviceImbalance, text, &advice)
            .on(heavy.into_iter().collect())
            .at(&label);
        let name = if is_alone { self.kernel_name(region) } else { ALL_KERNELS.into() };
        // Balancing moves work only between those that have some.
        Some(if shown.iter().all(|&own| own > 0.0) {
            Trial::new(
                finding,
                "Balancing the devices would save about",
                Change::Balance { region: name },
            )
        } else {
            let change = Change::scale(
                &name,
                (1.0 - excess(&totals) / shown[worst]).max(mean(shown) / shown[worst]),
            );
            Trial::bound(finding, "Sharing that work would save up to", change)
        })
    }

    /// "Rank 0 waits in MPI_Allreduce (cg.c:88)", of the ranks that are not `heavy`.
    fn waiters(&self, heavy: &BTreeSet<u32>) -> Option<String> {
        let waits = self
            .report
            .waits
            .iter()
            .filter(|row| row.pattern.source() == Source::Mpi && !heavy.contains(&row.rank));
        let waits = Vec::from_iter(waits);
        let rows =
            gather(&waits, |row| (&row.region, &row.site), |row| row.seconds).into_iter().next()?;
        let ranks = BTreeSet::from_iter(rows.iter().map(|row| row.rank));
        let verb = if ranks.len() > 1 { "wait" } else { "waits" };
        let who = words::ranks_or_processes(self.report.has_ranks, ranks);
        Some(format!(
            "{} {verb} in {}",
            capital(&who),
            place(&brief(&rows[0].region), &rows[0].site)
        ))
    }

    fn copies(&self) -> Option<Trial> {
        let is_weighty = |own: &&(u32, f64)| {
            self.evidence.survey().context.is_copy(own.0)
                && own.1 >= WORTH_TRYING / 2.0 * self.report.elapsed_s
        };
        let transfer = |own: &(u32, f64)| Transfer::named(&self.evidence.names.region(own.0).0);
        // What stays on the device is work like a kernel's.
        let is_hosts = |own: &Transfer| !matches!(own, Transfer::OnDevice | Transfer::Fill);
        let transfers = Vec::from_iter(
            self.on_path.iter().filter(is_weighty).filter_map(transfer).filter(is_hosts),
        );
        let mut rows = Vec::from_iter(
            self.report
                .launches
                .iter()
                .filter(|row| transfers.iter().any(|own| own.name() == &*row.work)),
        );
        // A result of a few bytes would only blur the mean size.
        let longest_s = rows.iter().map(|row| row.seconds).fold(0.0, f64::max);
        rows.retain(|row| row.seconds >= longest_s / 50.0);
        let sites = gather(&rows, |row| (&row.region, &row.site), |row| row.seconds);
        let (site, all_s) = (sites.first()?[0], sum(&rows, |row| row.seconds));
        let (calls, size) =
            (sum(&rows, |row| row.count as f64), sum(&rows, |row| row.bytes as f64));
        let is_blocking =
            sum(&rows, |row| row.seconds * row.blocking as f64 / row.count as f64) >= all_s / 2.0;
        let is_pageable = sum(&rows, |row| {
            if Transfer::named(&row.work).is_some_and(Transfer::is_pageable) {
                row.seconds
            } else {
                0.0
            }
        }) >= all_s / 2.0;
        let what = match (is_blocking, is_pageable) {
            (true, true) => "blocking copies of pageable memory",
            (true, false) => "blocking copies",
            (false, true) => "copies of pageable memory",
            (false, false) => "copies",
        };
        let size =
            if size > 0.0 { format!(" of {} each", bytes(size / calls)) } else { String::new() };
        let text =
            format!(
                "No kernel runs for {} of the run, behind {what}: {}{size}, most of all by {}.",
                percent(self.share(
                    self.report.devices.iter().map(|row| row.copy_s).sum::<f64>().min(all_s)
                )),
                count(calls as u64),
                place(&site.region, &site.site)
            );
        let pin = if is_pageable { "pin the host's memory and " } else { "" };
        let advice =
            format!("Keep the data on the device, or {pin}copy on another queue without waiting.");
        let finding = Finding {
            region: Some(site.region.clone()),
            site: site.site.clone(),
            ..Finding::new(FindingKind::BlockingCopies, text, &advice)
        };
        let proposal =
            Proposal::from_iter(transfers.iter().map(|own| Change::scale(own.name(), 0.0)));
        Some(Trial::bound(finding, "Overlapping or avoiding them would save up to", proposal))
    }

    fn syncs(&self) -> Option<Trial> {
        const MOSTLY: f64 = 0.7;
        const FEW: u64 = 10;
        let (survey, mut sites) =
            (self.evidence.survey(), BTreeMap::<String, (u32, u64, u64)>::new());
        for (&region, needless) in
            survey.chosen().flat_map(|process| &survey.linked[process].devices.needless_syncs)
        {
            sites.entry(self.evidence.names.call(region)).or_insert((region, 0, 0)).1 += needless;
        }
        let nodes = survey.chosen_threads().flat_map(|thread| &survey.scans[thread].nodes);
        for node in nodes.filter(|node| node.class == Class::Offload) {
            sites
                .entry(self.evidence.names.call(node.region))
                .and_modify(|own| own.2 += node.calls);
        }
        sites.retain(|_, &mut (_, needless, calls)| {
            needless >= FEW && needless as f64 >= MOSTLY * calls as f64
        });
        let (name, &(region, ..)) = sites.iter().max_by_key(|own| own.1.1)?;
        let others = if sites.len() > 1 {
            format!(" and {}", plural(sites.len() as u64 - 1, "other call"))
        } else {
            String::new()
        };
        let text = format!(
            "{} times, the host waits in {name}{others} only to launch the next kernel on the same queue, so the device runs dry.",
            count(sites.values().map(|own| own.1).sum())
        );
        let advice = "A queue keeps its order by itself. Wait only where the host needs a result.";
        let finding =
            Finding::new(FindingKind::NeedlessSyncs, text, advice).at(&self.label(region));
        let proposal =
            Proposal::from_iter(sites.into_keys().map(|region| Change::NoWait { region }));
        Some(Trial::bound(finding, "Leaving them out would save up to", proposal))
    }

    fn launches(&self) -> Option<Trial> {
        const MANY: f64 = 100.0;
        let analysis = self.evidence.analysis;
        let calls = all_launches(analysis);
        let cost_s =
            analysis.survey.chosen().map(|at| calls.process_ns(analysis, at)).sum::<f64>() / 1e9;
        let kernels = gather(&self.report.kernels, |row| &row.name, |row| row.calls as f64);
        let calls =
            |rows: &Vec<&_>| sum(rows, |row: &crate::report::OperationRow| row.calls as f64);
        let all: f64 = kernels.iter().map(calls).sum();
        let tiny = Vec::from_iter(
            kernels
                .iter()
                .filter(|rows| sum(rows, |row| row.seconds) / calls(rows) < 2.0 * cost_s / all),
        );
        let (number, tiny_s) = (
            tiny.iter().map(|rows| calls(rows)).sum::<f64>(),
            tiny.iter().map(|rows| sum(rows, |row| row.seconds)).sum::<f64>(),
        );
        (number >= MANY.max(all / 2.0) && self.share(cost_s) >= WORTH_TRYING).then_some(())?;
        let name = &tiny[0][0].name;
        let text = format!(
            "{} kernels run for only {} each, while a launch takes {}. The commonest is {}.",
            count(number as u64),
            time(tiny_s / number),
            time(cost_s / all),
            brief(name)
        );
        let advice = "Fuse kernels, give each more work, or launch them as a graph.";
        let finding = Finding {
            region: Some(name.clone()),
            ..Finding::new(FindingKind::TinyLaunches, text, advice)
        };
        Some(Trial::new(
            finding,
            "A tenth as many launches would save about",
            Change::scale(LAUNCHES, 1.0 - 0.9 * number / all),
        ))
    }

    fn bound(&self) -> Option<Trial> {
        let &(region, on_path_s) =
            self.on_path.iter().find(|own| !self.evidence.survey().context.is_copy(own.0))?;
        (on_path_s >= BOUND * self.report.elapsed_s).then_some(())?;
        let label = self.label(region);
        let rows =
            Vec::from_iter(self.report.kernels.iter().filter(|row| row.name == label.region));
        let calls = sum(&rows, |row| row.calls as f64).max(1.0);
        let text = format!(
            "The run is bound by {}: it has {} of the critical path, in {} of {} each.",
            label.phrase,
            percent(on_path_s / self.report.elapsed_s),
            plural(calls as u64, "run"),
            time(sum(&rows, |row| row.seconds) / calls)
        );
        let advice = "Look into it with the vendor's profiler for kernels.";
        let finding = Finding::new(FindingKind::DeviceBound, text, advice).at(&label);
        Some(Trial::bound(
            finding,
            "Making it faster would save up to",
            Change::scale(&self.kernel_name(region), 0.0),
        ))
    }
}
