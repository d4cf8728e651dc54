//! What all sources share: the clock, each thread's writer, definitions and the process's life.

mod agent;
pub mod arch;
pub mod bodies;
pub mod caller;
pub mod checkers;
pub mod clock;
pub mod deferred;
pub mod definitions;
pub mod encoder;
mod events_file;
mod file;
mod fold;
pub mod heap;
pub mod identity;
pub mod lock;
pub mod modules;
pub mod process;
pub mod process_life;
pub mod quick;
mod saving;
mod seat;
pub mod settings;
mod shield;
mod signals;
pub mod sites;
mod slots;
pub mod stream;
pub mod symbols;
pub mod table;
pub mod thread;
pub mod thread_life;
mod totals;
pub mod warnings;

pub use shield::shielded;
