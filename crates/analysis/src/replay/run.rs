//! Follows the threads' moves through their gates.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::border::Border;
use super::gates::PendingGates;
use super::hand_outs::HandOuts;
use super::hand_outs::deal::deal;
use super::hand_outs::shares::Shares;
use super::plan::{Move, ReplayOp};
use super::scenario::{Scenario, latencies};
use super::times::{Times, as_float, raise};

#[derive(Clone)]
pub(super) struct Runner<const SCENARIOS: usize> {
    moves: Vec<Move<SCENARIOS>>,
    next: usize,
    times: Times<SCENARIOS>,
    /// The recorded time that its moves lead up to.
    pub horizon: u64,
}

pub(super) struct Replay<'a, const SCENARIOS: usize> {
    pub runners: Vec<Runner<SCENARIOS>>,
    pub gates: PendingGates<SCENARIOS>,
    /// What is added to each message. The planners see to what is taken off.
    latency: Times<SCENARIOS>,
    hand_outs: &'a HandOuts,
    shares: &'a Shares<SCENARIOS>,
    /// How many members of each open pool have done their share.
    arrived: FxHashMap<usize, usize>,
    /// A bit for each scenario that is by rank.
    by_rank: u8,
    pub end: Times<SCENARIOS>,
    pub still_to_stop: usize,
    /// If other workers replay the other threads.
    pub border: Option<Border<'a, SCENARIOS>>,
}

/// Replaces a thread's moves by the next, and returns the recorded time that they lead up to.
pub(super) type NextMoves<'a, const SCENARIOS: usize> =
    dyn FnMut(usize, &mut Vec<Move<SCENARIOS>>) -> u64 + 'a;

impl<'a, const SCENARIOS: usize> Replay<'a, SCENARIOS> {
    pub fn new(
        threads: usize,
        scenarios: &[&Scenario],
        (hand_outs, shares): (&'a HandOuts, &'a Shares<SCENARIOS>),
    ) -> Self {
        let (latency, times) = (latencies::<SCENARIOS>(scenarios), [0.0; SCENARIOS]);
        Self {
            runners: vec![Runner { moves: Vec::new(), next: 0, times, horizon: 0 }; threads],
            gates: PendingGates::new(threads, latency.is_some()),
            latency: latency.unwrap_or(times).map(|own| own.max(0.0)),
            hand_outs,
            shares,
            arrived: FxHashMap::default(),
            by_rank: (0..)
                .zip(scenarios)
                .map(|(which, own)| u8::from(own.is_by_rank) << which)
                .sum(),
            end: times,
            still_to_stop: 0,
            border: None,
        }
    }

    /// False if the thread has no more moves.
    #[inline(always)]
    pub fn refill(&mut self, thread: usize, supply: &mut NextMoves<SCENARIOS>) -> bool {
        let runner = &mut self.runners[thread];
        (runner.horizon, runner.next) = (supply(thread, &mut runner.moves), 0);
        !runner.moves.is_empty()
    }

    pub fn run(&mut self, supply: &mut NextMoves<SCENARIOS>) {
        // Of the threads that need more moves the earliest gets them first, so that none gets far
        // ahead and piles up open gates.
        let mut idle: BinaryHeap<_> = (0..self.runners.len()).map(|at| Reverse((0, at))).collect();
        while self.still_to_stop > 0 {
            let thread = if let Some(thread) = self.gates.woken.pop() {
                thread
            } else if let Some(Reverse((_, thread))) = idle.pop() {
                if !self.refill(thread, supply) {
                    continue;
                }
                thread
            } else if let Some(thread) = self.free_earliest() {
                thread
            } else {
                break;
            };
            if self.advance(thread) {
                idle.push(Reverse((self.runners[thread].horizon, thread)));
            }
        }
    }

    /// Makes a thread's moves. False if it is parked before the last.
    #[inline(always)]
    pub fn advance(&mut self, thread: usize) -> bool {
        let runner = &mut self.runners[thread];
        let mut times = runner.times;
        for (at, Move { spent, then }) in runner.moves.iter().enumerate().skip(runner.next) {
            let before = times;
            times = std::array::from_fn(|which| times[which] + spent[which]);
            match *then {
                ReplayOp::Signal { gate, inputs, takers } => {
                    if !self
                        .border
                        .as_mut()
                        .is_some_and(|it| it.signal(gate, &times, inputs, takers))
                    {
                        self.gates.signal(gate, &times, inputs, takers)
                    }
                }
                ReplayOp::Await { gate, lead, unbound, rounds, is_member, .. } => {
                    let passed = match self.border.as_mut().filter(|it| it.is_beyond(gate)) {
                        Some(border) => border.pass(gate, thread),
                        None => self.gates.pass(gate, thread),
                    };
                    let Some(passed) = passed else {
                        (runner.next, runner.times) = (at, before);
                        return false;
                    };
                    let mut opens = passed.opens;
                    if rounds > 0 {
                        // The last to come does not wait for its own message.
                        let others = |which| match is_member && times[which] >= opens[which] {
                            true => passed.second[which],
                            false => opens[which],
                        };
                        opens = std::array::from_fn(|which: usize| {
                            others(which) + f64::from(rounds) * self.latency[which]
                        });
                    }
                    raise(&mut times, &opens, lead, unbound);
                }
                ReplayOp::Deal { pool } => {
                    (runner.next, runner.times) = (at + 1, times);
                    self.arrive(pool);
                    return false;
                }
                ReplayOp::Stop { lead } => {
                    raise(&mut self.end, &times, lead, 0);
                    self.still_to_stop -= 1;
                }
            }
        }
        runner.times = times;
        true
    }

    /// The last member of a pool to do its share lets all go on.
    #[cold]
    fn arrive(&mut self, pool: usize) {
        let (members, arrived) =
            (&self.hand_outs.pools[pool], self.arrived.entry(pool).or_default());
        *arrived += 1;
        if *arrived == members.len() {
            self.arrived.remove(&pool);
            let arrivals = Vec::from_iter(members.iter().map(|own| self.runners[own.thread].times));
            let ends = deal(members, &self.shares.take(pool), &arrivals, self.by_rank);
            for (member, times) in members.iter().zip(ends) {
                self.runners[member.thread].times = times;
                self.gates.woken.push(member.thread);
            }
        }
    }

    /// Wrongly matched messages can close a ring of gates. The earliest step then skips its gate, and
    /// keeps its recorded length.
    #[cold]
    fn free_earliest(&mut self) -> Option<usize> {
        let waiting = |thread: usize| match self.runners[thread].moves[self.runners[thread].next] {
            Move { spent, then: ReplayOp::Await { since, until, .. } } => {
                Some((thread, since..until, spent))
            }
            _ => None,
        };
        let parked = (0..self.runners.len()).filter(|&thread| self.gates.is_parked(thread));
        let (thread, wait, spent) =
            parked.filter_map(waiting).min_by_key(|(_, wait, _)| wait.start)?;
        self.gates.free(thread);
        let Runner { times, next, .. } = &mut self.runners[thread];
        *times = std::array::from_fn(|which| {
            times[which] + spent[which] + as_float(wait.end - wait.start)
        });
        *next += 1;
        Some(thread)
    }
}
