//! The gates that a replay has reached and that some step still needs.

use rustc_hash::FxHashMap;

use super::times::{Times, raise};
use crate::model::context::ThreadId;
use crate::model::edges::gate_parts;

const NOBODY: ThreadId = ThreadId::MAX;
/// In place of a count of signals, before the first has said how many there are.
const UNKNOWN: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) struct Gate<const SCENARIOS: usize> {
    pub opens: Times<SCENARIOS>,
    /// The last signal but one, if latency is added.
    pub second: Times<SCENARIOS>,
    signals_due: u32,
    takers: u32,
    /// The first of a chain of threads that are parked at it.
    parked: ThreadId,
}

impl<const SCENARIOS: usize> Gate<SCENARIOS> {
    pub const NEW: Self = Self {
        opens: [0.0; SCENARIOS],
        second: [0.0; SCENARIOS],
        signals_due: UNKNOWN,
        takers: 0,
        parked: NOBODY,
    };
}

/// Stands for no gate.
const FREE: u64 = u64::MAX;
/// A thread's gates take turns in two to the power of this many slots.
const OWN_BITS: u32 = 6;
const MAX_SLOTS: usize = 1 << 16;

#[derive(Clone)]
struct Slot<const SCENARIOS: usize> {
    id: u64,
    gate: Gate<SCENARIOS>,
    /// How many gates have had to leave it.
    evicted: u32,
}

/// Most gates are passed soon after they are reached, and so never leave the slot that their id names.
struct Gates<const SCENARIOS: usize> {
    slots: Vec<Slot<SCENARIOS>>,
    evicted: FxHashMap<u64, Gate<SCENARIOS>>,
}

impl<const SCENARIOS: usize> Gates<SCENARIOS> {
    fn new(threads: usize) -> Self {
        let count = (threads << OWN_BITS).next_power_of_two().min(MAX_SLOTS);
        let slots = vec![Slot { id: FREE, gate: Gate::NEW, evicted: 0 }; count];
        Self { slots, evicted: FxHashMap::default() }
    }

    /// Adds the gate if it is new. Setting the slot's id to `FREE` removes it.
    #[inline(always)]
    fn at(&mut self, id: u64) -> &mut Slot<SCENARIOS> {
        let (owner, number) = gate_parts(id);
        let at = ((owner << OWN_BITS) + number % (1 << OWN_BITS)) as usize & (self.slots.len() - 1);
        let slot = &mut self.slots[at];
        if slot.id == FREE && slot.evicted == 0 {
            (slot.id, slot.gate) = (id, Gate::NEW);
        } else if slot.id != id {
            slot.change(id, &mut self.evicted);
        }
        slot
    }
}

impl<const SCENARIOS: usize> Slot<SCENARIOS> {
    #[cold]
    fn change(&mut self, id: u64, evicted: &mut FxHashMap<u64, Gate<SCENARIOS>>) {
        let known = (self.evicted > 0).then(|| evicted.remove(&id)).flatten();
        self.evicted -= u32::from(known.is_some());
        if self.id != FREE {
            evicted.insert(self.id, self.gate);
            self.evicted += 1;
        }
        (self.id, self.gate) = (id, known.unwrap_or(Gate::NEW));
    }
}

pub(super) struct PendingGates<const SCENARIOS: usize> {
    gates: Gates<SCENARIOS>,
    /// By parked thread: its gate, and the next thread in that one's chain.
    parked: Vec<Option<(u64, ThreadId)>>,
    /// Threads that were parked and can go on.
    pub woken: Vec<usize>,
    has_latency: bool,
}

impl<const SCENARIOS: usize> PendingGates<SCENARIOS> {
    pub fn new(threads: usize, has_latency: bool) -> Self {
        Self {
            gates: Gates::new(threads),
            parked: vec![None; threads],
            woken: Vec::new(),
            has_latency,
        }
    }

    #[inline(always)]
    pub fn signal(&mut self, id: u64, times: &Times<SCENARIOS>, inputs: u32, takers: u32) {
        let Slot { id: held, gate, .. } = self.gates.at(id);
        if self.has_latency && inputs > 1 {
            let earlier = std::array::from_fn(|which| gate.opens[which].min(times[which]));
            raise(&mut gate.second, &earlier, 0, 0);
        }
        raise(&mut gate.opens, times, 0, 0);
        gate.signals_due = gate.signals_due.min(inputs).saturating_sub(1);
        gate.takers += takers;
        if gate.signals_due == 0 {
            while let Some(parked) = self.parked.get_mut(gate.parked as usize) {
                self.woken.push(gate.parked as usize);
                gate.parked = parked.take().map_or(NOBODY, |(_, next)| next);
            }
            if gate.takers == 0 {
                *held = FREE;
            }
        }
    }

    /// If it is not known yet when the gate opens, the thread is parked.
    #[inline(always)]
    pub fn pass(&mut self, id: u64, thread: usize) -> Option<&Gate<SCENARIOS>> {
        let Slot { id: held, gate, .. } = self.gates.at(id);
        if gate.signals_due > 0 {
            self.parked[thread] =
                Some((id, std::mem::replace(&mut gate.parked, thread as ThreadId)));
            return None;
        }
        gate.takers = gate.takers.saturating_sub(1);
        if gate.takers == 0 {
            *held = FREE;
        }
        Some(gate)
    }

    pub fn is_parked(&self, thread: usize) -> bool {
        self.parked[thread].is_some()
    }

    /// Takes a parked thread out of its gate's chain.
    pub fn free(&mut self, thread: usize) {
        let Some((id, after)) = self.parked[thread].take() else { return };
        let gate = &mut self.gates.at(id).gate;
        let mut at = gate.parked as usize;
        if at == thread {
            gate.parked = after;
        }
        while let Some(Some((_, next))) = self.parked.get_mut(at) {
            at = *next as usize;
            if at == thread {
                *next = after;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::spool::seeded())]

        /// Each step counts a taker at one of many gates that share two slots, and may remove it.
        #[test]
        fn gates_that_share_a_slot_stay_apart(
            steps in prop::collection::vec((0..12_u64, 0..2_u64, any::<bool>()), 0..300),
        ) {
            let (mut gates, mut takers) = (Gates::<1>::new(1), FxHashMap::<u64, u32>::default());
            for (turn, number, removes) in steps {
                let id = turn << OWN_BITS | number;
                let (slot, expected) = (gates.at(id), takers.entry(id).or_default());
                prop_assert_eq!(slot.gate.takers, *expected);
                slot.gate.takers += 1;
                *expected += 1;
                if removes {
                    slot.id = FREE;
                    takers.remove(&id);
                }
            }
            let held = gates.slots.iter().filter(|slot| slot.id != FREE).count();
            prop_assert_eq!(held + gates.evicted.len(), takers.len());
        }
    }
}
