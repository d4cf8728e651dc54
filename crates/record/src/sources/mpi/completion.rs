//! Starting, completing, cancelling and freeing requests.

use std::mem::MaybeUninit;
use std::{ptr, slice};

use weft_format::{Event, MAX_ALTERNATIVES};
use weft_mpi::{Action, Handle, Library, Param, Status, index, out};

use super::call::{Call, SUCCESS, inlined};
use super::operation::Operation;
use super::requests::{self, Request, State};
use super::{channels, messages};
use crate::core::shielded;
use crate::core::write::thread::{self, Thread};

/// An active request as it was before the call, after which its handle may be someone else's.
type Pending = Option<(&'static Request, State)>;

/// With no more requests than this, a call needs no scratch space.
const FEW: usize = 16;

/// Room for the calls that take long arrays. It only grows, so they allocate only at first.
#[derive(Default)]
pub struct Scratch {
    pending: Vec<Pending>,
    handles: Vec<usize>,
    statuses: Vec<Status>,
}

impl Scratch {
    /// Takes the thread's, since a callback inside the call may complete requests too. It is too
    /// short if there is no memory. Also says whether the thread is alone in making requests.
    #[inline(never)]
    fn take(length: usize) -> (Self, bool) {
        fn filled<T: Clone + Default>(length: usize) -> Option<Vec<T>> {
            let mut list = Vec::new();
            list.try_reserve_exact(length).ok()?;
            list.resize(length, T::default());
            Some(list)
        }
        let take = |own: &mut Thread| {
            (std::mem::take(&mut own.sources.mpi.scratch), requests::is_only_maker(own))
        };
        let (mut scratch, is_alone): (Self, _) = thread::with(take).unwrap_or_default();
        if scratch.pending.len() < length {
            shielded(|| {
                scratch = Self {
                    pending: filled(length)?,
                    handles: filled(length)?,
                    statuses: filled(length)?,
                };
                Some(())
            });
        }
        (scratch, is_alone)
    }

    #[inline(never)]
    fn give_back(mut self) {
        thread::with(|thread| std::mem::swap(&mut thread.sources.mpi.scratch, &mut self));
    }
}

/// The requests of a call, as they were before it.
#[derive(Clone, Copy)]
enum Given<'a> {
    LookedUp(&'a [Pending]),
    /// A copy of the array, for a call that may complete only a few of many.
    Handles(&'a [usize]),
}

impl Given<'_> {
    #[inline(always)]
    fn len(self) -> usize {
        match self {
            Self::LookedUp(all) => all.len(),
            Self::Handles(all) => all.len(),
        }
    }

    #[inline(always)]
    fn get(self, library: &Library, index: usize) -> Pending {
        match self {
            Self::LookedUp(all) => *all.get(index)?,
            Self::Handles(all) => {
                // SAFETY: the copy has so many handles, each of at most a word.
                let handle = (index < all.len())
                    .then(|| unsafe { library.handle_at(all.as_ptr().addr(), index) });
                active(find(library, handle?))
            }
        }
    }
}

#[inline(always)]
fn length(call: &Call) -> usize {
    if call.has(Param::Length) { call.int(Param::Length).max(0) as usize } else { 1 }
}

#[inline(always)]
fn find(library: &Library, handle: Handle) -> Option<&'static Request> {
    if handle == library.abi.request_null { None } else { requests::find(handle) }
}

#[inline(always)]
fn request(call: &Call, index: usize) -> Option<&'static Request> {
    find(call.library, call.handle_at(Param::Requests, index)?)
}

#[inline(always)]
fn active(request: Option<&'static Request>) -> Pending {
    request.map(|request| (request, request.state())).filter(|(_, state)| state.is_active())
}

#[inline(always)]
fn pending(call: &Call, index: usize) -> Pending {
    active(request(call, index))
}

#[inline(always)]
fn polls(call: &Call) -> bool {
    call.has(Param::Flag) || call.function.action == Action::TestSome
}

/// Whether the call may return without all of its requests.
#[inline(always)]
fn takes_any(call: &Call) -> bool {
    polls(call) || call.has(Param::Index) || call.has(Param::Done)
}

/// How many of its requests the call names as awaited. Draining a long array one by one would
/// write its square, so a wait for any of those names none. A polling loop names some, once.
#[inline(always)]
fn named(call: &Call, requests: usize) -> usize {
    match takes_any(call) && requests > MAX_ALTERNATIVES {
        true if polls(call) => MAX_ALTERNATIVES,
        true => 0,
        false => requests,
    }
}

