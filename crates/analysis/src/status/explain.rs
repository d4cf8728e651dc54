//! A status in a few sentences.

use std::collections::BTreeSet;

use super::{Activity, Position, RankStatus, RunState, Status};
use crate::model::context::is_mpi_poll;
use crate::words::{self, capital};

pub(super) fn explain(
    status: &Status,
    cycles: &[BTreeSet<u32>],
    has_all_ranks: bool,
) -> Vec<String> {
    const SHOWN: usize = 3;
    let row = |rank: u32| {
        status.ranks.binary_search_by_key(&rank, |row| row.rank).ok().map(|at| &status.ranks[at])
    };
    let (is, waits) =
        if status.state == RunState::Running { ("is", "waits") } else { ("was", "waited") };
    let describe = |who: String, position: &Position| {
        Some(format!(
            "{who} {waits} in {} for {}",
            position.describe_call()?,
            position.needs.as_ref()?
        ))
    };
    let mut sentences = Vec::new();
    for cycle in cycles.iter().take(SHOWN) {
        let steps =
            cycle.iter().filter_map(|&rank| row(rank)).flat_map(|row| match &row.threads[..] {
                threads @ [_, ..] if cycle.len() == 1 => threads
                    .iter()
                    .filter_map(|own| describe(format!("thread {}", own.thread), own))
                    .collect(),
                _ => Vec::from_iter(describe(status.who([row.rank]), &row.position)),
            });
        let steps: Vec<_> = steps.take(SHOWN + 1).collect();
        let more = if cycle.len() > steps.len() { "; and so on" } else { "" };
        let is_polling = |&rank: &u32| row(rank).is_some_and(|row| row.position.polling);
        let unless =
            if cycle.iter().any(is_polling) { ", unless a polling loop gives up" } else { "" };
        sentences.push(format!(
            "Deadlock on {}{unless}: {}{more}.",
            status.who(cycle.iter().copied()),
            steps.join("; ")
        ));
    }
    sentences
        .extend((cycles.len() > SHOWN).then(|| format!("There are {} such cycles.", cycles.len())));

    let waiting = || status.ranks.iter().filter(|row| row.position.state == Activity::Waiting);
    let awaited: BTreeSet<_> =
        waiting().flat_map(|row| row.position.waits_for.iter().copied()).collect();
    let awaited_in = |wanted: fn(Activity) -> bool| -> Vec<u32> {
        awaited
            .iter()
            .copied()
            .filter(|&rank| row(rank).is_some_and(|row| wanted(row.position.state)))
            .collect()
    };
    let behind: Vec<_> = status
        .stuck
        .iter()
        .copied()
        .filter(|rank| status.deadlock.binary_search(rank).is_err())
        .collect();
    let gone = awaited_in(|state| state == Activity::Exited);
    if !behind.is_empty() {
        let why = if gone.is_empty() {
            "that deadlock".into()
        } else {
            format!("{}, which exited", status.who(gone))
        };
        sentences
            .push(format!("{} can never go on, because of {why}.", capital(&status.who(behind))));
    }
    let busy = awaited_in(|state| !matches!(state, Activity::Exited | Activity::Waiting));
    let for_device = |row: &RankStatus| {
        let is_it = |own: &&Position| own.state == Activity::InCall && own.needs.is_some();
        let position = row.threads.iter().chain([&row.position]).find(is_it)?;
        Some(describe(capital(&status.who([row.rank])), position)? + ".")
    };
    let on_devices = Vec::from_iter(status.ranks.iter().filter_map(for_device).take(SHOWN));
    let is_unexplained = has_all_ranks
        && status.stuck.is_empty()
        && status.abort.is_none()
        && on_devices.is_empty()
        && awaited_in(|state| state == Activity::InCall).is_empty();
    if let Some(signal) =
        status.crash.filter(|_| status.abort.is_none() && status.state == RunState::CutShort)
    {
        let at_work = status.ranks.iter().filter(|row| row.position.state == Activity::Working);
        let suspects = if busy.is_empty() { at_work.map(|row| row.rank).collect() } else { busy };
        let place = suspects.first().and_then(|&rank| row(rank)?.position.describe_call());
        let place = place.map(|call| format!(", whose last call was {call}")).unwrap_or_default();
        sentences.insert(
            0,
            match suspects[..] {
                [] => format!("The job crashed with {signal}."),
                [rank] => {
                    format!(
                        "The job crashed with {signal}, most likely on {}{place}.",
                        status.who([rank])
                    )
                }
                _ => format!(
                    "The job crashed with {signal}, most likely on one of {}.",
                    status.who(suspects)
                ),
            },
        );
    } else if let Some(seconds) =
        standstill(status).filter(|_| is_unexplained && is_in_c_library(status))
    {
        let text = "No deadlock can be proved, but every thread";
        sentences.push(format!("{text} {is} still in its call after {}.", words::time(seconds)));
    } else if let Some(seconds) = standstill(status).filter(|_| is_unexplained) {
        sentences.push(format!(
            "No deadlock can be proved, but no rank {} left MPI or OpenMP for {}. Unless they move \
             much data, check that all ranks make the same collective calls, blocking or not \
             alike, and that all threads reach each barrier.",
            if status.state == RunState::Running { "has" } else { "had" },
            words::time(seconds)
        ));
    } else if status.stuck.is_empty() && status.state != RunState::Finished {
        sentences.push(match busy.first().and_then(|&rank| row(rank)) {
            None => format!("There {is} no deadlock."),
            Some(RankStatus { rank, position, .. }) => {
                let (call, long) = (position.describe_call(), words::time(position.seconds));
                let doing = match (position.state, call) {
                    (Activity::Working, Some(call)) => format!("at work, {long} after {call}"),
                    (_, Some(call)) => format!("in {call}, for {long}"),
                    (_, None) => "at work".into(),
                };
                let blocked = position
                    .blocked_in
                    .as_ref()
                    .map(|call| format!(", and {is} blocked in {call}"));
                let doing = doing + &blocked.unwrap_or_default();
                let (slow, waiters) =
                    (status.who(busy.iter().copied()), status.who(waiting().map(|row| row.rank)));
                let may_wait =
                    |&rank: &u32| row(rank).is_some_and(|row| sleeps_between_polls(&row.position));
                let verdict = match standstill(status).is_some() && on_devices.is_empty()
                    || busy.iter().any(may_wait)
                {
                    true => "No deadlock can be proved".into(),
                    false => format!("There {is} no deadlock"),
                };
                format!(
                    "{verdict}: the wait on {waiters} {is} for {slow}. {} {is} {doing}.",
                    capital(&status.who([*rank]))
                )
            }
        });
    }
    sentences.extend(on_devices);
    sentences
}

/// For how long no thread has left its call, if that is long enough to doubt that any will.
fn standstill(status: &Status) -> Option<f64> {
    let alive = status.ranks.iter().filter(|row| row.position.state != Activity::Exited);
    let threads = alive.flat_map(|row| row.threads.iter().chain([&row.position]));
    let in_call = |own: &Position| match own.state {
        Activity::Working | Activity::Unknown => 0.0,
        _ => own.seconds,
    };
    let patience = super::patience_s(status.state == RunState::Running);
    threads.map(in_call).min_by(f64::total_cmp).filter(|&seconds| seconds >= patience)
}

fn sleeps_between_polls(position: &Position) -> bool {
    position.blocked_in.is_some() && position.call.as_deref().is_some_and(is_mpi_poll)
}

fn is_in_c_library(status: &Status) -> bool {
    let mut calls = status.ranks.iter().filter_map(|row| row.position.call.as_deref());
    !status.has_ranks && calls.all(|call| !call.starts_with("omp "))
}
