//! Call-stack samples and time off the CPU.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use super::{assert_within, printed, recorder};
use crate::support::{Mpi, Run, Sandbox, Trace, measuring_test, skip, sum};

/// Seconds by call path.
fn folded(trace: &Trace) -> BTreeMap<String, f64> {
    let text = trace.weft(&["report", "--folded"]).succeed().stdout;
    let rows = text.lines().map(|line| line.rsplit_once(' ').unwrap());
    rows.map(|(path, us)| (path.to_owned(), us.parse::<f64>().unwrap() / 1e6)).collect()
}

fn below(stacks: &BTreeMap<String, f64>, start: &str) -> f64 {
    stacks.iter().filter(|(path, _)| path.starts_with(start)).map(|(_, seconds)| seconds).sum()
}

fn self_time(report: &Value, function: &str) -> f64 {
    sum(report, "samples", "seconds", |row| row["function"] == function)
}

#[apply(measuring_test)]
fn a_report_is_limited_to_a_sampled_function_if_it_runs_for_long() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("gcc", "inside/split.c", &["-pthread"]);
    let (mut command, trace) = recorder(&sandbox, true, &["--sample", "1000"], &[&program, "3"]);
    command.succeed();
    let limited = |name| trace.weft(&["report", "--json", "--region", name]).finish();
    let (whole, output) = (trace.report(), limited("light"));
    let part: Value = serde_json::from_str(&output.stdout).expect(&output.stderr);
    assert_within(0.05, self_time(&part, "light"), self_time(&whole, "light"), "light");
    assert_eq!(self_time(&part, "heavy"), 0.0);
    assert!(part["warnings"].to_string().contains("light was only sampled"));
    assert!(limited("aside").stderr.contains("no main thread stays in it"));
    assert!(limited("haevy").stderr.contains("Did you mean \"heavy\""));
}

#[apply(measuring_test)]
fn a_planted_split_is_found_within_three_points() {
    for (allowed, options) in
        [(true, &[][..]), (true, &["--sample", "2000"]), (false, &["--sample", "250"])]
    {
        let sandbox = Sandbox::new();
        let flags = ["-O2", "-fomit-frame-pointer", "-pthread"];
        let program = sandbox.compile("gcc", "inside/split.c", &flags);
        let (mut command, trace) = recorder(&sandbox, allowed, options, &[&program, "20"]);
        let truth = printed(&command.succeed());
        // The names must come from the trace alone.
        fs::remove_file(sandbox.path(&program)).unwrap();
        let (report, stacks) = (trace.report(), folded(&trace));
        let whole: f64 = truth.keys().map(|function| self_time(&report, function)).sum();
        let true_whole: f64 = truth.values().sum();
        assert_within(0.15, whole, true_whole, "all samples");
        // On a busy machine, the timer that stands in for perf_event skips many samples.
        let points = if allowed { 0.03 } else { 0.15 };
        for (function, seconds) in &truth {
            let share = self_time(&report, function) / whole;
            assert!(
                (share - seconds / true_whole).abs() < points,
                "{function}: {share} of {truth:?}"
            );
        }
        for (function, path) in [
            ("heavy", "main;realigned;heavy"),
            ("light", "main;realigned;light"),
            ("aside", "aside"),
        ] {
            assert_within(1e-4, stacks[path], self_time(&report, function), path);
        }
        assert!(!allowed || report["lines"][0]["site"] == "split.c:9", "{}", report["lines"]);
        assert_eq!(report["notes"].to_string().contains("from a timer"), !allowed);
    }
}

#[apply(measuring_test)]
fn short_threads_get_no_event_and_a_long_one_among_them_loses_no_time() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("gcc", "inside/short_threads.c", &["-pthread"]);
    let (output, trace) = sandbox.record(&[&program]);
    let (truth, report) = (printed(&output), trace.report());
    if truth["main"] == 0.0 || report["notes"].to_string().contains("before Linux") {
        return skip("threads do not have both a perf_event and a timer here");
    }
    assert_eq!((truth["brief"], truth["lasting"]), (0.0, 1.0));
    assert_within(0.1, below(&folded(&trace), "lasting"), truth["seconds"], "the long threads");
}

#[test]
fn workers_and_tasks_go_on_from_the_call_that_started_them() {
    for compiler in ["gcc", "clang"] {
        let sandbox = Sandbox::new();
        let program = sandbox.compile(
            compiler,
            "inside/joined.c",
            &["-fopenmp", "-fno-optimize-sibling-calls"],
        );
        let (mut command, trace) = recorder(&sandbox, true, &["--sample", "1000"], &[&program]);
        command.env("OMP_WAIT_POLICY", "passive").succeed();
        let stacks = folded(&trace);
        let paths = [
            ("main;first;team;leaf", 0.2),
            ("main;second;team;leaf", 0.4),
            ("main;maker;chore;leaf", 0.2),
        ];
        for (path, seconds) in paths {
            assert_within(
                0.2,
                below(&stacks, path),
                seconds,
                &format!("{compiler}: {path} in {stacks:?}"),
            );
        }
        let strays = stacks
            .keys()
            .filter(|path| path.contains("leaf") && !paths.iter().any(|p| path.starts_with(p.0)));
        assert_eq!(strays.collect::<Vec<_>>(), [""; 0], "{compiler}");
    }
}

