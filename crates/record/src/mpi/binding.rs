//! Finds the program's MPI library at its first call.

use std::ffi::CStr;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use weft_format::Severity;
use weft_mpi::function::COUNT;
use weft_mpi::{FUNCTIONS, Library, index};

use super::variables;
use crate::core::modules;
use crate::core::symbols::{self, Scope};
use crate::core::{definitions, process, shielded};

pub struct Binding {
    /// `None` if its ABI is unknown: calls are then timed, but their arguments not looked at.
    pub library: Option<Library>,
    /// Where each call goes, or 0 if the library lacks the function.
    pub targets: [usize; COUNT],
    /// Another tool's `MPI_` function, which must still run; or 0.
    pub layers: [usize; COUNT],
    pub any_layer: bool,
    /// Whether the program defines any `MPI_` function itself, ahead of the recorder's.
    pub is_layer_in_program: bool,
    /// The addresses of the library.
    pub extent: Range<usize>,
    pub recording: bool,
}

static BINDING: AtomicPtr<Binding> = AtomicPtr::new(ptr::null_mut());
static DIRECT: AtomicPtr<Library> = AtomicPtr::new(ptr::null_mut());

/// The library, if calls need nothing but their own recording.
#[inline(always)]
pub fn direct() -> Option<&'static Library> {
    // SAFETY: it is complete before it is published, and is never freed.
    unsafe { DIRECT.load(Ordering::Acquire).as_ref() }
}

/// `None` while no MPI is loaded.
#[inline]
pub fn get() -> Option<&'static Binding> {
    // SAFETY: it is complete before it is published, and is never freed.
    unsafe { BINDING.load(Ordering::Acquire).as_ref() }.or_else(|| shielded(bind).flatten())
}

/// Takes no lock: threads that race here find the same, and the first one's is kept.
fn bind() -> Option<&'static Binding> {
    let profiling = symbols::hidden_definition(c"PMPI_Init");
    let init = profiling.or_else(|| symbols::hidden_definition(c"MPI_Init"))?;
    let scope = Scope::around(init).unwrap_or(Scope::NEXT);
    let find = |name: &CStr| match name.to_bytes().starts_with(b"ompi_") {
        // The program may have its own copy of a variable, which is then the one in use.
        true => Scope::GLOBAL.symbol(name).or_else(|| scope.symbol(name)),
        false => scope.symbol(name).filter(|&address| !modules::is_own(address)),
    };
    let target =
        |at: usize| find(FUNCTIONS[at].profiling_name).or_else(|| find(FUNCTIONS[at].name()));
    let layer = |at: usize| {
        let next = Scope::NEXT.symbol(FUNCTIONS[at].name())?;
        let own = [find(FUNCTIONS[at].name()), find(FUNCTIONS[at].profiling_name)];
        (!own.contains(&Some(next))).then_some(next)
    };
    let layers: [usize; COUNT] = std::array::from_fn(|at| layer(at).unwrap_or(0));
    // SAFETY: the scope holds the library, and is never closed.
    let loaded = unsafe { Library::load(&find) };
    let unknown = loaded.as_ref().err().cloned();
    let binding = Box::into_raw(Box::new(Binding {
        library: loaded.ok(),
        targets: std::array::from_fn(|at| target(at).unwrap_or(0)),
        any_layer: layers.iter().any(|&layer| layer != 0),
        layers,
        is_layer_in_program: FUNCTIONS.iter().any(|function| {
            Scope::GLOBAL.symbol(function.name()).is_some_and(|first| !modules::is_own(first))
        }),
        extent: modules::extent(init).unwrap_or_default(),
        recording: process::start().is_some(),
    }));
    let published =
        BINDING.compare_exchange(ptr::null_mut(), binding, Ordering::AcqRel, Ordering::Acquire);
    // SAFETY: either pointer is to a binding that is never freed.
    let binding = unsafe { &*published.map_or_else(|first| first, |_| binding) };

    if let Some(version) = unknown {
        let module = modules::containing(init).map(|module| module.path).unwrap_or_default();
        let version = if version.is_empty() { version } else { format!(" ({version})") };
        let text = format!(
            "weft does not know the MPI in {}{version}, so its calls are timed but ranks and \
             messages are not recorded. Use Open MPI, an MPI of the MPICH family, or the MPI 5 ABI.",
            String::from_utf8_lossy(&module)
        );
        definitions::note(Severity::Warning, &text);
    }
    let quick =
        [index::MPI_Send, index::MPI_Isend, index::MPI_Recv, index::MPI_Irecv, index::MPI_Wait];
    let whole = |library: &&Library| quick.iter().all(|&at| library.functions[at] != 0);
    if let Some(library) = binding.library.as_ref().filter(whole)
        && binding.recording
        && !binding.any_layer
        && !variables::sampling_wanted()
    {
        DIRECT.store(ptr::from_ref(library).cast_mut(), Ordering::Release);
    }
    Some(binding)
}
