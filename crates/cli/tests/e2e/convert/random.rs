//! Seeded random threads, with the polls, tallies and gaps that real runs seldom mix.

use weft_format::field::{FixedCount, FixedDuration};
use weft_format::writer::ProcessWriter;
use weft_format::{Event, RegionKind, Role, StreamKind};

use super::imports::assert_survives_otf2;
use super::*;

fn write_process(trace: &Path, seed: u32) {
    let mut state = u64::from(seed);
    let mut below = |limit: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) % limit
    };
    let mut writer = ProcessWriter::create(trace, "node", seed).unwrap();
    writer.set_chunk_bytes(512);
    let stream = writer.stream(StreamKind::Thread, seed, 0).unwrap();
    let own = ["a", "b"].map(|name| writer.region(name, RegionKind::User, Role::Code).unwrap());
    let mpi = ["MPI_Test", "MPI_Iprobe"];
    let mpi = mpi.map(|name| writer.region(name, RegionKind::Mpi, Role::Completion).unwrap());
    let (mut now, mut depth) = (0, 0);
    for _ in 0..400 {
        now += 1 + below(3000);
        let (which, calls) = (below(2) as usize, FixedCount(1 + below(9) as u32));
        let (start, region) = (now, mpi[which]);
        let event = match below(20) {
            0..=4 if depth < 5 => {
                depth += 1;
                Event::Enter { region: own[which] }
            }
            5..=9 if depth > 0 => {
                depth -= 1;
                Event::Leave
            }
            10..=14 => {
                let (inside, span) = (1 + below(500), 500 + below(5000));
                now += span;
                Event::Poll {
                    region,
                    calls,
                    inside: FixedDuration(inside),
                    span: FixedDuration(span),
                }
            }
            15 => {
                depth = 0;
                Event::Gap
            }
            _ => {
                writer.write(stream, now, Event::Enter { region }).unwrap();
                writer.write(stream, now + 50, Event::Leave).unwrap();
                now += 50;
                Event::Tally { region: own[which], calls }
            }
        };
        writer.write(stream, start, event).unwrap();
    }
    writer.extend(stream, now + 1);
    writer.finish(now + 1).unwrap();
}

#[test]
fn random_threads_export_with_the_totals_of_their_reports() {
    let sandbox = Sandbox::new();
    let trace = Trace { path: sandbox.path("trace") };
    (1..=16).for_each(|seed| write_process(&trace.path, seed));
    assert_survives_otf2(&sandbox, &trace);
    for limits in [&[][..], &["--from", "123457ns", "--to", "654321ns"]] {
        let report = trace.weft(&["report", "--json"]).args(limits).succeed().stdout;
        let report: Value = serde_json::from_str(&report).unwrap();
        for format in FORMATS {
            assert_same_regions(&report, &exported(&sandbox, &trace, format, limits), format);
        }
    }
}

/// More than one handle of the library takes, and some of them alive at once.
#[test]
fn thousands_of_threads_are_one_otf2_archive() {
    let sandbox = Sandbox::new();
    let trace = Trace { path: sandbox.path("trace") };
    let mut writer = ProcessWriter::create(&trace.path, "node", 1 << 23).unwrap();
    let region = writer.region("solve", RegionKind::User, Role::Code).unwrap();
    for thread in 0..2500 {
        let start = 1000 * u64::from(thread);
        let stream = writer.stream(StreamKind::Thread, (1 << 23) + thread, start).unwrap();
        writer.write(stream, start, Event::Enter { region }).unwrap();
        writer.write(stream, start + 3000 + start % 7, Event::Leave).unwrap();
    }
    writer.finish(3_000_000).unwrap();
    let report = trace.weft(&["report", "--json"]).succeed().stdout;
    let report: Value = serde_json::from_str(&report).unwrap();
    let archive = export(&sandbox, &trace, "otf2", &[]);
    assert_eq!(std::fs::read_dir(archive.join("traces")).unwrap().count(), 2 * 2500);
    let again = import(&sandbox, &archive).weft(&["report", "--json"]).succeed().stdout;
    let again: Value = serde_json::from_str(&again).unwrap();
    assert_eq!(again["regions"][0]["calls"], 2500);
    assert_eq!(again["regions"], report["regions"]);
}
