//! Gives a thread its writer at its first event, and ends its stream when it exits.

use std::ffi::c_void;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};

use weft_counters::kernel::AtThreadExit;
use weft_format::{Severity, TrackKind};

use super::definitions;
use super::thread::Thread;
use crate::Sources;
use crate::core::arch::thread_words;
use crate::core::{Source, clock, shielded};

thread_words! {
    pub(super) fn writer_words {
        /// The thread's writer, when it is ready and not in the middle of an event.
        READY_WORD = 0,
        /// The thread's writer in any state.
        OWNER_WORD = 1,
        /// The writer, when it is free but needs `Thread::unpark` before any other source's event.
        PARKED_WORD = 2,
        /// When the thread began, or 0 if that counts from its first event.
        BIRTH_WORD = 3,
    }
}

/// The owner word while the writer is being made, and for good if it cannot be.
const NO_WRITER: usize = 2;
/// Added to the owner word in a forked child, whose writer still points into its parent's files.
const INHERITED: usize = 1;

pub static AT_EXIT: AtThreadExit = AtThreadExit::new(at_thread_exit);
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// The slow path of `thread::with`: the address of a writer that is free to use.
#[cold]
#[inline(never)]
pub extern "C" fn attach() -> Option<NonZeroUsize> {
    let words = writer_words();
    let mut writer = words.load::<READY_WORD>() | words.load::<PARKED_WORD>();
    words.clear::<READY_WORD>();
    words.clear::<PARKED_WORD>();
    if writer == 0 {
        if !needs_writer() {
            (words.load::<OWNER_WORD>() != NO_WRITER).then(note_interruption);
            return None;
        }
        writer = create(TrackKind::Thread)?;
    }
    // SAFETY: the writer is this thread's, and the cleared words keep signal handlers from it.
    unsafe { (*(writer as *mut Thread)).unpark() };
    NonZeroUsize::new(writer)
}

/// Whether the calling thread has no writer in this process, and may get one.
#[inline(always)]
pub fn needs_writer() -> bool {
    let owner = writer_words().load::<OWNER_WORD>();
    owner == 0 || owner & INHERITED != 0
}

/// Gives the thread a writer for `thread::with_existing`, if it needs one.
pub fn attach_plain() {
    if needs_writer()
        && let Some(writer) = create(TrackKind::Plain)
    {
        writer_words().store::<PARKED_WORD>(writer);
    }
}

fn create(kind: TrackKind) -> Option<usize> {
    let words = writer_words();
    let inherited = (words.load::<OWNER_WORD>() & !INHERITED) as *mut Thread;
    words.store::<OWNER_WORD>(NO_WRITER);
    let writer = shielded(|| {
        // SAFETY: the writer is this thread's, and the words keep signal handlers from it.
        let thread = match unsafe { inherited.as_mut() } {
            Some(thread) => thread.move_to_new_stream(kind).map(|()| thread)?,
            None => {
                let birth = Some(words.load::<BIRTH_WORD>() as u64).filter(|&ticks| ticks > 0);
                let thread = Thread::new(kind, birth.unwrap_or_else(clock::now))?;
                // Failing that, the stream is ended when the process exits.
                AT_EXIT.ask(1);
                Box::leak(thread)
            }
        };
        Sources::on_stream_start(thread);
        if kind != TrackKind::Plain {
            Sources::on_thread_start(thread);
        }
        Some(std::ptr::from_mut(thread).expose_provenance())
    })??;
    words.store::<OWNER_WORD>(writer);
    Some(writer)
}

/// Has the calling thread's stream begin now, however late its first event comes.
pub fn note_birth() {
    writer_words().store::<BIRTH_WORD>(clock::now() as usize);
}

/// The ticks since `note_birth`.
pub fn age() -> u64 {
    clock::now().saturating_sub(writer_words().load::<BIRTH_WORD>() as u64)
}

pub fn detach_after_fork() {
    let words = writer_words();
    words.clear::<READY_WORD>();
    words.clear::<PARKED_WORD>();
    words.clear::<BIRTH_WORD>();
    match words.load::<OWNER_WORD>() {
        0 | NO_WRITER => {}
        owner => words.store::<OWNER_WORD>(owner | INHERITED),
    }
}

/// An event is being dropped, because it came in the middle of another.
pub fn note_interruption() {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

/// Whether the calling thread has a writer that is not in the middle of an event.
pub fn is_ready() -> bool {
    writer_words().load::<READY_WORD>() != 0
}

pub fn report_interrupted_events() {
    if INTERRUPTED.swap(false, Ordering::Relaxed) {
        let text = "Events from signal handlers that interrupted the recorder were dropped.";
        definitions::note(Severity::Loss, text);
    }
}

extern "C" fn at_thread_exit(round: *mut c_void) {
    // Destructors run in up to four rounds. Waiting lets the others' events into the stream.
    if (round as usize) < 3 {
        AT_EXIT.ask(round as usize + 1);
        return;
    }
    let words = writer_words();
    let owner = words.load::<OWNER_WORD>();
    words.store::<OWNER_WORD>(NO_WRITER);
    words.clear::<READY_WORD>();
    words.clear::<PARKED_WORD>();
    if owner > NO_WRITER && owner & INHERITED == 0 {
        // SAFETY: this is the box from `create`, and nothing points to it any more.
        let mut thread = unsafe { Box::from_raw(owner as *mut Thread) };
        thread.leave_deferred(Some(clock::now()));
        thread.end_call(clock::now());
        Sources::on_thread_end(&mut thread);
        shielded(|| {
            report_interrupted_events();
            thread.stream.close();
        });
    }
}
