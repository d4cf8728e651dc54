//! Locks, and critical, ordered and atomic sections.
//!
//! The id of one of the program's locks is its address. Sections get small numbers that no aligned
//! address has, which take one byte of an event where an address takes seven.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use weft_format::Event;

use super::frames;
use crate::core::safe::table::Table;
use crate::core::write::sites::Construct;
use crate::core::write::thread::Thread;
use crate::core::{clock, shielded};

/// Whether the lock routines are wrapped, so that the runtime's own reports of them are not
/// needed. Only a wrapper can tell a failed test from a wait under LLVM 14.
pub static ROUTINES_ARE_WRAPPED: AtomicBool = AtomicBool::new(false);

/// GCC's runtime has one lock for each of these, and shows neither.
pub const UNNAMED_CRITICAL: u64 = 2;
pub const ATOMIC_LOCK: u64 = 6;
const ID_STEP: u64 = 4;

static SECTION_IDS: Table<u64, { 1 << 10 }> = Table::new();

/// The id of the section whose lock the runtime keeps at `address`. A process has few of those.
#[inline(always)]
pub fn section_id(address: u64) -> u64 {
    #[cold]
    #[inline(never)]
    extern "C" fn assign(address: u64) -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(ATOMIC_LOCK + ID_STEP);
        let id = NEXT.fetch_add(ID_STEP, Ordering::Relaxed);
        shielded(|| *SECTION_IDS.insert(address, id)).unwrap_or(address)
    }
    SECTION_IDS.get(address).copied().unwrap_or_else(|| assign(address))
}

/// The id of a team's ordered sections under GCC's runtime. A team is in one ordered loop at a
/// time, unless `nowait` lets two overlap.
pub fn ordered_id(team: u64) -> u64 {
    2 * team + 1
}

/// Begins a wait, which `frames::close_block` ends. It is on record even if it never does.
#[inline(always)]
pub fn ask(thread: &mut Thread, construct: &'static Construct, site: usize, lock: u64) {
    frames::open_block(thread, construct, site);
    thread.put(Event::Acquire { lock });
}

/// Records a wait that began at `asked_at` and has just ended.
#[inline(always)]
pub fn got(
    thread: &mut Thread,
    construct: &'static Construct,
    site: usize,
    lock: u64,
    asked_at: u64,
) {
    thread.enter_at(asked_at, construct.at(site));
    thread.put(Event::Acquire { lock });
    thread.leave_at(clock::now());
}
