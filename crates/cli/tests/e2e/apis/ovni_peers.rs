//! Checks against the real ovni, nOS-V and TAMPI, where `WEFT_TEST_OVNI` names their prefix.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::json;

use super::{problems, row, rows};
use crate::support::{Mpi, Run, Sandbox, Trace, calls, skip};

/// The prefix, if it holds `file`.
fn prefix_with(file: &str) -> Option<String> {
    let prefix =
        std::env::var("WEFT_TEST_OVNI").ok().filter(|prefix| Path::new(prefix).join(file).exists());
    if prefix.is_none() {
        skip(format_args!("a check with the real {file}; set WEFT_TEST_OVNI to its prefix"));
    }
    prefix
}

/// Runs `ovniemu` on a folder of the sandbox, and gives its `thread.prv`.
pub fn emulate(sandbox: &Sandbox, options: &[&str], folder: &str) -> Option<String> {
    sandbox
        .command(prefix_with("bin/ovniemu")? + "/bin/ovniemu")
        .args(options)
        .arg(folder)
        .succeed();
    Some(fs::read_to_string(sandbox.path(folder).join("thread.prv")).unwrap())
}

/// Exports the trace, and compares the time that `ovniemu` shows each state with `state_s`.
pub fn compare_with_emulator(sandbox: &Sandbox, trace: &Trace) {
    let folder = sandbox.path("for-ovniemu");
    let _ = fs::remove_dir_all(&folder);
    trace.weft(&["export", "--format", "ovni", "-o", folder.to_str().unwrap()]).succeed();
    let Some(records) = emulate(sandbox, &[], "for-ovniemu") else { return };
    let (opened, report) = (weft_read::Trace::open(&trace.path).unwrap(), trace.report());
    let (mut ours, mut theirs, mut shown) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    for row in rows(&report, "regions").iter().filter(|row| row["state_s"].as_f64() > Some(0.0)) {
        let is_it = |region: &weft_read::Region| {
            row["name"] == region.name && row["kind"] == region.kind.name()
        };
        let region = weft_format::RegionId(opened.regions.iter().position(is_it).unwrap() as u32);
        let ns = (row["state_s"].as_f64().unwrap() * 1e9).round() as i64;
        *ours.entry(opened.ovni_state(region).unwrap()).or_insert(0) += ns;
    }
    let mut add = |kind: i64, (since, value), until: i64| {
        if [11, 13, 16, 20, 25, 30, 36, 37, 39, 40, 45, 50, 51, 101].contains(&kind)
            && value != 0
            && until > since
        {
            *theirs.entry((kind as u32, value)).or_insert(0) += until - since;
        }
    };
    for record in records.lines().skip(1) {
        let fields: Vec<i64> = record.split(':').map(|field| field.parse().unwrap()).collect();
        let [.., thread, time, kind, value] = fields[..] else { panic!("{record}") };
        shown.insert((thread, kind), (time, value)).inspect(|&before| add(kind, before, time));
    }
    assert_eq!(ours, theirs);
}

#[test]
fn a_tampi_program_on_nosv_shows_tasks_states_and_messages_together() {
    let Some(prefix) = prefix_with("lib/libtampi-c.so") else { return };
    let (sandbox, mpi) = (Sandbox::new(), Mpi::open_mpi());
    let flags =
        format!("-I{prefix}/include -L{prefix}/lib -Wl,-rpath,{prefix}/lib -ltampi-c -lnosv");
    let program =
        sandbox.compile_mpi(&mpi, "apis/tampi_tasks.c", &flags.split(' ').collect::<Vec<_>>());
    let (mut command, trace) = sandbox.mpi_recorder(&mpi, 2, &[&program]);
    command
        .env("NOSV_CONFIG_OVERRIDE", "instrumentation.version=ovni")
        .env("TAMPI_INSTRUMENT", "ovni")
        .succeed();

    let report = trace.report();
    let messages =
        [0, 1].map(|from| json!({"from": from, "to": 1 - from, "count": 8, "bytes": 8192}));
    assert_eq!((&report["messages"], &report["unmatched_messages"]), (&json!(messages), &json!(0)));
    assert_eq!(
        ["blocking", "nonblocking", "tampi_wait_ticket"].map(|name| calls(&report, name)),
        [16; 3]
    );
    assert_eq!(row(&report["tampi"][0], "mpi_calls", "MPI_Issend")["bytes"], 8192);
    assert_eq!(problems(&trace), [""; 0]);
    assert!(!sandbox.path("ovni").exists());
    compare_with_emulator(&sandbox, &trace);
}
