//! Time that MPI costs although the ranks' work is even.

use std::collections::BTreeMap;

use weft_format::Role;

use super::{Evidence, Finding, FindingKind, Trial, share_of_cpu};
use crate::Report;
use crate::place::{Class, Place};
use crate::replay::scenario::Scenario;
use crate::replay::selection::Selection;
use crate::words::{self, bytes, count, percent, plural, time};

/// Below this size, latency outweighs bandwidth on any network.
const TINY_BYTES: f64 = 2048.0;

/// A library searches this queue for every receive.
const LONG_QUEUE: f64 = 100.0;

/// Ranks that take turns: what an ideal network and even work would still leave.
pub(super) fn serialisation(
    evidence: &Evidence,
    report: &Report,
    known: &[Finding],
) -> Option<Finding> {
    use FindingKind::{Imbalance, Io, MovingImbalance, SerialSection, SlowRank};
    let efficiency = &report.efficiency;
    let ideal = report.elapsed_s * efficiency.transfer;
    let uneven = known
        .iter()
        .filter(|f| matches!(f.kind, Imbalance | MovingImbalance | SerialSection | SlowRank | Io));
    let left = ideal
        - report.elapsed_s * efficiency.mpi.parallel
        - uneven.filter_map(|f| f.gain_s).sum::<f64>();
    let gain = left.min(ideal * (1.0 - efficiency.serialisation));
    let suspect = evidence.suspects(report, |pattern| !pattern.is_openmp(), 1).pop()?;
    let (label, (pattern, region)) = (suspect.label.clone(), suspect.symptom);
    let text = format!(
        "The ranks take turns instead of working at once: even with an instant network, the \
         busiest would work only {} of the time. They wait most for {}, in {} ({}).",
        percent(efficiency.serialisation),
        label.phrase,
        evidence.names.call(region),
        pattern.describe()
    );
    let advice = "Send as soon as the data is ready and receive as late as possible, with \
                  non-blocking calls, or break the chain of ranks that wait for each other.";
    let finding = Finding::new(FindingKind::Serialisation, text, advice).at(&label);
    Some(finding.gaining("Working at once would save up to", gain, report.elapsed_s))
}

/// The library's time that is not waiting.
pub(super) fn transfers(evidence: &Evidence, report: &Report, gain_s: f64) -> Option<Finding> {
    let (survey, context) = (&evidence.analysis.survey, &evidence.analysis.survey.context);
    let mut sites: BTreeMap<u32, [f64; 3]> = BTreeMap::new();
    for thread in survey.chosen_threads() {
        let (scan, resolved) = (&survey.scans[thread], &evidence.analysis.resolved[thread]);
        for (at, spot) in
            scan.timeline.spots.iter().enumerate().filter(|(_, s)| s.class == Class::Mpi)
        {
            let node = &scan.nodes[spot.node as usize];
            if !matches!(context.facts(node.region).role, Role::Io | Role::Init | Role::Finalize) {
                let own =
                    [resolved.spot_ns[at] - resolved.spot_wait_ns[at], node.calls, node.bytes];
                sites
                    .entry(node.region)
                    .or_default()
                    .iter_mut()
                    .zip(own)
                    .for_each(|(sum, n)| *sum += n as f64);
            }
        }
    }
    let all_s = sites.values().map(|[ns, ..]| ns).sum::<f64>() / 1e9;
    let (&region, &[ns, calls, sent]) = sites.iter().max_by(|a, b| a.1[0].total_cmp(&b.1[0]))?;
    let (role, label) = (context.facts(region).role, evidence.label(Place::Region(region)));
    let sizes = report.message_sizes.iter();
    let (messages, volume) =
        sizes.fold((0.0, 0.0), |(n, all), row| (n + row.count as f64, all + row.bytes as f64));
    let is_message = matches!(role, Role::PointToPoint | Role::Completion) && messages > 0.0;
    let size = if sent == 0.0 && is_message { volume / messages } else { sent / calls.max(1.0) };
    let each = time(ns / 1e9 / calls.max(1.0));
    let share = percent(share_of_cpu(report, all_s));
    let part = if ns / 1e9 > 0.5 * all_s {
        "most".into()
    } else {
        format!("the largest part ({})", percent(ns / 1e9 / all_s))
    };
    let lead = format!(
        "{share} of all CPU time is spent in MPI without waiting for another rank, {part} in {}",
        label.phrase
    );
    let calls_text = plural(calls as u64, "call");

    let (kind, text, advice) = if role == Role::Completion && calls > 1000.0 + 10.0 * messages {
        let text = format!("{lead}: {calls_text}, of which nearly all find nothing.");
        (FindingKind::Polling, text, "Poll less often, or block in a wait when there is no work.")
    } else if size < TINY_BYTES && calls >= 1000.0 && role != Role::Management {
        let (what, advice) = if is_message {
            let tiny =
                report.message_sizes.iter().filter(|row| (row.max_bytes as f64) < TINY_BYTES);
            let tiny = count(tiny.map(|row| row.count).sum());
            let what = format!(
                " Of {} messages, {tiny} are under {}.",
                count(messages as u64),
                bytes(TINY_BYTES)
            );
            (what, "Pack the many tiny messages to each rank into a few large ones.")
        } else {
            (String::new(), "Combine these tiny operations into fewer, or overlap them with work.")
        };
        (FindingKind::TinyMessages, format!("{lead}: {calls_text} of {each} each.{what}"), advice)
    } else if size >= TINY_BYTES {
        let what = if sent > 0.0 {
            format!("send {} each", bytes(size))
        } else {
            format!("serve messages of {} on average", bytes(size))
        };
        let advice =
            "Send less, overlap the transfers with work, or check that MPI uses the fast network.";
        (
            FindingKind::SlowTransfers,
            format!("{lead}: {calls_text} of {each}, which {what}."),
            advice,
        )
    } else {
        let advice = "Call it less often. If it moves little data, check that each rank has \
                      a core of its own.";
        (FindingKind::SlowTransfers, format!("{lead}: {calls_text} of {each} each."), advice)
    };
    let finding = Finding::new(kind, text, advice).at(&label);
    Some(finding.gaining("An instant network would save", gain_s, report.elapsed_s))
}

