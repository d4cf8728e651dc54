//! The event path: each thread's writer, with its stack of open regions.

use std::sync::atomic::Ordering;

use weft_format::definition::Track;
use weft_format::{Event, MAX_DEPTH, Misuse, RegionId, Severity, StreamKind, TrackKind};

use super::deferred::Ticket;
use super::definitions;
use super::in_place::{Polls, Tallies};
use super::stream::{self, Stream, StreamType};
use super::thread_life::{self, PARKED_WORD, READY_WORD, writer_words};
use crate::Sources;
use crate::core::safe::heap;
use crate::core::{Source, clock, shielded};

/// Marks the regions on the stack that a runtime opened: the program cannot close those.
pub(super) const RUNTIME: u32 = 1 << 31;

const fn stream_type(kind: TrackKind) -> StreamType {
    StreamType { track: Some(kind), ..StreamType::new(StreamKind::Thread) }
}

#[repr(C)]
pub struct Thread {
    pub stream: Stream,
    /// May pass `MAX_DEPTH`; regions deeper than that are not recorded.
    pub(in crate::core) depth: usize,
    /// `MAX_DEPTH`, or 0 to disable the quick path, which needs the processor's counter as the clock.
    pub(super) quick_depth: usize,
    /// Whether the trace says that the stream is a worker's.
    is_worker: bool,
    /// Whether it says that the thread has used nothing but the C library.
    is_plain: bool,
    /// When the open call of the C library began, or 0. Such a call is not on the stack. Any other
    /// event ends it, so a signal handler may jump out of it.
    call_since: u64,
    polls: Polls,
    tallies: Tallies,
    /// What each source keeps per thread.
    pub sources: Sources,
    pub(in crate::core) stack: [u32; MAX_DEPTH],
}

/// Runs `write` on this thread's writer, with room for `EVENTS_PER_CHECK` events. `None` if nothing
/// is being recorded, or if this is a signal handler that interrupted another `with`.
///
/// `write` must not panic, unwind or call into the program.
#[inline(always)]
pub fn with<R>(write: impl FnOnce(&mut Thread) -> R) -> Option<R> {
    let words = writer_words();
    let mut pointer = words.load::<READY_WORD>();
    match pointer {
        0 => pointer = thread_life::attach()?.get(),
        _ => words.clear::<READY_WORD>(),
    }
    // SAFETY: the writer is this thread's, and the cleared word keeps signal handlers from it.
    let thread = unsafe { &mut *(pointer as *mut Thread) };
    thread.reserve();
    let result = write(thread);
    words.store::<READY_WORD>(pointer);
    Some(result)
}

/// As `with`, for calls of the C library. It makes no writer and no room, and the thread stays plain.
#[inline(always)]
pub fn with_existing<R>(write: impl FnOnce(&mut Thread) -> R) -> Option<R> {
    let words = writer_words();
    let pointer = words.load::<READY_WORD>() | words.load::<PARKED_WORD>();
    // SAFETY: the writer is this thread's, and the cleared words keep signal handlers from it.
    let thread = unsafe { (pointer as *mut Thread).as_mut() }?;
    words.clear::<READY_WORD>();
    words.clear::<PARKED_WORD>();
    let result = write(thread);
    match thread.is_plain || thread.call_since != 0 {
        true => words.store::<PARKED_WORD>(pointer),
        false => words.store::<READY_WORD>(pointer),
    }
    Some(result)
}

/// A runtime's region, which is left also if an exception passes.
pub struct Inside {
    /// When it began. `None` while recording is paused.
    pub since: Option<u64>,
}

impl Inside {
    #[inline]
    pub fn enter(region: RegionId) -> Option<Self> {
        with(|thread| Self { since: thread.enter_noting(region) })
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        with(|thread| thread.leave());
    }
}

/// Pauses or resumes recording on all threads. This one notices at once, and others at their next event.
pub fn set_paused(paused: bool) {
    if paused {
        // A thread without a stream yet would also seem to have been at work until its first event.
        with(Thread::before_region_change);
    }
    stream::set_paused(paused);
    with(|_| {});
}

