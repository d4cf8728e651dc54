//! An open trace. All times are nanoseconds since it began.

pub(crate) mod bounds;
pub(crate) mod cores;
pub(crate) mod holding;
mod lives;
pub(crate) mod ovni;
mod stretch;
mod totals;
pub(crate) mod usage;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use rustc_hash::{FxHashMap, FxHashSet};
use weft_format::chunk::LAST;
use weft_format::{CommId, CounterId, LabelId, RegionId, Severity, StreamKind, TrackKind};

use self::bounds::Bounds;
use self::holding::EventFiles;
use crate::clock::TimeMap;
use crate::id_map::IdMap;
use crate::index::{Chunk, Place};
use crate::ovni::{Declarations, Meanings, OvniThread};
use crate::pack::Pack;
use crate::problems::Problems;
use crate::symbols::Symbols;
use crate::{
    Alignment, ClockCorrection, Comm, Counter, Division, Frame, Location, Module, Progress, Region,
    Setting, Site, Usage, Workers, World,
};

pub struct Trace {
    pub path: PathBuf,
    /// In order of rank.
    pub processes: Vec<Process>,
    /// Each `MPI_COMM_WORLD`, in order of rank.
    pub worlds: Vec<World>,
    pub modules: Vec<Module>,
    /// Row 0 of this and the next two tables stands for any whose definition is lost.
    pub regions: Vec<Region>,
    pub counters: Vec<Counter>,
    pub comms: Vec<Comm>,
    pub labels: Vec<String>,
    /// Time zero, in nanoseconds since 1970.
    pub origin_unix_ns: u64,
    /// The latest time of any process.
    pub end: u64,
    /// The bytes of events that cursors have taken up so far, for a progress bar.
    pub bytes_read: Arc<AtomicU64>,
    /// How many sets of processes share a clock.
    pub nodes: usize,
    /// Set once their clocks are corrected.
    pub alignment: Option<Alignment>,
    /// Those that opened it together.
    pub workers: Workers,
    pub division: Division,
    pub progress: Arc<Progress>,
    /// When `weft run` saw the command end.
    pub(crate) ended_unix_ns: Option<u64>,
    /// For how long it saw it run, or 0.
    pub(crate) launched_ns: u64,
    /// Whether the totals that follow its events are left out.
    pub(crate) hides_totals: bool,
    pub(crate) ovni: Declarations,
    pub(crate) problems: Problems,
    pub(crate) symbols: Symbols,
}

