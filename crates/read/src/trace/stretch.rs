//! Narrows a trace to a stretch from the middle of the run, for when all of it would take too long.

use std::ops::Range;

use weft_format::chunk::Header;

use crate::shared::amend;
use crate::{Stream, Trace};

impl Stream {
    /// The chunks that say what it did during a time. Each chunk lasts until the next begins.
    fn chunks_for(&self, time: &Range<u64>) -> Range<usize> {
        let before = |moment| self.chunks.partition_point(|it| self.time(it.header.start) < moment);
        if self.end < time.start {
            0..0
        } else {
            before(time.start).saturating_sub(1)..before(time.end)
        }
    }

    /// The size of the events that a time needs. Those of ovni can only be read from the start.
    pub fn bytes_for(&self, time: &Range<u64>) -> u64 {
        let chunks = self.chunks[self.chunks_for(time)].iter();
        chunks.map(|chunk| u64::from(chunk.header.length)).sum::<u64>()
            + self.ovni.as_ref().map_or(0, |thread| thread.bytes())
    }
}

impl Trace {
    pub fn bytes_for(&self, time: &Range<u64>) -> u64 {
        let streams = self.processes.iter().flat_map(|process| &process.streams);
        streams.map(|stream| stream.bytes_for(time)).sum()
    }

    /// The longest time around the middle of the run that needs no more than `max_bytes`, or twice
    /// what a single moment needs if that is more.
    pub fn middle(&self, max_bytes: u64) -> Range<u64> {
        let (kept, members) = (self.kept(), || self.processes.iter().filter(|it| it.is_member));
        let start = members().map(|process| process.start).min().unwrap_or(0).max(kept.start);
        let end = members().map(|process| process.end).max().unwrap_or(0).min(kept.end).max(start);
        let around = |half: u64| start.midpoint(end) - half..start.midpoint(end) + half + 1;
        let max_bytes = max_bytes.max(2 * self.bytes_for(&around(0)));
        let (mut fits, mut too_long) = (0, (end - start) / 2);
        while too_long - fits > fits / 64 + 1 {
            let half = fits.midpoint(too_long);
            if self.bytes_for(&around(half)) <= max_bytes { fits = half } else { too_long = half }
        }
        around(fits)
    }

    /// Forgets the events that a time does not need, as if a limit on the size had left no others.
    pub fn narrow_to(&mut self, time: &Range<u64>) {
        for process in &mut self.processes {
            amend(&mut process.bounds, |bounds| bounds.keep_within(time));
            for stream in process.streams.iter_mut().filter(|stream| stream.ovni.is_none()) {
                let (needed, all) = (stream.chunks_for(time), stream.chunks.len());
                let header = |at: usize| stream.chunks[at].header;
                let life = |first: Header, last: Header| {
                    let start =
                        if needed.start > 0 { stream.time(first.start) } else { stream.start };
                    (
                        start,
                        if needed.end < all {
                            stream.time(last.end).max(start)
                        } else {
                            stream.end
                        },
                    )
                };
                if !needed.is_empty() {
                    (stream.start, stream.end) = life(header(needed.start), header(needed.end - 1));
                }
                let needed = stream.chunks.drain(needed).collect();
                stream.set_chunks(needed);
            }
            process.event_bytes = process.streams.iter().map(Stream::bytes).sum();
        }
    }
}
