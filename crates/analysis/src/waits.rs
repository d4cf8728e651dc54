//! Finds one thread's waits from its timeline and its links.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use weft_format::{CommId, Role};

use crate::context::{Context, ThreadId};
use crate::graph::{Link, Meeting, Pattern};
use crate::listing::Lister;
use crate::place::{Class, NOWHERE, Place, Slice, Spot};
use crate::store::{Merge, Record, Spool, Writer};
use crate::survey::Survey;

/// Where and how a wait shows: its pattern, and its region or `NOWHERE`.
pub(crate) type Symptom = (Pattern, u32);

/// A wait that another thread ended. It lies within the window.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Wait {
    pub begin: u64,
    pub end: u64,
    /// When the two threads were last in step.
    pub since: u64,
    /// How much of it is within the report's limits.
    pub counted: u64,
    pub waiter: ThreadId,
    pub by: ThreadId,
    pub symptom: Symptom,
}

impl Record for Wait {
    fn key(&self) -> u64 {
        self.end
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Waiting {
    pub count: u64,
    pub ns: u64,
    /// The part after the other thread had arrived, or with no other thread to wait for.
    pub unexplained_ns: u64,
}

/// The index of `Place::Waiting` in `Resolved::places`.
pub(crate) const WAITING: u32 = 0;

#[derive(Serialize, Deserialize)]
pub(crate) struct Resolved {
    /// The timeline as it was scanned, by spot.
    pub course: Spool<Slice>,
    /// The timeline again, by place and with the waits split off.
    #[serde(skip)]
    pub slices: Spool<Slice>,
    /// Ascending.
    #[serde(skip)]
    pub places: Vec<Place>,
    #[serde(skip)]
    pub waits: Spool<Wait>,
    /// The links that bind, in order.
    pub links: Spool<Link>,
    /// What counts of each spot's time, and of the waiting in that.
    pub spot_ns: Vec<u64>,
    pub spot_wait_ns: Vec<u64>,
    pub waiting: BTreeMap<Symptom, Waiting>,
}

/// When a thread was last in step with each other.
#[derive(Default)]
struct Meetings {
    pairs: FxHashMap<ThreadId, u64>,
    team: u64,
    /// The latest first.
    comms: Vec<(u32, u64)>,
    /// The largest communicator is the likeliest to hold any other thread, so it is never dropped.
    widest: Option<(u32, u64)>,
}

impl Meetings {
    fn note(&mut self, context: &Context, meeting: Meeting, with: ThreadId, time: u64) {
        const REMEMBERED: usize = 8;
        match meeting {
            Meeting::Pair => drop(self.pairs.insert(with, time)),
            Meeting::Team => self.team = time,
            Meeting::Comm(comm) => {
                self.comms.retain(|&(known, _)| known != comm);
                self.comms.truncate(REMEMBERED - 1);
                self.comms.insert(0, (comm, time));
                let size = |comm| context.trace.comm(CommId(comm)).traced();
                if self.widest.is_none_or(|(widest, _)| size(comm) >= size(widest)) {
                    self.widest = Some((comm, time));
                }
            }
        }
    }

    fn last(&self, context: &Context, own: usize, other: usize) -> u64 {
        let process = context.process_of(other);
        let together = if context.threads[own].process == context.threads[other].process {
            self.team
        } else {
            let mut comms = self.comms.iter().chain(&self.widest);
            comms.find(|(comm, _)| process.seat(CommId(*comm)).is_some()).map_or(0, |comm| comm.1)
        };
        together.max(self.pairs.get(&(other as ThreadId)).copied().unwrap_or(0))
    }
}

/// The latest of the signals that a step awaits.
#[derive(Clone, Copy)]
struct Release {
    time: u64,
    by: ThreadId,
    pattern: Pattern,
    meeting: Meeting,
}

pub(crate) fn resolve(survey: &Survey, thread: usize, links: &[Spool<Link>]) -> Resolved {
    let (context, timeline) = (&survey.context, &survey.scans[thread].timeline);
    let mut places: Vec<_> = timeline.spots.iter().map(|spot| spot.place).collect();
    places.push(Place::Waiting);
    places.sort_unstable();
    places.dedup();
    let index = |spot: &Spot| places.partition_point(|&place| place < spot.place) as u32;
    let place_of: Vec<_> = timeline.spots.iter().map(index).collect();
    let standing: Vec<_> = timeline.spots.iter().map(|s| standing_pattern(context, s)).collect();
    let chosen = survey.limits.has_rank(context.process_of(thread).rank);
    let main = context.crews[context.threads[thread].process].threads.start as ThreadId;
    let Range { start: first, end: last } = survey.window;

    let store = &context.store;
    let (mut slices, mut waits, mut binding) =
        (Writer::new(store), Writer::new(store), Writer::new(store));
    let (mut spot_ns, mut spot_wait_ns) = (vec![0; place_of.len()], vec![0; place_of.len()]);
    let mut waiting: FxHashMap<Symptom, Waiting> = FxHashMap::default();
    let (mut scope, mut meetings, mut met) =
        (survey.scope_of(thread), Meetings::default(), Vec::new());
    let mut links = Merge::new(links);
    let (mut begin, mut lister) = (0, Lister::new(context));
    for (index, Slice { end, what }) in (0_u64..).zip(timeline.slices.iter()) {
        let mut release: Option<Release> = None;
        while let Some(&link) = links.next_below((index + 1) << 1) {
            match link {
                Link::Signal { inputs, takers, wakes, .. } => {
                    wakes.inspect(|&woken| meetings.note(context, Meeting::Pair, woken, begin));
                    if inputs > 1 || takers > 0 {
                        binding.push(link);
                    }
                }
                Link::Await { opened, by, pattern, meeting, binds, .. } => {
                    if binds {
                        binding.push(link);
                    }
                    if opened <= end && (opened > begin || meeting != Meeting::Pair) {
                        met.push((meeting, by, opened));
                    }
                    if release.is_none_or(|r| (opened, r.pattern) > (r.time, pattern)) {
                        release = Some(Release { time: opened, by, pattern, meeting });
                    }
                }
            }
        }

        let what = what as usize;
        if release.is_none() && standing[what] == Some(Pattern::OmpIdle) {
            let (pattern, meeting) = (Pattern::OmpIdle, Meeting::Pair);
            release = Some(Release { time: end, by: main, pattern, meeting });
        }
        let (mut rest, mut counted) = (begin, 0);
        let region = timeline.spots[what].place.region().unwrap_or(NOWHERE);
        let mut pattern = standing[what];
        if let Some(Release { time, by, pattern: found, .. }) = release {
            pattern = pattern.or(Some(found));
            let (from, to) = (begin.max(first), time.min(end).min(last));
            if from < to && by as usize != thread {
                if from > begin {
                    slices.push(Slice { end: from, what: place_of[what] });
                }
                slices.push(Slice { end: to, what: WAITING });
                (rest, counted) = (to, scope.overlap(from, to));
                // What delays a lock is what its holder does meanwhile, not what it did before.
                let since = match found {
                    Pattern::OmpLock => from,
                    _ => meetings.last(context, thread, by as usize).clamp(first, from),
                };
                let (counted, waiter) = (if chosen { counted } else { 0 }, thread as ThreadId);
                waits.push(Wait {
                    begin: from,
                    end: to,
                    since,
                    counted,
                    waiter,
                    by,
                    symptom: (found, region),
                });
            }
        }
        if rest < end {
            slices.push(Slice { end, what: place_of[what] });
        }
        let own = scope.overlap(rest, end);
        let all_waiting = standing[what].is_some_and(|pattern| pattern != Pattern::OmpIdle)
            && release.is_none_or(|release| release.meeting != Meeting::Team);
        let unexplained = if all_waiting { own } else { 0 };
        spot_ns[what] += counted + own;
        if let Some(pattern) = pattern.filter(|_| counted + unexplained > 0) {
            spot_wait_ns[what] += counted + unexplained;
            let total = waiting.entry((pattern, region)).or_default();
            total.count += 1;
            total.ns += counted + unexplained;
            total.unexplained_ns += unexplained;
            let start = begin.max(first);
            let by = release.map(|release| release.by).filter(|_| counted > 0);
            lister.wait(thread as ThreadId, (pattern, region), (start, counted + unexplained), by);
        }
        met.drain(..).for_each(|(meeting, with, time)| meetings.note(context, meeting, with, time));
        begin = end;
    }
    lister.finish();
    Resolved {
        course: Spool::default(),
        slices: slices.finish(),
        places,
        waits: waits.finish(),
        links: binding.finish(),
        spot_ns,
        spot_wait_ns,
        waiting: waiting.into_iter().collect(),
    }
}

/// The pattern of a spot where a thread does nothing but wait.
fn standing_pattern(context: &Context, spot: &Spot) -> Option<Pattern> {
    match (spot.class, context.role(spot.place)) {
        (Class::Idle, _) => Some(Pattern::OmpIdle),
        (Class::Runtime, Some(Role::Barrier | Role::ImplicitBarrier)) => Some(Pattern::OmpBarrier),
        (Class::Runtime, Some(Role::LockWait)) => Some(Pattern::OmpLock),
        (Class::Runtime, Some(Role::TaskWait)) => Some(Pattern::OmpTaskwait),
        _ => None,
    }
}
