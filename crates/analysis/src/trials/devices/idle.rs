//! What the hosts do while their devices idle.

use std::collections::BTreeMap;

use weft_format::{RegionKind, Role};

use super::{Devices, WORTH_TRYING};
use crate::model::change::{ALL_WORK, Change};
use crate::model::place::{Class, Place};
use crate::parallel::in_parallel;
use crate::report::visit_covered;
use crate::table::greatest_first;
use crate::trials::Trial;
use crate::words::{percent, plural, seconds};
use crate::{Analysis, Finding, FindingKind};

/// Every host does a little between its launches. Less of the run than this, in many places, is no flaw.
const SCATTERED: f64 = 0.1;

/// By family of places, the idle time of all devices between their first and last work.
pub(super) struct Idle(BTreeMap<(Class, Place), u64>);

impl Idle {
    pub fn new(analysis: &Analysis) -> Self {
        let survey = &analysis.survey;
        let devices = survey.chosen().flat_map(|process| survey.context.devices(process));
        let of_device = |(_, queues): (u32, Vec<usize>)| behind_host(analysis, &queues);
        let mut all = BTreeMap::new();
        for (key, ns) in
            in_parallel(Vec::from_iter(devices), of_device).into_iter().flatten().flatten()
        {
            *all.entry(key).or_default() += ns;
        }
        Self(all)
    }

    /// In seconds, the longest first.
    fn behind(&self, class: Class) -> Vec<(Place, f64)> {
        let places = self.0.iter().filter(|own| own.0.0 == class && *own.1 > 0);
        greatest_first(places.map(|(key, &ns)| (key.1, seconds(ns))).collect(), |own| own.1)
    }
}

/// The host is the thread that launches most. Its waiting has causes of its own, and is left out.
fn behind_host(analysis: &Analysis, queues: &[usize]) -> Option<Vec<((Class, Place), u64)>> {
    let (survey, context) = (&analysis.survey, &analysis.survey.context);
    let launches = |&thread: &usize| {
        let calls = survey.scans[thread].nodes.iter().filter(|node| node.class == Class::Offload);
        calls
            .filter(|node| context.facts(node.region).role == Role::Launch)
            .map(|node| node.calls)
            .sum::<u64>()
    };
    let threads = context.process_threads[context.threads[queues[0]].process].threads.clone();
    let host = threads.rev().max_by_key(launches)?;
    let (spots, mut scope) = (&survey.scans[host].timeline.spots, survey.scope_of(host));
    let (mut idle_ns, mut busy_until) = (vec![0; spots.len()], None);
    visit_covered(
        analysis,
        queues,
        |spot| spot.class == Class::Device,
        |busy| {
            if let Some(since) = busy_until.replace(busy.end).filter(|&since| since < busy.start) {
                analysis.thread_waits[host].visit_own_time(
                    &(since..busy.start),
                    true,
                    |time, spot| {
                        idle_ns[spot] += scope.overlap(time.start, time.end);
                    },
                );
            }
        },
    );
    Some(spots.iter().map(|spot| (spot.class, spot.place.family())).zip(idle_ns).collect())
}

