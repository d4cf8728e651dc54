//! Merges a thread's ovni events with its other events into one well-nested row.
//!
//! Each of ovni's models has a stack of its own, and those need not nest with each other or with
//! MPI's calls. Where a region ends beneath others, those are left with it and resumed at once.

use std::collections::VecDeque;
use std::iter::Peekable;

use weft_format::{Event, MAX_DEPTH, RegionId, ThreadState};

use super::machine::{Item, Machine};
use super::raw::RawEvents;
use super::{Meanings, OvniThread};
use crate::Cursor;

pub(crate) struct Weaver<'a> {
    pub own: Cursor<'a>,
    /// The next of its events. It is read only once those before it have been used, since it may
    /// give their channel ids a new meaning.
    next_own: Option<(u64, Event)>,
    ovni: Peekable<RawEvents<'a>>,
    moves: &'a [(u64, i32)],
    machine: Machine<'a>,
    /// The items that are open as regions, and the serial numbers of all that ever were.
    shown: Vec<Item>,
    begun: Vec<u64>,
    /// Whether the thread's own regions are closed because it is paused.
    is_asleep: bool,
}

type Output = VecDeque<(u64, Event)>;

impl<'a> Weaver<'a> {
    pub fn new(
        own: Cursor<'a>,
        ovni: RawEvents<'a>,
        thread: &OvniThread,
        meanings: &'a Meanings,
    ) -> Self {
        Self {
            own,
            next_own: None,
            ovni: ovni.peekable(),
            moves: meanings.moves.get(&thread.id).map_or(&[], Vec::as_slice),
            machine: Machine::new(meanings),
            shown: Vec::new(),
            begun: Vec::new(),
            is_asleep: false,
        }
    }

    pub fn now(&self) -> u64 {
        self.machine.now
    }

    pub fn open_regions(&self) -> Vec<RegionId> {
        self.shown.iter().map(|item| item.region).collect()
    }

    /// Adds what the next event stands for. False at the end.
    pub fn advance(&mut self, out: &mut Output) -> bool {
        if self.next_own.is_none() {
            // The caller closes what is left open, once ovni's events have ended too.
            self.next_own = self.own.next().filter(|_| self.own.still_open().is_none());
        }
        let times = [
            self.next_own.map(|(time, _)| time),
            self.moves.first().map(|&(time, _)| time),
            self.ovni.peek().map(|event| event.time),
        ];
        let Some(now) = times.into_iter().flatten().min() else { return false };
        self.machine.now = now;
        if let Some((_, event)) = self.next_own.take_if(|(time, _)| *time == now) {
            self.take_own(event, out);
        } else if let Some(event) = self.ovni.next_if(|event| event.time == now) {
            self.machine.take(&event);
            self.pass_on(out);
        } else if let Some(&(_, cpu)) = self.moves.split_off_first() {
            self.machine.move_to(cpu);
            out.extend(self.machine.events.drain(..).map(|event| (now, event)));
        }
        true
    }

    fn take_own(&mut self, event: Event, out: &mut Output) {
        let now = self.machine.now;
        match event {
            Event::Enter { region } | Event::Resume { region } => {
                let item = self.machine.push(None, 0, region);
                self.begun
                    .extend(item.filter(|_| event == Event::Resume { region }).map(|i| i.serial));
            }
            Event::Leave => {
                let top = self.machine.items.iter().rposition(|item| item.channel.is_none());
                let left = top.map(|top| self.machine.items.remove(top).serial);
                self.begun.retain(|&serial| Some(serial) != left);
            }
            Event::Gap => {
                self.leave_down_to(0, out);
                return out.push_back((now, event));
            }
            _ if !event.is_timed() => return out.push_back((now, event)),
            _ => {}
        }
        // Whatever the runtime says, a thread that has events is not asleep.
        self.is_asleep = false;
        self.show(out);
        if !matches!(event, Event::Enter { .. } | Event::Resume { .. } | Event::Leave) {
            out.push_back((now, event));
        }
    }

    fn pass_on(&mut self, out: &mut Output) {
        let now = self.machine.now;
        let stops = match self.machine.events.first() {
            Some(&Event::State { state }) => {
                self.is_asleep = state == ThreadState::Paused;
                matches!(state, ThreadState::Paused | ThreadState::Ended)
            }
            _ => false,
        };
        if stops {
            self.show(out);
        }
        out.extend(self.machine.events.drain(..).map(|event| (now, event)));
        self.show(out);
        for ended in self.machine.ended.drain(..) {
            self.begun.retain(|&serial| serial != ended.serial);
        }
    }

    /// Leaves and enters regions until those are open that should be.
    fn show(&mut self, out: &mut Output) {
        let items = std::mem::take(&mut self.machine.items);
        let is_stopped =
            matches!(self.machine.state, Some(ThreadState::Paused | ThreadState::Ended));
        let is_asleep = self.is_asleep;
        let is_wanted = |item: &&Item| match item.channel {
            Some(_) => item.is_region && !item.is_suspended && !is_stopped,
            None => !is_asleep,
        };
        let wanted = items.iter().filter(is_wanted).take(MAX_DEPTH);
        let kept =
            wanted.clone().zip(&self.shown).take_while(|(a, b)| a.serial == b.serial).count();
        self.leave_down_to(kept, out);
        for &item in wanted.skip(kept) {
            let (now, region) = (self.machine.now, item.region);
            if self.begun.contains(&item.serial) {
                out.push_back((now, Event::Resume { region }));
            } else {
                self.begun.push(item.serial);
                out.push_back((now, Event::Enter { region }));
            }
            out.extend(item.task.map(|task| (now, Event::TaskRun { task })));
            self.shown.push(item);
        }
        self.machine.items = items;
    }

    fn leave_down_to(&mut self, depth: usize, out: &mut Output) {
        let Machine { now, ended, .. } = &self.machine;
        for item in self.shown.drain(depth..).rev() {
            out.push_back((*now, Event::Leave));
            let task = item.task.filter(|_| ended.iter().any(|ended| ended.serial == item.serial));
            out.extend(task.map(|task| (*now, Event::TaskEnd { task })));
        }
    }
}
