//! A file's events in a fixed size, with the tables that they refer to.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::io;
use std::path::Path;

use rustc_hash::FxHashMap;
use weft_format::devices::Flaws;
use weft_format::{CollectiveOp, RegionKind, Role};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::sorter::Sorter;

/// What a record is. Among those of one launch, they come in this order.
pub mod what {
    pub const CALL: u32 = 0;
    pub const OPERATION: u32 = 1;
    /// What a call that synchronises was for.
    pub const SYNC: u32 = 2;
    pub const REGION: u32 = 3;
}

pub const NONE: u32 = u32::MAX;
pub const NO_ID: u64 = u64::MAX;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Record {
    pub key: [u64; 3],
    pub start: u64,
    pub end: u64,
    /// The correlation id.
    pub id: u64,
    /// The launch that it waits for. Before the join, the call that recorded the event.
    pub after: u64,
    pub bytes: u64,
    /// When an operation was launched.
    pub launched: u64,
    pub what: u32,
    pub name: u32,
    pub thread: u32,
    pub queue: u32,
    /// A call's kernel or copy; the queue of the event that a sync is for; or a kernel's collective.
    pub other: u32,
    pub padding: u32,
}

impl Record {
    pub const BLANK: Self = Self {
        key: [0; 3],
        start: 0,
        end: 0,
        id: NO_ID,
        after: NO_ID,
        bytes: 0,
        launched: NO_ID,
        what: what::REGION,
        name: NONE,
        thread: NONE,
        queue: NONE,
        other: NONE,
        padding: 0,
    };

    /// `place` is its place in the file. Of two with equal times, the first is the outer.
    pub fn keyed_by_time(self, place: u64) -> Self {
        Self { key: [self.start, u64::MAX - self.end, place], ..self }
    }
}

pub struct Numbered<T> {
    pub rows: Vec<T>,
    numbers: FxHashMap<T, u32>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { rows: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    pub fn number(&mut self, row: T) -> u32 {
        *self.numbers.entry(row).or_insert_with_key(|row| {
            self.rows.push(row.clone());
            self.rows.len() as u32 - 1
        })
    }
}

#[derive(Default)]
pub struct Tables {
    pub names: Numbered<(String, RegionKind, Role)>,
    /// The ids of a process and its thread.
    pub threads: Numbered<(u64, u64)>,
    /// Those that run backward passes for another.
    pub backward_threads: Vec<u32>,
    /// A device and its stream.
    pub queues: Numbered<(u32, u32)>,
    /// A process group's name, and what it does.
    pub collectives: Numbered<(String, CollectiveOp)>,
    /// By process id.
    pub programs: FxHashMap<u64, String>,
    pub flaws: Flaws,
    /// Events of other categories.
    pub skipped: BTreeMap<String, u64>,
    pub count: u64,
}

pub struct Records {
    pub tables: Tables,
    pub by_launch: Sorter<Record>,
    pub by_time: Sorter<Record>,
}

impl Records {
    pub fn new(folder: &Path) -> Self {
        Self {
            tables: Tables::default(),
            by_launch: Sorter::new(folder),
            by_time: Sorter::new(folder),
        }
    }

    pub fn add(&mut self, record: Record) -> io::Result<()> {
        self.tables.count += 1;
        match record.id {
            NO_ID => self.by_time.push(record.keyed_by_time(self.tables.count)),
            id => self
                .by_launch
                .push(Record { key: [id, record.what.into(), self.tables.count], ..record }),
        }
    }
}
