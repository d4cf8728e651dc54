//! Decides whose call this is: the program's, at a site that may lie above a language binding's
//! frames, or one that MPI or a binding made for itself. Each answer is worked out once.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use weft_format::{RegionId, RegionKind};
use weft_mpi::function::COUNT;
use weft_mpi::{Action, FUNCTIONS};

use super::binding::Binding;
use super::unwind::{self, Step};
use crate::core::arch::{RETURN_ADDRESS_BYTES, Smuggled};
use crate::core::table::Table;
use crate::core::{bodies, definitions, modules, shielded, sites};

/// File names of the libraries that only translate calls from another language.
const BINDING_LIBRARIES: &[&str] = &[
    "libfmpich",
    "libmpi_cxx",
    "libmpi_mpifh",
    "libmpi_usempi",
    "libmpichcxx",
    "libmpichf",
    "libmpicxx",
    "libmpifort",
];
/// File names of the parts that an MPI loads for itself.
const COMPONENT_LIBRARIES: &[&str] = &["libmca_", "libopen-pal", "libopen_mpi", "mca_"];

const DEEPEST_BINDING: usize = 8;

/// A frame, as it was when it made a call.
#[derive(Clone, Copy)]
pub struct Caller {
    pub return_address: usize,
    pub stack: usize,
    /// 0 where it is not known.
    pub frame: usize,
}

impl Caller {
    #[inline(always)]
    pub fn new(address: Smuggled, stack: Smuggled, frame: Smuggled) -> Self {
        let stack = stack.get() + RETURN_ADDRESS_BYTES;
        Self { return_address: address.get(), stack, frame: frame.get() }
    }
}

#[derive(Clone, Copy)]
enum Site {
    Program(RegionId),
    /// The call is a translation of one further up.
    Binding(Step),
    /// The program never wrote this call.
    Internal,
}

/// By return address and function.
static SITES: Table<Site, { 1 << 14 }> = Table::new();

/// A step of fixed size that was learnt through a binding. It is set once, its size first.
struct Shortcut {
    return_address: AtomicUsize,
    size: AtomicU32,
}

/// For each function, the first that were learnt, innermost first. Each holds true on its own.
static SHORTCUTS: [[Shortcut; 4]; COUNT] = [const {
    [const { Shortcut { return_address: AtomicUsize::new(0), size: AtomicU32::new(0) } }; 4]
}; COUNT];

/// The return address above as many of a binding's frames as need no lookup.
#[inline(always)]
pub fn above_binding(function: usize, mut caller: Caller) -> usize {
    for shortcut in &SHORTCUTS[function] {
        if shortcut.return_address.load(Ordering::Acquire) != caller.return_address {
            break;
        }
        let step = Step::FixedSize(shortcut.size.load(Ordering::Relaxed));
        // SAFETY: the step was learnt at this return address, in a frame that is still live.
        caller = unsafe { step.take(caller) }.unwrap_or(caller);
    }
    caller.return_address
}

/// What the call is, and the return address that decided it. `None` if any frame on the way is new.
#[inline(always)]
fn known(function: usize, mut caller: Caller) -> Option<(Site, usize)> {
    // Each step goes up the stack, so this ends.
    loop {
        match *SITES.get(sites::key(caller.return_address, function))? {
            // SAFETY: the step was learnt at this return address, in a frame that is still live.
            Site::Binding(step) => caller = unsafe { step.take(caller) }?,
            site => return Some((site, caller.return_address)),
        }
    }
}

fn key(function: usize, frame: Caller) -> u64 {
    sites::key(bodies::in_program(frame.return_address), function)
}

/// As `known`, for the last call of a body, and for where a step of fixed size has lost the frame
/// pointer that a later one needs.
#[cold]
fn known_by_unwinding(function: usize, caller: Caller) -> Option<Site> {
    let site = |frame: Caller| SITES.get(key(function, frame)).copied();
    let first = site(caller)?;
    let Site::Binding(_) = first else { return Some(first) };
    let mut sites = unwind::frames_from(caller, DEEPEST_BINDING).into_iter().map(site);
    sites.find(|site| !matches!(site, Some(Site::Binding(_))))?
}

/// The call's region, and the return address in the program.
#[inline(always)]
pub fn known_region(function: usize, caller: Caller) -> Option<(RegionId, usize)> {
    match known(function, caller)? {
        (Site::Program(region), address) => Some((region, address)),
        _ => None,
    }
}

