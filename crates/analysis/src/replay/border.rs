//! What a worker's threads say to the gates of other workers, and hear back.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::MAX_SCENARIOS;
use super::gates::{Gate, PendingGates};
use super::times::Times;
use crate::model::context::Context;
use crate::model::edges::{gate_parts, is_join};

type Padded = Times<MAX_SCENARIOS>;

#[derive(Serialize, Deserialize)]
pub(super) enum Note {
    Signal { gate: u64, times: Padded, inputs: u32, takers: u32 },
    Question { gate: u64, thread: usize },
    Answer { thread: usize, opens: Padded, second: Padded },
}

pub(super) struct Border<'a, const SCENARIOS: usize> {
    context: &'a Context<'a>,
    /// Each with its worker.
    pub outbox: Vec<(usize, Note)>,
    /// By thread of this worker: the gate that it has asked about, now open.
    answers: FxHashMap<usize, Gate<SCENARIOS>>,
    passed: Gate<SCENARIOS>,
    /// By thread of another worker: the gate at which it is parked here.
    questions: FxHashMap<usize, u64>,
}

fn resized<const FROM: usize, const TO: usize>(times: &Times<FROM>) -> Times<TO> {
    std::array::from_fn(|which| times.get(which).copied().unwrap_or(0.0))
}

impl<'a, const SCENARIOS: usize> Border<'a, SCENARIOS> {
    pub fn new(context: &'a Context<'a>) -> Self {
        let (outbox, answers, questions) = Default::default();
        Self { context, outbox, answers, passed: Gate::NEW, questions }
    }

    /// A pair's gate is with the thread that signals it, and joins are dealt out.
    fn keeper(&self, gate: u64) -> usize {
        match gate_parts(gate) {
            (owner, number) if is_join(gate) => {
                self.context.trace.division.deal(owner as usize / 16 + number as usize)
            }
            (thread, _) => self.context.worker_of_thread(thread),
        }
    }

    pub fn is_beyond(&self, gate: u64) -> bool {
        self.keeper(gate) != self.context.trace.workers.number()
    }

    /// False if the gate is this worker's own.
    pub fn signal(
        &mut self,
        gate: u64,
        times: &Times<SCENARIOS>,
        inputs: u32,
        takers: u32,
    ) -> bool {
        let is_beyond = self.is_beyond(gate);
        if is_beyond {
            let note = Note::Signal { gate, times: resized(times), inputs, takers };
            self.outbox.push((self.keeper(gate), note));
        }
        is_beyond
    }

    /// As `PendingGates::pass`. The answer wakes the thread.
    pub fn pass(&mut self, gate: u64, thread: usize) -> Option<&Gate<SCENARIOS>> {
        let Some(passed) = self.answers.remove(&thread) else {
            self.outbox.push((self.keeper(gate), Note::Question { gate, thread }));
            return None;
        };
        self.passed = passed;
        Some(&self.passed)
    }

    pub fn take(&mut self, note: Note, gates: &mut PendingGates<SCENARIOS>) {
        match note {
            Note::Signal { gate, times, inputs, takers } => {
                gates.signal(gate, &resized(&times), inputs, takers);
            }
            Note::Question { gate, thread } => {
                self.questions.insert(thread, gate);
                self.answer(thread, gates);
            }
            Note::Answer { thread, opens, second } => {
                let mut gate = Gate::NEW;
                (gate.opens, gate.second) = (resized(&opens), resized(&second));
                self.answers.insert(thread, gate);
                gates.woken.push(thread);
            }
        }
    }

    /// Answers a thread of another worker, or parks it until its gate is open.
    pub fn answer(&mut self, thread: usize, gates: &mut PendingGates<SCENARIOS>) {
        if let Some(Gate { opens, second, .. }) = gates.pass(self.questions[&thread], thread) {
            let note = Note::Answer { thread, opens: resized(opens), second: resized(second) };
            self.outbox.push((self.context.worker_of_thread(thread as u32), note));
        }
    }
}