#[inline(always)]
pub fn complete(call: &mut Call) -> usize {
    let (mut few, mut statuses) =
        ([const { MaybeUninit::uninit() }; FEW], MaybeUninit::<[Status; FEW]>::uninit());
    if !call.has(Param::Length) {
        let mut status = MaybeUninit::<Status>::uninit();
        return complete_among(
            call,
            Given::LookedUp(&[pending(call, 0)]),
            status.as_mut_ptr() as usize,
        );
    }
    let (length, array) = (length(call), call.word(Param::Requests));
    let mut scratch = (length > FEW).then(|| Scratch::take(length));
    let (given, spare) = match &mut scratch {
        None => {
            few.iter_mut()
                .take(length)
                .enumerate()
                .for_each(inlined!(|(index, slot)| _ = slot.write(pending(call, index))));
            // SAFETY: so many have just been written.
            let few = unsafe { slice::from_raw_parts(few.as_ptr().cast(), length) };
            (Given::LookedUp(few), statuses.as_mut_ptr() as usize)
        }
        Some((own, _)) if own.pending.len() < length || array == 0 => {
            (Given::LookedUp(&[]), call.word(Param::Statuses))
        }
        Some((Scratch { handles, statuses, .. }, true)) if takes_any(call) => {
            let bytes = length * call.library.abi.handle_bytes as usize;
            // SAFETY: the program's array has so many handles, and the copy a word for each.
            unsafe {
                ptr::copy_nonoverlapping(array as *const u8, handles.as_mut_ptr().cast(), bytes)
            };
            (Given::Handles(&handles[..length]), out(&mut statuses[..]))
        }
        Some((Scratch { pending: all, statuses, .. }, _)) => {
            all.iter_mut()
                .take(length)
                .enumerate()
                .for_each(inlined!(|(index, slot)| *slot = pending(call, index)));
            (Given::LookedUp(&all[..length]), out(&mut statuses[..]))
        }
    };
    let result = complete_among(call, given, spare);
    if let Some((scratch, _)) = scratch {
        scratch.give_back();
    }
    result
}

/// `spare` is the address of room for the statuses.
#[inline(always)]
fn complete_among(call: &mut Call, requests: Given, spare: usize) -> usize {
    let statuses = call.keep_statuses_at(Param::Statuses, spare);
    let call = &*call;
    let all =
        || (0..requests.len()).filter_map(inlined!(|index| requests.get(call.library, index)));
    let describe = inlined!(|thread: &mut Thread| {
        for (request, _) in all().take(named(call, requests.len())) {
            thread.put(Event::Await { request: request.id });
            if call.has(Param::Length) {
                thread.reserve();
            }
        }
    });
    if !polls(call) {
        return call.run(
            describe,
            inlined!(|thread, code| record(call, requests, statuses, thread, code)),
        );
    }
    let subject = all().next().map_or(u64::MAX, |(request, _)| request.id.0.into());
    let found = inlined!(|| {
        (0..finished(call, requests.len()))
            .any(inlined!(|nth| nth_finished(call, requests, nth).is_some()))
    });
    call.poll(
        subject,
        describe,
        found,
        inlined!(|thread, code| { record(call, requests, statuses, thread, code) }),
    )
}

/// How many statuses the call has filled.
#[inline(always)]
fn finished(call: &Call, requests: usize) -> usize {
    if call.has(Param::Flag) && !call.flag() {
        0
    } else if call.has(Param::Done) {
        (call.element::<i32>(Param::Done, 0).unwrap_or(0).max(0) as usize).min(requests)
    } else if call.has(Param::Index) {
        1
    } else {
        requests
    }
}

/// The request that the `nth` status is for, and its place in the array.
#[inline(always)]
fn nth_finished(
    call: &Call,
    requests: Given,
    nth: usize,
) -> Option<(usize, &'static Request, State)> {
    let param = if call.has(Param::Indices) { Param::Indices } else { Param::Index };
    let index =
        if call.has(param) { usize::try_from(call.element::<i32>(param, nth)?).ok()? } else { nth };
    requests.get(call.library, index).map(|(request, state)| (index, request, state))
}

