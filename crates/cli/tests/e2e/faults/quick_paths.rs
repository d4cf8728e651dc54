//! Each of the recorder's quick paths writes what its general one does.

use std::fmt::Debug;
use std::fs;
use std::process::Command;

use serde_json::Value;
use weft_counters::kernel::ClockSource;
use weft_format::chunk::{HEADER_BYTES, Header};
use weft_format::event::AsStored;
use weft_format::{Event, layout};

use crate::support::{Mpi, Run, Sandbox, Trace, skip};

#[track_caller]
fn assert_same<T: PartialEq + Debug>(quick: &[T], general: &[T]) {
    for (at, (quick, general)) in quick.iter().zip(general).enumerate() {
        assert_eq!(quick, general, "event {at}, by the quick path and by the general one");
    }
    assert_eq!(quick.len(), general.len());
}

/// Records a program both ways, and returns its events. The quick paths for regions, MPI and OpenMP
/// read the processor's counter, so any other clock turns them off.
fn same_both_ways(recorder: impl Fn() -> (Command, Trace)) -> Vec<Value> {
    if ClockSource::here() != ClockSource::Counter {
        skip("the quick paths need the processor's counter, so only the general ones ran");
    }
    let [quick, general] = [None, Some(("WEFT_CLOCK", "monotonic"))].map(|clock| {
        let (mut command, trace) = recorder();
        command.envs(clock).succeed();
        let mut events = trace.dump();
        // Chunks end where the times make them.
        events.retain(|event| event["event"] != "flush");
        let mut locks = Vec::new();
        for event in &mut events {
            // A lock's address differs from run to run.
            if let Some(lock) = event.get_mut("lock") {
                locks.extend(Some(lock.clone()).filter(|lock| !locks.contains(lock)));
                *lock = locks.iter().position(|known| known == lock).into();
            }
            event["time_ns"] = Value::Null;
            // Above an error's class, MPICH puts a hash that differs from run to run.
            event["code"] = event["code"].as_i64().map(|code| code & 0x7f).into();
        }
        events
    });
    assert_same(&quick, &general);
    quick
}

#[track_caller]
fn assert_has(events: &[Value], names: &[&str]) {
    for name in names {
        assert!(events.iter().any(|event| event["event"] == *name), "there is no {name}");
    }
}

#[test]
fn regions_are_the_same_by_the_quick_path() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile_annotated("gcc", "faults/quick_regions.c", &[]);
    let events = same_both_ways(|| sandbox.recorder_with("--sample 0", &[&program]));
    assert_has(&events, &["enter", "leave", "misuse", "gap"]);
}

#[test]
fn locks_and_chunks_are_the_same_by_the_quick_path() {
    for compiler in ["gcc", "clang"] {
        let sandbox = Sandbox::new();
        let program = sandbox.compile_annotated(compiler, "faults/quick_openmp.c", &["-fopenmp"]);
        let events = same_both_ways(|| sandbox.recorder_with("--sample 0", &[&program]));
        assert_has(&events, &["acquire", "release", "dispatch", "misuse", "gap"]);
    }
}

#[test]
fn mpi_calls_are_the_same_by_the_quick_path() {
    for mpi in Mpi::all() {
        let sandbox = Sandbox::new();
        let program = sandbox.compile_mpi(&mpi, "faults/quick_mpi.c", &[]);
        let events = same_both_ways(|| sandbox.mpi_recorder(&mpi, 1, &[&program]));
        assert_has(&events, &["send", "received", "arrived", "complete", "cancelled", "failed"]);
    }
}

#[test]
fn sites_above_a_binding_are_the_same_by_the_quick_path() {
    for mpi in Mpi::all().iter().filter(|mpi| mpi.name != "standard-abi") {
        let sandbox = Sandbox::new();
        let program = sandbox.compile_mpi(mpi, "faults/quick_binding.f90", &[]);
        let events = same_both_ways(|| sandbox.mpi_recorder(mpi, 1, &[&program]));
        assert!(events.iter().any(|event| event["site"] == "quick_binding.f90:13"));
    }
}

/// ovni's events as the only process of a trace stored them, each with the time since the one before.
fn stored_ovni_events(trace: &Trace) -> Vec<(u64, Event)> {
    let list = |folder| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files = list(trace.path.join(layout::NODES)).flat_map(list);
    let path = files.find(|path| path.extension().unwrap() == layout::EVENTS_EXTENSION);
    let (bytes, mut events) = (fs::read(path.unwrap()).unwrap(), Vec::new());
    let mut rest = &bytes[..];
    while let Some(header) = rest.first_chunk().and_then(Header::parse) {
        let chunk = rest.split_off(..HEADER_BYTES + header.length as usize).unwrap();
        let (mut input, mut time) = (&chunk[HEADER_BYTES..], header.start);
        while let Some(event) = Event::take(&mut input, &mut time, &AsStored) {
            events.extend(matches!(event, Event::Ovni { .. }).then_some((time, event)));
        }
    }
    events.windows(2).map(|pair| (pair[1].0.wrapping_sub(pair[0].0), pair[1].1)).collect()
}

#[test]
fn ovni_events_are_the_same_by_the_quick_path() {
    // On both sides of each change in a time step's length.
    const STEPS: [u64; 10] =
        [0, 1, 0x7f, 0x80, 0x3fff, 0x4000, 0x1f_ffff, 0x20_0000, 0xfff_ffff, 0x1000_0000];
    let sandbox = Sandbox::new();
    let flags = sandbox.weft(&["flags", "ovni"]).succeed().stdout;
    let flags = Vec::from_iter(flags.split_whitespace());
    let program = sandbox.compile("gcc", "faults/quick_ovni.c", &flags);
    // A flag that means nothing sends an event by the general path.
    let [quick, general] = ["0", "32"].map(|flags| {
        let (mut command, trace) = sandbox.recorder(&[&program, flags]);
        command.args(STEPS.map(|step| step.to_string())).succeed();
        stored_ovni_events(&trace)
    });
    assert_same(&quick, &general);
    let steps = STEPS.into_iter().cycle().take(8000 * STEPS.len()).skip(1);
    assert!(quick.iter().map(|event| event.0).eq(steps));
}
