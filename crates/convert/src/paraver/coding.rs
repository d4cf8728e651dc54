//! The event types, values and states that stand for regions and counters.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use weft_format::{CounterId, CounterType, RegionId, RegionKind, Role};
use weft_read::Region;

use super::hardware::hardware_type;
use super::output::Snippet;
use super::precision::Precision;
use crate::Export;
use crate::exporting::{counter_name, without_large_count};

pub mod state {
    pub const IDLE: u8 = 0;
    pub const RUNNING: u8 = 1;
    pub const NOT_CREATED: u8 = 2;
    pub const SYNCHRONISATION: u8 = 5;
    pub const SCHEDULING: u8 = 7;
    pub const WAIT: u8 = 8;
    pub const IO: u8 = 12;
    pub const COLLECTIVE: u8 = 13;
    pub const TRACING_OFF: u8 = 14;
    pub const OTHER: u8 = 15;
    pub const SEND_RECEIVE: u8 = 16;
    pub const TRANSFER: u8 = 17;
}

/// An event type's number and label.
pub type Type = (u32, &'static str);

pub const THREAD_STATE: Type = (4, "Thread: thread state");
pub const CPU: Type = (40000033, "Executing CPU");
pub const APPLICATION: Type = (40000001, "Application");
pub const TRACING: Type = (40000012, "Tracing");
pub const SENT: Type = (50100001, "Send Size in MPI Global OP");
pub const RECEIVED: Type = (50100002, "Recv Size in MPI Global OP");
pub const ROOT: Type = (50100003, "Root in MPI Global OP");
pub const COMMUNICATOR: Type = (50100004, "Communicator in MPI Global OP");
pub const RMA_SIZE: Type = (50001000, "MPI One-sided size");
pub const RMA_TARGET: Type = (50001001, "MPI One-sided target rank");
pub const IO_SIZE: Type = (50000110, "MPI-IO size");
pub const FAILED_PROBES: Type = (50000300, "Probes that found nothing");
pub const FAILED_TESTS: Type = (50000304, "Tests that found nothing");
pub const NAMED_LOCK: Type = (60000006, "OpenMP lock");
pub const LOCK_ADDRESS: Type = (60000032, "OpenMP lock address");
pub const TASK_ID: Type = (60000028, "OpenMP task id");
pub const CREATED_TASK: Type = (60000024, "OpenMP task being created");
/// From here on, weft's own.
pub const CALLS: Type = (90000001, "Calls that the slice stands for");
pub const MARKER: Type = (90000002, "Marker");
const OTHER_REGION: Type = (90000003, "Other runtime region");
const FIRST_COUNTER: u32 = 91000000;

const MPI_TYPES: [Type; 5] = [
    (50000001, "MPI Point-to-point"),
    (50000002, "MPI Collective Comm"),
    (50000003, "MPI Other"),
    (50000004, "MPI One-sided"),
    (50000005, "MPI I/O"),
];
const CALLER: [Type; 2] = [(70000001, "Caller at level 1"), (80000001, "Caller line at level 1")];
const OUTLINED: [Type; 2] =
    [(60000018, "Executed OpenMP parallel function"), (60000118, "Its line and file")];
const TASK: [Type; 2] =
    [(60000023, "Executed OpenMP task function"), (60000123, "Its line and file")];
const USER: [Type; 2] = [(60000019, "User function"), (60000119, "User function line")];

pub const LOCK_ASKED: i64 = 3;
pub const LOCK_HELD: i64 = 6;

/// Values that Extrae has no number for begin here.
const FIRST_OWN_VALUE: i64 = 1000;

/// How a region is shown.
#[derive(Clone)]
pub struct Code {
    /// The text of the types and values that are written on entering and leaving.
    pub enter: Snippet,
    pub leave: Snippet,
    pub state: u8,
    /// Its type and value in ovni. Leaving it uncovers the value of the one around it.
    pub stacked: Option<(u32, i64)>,
    /// As `leave`, where that uncovers nothing.
    pub leave_last: Snippet,
    /// The first type and its value.
    pub event: (u32, i64),
}

#[derive(Default)]
pub struct Legend {
    pub label: String,
    /// The decimal places of a real counter.
    pub places: Option<i32>,
    pub values: BTreeMap<i64, String>,
    numbers: FxHashMap<String, i64>,
}

pub struct Coding<'a> {
    export: &'a Export<'a>,
    /// By name without `MPI_`: type, state and value.
    mpi: FxHashMap<&'static str, (u32, u8, i64)>,
    codes: Vec<Option<Code>>,
    /// By counter and whether it is the hardware's: its type and decimal places.
    counters: FxHashMap<(CounterId, bool), (u32, Option<i32>)>,
    /// Found only if a real counter has a value, as it takes a pass of its own.
    precision: Option<Precision>,
    pub legends: FxHashMap<u32, Legend>,
}

