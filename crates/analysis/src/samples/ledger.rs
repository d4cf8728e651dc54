//! Gives every second of a thread's life a class and a call path.
//!
//! Events say exactly how long the thread spent in each call, and in the work between. Samples say
//! on which paths. So each exact time is shared out among the paths that were sampled in it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use weft_format::Role;
use weft_read::Running;

use super::off_cpu::Account;
use super::symbols::{BLOCKED, Function, KERNEL, RECORDER, Symbols, UNSAMPLED};
use super::{Hit, Weight};
use crate::Analysis;
use crate::model::context::{Context, Duty};
use crate::model::place::{Class, NOWHERE, Place, Spot};
use crate::model::times::{Phase, TimeClass, Times};
use crate::survey::Survey;
use crate::words::seconds;

/// Blocked time below this share of the work has no place of its own.
const DIFFUSE: f64 = 0.02;

/// A time that is known exactly, or a part of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Pot {
    Work,
    /// The part of the last that was spent blocked, in a way that no event shows.
    Blocked,
    Call(u32),
    Idle,
}

/// What a time in the tree is of.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub program: u32,
    pub phase: Phase,
    pub class: TimeClass,
    pub path: Vec<Function>,
    /// The region of a call that no sample has met, so that `path` is only its name. Or `NOWHERE`.
    pub stray: u32,
}

pub(crate) type Entries = FxHashMap<Entry, u64>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ThreadTimes {
    pub life_s: f64,
    pub whole: Times,
    pub window: Times,
}

type Weights = FxHashMap<Vec<Function>, u64>;

/// The samples of one thread.
#[derive(Default)]
pub(super) struct Ledger {
    /// By whether it is in the window, and then as they are taken.
    weights: BTreeMap<(bool, Pot), BTreeMap<(Phase, TimeClass), Weights>>,
}

/// Where a settled ledger's times go.
pub(super) struct Books<'a> {
    pub program: u32,
    pub entries: &'a mut Entries,
    pub times: ThreadTimes,
}

impl Books<'_> {
    fn add(&mut self, phase: Phase, class: TimeClass, path: &[Function], stray: u32, ns: f64) {
        let ns = ns.round() as u64;
        self.times.whole[class] += seconds(ns);
        self.times.window[class] += if phase == Phase::Window { seconds(ns) } else { 0.0 };
        if ns > 0 && class != TimeClass::Idle {
            let entry = Entry { program: self.program, phase, class, path: path.into(), stray };
            let sum = self.entries.entry(entry).or_default();
            *sum = sum.saturating_add(ns);
        }
    }
}

fn class_of_call(context: &Context, region: u32) -> TimeClass {
    let facts = context.facts(region);
    match facts.class {
        Class::Mpi => TimeClass::Mpi,
        Class::Runtime => TimeClass::Runtime,
        Class::Offload => TimeClass::Device,
        _ if facts.role.is_file_call() => TimeClass::Io,
        _ => TimeClass::Blocked,
    }
}

fn pot_of(spot: &Spot) -> Option<Pot> {
    match (spot.class, spot.place) {
        _ if spot.call().is_some() => Some(Pot::Call(spot.call)),
        (Class::Work, _) => Some(Pot::Work),
        (Class::Idle, _) => Some(Pot::Idle),
        (Class::Mpi | Class::Runtime | Class::Blocked | Class::Offload, Place::Region(region)) => {
            Some(Pot::Call(region))
        }
        _ => None,
    }
}

impl Ledger {
    /// `spot` is where the thread was, if that is known.
    pub fn add(&mut self, context: &Context, hit: &Hit, spot: Option<&Spot>) {
        self.add_on(context, hit, spot, &hit.path.functions);
    }

