//! ovni's traces: a `stream.json` and a `stream.obs` for each thread.
//!
//! ```text
//! stream.obs:  "ovni", version u32, then events
//! an event:    flags u8, model, category, value, clock u64, then its payload
//! flags:       0 for no payload; n up to 15 for n + 1 bytes; 0x13 for a length u32 and that many
//! ```

mod export;
mod import;
mod unwind;

pub use self::export::export;
pub(crate) use self::import::{import, is_trace};

const METADATA: &str = "stream.json";
const EVENTS: &str = "stream.obs";
const METADATA_VERSION: u64 = 3;
const STREAM_HEADER: [u8; 8] = *b"ovni\x01\0\0\0";
const JUMBO: u8 = 0x10;
