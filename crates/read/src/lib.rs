//! Opens a trace: streams, definitions, symbols and corrected time.
//!
//! [`Trace::open`] reads the definitions and the chunk headers. [`Trace::events`] then decodes one
//! stream, on any thread, with ids that hold across the whole trace and times in nanoseconds from
//! its start, and [`activity`] says what those events mean. A trace opens at any moment: finished, running or killed.

pub mod activity;
mod channels;
mod clock;
mod comms;
mod correction;
mod cursor;
mod division;
mod error;
mod id_map;
mod index;
mod open;
mod order;
pub mod ovni;
pub mod pack;
pub mod pieces;
mod problems;
mod progress;
mod run_info;
mod samples;
mod shared;
mod store;
mod symbols;
mod tables;
mod trace;
mod unfinished;
mod workers;

pub use channels::{Channel, Channels, Peer};
pub use comms::{Comm, World};
pub use correction::{Alignment, ClockCorrection, Correction, Piece};
pub use cursor::{Completion, Cursor, Details, WholeCall};
pub use division::Division;
pub use error::Error;
pub use order::swap_into_order;
pub use problems::{CUT_SHORT, describe_numbers, describe_ranks};
pub use progress::Progress;
pub use run_info::RunInfo;
pub use samples::{MAX_CPU_NS, Observation, Running, Samples};
pub use store::made;
pub use symbols::{DebugInfo, Frame, Location};
pub use tables::{Counter, INVALID_COUNTER, INVALID_REGION, Module, Region, Setting, Site, Source};
pub use trace::cores::ThreadCores;
pub use trace::holding::EventFiles;
pub use trace::ovni::times::{Spans as OvniSpans, Times as OvniTimes};
pub use trace::ovni::violations::Violation as OvniViolation;
pub use trace::usage::{MemoryReading, Usage};
pub use trace::{Device, Process, ProcessState, Stream, Trace};
pub use workers::{Portable, Transport, Workers};
