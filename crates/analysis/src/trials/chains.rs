//! Ranks that take turns because each waits for the one before.

use std::collections::BTreeMap;

use super::Evidence;
use crate::findings::{Awaited, Trial};
use crate::model::change::{Change, Proposal};
use crate::model::patterns::Source;
use crate::replay::hand_outs::HandOuts;
use crate::replay::scenario::Scenario;
use crate::table::greatest_first;
use crate::words::percent;
use crate::{Finding, FindingKind, Pattern, Report, replay};

/// The share of the run that must be left of the waiting once noise and transfers are taken out.
const MIN_SHARE: f64 = 0.05;
const MAX_SITES: usize = 3;

/// `report` must have its efficiency. `uneven_s` is what balancing the work would save.
pub(super) fn trial(
    evidence: &Evidence,
    report: &Report,
    awaited: &Awaited,
    uneven_s: f64,
) -> Option<Trial> {
    let (analysis, efficiency) = (evidence.analysis, &report.efficiency);
    let ideal_s = report.elapsed_s * efficiency.transfer;
    let left_s = ideal_s - report.elapsed_s * efficiency.mpi.parallel - uneven_s;
    (left_s.min(ideal_s * (1.0 - efficiency.serialisation)) >= MIN_SHARE * report.elapsed_s)
        .then_some(())?;

    // Noise makes ranks wait for each other too, but not once each piece of work takes its mean time.
    let mut steady = Scenario::default();
    steady.make_network_ideal(analysis);
    steady.steady(analysis);
    let steady_s =
        replay::predict(analysis, evidence.loops, &HandOuts::default(), &[&steady])[0] / 1e9;
    let busiest_s = ideal_s * efficiency.serialisation;
    (steady_s - busiest_s >= (MIN_SHARE * report.elapsed_s).max((ideal_s - busiest_s) / 2.0))
        .then_some(())?;

    let Awaited { label, pattern, call } = awaited;
    let text = format!(
        "The ranks take turns instead of working at once: even with instant transfers, the busiest \
         would work only {} of the time. They wait most for {}, in {call}.",
        percent(efficiency.serialisation),
        label.phrase
    );
    let advice = match is_of_messages(*pattern) {
        true => {
            "Send as soon as the data is ready and receive as late as possible, with non-blocking \
             calls, or break the chain of ranks that wait for each other."
        }
        false => "Give the others work to do meanwhile, or synchronise less often.",
    };
    let finding = Finding::new(FindingKind::Serialisation, text, advice).at(label);
    Some(Trial::bound(finding, "Working at once would save up to", without_waits(report)))
}

fn is_of_messages(pattern: Pattern) -> bool {
    matches!(pattern, Pattern::LateSender | Pattern::LateReceiver)
}

/// The links of a chain are mostly messages, and the collective after it only shows its length.
fn without_waits(report: &Report) -> Proposal {
    let waits = || report.waits.iter().filter(|row| row.pattern.source() == Source::Mpi);
    let all_s: f64 = waits().map(|row| row.seconds).sum();
    let in_messages =
        waits().filter(|row| is_of_messages(row.pattern)).map(|row| row.seconds).sum::<f64>()
            > all_s / 4.0;
    let mut sites = BTreeMap::<String, f64>::new();
    for row in waits().filter(|row| is_of_messages(row.pattern) || !in_messages) {
        *sites.entry(crate::table::place(&row.region, &row.site)).or_default() += row.seconds;
    }
    let sites = greatest_first(Vec::from_iter(sites), |own| own.1).into_iter().take(MAX_SITES);
    sites.filter(|own| own.1 >= all_s / 20.0).map(|(region, _)| Change::NoWait { region }).collect()
}