#[test]
fn ten_thousand_samples_a_second_disturb_nothing() {
    let sandbox = Sandbox::new();
    for name in ["one", "two"] {
        let flags =
            ["-shared", "-fPIC", "-fno-optimize-sibling-calls", &format!("-DWORK=work_{name}")];
        fs::rename(
            sandbox.path(sandbox.compile("gcc", "inside/loaded.c", &flags)),
            sandbox.path(name),
        )
        .unwrap();
    }
    let program = sandbox.compile("g++", "inside/hostile.cpp", &["-pthread", "-ldl"]);
    for allowed in [true, false] {
        let (mut command, trace) =
            recorder(&sandbox, allowed, &["--sample", "10000"], &[&program, "./one", "./two"]);
        let output = command.succeed();
        assert_eq!((&*output.stdout, &*output.stderr), ("faults 0\nurgent 1\n", ""));
        // Both libraries are loaded at the same address, by turns.
        let report = trace.report();
        assert!(self_time(&report, "work_one") > 0.0 && self_time(&report, "work_two") > 0.0);
        assert!(folded(&trace).keys().any(|path| path.contains("raiser;raiser;raiser")));
    }
}

#[test]
fn the_place_of_an_unloaded_library_may_vanish_while_a_sample_looks_at_it() {
    let sandbox = Sandbox::new();
    let library = sandbox.compile("gcc", "inside/loaded.c", &["-shared", "-fPIC", "-DWORK=work"]);
    let program = sandbox.compile("gcc", "inside/vacated.c", &["-pthread", "-fno-stack-protector"]);
    let (mut command, trace) = sandbox.recorder_with("--sample 10000", &[&program, &library]);
    assert_eq!(command.succeed().stdout, "done\n");
    assert!(self_time(&trace.report(), "work") > 0.0);
}

#[apply(measuring_test)]
fn the_function_that_is_uneven_is_named_as_the_cause() {
    let (sandbox, mpi) = (Sandbox::new(), Mpi::open_mpi());
    let program = sandbox.compile_mpi(&mpi, "inside/uneven.c", &[]);
    // Other tests take the cores away for a time, which moves the waits.
    let mut seen = Vec::new();
    let is_right = (0..25).any(|_| {
        let (mut command, trace) = sandbox.mpi_recorder(&mpi, 2, &[&program]);
        command.env("WEFT_SAMPLE", "1000").succeed();
        assert!(folded(&trace).contains_key("main;MPI_Barrier"));
        let (report, change) = (trace.report(), ["whatif", "--json", "--scale", "transport=2"]);
        let (finding, cause) = (report["findings"][0]["text"].to_string(), &report["causes"][0]);
        let doubled: Value = serde_json::from_str(&trace.weft(&change).succeed().stdout).unwrap();
        let growth =
            doubled["predicted_s"].as_f64().unwrap() / doubled["elapsed_s"].as_f64().unwrap();
        seen.push(format!("{finding} {cause} {growth}"));
        finding.contains("waiting for chemistry (uneven.c:11)")
            && (&cause["rank"], &cause["region"]) == (&1.into(), &"chemistry".into())
            && (growth / (165.0 / 105.0) - 1.0).abs() < 0.1
    });
    assert!(is_right, "{seen:#?}");
}

#[apply(measuring_test)]
fn a_function_is_not_given_the_kernels_time_in_a_prediction() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile_annotated("gcc", "inside/kernel_bound.c", &[]);
    let trace = sandbox.record(&[&program]).1;
    let text = trace.weft(&["whatif", "--json", "--scale", "burn=0"]).succeed().stdout;
    let without: Value = serde_json::from_str(&text).unwrap();
    let left = without["predicted_s"].as_f64().unwrap() / without["elapsed_s"].as_f64().unwrap();
    assert_within(0.2, left, 0.5, "the share that is left");
}

#[apply(measuring_test)]
fn a_sleep_is_not_useful_work_with_samples_or_without() {
    let (sandbox, mpi) = (Sandbox::new(), Mpi::open_mpi());
    let program = sandbox.compile_mpi(&mpi, "inside/uneven.c", &[]);
    for rate in ["100", "0"] {
        let (mut command, trace) = sandbox.mpi_recorder(&mpi, 2, &[&program, "sleep"]);
        let truth = printed(&command.env("WEFT_SAMPLE", rate).succeed());
        let report = trace.report();
        let of_rank_0 = |key: &str| report["by_rank"][0][key].as_f64().unwrap();
        let (off, useful) = (of_rank_0("off_cpu_s"), of_rank_0("useful_s"));
        if rate == "0" {
            // Without samples, any time in MPI may have been the sleep.
            let in_mpi = sum(&report, "regions", "exclusive_s", |row| row["rank"] == 0);
            assert!(off > 0.9 * truth["slept0"] - in_mpi, "{off} {in_mpi} {truth:?}");
            assert_eq!(report["samples"], Value::Array(Vec::new()));
        } else {
            assert!(
                off > 0.7 * truth["slept0"] && useful < 0.3 * truth["slept0"] + truth["chemistry0"],
                "{off} {useful} {truth:?}"
            );
            assert!(of_rank_0("blocked_s") > 0.99 * truth["slept0"], "{}", report["by_rank"]);
            assert_eq!(report["off_cpu"][0]["region"], "usleep in main");
        }
    }
}

