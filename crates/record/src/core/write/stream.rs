//! One stream's chunk buffer. Only its own thread writes to it.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};

use weft_format::chunk::{AFTER_GAP, Header, LAST, MAX_PAYLOAD};
use weft_format::devices::queue_tid;
use weft_format::event::MAX_EVENT_BYTES;
use weft_format::field::Duration;
use weft_format::{Clock, Event, RegionId, StreamKind, TrackKind, definition};

use super::definitions;
use super::encoder::Encoder;
use crate::Sources;
use crate::core::files::slots::{COMMIT_TO_EVENTS, Slot};
use crate::core::process::{self, Process};
use crate::core::{Source, clock};

/// How many events fit after one check for room.
const EVENTS_PER_CHECK: usize = 12;

/// No event starts past this.
const LAST_START: u32 = (MAX_PAYLOAD - MAX_EVENT_BYTES) as u32;
/// Each of those events may come with the readings of counters, which are at most this long.
const READINGS_BYTES: usize = 16 * weft_counters::MAX_RECORDED;
const FULL: u32 = LAST_START - (EVENTS_PER_CHECK * (MAX_EVENT_BYTES + READINGS_BYTES)) as u32;

/// A stream this long takes the slow path. It is 0 while recording is paused or stopped, so one
/// comparison on the event path covers all three.
static LIMIT: AtomicU32 = AtomicU32::new(FULL);
static STOPPED: AtomicBool = AtomicBool::new(false);
/// When recording was last paused or resumed.
static SWITCHED_AT: AtomicU64 = AtomicU64::new(0);

/// Pauses or resumes recording on all threads. Each notices at its next event.
pub fn set_paused(paused: bool) {
    let limit = if paused || STOPPED.load(Ordering::SeqCst) { 0 } else { FULL };
    if LIMIT.load(Ordering::SeqCst) != limit {
        SWITCHED_AT.store(clock::now(), Ordering::SeqCst);
        LIMIT.store(limit, Ordering::SeqCst);
    }
}

/// Pauses recording for good.
pub fn stop_writing() {
    STOPPED.store(true, Ordering::SeqCst);
    set_paused(true);
}

/// What a stream holds.
pub struct StreamType {
    pub kind: StreamKind,
    /// What it stands for at first, if it is a track of its own.
    pub track: Option<TrackKind>,
    /// `None` for the process's own.
    pub clock: Option<Clock>,
    /// Whether its events can be added up to totals.
    pub has_totals: bool,
}

impl StreamType {
    pub const fn new(kind: StreamKind) -> Self {
        Self { kind, track: None, clock: None, has_totals: true }
    }
}

#[repr(C)]
pub struct Stream {
    events: *mut u8,
    /// The offset after the last event. It lies in the slot's header, so storing it commits them.
    length: *const AtomicU32,
    /// The time of the last timed event.
    last: u64,
    /// Changes whenever earlier bytes stop being part of the current chunk.
    generation: u32,
    /// In a gap, events go past `FULL` and are never committed. Sources then need not know of gaps,
    /// and their counts stay right.
    in_gap: bool,
    /// Whether the program has turned this thread's recording off, and when that last changed.
    is_off: bool,
    switched_at: u64,
    /// Whether `slot` is scratch space, as the stream can keep no more.
    is_discarding: bool,
    /// Whether its events are written some time after they happened.
    lags: bool,
    header: Header,
    slot: &'static Slot,
    process: &'static Process,
}

/// An offset in a stream that was below the limit. The stream is then in no gap, so `commit` is
/// its slot's.
pub struct Room {
    commit: *const AtomicU32,
    offset: usize,
}

impl Room {
    #[inline(always)]
    fn commit(&self) -> &AtomicU32 {
        // SAFETY: it points into a slot, and those are never unmapped.
        unsafe { &*self.commit }
    }

    /// Appends as one the events that `write` encodes, and returns the rest of the room.
    #[inline(always)]
    pub fn put<const LONG: bool>(self, write: impl FnOnce(&mut Encoder<LONG>)) -> Self {
        let events = self.commit.cast::<u8>().cast_mut().wrapping_add(COMMIT_TO_EVENTS);
        // SAFETY: no caller writes more than four events into one room.
        let mut sink = unsafe { Encoder::new(events, self.offset) };
        write(&mut sink);
        self.commit().store(sink.offset() as u32, Ordering::Release);
        Self { offset: sink.offset(), ..self }
    }

    #[inline(always)]
    pub fn offset(&self) -> usize {
        self.offset
    }
}

/// All that it takes to add to a stream that pausing does not touch, which so is never in a gap.
pub struct AppendPoint {
    pub commit: *const AtomicU32,
    pub offset: usize,
    /// The time of the last event.
    pub last: u64,
}

