//! The trace format: events, definitions and their encoding. `docs/format.md` is the specification.

#![forbid(unsafe_code)]

pub mod chunk;
pub mod definition;
pub mod devices;
pub mod event;
mod families;
pub mod field;
pub mod file_groups;
pub mod kinds;
pub mod layout;
pub mod live;
pub mod ovni;
pub mod polling;
mod ranks;
pub mod secrets;
pub mod snapshot;
pub mod writer;

pub use definition::Definition;
pub use event::Event;
pub use field::{ChannelId, CommId, CounterId, LabelId, Mcv, RegionId, RequestId};
pub use kinds::*;
pub use ranks::RankList;

/// The format version that this build writes, and the newest that it reads.
pub const VERSION: u32 = 1;

/// The deepest nesting of regions on one thread.
pub const MAX_DEPTH: usize = 4096;

/// A call or a polling loop that names so many requests or probes may be waiting for more.
pub const MAX_ALTERNATIVES: usize = 16;

/// The longest name of a region, counter or communicator, in bytes.
pub const MAX_NAME: usize = 4096;

/// Channel ids of one stream are below this.
pub const MAX_CHANNELS: usize = 4096;

/// The `peer` or `tag` of a receive that accepts any.
pub const ANY: i32 = -1;

/// The name of the region in which a thread waits for Python's global interpreter lock.
pub const GIL: &str = "GIL wait";

/// The class of a size by which calls on files are folded: its number of hexadecimal digits.
#[inline(always)]
pub fn size_digits(bytes: u64) -> u8 {
    (u64::BITS - bytes.leading_zeros()).div_ceil(4) as u8
}
