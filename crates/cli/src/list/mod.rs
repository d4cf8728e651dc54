//! `weft list`: what can be measured here.

mod counters;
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
    Counters(counters::Args),
    Mpit(mpit::Args),
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    match args.subject {
        Subject::Counters(args) => counters::execute(args),
        Subject::Mpit(args) => mpit::execute(args),
    }
}
