//! How much of each place's work belongs to a sampled function or line.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use weft_read::Running;

use super::off_cpu::Account;
use super::symbols::{BLOCKED, Function, KERNEL, Symbols, UNSAMPLED};
use super::{Hit, Weight, read_process};
use crate::Analysis;
use crate::model::place::Class;
use crate::model::times::Phase;
use crate::names::Name;
use crate::parallel::in_parallel;
use crate::workers::Collective;

pub(crate) enum Wanted {
    /// With all that they call.
    Functions(Vec<Function>),
    /// As `file:line`.
    Line(Name),
}

impl Wanted {
    fn has(&self, hit: &Hit) -> bool {
        match self {
            Self::Functions(all) => all.iter().any(|&function| match function {
                KERNEL => hit.weight == Weight::Cpu(Running::Kernel),
                BLOCKED => hit.weight == Weight::Blocked,
                _ => hit.path.functions.contains(&function),
            }),
            Self::Line(line) => {
                [&hit.path.line, &hit.path.own_line].into_iter().flatten().any(|own| own == line)
            }
        }
    }

    fn is_unsampled(&self) -> bool {
        matches!(self, Self::Functions(all) if all.contains(&UNSAMPLED))
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Shares {
    /// The share of each spot's time in the window. Empty for a thread that has none.
    pub by_thread: Vec<Vec<f64>>,
    /// Of each thread, with its process, the time that no replay covers.
    pub outside: Vec<(usize, f64)>,
}

impl Shares {
    pub fn is_empty(&self) -> bool {
        self.outside.is_empty() && self.by_thread.iter().all(Vec::is_empty)
    }
}

/// One thread's sampled time.
#[derive(Clone, Default)]
struct Spent {
    /// By spot, within the window: that which is not wanted, and that which is.
    by_spot: FxHashMap<usize, [f64; 2]>,
    /// The same by call, for those on files and sleeps.
    by_call: FxHashMap<u32, [f64; 2]>,
    unsampled_ns: f64,
    outside_ns: f64,
    /// By whether it is in the window: the work's time on a core, and the part of that in `outside_ns`.
    on_core: [[f64; 2]; 2],
}

/// Every worker must call this, and the first gets them.
pub(crate) fn of(
    analysis: &Analysis,
    all: &Collective,
    symbols: &Symbols,
    wanted: &[&Wanted],
) -> Vec<Shares> {
    let survey = &analysis.survey;
    let of_process = |process: usize| {
        let (mut threads, is_replayed) =
            (BTreeMap::<Option<usize>, Vec<Spent>>::new(), analysis.is_replayed(process));
        let (remains, _) = read_process(survey, symbols, process, |hit| {
            let all = threads
                .entry(hit.at.map(|at| at.0))
                .or_insert_with(|| vec![Spent::default(); wanted.len()]);
            let at = hit.at.filter(|_| !survey.context.is_profile);
            let is_work = at.is_none_or(|(thread, spot)| {
                survey.scans[thread].timeline.spots[spot as usize].class == Class::Work
            });
            for (spent, wanted) in all.iter_mut().zip(wanted) {
                spent.add(&hit, wanted.has(&hit), is_work && !hit.path.is_in_mpi, is_replayed);
            }
        });
        let remains =
            FxHashMap::from_iter(remains.iter().filter_map(|own| Some((own.thread?, own))));
        let of_wanted = |(nth, wanted): (usize, &&Wanted)| {
            let shares = |thread| {
                let cpu_ns = remains.get(&thread)?.cpu_ns;
                let shares = threads.get(&Some(thread))?[nth].shares(
                    analysis,
                    thread,
                    cpu_ns,
                    wanted.is_unsampled(),
                );
                Some(shares).filter(|shares| shares.iter().any(|&share| share > 0.0))
            };
            let own = survey.context.process_threads[process].threads.clone();
            let outside = threads
                .iter()
                .map(|(thread, all)| {
                    let own = thread.and_then(|thread| remains.get(&thread));
                    let queued_ns = own.map_or(0.0, |own| all[nth].queued_ns(&own.account));
                    (process, all[nth].outside_ns + queued_ns)
                })
                .filter(|own| own.1 > 0.0);
            Shares {
                by_thread: own.map(|thread| shares(thread).unwrap_or_default()).collect(),
                outside: outside.collect(),
            }
        };
        Vec::from_iter(wanted.iter().enumerate().map(of_wanted))
    };
    let mut by_process =
        in_parallel(survey.context.own.clone().filter(|_| !wanted.is_empty()), of_process);
    all.gather(&mut by_process);
    let mut shares = Vec::from_iter(wanted.iter().map(|_| Shares::default()));
    for (all, own) in by_process.into_iter().flat_map(|own| own.into_iter().enumerate()) {
        shares[all].by_thread.extend(own.by_thread);
        shares[all].outside.extend(own.outside);
    }
    shares
}

impl Spent {
    fn add(&mut self, hit: &Hit, is_wanted: bool, is_in_work: bool, is_replayed: bool) {
        let ns = hit.amount as f64;
        self.unsampled_ns -= if matches!(hit.weight, Weight::Cpu(_)) { ns } else { 0.0 };
        let at = hit.at.filter(|_| hit.phase == Phase::Window);
        let is_own = matches!(hit.weight, Weight::Call(_)) || hit.is_work();
        let is_outside = is_wanted && is_own && is_in_work && (at.is_none() || !is_replayed);
        let outside_ns = if is_outside { ns } else { 0.0 };
        self.outside_ns += outside_ns;
        if is_in_work && hit.is_work() && hit.weight != Weight::Blocked {
            let [all, outside] = &mut self.on_core[usize::from(hit.phase == Phase::Window)];
            (*all, *outside) = (*all + ns, *outside + outside_ns);
        }
        let sums = match (hit.weight, at) {
            (Weight::Call(call), Some(_)) => self.by_call.entry(call).or_default(),
            (_, Some((_, spot))) if is_own => self.by_spot.entry(spot as usize).or_default(),
            _ => return,
        };
        sums[usize::from(is_wanted)] += ns;
    }

    /// The wait for a core that goes with `outside_ns`. As in the call tree, it follows the samples.
    fn queued_ns(&self, account: &Account) -> f64 {
        let of_phase = |in_window: bool| {
            let [all, outside] = self.on_core[usize::from(in_window)];
            account.off_cpu_ns(in_window) * outside / all.max(1.0)
        };
        (of_phase(false) + of_phase(true)) * account.queued_share()
    }

    /// The time that was not sampled goes to the spots whose samples fall short of their length.
    fn shares(
        &self,
        analysis: &Analysis,
        thread: usize,
        cpu_ns: f64,
        is_unsampled: bool,
    ) -> Vec<f64> {
        let (spots, lengths) =
            (&analysis.survey.scans[thread].timeline.spots, &analysis.thread_waits[thread].spot_ns);
        let sampled = |spot| self.by_spot.get(&spot).copied().unwrap_or_default();
        let shortfall = |spot| (lengths[spot] as f64 - sampled(spot).iter().sum::<f64>()).max(0.0);
        let is_work =
            |&spot: &usize| spots[spot].call().is_none() && spots[spot].class == Class::Work;
        let all: f64 = (0..spots.len()).filter(is_work).map(shortfall).sum();
        let filled = ((self.unsampled_ns + cpu_ns) / all.max(1.0)).clamp(0.0, 1.0);
        let share = |spot: usize| {
            if let Some(call) = spots[spot].call() {
                let [outside, inside] = self.by_call.get(&call).copied().unwrap_or_default();
                return inside / (outside + inside).max(1.0);
            }
            let ([outside, inside], unsampled) = (sampled(spot), filled * shortfall(spot));
            let own = if is_unsampled { unsampled } else { inside };
            if own > 0.0 && is_work(&spot) { own / (outside + inside + unsampled) } else { 0.0 }
        };
        (0..spots.len()).map(share).collect()
    }
}
