//! Polling loops. A loop that does little but poll is one step, together with the call that ends
//! it. In a loop with work between its polls, only the time inside the calls is.

use weft_format::{RegionId, Role};

use super::Scanner;
use super::ops::Route;
use crate::PollLoop;
use crate::place::{Class, NOWHERE};

/// A killed job is known to have ended only when its launcher has, which can take this long.
const LATELY_NS: u64 = 3_000_000_000;

/// The loop that the latest events began.
#[derive(Default)]
pub(super) struct Polls {
    run: PollLoop,
    pub awaited: Vec<u32>,
    pub probed: Vec<Route>,
    /// Whether the call about to be entered goes on with the loop's step.
    pub lead_into_call: bool,
}

impl Polls {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.run.is_empty()
    }

    /// The call and the start of the loop, if it does nothing but poll and was going on near `end`.
    pub fn spinning(&self, end: u64) -> Option<(u32, u64)> {
        let run = &self.run;
        let &(region, calls, _) = run.calls.first()?;
        let recent = end.saturating_sub(run.end) < (run.end - run.start).min(LATELY_NS);
        (calls > 100 && recent && run.spins_until(run.end)).then_some((region, run.start))
    }
}

impl Scanner<'_, '_, '_> {
    pub(super) fn add_poll(&mut self, now: u64, region: u32, calls: u64, inside: u64, span: u64) {
        if !self.polls.run.goes_on_at(now) {
            self.reach(now, NOWHERE);
            self.polls.run.begin(self.now);
        }
        if now >= self.polls.run.end {
            self.polls.awaited.clear();
            self.polls.probed.clear();
        }
        self.polls.run.add(region, calls, inside, now..now.saturating_add(span));
        self.notes.polled_calls += calls;
        self.attention = 0;
    }

    /// Whether a loop that cannot complete its requests spun right up to the call that does.
    fn is_completed_by(&self, run: &PollLoop, next: u32, now: u64) -> bool {
        /// A longer break is work.
        const AT_ONCE_NS: u64 = 20_000;
        let name = |region| &self.context.trace.region(RegionId(region)).name;
        next != NOWHERE
            && self.context.facts(next).role == Role::Completion
            && name(run.calls[0].0).starts_with("MPI_Request_get_status")
            && run.spins_until(run.end)
            && now.saturating_sub(run.end) <= AT_ONCE_NS
    }

    /// Accounts for the loop, now that the thread's next event is known: it enters `next` at `now`.
    pub(super) fn settle_polls(&mut self, now: u64, next: u32) {
        let mut run = std::mem::take(&mut self.polls.run);
        let succeeded = run.has(next);
        let charged = run.charged(now, succeeded);
        let leads_on = succeeded || self.is_completed_by(&run, next, now);
        self.cross_limits(charged.start);
        self.charge(charged.start);
        let region = if leads_on { next } else { run.calls[0].0 };
        let node = self.tree.child(self.context, region);
        let class = self.tree.nodes[node].class;
        if class != Class::Work {
            self.end_step();
            self.begin_step(class, region);
            self.spot = self.timeline.spot(self.context, &mut self.tree.nodes, node);
        }
        for (region, count, end) in run.share_out(charged) {
            self.tree.enter(self.context, region, if self.counts { count } else { 0 });
            self.cross_limits(end);
            self.charge(end);
            self.tree.leave();
        }
        self.polls.run = run;
        if leads_on && class != Class::Work {
            self.polls.lead_into_call = true;
        } else {
            self.switch();
        }
    }
}
