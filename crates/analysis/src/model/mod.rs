//! What every stage and every source speaks of. It imports none of them.
//!
//! A thread's time is a timeline of slices, each charged to a [`place`]. A slice in a library or a
//! runtime is a step, and steps of different threads depend on each other by [`edges`].

pub mod alike;
pub mod call_tree;
pub mod cells;
pub mod change;
pub mod context;
pub mod edges;
pub mod lister;
pub mod lists;
pub mod loops;
pub mod nesting;
pub mod patterns;
pub mod place;
pub mod programs;
pub mod rare;
pub mod scope;
mod stages;
pub mod times;
