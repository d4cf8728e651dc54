//! NCCL's communicators and collectives. A collective is matched where it runs: in its kernel.
//!
//! Its call only queues it, and a group of calls may share one kernel. So the collectives of a
//! communicator are numbered as their kernels are launched, which all ranks do alike.

use std::collections::BTreeMap;
use std::ffi::c_int;

use weft_format::definition::{Comm, CommName, Rank};
use weft_format::event::NO_ROOT;
use weft_format::{CollectiveOp, CommId, CommOrigin, Event, Role};

use super::callbacks;
use super::streams::{STREAMS, Stream};
use crate::core::arch::{FloatRegisterArg, entry_stub};
use crate::core::loader::{Action, Hook, HookSet, Library, ThunkArg};
use crate::core::safe::table::stable_hash;
use crate::core::write::definitions;
use crate::core::write::sites::Construct;
use crate::core::{clock, settings, shielded, shielded_in_place};
use crate::sources::calls::Origin;
use crate::sources::devices::call;
use crate::sources::{mpi, torch};

/// Apart from any of MPI's.
const FIRST_ID: u32 = 1 << 31;
/// A communicator that does not block gives this for success.
const IN_PROGRESS: c_int = 7;

/// `ncclUniqueId`, which is passed by value.
#[repr(C)]
#[derive(Clone, Copy)]
struct UniqueId([u8; 128]);

/// A call with the places of its count, type and communicator. Its stream follows that.
struct Collective(Construct, Option<CollectiveOp>, [usize; 3]);

const fn collective(
    name: &'static str,
    op: Option<CollectiveOp>,
    places: [usize; 3],
) -> Collective {
    Collective(call(name, Role::Launch), op, places)
}

/// Data flows round a ring or a tree, so any member may be awaited, whatever the root.
static COLLECTIVES: [Collective; 9] = [
    collective("ncclAllReduce", Some(CollectiveOp::Allreduce), [2, 3, 5]),
    collective("ncclReduceScatter", Some(CollectiveOp::ReduceScatter), [2, 3, 5]),
    collective("ncclBroadcast", Some(CollectiveOp::Setup), [2, 3, 5]),
    collective("ncclAllGather", Some(CollectiveOp::Allgather), [2, 3, 4]),
    collective("ncclAlltoAll", Some(CollectiveOp::Alltoall), [2, 3, 4]),
    collective("ncclBcast", Some(CollectiveOp::Setup), [1, 2, 4]),
    collective("ncclReduce", Some(CollectiveOp::Setup), [2, 3, 6]),
    collective("ncclSend", None, [1, 2, 4]),
    collective("ncclRecv", None, [1, 2, 4]),
];
static GROUP_END: Construct = call("ncclGroupEnd", Role::Launch);
static INIT: Construct = call("ncclCommInitRank", Role::Management);
static SPLIT: Construct = call("ncclCommSplit", Role::Management);

static LIST: [Hook; COLLECTIVES.len() + 5] = {
    let mut hooks = [Hook::new(b"ncclGroupEnd", Action::Wrap(entry_stub!(end_group))); _];
    hooks[1] = Hook::new(b"ncclCommInitRank", Action::Wrap(entry_stub!(init_rank)));
    hooks[2] = Hook::new(b"ncclCommInitRankConfig", Action::Wrap(entry_stub!(init_rank)));
    hooks[3] = Hook::new(b"ncclCommInitRankScalable", Action::Wrap(entry_stub!(init_scalable)));
    hooks[4] = Hook::new(b"ncclCommSplit", Action::Wrap(entry_stub!(split)));
    let mut at = 0;
    while at < COLLECTIVES.len() {
        let Collective(construct, _, [.., comm]) = &COLLECTIVES[at];
        let stub = match comm {
            ..=4 => entry_stub!(start_6),
            5 => entry_stub!(start_7),
            _ => entry_stub!(start_8),
        };
        hooks[at + 5] = Hook::new(construct.name.as_bytes(), Action::Wrap(stub)).tagged(at);
        at += 1;
    }
    hooks
};

pub static HOOKS: HookSet = HookSet { prepare, ..HookSet::new("NCCL", &LIST) };

type Ask = unsafe extern "C" fn(usize, *mut u32) -> c_int;

/// What tells a communicator's rank and size.
struct Questions([Ask; 2]);

fn prepare(library: &mut Library) {
    // SAFETY: that is the type of both.
    let ask = |name| unsafe { library.exports.function(name) };
    match ask(c"ncclCommUserRank").zip(ask(c"ncclCommCount")) {
        Some((rank, size)) => library.set_context(Box::leak(Box::new(Questions([rank, size])))),
        None => library.leave(|_| true),
    }
}

