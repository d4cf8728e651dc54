//! What every stage knows from the definitions alone, before any event is read.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use weft_format::{RegionKind, Role};
use weft_read::activity::Track;
use weft_read::{Process, Stream, Trace};

use crate::model::cells::Cells;
use crate::model::lister::Lists;
use crate::model::lists::Wanted;
use crate::model::place::{Class, Place, Spot};
use crate::spool::Store;

/// An index into `Context::threads`.
pub(crate) type ThreadId = u32;

pub(crate) fn is_mpi_poll(name: &str) -> bool {
    ["MPI_Test", "MPI_Iprobe", "MPI_Improbe"].iter().any(|start| name.starts_with(start))
}

pub(crate) struct Context<'t> {
    pub trace: &'t Trace,
    /// By region id.
    pub facts: Vec<RegionFacts>,
    /// All threads of the trace, in order of rank.
    pub threads: Vec<Thread>,
    /// By index into `Trace::processes`, as is everything that is kept per process.
    pub process_threads: Vec<ProcessThreads>,
    /// The processes that this worker reads, and their threads.
    pub own: Range<usize>,
    pub own_threads: Range<usize>,
    pub store: Arc<Store>,
    /// What to put in `lists`, if this is for a listing.
    pub wanted: Option<Wanted>,
    pub lists: Mutex<Lists>,
    /// More than one if what is found is to be kept.
    pub cells: Cells,
    /// Whether threads are read from the middle, and not from their start.
    pub is_excerpt: bool,
    /// Whether the trace is read with totals, whose times are made up.
    pub is_profile: bool,
    /// `Trace::kept`, which looks at every process.
    pub kept: Range<u64>,
    /// Whether every process ran to its end.
    pub has_finished: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct RegionFacts {
    pub role: Role,
    pub class: Class,
    /// The first region with the same name and kind, whatever its site.
    pub first_with_name: u32,
    pub place: Place,
    /// A send that cannot end before its receive is posted.
    pub synchronous: bool,
}

pub(crate) struct Thread {
    pub process: usize,
    /// Its number in the process. The main thread is 0.
    pub number: usize,
    /// Threads that follow one another share a slot, and count as one in averages. A device's
    /// queue has none of its own.
    pub slot: usize,
    /// The time for which it stands for its slot, which covers its own life.
    pub slot_interval: Range<u64>,
    /// The index of its stream of samples among those of its process.
    pub samples: Option<usize>,
    /// Known once its events have been read.
    pub duty: Duty,
}

/// How far a thread takes part in the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Duty {
    Full,
    /// A main thread that leaves its core to the threads that it has started, and waits for them.
    Host,
    /// It has next to nothing to do, and so needs no core and has no slot.
    Helper,
    /// It is a device's.
    Queue,
}

impl Duty {
    pub fn needs_core(self) -> bool {
        matches!(self, Self::Full | Self::Host)
    }
}

/// The threads of one process.
pub(crate) struct ProcessThreads {
    pub threads: Range<usize>,
    /// The most that lived at once.
    pub slots: usize,
    /// Whether a task runtime pauses its threads, which then take turns in all slots alike.
    pub is_pooled: bool,
}

impl<'t> Context<'t> {
    pub fn new(trace: &'t Trace, memory_bytes: usize, wanted: Option<Wanted>) -> Self {
        let mut threads = Vec::new();
        let processes = trace.processes.iter().enumerate();
        let process_threads: Vec<_> =
            processes.map(|(index, process)| assign_slots(index, process, &mut threads)).collect();
        let store = Store::new(memory_bytes, threads.len(), trace.workers.count());
        let mut context = Self {
            own: 0..0,
            own_threads: 0..0,
            trace,
            facts: facts(trace),
            threads,
            process_threads,
            store,
            wanted,
            lists: Mutex::default(),
            cells: Cells::whole(),
            is_excerpt: false,
            is_profile: trace.is_profile(),
            kept: trace.kept(),
            has_finished: trace.processes.iter().all(Process::has_finished),
        };
        (context.own, context.own_threads) = context.share_of(trace.workers.number());
        context
    }

    /// The processes that a worker reads, and their threads.
    pub fn share_of(&self, worker: usize) -> (Range<usize>, Range<usize>) {
        let first_thread = |process: usize| {
            self.process_threads.get(process).map_or(self.threads.len(), |own| own.threads.start)
        };
        let processes = self.trace.division.processes(worker);
        (processes.clone(), first_thread(processes.start)..first_thread(processes.end))
    }

    /// Whether some ranks lack events at the start or the end, by design.
    pub fn is_cut(&self) -> bool {
        self.kept != (0..u64::MAX)
    }

    /// False if only messages or dependences are to be listed.
    #[inline]
    pub fn finds_waits(&self) -> bool {
        self.wanted.is_none_or(|wanted| wanted.waits)
    }

    /// Whether the calls of different ranks are to be set against each other.
    #[inline]
    pub fn links_ranks(&self) -> bool {
        self.finds_waits() && !self.is_profile
    }

    pub fn process_index(&self, rank: u32) -> Option<usize> {
        self.trace.processes.binary_search_by_key(&rank, |process| process.rank).ok()
    }

    /// The worker that reads a rank, or else the nearest rank that is in the trace.
    pub fn worker_of_rank(&self, rank: u32) -> usize {
        let after = self.trace.processes.partition_point(|process| process.rank <= rank);
        self.trace.division.worker(after.saturating_sub(1))
    }

    pub fn worker_of_thread(&self, thread: ThreadId) -> usize {
        self.trace.division.worker(self.threads[thread as usize].process)
    }

