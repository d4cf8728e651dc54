//! An archive's definitions, sorted into processes, communicators and tables.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::names::{Region, Stated};
use crate::otf2::codes::{ACCELERATOR_STREAM, UNDEFINED, group, metric, own, paradigm};
use crate::otf2::library::Def;

/// Where the archive's time zero lies, so that corrected clocks may be earlier still.
const ORIGIN_NS: u64 = 1 << 50;

#[derive(Clone, Copy)]
pub struct Clock {
    per_second: u64,
    offset: u64,
    unix_ns: Option<u64>,
}

impl Clock {
    #[inline]
    pub fn ns(&self, ticks: u64) -> u64 {
        let ticks = ticks.wrapping_sub(self.offset) as i64;
        let ns = match self.per_second {
            1_000_000_000 => ticks.into(),
            rate => i128::from(ticks) * 1_000_000_000 / i128::from(rate),
        };
        (ns + i128::from(ORIGIN_NS)).clamp(0, 1 << 62) as u64
    }

    pub fn zero(&self) -> u64 {
        ORIGIN_NS
    }

    pub fn wall(&self, ns: u64) -> u64 {
        let date = self.unix_ns.filter(|date| (ORIGIN_NS..1 << 62).contains(date));
        date.map_or(ns, |date| date - ORIGIN_NS + ns)
    }
}

pub struct Location {
    pub id: u64,
    pub name: String,
    /// It has metrics only, and is no thread.
    pub only_metrics: bool,
    pub is_accelerator: bool,
    pub records: u64,
    /// In ticks.
    pub start: Option<u64>,
    pub end: Option<u64>,
}

#[derive(Default)]
pub struct Process {
    pub host: String,
    pub rank: Option<u32>,
    pub locations: Vec<Location>,
    pub cut_short: bool,
    /// Its times count from a moment of its own.
    pub has_own_clock: bool,
    /// Its communicators, with its side of each and its rank there.
    pub seats: BTreeMap<u32, (usize, u32)>,
    /// Communicators, with the ranks that it receives from in each.
    pub sources: Vec<(u32, Vec<u32>)>,
}

/// EZTrace starts a clock in each process. Its archives name no creator, but threads are `P#1T#0`.
fn is_eztrace_thread(name: &str) -> bool {
    let numbers = name.strip_prefix("P#").and_then(|rest| rest.split_once("T#"));
    numbers.is_some_and(|(process, _)| process.parse::<u32>().is_ok())
}

#[derive(Default)]
pub struct Comm {
    pub name: String,
    /// Ranks in the world, or for a team indexes into its paradigm's locations.
    pub sides: [Vec<u32>; 2],
    pub paradigm: u8,
    pub is_own: bool,
    /// Records name its members by their ranks in the world.
    pub global_ranks: bool,
}

pub struct Member {
    pub name: String,
    pub group: String,
    pub unit: String,
    pub scale: f64,
    pub accumulated: bool,
}

pub struct Archive {
    pub clock: Clock,
    strings: FxHashMap<u32, String>,
    pub processes: Vec<Process>,
    pub world_size: u32,
    pub world: Option<u32>,
    pub regions: FxHashMap<u32, Region>,
    /// The type, paradigm, flags and members of each.
    groups: FxHashMap<u32, (u8, u8, u32, Vec<u32>)>,
    /// By paradigm, the locations that groups' members are indexes into.
    pub locations: FxHashMap<u8, Vec<u64>>,
    pub comms: BTreeMap<u32, Comm>,
    /// The name and communicator of each.
    pub windows: BTreeMap<u32, (String, u32)>,
    pub handles: BTreeMap<u32, (String, u32)>,
    /// Their members, and whether they are read at enters and leaves.
    pub metrics: FxHashMap<u32, (Vec<u32>, bool)>,
    pub members: FxHashMap<u32, Member>,
    /// The names of weft's own attributes and Score-P's for CUDA, without the numbers of repeats.
    pub attributes: FxHashMap<u32, String>,
}

