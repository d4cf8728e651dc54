//! Sets control variables, and stores their values with the trace.

use weft_mpi::tool::Tool;
use weft_mpi::{Family, Library};

use crate::core::definitions;

/// Starts the tool interface with these `NAME=VALUE` lines applied.
pub fn apply(
    library: &'static Library,
    thread_level: i32,
    lines: &str,
    complaints: &mut Vec<String>,
) -> Option<Tool<'static>> {
    let tool = Tool::start(library, thread_level)?;
    let known = tool.control_variables();
    let mut writable = Vec::new();
    let mut restart = false;
    for (name, value) in
        lines.split(weft_mpi::tool::SET_SEPARATOR).filter_map(|line| line.split_once('='))
    {
        match known.iter().find(|variable| variable.name.eq_ignore_ascii_case(name)) {
            None => complaints.push(super::unknown(name, "control", &known)),
            // Open MPI takes most of its variables from the environment alone, when it loads them.
            Some(variable)
                if library.abi.family == Family::OpenMpi
                    && variable.kind != "constant"
                    && variable.encode(value).is_ok() =>
            {
                // SAFETY: MPI has not started, and it changes the environment at this point too.
                unsafe { std::env::set_var(format!("OMPI_MCA_{}", variable.name), value) };
                restart = true;
            }
            Some(variable) => writable.push((variable, value)),
        }
    }
    for (variable, value) in writable {
        if let Err(why) = tool.write(variable, value) {
            complaints.push(format!("The control variable {} was not set: {why}.", variable.name));
        }
    }
    if !restart {
        return Some(tool);
    }
    drop(tool);
    Tool::start(library, thread_level)
}

pub fn store(tool: &Tool) {
    // Names that mark the keys with which a job's processes recognise each other.
    const SECRET: [&str; 3] = ["precondition", "_key", "credential"];
    for variable in tool.control_variables() {
        let secret = SECRET.iter().any(|mark| variable.name.to_lowercase().contains(mark));
        if let Some(value) = tool.read(&variable).filter(|_| !secret) {
            definitions::setting("mpi_t", &variable.name, &variable.show(&value));
        }
    }
}
