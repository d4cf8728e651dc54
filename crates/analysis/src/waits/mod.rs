//! Finds one thread's waits from its timeline and its links.

mod checkpoints;
mod own_time;

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use weft_format::CommId;

use self::checkpoints::{CheckpointWriter, Checkpoints};
use crate::Error;
use crate::model::context::{Context, Duty, ThreadId};
use crate::model::edges::{Await, Dependency, Meeting, Signal, ThreadLinks, Wakeup, is_join};
use crate::model::lister::Lister;
use crate::model::patterns::{Pattern, Symptom};
use crate::model::place::{Class, NOWHERE, Place, Slice, Spot};
use crate::model::rare::{Rare, impl_empty};
use crate::model::scope::ScopeCursor;
use crate::sources::standing_pattern;
use crate::spool::{Lanes, Merge, Record, Rows, Spool, Table, Writer};
use crate::survey::Survey;

/// A wait that another thread ended. It lies within the window.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wait {
    pub begin: u64,
    pub end: u64,
    /// When the two threads were last in step.
    pub since: u64,
    /// How much of it is within the report's times.
    pub counted: u64,
    pub waiter: ThreadId,
    pub by: ThreadId,
    pub symptom: Symptom,
}

/// What does not count is stored, which is mostly nothing.
impl Lanes for Wait {
    const COUNT: usize = 12;

    #[inline(always)]
    fn put(self, row: &mut &mut [u32]) {
        let length = self.end - self.begin;
        ((self.end, length), (self.begin - self.since, length - self.counted)).put(row);
        ((self.waiter, self.by), self.symptom).put(row);
    }

    #[inline(always)]
    fn take(row: &mut &[u32]) -> Self {
        let ((end, length), (before, uncounted)): ((u64, u64), (u64, u64)) = Lanes::take(row);
        let ((waiter, by), symptom) = Lanes::take(row);
        let (begin, counted) = (end - length, length - uncounted);
        Self { begin, end, since: begin - before, counted, waiter, by, symptom }
    }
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

/// The indexes of `Place::Waiting` and `Place::OnDevice` in `Past::places`.
pub(crate) const WAITING: u32 = 0;
pub(crate) const ON_DEVICE: u32 = 1;

/// Which of those two a wait counts as.
#[inline(always)]
pub(crate) fn waiting_place(pattern: Pattern) -> u32 {
    if pattern == Pattern::Device { ON_DEVICE } else { WAITING }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ThreadWaits {
    /// The timeline as it was scanned, by spot.
    pub timeline: Spool<Slice>,
    /// Only the thread's own worker needs it.
    #[serde(skip)]
    pub past: Rare<Past>,
    /// The links that bind, in order: those of pairs, and those of joins. They pack better apart.
    pub signals: [Spool<Signal>; 2],
    pub awaits: [Spool<Await>; 2],
    /// What counts of each spot's time, and of the waiting in that.
    pub spot_ns: Vec<u64>,
    pub spot_wait_ns: Vec<u64>,
    /// Each spot's time outside the window, unless the report is limited in time.
    pub spot_outside_ns: Vec<u64>,
    /// In order.
    pub waiting: Box<[(Symptom, Waiting)]>,
    /// The crossings of a network that its steps in the window would wait for.
    pub rounds: u64,
}

/// What the search for causes reads.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Past {
    pub checkpoints: Checkpoints,
    /// Ascending.
    pub places: Vec<Place>,
    /// By spot, an index into those.
    pub place_of: Vec<u32>,
    pub waits: Spool<Wait>,
}

impl_empty!(Past);

/// When a thread was last in step with each other.
#[derive(Default)]
struct Meetings {
    pairs: Table<ThreadId, u64>,
    team: u64,
    /// The latest first.
    comms: Vec<(u32, u64)>,
    /// The largest communicator is the likeliest to hold any other thread, so it is never dropped.
    widest: Option<(u32, u64)>,
}

impl Meetings {
    #[inline(always)]
    fn note(&mut self, context: &Context, meeting: Meeting, with: ThreadId, time: u64) {
        match meeting {
            Meeting::Pair => *self.pairs.get_or_add(with, || 0) = time,
            Meeting::Team => self.team = time,
            Meeting::Comm(comm) => self.note_comm(context, comm, time),
            Meeting::Excuse => {}
        }
    }

