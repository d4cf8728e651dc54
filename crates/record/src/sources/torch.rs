//! `torch.distributed` on gloo: its ranks, and its collectives as MPI's non-blocking ones.
//!
//! **Problem.** PyTorch's classes change with each release, and its collectives run on threads of its own.
//!
//! **Method.** Nothing is read from its memory. The constructor of a process group has the rank and
//! size as arguments, and a collective's method is only watched. A thread that has started any then
//! waits for them in a condition variable.
//!
//! **Invariant.** A mangled name fixes a function's arguments, so one that has changed is not hooked.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use weft_format::definition::{Comm, Rank};
use weft_format::event::NO_ROOT;
use weft_format::{CollectiveOp, CommId, Event, RegionKind, RequestId, Role, Severity};

use super::{mpi, python};
use crate::core::arch::{FloatRegisterArg, entry_stub, thread_words};
use crate::core::loader::{Action, Hook, HookSet, Thunk, ThunkArg};
use crate::core::write::definitions;
use crate::core::write::sites::Construct;
use crate::core::write::thread::{self, Inside};
use crate::core::{Source, clock, shielded};

thread_words! {
    fn request_words {
        /// How many collectives the thread has started, and how many of those have been waited for.
        STARTED_WORD = 0,
        ENDED_WORD = 1,
    }
}

/// Apart from any of MPI's.
const WORLD: CommId = CommId(u32::MAX);
/// A thread that never has to wait keeps no more open than this.
const MAX_OPEN: usize = 64;

/// That of the first group, or 0.
static SIZE: AtomicU32 = AtomicU32::new(0);
static IS_OFF: AtomicBool = AtomicBool::new(false);
static ORDINAL: AtomicU64 = AtomicU64::new(0);

const fn call(name: &'static str, role: Role) -> Construct {
    Construct { name, kind: RegionKind::Mpi, role }
}

static INIT: Construct = call("gloo init", Role::Init);
static WAIT: Construct = call("gloo wait", Role::Completion);

macro_rules! collectives {
    ($($name:literal $op:ident $($method:literal)*,)*) => {
        /// A thunk's tag is an index into these.
        static COLLECTIVES: [(Construct, CollectiveOp); [$($name),*].len()] =
            [$((call($name, Role::Collective), CollectiveOp::$op),)*];
        const METHODS: &[&[&str]] = &[$(&[$(concat!("_ZN4c10d16ProcessGroupGloo", $method)),*],)*];
        const COUNT: usize = [$($($method,)*)*].len();
    };
}

// The root of one that has any is not known, so it counts as one in which any member may be awaited.
collectives! {
    "gloo all_reduce" Allreduce
        "9allreduceERSt6vectorIN2at6TensorESaIS3_EERKNS_16AllreduceOptionsE"
        "19allreduce_coalescedERSt6vectorIN2at6TensorESaIS3_EERKNS_25AllreduceCoalescedOptionsE",
    "gloo barrier" Barrier "7barrierERKNS_14BarrierOptionsE",
    "gloo all_gather" Allgather
        "9allgatherERSt6vectorIS1_IN2at6TensorESaIS3_EESaIS5_EERS5_RKNS_16AllgatherOptionsE",
    "gloo all_to_all" Alltoall "13alltoall_baseERN2at6TensorES3_RSt6vectorIlSaIlEES7_RKNS_15AllToAllOptionsE",
    "gloo broadcast" Setup "9broadcastERSt6vectorIN2at6TensorESaIS3_EERKNS_16BroadcastOptionsE",
    "gloo reduce" Setup "6reduceERSt6vectorIN2at6TensorESaIS3_EERKNS_13ReduceOptionsE",
    "gloo gather" Setup "6gatherERSt6vectorIS1_IN2at6TensorESaIS3_EESaIS5_EERS5_RKNS_13GatherOptionsE",
    "gloo scatter" Setup "7scatterERSt6vectorIN2at6TensorESaIS3_EERS1_IS5_SaIS5_EERKNS_14ScatterOptionsE",
}

/// `ProcessGroupGloo(const intrusive_ptr<Store> &, int rank, int size, intrusive_ptr<Options>)`.
const CONSTRUCTOR: &[u8] =
    b"_ZN4c10d16ProcessGroupGlooC1ERKN3c1013intrusive_ptrINS_5StoreENS1_6detail34\
    intrusive_target_default_null_typeIS3_EEEEiiNS2_INS0_7OptionsENS5_ISA_EEEE";

