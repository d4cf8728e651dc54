//! The function and line of every sampled address, and whose code it is.

use rustc_hash::{FxHashMap, FxHashSet};
use weft_read::{Frame, Location, Site, Trace};

use super::spelling::{from_cython, without_alias};
use crate::names::{Name, own_frames};
use crate::workers::Collective;

/// An index into `Symbols::names`.
pub(crate) type Function = u32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    Program,
    /// The C library and its like, whose time is best told as their caller's.
    System,
    Mpi,
    OpenMp,
    Recorder,
}

/// Who wrote a function, as far as its name and module tell.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    User,
    Library,
    /// Part of a language's standard library or interpreter.
    Language,
    System,
    /// It only names its module.
    Unnamed,
}

/// How the file names of each one's modules begin.
const OWNERS: &[(Owner, &[&str])] = &[
    (Owner::Mpi, &["libmpi", "libpmpi", "libopen-pal", "libopen-rte", "mca_"]),
    (Owner::OpenMp, &["libgomp", "libomp", "libiomp"]),
    (Owner::Recorder, &["libweft_record"]),
    (
        Owner::System,
        &[
            "libc.so",
            "libc-2",
            "libm.so",
            "libm-2",
            "libmvec",
            "libpthread",
            "ld-",
            "libstdc++",
            "libgcc_s",
            "libgfortran",
            "libimf",
            "libsvml",
            "[vdso]",
        ],
    ),
];

pub(super) fn owner_of(module: &str) -> Owner {
    let owns = |starts: &[&str]| starts.iter().any(|start| module.starts_with(start));
    OWNERS.iter().find(|row| owns(row.1)).map_or(Owner::Program, |row| row.0)
}

/// How the names begin of what a language links into its executables.
const LANGUAGES: &[&str] = &["std::", "core::", "alloc::", "Py", "pymain_", "runtime."];

pub(crate) struct Symbol {
    pub owner: Owner,
    /// Whether it is a line of the user's own Python.
    pub is_users_script: bool,
    /// Outermost first. There are several where calls were inlined.
    pub functions: Vec<Function>,
    /// `file:line` in the innermost.
    pub line: Option<Name>,
    /// The user's lines, outermost first, once `add_lines` has numbered them.
    pub lines: Vec<u32>,
}

pub(crate) struct Symbols {
    pub names: Vec<Name>,
    numbers: FxHashMap<Name, Function>,
    sites: FxHashMap<Site, Symbol>,
    unknown: Symbol,
    /// By region id.
    regions: Vec<Function>,
    /// Of each function, as it was first met.
    origins: FxHashMap<Function, Origin>,
    scripts: FxHashSet<Function>,
}

/// These come first in `Symbols::names`, and stand for time in no function of the program's.
const WORDS: [&str; 8] = [
    "(unknown)",
    "(kernel, or not sampled)",
    "(OpenMP runtime)",
    "(idle, spinning)",
    "(weft)",
    "(unsampled threads)",
    "(kernel)",
    "(blocked)",
];
pub(crate) const UNKNOWN: Function = 0;
pub(crate) const UNSAMPLED: Function = 1;
pub(crate) const RUNTIME: Function = 2;
pub(crate) const IDLE: Function = 3;
pub(crate) const RECORDER: Function = 4;
pub(crate) const OTHER_THREADS: Function = 5;
pub(crate) const KERNEL: Function = 6;
pub(crate) const BLOCKED: Function = 7;

impl Symbols {
    /// Every worker gets the same numbers.
    pub fn new(trace: &Trace, all: &Collective) -> Self {
        let unknown = Symbol {
            owner: Owner::System,
            is_users_script: false,
            functions: vec![UNKNOWN],
            line: None,
            lines: Vec::new(),
        };
        let (names, numbers, sites, regions, origins, scripts) = Default::default();
        let mut symbols = Self { names, numbers, sites, unknown, regions, origins, scripts };
        WORDS.iter().for_each(|word| _ = symbols.number(word));
        symbols.regions = trace.regions.iter().map(|region| symbols.number(&region.name)).collect();
        let sites = all.sampled_sites(trace);
        let (locations, sites) = all.broadcast(|| (trace.locate(&sites), sites));
        for (site, location) in sites.iter().zip(locations) {
            let symbol = symbols.describe(&location);
            symbols.sites.insert(*site, symbol);
        }
        symbols
    }

