//! What the call that a thread is in still needs from other ranks.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use weft_format::{ANY, CommId, MAX_ALTERNATIVES, Role};

use super::graph::Graph;
use crate::names::Names;
use crate::sources::mpi::actions::{ANY_PEER, Call, Envelope, Route, Shape, UNKNOWN_PEER};
use crate::sources::mpi::posted::{Operation, What};
use crate::survey::Survey;
use crate::words;

/// Every library sends less than this without waiting for the receive, until its buffers are full.
const ALWAYS_EAGER_BYTES: u64 = 1024;

#[derive(Clone)]
pub(super) struct Need {
    /// Its node in the graph.
    pub node: usize,
    /// Ascending.
    pub ranks: Arc<[u32]>,
    /// Whether the call cannot return without it, on any library.
    pub certain: bool,
    /// "a message from rank 1 with tag 7".
    pub words: Arc<str>,
}

/// A communicator, an ordinal and a kind of collective.
type Instance = (u32, u64, Shape);

/// A node that stands for several ranks, and those ranks in order.
type RankSet = (usize, Arc<[u32]>);

/// The first nodes of the graph are the processes, in order.
pub(super) struct Needs<'a> {
    survey: &'a Survey<'a>,
    names: &'a Names<'a>,
    pub graph: Graph,
    /// A node for whoever is not in the trace, and so may be about to act.
    unknown: usize,
    /// The messages that are sent and that no open receive will take: by receiver, then sender.
    on_the_way: FxHashMap<u32, BTreeMap<(u32, Envelope), u64>>,
    /// The open receives that will take one, by process and place among its open operations.
    served: FxHashSet<(usize, usize)>,
    /// Needs that many calls share, so that none is listed once for each.
    collectives: FxHashMap<(Instance, bool), Option<Need>>,
    /// The root that was named first. All that name any other share one need.
    roots: FxHashMap<Instance, i32>,
    members: FxHashMap<(u32, usize), RankSet>,
    finalisers: FxHashMap<Option<usize>, Option<Need>>,
}

impl<'a> Needs<'a> {
    pub fn new(survey: &'a Survey, names: &'a Names) -> Self {
        let mut graph = Graph(vec![Default::default(); survey.linked.len()]);
        let unknown = graph.add(false, Vec::new());
        let (on_the_way, served, collectives, roots, members, finalisers) = Default::default();
        let mut needs = Self {
            survey,
            names,
            graph,
            unknown,
            on_the_way,
            served,
            collectives,
            roots,
            members,
            finalisers,
        };
        for (&(from, to), outcome) in &survey.matching.pairs {
            // Totals have all counts up to their end, while a gap hides those of idle channels.
            let unseen = outcome.unreceived_unseen.iter().filter(|_| survey.context.is_profile);
            for (&envelope, &count) in outcome.unreceived.iter().chain(unseen) {
                let waiting =
                    needs.on_the_way.entry(to).or_default().entry((from, envelope)).or_default();
                *waiting = waiting.saturating_add(count);
            }
        }
        for (process, linked) in survey.linked.iter().enumerate() {
            for (at, (_, operation)) in linked.mpi.unfinished.operations.iter().enumerate() {
                if let What::Receive(route) = operation.what
                    && let Some(count) = needs.message_for(process, route)
                {
                    *count -= 1;
                    needs.served.insert((process, at));
                }
            }
        }
        needs
    }

    fn message_for(&mut self, process: usize, Route { peer, envelope }: Route) -> Option<&mut u64> {
        let (first, last) = if peer == ANY_PEER { (0, ANY_PEER) } else { (peer, peer) };
        let (least, most) = (
            Envelope { comm: 0, tag: i32::MIN, ..envelope },
            Envelope { comm: u32::MAX, ..envelope },
        );
        let sent = self
            .on_the_way
            .get_mut(&self.survey.rank(process))?
            .range_mut((first, least)..=(last, most));
        let fits = |sent: Envelope| {
            Envelope { tag: if envelope.tag == ANY { ANY } else { sent.tag }, ..sent } == envelope
        };
        sent.filter(|((_, sent), count)| fits(*sent) && **count > 0).map(|(_, count)| count).next()
    }