impl AppendPoint {
    /// As `Stream::room`. `Stream::next_chunk` makes room.
    ///
    /// # Safety
    /// This is the present append point of one of the calling thread's streams.
    #[inline(always)]
    pub unsafe fn room(&self) -> Option<Room> {
        let Self { commit, offset, .. } = *self;
        (offset < FULL as usize).then_some(Room { commit, offset })
    }
}

impl Stream {
    /// Starts a stream for the calling thread, inside the regions `open`. It began at `start`, or
    /// for a main thread with its process. A slow path.
    pub fn open(
        StreamType { kind, track, clock, has_totals }: StreamType,
        start: u64,
        open: impl Iterator<Item = RegionId>,
    ) -> Option<Self> {
        let process = process::start_writable()?;
        let slot = process.slots.take().inspect_err(|error| process.fail(error)).ok()?;
        slot.has_totals.store(has_totals, Ordering::Relaxed);
        let id = process.next_stream.fetch_add(1, Ordering::Relaxed);
        let lags = track == Some(TrackKind::DeviceQueue);
        let tid = if lags { queue_tid(id) } else { weft_counters::kernel::thread_id() as u32 };
        let mut stream = Self {
            events: slot.events(),
            length: &slot.gap_length,
            last: if tid == process.pid { process.start } else { start.max(process.start) },
            generation: 0,
            in_gap: false,
            is_off: false,
            switched_at: 0,
            is_discarding: false,
            lags,
            header: Header { stream: id, ..Header::default() },
            slot,
            process,
        };
        stream.begin_chunk(0, open);
        // If the process is not exiting yet, it will see this slot when it does.
        if process.is_closed() {
            return None;
        }
        let clock = clock.unwrap_or_else(clock::kind);
        let described = definition::Stream { id, kind, clock, tid }.into();
        let track = track.map(|kind| definition::Track { stream: id, kind }.into());
        definitions::define_all([described].into_iter().chain(track));
        Some(stream)
    }

    /// A place for the next `EVENTS_PER_CHECK` events, unless `make_room` must come first.
    #[inline(always)]
    pub fn room(&self) -> Option<Room> {
        let (limit, commit, length) = (LIMIT.load(Ordering::Relaxed), self.length, self.length());
        (length < limit).then_some(Room { commit, offset: length as usize })
    }

    pub fn append_point(&self) -> AppendPoint {
        AppendPoint { commit: self.length, offset: self.length() as usize, last: self.last }
    }

    /// Takes note of the events that were added at its append point, of which the last had this time.
    pub fn catch_up(&mut self, last: u64) {
        self.last = last;
    }

    /// Whether `next_chunk` must come before more events, in a stream that pausing does not touch.
    pub fn is_full(&self) -> bool {
        self.length() >= FULL
    }

    /// Writes out the chunk of a stream that is in no region, and whose time is not the present.
    pub fn next_chunk(&mut self) {
        if !self.is_discarding && !self.write_chunk(0) {
            // The chunk stays in its slot. Without room elsewhere, every event would come here.
            let Ok(scratch) = Slot::scratch() else { return };
            (self.slot, self.events, self.is_discarding) = (scratch, scratch.events(), true);
        }
        self.begin_chunk(0, std::iter::empty());
    }

    pub fn id(&self) -> u32 {
        self.header.stream
    }

    pub fn is_in_gap(&self) -> bool {
        self.in_gap
    }

    pub fn is_off(&self) -> bool {
        self.is_off
    }

    /// Begins or ends a gap in this stream alone.
    pub fn set_off(&mut self, is_off: bool, open: impl Iterator<Item = RegionId>) {
        if std::mem::replace(&mut self.is_off, is_off) != is_off {
            self.switched_at = clock::now();
            self.make_room(open);
        }
    }

    /// Appends an event and makes it part of the trace. `ticks` counts only if it is timed.
    #[inline(always)]
    pub fn put(&mut self, ticks: u64, event: Event) {
        let offset = self.length();
        if offset <= LAST_START {
            let delta = if event.is_timed() { self.step_to(ticks) } else { 0 };
            // SAFETY: any one event fits there.
            let mut sink = unsafe { Encoder::<false>::new(self.events, offset as usize) };
            event.put(delta, &mut sink);
            self.length_word().store(sink.offset() as u32, Ordering::Release);
        }
    }

    /// Appends as one the events that `write` encodes, given the time step of the one of them that
    /// is timed.
    #[inline(always)]
    pub fn put_in(&mut self, room: Room, ticks: u64, write: impl FnOnce(u64, &mut Encoder<false>)) {
        room.put(
            #[inline(always)]
            |sink| write(self.step_to(ticks), sink),
        );
    }

    #[inline(always)]
    fn step_to(&mut self, ticks: u64) -> u64 {
        ticks.wrapping_sub(std::mem::replace(&mut self.last, ticks))
    }

