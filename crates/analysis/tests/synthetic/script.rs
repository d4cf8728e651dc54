//! Writes a trace from a script for each thread. Times are seconds, and each call names its end.

use tempfile::TempDir;
use weft_analysis::{Analysis, Change, Limits, Options, Pattern, Report};
use weft_format::definition::{Anchor, Comm, Rank, Track};
use weft_format::event::NO_ROOT;
use weft_format::field::{FixedCount, FixedDuration};
use weft_format::writer::ProcessWriter;
use weft_format::*;
use weft_read::Trace;

pub const WORLD: CommId = CommId(0);
pub const WINDOW: CommId = CommId(1);
pub const LARGE: u64 = 1 << 20;

type Make<T> = Box<dyn Fn(T) -> Event>;

enum Item {
    Event(Event),
    InRegion(String, Role, Make<RegionId>),
    OnChannel(i32, i32, Make<ChannelId>),
    Define(Definition),
    /// For the thread's stream of samples.
    Observed(Event),
}

#[derive(Default)]
pub struct Script {
    items: Vec<(u64, Item)>,
    pub now: f64,
    /// Whether its thread lives only from its first event to its last.
    is_brief: bool,
    /// Whether its thread uses nothing but the C library.
    is_plain: bool,
    /// For a rank of an MPI job that a script starts after the first: when that is.
    later_job: Option<u64>,
}

fn ns(seconds: f64) -> u64 {
    (seconds * 1e9).round() as u64
}

pub fn script() -> Script {
    Script::default()
}

impl Script {
    pub fn brief(self) -> Self {
        Self { is_brief: true, ..self }
    }

    pub fn plain(self) -> Self {
        Self { is_plain: true, ..self }
    }

    /// Makes it the only rank of another job, which begins now.
    pub fn in_later_job(self) -> Self {
        Self { later_job: Some(ns(self.now)), is_brief: true, ..self }
    }

    fn item(mut self, item: Item) -> Self {
        self.items.push((ns(self.now), item));
        self
    }

    pub fn at(self, now: f64) -> Self {
        assert!(now >= self.now, "the script goes back from {} to {now}", self.now);
        Self { now, ..self }
    }

    pub fn event(self, event: Event) -> Self {
        self.item(Item::Event(event))
    }

    pub fn observe(self, event: Event) -> Self {
        self.item(Item::Observed(event))
    }

    pub fn define(self, definition: impl Into<Definition>) -> Self {
        self.item(Item::Define(definition.into()))
    }

    pub fn naming(
        self,
        name: &str,
        role: Role,
        make: impl Fn(RegionId) -> Event + 'static,
    ) -> Self {
        self.item(Item::InRegion(name.into(), role, Box::new(make)))
    }

    pub fn on(self, peer: i32, tag: i32, make: impl Fn(ChannelId) -> Event + 'static) -> Self {
        self.item(Item::OnChannel(peer, tag, Box::new(make)))
    }

    pub fn enter(self, name: &str, role: Role) -> Self {
        self.naming(name, role, |region| Event::Enter { region })
    }

    pub fn leave(self, until: f64) -> Self {
        self.at(until).event(Event::Leave)
    }

    pub fn work(self, name: &str, until: f64) -> Self {
        self.enter(name, Role::Code).leave(until)
    }

    pub fn begin_send(self, name: &str, to: i32, tag: i32, bytes: u64) -> Self {
        self.enter(name, Role::PointToPoint)
            .on(to, tag, move |channel| Event::Send { channel, bytes })
    }

    pub fn begin_receive(self, name: &str, from: i32, tag: i32) -> Self {
        self.enter(name, Role::PointToPoint).on(from, tag, |channel| Event::Receive { channel })
    }

    pub fn send(self, to: i32, tag: i32, bytes: u64, until: f64) -> Self {
        self.begin_send("MPI_Send", to, tag, bytes).leave(until)
    }

    pub fn receive(self, from: i32, tag: i32, until: f64) -> Self {
        let begun = self.begin_receive("MPI_Recv", from, tag);
        begun.on(from, tag, |channel| Event::Received { channel, bytes: 8 }).leave(until)
    }

    /// Hands the open call's operations to a request, and returns at once.
    pub fn request(self, id: u32) -> Self {
        self.event(Event::Request { request: RequestId(id) }).event(Event::Leave)
    }

    pub fn isend(self, to: i32, tag: i32, bytes: u64, id: u32) -> Self {
        self.begin_send("MPI_Isend", to, tag, bytes).request(id)
    }

    pub fn irecv(self, from: i32, tag: i32, id: u32) -> Self {
        self.begin_receive("MPI_Irecv", from, tag).request(id)
    }

