//! The callbacks for the host. Their parameters are those of `omp-tools.h`; ones that are not used
//! are taken as plain words.

use std::ffi::c_int;
use std::sync::atomic::Ordering;

use weft_format::{DependKind, Event};

use super::abi::{
    self, BEGIN, Chunk, Data, Dependence, END, control, depend, mutex, status, sync, work,
};
use super::{Registry, is_internal, site};
use crate::core::program::unwind::frames_above;
use crate::core::write::sites::Construct;
use crate::core::write::stream;
use crate::core::write::thread::{self, Thread};
use crate::core::{arch, clock};
use crate::sources::openmp::constructs::*;
use crate::sources::openmp::frames::{self, Kind};
use crate::sources::openmp::tasks::{self, Task};
use crate::sources::openmp::teams::{self, Request, Team};
use crate::sources::openmp::{frequent, locks};

pub fn register(registry: &mut Registry) {
    // Without this one, a worker is still known by its first implicit task.
    registry.offer(abi::THREAD_BEGIN, thread_begin as _);
    for (callback, function) in [
        (abi::PARALLEL_BEGIN, parallel_begin as *const ()),
        (abi::PARALLEL_END, parallel_end as _),
        (abi::IMPLICIT_TASK, implicit_task as _),
        (abi::WORK, work as _),
        (abi::DISPATCH, dispatch as _),
        (abi::MASKED, masked as _),
        (abi::SYNC_REGION, sync_region as _),
        (abi::SYNC_REGION_WAIT, sync_region_wait as _),
        (abi::REDUCTION, reduction as _),
        (abi::TASK_CREATE, task_create as _),
        (abi::DEPENDENCES, dependences as _),
        (abi::TASK_SCHEDULE, task_schedule as _),
        (abi::MUTEX_ACQUIRE, mutex_acquire as _),
        (abi::MUTEX_ACQUIRED, mutex_acquired as _),
        (abi::MUTEX_RELEASED, mutex_released as _),
        (abi::NEST_LOCK, nest_lock as _),
        (abi::FLUSH, flush as _),
        (abi::CANCEL, cancel as _),
        (abi::CONTROL_TOOL, control_tool as _),
    ] {
        registry.add(callback, function);
    }
}

extern "C" fn thread_begin(kind: u32, _: usize) {
    if kind == abi::THREAD_WORKER {
        teams::note_worker_started();
    }
}

extern "C" fn parallel_begin(
    _: usize,
    _: usize,
    team: Option<&mut Data>,
    threads: u32,
    flags: u32,
    from: usize,
) {
    let construct = if flags & abi::LEAGUE == 0 { &PARALLEL } else { &TEAMS };
    let request = Request { threads, by_program: flags & abi::INVOKER_PROGRAM != 0, owned: 0 };
    let forked = thread::with(|thread| teams::fork(thread, construct, site(thread, from), request));
    if let Some(team) = team {
        *team = forked.map_or(0, |forked| forked.0);
    }
}

extern "C" fn parallel_end(_: usize, _: usize, _flags: u32, _from: usize) {
    thread::with(teams::join);
}

/// The initial task has no team, and is not recorded. Starting up alone must leave no trace.
extern "C" fn implicit_task(
    endpoint: u32,
    team: Option<&Data>,
    _: usize,
    size: u32,
    index: u32,
    _flags: u32,
) {
    if endpoint == BEGIN {
        if let Some(word) = team.filter(|&&team| team != 0) {
            thread::with(|thread| {
                thread.sources.openmp.team_word = std::ptr::from_ref(word).addr();
                teams::begin_member(thread, Team(*word), index, size);
            });
        }
    } else if index == 0 {
        thread::with(|thread| teams::end_members(thread, clock::now()));
    }
}