    fn note_comm(&mut self, context: &Context, comm: u32, time: u64) {
        const REMEMBERED: usize = 8;
        match self.comms.first_mut() {
            Some(latest) if latest.0 == comm => latest.1 = time,
            _ => {
                self.comms.retain(|&(known, _)| known != comm);
                self.comms.truncate(REMEMBERED - 1);
                self.comms.insert(0, (comm, time));
            }
        }
        let size = |comm| context.trace.comm(CommId(comm)).traced();
        if self.widest.is_none_or(|(widest, _)| widest == comm || size(comm) >= size(widest)) {
            self.widest = Some((comm, time));
        }
    }

    fn last(&mut self, context: &Context, own: usize, other: usize) -> u64 {
        let process = context.process_of(other);
        let together = if context.threads[own].process == context.threads[other].process {
            self.team
        } else {
            let mut comms = self.comms.iter().chain(&self.widest);
            comms
                .find(|(comm, _)| process.membership(CommId(*comm)).is_some())
                .map_or(0, |comm| comm.1)
        };
        together.max(self.pairs.get(other as ThreadId).copied().unwrap_or(0))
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

/// What the search needs to know of a spot.
#[derive(Clone, Copy)]
struct SpotState {
    /// An index into `Past::places`.
    place: u32,
    region: u32,
    standing: Option<Pattern>,
    /// A wait there passes delays on, but is no loss itself.
    is_free: bool,
    ns: u64,
    wait_ns: u64,
    outside_ns: u64,
}

struct Search<'a> {
    context: &'a Context<'a>,
    thread: ThreadId,
    window: Range<u64>,
    scope: ScopeCursor<'a>,
    spots: Vec<SpotState>,
    meetings: Meetings,
    /// Where the next slice begins.
    now: u64,
    checkpoints: CheckpointWriter,
    waits: Writer<Wait>,
    signals: [Writer<Signal>; 2],
    awaits: [Writer<Await>; 2],
    /// The meetings that the present slice ends with.
    met: Vec<(Meeting, ThreadId, u64)>,
    /// Waiting until then is no loss.
    excused_until: u64,
    waiting: Table<Symptom, Waiting>,
    rounds: u64,
    lister: Lister<'a>,
}

/// Takes the links of this worker's threads, and their timelines out of the survey.
pub(crate) fn find(
    survey: &mut Survey,
    links: Vec<Vec<ThreadLinks>>,
) -> Result<Vec<ThreadWaits>, Error> {
    let own = survey.context.own_threads.clone();
    let of_thread = |(thread, links): (_, Vec<_>)| find_in_thread(survey, thread, &links);
    let mut found =
        survey.context.spooling_stage("finding waits", own.clone().zip(links), of_thread)?;
    for (thread, waits) in own.zip(&mut found) {
        waits.timeline = std::mem::take(&mut survey.scans.get_mut(thread).timeline.slices);
    }
    Ok(found)
}

fn find_in_thread(survey: &Survey, thread: usize, links: &[ThreadLinks]) -> ThreadWaits {
    let (context, timeline) = (&survey.context, &survey.scans[thread].timeline);
    let mut places: Vec<_> = timeline.spots.iter().map(|spot| spot.place).collect();
    places.extend([Place::Waiting, Place::OnDevice]);
    places.sort_unstable();
    places.dedup();
    let state = |spot: &Spot| SpotState {
        place: places.partition_point(|&place| place < spot.place) as u32,
        region: spot.place.region().unwrap_or(NOWHERE),
        standing: standing_pattern(spot.class, context.role(spot.place)),
        is_free: spot.class == Class::Unrecorded
            || context.is_off_duty(thread, context.role(spot.place)),
        ns: 0,
        wait_ns: 0,
        outside_ns: 0,
    };
    let mut search = Search {
        context,
        thread: thread as ThreadId,
        window: survey.window.clone(),
        scope: survey.scope_of(thread),
        spots: timeline.spots.iter().map(state).collect(),
        meetings: Meetings::default(),
        now: 0,
        checkpoints: CheckpointWriter::new(&context.store, places.len()),
        waits: Writer::new(&context.store),
        signals: [(); 2].map(|()| Writer::new(&context.store)),
        awaits: [(); 2].map(|()| Writer::new(&context.store)),
        met: Vec::new(),
        excused_until: 0,
        waiting: Table::default(),
        rounds: 0,
        lister: Lister::new(context),
    };

    let (mut signals, mut dependencies) = (Vec::new(), Vec::new());
    for sides in links {
        match sides {
            ThreadLinks::Signals(spool) => signals.push(spool),
            ThreadLinks::Dependencies(spool) => dependencies.push(spool),
        }
    }
    let (mut signals, mut dependencies) = (Merge::new(signals), Merge::new(dependencies));
    let (mut slices, mut first) = (timeline.slices.reader(), 0);
    while first < slices.len() {
        let reach = signals.reach().min(dependencies.reach()).saturating_sub(first as u64);
        let run = slices.run_from(first).take(reach.max(1) as usize);
        let steps = first as u64..(first + run.len()) as u64;
        first += run.len();
        let links = (signals.take_keys(steps.clone()), dependencies.take_keys(steps.clone()));
        search.take_run(steps.start as u32, run, links);
    }
    search.lister.finish();
    let outside_ns =
        |spot: &SpotState| if survey.limits.limits_time() { 0 } else { spot.outside_ns };
    ThreadWaits {
        timeline: Spool::default(),
        past: Past {
            checkpoints: search.checkpoints.finish(),
            place_of: search.spots.iter().map(|spot| spot.place).collect(),
            places,
            waits: search.waits.finish(),
        }
        .into(),
        signals: search.signals.map(Writer::finish),
        awaits: search.awaits.map(Writer::finish),
        spot_ns: search.spots.iter().map(|spot| spot.ns).collect(),
        spot_wait_ns: search.spots.iter().map(|spot| spot.wait_ns).collect(),
        spot_outside_ns: search.spots.iter().map(outside_ns).collect(),
        waiting: BTreeMap::from_iter(search.waiting).into_iter().collect(),
        rounds: search.rounds,
    }
}

impl Search<'_> {
    /// Takes the slices from number `step` on, and all their links.
    #[inline(never)]
    fn take_run(
        &mut self,
        mut step: u32,
        slices: impl Iterator<Item = Slice>,
        (signals, dependencies): (&Rows<Wakeup>, &Rows<Dependency>),
    ) {
        let (mut next_signal, mut next_dependency) = (0, 0);
        // The next steps that have signals, dependencies and a checkpoint, and the least of those.
        let (mut signalling, mut depending, mut checked, mut due) = (step, step, step, step);
        let (mut now, mut whole_until) = (self.now, 0);
        for slice in slices {
            let (begin, mut release) = (std::mem::replace(&mut now, slice.end), None);
            if step == due {
                if step == checked {
                    checked = self.checkpoints.reach(step);
                }
                if step == signalling {
                    signalling = self.take_signals(step, begin, signals, &mut next_signal);
                }
                if step == depending {
                    (depending, release) = self.take_dependencies(
                        step,
                        begin..now,
                        dependencies,
                        &mut next_dependency,
                    );
                }
                due = signalling.min(depending).min(checked);
            }
            let spot = &mut self.spots[slice.what as usize];
            self.checkpoints.add_slice(spot.place, now - begin);
            if release.is_some() || spot.standing.is_some() {
                self.take_wait(begin, slice, release);
            } else if now < whole_until {
                spot.ns += now - begin;
            } else {
                let inside = self.scope.overlap(begin, now);
                (spot.ns, spot.outside_ns) =
                    (spot.ns + inside, spot.outside_ns + (now - begin - inside));
                whole_until = self.scope.whole_until(now);
            }
            step = step.wrapping_add(1);
        }
        self.now = now;
    }

