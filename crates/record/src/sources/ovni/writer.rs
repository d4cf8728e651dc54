//! Each thread's stream of ovni events, and its metadata.
//!
//! The stream's append point is kept in the thread's words. The next read of the clock waits for
//! each load that depends on another, so following pointers to it would cost a tenth of an event.

use weft_format::event::opcode;
use weft_format::field::Sink;
use weft_format::{Clock, Event, Keep, Mcv, Severity, StreamKind};

use super::attributes::Attributes;
use crate::core::arch::{ThreadWords, thread_words};
use crate::core::program::arguments::complain;
use crate::core::write::quick::likely;
use crate::core::write::stream::{AppendPoint, Stream, StreamType};
use crate::core::write::{definitions, thread_life};
use crate::core::{clock, process, settings, shielded};

thread_words! {
    fn ovni_words {
        /// The `commit` of the stream's `AppendPoint`, or 0 unless the stream is ready and not in the middle
        /// of an event.
        COMMIT_WORD = 0,
        /// Its `offset`.
        OFFSET_WORD = 1,
        /// Its `last`.
        LAST_WORD = 2,
        /// The thread's writer, in any state.
        OWNER_WORD = 3,
    }
}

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
    match ovni_words().load::<OWNER_WORD>() {
        0 => Phase::New,
        FREED => Phase::Freed,
        _ => Phase::Ready,
    }
}

/// Makes the calling thread ready. A slow path.
pub fn open() {
    let words = ovni_words();
    words.store::<OWNER_WORD>(UNTRACED);
    if let Some(stream) = open_stream() {
        let (point, attributes) = (stream.append_point(), Attributes::of_stream(stream.id()));
        let writer = Box::new(Writer { stream, attributes });
        words.store::<OWNER_WORD>(Box::into_raw(writer) as usize);
        make_ready(words, point);
    } else {
        keep_untraced(words, Box::default());
    }
}

fn open_stream() -> Option<Stream> {
    const STREAM: StreamType = StreamType {
        clock: Some(Clock::Monotonic),
        has_totals: false,
        ..StreamType::new(StreamKind::Ovni)
    };
    let start = clock::now();
    if process::start_writable()?.keeps_totals() {
        let text = match settings::get().keep {
            Keep::Totals => {
                "ovni's events are not recorded with --profile-only; --max-size bounds them."
            }
            _ => "Threads that began once only totals were kept have no ovni events.",
        };
        definitions::note(Severity::Loss, text);
        return None;
    }
    Stream::open(STREAM, start, std::iter::empty())
}

#[inline(always)]
fn make_ready(words: ThreadWords<4>, AppendPoint { commit, offset, last }: AppendPoint) {
    words.store::<LAST_WORD>(last as usize);
    words.store::<OFFSET_WORD>(offset);
    words.store::<COMMIT_WORD>(commit as usize);
}

/// The append point, if the stream is ready. Signal handlers then keep off it until `make_ready`.
#[inline(always)]
fn claim(words: ThreadWords<4>) -> Option<AppendPoint> {
    let commit = words.load::<COMMIT_WORD>();
    likely(commit != 0)?;
    words.clear::<COMMIT_WORD>();
    let (offset, last) = (words.load::<OFFSET_WORD>(), words.load::<LAST_WORD>());
    Some(AppendPoint { commit: commit as _, offset, last: last as u64 })
}

/// As `claim`, for the whole writer.
#[inline(always)]
fn claim_writer(words: ThreadWords<4>) -> Option<*mut Writer> {
    let (point, owner) = (claim(words)?, words.load::<OWNER_WORD>());
    // A child that a signal handler forked in the middle of an event has an append point, but no writer.
    likely(is_writer(owner))?;
    let writer = owner as *mut Writer;
    // SAFETY: this is the thread's box from `open`, and the claim keeps signal handlers from it.
    unsafe { (*writer).stream.catch_up(point.last) };
    Some(writer)
}

/// The attributes of a thread that has no writer. Signal handlers keep off them until they are put back.
fn take_untraced(words: ThreadWords<4>) -> Option<Box<Attributes>> {
    let owner = words.load::<OWNER_WORD>();
    (owner > UNTRACED && !is_writer(owner)).then(|| {
        words.store::<OWNER_WORD>(UNTRACED);
        // SAFETY: this is the box from `keep_untraced`, and nothing else points to it now.
        unsafe { Box::from_raw((owner - UNTRACED) as *mut Attributes) }
    })
}

fn keep_untraced(words: ThreadWords<4>, attributes: Box<Attributes>) {
    words.store::<OWNER_WORD>(Box::into_raw(attributes) as usize + UNTRACED);
}

/// Ends the calling thread's stream. A slow path.
pub fn close() {
    let words = ovni_words();
    drop(take_untraced(words));
    let writer = claim_writer(words);
    words.store::<OWNER_WORD>(FREED);
    if let Some(writer) = writer {
        // SAFETY: this is the box from `open`, and nothing points to it any more.
        unsafe { Box::from_raw(writer) }.stream.close();
    }
}

/// In a forked child, whose writer points into its parent's files.
pub fn forget() {
    ovni_words().store::<COMMIT_WORD>(0);
    ovni_words().store::<OWNER_WORD>(0);
}

/// Runs `write` on the thread's writer, if it has one that is not in the middle of an event.
#[inline(always)]
pub fn if_ready<R>(write: impl FnOnce(&mut Writer) -> R) -> Option<R> {
    let words = ovni_words();
    // SAFETY: the claim keeps signal handlers from the writer.
    let writer = unsafe { &mut *claim_writer(words)? };
    let result = write(writer);
    make_ready(words, writer.stream.append_point());
    Some(result)
}

/// Writes an event without a payload, by a path that makes no call. `None` if it could not.
#[inline(always)]
pub fn put_bare(clock: u64, mcv: Mcv) -> Option<()> {
    let words = ovni_words();
    let point = claim(words)?;
    let step = clock.wrapping_sub(point.last);
    // SAFETY: the words hold the append point of the thread's stream.
    match unsafe { point.room() } {
        // The same bytes as below, in fewer stores.
        Some(room) if likely(step < 0x80).is_some() => {
            let Mcv([model, category, value]) = mcv;
            let rest = u32::from_le_bytes([0, model, category, value]) | step as u32;
            let room = room.put::<false>(|sink| {
                sink.bytes(&[opcode::Ovni]);
                sink.bytes(&rest.to_le_bytes());
            });
            make_ready(words, AppendPoint { offset: room.offset(), last: clock, ..point });
        }
        // A longer step would need more registers than there are without a stack frame.
        Some(room) if step < 0x4000 => {
            let room = room.put::<true>(|sink| Event::Ovni { mcv }.put(step, sink));
            make_ready(words, AppendPoint { offset: room.offset(), last: clock, ..point });
        }
        _ => {
            std::hint::cold_path();
            make_ready(words, point);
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
    if result.is_none() && is_writer(ovni_words().load::<OWNER_WORD>()) {
        thread_life::note_interruption();
    }
    result?
}

/// As `with`. The program reads its attributes back, whether or not they are recorded.
pub fn with_attributes<R>(work: impl FnOnce(&mut Attributes) -> R) -> Option<R> {
    if phase() == Phase::New {
        with(|_| {});
    }
    let words = ovni_words();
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
        if self.stream.is_full() {
            shielded(|| self.stream.next_chunk());
        }
        self.stream.put(clock, event);
    }
}

/// A number that changes with each of the calling thread's ovni events.
#[inline(always)]
pub fn position() -> u32 {
    ovni_words().load::<OFFSET_WORD>() as u32
}
