//! What a thread's time is charged to.

use macro_rules_attribute::macro_rules_derive;
use serde::{Deserialize, Serialize};

pub(crate) use weft_read::activity::Class;

use crate::spool::{Record, derive_lanes};

/// The same on every thread, so that threads can be compared place by place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Place {
    Waiting,
    /// A host's waiting for its devices, which stands for their work.
    OnDevice,
    /// An OpenMP worker between parallel regions.
    Idle,
    /// A gap in the trace, or the time before and after a thread's life.
    Unrecorded,
    /// A task runtime has put the thread to sleep.
    Paused,
    /// A queue that could begin its next operation, and has not yet.
    LaunchDelay,
    /// Stands for waiting that no delay explains.
    Unexplained,
    /// The innermost region.
    Region(u32),
    /// Code in no region, between two call sites. Either may be `NOWHERE`.
    Between(u32, u32),
}

/// In place of a region: the start or end of a thread, or the root of its call tree.
pub(crate) const NOWHERE: u32 = u32::MAX;

impl Place {
    /// All code that leads up to one call is one family, since it often is the same work reached by
    /// different ways. Any other place is its own.
    pub fn family(self) -> Self {
        match self {
            Self::Between(_, to) if to != NOWHERE => Self::Between(NOWHERE, to),
            _ => self,
        }
    }

    /// A number that stands for it alone, with two small halves.
    pub fn code(self) -> u64 {
        let (high, low) = match self {
            Self::Waiting => (0, 0),
            Self::Idle => (0, 1),
            Self::Unrecorded => (0, 2),
            Self::Unexplained => (0, 3),
            Self::Paused => (0, 4),
            Self::OnDevice => (0, 5),
            Self::LaunchDelay => (0, 6),
            Self::Region(region) => (1, region),
            Self::Between(from, to) => (from.wrapping_add(3), to.wrapping_add(1)),
        };
        u64::from(high) << 32 | u64::from(low)
    }

    pub fn region(self) -> Option<u32> {
        if let Self::Region(region) = self { Some(region) } else { None }
    }
}

/// A place as one thread reached it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spot {
    pub place: Place,
    pub class: Class,
    /// Its node in the thread's call tree.
    pub node: u32,
    /// The region of a call on a file or a sleep, made from that node, or `NOWHERE`.
    pub call: u32,
}

impl Spot {
    pub fn new(place: Place, class: Class, node: u32) -> Self {
        Self { place, class, node, call: NOWHERE }
    }

    pub fn call(&self) -> Option<u32> {
        Some(self.call).filter(|&call| call != NOWHERE)
    }
}

/// A stretch of a thread's timeline, which begins where the one before it ends.
#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slice {
    pub end: u64,
    /// An index into the table of spots or places that goes with the timeline.
    pub what: u32,
}

impl Record for Slice {
    const IS_WRITTEN_IN_ORDER: bool = true;

    #[inline(always)]
    fn key(&self) -> u64 {
        self.end
    }
}
