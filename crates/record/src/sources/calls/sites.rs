//! The region of a call: at the program's own line, even if a language's library made it.

use weft_format::{RegionId, RegionKind};

use super::state::with_state;
use crate::core::arch::FloatRegisterArg;
use crate::core::loader::{HookSet, Library};
use crate::core::program::code::{self, Code};
use crate::core::program::{bodies, maps, modules};
use crate::core::safe::checkers;
use crate::core::safe::table::{Table, scramble};
use crate::core::write::definitions;
use crate::core::write::sites::{self, Construct};
use crate::core::{clock, shielded};
use crate::sources::{python, sampling};

/// How the file names of libraries begin whose calls belong to what the program asked of them.
const MPI: &str = "libmpi libpmpi libpmi libopen-pal libopen-rte mca_ libucp libucs libuct libucm libucc \
    libhcoll libfabric libpsm";
/// The same, but the work that these give to a device is the program's.
const RUNTIMES: &str = "libgomp libomp libiomp libnosv libnanos6 libweft libOpenCL libpocl libcuda libcupti \
    libnvidia libnccl libamdocl libigdrcl";
/// The same for those that make calls for their caller.
const GO_BETWEENS: &str = "ld-linux ld-2 libc.so libc-2 libpthread libstdc++ libc++ libgfortran libifcore \
    libflang libhdf5 libnetcdf libz.so";

/// What the sets of hooks on the C library have in common.
pub const HOOKS_OF_C_LIBRARY: HookSet = HookSet {
    prepare: leave_others,
    forget_code: |addresses| SITES.forget(|key| sites::is_among(key, addresses)),
    ..HookSet::new("C library", &[])
};

/// Another library with these names is a wrapper, and passes its calls on to the C library.
fn leave_others(library: &mut Library) {
    let marks = [c"gnu_get_libc_version", c"__pthread_get_minstack"];
    let is_c_library = marks.iter().any(|mark| library.exports.find(mark).is_some());
    library.leave(|_| !is_c_library || checkers::any());
}

/// Where a hooked function was called.
#[derive(Clone, Copy)]
pub struct Origin {
    pub return_address: usize,
    pub stack: usize,
}

impl Origin {
    #[inline(always)]
    pub fn new(return_address: FloatRegisterArg, stack: FloatRegisterArg) -> Self {
        Self { return_address: return_address.get(), stack: stack.get() }
    }
}

#[derive(Clone, Copy)]
enum Site {
    Program(RegionId),
    GoBetween(RegionId),
    Runtime,
}

static SITES: Table<Site, { 1 << 12 }> = Table::new();

pub fn is_among(code: &Code, names: &str) -> bool {
    names.split(' ').any(|name| code.file_name.starts_with(name.as_bytes()))
}

/// `None` if a runtime makes the call.
#[inline(always)]
pub fn region(construct: &'static Construct, origin: Origin, is_timed: bool) -> Option<RegionId> {
    let native = match site(construct, bodies::in_program(origin.return_address))? {
        Site::Program(region) => region,
        Site::GoBetween(own) => look_through(construct, origin, own, is_timed)?,
        Site::Runtime => return None,
    };
    Some(python::at_line(native, is_timed))
}

#[inline(always)]
fn site(construct: &'static Construct, return_address: usize) -> Option<Site> {
    let key = construct.key(return_address);
    SITES.get(key).copied().or_else(|| define(construct, return_address, key))
}

#[cold]
#[inline(never)]
fn define(construct: &Construct, return_address: usize, key: u64) -> Option<Site> {
    shielded(|| {
        let (address, &Construct { name, kind, role }) =
            (return_address.wrapping_sub(1), construct);
        let code =
            code::known(address).or_else(|| code::discover(address, &mut [0; maps::BUFFER_BYTES]));
        let region = || {
            definitions::region_at(name.as_bytes(), kind, role, code.map(|code| code.site(address)))
        };
        let site = match code {
            Some(code) if is_among(code, MPI) => Site::Runtime,
            Some(code) if kind != RegionKind::Device && is_among(code, RUNTIMES) => Site::Runtime,
            Some(code) if is_among(code, GO_BETWEENS) => Site::GoBetween(region()?),
            _ => Site::Program(region()?),
        };
        Some(*SITES.insert(key, site))
    })?
}

/// The callers that were last found above go-betweens.
#[derive(Default)]
pub struct Callers([Found; 16]);

#[derive(Clone, Copy, Default)]
struct Found {
    /// The go-between's own region, and the stack pointer there.
    below: (RegionId, usize),
    region: Option<RegionId>,
    /// It is taken to hold until then, or for so many more calls that are not timed.
    until: u64,
    uses: u32,
}

/// Unwinding costs more than a short call, so a run of those at one depth shares its result.
#[inline(never)]
fn look_through(
    construct: &'static Construct,
    origin: Origin,
    own: RegionId,
    is_timed: bool,
) -> Option<RegionId> {
    const HOLDS_DIVISOR: u64 = 20_000;
    const USES: u32 = 256;
    let (below, slot) =
        ((own, origin.stack), (scramble(origin.stack as u64 ^ u64::from(own.0)) >> 60) as usize);
    let known = with_state(|state| {
        let found = &mut state.callers.0[slot];
        found.uses = found.uses.saturating_sub(1);
        let holds = if is_timed { clock::now() < found.until } else { found.uses > 0 };
        (found.below == below && holds).then_some(found.region)
    })?;
    known.unwrap_or_else(|| {
        let is_caller =
            |code: &Code| !modules::is_own(code.addresses.start) && !is_among(code, GO_BETWEENS);
        let region = match sampling::find_caller(&is_caller)
            .and_then(|(caller, _)| site(construct, caller))
        {
            Some(Site::Program(region)) => Some(region),
            Some(Site::Runtime) => None,
            _ => Some(own),
        };
        let until = clock::now() + clock::ticks_per_second() / HOLDS_DIVISOR;
        with_state(|state| state.callers.0[slot] = Found { below, region, until, uses: USES });
        region
    })
}
