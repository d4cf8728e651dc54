//! Runs the recorded dependencies again with other durations.
//!
//! Each thread goes forward until it needs a gate that is not open yet. Several scenarios are
//! replayed side by side, since following the graph costs more than the arithmetic.

pub(crate) mod scenario;
pub(crate) mod selection;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use self::scenario::{Scenario, TurnCounter};
use crate::Analysis;
use crate::graph::Link;
use crate::place::{Class, Slice, Spot};
use crate::scope::ScopeCursor;
use crate::share::in_parallel;
use crate::store::{Reader, Record};

const LANES: usize = 8;

/// A time in each scenario, in nanoseconds.
type Times = [f64; LANES];

/// Threads run this many slices at a time, so that none gets far ahead and piles up open gates.
const BURST: usize = 256;

/// The length of the window under each scenario.
pub(crate) fn predict(analysis: &Analysis, scenarios: &[&Scenario]) -> Vec<f64> {
    let batches = scenarios.chunks(LANES);
    let slices: usize = analysis.resolved.iter().map(|own| own.course.len()).sum();
    let done =
        analysis.survey.context.trace.progress.begin("replaying", (slices * batches.len()) as u64);
    in_parallel(batches, |batch| replay(analysis, batch, &done)[..batch.len()].to_vec()).concat()
}

struct Gate {
    opens: Times,
    /// `None` until the first signal.
    signals_due: Option<u32>,
    takers: u32,
    parked: Vec<usize>,
}

struct Runner<'a> {
    slices: Reader<'a, Slice>,
    spots: &'a [Spot],
    links: Reader<'a, Link>,
    scope: ScopeCursor<'a>,
    /// By spot: what each scenario adds per nanosecond, and a bit for each that frees it of gates.
    growth: Vec<Times>,
    unbound: Vec<u8>,
    /// The scenarios that level it turn by turn.
    turns: Vec<(usize, &'a [f64], TurnCounter<'a>)>,
    next_slice: usize,
    next_link: usize,
    /// The recorded time that `times` stands for.
    recorded: u64,
    times: Times,
    parked: bool,
    /// The recorded time at which its process's part of the window ends, until that is reached.
    stop: Option<u64>,
}

#[derive(Default)]
struct Replay {
    gates: FxHashMap<u64, Gate>,
    /// Threads that can go on, the earliest first.
    ready: BinaryHeap<Reverse<(u64, usize)>>,
    woken: Vec<usize>,
    end: Times,
    still_to_stop: usize,
}

fn replay(analysis: &Analysis, scenarios: &[&Scenario], done: &AtomicU64) -> Times {
    let survey = &analysis.survey;
    let mut runners: Vec<_> = (0..survey.scans.len()).map(|t| Runner::new(analysis, t)).collect();
    for (lane, scenario) in scenarios.iter().enumerate() {
        for &(thread, spot, growth) in &scenario.growth {
            let total = &mut runners[thread].growth[spot][lane];
            *total = (1.0 + *total) * (1.0 + growth) - 1.0;
        }
        for &(thread, spot) in &scenario.unbound {
            runners[thread].unbound[spot] |= 1 << lane;
        }
        for pool in &scenario.pools {
            for (thread, weights) in &pool.members {
                runners[*thread].turns.push((lane, &pool.means, TurnCounter::new(weights)));
            }
        }
    }
    let mut replay = Replay::default();
    for (thread, time) in (0..survey.linked.len()).filter_map(|process| survey.ending(process)) {
        runners[thread].stop = Some(time.min(survey.window.end));
        replay.still_to_stop += 1;
    }
    replay.ready.extend((0..runners.len()).map(|thread| Reverse((0, thread))));
    while replay.still_to_stop > 0 {
        let next = replay.ready.pop().map(|Reverse((_, thread))| thread);
        let Some(thread) = next.or_else(|| free_earliest(&mut runners)) else { break };
        let before = runners[thread].next_slice / BURST;
        if runners[thread].run(thread, &mut replay) {
            replay.ready.push(Reverse((runners[thread].recorded, thread)));
        }
        if runners[thread].next_slice / BURST > before {
            done.fetch_add(BURST as u64, Relaxed);
        }
        for thread in replay.woken.drain(..) {
            if std::mem::take(&mut runners[thread].parked) {
                replay.ready.push(Reverse((runners[thread].recorded, thread)));
            }
        }
    }
    replay.end.map(|end| (end - survey.window.start as f64).max(0.0))
}

