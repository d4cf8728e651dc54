//! Rates from counters, and time off the CPU, worked out on paper.

use weft_analysis::FindingKind;
use weft_analysis::diff::diff;
use weft_format::definition::Counter;
use weft_format::{CounterId, CounterType, Event, Role};

use crate::script::*;

const UNITS: [&str; 4] = ["instructions", "cycles", "branch misses", "branches"];

/// Solves for some seconds, with these billions of each counter.
fn solve(script: Script, (seconds, billions): (f64, [f64; 4])) -> Script {
    let (end, mut script) = (script.now + seconds, script.enter("solve", Role::Code));
    for ((id, unit), billions) in (0..).map(CounterId).zip(UNITS).zip(billions) {
        let (name, group, value_type) = (unit.into(), "perf".into(), CounterType::Int64);
        let counted =
            Event::Counted { counter: id, amount: (billions * 1e9) as i64, estimated: false };
        script = script
            .define(Counter { id, name, group, unit: unit.into(), value_type })
            .event(counted);
    }
    script.leave(end)
}

fn counted(work: [(f64, [f64; 4]); 2]) -> Job {
    ranks(work.map(|own| solve(script(), own).barrier(0, 4.0)))
}

const USUAL: (f64, [f64; 4]) = (2.0, [12.0, 6.0, 0.06, 2.0]);

#[test]
fn a_later_job_changes_no_finding_on_the_first() {
    let work = [USUAL, (4.0, [24.0, 12.0, 0.12, 4.0])];
    let first = work.map(|own| solve(script(), own).barrier(0, 4.0));
    let later = solve(script().at(5.0).in_later_job(), USUAL);
    let [alone, both] = [counted(work), ranks(first.into_iter().chain([later]))].map(|job| {
        let finding = job.report().findings.remove(0);
        (finding.text.split(" Balancing").next().unwrap().to_owned(), finding.gain_s)
    });
    assert_eq!(both, alone);
}

#[test]
fn more_work_is_told_from_slower_work() {
    let more = counted([USUAL, (4.0, [24.0, 12.0, 0.12, 4.0])]).report();
    assert!(
        more.findings[0].text.contains("It is more work: 2.0x the instructions"),
        "{:?}",
        more.findings
    );
    let slower = counted([USUAL, (4.0, [12.0, 8.0, 0.06, 2.0])]).report();
    let words = "slower work, not more: 1.00x the instructions of the other ranks, an IPC of 1.50 \
                 against 2.00 and 2.00 GHz against 3.00.";
    assert!(slower.findings[0].text.contains(words), "{:?}", slower.findings);

    let row =
        more.place_counts.iter().find(|row| row.rank == 0 && &*row.region == "solve").unwrap();
    let rates = Vec::from_iter(row.rates.iter().map(|(name, &rate)| (name.as_str(), exact(rate))));
    let truth = [
        ("branch misses miss ratio", 0.03),
        ("branch misses per 1000 instructions", 5.0),
        ("ghz", 3.0),
        ("ipc", 2.0),
    ];
    assert_eq!(rates, truth);

    let scaling = diff(&more, &slower, false).scaling;
    let factors = [scaling.instructions, scaling.ipc, scaling.frequency].map(|f| exact(f.unwrap()));
    assert_eq!(factors, [1.5, exact(6.0 / 7.0), exact(7.0 / 9.0)]);
    assert_eq!(exact(scaling.computation), 1.0);
}

fn cpu(script: Script, seconds: f64) -> Script {
    script.observe(Event::CpuTime { ns: (seconds * 1e9) as u64 })
}

#[test]
fn time_that_no_call_can_hold_was_work_off_the_cpu() {
    // Of 10 s, 6 are missing. The barrier can hold 1 of those.
    let reads = cpu(cpu(script(), 0.0).work("read", 9.0).barrier(0, 10.0), 4.0);
    // This one may have slept in its barrier alone.
    let sleeps = cpu(cpu(script(), 0.0).work("read", 3.0).barrier(0, 10.0), 3.0);
    let report = ranks([reads, sleeps]).report();
    let times =
        Vec::from_iter(report.by_rank.iter().map(|row| [row.useful_s, row.off_cpu_s].map(exact)));
    assert_eq!(times, [[4.0, 5.0], [3.0, 0.0]]);
    assert_eq!(exact(report.efficiency.on_cpu), exact(7.0 / 12.0));
    let last = report.findings.last().unwrap();
    assert_eq!(
        (last.kind, last.region.as_deref(), &last.ranks[..]),
        (FindingKind::OffCpu, Some("read"), &[0][..])
    );
}

#[test]
fn work_that_waits_for_a_core_is_not_called_blocked_or_healthy() {
    let queue = |script: Script, ns| script.observe(Event::QueueTime { ns });
    let script = queue(cpu(queue(cpu(script(), 0.0), 0).work("solve", 10.0), 5.0), 4_000_000_000);
    let report = ranks([script]).report();
    assert_eq!(exact(report.by_rank[0].queued_s), 4.0);
    assert_eq!(Vec::from_iter(report.findings.iter().map(|f| f.kind)), [FindingKind::SharedCores]);
}

#[test]
fn sleeping_in_a_library_does_not_make_work_on_a_shared_core_look_blocked() {
    let read = |script: Script, cpu_s, ns| cpu(script, cpu_s).observe(Event::QueueTime { ns });
    let slept = read(read(script(), 0.0, 0).barrier(0, 20.0), 0.0, 0);
    let report = ranks([read(slept.work("solve", 30.0), 5.0, 5_000_000_000)]).report();
    assert_eq!([report.by_rank[0].off_cpu_s, report.by_rank[0].queued_s].map(exact), [5.0; 2]);
    let kinds = Vec::from_iter(report.findings.iter().map(|finding| finding.kind));
    assert!(kinds.contains(&FindingKind::SharedCores) && !kinds.contains(&FindingKind::OffCpu));
}

#[test]
fn steps_that_are_slow_for_want_of_a_core_come_after_that() {
    let read = |script: Script, cpu_s, queued_s: f64| {
        cpu(script, cpu_s).observe(Event::QueueTime { ns: (queued_s * 1e9) as u64 })
    };
    let (mut script, mut queued_s) = (read(script(), 0.0, 0.0), 0.0);
    for step in 1..=60 {
        queued_s += if step % 10 == 5 { 10.0 } else { 0.0 };
        let end = f64::from(step) + queued_s;
        script = read(script.work("solve", end).barrier(0, end), step.into(), queued_s);
    }
    let kinds = Vec::from_iter(ranks([script]).report().findings.iter().map(|own| own.kind));
    assert_eq!(kinds, [FindingKind::SharedCores, FindingKind::Periodic]);
}
