//! Works out which of the processes' communicators are the same one, and who is in it.
//!
//! Each process says only how it made a communicator and what its own rank there is. Handles mean
//! nothing across processes, and two duplicates have the same members, so identity comes from the
//! parent and the order of creation.

use rustc_hash::FxHashMap;
use weft_format::{CommId, CommKind, CommOrigin, Definition, definition};

use crate::clock::TimeMap;
use crate::id_map::IdMap;

/// The most members of one communicator.
pub(crate) const MAX_RANKS: u32 = 1 << 24;

/// One `MPI_COMM_WORLD`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct World {
    /// The trace rank of its rank 0.
    pub first_rank: u32,
    pub size: u32,
    /// How many of its ranks are in the trace.
    pub traced: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Placement {
    pub rank: u32,
    pub world: Option<usize>,
}

/// A communicator, window or file.
#[derive(Clone, Debug)]
pub struct Comm {
    pub kind: CommKind,
    pub origin: CommOrigin,
    pub parent: Option<CommId>,
    /// The number of the collective on `parent` that made it.
    pub ordinal: u64,
    /// What the program called it, or the path of a file.
    pub name: Option<String>,
    /// The sizes of its groups. The second is 0 unless it is an intercommunicator.
    pub sizes: [u32; 2],
    /// The trace rank of each traced member, in order of its `seat`.
    members: Vec<(u32, u32)>,
    /// The trace rank of rank 0, if the members are a whole world and so known even if untraced.
    world_start: Option<u32>,
    sources: Option<Box<Sources>>,
}

type Sources = FxHashMap<u32, Vec<u32>>;

/// Stands for a side and a rank in its group.
fn seat(side: usize, rank: u32) -> u32 {
    (side as u32) << 31 | rank.min(MAX_RANKS)
}

impl Comm {
    pub fn is_inter(&self) -> bool {
        self.sizes[1] > 0
    }

    /// The trace rank of a member, if it is known.
    pub fn member(&self, side: usize, rank: u32) -> Option<u32> {
        match self.world_start {
            Some(start) => (rank < self.sizes[0]).then(|| start.saturating_add(rank)),
            None => {
                let found = self.members.binary_search_by_key(&seat(side, rank), |own| own.0);
                found.ok().map(|at| self.members[at].1)
            }
        }
    }

    /// The side whose ranks are meant by a peer or root on `side`.
    pub fn peer_side(&self, side: usize) -> usize {
        if self.is_inter() { 1 - side } else { side }
    }

    /// How many members are in the trace.
    pub fn traced(&self) -> usize {
        self.members.len()
    }

    /// The trace ranks of those.
    pub fn traced_ranks(&self) -> impl Iterator<Item = u32> {
        self.members.iter().map(|own| own.1)
    }

    /// The ranks in the communicator that its rank `rank` receives from, given a topology.
    pub fn sources(&self, rank: u32) -> &[u32] {
        self.sources.as_ref().and_then(|all| all.get(&rank)).map_or(&[], Vec::as_slice)
    }
}

/// A process's place in a communicator.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Membership {
    pub comm: CommId,
    pub is_second_side: bool,
    pub rank: u32,
}

pub(crate) struct Member<'a> {
    pub placement: Placement,
    pub time: TimeMap,
    pub definitions: &'a [Definition],
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Identity {
    World(Option<usize>),
    /// Known to one process only.
    Private {
        rank: u32,
        id: CommId,
    },
    Derived {
        parent: CommId,
        ordinal: u64,
        key: u64,
    },
    Group {
        world: Option<usize>,
        key: u64,
        nth: u32,
    },
    /// One side of a link whose other side is not found yet.
    Half {
        parent: Option<CommId>,
        ordinal: u64,
        world: Option<usize>,
    },
    Link(usize),
}

/// The link, and the side of it, that a process's own communicator id stands for.
type Links = FxHashMap<(u32, CommId), (usize, usize)>;

#[derive(Default)]
pub(crate) struct Resolved {
    /// Number 0 stands for any whose definition is lost.
    pub comms: Vec<Comm>,
    /// For each process, by its own ids.
    pub memberships: Vec<IdMap<Membership>>,
    halves: FxHashMap<CommId, Half>,
}

#[derive(Default)]
struct Half {
    made_at: u64,
    holders: Vec<(u32, CommId)>,
}

pub(crate) fn resolve(members: &[Member], worlds: &[World]) -> Resolved {
    let mut links = Links::default();
    // A link can be made on a communicator that stems from another link, hence the rounds.
    loop {
        let mut resolved = Resolved::default();
        resolved.comms.push(Comm::new(CommKind::Communicator, CommOrigin::Group, None));
        let mut known = FxHashMap::default();
        known.reserve(members.first().map_or(0, count_comms));
        for member in members {
            resolved.add_process(member, worlds, &links, &mut known);
        }
        if !resolved.pair_halves(&mut links) {
            for Comm { members, .. } in &mut resolved.comms {
                members.sort_by_key(|own| own.0);
                members.dedup_by_key(|own| own.0);
            }
            return resolved;
        }
    }
}

fn count_comms(member: &Member) -> usize {
    member.definitions.iter().filter(|own| matches!(own, Definition::Comm(_))).count()
}

