//! The trace's tables of modules, regions and counters, merged from those of its processes.

use std::ffi::OsStr;
use std::hash::Hash;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use weft_format::{CounterId, CounterType, Definition, LabelId, RegionId, RegionKind, Role};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Setting {
    pub group: String,
    pub name: String,
    pub value: String,
}

/// An executable or shared library, or a function that is Python's or was made at run time.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Module {
    pub path: PathBuf,
    pub build_id: Vec<u8>,
    /// For the latter, whose path is its source and whose addresses are lines.
    pub function: Option<String>,
}

impl Module {
    pub(crate) fn is_script(&self) -> bool {
        self.function.is_some() && !self.path.as_os_str().is_empty()
    }
}

/// A place in the program's code. It is the same on every rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Site {
    /// An index into `Trace::modules`.
    pub module: usize,
    pub address: u64,
}

/// Each call site of a function is a region of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Region {
    pub name: String,
    pub kind: RegionKind,
    pub role: Role,
    pub site: Option<Site>,
    /// The line of Python that led to the site.
    pub script_site: Option<Site>,
    pub source: Option<Source>,
}

/// What the program says about one of its regions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub group: String,
    /// Empty if it is not known.
    pub file: String,
    pub line: u32,
}

impl Region {
    pub(crate) fn named(name: &str, kind: RegionKind, role: Role) -> Self {
        Self { name: name.into(), kind, role, site: None, script_site: None, source: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Counter {
    pub name: String,
    pub group: String,
    pub unit: String,
    pub value_type: CounterType,
}

/// The name of region 0 and counter 0, which stand for any whose definition is lost.
const LOST: &str = "(definition lost)";

/// Stands for any region id that the program made up.
pub const INVALID_REGION: RegionId = RegionId(1);
/// Stands for any counter id that the program made up.
pub const INVALID_COUNTER: CounterId = CounterId(1);

/// A process numbers its regions and counters densely, so its ids are below the number of
/// its definitions. Damage may have taken some, and these allow for that.
const IDS_PER_DEFINITION: usize = 16;
const SPARE_IDS: usize = 1024;

/// What a process's own ids are in the trace's tables.
#[derive(Default, PartialEq)]
pub(crate) struct OwnIds {
    pub modules: FxHashMap<u32, usize>,
    pub regions: Vec<RegionId>,
    pub counters: Vec<CounterId>,
    /// Not dense: a forked child counts on from its parent.
    pub labels: FxHashMap<LabelId, LabelId>,
    /// What an id without a definition stands for.
    pub other_region: RegionId,
    pub other_counter: CounterId,
}

pub(crate) struct Interned<T> {
    pub rows: Vec<T>,
    numbers: FxHashMap<T, usize>,
}

impl<T: Clone + Eq + Hash> Interned<T> {
    fn starting_with(rows: Vec<T>) -> Self {
        Self { rows, numbers: FxHashMap::default() }
    }

    pub fn number(&mut self, row: T) -> usize {
        *self.numbers.entry(row).or_insert_with_key(|row| {
            self.rows.push(row.clone());
            self.rows.len() - 1
        })
    }
}

pub(crate) struct Tables {
    pub modules: Interned<Module>,
    pub regions: Interned<Region>,
    pub counters: Interned<Counter>,
    pub labels: Interned<String>,
    settings: Interned<Arc<Setting>>,
}

impl Tables {
    pub fn new() -> Self {
        let region = |name| Region::named(name, RegionKind::User, Role::Code);
        let counter = |name: &str| {
            let (group, unit) = Default::default();
            Counter { name: name.into(), group, unit, value_type: CounterType::Double }
        };
        Self {
            modules: Interned::starting_with(Vec::new()),
            regions: Interned::starting_with(vec![region(LOST), region("(invalid region id)")]),
            counters: Interned::starting_with(vec![counter(LOST), counter("(invalid counter id)")]),
            labels: Interned::starting_with(vec![String::new()]),
            settings: Interned::starting_with(Vec::new()),
        }
    }

    /// A process's settings, shared with all others that have the same.
    pub fn settings(&mut self, definitions: &[Definition]) -> Vec<Arc<Setting>> {
        let shared = |definition: &Definition| {
            let Definition::Setting(own) = definition else { return None };
            let [group, name, value] = [&own.group, &own.name, &own.value].map(ToString::to_string);
            let number = self.settings.number(Setting { group, name, value }.into());
            Some(self.settings.rows[number].clone())
        };
        definitions.iter().filter_map(shared).collect()
    }

    /// Whether `add_process` and `settings` take all that there is to know of a definition.
    pub fn absorbs(definition: &Definition) -> bool {
        use Definition::*;
        matches!(
            definition,
            Module(_)
                | ScriptFunction(_)
                | ScriptRegion(_)
                | Region(_)
                | RegionSource(_)
                | Counter(_)
                | Label(_)
                | Setting(_)
        )
    }

    /// If the definitions are `intact`, an id that has none is the program's mistake.
    pub fn add_process(&mut self, definitions: &[Definition], intact: bool) -> OwnIds {
        let mut own = OwnIds::default();
        if intact {
            (own.other_region, own.other_counter) = (INVALID_REGION, INVALID_COUNTER);
        }
        let sources = definitions.iter().filter_map(|definition| match definition {
            Definition::RegionSource(source) => Some((source.region, source)),
            _ => None,
        });
        let sources: FxHashMap<_, _> = sources.collect();
        let limit = IDS_PER_DEFINITION * definitions.len() + SPARE_IDS;
        for definition in definitions {
            match definition {
                Definition::Region(region) if region.id.0 as usize >= limit => {}
                Definition::Counter(counter) if counter.id.0 as usize >= limit => {}
                Definition::Module(module) => {
                    let path = OsStr::from_bytes(&module.path.0).into();
                    let number = self.modules.number(Module {
                        path,
                        build_id: module.build_id.0.clone(),
                        function: None,
                    });
                    own.modules.insert(module.id, number);
                }
                Definition::Region(region) => {
                    let module = region.module.and_then(|id| own.modules.get(&id));
                    let number = self.regions.number(Region {
                        name: match region.kind {
                            RegionKind::Kernel => {
                                weft_names::cuda::kernel_name(&region.name.to_string())
                            }
                            _ => region.name.to_string(),
                        },
                        kind: region.kind,
                        role: region.role,
                        site: module.map(|&module| Site { module, address: region.address }),
                        script_site: None,
                        source: sources.get(&region.id).map(|source| Source {
                            group: source.group.to_string(),
                            file: source.file.to_string(),
                            line: source.line,
                        }),
                    });
                    place(&mut own.regions, region.id.0, RegionId(number as u32), own.other_region);
                }
                Definition::ScriptFunction(function) => {
                    let name = weft_names::python::function(
                        &function.file.to_string(),
                        &function.name.to_string(),
                    );
                    let path = OsStr::from_bytes(&function.file.0).into();
                    let module = Module { path, build_id: Vec::new(), function: Some(name) };
                    own.modules.insert(function.id, self.modules.number(module));
                }
                Definition::ScriptRegion(region) if (region.id.0 as usize) < limit => {
                    let like = own.regions.get(region.like.0 as usize).unwrap_or(&own.other_region);
                    let site = own
                        .modules
                        .get(&region.function)
                        .map(|&module| Site { module, address: region.line.into() });
                    let number = self.regions.number(Region {
                        script_site: site,
                        ..self.regions.rows[like.0 as usize].clone()
                    });
                    place(&mut own.regions, region.id.0, RegionId(number as u32), own.other_region);
                }
                Definition::Counter(counter) => {
                    let number = self.counters.number(Counter {
                        name: counter.name.to_string(),
                        group: counter.group.to_string(),
                        unit: counter.unit.to_string(),
                        value_type: counter.value_type,
                    });
                    place(
                        &mut own.counters,
                        counter.id.0,
                        CounterId(number as u32),
                        own.other_counter,
                    );
                }
                Definition::Label(label) => {
                    let number = self.labels.number(label.text.to_string());
                    own.labels.insert(label.id, LabelId(number as u32));
                }
                _ => {}
            }
        }
        own
    }
}

fn place<T: Clone>(table: &mut Vec<T>, id: u32, value: T, other: T) {
    let id = id as usize;
    table.resize(table.len().max(id + 1), other);
    table[id] = value;
}
