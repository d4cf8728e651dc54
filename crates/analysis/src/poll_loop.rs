//! The time that a polling loop is charged. A loop that does little but poll counts whole. In a
//! loop with work between its polls, only the time inside the calls does.

use std::ops::Range;

/// So little time between two polls is the loop's own cost.
const SPIN_NS: u64 = 200;

/// A break in a loop that has spun this often, if no longer than this, is taken to be the loss of
/// its core and not work.
const STEADY_CALLS: u64 = 1000;
const LONGEST_STALL_NS: u64 = 100_000_000;

/// Consecutive `poll` events.
#[derive(Default)]
pub struct PollLoop {
    /// The region, count and time of each kind of call.
    pub(crate) calls: Vec<(u32, u64, u64)>,
    pub(crate) start: u64,
    pub(crate) end: u64,
    stalled_ns: u64,
}

impl PollLoop {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    fn inside(&self) -> u64 {
        self.calls.iter().map(|call| call.2).sum()
    }

    fn count(&self) -> u64 {
        self.calls.iter().map(|call| call.1).sum()
    }

    fn spins_for(&self, ns: u64) -> bool {
        let inside = self.inside();
        ns.saturating_sub(self.stalled_ns + inside) <= inside.max(self.count() * SPIN_NS)
    }

    /// The time from its last poll until `now`, if the thread was stalled for that.
    fn stall_until(&self, now: u64) -> u64 {
        let is_steady = self.count() >= STEADY_CALLS && self.spins_for(self.end - self.start);
        now.checked_sub(self.end).filter(|&ns| is_steady && ns <= LONGEST_STALL_NS).unwrap_or(0)
    }

    /// Whether the thread did nothing but poll until `end`.
    pub(crate) fn spins_until(&self, end: u64) -> bool {
        self.spins_for(end - self.start - self.stall_until(end))
    }

    /// A long loop comes in pieces. One that begins after a break is a loop of its own.
    pub fn goes_on_at(&self, now: u64) -> bool {
        !self.is_empty() && (now <= self.end || self.spins_until(now))
    }

    pub fn begin(&mut self, now: u64) {
        (self.start, self.end, self.stalled_ns) = (now, now, 0);
    }

    pub fn add(&mut self, region: u32, calls: u64, inside: u64, time: Range<u64>) {
        self.stalled_ns += self.stall_until(time.start);
        self.end = self.end.max(time.end);
        match self.calls.iter_mut().find(|call| call.0 == region) {
            Some(call) => *call = (region, call.1 + calls, call.2 + inside),
            None => self.calls.push((region, calls, inside)),
        }
    }

    pub fn has(&self, region: u32) -> bool {
        self.calls.iter().any(|call| call.0 == region)
    }

    /// The time that it is charged, if the thread's next event is at `now`. It has `succeeded` if
    /// that event is one more of its calls.
    pub fn charged(&self, now: u64, succeeded: bool) -> Range<u64> {
        let now = now.max(self.start);
        let end = if succeeded { now } else { self.end.min(now) };
        (if self.spins_until(end) { self.start } else { end - self.inside() })..end
    }

    /// Empties the loop, and gives each region's number of calls and the end of its share of `time`.
    pub fn share_out(&mut self, time: Range<u64>) -> impl Iterator<Item = (u32, u64, u64)> {
        let (inside, length, mut so_far) = (self.inside(), u128::from(time.end - time.start), 0);
        self.calls.drain(..).map(move |(region, calls, own)| {
            so_far += u128::from(own);
            let share = (length * so_far).checked_div(inside.into()).unwrap_or(length);
            (region, calls, time.start + share as u64)
        })
    }
}
