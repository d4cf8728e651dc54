//! VampirTrace's user API.

use serde_json::{Value, json};

use super::{PROGRAMS, build, flags, outline, problems, row, rows};
use crate::support::{Run, Sandbox, Trace, calls};

fn record(sandbox: &Sandbox, program: &str, output: &str) -> Trace {
    assert_eq!(sandbox.command(program).succeed().stdout, output);
    let (recorded, trace) = sandbox.record(&[program]);
    assert_eq!((&*recorded.stdout, &*recorded.stderr), (output, ""));
    assert_eq!(problems(&trace), [""; 0]);
    trace
}

fn counters(report: &Value) -> Value {
    let fields =
        |row: &Value| json!(["name", "unit", "group", "min", "max", "last"].map(|key| &row[key]));
    rows(report, "counters").iter().map(fields).collect()
}

/// What both examples record after their counters.
fn middle(marker: &str) -> Vec<&str> {
    let comment = "marker note comment half way";
    let off = ["leave step", "gap", "resume step"];
    let messages = ["user_send queue 7 100", "user_receive queue 7 100", "leave step"];
    [&["enter solve", marker, comment, "leave solve"], &off[..], &messages].concat()
}

#[test]
fn the_c_and_cpp_example_is_recorded_value_by_value() {
    let sandbox = Sandbox::new();
    for (compiler, standard) in [("gcc", "-std=c99"), ("g++", "-std=c++11")] {
        let program = build(&sandbox, compiler, "vt_example.c", "vt", &["-DVTRACE", standard]);
        let trace = record(&sandbox, &program, "0 1 1\n");
        let mut expected = vec![
            "enter step",
            "int64 cells -9223372036854775808",
            "int64 cells 9223372036854775807",
            "uint64 bytes 18446744073709551615",
            "float load 0.25",
            "double error -Infinity",
            "double error NaN",
        ];
        expected.extend(middle("marker warning slow 50% done"));
        expected.extend(["enter first", "leave first", "enter second", "leave second"]);
        if compiler == "g++" {
            expected.extend(["enter scope", "enter solve", "leave solve", "leave scope"]);
        }
        assert_eq!(outline(&trace), expected);

        let report = trace.report();
        let expected = json!([
            ["cells", "#", "mesh", i64::MIN, i64::MAX, i64::MAX],
            ["bytes", "B", "mesh", u64::MAX, u64::MAX, u64::MAX],
            ["load", "%", "User", 0.25, 0.25, 0.25],
            ["error", "m", "User", "-Infinity", "-Infinity", "NaN"],
        ]);
        assert_eq!(counters(&report), expected);
        assert_eq!(report["messages"], json!([{"from": 0, "to": 0, "count": 1, "bytes": 100}]));
        assert!(rows(&report, "notes").contains(&json!("Comment: an example")));
        let site = |name| {
            trace.dump().iter().find(|event| event["region"] == name).unwrap()["site"].clone()
        };
        assert_eq!([site("step"), site("solve")], ["vt_example.c:22", "solver.c:12"]);
    }
}

#[test]
fn the_fortran_example_is_recorded_value_by_value() {
    let sandbox = Sandbox::new();
    for spelling in ["-funderscoring", "-fno-underscoring", "-fsecond-underscore"] {
        let program = build(&sandbox, "gfortran", "vt_example.F90", "vt", &["-DVTRACE", spelling]);
        let trace = record(&sandbox, &program, "0 1\n");
        let values = [
            "int64 small -2147483647",
            "int64 large 9223372036854775807",
            "float load 0.25",
            "double error 1e-300",
        ];
        assert_eq!(
            outline(&trace),
            [&["enter step"], &values[..], &middle("marker hint slow text")].concat()
        );
        let expected = json!([
            ["small", "#", "mesh", -i32::MAX, -i32::MAX, -i32::MAX],
            ["large", "B", "mesh", i64::MAX, i64::MAX, i64::MAX],
            ["load", "%", "User", 0.25, 0.25, 0.25],
            ["error", "m", "User", 1e-300, 1e-300, 1e-300],
        ]);
        assert_eq!(counters(&trace.report()), expected);
    }
}

