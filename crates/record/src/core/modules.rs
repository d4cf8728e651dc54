//! The loaded executable and libraries, and what lies at an address. These calls take the loader's lock.

use std::arch::global_asm;
use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::ops::{ControlFlow, Range};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use super::table::{Table, stable_hash};

const NT_GNU_BUILD_ID: u32 = 3;

pub struct Module {
    /// Absolute, with links followed.
    pub path: Vec<u8>,
    pub build_id: Vec<u8>,
    /// What the loader added to the file's addresses.
    pub bias: usize,
}

impl Module {
    pub fn file_name(&self) -> &[u8] {
        self.path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }
}

/// A module that stays loaded for as long as its headers are borrowed.
pub struct Loaded<'a> {
    pub bias: usize,
    pub headers: &'a [libc::Elf64_Phdr],
}

impl<'a> Loaded<'a> {
    pub fn extent(&self) -> Option<Range<usize>> {
        let ranges = self.segments(libc::PT_LOAD).map(|(range, _)| range);
        ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }

    /// The addresses and alignment of each.
    pub fn segments(&self, kind: u32) -> impl Iterator<Item = (Range<usize>, usize)> {
        self.headers.iter().filter(move |header| header.p_type == kind).map(|header| {
            let start = self.bias.wrapping_add(header.p_vaddr as usize);
            (start..start + header.p_memsz as usize, header.p_align.max(4) as usize)
        })
    }

    pub fn build_id(&self) -> Option<&'a [u8]> {
        let is_loaded = |(notes, _): &(Range<usize>, usize)| {
            let mut loaded = self.segments(libc::PT_LOAD);
            loaded.any(|(range, _)| range.start <= notes.start && notes.end <= range.end)
        };
        self.segments(libc::PT_NOTE).filter(is_loaded).find_map(|(range, align)| {
            // SAFETY: the notes lie in a segment that is loaded with the module.
            let mut notes =
                unsafe { std::slice::from_raw_parts(range.start as *const u8, range.len()) };
            loop {
                let word = |at: usize| Some(u32::from_ne_bytes(*notes.get(at..)?.first_chunk()?));
                let (name_bytes, id_bytes) = (word(0)? as usize, word(4)? as usize);
                let id_start = (12 + name_bytes).next_multiple_of(align);
                if word(8)? == NT_GNU_BUILD_ID && notes.get(12..12 + name_bytes)? == b"GNU\0" {
                    return notes.get(id_start..id_start + id_bytes);
                }
                notes = notes.get((id_start + id_bytes).next_multiple_of(align)..)?;
            }
        })
    }
}

pub(super) fn each_loaded(mut visit: impl FnMut(&CStr, Loaded) -> ControlFlow<()>) {
    type Visitor<'a> = &'a mut dyn FnMut(&CStr, Loaded) -> ControlFlow<()>;
    unsafe extern "C" fn call(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description, and `visit` is the one given below.
        unsafe {
            let info = &*info;
            let headers = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            let loaded = Loaded { bias: info.dlpi_addr as usize, headers };
            (*visit.cast::<Visitor>())(CStr::from_ptr(info.dlpi_name), loaded).is_break().into()
        }
    }
    let mut visit: Visitor = &mut visit;
    // SAFETY: `call` takes its argument for what it is.
    unsafe { libc::dl_iterate_phdr(Some(call), (&raw mut visit).cast()) };
}

pub fn containing(address: usize) -> Option<Module> {
    let mut found = None;
    each_loaded(|name, loaded| {
        if !loaded.segments(libc::PT_LOAD).any(|(range, _)| range.contains(&address)) {
            return ControlFlow::Continue(());
        }
        found =
            Some((name.to_owned(), loaded.build_id().unwrap_or_default().to_vec(), loaded.bias));
        ControlFlow::Break(())
    });
    let (name, build_id, bias) = found?;
    // Finding a path takes a millisecond in a large program, which may have thousands of sites.
    static PATHS: Table<Vec<u8>, 256> = Table::new();
    let key = stable_hash((&name, &build_id, bias));
    let find = || PATHS.insert(key, absolute_path(name.to_bytes(), address));
    Some(Module { path: PATHS.get(key).unwrap_or_else(find).clone(), build_id, bias })
}

