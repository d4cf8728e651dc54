//! Processes with several runtimes or other tools, and runtimes that the compiler did not pick.

use std::fs;

use super::events::Events;
use super::{SETTINGS, Toolchain, own_figures, record};
use crate::support::{Run, Sandbox};

fn library_path(sandbox: &Sandbox, compiler: &str, name: &str) -> String {
    let found = sandbox.command(compiler).arg(format!("-print-file-name={name}")).succeed();
    found.stdout.trim().into()
}

#[test]
fn gccs_code_on_llvms_runtime_is_counted_once() {
    let sandbox = Sandbox::new();
    let libomp = library_path(&sandbox, "clang", "libomp.so.5");
    let program = Toolchain::gcc().build(&sandbox, "omp_constructs.c", &[&libomp]);
    let (output, trace) = record(&sandbox, &[&program]);
    let (events, own) = (Events::checked(&trace), own_figures(&output));
    for name in ["omp parallel", "omp implicit task", "omp critical", "omp_set_lock"] {
        assert_eq!(events.calls(name) as f64, own[name], "{name}");
    }
    events.check_sites_are_in("omp_constructs.c");
}

#[test]
fn each_library_keeps_the_runtime_that_it_was_bound_to() {
    let sandbox = Sandbox::new();
    let plugin = |name: &str, more: &[&str]| {
        let flags = [&["-shared", "-fPIC"], more].concat();
        let built = Toolchain::gcc().build(&sandbox, "omp_plugin.c", &flags);
        fs::rename(sandbox.path(built), sandbox.path(name)).unwrap();
    };
    // A copy under another name, as Python's wheels bundle it.
    let mut copy = fs::read(library_path(&sandbox, "gcc", "libgomp.so.1")).unwrap();
    while let Some(at) = copy.windows(12).position(|name| name == b"libgomp.so.1") {
        copy[at..at + 12].copy_from_slice(b"libcopy.so.1");
    }
    fs::write(sandbox.path("libcopy.so.1"), copy).unwrap();
    plugin("system", &[]);
    plugin("bundled", &["./libcopy.so.1", "-Wl,-rpath,$ORIGIN"]);
    plugin("eager", &["-DAT_LOAD"]);
    plugin("cramped", &["./libcopy.so.1", "-Wl,-rpath,$ORIGIN", "-DCRAMPED"]);
    let host = sandbox.compile("gcc", "omp_host.c", &["-ldl"]);

    for libraries in [
        ["./system", "./bundled"],
        ["./bundled", "+./system"],
        ["+./system", "./bundled"],
        ["./eager", "./bundled"],
    ] {
        let events = Events::checked(&record(&sandbox, &[&host, libraries[0], libraries[1]]).1);
        let regions = 2 + u64::from(libraries[0] == "./eager");
        assert_eq!(events.calls("omp barrier"), 3 * regions, "{libraries:?}");
    }
    // The last barrier returns straight to the recorder. In the wrong runtime it would hang.
    let report = record(&sandbox, &[&host, "./system", "./cramped"]).1.report();
    assert_eq!(report["threads"], 3, "the second runtime's workers have no buffers");
}

#[test]
fn another_tool_keeps_its_place_and_weft_says_so() {
    let (sandbox, clang) = (Sandbox::new(), Toolchain::clang());
    let tool = sandbox.compile("clang", "omp_tool.c", &["-shared", "-fPIC"]);
    let program = clang.build(&sandbox, "omp_corners.c", &[]);
    let run = |name: &str, value: &str| {
        sandbox.recorder(&[&program, "one"]).0.envs(SETTINGS).env(name, value).succeed()
    };
    for (name, value, runs, reason) in [
        ("OMP_TOOL_LIBRARIES", &*format!("absent.so:{tool}"), true, "OMP_TOOL_LIBRARIES asks for"),
        ("LD_PRELOAD", &tool, true, "another OMPT tool is loaded"),
        ("OMP_TOOL", "disabled", false, "OMP_TOOL is set to disabled"),
    ] {
        let output = run(name, value);
        assert_eq!(output.stdout.contains("the other tool runs"), runs, "{output:?}");
        assert!(output.stderr.contains(&format!("not recorded, because {reason}")), "{output:?}");
    }
    assert_eq!(run("OMP_TOOL_LIBRARIES", "absent.so").stderr, "");

    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/omp_tool.c");
    let (output, _) =
        record(&sandbox, &[&clang.build(&sandbox, "omp_corners.c", &[source]), "one"]);
    assert!(
        output.stdout.contains("other tool") && output.stderr.contains("built in"),
        "{output:?}"
    );
}

#[test]
fn the_runtime_can_load_the_recorder_itself() {
    for toolchain in Toolchain::all().iter().filter(|toolchain| toolchain.is_llvm) {
        let sandbox = Sandbox::new();
        let program = toolchain.build(&sandbox, "omp_constructs.c", &[]);
        let script = format!("OMP_TOOL_LIBRARIES=$LD_PRELOAD LD_PRELOAD= exec {program}");
        let (output, trace) = record(&sandbox, &["sh", "-c", &script]);
        let (events, own) = (Events::checked(&trace), own_figures(&output));
        for name in ["omp implicit task", "omp critical", "omp_set_nest_lock"] {
            assert_eq!(events.calls(name) as f64, own[name], "{name}");
        }
    }
}

#[test]
fn target_regions_and_transfers_are_recorded_and_missing_callbacks_noted() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("clang", "omp_device.c", &["-w", "-ldl"]);
    for words in [&[&*program][..], &[&program, "5.1"]] {
        let trace = record(&sandbox, words).1;
        let events = Events::checked(&trace);
        assert_eq!(["omp target", "omp target data"].map(|name| events.calls(name)), [1, 1]);
        let transfers =
            events.named("offload").map(|e| format!("{} {}", e["to_device"], e["bytes"]));
        assert_eq!(transfers.collect::<Vec<_>>(), ["true 4096", "false 512"]);
        let notes =
            weft_read::Trace::open(&trace.path).unwrap().sentences(weft_format::Severity::Info);
        assert!(notes.iter().any(|note| note.contains("may lack them: flush.")), "{notes:?}");
    }
}
