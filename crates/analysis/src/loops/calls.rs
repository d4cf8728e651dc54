//! The calls of one thread that can show a loop, and the markers that pick some of them out.

use std::ops::Range;

use rustc_hash::FxHashMap;
use weft_format::{RegionId, RegionKind, Role};
use weft_read::{Region, Trace};

use crate::Analysis;
use crate::model::nesting::Nesting;
use crate::model::place::{Class, NOWHERE, Slice};
use crate::waits::ThreadWaits;

/// A call site as one thread reaches it. The join of a parallel region is one beside its fork.
pub(super) type Site = u32;

/// The same on every thread: the site's region, the one around it, and whether it is a join.
pub(super) type SiteKey = (u32, u32, bool);

#[derive(Clone, Copy)]
pub(super) struct Call {
    pub site: Site,
    /// That of the call before, or `NOWHERE`.
    pub after: Site,
    pub enter: u64,
    pub leave: u64,
    /// The thread's work so far.
    pub worked: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Condition<S> {
    Always,
    After(S),
    NotAfter(S),
}

/// Some of the calls at one site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Marker<S = Site> {
    pub site: S,
    pub condition: Condition<S>,
}

impl Marker {
    #[inline]
    pub fn picks(&self, call: &Call) -> bool {
        call.site == self.site
            && match self.condition {
                Condition::Always => true,
                Condition::After(site) => call.after == site,
                Condition::NotAfter(site) => call.after != site,
            }
    }
}

impl<S: Copy> Marker<S> {
    pub fn map<T>(self, to: impl Fn(S) -> Option<T>) -> Option<Marker<T>> {
        let condition = match self.condition {
            Condition::Always => Condition::Always,
            Condition::After(site) => Condition::After(to(site)?),
            Condition::NotAfter(site) => Condition::NotAfter(to(site)?),
        };
        Some(Marker { site: to(self.site)?, condition })
    }
}

#[derive(Clone, Copy)]
struct Kind {
    is_work: bool,
    is_call: bool,
    is_mpi_barrier: bool,
    is_post: bool,
    role: Option<Role>,
    nesting: Nesting,
    region: u32,
    around: u32,
    /// The first spot with both of those.
    first: u32,
}

/// A host that waits for its device stands for that one's work.
pub(super) fn is_work(class: Class) -> bool {
    matches!(class, Class::Work | Class::Offload)
}

/// A call that wakes other threads.
pub(super) fn is_signal(region: &Region) -> bool {
    (region.kind, region.role) == (RegionKind::Thread, Role::Management)
        && !region.name.ends_with("_create")
}

/// Which of the calls to a device count. Many share the site of a wrapper and come in bursts, so they
/// show the steps only where fewer calls do not.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(super) enum DeviceCalls {
    #[default]
    None,
    WaitsAndCopies,
    LaunchesToo,
}

pub(super) struct Calls<'a> {
    pub thread: usize,
    pub of_devices: DeviceCalls,
    waits: &'a ThreadWaits,
    /// By spot.
    kinds: Vec<Kind>,
}

/// By region id, the first region at the same place in the source. Compilers copy calls as they
/// unroll, peel and split loops.
pub(super) struct Originals(Vec<u32>);

impl Originals {
    pub fn new(trace: &Trace) -> Self {
        let mut firsts = FxHashMap::default();
        let original = |(id, region): (u32, &Region)| {
            let location = trace.location(RegionId(id)).filter(|own| own.file_line().is_some())?;
            let lines = Vec::from_iter(
                location.frames.iter().map(|frame| (frame.file.clone(), frame.line)),
            );
            Some(*firsts.entry((region.name.clone(), lines)).or_insert(id))
        };
        let originals = (0..).zip(&trace.regions).map(original).collect::<Vec<_>>();
        Self((0..).zip(originals).map(|(id, original)| original.unwrap_or(id)).collect())
    }

    fn of(&self, region: u32) -> u32 {
        self.0.get(region as usize).copied().unwrap_or(NOWHERE)
    }
}