    fn node_of(&self, rank: u32) -> usize {
        self.survey.context.process_index(rank).unwrap_or(self.unknown)
    }

    /// One entry for each thing that the thread's call is about: `None` if that needs nobody.
    pub fn of_thread(
        &mut self,
        thread: usize,
        role: Role,
        one_is_enough: bool,
    ) -> Vec<Option<Need>> {
        let survey = self.survey;
        let (process, last) =
            (survey.context.threads[thread].process, &survey.scans[thread].notes.last);
        if role == Role::Finalize {
            // An abort has that role too, and waits for nobody.
            let aborts = survey.scans[thread].notes.abort.is_some();
            return vec![(!aborts).then(|| self.finaliser(process)).flatten()];
        }
        let awaited: FxHashSet<_> = last.awaited.iter().collect();
        // The trace does not name all of many alternatives, so any open request may be one.
        let named = last.awaited.len() + last.probed.len();
        let has_unnamed =
            one_is_enough && (named >= MAX_ALTERNATIVES || named == 0 && !last.polling);
        let mut needs = Vec::new();
        for (at, (request, operation)) in
            survey.linked[process].mpi.unfinished.operations.iter().enumerate()
        {
            let is_own = operation.post.thread as usize == thread;
            if request.map_or(is_own, |id| awaited.contains(&id)) {
                needs.push(self.of_operation(process, at, operation));
            } else if has_unnamed && request.is_some() {
                let need = self.of_operation(process, at, operation);
                // A send that needs nobody would have ended the call, so it is left for a later one.
                if need.is_some() || !matches!(operation.what, What::Send { .. }) {
                    needs.push(need.map(|need| Need { certain: false, ..need }));
                }
            }
        }
        let any_like = |route: &Route| Route {
            peer: ANY_PEER,
            envelope: Envelope { tag: ANY, ..route.envelope },
        };
        let mut probed = Vec::from_iter(
            last.probed.iter().map(|own| if has_unnamed { any_like(own) } else { *own }),
        );
        probed.dedup();
        for route in probed {
            let found = self.message_for(process, route).is_some();
            needs.push((!found).then(|| self.message(process, route)));
        }
        needs
    }

    fn of_operation(&mut self, process: usize, at: usize, operation: &Operation) -> Option<Need> {
        match operation.what {
            _ if self.served.contains(&(process, at)) => None,
            What::Receive(route) => Some(self.message(process, route)),
            What::Send { route: Route { peer, envelope }, bytes, buffered } => {
                let left = self.on_the_way.get(&peer)?.get(&(self.survey.rank(process), envelope));
                left.filter(|&&count| count > 0)?;
                let size = words::bytes(bytes as f64);
                let words = format!("rank {peer} to receive {size}{}", self.describe(envelope));
                let certain = !buffered;
                let pointless = buffered && bytes < ALWAYS_EAGER_BYTES && !self.is_running(process);
                (!pointless).then(|| Need {
                    node: self.node_of(peer),
                    ranks: [peer].into(),
                    certain,
                    words: words.into(),
                })
            }
            What::Collective(call) => {
                let instance = (call.comm, call.ordinal, call.shape);
                let key = (instance, *self.roots.entry(instance).or_insert(call.root) == call.root);
                if !self.collectives.contains_key(&key) {
                    let need = self.collective(call);
                    self.collectives.insert(key, need);
                }
                self.collectives[&key].clone()
            }
            What::Nothing => None,
        }
    }

    fn is_running(&self, process: usize) -> bool {
        self.survey.context.trace.processes[process].state == weft_read::ProcessState::Running
    }

    fn describe(&self, Envelope { comm, tag, .. }: Envelope) -> String {
        let tag = if tag == ANY { String::new() } else { format!(" with tag {tag}") };
        match &*self.names.comm(comm) {
            "MPI_COMM_WORLD" => tag,
            name => format!("{tag} on {name}"),
        }
    }

