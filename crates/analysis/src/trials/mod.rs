//! Measures what findings need. Each suspicion of uneven or needless work comes with a change that
//! would remove it, and the changes are replayed for their gains.

mod chains;
mod counters;
mod devices;
mod files;
mod hot_paths;
mod labelled_spots;
mod measure;
mod mpi_io;
mod openmp;
mod own_calls;
mod ranks;
mod sleeps;
mod threads;

use std::collections::BTreeMap;

use crate::causes::Cause;
use crate::findings::{self, Awaited, Measurements, Trial, share_of_cpu};
use crate::model::change::{Change, Proposal};
use crate::model::patterns::{Source, Symptom};
use crate::model::place::{Class, Place, Spot};
use crate::names::Label;
use crate::replay::selection::Selection;
use crate::replay::{takes_turns, tolerance, whole_ns};
use crate::report::{Evidence, measure_efficiency};
use crate::status::RunState;
use crate::table::greatest_first;
use crate::whatif::targets::{self, Targets};
use crate::whatif::{Prediction, predict};
use crate::{FindingKind, Pattern, Report};

/// The waiting that one family of places caused, on all threads together.
struct Suspect {
    family: Place,
    label: Label,
    seconds: f64,
    direct_s: f64,
    /// The wait that it mostly ended.
    symptom: Symptom,
    /// The share of `seconds` of each process that has any.
    shares: BTreeMap<usize, f64>,
}

/// The measurements still lack their gains.
pub(crate) fn propose<'a>(
    evidence: &'a Evidence,
    report: &Report,
) -> (Measurements<'a>, Vec<Trial>) {
    let (analysis, site_costs) = (evidence.analysis, measure::site_costs(evidence));
    let suspects = evidence.suspects(report, |pattern| pattern.source() == Source::Mpi, usize::MAX);
    let mut trials = ranks::trials(evidence, report, &suspects);
    trials.extend(openmp::trials(evidence, report));
    trials.extend(threads::trials(evidence, report));
    trials.extend(devices::trials(evidence, report));
    trials.extend(mpi_io::trial(report, &site_costs));
    trials.extend(files::trials(evidence, report));
    trials.extend(sleeps::trials(evidence, report));
    let awaited = |Suspect { label, symptom: (pattern, region), .. }| Awaited {
        label,
        pattern,
        call: evidence.names.call(region),
    };
    let status = measure::status(evidence);
    let measured = Measurements {
        replayed: Vec::new(),
        ideal_network_gain_s: 0.0,
        in_start_up: evidence.sampled.in_start_up(),
        start_up_call: measure::start_up_call(evidence, report),
        most_awaited: suspects.into_iter().next().map(awaited),
        site_costs,
        off_cpu: measure::off_cpu(evidence),
        hot_paths: hot_paths::find(evidence, report),
        nodes: measure::nodes(evidence),
        was_killed: status.as_ref().is_some_and(|own| {
            own.state == RunState::CutShort && own.crash.is_none() && own.abort.is_none()
        }),
        status,
        unfinished_share: measure::unfinished_share(evidence),
        doubt_on_pauses: analysis.doubt_on_pauses(),
        has_chosen_ranks: analysis.survey.context.trace.has_chosen_ranks(),
    };
    trials.extend(findings::trials(report, &measured));
    (measured, trials)
}

/// Predicts the gains, and with them fills in the report's efficiency.
pub(crate) fn prove(
    evidence: &Evidence,
    report: &mut Report,
    measured: &mut Measurements,
    trials: Vec<Trial>,
    targets: &Targets,
) {
    use FindingKind::{DeviceImbalance, Imbalance, Io, MovingImbalance, SerialSection, SlowRank};
    let (analysis, loops, ideal) =
        (evidence.analysis, evidence.loops, Proposal::from(Change::IdealNetwork));
    let proposals =
        Vec::from_iter([&ideal].into_iter().chain(trials.iter().map(|own| &own.proposal)));
    let (gains, latency) =
        (|| predict(analysis, loops, targets, &proposals), || tolerance::find(analysis, loops));
    let (mut predictions, tolerated_ns) =
        if takes_turns(analysis) { (gains(), latency()) } else { rayon::join(gains, latency) };
    report.tolerated_latency_s = tolerated_ns.map(|ns| whole_ns(ns) / 1e9);
    measured.ideal_network_gain_s = predictions.remove(0).map_or(0.0, |own| own.gain_s);
    report.efficiency = measure_efficiency(analysis, report, measured.ideal_network_gain_s);
    let conclude = |(trial, prediction): (Trial, Option<Prediction>)| {
        prediction.and_then(|own| trial.conclude(own.gain_s, own.is_moving, report))
    };
    measured.replayed = trials.into_iter().zip(predictions).filter_map(conclude).collect();

    let uneven = (measured.replayed.iter()).filter(|own| {
        matches!(
            own.kind,
            Imbalance | MovingImbalance | SerialSection | SlowRank | Io | DeviceImbalance
        )
    });
    let (whole, parts): (Vec<_>, Vec<_>) = uneven.partition(|own| own.overall);
    let [whole_s, parts_s] = [whole, parts]
        .map(|all| all.iter().filter_map(|own| own.gain_s).map(|gain| gain.max(0.0)).sum());
    // Some of the ranks always seem to take turns with the rest.
    let awaited = measured
        .most_awaited
        .as_ref()
        .filter(|_| report.ranks == analysis.survey.context.members().len());
    if let Some(trial) =
        awaited.and_then(|own| chains::trial(evidence, report, own, f64::max(whole_s, parts_s)))
    {
        let targets = targets::among_events(analysis, loops, trial.proposal.regions());
        let prediction = predict(analysis, loops, &targets, &[&trial.proposal]).remove(0);
        measured.replayed.extend(conclude((trial, prediction)));
    }
}

