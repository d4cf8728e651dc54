//! Protocol Buffers' wire format, and the field numbers of Perfetto's schema that weft uses.

const VARINT: u32 = 0;
const FIXED64: u32 = 1;
const BYTES: u32 = 2;

/// The fields of a message so far.
#[derive(Default)]
pub struct Fields(pub Vec<u8>);

impl Fields {
    #[inline]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    #[inline]
    fn key(&mut self, field: u32, wire_type: u32) {
        self.varint((field << 3 | wire_type).into());
    }

    #[inline]
    pub fn number(&mut self, field: u32, value: u64) -> &mut Self {
        self.key(field, VARINT);
        self.varint(value);
        self
    }

    pub fn fixed(&mut self, field: u32, bits: u64) -> &mut Self {
        self.key(field, FIXED64);
        self.0.extend(bits.to_le_bytes());
        self
    }

    pub fn text(&mut self, field: u32, text: &str) -> &mut Self {
        self.nested(field, |fields| fields.0.extend(text.as_bytes()))
    }

    #[inline]
    pub fn nested(&mut self, field: u32, fill: impl FnOnce(&mut Self)) -> &mut Self {
        self.key(field, BYTES);
        // Nearly all are short enough for a length of one byte.
        let at = self.0.len();
        self.0.push(0);
        fill(self);
        match self.0.len() - at - 1 {
            length @ ..0x80 => self.0[at] = length as u8,
            length => {
                let mut prefix = Self::default();
                prefix.varint(length as u64);
                self.0.splice(at..=at, prefix.0);
            }
        }
        self
    }

    /// Moves all of `other` here.
    #[inline]
    pub fn take(&mut self, other: &mut Self) {
        self.0.append(&mut other.0);
    }
}

pub const PACKET: u32 = 1;

/// `TracePacket`.
pub mod packet {
    pub const TIMESTAMP: u32 = 8;
    pub const SEQUENCE: u32 = 10;
    pub const EVENT: u32 = 11;
    pub const INTERNED: u32 = 12;
    pub const FLAGS: u32 = 13;
    pub const DEFAULTS: u32 = 59;
    pub const TRACK: u32 = 60;

    pub const STATE_CLEARED: u64 = 1;
    pub const NEEDS_STATE: u64 = 2;
    /// In `TracePacketDefaults`. Its track has the same number as in an event.
    pub const EVENT_DEFAULTS: u32 = 11;
}

/// `TrackDescriptor`.
pub mod track {
    pub const UUID: u32 = 1;
    pub const NAME: u32 = 2;
    pub const PARENT: u32 = 5;
    pub const COUNTER: u32 = 8;
    pub const CHILD_ORDERING: u32 = 11;
    pub const ORDER: u32 = 12;

    pub const EXPLICIT: u64 = 3;
    /// In `CounterDescriptor`.
    pub const UNIT_NAME: u32 = 6;
}

/// `TrackEvent`.
pub mod event {
    pub const CATEGORY_ID: u32 = 3;
    pub const ANNOTATION: u32 = 4;
    pub const TYPE: u32 = 9;
    pub const NAME_ID: u32 = 10;
    pub const TRACK: u32 = 11;
    pub const INTEGER_VALUE: u32 = 30;
    pub const SOURCE_ID: u32 = 34;
    pub const REAL_VALUE: u32 = 44;
    pub const FLOW: u32 = 47;
    pub const FLOW_END: u32 = 48;
    pub const CALLSTACK: u32 = 55;

    pub const BEGIN: u64 = 1;
    pub const END: u64 = 2;
    pub const INSTANT: u64 = 3;
    pub const COUNTER: u64 = 4;
}

/// `InlineCallstack`, and the frames in it.
pub mod callstack {
    pub const FRAME: u32 = 1;

    pub const FUNCTION: u32 = 1;
    pub const FILE: u32 = 2;
    pub const LINE: u32 = 3;
}

/// `DebugAnnotation`.
pub mod annotation {
    pub const NAME_ID: u32 = 1;
    pub const FLAG: u32 = 2;
    pub const UNSIGNED: u32 = 3;
    pub const SIGNED: u32 = 4;
    pub const REAL: u32 = 5;
    pub const TEXT: u32 = 6;
    pub const ENTRY: u32 = 11;
}

/// `InternedData`, and the messages in it.
pub mod interned {
    pub const CATEGORIES: u32 = 1;
    pub const NAMES: u32 = 2;
    pub const ANNOTATION_NAMES: u32 = 3;
    pub const SOURCES: u32 = 4;

    pub const ID: u32 = 1;
    /// A name, or a source's file.
    pub const TEXT: u32 = 2;
    pub const FUNCTION: u32 = 3;
    pub const LINE: u32 = 4;
}