    /// As `add`, with any numbers in place of the hit's functions.
    pub fn add_on(&mut self, context: &Context, hit: &Hit, spot: Option<&Spot>, path: &[u32]) {
        let mut leaf = None;
        let (pot, class, ns) = match (hit.weight, spot.map_or(Some(Pot::Work), pot_of)) {
            (Weight::Counter(_), _) | (_, None) => return,
            (Weight::Call(call), _) => (Pot::Call(call), class_of_call(context, call), hit.amount),
            // The call's length is sampled too, so this only stands in if that has been missed.
            (Weight::Cpu(Running::Call(call)), _) => {
                (Pot::Call(call.0), class_of_call(context, call.0), 1)
            }
            (Weight::Blocked, _) => {
                leaf = Some(BLOCKED);
                (Pot::Blocked, TimeClass::Blocked, hit.amount)
            }
            // A polling loop is one call, but what runs between its polls makes none.
            (_, Some(Pot::Call(call))) if !hit.path.ends_in_call && context.is_poll(call) => return,
            (_, Some(Pot::Call(call))) => {
                (Pot::Call(call), class_of_call(context, call), hit.amount)
            }
            (_, Some(Pot::Idle)) => return,
            _ if hit.path.is_in_mpi => (Pot::Work, TimeClass::Mpi, hit.amount),
            _ if hit.path.functions.last() == Some(&RECORDER) => {
                (Pot::Work, TimeClass::Recorder, hit.amount)
            }
            (Weight::Cpu(Running::Kernel), _) => {
                leaf = Some(KERNEL);
                (Pot::Work, TimeClass::Kernel, hit.amount)
            }
            _ => (Pot::Work, TimeClass::Work, hit.amount),
        };
        let of_pot = self.weights.entry((hit.phase == Phase::Window, pot)).or_default();
        let weights = of_pot.entry((hit.phase, class)).or_default();
        match weights.get_mut(path).filter(|_| leaf.is_none()) {
            Some(sum) => *sum = sum.saturating_add(ns),
            None => {
                let sum = weights.entry(path.iter().copied().chain(leaf).collect()).or_default();
                *sum = sum.saturating_add(ns);
            }
        }
    }

    fn paths(
        &self,
        key: (bool, Pot),
    ) -> impl Iterator<Item = (Phase, TimeClass, &[Function], f64)> {
        let all = self.weights.get(&key).into_iter().flatten();
        all.flat_map(|(&(phase, class), paths)| {
            paths.iter().map(move |(path, &ns)| (phase, class, &path[..], ns as f64))
        })
    }

    fn sampled_ns(&self, key: (bool, Pot)) -> f64 {
        self.paths(key).map(|(.., ns)| ns).sum()
    }

    /// For samples that no exact times go with.
    pub fn settle_as_sampled(&self, books: &mut Books) {
        for &key in self.weights.keys().filter(|key| key.1 != Pot::Blocked) {
            self.paths(key)
                .for_each(|(phase, class, path, ns)| books.add(phase, class, path, NOWHERE, ns));
        }
    }

