//! The archive's definitions. Each is made when it is first used, so ids are dense and in order.
//!
//! The archive holds only the selected ranks, so its communicators are cut down to those.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};
use weft_analysis::comm_name;
use weft_format::{CommId, CommKind, CounterId, CounterType, RegionId};
use weft_read::{Process, ProcessState};

use super::regions::RegionDefinition;
use crate::Export;
use crate::exporting::{hosts, thread_name, threads_of};
use crate::otf2::codes::{
    ACCELERATOR_STREAM, CPU_THREAD, UNDEFINED, group, kind, metric, own, paradigm,
};
use crate::otf2::library::Def;

/// Numbers its keys from 0.
struct Ids<K>(FxHashMap<K, u32>);

impl<K> Default for Ids<K> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<K: Hash + Eq> Ids<K> {
    /// The key's id, and whether it is new.
    fn of(&mut self, key: K) -> (u32, bool) {
        let next = self.0.len() as u32;
        let id = *self.0.entry(key).or_insert(next);
        (id, id == next)
    }
}

/// An MPI communicator in the archive.
#[derive(Clone, Copy)]
struct MpiComm {
    id: u32,
    /// The group of each side. They are the same unless it is an intercommunicator.
    groups: [u32; 2],
}

pub struct Definitions<'a> {
    export: &'a Export<'a>,
    strings: Vec<String>,
    string_ids: FxHashMap<String, u32>,
    rest: Vec<Def>,
    /// By selected rank: its location group, and the index of its first location among all.
    groups_of_ranks: FxHashMap<u32, (u32, u64)>,
    pub locations: u64,
    /// The place of each selected MPI rank among them.
    mpi_ranks: FxHashMap<u32, u64>,
    /// The place of each rank in a group, which many communicators may share.
    places: FxHashMap<(u32, u32), u32>,
    regions: FxHashMap<RegionId, u32>,
    /// Programs have regions too, which share the numbers of the others.
    programs: FxHashSet<Vec<u32>>,
    groups: Ids<(u8, u8, Vec<u64>)>,
    /// By the trace's id. Teams share their numbers.
    mpi_comms: Vec<Option<MpiComm>>,
    teams: FxHashMap<Vec<u64>, u32>,
    comm_count: u32,
    windows: Ids<CommId>,
    files: Ids<CommId>,
    metrics: Ids<(CounterId, bool)>,
    attributes: Ids<(&'static str, u32)>,
}

/// A process has a location even if it recorded no thread.
pub fn locations_of(process: &Process) -> u64 {
    process.threads().len().max(1) as u64
}

impl<'a> Definitions<'a> {
    pub fn new(export: &'a Export<'a>) -> Self {
        let mut this = Self {
            export,
            strings: Vec::new(),
            string_ids: FxHashMap::default(),
            rest: Vec::new(),
            groups_of_ranks: FxHashMap::default(),
            locations: 0,
            mpi_ranks: FxHashMap::default(),
            places: FxHashMap::default(),
            regions: FxHashMap::default(),
            programs: FxHashSet::default(),
            groups: Ids::default(),
            mpi_comms: vec![None; export.trace.comms.len()],
            teams: FxHashMap::default(),
            comm_count: 0,
            windows: Ids::default(),
            files: Ids::default(),
            metrics: Ids::default(),
            attributes: Ids::default(),
        };
        this.string("");
        let mut masters = Vec::new();
        for (group, process) in (0..).zip(export.processes()) {
            this.groups_of_ranks.insert(process.rank, (group, this.locations));
            if process.world.is_some() {
                this.mpi_ranks.insert(process.rank, masters.len() as u64);
                masters.push(this.location(process, 0).0);
            }
            this.locations += locations_of(process);
        }
        if !masters.is_empty() {
            this.group(group::LOCATIONS, paradigm::MPI, masters);
            // The first is the world, which tools expect even if no call used it.
            if export.trace.comms.len() > 1 {
                this.comm(CommId(1));
            }
        }
        this
    }

    /// A thread's id, and its index among all locations. The id is made as Score-P makes it, since
    /// Scalasca takes it for that of the thread's implicit task.
    pub fn location(&self, process: &Process, thread: u64) -> (u64, u64) {
        let (group, first) = self.groups_of_ranks[&process.rank];
        (thread << 32 | u64::from(group), first + thread)
    }

