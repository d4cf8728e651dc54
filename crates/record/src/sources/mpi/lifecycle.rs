//! Starting, pausing, aborting and ending MPI.

use std::sync::atomic::{AtomicBool, Ordering};

use weft_format::definition::Rank;
use weft_format::{CommKind, CommOrigin, Event};
use weft_mpi::{Handle, Library, Param, index, out};

use super::call::Call;
use super::comms::{self, Origin};
use super::{comm_calls, variables};
use crate::core::safe::lock::Lock;
use crate::core::write::definitions;
use crate::core::write::thread::{self, Thread};
use crate::core::{clock, process, settings, shielded_in_place};

static HAS_WORLD: AtomicBool = AtomicBool::new(false);
static SESSIONS: Lock<Vec<Handle>> = Lock::new(Vec::new());

pub fn has_world() -> bool {
    HAS_WORLD.load(Ordering::Acquire)
}

fn any_session() -> Option<Handle> {
    SESSIONS.lock()?.last().copied()
}

/// Whether MPI may be asked about a handle.
pub fn is_active() -> bool {
    has_world() || any_session().is_some()
}

/// Lends `look` the group of the whole job, which a program that uses sessions has too.
pub fn with_world_group<R>(library: &Library, look: impl FnOnce(Handle) -> Option<R>) -> Option<R> {
    // SAFETY: the world or the session is valid, and the group is ours to free.
    unsafe {
        if has_world() {
            return library.with_group(index::MPI_Comm_group, library.abi.comm_world, look);
        }
        let (mut group, name) = (0usize, c"mpi://WORLD".as_ptr() as usize);
        library
            .call(index::MPI_Group_from_session_pset, [any_session()?, name, out(&mut group)])?;
        let result = look(group);
        library.call(index::MPI_Group_free, [out(&mut group)]);
        result
    }
}

/// Says once which rank this is.
fn introduce(library: &Library) -> Option<u32> {
    static INTRODUCED: AtomicBool = AtomicBool::new(false);
    // SAFETY: the group is valid, and both functions write an `int`.
    let (rank, size) = with_world_group(library, |world| unsafe {
        Some((
            library.ask(index::MPI_Group_rank, world)? as u32,
            library.ask(index::MPI_Group_size, world)? as u32,
        ))
    })?;
    if !INTRODUCED.swap(true, Ordering::Relaxed) {
        let job = settings::get().job_key;
        definitions::define(Rank { job, rank, size });
        definitions::define(clock::anchor());
        process::current().inspect(|process| process.share_among(size));
        definitions::setting("mpi", "library", &library.version());
    }
    Some(rank)
}

pub fn init(call: &Call) -> usize {
    let library = call.library;
    // `MPI_Init` has no third argument, and 0 is `MPI_THREAD_SINGLE`.
    shielded_in_place(|| variables::before_init(library, call.argument(2) as i32));
    let result = in_own_totals(|| {
        call.start_and([None; 2], |_| _ = shielded_in_place(|| define_world(library)))
    });
    variables::sample_if_due(true);
    result
}

/// The report's window lies between two calls, so totals must show when those were.
fn in_own_totals(call: impl FnOnce() -> usize) -> usize {
    thread::with(Thread::end_totals);
    let result = call();
    thread::with(Thread::end_totals);
    result
}

fn define_world(library: &Library) -> Option<()> {
    HAS_WORLD.store(true, Ordering::Release);
    let rank = introduce(library)?;
    let register = |handle, origin, name: &str| {
        let comm = comms::register(
            library,
            handle,
            handle,
            CommKind::Communicator,
            Origin::new(origin, None),
        )?;
        // One member's word is enough, and a large job has many.
        if rank == 0 || origin == CommOrigin::Own {
            comm_calls::name(comm.id(), name.as_bytes());
        }
        Some(comm.id())
    };
    let world = register(library.abi.comm_world, CommOrigin::World, "MPI_COMM_WORLD")?;
    register(library.abi.comm_self, CommOrigin::Own, "MPI_COMM_SELF");
    let mut parent = 0usize;
    // SAFETY: `parent` is valid to write.
    unsafe { library.call(index::MPI_Comm_get_parent, [out(&mut parent)]) };
    if parent != 0 && parent != library.abi.comm_null {
        register(parent, CommOrigin::Link, "MPI_COMM_PARENT");
    }
    variables::after_init(rank, Some((library.abi.comm_world, world)));
    Some(())
}

pub fn finalize(call: &Call) -> usize {
    variables::finish();
    in_own_totals(|| call.start_and([None; 2], |_| HAS_WORLD.store(false, Ordering::Release)))
}

pub fn session_init(call: &Call) -> usize {
    shielded_in_place(|| variables::before_init(call.library, call.library.abi.thread_multiple));
    let define = || {
        SESSIONS.lock()?.push(call.handle_at(Param::New, 0)?);
        variables::after_init(introduce(call.library)?, None);
        Some(())
    };
    call.start_and([None; 2], |_| _ = shielded_in_place(define))
}

pub fn session_finalize(call: &Call) -> usize {
    let ending = call.handle_at(Param::Old, 0);
    if let Some(mut sessions) = SESSIONS.lock() {
        sessions.retain(|&session| Some(session) != ending);
    }
    if !is_active() {
        variables::finish();
    }
    call.start([None; 2])
}

pub fn abort(call: &Call) -> usize {
    let code = call.int(Param::Code);
    call.run(|thread| thread.put(Event::Abort { code }), |_, _| {})
}

/// Level 0 pauses recording on all threads, 1 resumes it and 2 writes out this thread's buffer.
pub fn control(call: &Call) -> usize {
    let level = call.int(Param::Code);
    if level == 1 {
        thread::set_paused(false);
    }
    let result = call.start([None; 2]);
    match level {
        0 => thread::set_paused(true),
        2 => _ = thread::with(|thread| thread.flush()),
        _ => {}
    }
    result
}
