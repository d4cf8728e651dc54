//! `weft doctor`, on programs that are built with and without what it looks for.

use serde_json::Value;

use crate::support::{Mpi, Run, Sandbox};

const HYBRID: &str = "../../../../examples/plume.c";

/// The state and the text of a topic.
fn examine(sandbox: &Sandbox, program: &str, topic: &str) -> String {
    let output = sandbox.weft(&["doctor", "--json", program]).finish();
    let checks = serde_json::from_str::<Value>(&output.stdout).unwrap()["checks"].take();
    let checks = checks.as_array().unwrap();
    assert_eq!(output.status.success(), checks.iter().all(|check| check["state"] != "blocked"));
    let check = checks.iter().find(|check| check["topic"] == topic).unwrap();
    format!("{}: {}", check["state"].as_str().unwrap(), check["text"].as_str().unwrap())
}

#[test]
fn the_mpi_the_runtime_and_the_symbols_are_those_of_the_program() {
    let sandbox = Sandbox::new();
    let holds = |program: &str, topic, words: &[&str]| {
        let found = examine(&sandbox, program, topic);
        assert!(words.iter().all(|words| found.contains(words)), "{found}");
    };
    let program = sandbox.compile_mpi(&Mpi::open_mpi(), HYBRID, &["-fopenmp", "-lm"]);
    holds(&program, "mpi", &["ok: Open MPI v", "Open MPI's ABI"]);
    holds(&program, "openmp", &["ok: libgomp"]);
    holds(&program, "symbols", &["ok: "]);
    let launched = |program| sandbox.weft(&["doctor", "--", "mpirun", "-n", "4", program]).finish();
    assert!(launched(&program).stdout.contains("./plume is linked dynamically"));
    assert!(launched("./absent").stdout.contains("STOP program      No word after"));

    sandbox.compile_mpi(&Mpi::mpich(), HYBRID, &["-cc=clang", "-fopenmp", "-lm", "-g0"]);
    holds(&program, "mpi", &["ok: MPICH", "MPICH's ABI"]);
    holds(&program, "openmp", &["ok: libomp", "OMPT"]);
    holds(&program, "symbols", &["gap: ", "no line"]);
    sandbox.command("strip").arg(&program).succeed();
    holds(&program, "symbols", &["gap: It is stripped"]);
}

#[test]
fn the_addresses_of_a_stripped_program_are_explained_and_can_be_named() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("gcc", "manual/app.c", &["-fopenmp", "-s"]);
    let (_, trace) = sandbox.record(&[&program]);
    assert!(trace.weft(&["report"]).succeed().stdout.contains("Symbols:   app is stripped"));
    let site = trace.report()["parallel_regions"][0]["site"].as_str().unwrap().to_owned();
    for name in [format!("omp parallel ({site})"), site] {
        let output = trace.weft(&["whatif", "--scale", &format!("{name}=0")]).succeed();
        assert!(output.stdout.contains("saves"), "{output:?}");
    }
}

#[test]
fn what_keeps_the_recorder_out_is_named() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("empty.c"), "int main(void) {}").unwrap();
    let build = |line: &str| sandbox.command("gcc").arg("empty.c").args(line.split(' ')).succeed();
    build("-static -o fixed");
    build("-shared -o libgone.so");
    build("-Wl,--no-as-needed -L. -lgone -o needy");
    for (program, words) in [
        ("./fixed", "statically linked"),
        ("./needy", "libgone.so, which is not found"),
        ("./absent", "no such file"),
        ("./empty.c", "not executable"),
    ] {
        let found = examine(&sandbox, program, "program");
        assert!(found.starts_with("blocked: ") && found.contains(words), "{found}");
    }
    let slow = sandbox.weft(&["doctor"]).env("WEFT_CLOCK", "monotonic").succeed().stdout;
    assert!(slow.contains("gap  clock"), "{slow}");
}

#[test]
fn counters_are_promised_only_if_they_can_be_recorded() {
    let sandbox = Sandbox::new();
    let counting = sandbox.weft(&["run", "--counters", "instructions", "--", "true"]).finish();
    let is_refused = counting.stderr.contains("cannot count");
    assert_eq!(
        examine(&sandbox, "true", "counters").starts_with("gap"),
        is_refused,
        "{counting:?}"
    );
}
