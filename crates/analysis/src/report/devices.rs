//! What each device did, and the efficiencies of the POP model that follow from that.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::spread::{Sums, spread_table};
use super::{Evidence, Name, Report, Section};
use crate::Analysis;
use crate::model::call_tree::Node;
use crate::model::place::{Class, Place, Spot};
use crate::names::brief;
use crate::spool::Merge;
use crate::table::{Table, extremes, greatest_first};
use crate::words::{bytes, count, percent, seconds, time};

pub(super) const DEVICES: Section<Vec<DeviceRow>> =
    Section::new(devices).shown_as("devices", device_tables);
pub(super) const KERNELS: Section<Vec<OperationRow>> =
    Section::new(kernels).shown_as("kernels", kernel_tables);
pub(super) const COPIES: Section<Vec<OperationRow>> =
    Section::new(copies).shown_as("copies", copy_tables);

/// Its times add up to the window.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeviceRow {
    pub rank: u32,
    /// Its number in the rank.
    pub device: u32,
    pub name: Name,
    /// The same for all ranks of a node that use it, if that is known.
    pub identity: Option<Name>,
    /// While any kernel computed.
    pub kernel_s: f64,
    /// While only copies ran, or NCCL's kernels.
    pub copy_s: f64,
    pub idle_s: f64,
}

/// A kernel or a kind of copy on one rank, over the whole run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OperationRow {
    pub rank: u32,
    pub name: Name,
    pub calls: u64,
    pub seconds: f64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct DeviceFactors {
    pub parallel: f64,
    pub load_balance: f64,
    pub communication: f64,
    pub orchestration: f64,
}

impl DeviceFactors {
    pub(super) fn of(devices: &[DeviceRow]) -> Option<Self> {
        use super::efficiency::ratio;
        let most = |of: fn(&DeviceRow) -> f64| devices.iter().map(of).reduce(f64::max);
        let (kernels, busy) = (most(|row| row.kernel_s)?, most(|row| row.kernel_s + row.copy_s)?);
        let length = most(|row| row.kernel_s + row.copy_s + row.idle_s)?;
        let mean = devices.iter().map(|row| row.kernel_s).sum::<f64>() / devices.len() as f64;
        Some(Self {
            parallel: ratio(mean, length),
            load_balance: ratio(mean, kernels),
            communication: ratio(kernels, busy),
            orchestration: ratio(busy, length),
        })
    }
}

/// Visits the stretches during which any of the queues was in a `wanted` spot, in order.
pub(crate) fn visit_covered(
    analysis: &Analysis,
    queues: &[usize],
    wanted: impl Fn(&Spot) -> bool,
    mut visit: impl FnMut(Range<u64>),
) {
    let survey = &analysis.survey;
    let timelines = || queues.iter().map(|&queue| &analysis.thread_waits[queue].timeline);
    let is_wanted =
        |nth: usize, spot: u32| wanted(&survey.scans[queues[nth]].timeline.spots[spot as usize]);
    // The merge gives each slice as it ends, and these the one that then begins.
    let mut ahead = Vec::from_iter(timelines().map(|own| own.iter()));
    let mut begins =
        |nth: usize| usize::from(ahead[nth].next().is_some_and(|next| is_wanted(nth, next.what)));
    let (mut running, mut now) = ((0..queues.len()).map(&mut begins).sum::<usize>(), 0);
    for (nth, slice) in Merge::new(timelines()) {
        if running > 0 {
            visit(now..slice.end);
        }
        (now, running) =
            (slice.end, running + begins(nth) - usize::from(is_wanted(nth, slice.what)));
    }
}

/// How much of those counts.
fn covered_ns(analysis: &Analysis, queues: &[usize], wanted: impl Fn(&Spot) -> bool) -> u64 {
    // Totals do not say what overlapped, nor what lay in the window.
    if analysis.survey.context.is_profile {
        let nodes = queues.iter().flat_map(|&queue| (0..).zip(&analysis.survey.scans[queue].nodes));
        let is_wanted = |&(node, own): &(u32, &Node)| {
            wanted(&Spot::new(Place::Region(own.region), own.class, node))
        };
        return nodes
            .filter(|own| own.1.class == Class::Device)
            .filter(is_wanted)
            .map(|own| own.1.exclusive)
            .sum();
    } else if let &[only] = queues {
        return analysis.spots_ns(only, &wanted);
    }
    let (mut scope, mut all) = (analysis.survey.scope_of(queues[0]), 0);
    visit_covered(analysis, queues, wanted, |time| all += scope.overlap(time.start, time.end));
    all
}

fn devices(evidence: &Evidence) -> Vec<DeviceRow> {
    let (analysis, survey) = (evidence.analysis, evidence.survey());
    let devices = survey.chosen().flat_map(|process| survey.context.devices(process));
    let row = |(device, queues): (u32, Vec<usize>)| {
        let process = survey.context.threads[queues[0]].process;
        let length = survey.scopes[process].ns_within(&survey.window);
        let is_busy = |spot: &Spot| spot.class == Class::Device;
        let is_kernel = |spot: &Spot| {
            is_busy(spot) && spot.place.region().is_none_or(|own| survey.context.computes(own))
        };
        let busy = covered_ns(analysis, &queues, is_busy).min(length);
        let kernels = covered_ns(analysis, &queues, is_kernel).min(busy);
        let known = survey.context.stream(queues[0]).device.as_deref().cloned().unwrap_or_default();
        DeviceRow {
            rank: survey.rank(process),
            device,
            name: if known.name.is_empty() { "device".into() } else { known.name.into() },
            identity: (!known.identity.is_empty()).then(|| known.identity.into()),
            kernel_s: seconds(kernels),
            copy_s: seconds(busy - kernels),
            idle_s: seconds(length - busy),
        }
    };
    crate::parallel::in_parallel(devices.collect::<Vec<_>>(), row)
}

