//! The one pass over a thread's events. It leaves totals, a timeline and a list of operations.

pub(crate) mod annotations;
mod counters;
mod events;
mod excerpt;
pub(crate) mod observed;
pub(crate) mod own_calls;
mod own_regions;
mod polls;
pub(crate) mod timeline;
mod whole_calls;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use weft_format::Misuse;
use weft_read::activity::{Activity, PollLoop, Walk};

pub use self::counters::Number;
pub(crate) use self::counters::{Counted, Series};
pub(crate) use self::excerpt::Extent;
use self::excerpt::Restart;
use self::observed::{Observed, SampleContext};
use self::own_calls::{Effort, FileUse, OpenCall, OwnCalls};
use self::timeline::{CHUNK, IDLE, ROOT, Timeline, TimelineWriter, UNRECORDED};
use crate::model::alike::Alike;
use crate::model::call_tree::{Node, Timer, Tree};
use crate::model::context::Context;
use crate::model::edges::Step;
use crate::model::place::{Class, NOWHERE};
use crate::model::rare::Rare;
use crate::model::scope::{Scope, ScopeCursor};
use crate::sources::batch::Batch;
use crate::sources::mpi::actions::Route;
use crate::sources::outlet::Outlet;
use crate::sources::{Action, Op, Position, Scans, ThreadScan, threads};
use crate::spool::{Spool, Writer};

#[derive(Serialize, Deserialize)]
pub(crate) struct Scanned {
    pub timeline: Timeline,
    pub nodes: Vec<Node>,
    /// The inclusive time of each name, which is given as its first region.
    pub names: Vec<(u32, Timer)>,
    pub notes: Notes,
    /// By cell.
    restarts: Rare<Vec<Restart>>,
    /// Only the thread's own worker needs them.
    #[serde(skip)]
    pub sample_contexts: Rare<Spool<SampleContext>>,
}

pub(crate) fn share_spots(scans: &mut [Scanned]) {
    let mut alike = Alike::default();
    for Scanned { timeline, .. } in scans {
        timeline.spots = alike.share(std::mem::take(&mut timeline.spots));
    }
}

/// Whatever else the events say.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Notes {
    pub events: u64,
    /// Calls that were folded into polls, and so are no events.
    pub polled_calls: u64,
    /// The time of polls within the steps of another call, by that one's spot and their own.
    pub polled_within: Rare<BTreeMap<(u32, u32), u64>>,
    /// Enters and leaves of the program's own regions, and of MPI's and OpenMP's.
    pub own_events: u64,
    pub library_events: u64,
    /// The recorder's measured time, for writing chunks and reading counters.
    pub overhead_ns: u64,
    pub gaps: u64,
    pub failed_calls: u64,
    pub counters: Rare<FxHashMap<u32, Series>>,
    /// Whether hardware or kernel counters were read at its events, within the limits or not.
    pub has_counts: bool,
    pub has_chunks: bool,
    /// Whether it looked for a message from any rank.
    pub has_wildcard_probes: bool,
    pub misuses: Rare<BTreeMap<(Misuse, u32), u64>>,
    /// Of MPI-IO, by file and whether it was written.
    pub files: Rare<BTreeMap<(u32, bool), FileUse>>,
    pub own_calls: Rare<OwnCalls>,
    pub effort: Effort,
    /// When it first left an initialisation, and last entered a finalisation.
    pub initialised: Option<u64>,
    pub finalising: Option<u64>,
    /// The time, region and error code of an abort.
    pub abort: Option<(u64, u32, i32)>,
    /// The regions inside which it began.
    pub inherited: Rare<Vec<u32>>,
    pub last: LastSeen,
    pub annotations: Rare<annotations::Annotations>,
}

/// Where the thread was when its events ended.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct LastSeen {
    /// Outermost first. A polling loop counts as being inside its call.
    pub open: Vec<u32>,
    pub class: Option<Class>,
    /// Since when it was in that step, or out of the last.
    pub since: u64,
    /// The region of the last step.
    pub after: Option<u32>,
    pub polling: bool,
    /// Whether that loop has several polls, any of which may end it.
    pub has_mixed_polls: bool,
    /// What the step is waiting for, other than its own operations.
    pub awaited: Vec<u32>,
    pub probed: Vec<Route>,
    pub lock: Option<u64>,
    /// The sleep or call on a file that it was in.
    pub own_call: Option<u32>,
    pub blocked_on: Option<threads::Awaited>,
}