struct Communicator {
    /// The same in all its members.
    key: u64,
    /// Given at its first collective, when it is sure to be ready.
    id: Option<CommId>,
    collectives: u64,
    splits: u64,
}

pub struct Collectives {
    communicators: BTreeMap<usize, Communicator>,
    count: u32,
    /// By the handle of a stream: the first that waits for its kernel, with its communicator and bytes.
    queued: BTreeMap<usize, (CollectiveOp, usize, u64)>,
}

impl Collectives {
    pub const NONE: Self =
        Self { communicators: BTreeMap::new(), count: 0, queued: BTreeMap::new() };

    /// The collective of the kernel that NCCL launches on a stream.
    pub fn take(&mut self, stream: Option<Stream>, is_captured: bool) -> Option<Event> {
        let [_, handle, _] = stream?;
        // The default streams have several handles.
        let queued = self.queued.remove(&handle).or_else(|| self.queued.remove(&0));
        let (op, handle, sent) = queued.filter(|_| !is_captured)?;
        let communicator = self.communicators.get_mut(&handle)?;
        let (comm, ordinal) = (communicator.id?, communicator.collectives);
        communicator.collectives += 1;
        Some(Event::Collective { op, comm, ordinal, root: NO_ROOT, sent, received: sent.max(1) })
    }
}

/// Makes a call as a region, in which CUDA's calls have none of their own.
fn recorded(
    construct: &'static Construct,
    caller: FloatRegisterArg,
    invoke: impl FnOnce() -> c_int,
) -> c_int {
    let is_outermost = super::is_attached() && callbacks::is_outermost();
    if is_outermost {
        shielded_in_place(|| {
            callbacks::begin(construct, Origin { return_address: caller.get(), stack: 0 })
        });
    }
    let result = invoke();
    is_outermost.then(|| shielded_in_place(|| callbacks::end(construct, true)));
    result
}

/// # Safety
/// `place` is null, or is where the call puts its handle.
unsafe fn add(
    result: c_int,
    place: *const usize,
    key: impl FnOnce(&mut Collectives) -> Option<u64>,
) -> c_int {
    shielded_in_place(|| {
        let all = &mut STREAMS.lock()?.collectives;
        let key = key(all);
        // SAFETY: see above.
        let handle = *unsafe { place.as_ref() }.filter(|_| [0, IN_PROGRESS].contains(&result))?;
        all.communicators.remove(&handle);
        all.communicators
            .insert(handle, Communicator { key: key?, id: None, collectives: 0, splits: 0 })
    });
    result
}

unsafe extern "C-unwind" fn init_rank(
    place: *mut usize,
    size: usize,
    id: UniqueId,
    rank: usize,
    options: usize,
    thunk: ThunkArg,
    caller: FloatRegisterArg,
) -> c_int {
    type Real = unsafe extern "C-unwind" fn(*mut usize, usize, UniqueId, usize, usize) -> c_int;
    // SAFETY: the arguments are the program's. A spare one in a register does no harm.
    unsafe {
        let result = recorded(&INIT, caller, || {
            thunk.get().real_as::<Real>()(place, size, id, rank, options)
        });
        add(result, place, |_| Some(stable_hash(id.0)))
    }
}

#[allow(clippy::too_many_arguments, reason = "they are the hooked function's")]
unsafe extern "C-unwind" fn init_scalable(
    place: *mut usize,
    size: usize,
    rank: usize,
    count: usize,
    ids: *const UniqueId,
    options: usize,
    thunk: ThunkArg,
    caller: FloatRegisterArg,
) -> c_int {
    let arguments = [place as usize, size, rank, count, ids as usize, options, 0, 0];
    // SAFETY: the arguments are the program's, and there is at least one id.
    unsafe {
        let result = recorded(&INIT, caller, || invoke(thunk, arguments));
        add(result, place, |_| Some(stable_hash(ids.as_ref()?.0)))
    }
}

unsafe extern "C-unwind" fn split(
    parent: usize,
    colour: usize,
    order: usize,
    place: *mut usize,
    options: usize,
    thunk: ThunkArg,
    caller: FloatRegisterArg,
) -> c_int {
    let arguments = [parent, colour, order, place as usize, options, 0, 0, 0];
    let key = |all: &mut Collectives| {
        let parent = all.communicators.get_mut(&parent)?;
        parent.splits += 1;
        Some(stable_hash((parent.key, parent.splits, colour as c_int)))
    };
    // SAFETY: the arguments are the program's.
    unsafe { add(recorded(&SPLIT, caller, || invoke(thunk, arguments)), place, key) }
}

