//! A rank that waits longer for its device than others do passes their waiting on to all kernels that
//! it waited for. This moves it to those that take longer than on the other ranks.

use std::collections::BTreeMap;

use super::Cause;
use crate::model::context::Duty;
use crate::model::place::{Class, Place};
use crate::survey::Survey;
use crate::waits::ThreadWaits;

/// Kernels that explain less than this share of the waiting differ only by chance.
const EXPLAINED: f64 = 0.25;

pub(super) fn blame_the_slower(survey: &Survey, waits: &[ThreadWaits], causes: &mut [Cause]) {
    let threads = &survey.context.threads;
    let (mut own_ns, mut all_ns) =
        (BTreeMap::<(usize, Place), f64>::new(), BTreeMap::<Place, f64>::new());
    for thread in (0..threads.len()).filter(|&at| threads[at].duty == Duty::Queue) {
        let spots = survey.scans[thread].timeline.spots.iter().enumerate();
        for (at, spot) in spots.filter(|own| own.1.class == Class::Device) {
            let ns = waits[thread].own_ns(at) as f64;
            *own_ns.entry((threads[thread].process, spot.place)).or_default() += ns;
            *all_ns.entry(spot.place).or_default() += ns;
        }
    }
    let mut by_process = BTreeMap::<usize, Vec<&mut Cause>>::new();
    for cause in causes.iter_mut().filter(|own| threads[own.thread].duty == Duty::Queue) {
        by_process.entry(threads[cause.thread].process).or_default().push(cause);
    }
    let others = by_process.len() as f64 - 1.0;
    for (process, mut causes) in by_process.into_iter().filter(|_| others > 0.0) {
        let mut caused = BTreeMap::<Place, f64>::new();
        causes.retain(|own| own.ns > 0.0 && own_ns.contains_key(&(process, own.place)));
        causes.iter().for_each(|own| *caused.entry(own.place).or_default() += own.ns);
        let excess = |place: &Place| {
            let own = own_ns[&(process, *place)];
            (own - (all_ns[place] - own) / others).max(0.0)
        };
        let passed_on: f64 = causes.iter().map(|own| own.ns - own.direct_ns).sum();
        let all_excess: f64 = caused.keys().map(excess).sum();
        if all_excess > 0.0 && all_excess * others >= EXPLAINED * passed_on {
            for own in causes {
                own.ns = own.direct_ns
                    + passed_on * excess(&own.place) / all_excess * own.ns / caused[&own.place];
            }
        }
    }
}
