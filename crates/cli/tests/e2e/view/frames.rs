//! What the server sums, against the report and against traces that are worked out by hand.

use serde_json::{Value, json};
use weft_format::definition::{Comm, Counter, Rank, Track};
use weft_format::writer::ProcessWriter;
use weft_format::{CommId, CounterId, CounterType, Event, RegionKind, Role, StreamKind, TrackKind};

use super::{MARKUP, Viewer, generate, marked_up};
use crate::support::{Sandbox, Trace, sum};

/// Four characters for each column, with the runs spelled out.
fn states(band: &Value) -> Vec<u8> {
    let mut states = Vec::new();
    for character in band["states"].as_str().unwrap().bytes() {
        match character {
            b'a'.. => {
                (b'a'..=character).for_each(|_| states.extend_from_within(states.len() - 4..))
            }
            _ => states.push(character),
        }
    }
    states
}

/// The mean share of work, MPI, the runtime and waiting in a band.
fn shares(band: &Value) -> [f64; 4] {
    let states = states(band);
    let total = |state| states[state..].iter().step_by(4).map(|c| f64::from(c - b'(')).sum::<f64>();
    [0, 1, 2, 3].map(|state| total(state) / 50.0 / (states.len() / 4) as f64)
}

#[test]
fn pixels_add_up_to_the_report_at_every_scale() {
    let sandbox = Sandbox::new();
    let trace = generate(&sandbox, 6, 300, 20);
    let (viewer, report) = (Viewer::start(&trace), trace.report());
    for (columns, bands) in [(8, 6), (170, 3), (4_000, 6), (900, 1)] {
        let frame = viewer.ask(&format!(
            "frame?to=300000000&rows=0-5&bands={bands}&width={columns}&columns={columns}"
        ));
        for (at, band) in frame["bands"].as_array().unwrap().iter().enumerate() {
            let own = |row: &Value| row["rank"].as_u64().unwrap() * bands / 6 == at as u64;
            let share = |field| sum(&report, "by_rank", field, own) / 0.3 * bands as f64 / 6.0;
            let truth =
                [share("useful_s"), share("mpi_s") - share("waiting_s"), 0.0, share("waiting_s")];
            let found = shares(band);
            assert!((0..4).all(|s| (found[s] - truth[s]).abs() < 0.011), "{found:?} {truth:?}");
        }
    }
    let all = viewer.ask("frame?to=300000000&rows=0-5&bands=6&width=500&columns=500&lanes=2");
    assert_eq!(all["hidden_arrows"], 6 * 300);
    let step = viewer.ask("frame?from=5000000&to=6000000&rows=0-5&bands=6&width=500&columns=500");
    let ends =
        step["arrows"].as_array().unwrap().iter().map(|a| json!([a["from"], a["to"], a["bytes"]]));
    assert!(ends.eq((0..6).map(|rank| json!([rank, (rank + 1) % 6, 512]))));
    // An arrow stays when both its ends are out of view, and only rows that were asked for count.
    let longest = step["arrows"].as_array().unwrap().iter();
    let time = |arrow: &Value, end| arrow[end].as_u64().unwrap();
    let longest = longest.max_by_key(|arrow| time(arrow, "end") - time(arrow, "start")).unwrap();
    let (from, row) = (time(longest, "start") + 100, &longest["from"]);
    let within = viewer.ask(&format!(
        "frame?from={from}&to={}&rows={row}-{row}&bands=1&width=500&columns=500",
        from + 50
    ));
    assert_eq!(within["arrows"], json!([longest]));
    let apart =
        viewer.ask("frame?from=5000000&to=6000000&rows=1-1,4-4&bands=2&width=500&columns=500");
    assert_eq!(apart["bands"], json!([step["bands"][1], step["bands"][4]]));
    let path = step["path"].as_array().unwrap().iter();
    let length: i64 = path.map(|p| p[1].as_i64().unwrap() - p[0].as_i64().unwrap()).sum();
    assert!((8 * 498..=8 * 500).contains(&length), "{length}");
}

#[test]
fn hundreds_of_rows_from_afar_look_as_each_does_alone() {
    let sandbox = Sandbox::new();
    let viewer = Viewer::start(&generate(&sandbox, 300, 4, 900));
    for window in ["from=0&to=4000000", "from=400000&to=3900000", "from=1000000&to=5000000"] {
        let frame = |rows| viewer.ask(&format!("frame?{window}&{rows}&width=50&columns=50"));
        let all = frame("rows=0-299&bands=100");
        for (band, rows) in [(0, "rows=0-2&bands=1"), (57, "rows=171-173&bands=1")] {
            let (summed, alone) = (states(&all["bands"][band]), states(&frame(rows)["bands"][0]));
            assert_eq!((summed.len(), alone.len()), (200, 200));
            assert!(
                summed.iter().zip(&alone).all(|(a, b)| a.abs_diff(*b) <= 2),
                "{summed:?} {alone:?}"
            );
        }
    }
}