    pub fn add_lines(&mut self, trace: &Trace, mut number: impl FnMut(&Location) -> Vec<u32>) {
        let locations = trace.locate(&Vec::from_iter(self.sites.keys().copied()));
        self.sites.values_mut().zip(locations).for_each(|(own, at)| own.lines = number(&at));
    }

    fn number(&mut self, name: &str) -> Function {
        self.find(name).unwrap_or_else(|| {
            self.names.push(name.into());
            let number = self.names.len() as Function - 1;
            self.numbers.insert(self.name(number), number);
            number
        })
    }

    fn describe_script(&mut self, frame: &Frame) -> Symbol {
        let function = self.number(frame.function.as_deref().unwrap_or_default());
        let is_users_script = frame.file.as_deref().and_then(weft_names::python::package).is_none();
        self.origins.insert(function, if is_users_script { Origin::User } else { Origin::Library });
        self.scripts.insert(function);
        Symbol {
            owner: Owner::Program,
            is_users_script,
            functions: vec![function],
            line: frame.file_line().map(Name::from),
            lines: Vec::new(),
        }
    }

    fn describe(&mut self, location: &Location) -> Symbol {
        if let Some(frame) = location.frames.first().filter(|_| location.is_script) {
            return self.describe_script(frame);
        }
        let owner = owner_of(&location.module);
        let frames = own_frames(location);
        let named = frames.iter().rev().filter_map(|frame| frame.function.as_deref());
        // Clang's outlined bodies have no name of their own, and so go by their caller's.
        let written = named.clone().filter(|name| !name.starts_with(".omp") && *name != "_start");
        let number = |name| match owner {
            Owner::System => self.number(without_alias(name)),
            _ => self.number(from_cython(name).as_deref().unwrap_or(name)),
        };
        let mut functions: Vec<_> = written.map(number).collect();
        let is_named = named.count() > 0;
        if !is_named {
            functions.push(self.number(&format!("({})", location.module.trim_matches(['[', ']']))));
        }
        for &function in &functions {
            let name = self.names[function as usize].trim_start_matches(['<', '_']);
            self.origins.entry(function).or_insert(match owner {
                _ if !is_named => Origin::Unnamed,
                Owner::System => Origin::System,
                _ if LANGUAGES.iter().any(|start| name.starts_with(start)) => Origin::Language,
                _ if location.module.contains(".so") => Origin::Library,
                _ => Origin::User,
            });
        }
        Symbol {
            owner,
            is_users_script: false,
            functions,
            line: frames.first().and_then(Frame::file_line).map(Name::from),
            lines: Vec::new(),
        }
    }

    pub fn get(&self, site: Option<Site>) -> &Symbol {
        site.and_then(|site| self.sites.get(&site)).unwrap_or(&self.unknown)
    }

    /// Whether any sampled address is at that `file:line`.
    pub fn has_line(&self, line: &str) -> bool {
        self.sites.values().any(|own| own.line.as_deref() == Some(line))
    }

    pub fn is_named(&self, function: Function) -> bool {
        function != UNKNOWN && self.origin(function) != Origin::Unnamed
    }

    /// Whether it is a function, and none of the words that stand for other time.
    pub fn is_function(&self, function: Function) -> bool {
        !self.is_word(function) && self.is_named(function)
    }

    /// Whether it stands for time in no function.
    pub fn is_word(&self, function: Function) -> bool {
        (function as usize) < WORDS.len()
    }

    pub fn is_script(&self, function: Function) -> bool {
        self.scripts.contains(&function)
    }

    pub fn origin(&self, function: Function) -> Origin {
        self.origins.get(&function).copied().unwrap_or(Origin::Library)
    }

    pub fn of_region(&self, region: u32) -> Function {
        self.regions[region as usize]
    }

    pub fn find(&self, name: &str) -> Option<Function> {
        self.numbers.get(name).copied()
    }

    pub fn name(&self, function: Function) -> Name {
        self.names[function as usize].clone()
    }
}
