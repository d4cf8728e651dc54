//! Small files that claim to be vast. The crate's allocator ends the test if they are believed.

use weft_analysis::{Error, Options, Report, Session};
use weft_format::definition::{Comm, Counter, Label, Rank, Region};
use weft_format::field::Duration;
use weft_format::writer::ProcessWriter;
use weft_format::{
    CommId, CounterId, CounterType, Event, LabelId, MAX_DEPTH, Mcv, RegionId, RegionKind, Role,
    StreamKind, definition,
};

/// Of four processes, each with one thread.
fn report(write: impl Fn(&mut ProcessWriter, u32)) -> Result<Report, Error> {
    let trace = tempfile::tempdir().unwrap();
    for rank in 0..4 {
        let mut writer = ProcessWriter::create(trace.path(), "node", rank).unwrap();
        writer.stream(StreamKind::Thread, rank, 0).unwrap();
        write(&mut writer, rank);
        writer.finish(1000).unwrap();
    }
    Session::default().report(trace.path(), &Options::default()).map(Option::unwrap)
}

#[test]
fn large_ids_take_no_room() {
    let id = (1 << 24) - 1;
    let report = report(|writer, _| {
        let (name, kind, role) = (|| "far".into(), RegionKind::User, Role::Code);
        let region =
            Region { id: RegionId(id), name: name(), kind, role, module: None, address: 0 };
        writer.define(region).unwrap();
        let (id, value_type) = (CounterId(id), CounterType::Double);
        writer
            .define(Counter { id, name: name(), group: name(), unit: name(), value_type })
            .unwrap();
        writer.define(Label { id: LabelId(id.0), text: name() }).unwrap();
        writer.write(0, 1, Event::Enter { region: RegionId(id.0) }).unwrap();
    })
    .unwrap();
    assert_eq!(&*report.regions[0].name, "(invalid region id)");
}

#[test]
fn a_large_job_of_which_little_is_there_takes_no_room() {
    let size = 1 << 24;
    let report = report(|writer, own| {
        let rank = size - 1 - own;
        writer.define(Rank { job: 0, rank, size }).unwrap();
        writer.define(Comm::world(CommId(1), rank, size)).unwrap();
    })
    .unwrap();
    assert!(
        report.warnings.contains(&"16777212 of the job's 16777216 ranks left no trace.".into())
    );
}

#[test]
fn nesting_past_the_limit_is_left_out() {
    let report = report(|writer, _| {
        for depth in 0..2 * MAX_DEPTH {
            let region = writer.region(&format!("r{depth}"), RegionKind::User, Role::Code).unwrap();
            writer.write(0, 1, Event::Enter { region }).unwrap();
        }
    })
    .unwrap();
    assert_eq!(report.profile.len(), MAX_DEPTH);
    assert!(report.warnings.iter().any(|warning| warning.contains("deeper than 4096")));
}

#[test]
fn a_run_of_centuries_is_refused() {
    let refusal = report(|writer, _| writer.extend(0, 1 << 62)).err();
    assert!(matches!(refusal, Some(Error::TooLong { rank: 0, days: 53_375 })), "{refusal:?}");
}

#[test]
fn ovni_clocks_that_wrap_around_are_refused() {
    for clocks in [[0, 1 << 62, u64::MAX], [5, 1 << 62, (1 << 63) + 1]] {
        let refusal = report(|writer, rank| {
            let stream = writer.stream(StreamKind::Ovni, rank, 0).unwrap();
            for clock in clocks {
                writer.write(stream, clock, Event::Ovni { mcv: Mcv(*b"OB.") }).unwrap();
            }
        })
        .err();
        assert!(matches!(refusal, Some(Error::TooLong { rank: 0, .. })), "{refusal:?}");
    }
}

#[test]
fn samples_of_centuries_are_cut_to_what_a_run_can_hold() {
    let report = report(|writer, rank| {
        let stream = writer.stream(StreamKind::Samples, rank, 0).unwrap();
        for time in 1..4 {
            writer.write(stream, time, Event::Frame { depth: 0, module: -1, address: 0 }).unwrap();
            writer.write(stream, time, Event::Sample { depth: 1, cpu_ns: u64::MAX }).unwrap();
        }
    })
    .unwrap();
    let days = report.samples.iter().map(|row| (row.seconds / 86_400.0).round());
    assert_eq!(Vec::from_iter(days), [417.0; 4]);
    assert_eq!(report.warnings.iter().filter(|text| text.contains("over 400 days")).count(), 1);
}

#[test]
fn recording_never_costs_more_than_the_run_took() {
    let flush = Event::Flush { duration: Duration(1 << 40) };
    let report = report(|writer, _| writer.write(0, 1, flush).unwrap()).unwrap();
    assert_eq!((report.recorder.seconds, report.recorder.share), (report.total_s, 1.0));
}

#[test]
fn false_frames_are_not_all_checked() {
    // Each claims 8 MiB, so checking all would take hours.
    let frames = [definition::MAGIC, (8u32 << 20).to_le_bytes()].concat().repeat(2 << 20);
    assert_eq!(definition::parse(&frames).damaged_bytes, frames.len());
}