impl Devices<'_> {
    /// "The devices idle for 30% of the run".
    fn idling(&self, seconds: f64) -> String {
        let who =
            if self.report.devices.len() > 1 { "The devices idle" } else { "The device idles" };
        format!("{who} for {} of the run", percent(self.share(seconds)))
    }

    pub(super) fn behind_work(&self, idle: &Idle) -> Option<Trial> {
        let places = idle.behind(Class::Work);
        let (&(family, most_s), all_s) =
            (places.first()?, places.iter().map(|own| own.1).sum::<f64>());
        let is_alone = most_s >= 0.6 * all_s;
        (self.share(all_s) >= if is_alone { WORTH_TRYING } else { SCATTERED }).then_some(())?;
        let label = self
            .evidence
            .sampled
            .by_time(family)
            .unwrap_or_else(|| self.evidence.names.label(family));
        let (idle_s, name, text) = match is_alone {
            true => (
                most_s,
                self.evidence.name(family),
                format!("{} while the host is in {}.", self.idling(most_s), label.phrase),
            ),
            false => {
                let text = format!(
                    "{} while the host works, most of all in {} ({}).",
                    self.idling(all_s),
                    label.phrase,
                    percent(self.share(most_s))
                );
                (all_s, ALL_WORK.into(), text)
            }
        };
        let finding = |advice| Finding::new(FindingKind::DeviceIdle, text, advice).at(&label);
        // No more of the host's work can be hidden than the kernels last.
        Some(match self.kernel_s() / idle_s {
            hidden @ 0.25.. => {
                let finding = finding(
                    "Launch the kernels first and wait for them later, or move that work to the device.",
                );
                Trial::bound(
                    finding,
                    "Overlapping it with the kernels would save up to",
                    Change::scale(&name, (1.0 - hidden).max(0.0)),
                )
            }
            _ => {
                let finding = finding("The device has little to do: move that work to it.");
                Trial::bound(
                    Finding { kind: FindingKind::HostBound, ..finding },
                    "Making that faster would save up to",
                    Change::scale(&name, 0.0),
                )
            }
        })
    }

    /// The waiting in MPI has its own causes, so this is about the rest.
    pub(super) fn behind_mpi(&self, idle: &Idle) -> Option<Trial> {
        let (place, idle_s) = idle.behind(Class::Mpi).into_iter().next()?;
        (self.share(idle_s) >= WORTH_TRYING).then_some(())?;
        let label = self.evidence.names.label(place);
        let text = format!("{} while {} moves data.", self.idling(idle_s), label.phrase);
        let advice =
            "Launch the kernels that need no message before the exchange, and the others after it.";
        let change =
            Change::scale(&self.evidence.name(place), (1.0 - self.kernel_s() / idle_s).max(0.0));
        let finding = Finding::new(FindingKind::DeviceIdle, text, advice).at(&label);
        Some(Trial::bound(finding, "Overlapping it with the kernels would save up to", change))
    }

    /// Calls that set up or allocate, and give the device nothing to do.
    pub(super) fn management(&self) -> Option<Trial> {
        /// Every program has some.
        const WEIGHTY: f64 = 0.1;
        const MAKERS: [&str; 6] = ["alloc", "free", "create", "build", "load", "register"];
        const ONCE_OR_TWICE: u64 = 4;
        let (survey, names) = (self.evidence.survey(), &self.evidence.names);
        let mut on_path = BTreeMap::<_, (u32, f64)>::new();
        for &(_, place, ns) in &self.evidence.blame.critical_path {
            let is_it = |&region: &u32| {
                let own = &survey.context.trace.regions[region as usize];
                (own.kind, own.role) == (RegionKind::Device, Role::Management)
            };
            if let Some(region) = place.region().filter(is_it) {
                on_path.entry(names.call(region)).or_insert((region, 0.0)).1 += seconds(ns);
            }
        }
        let (name, (region, own_s)) = on_path.into_iter().max_by(|a, b| a.1.1.total_cmp(&b.1.1))?;
        (own_s >= WEIGHTY * self.report.elapsed_s).then_some(())?;
        let threads = survey
            .chosen_threads()
            .filter(|&at| !survey.is_of_other_job(survey.context.threads[at].process));
        let nodes = threads.flat_map(|thread| &survey.scans[thread].nodes);
        let calls = nodes.filter(|node| node.region == region).map(|node| node.calls).sum::<u64>();
        let calls = calls.div_ceil(self.report.ranks_in_window() as u64);
        let share = percent(own_s / self.report.elapsed_s);
        let text = format!("{share} of the run is spent in {name}, in {}.", plural(calls, "call"));
        let advice = match calls <= ONCE_OR_TWICE
            || !MAKERS.iter().any(|part| name.to_lowercase().contains(part))
        {
            true => {
                "That sets the device up. Measure a longer run, or keep the driver's cache of built kernels."
            }
            false => "Allocate and build once, and reuse the result.",
        };
        let finding =
            Finding::new(FindingKind::DeviceManagement, text, advice).at(&self.label(region));
        Some(Trial::bound(finding, "Avoiding it would save up to", Change::scale(&name, 0.0)))
    }
}