impl Comm {
    fn new(kind: CommKind, origin: CommOrigin, parent: Option<CommId>) -> Self {
        let (members, sources) = Default::default();
        Self {
            kind,
            origin,
            parent,
            ordinal: 0,
            name: None,
            sizes: [0; 2],
            members,
            world_start: None,
            sources,
        }
    }
}

impl Resolved {
    fn add_process(
        &mut self,
        member: &Member,
        worlds: &[World],
        links: &Links,
        known: &mut FxHashMap<Identity, CommId>,
    ) {
        let Placement { rank, world } = member.placement;
        let mut memberships = IdMap::<Membership>::with_capacity(count_comms(member));
        let mut groups = FxHashMap::default();
        for definition in member.definitions {
            match definition {
                Definition::Comm(own) if own.size.max(own.remote_size) <= MAX_RANKS => {
                    let parent = own.parent.and_then(|parent| memberships.get(parent)).copied();
                    let (identity, side) =
                        identify(own, member.placement, parent, links, &mut groups);
                    let id = *known.entry(identity).or_insert_with(|| {
                        let comm = Comm::new(own.kind, own.origin, parent.map(|p| p.comm));
                        self.comms.push(Comm { ordinal: own.ordinal, ..comm });
                        CommId(self.comms.len() as u32 - 1)
                    });
                    let comm = &mut self.comms[id.0 as usize];
                    (comm.sizes[side], comm.sizes[1 - side]) = (own.size, own.remote_size);
                    // Most are small, and a program may make millions.
                    comm.members.reserve_exact(2 * usize::from(comm.members.is_empty()));
                    comm.members.push((seat(side, own.rank), rank));
                    match identity {
                        Identity::World(_) => {
                            comm.world_start = world.map(|w| worlds[w].first_rank)
                        }
                        Identity::Half { .. } => {
                            let half = self.halves.entry(id).or_default();
                            half.made_at = half.made_at.max(member.time.time(own.ticks));
                            half.holders.push((rank, own.id));
                        }
                        _ => {}
                    }
                    memberships.insert(
                        own.id,
                        Membership { comm: id, is_second_side: side > 0, rank: own.rank },
                    );
                }
                Definition::CommName(named) => {
                    if let Some(membership) = memberships.get(named.comm) {
                        self.comms[membership.comm.0 as usize].name = Some(named.name.to_string());
                    }
                }
                Definition::Neighbours(found) => {
                    if let Some(membership) = memberships.get(found.comm) {
                        let comm = &mut self.comms[membership.comm.0 as usize];
                        comm.sources
                            .get_or_insert_default()
                            .insert(membership.rank, found.sources.clone());
                    }
                }
                _ => {}
            }
        }
        self.memberships.push(memberships);
    }

    /// Joins each whole side of a link to the fitting one made nearest in time. True if any was.
    fn pair_halves(&self, links: &mut Links) -> bool {
        let sizes = |id: &CommId| self.comms[id.0 as usize].sizes;
        let whole = |(id, half): &(&CommId, &Half)| half.holders.len() == sizes(id)[0] as usize;
        let mut open: Vec<_> = self.halves.iter().filter(whole).collect();
        open.sort_by_key(|(id, half)| std::cmp::Reverse((half.made_at, **id)));
        let before = links.len();
        while let Some((id, half)) = open.pop() {
            let [size, remote_size] = sizes(id);
            let fits = |(other_id, other): &(&CommId, &Half)| {
                sizes(other_id) == [remote_size, size] && other.holders[0].0 != half.holders[0].0
            };
            if let Some(at) = open.iter().rposition(fits) {
                let link = links.len();
                for (side, half) in [half, open.remove(at).1].into_iter().enumerate() {
                    links.extend(half.holders.iter().map(|&holder| (holder, (link, side))));
                }
            }
        }
        links.len() > before
    }
}

fn identify(
    own: &definition::Comm,
    Placement { rank, world }: Placement,
    parent: Option<Membership>,
    links: &Links,
    groups: &mut FxHashMap<u64, u32>,
) -> (Identity, usize) {
    let (ordinal, key, inter) = (own.ordinal, own.key, own.remote_size > 0);
    match (own.origin, parent) {
        (CommOrigin::World, _) => (Identity::World(world), 0),
        (CommOrigin::Own, _) | (CommOrigin::Derived, None) => {
            (Identity::Private { rank, id: own.id }, 0)
        }
        (CommOrigin::Derived, Some(parent)) => {
            let side = usize::from(inter && parent.is_second_side);
            (Identity::Derived { parent: parent.comm, ordinal, key }, side)
        }
        (CommOrigin::Group, _) => {
            let nth = groups.entry(key).or_default();
            *nth += 1;
            (Identity::Group { world, key, nth: *nth }, usize::from(inter && own.second_side))
        }
        (CommOrigin::Link, _) => match links.get(&(rank, own.id)) {
            Some(&(link, side)) => (Identity::Link(link), side),
            None => {
                let world = world.filter(|_| parent.is_none());
                (
                    Identity::Half {
                        parent: parent.map(|membership| membership.comm),
                        ordinal,
                        world,
                    },
                    0,
                )
            }
        },
    }
}