/// The addresses of the module that holds one. Like `containing`, and unlike the lookups below,
/// this does not wait for a library's constructor that runs on another thread.
pub fn extent(address: usize) -> Option<Range<usize>> {
    let mut found = None;
    each_loaded(|_, loaded| {
        found = loaded.extent().filter(|whole| whole.contains(&address));
        if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    found
}

/// Where each module starts, in the loader's order, up to the one that holds an address. What
/// `dlopen` loads comes after all that the program started with. Empty if no module holds it.
pub fn starts_up_to(address: usize) -> Vec<usize> {
    let mut extents = Vec::new();
    each_loaded(|_, loaded| {
        extents.extend(loaded.extent());
        ControlFlow::Continue(())
    });
    let count = extents.iter().position(|extent| extent.contains(&address)).map_or(0, |at| at + 1);
    extents[..count].iter().map(|extent| extent.start).collect()
}

/// The kernel knows a mapping's path even after `chdir`. Asking it also spares the file system.
fn absolute_path(loader_name: &[u8], address: usize) -> Vec<u8> {
    if loader_name.starts_with(b"/") {
        return loader_name.to_vec();
    }
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    let mapped = maps.split(|&byte| byte == b'\n').find_map(|line| {
        let (start, end) =
            std::str::from_utf8(line.split(|&b| b == b' ').next()?).ok()?.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        let path = &line[line.iter().position(|&byte| byte == b'/')?..];
        range.contains(&address).then(|| path.strip_suffix(b" (deleted)").unwrap_or(path).to_vec())
    });
    mapped.unwrap_or_else(|| {
        Path::new(OsStr::from_bytes(loader_name)).to_owned().into_os_string().into_vec()
    })
}

// Hidden, so that they are the recorder's even if the program exports its own.
global_asm!(".hidden __ehdr_start", ".hidden _etext");

/// Whether an address is in the recorder's code. This alone takes no lock.
#[inline(always)]
pub fn is_own(address: usize) -> bool {
    unsafe extern "C" {
        /// The linker puts these at the start of the file and at the end of its code.
        static __ehdr_start: u8;
        static _etext: u8;
    }
    (&raw const __ehdr_start as usize..&raw const _etext as usize).contains(&address)
}

/// The load address of the module that holds an address.
pub fn base_of(address: usize) -> Option<usize> {
    describe(address).map(|info| info.dli_fbase as usize)
}

/// The exported symbol that holds an address.
pub fn symbol_at(address: usize) -> Option<CString> {
    let name = describe(address)?.dli_sname;
    // SAFETY: a name from `dladdr` is a string in a module that is still loaded.
    (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_owned())
}

/// Whether the exported symbol at an address is a definition, and no stub that leads to one.
pub fn is_defined_at(address: usize) -> bool {
    const RTLD_DL_SYMENT: c_int = 1;
    // SAFETY: all zeros is a valid `Dl_info`, and the symbol is null or in a loaded module.
    unsafe {
        let (mut info, mut symbol) = (std::mem::zeroed(), std::ptr::null_mut());
        libc::dladdr1(address as *const c_void, &mut info, &mut symbol, RTLD_DL_SYMENT);
        symbol.cast::<libc::Elf64_Sym>().as_ref().is_some_and(|symbol| symbol.st_shndx != 0)
    }
}

pub(super) fn describe(address: usize) -> Option<libc::Dl_info> {
    // SAFETY: all zeros is a valid `Dl_info`, and `dladdr` does not read at the address.
    unsafe {
        let mut info = std::mem::zeroed();
        (libc::dladdr(address as *const c_void, &mut info) != 0).then_some(info)
    }
}

/// The loader's names of the loaded libraries.
pub fn libraries() -> Vec<CString> {
    let mut libraries = Vec::new();
    each_loaded(|name, _| {
        libraries.extend((!name.is_empty()).then(|| name.to_owned()));
        ControlFlow::Continue(())
    });
    libraries
}
