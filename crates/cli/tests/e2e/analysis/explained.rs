//! What the report says of real programs agrees with itself, and with what they did.

use serde_json::Value;

use super::{build, json};
use crate::support::{Mpi, Run, Sandbox, measuring_test};

const PARTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/analysis/parts.py");

fn findings(report: &Value) -> impl Iterator<Item = &Value> {
    report["findings"].as_array().unwrap().iter()
}

#[test]
fn a_finding_and_its_whatif_give_the_same_percentage() {
    let (sandbox, mpi) = (Sandbox::new(), Mpi::open_mpi());
    let program = build(&sandbox, &mpi, "phases", &[]);
    let trace = sandbox.record_mpi(&mpi, 2, &[&program, "1.8", "0.6", "0.1", "0.1"]).1;
    let report = trace.report();
    let finding = findings(&report).find(|own| own["whatif"][0].is_string()).unwrap();
    let words = finding["whatif"].as_array().unwrap().iter().filter_map(Value::as_str);
    let text = trace.weft(&["whatif"]).args(words).succeed().stdout;
    let gain = &text[text.find("saves ").unwrap() + "saves ".len()..=text.find('%').unwrap()];
    assert!(finding["text"].as_str().unwrap().contains(&format!("{gain})")), "{text}{finding}");
}

#[apply(measuring_test)]
fn a_functions_gain_includes_its_wait_for_a_core() {
    let sandbox = Sandbox::new();
    let script = format!("for n in 1 2 3; do /usr/bin/python3 {PARTS} 0.5 & done; wait");
    let (output, trace) = sandbox.record(&["taskset", "-c", "0", "sh", "-c", &script]);
    let truth = output.stdout.lines().map(|line| line.parse().unwrap()).fold(0.0, f64::max);
    let gain = json(&trace, &["whatif", "--scale", "prepare=0"])["gain_s"].as_f64().unwrap();
    assert!((gain / truth - 1.0).abs() < 0.3, "{gain} s, truly {truth} s");
}

#[apply(measuring_test)]
fn openmp_on_one_core_is_told_not_to_spin() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("gcc", "analysis/forks.c", &["-fopenmp"]);
    let report = sandbox.record(&["taskset", "-c", "0", &program]).1.report();
    let shared = findings(&report).find(|own| own["kind"] == "shared_cores").unwrap();
    assert!(shared["advice"].to_string().contains("OMP_WAIT_POLICY=passive"), "{shared}");
    assert!(!report["findings"].to_string().contains("=active"), "{}", report["findings"]);
}

#[apply(measuring_test)]
fn a_scripts_hot_spots_are_its_functions_and_not_a_start_up() {
    let report = Sandbox::new().record(&["/usr/bin/python3", PARTS, "0.5"]).1.report();
    let parts =
        findings(&report).filter(|own| own["kind"] == "hot_spot" || own["kind"] == "start_up");
    let mut names = Vec::from_iter(parts.map(|own| own["region"].as_str().unwrap_or_default()));
    names.sort_unstable();
    assert_eq!(names, ["prepare", "solve"], "{}", report["findings"]);
}

#[apply(measuring_test)]
fn a_finding_on_several_files_has_the_data_of_them_all() {
    let script = "import os\nblock = bytes(16 << 20)\nfor n in range(16):\n \
                  file = os.open(f'part{n}', os.O_WRONLY | os.O_CREAT | os.O_SYNC)\n \
                  os.write(file, block)";
    let sandbox = Sandbox::new();
    let report = sandbox.record(&["/usr/bin/python3", "-c", script]).1.report();
    let text = findings(&report).find(|own| own["kind"] == "io").unwrap()["text"].to_string();
    assert!(text.contains("and 15 other files") && text.contains(": 256 MiB at"), "{text}");
}

#[test]
fn a_stripped_programs_frames_are_one() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("gcc", "analysis/forks.c", &["-s", "-O0"]);
    let folded = sandbox.record(&[&program]).1.weft(&["report", "--folded"]).succeed().stdout;
    assert!(folded.contains("(forks) ") && !folded.contains("(forks);(forks)"), "{folded}");
}

#[test]
fn a_build_without_mpi_under_mpirun_is_told() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("gcc", "analysis/forks.c", &[]);
    let report = sandbox.record_mpi(&Mpi::open_mpi(), 2, &[&program]).1.report();
    let words = "started 2 processes of forks, but none was seen to call MPI_Init";
    assert!(report["warnings"].to_string().contains(words), "{}", report["warnings"]);
}

#[apply(measuring_test)]
fn diff_names_the_function_that_was_mended() {
    let sandbox = Sandbox::new();
    let [a, b] =
        ["1.5", "0"].map(|first| sandbox.record(&["/usr/bin/python3", PARTS, first, "alone"]).1);
    let text = a.weft(&["diff"]).arg(&b.path).succeed().stdout.replace('\n', " ");
    assert!(text.contains("less in prepare, with all that it calls"), "{text}");
}

fn importing(modules: &str, times: u32) -> Value {
    let script = format!(
        "import sys\nfor name in '{modules}'.split() * {times}:\n __import__(name)\n del sys.modules[name]"
    );
    Sandbox::new().record(&["/usr/bin/python3", "-c", &script]).1.report()
}

#[test]
fn the_systems_files_are_not_one_file_that_is_read_again() {
    let report = importing("keyword bisect heapq", 5000);
    assert!(report["files"].to_string().contains("(system files)"));
    assert!(findings(&report).all(|own| own["kind"] != "repeated_reads"), "{}", report["findings"]);
}

#[apply(measuring_test)]
fn many_imports_are_one_hot_spot_with_no_line_of_the_interpreters() {
    let report = importing("argparse _pydecimal inspect tarfile pickletools doctest", 300);
    let text = report["findings"].to_string();
    assert!(text.contains("spent in import") && !text.contains("spent in import (<"), "{text}");
}
