//! Each flaw is named first, with the right gain, and a healthy run is told so.

use weft_analysis::FindingKind::{self, *};
use weft_format::definition::Counter;
use weft_format::{CounterId, CounterType, Event, IoOp, Role};

use crate::script::*;

#[track_caller]
fn assert_only(job: &Job, kind: FindingKind, gain: Option<f64>, words: &[&str]) {
    let findings = job.report().findings;
    let found: Vec<_> = findings
        .iter()
        .map(|f| (f.kind, f.gain_s.map(|gain| (gain * 1e3).round() / 1e3)))
        .collect();
    assert_eq!(found, [(kind, gain)], "{findings:#?}");
    assert!(words.iter().all(|words| findings[0].text.contains(words)), "{}", findings[0].text);
}

/// Ranks that run regions for these times, with a barrier after each row.
fn phases<const RANKS: usize>(phases: &[(&str, [f64; RANKS])]) -> Job {
    ranks((0..RANKS).map(|rank| {
        (0..).zip(phases).fold(script(), |script, (ordinal, (name, times))| {
            let (start, longest) = (script.now, times.iter().copied().fold(0.0, f64::max));
            let worked =
                if times[rank] > 0.0 { script.work(name, start + times[rank]) } else { script };
            worked.barrier(ordinal, start + longest)
        })
    }))
}

#[test]
fn a_healthy_run() {
    assert_only(&phases(&[("a", [10.0, 10.1, 9.9])]), Healthy, None, &["healthy"]);
}

#[test]
fn imbalance() {
    let job = phases(&[("a", [2.0; 4]), ("chemistry", [1.0, 5.0, 5.0, 1.0])]);
    assert_only(
        &job,
        Imbalance,
        Some(2.0),
        &["29% of all CPU time", "chemistry on ranks 1-2", "MPI_Barrier"],
    );
}

#[test]
fn imbalance_that_moves() {
    assert_only(&phases(&[("a", [3.0, 1.0]), ("a", [1.0, 3.0])]), MovingImbalance, Some(2.0), &[]);
}

#[test]
fn one_slow_rank() {
    let job = phases(&[("a", [2.0, 2.0, 4.0, 2.0]), ("b", [4.0, 4.0, 8.0, 4.0])]);
    assert_only(&job, SlowRank, Some(4.5), &["Rank 2 takes 2.0x as long"]);
}

#[test]
fn a_serial_section() {
    let job = phases(&[("a", [2.0; 4]), ("output", [4.0, 0.0, 0.0, 0.0])]);
    assert_only(&job, SerialSection, Some(3.0), &["output on rank 0", "no other rank"]);
}

#[test]
fn sharing_a_serial_section_does_not_make_it_vanish() {
    // Rank 0 has 6 s above the mean, but must keep half of each part.
    let job = phases(&[("read", [4.0, 0.0]), ("write", [8.0, 0.0])]);
    let gains = Vec::from_iter(job.report().findings.iter().map(|f| f.gain_s.map(f64::round)));
    assert_eq!(gains, [Some(4.0), Some(2.0)]);
}

#[test]
fn serialisation() {
    let job = ranks([
        script().work("sweep", 1.0).send(1, 0, 8, 1.0).barrier(0, 3.0),
        script().receive(0, 0, 1.0).work("sweep", 2.0).send(2, 0, 8, 2.0).barrier(0, 3.0),
        script().receive(1, 0, 2.0).work("sweep", 3.0).barrier(0, 3.0),
    ]);
    assert_only(&job, Serialisation, Some(2.0), &["take turns", "sweep"]);
}

#[test]
fn tiny_messages_and_slow_transfers() {
    let job = |count: u32, bytes, seconds: f64| {
        let end = |turn| seconds * f64::from(turn) / f64::from(count);
        let sender = (1..=count).fold(script(), |script, turn| script.send(1, 0, bytes, end(turn)));
        let receiver = (1..=count).fold(script(), |script, turn| script.receive(0, 0, end(turn)));
        ranks([sender, receiver].map(|script| script.work("a", 2.0 * seconds)))
    };
    assert_only(
        &job(2000, 8, 0.01),
        TinyMessages,
        Some(0.01),
        &["2,000 messages, all are under 2 KiB"],
    );
    assert_only(&job(100, 16 * LARGE, 1.0), SlowTransfers, Some(1.0), &["16 MiB"]);
    assert_only(&job(100, 8, 1.0), StalledCalls, None, &["off their cores"]);
}