#[test]
fn switched_off_macros_compile_to_nothing() {
    let sandbox = Sandbox::new();
    let symbols = |compiler: &str, source: &str, switches: &[&str]| {
        let mut command = sandbox.command(compiler);
        command.args(["-S", "-o", "-"]).args(switches).args(flags(&sandbox, &["vt", "--compile"]));
        command.arg(format!("{PROGRAMS}/{source}")).succeed().stdout.to_lowercase()
    };
    for (compiler, source) in [("g++", "vt_example.c"), ("gfortran", "vt_example.F90")] {
        assert!(!symbols(compiler, source, &[]).contains("vt_user_"));
        let parts = [
            ("COUNT", "count_"),
            ("COMMENT", "comment"),
            ("MARKER", "marker"),
            ("CONTROL", "trace_o"),
            ("MSG", "msg_"),
            ("REGION", "start"),
        ];
        for (switch, _) in parts {
            let found = symbols(compiler, source, &["-DVTRACE", &format!("-DVTRACE_NO_{switch}")]);
            for (other, symbol) in parts {
                assert_eq!(
                    found.contains(&format!("vt_user_{symbol}")),
                    other != switch,
                    "{switch} {other}"
                );
            }
        }
    }
    let inert = build(&sandbox, "gcc", "vt_example.c", "vt", &["-w"]);
    assert_eq!(sandbox.command(inert).succeed().stdout, "1 1 0\n");
}

#[test]
fn mistakes_are_named_once_and_the_program_runs_on() {
    let sandbox = Sandbox::new();
    let (output, trace) =
        sandbox.record(&[&build(&sandbox, "gcc", "vt_mistakes.c", "vt", &["-DVTRACE"])]);
    let report = trace.report();
    let warnings = report["warnings"].to_string();
    for mistake in [
        "no region open",
        "another region than the innermost",
        "VT_USER_START2 was given an invalid region id",
        "VT_COUNT_DEF was given an unknown type",
        "invalid group id",
        "value for an invalid counter id",
        "VT_MARKER_DEF was given an unknown type",
        "VT_MARKER was given an invalid id",
        "invalid communicator id",
    ] {
        assert_eq!(
            (output.stderr.matches(mistake).count(), warnings.matches(mistake).count()),
            (1, 1),
            "{mistake}"
        );
    }
    for later in [
        "3 calls of weft_enter had an invalid region id",
        "3 values had an invalid counter id",
        "3 messages of VT_MSG",
    ] {
        assert!(warnings.contains(later), "{warnings}");
    }
    assert_eq!((calls(&report, "begun"), calls(&report, "(invalid region id)")), (3, 6));
    assert_eq!(row(&report, "counters", "odd")["last"], 1.5);
    assert!(report["complete"] == true && !report.to_string().contains("definition lost"));
    let problems = problems(&trace).join("\n");
    assert!(
        problems.contains("thread 0: region '(invalid region id)' was entered (count 3"),
        "{problems}"
    );
    assert!(problems.contains("0: a value had an invalid counter id (count 3"), "{problems}");
    assert!(
        problems.contains("'never begun' was left out of order, or without being open (count 3"),
        "{problems}"
    );
}

#[test]
fn a_variable_that_is_set_inside_the_command_gets_a_warning() {
    let words = ["env", "VT_METRICS=task-clock", "MY_VT_FILTER_SPEC=rules", "true"];
    let said = Sandbox::new().recorder(&words).0.finish().stderr;
    assert!(said.contains("VT_METRICS has no effect inside the command"), "{said}");
    assert!(!said.contains("VT_FILTER_SPEC has"), "{said}");
}
