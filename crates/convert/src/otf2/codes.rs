//! OTF2's numbers, and how weft's regions and operations map to them and back.

use weft_format::field::Field;
use weft_format::{CollectiveOp, DependKind, KINDS, RegionKind, Role};
use weft_read::Region;

use crate::exporting::without_large_count;

pub const UNDEFINED: u32 = u32::MAX;

pub mod paradigm {
    pub const USER: u8 = 1;
    pub const COMPILER: u8 = 2;
    pub const OPENMP: u8 = 3;
    pub const MPI: u8 = 4;
    pub const CUDA: u8 = 5;
    pub const MEASUREMENT_SYSTEM: u8 = 6;
    pub const PTHREAD: u8 = 7;
    pub const OMPSS: u8 = 9;
    pub const NONE: u8 = 22;
}

/// The types of attributes and metrics.
pub mod kind {
    pub const UINT32: u8 = 3;
    pub const UINT64: u8 = 4;
    pub const INT64: u8 = 8;
    pub const DOUBLE: u8 = 10;
    pub const STRING: u8 = 11;
    pub const LOCATION: u8 = 13;
    pub const REGION: u8 = 14;
    pub const COMM: u8 = 17;
}

pub mod group {
    pub const LOCATIONS: u8 = 4;
    pub const RANKS: u8 = 5;
    pub const OWN: u8 = 6;
    /// A flag: records name ranks in the world, not in the communicator.
    pub const GLOBAL_MEMBERS: u32 = 1;
}

pub mod metric {
    pub const ACCUMULATED: u8 = 0;
    pub const ABSOLUTE_POINT: u8 = 0x11;
    pub const SYNCHRONOUS: u8 = 1;
    pub const ASYNCHRONOUS: u8 = 2;
    pub const DECIMAL: u8 = 1;
}

pub mod io {
    pub const READ: u8 = 0;
    pub const WRITE: u8 = 1;
    pub const NON_BLOCKING: u32 = 1;
    pub const COLLECTIVE: u32 = 2;
}

pub const CPU_THREAD: u8 = 1;
pub const ACCELERATOR_STREAM: u8 = 2;
pub const MEASUREMENT_ON: u8 = 1;
pub const MEASUREMENT_OFF: u8 = 2;
pub const ACCUMULATE: u8 = 0;
pub const SHARED_LOCK: u8 = 1;

pub mod role {
    pub const FUNCTION: u8 = 1;
    pub const WRAPPER: u8 = 2;
    pub const LOOP: u8 = 3;
    pub const CODE: u8 = 4;
    pub const PARALLEL: u8 = 5;
    pub const SECTIONS: u8 = 6;
    pub const WORKSHARE: u8 = 8;
    pub const SINGLE: u8 = 9;
    pub const MASTER: u8 = 11;
    pub const CRITICAL: u8 = 12;
    pub const CRITICAL_BODY: u8 = 13;
    pub const ATOMIC: u8 = 14;
    pub const BARRIER: u8 = 15;
    pub const IMPLICIT_BARRIER: u8 = 16;
    pub const FLUSH: u8 = 17;
    pub const ORDERED: u8 = 18;
    pub const ORDERED_BODY: u8 = 19;
    pub const TASK: u8 = 20;
    pub const TASK_WAIT: u8 = 22;
    pub const ONE_TO_ALL: u8 = 23;
    pub const ALL_TO_ONE: u8 = 24;
    pub const ALL_TO_ALL: u8 = 25;
    pub const OTHER_COLLECTIVE: u8 = 26;
    pub const FILE_IO: u8 = 27;
    pub const POINT_TO_POINT: u8 = 28;
    pub const RMA: u8 = 29;
    pub const ARTIFICIAL: u8 = 31;
    pub const UNTIED_TASK: u8 = 34;
}

