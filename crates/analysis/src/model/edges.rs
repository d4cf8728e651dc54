//! The dependencies between threads.
//!
//! A *step* is a stretch that a thread spends in MPI or a runtime. Steps meet at *gates*: some
//! steps signal a gate as they begin, and others cannot end before all those have. A message is a
//! gate with one signal; a barrier is one gate with a signal from every member, so no operation
//! costs more than its number of members.

use std::sync::Arc;

use macro_rules_attribute::macro_rules_derive;
use serde::{Deserialize, Serialize};

use super::context::ThreadId;
use super::patterns::Pattern;
use crate::spool::{Lanes, Outbox, Record, Spool, Store, derive_lanes};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Step {
    pub enter: u64,
    pub leave: u64,
    pub thread: ThreadId,
    /// Its slice in the thread's timeline.
    pub index: u32,
}

/// Its length is stored, which packs smaller than its end.
impl Lanes for Step {
    const COUNT: usize = 6;

    #[inline(always)]
    fn put(self, row: &mut &mut [u32]) {
        ((self.enter, self.leave.wrapping_sub(self.enter)), (self.thread, self.index)).put(row);
    }

    #[inline(always)]
    fn take(row: &mut &[u32]) -> Self {
        let ((enter, length), (thread, index)): ((u64, u64), _) = Lanes::take(row);
        Self { enter, leave: enter.wrapping_add(length), thread, index }
    }
}

/// The step that posted an operation, and the one that completed it. The second is stored as its
/// distance from the first, which is none for a blocking call.
#[derive(Clone, Copy)]
pub(crate) struct Steps(pub Step, pub Option<Step>);

impl Step {
    #[inline(always)]
    fn combine(self, other: Self, with: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            enter: with(self.enter, other.enter),
            leave: with(self.leave, other.leave),
            thread: with(self.thread.into(), other.thread.into()) as u32,
            index: with(self.index.into(), other.index.into()) as u32,
        }
    }
}

impl Lanes for Steps {
    const COUNT: usize = <(Step, Option<Step>)>::COUNT;

    #[inline(always)]
    fn put(self, row: &mut &mut [u32]) {
        let Self(post, done) = self;
        (post, done.map(|done| done.combine(post, u64::wrapping_sub))).put(row);
    }

    #[inline(always)]
    fn take(row: &mut &[u32]) -> Self {
        let (post, distance): (_, Option<Step>) = Lanes::take(row);
        Self(post, distance.map(|distance| distance.combine(post, u64::wrapping_add)))
    }
}

/// Who is known to be in step once a gate opens.
#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meeting {
    /// The two threads, if one waited.
    Pair,
    Team,
    Comm(u32),
    /// Nobody: it is no gate, and only says that waiting until then is no loss.
    Excuse,
}

/// A step that signals a gate as it begins.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Signal {
    pub step: u32,
    pub gate: u64,
    /// How many signals open the gate.
    pub inputs: u32,
    /// How many more steps this binds to the gate.
    pub takers: u32,
}

/// A pair's gate is named after its step, so that is not stored twice.
impl Lanes for Signal {
    const COUNT: usize = 5;

    #[inline(always)]
    fn put(self, row: &mut &mut [u32]) {
        ((self.step, toggle_step(self.gate, self.step)), (self.inputs, self.takers)).put(row);
    }

    #[inline(always)]
    fn take(row: &mut &[u32]) -> Self {
        let ((step, gate), (inputs, takers)) = Lanes::take(row);
        Self { step, gate: toggle_step(gate, step), inputs, takers }
    }
}

#[inline(always)]
fn toggle_step(gate: u64, step: u32) -> u64 {
    if is_join(gate) { gate } else { gate ^ u64::from(step) }
}

/// A step that waits for a gate.
#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy, Debug)]
pub(crate) struct Await {
    pub step: u32,
    pub gate: u64,
    /// The time of the last signal.
    pub opened: u64,
    pub rounds: Rounds,
}

/// How many crossings of the network, one after another, lie before the end of a waiting step.
#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Rounds {
    /// After the last signal, and after the step's own beginning.
    pub theirs: u32,
    pub own: u32,
}

impl Rounds {
    pub const NONE: Self = Self::after_signal(0);

