//! What regions, sites and places are called in results.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use weft_format::{CommId, CommKind, CommOrigin, RegionId, RegionKind, Role};
use weft_read::{Frame, Location, Trace};

use crate::Error;
use crate::model::call_tree::{Node, path};
use crate::model::place::{NOWHERE, Place};
pub use crate::table::Name;

/// Where a worker waits between parallel regions.
pub(crate) const IDLE: &str = "(idle)";

/// The time from a launch until the device begins that work.
pub const LAUNCH_DELAY: &str = "(launch delay)";

#[derive(Clone)]
pub(crate) struct Label {
    /// For tables. `weft whatif` takes it.
    pub region: Name,
    pub site: Option<Name>,
    /// For sentences, with the site.
    pub phrase: Name,
}

impl Label {
    /// Whether a table or a sentence of a report spells it so.
    pub fn is_called(&self, name: &str) -> bool {
        *self.region == *name
            || with_site(&self.region, self.site.as_deref()) == name
            || self.phrase.strip_prefix("the ") == Some(name)
    }
}

pub(crate) struct Names<'a> {
    trace: &'a Trace,
    /// The user region in which each OpenMP construct spent the most time.
    enclosing: FxHashMap<u32, (u64, u32)>,
    regions: RefCell<FxHashMap<u32, (Name, Option<Name>)>>,
    labels: RefCell<FxHashMap<Place, Label>>,
}

impl<'a> Names<'a> {
    /// Takes the call tree of each thread.
    pub fn new<'n>(trace: &'a Trace, trees: impl Iterator<Item = &'n [Node]>) -> Self {
        let kind = |region: u32| trace.region(RegionId(region)).kind;
        let mut enclosing = FxHashMap::default();
        for nodes in trees {
            for node in nodes[1..].iter().filter(|node| kind(node.region) == RegionKind::OpenMp) {
                let mut around = path(nodes, node.parent).map(|at| nodes[at as usize].region);
                if let Some(user) = around.find(|&region| kind(region).is_programs_own()) {
                    let most = enclosing.entry(node.region).or_insert((0, user));
                    *most = (node.inclusive.total, user).max(*most);
                }
            }
        }
        Self { trace, enclosing, regions: RefCell::default(), labels: RefCell::default() }
    }

    /// A region's own name, and its site: `file:line`, or else its function or address.
    pub fn region(&self, region: u32) -> (Name, Option<Name>) {
        let describe = || match region {
            NOWHERE => (IDLE.into(), None),
            _ => {
                let site = locate(self.trace, RegionId(region)).map(|at| describe_site(&at).into());
                (self.trace.region(RegionId(region)).name.as_str().into(), site)
            }
        };
        self.regions.borrow_mut().entry(region).or_insert_with(describe).clone()
    }

    /// The function that holds a region's site.
    pub fn function(&self, region: u32) -> Option<Name> {
        let location = locate(self.trace, RegionId(Some(region).filter(|&r| r != NOWHERE)?))?;
        function(&location).map(Name::from)
    }

    /// The program's own region that this one is, or that is around this OpenMP construct.
    pub fn annotation(&self, region: u32) -> Option<Name> {
        let is_own = self.trace.region(RegionId(region)).kind == RegionKind::User;
        let around = || self.enclosing.get(&region).map(|&(_, user)| user);
        is_own.then_some(region).or_else(around).map(|user| self.region(user).0)
    }

    /// The function of an OpenMP construct, or the region around it if that tells more.
    pub fn holder(&self, region: u32) -> Option<Name> {
        let function = self.function(region)?;
        self.annotation(region).filter(|_| is_anonymous(&function)).or(Some(function))
    }

    /// The label of a task runtime's type, which stands in for its function.
    pub fn task_type(&self, region: u32) -> Option<Name> {
        let (id, (name, site)) = (RegionId(region), self.region(region));
        // An imported type has nothing but its label. OpenMP's tasks all have one name.
        let is_label = site.is_none()
            && self.trace.region(id).kind == RegionKind::Task
            && !name.starts_with("omp ");
        (is_label || self.trace.ovni_state(id).is_some()).then_some(name)
    }

    /// "MPI_Send (halo.c:40)".
    pub fn call(&self, region: u32) -> String {
        let (name, site) = self.region(region);
        with_site(&name, site.as_deref())
    }

    pub fn label(&self, place: Place) -> Label {
        if let Some(label) = self.labels.borrow().get(&place) {
            return label.clone();
        }
        let plain = |name: &str, phrase: &str| (name.to_owned(), None, phrase.to_owned());
        let (region, site, phrase) = match place {
            Place::Waiting | Place::OnDevice => plain("(waiting)", "waiting"),
            Place::LaunchDelay => plain(LAUNCH_DELAY, "the delay of launches"),
            Place::Idle => plain("(workers idle or waking)", "workers that are idle or waking"),
            Place::Unrecorded => plain("(not recorded)", "time that was not recorded"),
            Place::Paused => plain("(paused)", "a pause of the task runtime's"),
            Place::Unexplained => plain("(unexplained)", "no known delay"),
            Place::Region(region) => self.describe_region(region),
            Place::Between(from, to) => {
                let (name, site) = match (from, to) {
                    (NOWHERE, NOWHERE) => ("code outside all regions".into(), None),
                    (NOWHERE, _) => (format!("code before {}", self.call(to)), self.region(to).1),
                    (_, NOWHERE) => {
                        (format!("code after {}", self.call(from)), self.region(from).1)
                    }
                    _ if from == to => {
                        (format!("code between calls of {}", self.call(to)), self.region(to).1)
                    }
                    _ => (
                        format!("code from {} to {}", self.call(from), self.call(to)),
                        self.region(to).1,
                    ),
                };
                (name.clone(), site, format!("the {name}"))
            }
        };
        let label = Label { region: region.into(), site, phrase: phrase.into() };
        self.labels.borrow_mut().insert(place, label.clone());
        label
    }

    fn describe_region(&self, region: u32) -> (String, Option<Name>, String) {
        let (name, site) = self.region(region);
        let definition = self.trace.region(RegionId(region));
        if definition.kind.is_c_library()
            && let Some(caller) = self.function(region)
        {
            let title = format!("{name} in {}", brief(&caller));
            let known = site.as_deref().filter(|site| !title.ends_with(site));
            return (title.clone(), site.clone(), with_site(&title, known));
        }
        if definition.kind == RegionKind::Kernel && definition.role == Role::Code {
            return (name.to_string(), None, format!("the kernel {}", brief(&name)));
        }
        if !matches!(definition.kind, RegionKind::OpenMp | RegionKind::Task)
            || self.task_type(region).is_some()
        {
            return (name.to_string(), site.clone(), with_site(&name, site.as_deref()));
        }
        let construct = match definition.role {
            Role::ImplicitTask => "omp parallel",
            _ => &name,
        };
        let user = self.enclosing.get(&region).map(|&(_, user)| self.region(user).0);
        let holder = self.holder(region).or_else(|| user.clone());
        let title = holder.map_or(construct.into(), |holder| format!("{construct} in {holder}"));
        let known = site.as_deref().filter(|site| !title.ends_with(site));
        let mut phrase = format!("the {}", with_site(&title, known));
        if let Some(user) = user.as_ref().filter(|user| !title.ends_with(&format!(" in {user}"))) {
            phrase += &format!(" of {user}");
        }
        let user = user.filter(|_| definition.role.is_useful());
        (user.map_or(title, |user| user.to_string()), site, phrase)
    }

    pub fn comm(&self, id: u32) -> Name {
        comm_name(self.trace, CommId(id))
    }
}