impl Thread {
    pub(in crate::core) fn new(kind: TrackKind, start: u64) -> Option<Box<Self>> {
        let mut thread = heap::try_zeroed::<Self>()?;
        let stream = Stream::open(stream_type(kind), start, std::iter::empty())?;
        let fields = thread.as_mut_ptr();
        // Built in place, since it is too large for some threads' stacks.
        // SAFETY: zeros are right for the numbers and flags, and the rest is written here.
        unsafe {
            (&raw mut (*fields).stream).write(stream);
            (*fields).is_plain = kind == TrackKind::Plain;
            (*fields).quick_depth = if clock::uses_counter() { MAX_DEPTH } else { 0 };
            (&raw mut (*fields).polls).write(Polls::default());
            (&raw mut (*fields).tallies).write(Tallies::default());
            (&raw mut (*fields).sources).write(Default::default());
            Some(thread.assume_init())
        }
    }

    /// Goes on in a new stream of a forked child, inside the same regions. There it is the main
    /// thread, and no worker.
    pub(super) fn move_to_new_stream(&mut self, kind: TrackKind) -> Option<()> {
        let open = open_regions(&self.stack, self.depth);
        self.stream = Stream::open(stream_type(kind), clock::now(), open)?;
        (self.is_worker, self.call_since, self.polls, self.tallies) = Default::default();
        self.is_plain = kind == TrackKind::Plain;
        self.sources.reset_in_child();
        Some(())
    }

    /// Gets ready for an event that is not the C library's.
    pub(super) fn unpark(&mut self) {
        self.end_call(clock::now());
        if std::mem::take(&mut self.is_plain) {
            shielded(|| {
                definitions::define(Track { stream: self.stream.id(), kind: TrackKind::Thread });
                Sources::on_thread_start(self);
            });
        }
    }

    /// Whether what it calls now is a library's doing.
    #[inline(always)]
    pub fn is_in_library(&self) -> bool {
        match self.stack.get(self.depth.wrapping_sub(1)) {
            Some(entry) => {
                self.deferred().0 != 0 || definitions::is_librarys(RegionId(entry & !RUNTIME))
            }
            None => self.is_worker || self.depth > 0,
        }
    }

    /// Makes room for the events of a call of the C library.
    #[inline(always)]
    pub fn prepare_call(&mut self) {
        if self.call_since != 0 {
            self.end_call(clock::now());
        }
        self.reserve();
    }

    /// Opens a call of the C library, after `prepare_call`.
    pub fn begin_call(&mut self, ticks: u64, region: RegionId) {
        self.before_region_change();
        self.stream.put(ticks.max(self.stream.last()), Event::Enter { region });
        self.call_since = ticks;
    }

    #[inline(always)]
    pub fn is_in_call_since(&self, ticks: u64) -> bool {
        self.call_since == ticks
    }

    /// Closes the call of the C library, if one is open.
    pub fn end_call(&mut self, ticks: u64) {
        if std::mem::take(&mut self.call_since) != 0 {
            self.before_region_change();
            self.stream.put(ticks.max(self.stream.last()), Event::Leave);
        }
    }

    /// Records that the thread belongs to a runtime's pool, and so is idle outside its regions.
    #[inline(always)]
    pub fn mark_as_worker(&mut self) {
        #[cold]
        #[inline(never)]
        extern "C" fn define(stream: u32) {
            shielded(|| definitions::define(Track { stream, kind: TrackKind::Worker }));
        }
        if !self.is_worker {
            self.is_worker = true;
            define(self.stream.id());
        }
    }

    /// Sends all events by the general path.
    pub fn disable_quick_path(&mut self) {
        self.quick_depth = 0;
    }

    #[inline(always)]
    pub fn before_region_change(&mut self) {
        self.sources.before_region_change(&mut self.stream);
    }

    /// Makes room for another `EVENTS_PER_CHECK` events. Loops call this each time round.
    #[inline(always)]
    pub fn reserve(&mut self) {
        if self.stream.room().is_none() {
            self.make_room();
        }
    }

    #[cold]
    #[inline(never)]
    extern "C" fn make_room(&mut self) {
        self.leave_deferred(None);
        self.across_gaps(|this| this.stream.make_room(open_regions(&this.stack, this.depth)));
    }