#[apply(measuring_test)]
fn a_sleep_in_a_region_is_time_off_the_cpu() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile_annotated("gcc", "inside/planted.c", &[]);
    let report = sandbox.record(&[&program]).1.report();
    let asleep = sum(&report, "off_cpu", "seconds", |row| row["region"] == "doze");
    assert!(asleep > 0.05, "{}", report["off_cpu"]);
}

#[test]
fn small_stacks_and_blocked_signals_are_sampled_without_harm() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("gcc", "inside/cramped.c", &["-pthread", "-Wl,-z,now"]);
    let (mut command, trace) = recorder(&sandbox, true, &["--sample", "1000"], &[&program]);
    let truth = printed(&command.succeed())["work"];
    assert_within(0.2, self_time(&trace.report(), "work"), truth, "work");
}

#[test]
fn unusual_stacks_and_libraries_without_build_ids_are_sampled() {
    let sandbox = Sandbox::new();
    for name in ["first", "other"] {
        let flags = ["-shared", "-fPIC", "-Wl,--build-id=none", &format!("-DNAME={name}")];
        let library = sandbox.compile("gcc", "inside/unusual.c", &flags);
        fs::rename(sandbox.path(library), sandbox.path(name)).unwrap();
    }
    let program = sandbox.compile("gcc", "inside/unusual.c", &[]);
    for (arguments, functions) in [
        (&["fibre"][..], &["work"][..]),
        (&["deep"], &["work"]),
        (&["callback"], &["work"]),
        (&["./first", "./other"], &["first", "other"]),
    ] {
        let (mut command, trace) =
            recorder(&sandbox, true, &[], &[&[program.as_str()], arguments].concat());
        command.succeed();
        let report = trace.report();
        for function in functions {
            let seconds = self_time(&report, function);
            assert!(seconds > 0.2, "{arguments:?}: {seconds} s in {function}");
        }
    }
}

#[apply(measuring_test)]
fn programs_that_exec_or_only_sleep_get_a_true_report() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("gcc", "inside/cramped.c", &["-pthread", "-Wl,-z,now"]);
    for next in ["true", &program] {
        let report = sandbox.record(&[&program, next]).1.report();
        assert_eq!(
            (&report["complete"], &report["warnings"]),
            (&true.into(), &Value::Array(Vec::new()))
        );
    }
    let report = sandbox.record(&["sleep", "0.4"]).1.report();
    assert!(report["by_rank"][0]["off_cpu_s"].as_f64().unwrap() > 0.39, "{}", report["by_rank"]);
}

#[test]
fn programs_with_a_sanitizer_run() {
    let sandbox = Sandbox::new();
    for sanitizer in ["-fsanitize=address", "-fsanitize=thread"] {
        let program = sandbox.compile("gcc", "inside/split.c", &[sanitizer, "-pthread"]);
        if !sandbox.command(&program).arg("0").finish().status.success() {
            crate::support::skip(format!("{sanitizer} fails here even untraced"));
            continue;
        }
        let output = sandbox.record(&[&program, "1"]).0;
        assert!(printed(&output).len() == 3 && !output.stderr.contains("Sanitizer:"), "{output:?}");
        let guest = sandbox.compile_annotated("gcc", "faults/guest.c", &[sanitizer, "-pthread"]);
        assert_eq!(
            crate::support::calls(&sandbox.record(&[&guest, "busy"]).1.report(), "step"),
            1_600_000
        );
    }
}

#[test]
fn a_crash_is_the_first_finding_and_names_its_rank() {
    let (sandbox, mpi) = (Sandbox::new(), Mpi::open_mpi());
    let program = sandbox.compile_mpi(&mpi, "inside/crash.c", &[]);
    let (mut command, trace) = sandbox.mpi_recorder(&mpi, 2, &[&program]);
    assert!(!command.finish().status.success());
    let finding = &trace.report()["findings"][0];
    let words =
        "crashed with SIGSEGV, most likely on rank 1, whose last call was MPI_Barrier (crash.c:10)";
    assert!(
        finding["kind"] == "crash" && finding["text"].as_str().unwrap().contains(words),
        "{finding}"
    );
}

#[apply(measuring_test)]
fn a_helper_that_is_joined_at_the_end_rules_out_no_gain() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("gcc", "inside/listener.c", &["-pthread"]);
    let trace = sandbox.record(&[&program]).1;
    let answer = trace.weft(&["whatif", "--json", "--scale", "work=0.5"]).succeed().stdout;
    let answer: Value = serde_json::from_str(&answer).unwrap();
    let [before, after] = ["elapsed_s", "predicted_s"].map(|key| answer[key].as_f64().unwrap());
    assert!((0.4..0.8).contains(&(after / before)), "{answer}");
}
