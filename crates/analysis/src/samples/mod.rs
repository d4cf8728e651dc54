//! Reads each process's samples, now that the scan has said where each thread was at the time.

mod counts;
pub(crate) mod ledger;
pub(crate) mod listed;
mod naming;
mod off_cpu;
mod other_threads;
mod paths;
pub(crate) mod shares;
pub(crate) mod source;
mod spelling;
pub(crate) mod symbols;
mod tally;
pub(crate) mod wall_tree;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use weft_format::CounterId;
use weft_read::{Observation, Running, Samples, Stream};

use self::counts::StreamCounts;
pub(crate) use self::naming::Sampled;
use self::off_cpu::{Account, Reading};
use self::other_threads::OtherThreads;
use self::paths::{Path, Paths};
use self::symbols::{Function, Symbols};
pub(crate) use self::tally::{Tallies, Tally};
use crate::model::place::Class;
use crate::model::scope::ScopeCursor;
use crate::model::times::Phase;
use crate::scan::Counted;
use crate::scan::observed::SampleContext;
use crate::survey::Survey;

/// What a signal costs beside its handler, which cannot measure that, in clock reads.
const SIGNAL_READS: f64 = 250.0;

/// Less time off the processor between two samples is the clocks' noise.
const MIN_BLOCKED_NS: u64 = 500_000;

const FEW_SAMPLES: u64 = 10;

/// A sample within the report's limits.
struct Hit<'a> {
    path: &'a Path,
    /// The thread and its spot, if it has events.
    at: Option<(usize, u32)>,
    weight: Weight,
    amount: u64,
    phase: Phase,
    time: u64,
}

/// What a hit's amount is. All but a counter's are nanoseconds.
#[derive(Clone, Copy, PartialEq)]
enum Weight {
    Cpu(Running),
    /// The length of calls on files, or of calls that block.
    Call(u32),
    /// Work in which the thread was blocked. Its path is what the samples around it have in common.
    Blocked,
    Counter(CounterId),
}

impl Hit<'_> {
    /// Whether it stands for time in the work between calls, on the processor or blocked.
    fn is_work(&self) -> bool {
        matches!(self.weight, Weight::Cpu(Running::Code | Running::Kernel) | Weight::Blocked)
    }
}

/// What one stream leaves beside its hits.
#[derive(Default)]
struct Remains {
    thread: Option<usize>,
    account: Account,
    /// Within the limits.
    cpu_ns: f64,
    /// `None` for a thread whose events have counts, as those hold all of these.
    counted: Option<StreamCounts>,
    /// What its samples cost the thread, over the whole run.
    sampling_ns: f64,
}

struct Reader<'a> {
    samples: Samples<'a>,
    next: Option<(u64, Observation)>,
    sample_contexts: Box<dyn Iterator<Item = SampleContext> + 'a>,
    /// The limits with and without the window, for moments and for intervals.
    scopes: [ScopeCursor<'a>; 4],
    count_spans: ScopeCursor<'a>,
    /// The time and value of the last reading of CPU time, and whether a gap has begun since.
    last_reading: Option<(u64, u64)>,
    gap_since: Option<u64>,
    signals: u64,
    sampled_ns: u64,
    /// The paths of the two latest samples, and whether one has come since the last reading.
    around: (Vec<Function>, Path),
    is_fresh: bool,
    /// Blocked time that has yet to meet a sample.
    blocked_ns: u64,
    remains: Remains,
}

impl<'a> Reader<'a> {
    fn new(survey: &'a Survey, process: usize, thread: Option<usize>, stream: &'a Stream) -> Self {
        let (trace, scope) = (survey.context.trace, &survey.scopes[process]);
        let mut samples = trace.samples(&trace.processes[process], stream);
        let scans = || thread.map(|thread| &survey.scans[thread]).into_iter();
        let whole = 0..u64::MAX;
        Self {
            next: samples.next(),
            samples,
            sample_contexts: Box::new(scans().flat_map(|scan| scan.sample_contexts.iter())),
            scopes: [&survey.window, &whole, &survey.window, &whole].map(|span| scope.cursor(span)),
            count_spans: scope.cursor(&whole),
            last_reading: None,
            gap_since: None,
            signals: 0,
            sampled_ns: 0,
            around: Default::default(),
            is_fresh: false,
            blocked_ns: 0,
            remains: Remains { thread, ..Remains::default() },
        }
    }

    /// Tells `others` what the next observation says of this thread's CPU time.
    fn explain(&mut self, others: &mut OtherThreads) {
        match self.next {
            Some((time, Observation::CpuTime { ns })) => {
                self.gap_since.take().inspect(|&start| others.note_gap(start..time));
                if let Some((start, before)) = self.last_reading.replace((time, ns)) {
                    others.note_thread(start..time, ns.saturating_sub(before));
                }
            }
            Some((time, Observation::Gap)) => _ = self.gap_since.get_or_insert(time),
            _ => {}
        }
    }

    fn finish(self, stream: &Stream, clock_read_ns: f64, others: &mut OtherThreads) -> Remains {
        self.gap_since.inspect(|&start| others.note_gap(start..stream.end));
        let signals_ns = self.signals as f64 * SIGNAL_READS * clock_read_ns;
        Remains { sampling_ns: self.samples.overhead_ns() as f64 + signals_ns, ..self.remains }
    }

