//! The times that divide a process's part in a loop into steps.

use std::ops::Range;

use super::calls::Calls;
use super::search::Rule;
use crate::Analysis;
use crate::model::loops::Rows;

/// The times between a process's rows, and the work in each of the thread that shows them.
pub(super) struct Cuts {
    pub times: Vec<u64>,
    pub work: (usize, Vec<u64>),
}

/// `None` if the thread does not make the rule's calls as often as the one that it came from.
pub(super) fn by_rule(calls: &Calls, rule: &Rule, rows: &Rows) -> Option<Cuts> {
    /// The open end of the first or last step is put where so many of its neighbours suggest.
    const NEIGHBOURS: u64 = 4;
    let marker = rule.marker.map(|key| calls.find(key))?;
    let [mut cuts, mut worked] = [(); 2].map(|()| Vec::with_capacity(rows.len() + 1));
    let (mut near, mut count, mut edge) = (Vec::new(), 0_u64, None);
    let mut work = Vec::with_capacity(rows.len());
    // Once so many markers have passed, so many steps are done.
    let (mut due, mut done) = match rule.is_at_end {
        true => (rule.skipped + rule.every, 1),
        false => (rule.skipped + 1, 0),
    };
    let edge_count = rule.skipped + if rule.is_at_end { 1 } else { rule.steps * rule.every };
    calls.visit(&rule.time, |call| {
        if !marker.picks(call) {
            return;
        }
        count += 1;
        if count == edge_count {
            edge = Some(call.enter..call.leave);
        }
        if count == due && done < rule.steps + u64::from(rule.is_at_end) {
            let time = if rule.is_at_end { call.leave } else { call.enter };
            if rows.is_cut(done) {
                cuts.push(time);
                worked.push(call.worked);
            }
            let from_open_end = if rule.is_at_end { done } else { rule.steps - done };
            near.extend((from_open_end <= NEIGHBOURS).then_some(time));
            (due, done) = (due + rule.every, done + 1);
        }
    });
    let edge = edge.filter(|_| count == rule.count)?;
    let mut lengths = Vec::from_iter(near.windows(2).map(|pair| pair[1] - pair[0]));
    lengths.sort_unstable();
    let usual = *lengths.get(lengths.len() / 2)?;
    let length = |room: u64| if room <= usual + usual / 2 { room } else { usual };
    work.extend(worked.windows(2).map(|two: &[u64]| two[1] - two[0]));
    if rule.is_at_end && rows.is_cut(0) {
        let (end, lead) = (near[0], edge.start.saturating_sub(rule.span.start));
        // The first step may wait long for the start-up of other ranks.
        let start = end - length(end.saturating_sub(rule.room.start));
        let latest = edge.start - lead.min(edge.start).min(usual * NEIGHBOURS);
        cuts.insert(0, start.min(latest));
        work.insert(0, calls.work_in(&(cuts[0]..cuts[1])));
    } else if !rule.is_at_end && rows.is_cut(rule.steps) {
        let start = *near.last()?;
        cuts.push((start + length(rule.room.end.saturating_sub(start))).max(edge.end));
        work.push(calls.work_in(&(cuts[cuts.len() - 2]..cuts[cuts.len() - 1])));
    }
    Some(Cuts { times: cuts, work: (calls.thread, work) })
}

/// A thread's time in some spots, before the first cut, between each two, and after the last.
/// Waiting is left out, and so is what does not count.
pub(crate) fn loads(analysis: &Analysis, thread: usize, weights: &[f64], cuts: &[u64]) -> Vec<f64> {
    let own = &analysis.thread_waits[thread];
    let mut loads = vec![0.0; cuts.len() + 1];
    if weights.is_empty() {
        return loads;
    }
    let may_wait =
        weights.iter().zip(&own.spot_wait_ns).any(|(&weight, &ns)| weight > 0.0 && ns > 0);
    let (mut scope, mut row, mut plain_until) = (analysis.survey.scope_of(thread), 0, 0);
    // That of the present row, which stays in a register.
    let mut sum = 0.0;
    own.visit_own_time(
        &analysis.survey.window,
        may_wait,
        #[inline(always)]
        |time, spot| {
            let weight = weights[spot];
            if time.end <= plain_until {
                return sum += weight * (time.end - time.start) as i64 as f64;
            }
            loads[row] = sum;
            scope.visit(time.start, time.end, |from, to| {
                split(cuts, &mut row, from..to, |row, ns| loads[row] += weight * ns as f64);
            });
            let next_cut = cuts.get(row).copied().unwrap_or(u64::MAX);
            (sum, plain_until) = (loads[row], scope.whole_until(time.end).min(next_cut));
        },
    );
    loads[row] = sum;
    loads
}

/// Which of the rows that `loads` gives a thread lives in. There may be a thread for every step.
pub(crate) fn rows_of_life(analysis: &Analysis, thread: usize, cuts: &[u64]) -> Range<usize> {
    let life = analysis.survey.context.track(thread).life();
    let first = cuts.partition_point(|&cut| cut <= life.start);
    first..cuts.partition_point(|&cut| cut < life.end).max(first) + 1
}

/// As `loads`, for those rows alone, each with its number.
pub(crate) fn loads_in_life(
    analysis: &Analysis,
    thread: usize,
    weights: &[f64],
    cuts: &[u64],
) -> impl Iterator<Item = (usize, f64)> + use<> {
    let rows = rows_of_life(analysis, thread, cuts);
    rows.clone().zip(loads(analysis, thread, weights, &cuts[rows.start..rows.end - 1]))
}

/// Visits the parts of a stretch between the cuts. `row` is how many of those have been passed.
#[inline]
pub(crate) fn split(
    cuts: &[u64],
    row: &mut usize,
    time: Range<u64>,
    mut visit: impl FnMut(usize, u64),
) {
    let mut from = time.start;
    // A thread may begin after most of them.
    if cuts.get(*row + 1).is_some_and(|&cut| cut < from) {
        *row = cuts.partition_point(|&cut| cut < from);
    }
    while let Some(&cut) = cuts.get(*row).filter(|&&cut| cut < time.end) {
        visit(*row, cut.saturating_sub(from));
        (from, *row) = (from.max(cut), *row + 1);
    }
    visit(*row, time.end - from);
}
