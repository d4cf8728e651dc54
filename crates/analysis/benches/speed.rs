//! The time of a full report, from opening the trace, on one core and on two.
//! `cargo bench -p weft-analysis -- WORD` runs the cases with that word in their name.

use std::io;
use std::path::Path;
use std::time::Instant;

use weft_analysis::{Analysis, Options};
use weft_format::definition::{Comm, Rank};
use weft_format::writer::ProcessWriter;
use weft_format::*;
use weft_read::Trace;

const WORLD: CommId = CommId(0);
const STEP_NS: u64 = 1_000_000;

struct Case {
    name: &'static str,
    ranks: u32,
    steps: u64,
    /// Calls of two nested regions in each step, before its halo exchange and all-reduce.
    calls: u64,
}

const CASES: [Case; 4] = [
    Case { name: "regions", ranks: 4, steps: 1_000, calls: 4_000 },
    Case { name: "messages", ranks: 4, steps: 50_000, calls: 0 },
    Case { name: "messages, ten times as many", ranks: 4, steps: 500_000, calls: 0 },
    Case { name: "8,192 ranks", ranks: 8_192, steps: 50, calls: 0 },
];

fn main() -> io::Result<()> {
    let word = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    println!("{:30}{:>12}{:>26}{:>12}", "", "events", "million a second: 1 core", "2 cores");
    for case in CASES.iter().filter(|case| case.name.contains(&word)) {
        let directory = tempfile::tempdir()?;
        (0..case.ranks).try_for_each(|rank| write_rank(directory.path(), case, rank))?;
        let [(events, one), (_, two)] = [1, 2].map(|cores| time_report(directory.path(), cores));
        let [one, two] = [one, two].map(|seconds| events as f64 / seconds / 1e6);
        println!("{:30}{events:>12}{one:>26.1}{two:>12.1}", case.name);
    }
    Ok(())
}

/// The events, and the best of up to three times.
fn time_report(path: &Path, cores: usize) -> (u64, f64) {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(cores).build().unwrap();
    let (mut events, mut times) = (0, Vec::new());
    while times.len() < 3 && times.iter().sum::<f64>() < 3.0 {
        let start = Instant::now();
        let report = || Analysis::new(&Trace::open(path).unwrap(), &Options::default())?.report();
        events = pool.install(report).unwrap().events;
        times.push(start.elapsed().as_secs_f64());
    }
    (events, times.into_iter().fold(f64::INFINITY, f64::min))
}

fn write_rank(trace: &Path, case: &Case, rank: u32) -> io::Result<()> {
    let (pid, size) = ((1 << 23) + rank, case.ranks);
    let mut writer = ProcessWriter::create(trace, &format!("node{}", rank / 128), pid)?;
    let (id, kind, origin) = (WORLD, CommKind::Communicator, CommOrigin::World);
    let (parent, ordinal, key, remote_size, second_side, ticks) = Default::default();
    writer.define(Rank { job: 0, rank, size })?;
    writer.define(Comm {
        id,
        kind,
        origin,
        parent,
        ordinal,
        key,
        rank,
        size,
        remote_size,
        second_side,
        ticks,
    })?;
    let stream = writer.stream(StreamKind::Thread, pid, 0)?;
    let mut enter = |name: &str, role| {
        let kind = if role == Role::Code { RegionKind::User } else { RegionKind::Mpi };
        writer.region(name, kind, role).map(|region| Event::Enter { region })
    };
    let (outer, inner) = (enter("outer", Role::Code)?, enter("inner", Role::Code)?);
    let (receive, send) =
        (enter("MPI_Irecv", Role::PointToPoint)?, enter("MPI_Send", Role::PointToPoint)?);
    let (wait, reduce) =
        (enter("MPI_Wait", Role::Completion)?, enter("MPI_Allreduce", Role::Collective)?);
    let [next, before] =
        [1, size - 1].map(|hop| writer.channel(stream, (WORLD, ((rank + hop) % size) as i32, 0)));
    let (request, op) = (RequestId(1), CollectiveOp::Allreduce);

    for step in 0..case.steps {
        let start = step * STEP_NS;
        for call in 0..case.calls {
            for (at, event) in (0..).zip([outer, inner, Event::Leave, Event::Leave]) {
                writer.write(stream, start + 100 * call + 20 * at, event)?;
            }
        }
        // Each rank is late by its own amount, which changes from step to step.
        let sent = |rank: u32| {
            start + STEP_NS / 2 + (u64::from(rank) * 7919 + step * 104_729).pow(2) % 200_003
        };
        let arrived = sent(rank).max(sent((rank + size - 1) % size)) + 2_000;
        let reduction =
            Event::Collective { op, comm: WORLD, ordinal: step, root: -1, sent: 8, received: 8 };
        let calls: [(u64, &[Event], u64); 4] = [
            (
                sent(rank) - 500,
                &[receive, Event::Receive { channel: before }, Event::Request { request }],
                sent(rank) - 100,
            ),
            (sent(rank), &[send, Event::Send { channel: next, bytes: 512 }], sent(rank) + 500),
            (
                sent(rank) + 600,
                &[
                    wait,
                    Event::Await { request },
                    Event::Arrived { request, channel: before, bytes: 512 },
                ],
                arrived,
            ),
            (arrived + 100, &[reduce, reduction], start + STEP_NS),
        ];
        for (begin, events, end) in calls {
            events.iter().try_for_each(|&event| writer.write(stream, begin, event))?;
            writer.write(stream, end, Event::Leave)?;
        }
    }
    writer.finish(case.steps * STEP_NS)
}
