//! `run.json`: the command that `weft run` traced, and how it ended.

use std::path::Path;

use serde::{Deserialize, Serialize};
use weft_format::{layout, secrets};

use crate::store::Store;

/// Written when the run starts, and replaced in one step when it ends.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunInfo {
    /// Inside a launcher, that of the first rank to start.
    pub command: Vec<String>,
    /// The file name of the program in `command`, which may begin with a launcher.
    pub program: String,
    /// The working directory.
    pub directory: String,
    pub weft_version: String,
    /// The process id of `weft run`, whose child the command is.
    pub pid: Option<u32>,
    pub started_unix_ns: u64,
    /// `None` while the run goes on, and if `weft run` itself was killed.
    pub ended_unix_ns: Option<u64>,
    /// Inside a launcher, that of the first rank to fail.
    pub exit_code: Option<i32>,
    /// The signal that ended the command.
    pub signal: Option<i32>,
}

impl RunInfo {
    /// The name of the signal, if the command died of a fault. Launchers and shells report a
    /// program's signal as their own status, with 128 added.
    pub fn fault(&self) -> Option<&'static str> {
        let faults = [(4, "SIGILL"), (6, "SIGABRT"), (7, "SIGBUS"), (8, "SIGFPE"), (11, "SIGSEGV")];
        let signal = self.signal.or(self.exit_code.map(|code| code - 128))?;
        faults.iter().find(|fault| fault.0 == signal).map(|fault| fault.1)
    }

    /// `None` if the trace has no readable `run.json`, as an imported one has not.
    pub fn load(trace: &Path) -> Option<Self> {
        // A trace that is being made may have this before its marker.
        Self::of(&Store::unchecked(trace).ok()?)
    }

    pub(crate) fn of(store: &Store) -> Option<Self> {
        let run: Self = serde_json::from_slice(&store.read(layout::RUN_INFO).ok()?).ok()?;
        Some(Self { command: secrets::masked_strings(&run.command), ..run })
    }
}
