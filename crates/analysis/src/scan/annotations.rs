//! Markers, the program's own messages, untimed calls, and threads that a task runtime pauses.

use std::collections::BTreeMap;

use macro_rules_attribute::macro_rules_derive;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use weft_format::{Event, LabelId, MarkerLevel, ThreadState};

use super::Scanner;
use crate::model::place::{Class, NOWHERE};
use crate::model::rare::impl_empty;
use crate::spool::{Record, Spool, derive_lanes};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Annotations {
    pub markers: BTreeMap<(MarkerLevel, LabelId), MarkerUse>,
    pub messages: Spool<MessageEnd>,
    /// By region.
    pub untimed_calls: FxHashMap<u32, u64>,
}

impl_empty!(Annotations);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct MarkerUse {
    pub count: u64,
    pub first: u64,
    pub last: u64,
    pub text: LabelId,
}

impl MarkerUse {
    pub fn absorb(&mut self, other: Self) {
        (self.count, self.first) = (self.count + other.count, self.first.min(other.first));
        if other.last >= self.last {
            (self.last, self.text) = (other.last, other.text);
        }
    }
}

#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy)]
pub(crate) struct MessageEnd {
    pub comm: u32,
    pub tag: u32,
    pub is_send: bool,
    pub counts: bool,
    pub time: u64,
    pub bytes: u64,
}

impl Record for MessageEnd {
    fn key(&self) -> u64 {
        self.time
    }
}

impl Scanner<'_, '_, '_> {
    pub(super) fn take_annotation(&mut self, time: u64, event: Event) {
        self.reach(time);
        let (counts, annotations) = (self.counts, &mut self.notes.annotations);
        match event {
            Event::Marker { level, name, text } if counts => {
                let used = MarkerUse { count: 1, first: time, last: time, text };
                let known = annotations.markers.entry((level, name));
                known.and_modify(|known| known.absorb(used)).or_insert(used);
            }
            Event::UserSend { comm, tag, bytes } | Event::UserReceive { comm, tag, bytes } => {
                // These are matched by their numbers from the start.
                self.context.cells.note_indivisible_from(0);
                let is_send = matches!(event, Event::UserSend { .. });
                self.own_messages.push(MessageEnd {
                    comm: comm.0,
                    tag,
                    is_send,
                    counts,
                    time,
                    bytes,
                });
            }
            // Like a gap, a pause is neither work nor waiting, and lasts until the next event.
            Event::State { state: ThreadState::Paused } => {
                self.end_step();
                self.begin_step(Class::Unrecorded, NOWHERE);
                (self.pause, self.attention) = (Some(self.timeline.paused_spot()), 0);
            }
            _ => {}
        }
    }
}
