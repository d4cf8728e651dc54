//! The OpenMP constructs that a thread is inside. Runtimes do not pair every beginning with an
//! end, so each end says what it closes, and takes along whatever was left open inside that.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use weft_format::{Event, RegionId};

use super::tasks::Task;
use crate::core::write::quick::{self, likely};
use crate::core::write::sites::Construct;
use crate::core::write::thread::Thread;
use crate::core::{clock, shielded};

#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub kind: Kind,
    /// A return address, or 0.
    pub site: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// `owned` is memory that the caller frees at the join, or 0.
    Parallel {
        owned: usize,
    },
    /// An implicit task.
    Member {
        team: u64,
        size: u32,
        is_worker: bool,
    },
    Task(Task),
    /// A construct that cannot hold a barrier or another of its kind: loop, sections or single.
    Share {
        step: i64,
    },
    /// A barrier or task wait.
    Wait,
    /// Anything else.
    Block(&'static Construct),
}

impl Kind {
    #[inline(always)]
    fn is_block_of(self, construct: &'static Construct) -> bool {
        matches!(self, Self::Block(open) if std::ptr::eq(open, construct))
    }
}

/// Hands out ids that are unique in the process, from a block of the thread's own.
#[derive(Default)]
pub(super) struct Ids(Range<u64>);

impl Ids {
    const BLOCK: u64 = 1024;

    /// The first of `count` consecutive ids.
    #[inline(always)]
    pub fn take(&mut self, count: u64, unused: &AtomicU64) -> u64 {
        if self.0.end - self.0.start < count {
            let size = count.max(Self::BLOCK);
            let start = unused.fetch_add(size, Ordering::Relaxed);
            self.0 = start..start + size;
        }
        self.0.start += count;
        self.0.start - count
    }
}

#[inline(always)]
pub(super) fn frames(thread: &Thread) -> &[Frame] {
    &thread.sources.openmp.frames
}

/// The site of the innermost construct, for a call whose own is lost.
pub(super) fn enclosing_site(thread: &Thread) -> usize {
    frames(thread).last().map_or(0, |frame| frame.site)
}

/// Notes a construct whose region the caller opens.
#[inline(always)]
pub(super) fn push(thread: &mut Thread, kind: Kind, site: usize) {
    #[cold]
    #[inline(never)]
    extern "C" fn grow(frames: &mut Vec<Frame>) {
        shielded(|| frames.reserve(16));
    }
    let frames = &mut thread.sources.openmp.frames;
    if frames.len() == frames.capacity() {
        grow(frames);
    }
    if frames.len() < frames.capacity() {
        frames.push(Frame { kind, site });
    }
}

#[inline(always)]
pub(super) fn open(thread: &mut Thread, ticks: u64, region: RegionId, kind: Kind, site: usize) {
    thread.enter_at(ticks, region);
    push(thread, kind, site);
}

/// The position of the innermost frame that `wanted` accepts.
#[inline(always)]
pub(super) fn find(thread: &Thread, wanted: impl Fn(Kind) -> bool) -> Option<usize> {
    frames(thread).iter().rposition(|frame| wanted(frame.kind))
}

#[inline(always)]
pub(super) fn top(thread: &Thread) -> Option<Kind> {
    frames(thread).last().map(|frame| frame.kind)
}

#[inline(always)]
fn close_top(thread: &mut Thread, ticks: u64) {
    thread.sources.openmp.frames.pop();
    thread.leave_at(ticks);
}

/// Closes frames until `depth` are left.
#[inline(never)]
pub(super) extern "C" fn close_to(thread: &mut Thread, ticks: u64, depth: usize) {
    while frames(thread).len() > depth {
        close_top(thread, ticks);
        if frames(thread).len() > depth + 2 {
            thread.reserve();
        }
    }
}

