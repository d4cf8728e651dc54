//! What a trace tells of ovni's models. All other events of such a thread come through its cursor.

pub(crate) mod times;
pub(crate) mod violations;

use std::collections::BTreeMap;

use weft_format::{CounterId, RegionId};

use crate::ovni::meanings::FIRST_MARK_TYPE;
use crate::ovni::{OvniThread, RawEvents};
use crate::{Counter, Process, Trace};

impl Trace {
    /// A thread's events as they were emitted.
    pub fn ovni_events<'a>(&self, process: &'a Process, thread: &'a OvniThread) -> RawEvents<'a> {
        RawEvents::new(&process.files().events_path, thread)
    }

    /// The Paraver type and value with which `ovniemu` shows a region of ovni's models.
    pub fn ovni_state(&self, region: RegionId) -> Option<(u32, i64)> {
        self.ovni.states.get(&region).copied()
    }

    /// The Paraver type and the labels of the single-value mark that a counter stands for.
    pub fn ovni_mark(&self, counter: CounterId) -> Option<(u32, &BTreeMap<i64, String>)> {
        let Counter { name, group, .. } = self.counter(counter);
        let mut marks = self.ovni.marks.iter().filter(|_| group == "ovni");
        let (&number, mark) = marks.find(|(_, mark)| !mark.is_stack && mark.title == *name)?;
        Some((FIRST_MARK_TYPE + number as u32, &mark.labels))
    }
}
