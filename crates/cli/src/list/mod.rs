//! `weft list`: what can be measured here.

mod mpi_library;
mod mpit;

use std::process::ExitCode;

/// Show what can be measured here
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    subject: Subject,
}

#[derive(clap::Subcommand)]
enum Subject {
    Mpit(mpit::Args),
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    match args.subject {
        Subject::Mpit(args) => mpit::execute(args),
    }
}
