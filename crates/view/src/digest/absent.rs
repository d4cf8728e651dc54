//! Why a picture would be empty. What was not recorded must not look as if it had not happened.

use serde_json::{Value, json};
use weft_analysis::Report;
use weft_format::{RegionKind, Role};
use weft_read::{RunInfo, Trace};

pub fn reasons(report: &Report, trace: &Trace) -> Value {
    let is_recorded = RunInfo::load(&trace.path).is_some();
    let has_kind = |kind| trace.regions.iter().any(|region| region.kind == kind);
    let is_part = report.job_s.is_none() || report.ranks < trace.members().len();
    let here =
        if is_part { " in the time and on the ranks that these figures are for" } else { "" };
    let foreign = |what: &str| {
        format!("Not recorded: this trace was not made by weft run, and has no {what}.")
    };

    let sends = |row: &&weft_analysis::report::ProfileRow| {
        let is_it =
            |own: &weft_read::Region| own.role == Role::PointToPoint && own.name == *row.name;
        row.calls > 0 && trace.regions.iter().any(is_it)
    };
    let messages = if !is_recorded && !is_part {
        foreign("senders, receivers or sizes of messages")
    } else if !has_kind(RegionKind::Mpi) {
        "Not recorded: weft saw no call of MPI, and records no other messages.".into()
    } else if report.profile.iter().any(|row| sends(&row)) {
        format!("There are point-to-point calls, but no message to a recorded rank began{here}.")
    } else {
        format!("No point-to-point message was sent{here}. Collective calls are in the profile.")
    };
    let samples = match (trace.is_sampled(), is_recorded) {
        (false, false) => foreign("samples"),
        (false, true) => "Not recorded: sampling was off. See weft run --sample.".into(),
        _ if is_part => format!("No sample fell{here}."),
        _ => "No sample was taken. Record a longer run, or raise the rate with --sample.".into(),
    };
    let files = match (has_kind(RegionKind::Io), is_recorded) {
        (false, false) => foreign("calls on files"),
        _ => format!(
            "No call on a file was recorded{here}. Mapped files and direct system calls are not seen."
        ),
    };
    let devices = match (
        trace.processes.iter().flat_map(|own| own.threads()).any(|own| own.is_device_queue()),
        is_recorded,
    ) {
        (false, false) => foreign("work of a device"),
        _ if has_kind(RegionKind::Device) => {
            format!("A device's runtime was called, but no kernel or copy was recorded{here}.")
        }
        _ => format!(
            "No kernel or copy was recorded{here}. weft sees those of OpenCL, and of CUDA with --cuda."
        ),
    };
    let memory = match is_recorded {
        true => "Not recorded: no process left a reading of its memory.".into(),
        false => foreign("readings of memory"),
    };
    let steps = match report.profile_only {
        true => "Not recorded: a trace of totals has no steps.".into(),
        false => format!(
            "No call or region repeats like a loop{here}. weft report --step NAME takes each call of a region as a step."
        ),
    };
    json!({ "messages": messages, "samples": samples, "files": files, "devices": devices, "memory": memory, "steps": steps })
}
