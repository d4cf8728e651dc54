//! The live file: one mapped slot for each stream's unfinished chunk. The page cache keeps it
//! through SIGKILL, and a reader can look at it while the program runs.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU32, AtomicU64, Ordering};
use std::{io, ptr};

use weft_format::Severity;
use weft_format::chunk::{HEADER_BYTES, Header, LENGTH_OFFSET, MAX_PAYLOAD, SLOT_BYTES};

use super::definitions;
use super::file::TraceFile;
use super::lock::Lock;
use super::totals::Totals;

const HEADER_WORDS: usize = HEADER_BYTES / 4;

pub struct Slots {
    pub file: TraceFile,
    newest: AtomicPtr<Slot>,
}

/// Never unmapped: when its stream ends, the next one takes it. Its owner writes to it often, so it
/// has a cache line to itself.
#[repr(align(64))]
pub struct Slot {
    memory: *mut u8,
    taken: AtomicBool,
    /// The ticket at which all the stream's regions end, or 0.
    pub ticket: AtomicU64,
    /// Takes the place of the header's length while the stream records nothing.
    pub gap_length: AtomicU32,
    /// The clock of the thread whose processor time is to end the stream, or 0.
    pub cpu_clock: AtomicI32,
    /// With `--profile-only`, what the earlier chunks of its stream add up to.
    pub totals: OnceLock<Lock<Totals>>,
    older: *const Slot,
}

impl Slots {
    pub fn new(file: TraceFile) -> Self {
        Self { file, newest: AtomicPtr::default() }
    }

    pub fn all(&self) -> impl Iterator<Item = &'static Slot> {
        // SAFETY: slots are complete before they are published, and are never freed.
        let follow = |slot: *const Slot| unsafe { slot.as_ref() };
        std::iter::successors(follow(self.newest.load(Ordering::Acquire)), move |s| follow(s.older))
    }

    pub fn take(&self) -> io::Result<&'static Slot> {
        let free = |slot: &&Slot| {
            !slot.taken.load(Ordering::Relaxed) && !slot.taken.swap(true, Ordering::Acquire)
        };
        self.all().find(free).map_or_else(|| self.add(), Ok)
    }

    /// Takes a slot that has never been used.
    pub fn add(&self) -> io::Result<&'static Slot> {
        let memory = self.map_file().or_else(|error| {
            let text = format!(
                "A thread's buffer cannot be kept in a file: {error}. \
                 Its last events will be lost if the program is killed."
            );
            definitions::note(Severity::Warning, &text);
            map(libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0)
        })?;
        let slot = Box::into_raw(Box::new(Slot {
            memory,
            taken: true.into(),
            ticket: 0.into(),
            gap_length: 0.into(),
            cpu_clock: 0.into(),
            totals: OnceLock::new(),
            older: ptr::null(),
        }));
        let _ = self.newest.fetch_update(Ordering::SeqCst, Ordering::Acquire, |older| {
            // SAFETY: nobody else sees the slot until this update succeeds.
            unsafe { (*slot).older = older };
            Some(slot)
        });
        // SAFETY: the slot is never freed.
        Ok(unsafe { &*slot })
    }

    fn map_file(&self) -> io::Result<*mut u8> {
        let (descriptor, offset) = self.file.grow(SLOT_BYTES)?;
        let offset = offset as libc::off_t;
        // A store to a page without a block behind it would raise SIGBUS on a full disk.
        // SAFETY: the descriptor is the live file's.
        match unsafe { libc::posix_fallocate(descriptor, offset, SLOT_BYTES as libc::off_t) } {
            0 => map(libc::MAP_SHARED, descriptor, offset),
            error => Err(io::Error::from_raw_os_error(error)),
        }
    }
}

fn map(flags: i32, descriptor: i32, offset: libc::off_t) -> io::Result<*mut u8> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the kernel chooses the address, so nothing is replaced.
    match unsafe { libc::mmap(ptr::null_mut(), SLOT_BYTES, access, flags, descriptor, offset) } {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        memory => Ok(memory.cast()),
    }
}

impl Slot {
    fn words(&self) -> &[AtomicU32; HEADER_WORDS] {
        // SAFETY: the mapping is page-aligned and lasts, and its header is only used through this.
        unsafe { &*self.memory.cast() }
    }

    /// Storing a length here makes the events up to it part of the trace.
    pub fn committed(&self) -> &AtomicU32 {
        &self.words()[LENGTH_OFFSET / 4]
    }

    /// The start of `MAX_PAYLOAD` bytes, for the slot's taker alone to write.
    pub fn events(&self) -> *mut u8 {
        self.memory.wrapping_add(HEADER_BYTES)
    }

    /// The events so far, for the slot's taker, which must not use them once it writes again.
    pub fn committed_events(&self) -> &[u8] {
        let length = (self.committed().load(Ordering::Relaxed) as usize).min(MAX_PAYLOAD);
        // SAFETY: the bytes are inside the slot, and only its taker changes them.
        unsafe { std::slice::from_raw_parts(self.events(), length) }
    }

    /// Begins an empty chunk.
    pub fn begin(&self, header: Header) {
        self.clear();
        self.hold(Header { length: 0, ..header });
    }

    /// Gives a cleared slot its chunk. The magic goes last, so a kill never leaves half a header.
    pub fn hold(&self, header: Header) {
        let bytes = header.to_bytes();
        for (word, bytes) in self.words().iter().zip(bytes.as_chunks().0).rev() {
            word.store(u32::from_ne_bytes(*bytes), Ordering::SeqCst);
        }
    }

    /// Says that the slot holds no chunk.
    pub fn clear(&self) {
        self.words()[0].store(0, Ordering::SeqCst);
    }

    pub fn give_back(&self) {
        self.clear();
        self.ticket.store(0, Ordering::Relaxed);
        self.cpu_clock.store(0, Ordering::Relaxed);
        self.taken.store(false, Ordering::Release);
    }

    pub fn cpu_ns(&self) -> Option<u64> {
        let clock = Some(self.cpu_clock.load(Ordering::Relaxed)).filter(|&clock| clock != 0)?;
        Some(super::clock::read(clock)).filter(|&ns| ns > 0)
    }

    /// The header of the chunk that the slot holds now.
    pub fn header(&self) -> Option<Header> {
        let mut bytes = [0; HEADER_BYTES];
        for (word, bytes) in self.words().iter().zip(bytes.as_chunks_mut().0) {
            *bytes = word.load(Ordering::SeqCst).to_ne_bytes();
        }
        Header::parse_live(&bytes)
    }
}
