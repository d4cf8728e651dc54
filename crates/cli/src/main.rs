//! The `weft` command. Each subcommand is a module with an `Args` and an `execute`.

mod atomic_file;
mod flags;
mod libraries;
mod locate;
mod run;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Tells you why your parallel program is slow, without rebuilding it.
#[derive(Parser)]
#[command(name = "weft", version, after_help = "Start with: weft run -- mpirun -n 4 ./app")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Flags(flags::Args),
}

impl Command {
    fn execute(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(args) => run::execute(args),
            Self::Flags(args) => flags::execute(args),
        }
    }
}

fn main() -> ExitCode {
    // `weft dump | head` ends quietly, as other filters do.
    // SAFETY: no other thread runs yet, and the default action needs no handler.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    Cli::parse().command.execute().unwrap_or_else(|error| {
        say(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}

/// Writes a message of weft's own to standard error, in one piece so that ranks do not interleave.
/// Control characters in it come from users' text, and are escaped.
pub fn say(message: impl std::fmt::Display) {
    let mut line = String::from("weft: ");
    for character in message.to_string().chars() {
        if character.is_control() && character != '\n' {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line.push('\n');
    // There is nowhere left to report a failure to.
    let _ = std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes());
}
