//! What the gates between nodes say about time: no waiter ends before all the sources have begun.

use macro_rules_attribute::macro_rules_derive;

use super::skim::NEVER;
use crate::context::Context;
use crate::graph::{Bond, Gates, Meeting, Pattern, Step};
use crate::store::{Record, Spool, Writer, derive_lanes};

/// One node's side of a gate. A gate is a run of sources and then a run of waiters.
#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    pub time: u64,
    pub node: u32,
    pub side: Side,
}

#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Source,
    /// Its call took this long.
    Waiter(u32),
    /// As all the others of its gate, it has just left a call that held them together. The last to
    /// come spent this long in it.
    Member(u32),
}

impl Record for Moment {}

pub(super) struct Moments<'a> {
    context: &'a Context<'a>,
    moments: Writer<Moment>,
}

impl<'a> Moments<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        Self { context, moments: Writer::new(&context.store) }
    }
}

#[inline]
fn node(context: &Context, step: &Step) -> u32 {
    context.process_of(step.thread as usize).node as u32
}

#[inline]
fn length(step: &Step) -> u32 {
    u32::try_from(step.leave.abs_diff(step.enter)).unwrap_or(u32::MAX)
}

impl Gates for Moments<'_> {
    type Output = Spool<Moment>;

    #[inline(always)]
    fn depend(&mut self, waiter: Step, source: Step, bond: Bond) {
        let [from, to] = [source, waiter].map(|step| node(self.context, &step));
        if from != to && bond.strict && waiter.leave != NEVER {
            self.moments.push(Moment { time: source.enter, node: from, side: Side::Source });
            let side = Side::Waiter(length(&waiter));
            self.moments.push(Moment { time: waiter.leave, node: to, side });
        }
    }

    /// That rests on the very times which are in doubt.
    fn pair(&mut self, _: Step, _: Step, _: Pattern, _: bool) {}

    fn join(&mut self, waiters: &[Step], sources: &[Step], bond: Bond, meeting: Meeting) {
        let node = |step: &Step| node(self.context, step);
        let Some(first) = sources.first().map(node) else { return };
        let is_local = waiters.iter().chain(sources).all(|step| node(step) == first);
        if is_local || !bond.strict || waiters.iter().all(|step| step.leave == NEVER) {
            return;
        }
        let is_together = meeting != Meeting::Pair && waiters == sources;
        let member = waiters.iter().map(length).min().filter(|_| is_together).map(Side::Member);
        for steps in sources.chunk_by(|a, b| node(a) == node(b)) {
            let time = steps.iter().map(|step| step.enter).fold(0, u64::max);
            self.moments.push(Moment { time, node: node(&steps[0]), side: Side::Source });
        }
        for steps in waiters.chunk_by(|a, b| node(a) == node(b)) {
            let earliest = steps.iter().min_by_key(|step| step.leave);
            if let Some(step) = earliest.filter(|step| step.leave != NEVER) {
                let side = member.unwrap_or(Side::Waiter(length(step)));
                self.moments.push(Moment { time: step.leave, node: node(step), side });
            }
        }
    }

    fn finish(self) -> Spool<Moment> {
        self.moments.finish()
    }
}
