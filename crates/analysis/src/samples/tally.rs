//! Sums up the samples of each process.

use std::collections::BTreeMap;
use std::sync::Mutex;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use weft_format::CounterId;
use weft_read::Running;

use super::ledger::{self, Books, Entries, Entry, Ledger, ThreadTimes};
use super::symbols::{Function, OTHER_THREADS, Symbols, UNSAMPLED};
use super::{Hit, Remains, Weight, read_process};
use crate::Analysis;
use crate::loops::trend::Period;
use crate::model::place::{Class, Place, Spot};
use crate::model::programs::Programs;
use crate::model::rare::Rare;
use crate::model::times::Phase;
use crate::names::Name;
use crate::scan::Counted;
use crate::workers::Collective;

/// A function's time in one stretch of code between two calls, with all that it calls.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Presence {
    pub ns: u64,
    /// The length of the longest path to it.
    pub depth: usize,
    pub ns_by_caller: BTreeMap<Function, u64>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Stretch {
    pub ns: u64,
    pub samples: u64,
    pub functions: BTreeMap<Function, Presence>,
}

impl Stretch {
    fn add(&mut self, hit: &Hit) {
        let (path, ns) = (hit.path, hit.amount);
        (self.ns, self.samples) = (self.ns + ns, self.samples + 1);
        for (at, function) in distinct(&path.functions[..path.own]) {
            let presence = self.functions.entry(function).or_default();
            presence.ns += ns;
            presence.depth = presence.depth.max(at + 1);
            if let Some(&caller) = path.functions[..at].last() {
                *presence.ns_by_caller.entry(caller).or_default() += ns;
            }
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        (self.ns, self.samples) = (self.ns + other.ns, self.samples + other.samples);
        for (&function, own) in &other.functions {
            let known = self.functions.entry(function).or_default();
            (known.ns, known.depth) = (known.ns + own.ns, known.depth.max(own.depth));
            for (&caller, ns) in &own.ns_by_caller {
                *known.ns_by_caller.entry(caller).or_default() += ns;
            }
        }
    }
}

/// Of one process.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    /// CPU time: the function's own, and with all that it calls.
    pub functions: Rare<BTreeMap<Function, [u64; 2]>>,
    pub lines: Rare<BTreeMap<(Function, Name), u64>>,
    pub overflows: Rare<BTreeMap<(CounterId, Function), u64>>,
    /// The counters of threads that have no events.
    pub counted: Rare<BTreeMap<u32, Counted>>,
    pub cpu_ns: f64,
    /// Work within the window that was spent off the processor, and the part of that for which a
    /// thread was ready to run.
    pub off_cpu: Rare<BTreeMap<Place, f64>>,
    pub queued_ns: f64,
    /// The part of the first that lies in no call on a file and no sleep.
    pub off_cpu_unseen: Rare<BTreeMap<Place, f64>>,
    /// By number.
    pub threads: Vec<ThreadTimes>,
    /// What samples cost each thread, with the thread if it has events.
    pub sampling_ns: Rare<Vec<(Option<usize>, f64)>>,
    pub(super) stretches: Rare<BTreeMap<Place, Stretch>>,
}

/// Of all processes.
#[derive(Default, Serialize, Deserialize)]
struct Shared {
    stacks: FxHashMap<Vec<Function>, u64>,
    /// With the time in the system's libraries at the line that called them.
    own_lines: FxHashMap<(Function, Name), u64>,
    entries: Entries,
    periods: BTreeMap<Period, Stretch>,
}

/// Complete on the first worker only.
pub(crate) struct Tallies {
    pub symbols: Symbols,
    /// By process.
    pub processes: Vec<Tally>,
    /// Of the chosen ranks.
    pub stacks: FxHashMap<Vec<Function>, u64>,
    pub hottest_lines: FxHashMap<Function, (u64, Name)>,
    pub programs: Programs,
    /// All the time of the chosen ranks, and of the programs around them.
    pub(super) entries: Entries,
    /// The work of all ranks, on a core or in calls on files and sleeps.
    pub(super) periods: BTreeMap<Period, Stretch>,
}

