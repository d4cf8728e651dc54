//! Writes the events of one rank.

use std::io;
use std::path::Path;

use weft_format::definition::{Anchor, Comm, Rank};
use weft_format::event::NO_ROOT;
use weft_format::writer::ProcessWriter;
use weft_format::*;

use crate::Waits;
use crate::schedule::{CALL_NS, INITIALISED, Schedule, TASK_NS};

const WORLD: CommId = CommId(0);
const MAIN: u32 = 0;
const HALO_BYTES: u64 = 512;

/// In the order in which they are defined, which gives their ids.
#[derive(Clone, Copy)]
enum Name {
    Init,
    Compute,
    Outer,
    Inner,
    Receive,
    Send,
    Wait,
    Reduce,
    Finalize,
    Parallel,
    Member,
    Barrier,
    Task,
}

const REGIONS: [(&str, RegionKind, Role); 13] = [
    ("MPI_Init", RegionKind::Mpi, Role::Init),
    ("compute", RegionKind::User, Role::Code),
    ("outer", RegionKind::User, Role::Code),
    ("inner", RegionKind::User, Role::Code),
    ("MPI_Irecv", RegionKind::Mpi, Role::PointToPoint),
    ("MPI_Isend", RegionKind::Mpi, Role::PointToPoint),
    ("MPI_Waitall", RegionKind::Mpi, Role::Completion),
    ("MPI_Allreduce", RegionKind::Mpi, Role::Collective),
    ("MPI_Finalize", RegionKind::Mpi, Role::Finalize),
    ("omp parallel", RegionKind::OpenMp, Role::Parallel),
    ("omp implicit task", RegionKind::OpenMp, Role::ImplicitTask),
    ("omp implicit barrier", RegionKind::OpenMp, Role::ImplicitBarrier),
    ("omp task", RegionKind::Task, Role::Code),
];

fn enter(name: Name) -> Event {
    Event::Enter { region: RegionId(name as u32) }
}

struct Writer<'a, C> {
    schedule: &'a Schedule<'a>,
    rank: u32,
    process: ProcessWriter,
    clock: C,
    /// For each neighbour, the channels from it and to it.
    channels: Vec<[ChannelId; 2]>,
    events: u64,
    waits: Waits,
}

/// Returns the number of its events, and its waits.
pub fn write(trace: &Path, schedule: &Schedule, rank: u32) -> io::Result<(u64, Waits)> {
    let (job, node) = (schedule.job, schedule.node(rank));
    // No process has such an id, so none is taken to be running.
    let (pid, clock) = ((1 << 23) + rank, schedule.clock(node));
    let start = Anchor { ticks: clock(0), monotonic_ns: clock(0), realtime_ns: clock(0) };
    let (host, command) = (format!("node{node}"), vec!["stencil".into()]);
    let mut process = ProcessWriter::create_with(trace, &host, pid, command, start)?;
    process.define(Rank { job: 0, rank, size: job.ranks })?;
    process.define(Comm::world(WORLD, rank, job.ranks))?;
    for (name, kind, role) in REGIONS {
        process.region(name, kind, role)?;
    }
    for thread in 0..job.threads {
        process.stream(StreamKind::Thread, pid + (thread << 24), clock(0))?;
    }
    let channels = (0..).zip(schedule.neighbours(rank)).map(|(way, peer)| {
        [way ^ 1, way].map(|tag| process.channel(MAIN, (WORLD, peer as i32, tag)))
    });
    let (channels, waits) = (channels.collect(), Waits::default());
    let mut writer = Writer { schedule, rank, process, clock, channels, events: 0, waits };

    writer.call(0, &[enter(Name::Init)], INITIALISED)?;
    for step in 0..job.steps {
        writer.compute(step)?;
        writer.exchange(step)?;
        writer.reduce(step)?;
    }
    let finalising = schedule.start(rank, job.steps);
    let end = finalising + INITIALISED;
    writer.call(finalising, &[enter(Name::Finalize)], end)?;
    let end = (writer.clock)(end);
    (0..job.threads).for_each(|thread| writer.process.extend(thread, end));
    writer.process.finish(end)?;
    Ok((writer.events, writer.waits))
}