struct Scanner<'a, 'l, 'o> {
    context: &'a Context<'a>,
    tree: Tree,
    timeline: TimelineWriter,
    notes: Notes,
    now: u64,
    /// `attend` is due before any event at or after this time.
    attention: u64,
    scope: ScopeCursor<'a>,
    /// Whether the present is within the limits, and when that changes.
    counts: bool,
    scope_changes: u64,
    /// The spot of the innermost region.
    spot: u32,
    /// The open step if `in_step`, and otherwise the last one.
    step: Step,
    step_region: u32,
    step_class: Class,
    in_step: bool,
    /// The spot of the open step if that is a pause, or begins a chunk.
    pause: Option<u32>,
    /// Whether a step is open whose end `note_leave` must see.
    step_is_noted: bool,
    ops: Batch<'l, 'o>,
    /// Whether the call about to be entered goes on with a polling loop's step.
    step_goes_on: bool,
    sources: Scans,
    /// Time in runtime steps, and idle.
    runtime_ns: u64,
    /// Time in steps of any kind, and in calls on files and sleeps, that have ended.
    steps_ns: u64,
    observed: Observed<'a>,
    own_messages: Writer<annotations::MessageEnd>,
    call: Option<OpenCall>,
    /// The file of the open call of MPI's.
    file: Option<(u32, bool)>,
    /// Set once only the reader's own closing events remain.
    ended: bool,
    restarts: Vec<Restart>,
    /// It reads no further than this.
    until: u64,
}

pub(crate) fn scan(
    context: &Context,
    thread: usize,
    scope: &Scope,
    extent: Extent,
    outlet: Outlet,
) -> Scanned {
    let track = context.track(thread);
    let class = match extent {
        Extent::Whole => Class::outside(track.kind()),
        Extent::Part { whole, .. } => whole.nodes[0].class,
        Extent::Nothing => Class::Work,
    };
    // A worker is idle for as long as it stands for its slot.
    let (life, spot) = match class {
        Class::Idle => (context.threads[thread].slot_interval.clone(), IDLE),
        Class::Work => (track.life(), ROOT),
        // After its last operation, nothing is known to need it.
        Class::EmptyQueue => (track.life().start..track.life().start, IDLE),
        _ => (track.life(), UNRECORDED),
    };
    let mut tree = Tree::new(class);
    tree.nodes[0].spot = spot;
    let mut scanner = Scanner {
        context,
        tree,
        timeline: TimelineWriter::new(context, class),
        notes: Notes::default(),
        now: 0,
        attention: 0,
        scope: scope.cursor(&(0..u64::MAX)),
        counts: false,
        scope_changes: 0,
        spot: UNRECORDED,
        step: Step { thread: thread as u32, ..Step::default() },
        step_region: NOWHERE,
        step_class: Class::Unrecorded,
        in_step: true,
        pause: None,
        step_is_noted: false,
        ops: Batch::new(outlet),
        step_goes_on: false,
        sources: Scans::default(),
        runtime_ns: 0,
        steps_ns: 0,
        observed: Observed::new(context, thread),
        own_messages: Writer::new(&context.store),
        call: None,
        file: None,
        ended: false,
        restarts: Vec::new(),
        until: if matches!(extent, Extent::Nothing) { 0 } else { u64::MAX },
    };
    let mut from = 0;
    if let Extent::Part { whole, cell, until } = extent {
        let restart = whole.restarts[cell as usize];
        scanner.tree = Tree::shaped_like(&whole.nodes, &whole.names);
        scanner.timeline.adopt(&whole.timeline.spots);
        (from, scanner.timeline.last_site, scanner.until) =
            (restart.time, restart.last_site, until);
    }
    scanner.attend(life.start);

    let mut walk = track.walk_from(from);
    while (scanner.now < scanner.until || scanner.ended) && !context.store.has_failed() {
        if let Some(cursor) =
            walk.plain_cursor().filter(|_| !scanner.in_step && scanner.call.is_none())
        {
            scanner.take_own_regions(cursor);
            if scanner.take_whole_calls(cursor) {
                continue;
            }
        }
        if let Some((now, activity)) = walk.next_plain() {
            scanner.take(now, activity, &walk);
        } else if !scanner.take_next(&mut walk) {
            break;
        }
    }
    scanner.notes.events += walk.folded_events();
    scanner.notes.inherited = Vec::from_iter(walk.inherited().iter().map(|region| region.0)).into();
    scanner.finish(life.end)
}