pub(super) fn file_trial(evidence: &Evidence, report: &Report) -> Option<Trial> {
    let (analysis, file) = (evidence.analysis, report.files.first()?);
    let selection = Selection::of(analysis, |_, spot| {
        analysis.survey.context.role(spot.place) == Some(Role::Io)
    });
    let seconds =
        analysis.survey.chosen_threads().map(|thread| selection.ns(analysis, thread)).sum::<f64>()
            / 1e9;
    let mut scenario = Scenario::default();
    scenario.scale(&selection, |_| 0.0);
    let size = file.bytes as f64 / file.calls.max(1) as f64;
    let text = format!(
        "{} of all CPU time is spent in MPI-IO. Most goes to {} {}: {} at {}/s, in {} of {} \
         from {}.",
        percent(share_of_cpu(report, seconds)),
        if file.access == "write" { "writing" } else { "reading" },
        file.path,
        bytes(file.bytes as f64),
        bytes(file.bytes_per_s),
        plural(file.calls, "call"),
        bytes(size),
        plural(file.ranks as u64, "rank")
    );
    let advice = match size < f64::from(1 << 20) {
        true => {
            "Move more data in each call, with the collective forms (MPI_File_write_all and \
             the like)."
        }
        false => "Move less data, overlap it with work, or stripe the file over more servers.",
    };
    Some(Trial {
        finding: Finding::new(FindingKind::Io, text, advice),
        change: "Instant I/O would save about",
        scenario,
    })
}

pub(super) fn unexpected_messages(report: &Report) -> Option<Finding> {
    let is_queue = |name: &str| {
        name.contains("unexp")
            && ["length", "len", "size", "depth"].iter().any(|w| name.contains(w))
            && !name.contains("buffer")
    };
    let queues = report.counters.iter().filter(|row| row.group == "mpi_t" && is_queue(&row.name));
    let long: Vec<_> = queues.filter(|row| row.max.approximate() >= LONG_QUEUE).collect();
    let longest = long.iter().max_by(|a, b| a.max.approximate().total_cmp(&b.max.approximate()))?;
    let mut ranks: Vec<_> = long.iter().map(|row| row.rank).collect();
    ranks.sort_unstable();
    ranks.dedup();
    let text = format!(
        "Up to {} messages reached {} before their receives were posted ({}). MPI copies each, and \
         searches that queue of unexpected messages for every receive.",
        count(longest.max.approximate() as u64),
        words::ranks(ranks.iter().copied()),
        longest.name
    );
    let advice = "Post the receives earlier, or keep the senders from running ahead.";
    Some(Finding::new(FindingKind::UnexpectedMessages, text, advice).on(ranks))
}
