//! `weft report`, `whatif`, `status` and `diff`, on programs with planted flaws.

mod explained;
mod kept;
mod owners;
mod planted;
mod snapshots;
mod status;
mod steps;
mod terminal;
mod text;
mod tracks;
mod typed;

use serde_json::Value;

use crate::support::{Mpi, Run, Sandbox, Trace};

fn json(trace: &Trace, args: &[&str]) -> Value {
    serde_json::from_str(&trace.weft(args).arg("--json").succeed().stdout).unwrap()
}

fn build(sandbox: &Sandbox, mpi: &Mpi, name: &str, flags: &[&str]) -> String {
    let weft_flags = sandbox.weft(&["flags"]).succeed().stdout;
    let flags: Vec<_> = flags.iter().copied().chain(weft_flags.split_whitespace()).collect();
    sandbox.compile_mpi(mpi, &format!("analysis/{name}.c"), &flags)
}