impl<C: Fn(u64) -> u64> Writer<'_, C> {
    fn put(&mut self, thread: u32, time: u64, events: &[Event]) -> io::Result<()> {
        self.events += events.len() as u64;
        let time = (self.clock)(time);
        events.iter().try_for_each(|&event| self.process.write(thread, time, event))
    }

    fn call(&mut self, begin: u64, events: &[Event], end: u64) -> io::Result<()> {
        self.put(MAIN, begin, events)?;
        self.put(MAIN, end, &[Event::Leave])
    }

    fn compute(&mut self, step: u64) -> io::Result<()> {
        let (job, start) = (self.schedule.job, self.schedule.start(self.rank, step));
        self.put(MAIN, start, &[enter(Name::Compute)])?;
        for begin in (0..job.calls).map(|call| start + 100 * call) {
            self.put(MAIN, begin + 10, &[enter(Name::Outer)])?;
            self.call(begin + 30, &[enter(Name::Inner)], begin + 50)?;
            self.put(MAIN, begin + 70, &[Event::Leave])?;
        }
        if job.tasks > 0 {
            self.run_tasks(step, start + 100 * job.calls)?;
        }
        self.put(MAIN, self.schedule.computed(self.rank, step), &[Event::Leave])
    }

    /// The main thread creates them all, and the team runs them in its closing barrier.
    fn run_tasks(&mut self, step: u64, fork: u64) -> io::Result<()> {
        let (job, team) = (self.schedule.job, step + 1);
        let (begin, end) = self.schedule.team(self.rank, step);
        let id = |nth| 1 + step * job.tasks + nth;
        self.put(MAIN, fork, &[enter(Name::Parallel), Event::Fork { team }])?;
        for index in 0..job.threads {
            let member = Event::Member { team, index, size: job.threads };
            self.put(index, fork + 50, &[enter(Name::Member), member])?;
            for nth in (0..job.tasks).filter(|_| index == MAIN) {
                let (task, region) = (id(nth), RegionId(Name::Task as u32));
                let create = Event::TaskCreate { task, region, flags: 0 };
                self.put(index, fork + CALL_NS * (nth + 1), &[create])?;
            }
            self.put(index, begin - 50, &[enter(Name::Barrier)])?;
            for (turn, nth) in (0..).zip((index.into()..job.tasks).step_by(job.threads as usize)) {
                let (task, at) = (id(nth), begin + turn * TASK_NS);
                self.put(index, at, &[enter(Name::Task), Event::TaskRun { task }])?;
                self.put(index, at + TASK_NS - 100, &[Event::Leave, Event::TaskEnd { task }])?;
            }
            self.put(index, end, &[Event::Leave; 2])?;
        }
        self.put(MAIN, end + 50, &[Event::Leave])
    }

    fn exchange(&mut self, step: u64) -> io::Result<()> {
        let (schedule, rank, ways) = (self.schedule, self.rank, self.channels.len());
        let (bytes, first) = (HALO_BYTES, schedule.call(rank, step, 0));
        let requests = || (0..2 * ways).map(|nth| (nth, RequestId(nth as u32)));
        for (nth, request) in requests() {
            let [from, to] = self.channels[nth % ways];
            let (name, operation) = match nth < ways {
                true => (Name::Receive, Event::Receive { channel: from }),
                false => (Name::Send, Event::Send { channel: to, bytes }),
            };
            let begin = first + 2 * CALL_NS * nth as u64;
            self.call(
                begin,
                &[enter(name), operation, Event::Request { request }],
                begin + CALL_NS,
            )?;
        }

        let waiting = schedule.call(rank, step, 2 * ways);
        let last_sent = schedule.incoming(rank, step).map(|(sent, _)| sent).fold(waiting, u64::max);
        self.waits.late_sender_s += (last_sent - waiting) as f64 / 1e9;
        self.put(MAIN, waiting, &[enter(Name::Wait)])?;
        requests().try_for_each(|(_, request)| self.put(MAIN, 0, &[Event::Await { request }]))?;
        for (nth, request) in requests() {
            let ending = match self.channels.get(nth) {
                Some(&[channel, _]) => Event::Arrived { request, channel, bytes },
                None => Event::Complete { request },
            };
            self.put(MAIN, 0, &[ending])?;
        }
        self.put(MAIN, schedule.exchanged(rank, step), &[Event::Leave])
    }

    fn reduce(&mut self, step: u64) -> io::Result<()> {
        let (schedule, rank) = (self.schedule, self.rank);
        if !schedule.reduces(step) {
            return Ok(());
        }
        let begin = schedule.exchanged(rank, step) + CALL_NS;
        self.waits.reduction_s += (schedule.all_exchanged[step as usize] - begin) as f64 / 1e9;
        let (op, ordinal) = (CollectiveOp::Allreduce, step / schedule.job.reduce_every);
        let reduction =
            Event::Collective { op, comm: WORLD, ordinal, root: NO_ROOT, sent: 8, received: 8 };
        self.call(begin, &[enter(Name::Reduce), reduction], schedule.start(rank, step + 1))
    }
}
