//! An event's mapped page, through which a hardware counter is read without a system call.

use std::ffi::c_int;
use std::ptr;
use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering, compiler_fence};

use perf_event_open_sys::bindings::perf_event_mmap_page;

use super::page_bytes;
use crate::Times;

/// The bit of `capabilities` that allows the `rdpmc` instruction.
const USER_READ: u64 = 1 << 2;

pub struct Page {
    memory: *const perf_event_mmap_page,
    /// A forked child does not have the mapping.
    process: u32,
    reader: (libc::pthread_t, u32),
}

/// The calling thread, and how often the process has been forked. Neither costs a system call.
fn reader() -> (libc::pthread_t, u32) {
    static FORKS: AtomicU32 = AtomicU32::new(0);
    static WATCHING: Once = Once::new();
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Ordering::Relaxed);
    }
    // SAFETY: the handler is in a library that is never unloaded; the other has no precondition.
    unsafe {
        WATCHING.call_once(|| _ = libc::pthread_atfork(None, None, Some(in_child)));
        (libc::pthread_self(), FORKS.load(Ordering::Relaxed))
    }
}

// SAFETY: the page is only read.
unsafe impl Send for Page {}

impl Page {
    pub fn map(descriptor: c_int) -> Option<Self> {
        // SAFETY: the kernel chooses the address, so nothing is replaced.
        let memory = unsafe {
            libc::mmap(
                ptr::null_mut(),
                page_bytes(),
                libc::PROT_READ,
                libc::MAP_SHARED,
                descriptor,
                0,
            )
        };
        (memory != libc::MAP_FAILED).then(|| Self {
            memory: memory.cast(),
            process: std::process::id(),
            reader: reader(),
        })
    }

    pub fn can_be_read(&self) -> bool {
        // SAFETY: the page is mapped.
        let capabilities = unsafe { (*self.memory).__bindgen_anon_1.capabilities };
        cfg!(target_arch = "x86_64") && capabilities & USER_READ != 0
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        if self.process == std::process::id() {
            // SAFETY: the mapping is ours, and nothing points into it.
            unsafe { libc::munmap(self.memory.cast_mut().cast(), page_bytes()) };
        }
    }
}

/// `None` if the kernel has to be asked: a counter is switched off or takes turns, or the caller
/// is not the thread that is counted.
pub fn read_all(pages: &[Page], values: &mut [u64]) -> Option<Times> {
    pages.first().filter(|page| page.reader == reader())?;
    let mut times = None;
    for (page, value) in pages.iter().zip(values) {
        // SAFETY: the page is mapped, as this is no forked child.
        let (count, enabled) = unsafe { read(page.memory, read_counter) }?;
        *value = count;
        times.get_or_insert(Times { enabled, running: enabled });
    }
    times
}

fn read_counter(_index: u32) -> u64 {
    #[cfg(target_arch = "x86_64")]
    {
        let (low, high): (u32, u32);
        // SAFETY: the page has said that the instruction is allowed, and which counter to name.
        unsafe {
            std::arch::asm!("rdpmc", in("ecx") _index, out("eax") low, out("edx") high,
                            options(nomem, nostack, preserves_flags));
        }
        u64::from(high) << 32 | u64::from(low)
    }
    #[cfg(not(target_arch = "x86_64"))]
    0
}

/// The count and the time enabled, by the protocol of `linux/perf_event.h`.
///
/// # Safety
/// The page is valid to read.
unsafe fn read(
    page: *const perf_event_mmap_page,
    mut counter: impl FnMut(u32) -> u64,
) -> Option<(u64, u64)> {
    macro_rules! field {
        ($($name:ident).+) => {
            // SAFETY: the caller vouches for the page.
            unsafe { (&raw const (*page).$($name).+).read_volatile() }
        };
    }
    loop {
        let sequence = field!(lock);
        compiler_fence(Ordering::SeqCst);
        let (index, enabled) = (field!(index), field!(time_enabled));
        let allowed = field!(__bindgen_anon_1.capabilities) & USER_READ != 0;
        if !allowed || index == 0 || enabled != field!(time_running) {
            return None;
        }
        // The counter is narrower than 64 bits, and signed.
        let spare = 64u32.saturating_sub(field!(pmc_width).into()) % 64;
        let count = field!(offset).wrapping_add((counter(index - 1) << spare) as i64 >> spare);
        compiler_fence(Ordering::SeqCst);
        if field!(lock) == sequence {
            return Some((count as u64, enabled));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page() -> perf_event_mmap_page {
        let mut page = perf_event_mmap_page::default();
        (page.index, page.pmc_width, page.offset) = (3, 48, 1000);
        (page.time_enabled, page.time_running) = (7, 7);
        page.__bindgen_anon_1.capabilities = USER_READ;
        page
    }

    #[test]
    fn extends_the_sign_and_reads_again_after_a_switch() {
        let mut page = page();
        let (page, mut reads) = (&raw mut page, 0);
        let counter = |index| {
            assert_eq!(index, 2);
            reads += 1;
            if reads == 1 {
                // SAFETY: the page is the local above.
                unsafe { ((*page).lock, (*page).offset) = (2, 5000) };
            }
            (1 << 48) - 10
        };
        // SAFETY: as above.
        assert_eq!((unsafe { read(page, counter) }, reads), (Some((4990, 7)), 2));
    }

    #[test]
    fn leaves_to_the_kernel_what_is_off_or_takes_turns() {
        for page in [
            perf_event_mmap_page { index: 0, ..page() },
            perf_event_mmap_page { time_running: 3, ..page() },
        ] {
            // SAFETY: the page is a local.
            assert_eq!(unsafe { read(&page, |_| unreachable!()) }, None);
        }
    }
}