extern "C" fn work(kind: u32, endpoint: u32, _: usize, _: usize, _count: u64, from: usize) {
    let share = |construct| {
        thread::with(|thread| {
            if endpoint & BEGIN != 0 {
                frames::open_share(thread, construct, site(thread, from), 1);
            }
            if endpoint & END != 0 {
                frames::close_share(thread, clock::now());
            }
        });
    };
    match kind {
        work::SINGLE_OTHER => {}
        work::SINGLE_EXECUTOR => share(&SINGLE),
        work::SECTIONS => share(&SECTIONS),
        work::WORKSHARE => block(&WORKSHARE, endpoint, from),
        work::DISTRIBUTE | work::WORKDISTRIBUTE => block(&DISTRIBUTE, endpoint, from),
        work::SCOPE => block(&SCOPE, endpoint, from),
        work::TASKLOOP if endpoint == BEGIN && is_internal(from) => {
            block(&TASKLOOP, BEGIN, caller())
        }
        work::TASKLOOP => block(&TASKLOOP, endpoint, from),
        _ => share(&LOOP),
    }
}

/// The return address of the program's call into the runtime, which LLVM's does not report for a
/// taskloop.
#[cold]
fn caller() -> usize {
    let mut outside = 0;
    frames_above(|frame| {
        outside = if is_internal(frame.return_address) { 0 } else { frame.return_address };
        outside == 0
    });
    outside
}

pub(super) fn block(construct: &'static Construct, endpoint: u32, from: usize) {
    thread::with(|thread| {
        if endpoint & BEGIN != 0 {
            frames::open_block(thread, construct, site(thread, from));
        }
        if endpoint & END != 0 {
            frames::close_block(thread, construct);
        }
    });
}

extern "C" fn dispatch(_: usize, _: usize, kind: u32, instance: u64) {
    let (first, iterations) = match kind {
        abi::dispatch::ITERATION => (instance, 1),
        abi::dispatch::SECTION => (0, 1),
        // SAFETY: every other kind comes with a pointer to its chunk.
        _ => match unsafe { (instance as *const Chunk).as_ref() } {
            Some(chunk) => (chunk.start, chunk.iterations),
            None => return,
        },
    };
    frequent::put(move |_| Event::Dispatch { first: first as i64, iterations });
}

extern "C" fn masked(endpoint: u32, _: usize, _: usize, from: usize) {
    block(&MASKED, endpoint, from);
}

/// Only a taskgroup is more than its wait.
extern "C" fn sync_region(kind: u32, endpoint: u32, _: usize, _: usize, _from: usize) {
    #[inline(never)]
    extern "C" fn begin_group() {
        thread::with(|thread| thread.put(Event::GroupBegin));
    }
    if kind == sync::TASKGROUP && endpoint == BEGIN {
        begin_group();
    }
}

extern "C" fn reduction(_kind: u32, endpoint: u32, _: usize, _: usize, from: usize) {
    block(&REDUCTION, endpoint, from);
}

extern "C" fn sync_region_wait(kind: u32, endpoint: u32, team: usize, _: usize, from: usize) {
    match (kind, endpoint) {
        (sync::REDUCTION, _) => reduction(kind, endpoint, 0, 0, from),
        (_, BEGIN) => begin_wait(kind, from),
        (_, END) => end_wait(team),
        _ => {}
    }
}

#[inline(never)]
extern "C" fn begin_wait(kind: u32, from: usize) {
    thread::with(|thread| {
        let site = site(thread, from);
        let barrier = match kind {
            sync::BARRIER | sync::BARRIER_EXPLICIT => &BARRIER,
            sync::TASKWAIT => return frames::open_taskwait(thread, site),
            sync::TASKGROUP => return frames::open_group_wait(thread, site),
            _ => &IMPLICIT_BARRIER,
        };
        frames::open_barrier(thread, barrier, site);
    });
}

