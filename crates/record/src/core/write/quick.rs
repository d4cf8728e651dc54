//! The quick path, for the program's own regions and for OpenMP's locks and chunks.
//!
//! **Problem.** An event should cost little more than its read of the clock, but `thread::with` may
//! make calls, and so needs a stack frame and saved registers.
//!
//! **Method.** These functions make no call. They check first that the writer is ready, that the
//! chunk has room and that the region is an ordinary one.
//!
//! **Invariant.** Each either writes the same events as the general path, or returns `None` with
//! nothing changed, and its caller then takes the general path.

use std::hint::cold_path;

use weft_format::event::opcode;
use weft_format::field::{Field, Sink};
use weft_format::{Event, RegionId};

use super::stream::Room;
use super::thread::{self, RUNTIME, Thread};
use super::thread_life::{READY_WORD, writer_words};
use crate::core::arch;

/// Tells the compiler which way to lay the code out.
#[inline(always)]
pub fn likely(condition: bool) -> Option<()> {
    if !condition {
        cold_path();
        return None;
    }
    Some(())
}

/// Runs `write` on the thread's writer, if that is ready.
#[inline(always)]
fn with<R>(write: impl FnOnce(&mut Thread) -> Option<R>) -> Option<R> {
    let words = writer_words();
    let pointer = words.load::<READY_WORD>();
    likely(pointer != 0)?;
    words.clear::<READY_WORD>();
    // SAFETY: the writer is this thread's, and the cleared word keeps signal handlers from it.
    let done = write(unsafe { &mut *(pointer as *mut Thread) });
    words.store::<READY_WORD>(pointer);
    done
}

#[inline(always)]
fn room(thread: &Thread) -> Option<Room> {
    let room = thread.stream.room();
    likely(room.is_some()).and(room)
}

/// Runs `quick`, and if that declines, `general` by `thread::with`. `None` as for that.
#[inline(always)]
pub fn or_general(
    quick: impl FnOnce(&mut Thread) -> Option<()>,
    general: impl FnOnce(&mut Thread),
) -> Option<()> {
    #[cold]
    #[inline(never)]
    fn slowly(general: impl FnOnce(&mut Thread)) -> Option<()> {
        thread::with(general)
    }
    with(quick).or_else(|| slowly(general))
}

/// As `Event::put`, which makes a call for these three. To inline them there would slow the build
/// by minutes.
#[inline(always)]
fn encode(event: Event, delta: u64, sink: &mut impl Sink) {
    match event {
        Event::Acquire { lock } => {
            sink.bytes(&[opcode::Acquire]);
            lock.put(sink);
        }
        Event::Release { lock } => {
            sink.bytes(&[opcode::Release]);
            sink.time_step(delta);
            lock.put(sink);
        }
        Event::Dispatch { first, iterations } => {
            sink.bytes(&[opcode::Dispatch]);
            sink.time_step(delta);
            first.put(sink);
            iterations.put(sink);
        }
        _ => event.put(delta, sink),
    }
}

/// Appends a timed event, and the untimed one that goes with it.
#[inline(always)]
fn put_in(thread: &mut Thread, room: Room, event: Event, detail: Option<Event>) {
    thread.stream.put_in(
        room,
        arch::counter(),
        #[inline(always)]
        |delta, sink| {
            encode(event, delta, sink);
            if let Some(detail) = detail {
                encode(detail, 0, sink);
            }
        },
    );
}

/// As `Thread::put`, for a timed event.
#[inline(always)]
pub fn put(thread: &mut Thread, event: Event) -> Option<()> {
    let room = room(thread)?;
    likely(thread.quick_depth != 0)?;
    put_in(thread, room, event, None);
    Some(())
}

#[inline(always)]
fn push(thread: &mut Thread, entry: u32, region: RegionId, detail: Option<Event>) -> Option<()> {
    let (room, depth) = (room(thread)?, thread.depth);
    likely(depth < thread.quick_depth)?;
    // SAFETY: the limit is at most the stack's size.
    unsafe { *thread.stack.get_unchecked_mut(depth) = entry };
    thread.depth = depth + 1;
    put_in(thread, room, Event::Enter { region }, detail);
    Some(())
}

#[inline(always)]
fn pop(thread: &mut Thread, is_wanted: impl FnOnce(u32) -> bool) -> Option<()> {
    let (room, top) = (room(thread)?, thread.depth.wrapping_sub(1));
    likely(top < thread.quick_depth)?;
    // SAFETY: the limit is at most the stack's size.
    likely(is_wanted(unsafe { *thread.stack.get_unchecked(top) }))?;
    thread.depth = top;
    put_in(thread, room, Event::Leave, None);
    Some(())
}

/// Opens a runtime's region. `detail` is an untimed event that follows.
#[inline(always)]
pub fn enter(thread: &mut Thread, region: RegionId, detail: Event) -> Option<()> {
    push(thread, region.0 | RUNTIME, region, Some(detail))
}

/// Closes the innermost region, if it is a runtime's.
#[inline(always)]
pub fn leave(thread: &mut Thread) -> Option<()> {
    pop(thread, |entry| entry & RUNTIME != 0)
}

/// Opens one of the program's own regions.
#[inline(always)]
pub fn enter_user(region: RegionId) -> Option<()> {
    with(
        #[inline(always)]
        |thread| push(thread, region.0, region, None),
    )
}

/// Closes one of the program's own regions, if it is the innermost.
#[inline(always)]
pub fn leave_user(region: RegionId) -> Option<()> {
    with(
        #[inline(always)]
        |thread| pop(thread, |entry| entry == region.0),
    )
}
