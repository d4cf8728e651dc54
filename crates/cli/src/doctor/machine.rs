//! What this machine and this directory allow.

use std::{io, mem};

use weft_analysis::words::bytes;
use weft_counters::kernel::{ClockSource, Kernel};
use weft_counters::{Native, choose};

use super::Check;
use crate::libraries::Libraries;

/// By the type that `statfs` gives.
const SHARED_FILE_SYSTEMS: [(u32, &str); 6] = [
    (0x6969, "NFS"),
    (0x0bd0_0bd0, "Lustre"),
    (0x4750_4653, "GPFS"),
    (0x1983_0326, "BeeGFS"),
    (0x00c3_6400, "CephFS"),
    (0x6573_5546, "FUSE"),
];

pub(super) fn checks() -> [Check; 5] {
    [libraries(), clock(), sampling(), counters(), directory()]
}

fn libraries() -> Check {
    match Libraries::find() {
        Err(error) => Check::blocked("libraries", format!("{error:#}")),
        Ok(found) if found.is_temporary => Check::gap(
            "libraries",
            format!("They are in {}, which other nodes may not see.", found.prefix().display()),
            "Set WEFT_HOME to a folder of your own that all nodes see.",
        ),
        Ok(found) => Check::ok("libraries", format!("In {}.", found.prefix().display())),
    }
}

fn clock() -> Check {
    let slow = "Events will use CLOCK_MONOTONIC, which costs more";
    match ClockSource::here() {
        ClockSource::Counter => Check::ok("clock", "The processor's own counter."),
        ClockSource::Refused => {
            Check::gap("clock", format!("{slow}, as WEFT_CLOCK asks."), "Unset it.")
        }
        ClockSource::Other(source) => Check::gap(
            "clock",
            format!("{slow}: the kernel's clock source is {source}."),
            "Only an administrator can change that; record fewer small regions.",
        ),
    }
}

const PERMISSION: &str = "An administrator can allow it with kernel.perf_event_paranoid=2, and a \
                          container needs the perf_event_open system call.";

fn sampling() -> Check {
    match Kernel::interrupting(Native::CPU_CLOCK, 10_000_000, libc::SIGURG) {
        Ok(_) => Check::ok("sampling", "By perf_event, at any rate."),
        Err(why) => {
            let text = format!("At most one sample a kernel tick, as {why}.");
            Check::gap("sampling", text, PERMISSION)
        }
    }
}

fn counters() -> Check {
    let kernel = Kernel::new();
    match choose(&kernel, "instructions") {
        Ok(_) => {
            let count = kernel.physical_counters();
            Check::ok("counters", format!("{count} hardware events can be counted at once."))
        }
        Err(why) => Check::gap(
            "counters",
            format!("No hardware events, as {why}."),
            "'weft list counters' shows what the kernel can count.",
        ),
    }
}

fn directory() -> Check {
    const LITTLE: f64 = (1 << 30) as f64;
    // SAFETY: all zeros is a valid `statfs`, and the path is a string.
    let (is_writable, status) = unsafe {
        let mut status: libc::statfs = mem::zeroed();
        let here = c".".as_ptr();
        (libc::statfs(here, &mut status) == 0 && libc::access(here, libc::W_OK) == 0, status)
    };
    if !is_writable {
        let text = format!("No trace can be written here: {}.", io::Error::last_os_error());
        return Check::gap("directory", text, "Give 'weft run -o' another place.");
    }
    let free = status.f_bavail as f64 * status.f_bsize as f64;
    match SHARED_FILE_SYSTEMS.iter().find(|(magic, _)| *magic == status.f_type as u32) {
        _ if free < LITTLE => Check::gap(
            "directory",
            format!("Only {} is free here.", bytes(free)),
            "Give 'weft run' another place with -o, or a limit with --max-size.",
        ),
        Some((_, name)) => Check::gap(
            "directory",
            format!("It is on {name}, where mapped buffers can be slow; {} is free.", bytes(free)),
            "Give 'weft run' a node's own storage, as in --buffers /dev/shm.",
        ),
        None => Check::ok("directory", format!("{} is free.", bytes(free))),
    }
}
