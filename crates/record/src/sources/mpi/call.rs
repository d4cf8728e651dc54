//! One MPI call in progress: its arguments by meaning, and the ways to make and record it.

use std::ffi::CStr;

use weft_format::{Event, RegionId};
use weft_mpi::{Arguments, Function, Handle, Library, Param, Status, invoke, out};

use super::operation::Operations;
use super::{datatypes, requests};
use crate::core::clock;
use crate::core::write::thread::{self, Thread};

/// Has a closure compiled into its caller. In a quick handler, all that sees the `Call` must be, or
/// its function's row is no longer known at compile time.
macro_rules! inlined {
    ($closure:expr) => {{
        #[inline(always)]
        $closure
    }};
}

pub(super) use inlined;

pub const SUCCESS: i32 = 0;

pub struct Call<'a> {
    pub library: &'static Library,
    pub function: &'static Function,
    pub region: RegionId,
    target: usize,
    /// Apart from the rest, so that the compiler can first resolve the table and then the indices.
    arguments: &'a mut Arguments,
}

/// Leaves the call's region if an error handler throws, or the thread is cancelled.
struct LeaveOnUnwind;

impl Drop for LeaveOnUnwind {
    #[inline(never)]
    fn drop(&mut self) {
        thread::with(Thread::leave);
    }
}

/// Makes a call inside its region. `before` writes what a hung call must already have said, and
/// `after` gets the call's return code.
#[inline(always)]
pub fn timed(
    region: RegionId,
    before: impl FnOnce(&mut Thread),
    call: impl FnOnce() -> usize,
    after: impl FnOnce(&mut Thread, i32),
) -> usize {
    let entered = thread::with(inlined!(|thread| {
        thread.enter(region);
        before(thread);
        LeaveOnUnwind
    }));
    let result = call();
    let Some(guard) = entered else { return result };
    std::mem::forget(guard);
    leave_after(result, after)
}

/// Ends a call's region. `write` gets its return code. Returns its result.
#[inline(always)]
fn leave_after(result: usize, write: impl FnOnce(&mut Thread, i32)) -> usize {
    thread::with(inlined!(|thread| {
        write(thread, result as i32);
        thread.leave();
    }));
    result
}

impl<'a> Call<'a> {
    /// # Safety
    /// `arguments` are the program's, to the library's function at `target`. The
    /// methods read through them only what MPI itself reads or has just written.
    #[inline(always)]
    pub unsafe fn new(
        library: &'static Library,
        target: usize,
        function: &'static Function,
        arguments: &'a mut Arguments,
        region: RegionId,
    ) -> Self {
        Self { library, function, region, target, arguments }
    }

    #[inline(always)]
    pub fn has(&self, param: Param) -> bool {
        self.function.place(param).is_some()
    }

    /// 0 if the function has no such parameter.
    #[inline(always)]
    pub fn word(&self, param: Param) -> usize {
        self.function.place(param).map_or(0, |place| self.argument(place))
    }

    #[inline(always)]
    pub fn argument(&self, place: usize) -> usize {
        self.arguments.get(place).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn int(&self, param: Param) -> i32 {
        self.word(param) as i32
    }

    #[inline(always)]
    pub fn handle(&self, param: Param) -> Handle {
        match param {
            Param::File => self.word(param),
            _ => self.word(param) & self.library.abi.handle_mask,
        }
    }

    #[inline(always)]
    pub fn count(&self, param: Param) -> u64 {
        let count =
            if self.function.large { self.word(param) as i64 } else { self.int(param).into() };
        count.max(0) as u64
    }

    #[inline(always)]
    pub fn bytes(&self, count: Param, datatype: Param) -> u64 {
        datatypes::bytes(self.library, self.count(count), self.handle(datatype))
    }

    /// An element of the array that a parameter points to; `None` for a null pointer.
    #[inline(always)]
    pub fn element<T: Copy>(&self, param: Param, index: usize) -> Option<T> {
        let array = self.word(param) as *const T;
        // SAFETY: see `new`.
        (!array.is_null()).then(|| unsafe { array.add(index).read() })
    }

    #[inline(always)]
    pub fn handle_at(&self, param: Param, index: usize) -> Option<Handle> {
        match (param, self.word(param)) {
            (_, 0) => None,
            (Param::Newfile | Param::Oldfile, _) => self.element(param, index),
            // SAFETY: see `new`.
            (_, array) => Some(unsafe { self.library.handle_at(array, index) }),
        }
    }

    /// Whether the call has said that it found something.
    #[inline(always)]
    pub fn flag(&self) -> bool {
        self.element::<i32>(Param::Flag, 0).is_some_and(|flag| flag != 0)
    }

    pub fn text(&self, param: Param) -> Option<&[u8]> {
        let text = self.word(param) as *const std::ffi::c_char;
        // SAFETY: see `new`.
        (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
    }

    /// Has the statuses go to `spare` if the program ignores them, and says where they will be.
    /// `spare` must have room for them, and outlive the call.
    #[inline(always)]
    pub fn keep_statuses(&mut self, param: Param, spare: &mut [Status]) -> usize {
        self.keep_statuses_at(param, out(spare))
    }

    #[inline(always)]
    pub fn keep_statuses_at(&mut self, param: Param, spare: usize) -> usize {
        let ignored = self.word(param) == self.library.abi.status_ignore as usize;
        if let Some(argument) = self.function.place(param).and_then(|at| self.arguments.get_mut(at))
            && ignored
        {
            *argument = spare;
        }
        self.word(param)
    }

    #[inline(always)]
    pub fn invoke(&self) -> usize {
        // SAFETY: see `new`.
        unsafe { invoke(self.target, self.function.arity.into(), self.arguments) }
    }

    #[inline(always)]
    pub fn run(
        &self,
        before: impl FnOnce(&mut Thread),
        after: impl FnOnce(&mut Thread, i32),
    ) -> usize {
        timed(self.region, before, inlined!(|| self.invoke()), after)
    }

    /// Makes a call that starts these operations, or keeps them in a persistent request.
    #[inline(always)]
    pub fn start(&self, operations: Operations) -> usize {
        self.start_and(operations, |_| {})
    }

    /// As `start`; `then` follows if the call succeeds.
    #[inline(always)]
    pub fn start_and(&self, operations: Operations, then: impl FnOnce(&mut Thread)) -> usize {
        let persistent = self.has(Param::Persistent);
        self.run(
            inlined!(|thread| {
                if !persistent {
                    super::operation::write(&operations, thread);
                }
            }),
            inlined!(|thread, code| {
                if code != SUCCESS {
                    return thread.put(Event::Failed { code });
                }
                if let Some(handle) = self.handle_at(Param::Persistent, 0) {
                    requests::keep(handle, operations);
                } else if let Some(handle) = self.handle_at(Param::Request, 0) {
                    requests::begin(thread, handle, &operations);
                }
                then(thread);
            }),
        )
    }

    /// Makes a call that may find nothing, and is then folded into its polling loop. `describe`
    /// writes what it looks for, and `record` what it found.
    #[inline(always)]
    pub fn poll(
        &self,
        subject: u64,
        describe: impl FnOnce(&mut Thread),
        found: impl FnOnce() -> bool,
        record: impl FnOnce(&mut Thread, i32),
    ) -> usize {
        let start = clock::now();
        let result = self.invoke();
        let found = result as i32 != SUCCESS || found();
        thread::with(inlined!(|thread| {
            if found {
                thread.enter_at(start, self.region);
                record(thread, result as i32);
                thread.leave();
            } else {
                thread.poll(self.region, subject, (start, clock::now()), describe);
            }
        }));
        result
    }
}