impl Archive {
    /// `None` if there is no clock.
    pub fn new(mut definitions: Vec<Def>) -> Option<Self> {
        let clock = definitions.iter().rev().find_map(|definition| match *definition {
            Def::ClockProperties { per_second: per_second @ 1.., offset, unix_ns, .. } => {
                Some(Clock {
                    per_second,
                    offset,
                    unix_ns: Some(unix_ns).filter(|&ns| ns != u64::MAX),
                })
            }
            _ => None,
        })?;
        let (strings, processes, regions, groups, locations, comms) = Default::default();
        let (windows, handles, metrics, members, attributes, world, world_size) =
            Default::default();
        let mut this = Self {
            clock,
            strings,
            processes,
            world_size,
            world,
            regions,
            groups,
            locations,
            comms,
            windows,
            handles,
            metrics,
            members,
            attributes,
        };
        // Some writers use a definition before they give it.
        definitions.sort_by_key(|definition| match definition {
            Def::String { .. } => 0,
            Def::Group { .. } | Def::MetricClass { .. } | Def::IoRegularFile { .. } => 1,
            _ => 2,
        });
        let mut files = FxHashMap::default();
        definitions.iter().for_each(|definition| this.add(definition, &mut files));
        this.find_processes(&definitions);
        Some(this)
    }

    pub fn string(&self, id: u32) -> String {
        self.strings.get(&id).cloned().unwrap_or_default()
    }

    pub fn group(&self, id: u32) -> &[u32] {
        self.groups.get(&id).map_or(&[], |group| &group.3)
    }

    fn add(&mut self, definition: &Def, files: &mut FxHashMap<u32, u32>) {
        match *definition {
            Def::String { id, ref text } => {
                let length = text.floor_char_boundary(weft_format::MAX_NAME);
                self.strings.insert(id, text[..length].into());
            }
            // EZTrace gives this the id of another group.
            Def::Group { kind: group::LOCATIONS, paradigm, ref members, .. } => {
                self.locations.insert(paradigm, members.clone());
            }
            Def::Group { id, kind, paradigm, flags, ref members, .. } => {
                let members = members.iter().map(|&member| member as u32).collect();
                self.groups.insert(id, (kind, paradigm, flags, members));
            }
            Def::Region { id, name, description, role, paradigm, file, line, .. } => {
                let [name, description, file] = [name, description, file].map(|id| self.string(id));
                let stated = Stated { name, description, role, paradigm, source: (file, line) };
                self.regions.insert(id, stated.into());
            }
            Def::Comm { id, name, group, .. } => self.add_comm(id, name, [group, UNDEFINED]),
            Def::InterComm { id, name, first, second, .. } => {
                self.add_comm(id, name, [first, second])
            }
            Def::RmaWin { id, name, comm, .. } => {
                _ = self.windows.insert(id, (self.string(name), comm))
            }
            Def::IoRegularFile { id, name, .. } => _ = files.insert(id, name),
            Def::IoHandle { id, name, file, comm, .. } => {
                self.handles.insert(id, (self.string(*files.get(&file).unwrap_or(&name)), comm));
            }
            Def::MetricClass { id, ref members, occurrence, .. } => {
                self.metrics.insert(id, (members.clone(), occurrence != metric::ASYNCHRONOUS));
            }
            Def::MetricInstance { id, class, .. } => {
                let class = self.metrics.get(&class).cloned().unwrap_or_default();
                self.metrics.insert(id, (class.0, false));
            }
            Def::MetricMember { id, name, description, mode, base, exponent, unit, .. } => {
                let base: f64 = if base == metric::DECIMAL { 10.0 } else { 2.0 };
                let member = Member {
                    name: self.string(name),
                    group: self.string(description),
                    unit: self.string(unit),
                    scale: base.powf(exponent as f64),
                    accumulated: mode == metric::ACCUMULATED,
                };
                self.members.insert(id, member);
            }
            Def::Attribute { id, name, .. } => {
                let name = self.string(name);
                let name = name
                    .split(' ')
                    .next()
                    .filter(|name| name.starts_with("weft::") || name.starts_with("CUDA_"));
                self.attributes.extend(name.map(|name| (id, name.into())));
            }
            _ => {}
        }
    }

    fn add_comm(&mut self, id: u32, name: u32, groups: [u32; 2]) {
        let Some(&(kind, paradigm, flags, _)) = self.groups.get(&groups[0]) else { return };
        let comm = Comm {
            name: self.string(name),
            sides: groups.map(|group| self.group(group).into()),
            paradigm,
            is_own: kind == group::OWN,
            global_ranks: flags & group::GLOBAL_MEMBERS != 0,
        };
        self.comms.insert(id, comm);
    }

