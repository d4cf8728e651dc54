//! The commonest events, by a path that makes no call and so needs no stack frame. Whatever is not
//! ready for it returns `None` with nothing changed, and the caller goes by `thread::with` instead.

use std::hint::cold_path;

use weft_format::{Event, RegionId};

use super::arch::{self, READY_WORD, ThreadWords};
use super::stream::Room;
use super::thread::{RUNTIME, Thread};

/// A thread's writer with room for one more region event.
pub struct Quick<'a> {
    pub thread: &'a mut Thread,
    room: Room,
}

#[inline(always)]
pub fn with(write: impl FnOnce(Quick) -> Option<()>) -> Option<()> {
    let words = ThreadWords::get();
    let pointer = words.load::<READY_WORD>();
    usual(pointer != 0)?;
    words.clear::<READY_WORD>();
    // SAFETY: the writer is this thread's, and the cleared word keeps signal handlers from it.
    let thread = unsafe { &mut *(pointer as *mut Thread) };
    let done = match thread.stream.room() {
        Some(room) => write(Quick { thread, room }),
        None => usual(false),
    };
    words.store::<READY_WORD>(pointer);
    done
}

/// Tells the compiler which way to lay the code out.
#[inline(always)]
pub fn usual(condition: bool) -> Option<()> {
    if !condition {
        cold_path();
        return None;
    }
    Some(())
}

impl Quick<'_> {
    /// Opens one of the program's own regions.
    #[inline(always)]
    pub fn enter_user(self, region: RegionId) -> Option<()> {
        self.push(0, |_| Some((region, None)))
    }

    /// Opens a runtime's region. `describe` gives it, and an untimed event to follow. It runs only
    /// once nothing else can fail, and must write nothing itself.
    #[inline(always)]
    pub fn enter(
        self,
        describe: impl FnOnce(&mut Thread) -> Option<(RegionId, Option<Event>)>,
    ) -> Option<()> {
        self.push(RUNTIME, describe)
    }

    #[inline(always)]
    fn push(
        self,
        owner: u32,
        describe: impl FnOnce(&mut Thread) -> Option<(RegionId, Option<Event>)>,
    ) -> Option<()> {
        let (thread, room) = (self.thread, self.room);
        let depth = thread.depth;
        usual(depth < if owner == RUNTIME { thread.quick_depth } else { thread.quick_user_depth })?;
        let (region, then) = describe(thread)?;
        // SAFETY: both limits are at most the stack's size.
        unsafe { *thread.stack.get_unchecked_mut(depth) = region.0 | owner };
        thread.depth = depth + 1;
        thread.stream.put_in::<false>(room, arch::counter(), [Some(Event::Enter { region }), then]);
        Some(())
    }

    /// Closes one of the program's own regions, if it is the innermost.
    #[inline(always)]
    pub fn leave_user(self, region: RegionId) -> Option<()> {
        self.pop::<false>(|entry| entry == region.0, |_| Some(None))
    }

    /// Closes a runtime's region. `first` gives an untimed event to come before, as in `enter`.
    #[inline(always)]
    pub fn leave(self, first: impl FnOnce(&mut Thread) -> Option<Option<Event>>) -> Option<()> {
        self.pop::<true>(|entry| entry & RUNTIME != 0, first)
    }

    #[inline(always)]
    fn pop<const RUNTIMES: bool>(
        self,
        is_ours: impl FnOnce(u32) -> bool,
        first: impl FnOnce(&mut Thread) -> Option<Option<Event>>,
    ) -> Option<()> {
        let (thread, room) = (self.thread, self.room);
        let top = thread.depth.wrapping_sub(1);
        usual(top < if RUNTIMES { thread.quick_depth } else { thread.quick_user_depth })?;
        // SAFETY: both limits are at most the stack's size.
        usual(is_ours(unsafe { *thread.stack.get_unchecked(top) }))?;
        let first = first(thread)?;
        thread.depth = top;
        thread.stream.put_in::<RUNTIMES>(room, arch::counter(), [first, Some(Event::Leave)]);
        Some(())
    }
}
