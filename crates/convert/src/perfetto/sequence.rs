//! The packets of one track, which share their names.

use std::io::{self, Write};

use rustc_hash::FxHashMap;
use weft_read::Frame;

use super::proto::{Fields, PACKET, annotation, event, interned, packet, track};

const BUFFER_BYTES: usize = 1 << 15;

/// The name of an argument, and which of that name it is in its event, counting from 1.
pub type Key = (&'static str, u32);

pub struct Track<'a> {
    pub uuid: u64,
    pub parent: Option<u64>,
    pub name: &'a str,
    /// Its place among its siblings.
    pub order: u32,
    /// Makes it a counter's track.
    pub unit: Option<&'a str>,
}

pub struct Sequence<'a> {
    file: &'a mut dyn Write,
    id: u32,
    packets: Fields,
    /// Names that the next packet must define.
    interned: Fields,
    ids: [FxHashMap<String, u64>; 3],
    /// By the address and length of a key's name, and its number, which spares comparing texts.
    key_ids: FxHashMap<(usize, usize, u32), u64>,
    sources: u64,
    /// The fields of the next event.
    pub event: Fields,
}

impl<'a> Sequence<'a> {
    /// Its events go on `track` unless they name another.
    pub fn new(file: &'a mut dyn Write, id: u32, track: &Track) -> Self {
        let (packets, interned, event, ids, key_ids) = Default::default();
        let mut sequence = Self { file, id, packets, interned, ids, key_ids, sources: 0, event };
        sequence.describe(track);
        sequence.packets.nested(PACKET, |p| {
            p.number(packet::SEQUENCE, id.into()).number(packet::FLAGS, packet::STATE_CLEARED);
            p.nested(packet::DEFAULTS, |defaults| {
                defaults.nested(packet::EVENT_DEFAULTS, |d| _ = d.number(event::TRACK, track.uuid));
            });
        });
        sequence
    }

    pub fn describe(&mut self, track: &Track) {
        let describe = |t: &mut Fields| {
            t.number(track::UUID, track.uuid).text(track::NAME, track.name);
            t.number(track::ORDER, track.order.into());
            track.parent.inspect(|&parent| _ = t.number(track::PARENT, parent));
            match track.unit {
                Some("") => t.nested(track::COUNTER, |_| {}),
                Some(unit) => t.nested(track::COUNTER, |c| _ = c.text(track::UNIT_NAME, unit)),
                None => t.number(track::CHILD_ORDERING, track::EXPLICIT),
            };
        };
        self.packets.nested(PACKET, |p| {
            p.number(packet::SEQUENCE, self.id.into()).nested(packet::TRACK, describe);
        });
    }

    /// The id of a text in one of the tables of categories, names and annotation names.
    pub fn intern(&mut self, table: u32, text: &str) -> u64 {
        let ids = &mut self.ids[(table - interned::CATEGORIES) as usize];
        if let Some(&id) = ids.get(text) {
            return id;
        }
        let id = ids.len() as u64 + 1;
        ids.insert(text.into(), id);
        self.interned.nested(table, |e| _ = e.number(interned::ID, id).text(interned::TEXT, text));
        id
    }

    /// The fields that give an event its name, category and source.
    pub fn heading(&mut self, name: &str, category: &str, source: &Frame) -> Fields {
        let mut fields = Fields::default();
        fields.number(event::NAME_ID, self.intern(interned::NAMES, name));
        fields.number(event::CATEGORY_ID, self.intern(interned::CATEGORIES, category));
        if *source != Frame::default() {
            self.sources += 1;
            fields.number(event::SOURCE_ID, self.sources);
            self.interned.nested(interned::SOURCES, |entry| {
                entry.number(interned::ID, self.sources);
                source.file.as_ref().inspect(|file| _ = entry.text(interned::TEXT, file));
                source.function.as_ref().inspect(|name| _ = entry.text(interned::FUNCTION, name));
                source.line.inspect(|&line| _ = entry.number(interned::LINE, line.into()));
            });
        }
        fields
    }

    /// Adds a named value to `to`.
    #[inline]
    pub fn annotate(
        &mut self,
        to: &mut Fields,
        field: u32,
        key: Key,
        value: impl FnOnce(&mut Fields),
    ) {
        let name = self.key_id(key);
        to.nested(field, |entry| value(entry.number(annotation::NAME_ID, name)));
    }

    /// The second `send` is `send_2`.
    fn key_id(&mut self, (name, number): Key) -> u64 {
        let place = (name.as_ptr().addr(), name.len(), number);
        self.key_ids.get(&place).copied().unwrap_or_else(|| {
            let text = if number == 1 { name.into() } else { format!("{name}_{number}") };
            let id = self.intern(interned::ANNOTATION_NAMES, &text);
            self.key_ids.insert(place, id);
            id
        })
    }

    /// Writes `self.event`, and empties it.
    #[inline]
    pub fn emit(&mut self, time: u64, event_type: u64) -> io::Result<()> {
        self.packets.nested(PACKET, |p| {
            p.number(packet::TIMESTAMP, time).number(packet::SEQUENCE, self.id.into());
            p.number(packet::FLAGS, packet::NEEDS_STATE);
            if !self.interned.0.is_empty() {
                p.nested(packet::INTERNED, |data| data.take(&mut self.interned));
            }
            p.nested(packet::EVENT, |e| e.number(event::TYPE, event_type).take(&mut self.event));
        });
        if self.packets.0.len() >= BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.file.write_all(&self.packets.0)?;
        self.packets.0.clear();
        Ok(())
    }
}
