//! Parallel regions and their implicit tasks.
//!
//! A worker does not see its team's last barrier end: GCC's runtime keeps it, and LLVM's tells it
//! only when the next region starts. So the forking thread announces the join, and the worker's
//! barrier and implicit task are closed at that time later on.

use std::sync::atomic::AtomicU64;

use weft_format::{Event, RegionId};

use super::constructs::{IMPLICIT_BARRIER, IMPLICIT_TASK};
use super::frames::{self, Kind};
use crate::core::arch::thread_words;
use crate::core::safe::table::Table;
use crate::core::write::deferred::Ticket;
use crate::core::write::definitions::MAX_IDS;
use crate::core::write::sites::Construct;
use crate::core::write::thread::Thread;
use crate::core::{clock, shielded};

static UNUSED_IDS: AtomicU64 = AtomicU64::new(1);

/// The site of each implicit task's region, so that a team fits in one word.
static SITES: Table<usize, { 1 << 10 }> = Table::new();

thread_words! {
    fn worker_words {
        /// 1 if the runtime has said that it started this thread as a worker.
        IS_WORKER_WORD = 0,
    }
}

/// Gives the thread no stream yet: a worker that never has an event is not in the trace.
pub fn note_worker_started() {
    worker_words().store::<IS_WORKER_WORD>(1);
}

pub fn was_started_as_worker() -> bool {
    worker_words().load::<IS_WORKER_WORD>() != 0
}

/// The thread that forked is the child's main thread.
pub fn forget_worker_after_fork() {
    worker_words().clear::<IS_WORKER_WORD>();
}

/// What a thread needs to take part in a team: its id, and the region of its implicit tasks.
#[derive(Clone, Copy)]
pub struct Team(pub u64);

/// Region ids have no more bits than this.
pub const REGION_BITS: u32 = MAX_IDS.ilog2();

impl Team {
    fn id(self) -> u64 {
        self.0 >> REGION_BITS
    }

    fn region(self) -> RegionId {
        RegionId((self.0 % (1 << REGION_BITS)) as u32)
    }
}

pub struct Request {
    pub threads: u32,
    pub by_program: bool,
    /// Handed back by `join`.
    pub owned: usize,
}

#[inline(always)]
pub fn fork(
    thread: &mut Thread,
    construct: &'static Construct,
    site: usize,
    request: Request,
) -> Team {
    let Request { threads, by_program, owned } = request;
    let task = u64::from(IMPLICIT_TASK.at(site).0);
    if SITES.get(task).is_none() {
        shielded(|| SITES.insert(task, site));
    }
    let team = thread.sources.openmp.team_ids.take(1, &UNUSED_IDS);
    let region = construct.at(site);
    frames::open(thread, clock::now(), region, Kind::Parallel { owned }, site);
    thread.put(Event::Fork { team });
    thread.put(Event::TeamRequest { threads, by_program });
    crate::sources::sampling::spawning(thread, RegionId(task as u32));
    Team(team << REGION_BITS | task)
}

#[inline(always)]
pub fn begin_member(thread: &mut Thread, team: Team, index: u32, size: u32) {
    let (region, team) = (team.region(), team.id());
    let site = SITES.get(region.0.into()).copied().unwrap_or(0);
    let (now, is_worker) = (clock::now(), index != 0);
    if is_worker {
        thread.mark_as_worker();
        thread.leave_deferred(Some(now));
        thread.sources.openmp.frames.clear();
        thread.defer_leaving(Ticket::new(team, size));
    } else if size > 1 {
        Ticket::new(team, size).prepare();
    }
    frames::open(thread, now, region, Kind::Member { team, size, is_worker }, site);
    thread.put(Event::Member { team, index, size });
}

/// A thread's part in a team.
pub struct Membership {
    /// The position of its frame.
    depth: usize,
    pub team: u64,
    size: u32,
    pub is_worker: bool,
}

#[inline(always)]
pub fn membership(thread: &Thread) -> Option<Membership> {
    let frames = frames::frames(thread).iter().enumerate();
    frames.rev().find_map(|(depth, frame)| match frame.kind {
        Kind::Member { team, size, is_worker } => Some(Membership { depth, team, size, is_worker }),
        _ => None,
    })
}

/// Ends the forking thread's implicit task, and with it those of its workers.
#[inline(always)]
pub fn end_members(thread: &mut Thread, ticks: u64) {
    if let Some(Membership { team, size, is_worker: false, .. }) = membership(thread) {
        if size > 1 {
            Ticket::new(team, size).announce(ticks);
        }
        if let Some(Kind::Wait) = frames::top(thread) {
            frames::close(thread, ticks, |_| true);
        }
        frames::close(thread, ticks, |kind| matches!(kind, Kind::Member { .. }));
    }
}

/// Enters the barrier that ends the region.
#[inline(always)]
pub fn arrive(thread: &mut Thread) {
    if let Some(Membership { depth, .. }) = membership(thread) {
        let now = clock::now();
        if frames::frames(thread).len() > depth + 1 {
            frames::close_to(thread, now, depth + 1);
        }
        let site = frames::enclosing_site(thread);
        frames::open(thread, now, IMPLICIT_BARRIER.at(site), Kind::Wait, site);
    }
}

/// Ends the innermost parallel region, and returns what its request owned.
#[inline(always)]
pub fn join(thread: &mut Thread) -> Option<usize> {
    let depth = frames::find(thread, |kind| matches!(kind, Kind::Parallel { .. }))?;
    let Kind::Parallel { owned } = frames::frames(thread).get(depth)?.kind else { return None };
    let now = clock::now();
    if frames::frames(thread).len() > depth + 1 {
        end_members(thread, now);
    }
    frames::close(thread, now, |kind| matches!(kind, Kind::Parallel { .. }));
    Some(owned)
}
