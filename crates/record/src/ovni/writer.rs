//! Each thread's stream of ovni events, and its metadata.

use serde_json::Value;
use weft_format::{Event, StreamKind};

use crate::core::arch::{OVNI_OWNER_WORD, OVNI_READY_WORD, ThreadWords};
use crate::core::caller::complain;
use crate::core::stream::Stream;
use crate::core::{shielded, thread_life};

/// The owner word of a thread that `ovni_thread_free` has ended, and of one that is ready but has
/// nowhere to record.
const FREED: usize = 1;
const UNTRACED: usize = 2;

#[repr(C)]
pub struct Writer {
    pub stream: Stream,
    /// What libovni keeps in `stream.json`.
    pub metadata: Value,
    /// The strings that `ovni_attr_get_str` has lent out.
    pub lent: Vec<std::ffi::CString>,
}

#[derive(PartialEq)]
pub enum Phase {
    New,
    Ready,
    Freed,
}

pub fn phase() -> Phase {
    match ThreadWords::get().load::<OVNI_OWNER_WORD>() {
        0 => Phase::New,
        FREED => Phase::Freed,
        _ => Phase::Ready,
    }
}

/// Makes the calling thread ready. A slow path.
pub fn open() {
    let words = ThreadWords::get();
    words.store::<OVNI_OWNER_WORD>(UNTRACED);
    if let Some(stream) = Stream::open(StreamKind::Ovni, std::iter::empty()) {
        let writer =
            Box::into_raw(Box::new(Writer { stream, metadata: Value::Null, lent: vec![] }));
        words.store::<OVNI_OWNER_WORD>(writer as usize);
        words.store::<OVNI_READY_WORD>(writer as usize);
    }
}

/// Ends the calling thread's stream. A slow path.
pub fn close() {
    let words = ThreadWords::get();
    let writer = words.load::<OVNI_READY_WORD>();
    words.store::<OVNI_READY_WORD>(0);
    words.store::<OVNI_OWNER_WORD>(FREED);
    if writer != 0 {
        // SAFETY: this is the box from `open`, and nothing points to it any more.
        unsafe { Box::from_raw(writer as *mut Writer) }.stream.close();
    }
}

/// In a forked child, whose writer points into its parent's files.
pub fn forget() {
    ThreadWords::get().store::<OVNI_READY_WORD>(0);
    ThreadWords::get().store::<OVNI_OWNER_WORD>(0);
}

/// Runs `write` on the thread's writer, if it has one that is not in the middle of an event.
#[inline(always)]
pub fn if_ready<R>(write: impl FnOnce(&mut Writer) -> R) -> Option<R> {
    let words = ThreadWords::get();
    let pointer = words.load::<OVNI_READY_WORD>();
    crate::core::quick::usual(pointer != 0)?;
    words.clear::<OVNI_READY_WORD>();
    // SAFETY: the writer is this thread's, and the cleared word keeps signal handlers from it.
    let result = write(unsafe { &mut *(pointer as *mut Writer) });
    words.store::<OVNI_READY_WORD>(pointer);
    Some(result)
}

/// As `if_ready` under `shielded`, and puts up with a thread that was never made ready.
pub fn with<R>(write: impl FnOnce(&mut Writer) -> R) -> Option<R> {
    match phase() {
        Phase::New => {
            complain(
                "An ovni function was called before ovni_thread_init, which weft then did itself. \
                 Call it first on each thread.",
            );
            shielded(|| super::life::begin_thread(0));
        }
        Phase::Freed => complain("ovni calls after ovni_thread_free were dropped."),
        Phase::Ready => {}
    }
    let result = if_ready(|writer| shielded(|| write(writer)));
    if result.is_none() && ThreadWords::get().load::<OVNI_OWNER_WORD>() > UNTRACED {
        thread_life::note_interruption();
    }
    result?
}

impl Writer {
    #[inline(never)]
    pub fn put(&mut self, clock: u64, event: Event) {
        if self.stream.room_despite_pause().is_none() {
            shielded(|| self.stream.next_chunk());
        }
        self.stream.put(clock, event);
    }
}

/// A number that changes with each of the calling thread's ovni events.
#[inline(always)]
pub fn progress() -> u32 {
    let writer = ThreadWords::get().load::<OVNI_READY_WORD>() as *const Writer;
    // SAFETY: the writer is this thread's, and nothing is using it while the word is set.
    unsafe { writer.as_ref() }.map_or(0, |writer| writer.stream.length())
}
