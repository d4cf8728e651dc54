//! Takes chunks out of their slots: when they are full, and when the process exits. All here is
//! safe in a signal handler, unless a write fails.

use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering;

use weft_format::chunk::{Header, LAST, MAX_PAYLOAD, TOTALS};
use weft_format::definition::Full;
use weft_format::{Event, Keep};

use super::deferred::{self, Ticket};
use super::lock::Lock;
use super::process::Process;
use super::slots::Slot;
use super::{clock, settings, signals, stream};

/// What a stream goes on with, once its chunk is saved.
pub struct Next {
    pub sequence: u64,
    /// It must start no earlier than this.
    pub start: u64,
}

impl Process {
    /// For the slot's own thread. `ends_totals` has totals go to the events file, and start over.
    pub(super) fn save(&self, slot: &Slot, header: Header, ends_totals: bool) -> Option<Next> {
        // A handler might jump out with a lock held, or fork and have its child write this too.
        signals::held_back(|| {
            let Some(totals) = slot.totals.get() else {
                self.append_chunk(header, slot.committed_events())?;
                return Some(Next { sequence: header.sequence + 1, start: 0 });
            };
            let mut totals = totals.lock().filter(|_| !self.is_closed())?;
            let (sum, events) = totals.add(header, slot.committed_events());
            slot.clear();
            // If this fails, the totals stay in the live file.
            if (ends_totals || header.flags & LAST != 0) && self.append_chunk(sum, events).is_some()
            {
                totals.start_over();
            }
            self.anchor_if_due();
            Some(Next { sequence: sum.sequence + 1, start: sum.end })
        })
    }

    fn append_chunk(&self, header: Header, events: &[u8]) -> Option<()> {
        if self.is_closed() || self.is_full() {
            return None;
        }
        let others = self.definitions.size() + self.slots.file.size();
        let written = self.events.append((header, events), others, || self.note_limit());
        self.anchor_if_due();
        written.inspect_err(|error| self.fail(error)).ok()?.then_some(())
    }

    /// Whether it keeps only its start, and has no room for more.
    pub(super) fn is_full(&self) -> bool {
        self.met_limit.load(Ordering::SeqCst) && settings::get().keep == Keep::Start
    }

    fn note_limit(&self) {
        if !self.met_limit.swap(true, Ordering::SeqCst) {
            self.append_small(Full { ticks: clock::now() }.into());
        }
        if self.is_full() {
            stream::stop_writing();
        }
    }

    /// Saves a slot as its stream's last chunk. Its thread may still be running.
    pub(super) fn save_at_exit(&self, slot: &Slot) -> io::Result<()> {
        static COPY: Lock<[u8; MAX_PAYLOAD]> = Lock::new([0; MAX_PAYLOAD]);
        let mut copy = COPY.lock().ok_or(ErrorKind::Deadlock)?;
        let mut totals = slot.totals.get().and_then(Lock::lock);
        let chunk = copy_as_last(slot, &mut copy);
        let chunk = match (&mut totals, chunk) {
            (Some(totals), Some((header, events))) => Some(totals.add(header, events)),
            (Some(totals), None) => totals.current(),
            (None, chunk) => chunk,
        };
        chunk.map_or(Ok(()), |(header, events)| {
            self.events.append_at_exit(Header { flags: header.flags | LAST, ..header }, events)
        })
    }
}

fn copy_as_last<'a>(slot: &Slot, copy: &'a mut [u8; MAX_PAYLOAD]) -> Option<(Header, &'a [u8])> {
    loop {
        let header = slot.header().filter(|header| header.flags & TOTALS == 0)?;
        let mut length = header.length as usize;
        for (offset, byte) in copy[..length].iter_mut().enumerate() {
            // SAFETY: the offset is inside the slot. Its owner may be raising a folded count, and
            // either value will do.
            *byte = unsafe { slot.events().add(offset).read_volatile() };
        }
        let is_same = |now: Header| (now.stream, now.sequence) == (header.stream, header.sequence);
        if slot.header().is_some_and(is_same) {
            if let Some(ticks) = Ticket(slot.ticket.load(Ordering::Relaxed)).time() {
                length = deferred::close_chunk(copy, length, header.start, ticks);
            }
            if let Some(ns) = slot.cpu_ns() {
                length = deferred::extend_chunk(copy, length, header.start, Event::CpuTime { ns });
            }
            let header = Header { flags: header.flags | LAST, end: clock::now(), ..header };
            return Some((header, &copy[..length]));
        }
    }
}