/// The program's name for a communicator, window or file, or else one from how it was made.
pub fn comm_name(trace: &Trace, id: CommId) -> Name {
    let comm = trace.comm(id);
    match (&comm.name, comm.kind, comm.origin) {
        (Some(name), ..) if !name.is_empty() => name.as_str().into(),
        (_, CommKind::Communicator, CommOrigin::World) => "MPI_COMM_WORLD".into(),
        (_, CommKind::Communicator, CommOrigin::Own) => "MPI_COMM_SELF".into(),
        (_, kind, _) => format!("{} {}", kind.name(), id.0).into(),
    }
}

pub(crate) fn with_site(name: &str, site: Option<&str>) -> String {
    site.map_or_else(|| name.into(), |site| format!("{name} ({site})"))
}

pub(crate) fn is_system_source(file: &str) -> bool {
    const FOLDERS: &[&str] =
        &["/usr/include/", "/include/c++/", "/lib/gcc/", "/lib/clang/", "/rustc/"];
    FOLDERS.iter().any(|folder| file.contains(folder))
}

/// Without what is inlined from system headers, which is part of its caller.
pub(crate) fn own_frames(location: &Location) -> &[Frame] {
    let is_system = |frame: &&Frame| frame.file.as_deref().is_some_and(is_system_source);
    let inlined = location.frames.len().saturating_sub(1);
    &location.frames[location.frames[..inlined].iter().take_while(is_system).count()..]
}

