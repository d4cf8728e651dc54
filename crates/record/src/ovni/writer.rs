//! Each thread's stream of ovni events, and its metadata.
//!
//! The stream's tip is kept in the thread's words. The next read of the clock waits for each load
//! that depends on another, so following pointers to it would cost a tenth of an event.

use weft_format::event::opcode;
use weft_format::field::Sink;
use weft_format::{Event, Mcv, StreamKind};

use super::attributes::Attributes;
use crate::core::arch::{
    OVNI_COMMIT_WORD, OVNI_LAST_WORD, OVNI_OFFSET_WORD, OVNI_OWNER_WORD, ThreadWords,
};
use crate::core::caller::complain;
use crate::core::quick::usual;
use crate::core::stream::{Stream, Tip};
use crate::core::{shielded, thread_life};

/// The owner word of a thread that `ovni_thread_free` has ended, and of one that is ready but has
/// nowhere to record. The latter is added to the address of its `Attributes`, unless those are in use.
const FREED: usize = 1;
const UNTRACED: usize = 2;

pub struct Writer {
    pub stream: Stream,
    attributes: Attributes,
}

#[inline(always)]
fn is_writer(owner: usize) -> bool {
    owner > FREED && owner & UNTRACED == 0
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
        let (tip, attributes) = (stream.tip(), Attributes::of_stream(stream.id()));
        let writer = Box::new(Writer { stream, attributes });
        words.store::<OVNI_OWNER_WORD>(Box::into_raw(writer) as usize);
        make_ready(words, tip);
    } else {
        keep_untraced(words, Box::default());
    }
}

#[inline(always)]
fn make_ready(words: ThreadWords, Tip { commit, offset, last }: Tip) {
    words.store::<OVNI_LAST_WORD>(last as usize);
    words.store::<OVNI_OFFSET_WORD>(offset);
    words.store::<OVNI_COMMIT_WORD>(commit as usize);
}

/// The tip, if the stream is ready. Signal handlers then keep off it until `make_ready`.
#[inline(always)]
fn claim(words: ThreadWords) -> Option<Tip> {
    let commit = words.load::<OVNI_COMMIT_WORD>();
    usual(commit != 0)?;
    words.clear::<OVNI_COMMIT_WORD>();
    let (offset, last) = (words.load::<OVNI_OFFSET_WORD>(), words.load::<OVNI_LAST_WORD>());
    Some(Tip { commit: commit as _, offset, last: last as u64 })
}

/// As `claim`, for the whole writer.
#[inline(always)]
fn claim_writer(words: ThreadWords) -> Option<*mut Writer> {
    let (tip, owner) = (claim(words)?, words.load::<OVNI_OWNER_WORD>());
    // A child that a signal handler forked in the middle of an event has a tip, but no writer.
    usual(is_writer(owner))?;
    let writer = owner as *mut Writer;
    // SAFETY: this is the thread's box from `open`, and the claim keeps signal handlers from it.
    unsafe { (*writer).stream.catch_up(tip.last) };
    Some(writer)
}

/// The attributes of a thread that has no writer. Signal handlers keep off them until they are put back.
fn take_untraced(words: ThreadWords) -> Option<Box<Attributes>> {
    let owner = words.load::<OVNI_OWNER_WORD>();
    (owner > UNTRACED && !is_writer(owner)).then(|| {
        words.store::<OVNI_OWNER_WORD>(UNTRACED);
        // SAFETY: this is the box from `keep_untraced`, and nothing else points to it now.
        unsafe { Box::from_raw((owner - UNTRACED) as *mut Attributes) }
    })
}

fn keep_untraced(words: ThreadWords, attributes: Box<Attributes>) {
    words.store::<OVNI_OWNER_WORD>(Box::into_raw(attributes) as usize + UNTRACED);
}

/// Ends the calling thread's stream. A slow path.
pub fn close() {
    let words = ThreadWords::get();
    drop(take_untraced(words));
    let writer = claim_writer(words);
    words.store::<OVNI_OWNER_WORD>(FREED);
    if let Some(writer) = writer {
        // SAFETY: this is the box from `open`, and nothing points to it any more.
        unsafe { Box::from_raw(writer) }.stream.close();
    }
}

/// In a forked child, whose writer points into its parent's files.
pub fn forget() {
    ThreadWords::get().store::<OVNI_COMMIT_WORD>(0);
    ThreadWords::get().store::<OVNI_OWNER_WORD>(0);
}

/// Runs `write` on the thread's writer, if it has one that is not in the middle of an event.
#[inline(always)]
pub fn if_ready<R>(write: impl FnOnce(&mut Writer) -> R) -> Option<R> {
    let words = ThreadWords::get();
    // SAFETY: the claim keeps signal handlers from the writer.
    let writer = unsafe { &mut *claim_writer(words)? };
    let result = write(writer);
    make_ready(words, writer.stream.tip());
    Some(result)
}

/// Writes an event without a payload, by a path that makes no call. `None` if it could not.
#[inline(always)]
pub fn put_bare(clock: u64, mcv: Mcv) -> Option<()> {
    let words = ThreadWords::get();
    let tip = claim(words)?;
    let step = clock.wrapping_sub(tip.last);
    // SAFETY: the words hold the tip of the thread's stream.
    match unsafe { tip.room() } {
        // The same bytes as below, in fewer stores.
        Some(room) if usual(step < 0x80).is_some() => {
            let Mcv([model, category, value]) = mcv;
            let rest = u32::from_le_bytes([0, model, category, value]) | step as u32;
            let room = room.put::<false>(|sink| {
                sink.bytes(&[opcode::Ovni]);
                sink.bytes(&rest.to_le_bytes());
            });
            make_ready(words, Tip { offset: room.offset(), last: clock, ..tip });
        }
        // A longer step would need more registers than there are without a stack frame.
        Some(room) if step < 0x4000 => {
            let room = room.put::<true>(|sink| Event::Ovni { mcv }.put(step, sink));
            make_ready(words, Tip { offset: room.offset(), last: clock, ..tip });
        }
        _ => {
            std::hint::cold_path();
            make_ready(words, tip);
            return None;
        }
    }
    Some(())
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
    if result.is_none() && is_writer(ThreadWords::get().load::<OVNI_OWNER_WORD>()) {
        thread_life::note_interruption();
    }
    result?
}

/// As `with`. The program reads its attributes back, whether or not they are recorded.
pub fn with_attributes<R>(work: impl FnOnce(&mut Attributes) -> R) -> Option<R> {
    if phase() == Phase::New {
        with(|_| {});
    }
    let words = ThreadWords::get();
    let Some(mut attributes) = take_untraced(words) else {
        return with(|writer| work(&mut writer.attributes));
    };
    let result = shielded(|| work(&mut attributes));
    keep_untraced(words, attributes);
    result
}

impl Writer {
    #[inline(never)]
    pub fn put(&mut self, clock: u64, event: Event) {
        // SAFETY: the stream is the thread's own.
        if unsafe { self.stream.tip().room() }.is_none() {
            shielded(|| self.stream.next_chunk());
        }
        self.stream.put(clock, event);
    }
}

/// A number that changes with each of the calling thread's ovni events.
#[inline(always)]
pub fn progress() -> u32 {
    ThreadWords::get().load::<OVNI_OFFSET_WORD>() as u32
}
