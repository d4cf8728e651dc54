//! ovni's models. A thread's ovni stream holds events as they were emitted, and this gives them
//! their meaning, whether they were recorded or imported.
//!
//! Opening a trace surveys these streams once, since a task is declared on one thread and run on
//! another. After that a `Machine` follows any one thread on its own.

pub mod catalogue;
mod machine;
mod meanings;
mod raw;
mod survey;
mod times;
mod violations;
mod weave;

pub(crate) use self::meanings::Declarations;
pub use self::meanings::Meanings;
pub use self::raw::{RawEvent, RawEvents};
pub use self::survey::OvniThread;
pub(crate) use self::survey::Survey;
pub use self::times::{Spans, Times};
pub use self::violations::Violation;
pub(crate) use self::weave::Weaver;