/// Wrongly matched messages can close a ring of gates. The earliest step then skips its gate, and
/// keeps its recorded length.
fn free_earliest(runners: &mut [Runner]) -> Option<usize> {
    let parked = runners.iter_mut().enumerate().filter(|(_, runner)| runner.parked);
    let (thread, runner) = parked.min_by_key(|(_, runner)| runner.recorded)?;
    runner.parked = false;
    runner.next_link += 1;
    Some(thread)
}

impl<'a> Runner<'a> {
    fn new(analysis: &'a Analysis, thread: usize) -> Self {
        let timeline = &analysis.survey.scans[thread].timeline;
        Self {
            slices: analysis.resolved[thread].course.reader(),
            spots: &timeline.spots,
            links: analysis.resolved[thread].links.reader(),
            scope: analysis.survey.scope_of(thread),
            growth: vec![[0.0; LANES]; timeline.spots.len()],
            unbound: vec![0; timeline.spots.len()],
            turns: Vec::new(),
            next_slice: 0,
            next_link: 0,
            recorded: 0,
            times: [0.0; LANES],
            parked: false,
            stop: None,
        }
    }

    /// Runs one burst. False if it has ended or is parked.
    fn run(&mut self, thread: usize, replay: &mut Replay) -> bool {
        for _ in 0..BURST {
            let Some(slice) = self.slices.try_get(self.next_slice) else { return false };
            let step = self.next_slice as u64;
            while let Some(link) =
                self.links.try_get(self.next_link).filter(|l| l.key() >> 1 == step)
            {
                if !self.pass(link, slice, thread, replay) {
                    self.parked = true;
                    return false;
                }
                self.next_link += 1;
            }
            self.spend(slice);
            if let Some(stop) = self.stop.take_if(|stop| *stop <= slice.end) {
                raise(&mut replay.end, &self.times, slice.end - stop, 0);
                replay.still_to_stop -= 1;
            }
        }
        true
    }

    #[inline]
    fn pass(&mut self, link: Link, slice: Slice, thread: usize, replay: &mut Replay) -> bool {
        let (Link::Signal { gate: id, .. } | Link::Await { gate: id, .. }) = link;
        let fresh =
            || Gate { opens: [0.0; LANES], signals_due: None, takers: 0, parked: Vec::new() };
        let gate = replay.gates.entry(id).or_insert_with(fresh);
        match link {
            Link::Signal { inputs, takers, .. } => {
                raise(&mut gate.opens, &self.times, 0, 0);
                gate.signals_due = Some(gate.signals_due.unwrap_or(inputs).saturating_sub(1));
                gate.takers += takers;
                if gate.signals_due == Some(0) {
                    replay.woken.append(&mut gate.parked);
                }
            }
            Link::Await { .. } if gate.signals_due != Some(0) => {
                gate.parked.push(thread);
                return false;
            }
            Link::Await { opened, .. } => {
                let unbound = self.unbound[slice.what as usize];
                let unbound =
                    if unbound != 0 && self.scope.at(self.recorded).0 { unbound } else { 0 };
                // A gate that seems to open after the step's end shows how far the clocks differ.
                raise(&mut self.times, &gate.opens, opened.saturating_sub(slice.end), unbound);
                self.recorded = self.recorded.max(opened.min(slice.end));
                gate.takers = gate.takers.saturating_sub(1);
            }
        }
        if gate.signals_due == Some(0) && gate.takers == 0 {
            replay.gates.remove(&id);
        }
        true
    }

    /// Spends what is left of the slice once its gates are open.
    #[inline]
    fn spend(&mut self, Slice { end, what }: Slice) {
        let (own, changed) = ((end - self.recorded) as f64, self.scope.overlap(self.recorded, end));
        for (time, growth) in self.times.iter_mut().zip(self.growth[what as usize]) {
            *time += own + changed as f64 * growth;
        }
        for (lane, means, counter) in &mut self.turns {
            let is_work = self.spots[what as usize].class == Class::Work;
            if let Some((turn, is_new, ns)) = counter.follow(what, is_work, changed) {
                self.times[*lane] += if is_new { means[turn] - ns } else { -ns };
            }
        }
        (self.recorded, self.next_slice) = (end, self.next_slice + 1);
    }
}

/// Raises each time to `floor` less `lead`, but for the lanes with a bit in `except`.
#[inline]
fn raise(times: &mut Times, floor: &Times, lead: u64, except: u8) {
    for (lane, (time, floor)) in times.iter_mut().zip(floor).enumerate() {
        let floor = floor - lead as f64;
        *time = if except >> lane & 1 == 0 && floor > *time { floor } else { *time };
    }
}
