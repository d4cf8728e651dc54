//! Accelerators, whose work the recorder cannot see.

use weft_format::Severity;

use crate::core::{definitions, modules, process};

/// How the file names of their runtimes begin.
const RUNTIMES: &[(&str, &str)] = &[
    ("libcuda.so", "CUDA"),
    ("libamdhip64.so", "HIP"),
    ("libze_loader.so", "Level Zero"),
    ("libOpenCL.so", "OpenCL"),
];

/// Warns of each that is loaded. A slow path.
pub fn note_unseen() {
    for library in process::current().map(|_| modules::libraries()).unwrap_or_default() {
        let name = library.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        if let Some((_, runtime)) = RUNTIMES.iter().find(|row| name.starts_with(row.0.as_bytes())) {
            let text = format!(
                "The {runtime} runtime is loaded. Time on a GPU is not seen, and waiting for one \
                 shows as work or as time off the CPU."
            );
            definitions::note(Severity::Warning, &text);
        }
    }
}