    /// Makes a change that may end a gap.
    fn across_gaps(&mut self, change: impl FnOnce(&mut Self)) {
        shielded(|| {
            let was_in_gap = self.stream.is_in_gap();
            change(self);
            if was_in_gap && !self.stream.is_in_gap() {
                self.sources.after_gap();
            }
        });
    }

    /// Writes out what the thread has recorded so far.
    pub fn flush(&mut self) {
        shielded(|| self.stream.flush(open_regions(&self.stack, self.depth)));
    }

    /// With `--profile-only`, keeps the totals so far apart from later ones.
    pub fn end_totals(&mut self) {
        shielded(|| self.stream.end_totals(open_regions(&self.stack, self.depth)));
    }

    /// Stops or resumes recording on this thread alone.
    pub fn set_off(&mut self, is_off: bool) {
        self.before_region_change();
        self.across_gaps(|this| this.stream.set_off(is_off, open_regions(&this.stack, this.depth)));
    }

    /// Appends an event, stamped now if it is a timed one. Not for `Enter`, `Resume` or `Leave`.
    #[inline(always)]
    pub fn put(&mut self, event: Event) {
        self.stream.put(if event.is_timed() { clock::now() } else { 0 }, event);
    }

    /// Opens a runtime's region now.
    #[inline(always)]
    pub fn enter(&mut self, region: RegionId) {
        self.enter_at(clock::now(), region);
    }

    /// As `enter`. Returns the time, unless recording is paused.
    #[inline]
    pub fn enter_noting(&mut self, region: RegionId) -> Option<u64> {
        let now = clock::now();
        self.enter_at(now, region);
        (!self.stream.is_in_gap()).then_some(now)
    }

    #[inline(always)]
    pub fn enter_at(&mut self, ticks: u64, region: RegionId) {
        self.push(ticks, region.0 | RUNTIME, Event::Enter { region });
    }

    /// Opens a runtime's region without counting a call.
    #[inline(always)]
    pub fn resume_at(&mut self, ticks: u64, region: RegionId) {
        self.push(ticks, region.0 | RUNTIME, Event::Resume { region });
    }

    #[inline(always)]
    fn push(&mut self, ticks: u64, entry: u32, event: Event) {
        self.before_region_change();
        match self.stack.get_mut(self.depth) {
            Some(top) => {
                *top = entry;
                self.stream.put(ticks, event);
            }
            None => note_too_deep(self.depth),
        }
        self.depth += 1;
    }

    /// Closes the innermost of the runtimes' regions now, and any of the program's inside it.
    #[inline(always)]
    pub fn leave(&mut self) {
        self.leave_at(clock::now());
    }

    #[inline(always)]
    pub fn leave_at(&mut self, ticks: u64) {
        self.before_region_change();
        let top = self.depth.wrapping_sub(1);
        if self.stack.get(top).is_some_and(|entry| entry & RUNTIME != 0) {
            self.depth = top;
            self.stream.put(ticks, Event::Leave);
        } else {
            self.leave_through_user_regions(ticks);
        }
    }

    #[cold]
    #[inline(never)]
    extern "C" fn leave_through_user_regions(&mut self, ticks: u64) {
        match self.stack.get(..self.depth) {
            Some(open) => {
                if let Some(index) = open.iter().rposition(|entry| entry & RUNTIME != 0) {
                    self.close_down_to(index, ticks);
                }
            }
            None => self.depth -= 1,
        }
    }

    /// Opens one of the program's own regions.
    pub fn enter_user(&mut self, region: RegionId) {
        self.enter_user_at(clock::now(), region);
    }

    #[inline]
    pub fn enter_user_at(&mut self, ticks: u64, region: RegionId) {
        self.push(ticks, region.0 & !RUNTIME, Event::Enter { region });
    }

    /// Closes one of the program's own regions if it is open. Those inside it go on.
    #[inline]
    pub fn leave_beneath(&mut self, ticks: u64, region: RegionId) {
        self.before_region_change();
        let end = self.depth;
        if end > MAX_DEPTH {
            self.depth -= 1;
        } else if let Some(index) = self.find_user(region) {
            while self.pop_down_to(index).is_some() {
                self.stream.put(ticks, Event::Leave);
            }
            for at in index + 1..end {
                self.reserve();
                let entry = self.stack.get(at).copied().unwrap_or_default();
                self.push(ticks, entry, Event::Resume { region: RegionId(entry) });
            }
        }
    }