    pub fn string(&mut self, text: &str) -> u32 {
        self.string_ids.get(text).copied().unwrap_or_else(|| {
            let id = self.add_string(text.into());
            self.string_ids.insert(text.into(), id);
            id
        })
    }

    /// For a text that is unlikely to come again.
    fn add_string(&mut self, text: String) -> u32 {
        self.strings.push(text);
        self.strings.len() as u32 - 1
    }

    #[inline]
    pub fn region(&mut self, region: RegionId) -> u32 {
        self.regions.get(&region).copied().unwrap_or_else(|| {
            let source = self.export.source(region);
            let id =
                self.add_region(RegionDefinition::new(self.export.trace.region(region), source));
            self.regions.insert(region, id);
            id
        })
    }

    /// The words of a `ProgramBegin`.
    pub fn program(&mut self, command: &[String]) -> Vec<u32> {
        // The record and the joined words must each fit in a chunk.
        const MAX_WORDS: usize = 4096;
        const MAX_BYTES: usize = 1 << 17;
        let mut bytes = 0;
        let fits = |word: &&String| {
            bytes += word.len() + 1;
            bytes <= MAX_BYTES
        };
        let command = &command[..command.iter().take(MAX_WORDS).take_while(fits).count()];
        let words = Vec::from_iter(command.iter().map(|word| self.string(word)));
        if !self.programs.contains(&words) {
            self.add_region(RegionDefinition::of_program(command));
            self.programs.insert(words.clone());
        }
        words
    }

    #[cold]
    fn add_region(&mut self, region: RegionDefinition) -> u32 {
        let id = (self.regions.len() + self.programs.len()) as u32;
        let RegionDefinition { name, canonical, description, role, paradigm, file, line } = region;
        let [name, canonical, description] =
            [name, canonical, description].map(|s| self.string(&s));
        let file = file.map_or(UNDEFINED, |file| self.string(&file));
        let (flags, last_line) = (0, line);
        self.rest.push(Def::Region {
            id,
            name,
            canonical,
            description,
            role,
            paradigm,
            flags,
            file,
            line,
            last_line,
        });
        id
    }

    fn group(&mut self, kind: u8, paradigm: u8, members: Vec<u64>) -> u32 {
        let (id, new) = self.groups.of((kind, paradigm, members.clone()));
        if new {
            self.rest.push(Def::Group { id, name: 0, kind, paradigm, flags: 0, members });
        }
        id
    }

    /// The group of those of some ranks that are selected.
    pub fn rank_group(&mut self, ranks: &[u32]) -> u32 {
        let members = ranks.iter().filter_map(|rank| self.mpi_ranks.get(rank).copied());
        self.group(group::RANKS, paradigm::MPI, members.collect())
    }

    /// A communicator, or the one that underlies a window or file.
    pub fn comm(&mut self, comm: CommId) -> u32 {
        self.mpi_comm(comm).id
    }

    #[inline]
    fn mpi_comm(&mut self, comm: CommId) -> MpiComm {
        self.known_comm(comm).unwrap_or_else(|| self.add_comm(comm))
    }

    fn known_comm(&self, comm: CommId) -> Option<MpiComm> {
        *self.mpi_comms.get(comm.0 as usize)?
    }

    #[cold]
    fn add_comm(&mut self, comm: CommId) -> MpiComm {
        let known = self.export.trace.comm(comm);
        let parent = known.parent.and_then(|parent| self.known_comm(parent));
        let parent = parent.map_or(UNDEFINED, |parent| parent.id);
        let mut side = |side: usize| {
            let ranks = (0..known.sizes[side]).filter_map(|rank| known.member(side, rank));
            let ranks: Vec<_> = ranks.filter(|rank| self.mpi_ranks.contains_key(rank)).collect();
            let group = self.rank_group(&ranks);
            self.places.extend((0..).zip(ranks).map(|(place, rank)| ((group, rank), place)));
            group
        };
        let (first, second) = (side(0), known.is_inter().then(|| side(1)));
        let name = self.add_string(comm_name(self.export.trace, comm).to_string());
        let id = self.next_comm_id();
        self.rest.push(match second {
            None => Def::Comm { id, name, group: first, parent, flags: 0 },
            Some(second) => Def::InterComm { id, name, first, second, common: UNDEFINED, flags: 0 },
        });
        *self.mpi_comms[comm.0 as usize]
            .insert(MpiComm { id, groups: [first, second.unwrap_or(first)] })
    }