    fn take(&mut self, survey: &Survey, paths: &mut Paths, visit: &mut impl FnMut(Hit)) {
        let Some((time, observation)) = self.next else { return };
        let found = self.sample_contexts.next();
        let at = self.remains.thread.zip(found.map(|found| found.spot));
        let spot = at.map(|(t, spot)| (t, survey.scans[t].timeline.spots[spot as usize]));
        let [window, whole, window_spans, whole_spans] = &mut self.scopes;
        let (remains, stack) = (&mut self.remains, self.samples.stack());
        let phase = match () {
            () if !whole.at(time).0 => None,
            () if window.at(time).0 => Some(Phase::Window),
            () => Some(if time < survey.window.start { Phase::Before } else { Phase::After }),
        };
        let mut hit = |path: &Path, weight, amount| {
            phase.inspect(|&phase| visit(Hit { path, at, weight, amount, phase, time }));
        };
        match observation {
            Observation::Sample { cpu_ns, running } => {
                let call = if let Running::Call(call) = running { Some(call.0) } else { None };
                let is_work =
                    call.is_none() && spot.is_some_and(|(_, spot)| spot.class == Class::Work);
                remains.account.note_sample(at.filter(|_| is_work).map(|at| at.1));
                let path = paths.build(stack, spot, call);
                hit(path, Weight::Cpu(running), cpu_ns);
                self.sampled_ns += cpu_ns;
                let (before, latest) = &mut self.around;
                std::mem::swap(before, &mut latest.functions);
                latest.functions.clone_from(&path.functions);
                latest.lines.clone_from(&path.lines);
                (latest.own, self.is_fresh, self.signals) = (path.own, true, self.signals + 1);
            }
            Observation::Call { call, ns } => {
                hit(paths.build(stack, spot, Some(call.0)), Weight::Call(call.0), ns)
            }
            Observation::Overflow { counter, amount } => {
                self.signals += 1;
                hit(paths.build(stack, spot, None), Weight::Counter(counter), amount);
            }
            Observation::Spawn { region } => paths.note_spawn(stack, spot, region.0),
            Observation::CpuTime { ns } => {
                let reading = Reading { time, cpu_ns: ns, work_ns: found.map_or(0, |f| f.work_ns) };
                let account = &mut remains.account;
                remains.cpu_ns += account.note(reading, window_spans, whole_spans);
                self.blocked_ns +=
                    (account.latest_ns as f64 * (1.0 - account.queued_share())) as u64;
                if std::mem::take(&mut self.is_fresh)
                    && let ns @ MIN_BLOCKED_NS.. = std::mem::take(&mut self.blocked_ns)
                {
                    hit(&self.around.1.shared_with(&self.around.0), Weight::Blocked, ns);
                }
            }
            Observation::QueueTime { ns } => remains.account.note_queue(ns),
            Observation::Counted { counter, amount, estimated } => {
                if let Some(counts) = &mut remains.counted {
                    counts.note(
                        time,
                        counter,
                        Counted::of(amount, estimated),
                        &mut self.count_spans,
                    );
                }
            }
            Observation::Gap => remains.account.note_gap(),
        }
        self.next = self.samples.next();
        // A short thread's last sample also stands for what it did after that.
        let (rest_ns, path) =
            ((remains.cpu_ns as u64).saturating_sub(self.sampled_ns), &self.around.1);
        let is_other = remains.thread.is_some_and(|at| survey.context.threads[at].number > 0);
        let is_short =
            is_other && self.signals < FEW_SAMPLES && rest_ns * self.signals <= self.sampled_ns;
        if self.next.is_none() && is_short && self.signals > 0 && path.own > 0 {
            hit(path, Weight::Cpu(Running::Code), rest_ns);
        }
    }
}

/// Visits a process's hits in order of time, so that each comes after the spawn that led to it.
/// Also returns the CPU time of the threads that have no stream.
fn read_process(
    survey: &Survey,
    symbols: &Symbols,
    process: usize,
    mut visit: impl FnMut(Hit),
) -> (Vec<Remains>, u64) {
    let (context, mut paths) = (&survey.context, Paths::new(survey, symbols));
    let (own, first) =
        (&context.trace.processes[process], context.process_threads[process].threads.start);
    let streams = (own.threads().len()..).zip(own.sample_streams());
    let reader = |(at, (number, stream)): (usize, (Option<usize>, _))| {
        let thread = number.map(|number| first + number);
        let thread = thread.filter(|&thread| context.threads[thread].samples == Some(at));
        let mut reader = Reader::new(survey, process, thread, stream);
        let has_counts = number.is_some_and(|number| survey.scans[first + number].notes.has_counts);
        reader.remains.counted = (!has_counts).then(|| StreamCounts::new(stream.start));
        reader
    };
    let mut readers: Vec<_> = streams.map(reader).collect();
    let turn = |at: usize, reader: &Reader| reader.next.map(|(time, _)| Reverse((time, at)));
    let mut order: BinaryHeap<_> =
        readers.iter().enumerate().filter_map(|(at, r)| turn(at, r)).collect();
    let mut others = OtherThreads::new(own, context.kept.clone());
    while let Some(Reverse((_, at))) = order.pop() {
        readers[at].explain(&mut others);
        readers[at].take(survey, &mut paths, &mut visit);
        order.extend(turn(at, &readers[at]));
    }
    let ended = readers.into_iter().zip(&own.streams[own.threads().len()..]);
    let remains =
        ended.map(|(reader, stream)| reader.finish(stream, own.clock_read_ns, &mut others));
    (remains.collect(), others.cpu_ns(survey.scopes[process].cursor(&(0..u64::MAX))))
}