static LIST: [Hook; COUNT + 1] = {
    let mut hooks = [Hook::new(CONSTRUCTOR, Action::Wrap(entry_stub!(construct))); _];
    let (mut row, mut at) = (0, 1);
    while row < METHODS.len() {
        let mut form = 0;
        while form < METHODS[row].len() {
            hooks[at] = Hook::new(METHODS[row][form].as_bytes(), Action::Watch(start)).tagged(row);
            (form, at) = (form + 1, at + 1);
        }
        row += 1;
    }
    hooks
};

static HOOKS: HookSet = HookSet::new("torch.distributed", &LIST);

#[derive(Default)]
pub struct Torch;

impl Source for Torch {
    fn hook_sets() -> impl Iterator<Item = &'static HookSet> {
        [&HOOKS].into_iter()
    }

    /// A data loader's worker is no rank.
    fn after_fork() {
        SIZE.store(0, Relaxed);
        ORDINAL.store(0, Relaxed);
        request_words().clear::<STARTED_WORD>();
        request_words().clear::<ENDED_WORD>();
    }
}

pub fn has_ranks() -> bool {
    SIZE.load(Relaxed) > 0
}

fn turn_off(why: &str) {
    IS_OFF.store(true, Relaxed);
    let text = || format!("Waits in torch.distributed are not set against other ranks, as {why}.");
    shielded(|| definitions::note(Severity::Warning, &text()));
}

fn enter(construct: &'static Construct, return_address: usize) -> Option<Inside> {
    Inside::enter(python::at_line(construct.at(return_address), false))
}

unsafe extern "C-unwind" fn construct(
    group: usize,
    store: usize,
    rank: usize,
    size: usize,
    options: usize,
    thunk: ThunkArg,
    caller: FloatRegisterArg,
) {
    type Real = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize);
    // Inside a call, the threads that it starts count as the library's own.
    let _inside = enter(&INIT, caller.get());
    // SAFETY: the arguments are the program's, to a function of this type.
    unsafe { thunk.get().real_as::<Real>()(group, store, rank, size, options) };
    let [rank, size] = [rank, size].map(|number| number as c_int as u32);
    match SIZE.compare_exchange(0, size, Relaxed, Relaxed) {
        _ if mpi::has_world() => turn_off("MPI has numbered the ranks"),
        Ok(_) => _ = shielded(|| introduce(rank, size)),
        Err(first) if first != size => turn_off("there are process groups of several sizes"),
        Err(_) => {}
    }
}

fn introduce(rank: u32, size: u32) {
    let comm = Comm { ticks: clock::now(), ..Comm::world(WORLD, rank, size) };
    definitions::define_all([Rank { job: 0, rank, size }.into(), comm.into()]);
}

fn request(number: usize) -> RequestId {
    RequestId((number % (2 * MAX_OPEN)) as u32 + 1)
}

fn start(thunk: &Thunk, return_address: usize) {
    if SIZE.load(Relaxed) == 0 && !IS_OFF.load(Relaxed) {
        turn_off("this PyTorch makes its process groups in a way that weft does not know");
    }
    let Some((construct, op)) = COLLECTIVES.get(thunk.tag()).filter(|_| !IS_OFF.load(Relaxed))
    else {
        return;
    };
    let (words, ordinal) = (request_words(), ORDINAL.fetch_add(1, Relaxed));
    let (_inside, number) = (enter(construct, return_address), words.load::<STARTED_WORD>());
    if number - words.load::<ENDED_WORD>() >= MAX_OPEN {
        tell_open(|request| Event::Complete { request });
        words.store::<ENDED_WORD>(number);
    }
    words.store::<STARTED_WORD>(number + 1);
    thread::with(|thread| {
        // Its size is not known, but a rank that receives nothing would wait for nobody.
        thread.put(Event::Collective {
            op: *op,
            comm: WORLD,
            ordinal,
            root: NO_ROOT,
            sent: 0,
            received: 1,
        });
        thread.put(Event::Request { request: request(number) });
    });
}

fn tell_open(event: fn(RequestId) -> Event) {
    let open = request_words().load::<ENDED_WORD>()..request_words().load::<STARTED_WORD>();
    thread::with(|thread| open.for_each(|number| thread.put(event(request(number)))));
}

/// Whether a wait in a condition variable is taken to be for collectives.
#[inline(always)]
pub fn is_waiting() -> bool {
    request_words().load::<STARTED_WORD>() > 0 && !IS_OFF.load(Relaxed)
}

pub fn wait(return_address: usize, invoke: impl FnOnce() -> usize) -> usize {
    let _inside = enter(&WAIT, return_address);
    tell_open(|request| Event::Await { request });
    let result = invoke();
    tell_open(|request| Event::Complete { request });
    request_words().store::<ENDED_WORD>(request_words().load::<STARTED_WORD>());
    result
}