impl Scanner<'_, '_, '_> {
    #[inline(always)]
    fn take(&mut self, now: u64, activity: Activity, walk: &Walk) {
        self.notes.events += u64::from(!matches!(activity, Activity::Polled | Activity::End));
        match activity {
            Activity::Enter { region, is_call } => self.enter(now, region.0, is_call.into()),
            Activity::Leave => self.leave(now),
            Activity::Event(event) => self.take_event(now, event, walk.channels()),
            Activity::Polled => self.take_polls(walk.polls()),
            Activity::Gap => self.begin_gap(now),
            Activity::End => self.note_end(walk.open_polls()),
        }
    }

    /// False at the end.
    #[inline(never)]
    fn take_next(&mut self, walk: &mut Walk) -> bool {
        walk.next().map(|(now, activity)| self.take(now, activity, walk)).is_some()
    }

    /// Brings the totals up to `now`.
    #[inline(always)]
    fn reach(&mut self, now: u64) {
        if now >= self.attention {
            self.attend(now);
        }
        self.charge(now);
    }

    #[inline(always)]
    fn charge(&mut self, now: u64) {
        if now > self.observed.due {
            self.place_observations(now);
        }
        let duration = now.saturating_sub(self.now);
        self.now += duration;
        self.tree.charge(if self.counts { duration } else { 0 });
        if !self.in_step {
            self.timeline.work(self.spot, duration);
        }
    }

    /// Deals with all that is rare: the end of a gap, a cell or the limits.
    #[cold]
    fn attend(&mut self, now: u64) {
        self.pass_cells(now);
        if self.in_step && self.step_class == Class::Unrecorded {
            self.spot = UNRECORDED;
            self.place_observations(now);
            self.now = self.now.max(now);
            (self.counts, self.scope_changes) = self.scope.at(self.now);
            self.switch();
        }
        self.cross_limits(now);
        self.attention = self.scope_changes.min(self.next_cell()).min(self.until);
    }

    fn cross_limits(&mut self, now: u64) {
        while self.scope_changes <= now && self.scope_changes < u64::MAX {
            self.charge(self.scope_changes);
            self.mark();
            (self.counts, self.scope_changes) = self.scope.at(self.now);
        }
    }

    #[inline(always)]
    fn enter(&mut self, now: u64, region: u32, calls: u64) {
        self.reach(now);
        if self.context.facts(region).role.is_own_call() && self.call.is_none() {
            return self.begin_call(region, calls > 0);
        }
        self.tree.enter(self.context, region, if self.counts { calls } else { 0 });
        self.follow_top();
    }

    #[inline(always)]
    fn leave(&mut self, now: u64) {
        self.reach(now);
        if let Some(call) = self.call.filter(|call| call.depth == self.tree.depth()) {
            return self.end_call(call);
        }
        if self.step_is_noted || self.sources.watched_depth() == self.tree.depth() {
            self.note_leave();
        }
        self.tree.leave();
        self.follow_top();
    }

    #[inline(always)]
    fn follow_top(&mut self) {
        if self.in_step || self.tree.top().class != Class::Work {
            self.switch_inlined();
        } else {
            self.notes.own_events += 1;
            self.spot = self.timeline.spot(self.context, &mut self.tree.nodes, self.tree.top);
        }
    }

    #[inline(never)]
    fn switch(&mut self) {
        self.switch_inlined();
    }

    /// Ends the open step, and begins one if the innermost region is not the program's own.
    #[inline(always)]
    fn switch_inlined(&mut self) {
        self.notes.library_events += 1;
        let spot = self.timeline.spot(self.context, &mut self.tree.nodes, self.tree.top);
        let &Node { class, region, .. } = self.tree.top();
        if !std::mem::take(&mut self.step_goes_on) {
            self.end_step();
            if class != Class::Work {
                self.begin_step(class, region);
            }
        }
        self.spot = spot;
    }

    #[inline(never)]
    fn begin_step(&mut self, class: Class, region: u32) {
        self.complete_ops();
        self.step.index = self.timeline.begin_step(region);
        (self.step.enter, self.step.leave) = (self.now, self.now);
        (self.step_class, self.step_region, self.in_step) = (class, region, true);
        self.step_is_noted = self.file.is_some() || self.step_role().is_some_and(events::is_noted);
        if !self.ended {
            let last = &mut self.notes.last;
            last.awaited.clear();
            last.probed.clear();
        }
    }

    /// Nothing more can be added to the last step.
    #[inline(always)]
    fn complete_ops(&mut self) {
        self.ops.end_step(self.step.leave, || {
            matches!(self.step_class, Class::Mpi | Class::Device)
                && !(self.ended && self.step.enter == self.notes.last.since)
        });
    }

    #[inline(always)]
    fn end_step(&mut self) {
        if !std::mem::take(&mut self.in_step) {
            return;
        }
        (self.step.leave, self.step_is_noted) = (self.now, false);
        self.steps_ns += self.now - self.step.enter;
        let spot = match self.step_class {
            Class::Unrecorded => self.pause.take().unwrap_or(UNRECORDED),
            _ => self.spot,
        };
        self.timeline.end_step(self.now, spot);
        match self.step_class {
            Class::Runtime | Class::Idle => self.note_runtime_step(self.now - self.step.enter),
            Class::Blocked => self.note_blocked(self.now - self.step.enter),
            _ => {}
        }
    }

    /// Remembers where the thread's own events ended.
    #[cold]
    fn note_end(&mut self, polls: Option<&PollLoop>) {
        polls.inspect(|polls| self.reach(polls.time.start));
        self.ended = true;
        let last = &mut self.notes.last;
        last.open = self.tree.open_regions();
        last.class = Some(if self.in_step { self.step_class } else { Class::Work });
        last.since = if self.in_step { self.step.enter } else { self.step.leave };
        last.after = Some(self.step_region).filter(|&region| region != NOWHERE && !self.in_step);
        (last.lock, last.blocked_on) = (self.sources.awaited_lock(), self.sources.blocked_on());
        last.own_call = self.call.map(|call| call.region);
        polls.inspect(|polls| self.note_last_polls(polls));
    }

    fn finish(mut self, end: u64) -> Scanned {
        if !self.ended {
            self.note_end(None);
            self.end_step();
            (0..self.tree.depth()).for_each(|_| self.tree.leave());
            self.begin_step(Class::Unrecorded, NOWHERE);
        }
        self.pass_cells(u64::MAX);
        if !(self.in_step && self.step_class == Class::Unrecorded) {
            self.reach(end);
        }
        self.now = self.now.max(end);
        self.end_step();
        self.begin_step(Class::Unrecorded, NOWHERE);
        self.spot = UNRECORDED;
        self.place_observations(u64::MAX);
        self.now = self.now.max(self.context.trace.end);
        self.end_step();
        self.ops.flush();
        if self.own_messages.len() > 0 {
            self.notes.annotations.messages = self.own_messages.finish();
        }
        let Tree { nodes, names, .. } = self.tree;
        let (timeline, roots) = self.timeline.finish();
        self.notes.effort.cpu_ns = self.observed.cpu_ns;
        self.notes.effort.queued_ns = self.observed.queued_ns;
        let sample_contexts = self.observed.finish(self.context, &roots);
        Scanned {
            timeline,
            nodes,
            names,
            notes: self.notes,
            restarts: self.restarts.into(),
            sample_contexts: sample_contexts.into(),
        }
    }
}

