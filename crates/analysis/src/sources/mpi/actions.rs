//! What MPI's calls do, as the scan hands it on.

use macro_rules_attribute::macro_rules_derive;
use serde::{Deserialize, Serialize};
use weft_format::{CollectiveOp, Event, RmaSyncOp};
use weft_read::{Channel, Channels, Peer};

use crate::spool::derive_lanes;

pub(crate) type Op = crate::sources::Op<Action>;

/// Most are the event of the same name.
#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy, Debug)]
pub(crate) enum Action {
    Send {
        route: Route,
        bytes: u64,
        /// Stands for a `Request` that follows at once, here and in `Receive`.
        request: Option<u32>,
    },
    Receive {
        route: Route,
        request: Option<u32>,
    },
    Received {
        route: Route,
    },
    Request {
        request: u32,
    },
    Complete {
        request: u32,
    },
    Arrived {
        request: u32,
        route: Route,
    },
    Cancelled {
        request: u32,
    },
    Abandoned {
        request: u32,
    },
    Probed {
        route: Route,
    },
    Missed {
        route: Route,
        sent: u64,
        received: u64,
        exact: bool,
    },
    Collective(Call),
    Rma {
        window: u32,
        target: i32,
        sent: u64,
        received: u64,
    },
    RmaSync {
        window: u32,
        target: i32,
        op: WindowSync,
    },
    /// Sent in a trace of totals. `peer` is a rank in the communicator.
    TotalMessages {
        comm: u32,
        peer: i32,
        count: u64,
        bytes: u64,
    },
    Failed,
    /// The MPI call of the operations before has returned.
    Return,
    Gap,
}

impl Action {
    /// What an event does, if it is one of MPI's operations.
    #[inline(always)]
    pub fn of_event(event: &Event, channels: &Channels) -> Option<Self> {
        let route = |channel| Route::from(channels.get(channel));
        Some(match *event {
            Event::Send { channel, bytes } => {
                Self::Send { route: route(channel), bytes, request: None }
            }
            Event::Receive { channel } => Self::Receive { route: route(channel), request: None },
            Event::Received { channel, .. } => Self::Received { route: route(channel) },
            Event::Request { request } => Self::Request { request: request.0 },
            Event::Complete { request } => Self::Complete { request: request.0 },
            Event::Arrived { request, channel, .. } => {
                Self::Arrived { request: request.0, route: route(channel) }
            }
            Event::Cancelled { request } => Self::Cancelled { request: request.0 },
            Event::Abandoned { request } => Self::Abandoned { request: request.0 },
            Event::Probed { channel, .. } => Self::Probed { route: route(channel) },
            Event::Missed { channel, sent, received, exact } => {
                Self::Missed { route: route(channel), sent, received, exact }
            }
            Event::Collective { op, comm, ordinal, root, sent, received } => {
                let (shape, comm, sends, receives) = (op.into(), comm.0, sent > 0, received > 0);
                Self::Collective(Call { shape, comm, ordinal, root, sends, receives })
            }
            Event::Rma { window, target, sent, received, .. } => {
                Self::Rma { window: window.0, target, sent, received }
            }
            Event::RmaSync { op, window, target } => {
                Self::RmaSync { window: window.0, target, op: op.into() }
            }
            _ => return None,
        })
    }
}

/// A channel, seen from one end.
#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Route {
    /// A rank of the trace, `ANY_PEER` or `UNKNOWN_PEER`.
    pub peer: u32,
    pub envelope: Envelope,
}

pub(crate) const ANY_PEER: u32 = u32::MAX;
pub(crate) const UNKNOWN_PEER: u32 = u32::MAX - 1;

/// Between two ranks, messages with the same envelope arrive in order.
#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Envelope {
    pub comm: u32,
    pub tag: i32,
    pub medium: Medium,
}

#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[repr(u32)]
pub(crate) enum Medium {
    Plain,
    Partitioned,
    /// Post, start, complete and wait on a window, which pair up as messages do.
    Epoch,
}

impl From<Channel> for Route {
    #[inline]
    fn from(Channel { comm, peer, tag, partitioned }: Channel) -> Self {
        let peer = match peer {
            Peer::Rank(rank) => rank,
            Peer::Any => ANY_PEER,
            Peer::Unknown => UNKNOWN_PEER,
        };
        let medium = if partitioned { Medium::Partitioned } else { Medium::Plain };
        Self { peer, envelope: Envelope { comm: comm.0, tag, medium } }
    }
}

/// One member's call of a collective.
#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Call {
    pub shape: Shape,
    pub comm: u32,
    pub ordinal: u64,
    pub root: i32,
    pub sends: bool,
    pub receives: bool,
}

/// Who waits for whom in a collective.
#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Shape {
    Barrier,
    AllToAll,
    /// As `AllToAll`, but a member may need nothing from some of the others.
    Exchange,
    FromRoot,
    ToRoot,
    Scan,
    Neighbours,
    Setup,
    Fence,
}

impl From<CollectiveOp> for Shape {
    fn from(op: CollectiveOp) -> Self {
        use CollectiveOp as Op;
        match op {
            Op::Barrier => Self::Barrier,
            Op::Broadcast | Op::Scatter => Self::FromRoot,
            Op::Gather | Op::Reduce => Self::ToRoot,
            Op::Allgather | Op::Allreduce | Op::ReduceScatter => Self::AllToAll,
            Op::Alltoall => Self::Exchange,
            Op::Scan | Op::Exscan => Self::Scan,
            Op::NeighbourAllgather | Op::NeighbourAlltoall => Self::Neighbours,
            Op::Setup | Op::Io => Self::Setup,
            Op::Fence => Self::Fence,
        }
    }
}

#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WindowSync {
    Lock { exclusive: bool },
    Unlock,
    Flush,
    Post,
    Start,
    Complete,
    Wait,
}

impl From<RmaSyncOp> for WindowSync {
    fn from(op: RmaSyncOp) -> Self {
        match op {
            RmaSyncOp::LockExclusive => Self::Lock { exclusive: true },
            RmaSyncOp::LockShared => Self::Lock { exclusive: false },
            RmaSyncOp::Unlock => Self::Unlock,
            RmaSyncOp::Flush => Self::Flush,
            RmaSyncOp::Post => Self::Post,
            RmaSyncOp::Start => Self::Start,
            RmaSyncOp::Complete => Self::Complete,
            RmaSyncOp::Wait => Self::Wait,
        }
    }
}
