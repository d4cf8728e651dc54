//! Counters, samples and the program's own messages.

use std::fs;

use serde_json::json;
use weft_format::definition::{Counter, Label};
use weft_format::writer::ProcessWriter;
use weft_format::{CounterId, CounterType, Event, LabelId, StreamKind};

use super::*;

/// One thread with a real counter for each series, and a message to itself.
fn synthetic(sandbox: &Sandbox, series: &[(&str, &[f64])]) -> Trace {
    let (path, comm) = (sandbox.path("trace"), LabelId(1));
    let mut writer = ProcessWriter::create(&path, "host", 7).unwrap();
    let stream = writer.stream(StreamKind::Thread, 7, 0).unwrap();
    writer.define(Label { id: comm, text: "queue".into() }).unwrap();
    let (tag, bytes) = (7, 100);
    let mut events =
        vec![Event::UserSend { comm, tag, bytes }, Event::UserReceive { comm, tag, bytes }];
    for (id, &(name, values)) in (0..).map(CounterId).zip(series) {
        let (name, group, unit) = (name.into(), "mesh".into(), "m".into());
        writer.define(Counter { id, name, group, unit, value_type: CounterType::Double }).unwrap();
        events.extend(values.iter().map(|&value| Event::Double { counter: id, value }));
    }
    (1..).zip(events).for_each(|(time, event)| writer.write(stream, time, event).unwrap());
    writer.finish(100).unwrap();
    Trace { path }
}

#[test]
fn paraver_scales_each_real_counter_by_its_range() {
    let sandbox = Sandbox::new();
    let series: [(_, &[f64]); 3] =
        [("error", &[2e-3, -3e-7, 0.0, 2e-12]), ("large", &[2.5, 2e15]), ("wide", &[2e-30, 2.0])];
    let trace = synthetic(&sandbox, &series);
    let said = sandbox.weft(&["export", "trace", "--format", "paraver", "-o", "out"]).succeed();
    assert!(said.stderr.contains("became 0: 1."), "{}", said.stderr);
    let [legends, records] = ["pcf", "prv"]
        .map(|ending| fs::read_to_string(sandbox.path(format!("out/trace.{ending}"))).unwrap());
    for (name, places, values) in [
        ("error", 18, &[2 * 10i64.pow(15), -3 * 10i64.pow(11), 0, 2_000_000][..]),
        ("large", 2, &[250, 2 * 10i64.pow(17)]),
        ("wide", 17, &[0, 2 * 10i64.pow(17)]),
    ] {
        let legend = format!(" mesh: {name} [m]\nPRECISION {places}\n");
        let (before, _) = legends.split_once(&legend).expect(&legends);
        let kind = format!(":{}:", before.rsplit(' ').next().unwrap());
        let found = records.lines().filter_map(|line| line.split_once(&kind)?.1.parse().ok());
        assert_eq!(found.collect::<Vec<i64>>(), values, "{name}");
    }
    let perfetto = exported(&sandbox, &trace, "perfetto", &[]);
    assert_eq!(perfetto["counters"]["mesh: large [m]"], json!([2.5, 2e15]));
}

#[test]
fn the_programs_own_messages_are_exported_or_counted() {
    let sandbox = Sandbox::new();
    let trace = synthetic(&sandbox, &[]);
    let both = json!([["receive", "queue", 7, 100], ["send", "queue", 7, 100]]);
    assert_eq!(exported(&sandbox, &trace, "parquet", &[])["user_messages"], both);
    let both = json!({"user_send": 1, "user_receive": 1});
    assert_eq!(exported(&sandbox, &trace, "perfetto", &[])["instants"], both);
    for format in ["paraver", "otf2"] {
        let said = sandbox.weft(&["export", "trace", "--format", format, "-o", format]).succeed();
        assert!(said.stderr.contains("VT_MSG_SEND are left out: 1."), "{}", said.stderr);
    }
}

#[test]
fn samples_and_hardware_counters_are_exported() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("gcc", "inside/split.c", &["-pthread", "-finstrument-functions"]);
    let (mut command, trace) = sandbox.recorder_with("--counters task-clock", &[&program, "1"]);
    command.succeed();
    let readings = trace.dump().iter().filter(|event| event["event"] == "counted").count();
    assert!(readings > 0);
    let [perfetto, otf2, paraver, parquet] = FORMATS.map(|f| exported(&sandbox, &trace, f, &[]));

    let tracks = perfetto["counters"].as_object().unwrap().iter();
    let tracks = tracks.filter(|(name, _)| name.contains("task-clock"));
    assert_eq!(tracks.map(|(_, values)| values.as_array().unwrap().len()).sum::<usize>(), readings);
    // The reading at the end of each of the two threads has no enter or leave to go with.
    let metrics = otf2["records"]["METRIC"].as_u64().unwrap() as usize;
    assert!((readings - 2..=readings).contains(&metrics), "{metrics} of {readings}");
    let mut types = paraver["types"].as_object().unwrap().iter();
    assert_eq!(*types.find(|(kind, _)| kind.starts_with("44")).unwrap().1, readings);
    assert_eq!(parquet["counters"][0][0], "task-clock");

    let samples = parquet["samples"].as_array().unwrap().iter();
    let aside: f64 =
        samples.filter(|row| row[1] == "aside").map(|row| row[2].as_f64().unwrap()).sum();
    assert!((0.1e9..0.5e9).contains(&aside), "{}", parquet["samples"]);
    assert!(perfetto["instants"]["aside"].as_u64() > Some(5), "{}", perfetto["instants"]);
}
