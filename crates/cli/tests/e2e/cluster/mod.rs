//! Recording large jobs: on several nodes, and within bounds.

mod bounds;
mod hosts;
mod nodes;
mod slurm;

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::{Mpi, Run, Sandbox, Trace};

fn build_steps(sandbox: &Sandbox, mpi: &Mpi) -> String {
    let flags = sandbox.weft(&["flags"]).succeed().stdout;
    sandbox.compile_mpi(mpi, "cluster/steps.c", &Vec::from_iter(flags.split_whitespace()))
}

fn status(trace: &Trace) -> Value {
    serde_json::from_str(&trace.weft(&["status", "--json"]).succeed().stdout).unwrap()
}

/// The size of each file under a directory.
fn sizes(directory: &Path) -> Vec<u64> {
    let of_entry = |entry: fs::DirEntry| match entry.metadata().unwrap() {
        folder if folder.is_dir() => sizes(&entry.path()),
        file => vec![file.len()],
    };
    fs::read_dir(directory).unwrap().flatten().flat_map(of_entry).collect()
}

#[track_caller]
fn assert_warns(result: &Value, words: &str) {
    assert!(result["warnings"].to_string().contains(words), "{words}: {}", result["warnings"]);
}
