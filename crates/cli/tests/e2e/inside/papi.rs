//! Programs written against PAPI, built with weft's header and with Debian's.

use std::fs;
use std::process::Command;

use serde_json::Value;

use super::{assert_within, launcher, printed};
use crate::support::{Run, Sandbox, calls, measuring_test, skip};

pub fn flags(sandbox: &Sandbox, more: &[&str]) -> String {
    sandbox.weft(&["flags", "papi"]).args(more).succeed().stdout.trim().to_owned()
}

pub fn compile(sandbox: &Sandbox, compiler: &str, source: &str, more: &[&str]) -> String {
    let flags = flags(sandbox, &[]);
    sandbox.compile(compiler, source, &[more, &Vec::from_iter(flags.split(' '))].concat())
}

/// Runs the program as built with `weft flags papi`, where `perf_event` is allowed and where it is
/// not, and as built for the real library but run on weft's.
fn each_way(source: &str, mut check: impl FnMut(&Sandbox, &mut Command)) {
    for (is_ours, allowed) in [(true, true), (true, false), (false, true)] {
        let sandbox = Sandbox::new();
        let mut command = launcher(&sandbox, allowed);
        if is_ours {
            command.arg(compile(&sandbox, "gcc", source, &["-pthread"]));
        } else {
            command.arg(sandbox.compile("gcc", source, &["-pthread", "-DREAL_PAPI", "-lpapi"]));
            command.env("LD_LIBRARY_PATH", flags(&sandbox, &["--prefix"]) + "/lib");
        }
        check(&sandbox, &mut command);
    }
}

#[apply(measuring_test)]
fn event_sets_keep_their_rules_and_count_within_one_percent() {
    each_way("inside/papi_sets.c", |_, command| {
        let ratios = printed(&command.succeed());
        assert_eq!(ratios.len(), 6);
        ratios.iter().for_each(|(what, ratio)| assert_within(0.01, *ratio, 1.0, what));
    });
}

#[test]
fn overflows_reach_their_handler_and_their_histogram() {
    let mut interrupts = 0.0;
    each_way("inside/papi_overflow.c", |_, command| {
        // On a busy machine, the timer that stands in for perf_event can be very late.
        let mut seen = Vec::new();
        let is_right = (0..3).any(|at| {
            seen.push(printed(&command.succeed()));
            (0.6..1.1).contains(&seen[at]["inside"]) && seen[at]["outside"] < 0.3
        });
        assert!(is_right, "{seen:?}");
        interrupts += seen[0]["interrupts"];
    });
    if interrupts == 0.0 {
        skip("overflow by a counter's own interrupt needs perf_event");
    }
}

#[test]
fn regions_are_written_as_json() {
    let mut rates = 0.0;
    each_way("inside/papi_regions.c", |sandbox, command| {
        command
            .env("PAPI_EVENTS", "nonsense, PERF::page-faults,Task-Clock=Instant,perf::PAGE-FAULTS")
            .env("PMI_RANK", "12");
        rates += printed(&command.succeed())["rates"];
        let text = fs::read(sandbox.path("papi_hl_output/rank_000012.json")).unwrap();
        let json: Value = serde_json::from_slice(&text).unwrap();
        assert_eq!(json["event_definitions"]["task-clock"]["type"], "instant");
        let [outer, inner] = ["0", "1"].map(|at| &json["threads"]["0"]["regions"][at]);
        assert_eq!(
            [&outer["parent_region_id"], &inner["parent_region_id"], &inner["name"]],
            ["-1", "0", "in \"quotes\""]
        );
        let faults = &inner["perf::PAGE-FAULTS"];
        for (found, truth) in [
            (&faults["read_1"], 2e4),
            (&faults["region_value"], 4e4),
            (&outer["perf::PAGE-FAULTS"], 4e4),
        ] {
            assert_within(0.01, found.as_str().unwrap().parse().unwrap(), truth, "faults");
        }
        command.succeed();
        let folders =
            fs::read_dir(sandbox.path("")).unwrap().map(|entry| entry.unwrap().file_name());
        assert_eq!(
            folders.filter(|name| name.to_string_lossy().starts_with("papi_hl_output")).count(),
            2
        );
    });
    if rates == 0.0 {
        skip("PAPI's rates need hardware counters");
    }
}

#[test]
fn calls_after_a_shutdown_from_other_threads_in_handlers_and_at_exit_work() {
    each_way("inside/papi_lifetimes.c", |sandbox, command| {
        command.env("PMI_RANK", "0").succeed();
        let text = fs::read(sandbox.path("papi_hl_output/rank_000000.json")).unwrap();
        let json: Value = serde_json::from_slice(&text).unwrap();
        assert_eq!(
            ["0", "1"].map(|at| &json["threads"][at]["regions"]["0"]["name"]),
            ["first", "whole"]
        );
    });
}

#[test]
fn fortran_works_with_each_include_and_its_regions_are_traced() {
    for header in ["-DHEADER=1", "-DHEADER=77", "-DHEADER=90"] {
        let sandbox = Sandbox::new();
        let program = compile(&sandbox, "gfortran", "inside/papi.F90", &[header]);
        assert_eq!(calls(&sandbox.record(&[&program]).1.report(), "from Fortran"), 1);
    }
}

#[test]
fn a_program_that_links_the_real_papi_keeps_it() {
    let sandbox = Sandbox::new();
    let source = "#include <papi.h>\n#include <stdio.h>\nint main(void) {\n\
                  PAPI_library_init(PAPI_VER_CURRENT); puts(PAPI_strerror(PAPI_ENOEVNT)); }";
    fs::write(sandbox.path("real.c"), source).unwrap();
    sandbox.command("gcc").args(["real.c", "-lpapi"]).succeed();
    let untraced = sandbox.command("./a.out").succeed().stdout;
    assert!(!untraced.contains("weft"));
    assert_eq!(sandbox.record(&["./a.out"]).0.stdout, untraced);
}

#[test]
fn components_devices_and_all_threads_are_described_as_by_the_real_papi() {
    let sandbox = Sandbox::new();
    let real = sandbox.compile("gcc", "inside/papi_machine.c", &["-pthread", "-lpapi"]);
    let expected = sandbox.command(real).succeed().stdout;
    assert_eq!(expected.lines().count(), 9, "{expected}");
    each_way("inside/papi_machine.c", |_, command| {
        assert_eq!(command.succeed().stdout, expected);
        command.arg("uncountable").succeed();
    });
}