    /// `account` is `None` for a thread without samples.
    pub fn settle(
        &self,
        analysis: &Analysis,
        symbols: &Symbols,
        thread: usize,
        account: Option<&Account>,
        books: &mut Books,
    ) {
        let (context, window) = (&analysis.survey.context, &analysis.survey.window);
        let (life, duty) = (life(&analysis.survey, thread), context.threads[thread].duty);
        let is_early =
            window.start.saturating_sub(life.start) > life.end.saturating_sub(window.end);
        for (key @ (in_window, pot), ns) in exact_times(analysis, thread) {
            let role =
                if let Pot::Call(call) = pot { Some(context.facts(call).role) } else { None };
            let phase = match role {
                _ if in_window => Phase::Window,
                Some(Role::Finalize) => Phase::After,
                _ if is_early || role == Some(Role::Init) => Phase::Before,
                _ => Phase::After,
            };
            // Shares a time out, or gives it to `unsampled` for want of paths.
            let mut share = |key,
                             ns: f64,
                             class: Option<TimeClass>,
                             unsampled: (TimeClass, Function, u32)| {
                let all = self.sampled_ns(key);
                if all == 0.0 {
                    books.add(phase, class.unwrap_or(unsampled.0), &[unsampled.1], unsampled.2, ns);
                }
                for (phase, own, path, weight) in self.paths(key).filter(|_| all > 0.0) {
                    // A stack that could not be followed says no more than none.
                    let stray = if path == [unsampled.1] { unsampled.2 } else { NOWHERE };
                    books.add(phase, class.unwrap_or(own), path, stray, ns * weight / all);
                }
            };
            let (ns, idle) = (ns as f64, Some(TimeClass::Idle));
            match pot {
                Pot::Call(call) => {
                    let class = class_of_call(context, call);
                    let is_idle = class == TimeClass::Blocked && context.is_off_duty(thread, role);
                    share(
                        key,
                        ns,
                        idle.filter(|_| is_idle),
                        (class, symbols.of_region(call), call),
                    );
                }
                Pot::Idle | Pot::Blocked => {
                    share(key, ns, idle, (TimeClass::Idle, UNSAMPLED, NOWHERE))
                }
                Pot::Work => {
                    let off = account.map_or(0.0, |own| own.off_cpu_ns(in_window)).min(ns);
                    let queued = off * account.map_or(0.0, Account::queued_share);
                    let unsampled = (TimeClass::Work, UNSAMPLED, NOWHERE);
                    share(key, ns - off, None, unsampled);
                    share(key, queued, Some(TimeClass::NoCore), unsampled);
                    let blocked =
                        if duty == Duty::Helper { idle } else { Some(TimeClass::Blocked) };
                    // A little is missing everywhere, as under a virtual machine.
                    let pot = if off - queued < DIFFUSE * ns { Pot::Work } else { Pot::Blocked };
                    share(
                        (in_window, pot),
                        off - queued,
                        blocked,
                        (TimeClass::Blocked, BLOCKED, NOWHERE),
                    );
                }
            }
        }
    }
}

/// A pool's worker is idle for as long as it stands for its slot.
pub(super) fn life(survey: &Survey, thread: usize) -> std::ops::Range<u64> {
    match survey.scans[thread].nodes[0].class {
        Class::Idle => survey.context.threads[thread].slot_interval.clone(),
        _ => survey.context.track(thread).life(),
    }
}

/// By whether they are in the window.
fn exact_times(analysis: &Analysis, thread: usize) -> BTreeMap<(bool, Pot), u64> {
    let (scan, mut times) = (&analysis.survey.scans[thread], BTreeMap::<_, u64>::new());
    for node in &scan.nodes {
        let pot = pot_of(&Spot::new(Place::Region(node.region), node.class, 0));
        pot.inspect(|&pot| *times.entry((false, pot)).or_default() += node.exclusive);
    }
    let mut shift = |from, to, ns: u64| {
        let left = times.entry(from).or_default();
        let ns = ns.min(*left);
        *left -= ns;
        *times.entry(to).or_default() += ns;
    };
    for (key, used) in &scan.notes.own_calls {
        shift((false, Pot::Work), (false, Pot::Call(key.region)), used.ns);
    }
    for (spot, &ns) in scan.timeline.spots.iter().zip(&analysis.thread_waits[thread].spot_ns) {
        pot_of(spot).inspect(|&pot| shift((false, pot), (true, pot), ns));
    }
    times
}

/// The times of a thread from its events alone, where its samples cannot be set against them.
pub(super) fn unsampled_times(
    analysis: &Analysis,
    symbols: &Symbols,
    thread: usize,
    account: Option<&Account>,
) -> ThreadTimes {
    let mut books =
        Books { program: 0, entries: &mut Entries::default(), times: ThreadTimes::default() };
    Ledger::default().settle(analysis, symbols, thread, account, &mut books);
    books.times
}