/// Only the end of a region's last barrier comes without its team. A worker's is late.
#[inline(never)]
extern "C" fn end_wait(team: usize) {
    thread::with(|thread| {
        if team != 0 || teams::membership(thread).is_none_or(|member| !member.is_worker) {
            frames::close_wait(thread);
        } else {
            // Its next region is about to begin, most likely with the word in the same place. These
            // come from the forking thread's core while the runtime has cache misses of its own.
            thread.deferred().prefetch();
            arch::prefetch(thread.sources.openmp.team_word);
        }
    });
}

/// Stands for a `taskwait depend`, which the runtime reports as a task.
const DEPENDENT_WAIT: Data = 1;

extern "C" fn task_create(_: usize, _: usize, data: &mut Data, flags: u32, _: c_int, from: usize) {
    *data = thread::with(|thread| {
        if flags & abi::task::TASKWAIT != 0 {
            frames::open_taskwait(thread, site(thread, from));
            return DEPENDENT_WAIT;
        }
        let region = match frames::top(thread) {
            // LLVM splits a long taskloop through tasks of its own.
            Some(Kind::Task(parent))
                if is_internal(from) && thread.sources.openmp.wrapped_site == 0 =>
            {
                parent.region()
            }
            _ => TASK.at(site(thread, from)),
        };
        let pairs = [
            (abi::task::UNDEFERRED, tasks::UNDEFERRED),
            (abi::task::UNTIED, tasks::UNTIED),
            (abi::task::FINAL, tasks::FINAL),
            (abi::task::MERGEABLE, tasks::MERGEABLE),
        ];
        tasks::create(thread, region, tasks::translate_flags(flags, pairs), 1).0
    })
    .unwrap_or(0);
}

unsafe extern "C" fn dependences(_: usize, list: *const Dependence, count: c_int) {
    thread::with(|thread| {
        for index in 0..count {
            // SAFETY: the runtime passes that many.
            let Dependence { address, kind } = *unsafe { &*list.offset(index as isize) };
            match kind {
                depend::IN => tasks::depend(thread, DependKind::In, address),
                depend::OUT => tasks::depend(thread, DependKind::Out, address),
                depend::INOUT => tasks::depend(thread, DependKind::InOut, address),
                depend::MUTEXINOUTSET => tasks::depend(thread, DependKind::MutexInOutSet, address),
                depend::INOUTSET => tasks::depend(thread, DependKind::InOutSet, address),
                depend::OUT_ALL_MEMORY => tasks::depend(thread, DependKind::Out, 0),
                depend::INOUT_ALL_MEMORY => tasks::depend(thread, DependKind::InOut, 0),
                // Those between a loop's iterations belong to no task.
                _ => {}
            }
        }
    });
}

/// `prior` and `next` may be the same.
unsafe extern "C" fn task_schedule(prior: *const Data, status: u32, next: *mut Data) {
    // SAFETY: each is null or a task's word, which only the thread that runs the task changes.
    let explicit =
        |data: *const Data| unsafe { data.as_ref() }.copied().map(Task).filter(|t| t.id() != 0);
    thread::with(|thread| match (status, explicit(prior)) {
        (status::TASKWAIT_COMPLETE, _) => frames::close_wait(thread),
        (status::COMPLETE | status::CANCEL | status::LATE_FULFILL, Some(prior)) => {
            tasks::complete(thread, prior)
        }
        (status::DETACH, Some(prior)) => tasks::suspend(thread, prior),
        (status::SWITCH | status::YIELD, prior) => {
            if let Some(started) = switch(thread, prior, explicit(next)) {
                // SAFETY: as above; it is not null, as it held a task.
                unsafe { *next = started.0 };
            }
        }
        _ => {}
    });
}

/// Either `next` runs inside what the thread was doing, or an untied `prior` is set aside and the
/// thread goes back to what that interrupted. Returns the task that now runs, if it is the first.
#[inline(always)]
fn switch(thread: &mut Thread, prior: Option<Task>, next: Option<Task>) -> Option<Task> {
    let Some(next) = next.filter(|&next| !tasks::is_here(thread, next)) else {
        tasks::suspend(thread, prior?);
        return None;
    };
    // The last part of an untied task ends unannounced if an earlier part is still returning.
    if let Some(Kind::Task(top)) = frames::top(thread)
        && prior.is_none_or(|prior| prior.id() != top.id())
        && prior.is_none_or(|prior| prior.id() != next.id())
    {
        tasks::suspend(thread, top);
    }
    tasks::run(thread, next, 0);
    Some(next.started())
}

