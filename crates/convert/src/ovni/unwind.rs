//! The states and tasks that a thread is in, so that one which was cut short can leave them.

use weft_format::Mcv;
use weft_read::ovni::RawEvent;
use weft_read::ovni::catalogue::{Action, CATALOGUE, Entry};

/// What would end a state, a task or a task's pause.
struct End {
    model: usize,
    action: Action,
    payload: Vec<u8>,
}

/// The innermost last.
#[derive(Default)]
pub struct Open(Vec<End>);

impl Open {
    pub fn take(&mut self, &Entry { model, action, .. }: &Entry, event: &RawEvent) {
        let end = |action| End { model, action, payload: event.payload().into() };
        match action {
            Action::Push(state) => {
                self.0.push(End { model, action: Action::Pop(state), payload: Vec::new() });
            }
            Action::StartTask => self.0.push(end(Action::EndTask)),
            Action::PauseTask => self.0.push(end(Action::ResumeTask)),
            Action::Pop(_) | Action::EndTask | Action::ResumeTask => {
                let is_it = |open: &End| {
                    (open.model, open.action) == (model, action)
                        && event.payload().starts_with(&open.payload)
                };
                if let Some(at) = self.0.iter().rposition(is_it) {
                    self.0.remove(at);
                }
            }
            _ => {}
        }
    }

    /// The events that leave them all, with their payloads.
    pub fn ends(&self) -> impl Iterator<Item = (Mcv, &[u8])> {
        self.0.iter().rev().filter_map(|end| {
            let events = CATALOGUE.events.iter();
            let fitting = events.filter(|(_, e)| (e.model, e.action) == (end.model, end.action));
            Some((Mcv(fitting.map(|(mcv, _)| mcv.0).min()?), &end.payload[..]))
        })
    }
}
