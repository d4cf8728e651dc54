//! The events of each construct.

use std::thread;
use std::time::Duration;

use super::events::Events;
use super::{SETTINGS, Toolchain, own_figures, record};
use crate::support::{Output, Run, Sandbox};

/// Runs a program that counts its own constructs, and checks that the trace has as many.
fn counted(toolchain: &Toolchain, source: &str) -> (Output, Events) {
    let sandbox = Sandbox::new();
    let (output, trace) = record(&sandbox, &[&toolchain.build(&sandbox, source, &[])]);
    let events = Events::checked(&trace);
    events.check_tasks_end();
    events.check_sites_are_in(source);
    for (name, count) in own_figures(&output).into_iter().filter(|row| row.0.starts_with("omp")) {
        assert_eq!(events.calls(name), count as u64, "{name}");
    }
    (output, events)
}

fn corner(toolchain: &Toolchain, name: &str) -> Events {
    let sandbox = Sandbox::new();
    Events::checked(&record(&sandbox, &[&toolchain.build(&sandbox, "omp_corners.c", &[]), name]).1)
}

#[test]
fn regions_worksharing_and_locks_are_counted_exactly() {
    for toolchain in Toolchain::all() {
        let (output, events) = counted(&toolchain, "omp_constructs.c");
        let own = own_figures(&output);
        let iterations = events.ids("dispatch", "iterations").iter().sum::<u64>() as f64;
        if toolchain.is_llvm {
            assert_eq!(events.calls("omp barrier") as f64, own["barriers"]);
            // Newer runtimes also report sections, once for each thread.
            assert!(
                (0.0..=5.0).contains(&(iterations - own["iterations"])),
                "{iterations}: {own:?}"
            );
        } else {
            // The barrier after `single copyprivate` looks like any other, and there are 4 sections.
            assert_eq!(events.calls("omp barrier") as f64, own["barriers"] + 3.0);
            assert_eq!(iterations, own["iterations"] + 4.0);
        }
    }
}

#[test]
fn fortran_is_counted_exactly() {
    let (output, events) = counted(&Toolchain::gcc(), "omp_constructs.f90");
    let iterations: u64 = events.ids("dispatch", "iterations").iter().sum();
    assert_eq!(iterations as f64, own_figures(&output)["iterations"]);
}

#[test]
fn tasks_of_every_form_are_counted_exactly() {
    for toolchain in Toolchain::all() {
        let (output, events) = counted(&toolchain, "omp_tasks.cpp");
        let own = own_figures(&output);
        let flags = events.ids("task_create", "flags");
        let with = |flag| flags.iter().filter(|&flags| flags & flag != 0).count() as f64;
        // LLVM also calls the task outside any parallel region undeferred.
        assert_eq!(with(1), own["undeferred"] + f64::from(toolchain.is_llvm));
        assert_eq!(with(2), own["untied"]);
        assert_eq!(events.named("depend").count() as f64, own["dependences"]);
        assert_eq!(events.named("depend").filter(|e| e["kind"] == "in").count(), 11);
        assert_eq!(events.named("group_begin").count(), events.named("group_end").count());
    }
}

#[test]
fn workers_leave_their_last_barrier_at_the_join_however_long_they_then_idle() {
    for toolchain in Toolchain::all() {
        assert_eq!(corner(&toolchain, "idle").calls("omp parallel"), 4002);
    }
}

#[test]
fn cancellation_still_discards_tasks() {
    for toolchain in Toolchain::all() {
        let events = corner(&toolchain, "cancel");
        assert!(events.calls("omp cancel") >= 2 && events.calls("omp task") < 50);
    }
}

#[test]
fn task_reductions_doacross_loops_teams_and_targets_run_unchanged() {
    for toolchain in Toolchain::all() {
        let events = corner(&toolchain, "rare");
        assert_eq!((events.calls("omp teams"), events.calls("omp task")), (1, 2));
        if !toolchain.is_llvm {
            assert_eq!((events.calls("omp doacross"), events.calls("omp target")), (18, 1));
        }
    }
}

#[test]
fn the_entry_points_of_old_gcc_are_recorded() {
    let events = corner(&Toolchain::gcc(), "control");
    assert_eq!(events.calls("omp implicit barrier"), 6);
    assert_eq!(events.named("team_request").filter(|e| e["by_program"] == true).count(), 3);
}

#[test]
fn omp_control_tool_pauses_resumes_and_ends_recording() {
    for toolchain in Toolchain::all().iter().filter(|toolchain| toolchain.is_llvm) {
        let sandbox = Sandbox::new();
        let program = toolchain.build(&sandbox, "omp_corners.c", &[]);
        let events = Events(record(&sandbox, &[&program, "control"]).1.dump());
        assert_eq!((events.calls("omp parallel"), events.calls("omp implicit task")), (3, 6));
    }
}

#[test]
fn a_wait_that_never_ends_names_its_lock() {
    for toolchain in Toolchain::all() {
        let sandbox = Sandbox::new();
        let program = toolchain.build(&sandbox, "omp_corners.c", &[]);
        let (mut command, trace) = sandbox.recorder(&[&program, "deadlock"]);
        let running = command.envs(SETTINGS).start();
        let is_stuck = || {
            thread::sleep(Duration::from_millis(20));
            trace.weft(&["dump"]).finish().stdout.matches("acquire").count() == 2
        };
        assert!((0..1000).any(|_| is_stuck()));
        running.signal(libc::SIGKILL);
        running.finish();
        let locks = Events(trace.dump()).ids("acquire", "lock");
        assert_eq!(locks[0], locks[1]);
    }
}

#[test]
fn each_critical_section_has_a_short_id_of_its_own() {
    for compiler in ["gcc", "clang"] {
        let sandbox = Sandbox::new();
        let program = sandbox.compile_annotated(compiler, "faults/quick_openmp.c", &["-fopenmp"]);
        let (mut command, trace) = sandbox.recorder(&[&program]);
        command.succeed();
        let events = Events(trace.dump());
        let [mut acquired, mut released] = ["acquire", "release"].map(|it| events.ids(it, "lock"));
        acquired.dedup();
        released.dedup();
        assert_eq!(acquired, released);
        // Two sections, and a lock of the program's own, which keeps its address.
        assert!(
            acquired.iter().map(|&id| id < 128).eq([true, true, false]),
            "{compiler}: {acquired:?}"
        );
    }
}

#[test]
fn memory_does_not_grow_with_the_number_of_tasks() {
    for toolchain in Toolchain::all() {
        let sandbox = Sandbox::new();
        let program = toolchain.build(&sandbox, "omp_corners.c", &[]);
        let peak =
            |tasks| own_figures(&record(&sandbox, &[&program, "flood", tasks]).0)["peak KiB"];
        let growth = peak("1000000") - peak("20000");
        assert!(growth < 900.0, "{growth} KiB");
    }
}