impl<'a> Coding<'a> {
    pub fn new(export: &'a Export<'a>) -> Self {
        let mut mpi = FxHashMap::default();
        for line in include_str!("mpi.txt").lines().filter(|line| !line.starts_with('#')) {
            let words: Vec<_> = line.split([' ', ':']).collect();
            let number = |word: &str| word.parse::<u32>().expect("the table holds numbers");
            for call in words[2..].chunks(2) {
                mpi.insert(
                    call[1],
                    (number(words[0]), number(words[1]) as u8, number(call[0]).into()),
                );
            }
        }
        let codes = vec![None; export.trace.regions.len()];
        Self {
            export,
            mpi,
            codes,
            counters: FxHashMap::default(),
            precision: None,
            legends: FxHashMap::default(),
        }
    }

    pub fn legend(&mut self, (number, label): (u32, &str)) -> &mut Legend {
        self.legends
            .entry(number)
            .or_insert_with(|| Legend { label: label.into(), ..Legend::default() })
    }

    /// Names a value that is fixed.
    pub fn fixed(&mut self, kind: (u32, &str), value: i64, label: &str) -> (u32, i64) {
        self.legend(kind).values.entry(value).or_insert_with(|| label.into());
        (kind.0, value)
    }

    /// The value that stands for a label, counting from `first`.
    pub fn numbered(&mut self, kind: (u32, &str), first: i64, label: &str) -> (u32, i64) {
        let numbers = &mut self.legend(kind).numbers;
        let next = first + numbers.len() as i64;
        let value = *numbers.entry(label.into()).or_insert(next);
        self.fixed(kind, value, label)
    }

    /// A counter's type and decimal places.
    pub fn counter(&mut self, id: CounterId, is_hardware: bool) -> (u32, Option<i32>) {
        if let Some(&known) = self.counters.get(&(id, is_hardware)) {
            return known;
        }
        let export = self.export;
        let (counter, mark) = (export.trace.counter(id), export.trace.ovni_mark(id));
        let number = match mark {
            _ if is_hardware => hardware_type(&counter.name),
            Some((number, _)) => number,
            None => FIRST_COUNTER + id.0,
        };
        let is_real = matches!(counter.value_type, CounterType::Float | CounterType::Double);
        let places = (is_real && !is_hardware)
            .then(|| self.precision.get_or_insert_with(|| Precision::survey(export)).of(id));
        self.legends.entry(number).or_insert_with(|| Legend {
            label: match counter.unit.as_str() {
                "" => counter_name(counter),
                unit => format!("{} [{unit}]", counter_name(counter)),
            },
            places,
            values: mark.map(|(_, labels)| labels.clone()).unwrap_or_default(),
            ..Legend::default()
        });
        self.counters.insert((id, is_hardware), (number, places));
        (number, places)
    }

    #[inline(always)]
    pub fn code(&mut self, region: RegionId) -> &Code {
        if self.codes[region.0 as usize].is_none() {
            self.add_code(region);
        }
        self.codes[region.0 as usize].as_ref().expect("it was just made")
    }

    #[cold]
    fn add_code(&mut self, region: RegionId) {
        self.codes[region.0 as usize] = Some(self.make_code(region));
    }

    /// A region's function, or else its name, with its line.
    pub fn title(&self, id: RegionId) -> String {
        let name = &self.export.trace.region(id).name;
        let function = self.export.source(id).function.unwrap_or_else(|| name.clone());
        self.line(id).map_or(function.clone(), |line| format!("{function} ({line})"))
    }

    fn line(&self, id: RegionId) -> Option<String> {
        self.export.trace.location(id)?.file_line()
    }

