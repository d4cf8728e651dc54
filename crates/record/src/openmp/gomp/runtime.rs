//! Finds the runtime that a call was meant for. One process may hold several, as Python packages
//! each bring their own, and a library must get the one that its other calls go to.

use std::ffi::CStr;
use std::mem::transmute;
use std::sync::OnceLock;

use super::entry_points::NAMES;
use crate::core::modules;
use crate::core::symbols::{self, Scope};
use crate::core::table::Table;
use crate::core::{bodies, shielded, thread, warnings};
use crate::openmp::frames;

/// Every runtime has it, and it is not wrapped.
const WITNESS: &CStr = c"omp_get_thread_num";

pub struct Runtime {
    /// In the order of `NAMES`; 0 where it has none. They are all looked up at once, because a
    /// worker that called the loader would deadlock in a library's constructor.
    functions: [usize; NAMES.len()],
    thread_num: usize,
    num_threads: usize,
    /// LLVM's runtime has GCC's entry points too, and reports on them itself.
    pub has_ompt: bool,
}

/// The runtime that the program was linked with, which all libraries then share.
static LINKED: OnceLock<&'static Runtime> = OnceLock::new();
static BY_MODULE: Table<&'static Runtime, 64> = Table::new();
static BY_SITE: Table<&'static Runtime, { 1 << 12 }> = Table::new();

pub fn on_load() {
    if Scope::NEXT.symbol(WITNESS).is_some() {
        LINKED.get_or_init(|| Runtime::load(Scope::NEXT));
    }
}

impl Runtime {
    /// The runtime for a call from `site`, and the site to record. A call at the very end of a
    /// region's body returns straight to the recorder, and takes the site of that region.
    #[inline(always)]
    pub fn for_call(site: usize) -> (&'static Self, usize) {
        let (caller, site) = if modules::is_own(site) { enclosing(site) } else { (site, site) };
        (LINKED.get().copied().unwrap_or_else(|| of_site(caller)), site)
    }

    fn load(scope: Scope) -> &'static Self {
        let symbol = |name: &CStr| scope.symbol(name).filter(|&a| !modules::is_own(a)).unwrap_or(0);
        let thread_num = symbol(WITNESS);
        let code = modules::extent(thread_num).unwrap_or_default();
        Box::leak(Box::new(Self {
            functions: NAMES.map(symbol),
            thread_num,
            num_threads: symbol(c"omp_get_num_threads"),
            has_ompt: code.contains(&symbol(c"__kmpc_fork_call")),
        }))
    }

    #[inline(always)]
    pub fn function(&self, index: usize) -> usize {
        match self.functions[index] {
            0 => elsewhere(NAMES[index]),
            function => function,
        }
    }

    /// The calling thread's number in its team, and the team's size.
    #[inline(always)]
    pub fn place(&self) -> (u32, u32) {
        type Query = Option<extern "C" fn() -> u32>;
        // SAFETY: each is null, or the OpenMP routine of that type.
        let ask =
            |query, default| unsafe { transmute::<usize, Query>(query) }.map_or(default, |q| q());
        (ask(self.thread_num, 0), ask(self.num_threads, 1))
    }
}

/// The running body, which is known even when nothing is being recorded, and its construct's site.
#[cold]
fn enclosing(own: usize) -> (usize, usize) {
    let site = thread::with(|thread| frames::enclosing_site(thread)).unwrap_or(0);
    (Some(bodies::in_program(own)).filter(|&body| body != own).unwrap_or(site), site)
}

#[inline(never)]
fn of_site(site: usize) -> &'static Runtime {
    let find = || *BY_SITE.insert(site as u64, of_module(site));
    BY_SITE
        .get(site as u64)
        .copied()
        .or_else(|| shielded(find))
        .unwrap_or_else(|| undefined(WITNESS))
}

/// A function that the runtime lacks may be in another library, as it is with stubs.
#[cold]
fn elsewhere(name: &CStr) -> usize {
    shielded(|| symbols::hidden_definition(name)).flatten().unwrap_or_else(|| undefined(name))
}

/// Ends as the loader would have, had the recorder not defined the symbol.
fn undefined(name: &CStr) -> ! {
    warnings::warn(&format!("the program calls {name:?}, which none of its libraries defines."));
    std::process::exit(127)
}

fn of_module(site: usize) -> &'static Runtime {
    let module = modules::extent(site).unwrap_or_default();
    let key = module.start as u64;
    BY_MODULE.get(key).copied().unwrap_or_else(|| {
        // This also keeps the module loaded, so that its addresses stay its own.
        let local = Scope::around(site);
        let has_runtime = |scope: &Scope| scope.symbol(WITNESS).is_some();
        // SAFETY: the module is loaded, as it has just made a call.
        let bound =
            unsafe { symbols::bound_function(b"omp_", site, &module) }.and_then(Scope::around);
        let scope = [bound, Some(Scope::NEXT), local].into_iter().flatten().find(has_runtime);
        let any = || Scope::around(symbols::hidden_definition(WITNESS)?);
        *BY_MODULE.insert(key, Runtime::load(scope.or_else(any).unwrap_or(Scope::NEXT)))
    })
}
