//! The gates that a replay has reached and that some step still needs.

use std::collections::hash_map::{Entry, OccupiedEntry};

use rustc_hash::FxHashMap;

use super::Times;
use crate::context::ThreadId;

const NOBODY: ThreadId = ThreadId::MAX;
/// In place of a count of signals, before the first has said how many there are.
const UNKNOWN: u32 = u32::MAX;

struct Gate<const LANES: usize> {
    opens: Times<LANES>,
    signals_due: u32,
    takers: u32,
    /// The first of a chain of threads that are parked at it.
    parked: ThreadId,
}

impl<const LANES: usize> Gate<LANES> {
    const NEW: Self = Self { opens: [0.0; LANES], signals_due: UNKNOWN, takers: 0, parked: NOBODY };

    #[inline(always)]
    fn at(gates: &mut FxHashMap<u64, Self>, id: u64) -> OccupiedEntry<'_, u64, Self> {
        match gates.entry(id) {
            Entry::Occupied(entry) => entry,
            Entry::Vacant(entry) => entry.insert_entry(Self::NEW),
        }
    }
}

pub(super) struct PendingGates<const LANES: usize> {
    gates: FxHashMap<u64, Gate<LANES>>,
    /// By parked thread: its gate, and the next thread in that one's chain.
    parked: Vec<Option<(u64, ThreadId)>>,
    /// Threads that were parked and can go on.
    pub woken: Vec<usize>,
}

impl<const LANES: usize> PendingGates<LANES> {
    pub fn new(threads: usize) -> Self {
        Self { gates: FxHashMap::default(), parked: vec![None; threads], woken: Vec::new() }
    }

    #[inline(always)]
    pub fn signal(&mut self, id: u64, times: &Times<LANES>, inputs: u32, takers: u32) {
        let mut entry = Gate::at(&mut self.gates, id);
        let gate = entry.get_mut();
        super::raise(&mut gate.opens, times, 0, 0);
        gate.signals_due = gate.signals_due.min(inputs).saturating_sub(1);
        gate.takers += takers;
        if gate.signals_due == 0 {
            while let Some(parked) = self.parked.get_mut(gate.parked as usize) {
                self.woken.push(gate.parked as usize);
                gate.parked = parked.take().map_or(NOBODY, |(_, next)| next);
            }
            if gate.takers == 0 {
                entry.remove();
            }
        }
    }

    /// When the gate opens. If that is not known yet, the thread is parked.
    #[inline(always)]
    pub fn pass(&mut self, id: u64, thread: usize) -> Option<Times<LANES>> {
        let mut entry = Gate::at(&mut self.gates, id);
        let gate = entry.get_mut();
        if gate.signals_due > 0 {
            self.parked[thread] =
                Some((id, std::mem::replace(&mut gate.parked, thread as ThreadId)));
            return None;
        }
        gate.takers = gate.takers.saturating_sub(1);
        Some(if gate.takers == 0 { entry.remove().opens } else { gate.opens })
    }

    pub fn is_parked(&self, thread: usize) -> bool {
        self.parked[thread].is_some()
    }

    /// Takes a parked thread out of its gate's chain.
    pub fn free(&mut self, thread: usize) {
        let Some((id, after)) = self.parked[thread].take() else { return };
        let gate = self.gates.get_mut(&id).expect("a gate stays while a thread is parked at it");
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
