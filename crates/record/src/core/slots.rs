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

/// Past so many slots, they are mapped a batch at a time. A process may have only some 65,000
/// mappings, and the program's threads need theirs.
const SINGLE_SLOTS: usize = 256;
const BATCH: usize = 64;

const HEADER_WORDS: usize = HEADER_BYTES / 4;
pub const COMMIT_TO_EVENTS: usize = HEADER_BYTES - LENGTH_OFFSET;

pub struct Slots {
    pub file: TraceFile,
    newest: AtomicPtr<Slot>,
}

/// Always mapped: when its stream ends, the next one takes it. Its owner writes to it often, so it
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
    /// How many slots its mapping has, or 0 unless it is the first of those.
    mapped: usize,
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
        let is_many = self.all().nth(SINGLE_SLOTS).is_some();
        let count = if is_many { BATCH } else { 1 };
        let memory = self.map_file(count * SLOT_BYTES).or_else(|error| {
            let text = format!(
                "A thread's buffer cannot be kept in a file: {error}. \
                 Its last events will be lost if the program is killed."
            );
            definitions::note(Severity::Warning, &text);
            map(ptr::null_mut(), count * SLOT_BYTES, PRIVATE, -1, 0)
        })?;
        (1..count).for_each(|index| _ = self.publish(memory.wrapping_add(index * SLOT_BYTES), 0));
        Ok(self.publish(memory, count))
    }

    /// In a forked child, puts plain memory in place of the parent's slots. A fork in a signal
    /// handler may return into the middle of an event.
    pub fn detach(&self) {
        for slot in self.all().filter(|slot| slot.mapped > 0) {
            let _ = map(slot.memory, slot.mapped * SLOT_BYTES, PRIVATE | libc::MAP_FIXED, -1, 0);
        }
    }

    /// The first slot of a mapping is taken, and the others are free.
    fn publish(&self, memory: *mut u8, mapped: usize) -> &'static Slot {
        let slot = Box::into_raw(Box::new(Slot {
            memory,
            mapped,
            taken: (mapped > 0).into(),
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
        unsafe { &*slot }
    }

    fn map_file(&self, bytes: usize) -> io::Result<*mut u8> {
        let (descriptor, offset) = self.file.grow(bytes)?;
        let offset = offset as libc::off_t;
        // A store to a page without a block behind it would raise SIGBUS on a full disk.
        // SAFETY: the descriptor is the live file's.
        match unsafe { libc::posix_fallocate(descriptor, offset, bytes as libc::off_t) } {
            0 => map(ptr::null_mut(), bytes, libc::MAP_SHARED, descriptor, offset),
            error => Err(io::Error::from_raw_os_error(error)),
        }
    }
}

const PRIVATE: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;

fn map(at: *mut u8, bytes: usize, flags: i32, file: i32, offset: i64) -> io::Result<*mut u8> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: either the kernel chooses the address, or slots are replaced by as much memory.
    match unsafe { libc::mmap(at.cast(), bytes, access, flags, file, offset) } {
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

    /// As `committed`. The events can be reached from it too, `COMMIT_TO_EVENTS` further on.
    pub fn commit_pointer(&self) -> *const AtomicU32 {
        self.memory.wrapping_add(LENGTH_OFFSET).cast()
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
