//! Reads a thread for its MPI operations alone, which is several times as fast as a scan.

use weft_format::{Event, RegionId};
use weft_read::Channels;

use crate::context::Context;
use crate::graph::Step;
use crate::place::{Class, NOWHERE};
use crate::scan::batch::Batch;
use crate::scan::ops::{Action, Op};

struct Call<'a> {
    ops: Batch<'a>,
    step: Step,
    /// The regions that are open from the call inwards.
    depth: usize,
    /// False if the reader closed it, at a gap or at the end.
    has_returned: bool,
}

impl Call<'_> {
    /// True if the event enters a region that has nothing to do with MPI.
    #[inline(always)]
    fn take(
        &mut self,
        now: u64,
        event: Event,
        channels: &Channels,
        is_mpi: impl Fn(RegionId) -> bool,
    ) -> bool {
        match event {
            Event::Enter { .. } | Event::Resume { .. } if self.depth > 0 => self.depth += 1,
            Event::Enter { region } | Event::Resume { region } if is_mpi(region) => {
                self.end();
                (self.step.enter, self.has_returned, self.depth) = (now, false, 1);
            }
            Event::Enter { .. } => return true,
            Event::Leave if self.depth > 0 => {
                (self.step.leave, self.has_returned, self.depth) = (now, true, self.depth - 1);
            }
            Event::Gap => {
                self.has_returned &= self.step.leave < now;
                self.end();
                self.step.enter = now;
                self.act(Action::Gap);
                self.end();
            }
            Event::Failed { .. } => self.act(Action::Failed),
            _ => {
                if let Some(action) = Action::of_mpi(event, channels) {
                    self.act(action);
                }
            }
        }
        false
    }

    #[inline(always)]
    fn act(&mut self, action: Action) {
        let (time, step) = (self.step.enter, self.step);
        self.ops.push(Op { time, step, region: NOWHERE, counts: false, action });
    }

    #[inline(always)]
    fn end(&mut self) {
        // Only a call that has returned is known to have taken its messages by then.
        let leave = if self.has_returned { self.step.leave } else { NEVER };
        self.ops.end_step(leave, || self.has_returned);
    }
}

/// The end of a call that was not seen to return.
pub(super) const NEVER: u64 = u64::MAX / 4;

pub(super) fn mpi_calls(context: &Context, thread: usize, emit: &mut dyn FnMut(&[Op])) {
    let step = Step { thread: thread as u32, ..Step::default() };
    let mut call = Call { ops: Batch::new(emit), step, depth: 0, has_returned: false };
    let mut cursor = context.trace.events(context.process_of(thread), context.stream(thread));
    let is_mpi = |region: RegionId| context.facts(region.0).class == Class::Mpi;
    loop {
        let mut is_outside = cursor.take_calls(
            #[inline(always)]
            |now, event, channels| call.take(now, event, channels, is_mpi),
        );
        if !is_outside {
            let Some((now, event)) = cursor.next() else { break };
            let is_cut_off = call.depth > 0 && cursor.still_open().is_some();
            is_outside = call.take(now, event, cursor.channels(), is_mpi);
            call.has_returned &= !is_cut_off;
        }
        if is_outside {
            cursor.skip_regions(is_mpi);
        }
    }
    call.end();
    call.ops.flush();
}
