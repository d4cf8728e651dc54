//! The recent launches of a process, and the order that its queues and events put them in.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;
use weft_format::devices::UNORDERED;

use super::Op;
use crate::model::context::ThreadId;
use crate::model::edges::Step;

/// So many are remembered. One that is older has long been done, and delays nobody.
const RECENT: usize = 1 << 15;
/// Or so many, if its queue has yet to reach it.
const MAX_REMEMBERED: usize = 1 << 19;
/// A launch follows at most so many others.
const MAX_EARLIER: usize = 64;

/// An operation.
#[derive(Clone, Copy)]
pub(super) struct Ran {
    /// The step that begins as it ends.
    pub end: Step,
    pub launched: u64,
}

struct Launch {
    call: Op,
    queue: u32,
    /// `None` for a marker.
    work: Option<u32>,
    /// The launches that it follows. None of them is a marker.
    earlier: Vec<u64>,
    /// Of the last of its operations so far.
    end: Option<Step>,
    /// Whether its own call waits for it.
    is_awaited: bool,
}

#[derive(Default)]
struct Queue {
    /// Its last launch or marker. If it keeps no order: its last marker, and the launches since.
    last: Option<u64>,
    since_marker: Vec<u64>,
    tracks: Vec<ThreadId>,
    /// When the latest launch was made that has run.
    reached: u64,
}

#[derive(Default)]
pub(super) struct Launches {
    by_id: FxHashMap<u64, Launch>,
    order: VecDeque<u64>,
    queues: BTreeMap<u32, Queue>,
    open: u64,
    /// Those that were forgotten without having run.
    pub dropped: u64,
}

impl Launches {
    /// How many have not run yet.
    pub fn open(&self) -> u64 {
        self.open
    }

    pub fn add(&mut self, id: u64, queue: u32, work: Option<u32>, call: &Op) {
        let own = self.queues.entry(queue).or_default();
        let before = match (queue & UNORDERED, work) {
            (0, _) => Vec::from_iter(own.last.replace(id)),
            (_, Some(_)) => {
                own.since_marker.drain(..own.since_marker.len().saturating_sub(MAX_EARLIER));
                own.since_marker.push(id);
                Vec::from_iter(own.last)
            }
            (_, None) => {
                own.last.replace(id).into_iter().chain(own.since_marker.drain(..)).collect()
            }
        };
        let mut earlier = Vec::from_iter(before.into_iter().flat_map(|own| self.meant_by(own)));
        earlier.drain(..earlier.len().saturating_sub(MAX_EARLIER));
        self.open += u64::from(work.is_some());
        match self
            .by_id
            .insert(id, Launch { call: *call, queue, work, earlier, end: None, is_awaited: false })
        {
            Some(replaced) => self.forget(&replaced),
            None => self.order.push_back(id),
        }
        while self.order.len() > RECENT {
            let oldest = &self.by_id[&self.order[0]];
            let is_due = oldest.is_open() && self.queues[&oldest.queue].reached <= oldest.call.time;
            if is_due && self.order.len() <= MAX_REMEMBERED {
                break;
            }
            self.order
                .pop_front()
                .and_then(|id| self.by_id.remove(&id))
                .inspect(|own| self.forget(own));
        }
    }

    fn forget(&mut self, launch: &Launch) {
        self.open -= u64::from(launch.is_open());
        self.dropped += u64::from(launch.is_open());
    }

    /// The launch itself, or those that a marker follows.
    pub fn meant_by(&self, id: u64) -> Vec<u64> {
        match self.by_id.get(&id) {
            Some(marker @ Launch { work: None, .. }) => marker.earlier.clone(),
            Some(_) => vec![id],
            None => Vec::new(),
        }
    }

    /// What must be done for a queue to be empty, or for all if that is 0.
    pub fn last_of(&self, queue: u32) -> Vec<u64> {
        let queues = self.queues.range(queue..=if queue == 0 { u32::MAX } else { queue });
        queues
            .flat_map(|own| own.1.last.iter().chain(&own.1.since_marker))
            .flat_map(|&last| self.meant_by(last))
            .collect()
    }

    pub fn put_after(&mut self, later: u64, id: u64) {
        let mut more = self.meant_by(id);
        if let Some(Launch { earlier, .. }) = self.by_id.get_mut(&later) {
            more.retain(|id| *id != later && !earlier.contains(id));
            earlier.extend(more);
            earlier.drain(..earlier.len().saturating_sub(MAX_EARLIER));
        }
    }

    pub fn note_wait(&mut self, id: u64, call: Step) {
        self.by_id.entry(id).and_modify(|own| own.is_awaited |= own.call.step == call);
    }

    /// Returns the launching call, and whether that waits for it.
    pub fn note_run(&mut self, id: u64, end: Step) -> Option<(Op, bool)> {
        let launch = self.by_id.get_mut(&id)?;
        self.open -= u64::from(launch.is_open());
        launch.end = launch.end.filter(|other| other.enter > end.enter).or(Some(end));
        let queue = self.queues.entry(launch.queue).or_default();
        queue.reached = queue.reached.max(launch.call.time);
        if !queue.tracks.contains(&end.thread) {
            queue.tracks.push(end.thread);
        }
        Some((launch.call, launch.is_awaited))
    }

    pub fn runs_on(&self, queue: u32, track: ThreadId) -> bool {
        self.queues.get(&queue).is_some_and(|own| own.tracks.contains(&track))
    }

    /// The end of a launch's work by then, or else that of the one before it in its queue.
    pub fn ended_by(&self, id: u64, time: u64) -> Option<Step> {
        let launch = self.by_id.get(&id)?;
        let end = |own: &Launch| own.end.filter(|end| end.enter <= time);
        end(launch).or_else(|| end(self.by_id.get(launch.earlier.first()?)?))
    }

    /// The ends that an operation of a launch waited for, if it began by then. One of a graph's is
    /// taken to follow the others that had ended.
    pub fn ends_before(&self, id: u64, time: u64) -> Vec<Step> {
        let Some(launch) = self.by_id.get(&id) else { return Vec::new() };
        let others = launch.earlier.iter().filter_map(|id| self.by_id.get(id)?.end);
        others.chain(launch.end).filter(|end| end.enter <= time).collect()
    }

    /// Of the launches that lead up to one and have not run, the work of the first, and how many they are.
    pub fn first_open(&self, id: u64) -> Option<(u32, u64)> {
        let open = |id: &u64| self.by_id.get(id).filter(|own| own.is_open());
        let chain = std::iter::successors(open(&id), |own| own.earlier.iter().find_map(open));
        let (count, first) = (1..).zip(chain).take(self.by_id.len()).last()?;
        Some((first.work?, count))
    }
}

impl Launch {
    fn is_open(&self) -> bool {
        self.work.is_some() && self.end.is_none()
    }
}
