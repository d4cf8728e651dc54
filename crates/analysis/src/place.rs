//! What a thread's time is charged to.

use serde::{Deserialize, Serialize};

use crate::store::Record;

/// The same on every thread, so that threads can be compared place by place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Place {
    Waiting,
    /// An OpenMP worker between parallel regions.
    Idle,
    /// A gap in the trace, or the time before and after a thread's life.
    Unrecorded,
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

    pub fn region(self) -> Option<u32> {
        if let Self::Region(region) = self { Some(region) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Class {
    /// The program's own work.
    Work,
    Mpi,
    /// The OpenMP runtime, or another.
    Runtime,
    Idle,
    Unrecorded,
}

/// A place as one thread reached it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Spot {
    pub place: Place,
    pub class: Class,
    /// Its node in the thread's call tree.
    pub node: u32,
}

/// A stretch of a thread's timeline, which begins where the one before it ends.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Slice {
    pub end: u64,
    /// An index into the table of spots or places that goes with the timeline.
    pub what: u32,
}

impl Record for Slice {
    fn key(&self) -> u64 {
        self.end
    }
}