/// Closes the innermost frame that `wanted` accepts, and returns whether there was one.
#[inline(always)]
pub(super) fn close(thread: &mut Thread, ticks: u64, wanted: impl Fn(Kind) -> bool) -> bool {
    #[cold]
    #[inline(never)]
    extern "C" fn close_outer(
        thread: &mut Thread,
        ticks: u64,
        wanted: &impl Fn(Kind) -> bool,
    ) -> bool {
        find(thread, wanted).map(|depth| close_to(thread, ticks, depth)).is_some()
    }
    if top(thread).is_some_and(&wanted) {
        close_top(thread, ticks);
        return true;
    }
    close_outer(thread, ticks, &wanted)
}

#[inline(always)]
pub(super) fn open_block(thread: &mut Thread, construct: &'static Construct, site: usize) {
    open(thread, clock::now(), construct.at(site), Kind::Block(construct), site);
}

#[inline(always)]
pub(super) fn close_block(thread: &mut Thread, construct: &'static Construct) {
    close(thread, clock::now(), |kind| kind.is_block_of(construct));
}

/// The quick path for `open_block`. `detail` is an untimed event that follows.
#[inline(always)]
pub(super) fn open_block_quickly(
    thread: &mut Thread,
    construct: &'static Construct,
    site: usize,
    detail: Event,
) -> Option<()> {
    let (region, frames) = (construct.known_at(site)?, &mut thread.sources.openmp.frames);
    let depth = frames.len();
    frames.spare_capacity_mut().first_mut()?.write(Frame { kind: Kind::Block(construct), site });
    quick::enter(thread, region, detail)?;
    // SAFETY: the new frame has been written.
    unsafe { thread.sources.openmp.frames.set_len(depth + 1) };
    Some(())
}

#[inline(always)]
pub(super) fn close_block_quickly(
    thread: &mut Thread,
    construct: &'static Construct,
) -> Option<()> {
    likely(top(thread)?.is_block_of(construct))?;
    quick::leave(thread)?;
    thread.sources.openmp.frames.pop();
    Some(())
}

/// A region of no length.
#[inline(always)]
pub(super) fn mark(thread: &mut Thread, construct: &'static Construct, site: usize) {
    let now = clock::now();
    thread.enter_at(now, construct.at(site));
    thread.leave_at(now);
}

/// The position and step of the current task's loop, sections or single.
#[inline(always)]
pub(super) fn current_share(thread: &Thread) -> Option<(usize, i64)> {
    // Apart from the search, the usual case compiles to no loop.
    if let Some(Kind::Share { step }) = top(thread) {
        return Some((frames(thread).len() - 1, step));
    }
    let depth = find(thread, |kind| !matches!(kind, Kind::Block(_)))?;
    match frames(thread).get(depth)?.kind {
        Kind::Share { step } => Some((depth, step)),
        _ => None,
    }
}

#[inline(always)]
pub(super) fn close_share(thread: &mut Thread, ticks: u64) {
    if let Some(Kind::Share { .. } | Kind::Block(_)) = top(thread)
        && let Some((depth, _)) = current_share(thread)
    {
        close_to(thread, ticks, depth);
    }
}

#[inline(always)]
pub(super) fn open_share(
    thread: &mut Thread,
    construct: &'static Construct,
    site: usize,
    step: i64,
) {
    let now = clock::now();
    close_share(thread, now);
    open(thread, now, construct.at(site), Kind::Share { step }, site);
}

#[inline(always)]
pub(super) fn open_barrier(thread: &mut Thread, construct: &'static Construct, site: usize) {
    let now = clock::now();
    close_share(thread, now);
    open(thread, now, construct.at(site), Kind::Wait, site);
}

#[inline(always)]
pub(super) fn open_taskwait(thread: &mut Thread, site: usize) {
    open(thread, clock::now(), super::constructs::TASKWAIT.at(site), Kind::Wait, site);
}

#[inline(always)]
pub(super) fn open_group_wait(thread: &mut Thread, site: usize) {
    open(thread, clock::now(), super::constructs::TASKGROUP.at(site), Kind::Wait, site);
    thread.put(Event::GroupEnd);
}

#[inline(always)]
pub(super) fn close_wait(thread: &mut Thread) {
    close(thread, clock::now(), |kind| matches!(kind, Kind::Wait));
}
