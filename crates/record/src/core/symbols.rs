//! Looks symbols up in the loaded libraries. These calls take the loader's lock.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{mem, ptr, slice};

use super::modules::{describe, each_loaded, is_own, libraries};
use super::shielded;

/// Somewhere to look symbols up. A library that is held this way is never unloaded.
#[derive(Clone, Copy)]
pub struct Scope(usize);

impl Scope {
    /// The program and its global libraries.
    pub const GLOBAL: Self = Self(0);

    /// The global libraries that come after the recorder.
    pub const NEXT: Self = Self(usize::MAX);

    /// The loaded library that holds an address, and those that it needs.
    pub fn around(address: usize) -> Option<Self> {
        // SAFETY: a name from `dladdr` is a string in a module that is still loaded.
        Self::of(unsafe { CStr::from_ptr(describe(address)?.dli_fname) })
    }

    /// Loads a library that the user has named.
    pub fn load(library: &CStr) -> Option<Self> {
        // SAFETY: its constructors are the user's to trust.
        forget_error(unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY) }).map(Self)
    }

    fn of(library: &CStr) -> Option<Self> {
        // SAFETY: with `RTLD_NOLOAD` this only takes a reference to what is loaded already.
        let handle = unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        forget_error(handle).map(Self)
    }

    pub fn symbol(self, name: &CStr) -> Option<usize> {
        // SAFETY: the handle is one of the loader's, and is never closed.
        forget_error(unsafe { libc::dlsym(self.0 as *mut c_void, name.as_ptr()) })
    }
}

/// Keeps a failed lookup from turning up in the program's next `dlerror`.
fn forget_error(result: *mut c_void) -> Option<usize> {
    if result.is_null() {
        // SAFETY: has no precondition.
        unsafe { libc::dlerror() };
    }
    (!result.is_null()).then_some(result as usize)
}

/// A function of the C library that the recorder's own hides.
pub struct Hidden(&'static CStr, AtomicUsize);

impl Hidden {
    pub const fn new(name: &'static CStr) -> Self {
        Self(name, AtomicUsize::new(0))
    }

    /// # Safety
    /// `F` is the function's type.
    pub unsafe fn get<F>(&self) -> Option<F> {
        if self.1.load(Relaxed) == 0 {
            self.1.store(shielded(|| Scope::NEXT.symbol(self.0))??, Relaxed);
        }
        // SAFETY: a function pointer is an address.
        Some(unsafe { mem::transmute_copy(&self.1.load(Relaxed)) })
    }
}

/// The definition that the recorder's own hides, even in a library that was loaded privately, as
/// Python's extensions are.
pub fn hidden_definition(name: &CStr) -> Option<usize> {
    Scope::NEXT.symbol(name).or_else(|| {
        libraries().iter().find_map(|library| {
            let scope = Scope::of(library)?;
            let found = scope.symbol(name).filter(|&address| !is_own(address));
            if found.is_none() {
                // SAFETY: gives back the reference that was just taken.
                unsafe { libc::dlclose(scope.0 as *mut c_void) };
            }
            found
        })
    })
}

/// The first definition in the libraries that were loaded after the module that holds `caller`.
pub fn definition_after(caller: usize, name: &CStr) -> Option<usize> {
    let (mut later, mut is_past) = (Vec::new(), false);
    each_loaded(|library, loaded| {
        let ranges: Vec<_> = loaded.segments(libc::PT_LOAD).map(|(range, _)| range).collect();
        let holds_caller = ranges.iter().any(|range| range.contains(&caller));
        later.extend(is_past.then(|| (library.to_owned(), ranges)));
        is_past |= holds_caller;
        ControlFlow::Continue(())
    });
    later.iter().find_map(|(library, ranges)| {
        let scope = Scope::of(library)?;
        let found = scope.symbol(name).filter(|at| ranges.iter().any(|range| range.contains(at)));
        // SAFETY: gives back the reference that was just taken.
        unsafe { libc::dlclose(scope.0 as *mut c_void) };
        found
    })
}

/// The start of the loader's `struct link_map`.
#[repr(C)]
struct LinkMap {
    bias: usize,
    name: *const c_char,
    dynamic: *const [usize; 2],
}

/// A function whose name has this prefix, to which the loader has bound a module. That depends on
/// what was loaded before it, which no lookup can tell afterwards.
///
/// # Safety
/// `site` lies in `module`, which stays loaded.
pub unsafe fn bound_function(prefix: &[u8], site: usize, module: &Range<usize>) -> Option<usize> {
    const RTLD_DL_LINKMAP: c_int = 2;
    const STRINGS: usize = 5;
    const SYMBOLS: usize = 6;
    /// The tags of the address and size of the two tables of relocations.
    const RELOCATIONS: [(usize, usize); 2] = [(23, 2), (7, 8)];

    let mut map: *mut c_void = ptr::null_mut();
    // SAFETY: the loader keeps the map and the tables that it points to, and has made their
    // addresses absolute. A relocation's place is inside the module.
    unsafe {
        libc::dladdr1(site as *const c_void, &mut mem::zeroed(), &mut map, RTLD_DL_LINKMAP);
        let map = map.cast::<LinkMap>().as_ref()?;
        let entries = || (0..).map(|index| *map.dynamic.add(index)).take_while(|e| e[0] != 0);
        let entry = |tag| entries().find(|entry| entry[0] == tag).map(|entry| entry[1]);
        let table = |tag| entry(tag).filter(|address| module.contains(address));
        let (strings, symbols) = (table(STRINGS)?, table(SYMBOLS)? as *const libc::Elf64_Sym);
        let tables = RELOCATIONS.into_iter().filter_map(|(address, bytes)| {
            Some(slice::from_raw_parts(table(address)? as *const [usize; 3], entry(bytes)? / 24))
        });
        tables.flatten().find_map(|&[place, info, _]| {
            let name = strings + (*symbols.add(info >> 32)).st_name as usize;
            CStr::from_ptr(name as *const c_char).to_bytes().strip_prefix(prefix)?;
            let bound = (map.bias.wrapping_add(place) as *const usize).read_unaligned();
            (bound != 0 && !module.contains(&bound) && !is_own(bound)).then_some(bound)
        })
    }
}