#[inline(always)]
fn record(call: &Call, requests: Given, statuses: usize, thread: &mut Thread, code: i32) {
    let library = call.library;
    for nth in 0..finished(call, requests.len()) {
        let Some((index, request, state)) = nth_finished(call, requests, nth) else { continue };
        let status = statuses + nth * library.abi.status_bytes as usize;
        if code == SUCCESS && state.is_ordinary() {
            write_completion(library, thread, request, state, status);
        } else {
            let gone = call.handle_at(Param::Requests, index) == Some(library.abi.request_null);
            record_unusual(library, thread, (request, state), status, (code, gone));
        }
        if call.has(Param::Length) {
            thread.reserve();
        }
    }
}

#[inline(always)]
fn write_completion(
    library: &Library,
    thread: &mut Thread,
    request: &Request,
    state: State,
    status: usize,
) {
    match state.receive_comm() {
        Some(comm) => {
            let (key, bytes) = messages::found(library, comm, status);
            let channel = channels::receiving(thread, key);
            thread.put(Event::Arrived { request: request.id, channel, bytes });
        }
        None => thread.put(Event::Complete { request: request.id }),
    }
}

/// Persistent and cancelled requests, and errors. `gone` says that MPI has freed the request.
#[inline(never)]
fn record_unusual(
    library: &Library,
    thread: &mut Thread,
    (request, state): (&Request, State),
    status: usize,
    (mut code, gone): (i32, bool),
) {
    if code != SUCCESS {
        if status != 0 && messages::error_class(library, code) == library.abi.err_in_status {
            // SAFETY: with this class, every status has its own code.
            code = unsafe { ((status + library.abi.error_offset as usize) as *const i32).read() };
        } else if !gone && !messages::is_truncation(library, code) {
            return;
        }
        if code != SUCCESS && messages::error_class(library, code) == library.abi.err_pending {
            return;
        }
    }
    if (code != SUCCESS && !messages::is_truncation(library, code))
        || (state.is_cancelling() && was_cancelled(library, status))
    {
        thread.put(Event::Cancelled { request: request.id });
    } else if let Some(Operation::Receive { key, capacity: Some(bytes) }) =
        request.posted_receive(state)
    {
        let channel = channels::receiving(thread, key);
        thread.put(Event::Arrived { request: request.id, channel, bytes });
    } else {
        write_completion(library, thread, request, state, status);
    }
    if state.is_persistent() {
        request.deactivate();
    }
}

#[inline(always)]
pub fn start(call: &Call) -> usize {
    let start_all = inlined!(|thread: &mut Thread| {
        for request in (0..length(call)).filter_map(inlined!(|index| request(call, index))) {
            request.start(thread);
            thread.reserve();
        }
    });
    call.run(
        start_all,
        inlined!(|thread, code| {
            let failed = (0..length(call))
                .filter(|_| code != SUCCESS)
                .filter_map(inlined!(|index| pending(call, index)));
            for (request, _) in failed.filter(|(_, state)| state.is_persistent()) {
                request.deactivate();
                thread.put(Event::Cancelled { request: request.id });
                thread.reserve();
            }
        }),
    )
}

/// A call that completes nothing is folded whatever it finds: a loop may ask again and again.
pub fn peek(call: &mut Call) -> usize {
    let mut spare = [Status::default()];
    call.keep_statuses(Param::Statuses, &mut spare);
    let result = call.poll(0, |_| {}, || false, |thread, code| thread.put(Event::Failed { code }));
    if call.has(Param::Asked) && result as i32 == SUCCESS && call.flag() {
        note_cancellation(call);
    }
    result
}

/// A request that is freed next has no other status. The recorder cannot ask for one itself: that
/// drives MPI's progress, and so changes the program's course.
fn note_cancellation(call: &Call) -> Option<()> {
    let (library, status) = (call.library, call.word(Param::Statuses));
    let request = requests::find(call.handle(Param::Asked))?;
    (request.state().is_cancelling() && was_cancelled(library, status))
        .then(|| request.mark_cancelled())
}

/// `status` is one that a call has just filled.
fn was_cancelled(library: &Library, status: usize) -> bool {
    // SAFETY: see above.
    unsafe { library.ask(index::MPI_Test_cancelled, status) }.is_some_and(|flag| flag != 0)
}

pub fn cancel(call: &Call) -> usize {
    if let Some((request, _)) = pending(call, 0) {
        request.mark_cancelling();
    }
    call.start([None; 2])
}

pub fn free(call: &Call) -> usize {
    let pending = pending(call, 0);
    call.start_and([None; 2], |thread| match pending {
        Some((request, state)) if state.is_taken_as_cancelled() => {
            thread.put(Event::Cancelled { request: request.id });
        }
        Some((request, _)) => thread.put(Event::Abandoned { request: request.id }),
        None => {}
    })
}
