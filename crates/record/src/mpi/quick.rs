//! Plain sends, receives and waits by the quick path. It writes what `messages` and `completion`
//! would, and leaves to them whatever needs a lookup, a declaration or an error.

use weft_format::{CommId, Event, RegionId};
use weft_mpi::{Action, Family, Library, Param, Status};

use super::call::{Call, LeaveOnUnwind, SUCCESS};
use super::channels::{self, Key};
use super::memo::{self, Memo, Signature};
use super::operation::Operation;
use super::requests::{self, Request, State};
use super::{comms, completion, datatypes, messages};
use crate::core::quick::{self, usual};
use crate::core::thread::{self, Thread};

/// `None` if the call has not been made. With `LEARN`, its region is known, and what is looked up
/// for a message is remembered for `site`; without, a message's region comes from that memo.
#[inline(always)]
pub fn attempt<const LEARN: bool>(call: Call, site: u64) -> Option<usize> {
    if call.function.action == Action::Message { message::<LEARN>(call, site) } else { wait(call) }
}

/// Makes the call, whose region is open.
#[inline(always)]
fn invoke(call: &Call) -> usize {
    let guard = LeaveOnUnwind;
    let result = call.invoke();
    std::mem::forget(guard);
    result
}

/// Looks up what a signature stands for, and keeps a memo of it.
#[cold]
#[inline(never)]
extern "C" fn learn(
    thread: &mut Thread,
    library: &Library,
    signature: &Signature,
    region: RegionId,
    sends: bool,
) {
    let mut learn = || {
        let stamp = memo::stamp(thread.stream.generation());
        let comm = comms::known_id(signature.comm)?;
        let key = messages::key(library, comm, signature.peer, signature.tag, sends)?;
        let element_bytes = if sends { datatypes::known_size(signature.datatype)? } else { 0 };
        let memo =
            Memo { signature: *signature, stamp, region, comm, element_bytes, ..Memo::default() };
        channels::remember(thread, key, memo)
    };
    learn();
}

#[inline(always)]
fn message<const LEARN: bool>(mut call: Call, site: u64) -> Option<usize> {
    let (library, sends) = (call.library, call.has(Param::Dest));
    let (peer, tag) = if sends { (Param::Dest, Param::Tag) } else { (Param::Source, Param::Rtag) };
    let signature = Signature {
        site,
        comm: call.handle(Param::Comm),
        peer: call.int(peer),
        tag: call.int(tag),
        datatype: call.handle(Param::Type),
    };
    let mut comm = CommId::default();
    quick::with(
        #[inline(always)]
        |quick| {
            quick.enter(
                #[inline(always)]
                |thread| {
                    let memo = match channels::recall(thread, signature, sends.into()) {
                        Some(memo) => memo,
                        None if LEARN => {
                            learn(thread, library, &{ signature }, call.region, sends);
                            channels::recall(thread, signature, sends.into())?
                        }
                        None => return None,
                    };
                    let (channel, bytes) =
                        (memo.channel, call.count(Param::Count).wrapping_mul(memo.element_bytes));
                    comm = memo.comm;
                    Some((
                        memo.region,
                        Some(if sends {
                            Event::Send { channel, bytes }
                        } else {
                            Event::Receive { channel }
                        }),
                    ))
                },
            )
        },
    )?;
    let mut spare = [Status::default()];
    let status = call.keep_statuses(Param::Status, &mut spare);
    let result = invoke(&call);

    let receive_comm = (!sends).then_some(comm);
    if call.has(Param::Request) {
        let handle =
            usual(result as i32 == SUCCESS).and_then(|()| call.handle_at(Param::Request, 0));
        let begun = handle.and_then(requests::find).and_then(
            #[inline(always)]
            |request| {
                let state = State::active(receive_comm);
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
        |quick| quick.enter(|_| Some((call.region, Some(Event::Await { request: request.id })))),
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
