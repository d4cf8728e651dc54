//! Sets control variables, and stores their values with the trace.

use weft_mpi::tool::Tool;
use weft_mpi::{Family, Library};

use crate::core::write::definitions;

/// Starts the tool interface with each `NAME=VALUE` of the list applied.
pub fn apply(
    library: &'static Library,
    thread_level: i32,
    list: &str,
    complaints: &mut Vec<String>,
) -> Option<Tool<'static>> {
    let assignments =
        list.split(weft_mpi::tool::SET_SEPARATOR).filter_map(|item| item.split_once('='));
    // Open MPI takes most of its variables only from the environment, as it loads them. It reads a
    // word as 0 for a number, and types are not known yet, so only plain numbers may go that way.
    let by_environment = |name: &str, value: &str| {
        let plain =
            |text: &str, allowed: fn(char) -> bool| !text.is_empty() && text.chars().all(allowed);
        library.abi.family == Family::OpenMpi
            && plain(name, |c| c.is_ascii_alphanumeric() || c == '_')
            && plain(value, |c| c.is_ascii_digit())
    };
    for (name, value) in assignments.clone().filter(|(name, value)| by_environment(name, value)) {
        // SAFETY: MPI has not started, and it changes the environment at this point too.
        unsafe { std::env::set_var(format!("OMPI_MCA_{name}"), value) };
    }
    let tool = Tool::start(library, thread_level)?;
    let known = tool.control_variables();
    for (name, value) in assignments {
        let Some(variable) = known.iter().find(|variable| variable.name.eq_ignore_ascii_case(name))
        else {
            complaints.push(super::unknown(name, "control", &known));
            continue;
        };
        let is_set =
            by_environment(name, value) && variable.name == name && variable.kind != "constant";
        let outcome =
            if is_set { variable.encode(value).map(drop) } else { tool.write(variable, value) };
        if let Err(why) = outcome {
            complaints.push(format!("The control variable {} was not set: {why}.", variable.name));
        }
    }
    Some(tool)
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
