//! `--profile-only`: a full chunk is added to its stream's totals, where it would be written out.
//! The event path is as ever.
//!
//! The totals are themselves a chunk in the live file, so they survive a kill as events do. Two
//! slots take turns to hold them, and one of the two is always whole.

mod emit;
mod fold;
mod table;

use std::io;

use weft_format::chunk::{Header, LAST, MAX_PAYLOAD, TOTALS, TRIMMED};

use self::fold::Folder;
use self::table::Table;
use super::slots::{Slot, Slots};

/// One stream's totals. All but `new` is safe in a signal handler.
pub struct Totals {
    folder: Folder,
    /// The first holds the totals, if there are any.
    slots: [&'static Slot; 2],
    header: Option<Header>,
}

impl Totals {
    pub fn new(slots: &Slots) -> io::Result<Self> {
        let folder = Folder::new(Table::new()?);
        Ok(Self { folder, slots: [slots.add()?, slots.add()?], header: None })
    }

    /// Adds the stream's next chunk, and returns the new totals.
    pub fn add(&mut self, chunk: Header, events: &[u8]) -> (Header, &'static [u8]) {
        let [current, spare] = self.slots;
        let first = self.header.unwrap_or(Header { flags: 0, ..chunk });
        self.folder.begin(first.start);
        if self.header.is_some() {
            self.folder.take_chunk(first.start, current.committed_events());
        }
        self.folder.take_chunk(chunk.start, events);
        let end = self.folder.finish((chunk.flags & LAST != 0).then_some(chunk.end));

        spare.clear();
        // SAFETY: the slot is this value's alone, and no chunk that it held is in use any more.
        let room = unsafe { std::slice::from_raw_parts_mut(spare.events(), MAX_PAYLOAD) };
        let (length, is_whole) = emit::emit(&mut self.folder, room);
        let flags = first.flags | chunk.flags & LAST | TOTALS | if is_whole { 0 } else { TRIMMED };
        let header = Header { flags, end, length: length as u32, ..first };
        spare.hold(header);
        (self.slots, self.header) = ([spare, current], Some(header));
        (header, spare.committed_events())
    }

    /// The totals so far, if there are any.
    pub fn current(&self) -> Option<(Header, &'static [u8])> {
        Some((self.header?, self.slots[0].committed_events()))
    }

    /// Starts from nothing, now that the totals are in the events file.
    pub fn start_over(&mut self) {
        self.slots.iter().for_each(|slot| slot.clear());
        self.header = None;
    }
}
