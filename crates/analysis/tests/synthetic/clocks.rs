//! Nodes whose clocks are wrong, against the times at which things really happened.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use weft_analysis::listing::{Listing, Thread, Wanted};
use weft_analysis::{Limits, Options, Pattern, Report, Session};
use weft_format::{Definition, definition, layout};
use weft_read::Trace;
use weft_synthetic::{ClockErrors, Job, Truth};

const WRONG: ClockErrors = ClockErrors { offset_s: 3.0, drift_ppm: 100.0, wander_ppm: 0.0 };

/// Lasts about 10 s, in which the clocks drift apart by more than a step's waits.
const CLUSTER: Job = Job {
    ranks: 8,
    ranks_per_node: 2,
    steps: 400,
    work_ns: 25_000_000,
    noise_ns: 500_000,
    clock_errors: WRONG,
    ..Job::RING
};

fn analyse(job: &Job) -> (Truth, Report, Trace, tempfile::TempDir) {
    let (folder, session) = (tempfile::tempdir().unwrap(), Session::default());
    let truth = job.write(folder.path()).unwrap();
    let report = session.report(folder.path(), &Options::default()).unwrap().unwrap();
    (truth, report, session.open(folder.path()).unwrap(), folder)
}

fn backwards(trace: &Trace) -> usize {
    let wanted = Wanted { sent: true, ..Wanted::default() };
    let listing = Listing::new(trace, Limits::default(), wanted).unwrap();
    let threads = trace.processes.iter().map(|process| Thread { rank: process.rank, number: 0 });
    listing.sent(threads).filter(|m| m.receive.unwrap().leave < m.send.enter).count()
}

/// Each rank's waits of each kind, to 2% of all its waiting or of the mean rank's.
#[track_caller]
fn check(job: &Job) -> Report {
    let (truth, report, trace, _folder) = analyse(job);
    assert_eq!(
        (report.events, &report.warnings[..], backwards(&trace)),
        (truth.events, &[][..], 0)
    );
    let total = |waits: &weft_synthetic::Waits| waits.late_sender_s + waits.reduction_s;
    let mean = truth.waits.iter().map(total).sum::<f64>() / f64::from(job.ranks);
    for (rank, waits) in (0..).zip(&truth.waits) {
        let kinds =
            [(Pattern::LateSender, waits.late_sender_s), (Pattern::AllToAll, waits.reduction_s)];
        for (pattern, expected) in kinds {
            let rows = report.waits.iter().filter(|row| (row.rank, row.pattern) == (rank, pattern));
            let found: f64 = rows.map(|row| row.seconds).sum();
            let allowed = 0.02 * total(waits).max(mean);
            assert!(
                (found - expected).abs() <= allowed,
                "{rank} {pattern:?}: {found}, not {expected}"
            );
        }
    }
    assert!((report.elapsed_s / truth.elapsed_s - 1.0).abs() < 1e-3, "{}", report.elapsed_s);
    report
}

#[test]
fn offsets_of_seconds_and_drifts_of_100_ppm_are_found_and_undone() {
    let (_, _, _, folder) = analyse(&CLUSTER);
    assert!(backwards(&Trace::open(folder.path()).unwrap()) > 1000);

    let clocks = check(&CLUSTER).clocks.unwrap();
    assert_eq!((clocks.nodes, clocks.unaligned_nodes), (4, 0));
    assert!((clocks.offset_s - 6.0).abs() < 1e-4, "{clocks:?}");
    assert!((clocks.drift_ppm - 200.0).abs() < 1.0, "{clocks:?}");
    assert!(clocks.uncertainty_s.unwrap() < 10e-6 && clocks.bound_s.unwrap() < 50e-6, "{clocks:?}");
}

#[test]
fn a_wall_clock_that_is_decades_off_changes_no_wait() {
    let (_, sound, _, folder) = analyse(&CLUSTER);
    for file in fs::read_dir(layout::node_directory(folder.path(), "node1")).unwrap() {
        let path = file.unwrap().path().with_extension(layout::DEFINITIONS_EXTENSION);
        let mut bytes = Vec::new();
        for mut definition in definition::parse(&fs::read(&path).unwrap()).definitions {
            if let Definition::Anchor(anchor) = &mut definition {
                anchor.realtime_ns = anchor.monotonic_ns + 57 * 365 * 86_400_000_000_000;
            }
            definition.put(&mut bytes);
        }
        fs::write(path, bytes).unwrap();
    }
    let session = Session { uncached: true, ..Session::default() };
    let report = session.report(folder.path(), &Options::default()).unwrap().unwrap();
    let waited = |report: &Report| report.waits.iter().map(|row| row.seconds).sum::<f64>();
    assert!(report.clocks.unwrap().offset_s > 1e9);
    assert!((waited(&report) / waited(&sound) - 1.0).abs() < 0.02, "{}", waited(&report));
    assert_eq!(backwards(&session.open(folder.path()).unwrap()), 0);
}