/// The construct, and whether it is a lock routine.
fn mutex_construct(kind: u32) -> (&'static Construct, bool) {
    match kind {
        mutex::LOCK => (&SET_LOCK, true),
        mutex::TEST_LOCK => (&TEST_LOCK, true),
        mutex::NEST_LOCK => (&SET_NEST_LOCK, true),
        mutex::TEST_NEST_LOCK => (&TEST_NEST_LOCK, true),
        mutex::CRITICAL => (&CRITICAL, false),
        mutex::ATOMIC => (&ATOMIC, false),
        _ => (&ORDERED, false),
    }
}

/// Runs `write` unless a wrapper records this kind.
#[inline(always)]
fn with_mutex(kind: u32, write: impl FnOnce(&'static Construct, bool) -> Option<()>) {
    let (construct, is_routine) = mutex_construct(kind);
    if !(is_routine && locks::ROUTINES_ARE_WRAPPED.load(Ordering::Relaxed)) {
        write(construct, is_routine);
    }
}

/// A lock routine may be a test that fails, after which nothing more is reported.
extern "C" fn mutex_acquire(kind: u32, _hint: u32, _: u32, lock: u64, from: usize) {
    with_mutex(kind, |construct, is_routine| match is_routine {
        true => note_asked(),
        false => {
            frequent::ask(construct, move |thread| site(thread, from), locks::section_id(lock))
        }
    });
}

extern "C" fn mutex_acquired(kind: u32, lock: u64, from: usize) {
    with_mutex(kind, |construct, is_routine| match is_routine {
        true => note_got(construct, lock, from),
        false => frequent::close_block(construct),
    });
}

#[inline(never)]
fn note_asked() -> Option<()> {
    thread::with(|thread| thread.sources.openmp.asked_at = clock::now())
}

#[inline(never)]
fn note_got(construct: &'static Construct, lock: u64, from: usize) -> Option<()> {
    thread::with(|thread| {
        locks::got(thread, construct, site(thread, from), lock, thread.sources.openmp.asked_at);
    })
}

extern "C" fn mutex_released(kind: u32, lock: u64, _from: usize) {
    with_mutex(kind, |_, is_routine| {
        let lock = if is_routine { lock } else { locks::section_id(lock) };
        frequent::put(move |_| Event::Release { lock })
    });
}

/// The owner of a nest lock takes it again, or lets go of it and still holds it.
extern "C" fn nest_lock(endpoint: u32, lock: u64, from: usize) {
    match endpoint {
        BEGIN => mutex_acquired(mutex::NEST_LOCK, lock, from),
        _ => mutex_released(mutex::NEST_LOCK, lock, from),
    }
}

/// Programs flush in spin loops, so it is only counted.
extern "C" fn flush(_: usize, from: usize) {
    thread::with(|thread| thread.tally(FLUSH.at(site(thread, from))));
}

extern "C" fn cancel(_: usize, flags: u32, from: usize) {
    if flags & abi::CANCEL_ACTIVATED != 0 {
        thread::with(|thread| frames::mark(thread, &CANCEL, site(thread, from)));
    }
}

extern "C" fn control_tool(command: u64, _modifier: u64, _: usize, _from: usize) -> c_int {
    match command {
        control::START => thread::set_paused(false),
        control::PAUSE => thread::set_paused(true),
        control::FLUSH => _ = thread::with(Thread::flush),
        control::END => {
            thread::set_paused(true);
            stream::stop_writing();
        }
        _ => return control::IGNORED,
    }
    control::SUCCESS
}