    fn next_comm_id(&mut self) -> u32 {
        self.comm_count += 1;
        self.comm_count - 1
    }

    /// A trace rank's rank in a communicator, if it is a selected member.
    pub fn place(&mut self, comm: CommId, rank: u32) -> Option<u32> {
        let groups = self.mpi_comm(comm).groups;
        groups.into_iter().find_map(|group| self.places.get(&(group, rank)).copied())
    }

    pub fn window(&mut self, window: CommId) -> u32 {
        let (id, new) = self.windows.of(window);
        if new {
            let (name, comm) =
                (self.string(&comm_name(self.export.trace, window)), self.comm(window));
            self.rest.push(Def::RmaWin { id, name, comm, flags: 0 });
        }
        id
    }

    /// A trace does not say where a file was opened, so its handle is there from the start.
    pub fn file(&mut self, file: CommId) -> u32 {
        const PARALLEL: u8 = 1;
        const PRE_CREATED: u32 = 1;
        const READ_WRITE: u8 = 2;
        let (id, new) = self.files.of(file);
        if new {
            if id == 0 {
                let name = self.string("MPI-IO");
                self.rest.push(Def::IoParadigm { id: 0, name, class: PARALLEL });
            }
            let (name, comm) = (self.string(&comm_name(self.export.trace, file)), self.comm(file));
            let (flags, parent) = (PRE_CREATED, UNDEFINED);
            self.rest.extend([
                Def::IoRegularFile { id, name, scope: 0 },
                Def::IoHandle { id, name, file: id, paradigm: 0, flags, comm, parent },
                Def::IoPreCreatedHandleState { handle: id, mode: READ_WRITE, flags: 0 },
            ]);
        }
        id
    }

    /// The team of the locations with these indexes, in the order of their numbers in it.
    pub fn team(&mut self, members: &[u64]) -> u32 {
        if let Some(&id) = self.teams.get(members) {
            return id;
        }
        if self.teams.is_empty() {
            let all =
                self.export.processes().flat_map(|p| (0..locations_of(p)).map(move |t| (p, t)));
            let ids = all.map(|(process, thread)| self.location(process, thread).0).collect();
            self.group(group::LOCATIONS, paradigm::OPENMP, ids);
        }
        let (id, group) =
            (self.next_comm_id(), self.group(group::RANKS, paradigm::OPENMP, members.into()));
        let name = self.add_string(format!("Thread team {id}"));
        self.rest.push(Def::Comm { id, name, group, parent: UNDEFINED, flags: 0 });
        self.teams.insert(members.into(), id);
        id
    }

    /// `accumulated` for a hardware or kernel counter's running total.
    pub fn metric(&mut self, counter: CounterId, accumulated: bool) -> u32 {
        const PAPI: u8 = 1;
        const USER: u8 = 3;
        const BY_CPU: u8 = 2;
        let (id, new) = self.metrics.of((counter, accumulated));
        if new {
            let counter = self.export.trace.counter(counter);
            let texts = [&counter.name, &counter.group, &counter.unit];
            let [name, description, unit] = texts.map(|text| self.string(text));
            let kind = match counter.value_type {
                _ if accumulated => kind::UINT64,
                CounterType::Uint64 => kind::UINT64,
                CounterType::Int64 => kind::INT64,
                CounterType::Float | CounterType::Double => kind::DOUBLE,
            };
            let (source, mode, occurrence) = match accumulated {
                true => (PAPI, metric::ACCUMULATED, metric::SYNCHRONOUS),
                false => (USER, metric::ABSOLUTE_POINT, metric::ASYNCHRONOUS),
            };
            let (base, exponent) = (metric::DECIMAL, 0);
            self.rest.extend([
                Def::MetricMember {
                    id,
                    name,
                    description,
                    source,
                    mode,
                    kind,
                    base,
                    exponent,
                    unit,
                },
                Def::MetricClass { id, members: vec![id], occurrence, recorder: BY_CPU },
            ]);
        }
        id
    }

    /// A record can hold each attribute only once, so its `repeat`s are attributes of their own.
    pub fn attribute(&mut self, name: &'static str, repeat: u32, kind: u8) -> u32 {
        let (id, new) = self.attributes.of((name, repeat));
        if new {
            let suffix = if repeat == 0 { String::new() } else { format!(" {}", repeat + 1) };
            let name = self.string(&format!("{name}{suffix}"));
            self.rest.push(Def::Attribute { id, name, description: 0, kind });
        }
        id
    }

