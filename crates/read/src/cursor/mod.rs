//! Decodes one stream into well-nested events in order of time.

mod calls;
mod shortcuts;
mod weave;

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use weft_format::chunk::{AFTER_GAP, TOTALS};
use weft_format::field::Translate;
use weft_format::{CommId, CounterId, Event, LabelId, MAX_DEPTH, RegionId, Severity};

use self::calls::Room;
pub use self::calls::{Completion, Details, WholeCall};
use self::weave::Weaver;
use crate::channels::{Channel, Channels, Peer};
use crate::clock::TimeMap;
use crate::index::Chunk;
use crate::{ClockCorrection, Piece, Process, ProcessState, Stream, Trace};

/// The events of a stream, each with its time in nanoseconds since the trace began.
///
/// Time never decreases, and an untimed event has the time of the one before it. Every `Enter` and
/// `Resume` gets its `Leave`: before a `Gap`, and at the end. `Open` and `Channel` are hidden, and
/// `Calls` come as one call that lasts as long as all of them.
pub struct Cursor<'a> {
    trace: &'a Trace,
    process: &'a Process,
    stream: &'a Stream,
    chunks: std::slice::Iter<'a, Chunk>,
    /// The first of the chunks that are left out, for which a gap stands.
    hidden: Option<&'a Chunk>,
    ids: Ids<'a>,
    bytes: Vec<u8>,
    position: usize,
    /// `bytes.len()`, or 0 while `pending` has events, so that the fast path makes one test.
    fast_until: usize,
    pending: VecDeque<(u64, Event)>,
    ticks: u64,
    correction: &'a ClockCorrection,
    piece: Piece,
    now: u64,
    /// Where the latest polling loop ended.
    polled_until: u64,
    open: Vec<RegionId>,
    /// Enters past the depth limit, which are dropped with their leaves.
    too_deep: usize,
    channels: Channels,
    room: Room,
    next_sequence: u64,
    /// Whether `open` holds the thread's regions as the next chunk begins.
    contiguous: bool,
    /// Whether the current chunk's `Open` events are news.
    reopening: bool,
    still_open: Option<Vec<RegionId>>,
    inherited: Vec<RegionId>,
    /// For a thread with ovni events, the source of all its events, in place of `chunks`.
    weaver: Option<Box<Weaver<'a>>>,
}

struct Ids<'a> {
    process: &'a Process,
    regions: &'a [RegionId],
    other_region: RegionId,
    time: TimeMap,
}

impl Translate for Ids<'_> {
    #[inline(always)]
    fn region(&self, id: RegionId) -> RegionId {
        self.regions.get(id.0 as usize).copied().unwrap_or(self.other_region)
    }

    #[inline]
    fn counter(&self, id: CounterId) -> CounterId {
        let ids = &self.process.files().ids;
        *ids.counters.get(id.0 as usize).unwrap_or(&ids.other_counter)
    }

    fn label(&self, id: LabelId) -> LabelId {
        self.process.files().ids.labels.get(&id).copied().unwrap_or_default()
    }

    #[inline]
    fn comm(&self, id: CommId) -> CommId {
        self.process.files().own_comms.get(id).map(|own| own.comm).unwrap_or_default()
    }

    #[inline]
    fn duration(&self, ticks: u64) -> u64 {
        self.time.duration(ticks)
    }
}

impl Ids<'_> {
    fn peer(&self, trace: &Trace, comm: CommId, peer: i32) -> Peer {
        let Ok(peer) = u32::try_from(peer) else { return Peer::Any };
        trace.peer(self.process, comm, peer).map_or(Peer::Unknown, Peer::Rank)
    }
}

