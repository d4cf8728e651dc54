//! Says where the thread was at each observation of its stream of samples.

use macro_rules_attribute::macro_rules_derive;
use weft_read::{Observation, Samples};

use super::Scanner;
use super::timeline::ROOT;
use crate::model::context::Context;
use crate::model::place::Slice;
use crate::model::rare::impl_empty;
use crate::spool::{Record, Spool, Writer, derive_lanes};

/// There is one for each observation, in their order.
#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy)]
pub(crate) struct SampleContext {
    pub time: u64,
    pub spot: u32,
    /// The thread's time so far in the program's own work, without its calls on files and sleeps.
    pub work_ns: u64,
}

impl_empty!(Spool<SampleContext>);

impl Record for SampleContext {}

pub(super) struct Observed<'a> {
    observations: Option<Samples<'a>>,
    /// The time of the next.
    pub due: u64,
    found: Writer<SampleContext>,
    /// The last reading of its processor time.
    pub cpu_ns: Option<u64>,
    /// That of its time without a core.
    pub queued_ns: u64,
}

impl<'a> Observed<'a> {
    pub fn new(context: &'a Context, thread: usize) -> Self {
        let process = context.process_of(thread);
        let stream = context.threads[thread].samples.map(|at| &process.streams[at]);
        let observations = stream.map(|stream| context.trace.samples(process, stream));
        let mut observed = Self {
            observations,
            due: 0,
            cpu_ns: None,
            queued_ns: 0,
            found: Writer::new(&context.store),
        };
        observed.advance();
        observed
    }

    fn advance(&mut self) {
        let next = self.observations.as_mut().and_then(Samples::next);
        match next {
            Some((_, Observation::CpuTime { ns })) => self.cpu_ns = Some(ns),
            Some((_, Observation::QueueTime { ns })) => self.queued_ns = ns,
            _ => {}
        }
        self.due = next.map_or(u64::MAX, |(time, _)| time);
    }

    /// Gives those in `ROOT` the spots of their stretches, which are known by now.
    pub fn finish(self, context: &Context, roots: &Spool<Slice>) -> Spool<SampleContext> {
        let (mut named, mut roots) = (Writer::new(&context.store), roots.iter().peekable());
        for mut found in self.found.finish().iter() {
            if found.spot == ROOT {
                while roots.next_if(|root| root.end <= found.time).is_some() {}
                found.spot = roots.peek().map_or(ROOT, |root| root.what);
            }
            named.push(found);
        }
        named.finish()
    }
}

impl Scanner<'_, '_, '_> {
    /// Places the observations before `end`, until which the thread stays where it is.
    #[cold]
    pub(super) fn place_observations(&mut self, end: u64) {
        while self.observed.due < end {
            // Folded calls are not quite where they were. A sample knows its own call.
            let time = self.observed.due;
            let (spot, working_until, steps_ns) = match self.call {
                _ if self.in_step => (self.spot, self.step.enter, self.steps_ns),
                Some(call) => (call.around, call.start, call.steps_ns),
                None => (self.spot, time, self.steps_ns),
            };
            let work_ns = working_until.saturating_sub(steps_ns);
            self.timeline.root_is_observed |= spot == ROOT;
            self.observed.found.push(SampleContext { time, spot, work_ns });
            self.observed.advance();
        }
    }
}
