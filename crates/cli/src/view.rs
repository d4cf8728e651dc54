//! `weft view`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::Context;
use weft_analysis::{Options, Session};
use weft_view::{Opening, Server, Shown};

use crate::locate::analyse;
use crate::messages::quoted;
use crate::{printable, say};

/// Look at a trace in a browser: findings, timeline, source, call tree and what-if. Or compare two
#[derive(clap::Args)]
pub struct Args {
    /// The trace [default: the newest in the working directory]
    trace: Option<PathBuf>,
    /// A second trace, to compare with the first
    other: Option<PathBuf>,
    /// Listen on this port of the loopback interface [default: any that is free]
    #[arg(long, value_name = "N", value_parser = port)]
    port: Option<u16>,
    /// Only print the address, and start no browser
    #[arg(long)]
    no_open: bool,
}

fn port(text: &str) -> Result<u16, String> {
    Ok(weft_input::count(text, 0..=u16::MAX.into())? as u16)
}

fn open(trace: &Path, other: Option<PathBuf>) -> anyhow::Result<Shown> {
    let open = |path| Opening::new(&Session::default(), path);
    let Some(other) = other else { return Ok(Shown::one(open(trace)?)) };
    let other = crate::locate::trace(Some(other))?;
    let openings = [open(trace).context("A")?, open(&other).context("B")?];
    let options = Options::default();
    let (a, b) = (analyse(trace, &options).context("A")?, analyse(&other, &options).context("B")?);
    let diff = weft_analysis::diff::diff(&a, &b, false);
    Ok(Shown::two(openings, crate::diff::comparison([(trace, &a), (&other, &b)], &diff, None)))
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let shown = open(&crate::locate::trace(args.trace)?, args.other)?;
    let port = args.port.unwrap_or(0);
    let server = Server::bind(port).with_context(|| {
        format!("cannot listen on port {port}. Choose another, or leave out --port")
    })?;
    let (port, url) = (server.port(), server.url());
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or("HOST".into());
    let user = std::env::var("USER").map(|user| user + "@").unwrap_or_default();
    let login = printable(&quoted(format!("{user}{}", host.trim())));
    println!(
        "Open {url}\n\
         From another machine, first run there: ssh -L {port}:127.0.0.1:{port} -N -C {login}\n\
         Anyone on this machine who has the address can see the trace. Ctrl-C ends the viewer."
    );
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let has_screen = (is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")) && !is_set("SSH_CONNECTION");
    if has_screen && !args.no_open {
        let mut opener = Command::new("xdg-open");
        opener.arg(server.one_time_url()).stdout(Stdio::null()).stderr(Stdio::null());
        // The address is printed, so a browser that does not start costs nothing.
        std::thread::spawn(move || opener.status());
    }
    server.serve(shown, say, |error| {
        say(error);
        std::process::exit(1)
    })
}
