//! Turns one thread's timeline into the moves of a replay. This needs nothing from other threads, so
//! other cores do it while one follows the gates.

use std::ops::Range;

use super::changes::Changes;
use super::hand_outs::deal::{Piece, Share};
use super::hand_outs::shares::Shares;
use super::hand_outs::{HandOuts, Part};
use super::times::{Times, as_float};
use crate::Analysis;
use crate::model::context::Context;
use crate::model::edges::{Await, Rounds, Signal, gate_parts, is_join};
use crate::model::place::{Class, Slice, Spot};
use crate::model::scope::ScopeCursor;
use crate::spool::{Reader, Record, Spool};

#[derive(Clone, Copy)]
pub(super) struct Move<const SCENARIOS: usize> {
    /// The time that passes first.
    pub spent: Times<SCENARIOS>,
    pub then: ReplayOp,
}

impl<const SCENARIOS: usize> Move<SCENARIOS> {
    #[inline(always)]
    fn after(spent: &mut Times<SCENARIOS>, then: ReplayOp) -> Self {
        Self { spent: std::mem::replace(spent, [0.0; SCENARIOS]), then }
    }
}

#[derive(Clone, Copy)]
pub(super) enum ReplayOp {
    Signal {
        gate: u64,
        inputs: u32,
        takers: u32,
    },
    Await {
        gate: u64,
        /// As recorded: when it began to wait, and when the gate opened for it.
        since: u64,
        until: u64,
        /// How much later still the gate seemed to open, which shows how far the clocks differ.
        lead: u64,
        /// A bit for each scenario that frees it of the gate.
        unbound: u8,
        /// How often any added latency lies between the gate and it.
        rounds: u8,
        /// Whether it has just signalled that gate itself.
        is_member: bool,
    },
    /// It has done its share of a pool of work.
    Deal {
        pool: usize,
    },
    /// Its process's part of the window ended so long ago.
    Stop {
        lead: u64,
    },
}

/// Links in order of their steps.
struct Queue<'a, T> {
    links: Reader<'a, T>,
    taken: usize,
    next_step: usize,
}

impl<'a, T: Record> Queue<'a, T> {
    fn new(links: &'a Spool<T>) -> Self {
        let next_step = links.block_keys().next().map_or(usize::MAX, |step| step as usize);
        Self { links: links.reader(), taken: 0, next_step }
    }

    /// The next link, if it is of this step.
    #[inline(always)]
    fn take(&mut self, step: usize) -> Option<T> {
        if step != self.next_step {
            return None;
        }
        let link = self.links.get(self.taken);
        self.taken += 1;
        self.next_step = self.links.try_get(self.taken).map_or(usize::MAX, |l| l.key() as usize);
        Some(link)
    }
}

#[inline(always)]
fn next_step<T>([pairs, joins]: &[Queue<T>; 2]) -> usize {
    pairs.next_step.min(joins.next_step)
}

/// What added latency has done to the step that is being planned.
#[derive(Clone, Copy, Default)]
struct Flights {
    step: usize,
    rounds: Rounds,
}

