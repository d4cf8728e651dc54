//! What lets the recorder run at any point of the program, even in a signal handler or in `malloc`.

pub mod checkers;
pub(super) mod child;
pub mod heap;
pub mod lock;
mod mapping;
pub(super) mod shield;
pub mod side_stack;
pub mod signals;
pub mod spares;
pub mod table;
pub mod warnings;