    /// The ranks of one side of a communicator, `None` for each that is unknown.
    fn side(&self, comm: u32, side: usize) -> impl Iterator<Item = Option<u32>> + 'a {
        let comm = self.survey.context.trace.comm(CommId(comm));
        (0..comm.sizes[side]).map(move |rank| comm.member(side, rank))
    }

    fn set(&mut self, any: bool, members: Vec<Option<u32>>) -> RankSet {
        let nodes = members
            .iter()
            .map(|rank| rank.map_or(self.unknown, |rank| self.node_of(rank)))
            .collect();
        let mut ranks: Vec<_> = members.into_iter().flatten().collect();
        ranks.sort_unstable();
        (self.graph.add(any, nodes), ranks.into())
    }

    fn message(&mut self, process: usize, Route { peer, envelope }: Route) -> Need {
        let (trace, about) = (self.survey.context.trace, self.describe(envelope));
        let (from, (node, ranks)) = match trace.processes[process].membership(CommId(envelope.comm))
        {
            Some((side, _)) if peer == ANY_PEER => {
                let key = (envelope.comm, trace.comm(CommId(envelope.comm)).peer_side(side));
                if !self.members.contains_key(&key) {
                    let set = self.set(true, self.side(key.0, key.1).collect());
                    self.members.insert(key, set);
                }
                ("any rank".into(), self.members[&key].clone())
            }
            _ if peer >= UNKNOWN_PEER => ("an untraced rank".into(), (self.unknown, [].into())),
            _ => (format!("rank {peer}"), (self.node_of(peer), [peer].into())),
        };
        Need { node, ranks, certain: true, words: format!("a message from {from}{about}").into() }
    }

    fn collective(&mut self, call: Call) -> Option<Need> {
        let (survey, mut other_call) = (self.survey, None);
        // The members of an intercommunicator name one root in different ways.
        let is_inter = survey.context.trace.comm(CommId(call.comm)).is_inter();
        let fits =
            |other: &Call| other.shape == call.shape && (is_inter || other.root == call.root);
        let missing = |rank: &Option<u32>| {
            let process = rank.and_then(|rank| survey.context.process_index(rank));
            let last =
                process.and_then(|p| survey.linked[p].mpi.unfinished.collectives.get(&call.comm));
            let differs = last.filter(|(last, _)| last.ordinal == call.ordinal && !fits(last));
            other_call = other_call.or(differs.copied());
            differs.is_some() || last.is_none_or(|(last, _)| last.ordinal < call.ordinal)
        };
        let members: Vec<_> =
            (0..2).flat_map(|side| self.side(call.comm, side)).filter(missing).collect();
        if members.is_empty() {
            return None;
        }
        // In the other shapes, the call may need only some of those that are missing.
        let certain = matches!(call.shape, Shape::Barrier | Shape::AllToAll);
        let (node, ranks) = self.set(!certain, members);
        let who = if ranks.is_empty() {
            "an untraced rank".into()
        } else {
            words::ranks(ranks.iter().copied())
        };
        let mut words =
            format!("{who}, missing from this collective on {}", self.names.comm(call.comm));
        if let Some((other, region)) = other_call {
            let name = self.names.region(region).0;
            words += &match other.shape == call.shape {
                true => format!(" (mismatch: {name} was called with different roots)"),
                false => format!(" (mismatch: {name} was called in its place)"),
            };
        }
        Some(Need { node, ranks, certain, words: words.into() })
    }

    /// The standard lets a finalisation return early, so this need is never certain.
    fn finaliser(&mut self, process: usize) -> Option<Need> {
        let (survey, processes) = (self.survey, &self.survey.context.trace.processes);
        let world = processes[process].world;
        if !self.finalisers.contains_key(&world) {
            let behind = (0..processes.len()).filter(|&other| {
                let scans = &survey.scans[survey.context.process_threads[other].threads.clone()];
                processes[other].world == world
                    && scans.iter().all(|scan| scan.notes.finalising.is_none())
            });
            let (node, ranks) =
                self.set(false, behind.map(|other| Some(survey.rank(other))).collect());
            let need = (!ranks.is_empty()).then(|| {
                let words = format!("{} to finish too", words::ranks(ranks.iter().copied()));
                Need { node, ranks, certain: false, words: words.into() }
            });
            self.finalisers.insert(world, need);
        }
        self.finalisers[&world].clone()
    }
}