    pub fn process_of(&self, thread: usize) -> &'t Process {
        &self.trace.processes[self.threads[thread].process]
    }

    pub fn stream(&self, thread: usize) -> &'t Stream {
        &self.process_of(thread).threads()[self.threads[thread].number]
    }

    pub fn track(&self, thread: usize) -> Track<'t> {
        let (process, number) = (self.process_of(thread), self.threads[thread].number);
        Track { trace: self.trace, process, number }
    }

    pub fn is_copy(&self, region: u32) -> bool {
        self.trace.regions[region as usize].kind == RegionKind::Copy
    }

    /// Whether a region on a queue is neither a copy nor a kernel that communicates.
    pub fn computes(&self, region: u32) -> bool {
        let name = &self.trace.regions[region as usize].name;
        !self.is_copy(region) && !weft_names::cuda::communicates(name)
    }

    /// The queues of a process, by the number of their device.
    pub fn devices(&self, process: usize) -> BTreeMap<u32, Vec<usize>> {
        let mut devices = BTreeMap::<_, Vec<_>>::new();
        for thread in self.process_threads[process].threads.clone() {
            if let Some(device) = self.stream(thread).device_number() {
                devices.entry(device).or_default().push(thread);
            }
        }
        devices
    }

    /// The same for threads of a process that follow one another, and so count as one. A pool's
    /// threads and a device's queues have no slots of their own, and each counts alone.
    pub fn slot_of(&self, thread: usize) -> (usize, usize) {
        let Thread { process, number, slot, duty, .. } = self.threads[thread];
        let group = &self.process_threads[process];
        let is_alone = group.is_pooled || !duty.needs_core();
        (process, if is_alone { group.slots + number } else { slot })
    }

    /// How many slots a thread's process has.
    pub fn slots_around(&self, thread: usize) -> usize {
        self.process_threads[self.threads[thread].process].slots
    }

    pub fn main_thread(&self, process: usize) -> Option<usize> {
        self.process_threads[process].threads.clone().next()
    }

    #[inline]
    pub fn facts(&self, region: u32) -> &RegionFacts {
        &self.facts[region as usize]
    }

    /// The processes that the run is about, as opposed to the scripts and tools around them.
    pub fn members(&self) -> &[ProcessThreads] {
        &self.process_threads[..self.trace.members().len()]
    }

    /// Whether a wait of the thread's in a call of this role loses no time.
    pub fn is_off_duty(&self, thread: usize, role: Option<Role>) -> bool {
        match self.threads[thread].duty {
            Duty::Full | Duty::Queue => false,
            Duty::Host => matches!(role, Some(Role::Join | Role::ConditionWait | Role::Sleep)),
            Duty::Helper => true,
        }
    }

    /// Whether the thread's time in a region is only its wait for something to do.
    pub fn idles_in(&self, thread: usize, region: u32) -> bool {
        let RegionFacts { class, role, .. } = *self.facts(region);
        class == Class::Blocked && role != Role::Management && self.is_off_duty(thread, Some(role))
    }

    pub fn is_poll(&self, region: u32) -> bool {
        let name = &self.trace.regions[region as usize].name;
        let RegionFacts { class, role, .. } = *self.facts(region);
        is_mpi_poll(name) || (class, role) == (Class::Offload, Role::Completion)
    }

    pub fn is_sleep(&self, spot: &Spot) -> bool {
        spot.call().is_some_and(|call| self.facts(call).role == Role::Sleep)
    }

    /// The role of the region that a place is, if it is one.
    pub fn role(&self, place: Place) -> Option<Role> {
        place.region().map(|region| self.facts(region).role)
    }
}

fn facts(trace: &Trace) -> Vec<RegionFacts> {
    let mut first_by_name = FxHashMap::default();
    let facts = (0..).zip(&trace.regions).map(|(id, region)| {
        let first_with_name = *first_by_name.entry((&region.name, region.kind)).or_insert(id);
        RegionFacts {
            role: region.role,
            class: Class::inside(region),
            first_with_name,
            place: Place::Region(if region.kind == RegionKind::User {
                first_with_name
            } else {
                id
            }),
            synchronous: region.name.to_ascii_lowercase().contains("ssend"),
        }
    });
    facts.collect()
}

fn assign_slots(index: usize, process: &Process, threads: &mut Vec<Thread>) -> ProcessThreads {
    let (first, streams) = (threads.len(), process.threads());
    let whole = process.start..process.end;
    threads.extend((0..streams.len()).map(|number| {
        let slot_interval = whole.start.min(streams[number].start)..whole.end;
        let duty = if streams[number].is_device_queue() { Duty::Queue } else { Duty::Full };
        Thread { process: index, number, slot: 0, slot_interval, samples: None, duty }
    }));
    if let Some(slots) = process.ovni.most_running {
        return ProcessThreads { threads: first..threads.len(), slots, is_pooled: true };
    }
    let own = &mut threads[first..];
    for (at, (number, _)) in (streams.len()..).zip(process.sample_streams()) {
        number.map(|number| own[number].samples.get_or_insert(at));
    }
    let mut by_start: Vec<usize> =
        (1..streams.len()).filter(|&number| !streams[number].is_device_queue()).collect();
    by_start.sort_by_cached_key(|&number| streams[number].start);
    let (mut slots, mut holders) = (1, BinaryHeap::<Reverse<(u64, usize)>>::new());
    for number in by_start {
        match holders.peek() {
            Some(&Reverse((end, holder))) if end <= streams[number].start => {
                holders.pop();
                (own[holder].slot_interval.end, own[number].slot_interval.start) = (end, end);
                own[number].slot = own[holder].slot;
            }
            _ => (own[number].slot, slots) = (slots, slots + 1),
        }
        holders.push(Reverse((streams[number].end, number)));
    }
    ProcessThreads { threads: first..threads.len(), slots, is_pooled: false }
}