/// Of a region's site. Headers wrap most calls of the C library.
fn locate(trace: &Trace, region: RegionId) -> Option<Arc<Location>> {
    let whole = trace.location(region)?;
    if whole.is_script || !trace.region(region).kind.is_c_library() {
        return Some(whole);
    }
    Some(Arc::new(Location {
        module: whole.module.clone(),
        address: whole.address,
        frames: own_frames(&whole).into(),
        is_script: false,
    }))
}

/// A region's site and the function that holds that, as results name them.
pub fn site_and_function(trace: &Trace, region: RegionId) -> Option<(String, Option<String>)> {
    let location = locate(trace, region)?;
    Some((describe_site(&location), function(&location).map(str::to_owned)))
}

/// `file:line`, or else the function or address.
pub fn describe_site(location: &Location) -> String {
    location
        .file_line()
        .or_else(|| function(location).map(|name| unqualified(name).into()))
        .unwrap_or_else(|| location.to_string())
}

/// Whether a function is a lambda, or a template that runs one or another kind of kernel.
pub(crate) fn is_anonymous(function: &str) -> bool {
    function == "operator()"
        || function.contains("{lambda")
        || function.contains("Kokkos::Impl::Parallel")
        || function.contains("Kokkos::parallel_")
}

/// A C++ function with its class, but without the namespaces around that.
pub fn unqualified(name: &str) -> &str {
    let plain = &name[..name.find(['<', '(', '{']).unwrap_or(name.len())];
    plain.rmatch_indices("::").nth(1).map_or(name, |(at, _)| &name[at + 2..])
}

/// As `unqualified`, and without the arguments of templates.
pub fn brief(name: &str) -> String {
    // Python's names have such brackets too.
    if !name.contains("::") && (name.starts_with('<') || name.contains(".<")) {
        return name.into();
    }
    let name = name.replace("(anonymous namespace)::", "");
    let (code, operator) = name.split_at(name.find("operator").unwrap_or(name.len()));
    let mut depth = 0_u32;
    let is_outside = |&letter: &char| {
        let before = depth;
        depth = (depth + u32::from(letter == '<')).saturating_sub((letter == '>').into());
        before == 0 && depth == 0
    };
    let plain = String::from_iter(code.chars().filter(is_outside));
    // Rust's `<Type as Trait>::method` keeps its type.
    let whole = if plain.starts_with("::") || plain.is_empty() {
        name.clone()
    } else if depth > 0 {
        plain
    } else {
        plain + operator
    };
    unqualified(&whole).into()
}

/// The innermost function that the programmer wrote, and not one that a compiler outlined.
fn function(location: &Location) -> Option<&str> {
    let functions = location.frames.iter().filter_map(|frame| frame.function.as_deref());
    let mut written = functions.map(|name| {
        let outlined = ["._omp_fn", ".omp_outlined", ".omp_task_entry"];
        &name[..outlined.iter().filter_map(|mark| name.find(mark)).min().unwrap_or(name.len())]
    });
    written.find(|name| !name.is_empty())
}

/// Which regions, by id, a user means: those of that name, or else those at that `file:line`, or
/// else the OpenMP constructs of that function.
pub(crate) fn find_regions(trace: &Trace, name: &str) -> Result<Vec<bool>, Error> {
    let ids = || (0..trace.regions.len() as u32).map(RegionId);
    let line = |id| locate(trace, id).and_then(|location| location.file_line());
    let holder = |id| {
        let location = locate(trace, id).filter(|_| trace.region(id).role.is_useful())?;
        function(&location).map(str::to_owned)
    };
    let own = |id| Some(trace.region(id).name.clone());
    let site = |id| locate(trace, id).map(|location| describe_site(&location));
    let address = |id| site(id).filter(|site| site.contains("+0x"));
    let call = |id| Some(with_site(&trace.region(id).name, Some(&site(id)?)));
    let within = |id| {
        Some(format!("{} in {}", trace.region(id).name, brief(function(&*locate(trace, id)?)?)))
    };
    let kernel =
        |id| (trace.region(id).kind == RegionKind::Kernel).then(|| brief(&trace.region(id).name));
    let spellings: [&dyn Fn(RegionId) -> Option<String>; 7] =
        [&own, &line, &holder, &address, &call, &within, &kernel];
    for spell in spellings {
        let found: Vec<_> =
            ids().map(|id| spell(id).is_some_and(|own| own.trim() == name)).collect();
        if found.contains(&true) {
            return Ok(found);
        }
    }
    let mut listed = Vec::from_iter(ids().skip(1));
    listed.sort_by_key(|&id| !trace.region(id).kind.is_programs_own());
    let spell_all = |spell| listed.iter().copied().filter_map(spell);
    let known: Vec<_> = spellings[..4].iter().flat_map(spell_all).collect();
    Err(Error::unknown_region(name, known.iter().map(String::as_str)))
}