#[test]
fn a_region_does_not_list_the_messages_of_the_calls_within_it() {
    let sandbox = Sandbox::new();
    let path = sandbox.path("trace");
    let mut writer = ProcessWriter::create(&path, "node", 1 << 23).unwrap();
    writer.define(Rank { job: 0, rank: 0, size: 1 }).unwrap();
    writer.define(Comm::world(CommId(0), 0, 1)).unwrap();
    let stream = writer.stream(StreamKind::Thread, 1 << 23, 0).unwrap();
    let step = writer.region("step", RegionKind::User, Role::Code).unwrap();
    let call = writer.region("MPI_Sendrecv", RegionKind::Mpi, Role::PointToPoint).unwrap();
    let (channel, bytes) = (writer.channel(stream, (CommId(0), 0, 0)), 8);
    for (time, event) in [
        (100, Event::Enter { region: step }),
        (200, Event::Enter { region: call }),
        (200, Event::Send { channel, bytes }),
        (200, Event::Receive { channel }),
        (200, Event::Received { channel, bytes }),
        (300, Event::Leave),
        (400, Event::Leave),
    ] {
        writer.write(stream, time, event).unwrap();
    }
    writer.finish(500).unwrap();
    let viewer = Viewer::start(&Trace { path });
    let ends = |time| viewer.ask(&format!("point?time={time}"))["arrows"].as_array().unwrap().len();
    assert_eq!([150, 250, 350].map(ends), [0, 2, 0]);
}

#[test]
fn calls_are_exact_when_they_can_be_seen() {
    let sandbox = Sandbox::new();
    let viewer = Viewer::start(&generate(&sandbox, 2, 10, 500));
    let regions = viewer.ask("trace")["regions"].clone();
    let id = |name| regions.as_array().unwrap().iter().position(|r| r[0] == name).unwrap();
    let (outer, inner) = (id("outer"), id("inner"));
    let lanes = |window: &str| {
        let frame =
            viewer.ask(&format!("frame?{window}&rows=0-0&bands=1&width=200&columns=200&lanes=2"));
        frame["bands"][0]["lanes"].clone()
    };
    // In each 100 ns, outer runs from 0 to 60 and inner from 20 to 40.
    let exact =
        json!([[0, 480, outer, 0, 800, 1280, outer, 0], [160, 320, inner, 0, 960, 1120, inner, 0]]);
    assert_eq!(lanes("from=7012300&to=7012500"), exact);
    // From afar they cover three quarters and one quarter of their lanes, rounded up.
    let far = lanes("from=7000000&to=7800000");
    assert_eq!(json!([far[0][2], far[0][3], far[1][2], far[1][3]]), json!([outer, 3, inner, 1]));

    let call = |region, start: u64, end: u64| json!({ "region": region, "start": 7_012_300 + start, "end": 7_012_300 + end });
    assert_eq!(
        viewer.ask("point?row=1&time=7012330")["stack"],
        json!([call(outer, 0, 60), call(inner, 20, 40)])
    );
    assert_eq!(
        viewer.ask("search?rows=0-1&text=OUT&time=7012300&row=0"),
        json!([1, call(outer, 0, 60)])
    );
    assert_eq!(
        viewer.ask("search?rows=0-1&text=inn&time=7012400&back=1"),
        json!([1, call(inner, 20, 40)])
    );
    assert_eq!(viewer.ask("search?rows=0-1&text=absent"), Value::Null);
}