#[test]
fn the_step_in_which_a_job_hangs_is_no_slow_step() {
    let rank = |me: i32| {
        let steps = (0..20).fold(script(), |own, step| {
            let now = own.now;
            own.barrier(step, now).work("solve", now + 0.1)
        });
        vec![steps.barrier(20, 2.001).begin_receive("MPI_Recv", 1 - me, 0).at(10.0)]
    };
    assert_only(&write(vec![rank(0), rank(1)], |_| true), Hang, None, &["Deadlock"]);
}

#[test]
fn a_call_that_never_returned_is_no_slow_transfer() {
    let waiting = script().work("a", 1.0).begin_receive("MPI_Recv", 1, 0);
    let job = write(vec![vec![waiting], vec![script().work("a", 9.0)]], |_| true);
    assert_only(&job, Inconclusive, None, &["incomplete"]);
}

#[test]
fn opening_files_is_told_from_writing_them() {
    let write = Event::Io { op: IoOp::Write, file: WINDOW, bytes: 4096 };
    let opened = || script().enter("MPI_File_open", Role::Io).leave(2.0);
    let rank = || opened().enter("MPI_File_write", Role::Io).event(write).leave(2.5).work("a", 3.0);
    assert_only(&ranks([rank(), rank()]), Io, Some(2.5), &["MPI_File_open takes 2.00 s a call"]);
}

#[test]
fn io() {
    let write = Event::Io { op: IoOp::Write, file: WINDOW, bytes: 4096 };
    let rank = || script().work("a", 1.0).enter("MPI_File_write", Role::Io).event(write).leave(3.0);
    assert_only(&ranks([rank(), rank()]), Io, Some(2.0), &["8 KiB at 4 KiB/s"]);
}

#[test]
fn mpi_io_is_told_of_its_own_file_though_another_takes_longer() {
    use weft_format::{FileOp, LabelId, definition::Label};
    let write = Event::Io { op: IoOp::Write, file: WINDOW, bytes: 4096 };
    let logged = Event::FileUse { file: LabelId(1), op: FileOp::Write, calls: 1, bytes: 1 << 30 };
    let rank = || {
        let named = script().define(Label { id: LabelId(1), text: "/data/log".into() });
        let after_log = named.enter("pwrite", Role::FileCall).at(3.0).event(logged).leave(3.0);
        after_log.enter("MPI_File_write", Role::Io).event(write).leave(5.0)
    };
    let report = ranks([rank(), rank()]).report();
    assert_eq!(&*report.files[0].path, "/data/log");
    let texts = Vec::from_iter(report.findings.iter().map(|own| &own.text));
    assert!(texts.iter().any(|text| text.contains("8 KiB at 4 KiB/s")), "{texts:?}");
}

#[test]
fn a_backlog_of_unexpected_messages() {
    let (id, name) = (CounterId(0), "pml_ob1_unexpected_msgq_length".into());
    let counter = Counter {
        id,
        name,
        group: "mpi_t".into(),
        unit: "size".into(),
        value_type: CounterType::Uint64,
    };
    let flooded =
        script().define(counter).event(Event::Uint64 { counter: id, value: 5000 }).at(1.0);
    assert_only(
        &ranks([script().at(1.0), flooded]),
        UnexpectedMessages,
        None,
        &["5,000 messages reached rank 1"],
    );
}

#[test]
fn threads_that_idle_or_are_uneven() {
    let job = |serial: f64, [main, worker]: [f64; 2]| {
        let end = serial + main.max(worker);
        let main = script()
            .work("read", serial)
            .fork(1)
            .member(1, 0, 2)
            .at(serial + main)
            .end_member(end)
            .leave(end);
        hybrid([vec![
            main,
            script().at(serial).member(1, 1, 2).at(serial + worker).end_member(end),
        ]])
    };
    assert_only(&job(4.0, [1.0, 1.0]), IdleThreads, Some(2.0), &["one runs read"]);
    assert_only(
        &job(0.0, [1.0, 4.0]),
        ThreadImbalance,
        Some(1.5),
        &["thread 1 has 1.6x the mean work"],
    );
}

#[test]
fn lock_contention() {
    let hold = |script: Script, from: f64| {
        script
            .lock(1)
            .leave(from)
            .work("update", from + 2.0)
            .event(Event::Release { lock: 1 })
            .end_member(4.0)
    };
    let job = hybrid([vec![
        hold(script().fork(1).member(1, 0, 2), 0.0).leave(4.0),
        hold(script().member(1, 1, 2), 2.0),
    ]]);
    assert_only(&job, LockContention, Some(2.0), &["thread 0 holds it"]);
}
