//! Hands out ids and writes definitions. Each goes straight to its file, so none is ever lost.
//! What does not say otherwise is a slow path: call it under [`shielded`](crate::core::shielded).

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};

use weft_format::definition::{Counter, Module, Note, Region, ScriptRegion, Setting};
use weft_format::{
    CounterId, CounterType, Definition, LabelId, MAX_NAME, RegionId, RegionKind, Role, Severity,
};

use crate::core::process::{self, Process, usage};
use crate::core::program::modules;
use crate::core::safe::lock::Lock;
use crate::core::safe::signals;

/// The most regions, and the most counters, of one process.
pub const MAX_IDS: u32 = 1 << 22;

pub(in crate::core) struct Registry {
    /// The definitions whose ids the program holds on to: a forked child needs them again.
    inherited: Vec<u8>,
    modules: BTreeMap<(Vec<u8>, Vec<u8>), u32>,
    regions: u32,
    counters: u32,
    notes: BTreeSet<String>,
}

pub(in crate::core) static REGISTRY: Lock<Registry> = Lock::new(Registry {
    inherited: Vec::new(),
    modules: BTreeMap::new(),
    regions: 0,
    counters: 0,
    notes: BTreeSet::new(),
});

impl Registry {
    /// Does not make the process begin recording, so that naming a region leaves no files.
    fn add(&mut self, definition: impl Into<Definition>) -> std::io::Result<()> {
        self.add_framed(&framed([definition.into()]))
    }

    fn add_framed(&mut self, framed: &[u8]) -> std::io::Result<()> {
        self.inherited.extend(framed);
        process::current().map_or(Ok(()), |process| process.write_definitions(framed))
    }
}

/// A bit for each region whose time is a library's.
static LIBRARY_REGIONS: [AtomicU64; MAX_IDS as usize / 64] = [const { AtomicU64::new(0) }; _];

/// This is on the event path.
#[inline(always)]
pub fn is_librarys(RegionId(id): RegionId) -> bool {
    let word = LIBRARY_REGIONS.get(id as usize / 64);
    word.is_some_and(|word| word.load(Ordering::Relaxed) >> (id % 64) & 1 == 1)
}

/// Changes the registry, and deals with a failed write once the lock is free again.
fn register<R>(change: impl FnOnce(&mut Registry) -> std::io::Result<R>) -> Option<R> {
    // A handler that jumped out would leave the lock held.
    let result = signals::held_back(|| Some(change(&mut *REGISTRY.lock()?)))?;
    result.inspect_err(|error| _ = process::current().map(|process| process.fail(error))).ok()
}

/// Writes what was defined before the process began, and publishes it before anything else is.
pub(in crate::core) fn begin(process: &Process, publish: impl FnOnce()) {
    register(|registry| {
        publish();
        process.write_definitions(&registry.inherited)
    });
}

/// Writes a fact about this process, which begins recording if it has not.
pub fn define(definition: impl Into<Definition>) {
    define_all([definition.into()]);
}

/// As `define`, for several in one write.
pub fn define_all(definitions: impl IntoIterator<Item = Definition>) {
    if let Some(process) = process::start()
        && let Err(error) = process.write_definitions(&framed(definitions))
    {
        process.fail(&error);
    }
}

/// Their bytes, as in the file.
pub fn framed(definitions: impl IntoIterator<Item = Definition>) -> Vec<u8> {
    let mut bytes = Vec::new();
    definitions.into_iter().for_each(|definition| definition.put(&mut bytes));
    bytes
}

/// Writes a definition that a forked child needs too.
pub fn inherit(definition: impl Into<Definition>) {
    register(|registry| registry.add(definition));
}

/// A framed definition that is written only once something refers to it.
pub struct OnDemand<B> {
    framed: B,
    /// The process whose files have it.
    defined_in: AtomicU32,
    is_inherited: AtomicBool,
}

impl<B: AsRef<[u8]>> OnDemand<B> {
    pub fn new(framed: B) -> Self {
        Self { framed, defined_in: 0.into(), is_inherited: false.into() }
    }

    /// Makes sure that the trace has it. Safe in a signal handler.
    pub fn define(&self) {
        if let Some(process) = process::current()
            && self.defined_in.load(Ordering::Relaxed) != process.pid()
            && self.defined_in.swap(process.pid(), Ordering::Relaxed) != process.pid()
        {
            process.append_definition(self.framed.as_ref());
        }
    }