impl Tallies {
    /// Takes the end of each period, in order.
    pub fn new(analysis: &Analysis, workers: &Collective, periods: &[(u64, Period)]) -> Self {
        let (survey, symbols) =
            (&analysis.survey, Symbols::new(analysis.survey.context.trace, workers));
        let (context, all) = (&survey.context, Mutex::new(Shared::default()));
        let programs = Programs::new(context.trace);
        let chosen: FxHashSet<_> = survey.chosen().collect();
        let mut processes = context.stage("reading samples", context.own.clone(), |process| {
            let (mut tally, mut shared) = <(Tally, Shared)>::default();
            let (mut ledgers, mut call_cpu) =
                (FxHashMap::<_, Ledger>::default(), CallCpu::default());
            let chosen = chosen.contains(&process);
            let (remains, others_ns) = read_process(survey, &symbols, process, |hit| {
                // The times of totals are made up, and so say nothing of where a thread was.
                let at = hit.at.filter(|_| !context.is_profile);
                let spot =
                    at.map(|(thread, spot)| &survey.scans[thread].timeline.spots[spot as usize]);
                ledgers.entry(at.map(|at| at.0)).or_default().add(context, &hit, spot);
                if let (Weight::Cpu(Running::Call(call)), Some((thread, _)), Phase::Window) =
                    (hit.weight, hit.at, hit.phase)
                {
                    *call_cpu.entry((thread, call.0)).or_default() += hit.amount as f64;
                }
                tally.add(analysis, &hit);
                shared.add(&hit, chosen);
                let is_work = hit.weight != Weight::Blocked
                    && hit.is_work()
                    && spot.is_none_or(|own| own.class == Class::Work);
                if let Some(&(_, period)) =
                    periods.get(periods.partition_point(|own| own.0 < hit.time))
                    && context.trace.processes[process].is_member
                    && (is_work || matches!(hit.weight, Weight::Call(_)))
                {
                    shared.periods.entry(period).or_default().add(&hit);
                }
            });
            remains.iter().for_each(|remains| tally.conclude(analysis, remains, &call_cpu));
            let program = programs.of_process[process];
            tally.threads = settle(
                analysis,
                &symbols,
                (process, program),
                &ledgers,
                &remains,
                &mut shared.entries,
            );
            if !survey.limits.has_rank(survey.rank(process)) {
                shared.entries.clear();
            }
            // Without samples, only an exit reads the clocks of all threads.
            let is_known =
                !tally.functions.is_empty() || context.trace.processes[process].has_finished();
            tally
                .add_unsampled(if is_known { others_ns } else { 0 }, chosen.then_some(&mut shared));
            all.lock().expect("no unit panicked").absorb(shared);
            tally
        });
        workers.gather(&mut processes);
        let mut all = vec![all.into_inner().expect("no unit panicked")];
        workers.gather(&mut all);
        let mut shared = Shared::default();
        all.into_iter().for_each(|other| shared.absorb(other));
        let mut hottest_lines = FxHashMap::default();
        for ((function, line), ns) in shared.own_lines {
            let hottest = hottest_lines.entry(function).or_insert((0, line.clone()));
            *hottest = (ns, line).max(hottest.clone());
        }
        Self {
            symbols,
            processes,
            stacks: shared.stacks,
            hottest_lines,
            programs,
            entries: shared.entries,
            periods: shared.periods,
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = (&Entry, &u64)> {
        self.entries.iter()
    }
}

/// Within the window, by thread and call.
type CallCpu = FxHashMap<(usize, u32), f64>;

/// Returns the times of the process's threads, and adds their paths to `entries`.
pub(super) fn settle(
    analysis: &Analysis,
    symbols: &Symbols,
    (process, program): (usize, u32),
    ledgers: &FxHashMap<Option<usize>, Ledger>,
    remains: &[Remains],
    entries: &mut Entries,
) -> Vec<ThreadTimes> {
    let (context, none) = (&analysis.survey.context, Ledger::default());
    let accounts: FxHashMap<_, _> = remains.iter().map(|own| (own.thread, &own.account)).collect();
    let mut books = Books { program, entries, times: ThreadTimes::default() };
    ledgers.get(&None).inspect(|ledger| ledger.settle_as_sampled(&mut books));
    let of_thread = |thread| {
        books.times = ThreadTimes::default();
        let (ledger, account) = (ledgers.get(&Some(thread)), accounts.get(&Some(thread)));
        if context.is_profile {
            books.times = ledger::unsampled_times(analysis, symbols, thread, account.copied());
        } else {
            ledger.unwrap_or(&none).settle(analysis, symbols, thread, account.copied(), &mut books);
        }
        let life_s = crate::words::seconds(
            analysis.survey.scopes[process].ns_within(&ledger::life(&analysis.survey, thread)),
        );
        ThreadTimes { life_s, ..books.times.clone() }
    };
    context.process_threads[process].threads.clone().map(of_thread).collect()
}

impl Shared {
    fn absorb(&mut self, other: Self) {
        other.stacks.into_iter().for_each(|(path, ns)| *self.stacks.entry(path).or_default() += ns);
        other
            .periods
            .iter()
            .for_each(|(&period, own)| self.periods.entry(period).or_default().absorb(own));
        for (entry, ns) in other.entries {
            let sum = self.entries.entry(entry).or_default();
            *sum = sum.saturating_add(ns);
        }
        other
            .own_lines
            .into_iter()
            .for_each(|(at, ns)| *self.own_lines.entry(at).or_default() += ns);
    }

    fn add(&mut self, hit: &Hit, is_chosen: bool) {
        let path = hit.path;
        if !matches!(hit.weight, Weight::Cpu(_)) {
            return;
        }
        // No file has the lines of Python's own frozen modules.
        let line = path.own_line.clone().filter(|line| !line.starts_with("<frozen "));
        if let Some(at) = path.functions[..path.own].last().copied().zip(line) {
            *self.own_lines.entry(at).or_default() += hit.amount;
        }
        match self.stacks.get_mut(&path.functions) {
            _ if !is_chosen => {}
            Some(ns) => *ns += hit.amount,
            None => drop(self.stacks.insert(path.functions.clone(), hit.amount)),
        }
    }
}

/// Each function with its place on the path, once even if it is recursive.
fn distinct(path: &[Function]) -> impl Iterator<Item = (usize, Function)> {
    path.iter().copied().enumerate().filter(|&(at, function)| !path[..at].contains(&function))
}

impl Tally {
    /// Work in the window that was blocked in no known call.
    pub fn blocked_unseen_ns(&self) -> f64 {
        self.off_cpu_unseen.values().sum::<f64>() - self.queued_ns
    }

    fn add(&mut self, analysis: &Analysis, hit: &Hit) {
        let (path, ns) = (hit.path, hit.amount);
        let Some(&innermost) = path.functions.last() else { return };
        if let Weight::Counter(counter) = hit.weight {
            let sum = self.overflows.entry((counter, innermost)).or_default();
            return *sum = sum.saturating_add(hit.amount);
        }
        if let Weight::Cpu(_) = hit.weight {
            self.functions.entry(innermost).or_default()[0] += ns;
            distinct(&path.functions)
                .for_each(|(_, f)| self.functions.entry(f).or_default()[1] += ns);
            if let Some(line) = &path.line {
                *self.lines.entry((innermost, line.clone())).or_default() += ns;
            }
        }
        let Some((thread, spot)) = hit.at.filter(|_| hit.phase == Phase::Window && hit.is_work())
        else {
            return;
        };
        if let place @ Place::Between(..) =
            analysis.survey.scans[thread].timeline.spots[spot as usize].place
        {
            self.stretches.entry(place).or_default().add(hit);
        }
    }

    fn conclude(&mut self, analysis: &Analysis, remains: &Remains, call_cpu: &CallCpu) {
        self.cpu_ns += remains.cpu_ns;
        self.sampling_ns.push((remains.thread, remains.sampling_ns));
        for (&counter, &counted) in remains.counted.iter().flat_map(|counts| &counts.sums) {
            self.counted.entry(counter).or_default().absorb(counted);
        }
        let threads = &analysis.survey.context.threads;
        let Some(thread) = remains.thread.filter(|&at| threads[at].duty.needs_core()) else {
            return;
        };
        let (account, spots) = (&remains.account, &analysis.survey.scans[thread].timeline.spots);
        let work = (0..).zip(spots.iter().zip(&analysis.thread_waits[thread].spot_ns));
        let work = work.filter(|(_, (spot, _))| spot.class == Class::Work);
        let mut call_ns: FxHashMap<u32, f64> = FxHashMap::default();
        work.clone()
            .for_each(|(_, (spot, &ns))| *call_ns.entry(spot.call).or_default() += ns as f64);
        // The time goes to the places whose samples fall short of their length.
        let shortfalls = work.map(|(at, (spot, &ns))| {
            let cpu_ns = match spot.call() {
                Some(call) => call_cpu
                    .get(&(thread, call))
                    .map(|all| all * ns as f64 / call_ns[&call].max(1.0)),
                None => account.cpu_by_spot.get(&at).copied(),
            };
            (spot, ns as f64 - cpu_ns.unwrap_or(0.0))
        });
        let (in_calls, unseen): (Vec<_>, Vec<_>) =
            shortfalls.filter(|own| own.1 > 0.0).partition(|own| own.0.call().is_some());
        let share_out =
            |shortfalls: &[(&Spot, f64)], most: f64, sums: &mut BTreeMap<Place, f64>| {
                let all: f64 = shortfalls.iter().map(|shortfall| shortfall.1).sum();
                for (spot, ns) in shortfalls.iter().filter(|_| most > 0.0) {
                    *sums.entry(spot.place).or_default() += most.min(all) * ns / all;
                }
                most.min(all)
            };
        let off_cpu = share_out(&unseen, account.off_cpu_ns(true), &mut self.off_cpu);
        share_out(&unseen, off_cpu, &mut self.off_cpu_unseen);
        share_out(&in_calls, account.missing_ns - off_cpu, &mut self.off_cpu);
        self.queued_ns += off_cpu * account.queued_share();
    }

    /// The CPU time that no sample stands for gets rows of its own, unless it is mere rounding: that
    /// of the recorded threads, and `others_ns` of the rest.
    fn add_unsampled(&mut self, others_ns: u64, mut shared: Option<&mut Shared>) {
        /// Starting and ending threads takes some time that no thread's own figures hold.
        const MIN_OTHERS_NS: u64 = 10_000_000;
        let sampled: u64 = self.functions.values().map(|ns| ns[0]).sum();
        let rest = (self.cpu_ns as u64).saturating_sub(sampled);
        let has_others = others_ns > MIN_OTHERS_NS.max(self.cpu_ns as u64 / 100);
        let has_rest = (sampled > 0 || has_others) && rest > sampled / 100;
        let rows = [
            has_rest.then_some((UNSAMPLED, rest)),
            has_others.then_some((OTHER_THREADS, others_ns)),
        ];
        for (function, ns) in rows.into_iter().flatten() {
            self.functions.insert(function, [ns; 2]);
            if let Some(shared) = &mut shared {
                *shared.stacks.entry(vec![function]).or_default() += ns;
            }
        }
    }
}
