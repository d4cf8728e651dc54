//! What all sources share: the clock, each thread's writer, definitions and the process's life.

pub mod arch;
pub mod caller;
pub mod clock;
pub mod deferred;
pub mod definitions;
mod encoder;
mod file;
mod fold;
pub mod identity;
pub mod lock;
pub mod modules;
pub mod process;
pub mod quick;
mod shield;
pub mod sites;
mod slots;
pub mod stream;
pub mod table;
pub mod thread;
pub mod thread_life;

pub use shield::shielded;