#[test]
fn counters_markers_and_processors_are_where_they_happened() {
    let sandbox = Sandbox::new();
    let viewer = Viewer::start(&marked_up(&sandbox));
    let frame = viewer.ask("frame?to=2000&rows=0-0&bands=1&width=4&columns=4&counters=0");
    assert_eq!(frame["counters"], json!([[null, null, [2.5, 2.5], [-4.0, 2.5]]]));
    assert_eq!(frame["marks"], json!([[24, 0, 2]]));
    assert_eq!(viewer.ask("point?time=1490&reach=20")["marks"][0]["text"], MARKUP);

    assert_eq!(viewer.ask("trace")["rows"][0][5], 3_000, "its last sign of life");
    let cpus = viewer.ask("trace")["cpus"].clone();
    assert_eq!((&cpus[0][1], &cpus[1][1]), (&json!(3), &json!(5)));
    let frame = viewer.ask("frame?cpu=1&to=2000&rows=0-1&bands=2&width=10&columns=10&lanes=1");
    let boxes = [0, 1].map(|cpu| &frame["bands"][cpu]["lanes"][0]).map(|b| json!([b[0], b[1]]));
    assert_eq!(boxes, [json!([40, 72]), json!([72, 80])]);
    assert_eq!([0, 1].map(|cpu| shares(&frame["bands"][cpu])[0]), [0.9, 0.1]);
}

#[test]
fn a_counters_rate_holds_from_one_reading_to_the_next() {
    const MS: u64 = 1_000_000;
    let sandbox = Sandbox::new();
    let path = sandbox.path("trace");
    let mut writer = ProcessWriter::create(&path, "node", 1 << 23).unwrap();
    let enter = Event::Enter { region: writer.region("a", RegionKind::User, Role::Code).unwrap() };
    let (counter, [name, group, unit]) = (CounterId(0), ["faults", "perf", ""].map(Into::into));
    writer
        .define(Counter { id: counter, name, group, unit, value_type: CounterType::Int64 })
        .unwrap();
    let counted = |amount| (0, Event::Counted { counter, amount, estimated: false });
    let stream = writer.stream(StreamKind::Thread, 1 << 23, 0).unwrap();
    // 3 in the first millisecond, none in the second, and 5 in the third, of which 4 in a moment.
    let first = [counted(3), (MS, enter), (2 * MS, Event::Leave), counted(4), (2 * MS + 9, enter)];
    let mut now = 0;
    for (time, event) in first.into_iter().chain([counted(1), (3 * MS, Event::Leave)]) {
        now = time.max(now);
        writer.write(stream, now, event).unwrap();
    }
    writer.finish(3 * MS).unwrap();
    let viewer = Viewer::start(&Trace { path });
    let frame = viewer.ask("frame?to=3000000&rows=0-0&bands=1&width=3&columns=3&counters=0");
    assert_eq!(frame["counters"], json!([[[3e3, 3e3], [0.0, 0.0], [5e3, 5e3]]]));
}

#[test]
fn tasks_are_told_apart_by_their_sites() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("gcc", "manual/app.c", &["-fopenmp"]);
    let trace = sandbox.record(&[&program]).1;
    let (viewer, report) = (Viewer::start(&trace), trace.report());
    let label = format!("omp task ({})", report["tasks"][0]["site"].as_str().unwrap());
    assert!(viewer.ask("trace")["regions"].as_array().unwrap().contains(&json!([label, "task"])));
    assert_ne!(viewer.ask("search?rows=0-1&text=task+(app.c"), Value::Null);
}

/// For 1 ms, the main thread sleeps, a second one works for half of it, and a third only waits.
fn write_hosted(path: &std::path::Path) -> std::io::Result<()> {
    let mut writer = ProcessWriter::create(path, "node", 1 << 23)?;
    let sleep = writer.region("nanosleep", RegionKind::Thread, Role::Sleep)?;
    let wait = writer.region("pthread_cond_wait", RegionKind::Thread, Role::ConditionWait)?;
    writer.define(Rank { job: 0, rank: 0, size: 1 })?;
    for (number, (region, from)) in (0..).zip([(sleep, 0), (wait, 500_000), (wait, 0)]) {
        let stream = writer.stream(StreamKind::Thread, (1 << 23) + number, 0)?;
        writer.define(Track { stream, kind: TrackKind::Plain })?;
        writer.write(stream, from, Event::Enter { region })?;
        writer.write(stream, 1_000_000, Event::Leave)?;
    }
    writer.finish(1_000_000)
}

#[test]
fn a_sleeping_host_and_a_helper_are_idle_as_in_the_report() {
    let sandbox = Sandbox::new();
    let trace = Trace { path: sandbox.path("trace") };
    write_hosted(&trace.path).unwrap();
    let frame = Viewer::start(&trace).ask("frame?to=1000000&rows=0-2&bands=3&width=10&columns=10");
    let found = [0, 1, 2].map(|row| shares(&frame["bands"][row]));
    assert_eq!(found, [[0.0; 4], [0.5, 0.0, 0.0, 0.5], [0.0; 4]]);
}
