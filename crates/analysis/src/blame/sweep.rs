//! Goes through all waits from the last to end to the first. By the time that it reaches a wait, it
//! has seen all the later waiting that this one is to blame for.

use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Cause;
use super::delays::{Delay, Delays, Excess};
use super::order::Order;
use crate::place::Place;
use crate::scope::Interval;
use crate::store::{Reader, Spool, Writer};
use crate::survey::Survey;
use crate::waits::Wait;

/// The blame that a thread's waits inherit. Each later wait raises all its waits back to some time
/// in proportion to their lengths, so it is kept as a rate and not handed to them one by one.
#[derive(Default)]
struct Inheritance {
    /// How far back each rate reaches, and its bits.
    rates: BinaryHeap<(u64, u64)>,
    total_rate: f64,
}

impl Inheritance {
    fn add(&mut self, since: u64, rate: f64) {
        self.total_rate += rate;
        if let Some(mut top) = self.rates.peek_mut().filter(|top| top.0 == since) {
            top.1 = (f64::from_bits(top.1) + rate).to_bits();
            return;
        }
        self.rates.push((since, rate.to_bits()));
    }

    fn collect(&mut self, wait: &Wait) -> f64 {
        let mut blame = 0.0;
        while let Some(top) = self.rates.peek_mut().filter(|top| top.0 >= wait.begin) {
            let (since, rate) = PeekMut::pop(top);
            blame += f64::from_bits(rate) * wait.end.saturating_sub(since) as f64;
            self.total_rate -= f64::from_bits(rate);
        }
        if self.rates.is_empty() {
            self.total_rate = 0.0;
        }
        blame + self.total_rate.max(0.0) * (wait.end - wait.begin) as f64
    }
}

struct ThreadState<'a> {
    excesses: Reader<'a, Excess>,
    causes: Vec<Cause>,
    inheritance: Inheritance,
    /// Its own wait that was settled last.
    settled: Range<u64>,
    critical: Writer<Interval>,
}

struct Sweep<'a> {
    threads: Vec<ThreadState<'a>>,
    /// The thread that the critical path is on, and from when back.
    on_path: usize,
    path_time: u64,
    strays: Vec<Cause>,
}

/// Returns the causes, and each thread's stretches of the critical path.
pub(super) fn run(survey: &Survey, delays: &[Delays]) -> (Vec<Cause>, Vec<Spool<Interval>>) {
    let window = &survey.window;
    let endings = (0..survey.linked.len()).filter_map(|process| survey.ending(process));
    let last = endings.min_by_key(|&(_, time)| window.end.saturating_sub(time));
    let Some((on_path, _)) = last else { return (Vec::new(), Vec::new()) };
    let threads = delays.iter().map(|own| ThreadState {
        excesses: own.excesses.reader(),
        causes: own.causes.clone(),
        inheritance: Inheritance::default(),
        settled: 0..0,
        critical: Writer::new(&survey.context.store),
    });
    let mut sweep =
        Sweep { threads: threads.collect(), on_path, path_time: window.end, strays: Vec::new() };
    let waits = delays.iter().map(|own| own.delays.len() as u64).sum();
    sweep.settle_all(
        Order::new(delays),
        &survey.context.trace.progress.begin("passing on blame", waits),
    );
    sweep.extend_path(window.start);
    let (causes, stretches): (Vec<_>, _) =
        sweep.threads.into_iter().map(|thread| (thread.causes, thread.critical.finish())).unzip();
    (causes.into_iter().flatten().chain(sweep.strays).collect(), stretches)
}

impl Sweep<'_> {
    /// Another thread puts the next waits in order meanwhile.
    fn settle_all(&mut self, order: Order, done: &AtomicU64) {
        const BATCHES_AHEAD: usize = 4;
        let (ordered, batches) = std::sync::mpsc::sync_channel(BATCHES_AHEAD);
        std::thread::scope(|scope| {
            scope.spawn(move || { order }.try_for_each(|batch| ordered.send(batch)));
            for batch in batches {
                batch.iter().for_each(|(delay, excesses)| self.settle(delay, *excesses));
                done.fetch_add(batch.len() as u64, Relaxed);
            }
        });
    }

    fn settle(&mut self, delay: &Delay, first_excess: usize) {
        let wait = &delay.claim.wait;
        let waiter = &mut self.threads[wait.waiter as usize];
        let blame = wait.counted as f64 + waiter.inheritance.collect(wait);
        waiter.settled = wait.begin..wait.end;
        if wait.waiter as usize == self.on_path {
            self.extend_path(wait.end);
            self.on_path = wait.by as usize;
        }

        let total = delay.total_ns as f64;
        let by = &mut self.threads[wait.by as usize];
        for at in first_excess..first_excess + delay.claim.entries as usize {
            let (row, ns) = by.excesses.get(at);
            let cause = &mut by.causes[row as usize];
            cause.ns += blame * ns as f64 / total;
            cause.direct_ns += wait.counted as f64 * ns as f64 / total;
        }
        if delay.waited_ns > 0 {
            by.inheritance.add(wait.since, blame / total);
            // Waits that end each other at one instant form a ring, which has no first cause.
            if by.settled.end == wait.end {
                let ns = blame * (wait.end - wait.since.max(by.settled.start)) as f64 / total;
                let (thread, place, symptom) = (wait.by as usize, Place::Unexplained, wait.symptom);
                self.strays.push(Cause { thread, place, symptom, ns, direct_ns: 0.0 });
            }
        }
    }

    fn extend_path(&mut self, start: u64) {
        let end = std::mem::replace(&mut self.path_time, start);
        if start < end {
            self.threads[self.on_path].critical.push(Interval { start, end });
        }
    }
}