    /// Takes those of one step, which begins `now`, and returns the next step that has any.
    #[inline(always)]
    fn take_signals(&mut self, step: u32, now: u64, signals: &Rows<Wakeup>, next: &mut u32) -> u32 {
        while let Some((mut signal, wakes)) = signals.get(*next) {
            if signal.step != step {
                return signal.step;
            }
            self.note_wakeup(wakes, now);
            *next += 1;
            // A broadcast's root signals one gate for each member. Once will do for a replay.
            while let Some((again, wakes)) = signals.get(*next)
                && (again.gate, again.inputs) == (signal.gate, 1)
            {
                self.note_wakeup(wakes, now);
                signal.takers += again.takers;
                *next += 1;
            }
            if signal.inputs > 1 || signal.takers > 0 {
                self.signals[usize::from(is_join(signal.gate))].push(signal);
            }
        }
        u32::MAX
    }

    #[inline(always)]
    fn note_wakeup(&mut self, wakes: Option<ThreadId>, now: u64) {
        if let Some(woken) = wakes {
            self.meetings.note(self.context, Meeting::Pair, woken, now);
        }
    }

    /// As `take_signals`. It also returns what let the step go on.
    #[inline(always)]
    fn take_dependencies(
        &mut self,
        step: u32,
        Range { start, end }: Range<u64>,
        dependencies: &Rows<Dependency>,
        next: &mut u32,
    ) -> (u32, Option<Release>) {
        let mut release: Option<Release> = None;
        let step_of = |at| dependencies.get(at).map_or(u32::MAX, |next| next.on.step);
        while step_of(*next) == step
            && let Some(Dependency { on, by, pattern, meeting, binds }) = dependencies.get(*next)
        {
            *next += 1;
            if meeting == Meeting::Excuse {
                self.excused_until = on.opened;
                continue;
            }
            if pattern == Pattern::ThreadJoin && self.dismisses(by as usize, start..end) {
                continue;
            }
            if binds {
                self.awaits[usize::from(is_join(on.gate))].push(on);
                // An excerpt may lack what was sent before the window, and must count the same.
                if self.window.contains(&start) && on.opened >= self.window.start {
                    self.rounds += u64::from(on.rounds.theirs);
                }
            }
            if on.opened > end {
                self.context.cells.note_span(start, on.opened);
            } else if on.opened > start || meeting != Meeting::Pair {
                self.met.push((meeting, by, on.opened));
            }
            if release.is_none_or(|r| (on.opened, r.pattern) > (r.time, pattern)) {
                release = Some(Release { time: on.opened, by, pattern, meeting });
            }
        }
        (step_of(*next), release)
    }