pub(super) struct Planner<'a, const SCENARIOS: usize> {
    context: &'a Context<'a>,
    thread: usize,
    spots: &'a [Spot],
    slices: Reader<'a, Slice>,
    signals: [Queue<'a, Signal>; 2],
    awaits: [Queue<'a, Await>; 2],
    scope: ScopeCursor<'a>,
    changes: Changes<'a, SCENARIOS>,
    /// What each scenario adds to a message, if any does.
    pub latency: Option<Times<SCENARIOS>>,
    flights: Flights,
    /// The step and gate of its last signal to a join.
    joined: (usize, u64),
    hand_outs: &'a HandOuts,
    shares: &'a Shares<SCENARIOS>,
    /// How many of its pools it has passed, and its share of the next so far.
    pools: usize,
    share: Share<SCENARIOS>,
    /// The recorded time at which its process's part of the window ends, until that is reached.
    pub stop: Option<u64>,
    pub done_slices: usize,
    /// The recorded time that it has reached, and what the scenarios spent since the last move.
    pub recorded: u64,
    spent: Times<SCENARIOS>,
}

impl<'a, const SCENARIOS: usize> Planner<'a, SCENARIOS> {
    pub fn new(
        analysis: &'a Analysis,
        thread: usize,
        changes: Changes<'a, SCENARIOS>,
        (hand_outs, shares): (&'a HandOuts, &'a Shares<SCENARIOS>),
    ) -> Self {
        let own = &analysis.thread_waits[thread];
        Self {
            context: &analysis.survey.context,
            thread,
            spots: &analysis.survey.scans[thread].timeline.spots,
            slices: own.timeline.reader(),
            signals: own.signals.each_ref().map(Queue::new),
            awaits: own.awaits.each_ref().map(Queue::new),
            scope: analysis.survey.scope_of(thread),
            changes,
            latency: None,
            flights: Flights::default(),
            joined: (usize::MAX, 0),
            hand_outs,
            shares,
            pools: 0,
            share: Share::default(),
            stop: None,
            done_slices: 0,
            recorded: start_of_worker(analysis, thread).unwrap_or(0),
            spent: [0.0; SCENARIOS],
        }
    }

    /// Adds moves until there are about so many, or the thread has no more.
    pub fn plan(&mut self, moves: &mut Vec<Move<SCENARIOS>>, wanted: usize) {
        while moves.len() < wanted && self.done_slices < self.slices.len() {
            let next =
                self.hand_outs.of_thread.get(self.thread).and_then(|all| all.get(self.pools));
            match next.map(|&(pool, at)| (pool, at, self.hand_outs.pools[pool][at].slices.start)) {
                Some((pool, at, start)) if start <= self.done_slices => {
                    self.plan_share(pool, at, moves, wanted)
                }
                next => self.plan_until(next.map_or(usize::MAX, |own| own.2), moves, wanted),
            }
        }
    }

    fn plan_until(&mut self, end_step: usize, moves: &mut Vec<Move<SCENARIOS>>, wanted: usize) {
        let (mut spent, mut recorded) = (self.spent, self.recorded);
        let (mut step, mut linked, mut plain_until) = (self.done_slices, self.done_slices, 0);
        'all: loop {
            let run = self.slices.run_from(step);
            if run.len() == 0 {
                break;
            }
            for Slice { end, what } in run {
                if step == linked {
                    if moves.len() >= wanted || step == end_step {
                        break 'all;
                    }
                    for signals in &mut self.signals {
                        while let Some(Signal { gate, inputs, takers, .. }) = signals.take(step) {
                            let then = ReplayOp::Signal { gate, inputs, takers };
                            moves.push(Move::after(&mut spent, then));
                            self.joined = (step, gate);
                        }
                    }
                    for awaits in &mut self.awaits {
                        while let Some(link @ Await { gate, opened, .. }) = awaits.take(step) {
                            let unbound = self.changes.unbound(what);
                            let unbound =
                                if unbound != 0 && self.scope.at(recorded).0 { unbound } else { 0 };
                            let (since, lead) = (recorded, opened.saturating_sub(end));
                            recorded = recorded.max(opened.min(end));
                            let (rounds, after) = match &self.latency {
                                Some(latency)
                                    if self.scope.at(since).0
                                        && crosses(self.context, self.thread, gate) =>
                                {
                                    (
                                        link.rounds.theirs as u8,
                                        self.flights.add(&link, latency, recorded..end, &mut spent),
                                    )
                                }
                                _ => (0, [0.0; SCENARIOS]),
                            };
                            let (until, is_member) = (recorded, self.joined == (step, gate));
                            let then = ReplayOp::Await {
                                gate,
                                since,
                                until,
                                lead,
                                unbound,
                                rounds,
                                is_member,
                            };
                            moves.push(Move { spent: std::mem::replace(&mut spent, after), then });
                            // One step may wait for every other thread.
                            if moves.len() > wanted {
                                break 'all;
                            }
                        }
                    }
                    linked = next_step(&self.signals).min(next_step(&self.awaits)).min(end_step);
                }

                if end < plain_until && self.changes.is_plain(what, end) {
                    spent = self.changes.add_plain(spent, what, as_float(end - recorded));
                } else {
                    spent = self.changes.add(spent, what, recorded..end, &mut self.scope);
                    if let Some(stop) = self.stop.take_if(|stop| *stop <= end) {
                        moves.push(Move::after(&mut spent, ReplayOp::Stop { lead: end - stop }));
                    }
                    plain_until = self.scope.whole_until(end).min(self.stop.unwrap_or(u64::MAX));
                }
                (recorded, step) = (end, step + 1);
            }
        }
        (self.spent, self.recorded, self.done_slices) = (spent, recorded, step);
    }

    /// Its time stands still while it takes its share of a pool, and it waits for nobody. The
    /// dealing then says how late it is.
    #[cold]
    fn plan_share(
        &mut self,
        pool: usize,
        at: usize,
        moves: &mut Vec<Move<SCENARIOS>>,
        wanted: usize,
    ) {
        const MAX_PIECES: u64 = 1 << 16;
        let members = &self.hand_outs.pools[pool];
        let (member, pieces) = (&members[at], (MAX_PIECES / members.len() as u64).max(16));
        let least_ns = as_float((member.time.end - member.time.start) / pieces);
        while moves.len() < wanted {
            let (step, begin) = (self.done_slices, self.recorded);
            let is_done = step == member.slices.end;
            for signals in
                self.signals.iter_mut().filter(|_| !is_done || member.part == Part::Worker)
            {
                while let Some(Signal { gate, inputs, takers, .. }) = signals.take(step) {
                    moves.push(Move::after(
                        &mut self.spent,
                        ReplayOp::Signal { gate, inputs, takers },
                    ));
                }
            }
            if is_done {
                self.shares.hand_in(pool, members.len(), at, std::mem::take(&mut self.share));
                moves.push(Move::after(&mut self.spent, ReplayOp::Deal { pool }));
                return self.pools += 1;
            }
            let (Slice { end, what }, mut from) = (self.slices.get(step), begin);
            for awaits in &mut self.awaits {
                while let Some(Await { gate, opened, .. }) = awaits.take(step) {
                    from = from.max(opened.min(end));
                    let (since, until, unbound) = (from, from, u8::MAX);
                    let then = ReplayOp::Await {
                        gate,
                        since,
                        until,
                        lead: 0,
                        unbound,
                        rounds: 0,
                        is_member: false,
                    };
                    moves.push(Move::after(&mut self.spent, then));
                }
            }
            let Share { pieces, count } = &mut self.share;
            let is_new = self.changes.is_work(what)
                && !self.changes.is_work(self.slices.get(step.max(1) - 1).what);
            *count += usize::from(is_new);
            if pieces.last().is_none_or(|last| is_new && last.recorded >= least_ns) {
                pieces.push(Piece { start: begin, recorded: 0.0, lengths: [0.0; SCENARIOS] });
            }
            // A master's waiting is no work of its own, and nor are its sleeps between two polls.
            if member.part == Part::Master && self.context.is_sleep(&self.spots[what as usize]) {
                from = end;
            }
            let waited = if member.part == Part::Master { 0.0 } else { as_float(from - begin) };
            let last = pieces.len() - 1;
            let piece = &mut pieces[last];
            piece.recorded += waited + as_float(end - from);
            piece.lengths = self.changes.add(
                piece.lengths.map(|own| own + waited),
                what,
                from..end,
                &mut self.scope,
            );
            (self.recorded, self.done_slices) = (end, step + 1);
        }
    }
}

