//! Polls and untimed calls, which may come by the billion.
//!
//! **Problem.** An event for each would fill the disk, and a count in private memory would be lost
//! to SIGKILL.
//!
//! **Method.** The first call writes an event with fields of fixed width. Later ones raise those
//! fields in place, in the mapped chunk. Any other event, or a pause, ends a polling loop.
//!
//! **Invariant.** An offset is used only in the stream's generation in which it was written.

use weft_format::field::{FixedCount, FixedDuration};
use weft_format::{Event, RegionId};

use super::stream::Stream;
use crate::core::clock;

/// Polls further apart than this fraction of a second have work between them, and are not one loop.
const MAX_PAUSE_DIVISOR: u64 = 50_000;
const POLLS_PER_LOOP: usize = 2 * weft_format::MAX_ALTERNATIVES;
const TALLIES: usize = 128;

/// The polls of the current loop, which are the last events of the stream.
#[derive(Default)]
pub struct Polls {
    records: [PollRecord; POLLS_PER_LOOP],
    count: usize,
    /// The stream's generation and length after the last record.
    stream_end: (u32, u32),
    last_return: u64,
    other_progress: u32,
}

#[derive(Clone, Copy, Default)]
struct PollRecord {
    region: RegionId,
    subject: u64,
    start: u64,
    /// Where its `calls`, `inside` and `span` are.
    offset: u32,
}

impl Polls {
    /// Events in another of the thread's streams end a loop too, as a change of `progress` shows.
    #[inline]
    pub fn end_loop_unless(&mut self, progress: u32) {
        if std::mem::replace(&mut self.other_progress, progress) != progress {
            self.count = 0;
        }
    }

    /// Counts a call that found nothing. `subject` tells apart polls from one site. If this returns
    /// true the record is new: add what it polls for, then call `extend_loop`.
    #[inline]
    pub fn add(
        &mut self,
        stream: &mut Stream,
        region: RegionId,
        subject: u64,
        start: u64,
        end: u64,
    ) -> bool {
        let fits = |record: &PollRecord| end.saturating_sub(record.start) <= u32::MAX.into();
        let unbroken = self.stream_end == (stream.generation(), stream.length())
            && start.saturating_sub(self.last_return)
                < clock::ticks_per_second() / MAX_PAUSE_DIVISOR
            && fits(&self.records[0]);
        if !unbroken {
            self.count = 0;
        }
        self.last_return = end;
        let inside = end.saturating_sub(start).min(u32::MAX.into());
        let records = self.records.get(..self.count).unwrap_or_default();
        let full = records.len() == POLLS_PER_LOOP;
        if let Some(record) =
            records.iter().find(|r| r.region == region && (full || r.subject == subject))
        {
            stream.update(record.offset, |calls| calls.wrapping_add(1));
            stream.update(record.offset + 4, |sum| sum.saturating_add(inside as u32));
            stream.update(record.offset + 8, |_| end.saturating_sub(record.start) as u32);
            return false;
        }
        let (calls, inside) = (FixedCount(1), FixedDuration(inside));
        stream.put(start, Event::Poll { region, calls, inside, span: inside });
        let index = self.count % POLLS_PER_LOOP;
        self.records[index] =
            PollRecord { region, subject, start, offset: stream.length().wrapping_sub(12) };
        self.count = index + 1;
        // Describing the poll may start a new chunk, and the record is then out of reach.
        self.stream_end.0 = stream.generation();
        true
    }

    #[inline]
    pub fn extend_loop(&mut self, stream: &Stream) {
        self.stream_end.1 = stream.length();
    }
}

/// Where the current chunk counts each untimed function.
pub struct Tallies([Tally; TALLIES]);

#[derive(Clone, Copy, Default)]
struct Tally {
    region: RegionId,
    generation: u32,
    offset: u32,
    calls: u32,
}

impl Default for Tallies {
    fn default() -> Self {
        Self([Tally::default(); TALLIES])
    }
}

impl Tallies {
    #[inline]
    pub fn add(&mut self, stream: &mut Stream, region: RegionId) {
        let tally = &mut self.0[region.0 as usize % TALLIES];
        if tally.region == region
            && tally.generation == stream.generation()
            && tally.calls < u32::MAX
        {
            tally.calls += 1;
            stream.update(tally.offset, |_| tally.calls);
        } else {
            stream.put(0, Event::Tally { region, calls: FixedCount(1) });
            let offset = stream.length().wrapping_sub(4);
            *tally = Tally { region, generation: stream.generation(), offset, calls: 1 };
        }
    }
}
