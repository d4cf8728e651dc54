//! Memory that runs out, grows, or is much more on some ranks.

use std::collections::BTreeMap;

use super::{Finding, FindingKind, Measurements, times};
use crate::Report;
use crate::report::MemoryRow;
use crate::words::{self, bytes, capital, percent, time};

/// Less is of no concern on any machine.
const MIN_BYTES: f64 = (64 << 20) as f64;

fn last_bytes(row: &MemoryRow) -> f64 {
    row.readings.last().map_or(0.0, |own| own.1 as f64)
}

fn who<'a>(report: &Report, rows: impl IntoIterator<Item = &'a MemoryRow>) -> (String, Vec<u32>) {
    let ranks = Vec::from_iter(rows.into_iter().map(|row| row.rank));
    (words::ranks_or_processes(report.has_ranks, ranks.clone()), ranks)
}

/// The limit is that of a node or of a job on it, and so is shared.
pub(super) fn exhaustion(measured: &Measurements, report: &Report) -> Option<Finding> {
    /// The last reading comes a moment before the end.
    const NEAR: f64 = 0.8;
    measured.was_killed.then_some(())?;
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for row in &report.memory {
        row.limit_bytes.inspect(|&limit| groups.entry((&row.host, limit)).or_default().push(row));
    }
    let used = groups.iter().map(|(&(host, limit), rows)| {
        (host, limit as f64, rows.iter().map(|row| last_bytes(row)).sum::<f64>(), rows)
    });
    let (host, limit, held, rows) = used
        .max_by(|a, b| (a.2 / a.1).total_cmp(&(b.2 / b.1)))
        .filter(|own| own.2 >= NEAR * own.1)?;
    let (names, ranks) = who(report, rows.iter().copied());
    let text = format!(
        "The job was killed while {names} held {} of memory on {host}, where the limit is {}. It \
         most likely ran out of memory.",
        bytes(held),
        bytes(limit)
    );
    let advice = "Ask for more memory, run fewer ranks on each node, or hold less at once.";
    Some(Finding::new(FindingKind::OutOfMemory, text, advice).on(ranks))
}

pub(super) fn growth(report: &Report) -> Option<Finding> {
    const OF_PEAK: f64 = 0.25;
    let grows = |row: &&MemoryRow| {
        row.growth_bytes_per_s * report.elapsed_s >= MIN_BYTES.max(OF_PEAK * row.peak_bytes as f64)
    };
    let worst = report
        .memory
        .iter()
        .filter(grows)
        .max_by(|a, b| a.growth_bytes_per_s.total_cmp(&b.growth_bytes_per_s))?;
    let (names, ranks) = who(report, report.memory.iter().filter(grows));
    let mut text = format!(
        "The memory of {names} grows steadily, by {}{} a second, to {}.",
        if ranks.len() > 1 { "up to " } else { "" },
        bytes(worst.growth_bytes_per_s.round()),
        bytes(worst.peak_bytes as f64)
    );
    if let Some(limit) = worst.limit_bytes {
        let node = || report.memory.iter().filter(|row| row.host == worst.host);
        let left = limit as f64 - node().map(last_bytes).sum::<f64>();
        let seconds = left.max(0.0) / node().map(|row| row.growth_bytes_per_s).sum::<f64>();
        text += &format!(" At that rate {} is full after another {}.", worst.host, time(seconds));
    }
    let advice =
        "Unless its results grow so, look for what is allocated again and again and never freed.";
    Some(Finding::new(FindingKind::MemoryGrowth, text, advice).on(ranks))
}

pub(super) fn imbalance(report: &Report) -> Option<Finding> {
    const FAR_ABOVE: f64 = 2.0;
    let mut peaks =
        Vec::from_iter(report.memory.iter().map(|row| row.peak_bytes).filter(|_| report.has_ranks));
    peaks.sort_unstable();
    let (usual, most) =
        (*peaks.get(peaks.len().checked_sub(1)? / 2)? as f64, *peaks.last()? as f64);
    let limit = (FAR_ABOVE * usual).max(usual + 2.0 * MIN_BYTES);
    let heavy = Vec::from_iter(report.memory.iter().filter(|row| row.peak_bytes as f64 >= limit));
    let of_limit = heavy
        .first()?
        .limit_bytes
        .map(|limit| format!(" and {} of the limit", percent(most / limit as f64)));
    let (names, ranks) = who(report, heavy);
    let text = format!(
        "{} {} {} of memory, which is {} the median rank's{}.",
        capital(&names),
        if ranks.len() > 1 { "need up to" } else { "needs" },
        bytes(most),
        times(most / usual),
        of_limit.unwrap_or_default()
    );
    let advice =
        "That limits the size of the problem: look for data that is gathered in one place.";
    Some(Finding::new(FindingKind::MemoryImbalance, text, advice).on(ranks))
}