    pub fn wait(self, name: &str, ids: &[u32]) -> Self {
        let awaiting = |script: Self, &id| script.event(Event::Await { request: RequestId(id) });
        ids.iter().fold(self.enter(name, Role::Completion), awaiting)
    }

    pub fn complete(self, id: u32) -> Self {
        self.event(Event::Complete { request: RequestId(id) })
    }

    pub fn arrived(self, id: u32, from: i32, tag: i32) -> Self {
        self.on(from, tag, move |channel| Event::Arrived {
            request: RequestId(id),
            channel,
            bytes: 8,
        })
    }

    pub fn poll(self, calls: u32, inside: f64, until: f64) -> Self {
        self.poll_with("MPI_Test", calls, inside, until)
    }

    pub fn poll_with(self, name: &str, calls: u32, inside: f64, until: f64) -> Self {
        let [inside, span] = [inside, until - self.now].map(|time| FixedDuration(ns(time)));
        let poll = move |region| Event::Poll { region, calls: FixedCount(calls), inside, span };
        self.naming(name, Role::Completion, poll)
    }

    pub fn begin_collective(
        self,
        op: CollectiveOp,
        ordinal: u64,
        root: i32,
        received: u64,
    ) -> Self {
        let comm = if op == CollectiveOp::Fence { WINDOW } else { WORLD };
        let entered = self.enter(&format!("MPI_{op:?}"), Role::Collective);
        entered.event(Event::Collective { op, comm, ordinal, root, sent: 8, received })
    }

    pub fn collective(self, op: CollectiveOp, ordinal: u64, until: f64) -> Self {
        self.begin_collective(op, ordinal, NO_ROOT, 8).leave(until)
    }

    pub fn barrier(self, ordinal: u64, until: f64) -> Self {
        self.collective(CollectiveOp::Barrier, ordinal, until)
    }

    pub fn sync(self, op: RmaSyncOp, target: i32, until: f64) -> Self {
        let entered = self.enter(&format!("MPI_Win_{}", op.name()), Role::OneSided);
        entered.event(Event::RmaSync { op, window: WINDOW, target }).leave(until)
    }

    pub fn fork(self, team: u64) -> Self {
        self.enter("omp parallel", Role::Parallel).event(Event::Fork { team })
    }

    pub fn member(self, team: u64, index: u32, size: u32) -> Self {
        self.enter("omp implicit task", Role::ImplicitTask).event(Event::Member {
            team,
            index,
            size,
        })
    }

    pub fn closing_barrier(self) -> Self {
        self.enter("omp implicit barrier", Role::ImplicitBarrier)
    }

    /// The team's last barrier, and the end of the implicit task.
    pub fn end_member(self, until: f64) -> Self {
        self.closing_barrier().leave(until).leave(until)
    }

    pub fn lock(self, lock: u64) -> Self {
        self.enter("omp critical", Role::LockWait).event(Event::Acquire { lock })
    }

    pub fn create(self, task: u64) -> Self {
        self.naming("omp task", Role::Code, move |region| Event::TaskCreate {
            task,
            region,
            flags: 0,
        })
    }

    pub fn task(self, task: u64, until: f64) -> Self {
        let running = self.enter("omp task", Role::Code).event(Event::TaskRun { task });
        running.leave(until).event(Event::TaskEnd { task })
    }
}

pub struct Job(pub TempDir);

/// One thread for each rank.
pub fn ranks(scripts: impl IntoIterator<Item = Script>) -> Job {
    hybrid(scripts.into_iter().map(|script| vec![script]))
}

pub fn hybrid(processes: impl IntoIterator<Item = Vec<Script>>) -> Job {
    write(processes.into_iter().collect(), |_| false)
}

/// `killed` says which ranks never exit. Those end with the latest script.
pub fn write(processes: Vec<Vec<Script>>, killed: impl Fn(u32) -> bool) -> Job {
    write_in_chunks(processes, killed, 512)
}

