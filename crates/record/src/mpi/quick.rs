//! Plain sends, receives and waits by the quick path. It writes what `messages` and `completion`
//! would, and leaves to them whatever needs a lookup, a declaration or an error.

use weft_format::{CommId, Event};
use weft_mpi::{Action, Family, Function, Library, Param, Status};

use super::call::{Call, LeaveOnUnwind, SUCCESS};
use super::channels::{self, Key};
use super::operation::Operation;
use super::requests::{self, Request, State};
use super::{comms, completion, datatypes, messages};
use crate::core::quick::{self, usual};
use crate::core::thread::{self, Thread};

#[inline(always)]
pub const fn covers(function: &Function) -> bool {
    match function.action {
        Action::Message => {
            function.place(Param::Dest).is_none() || function.place(Param::Source).is_none()
        }
        Action::Complete => {
            function.place(Param::Length).is_none() && function.place(Param::Flag).is_none()
        }
        _ => false,
    }
}

/// `None` if the call has not been made.
#[inline(always)]
pub fn attempt(call: Call) -> Option<usize> {
    if call.function.action == Action::Message { message(call) } else { wait(call) }
}

/// Makes the call, whose region is open.
#[inline(always)]
fn invoke(call: &Call) -> usize {
    let guard = LeaveOnUnwind;
    let result = call.invoke();
    std::mem::forget(guard);
    result
}

#[inline(always)]
fn message(mut call: Call) -> Option<usize> {
    let (library, comm) = (call.library, comms::known_id(call.handle(Param::Comm))?);
    let receive = if call.has(Param::Dest) {
        usual(call.int(Param::Dest) >= 0)?;
        let key = Key::new(comm, call.int(Param::Dest), call.int(Param::Tag));
        let bytes =
            call.count(Param::Count).wrapping_mul(datatypes::known_size(call.handle(Param::Type))?);
        let send = |t: &mut Thread| {
            Some(Some(Event::Send { channel: channels::declared(t, key, 1, 0)?, bytes }))
        };
        quick::with(
            #[inline(always)]
            |quick| quick.enter(call.region, send),
        )?;
        None
    } else {
        let key = messages::pattern(&call, comm)?;
        let post = |t: &mut Thread| {
            Some(Some(Event::Receive { channel: channels::declared(t, key, 0, 0)? }))
        };
        quick::with(
            #[inline(always)]
            |quick| quick.enter(call.region, post),
        )?;
        Some(Operation::Receive { key, capacity: None })
    };
    let mut spare = [Status::default()];
    let status = call.keep_statuses(Param::Status, &mut spare);
    let result = invoke(&call);

    let receive_comm = receive.map(|_| comm);
    if call.has(Param::Request) {
        let handle =
            usual(result as i32 == SUCCESS).and_then(|()| call.handle_at(Param::Request, 0));
        let begun = handle.and_then(requests::find).and_then(
            #[inline(always)]
            |request| {
                let state = State::of(&[None, receive]);
                quick::with(
                    #[inline(always)]
                    |quick| quick.leave(|_| Some(Some(request.activate(state)))),
                )
            },
        );
        begun.unwrap_or_else(|| begin_slowly(handle, receive_comm, result as i32));
    } else {
        let received = |thread: &mut Thread| match receive_comm {
            Some(comm) => arrival(library, thread, comm, status)
                .map(|(channel, bytes)| Some(Event::Received { channel, bytes })),
            None => Some(None),
        };
        let ended = usual(result as i32 == SUCCESS).and_then(
            #[inline(always)]
            |()| {
                quick::with(
                    #[inline(always)]
                    |quick| quick.leave(received),
                )
            },
        );
        ended.unwrap_or_else(|| conclude_slowly(library, receive_comm, status, result as i32));
    }
    Some(result)
}

#[inline(always)]
fn arrival(
    library: &Library,
    thread: &mut Thread,
    comm: CommId,
    status: usize,
) -> Option<(weft_format::ChannelId, u64)> {
    // The size in a standard status can only be had by a call.
    usual(library.abi.family != Family::Standard)?;
    let (key, bytes) = messages::found(library, comm, status);
    Some((channels::declared(thread, key, 0, 1)?, bytes))
}

#[inline(always)]
fn wait(mut call: Call) -> Option<usize> {
    let (library, (request, state)) = (call.library, completion::pending(&call, 0)?);
    usual(state.is_ordinary())?;
    quick::with(
        #[inline(always)]
        |quick| quick.enter(call.region, |_| Some(Some(Event::Await { request: request.id }))),
    )?;
    let mut spare = [Status::default()];
    let status = call.keep_statuses(Param::Statuses, &mut spare);
    let result = invoke(&call);

    let ended = usual(result as i32 == SUCCESS).and_then(
        #[inline(always)]
        |()| match state.receive_comm() {
            Some(comm) => quick::with(
                #[inline(always)]
                |quick| {
                    quick.leave(
                        #[inline(always)]
                        |thread| {
                            let (channel, bytes) = arrival(library, thread, comm, status)?;
                            Some(Some(Event::Arrived { request: request.id, channel, bytes }))
                        },
                    )
                },
            ),
            None => quick::with(
                #[inline(always)]
                |quick| quick.leave(|_| Some(Some(Event::Complete { request: request.id }))),
            ),
        },
    );
    ended.unwrap_or_else(|| {
        let gone = call.handle_at(Param::Requests, 0) == Some(library.abi.request_null);
        complete_slowly(library, (request, state), status, (result as i32, gone));
    });
    Some(result)
}

#[inline(always)]
fn leave_after(write: impl FnOnce(&mut Thread)) {
    thread::with(|thread| {
        write(thread);
        thread.leave();
    });
}

#[cold]
#[inline(never)]
fn begin_slowly(handle: Option<usize>, receive_comm: Option<CommId>, code: i32) {
    let receive =
        receive_comm.map(|comm| Operation::Receive { key: Key::new(comm, 0, 0), capacity: None });
    leave_after(|thread| match handle {
        Some(handle) => requests::begin(thread, handle, &[None, receive]),
        None => thread.put(Event::Failed { code }),
    });
}

#[cold]
#[inline(never)]
fn conclude_slowly(library: &Library, receive_comm: Option<CommId>, status: usize, code: i32) {
    leave_after(|thread| messages::conclude(library, thread, receive_comm, status, code));
}

#[cold]
#[inline(never)]
fn complete_slowly(
    library: &Library,
    pending: (&Request, State),
    status: usize,
    outcome: (i32, bool),
) {
    leave_after(|thread| completion::record_unusual(library, thread, pending, status, outcome));
}