    #[inline(always)]
    fn length_word(&self) -> &AtomicU32 {
        // SAFETY: it points into a slot or its mapping, which are never freed.
        unsafe { &*self.length }
    }

    /// The ticket at which all open regions end, or 0. The process's exit reads it too.
    #[inline(always)]
    pub(in crate::core) fn ticket(&self) -> &AtomicU64 {
        &self.slot.ticket
    }

    /// Has the process's exit add the calling thread's processor time, if the stream is still open.
    pub fn end_with_cpu_time(&self) {
        let mut clock = 0;
        // SAFETY: `clock` is valid to write.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
        self.slot.cpu_clock.store(clock, Ordering::Relaxed);
    }

    /// The time of the last timed event.
    #[inline(always)]
    pub fn last(&self) -> u64 {
        self.last
    }

    /// Tells chunks apart: what was declared or folded under another generation must be again.
    #[inline(always)]
    pub fn generation(&self) -> u32 {
        self.generation
    }

    /// The offset after the last event.
    #[inline(always)]
    pub fn length(&self) -> u32 {
        self.length_word().load(Ordering::Relaxed)
    }

    /// Reads and replaces a four-byte field of an event that is already written.
    #[inline(always)]
    pub fn update(&mut self, offset: u32, change: impl FnOnce(u32) -> u32) {
        if offset as usize <= MAX_PAYLOAD - 4 {
            let field = self.events.wrapping_add(offset as usize).cast::<u32>();
            // SAFETY: the four bytes are inside the slot, which only this thread writes.
            unsafe { field.write_unaligned(change(u32::from_le(field.read_unaligned())).to_le()) };
        }
    }

    /// Writes out a full chunk, or goes into or out of a gap. `open` are the open regions.
    /// A slow path, but safe in a signal handler.
    pub fn make_room(&mut self, open: impl Iterator<Item = RegionId>) {
        let paused = self.is_off || LIMIT.load(Ordering::SeqCst) == 0 || self.process.is_closed();
        let switched_at = SWITCHED_AT.load(Ordering::SeqCst).max(self.switched_at);
        match (self.in_gap, paused) {
            (false, false) => self.flush(open),
            (false, true) => {
                self.put(self.last.max(switched_at), Event::Gap);
                self.in_gap = true;
            }
            (true, false) if self.write_chunk(0) => {
                self.last = self.last.max(switched_at);
                self.begin_chunk(AFTER_GAP, open);
            }
            (true, _) => {}
        }
        if self.in_gap {
            // The chunk stays in its slot, so the scratch space must lie past its last event.
            self.length = &self.slot.gap_length;
            let scratch = FULL.max(self.slot.committed().load(Ordering::Relaxed));
            self.length_word().store(scratch, Ordering::Relaxed);
            self.generation = self.generation.wrapping_add(1);
        }
    }

    /// Writes out the chunk now, full or not.
    pub fn flush(&mut self, open: impl Iterator<Item = RegionId>) {
        let began = clock::now();
        Sources::on_flush();
        if !self.in_gap && self.write_chunk(0) {
            self.begin_chunk(0, open);
            let now = clock::now();
            self.put(now, Event::Flush { duration: Duration(now.saturating_sub(began)) });
        } else if !self.in_gap {
            self.put(began, Event::Gap);
            self.in_gap = true;
            self.make_room(open);
        }
    }

    /// If the process keeps totals, keeps those so far apart from later ones.
    pub fn end_totals(&mut self, open: impl Iterator<Item = RegionId>) {
        if self.process.keeps_totals() && !self.in_gap && self.save(0, true) {
            self.begin_chunk(0, open);
        }
    }

    /// Ends the stream and frees its slot for another.
    pub fn close(mut self) {
        if !self.is_discarding && self.write_chunk(LAST) {
            self.slot.give_back();
        }
    }

    fn write_chunk(&mut self, flags: u32) -> bool {
        self.save(flags, false)
    }

    fn save(&mut self, flags: u32, ends_totals: bool) -> bool {
        let end = if self.lags { self.last } else { clock::now().max(self.last) };
        let header = Header { flags: self.header.flags | flags, end, ..self.header };
        let Some(next) = self.process.save(self.slot, header, ends_totals) else { return false };
        (self.header.sequence, self.last) = (next.sequence, self.last.max(next.start));
        true
    }

    fn begin_chunk(&mut self, flags: u32, open: impl Iterator<Item = RegionId>) {
        self.header = Header { flags, start: self.last, ..self.header };
        self.slot.begin(self.header);
        (self.length, self.in_gap) = (self.slot.commit_pointer(), false);
        self.generation = self.generation.wrapping_add(1);
        open.for_each(|region| self.put(0, Event::Open { region }));
    }
}