impl Trace {
    pub fn events<'a>(&'a self, process: &'a Process, stream: &'a Stream) -> Cursor<'a> {
        Cursor::new(self, process, stream, 0)
    }

    /// Seeks to the last chunk that begins before `time`. Its open regions come as `Resume`.
    /// A thread with ovni events is read from its start.
    pub fn events_from<'a>(
        &'a self,
        process: &'a Process,
        stream: &'a Stream,
        time: u64,
    ) -> Cursor<'a> {
        Cursor::new(self, process, stream, time)
    }
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(
        trace: &'a Trace,
        process: &'a Process,
        stream: &'a Stream,
        from: u64,
    ) -> Self {
        let Some(thread) = &stream.ovni else {
            return Self::of_chunks(trace, process, stream, from);
        };
        // ovni's stacks are known only from the start.
        let own = || Self::of_chunks(trace, process, stream, 0);
        let weaver = Weaver::new(own(), trace.ovni_events(process, thread), thread, &process.ovni);
        Self { chunks: [].iter(), hidden: None, weaver: Some(Box::new(weaver)), ..own() }
    }

    /// Without ovni's events.
    pub(crate) fn of_chunks(
        trace: &'a Trace,
        process: &'a Process,
        stream: &'a Stream,
        from: u64,
    ) -> Self {
        let starts_later = stream.chunks.partition_point(|c| stream.time(c.header.start) < from);
        let chunks = &stream.chunks[starts_later.saturating_sub(1)..];
        let skipped = chunks.len() < stream.chunks.len();
        Self {
            trace,
            process,
            stream,
            chunks: chunks.iter(),
            hidden: stream.hidden.first(),
            ids: Ids {
                process,
                regions: &process.files().ids.regions,
                other_region: process.files().ids.other_region,
                time: stream.time,
            },
            bytes: Vec::new(),
            position: 0,
            fast_until: 0,
            pending: VecDeque::new(),
            ticks: 0,
            correction: &stream.correction,
            piece: Piece::default(),
            now: 0,
            polled_until: 0,
            open: Vec::new(),
            too_deep: 0,
            channels: Channels::default(),
            room: Room::default(),
            next_sequence: if skipped { chunks[0].header.sequence } else { 0 },
            contiguous: false,
            reopening: false,
            still_open: None,
            inherited: Vec::new(),
            weaver: None,
        }
    }

    /// What the channel ids in the event just returned stand for.
    #[inline]
    pub fn channels(&self) -> &Channels {
        &self.weaver.as_ref().map_or(self, |weaver| &weaver.own).channels
    }

    /// The regions that the thread itself never left, outermost first. `Some` from the moment
    /// that only the cursor's own closing `Leave` events remain.
    pub fn still_open(&self) -> Option<&[RegionId]> {
        self.still_open.as_deref()
    }

    /// How many calls the `Enter` just returned stands for, if they were folded.
    #[inline]
    pub fn folded_calls(&self) -> Option<u64> {
        if let Some(&(_, Event::FileUse { calls, .. })) = self.pending.front() {
            Some(calls)
        } else {
            None
        }
    }

    /// The regions inside which the thread began, as that of a forked child does.
    pub fn inherited(&self) -> &[RegionId] {
        &self.inherited
    }

    /// Follows the event, and gives what to pass on for it.
    #[inline(always)]
    fn follow(&mut self, event: Event) -> Option<Event> {
        match event {
            Event::Leave if self.too_deep > 0 => {
                self.too_deep -= 1;
                return None;
            }
            Event::Enter { .. } | Event::Resume { .. } if self.open.len() == MAX_DEPTH => {
                self.drop_too_deep();
                return None;
            }
            Event::Enter { region } | Event::Resume { region } => self.open.push(region),
            Event::Leave => _ = self.open.pop()?,
            Event::Poll { span, .. } => {
                // Times are compared with a sign.
                let end = self.now.saturating_add(span.0).min(i64::MAX as u64);
                self.polled_until = self.polled_until.max(end);
            }
            Event::Open { region } if self.reopening && self.open.len() < MAX_DEPTH => {
                self.open.push(region);
                self.inherited.extend((self.next_sequence == 1).then_some(region));
                return Some(Event::Resume { region });
            }
            Event::Open { .. } => return None,
            Event::Channel { id, comm, peer, tag, partitioned, epoch, sent, received } => {
                let channel =
                    Channel { comm, peer: self.ids.peer(self.trace, comm, peer), tag, partitioned };
                let missed = self.channels.declare(id, channel, epoch, (sent, received));
                let (sent, received, exact) = missed?;
                return Some(Event::Missed { channel: id, sent, received, exact });
            }
            Event::Calls { region, file, op, calls, bytes, inside } => {
                let (calls, bytes) = (calls.0.into(), bytes.0.into());
                self.unfold(region, Event::FileUse { file, op, calls, bytes }, inside.0);
                return None;
            }
            Event::Gap => {
                self.begin_gap();
                return None;
            }
            _ => self.channels.count_event(&event),
        }
        Some(event)
    }

    #[inline(never)]
    fn unfold(&mut self, region: RegionId, used: Event, inside: u64) {
        let (start, end) = (self.now, self.now.saturating_add(inside).min(i64::MAX as u64));
        self.pending.extend([(start, Event::Enter { region }), (end, used), (end, Event::Leave)]);
        (self.now, self.fast_until) = (end, 0);
    }

    #[cold]
    fn drop_too_deep(&mut self) {
        self.too_deep += 1;
        self.lose(format!("Regions nested deeper than {MAX_DEPTH} were left out."));
    }

    pub(crate) fn lose(&self, text: String) {
        self.trace.problems.add(Severity::Loss, Some(self.process.rank), text);
    }

    fn close_regions(&mut self) {
        self.now = self.now.max(self.polled_until);
        self.pending.extend(self.open.drain(..).map(|_| (self.now, Event::Leave)));
        (self.too_deep, self.fast_until) = (0, 0);
    }

    #[cold]
    fn begin_gap(&mut self) {
        self.close_regions();
        self.pending.push_back((self.now, Event::Gap));
        self.contiguous = false;
        self.channels.note_gap();
    }

    /// Gives up the rest of the current chunk.
    #[cold]
    fn reject_chunk(&mut self, why: &str) {
        let path = &self.process.files().events_path;
        let (file, stream) =
            (path.strip_prefix(&self.trace.path).unwrap_or(path).display(), self.stream.id);
        let chunk = self.next_sequence.wrapping_sub(1);
        let is_moving = self.process.state == ProcessState::Running;
        let was_replaced = is_moving && self.process.bounds.drops_oldest();
        let why = if was_replaced { "was overwritten before it could be read" } else { why };
        self.lose(format!("Chunk {chunk} of stream {stream} in {file} {why}."));
        self.bytes.clear();
        self.begin_gap();
    }

    fn load(&mut self, chunk: &Chunk) {
        let header = chunk.header;
        self.trace.bytes_read.fetch_add(header.length.into(), Relaxed);
        if header.sequence != self.next_sequence || header.flags & AFTER_GAP != 0 {
            self.channels.note_gap();
            // Without its first chunks, a thread would seem to have worked until this one.
            let lacks_start = self.next_sequence == 0;
            if self.contiguous || lacks_start {
                self.now = self.now.max(self.process.start);
                self.begin_gap();
            }
        }
        self.reopening = !std::mem::replace(&mut self.contiguous, true);
        self.next_sequence = header.sequence.wrapping_add(1);
        (self.position, self.ticks) = (0, header.start);
        self.now = self.now.max(self.stream.time(header.start));
        if header.flags & TOTALS != 0 {
            // Totals visit every call path from its root, and have only the last counts of messages.
            self.close_regions();
            self.channels.note_gap();
        }
        if let Err(why) = chunk.read(&self.process.files().events_path, &mut self.bytes) {
            self.reject_chunk(&why);
        }
    }

    /// Makes the fast path usable again, or adds to `pending`. False at the end.
    #[cold]
    fn refill(&mut self) -> bool {
        if self.position < self.bytes.len() {
            self.fast_until = self.bytes.len();
        } else if let Some(chunk) = self.chunks.next() {
            self.fast_until = 0;
            self.load(chunk);
        } else if let Some(totals) = self.hidden.take() {
            self.now = self.now.max(self.stream.time(totals.header.start));
            self.begin_gap();
        } else if let Some(weaver) = &mut self.weaver {
            if !weaver.advance(&mut self.pending) {
                (self.open, self.now) = (weaver.open_regions(), weaver.now());
                self.weaver = None;
            }
        } else if self.still_open.is_none() {
            self.still_open = Some(self.open.clone());
            self.now = self.now.max(self.stream.end);
            self.close_regions();
        } else {
            return false;
        }
        true
    }
}