impl Evidence<'_> {
    /// The places of the program's own work that caused the most waiting of some patterns.
    fn suspects(
        &self,
        report: &Report,
        patterns: impl Fn(Pattern) -> bool,
        most: usize,
    ) -> Vec<Suspect> {
        let context = &self.analysis.survey.context;
        let is_work = |cause: &&Cause| match cause.place {
            Place::Region(region) => context.facts(region).class == Class::Work,
            place => matches!(place, Place::Between(..)),
        };
        let mut families: BTreeMap<Place, Vec<&Cause>> = BTreeMap::new();
        for cause in self.blame.causes.iter().filter(is_work).filter(|c| patterns(c.symptom.0)) {
            families.entry(cause.place.family()).or_default().push(cause);
        }
        let suspects = families.into_iter().filter_map(|(family, causes)| {
            let ns: f64 = causes.iter().map(|cause| cause.ns).sum();
            let (member, member_ns) = weightiest(&causes, |cause| cause.place)?;
            let mut shares = BTreeMap::new();
            for cause in &causes {
                *shares.entry(context.threads[cause.thread].process).or_default() += cause.ns / ns;
            }
            Some(Suspect {
                shares,
                family,
                label: (self.sampled.as_cause(family)).unwrap_or_else(|| {
                    self.names.label(if member_ns > 0.9 * ns { member } else { family })
                }),
                seconds: ns / 1e9,
                direct_s: causes.iter().map(|cause| cause.direct_ns).sum::<f64>() / 1e9,
                symptom: weightiest(&causes, |cause| cause.symptom)?.0,
            })
        });
        let weighty = suspects.filter(|suspect| share_of_cpu(report, suspect.seconds) >= 0.005);
        greatest_first(weighty.collect(), |suspect| suspect.seconds)
            .into_iter()
            .take(most)
            .collect()
    }

    /// As `weft whatif` takes it.
    fn name(&self, place: Place) -> String {
        match place {
            Place::Region(region) => self.names.call(region),
            _ => self.names.label(place).region.to_string(),
        }
    }

    fn select(&self, suspect: &Suspect) -> Selection {
        Selection::of(self.analysis, |thread, spot| {
            spot.place.family() == suspect.family && self.is_on_duty(thread)
        })
    }

    /// Whether it is a rank's, and no helper.
    fn is_on_duty(&self, thread: usize) -> bool {
        let context = &self.survey().context;
        context.process_of(thread).is_member && context.threads[thread].duty.needs_core()
    }

    /// Whether most of a suspect is no work to be shared out, but calls on files, or sleeps that are
    /// not `everywhere`.
    fn has_own_finding(&self, suspect: &Suspect, everywhere: bool) -> bool {
        let (analysis, context) = (self.analysis, &self.survey().context);
        let is_told = |call| context.facts(call).role.is_file_call() || !everywhere;
        let ns = |wanted: &dyn Fn(&Spot) -> bool| -> f64 {
            let blamed = suspect
                .shares
                .iter()
                .map(|(&at, share)| (context.process_threads[at].threads.clone(), share));
            let threads =
                blamed.flat_map(|(threads, share)| threads.map(move |thread| (thread, share)));
            threads
                .map(|(at, share)| {
                    share
                        * analysis.spots_ns(at, |spot| {
                            spot.place.family() == suspect.family && wanted(spot)
                        }) as f64
                })
                .sum()
        };
        ns(&|spot| spot.call().is_some_and(is_told)) > ns(&|_| true) / 2.0
    }
}

fn weightiest<K: Ord>(causes: &[&Cause], key: impl Fn(&Cause) -> K) -> Option<(K, f64)> {
    let mut sums: BTreeMap<K, f64> = BTreeMap::new();
    causes.iter().for_each(|cause| *sums.entry(key(cause)).or_default() += cause.ns);
    sums.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))
}