    /// Whether a join is the brief one of a helper that was told to end. That sleeps or polls for as
    /// long as the program lasts, so to depend on it would rule out every gain.
    #[cold]
    fn dismisses(&self, joined: usize, join: Range<u64>) -> bool {
        let age = join.end.saturating_sub(self.context.process_of(joined).start);
        self.context.threads[joined].duty == Duty::Helper && join.end - join.start < age / 8
    }

    /// For a slice in which the thread may have waited.
    #[inline(always)]
    fn take_wait(&mut self, begin: u64, slice: Slice, release: Option<Release>) {
        let (context, end) = (self.context, slice.end);
        let SpotState { place, region, standing, is_free, .. } = self.spots[slice.what as usize];
        let release = release.or_else(|| {
            let main = context.process_threads[context.threads[self.thread as usize].process]
                .threads
                .start;
            let (by, pattern, meeting) = (main as ThreadId, Pattern::OmpIdle, Meeting::Pair);
            (standing == Some(pattern)).then_some(Release { time: end, by, pattern, meeting })
        });
        let (mut rest, mut counted, mut excused) = (begin, 0, 0);
        let from = begin.max(self.window.start);
        if let Some(Release { time, by, pattern, .. }) = release
            && let to = time.min(end).min(self.window.end)
            && from < to
            && by != self.thread
        {
            self.checkpoints.add_wait(place, waiting_place(pattern), to - from);
            if self.excused_until > from {
                excused = self.scope.overlap(from, self.excused_until.min(to));
            }
            (rest, counted) = (to, self.scope.overlap(self.excused_until.clamp(from, to), to));
            let since = match pattern.is_caused_meanwhile() {
                true => from,
                false => self.meetings.last(context, self.thread as usize, by as usize),
            };
            self.waits.push(Wait {
                begin: from,
                end: to,
                since: since.clamp(self.window.start, from),
                counted: if is_free { 0 } else { counted },
                waiter: self.thread,
                by,
                symptom: (pattern, region),
            });
        }
        let own = self.scope.overlap(rest, end);
        let all_waiting = standing.is_some_and(|pattern| pattern != Pattern::OmpIdle)
            && release.is_none_or(|release| release.meeting != Meeting::Team);
        let unexplained = if all_waiting { own } else { 0 };
        let (spot, waited) = (&mut self.spots[slice.what as usize], counted + unexplained);
        spot.ns += excused + counted + own;
        spot.wait_ns += excused + waited;
        let pattern = standing.or(release.map(|release| release.pattern));
        if let Some(pattern) = pattern.filter(|_| waited > 0 && !is_free) {
            let total = self.waiting.get_or_add((pattern, region), Waiting::default);
            total.count += 1;
            total.ns += waited;
            total.unexplained_ns += unexplained;
            let by = release.map(|release| release.by).filter(|_| counted > 0);
            self.lister.wait(self.thread, (pattern, region), (from + excused, waited), by);
        }
        for (meeting, with, time) in self.met.drain(..) {
            self.meetings.note(context, meeting, with, time);
        }
    }
}