/// When a worker takes up its slot, if a fork that comes later says when it can begin. The time before
/// is not replayed, or it could never begin before the worker that it follows ended in the recording.
fn start_of_worker(analysis: &Analysis, thread: usize) -> Option<u64> {
    (analysis.survey.scans[thread].nodes[0].class == Class::Idle).then_some(())?;
    let own = &analysis.thread_waits[thread];
    let (unborn, fork) = (own.timeline.iter().next()?, own.awaits[0].iter().next()?);
    (fork.step == 1 && fork.opened >= unborn.end).then_some(unborn.end)
}

/// Whether a message passes the network: one between nodes, or any if the run had only one.
fn crosses(context: &Context, thread: usize, gate: u64) -> bool {
    let node = |thread: usize| context.process_of(thread).node;
    is_join(gate) || context.trace.nodes == 1 || node(gate_parts(gate).0 as usize) != node(thread)
}

impl Flights {
    /// Adds the latency that the call pays however early its partners are to `before`, and returns
    /// what less latency takes off the `rest` of the call. Its messages travel side by side.
    fn add<const SCENARIOS: usize>(
        &mut self,
        link: &Await,
        latency: &Times<SCENARIOS>,
        rest: Range<u64>,
        before: &mut Times<SCENARIOS>,
    ) -> Times<SCENARIOS> {
        let paid = if self.step == link.step as usize { self.rounds } else { Rounds::NONE };
        let rounds = Rounds {
            theirs: paid.theirs.max(link.rounds.theirs),
            own: paid.own.max(link.rounds.own),
        };
        *self = Self { step: link.step as usize, rounds };
        let saved = |latency: f64, rounds: u32| {
            (latency.min(0.0) * f64::from(rounds)).max(-as_float(rest.end - rest.start))
        };
        *before = std::array::from_fn(|which| {
            before[which] + latency[which].max(0.0) * f64::from(rounds.own - paid.own)
        });
        latency.map(|latency| saved(latency, rounds.theirs) - saved(latency, paid.theirs))
    }
}
