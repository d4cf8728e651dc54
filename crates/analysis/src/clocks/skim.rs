//! Reads a thread for its MPI operations alone, which is several times as fast as a scan.

use weft_format::{Event, RegionId};

use crate::context::Context;
use crate::graph::Step;
use crate::place::{Class, NOWHERE};
use crate::scan::ops::{Action, Op};

struct Call<'a> {
    emit: &'a mut dyn FnMut(&[Op]),
    step: Step,
    actions: Vec<Action>,
    /// False if the reader closed it, at a gap or at the end.
    has_returned: bool,
}

impl Call<'_> {
    #[inline]
    fn hand_on(&mut self) {
        if self.has_returned && !self.actions.is_empty() {
            self.actions.push(Action::Return);
        }
        // Only a call that has returned is known to have taken its messages by then.
        let step =
            Step { leave: if self.has_returned { self.step.leave } else { NEVER }, ..self.step };
        for action in self.actions.drain(..) {
            (self.emit)(&[Op { time: step.enter, step, region: NOWHERE, counts: false, action }]);
        }
    }
}

/// The end of a call that was not seen to return.
pub(super) const NEVER: u64 = u64::MAX / 4;

pub(super) fn mpi_calls(context: &Context, thread: usize, emit: &mut dyn FnMut(&[Op])) {
    let step = Step { thread: thread as u32, ..Step::default() };
    let mut call = Call { emit, step, actions: Vec::new(), has_returned: false };
    let mut cursor = context.trace.events(context.process_of(thread), context.stream(thread));
    let is_mpi = |region: RegionId| context.facts(region.0).class == Class::Mpi;
    // The regions that are open from the call inwards.
    let mut depth = 0;
    cursor.visit(
        #[inline(always)]
        |cursor, now, event| match event {
            Event::Enter { .. } | Event::Resume { .. } if depth > 0 => depth += 1,
            Event::Enter { region } | Event::Resume { region } if is_mpi(region) => {
                call.hand_on();
                (call.step.enter, call.has_returned, depth) = (now, false, 1);
            }
            Event::Enter { .. } => cursor.skip_regions(is_mpi),
            Event::Leave if depth > 0 => {
                depth -= 1;
                (call.step.leave, call.has_returned) = (now, cursor.still_open().is_none());
            }
            Event::Gap => {
                call.has_returned &= call.step.leave < now;
                call.hand_on();
                call.step.enter = now;
                call.actions.push(Action::Gap);
                call.hand_on();
            }
            Event::Failed { .. } => call.actions.push(Action::Failed),
            _ => call.actions.extend(Action::of_mpi(event, cursor)),
        },
    );
    call.hand_on();
}
