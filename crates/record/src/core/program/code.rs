//! The modules that samples and calls have been found in, without the loader's lock. The table only
//! grows; a module that has been unloaded is told by its bytes no longer being there.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use weft_format::field::Sink;

use crate::core::arch::PAGE;
use crate::core::program::maps::{self, BUFFER_BYTES};
use crate::core::program::modules;
use crate::core::safe::table::stable_hash;
use crate::core::write::definitions::{self, OnDemand};

const MAX_MODULES: usize = 2048;
const TEXT_BYTES: usize = 1 << 20;

pub struct Code {
    /// As in the trace.
    pub id: u32,
    pub addresses: Range<usize>,
    /// What the loader added to the file's addresses.
    pub bias: usize,
    /// The index of its unwinding rules.
    pub index: Range<usize>,
    /// The segment that holds the rules themselves.
    pub rules: Range<usize>,
    /// Whether it may hold a lock that the recorder's slow paths need.
    pub is_system: bool,
    pub file_name: &'static [u8],
    /// `None` if it cannot be unloaded.
    mark: Option<Mark>,
    pub definition: OnDemand<&'static [u8]>,
}

/// Bytes within one page that tell a module from any other.
struct Mark {
    addresses: Range<usize>,
    hash: u64,
    /// The first word of those.
    word: u32,
}

impl Mark {
    /// The module must stay loaded meanwhile.
    fn new(addresses: Range<usize>) -> Option<Self> {
        let addresses = addresses.start..addresses.end.min((addresses.start / PAGE + 1) * PAGE);
        // SAFETY: the bytes are used at once.
        let bytes = unsafe { maps::bytes(addresses.start, addresses.len()) }?;
        let word = u32::from_ne_bytes(*bytes.first_chunk()?);
        Some(Self { addresses, hash: stable_hash(bytes), word })
    }

    /// If the module has gone, anything may be in its place, and be unmapped while this looks.
    fn is_there(&self) -> bool {
        let Range { start, end } = self.addresses;
        // SAFETY: the word shows that it is the module, which stays while its code is on the stack.
        maps::holds(start, self.word)
            && stable_hash(unsafe { std::slice::from_raw_parts(start as *const u8, end - start) })
                == self.hash
    }
}

static TABLE: [OnceLock<Code>; MAX_MODULES] = [const { OnceLock::new() }; MAX_MODULES];
static COUNT: AtomicUsize = AtomicUsize::new(0);

/// An address in each of the allocator, the loader, the recorder and the C library, of which threads
/// and `dlopen` were separate parts before glibc 2.34.
static SYSTEM: OnceLock<[usize; 6]> = OnceLock::new();
/// Where the modules start that stay loaded for good.
static PERMANENT: OnceLock<Vec<usize>> = OnceLock::new();

/// A slow path.
pub fn find_system_code() {
    let loader = modules::loader_address();
    // The recorder calls no allocator itself, but a tool that it calls through might. An allocator
    // in the executable cannot be told from the program.
    let is_in_program = |address| modules::program().is_some_and(|it| it.contains(address));
    let malloc = Some(libc::malloc as *const ()).filter(|malloc| !is_in_program(malloc.addr()));
    let functions = [
        malloc.unwrap_or(std::ptr::null()),
        loader as *const (),
        find_system_code as *const (),
        libc::gnu_get_libc_version as *const (),
        libc::pthread_getcpuclockid as *const (),
        libc::dlinfo as *const (),
    ];
    SYSTEM.get_or_init(|| functions.map(<*const ()>::addr));
    PERMANENT.get_or_init(modules::permanent_starts);
}

/// The loaded module that is known to hold an address.
pub fn known(address: usize) -> Option<&'static Code> {
    let rows = TABLE.iter().take(COUNT.load(Ordering::Acquire)).filter_map(OnceLock::get);
    rows.filter(|code| code.addresses.contains(&address))
        .find(|code| code.mark.as_ref().is_none_or(Mark::is_there))
}