/// The call's region, or `None` if it is not to be recorded. What a profiling layer calls counts at
/// the site where the program called the layer.
pub fn region(
    binding: &Binding,
    function: usize,
    caller: Caller,
    layer_caller: Option<Caller>,
) -> Option<RegionId> {
    let caller = layer_caller.unwrap_or(caller);
    let find =
        || known_by_unwinding(function, caller).unwrap_or_else(|| learn(binding, function, caller));
    match known(function, caller).map(|(site, _)| site).or_else(|| shielded(find))? {
        Site::Program(region) => Some(region),
        _ => None,
    }
}

enum Owner {
    Program,
    /// With its function's name in lower case, if that is exported.
    Binding(String),
    Mpi,
}

fn owner(binding: &Binding, return_address: usize) -> Owner {
    let address = return_address.wrapping_sub(1);
    let Some(module) = modules::containing(address) else { return Owner::Program };
    let is_among =
        |names: &[&str]| names.iter().any(|name| module.file_name().starts_with(name.as_bytes()));
    if modules::is_own(address)
        || binding.extent.contains(&address)
        || is_among(COMPONENT_LIBRARIES)
    {
        return Owner::Mpi;
    }
    // Finding a symbol searches all of its library's, which takes a millisecond in a large one.
    if !is_among(BINDING_LIBRARIES) && !binding.any_layer && !binding.is_layer_in_program {
        return Owner::Program;
    }
    let symbol = modules::symbol_at(address).unwrap_or_default();
    // A profiling layer that is linked into the program is a binding too.
    if is_among(BINDING_LIBRARIES) || FUNCTIONS.iter().any(|function| function.name() == &*symbol) {
        return Owner::Binding(symbol.to_string_lossy().to_lowercase());
    }
    Owner::Program
}

#[cold]
fn learn(binding: &Binding, function: usize, caller: Caller) -> Site {
    let key = |frame: &Caller| key(function, *frame);
    let mut frames = vec![caller];
    let mut symbols = Vec::new();
    let mut site = loop {
        let frame = frames[symbols.len()];
        match owner(binding, bodies::in_program(frame.return_address)) {
            Owner::Mpi => break Site::Internal,
            Owner::Binding(symbol) => {
                if symbols.is_empty() {
                    frames = unwind::frames_from(caller, DEEPEST_BINDING);
                }
                if frames.len() > symbols.len() + 1 {
                    symbols.push(symbol);
                    continue;
                }
            }
            Owner::Program if is_helper(function, &symbols) => {
                return *SITES.insert(key(&caller), Site::Internal);
            }
            Owner::Program => {}
        }
        break SITES.get(key(&frame)).copied().unwrap_or_else(|| define(function, frame));
    };
    site = *SITES.insert(key(&frames[symbols.len()]), site);
    for (depth, pair) in frames.windows(2).take(symbols.len()).enumerate() {
        // SAFETY: both frames are live, and the second called the first.
        if let Some(step) = unsafe { Step::between(pair[0], pair[1]) } {
            SITES.insert(key(&pair[0]), Site::Binding(step));
            if let (Step::FixedSize(size), Some(shortcut)) = (step, SHORTCUTS[function].get(depth))
                && (shortcut.size)
                    .compare_exchange(0, size, Ordering::Relaxed, Ordering::Relaxed)
                    .is_ok()
            {
                shortcut.return_address.store(pair[0].return_address, Ordering::Release);
            }
        }
    }
    site
}

/// Whether a binding makes this call for its own ends, as `MPI_Comm_size` to size an array.
fn is_helper(function: usize, binding_symbols: &[String]) -> bool {
    let function = &FUNCTIONS[function];
    let name = function.name().to_string_lossy().to_lowercase();
    let name = name.trim_start_matches("mpi_").trim_end_matches("_c");
    let local =
        matches!(function.action, Action::Query | Action::FreeType) || name.starts_with("type_");
    // The C++ bindings have names of their own, so nothing can be told from those.
    let speaks_for_it = |symbol: &String| symbol.contains(name) || symbol.starts_with("_z");
    local && !binding_symbols.is_empty() && !binding_symbols.iter().any(speaks_for_it)
}

fn define(function: usize, frame: Caller) -> Site {
    let function = &FUNCTIONS[function];
    let site = bodies::in_program(frame.return_address).checked_sub(1);
    let region =
        definitions::region(function.name().to_bytes(), RegionKind::Mpi, function.role, site);
    Site::Program(region.unwrap_or_default())
}