pub fn write_in_chunks(
    processes: Vec<Vec<Script>>,
    killed: impl Fn(u32) -> bool,
    chunk_bytes: usize,
) -> Job {
    let later_job = |threads: &Vec<Script>| threads.first()?.later_job;
    let size = processes.iter().filter(|own| later_job(own).is_none()).count() as u32;
    let directory = tempfile::tempdir().unwrap();
    for (rank, threads) in (0..).zip(processes).filter(|(_, threads)| !threads.is_empty()) {
        // No process has such an id, so none is taken to be running.
        let pid = (1 << 23) + rank;
        let (job, is_killed) = (later_job(&threads).unwrap_or(0), killed(rank));
        let (rank, size) = if job > 0 { (0, 1) } else { (rank, size) };
        let start = Anchor { ticks: job, monotonic_ns: job, realtime_ns: job };
        let mut writer =
            ProcessWriter::create_with(directory.path(), "node", pid, Vec::new(), start).unwrap();
        writer.set_chunk_bytes(chunk_bytes);
        writer.define(Rank { job, rank, size }).unwrap();
        writer.define(Comm::world(WORLD, rank, size)).unwrap();
        let (kind, origin, parent) = (CommKind::Window, CommOrigin::Derived, Some(WORLD));
        writer.define(Comm { kind, origin, parent, ..Comm::world(WINDOW, rank, size) }).unwrap();
        let end = threads.iter().map(|script| ns(script.now)).max().unwrap();
        for (number, script) in (0..).zip(threads) {
            let start = script.items.first().filter(|_| script.is_brief).map_or(0, |first| first.0);
            let stream = writer.stream(StreamKind::Thread, pid + (number << 24), start).unwrap();
            if script.is_plain {
                writer.define(Track { stream, kind: TrackKind::Plain }).unwrap();
            }
            let mut samples = None;
            for (time, item) in script.items {
                let event = match item {
                    Item::Event(event) => event,
                    Item::InRegion(name, role, make) => {
                        make(writer.region(&name, kind_of(&name), role).unwrap())
                    }
                    Item::OnChannel(peer, tag, make) => {
                        make(writer.channel(stream, (WORLD, peer, tag)))
                    }
                    Item::Observed(event) => {
                        let open =
                            || writer.stream(StreamKind::Samples, pid + (number << 24), 0).unwrap();
                        let samples = *samples.get_or_insert_with(open);
                        writer.write(samples, time, event).unwrap();
                        continue;
                    }
                    Item::Define(definition) => {
                        writer.define(definition).unwrap();
                        continue;
                    }
                };
                writer.write(stream, time, event).unwrap();
            }
            // Keeps the thread alive to the end.
            let end = if script.is_brief { ns(script.now) } else { end };
            writer.write(stream, end, Event::Flush { duration: Default::default() }).unwrap();
        }
        if is_killed { writer.cut_short() } else { writer.finish(end) }.unwrap();
    }
    Job(directory)
}

fn kind_of(name: &str) -> RegionKind {
    match name {
        "omp task" => RegionKind::Task,
        "pwrite" => RegionKind::Io,
        _ if name.starts_with("omp ") => RegionKind::OpenMp,
        _ if name.starts_with("MPI_") => RegionKind::Mpi,
        _ if name.starts_with("pthread_") => RegionKind::Thread,
        "nanosleep" | "GIL wait" => RegionKind::Thread,
        _ => RegionKind::User,
    }
}

impl Job {
    pub fn trace(&self) -> Trace {
        Trace::open(self.0.path()).unwrap()
    }

    pub fn report(&self) -> Report {
        self.limited(Limits::default())
    }

    pub fn limited(&self, limits: Limits) -> Report {
        Report::new(&self.trace(), &Options { limits, ..Options::default() }).unwrap()
    }

    pub fn predict(&self, changes: &[Change]) -> f64 {
        Analysis::new(&self.trace(), &Options::default())
            .unwrap()
            .predict(changes)
            .unwrap()
            .predicted_s
    }
}

pub fn scale(region: &str, factor: f64) -> Change {
    Change::Scale { region: region.into(), factor }
}

pub fn balance(region: &str) -> Change {
    Change::Balance { region: region.into() }
}

/// To the nanosecond, so that results can be compared with `==`.
pub fn exact(seconds: f64) -> f64 {
    (seconds * 1e9).round() / 1e9
}

fn sorted<T: PartialOrd>(rows: impl Iterator<Item = T>) -> Vec<T> {
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by(|a, b| a.partial_cmp(b).unwrap());
    rows
}

pub fn waits(report: &Report) -> Vec<(u32, Pattern, f64)> {
    sorted(report.waits.iter().map(|row| (row.rank, row.pattern, row.seconds)))
}

pub fn causes(report: &Report) -> Vec<(u32, &str, f64)> {
    sorted(report.causes.iter().map(|row| (row.rank, &*row.region, exact(row.seconds))))
}

pub fn path(report: &Report) -> Vec<(u32, &str, f64)> {
    sorted(report.critical_path.iter().map(|row| (row.rank, &*row.region, row.seconds)))
}

#[track_caller]
pub fn assert_warns(report: &Report, words: &str) {
    assert!(report.warnings.iter().any(|warning| warning.contains(words)), "{:?}", report.warnings);
}
