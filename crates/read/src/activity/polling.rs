//! Polling loops.
//!
//! **Problem.** The recorder folds calls that find nothing into `poll` events, and begins a new one
//! after each break. A break may be the program's work, or the loss of its core in one long wait.
//!
//! **Method.** A loop goes on for as long as it [spins](weft_format::polling). A break in a loop that has
//! spun steadily is judged by the time that the thread ran in it. If that is no more than interrupts
//! take, the break is a stall, which is left out of the sum. Otherwise it is work, and ends the loop.
//!
//! **Invariant.** A loop is charged at least the time inside its calls, and nothing past the
//! thread's next timed event.

use std::ops::Range;

use weft_format::polling::spins;
use weft_format::{MAX_ALTERNATIVES, RegionId, RequestId};

use crate::Channel;

const MIN_STEADY_CALLS: u64 = 1000;
/// An interrupt or a sample mostly takes less. A long loop meets longer ones, so it may lose these
/// parts of its own length too: in one break, and in all.
const INTERRUPT_NS: u64 = 100_000;
const DIVISOR_FOR_ONE: u64 = 50;
const DIVISOR_FOR_ALL: u64 = 4;
/// A shorter break is too short for the loss of a core.
const MIN_OFF_CPU_NS: u64 = 200_000;
/// Longer than this off the processor, a thread was most likely blocked in its own code.
const MAX_STALL_NS: u64 = 100_000_000;

/// The time from a loop's last poll to the thread's next timed event.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Break {
    /// It counts as any other time between the calls.
    Plain,
    /// With the time for which the thread ran in it.
    Stall(u64),
    Work,
}

/// Consecutive `poll` events.
#[derive(Default)]
pub struct PollLoop {
    /// The region, count and time of each kind of call.
    calls: Vec<(RegionId, u64, u64)>,
    /// From the start of its first call to the end of its last.
    pub time: Range<u64>,
    stalled_ns: u64,
    /// The part of that on the processor.
    interrupted_ns: u64,
    /// What its calls looked for: all of that, or `MAX_ALTERNATIVES` of each.
    pub awaited: Vec<RequestId>,
    pub probed: Vec<Channel>,
    /// Whether its calls differ, in their sites or in what they look for.
    pub is_mixed: bool,
    /// Once it has ended: the time that it is charged, and the call that went on with its wait.
    pub charged: Range<u64>,
    pub leads_into: Option<RegionId>,
}

impl PollLoop {
    /// The region of its first call.
    pub fn region(&self) -> RegionId {
        self.calls[0].0
    }

    pub fn calls(&self) -> u64 {
        self.calls.iter().map(|call| call.1).sum()
    }

    /// Whether it has done little but poll.
    pub fn spins(&self) -> bool {
        self.spins_until(self.time.end, Break::Plain)
    }

    /// Each region, its number of calls, and its part of the time that is charged.
    pub fn shares(&self) -> impl Iterator<Item = (RegionId, u64, Range<u64>)> {
        let Range { start, end } = self.charged;
        let (inside, length) = (u128::from(self.inside_ns()), u128::from(end - start));
        self.calls.iter().scan((0, start), move |(so_far, from), &(region, calls, own)| {
            *so_far += u128::from(own);
            let to = start + (length * *so_far).checked_div(inside).unwrap_or(length) as u64;
            Some((region, calls, std::mem::replace(from, to)..to))
        })
    }

    fn inside_ns(&self) -> u64 {
        self.calls.iter().map(|call| call.2).sum()
    }

    fn spins_until(&self, now: u64, last: Break) -> bool {
        let end = if let Break::Stall(_) = last { now.min(self.time.end) } else { now };
        let between = (end - self.time.start).saturating_sub(self.stalled_ns + self.inside_ns());
        spins(self.calls(), self.inside_ns(), between)
    }