    pub fn time_property(&mut self, location: u64, name: &str, value: u64) {
        let name = self.string(name);
        self.rest.push(Def::LocationProperty { location, name, kind: kind::UINT64, value });
    }

    fn describe_process(&mut self, group: u32, process: &Process) {
        let mut properties = Vec::new();
        if !matches!(process.state, ProcessState::Exited(_)) {
            properties.push((own::CUT_SHORT, "true".to_owned()));
        }
        let trace = self.export.trace;
        for (comm, known) in (0..).map(CommId).zip(&trace.comms) {
            let used = known.kind == CommKind::Communicator && self.known_comm(comm).is_some();
            let sources =
                process.membership(comm).filter(|_| used).map_or(&[][..], |s| known.sources(s.1));
            if !sources.is_empty() {
                let mut words = vec![self.comm(comm)];
                words.extend(sources.iter().filter_map(|&s| self.place(comm, known.member(0, s)?)));
                let words: Vec<_> = words.iter().map(u32::to_string).collect();
                properties.push((own::SOURCES, words.join(" ")));
            }
        }
        for (name, text) in properties {
            let (name, value) = (self.string(name), self.string(&text).into());
            self.rest.push(Def::LocationGroupProperty { group, name, kind: kind::STRING, value });
        }
    }

    /// The system tree, with the number of records of each location.
    fn machine(&mut self, records: &[u64]) -> Vec<Def> {
        const PROCESS: u8 = 1;
        let (hosts, host_of) = hosts(self.export);
        let mut all = Vec::new();
        for (id, name) in (0..).zip(["machine"].into_iter().chain(hosts)) {
            let (class, parent) = if id == 0 { ("machine", UNDEFINED) } else { ("node", 0) };
            let (name, class) = (self.string(name), self.string(class));
            all.push(Def::SystemTreeNode { id, name, class, parent });
            // 0 is a machine, and 1 is shared memory.
            all.push(Def::SystemTreeNodeDomain { node: id, domain: (id > 0).into() });
        }
        for ((group, process), host) in (0..).zip(self.export.processes()).zip(host_of) {
            let title = if process.world.is_some() { "MPI Rank" } else { "Process" };
            let (name, node) = (self.string(&format!("{title} {}", process.rank)), host as u32 + 1);
            all.push(Def::LocationGroup {
                id: group,
                name,
                kind: PROCESS,
                node,
                creator: UNDEFINED,
            });
            let mut threads = threads_of(process);
            for number in 0..locations_of(process) {
                let ((id, index), thread) = (self.location(process, number), threads.next());
                let name = thread.map_or(0, |t| self.string(&thread_name(process, t)));
                let is_queue =
                    thread.is_some_and(|t| process.threads()[t.number as usize].is_device_queue());
                all.push(Def::Location {
                    id,
                    name,
                    kind: if is_queue { ACCELERATOR_STREAM } else { CPU_THREAD },
                    events: records[index as usize],
                    group,
                });
            }
            self.describe_process(group, process);
        }
        all
    }

    /// All definitions, each after those that it refers to.
    pub fn finish(mut self, records: &[u64]) -> impl Iterator<Item = Def> + use<> {
        let extent = self.export.extent();
        let clock = Def::ClockProperties {
            per_second: 1_000_000_000,
            offset: extent.start,
            length: extent.end - extent.start,
            unix_ns: self.export.date_unix_ns() + extent.start,
        };
        // Their classes are processes, and threads that fork and join.
        let paradigms = [
            (!self.mpi_ranks.is_empty()).then_some((paradigm::MPI, "MPI", 0)),
            (!self.teams.is_empty()).then_some((paradigm::OPENMP, "OpenMP", 1)),
        ];
        let paradigms = paradigms.map(|used| {
            used.map(|(paradigm, name, class)| Def::Paradigm {
                paradigm,
                name: self.string(name),
                class,
            })
        });
        let machine = self.machine(records);
        let strings = (0..).zip(self.strings).map(|(id, text)| Def::String { id, text });
        let head = [clock].into_iter().chain(strings).chain(paradigms.into_iter().flatten());
        head.chain(machine).chain(self.rest)
    }
}
