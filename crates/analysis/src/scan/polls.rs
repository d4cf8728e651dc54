//! Polling loops. A loop that does little but poll is one step, together with the call that ends
//! it. In a loop with work between its polls, only the time inside the calls is.

use super::Scanner;
use super::ops::{Op, Route};
use crate::place::{Class, NOWHERE};

/// So little time between two polls is the loop's own cost.
const SPIN_NS: u64 = 200;

/// A killed job is known to have ended only when its launcher has, which can take this long.
const LATELY_NS: u64 = 3_000_000_000;

/// The loop that the latest events began.
#[derive(Default)]
pub(super) struct Polls {
    /// The region, count and time of each kind of call.
    calls: Vec<(u32, u64, u64)>,
    start: u64,
    end: u64,
    pub awaited: Vec<u32>,
    pub probed: Vec<Route>,
    /// Whether the call about to be entered goes on with the loop's step.
    pub lead_into_call: bool,
}

impl Polls {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    fn inside(&self) -> u64 {
        self.calls.iter().map(|call| call.2).sum()
    }

    /// Whether the thread did nothing but poll until `end`.
    fn spins_until(&self, end: u64) -> bool {
        let (inside, calls) = (self.inside(), self.calls.iter().map(|call| call.1).sum::<u64>());
        (end - self.start).saturating_sub(inside) <= inside.max(calls * SPIN_NS)
    }

    /// The call and the start of the loop, if it does nothing but poll and was going on near `end`.
    pub fn spinning(&self, end: u64) -> Option<(u32, u64)> {
        let &(region, calls, _) = self.calls.first()?;
        let recent = end.saturating_sub(self.end) < (self.end - self.start).min(LATELY_NS);
        (calls > 100 && recent && self.spins_until(self.end)).then_some((region, self.start))
    }
}

impl<F: FnMut(Op)> Scanner<'_, F> {
    pub(super) fn add_poll(&mut self, now: u64, region: u32, calls: u64, inside: u64, span: u64) {
        // A long loop comes in pieces. One that begins after a break is a loop of its own.
        let goes_on = now <= self.polls.end || self.polls.spins_until(now);
        if self.polls.is_empty() || !goes_on {
            self.reach(now, NOWHERE);
            (self.polls.start, self.polls.end) = (self.now, self.now);
        }
        if now >= self.polls.end {
            self.polls.awaited.clear();
            self.polls.probed.clear();
        }
        self.polls.end = self.polls.end.max(now.saturating_add(span));
        match self.polls.calls.iter_mut().find(|call| call.0 == region) {
            Some(call) => *call = (region, call.1 + calls, call.2 + inside),
            None => self.polls.calls.push((region, calls, inside)),
        }
        self.notes.polled_calls += calls;
        self.attention = 0;
    }

    /// Accounts for the loop, now that the thread's next event is known: it enters `next` at `now`.
    pub(super) fn settle_polls(&mut self, now: u64, next: u32) {
        let polls = &self.polls;
        let now = now.max(polls.start);
        let succeeded = polls.calls.iter().any(|call| call.0 == next);
        let end = if succeeded { now } else { polls.end.min(now) };
        let inside = polls.inside();
        let begin = if polls.spins_until(end) { polls.start } else { end - inside };

        self.cross_limits(begin);
        self.charge(begin);
        let mut calls = std::mem::take(&mut self.polls.calls);
        let region = if succeeded { next } else { calls[0].0 };
        let node = self.tree.child(self.context, region);
        let class = self.tree.nodes[node].class;
        if class != Class::Work {
            self.end_step();
            self.begin_step(class, region);
            self.spot = self.timeline.spot(self.context, &mut self.tree.nodes, node);
        }
        let (length, mut so_far) = (u128::from(end - begin), 0);
        for (region, count, own) in calls.drain(..) {
            so_far += u128::from(own);
            let share = (length * so_far).checked_div(inside.into()).unwrap_or(length);
            self.tree.enter(self.context, region, if self.counts { count } else { 0 });
            self.cross_limits(begin + share as u64);
            self.charge(begin + share as u64);
            self.tree.leave();
        }
        self.polls.calls = calls;
        if succeeded && class != Class::Work {
            self.polls.lead_into_call = true;
        } else {
            self.switch();
        }
    }
}
