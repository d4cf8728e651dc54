//! Charges polling loops. A loop that spins is one step, together with the call that ends it.

use weft_format::RegionId;
use weft_read::activity::PollLoop;

use super::Scanner;
use crate::model::place::Class;

impl Scanner<'_, '_, '_> {
    pub(super) fn take_polls(&mut self, polls: &PollLoop) {
        self.notes.polled_calls += polls.calls();
        self.reach(polls.time.start);
        self.pass_cells(polls.time.end.max(polls.charged.end));
        self.reach(polls.charged.start);
        let RegionId(region) = polls.leads_into.unwrap_or(polls.region());
        let node = self.tree.child(self.context, region);
        let class = self.tree.nodes[node].class;
        if class != Class::Work {
            self.end_step();
            self.begin_step(class, region);
            self.spot = self.timeline.spot(self.context, &mut self.tree.nodes, node);
        }
        for (region, count, time) in polls.shares() {
            self.tree.enter(self.context, region.0, if self.counts { count } else { 0 });
            let before = self.tree.clock();
            self.cross_limits(time.end);
            self.charge(time.end);
            if self.tree.top != node && class != Class::Work {
                let own = self.timeline.spot(self.context, &mut self.tree.nodes, self.tree.top);
                *self.notes.polled_within.entry((self.spot, own)).or_default() +=
                    self.tree.clock() - before;
            }
            self.tree.leave();
        }
        if polls.leads_into.is_some() && class != Class::Work {
            self.step_goes_on = true;
        } else {
            self.switch();
        }
    }

    /// The thread counts as inside the loop's call, if that did nothing but poll until near the end.
    pub(super) fn note_last_polls(&mut self, polls: &PollLoop) {
        /// A killed job is known to have ended only when its launcher has, which can take this long.
        const LATELY_NS: u64 = 3_000_000_000;
        const MIN_CALLS: u64 = 100;
        let end = self.context.process_of(self.step.thread as usize).end;
        let length = polls.time.end - polls.time.start;
        let is_recent = end.saturating_sub(polls.time.end) < length.min(LATELY_NS);
        if polls.calls() > MIN_CALLS && is_recent && polls.spins() {
            let (last, class) = (&mut self.notes.last, self.context.facts(polls.region().0).class);
            last.open.push(polls.region().0);
            (last.class, last.since, last.polling) = (Some(class), polls.time.start, true);
            (last.after, last.has_mixed_polls) = (None, polls.is_mixed);
            last.awaited = polls.awaited.iter().map(|request| request.0).collect();
            last.probed = polls.probed.iter().map(|&channel| channel.into()).collect();
        }
    }
}
