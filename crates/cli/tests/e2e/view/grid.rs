//! A ring of ranks whose steps and calls begin at round times, so that pixels can be worked out.

use std::io;
use std::path::Path;

use weft_format::definition::{Comm, Rank};
use weft_format::writer::ProcessWriter;
use weft_format::*;

const WORLD: CommId = CommId(0);
const STEP_NS: u64 = 1_000_000;

pub struct Case {
    pub ranks: u32,
    pub steps: u64,
    /// Calls of two nested regions in each step, before its halo exchange and all-reduce.
    pub calls: u64,
}

pub fn write_rank(trace: &Path, case: &Case, rank: u32) -> io::Result<()> {
    let (pid, size) = ((1 << 23) + rank, case.ranks);
    let mut writer = ProcessWriter::create(trace, &format!("node{}", rank / 128), pid)?;
    writer.define(Rank { job: 0, rank, size })?;
    writer.define(Comm::world(WORLD, rank, size))?;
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