unsafe extern "C-unwind" fn end_group(thunk: ThunkArg, caller: FloatRegisterArg) -> c_int {
    // SAFETY: it takes nothing.
    recorded(&GROUP_END, caller, || unsafe { invoke(thunk, [0; 8]) })
}

/// # Safety
/// The arguments are valid for the thunk's function.
unsafe fn invoke(thunk: ThunkArg, [a, b, c, d, e, f, g, h]: [usize; 8]) -> c_int {
    type W = usize;
    type Real = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W) -> c_int;
    // SAFETY: see above. No function takes more words, and spare ones do no harm.
    unsafe { thunk.get().real_as::<Real>()(a, b, c, d, e, f, g, h) }
}

macro_rules! starters {
    ($($name:ident($($argument:ident)*) $($spare:literal)*,)*) => {$(
        #[allow(clippy::too_many_arguments, reason = "they are the hooked function's")]
        unsafe extern "C-unwind" fn $name($($argument: usize,)* thunk: ThunkArg, caller: FloatRegisterArg) -> c_int {
            // SAFETY: the arguments are the program's.
            unsafe { start([$($argument,)* $($spare),*], thunk, caller) }
        }
    )*};
}

starters! {
    start_6(a b c d e f) 0 0,
    start_7(a b c d e f g) 0,
    start_8(a b c d e f g h),
}

/// # Safety
/// The arguments are the program's, to the thunk's function.
unsafe fn start(arguments: [usize; 8], thunk: ThunkArg, caller: FloatRegisterArg) -> c_int {
    /// By `ncclDataType_t`.
    const SIZES: [u64; 10] = [1, 1, 4, 4, 8, 8, 2, 4, 8, 2];
    let Collective(construct, op, [count, kind, comm]) =
        &COLLECTIVES[thunk.get().tag().min(COLLECTIVES.len() - 1)];
    let (handle, stream) = (arguments[*comm], arguments[comm + 1]);
    let size = SIZES.get(arguments[*kind] as u32 as usize).copied().unwrap_or(1);
    let bytes = size.saturating_mul(arguments[*count] as u64);
    shielded_in_place(|| {
        let op = op.filter(|_| bytes > 0)?;
        // SAFETY: `prepare` has set it.
        define(handle, unsafe { thunk.get().context() })?;
        STREAMS.lock()?.collectives.queued.entry(stream).or_insert((op, handle, bytes));
        Some(())
    });
    // SAFETY: see above.
    recorded(construct, caller, || unsafe { invoke(thunk, arguments) })
}

/// Puts a communicator in the trace, the first time. `None` if it is unknown, or has one member.
fn define(handle: usize, Questions(questions): &Questions) -> Option<()> {
    let key = match STREAMS.lock()?.collectives.communicators.get(&handle)? {
        Communicator { id: Some(_), .. } => return Some(()),
        communicator => communicator.key,
    };
    let [rank, size] = questions.map(|ask| {
        let mut answer = 0;
        // SAFETY: the communicator is live, and the place is valid to write.
        (unsafe { ask(handle, &mut answer) } == 0).then_some(answer)
    });
    let (rank, size) = (rank?, size.filter(|&size| size > 1)?);
    let all = &mut STREAMS.lock()?.collectives;
    let comm = CommId(FIRST_ID + all.count);
    (all.count, all.communicators.get_mut(&handle)?.id) = (all.count + 1, Some(comm));
    let (origin, ticks) = (CommOrigin::Group, clock::now());
    let described = Comm { origin, key, ticks, ..Comm::world(comm, rank, size) };
    let name = CommName { comm, name: "NCCL".into() };
    let own_rank = (comm.0 == FIRST_ID).then(|| rank_in_job(rank, size)).flatten();
    shielded(|| {
        definitions::define_all(
            own_rank.map(Into::into).into_iter().chain([described.into(), name.into()]),
        )
    })
}

/// Where nothing else has numbered the ranks: as `torchrun` or another launcher says, or else as in
/// the first communicator.
fn rank_in_job(rank: u32, size: u32) -> Option<Rank> {
    let number = |name| std::env::var(name).ok()?.parse::<u32>().ok();
    let launched = settings::get().launch_rank.zip(settings::get().launch_size);
    let told = [number("RANK").zip(number("WORLD_SIZE")), launched].into_iter().flatten();
    let (rank, size) =
        told.into_iter().find(|own| own.0 < own.1 && own.1 >= size).unwrap_or((rank, size));
    (!mpi::has_world() && !torch::has_ranks()).then_some(Rank { job: 0, rank, size })
}
