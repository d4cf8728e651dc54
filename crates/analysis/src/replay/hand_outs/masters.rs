//! The jobs that a rank sends to whichever other rank has answered.

use std::collections::BTreeMap;
use std::ops::Range;

use weft_format::Role;

use super::{Found, Member, Part, begin};
use crate::Analysis;
use crate::model::edges::{Await, gate_parts};

/// Beyond so many, what lies between a rank's collectives is not searched.
const MAX_PHASES: usize = 1 << 12;

pub(super) fn find(analysis: &Analysis, process: usize) -> Found {
    let (survey, mut found) = (&analysis.survey, Found::default());
    let context = &survey.context;
    let Some(master) = context
        .main_thread(process)
        .filter(|_| context.members().len() > 2 && survey.serves_any_rank(process))
    else {
        return found;
    };
    let (scan, own) = (&survey.scans[master], &analysis.thread_waits[master]);
    // Its messages between two collectives are one round of jobs.
    let (mut phases, mut start) = (vec![Phase::default()], 0);
    let mut awaits = own.awaits[0].iter().peekable();
    for (step, slice) in own.timeline.iter().enumerate() {
        let time = std::mem::replace(&mut start, slice.end)..slice.end;
        let is_collective =
            context.role(scan.timeline.spots[slice.what as usize].place) == Some(Role::Collective);
        let last = phases.len() - 1;
        while let Some(link) = awaits.next_if(|link| link.step as usize == step) {
            let is_inside = survey.window.start <= time.start && time.end <= survey.window.end;
            if is_inside && !is_collective && context.threads[sender(&link)].process != process {
                phases[last].note(sender(&link), step, &time);
            }
        }
        if is_collective && !phases[last].senders.is_empty() {
            if !phases[last].may_be_jobs() {
                phases.pop();
            } else if last == MAX_PHASES {
                break;
            }
            phases.push(Phase::default());
        }
    }
    for phase in phases.iter().filter(|phase| phase.may_be_jobs()) {
        if let Some((pool, stalled_ns)) = phase.pool(analysis, master) {
            found.add(analysis, pool, stalled_ns);
        }
    }
    found
}

fn sender(link: &Await) -> usize {
    gate_parts(link.gate).0 as usize
}

#[derive(Default)]
struct Phase {
    /// How many messages came from each thread.
    senders: BTreeMap<usize, usize>,
    /// From the master's first receive to its last.
    time: Range<u64>,
    end_step: usize,
}

impl Phase {
    fn note(&mut self, sender: usize, step: usize, time: &Range<u64>) {
        self.time = if self.senders.is_empty() { time.start } else { self.time.start }..time.end;
        self.end_step = step + 1;
        *self.senders.entry(sender).or_default() += 1;
    }

    fn may_be_jobs(&self) -> bool {
        self.senders.len() > 1 && self.senders.values().sum::<usize>() >= 2 * self.senders.len()
    }

    /// With the time that the workers waited. `None` unless they get their work from the master alone.
    fn pool(&self, analysis: &Analysis, master: usize) -> Option<(Vec<Member>, u64)> {
        let threads = &analysis.survey.context.threads;
        let (mut start, mut stalled_ns, mut pool, mut jobs) = (self.time.start, 0, Vec::new(), 0);
        for &thread in self.senders.keys() {
            let own = &analysis.thread_waits[thread];
            let (mut slices, mut awaits) = (own.timeline.reader(), own.awaits[0].reader());
            let mut signals = own.signals[0].reader();
            // It ends at the last call that sent anything in time for the master.
            let after = slices.first_above(self.time.end);
            let last = signals.first_above(after as u64).checked_sub(1)?;
            let (first, end) =
                (slices.first_above(self.time.start), signals.get(last).step as usize);
            let mut next = awaits.first_from(first as u64);
            let mut is_first = true;
            while let Some(link) = awaits.try_get(next).filter(|link| (link.step as usize) < end) {
                next += 1;
                if threads[sender(&link)].process == threads[thread].process {
                    continue;
                }
                (sender(&link) == master).then_some(())?;
                let (from, to) =
                    (begin(&mut slices, link.step as usize), slices.get(link.step as usize).end);
                // The replay takes over once each has a job.
                if std::mem::take(&mut is_first) {
                    start = start.max(
                        if from <= self.time.start + (self.time.end - self.time.start) / 4 {
                            to
                        } else {
                            0
                        },
                    );
                } else {
                    stalled_ns += link.opened.min(to).saturating_sub(from.max(start));
                }
                jobs += 1;
            }
            pool.push((thread, Part::Worker, end));
        }
        (2 * jobs >= self.senders.values().sum::<usize>() - 2 * pool.len() && jobs > 0)
            .then_some(())?;
        pool.push((master, Part::Master, self.end_step));
        let member = |(thread, part, end): (usize, Part, usize)| {
            let mut slices = analysis.thread_waits[thread].timeline.reader();
            let first = slices.first_above(start);
            let first = (first + usize::from(begin(&mut slices, first) < start)).min(end);
            Member {
                thread,
                part,
                slices: first..end,
                time: begin(&mut slices, first)..begin(&mut slices, end),
            }
        };
        Some((pool.into_iter().map(member).collect(), stalled_ns))
    }
}