    /// As `define`, also for forked children. A slow path.
    pub fn inherit(&self) {
        if !self.is_inherited.load(Ordering::Acquire) {
            register(|registry| registry.add_framed(self.framed.as_ref()));
            self.is_inherited.store(true, Ordering::Release);
        }
    }
}

pub fn next_label_id() -> LabelId {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    LabelId(NEXT.fetch_add(1, Ordering::Relaxed))
}

pub fn setting(group: &str, name: &str, value: &str) {
    define(Setting { group: group.into(), name: name.into(), value: value.into() });
}

/// Puts a sentence in the report, once however often it is said.
pub fn note(severity: Severity, text: &str) {
    register(|registry| match registry.notes.insert(text.to_owned()) {
        true => registry.add(Note { severity, text: text.into() }),
        false => Ok(()),
    });
}

/// Safe in a signal handler.
pub fn next_module_id() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// The id of the module that holds an address, and the address as the module's file numbers it.
pub fn site(address: usize) -> Option<(u32, u64)> {
    let module = modules::containing(address)?;
    let id = register(|registry| {
        let key = (module.path, module.build_id);
        if let Some(&id) = registry.modules.get(&key) {
            return Ok(id);
        }
        let id = next_module_id();
        registry.add(Module { id, path: (&key.0).into(), build_id: (&key.1).into() })?;
        registry.modules.insert(key, id);
        Ok(id)
    })?;
    Some((id, address.wrapping_sub(module.bias) as u64))
}

/// Defines a new region. `address` is inside the instruction that is its site.
pub fn region(
    name: &[u8],
    kind: RegionKind,
    role: Role,
    address: Option<usize>,
) -> Option<RegionId> {
    region_at(name, kind, role, address.and_then(|address| usage::time_lookup(|| site(address))))
}

/// As `region`, for a site that is known.
pub fn region_at(
    name: &[u8],
    kind: RegionKind,
    role: Role,
    site: Option<(u32, u64)>,
) -> Option<RegionId> {
    let (module, address) = site.map_or((None, 0), |(id, at)| (Some(id), at));
    let name = shortened(name).into();
    let id = new_region_id(!role.is_useful())?;
    register(|registry| registry.add(Region { id, name, kind, role, module, address })).map(|()| id)
}

/// Defines a region that is as another, but at a line of a script's function.
pub fn region_like(like: RegionId, function: u32, line: u32) -> Option<RegionId> {
    let id = new_region_id(is_librarys(like))?;
    register(|registry| registry.add(ScriptRegion { id, like, function, line })).map(|()| id)
}

fn new_region_id(is_librarys: bool) -> Option<RegionId> {
    let id = next_id(|registry| &mut registry.regions, "regions")?;
    LIBRARY_REGIONS[id as usize / 64]
        .fetch_or(u64::from(is_librarys) << (id % 64), Ordering::Relaxed);
    Some(RegionId(id))
}

/// Defines a new counter.
pub fn counter(
    name: &[u8],
    group: &[u8],
    unit: &[u8],
    value_type: CounterType,
) -> Option<CounterId> {
    let [name, group, unit] = [name, group, unit].map(|text| shortened(text).into());
    let id = CounterId(next_id(|registry| &mut registry.counters, "counters")?);
    register(|registry| registry.add(Counter { id, name, group, unit, value_type })).map(|()| id)
}

/// Ids start at 1, so that 0 can mean none.
fn next_id(count: impl Fn(&mut Registry) -> &mut u32, what: &str) -> Option<u32> {
    let id = register(|registry| {
        let count = count(registry);
        *count = MAX_IDS.min(*count + 1);
        Ok(*count)
    })?;
    if id == MAX_IDS {
        note(
            Severity::Loss,
            &format!("The program has over {MAX_IDS} {what}; later ones have no name."),
        );
    }
    (id < MAX_IDS).then_some(id)
}

pub fn shortened(name: &[u8]) -> &[u8] {
    name.get(..MAX_NAME).filter(|_| name.len() > MAX_NAME).map_or(name, |start| {
        note(Severity::Warning, &format!("Names longer than {MAX_NAME} bytes were cut."));
        start
    })
}