impl ThreadScan for Scanner<'_, '_, '_> {
    #[inline]
    fn position(&self) -> Position {
        Position {
            now: self.now,
            region: self.tree.top().region,
            depth: self.tree.depth(),
            step: self.step,
            step_role: self.step_role(),
            step_class: self.step_class,
            is_in_step: self.in_step,
            has_ended: self.ended,
        }
    }

    #[inline]
    fn busy_ns(&self) -> u64 {
        let waiting = self.in_step && matches!(self.step_class, Class::Runtime | Class::Idle);
        (if waiting { self.step.enter } else { self.now }) - self.runtime_ns
    }

    fn mark_at(&mut self, now: u64) {
        self.reach(now);
        self.mark();
    }

    fn begin_chunk(&mut self, now: u64) {
        self.reach(now);
        if !self.in_step {
            (self.pause, self.notes.has_chunks) = (Some(CHUNK), true);
            self.mark();
        }
    }

    fn mark(&mut self) {
        if !self.in_step {
            self.begin_step(Class::Unrecorded, NOWHERE);
            self.end_step();
        }
    }

    #[inline(always)]
    fn act(&mut self, action: impl Into<Action>) {
        let (time, step, region, counts) = (self.now, self.step, self.step_region, self.counts);
        self.ops.push(Op { time, step, region, counts, action: action.into() });
    }
}
