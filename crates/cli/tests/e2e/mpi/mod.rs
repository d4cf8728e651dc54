//! MPI programs that keep their own account, on every installation.

mod account;
mod control;
mod languages;
mod tables;
mod tool_interface;
mod traffic;
mod workers;