    pub const fn after_signal(theirs: u32) -> Self {
        Self { theirs, own: 0 }
    }
}

/// A signal, and a thread that was waiting for it.
pub(crate) type Wakeup = (Signal, Option<ThreadId>);

/// An `Await`, and what it means if the step did wait.
#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dependency {
    pub on: Await,
    /// The thread of the last signal.
    pub by: ThreadId,
    pub pattern: Pattern,
    pub meeting: Meeting,
    /// Whether the step would have had to wait however late the signal came.
    pub binds: bool,
}

impl Record for Signal {
    const IS_WRITTEN_IN_ORDER: bool = true;
    const OPEN_AT_ONCE: usize = 2;

    #[inline(always)]
    fn key(&self) -> u64 {
        self.step.into()
    }
}

impl Record for Await {
    const IS_WRITTEN_IN_ORDER: bool = true;
    const OPEN_AT_ONCE: usize = 2;

    #[inline(always)]
    fn key(&self) -> u64 {
        self.step.into()
    }
}

impl Record for Wakeup {
    #[inline(always)]
    fn key(&self) -> u64 {
        self.0.step.into()
    }
}

impl Record for Dependency {
    #[inline(always)]
    fn key(&self) -> u64 {
        self.on.step.into()
    }
}

/// What a dependency means.
#[derive(Clone, Copy)]
pub(crate) struct DependencyKind {
    pub pattern: Pattern,
    /// Whether the waiter cannot end first. If it seems to, the clocks are wrong. Otherwise a
    /// waiter that ends first evidently did not depend on the signal.
    pub strict: bool,
    pub rounds: Rounds,
}

impl DependencyKind {
    /// One that takes no message.
    pub fn local(pattern: Pattern, strict: bool) -> Self {
        Self { pattern, strict, rounds: Rounds::NONE }
    }
}

/// Takes the dependencies that matching finds.
pub(crate) trait Gates {
    type Output: Send;

    /// `waiter` cannot end before `source` begins.
    fn depend(&mut self, waiter: Step, source: Step, kind: DependencyKind);

    /// As `depend`; or, without `binds`, a wait that happened but need not happen again.
    fn pair(&mut self, waiter: Step, source: Step, pattern: Pattern, binds: bool);

    /// None of `waiters` can end before all of `sources` have begun.
    fn join(&mut self, waiters: &[Step], sources: &[Step], kind: DependencyKind, meeting: Meeting);

    fn finish(self) -> Self::Output;
}

/// Some of one thread's sides of gates.
#[derive(Serialize, Deserialize)]
pub(crate) enum ThreadLinks {
    Signals(Spool<Wakeup>),
    Dependencies(Spool<Dependency>),
}

pub(crate) type LinksByThread = Vec<(ThreadId, ThreadLinks)>;

/// Collects links for whichever threads they concern.
pub(crate) struct Links {
    signals: Outbox<ThreadId, Wakeup>,
    dependencies: Outbox<ThreadId, Dependency>,
    /// Names its next `join`.
    next_join: u64,
}

impl Links {
    /// No two collectors that `join` may have the same `number`.
    pub fn new(store: &Arc<Store>, number: usize) -> Self {
        let next_join = (number as u64) << 36;
        Self { signals: Outbox::new(store), dependencies: Outbox::new(store), next_join }
    }

    /// Whatever `waiter` waits for, that is no loss until then.
    pub fn excuse(&mut self, waiter: Step, pattern: Pattern, until: u64) {
        let on = Await { step: waiter.index, gate: 0, opened: until, rounds: Rounds::NONE };
        let (by, meeting) = (waiter.thread, Meeting::Excuse);
        self.dependencies.push(by, Dependency { on, by, pattern, meeting, binds: false });
    }

    #[inline(always)]
    fn link(
        &mut self,
        waiter: Step,
        source: Step,
        (pattern, rounds): (Pattern, Rounds),
        binds: bool,
    ) {
        if waiter.thread == source.thread {
            return;
        }
        let gate = gate(source.thread, source.index, false);
        let wakes = (waiter.enter < source.enter).then_some(waiter.thread);
        let signal = Signal { step: source.index, gate, inputs: 1, takers: binds.into() };
        self.signals.push(source.thread, (signal, wakes));
        let on = Await { step: waiter.index, gate, opened: source.enter, rounds };
        let (by, meeting) = (source.thread, Meeting::Pair);
        self.dependencies.push(waiter.thread, Dependency { on, by, pattern, meeting, binds });
    }
}