impl Iterator for Cursor<'_> {
    type Item = (u64, Event);

    #[inline(never)]
    fn next(&mut self) -> Option<(u64, Event)> {
        self.next_inlined()
    }
}

impl Cursor<'_> {
    /// As `next`, for the few loops whose speed is worth a copy of the decoder.
    #[inline(always)]
    pub(crate) fn next_inlined(&mut self) -> Option<(u64, Event)> {
        loop {
            if self.position >= self.fast_until {
                if let Some(event) = self.pending.pop_front() {
                    return Some(event);
                }
                self.refill().then_some(())?;
                continue;
            }
            if let Some(event) = self.take_next(self.bytes[self.position]) {
                return Some((self.now, event));
            }
        }
    }

    /// Takes the event at `position`, which has this opcode. `None` if it is not to be passed on.
    #[inline(always)]
    fn take_next(&mut self, opcode: u8) -> Option<Event> {
        let (mut input, mut ticks) = (&self.bytes[self.position + 1..], self.ticks);
        let Some(event) = Event::take_after(opcode, &mut input, &mut ticks, &self.ids) else {
            self.reject_chunk("has an event that this weft does not know; a newer weft may");
            return None;
        };
        self.position = self.bytes.len() - input.len();
        if std::mem::replace(&mut self.ticks, ticks) != ticks {
            let time = self.correction.apply(self.ids.time.time(ticks), &mut self.piece);
            self.now = time.max(self.now as i64) as u64;
        }
        self.follow(event)
    }
}
