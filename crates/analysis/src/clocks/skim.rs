//! Reads a thread for its MPI operations alone, which is several times as fast as a scan.

use weft_format::{Event, RegionId};

use crate::context::Context;
use crate::graph::Step;
use crate::place::{Class, NOWHERE};
use crate::scan::ops::{Action, BATCH, Op};

struct Call<'a> {
    emit: &'a mut dyn FnMut(&[Op]),
    step: Step,
    /// Operations to be handed on, of which those from `first` on are this call's.
    ops: Vec<Op>,
    first: usize,
    /// False if the reader closed it, at a gap or at the end.
    has_returned: bool,
}

impl Call<'_> {
    #[inline(always)]
    fn act(&mut self, action: Action) {
        if !self.ops[self.first..].last_mut().is_some_and(|op| op.action.absorbs(&action)) {
            let (time, step) = (self.step.enter, self.step);
            self.ops.push(Op { time, step, region: NOWHERE, counts: false, action });
        }
    }

    #[inline(always)]
    fn end(&mut self) {
        let Some(last) = self.ops[self.first..].last() else { return };
        if self.has_returned && last.action.request().is_none() {
            self.act(Action::Return);
        }
        // Only a call that has returned is known to have taken its messages by then.
        let leave = if self.has_returned { self.step.leave } else { NEVER };
        self.ops[self.first..].iter_mut().for_each(|op| op.step.leave = leave);
        if self.ops.len() >= BATCH {
            (self.emit)(&self.ops);
            self.ops.clear();
        }
        self.first = self.ops.len();
    }
}

/// The end of a call that was not seen to return.
pub(super) const NEVER: u64 = u64::MAX / 4;

pub(super) fn mpi_calls(context: &Context, thread: usize, emit: &mut dyn FnMut(&[Op])) {
    let step = Step { thread: thread as u32, ..Step::default() };
    let mut call = Call { emit, step, ops: Vec::new(), first: 0, has_returned: false };
    let mut cursor = context.trace.events(context.process_of(thread), context.stream(thread));
    let is_mpi = |region: RegionId| context.facts(region.0).class == Class::Mpi;
    // The regions that are open from the call inwards.
    let mut depth = 0;
    cursor.visit(
        #[inline(always)]
        |cursor, now, event| match event {
            Event::Enter { .. } | Event::Resume { .. } if depth > 0 => depth += 1,
            Event::Enter { region } | Event::Resume { region } if is_mpi(region) => {
                call.end();
                (call.step.enter, call.has_returned, depth) = (now, false, 1);
            }
            Event::Enter { .. } => cursor.skip_regions(is_mpi),
            Event::Leave if depth > 0 => {
                depth -= 1;
                (call.step.leave, call.has_returned) = (now, cursor.still_open().is_none());
            }
            Event::Gap => {
                call.has_returned &= call.step.leave < now;
                call.end();
                call.step.enter = now;
                call.act(Action::Gap);
                call.end();
            }
            Event::Failed { .. } => call.act(Action::Failed),
            _ => {
                if let Some(action) = Action::of_mpi(event, cursor) {
                    call.act(action);
                }
            }
        },
    );
    call.end();
    (call.emit)(&call.ops);
}
