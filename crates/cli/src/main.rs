//! The `weft` command. Each subcommand is a module with an `Args` and an `execute`.

mod atomic_file;
mod check;
mod collect;
mod columns;
mod command_line;
mod diff;
mod doctor;
mod dump;
mod elf;
mod executable;
mod export;
mod flags;
mod forward;
mod import;
mod install;
mod json;
mod launcher_options;
mod libraries;
mod limits;
mod list;
mod locate;
mod messages;
mod mpi_library;
mod nodes;
mod pack;
mod page;
mod preload;
mod progress;
mod report;
mod run;
mod signals;
mod status;
mod values;
mod view;
mod web_page;
mod whatif;
mod workers;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use weft_names::printable;

use crate::messages::{once_per_node, say};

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
    Report(report::Args),
    View(view::Args),
    Whatif(whatif::Args),
    Status(status::Args),
    Diff(diff::Args),
    Export(export::Args),
    Import(import::Args),
    Pack(pack::Args),
    Unpack(pack::UnpackArgs),
    Dump(dump::Args),
    Check(check::Args),
    Collect(collect::Args),
    List(list::Args),
    Flags(flags::Args),
    Doctor(doctor::Args),
    Install(install::Args),
    Forward(forward::Args),
}

impl Command {
    fn execute(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(args) => run::execute(args),
            Self::Report(args) => report::execute(args),
            Self::View(args) => view::execute(args),
            Self::Whatif(args) => whatif::execute(args),
            Self::Status(args) => status::execute(args),
            Self::Diff(args) => diff::execute(args),
            Self::Export(args) => export::execute(args),
            Self::Import(args) => import::execute(args),
            Self::Pack(args) => pack::execute(args),
            Self::Unpack(args) => pack::unpack(args),
            Self::Dump(args) => dump::execute(args),
            Self::Check(args) => check::execute(args),
            Self::Collect(args) => collect::execute(args),
            Self::List(args) => list::execute(args),
            Self::Flags(args) => flags::execute(args),
            Self::Doctor(args) => doctor::execute(args),
            Self::Install(args) => install::execute(args),
            Self::Forward(args) => forward::execute(args),
        }
    }
}

fn main() -> ExitCode {
    // `weft dump | head` ends quietly, as other filters do.
    // SAFETY: no other thread runs yet, and the default action needs no handler.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() {
            once_per_node(&error.to_string(), |_| drop(error.print()));
            std::process::exit(error.exit_code());
        }
        error.exit()
    });
    // A write past `ulimit -f` then fails with a reason. The program of `weft run` must not inherit this.
    if !matches!(cli.command, Command::Run(_) | Command::Forward(_)) {
        // SAFETY: as above.
        unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    }
    // The viewer stays for hours, and its stages would each leave memory that the next does not take.
    if !matches!(cli.command, Command::View(_)) {
        keep_freed_memory();
    }
    cli.command.execute().unwrap_or_else(|error| {
        say(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}

/// The stages of an analysis take and free the same few megabytes over and over. By default the C
/// library hands those back each time, and their page faults take a tenth of a report's time.
fn keep_freed_memory() {
    let settings = [
        (libc::M_TRIM_THRESHOLD, 32 << 20),
        (libc::M_MMAP_THRESHOLD, 4 << 20),
        (libc::M_TOP_PAD, 2 << 20),
    ];
    for (name, bytes) in settings {
        // SAFETY: it takes no pointer, and no other thread runs yet.
        unsafe { libc::mallopt(name, bytes) };
    }
}
