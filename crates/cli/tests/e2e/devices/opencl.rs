//! PoCL is a real, asynchronous device that runs on the processor.

use std::process::Command;

use serde_json::json;

use super::*;
use crate::support::{Mpi, Output, Sandbox, calls, measuring_test};

const SOURCE: &str = "devices/opencl.c";

fn on_pocl<'a>(sandbox: &Sandbox, command: &'a mut Command) -> &'a mut Command {
    command.env("OCL_ICD_VENDORS", "pocl.icd").env("POCL_MAX_PTHREAD_COUNT", "1");
    command.env("POCL_CACHE_DIR", sandbox.weft_home().with_file_name("pocl"))
}

fn recorder(sandbox: &Sandbox, options: &str, mode: &str) -> (Command, Trace) {
    let program = sandbox.compile("gcc", SOURCE, &["-lOpenCL"]);
    let (mut command, trace) = sandbox.recorder_with(options, &[&program, mode]);
    on_pocl(sandbox, &mut command);
    (command, trace)
}

/// Two ranks with two queues each. Rank 1 has the slower `advect`.
pub fn two_ranks(sandbox: &Sandbox) -> (Output, Trace) {
    let mpi = Mpi::mpich();
    let program = sandbox.compile_mpi(&mpi, SOURCE, &["-DWITH_MPI", "-lOpenCL"]);
    // Has the kernels built, which takes longer than the run.
    on_pocl(sandbox, sandbox.command(&program).arg("steps")).succeed();
    let (mut command, trace) = sandbox.mpi_recorder(&mpi, 2, &[&program, "steps"]);
    (on_pocl(sandbox, &mut command).succeed(), trace)
}

#[apply(measuring_test)]
fn kernels_have_their_own_counts_and_times_and_a_slow_one_is_the_cause() {
    let sandbox = Sandbox::new();
    let (output, trace) = two_ranks(&sandbox);
    let report = trace.report();
    assert_no_flaws(&report);
    let found = ["advect", "diffuse", "copy from device"].map(|name| amounts(&report, name));
    assert_eq!(found, [[40, 0], [40, 0], [40, 40 * 64]]);
    assert_eq!(json!([report["ranks"], report["loops"][0]["steps"]]), json!([2, 20]));
    assert_eq!(output.stdout.lines().count(), 2);
    for line in output.stdout.lines() {
        let own = Vec::from_iter(line.split(' ').map(|word| word.parse::<f64>().unwrap()));
        for (kernel, truth) in [("advect", own[1]), ("diffuse", own[2])] {
            let found = seconds(&report, own[0] as u64, kernel);
            assert!((found / truth - 1.0).abs() < 0.02, "{kernel}: {found} s, truly {truth} s");
        }
    }

    let findings = report["findings"].as_array().unwrap();
    let uneven =
        findings.iter().find(|own| own["kind"] == "device_imbalance").unwrap()["text"].to_string();
    assert!(
        uneven.contains("Rank 0 waits in MPI_Allreduce") && uneven.contains("advect on rank 1"),
        "{uneven}"
    );
    // Each of the four ways to wait must pass on the gain.
    assert!(gain_without_advect(&trace) > 0.7 * seconds(&report, 1, "advect"));
}

#[test]
fn the_program_sees_no_difference() {
    let sandbox = Sandbox::new();
    let (mut command, trace) = recorder(&sandbox, "", "looks");
    let alone = on_pocl(&sandbox, sandbox.command("./opencl").arg("looks")).succeed().stdout;
    assert!(alone.contains("profiling -7") && alone.contains("profiling 0"), "{alone}");
    assert_eq!(command.succeed().stdout, alone);
    let report = trace.report();
    assert_no_flaws(&report);
    assert_eq!(amounts(&report, "advect")[0], 11);
}

#[test]
fn every_kind_of_copy_has_its_bytes() {
    let sandbox = Sandbox::new();
    let (mut command, trace) = recorder(&sandbox, "", "copies");
    command.succeed();
    let report = trace.report();
    assert_no_flaws(&report);
    let names =
        ["copy to device", "copy from device", "copy on device", "fill on device", "other copy"];
    assert_eq!(
        names.map(|name| amounts(&report, name)),
        [[5, 7], [5, 31], [5, 31], [3, 14], [1, 32]]
    );
}

#[test]
fn queues_that_come_and_go_share_a_track_and_totals_keep_their_work() {
    let sandbox = Sandbox::new();
    for options in ["", "--profile-only"] {
        let (mut command, trace) = recorder(&sandbox, options, "many");
        command.succeed();
        let report = trace.report();
        assert_no_flaws(&report);
        assert_eq!(
            [amounts(&report, "advect")[0], calls(&report, "clEnqueueNDRangeKernel")],
            [30_000; 2]
        );
        let kernel_s = report["devices"][0]["kernel_s"].as_f64().unwrap();
        assert!((kernel_s / seconds(&report, 0, "advect") - 1.0).abs() < 0.01, "{kernel_s}");
        let names = Vec::from_iter(
            report["thread_names"].as_array().unwrap().iter().map(|row| &row["name"]),
        );
        assert_eq!(names, ["device 0 queue 1"]);
    }
    let (mut command, trace) = recorder(&sandbox, "--profile-only", "copies");
    command.succeed();
    assert_eq!(amounts(&trace.report(), "copy from device"), [5, 31]);
}

#[apply(measuring_test)]
fn a_queue_without_order_needs_its_waits_and_passes_on_gains_through_barriers() {
    let sandbox = Sandbox::new();
    let (mut command, trace) = recorder(&sandbox, "", "unordered");
    command.succeed();
    let report = trace.report();
    assert!(!report["findings"].to_string().contains("needless_syncs"), "{}", report["findings"]);
    assert!(gain_without_advect(&trace) > 0.7 * seconds(&report, 0, "advect"));
}

#[test]
fn status_names_the_kernel_that_does_not_end() {
    let sandbox = Sandbox::new();
    let (command, trace) = recorder(&sandbox, "", "hang");
    check_hang(command, &trace, "clFinish");
}

#[test]
fn the_drivers_frames_are_told_as_the_call_that_the_program_made() {
    let sandbox = Sandbox::new();
    let (mut command, trace) = recorder(&sandbox, "", "steps");
    command.env("POCL_KERNEL_CACHE", "0").succeed();
    let folded = trace.weft(&["report", "--folded"]).succeed().stdout;
    assert!(folded.contains(";clBuildProgram "), "{folded}");
    let mut own = folded.lines().filter(|stack| stack.starts_with("main;"));
    assert!(!own.any(|stack| stack.contains("clang::")), "{folded}");
}