    fn find_processes(&mut self, definitions: &[Def]) {
        const METRIC_LOCATION: u8 = 3;
        let (mut nodes, mut groups) = (FxHashMap::default(), FxHashMap::default());
        for definition in definitions {
            match *definition {
                Def::SystemTreeNode { id, name, .. } => _ = nodes.insert(id, name),
                Def::LocationGroup { id, node, creator, .. } => {
                    _ = groups.insert(id, (node, creator))
                }
                _ => {}
            }
        }
        // An accelerator's streams are threads of the process that created them.
        let owner = |id| groups.get(&id).map(|g| g.1).filter(|&g| g != UNDEFINED).unwrap_or(id);
        let (mut processes, mut places) = (BTreeMap::<u32, Process>::new(), FxHashMap::default());
        for definition in definitions {
            if let Def::Location { id, name, kind, events: records, group } = *definition
                && !places.contains_key(&id)
            {
                let locations = &mut processes.entry(owner(group)).or_default().locations;
                places.insert(id, (owner(group), locations.len()));
                let (name, only_metrics) = (self.string(name), kind == METRIC_LOCATION);
                let (is_accelerator, start, end) = (kind == ACCELERATOR_STREAM, None, None);
                locations.push(Location {
                    id,
                    name,
                    only_metrics,
                    is_accelerator,
                    records,
                    start,
                    end,
                });
            }
        }
        for definition in definitions {
            self.add_property(definition, &mut processes, &places);
        }
        let masters = self.locations.get(&paradigm::MPI).cloned().unwrap_or_default();
        for (rank, master) in (0..).zip(&masters) {
            if let Some(process) = places.get(master).and_then(|place| processes.get_mut(&place.0))
            {
                process.rank.get_or_insert(rank);
            }
        }
        self.world_size = masters.len() as u32;
        for (id, mut process) in processes {
            let host = groups.get(&id).and_then(|group| nodes.get(&group.0));
            process.host = host.map(|&name| self.string(name)).unwrap_or_default();
            let master = process.rank.map(|rank| masters[rank as usize]);
            process
                .locations
                .sort_by_key(|l| (l.only_metrics, Some(l.id) != master, l.is_accelerator));
            process.has_own_clock = process.locations.iter().any(|l| is_eztrace_thread(&l.name));
            self.processes.push(process);
        }
        self.seat_processes();
    }

    fn add_property(
        &self,
        definition: &Def,
        processes: &mut BTreeMap<u32, Process>,
        places: &FxHashMap<u64, (u32, usize)>,
    ) -> Option<()> {
        match *definition {
            Def::LocationProperty { location, name, value, .. } => {
                let &(process, at) = places.get(&location)?;
                let location = &mut processes.get_mut(&process)?.locations[at];
                match self.string(name).as_str() {
                    own::START => location.start = Some(value),
                    own::END => location.end = Some(value),
                    _ => {}
                }
            }
            Def::LocationGroupProperty { group, name, value, .. } => {
                let (process, name) = (processes.get_mut(&group)?, self.string(name));
                process.cut_short |= name == own::CUT_SHORT;
                if name == own::SOURCES {
                    let text = self.string(value as u32);
                    let mut numbers = text.split(' ').filter_map(|word| word.parse().ok());
                    process.sources.push((numbers.next()?, numbers.collect()));
                }
            }
            _ => {}
        }
        Some(())
    }

    fn seat_processes(&mut self) {
        let ranks = self.processes.iter().enumerate().filter_map(|(at, p)| Some((p.rank?, at)));
        let ranks: FxHashMap<u32, usize> = ranks.collect();
        for (&id, comm) in self.comms.iter().filter(|(_, comm)| comm.paradigm == paradigm::MPI) {
            let is_world =
                comm.sides[0].iter().copied().eq(0..self.world_size) && comm.sides[1].is_empty();
            if is_world && (self.world.is_none() || comm.name == "MPI_COMM_WORLD") {
                self.world = Some(id);
            }
            for (side, members) in comm.sides.iter().enumerate() {
                for (rank, at) in (0..).zip(members).filter_map(|(r, m)| Some((r, *ranks.get(m)?)))
                {
                    self.processes[at].seats.insert(id, (side, rank));
                }
            }
        }
    }
}