fn operations(evidence: &Evidence, of_copies: bool) -> Vec<OperationRow> {
    let (survey, mut sums) = (evidence.survey(), BTreeMap::<_, [u64; 3]>::new());
    for thread in survey.chosen_threads() {
        let nodes = survey.scans[thread].nodes.iter().filter(|node| node.class == Class::Device);
        for node in nodes.filter(|node| survey.context.is_copy(node.region) == of_copies) {
            let key =
                (survey.context.process_of(thread).rank, evidence.names.region(node.region).0);
            let sum = sums.entry(key).or_default();
            *sum =
                [sum[0] + node.calls, sum[1] + node.exclusive, sum[2].saturating_add(node.bytes)];
        }
    }
    sums.retain(|_, sum| *sum != [0; 3]);
    let row = |((rank, name), [calls, ns, bytes]): (_, [u64; 3])| OperationRow {
        rank,
        name,
        calls,
        seconds: seconds(ns),
        bytes,
    };
    sums.into_iter().map(row).collect()
}

fn kernels(evidence: &Evidence) -> Vec<OperationRow> {
    operations(evidence, false)
}

fn copies(evidence: &Evidence) -> Vec<OperationRow> {
    operations(evidence, true)
}

/// In order if they fit, and otherwise the busiest and the least busy.
fn device_tables(report: &Report, most: usize) -> Vec<Table> {
    let (mut rows, mut title) = (Vec::from_iter(&report.devices), "Devices");
    if rows.len() > most {
        rows = extremes(rows, |row| row.kernel_s, most);
        title = "Busiest and idlest devices";
    }
    let rows = rows.into_iter().map(|row| {
        let idle = percent(row.idle_s / (row.kernel_s + row.copy_s + row.idle_s));
        let [kernels, copies, idle_s] = [row.kernel_s, row.copy_s, row.idle_s].map(time);
        vec![
            format!("{} ({})", row.name, row.device),
            row.rank.to_string(),
            kernels,
            copies,
            idle_s,
            idle,
        ]
    });
    vec![Table::new(
        [title, report.rank_noun(), "kernels", "copies", "idle", "idle share"],
        rows,
        most,
    )]
}

/// A template's arguments may run to pages.
fn abridged(name: &str) -> String {
    const MAX_CHARS: usize = 64;
    let tail = name
        .char_indices()
        .nth_back(MAX_CHARS / 2 - 4)
        .filter(|_| name.chars().count() > MAX_CHARS);
    let head = || name.chars().take(MAX_CHARS / 2).collect::<String>();
    tail.map_or_else(|| name.into(), |(at, _)| format!("{}...{}", head(), &name[at..]))
}

/// A row for each name, with a column that `more` makes of its calls, seconds and bytes.
fn operation_table(
    report: &Report,
    rows: &[OperationRow],
    headings: &[&str],
    more: fn(u64, f64, u64) -> Vec<String>,
    most: usize,
) -> Vec<Table> {
    let mut sums = BTreeMap::<_, (Sums, f64, u64)>::new();
    for row in rows {
        let sum = sums.entry(&row.name).or_default();
        sum.0.add(row.rank, row.calls, [row.seconds; 2]);
        (sum.1, sum.2) = (sum.1 + row.seconds, sum.2.saturating_add(row.bytes));
    }
    let mut brief_counts = BTreeMap::<_, usize>::new();
    sums.keys().for_each(|name| *brief_counts.entry(brief(name)).or_default() += 1);
    let rows = greatest_first(sums.into_iter().collect(), |own| own.1.1).into_iter().map(
        |(name, (sums, seconds, bytes))| {
            let name = Some(brief(name))
                .filter(|short| brief_counts[short] == 1)
                .unwrap_or_else(|| abridged(name));
            (
                [vec![name, count(sums.calls)], more(sums.calls, seconds, bytes)].concat(),
                sums.times[0].finish(report.ranks),
            )
        },
    );
    vec![spread_table(report, headings, rows, most)]
}

fn kernel_tables(report: &Report, most: usize) -> Vec<Table> {
    let each = |calls: u64, seconds, _| vec![time(seconds / calls.max(1) as f64)];
    operation_table(report, &report.kernels, &["Kernels", "calls", "each", "time/rank"], each, most)
}

fn copy_tables(report: &Report, most: usize) -> Vec<Table> {
    let volume = |_, seconds: f64, size: u64| match size > 0 && seconds > 0.0 {
        true => vec![bytes(size as f64), bytes(size as f64 / seconds) + "/s"],
        false => vec!["-".into(); 2],
    };
    operation_table(
        report,
        &report.copies,
        &["Copies", "calls", "size", "rate", "time/rank"],
        volume,
        most,
    )
}