/// Adds the module that holds an address. This reads all of `/proc/self/maps` up to it.
pub fn discover(address: usize, buffer: &mut [u8; BUFFER_BYTES]) -> Option<&'static Code> {
    (COUNT.load(Ordering::Relaxed) < MAX_MODULES).then_some(())?;
    let code = maps::find_code(address, buffer, |it| describe(it.path, it.file_start, address))?;
    // Each row is set once, by the thread that drew its number, so this never waits.
    Some(TABLE.get(COUNT.fetch_add(1, Ordering::AcqRel))?.get_or_init(|| code))
}

fn describe(path: &[u8], start: usize, address: usize) -> Option<Code> {
    let loaded = maps::module_at(start)?;
    let addresses = loaded.extent().filter(|extent| extent.contains(&address))?;
    let index = loaded.segments(libc::PT_GNU_EH_FRAME).next().unwrap_or_default().0;
    let rules = loaded.segments(libc::PT_LOAD).find(|(range, _)| range.contains(&index.start));
    let build_id = loaded.build_id().unwrap_or_default();
    // Failing a build id, the first page has the module's layout, and the symbols of a small one.
    // The offset of its sections comes first, as that follows from its size.
    let marked = match build_id.as_ptr_range() {
        id if build_id.len() >= 8
            && id.start.addr() % PAGE <= PAGE - 8
            && id.start.addr() % 4 == 0 =>
        {
            id.start.addr()..id.end.addr()
        }
        _ => start + std::mem::offset_of!(libc::Elf64_Ehdr, e_shoff)..start + PAGE,
    };
    let mark = Mark::new(marked)?;

    let id = definitions::next_module_id();
    let room = path.len() + build_id.len() + 32;
    let (mut scratch, mut framed) = (StaticArena::new(room)?, StaticArena::new(room)?);
    weft_format::definition::put_module(id, [path, build_id], &mut scratch, &mut framed);
    let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    let file_name = StaticArena::new(name.len())?.room;
    file_name.copy_from_slice(name);
    Some(Code {
        id,
        file_name,
        is_system: SYSTEM.get()?.iter().any(|system| addresses.contains(system)),
        mark: Some(mark)
            .filter(|_| PERMANENT.get().is_none_or(|all| !all.contains(&addresses.start))),
        addresses,
        bias: loaded.bias,
        index,
        rules: rules.unwrap_or_default().0,
        definition: OnDemand::new(&framed.room[..framed.length]),
    })
}

impl Code {
    /// The site of an address in it, for a region. A slow path.
    pub fn site(&self, address: usize) -> (u32, u64) {
        self.definition.inherit();
        (self.id, address.wrapping_sub(self.bias) as u64)
    }
}

/// Bytes that last for ever, had without the allocator.
struct StaticArena {
    room: &'static mut [u8],
    length: usize,
}

impl StaticArena {
    fn new(bytes: usize) -> Option<Self> {
        struct Arena(UnsafeCell<[u8; TEXT_BYTES]>);
        // SAFETY: each part of it is handed out once.
        unsafe impl Sync for Arena {}
        static ARENA: Arena = Arena(UnsafeCell::new([0; TEXT_BYTES]));
        static USED: AtomicUsize = AtomicUsize::new(0);
        let start =
            Some(USED.fetch_add(bytes, Ordering::Relaxed)).filter(|at| at + bytes <= TEXT_BYTES)?;
        // SAFETY: the part is inside the arena, and nobody else has it.
        let room =
            unsafe { std::slice::from_raw_parts_mut(ARENA.0.get().cast::<u8>().add(start), bytes) };
        Some(Self { room, length: 0 })
    }
}

impl Sink for StaticArena {
    fn bytes(&mut self, bytes: &[u8]) {
        if let Some(room) = self.room.get_mut(self.length..self.length + bytes.len()) {
            room.copy_from_slice(bytes);
            self.length += bytes.len();
        }
    }
}

impl AsRef<[u8]> for StaticArena {
    fn as_ref(&self) -> &[u8] {
        &self.room[..self.length]
    }
}