/// What OTF2 has no record for goes in attributes and properties with these names. An attribute
/// speaks of the moment just before its record. Repeats have a space and a number after the name.
pub mod own {
    /// On an `Enter` that is not one timed call.
    pub const CALLS: &str = "weft::calls";
    pub const POLLS: &str = "weft::polls";
    pub const UNTIMED_CALLS: &str = "weft::untimed_calls";
    pub const TASK_REGION: &str = "weft::task_region";
    pub const GROUP_BEGIN: &str = "weft::taskgroup_begin";
    pub const GROUP_END: &str = "weft::taskgroup_end";
    /// The details of the next probe or neighbourhood collective.
    pub const PEER: &str = "weft::peer";
    pub const TAG: &str = "weft::tag";
    pub const SENT: &str = "weft::sent";
    pub const RECEIVED: &str = "weft::received";
    /// These four hold a communicator.
    pub const PROBED: &str = "weft::probed";
    pub const NEIGHBOUR_ALLGATHER: &str = "weft::neighbour_allgather";
    pub const NEIGHBOUR_ALLTOALL: &str = "weft::neighbour_alltoall";
    /// A collective that makes or frees a handle. OTF2 has a record for it, on which Scalasca 2.5
    /// aborts.
    pub const SETUP: &str = "weft::setup";
    /// The request of one of these collectives.
    pub const REQUEST: &str = "weft::request";
    pub const COMPLETE: &str = "weft::complete";
    /// As the events of these names, with the details of the next launch or operation.
    pub const QUEUE: &str = "weft::queue";
    pub const WORK: &str = "weft::work";
    pub const BYTES: &str = "weft::bytes";
    pub const LAUNCH: &str = "weft::launch";
    pub const QUEUE_MARKER: &str = "weft::queue_marker";
    pub const AFTER: &str = "weft::after";
    pub const FINISH: &str = "weft::finish";
    pub const DRAIN: &str = "weft::drain";
    pub const OPERATION: &str = "weft::operation";

    /// Of a location: when its thread began and ended.
    pub const START: &str = "weft::start";
    pub const END: &str = "weft::end";
    /// Of a location group: a communicator, then the ranks that the process receives from in it.
    pub const SOURCES: &str = "weft::sources";
    pub const CUT_SHORT: &str = "weft::cut_short";
}

pub const DEPENDENCES: [(DependKind, &str); 5] = [
    (DependKind::In, "weft::depend_in"),
    (DependKind::Out, "weft::depend_out"),
    (DependKind::InOut, "weft::depend_inout"),
    (DependKind::MutexInOutSet, "weft::depend_mutexinoutset"),
    (DependKind::InOutSet, "weft::depend_inoutset"),
];

/// OTF2's collective operations in the order of their numbers, with how MPI's names end.
const COLLECTIVES: [(CollectiveOp, &str); 19] = [
    (CollectiveOp::Barrier, ""),
    (CollectiveOp::Broadcast, ""),
    (CollectiveOp::Gather, ""),
    (CollectiveOp::Gather, "gatherv"),
    (CollectiveOp::Scatter, ""),
    (CollectiveOp::Scatter, "scatterv"),
    (CollectiveOp::Allgather, ""),
    (CollectiveOp::Allgather, "gatherv"),
    (CollectiveOp::Alltoall, ""),
    (CollectiveOp::Alltoall, "alltoallv"),
    (CollectiveOp::Alltoall, "alltoallw"),
    (CollectiveOp::Allreduce, ""),
    (CollectiveOp::Reduce, ""),
    (CollectiveOp::ReduceScatter, ""),
    (CollectiveOp::Scan, ""),
    (CollectiveOp::Exscan, ""),
    (CollectiveOp::ReduceScatter, "_block"),
    (CollectiveOp::Setup, ""),
    (CollectiveOp::Setup, "_free"),
];

/// The last of those.
pub const DESTROY_HANDLE: u8 = 18;

/// A fence is a barrier on a window.
pub fn collective_number(op: CollectiveOp, call: &str) -> u8 {
    let call = without_large_count(call);
    let fits = |&(known, ending): &(CollectiveOp, &str)| known == op && call.ends_with(ending);
    COLLECTIVES.iter().rposition(fits).unwrap_or(0) as u8
}

