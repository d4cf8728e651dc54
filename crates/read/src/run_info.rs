//! What `weft run` knows of a run: its command, and how it ended.

use std::path::Path;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunInfo {
    pub command: Vec<String>,
    pub weft_version: String,
    pub started_unix_ns: u64,
    pub ended_unix_ns: Option<u64>,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
}

impl RunInfo {
    /// `None` if the trace has none, as when it was imported.
    pub fn load(trace: &Path) -> Option<Self> {
        let text = std::fs::read(trace.join(weft_format::layout::RUN_INFO)).ok()?;
        serde_json::from_slice(&text).ok()
    }
}
