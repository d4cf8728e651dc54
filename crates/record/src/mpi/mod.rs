//! MPI, through wrappers under both the `MPI_` and the `PMPI_` names.
//!
//! Bindings and users' own profiling layers call either name, so with both wrapped, and the
//! library's own `PMPI_` function behind them, every call is seen exactly once.

mod binding;
mod call;
mod caller;
mod channels;
mod collectives;
mod comm_calls;
mod comms;
mod completion;
mod datatypes;
mod entry;
mod files;
mod lifecycle;
mod lookup;
mod memo;
mod messages;
mod one_sided;
mod operation;
mod quick;
mod requests;
mod unwind;
mod variables;

#[derive(Default)]
pub struct PerThread {
    channels: channels::Channels,
    scratch: completion::Scratch,
    /// Who called the profiling layer that the thread is in.
    layer_caller: Option<caller::Caller>,
}