/// The higher numbers all make or free something.
pub fn collective_op(number: u8) -> CollectiveOp {
    COLLECTIVES.get(usize::from(number)).map_or(CollectiveOp::Setup, |row| row.0)
}

/// A region's role and paradigm.
pub fn classify(region: &Region) -> (u8, u8) {
    let name = region.name.to_ascii_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let role = match (region.kind, region.role) {
        (RegionKind::Task, _) => role::TASK,
        (RegionKind::Io, _) => role::FILE_IO,
        (RegionKind::Thread | RegionKind::Device, _) => role::WRAPPER,
        (_, Role::PointToPoint) => role::POINT_TO_POINT,
        (_, Role::Collective) if has(&["barrier"]) => role::BARRIER,
        (_, Role::Collective) if has(&["neighbor", "scan"]) => role::OTHER_COLLECTIVE,
        (_, Role::Collective) if has(&["all", "reduce_scatter"]) => role::ALL_TO_ALL,
        (_, Role::Collective) if has(&["bcast", "scatter"]) => role::ONE_TO_ALL,
        (_, Role::Collective) if has(&["gather", "reduce"]) => role::ALL_TO_ONE,
        (_, Role::Collective) => role::OTHER_COLLECTIVE,
        (_, Role::OneSided) => role::RMA,
        (_, Role::Io) => role::FILE_IO,
        (_, Role::ImplicitTask) => role::PARALLEL,
        (_, Role::Barrier) => role::BARRIER,
        (_, Role::ImplicitBarrier) => role::IMPLICIT_BARRIER,
        (_, Role::TaskWait) => role::TASK_WAIT,
        (RegionKind::OpenMp, _) => match name.as_str() {
            "omp loop" => role::LOOP,
            "omp sections" => role::SECTIONS,
            "omp single" => role::SINGLE,
            "omp masked" => role::MASTER,
            "omp workshare" => role::WORKSHARE,
            "omp critical" => role::CRITICAL,
            "omp atomic" => role::ATOMIC,
            "omp ordered" => role::ORDERED,
            "omp flush" => role::FLUSH,
            _ => role::WRAPPER,
        },
        (RegionKind::User | RegionKind::Mark, _) => role::CODE,
        _ => role::FUNCTION,
    };
    let paradigm = match region.kind {
        RegionKind::Mpi => paradigm::MPI,
        RegionKind::OpenMp | RegionKind::Task => paradigm::OPENMP,
        RegionKind::Function => paradigm::COMPILER,
        RegionKind::Nosv | RegionKind::Nanos6 | RegionKind::Nodes => paradigm::OMPSS,
        RegionKind::Thread if region.name.starts_with("pthread") => paradigm::PTHREAD,
        RegionKind::Device if region.name.starts_with("cu") => paradigm::CUDA,
        RegionKind::Io | RegionKind::Thread | RegionKind::Device => paradigm::NONE,
        _ => paradigm::USER,
    };
    (role, paradigm)
}

/// A region's description. It keeps what OTF2's coarser roles would lose, and a `file:line` that
/// had to give way to a library's name.
pub fn describe(region: &Region, site: Option<&str>) -> String {
    let site = site.map(|site| format!(" at {site}")).unwrap_or_default();
    format!("weft {} {}{site}", region.kind.name(), region.role.name())
}

pub fn parse_description(description: &str) -> Option<(RegionKind, Role, Option<&str>)> {
    fn parse<T: Field>(table: &str, word: &str) -> Option<T> {
        let values = KINDS.iter().find(|known| known.0 == table)?.1;
        T::take(&mut &[values.iter().find(|value| value.1 == word)?.0][..])
    }
    let (kind, rest) = description.strip_prefix("weft ")?.split_once(' ')?;
    let (role, site) = rest.split_once(" at ").map_or((rest, None), |(role, at)| (role, Some(at)));
    Some((parse("RegionKind", kind)?, parse("Role", role)?, site))
}
