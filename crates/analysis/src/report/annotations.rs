//! What the program said besides regions and counters: markers, names of threads, and messages
//! that it sent by its own means. Also the functions that were throttled.

use std::collections::BTreeMap;

use serde::Serialize;
use weft_format::{RegionId, RegionKind};

use super::{MessageRow, Name, greatest_first};
use crate::scan::annotations::MarkerUse;
use crate::survey::Survey;
use crate::words::{plural, seconds};

#[derive(Clone, Debug, Serialize)]
pub struct MarkerRow {
    pub rank: u32,
    pub name: Name,
    pub level: &'static str,
    pub count: u64,
    pub first_s: f64,
    pub last_s: f64,
    /// That of the last one.
    pub text: Name,
}

#[derive(Clone, Debug, Serialize)]
pub struct ThreadNameRow {
    pub rank: u32,
    pub thread: usize,
    pub name: Name,
}

/// A function's calls that were counted but not timed, over all ranks.
#[derive(Clone, Debug, Serialize)]
pub struct ThrottledRow {
    pub name: Name,
    pub calls: u64,
}

pub(super) fn markers(survey: &Survey) -> Vec<MarkerRow> {
    let (trace, mut all) = (survey.context.trace, BTreeMap::<_, MarkerUse>::new());
    for thread in survey.chosen_threads() {
        for (&(level, name), &used) in &survey.scans[thread].notes.annotations.markers {
            let key = (trace.label(name), level, survey.context.process_of(thread).rank);
            all.entry(key).and_modify(|known| known.absorb(used)).or_insert(used);
        }
    }
    let rows = all.into_iter().map(|((name, level, rank), used)| MarkerRow {
        rank,
        name: name.into(),
        level: level.name(),
        count: used.count,
        first_s: seconds(used.first),
        last_s: seconds(used.last),
        text: trace.label(used.text).into(),
    });
    rows.collect()
}

pub(super) fn thread_names(survey: &Survey) -> Vec<ThreadNameRow> {
    let context = &survey.context;
    let row = |thread| {
        let name = context.stream(thread).name.as_deref()?.into();
        let (rank, thread) = (context.process_of(thread).rank, context.threads[thread].number);
        Some(ThreadNameRow { rank, thread, name })
    };
    survey.chosen_threads().filter_map(row).collect()
}

pub(super) fn throttled(survey: &Survey) -> Vec<ThrottledRow> {
    let mut all: BTreeMap<&str, u64> = BTreeMap::new();
    for thread in survey.chosen_threads() {
        for (&region, calls) in &survey.scans[thread].notes.annotations.untimed_calls {
            let region = survey.context.trace.region(RegionId(region));
            if region.kind == RegionKind::Function {
                *all.entry(&region.name).or_default() += calls;
            }
        }
    }
    let rows = all.into_iter().map(|(name, calls)| ThrottledRow { name: name.into(), calls });
    greatest_first(rows.collect(), |row| row.calls as f64)
}

/// Pairs the program's own messages and adds them to `rows`. Returns how many have only one end.
pub(super) fn add_messages(survey: &Survey, rows: &mut Vec<MessageRow>) -> u64 {
    let mut ends = Vec::new();
    for (thread, scan) in survey.scans.iter().enumerate() {
        let rank = survey.context.process_of(thread).rank;
        ends.extend(scan.notes.annotations.messages.iter().map(|end| (end, rank)));
    }
    ends.sort_unstable_by_key(|(end, _)| (end.comm, end.tag, !end.is_send, end.time));
    let (mut pairs, mut unmatched) = (BTreeMap::<_, (u64, u64)>::new(), 0);
    for same in ends.chunk_by(|(a, _), (b, _)| (a.comm, a.tag) == (b.comm, b.tag)) {
        let (sends, receives) = same.split_at(same.partition_point(|(end, _)| end.is_send));
        unmatched += sends.len().abs_diff(receives.len()) as u64;
        for (&(send, from), &(_, to)) in
            sends.iter().zip(receives).filter(|(send, _)| send.0.counts)
        {
            let (count, bytes) = pairs.entry((from, to)).or_default();
            (*count, *bytes) = (*count + 1, bytes.saturating_add(send.bytes));
        }
    }
    for row in rows.iter_mut() {
        let (count, bytes) = pairs.remove(&(row.from, row.to)).unwrap_or_default();
        (row.count, row.bytes) = (row.count + count, row.bytes.saturating_add(bytes));
    }
    pairs.retain(|&(from, to), _| survey.limits.has_rank(from) || survey.limits.has_rank(to));
    rows.extend(pairs.into_iter().map(|((from, to), (count, bytes))| MessageRow {
        from,
        to,
        count,
        bytes,
    }));
    rows.sort_by_key(|row| (row.from, row.to));
    unmatched
}

pub(super) fn warnings(survey: &Survey, unmatched: u64) -> Vec<String> {
    let scans = || survey.chosen_threads().map(|thread| &survey.scans[thread]);
    let nodes = scans().flat_map(|scan| &scan.nodes);
    let entered =
        nodes.filter(|node| node.region == weft_read::INVALID_REGION.0).map(|node| node.calls);
    let series = scans().filter_map(|scan| scan.notes.counters.get(&weft_read::INVALID_COUNTER.0));
    let counts = [
        (
            entered.sum(),
            "call",
            "of weft_enter had an invalid region id. Pass it the result of weft_region.",
        ),
        (
            series.map(|series| series.samples).sum(),
            "value",
            "had an invalid counter id. Pass weft_set_* the result of weft_counter.",
        ),
        (unmatched, "message", "of VT_MSG_SEND or VT_MSG_RECV had only one end."),
    ];
    let found = counts.into_iter().filter(|&(count, ..)| count > 0);
    found.map(|(count, noun, text)| format!("{} {text}", plural(count, noun))).collect()
}