    /// Closes one of the program's own regions, and survives its being the wrong one.
    pub fn leave_user(&mut self, region: RegionId) {
        self.before_region_change();
        match self.find_user(region) {
            _ if self.depth > MAX_DEPTH => self.depth -= 1,
            Some(index) => self.close_down_to(index, clock::now()),
            None => self.put(Event::Misuse { what: Misuse::NotOpen, region }),
        }
    }

    /// Where one of the program's own regions is on the stack, unless a runtime's is inside it.
    #[inline]
    fn find_user(&self, region: RegionId) -> Option<usize> {
        let open = self.stack.get(..self.depth)?;
        let index = open.iter().rposition(|&entry| entry == region.0 || entry & RUNTIME != 0)?;
        (open.get(index)? & RUNTIME == 0).then_some(index)
    }

    /// Whether one of the program's own regions is open, but has a runtime's inside it.
    pub fn is_beneath_runtime(&self, region: RegionId) -> bool {
        self.find_user(region).is_none()
            && self.stack.get(..self.depth).is_some_and(|open| open.contains(&region.0))
    }

    /// Closes the region at `index` of the stack, and those that were left open inside it.
    fn close_down_to(&mut self, index: usize, ticks: u64) {
        while let Some(region) = self.pop_down_to(index) {
            if self.depth > index {
                self.stream.put(ticks, Event::Misuse { what: Misuse::NotClosed, region });
            }
            self.stream.put(ticks, Event::Leave);
        }
    }

    /// Makes room to close the innermost region and takes it off the stack, unless it is below `index`.
    #[inline]
    fn pop_down_to(&mut self, index: usize) -> Option<RegionId> {
        // This comes first, as it may close every region: see `defer_leaving`.
        self.reserve();
        self.depth = self.depth.checked_sub(1).filter(|&top| top >= index)?;
        self.stack.get(self.depth).copied().map(RegionId)
    }

    /// Says that every region that is open when `ticket` is announced ends then.
    #[inline(always)]
    pub fn defer_leaving(&mut self, ticket: Ticket) {
        self.stream.ticket().store(ticket.0, Ordering::Relaxed);
    }

    /// The ticket of `defer_leaving`.
    #[inline(always)]
    pub fn deferred(&self) -> Ticket {
        Ticket(self.stream.ticket().load(Ordering::Relaxed))
    }

    /// Closes the regions of `defer_leaving` at the announced time, or failing that at `otherwise`.
    #[inline(always)]
    pub fn leave_deferred(&mut self, otherwise: Option<u64>) {
        let ticket = self.deferred();
        if let Some(ticks) = ticket.time().or(otherwise).filter(|_| ticket.0 != 0) {
            self.defer_leaving(Ticket(0));
            let ticks = ticks.max(self.stream.last());
            for _ in 0..std::mem::take(&mut self.depth).min(MAX_DEPTH) {
                self.stream.put(ticks, Event::Leave);
            }
        }
    }

    /// Counts a call without timing it.
    #[inline(always)]
    pub fn tally(&mut self, region: RegionId) {
        self.tallies.add(&mut self.stream, region);
    }

    /// Records a call that found nothing. `describe` adds what it looked for, the first time round
    /// the loop; `subject` tells apart the things that one site looks for.
    #[inline(always)]
    pub fn poll(
        &mut self,
        region: RegionId,
        subject: u64,
        (start, end): (u64, u64),
        describe: impl FnOnce(&mut Self),
    ) {
        self.polls.end_loop_unless(Sources::own_stream_position());
        if self.polls.add(&mut self.stream, region, subject, start, end) {
            describe(self);
            self.polls.extend_loop(&self.stream);
        }
    }
}

fn open_regions(stack: &[u32], depth: usize) -> impl Iterator<Item = RegionId> {
    stack.iter().take(depth).map(|entry| RegionId(entry & !RUNTIME))
}

#[cold]
#[inline(never)]
pub extern "C" fn note_too_deep(depth: usize) {
    if depth == MAX_DEPTH {
        shielded(|| {
            let text = format!(
                "Regions nested deeper than {MAX_DEPTH} were left out. \
                 Check that each region that is entered is also left."
            );
            definitions::note(Severity::Loss, &text);
        });
    }
}
