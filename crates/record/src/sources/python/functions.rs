//! Python's functions and lines, as the trace knows them. All here is safe in a signal handler.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use weft_format::definition::ScriptFunction;

use super::frames::{Frame, Reader};
use crate::core::safe::table::{Table, stable_hash};
use crate::core::write::definitions::{self, OnDemand};

/// A program may make code without end. Later functions share one name, and later lines are not kept.
const MAX_FUNCTIONS: u32 = 1 << 15;
const MAX_LINES: u32 = 1 << 17;

pub struct Function {
    /// Among those of modules.
    pub id: u32,
    pub is_users: bool,
    pub definition: OnDemand<Vec<u8>>,
}

#[derive(Clone, Copy)]
pub struct Line {
    pub function: &'static Function,
    pub number: u32,
}

fn has_room(count: &AtomicU32, most: u32) -> bool {
    count.fetch_update(Relaxed, Relaxed, |count| (count < most).then_some(count + 1)).is_ok()
}

impl Line {
    #[inline(always)]
    pub fn of(reader: Reader, frame: Frame) -> Option<Self> {
        let key = reader.key(frame)?;
        LINES.get(key).copied().or_else(|| Self::learn(reader, frame, key))
    }

    #[cold]
    #[inline(never)]
    fn learn(reader: Reader, frame: Frame, key: u64) -> Option<Self> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let line = Self { function: Function::of(reader, frame)?, number: reader.line(frame)? };
        Some(if has_room(&COUNT, MAX_LINES) { *LINES.insert(key, line) } else { line })
    }
}

static LINES: Table<Line, { 1 << 14 }> = Table::new();

impl Function {
    fn of(reader: Reader, frame: Frame) -> Option<&'static Self> {
        static FUNCTIONS: Table<Function, { 1 << 12 }> = Table::new();
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let texts = reader.texts(frame)?;
        let key = stable_hash(texts);
        Some(FUNCTIONS.get(key).unwrap_or_else(|| match has_room(&COUNT, MAX_FUNCTIONS) {
            true => FUNCTIONS.insert(key, Self::new(&texts[0].to_utf8(), &texts[1].to_utf8())),
            false => FUNCTIONS.get(0).unwrap_or_else(|| {
                FUNCTIONS.insert(0, Self::new(b"<other>", b"<other functions>"))
            }),
        }))
    }

    fn new(file: &[u8], name: &[u8]) -> Self {
        let id = definitions::next_module_id();
        let definition =
            definitions::framed([
                ScriptFunction { id, file: file.into(), name: name.into() }.into()
            ]);
        let is_users = weft_names::python::package(&String::from_utf8_lossy(file)).is_none();
        Self { id, is_users, definition: OnDemand::new(definition) }
    }
}
