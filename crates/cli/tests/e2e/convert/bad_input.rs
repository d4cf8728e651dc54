//! Odd names, damage, missing pieces and full disks.

use std::fs;

use weft_format::definition::{Counter, Label, ThreadName};
use weft_format::field::Text;
use weft_format::writer::ProcessWriter;
use weft_format::{
    CounterId, CounterType, Event, LabelId, MarkerLevel, RegionKind, Role, StreamKind,
};

use super::*;
use crate::support::WEFT;

const ODD: &[u8] = b"a \"b\": 'c'\nVALUES \xff";

/// One thread that calls an oddly named region, with extreme values of a counter and a marker.
fn synthetic(sandbox: &Sandbox, calls: u64) -> Trace {
    let (path, odd) = (sandbox.path("trace"), || Text::from(ODD));
    let mut writer = ProcessWriter::create(&path, "odd:\nhost", 7).unwrap();
    let stream = writer.stream(StreamKind::Thread, 7, 0).unwrap();
    let (region, counter, label) = (weft_format::RegionId(0), CounterId(0), LabelId(1));
    let (kind, role, value_type) = (RegionKind::User, Role::Code, CounterType::Uint64);
    let (module, address) = (None, 0);
    let definition =
        weft_format::definition::Region { id: region, name: odd(), kind, role, module, address };
    writer.define(definition).unwrap();
    let unit = "m:s".into();
    writer.define(Counter { id: counter, name: odd(), group: odd(), unit, value_type }).unwrap();
    writer.define(Label { id: label, text: odd() }).unwrap();
    writer.define(ThreadName { stream, name: odd() }).unwrap();
    let marker = Event::Marker { level: MarkerLevel::Note, name: label, text: label };
    let values = [5, u64::MAX].map(|value| Event::Uint64 { counter, value });
    let calls = (0..calls).flat_map(|_| [Event::Enter { region }, Event::Leave]);
    let mut end = 0;
    for event in [marker].into_iter().chain(values).chain(calls) {
        end += 10 + end * 7919 % 1009;
        writer.write(stream, end, event).unwrap();
    }
    writer.finish(end + 1).unwrap();
    Trace { path }
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[track_caller]
fn assert_fails(command: &mut Command, words: &str) {
    let output = command.finish();
    assert!(output.status.code() == Some(1) && output.stderr.contains(words), "{}", output.stderr);
}

#[test]
fn odd_names_and_extreme_values_stay_what_they_are() {
    let sandbox = Sandbox::new();
    let (trace, name) = (synthetic(&sandbox, 2), String::from_utf8_lossy(ODD));
    let [perfetto, otf2, paraver, parquet] = FORMATS.map(|f| exported(&sandbox, &trace, f, &[]));
    for totals in [&perfetto, &otf2, &parquet] {
        assert_eq!(totals["regions"][0][1], *name);
    }
    assert_eq!(paraver["regions"][0][1], name.replace('\n', "\\n"));
    assert_eq!(perfetto["counters"][format!("{name}: {name} [m:s]")][0], 5);
    assert_eq!(perfetto["instants"][&*name], 1);
    assert_eq!(parquet["markers"][0][1], *name);
    assert_eq!(parquet["counters"][0][2], u64::MAX.to_string());

    let again = import(&sandbox, &export(&sandbox, &trace, "otf2", &[])).report();
    assert_eq!(again["counters"], trace.report()["counters"]);
    let mut paraver = sandbox.weft(&["export", "trace", "--format", "paraver", "-o", "out"]);
    assert!(paraver.succeed().stderr.contains("1 values of counters are left out"));
}

#[test]
fn nothing_is_overwritten_and_a_failure_leaves_nothing() {
    let sandbox = Sandbox::new();
    synthetic(&sandbox, 150_000);
    fs::create_dir(sandbox.path("taken")).unwrap();
    fs::write(sandbox.path("taken/notes"), "mine").unwrap();
    for format in FORMATS {
        let export = ["export", "trace", "--format", format, "-o"];
        assert_fails(sandbox.weft(&export).arg("taken"), "never overwrites");
        assert_fails(sandbox.weft(&export).arg("taken/notes"), "never overwrites");
        assert_fails(sandbox.weft(&export).args(["out", "--ranks", "3"]), "it has rank 0");
        assert_fails(sandbox.weft(&export).args(["out", "--from", "99"]), "nothing ran");
        let mut full_disk = sandbox.command("sh");
        full_disk.args(["-c", "ulimit -f 4; exec \"$@\"", "sh", WEFT]);
        assert_fails(full_disk.args(export).arg("out"), "cannot write \"out/");
    }
    let mut export = sandbox.weft(&["export", "trace", "--format", "otf2", "-o", "out"]);
    assert_fails(export.env("WEFT_LIBOTF2", sandbox.path("none.so")), "libopen-trace-format2-10");
    assert_eq!(names_in(&sandbox.path("")).len(), 2);
    assert_eq!(names_in(&sandbox.path("taken")), ["notes"]);
}

#[test]
fn a_damaged_archive_names_its_file() {
    let sandbox = Sandbox::new();
    let archive = export(&sandbox, &synthetic(&sandbox, 150_000), "otf2", &[]);
    for name in ["traces.otf2", "traces.def", "traces/0.evt"] {
        let whole = fs::read(archive.join(name)).unwrap();
        for damaged in [&whole[..whole.len() / 4], &whole[..whole.len() * 3 / 4], &[], b"junk"] {
            fs::write(archive.join(name), damaged).unwrap();
            assert_fails(sandbox.weft(&["import", "-o", "out"]).arg(&archive), name);
            assert!(!sandbox.path("out").exists());
        }
        fs::write(archive.join(name), whole).unwrap();
    }
    fs::remove_file(archive.join("traces/0.evt")).unwrap();
    assert_fails(sandbox.weft(&["import", "-o", "out"]).arg(&archive), "traces/0.evt");
    assert_fails(&mut sandbox.weft(&["import", "-o", "out", "trace"]), "a weft trace already");
    assert_fails(&mut sandbox.weft(&["import", "-o", "out", "trace/nodes"]), "no trace that weft");
}

#[test]
fn a_damaged_trace_exports_what_is_left_and_names_its_file() {
    let sandbox = Sandbox::new();
    synthetic(&sandbox, 150_000);
    let events = sandbox.path("trace/nodes/odd__host/7.events");
    let mut bytes = fs::read(&events).unwrap();
    bytes[300_000] ^= 1;
    fs::write(events, bytes).unwrap();
    for format in FORMATS {
        let output = sandbox.weft(&["export", "trace", "--format", format, "-o", format]).succeed();
        assert!(output.stderr.contains("7.events is damaged"), "{}", output.stderr);
    }
}