impl<'a> Calls<'a> {
    pub fn of(
        analysis: &'a Analysis,
        originals: &Originals,
        thread: usize,
        of_devices: DeviceCalls,
    ) -> Self {
        let (context, scan) = (&analysis.survey.context, &analysis.survey.scans[thread]);
        let nestings = Nesting::of(context, &scan.nodes);
        let mut firsts = FxHashMap::default();
        // A worker's signals go with its jobs, and those of Python's threads with their turns to run.
        let has_step_signals = context.threads[thread].number == 0
            && !scan.nodes[1..]
                .iter()
                .any(|node| context.trace.region(RegionId(node.region)).name == weft_format::GIL);
        let kinds = (0..).zip(scan.timeline.spots.iter()).map(|(at, spot)| {
            let (role, nesting) = (context.role(spot.place), nestings[spot.node as usize]);
            let region = spot.place.region().unwrap_or(NOWHERE);
            let name = role.map_or("", |_| &context.trace.region(RegionId(region)).name);
            // How often a thread polls, or finds a lock taken, is chance.
            let is_call = match role {
                _ if spot.class == Class::Work || nesting.is_in_task => false,
                None | Some(Role::LockWait | Role::ConditionWait) => false,
                Some(Role::Init | Role::Finalize) => false,
                Some(_) if spot.call().is_some() => false,
                Some(_) if is_signal(context.trace.region(RegionId(region))) => has_step_signals,
                Some(Role::Launch) => of_devices >= DeviceCalls::LaunchesToo,
                Some(Role::DeviceWait | Role::Transfer) => {
                    of_devices >= DeviceCalls::WaitsAndCopies
                }
                Some(_) if context.trace.region(RegionId(region)).kind == RegionKind::Device => {
                    false
                }
                Some(_) => !context.is_poll(region),
            };
            let around = scan.nodes[scan.nodes[spot.node as usize].parent as usize].region;
            let (is_work, is_mpi_barrier) = (is_work(spot.class), name == "MPI_Barrier");
            let (region, around) = (originals.of(region), originals.of(around));
            let first = if is_call { *firsts.entry((region, around)).or_insert(at) } else { at };
            let is_post = role == Some(Role::PointToPoint) && name.starts_with("MPI_I");
            Kind { is_work, is_call, is_mpi_barrier, is_post, role, nesting, region, around, first }
        });
        Self { thread, of_devices, waits: &analysis.thread_waits[thread], kinds: kinds.collect() }
    }

    pub fn sites(&self) -> usize {
        2 * self.kinds.len()
    }

    pub fn role(&self, site: Site) -> Option<Role> {
        self.kinds[site as usize / 2].role
    }

    pub fn is_barrier(&self, site: Site) -> bool {
        self.kinds[site as usize / 2].is_mpi_barrier
    }

    /// Whether it only begins a send or a receive.
    pub fn is_post(&self, site: Site) -> bool {
        self.kinds[site as usize / 2].is_post
    }

    pub fn key(&self, site: Site) -> Option<SiteKey> {
        let kind = self.kinds.get(site as usize / 2)?;
        Some((kind.region, kind.around, site % 2 == 1))
    }

    pub fn find(&self, (region, around, is_join): SiteKey) -> Option<Site> {
        let is_it = |kind: &Kind| kind.is_call && (kind.region, kind.around) == (region, around);
        Some(2 * self.kinds.iter().position(is_it)? as Site + Site::from(is_join))
    }

    pub fn work_in(&self, time: &Range<u64>) -> u64 {
        let mut all = 0;
        self.waits.visit_own_time(time, false, |time, spot| {
            all += u64::from(self.kinds[spot].is_work) * (time.end - time.start)
        });
        all
    }

    /// Visits those that lie whole inside `time`.
    #[inline]
    pub fn visit(&self, time: &Range<u64>, mut visit: impl FnMut(&Call)) {
        let mut slices = self.waits.timeline.reader();
        let mut next = slices.first_above(time.start);
        let mut begin = next.checked_sub(1).map_or(0, |before| slices.get(before).end);
        let (mut after, mut worked, mut before) = (NOWHERE, 0, Nesting::default());
        while next < slices.len() {
            let run = slices.run_from(next);
            next += run.len();
            for Slice { end, what } in run {
                if end > time.end {
                    return;
                }
                let kind = &self.kinds[what as usize];
                worked += if kind.is_work { end - begin } else { 0 };
                // After a task, a barrier only goes on.
                if kind.is_call && !before.is_in_task && begin >= time.start {
                    let is_join = before.teams > kind.nesting.teams;
                    let site = 2 * kind.first + Site::from(is_join);
                    visit(&Call { site, after, enter: begin, leave: end, worked });
                    after = site;
                }
                if kind.is_work || kind.is_call {
                    before = kind.nesting;
                }
                begin = end;
            }
        }
    }
}
