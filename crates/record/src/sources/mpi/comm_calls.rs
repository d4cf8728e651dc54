//! The calls that make, name and free communicators, windows and files.

use weft_format::definition::CommName;
use weft_format::{CollectiveOp, CommId, CommKind, CommOrigin, MAX_NAME};
use weft_mpi::{Action, Handle, Param, index};

use super::call::{Call, SUCCESS};
use super::comms::{self, Comm, Origin};
use super::operation::{self, Operation};
use super::variables;
use crate::core::shielded_in_place;
use crate::core::write::definitions;

pub fn create(call: &Call) -> usize {
    let parent = call
        .has(Param::Comm)
        .then(|| comms::find(call.library, call.handle(Param::Comm)))
        .flatten();
    let place = parent.map(|parent| (parent.id(), parent.next_ordinal()));
    let setup = place.map(|(comm, ordinal)| comms::rootless(CollectiveOp::Setup, comm, ordinal));
    call.start_and([setup.map(Operation::Other), None], |thread| {
        let made = shielded_in_place(|| define_result(call, place)).flatten();
        // Without a parent, the members' first meeting is on what they made.
        if let Some(made) = made.filter(|_| parent.is_none()) {
            operation::write(
                &[Some(Operation::Other(made.next_collective(CollectiveOp::Setup))), None],
                thread,
            );
        }
    })
}

/// `place` is the parent, and the number there of the collective that this call is.
fn define_result(call: &Call, place: Option<(CommId, u64)>) -> Option<&'static Comm> {
    let library = call.library;
    let results = [
        (Param::New, CommKind::Communicator),
        (Param::Newwin, CommKind::Window),
        (Param::Newfile, CommKind::File),
    ];
    let (new, kind) =
        results.into_iter().find_map(|(param, kind)| Some((call.handle_at(param, 0)?, kind)))?;
    if new == library.abi.comm_null {
        return None;
    }
    let derived = Origin::new(CommOrigin::Derived, place);
    let (like, origin) = match call.function.action {
        // The parent answers for it, since the result of `MPI_Comm_idup` may not be used yet.
        Action::CopyComm => (call.handle(Param::Comm), derived),
        Action::DeriveComm => (new, Origin { key: part(call, new).unwrap_or(0), ..derived }),
        Action::LinkComm => (new, Origin::new(CommOrigin::Link, place)),
        _ => {
            let number = call.int(Param::Tag).to_le_bytes();
            (new, comms::by_members(library, new, call.text(Param::Name).unwrap_or(&number), place))
        }
    };
    let comm = comms::register(library, new, like, kind, origin)?;
    if kind == CommKind::File {
        name(comm.id(), call.text(Param::Name)?);
    } else if !call.has(Param::Request) {
        variables::bind(new, kind, comm.id());
    }
    Some(comm)
}

/// Tells apart the communicators that one call makes: by colour, or by who is first in each.
fn part(call: &Call, new: Handle) -> Option<u64> {
    if call.has(Param::Color) {
        return Some(call.int(Param::Color) as u64);
    }
    let (library, parent) = (call.library, call.handle(Param::Comm));
    (comms::known(parent)?.shape().remote_size == 0).then_some(())?;
    // SAFETY: the call has just succeeded with both communicators.
    let first = unsafe {
        library.with_group(index::MPI_Comm_group, parent, |whole| {
            library.with_group(index::MPI_Comm_group, new, |part| library.translate(part, 1, whole))
        })
    };
    Some((*first?.first()?)? as u64)
}

pub fn name(comm: CommId, name: &[u8]) {
    definitions::define(CommName { comm, name: name[..name.len().min(MAX_NAME)].into() });
}

pub fn set_name(call: &Call) -> usize {
    call.start_and([None; 2], |_| {
        let comm = match call.has(Param::Win) {
            true => comms::known(call.handle(Param::Win)),
            false => comms::find(call.library, call.handle(Param::Comm)),
        };
        if let (Some(comm), Some(text)) = (comm, call.text(Param::Name)) {
            shielded_in_place(|| name(comm.id(), text));
        }
    })
}

/// The communicator, window or file that a call is about to free.
fn let_go(call: &Call) -> Option<(&'static Comm, CommId)> {
    let handle = [Param::Old, Param::Oldwin, Param::Oldfile]
        .into_iter()
        .find_map(|param| call.handle_at(param, 0));
    let comm = handle.and_then(comms::known)?;
    variables::unbind(comm.id());
    Some((comm, comm.id()))
}

/// A callback of the program's that ends in this call makes it seem to be MPI's own.
pub fn free_unrecorded(call: &Call) -> usize {
    let (known, result) = (let_go(call), call.invoke());
    known.filter(|_| result as i32 == SUCCESS).inspect(|(comm, id)| comm.forget(*id));
    result
}

pub fn free(call: &Call) -> usize {
    let Some((comm, id)) = let_go(call) else { return call.start([None; 2]) };
    // Freeing a communicator waits for nobody, unlike freeing a window or closing a file.
    let meeting = (!call.has(Param::Old))
        .then(|| Operation::Other(comm.next_collective(CollectiveOp::Setup)));
    call.start_and([meeting, None], |_| comm.forget(id))
}