/// A worker has all of this only for its own processes: see [`Trace::own_processes`].
pub struct Process {
    /// Unique in the trace, and the rank in `MPI_COMM_WORLD` if the run had only one.
    pub rank: u32,
    /// An index into `Trace::worlds`, if it used MPI.
    pub world: Option<usize>,
    /// False for a step of a script, a tool or a helper beside the program that the run is about.
    /// Those come last, and are no ranks.
    pub is_member: bool,
    pub host: Arc<String>,
    /// The same for all that share a clock, from 0 in order of rank.
    pub node: usize,
    pub pid: u32,
    /// The rank of the process that started it, if that is in the trace.
    pub parent: Option<u32>,
    pub command: Arc<Vec<String>>,
    /// The processors that it could run on when it began. Its threads may have [others](Self::cores_of).
    pub cpus: Arc<Vec<u32>>,
    pub state: ProcessState,
    /// Whether it exited inside a call or without ending MPI. Its state is `Exited` if that was of
    /// its own accord, and else `CutShort`.
    pub exited_early: bool,
    pub start: u64,
    /// When it exited; the present if it is running; else when its job was last known to live.
    pub end: u64,
    /// The last time at which it is known to have lived.
    pub last_seen: u64,
    /// The main thread's first, then the other threads', the devices' queues, and streams of samples.
    pub streams: Vec<Stream>,
    pub settings: Arc<Vec<Arc<Setting>>>,
    /// What one reading of the clock cost it, in nanoseconds.
    pub clock_read_ns: f64,
    /// The size of its events on disk.
    pub event_bytes: u64,
    pub ovni: Arc<Meanings>,
    pub usage: Arc<Usage>,
    pub(crate) exit: ExitRecord,
    /// By the kernel's id of each thread.
    pub(crate) bindings: Arc<FxHashMap<u32, Vec<crate::trace::cores::Binding>>>,
    pub(crate) bounds: Arc<Bounds>,
    /// By the trace's ids.
    pub(crate) memberships: IdMap<(bool, u32)>,
    pub(crate) files: Option<Box<EventFiles>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcessState {
    Exited(i32),
    Running,
    /// It was killed, crashed or was made to exit, or it is on a node that does not answer.
    CutShort,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ExitRecord {
    /// With when it began to exit, and on which thread. Not every trace has that.
    Written {
        caller: Option<(u64, u32)>,
    },
    /// The process called `exec`, or was a fork that a good run ended.
    NotNeeded,
    Missing,
}

pub struct Stream {
    /// Its number in the process's files.
    pub id: u32,
    pub kind: StreamKind,
    /// The kernel's id of the thread.
    pub tid: u32,
    /// The program's name for the thread.
    pub name: Option<String>,
    /// `None` in older and imported traces.
    pub(crate) recorded_kind: Option<TrackKind>,
    /// Of a queue. Older imports do not say.
    pub device: Option<Box<Device>>,
    pub start: u64,
    /// When the thread ended, or else its process.
    pub end: u64,
    /// What the thread emitted through ovni's API. `Trace::events` includes it.
    pub ovni: Option<Box<OvniThread>>,
    pub(crate) last_seen: u64,
    pub(crate) time: TimeMap,
    pub(crate) correction: Arc<ClockCorrection>,
    pub(crate) chunks: Vec<Chunk>,
    /// The rest of its chunks, while the trace's totals are left out.
    pub(crate) hidden: Vec<Chunk>,
    /// Whether its last chunk says that none follows. `None` if it has no chunk.
    pub(crate) is_closed: Option<bool>,
}

#[derive(Clone, Debug, Default)]
pub struct Device {
    /// In its process.
    pub number: u32,
    pub name: String,
    /// The same in all processes of a node that use it, or empty.
    pub identity: String,
}

impl Stream {
    pub(crate) fn new(
        id: u32,
        kind: StreamKind,
        tid: u32,
        life: Range<u64>,
        time: TimeMap,
    ) -> Self {
        let (name, recorded_kind, ovni, correction, chunks, hidden) = Default::default();
        let Range { start, end } = life;
        Self {
            id,
            kind,
            tid,
            name,
            recorded_kind,
            device: None,
            start,
            end,
            ovni,
            last_seen: end,
            time,
            correction,
            chunks,
            hidden,
            is_closed: None,
        }
    }

    pub(crate) fn set_chunks(&mut self, chunks: Vec<Chunk>) {
        let last = self.hidden.last().or(chunks.last());
        (self.is_closed, self.chunks) = (last.map(|chunk| chunk.header.flags & LAST != 0), chunks);
    }

    /// It is listed among the threads, but runs on an accelerator.
    pub fn is_device_queue(&self) -> bool {
        self.recorded_kind == Some(TrackKind::DeviceQueue)
    }

    /// The number in its process of a queue's device.
    pub fn device_number(&self) -> Option<u32> {
        self.is_device_queue().then(|| self.device.as_ref().map_or(0, |own| own.number))
    }

    /// Whether it is a thread that has used nothing but the C library.
    pub fn is_plain(&self) -> bool {
        self.recorded_kind == Some(TrackKind::Plain) && self.ovni.is_none()
    }

    /// The trace's time of one of its ticks.
    pub(crate) fn time(&self, ticks: u64) -> u64 {
        self.correction.time(self.time.time(ticks))
    }

    pub fn chunk_count(&self) -> usize {
        self.all_chunks().count()
    }

    /// With those of its ovni events.
    fn all_chunks(&self) -> impl Iterator<Item = &Chunk> {
        self.chunks.iter().chain(self.ovni.iter().flat_map(|thread| &thread.chunks))
    }

    /// The size of its events, which is a measure of the work to read them.
    pub fn bytes(&self) -> u64 {
        self.bytes_for(&(0..u64::MAX))
    }
}

impl Process {
    /// The file name of its program.
    pub fn program(&self) -> &str {
        self.command
            .first()
            .and_then(|path| path.rsplit('/').next())
            .filter(|name| !name.is_empty())
            .unwrap_or("run")
    }

    pub fn was_cut_short(&self) -> bool {
        self.state == ProcessState::CutShort || self.exited_early
    }

    /// Whether it ran to its end.
    pub fn has_finished(&self) -> bool {
        matches!(self.state, ProcessState::Exited(_)) && !self.exited_early
    }

    /// The streams of its threads. A thread's number is its place here.
    pub fn threads(&self) -> &[Stream] {
        &self.streams[..self.streams.partition_point(|stream| stream.kind == StreamKind::Thread)]
    }

    /// The streams of samples, each with the number of its thread if that has events too.
    pub fn sample_streams(&self) -> Vec<(Option<usize>, &Stream)> {
        let mut by_tid: FxHashMap<u32, Vec<usize>> = FxHashMap::default();
        for (number, thread) in self.threads().iter().enumerate() {
            by_tid.entry(thread.tid).or_default().push(number);
        }
        // The kernel hands a thread's id out again once it has ended.
        let owner = |samples: &Stream| {
            let overlap = |&number: &usize| {
                let thread = &self.streams[number];
                thread.start <= samples.end && samples.start <= thread.end
            };
            by_tid.get(&samples.tid)?.iter().copied().find(overlap)
        };
        self.streams[self.threads().len()..].iter().map(|stream| (owner(stream), stream)).collect()
    }

    /// The process's side of a communicator and its rank there, if it is a member.
    pub fn membership(&self, comm: CommId) -> Option<(usize, u32)> {
        self.memberships.get(comm).map(|&(is_second_side, rank)| (is_second_side.into(), rank))
    }
}

impl Trace {
    /// Whether nothing more will be written to it.
    pub fn has_ended(&self) -> bool {
        let has_exited = |process: &Process| process.has_finished() || process.exited_early;
        self.ended_unix_ns.is_some() || self.processes.iter().all(has_exited)
    }

    /// Whether any of its processes still ran when it was opened.
    pub fn is_running(&self) -> bool {
        self.processes.iter().any(|process| process.state == ProcessState::Running)
    }

    /// Whether any process has a stream of samples.
    pub fn is_sampled(&self) -> bool {
        self.processes.iter().any(|process| process.streams.len() > process.threads().len())
    }

    /// From the launch of the command to its exit, as far as that is known.
    pub fn job_ns(&self) -> u64 {
        self.launched_ns.max(self.end)
    }

    /// The processes that the run is about. They come first.
    pub fn members(&self) -> &[Process] {
        &self.processes[..self.processes.partition_point(|process| process.is_member)]
    }

    pub fn process(&self, rank: u32) -> Option<&Process> {
        let found = self.processes.binary_search_by_key(&rank, |process| process.rank);
        found.ok().map(|index| &self.processes[index])
    }

    pub fn region(&self, id: RegionId) -> &Region {
        &self.regions[id.0 as usize]
    }

    pub fn counter(&self, id: CounterId) -> &Counter {
        &self.counters[id.0 as usize]
    }

    pub fn label(&self, id: LabelId) -> &str {
        &self.labels[id.0 as usize]
    }

    pub fn comm(&self, id: CommId) -> &Comm {
        &self.comms[id.0 as usize]
    }

    /// The trace rank that `process` means by a peer, root or target in a communicator.
    pub fn peer(&self, process: &Process, comm: CommId, rank: u32) -> Option<u32> {
        let (side, _) = process.membership(comm)?;
        let comm = self.comm(comm);
        comm.member(comm.peer_side(side), rank)
    }

    /// The function and source line of a region's site.
    pub fn location(&self, region: RegionId) -> Option<Arc<Location>> {
        if let Some(source) = self.region(region).source.as_ref().filter(|s| !s.file.is_empty()) {
            let (file, line) = (Some(source.file.clone()), Some(source.line));
            let frames = vec![Frame { function: None, file, line }];
            return Some(Arc::new(Location {
                module: String::new(),
                address: 0,
                frames,
                is_script: false,
            }));
        }
        if let Some(line) = self.region(region).script_site {
            return self.locate(&[line]).pop();
        }
        let site = self.region(region).site?;
        self.symbols.known(site).or_else(|| {
            // Opening a module is the slow part, so all its sites are resolved together.
            let sites = self.regions.iter().filter_map(|region| region.site);
            self.locate(&sites.filter(|other| other.module == site.module).collect::<Vec<_>>());
            self.symbols.known(site)
        })
    }

    /// The function and source line of each site.
    pub fn locate(&self, sites: &[Site]) -> Vec<Arc<Location>> {
        self.symbols.locate(sites, &self.modules, &self.problems)
    }

    /// The file names of the modules whose sites were looked up in vain, as the file is gone or has
    /// changed. The warnings say which of these it is.
    pub fn unreadable_modules(&self) -> Vec<String> {
        self.symbols.unreadable(&self.modules)
    }

    /// Adds a sentence to the warnings.
    pub fn warn(&self, text: String) {
        self.problems.add(Severity::Warning, None, text);
    }

    /// Tells the first worker of the damage that the others met while they read.
    pub fn gather_problems(&self) {
        self.problems.gather(&self.workers);
    }

    /// False if the run was cut short or events were lost. Damage inside a chunk is found only when
    /// it is read, so ask this, and for the warnings, afterwards.
    pub fn complete(&self) -> bool {
        !self.problems.any_loss()
    }

    /// The files that fail their checksums, if it is a pack. Ask only once every stream has been read
    /// to its end: where that lost nothing, their chunks are not decompressed again.
    pub fn damaged_in_pack(&self) -> Vec<PathBuf> {
        let Ok(pack) = Pack::open(&self.path) else { return Vec::new() };
        let streams = self.processes.iter().flat_map(|process| &process.streams);
        let places = streams.flat_map(Stream::all_chunks).filter_map(|chunk| match &chunk.place {
            Place::Packed(place) => Some(place.clone()),
            _ => None,
        });
        let sound = if self.complete() { places.collect() } else { FxHashSet::default() };
        pack.damaged_beside(&sound).into_iter().map(PathBuf::from).collect()
    }

    /// Sentences on what was lost, then on what is doubtful.
    pub fn warnings(&self) -> Vec<String> {
        [Severity::Loss, Severity::Warning].into_iter().flat_map(|s| self.sentences(s)).collect()
    }

    /// The sentences of one severity.
    pub fn sentences(&self, severity: Severity) -> Vec<String> {
        self.problems.sentences(severity, self.processes.len())
    }
}