    fn make_code(&mut self, id: RegionId) -> Code {
        let region = self.export.trace.region(id);
        let named = |this: &mut Self, [name, line]: [Type; 2], label: &str| {
            let line = this.line(id).map(|text| this.numbered(line, 1, &text));
            std::iter::once(this.numbered(name, 1, label)).chain(line).collect::<Vec<_>>()
        };
        let (mut caller, running) = (Vec::new(), state::RUNNING);
        let (events, state) = match (region.kind, region.role) {
            (RegionKind::Mpi, _) => {
                if let Some(function) = self.export.source(id).function {
                    caller = named(self, CALLER, &function);
                }
                let (event, state) = self.mpi_call(region);
                (vec![event], state)
            }
            (RegionKind::Task, _) => (named(self, TASK, &self.title(id)), running),
            (_, Role::ImplicitTask) => (named(self, OUTLINED, &self.title(id)), running),
            (RegionKind::OpenMp, _) => {
                let (event, state) = self.construct(region);
                (vec![event], state)
            }
            (_, role) if role.is_useful() => (named(self, USER, &region.name), running),
            (kind, role) => {
                let state = match kind {
                    RegionKind::Io => state::IO,
                    RegionKind::Thread if role != Role::Sleep => state::SYNCHRONISATION,
                    _ => state::OTHER,
                };
                (vec![self.numbered(OTHER_REGION, 1, &region.name)], state)
            }
        };
        let stacked = self.export.trace.ovni_state(id).map(|(kind, value)| {
            let label = format!("ovni: {} ({kind})", region.kind.name());
            self.fixed((kind, &label), value, &region.name)
        });
        let outside = if region.kind == RegionKind::Mpi { "Outside MPI" } else { "End" };
        let spell = |(kind, value): &(u32, i64)| format!(":{kind}:{value}");
        let enter: String = events.iter().chain(&caller).chain(&stacked).map(spell).collect();
        let mut leave = String::new();
        for &(kind, _) in &events {
            // A lock is held from the end of the wait for it.
            leave += &spell(&(kind, if kind == NAMED_LOCK.0 { LOCK_HELD } else { 0 }));
            self.fixed((kind, ""), 0, outside);
        }
        let uncovered = stacked.map(|(kind, _)| spell(&(kind, 0))).unwrap_or_default();
        let [enter, leave_last, leave] = [enter, leave.clone() + &uncovered, leave].map(Into::into);
        Code { enter, leave, state, stacked, leave_last, event: events[0] }
    }

    fn mpi_call(&mut self, region: &Region) -> ((u32, i64), u8) {
        let name = without_large_count(&region.name);
        let name = if name == "MPI_Init_thread" { "MPI_Init" } else { name };
        let known = name.strip_prefix("MPI_").and_then(|short| self.mpi.get(short));
        if let Some(&(kind, state, value)) = known {
            return (self.fixed(MPI_TYPES[(kind - MPI_TYPES[0].0) as usize], value, name), state);
        }
        let (class, state) = match region.role {
            Role::PointToPoint => (0, state::SEND_RECEIVE),
            Role::Completion => (0, state::WAIT),
            Role::Collective => (1, state::COLLECTIVE),
            Role::OneSided => (3, state::TRANSFER),
            Role::Io => (4, state::IO),
            _ => (2, state::OTHER),
        };
        // Views take the last value of all five types, so no two calls may share one.
        let value = weft_mpi::FUNCTIONS.iter().position(|f| f.name().to_bytes() == name.as_bytes());
        let event = match value {
            Some(at) => self.fixed(MPI_TYPES[class], FIRST_OWN_VALUE + at as i64, name),
            None => self.numbered(MPI_TYPES[class], (class as i64 + 1) * 100_000, name),
        };
        (event, state)
    }

    fn construct(&mut self, region: &Region) -> ((u32, i64), u8) {
        use state::{RUNNING, SCHEDULING, SYNCHRONISATION};
        const WORKSHARE: Type = (60000002, "Worksharing (OMP)");
        let (kind, value, label, state) = match (region.role, region.name.as_str()) {
            (Role::Parallel, _) => ((60000001, "Parallel (OMP)"), 3, "Region", SCHEDULING),
            (Role::Workshare, "omp loop") => (WORKSHARE, 4, "Loop", RUNNING),
            (Role::Workshare, "omp sections") => (WORKSHARE, 5, "Sections", RUNNING),
            (Role::Workshare, "omp single") => (WORKSHARE, 6, "Single", RUNNING),
            (_, "omp taskloop") => ((60000029, "OpenMP taskloop"), 1, "Begin", SCHEDULING),
            (Role::Barrier | Role::ImplicitBarrier, _) => {
                ((60000005, "OpenMP barrier"), 1, "Begin", SYNCHRONISATION)
            }
            (Role::TaskWait, "omp taskgroup") => {
                ((60000025, "OpenMP taskgroup"), 2, "Waiting at its end", SYNCHRONISATION)
            }
            (Role::TaskWait, _) => ((60000022, "OpenMP taskwait"), 1, "Begin", SYNCHRONISATION),
            (Role::LockWait, _) => {
                self.fixed(NAMED_LOCK, LOCK_HELD, "Held");
                (NAMED_LOCK, LOCK_ASKED, "Acquiring", SYNCHRONISATION)
            }
            (_, "omp target") => ((60000034, "OpenMP target"), 1, "Begin", SCHEDULING),
            (role, name) => {
                let state = if role.is_useful() { RUNNING } else { SCHEDULING };
                return (self.numbered(OTHER_REGION, 1, name), state);
            }
        };
        (self.fixed(kind, value, label), state)
    }
}
