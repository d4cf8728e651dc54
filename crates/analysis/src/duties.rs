//! Which of a process's threads need a core.
//!
//! Programs and libraries start threads that only wait, and many a main thread does nothing but
//! start the others and join them. Counted like the rest, those would halve any efficiency.

use std::collections::BTreeMap;

use crate::model::context::{Context, Duty};
use crate::model::place::{Class, Spot};
use crate::scan::Scanned;

/// A slot whose threads are busy for less of their process's life holds helpers.
const BUSY: f64 = 0.02;
/// A main thread that waits or sleeps for so much of the others' lives is their host.
const HOSTING: f64 = 0.8;

/// Gives the threads of a process their duties, and takes the slots from those that need none.
pub(crate) fn assign(context: &mut Context, process: usize, scans: &[Scanned]) {
    let (own, group) = (&context.trace.processes[process], &mut context.process_threads[process]);
    let (streams, threads) = (own.threads(), &mut context.threads[group.threads.clone()]);
    if group.is_pooled {
        return;
    }
    let life_ns = own.end.saturating_sub(own.start) as f64;
    let mut busy_ns = vec![0.0; group.slots];
    for thread in threads.iter().filter(|thread| !streams[thread.number].is_device_queue()) {
        let (stream, effort) = (&streams[thread.number], &scans[thread.number].notes.effort);
        busy_ns[thread.slot] += match thread.number > 0 && stream.is_plain() {
            true => effort.busy_ns(stream.end.saturating_sub(stream.start)) as f64,
            false => f64::INFINITY,
        };
    }
    let is_helper = |slot: usize| busy_ns[slot] < BUSY * life_ns;

    let mut lives = Vec::from_iter(
        (threads.iter().skip(1))
            .filter(|thread| !is_helper(thread.slot) && !streams[thread.number].is_device_queue())
            .map(|thread| streams[thread.number].start..streams[thread.number].end),
    );
    let others_ns = crate::model::scope::covered(&mut lives) as f64;
    let main = scans.first().map(|main| main.notes.effort).unwrap_or_default();
    // Only so much of its sleep is sure to lie in their lives. In a team, a sleep holds the others up.
    let asleep_ns = match streams.iter().skip(1).all(|own| own.is_plain() || own.is_device_queue())
    {
        true => (main.sleep_ns as f64 - (life_ns - others_ns).max(0.0)).max(0.0),
        false => 0.0,
    };
    let has_host = others_ns > 0.0 && main.awaiting_ns as f64 + asleep_ns >= HOSTING * others_ns;

    let mut numbers = BTreeMap::new();
    for slot in (usize::from(has_host)..group.slots).filter(|&slot| !is_helper(slot)) {
        numbers.insert(slot, numbers.len());
    }
    group.slots = numbers.len().max(1);
    for thread in threads.iter_mut().filter(|thread| thread.duty != Duty::Queue) {
        thread.duty = match thread.number {
            0 if has_host => Duty::Host,
            _ if is_helper(thread.slot) => Duty::Helper,
            _ => Duty::Full,
        };
        thread.slot = numbers.get(&thread.slot).copied().unwrap_or(0);
    }
}

/// A host has lent its slot, so its sleeps cannot count as work there.
pub(crate) fn mark_sleeps(context: &Context, thread: usize, scan: &mut Scanned) {
    if context.threads[thread].duty == Duty::Host {
        let marked = |&spot: &Spot| match context.is_sleep(&spot) {
            true => Spot { class: Class::Blocked, ..spot },
            false => spot,
        };
        scan.timeline.spots = scan.timeline.spots.iter().map(marked).collect();
    }
}
