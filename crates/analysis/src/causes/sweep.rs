//! Goes through all waits from the last to end to the first. By the time that it reaches a wait, it
//! has seen all the later waiting that this one is to blame for.

use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Cause;
use super::delays::{Delay, Delays, Excess};
use super::direct::Piece;
use super::order::Order;
use crate::Error;
use crate::model::patterns::{Source, Symptom};
use crate::model::place::Place;
use crate::model::scope::Interval;
use crate::spool::{Spool, Writer};
use crate::survey::Survey;
use crate::waits::{ON_DEVICE, WAITING, Wait, waiting_place};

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

struct ThreadState {
    /// Whether the report is about its waits.
    is_chosen: bool,
    causes: Vec<Cause>,
    /// By `waiting_place`.
    inheritance: [Inheritance; 2],
    /// Where the latest wait for it showed.
    awaited_in: Option<Symptom>,
    /// Of its causes that only ended waits of hosts and helpers, the wait behind those.
    on_behalf: FxHashMap<(Place, Symptom), Symptom>,
    /// Its own wait that was settled last.
    settled: Range<u64>,
    critical: Writer<Interval>,
}

impl ThreadState {
    /// Puts its causes in the rows that a round gives them, with the others after those.
    fn adopt(&mut self, rows: Vec<Cause>) {
        let earlier = std::mem::replace(&mut self.causes, rows);
        if earlier.is_empty() {
            return;
        }
        let rows: FxHashMap<_, _> = self.causes.iter().map(Cause::kind).zip(0..).collect();
        for cause in earlier {
            match rows.get(&cause.kind()) {
                Some(&row) => self.causes[row] = cause,
                None => self.causes.push(cause),
            }
        }
    }
}

pub(super) struct Sweep {
    threads: Vec<ThreadState>,
    /// The thread that the critical path is on, and from when back.
    on_path: usize,
    path_time: u64,
    strays: Vec<Cause>,
}

impl Sweep {
    /// `None` if no process has a thread.
    pub fn new(survey: &Survey) -> Option<Self> {
        let path_time = survey.window.end;
        let endings = survey.in_window().filter_map(|process| survey.ending(process));
        let (on_path, _) = endings.min_by_key(|&(_, time)| path_time.saturating_sub(time))?;
        let threads = (0..survey.scans.len()).map(|thread| ThreadState {
            is_chosen: survey.limits.has_rank(survey.context.process_of(thread).rank),
            causes: Vec::new(),
            inheritance: Default::default(),
            awaited_in: None,
            on_behalf: FxHashMap::default(),
            settled: 0..0,
            critical: Writer::new(&survey.context.store),
        });
        Some(Self { threads: threads.collect(), on_path, path_time, strays: Vec::new() })
    }

    /// Settles each round while the next is worked out, since a sweep cannot use many cores.
    pub fn settle_rounds<R: Send>(
        &mut self,
        rounds: impl Iterator<Item = Result<R, Error>>,
        settle: fn(&mut Self, R),
    ) -> Result<(), Error> {
        let (worked_out, to_settle) = std::sync::mpsc::sync_channel(0);
        std::thread::scope(move |scope| {
            scope.spawn(move || to_settle.iter().for_each(|round| settle(self, round)));
            for round in rounds {
                worked_out.send(round?).expect("the sweep does not panic");
            }
            Ok(())
        })
    }

    /// Takes a round's delays, in order of their threads. A second core puts the next in order meanwhile.
    pub fn settle_delays(&mut self, mut delays: Vec<Delays>) {
        const BATCHES_AHEAD: usize = 4;
        let mut source_of = Vec::with_capacity(self.threads.len());
        for (source, own) in delays.iter_mut().enumerate() {
            for causes in std::mem::take(&mut own.causes) {
                self.threads[source_of.len()].adopt(causes);
                source_of.push(source);
            }
        }
        let mut excesses = Vec::from_iter(delays.iter().map(|own| own.excesses.reader()));
        let (ordered, batches) = std::sync::mpsc::sync_channel(BATCHES_AHEAD);
        let mut order = Order::new(&delays);
        std::thread::scope(|scope| {
            scope.spawn(move || order.try_for_each(|batch| ordered.send(batch)));
            for batch in batches {
                for (delay, first) in &batch {
                    let own = &mut excesses[source_of[delay.claim.wait.by as usize]];
                    self.settle(delay, |nth| own.get(first + nth));
                }
            }
        });
    }

    pub fn settle_pieces(&mut self, pieces: Vec<Piece>) {
        for Piece { causes, turns, excesses } in pieces {
            self.threads.iter_mut().zip(causes).for_each(|(thread, own)| thread.adopt(own));
            for (delay, first) in &turns {
                self.settle(delay, |nth| excesses[first + nth]);
            }
        }
    }

    /// Returns the causes, and each thread's stretches of the critical path, which begins at `start`.
    pub fn finish(mut self, start: u64) -> (Vec<Cause>, Vec<Spool<Interval>>) {
        self.extend_path(start);
        let (mut causes, mut stretches) = (Vec::new(), Vec::new());
        for mut thread in self.threads {
            for cause in thread.causes.iter_mut().filter(|cause| cause.direct_ns == 0.0) {
                if let Some(&symptom) = thread.on_behalf.get(&cause.kind()) {
                    (cause.symptom, cause.direct_ns) = (symptom, cause.ns);
                }
            }
            // Sums of them must not depend on how the waits were cut into rounds.
            thread.causes.sort_by_cached_key(Cause::kind);
            causes.extend(thread.causes);
            stretches.push(thread.critical.finish());
        }
        causes.extend(self.strays);
        (causes, stretches)
    }

    fn settle(&mut self, delay: &Delay, mut excess: impl FnMut(usize) -> Excess) {
        let wait = &delay.claim.wait;
        let waiter = &mut self.threads[wait.waiter as usize];
        let counted = if waiter.is_chosen { wait.counted as f64 } else { 0.0 };
        let blame =
            counted + waiter.inheritance[waiting_place(wait.symptom.0) as usize].collect(wait);
        waiter.settled = wait.begin..wait.end;
        let is_free = wait.counted == 0 && wait.symptom.0.source() == Source::Threads;
        let behind = waiter.awaited_in.filter(|_| is_free && blame > 0.0);
        if wait.waiter as usize == self.on_path {
            self.extend_path(wait.end);
            self.on_path = wait.by as usize;
        }

        let total = delay.total_ns as f64;
        let by = &mut self.threads[wait.by as usize];
        for nth in 0..delay.claim.entries as usize {
            let (row, ns) = excess(nth);
            let cause = &mut by.causes[row as usize];
            cause.ns += blame * ns as f64 / total;
            cause.direct_ns += counted * ns as f64 / total;
            behind.map(|symptom| by.on_behalf.insert(cause.kind(), symptom));
        }
        if let (all_ns @ 1.., excess_ns) = delay.on_device_ns {
            by.inheritance[ON_DEVICE as usize]
                .add(wait.since, blame / total * excess_ns as f64 / all_ns as f64);
        }
        if delay.waited_ns > 0 {
            by.inheritance[WAITING as usize].add(wait.since, blame / total);
            by.awaited_in = if blame > 0.0 { behind.or(Some(wait.symptom)) } else { by.awaited_in };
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