impl Gates for Links {
    type Output = LinksByThread;

    #[inline(always)]
    fn depend(&mut self, waiter: Step, source: Step, kind: DependencyKind) {
        let binds = kind.strict || source.enter <= waiter.leave;
        self.link(waiter, source, (kind.pattern, kind.rounds), binds);
    }

    #[inline(always)]
    fn pair(&mut self, waiter: Step, source: Step, pattern: Pattern, binds: bool) {
        self.link(waiter, source, (pattern, Rounds::NONE), binds);
    }

    fn join(&mut self, waiters: &[Step], sources: &[Step], kind: DependencyKind, meeting: Meeting) {
        let Some(last) = latest(sources.iter().copied()).filter(|_| !waiters.is_empty()) else {
            return;
        };
        let (gate, DependencyKind { pattern, strict, rounds }) =
            (gate((self.next_join >> 32) as u32, self.next_join as u32, true), kind);
        self.next_join += 1;
        let mut takers = 0;
        for waiter in waiters {
            let (on, by) =
                (Await { step: waiter.index, gate, opened: last.enter, rounds }, last.thread);
            let binds = strict || last.enter <= waiter.leave;
            takers += u32::from(binds);
            self.dependencies.push(waiter.thread, Dependency { on, by, pattern, meeting, binds });
        }
        let inputs = sources.len() as u32;
        for source in sources {
            let wakes = match waiters {
                [only] if *source == last && only.enter < last.enter => Some(only.thread),
                _ => None,
            };
            let takers = std::mem::take(&mut takers);
            let signal = Signal { step: source.index, gate, inputs, takers };
            self.signals.push(source.thread, (signal, wakes));
        }
    }

    fn finish(self) -> LinksByThread {
        let signals =
            self.signals.finish().into_iter().map(|(to, s)| (to, ThreadLinks::Signals(s)));
        let dependencies = self.dependencies.finish().into_iter();
        signals.chain(dependencies.map(|(to, own)| (to, ThreadLinks::Dependencies(own)))).collect()
    }
}

/// Both halves of an id are small, so that it packs well.
#[inline(always)]
fn gate(owner: u32, number: u32, is_join: bool) -> u64 {
    u64::from(owner) << 33 | u64::from(is_join) << 32 | u64::from(number)
}

/// Whether `Gates::join` made it, and not `Gates::pair`.
#[inline(always)]
pub(crate) fn is_join(gate: u64) -> bool {
    gate >> 32 & 1 == 1
}

/// The owner of a gate, and its number among that one's.
#[inline(always)]
pub(crate) fn gate_parts(id: u64) -> (u32, u32) {
    ((id >> 33) as u32, id as u32)
}

/// The step that began last; of several, that of the first thread.
pub(crate) fn latest(steps: impl IntoIterator<Item = Step>) -> Option<Step> {
    steps.into_iter().max_by_key(|step| (step.enter, std::cmp::Reverse(step.thread)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::spool::lanes::round_trip;

    fn step() -> impl Strategy<Value = Step> {
        any::<(u64, u64, u32, u32)>().prop_map(|(enter, leave, thread, index)| Step {
            enter,
            leave,
            thread,
            index,
        })
    }

    proptest! {
        #![proptest_config(crate::spool::seeded())]

        /// Another thread may complete an operation, at an earlier step of its own.
        #[test]
        fn steps_come_back_in_any_order(post in step(), done in prop::option::of(step())) {
            let Steps(post_back, done_back) = round_trip(Steps(post, done));
            prop_assert_eq!((post_back, done_back), (post, done));
        }

        #[test]
        fn a_signal_keeps_its_gate(owner in 0..1_u32 << 31, number: u32, joins: bool, step: u32) {
            let gate = gate(owner, number, joins);
            let back = round_trip(Signal { step, gate, inputs: 3, takers: 5 });
            prop_assert_eq!((back.step, back.gate, back.inputs, back.takers), (step, gate, 3, 5));
            prop_assert_eq!((gate_parts(gate), is_join(gate)), ((owner, number), joins));
        }
    }
}
