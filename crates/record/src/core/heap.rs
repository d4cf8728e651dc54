//! The recorder's own heap. The program's `malloc` will not do: an event may come from inside it,
//! or from a signal handler that interrupted it. This one takes no lock, so it also survives a
//! `fork` or a jump at any point. Checkers understand only `malloc`, so under them that is used.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::*};

use super::arch::PAGE;
use super::checkers;

/// Blocks come in the powers of two between these. A larger one is a mapping of its own.
const SMALLEST: usize = size_of::<Run>();
const LARGEST: usize = 64 << 10;
/// Blocks are mapped this many at a time or more, as a process may have only some 65,000 mappings.
const BLOCKS_PER_MAPPING: usize = 16;

/// Blocks of one size that lie side by side and are free. It is stored in the first of them.
struct Run {
    next: AtomicUsize,
    blocks: usize,
}

/// The first free run. Addresses have 48 bits and are multiples of 16, which leaves the word's low
/// bits to count removals. A thread that was held up then sees that the list has changed, unless
/// there were exactly 2²⁰ of them: so paths that many threads take at a high rate must not allocate here.
struct FreeList(AtomicUsize);

const COUNT_BITS: u32 = 20;
const COUNT: usize = (1 << COUNT_BITS) - 1;
const ADDRESS_SHIFT: u32 = COUNT_BITS - SMALLEST.ilog2();

impl FreeList {
    /// # Safety
    /// The blocks are of this list's size, and nothing else uses them.
    unsafe fn give(&self, first: *mut u8, blocks: usize) {
        let run = first.cast::<Run>();
        let _ = self.0.fetch_update(Release, Relaxed, |head| {
            // SAFETY: a block has room for a run.
            unsafe {
                (*run).blocks = blocks;
                (*run).next.store(head & !COUNT, Relaxed);
            }
            Some((first as usize) << ADDRESS_SHIFT | head & COUNT)
        });
    }

    /// Removes a run, and returns its first block and their number.
    fn take(&self) -> Option<(*mut u8, usize)> {
        let first = |head: usize| ((head & !COUNT) >> ADDRESS_SHIFT) as *mut Run;
        let without_first = |head: usize| {
            let run = ptr::NonNull::new(first(head))?.as_ptr();
            // SAFETY: blocks are never unmapped. If this one has been taken meanwhile, the count
            // has changed, and what was read is not used.
            Some(unsafe { (*run).next.load(Relaxed) } & !COUNT | head.wrapping_add(1) & COUNT)
        };
        let run = first(self.0.fetch_update(Acquire, Acquire, without_first).ok()?);
        // SAFETY: the run is this thread's now.
        Some((run.cast(), unsafe { (*run).blocks }))
    }
}

struct Heap([FreeList; LARGEST.ilog2() as usize + 1]);

#[global_allocator]
static HEAP: Heap = Heap([const { FreeList(AtomicUsize::new(0)) }; _]);

impl Heap {
    /// The list for a layout, and the size of its blocks.
    fn list(&self, layout: Layout) -> Option<(&FreeList, usize)> {
        let size = layout.size().max(layout.align()).max(SMALLEST).next_power_of_two();
        Some((self.0.get(size.ilog2() as usize)?, size))
    }
}

// SAFETY: a block is in one run or has one user. It starts at a multiple of its size from the start
// of a page, and so is aligned.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if checkers::any() {
            // SAFETY: the caller vouches for the layout.
            return unsafe { System.alloc(layout) };
        }
        if layout.align() > PAGE {
            return ptr::null_mut();
        }
        let Some((list, size)) = self.list(layout) else { return map(layout.size()) };
        let (first, blocks) = list.take().unwrap_or_else(|| {
            let blocks = BLOCKS_PER_MAPPING.max(LARGEST / size);
            (map(blocks * size), blocks)
        });
        if blocks > 1 && !first.is_null() {
            // SAFETY: the rest of the run is this thread's, and is not used.
            unsafe { list.give(first.add(size), blocks - 1) };
        }
        first
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller vouches for the layout, and the block has its size.
        unsafe {
            let block = self.alloc(layout);
            // A new mapping is zeros already, and takes no memory until it is touched.
            if !block.is_null() && (layout.size() <= LARGEST || checkers::any()) {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `alloc` with this layout, and goes back the same way.
        unsafe {
            match self.list(layout) {
                _ if checkers::any() => System.dealloc(block, layout),
                Some((list, _)) => list.give(block, 1),
                None => _ = libc::munmap(block.cast(), layout.size()),
            }
        }
    }
}

/// New pages of zeros, or null.
pub fn map(bytes: usize) -> *mut u8 {
    let (access, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new mapping changes nothing that exists.
    let start = unsafe { libc::mmap(ptr::null_mut(), bytes, access, flags, -1, 0) };
    if start == libc::MAP_FAILED { ptr::null_mut() } else { start.cast() }
}
