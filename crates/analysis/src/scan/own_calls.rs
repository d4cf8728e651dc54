//! Calls on files, and sleeps.
//!
//! They tie no threads together, so they are no steps. Nor are they in the call tree, which
//! keeps the quick ways through it simple. Each has a spot of its own beside the work around it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weft_format::{FileOp, LabelId, Role, size_digits};

use super::events::MAX_TOTAL;
use super::{Scanned, Scanner};
use crate::model::context::Context;
use crate::model::place::NOWHERE;

/// Calls that are alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct CallKey {
    pub region: u32,
    /// The node of the call tree that makes them.
    pub node: u32,
    /// Label 0 if it is none.
    pub file: u32,
    pub op: FileOp,
    /// Of the bytes in one call, in hexadecimal.
    pub digits: u8,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FileUse {
    pub calls: u64,
    pub bytes: u64,
    pub ns: u64,
}

impl FileUse {
    pub fn absorb(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.ns = self.ns.saturating_add(other.ns);
    }
}

pub(crate) type OwnCalls = BTreeMap<CallKey, FileUse>;

impl Scanned {
    /// The calls on files, by the node that makes them and by their name's first region.
    pub fn file_calls(&self, context: &Context) -> BTreeMap<(u32, u32), FileUse> {
        let mut sums = BTreeMap::<_, FileUse>::new();
        for (key, &used) in self
            .notes
            .own_calls
            .iter()
            .filter(|own| context.facts(own.0.region).role.is_file_call())
        {
            sums.entry((key.node, context.facts(key.region).first_with_name))
                .or_default()
                .absorb(used);
        }
        sums
    }
}

/// How a thread spent its whole life, whatever the limits.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Effort {
    /// `None` if it was not sampled.
    pub cpu_ns: Option<u64>,
    /// Ready to run, but without a core.
    pub queued_ns: u64,
    pub file_ns: u64,
    /// In sleeps and waits of any kind, and in those of them that are joins or conditions.
    pub blocked_ns: u64,
    pub awaiting_ns: u64,
    /// In those that are for no thread.
    pub sleep_ns: u64,
}

impl Effort {
    /// 0 for one that serves a timer or a socket, and mostly sleeps.
    pub fn busy_ns(&self, life_ns: u64) -> u64 {
        if self.sleep_ns > life_ns / 8 * 7 {
            return 0;
        }
        let unblocked = life_ns.saturating_sub(self.blocked_ns);
        let Some(cpu_ns) = self.cpu_ns else { return unblocked };
        // Other jobs stretch the process's life, so the wait for a core counts. That after each
        // wake-up is part of the blocked time.
        let served_ns = cpu_ns.saturating_add(self.file_ns);
        let ready_ns = served_ns + self.queued_ns.min(unblocked.saturating_sub(served_ns));
        // An idle pool spins for a fixed time, with a core or without.
        if ready_ns > life_ns / 8 { ready_ns } else { served_ns }
    }
}

#[derive(Clone, Copy)]
pub(super) struct OpenCall {
    pub region: u32,
    /// That of the call tree, which the call leaves as it is.
    pub depth: usize,
    pub start: u64,
    /// The thread's time in steps and earlier calls by then.
    pub steps_ns: u64,
    /// The spot of the work around it.
    pub around: u32,
    /// The tree's clock as far as the call's time has been noted.
    noted: u64,
    is_counted: bool,
}

impl Scanner<'_, '_, '_> {
    /// `is_new` unless the call goes on from before.
    #[inline(never)]
    pub(super) fn begin_call(&mut self, region: u32, is_new: bool) {
        self.notes.own_events += 2;
        let (depth, noted, around) = (self.tree.depth(), self.tree.clock(), self.spot);
        self.call = Some(OpenCall {
            region,
            depth,
            start: self.now,
            steps_ns: self.steps_ns,
            around,
            noted,
            is_counted: !is_new,
        });
        if !self.in_step {
            self.spot = self.timeline.call_spot(around, region);
        }
    }

    #[inline(never)]
    pub(super) fn use_own_file(
        &mut self,
        now: u64,
        file: LabelId,
        op: FileOp,
        calls: u64,
        bytes: u64,
    ) {
        self.reach(now);
        // A call that stays in its buffer is only counted, which costs a third of an event.
        let (more, is_timed) = (
            calls.saturating_sub(1).min(MAX_TOTAL),
            self.call.is_some_and(|call| self.now - call.start > 10 * calls.min(MAX_TOTAL)),
        );
        self.notes.own_events =
            (self.notes.own_events + if is_timed { 2 * more } else { more / 3 }).min(MAX_TOTAL);
        self.note_call(file, op, calls.min(MAX_TOTAL), bytes);
    }

    fn note_call(&mut self, file: LabelId, op: FileOp, calls: u64, bytes: u64) {
        let Some(call) = &mut self.call else { return };
        let ns = self.tree.clock() - std::mem::replace(&mut call.noted, self.tree.clock());
        let (calls, bytes) = if self.counts { (calls, bytes) } else { (0, 0) };
        call.is_counted = true;
        if calls > 0 || bytes > 0 || ns > 0 {
            let digits = size_digits(bytes / calls.max(1));
            let key = CallKey {
                region: call.region,
                node: self.tree.top as u32,
                file: file.0,
                op,
                digits,
            };
            self.notes.own_calls.entry(key).or_default().absorb(FileUse { calls, bytes, ns });
        }
    }

    #[inline(never)]
    pub(super) fn end_call(&mut self, call: OpenCall) {
        self.note_call(LabelId(0), FileOp::Metadata, u64::from(!call.is_counted), 0);
        let (ns, effort) = (self.now - call.start, &mut self.notes.effort);
        match self.context.facts(call.region).role {
            Role::Sleep => {
                (effort.blocked_ns, effort.sleep_ns) =
                    (effort.blocked_ns + ns, effort.sleep_ns + ns)
            }
            _ => effort.file_ns += ns,
        }
        self.call = None;
        if !self.in_step {
            self.steps_ns = self.steps_ns.max(call.steps_ns + ns);
        }
        if self.timeline.call_of(self.spot) != NOWHERE {
            self.spot = call.around;
        }
    }

    /// A step of the class `Blocked` has ended.
    pub(super) fn note_blocked(&mut self, ns: u64) {
        let is_awaiting = matches!(self.step_role(), Some(Role::Join | Role::ConditionWait));
        self.notes.effort.blocked_ns += ns;
        self.notes.effort.awaiting_ns += if is_awaiting { ns } else { 0 };
    }
}