#[test]
fn a_node_that_is_always_late_is_not_taken_for_a_wrong_clock() {
    // Order alone would let its clock be moved by the whole delay.
    let job = Job { ranks: 4, ranks_per_node: 1, delay: Some((2, 5_000_000)), ..CLUSTER };
    let clocks = check(&job).clocks.unwrap();
    assert!(clocks.uncertainty_s.unwrap() < 10e-6 && clocks.bound_s.unwrap() > 4e-3, "{clocks:?}");
}

#[test]
fn messages_alone_are_enough() {
    check(&Job { reduce_every: 0, ..CLUSTER });
    check(&Job { reduce_every: 0, ranks_per_node: 1, delay: Some((2, 5_000_000)), ..CLUSTER });
    check(&Job { reduce_every: 0, ranks: 64, ranks_per_node: 1, dimensions: 2, ..CLUSTER });
}

#[test]
fn clocks_that_wander_are_followed() {
    let clock_errors = ClockErrors { wander_ppm: 2.0, ..WRONG };
    for reduce_every in [0, 1, 50] {
        check(&Job {
            work_ns: 2_000_000_000,
            noise_ns: 2_000_000,
            reduce_every,
            clock_errors,
            ..CLUSTER
        });
    }
    // As when the kernel slews a clock that is the only one to be had.
    check(&Job { clock_errors: ClockErrors { wander_ppm: 200.0, ..WRONG }, ..CLUSTER });
}

#[test]
fn ranks_that_lose_their_cores_do_not_mislead_the_fit() {
    let busy = Job {
        ranks: 3,
        ranks_per_node: 1,
        steps: 200,
        work_ns: 2_000_000,
        stall_ns: 4_000_000,
        ..CLUSTER
    };
    for (seed, reduce_every) in (0..8).zip([0, 1].into_iter().cycle()) {
        for clock_errors in [ClockErrors::default(), WRONG] {
            let clocks = check(&Job { seed, reduce_every, clock_errors, ..busy }).clocks.unwrap();
            assert!((clocks.drift_ppm - 2.0 * clock_errors.drift_ppm).abs() < 50.0, "{clocks:?}");
        }
    }
}

#[test]
fn an_offset_too_small_to_turn_any_message_round_is_found_too() {
    let clock_errors = ClockErrors { offset_s: 0.001, ..ClockErrors::default() };
    let job =
        Job { ranks: 2, ranks_per_node: 1, delay: Some((0, 5_000_000)), clock_errors, ..CLUSTER };
    let (.., folder) = analyse(&job);
    assert_eq!(backwards(&Trace::open(folder.path()).unwrap()), 0);
    assert!((check(&job).clocks.unwrap().offset_s - 0.002).abs() < 1e-5);
}

#[test]
fn right_clocks_are_left_alone() {
    let job = Job { clock_errors: ClockErrors::default(), ..CLUSTER };
    let (truth, report, ..) = analyse(&job);
    let clocks = report.clocks.unwrap();
    assert_eq!((clocks.offset_s, clocks.drift_ppm, report.elapsed_s), (0.0, 0.0, truth.elapsed_s));
    assert!(analyse(&Job::RING).1.clocks.is_none());
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_message_arrives_before_it_was_sent(
        (ranks, ranks_per_node, dimensions) in (3..20_u32, 1..3_u32, 1..3_u32),
        (steps, reduce_every, tasks) in (1..200_u64, 0..4_u64, 0..3_u64),
        (work_ns, noise_ns) in (1_000..50_000_000_u64, 0..1_000_000_u64),
        (offset_s, drift_ppm, wander_ppm) in (0.0..1000.0, 0.0..300.0, 0.0..5.0),
        seed: u64,
    ) {
        let clock_errors = ClockErrors { offset_s, drift_ppm, wander_ppm };
        let threads = 1 + tasks as u32;
        let job = Job {
            ranks, ranks_per_node, steps, dimensions, reduce_every, tasks, threads, work_ns,
            noise_ns, clock_errors, seed, ..Job::RING
        };
        let (_, report, trace, _folder) = analyse(&job);
        prop_assert_eq!((backwards(&trace), &report.warnings[..]), (0, &[][..]));
    }
}

#[test]
fn readings_of_memory_move_with_their_clock() {
    let folder = tempfile::tempdir().unwrap();
    CLUSTER.write(folder.path()).unwrap();
    for node in 0..4 {
        let node = layout::node_directory(folder.path(), &format!("node{node}"));
        for path in fs::read_dir(node).unwrap().map(|file| file.unwrap().path()) {
            if path.extension() != Some(layout::DEFINITIONS_EXTENSION.as_ref()) {
                continue;
            }
            let mut bytes = Vec::new();
            for definition in definition::parse(&fs::read(&path).unwrap()).definitions {
                if let Definition::Exit(exit) = &definition {
                    let reading = definition::Memory { ticks: exit.ticks, bytes: 1, peak_bytes: 1 };
                    Definition::from(reading).put(&mut bytes);
                }
                definition.put(&mut bytes);
            }
            fs::write(path, bytes).unwrap();
        }
    }
    for process in Session::default().open(folder.path()).unwrap().processes {
        assert_eq!(process.usage.memory[0].time, process.end);
    }
}
