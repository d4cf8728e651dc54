//! Picks the moment of a run that shows a finding best.

use std::ops::Range;

use serde_json::{Value, json};
use weft_analysis::{Finding, FindingKind, Pattern, Report, Source};

use super::Index;
use super::doing::probes;
use crate::index::Wait;

/// Waits are drawn by looking at so many threads and times, and so in proportion to their length.
const DRAWS: u64 = 4_000;
/// Calls cost more to look up, so they get fewer draws.
const CALL_STRIDE: usize = 11;
/// The causes of so many waits around the median are looked up.
const COMPARED: usize = 15;

struct Finder<'a> {
    index: Index<'a>,
    /// The rows and the time that the report is about.
    rows: Vec<usize>,
    window: Range<u64>,
    waits: Vec<Drawn>,
}

struct Drawn {
    row: usize,
    wait: Wait,
    /// The call that waits, and the regions that the awaited thread is in meanwhile.
    call: Option<u32>,
    meanwhile: Vec<u32>,
    is_for_work: bool,
}

/// One of `DRAWS` rows and times, which are spread evenly over both.
fn draw(rows: &[usize], start: f64, length: f64, nth: u64) -> Option<(usize, u64)> {
    const GOLDEN: f64 = 0.618_033_988_749_895;
    let row = *rows.get(((nth as f64 * GOLDEN).fract() * rows.len() as f64) as usize)?;
    Some((row, (start + length * nth as f64 / DRAWS as f64) as u64))
}

/// For each finding, `{row, start, end, time, cause}`, or null.
pub fn typical(index: Index, report: &Report) -> Value {
    let is_chosen = |&row: &usize| {
        let rank = index.threads.thread(index.trace, row).rank;
        report.by_rank.binary_search_by_key(&rank, |own| own.rank).is_ok()
    };
    let rows = Vec::from_iter((0..index.threads.rows.len()).filter(is_chosen));
    let [start, length] = [report.start_s, report.events_s()].map(|own| own * 1e9);
    let drawn = |nth: u64| {
        let (row, time) = draw(&rows, start, length, nth)?;
        let wait = index.wait_at(row, time)?;
        let middle = wait.start.midpoint(wait.end);
        let slice = wait.awaited.and_then(|by| index.timeline.track(by).at(middle));
        Some(Drawn {
            row,
            wait,
            call: index.timeline.regions_at(row, middle).pop(),
            meanwhile: wait.awaited.map_or(vec![], |by| index.timeline.regions_at(by, middle)),
            is_for_work: slice.is_some_and(|slice| super::doing::is_own(slice.key)),
        })
    };
    let waits = (0..DRAWS).filter_map(drawn).collect();
    let finder = Finder { index, rows, window: start as u64..(start + length) as u64, waits };
    report.findings.iter().map(|finding| finder.typical(finding).unwrap_or_default()).collect()
}

