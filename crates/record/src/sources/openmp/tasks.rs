//! Explicit tasks. All that is kept of one is a word in the runtime's own record of it, so any
//! number of them fit in bounded memory.

use std::sync::atomic::AtomicU64;

use weft_format::{DependKind, Event, RegionId};

use super::frames::{self, Kind};
use super::teams::REGION_BITS;
use crate::core::clock;
use crate::core::write::thread::Thread;

pub const UNDEFERRED: u32 = 1;
pub const UNTIED: u32 = 2;
pub const FINAL: u32 = 4;
pub const MERGEABLE: u32 = 8;

static UNUSED_IDS: AtomicU64 = AtomicU64::new(1);

/// A task's id, whether it has started, and its region. It is never 0.
#[derive(Clone, Copy)]
pub struct Task(pub u64);

impl Task {
    const STARTED: u64 = 1 << REGION_BITS;
    const ID_SHIFT: u32 = REGION_BITS + 1;

    pub fn id(self) -> u64 {
        self.0 >> Self::ID_SHIFT
    }

    pub fn region(self) -> RegionId {
        RegionId((self.0 % Self::STARTED) as u32)
    }

    fn has_started(self) -> bool {
        self.0 & Self::STARTED != 0
    }

    pub fn started(self) -> Self {
        Self(self.0 | Self::STARTED)
    }

    /// The task that was created `count` after this one, by the same call.
    pub fn sibling(self, count: u64) -> Self {
        Self(self.0.wrapping_add(count << Self::ID_SHIFT))
    }
}

/// Turns a runtime's flags into the format's, given pairs of the two.
#[inline(always)]
pub fn translate_flags<const N: usize>(flags: u32, pairs: [(u32, u32); N]) -> u32 {
    pairs.iter().filter(|(theirs, _)| flags & theirs != 0).map(|(_, ours)| ours).sum()
}

/// Creates `count` tasks, and returns the first.
#[inline(always)]
pub fn create(thread: &mut Thread, region: RegionId, flags: u32, count: u64) -> Task {
    let first = thread.sources.openmp.task_ids.take(count, &UNUSED_IDS);
    thread.put(Event::TaskCreate { task: first, region, flags });
    crate::sources::sampling::spawning(thread, region);
    for task in (first..).take(count as usize).skip(1) {
        thread.reserve();
        thread.put(Event::TaskCreate { task, region, flags });
    }
    Task(first << Task::ID_SHIFT | u64::from(region.0))
}

#[inline(always)]
pub fn depend(thread: &mut Thread, kind: DependKind, address: u64) {
    thread.reserve();
    thread.put(Event::Depend { kind, address });
}

#[inline(always)]
pub fn run(thread: &mut Thread, task: Task, site: usize) {
    if task.has_started() {
        thread.resume_at(clock::now(), task.region());
    } else {
        thread.enter(task.region());
    }
    frames::push(thread, Kind::Task(task), site);
    thread.put(Event::TaskRun { task: task.id() });
}

#[inline(always)]
fn is(task: Task) -> impl Fn(Kind) -> bool {
    move |kind| matches!(kind, Kind::Task(open) if open.id() == task.id())
}

/// Whether the task is running or waiting on this thread.
#[inline(always)]
pub fn is_here(thread: &Thread, task: Task) -> bool {
    task.has_started() && frames::find(thread, is(task)).is_some()
}

/// Stops running the task, which is not complete.
pub fn suspend(thread: &mut Thread, task: Task) {
    frames::close(thread, clock::now(), is(task));
}

/// Completes the task. One that is not running here was detached, or cancelled before it started.
#[inline(always)]
pub fn complete(thread: &mut Thread, task: Task) {
    #[cold]
    fn visit(thread: &mut Thread, task: Task, ticks: u64) {
        thread.resume_at(ticks, task.region());
        thread.put(Event::TaskRun { task: task.id() });
        thread.leave_at(ticks);
    }
    let now = clock::now();
    if !frames::close(thread, now, is(task)) {
        visit(thread, task, now);
    }
    thread.put(Event::TaskEnd { task: task.id() });
}