    pub(super) fn judge_break(
        &self,
        now: u64,
        off_cpu_ns: impl FnOnce(Range<u64>) -> u64,
    ) -> Break {
        if self.calls() < MIN_STEADY_CALLS || !self.spins() {
            return Break::Plain;
        }
        let (length, spun) = (now.saturating_sub(self.time.end), self.time.end - self.time.start);
        let ran = match length {
            ..=MIN_OFF_CPU_NS => length,
            // The readings are too far apart to place the time exactly.
            _ => (length - length / 10).saturating_sub(off_cpu_ns(self.time.end..now)),
        };
        let is_work = ran > INTERRUPT_NS + spun / DIVISOR_FOR_ONE
            || ran + self.interrupted_ns > INTERRUPT_NS + spun / DIVISOR_FOR_ALL;
        match length {
            _ if is_work => Break::Work,
            ..=MAX_STALL_NS => Break::Stall(ran),
            _ => Break::Plain,
        }
    }

    /// Whether a poll at `now` belongs to it. If so, it takes in the break.
    pub(super) fn goes_on_at(&mut self, now: u64, last: Break) -> bool {
        let goes_on = now <= self.time.end || last != Break::Work && self.spins_until(now, last);
        if goes_on && let Break::Stall(ran) = last {
            self.stalled_ns += now.saturating_sub(self.time.end);
            self.interrupted_ns += ran;
        }
        goes_on
    }

    pub(super) fn begin(&mut self, now: u64) {
        self.calls.clear();
        self.awaited.clear();
        self.probed.clear();
        self.is_mixed = false;
        (self.time, self.stalled_ns, self.interrupted_ns) = (now..now, 0, 0);
    }

    pub(super) fn add(&mut self, region: RegionId, calls: u64, inside_ns: u64, time: Range<u64>) {
        self.is_mixed |= time.start < self.time.end || self.calls.iter().any(|own| own.0 != region);
        self.time.end = self.time.end.max(time.end);
        match self.calls.iter_mut().find(|call| call.0 == region) {
            Some(call) => *call = (region, call.1 + calls, call.2 + inside_ns),
            None => self.calls.push((region, calls, inside_ns)),
        }
    }

    /// The thread's next timed event is at `now`, and may enter a region.
    pub(super) fn end(&mut self, now: u64, last: Break, entered: Option<RegionId>) {
        let is_its_call = |region: &RegionId| self.calls.iter().any(|call| call.0 == *region);
        self.leads_into = entered.filter(|region| last != Break::Work && is_its_call(region));
        let now = now.max(self.time.start);
        let end = if self.leads_into.is_some() { now } else { self.time.end.min(now) };
        let start =
            if self.spins_until(end, last) { self.time.start } else { end - self.inside_ns() };
        self.charged = start..end;
    }
}

/// Adds to what a loop looks for. After each break, its calls name that again.
pub(super) fn look_for<T: PartialEq>(all: &mut Vec<T>, wanted: T) {
    if all.len() < MAX_ALTERNATIVES && !all.contains(&wanted) {
        all.push(wanted);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const US: u64 = 1000;

    /// Of a break after a loop that spun so long.
    fn is_work(spun: u64, length: u64, off_cpu: u64) -> bool {
        let mut polls = PollLoop::default();
        polls.add(RegionId(1), spun / 20, spun / 2, 0..spun);
        polls.judge_break(spun + length, |_| off_cpu) == Break::Work
    }

    #[test]
    fn a_break_is_work_if_the_thread_ran_for_longer_than_interrupts_take() {
        assert!(is_work(50 * US, 150 * US, 0));
        assert!(is_work(50 * US, 2000 * US, 1500 * US), "work on a shared core");
        assert!(is_work(1_000_000 * US, 90_000 * US, 0));
        assert!(!is_work(50 * US, 60 * US, 0));
        assert!(!is_work(400_000 * US, 700 * US, 0), "a slow sample in a long wait");
        assert!(!is_work(50 * US, 4000 * US, 3900 * US), "the loss of the core");
    }
}