impl Finder<'_> {
    fn typical(&self, finding: &Finding) -> Option<Value> {
        use FindingKind::*;
        let named: Vec<_> = (self.index.trace.regions.iter().zip(self.index.sites()))
            .map(|(region, site)| match &finding.site {
                Some(wanted) => site.name.as_deref() == Some(wanted),
                None => finding.region.as_deref() == Some(&region.name),
            })
            .collect();
        let wait = |fits: fn(Pattern) -> bool| self.wait(finding, &named, fits);
        let call = || self.call(finding, &named).or_else(|| self.sampled(finding));
        match finding.kind {
            Healthy | Inconclusive => None,
            Hang | Crash => self.last_call(finding),
            Imbalance | MovingImbalance | SlowRank | SerialSection | Serialisation => {
                wait(|pattern| pattern.source() == Source::Mpi).or_else(call)
            }
            ThreadImbalance => wait(|pattern| {
                matches!(
                    pattern,
                    Pattern::OmpBarrier | Pattern::ThreadBarrier | Pattern::ThreadJoin
                )
            })
            .or_else(call),
            IdleThreads => wait(|pattern| pattern == Pattern::OmpIdle).or_else(call),
            LockContention => {
                wait(|pattern| matches!(pattern, Pattern::OmpLock | Pattern::ThreadLock))
                    .or_else(call)
            }
            FewTasks => wait(|pattern| pattern.source() == Source::OpenMp).or_else(call),
            DeviceIdle | HostBound => wait(|pattern| pattern == Pattern::DeviceIdle).or_else(call),
            SharedCores | OffCpu | Overhead | HotSpot | StartUp | ShutDown | ScriptStep
            | MemoryGrowth | MemoryImbalance | OutOfMemory => call(),
            _ => call().or_else(|| wait(|_| true)),
        }
    }

    /// One near the median, by time, of the waits that the finding explains.
    fn wait(&self, finding: &Finding, named: &[bool], fits: fn(Pattern) -> bool) -> Option<Value> {
        let Index { trace, threads, .. } = self.index;
        let mut waits = Vec::from_iter(self.waits.iter().filter(|own| fits(own.wait.pattern)));
        let mut prefer = |better: &dyn Fn(&Drawn) -> bool| {
            if waits.iter().any(|own| better(own)) {
                waits.retain(|own| better(own));
            }
        };
        let is_at_fault = |row| finding.ranks.contains(&threads.thread(trace, row).rank);
        prefer(&|own| own.wait.awaited.is_some());
        prefer(&|own| own.wait.awaited.is_some_and(is_at_fault));
        prefer(&|own| own.call.iter().chain(&own.meanwhile).any(|&region| named[region as usize]));
        prefer(&|own| own.is_for_work);
        prefer(&|own| {
            own.call.is_some_and(|it| finding.text.contains(&trace.regions[it as usize].name))
        });
        waits.sort_by_key(|own| (own.wait.end - own.wait.start, own.wait.start, own.row));
        let median = waits.get(waits.len() / 2..)?;
        let is_named = |own: &&&Drawn| {
            let cause = self.index.cause(own.row, &own.wait);
            cause.is_some_and(|cause| finding.region.as_deref() == Some(&cause.name))
        };
        let Drawn { row, wait, .. } =
            median.iter().take(COMPARED).find(is_named).or(median.first())?;
        let mut found = instance(*row, wait.start, wait.end);
        found["cause"] = json!(self.index.cause(*row, wait));
        Some(found)
    }

    /// The rows of the first rank at fault, or else all.
    fn rows(&self, finding: &Finding) -> Vec<usize> {
        let Index { trace, threads, .. } = self.index;
        let Some(&rank) = finding.ranks.first() else { return self.rows.clone() };
        (0..threads.rows.len()).filter(|&row| threads.thread(trace, row).rank == rank).collect()
    }

    /// The median, by time, of the calls. If they take little of it, that of some from all over it.
    fn call(&self, finding: &Finding, named: &[bool]) -> Option<Value> {
        let times = [self.window.start].into_iter().chain(probes(&self.window).step_by(2));
        let after =
            |time| self.index.timeline.next_call(named, self.rows(finding), (time, 0), true);
        let length = (self.window.end - self.window.start) as f64;
        let rows = self.rows(finding);
        let during = |nth: u64| {
            let (row, time) = draw(&rows, self.window.start as f64, length, nth)?;
            let mut calls = self.index.timeline.stack(row, time).into_iter();
            Some((row, calls.rfind(|call| named[call.region as usize])?))
        };
        let mut calls = Vec::from_iter((0..DRAWS).step_by(CALL_STRIDE).filter_map(during));
        if calls.is_empty() {
            calls.extend(times.filter_map(after));
        }
        calls.retain(|(_, call)| call.start < self.window.end);
        calls.sort_by_key(|(_, call)| call.end - call.start);
        calls.get(calls.len() / 2).map(|(row, call)| instance(*row, call.start, call.end))
    }

    /// A run of samples in its function, from the middle of the time.
    fn sampled(&self, finding: &Finding) -> Option<Value> {
        let found = self.index.find(finding.region.as_deref()?);
        let middle = (self.window.start.midpoint(self.window.end), 0);
        let run = |forwards| self.index.next_run(&found, self.rows(finding), middle, forwards);
        let (row, [start, time, end]) = run(false).or_else(|| run(true))?;
        Some(json!({ "row": row, "start": start, "end": end, "time": time, "cause": null }))
    }

    fn last_call(&self, finding: &Finding) -> Option<Value> {
        let (any, rows) = (vec![true; self.index.trace.regions.len()], self.rows(finding));
        let (row, call) = self.index.timeline.next_call(&any, rows, (u64::MAX, 0), false)?;
        Some(instance(row, call.start, call.end))
    }
}

fn instance(row: usize, start: u64, end: u64) -> Value {
    json!({ "row": row, "start": start, "end": end, "time": start.midpoint(end), "cause": null })
}
