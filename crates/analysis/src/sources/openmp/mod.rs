//! OpenMP, and the task runtimes whose events the reader gives in its terms: teams, locks and tasks.

mod actions;
mod addresses;
mod locks;
mod scan;
pub(crate) mod sections;
mod tasks;
mod teams;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weft_format::Role;

pub(crate) use self::actions::Action;
use self::actions::Op;
use self::locks::{Contention, LockKey, Locks};
pub(super) use self::scan::Scan;
use self::tasks::{TaskGraph, Tasks};
use self::teams::{TeamTotals, Teams};
use crate::model::context::{Context, ThreadId};
use crate::model::edges::Links;
use crate::model::patterns::Pattern;
use crate::model::place::Class;

/// Of one process.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Linked {
    /// By parallel region.
    pub teams: BTreeMap<u32, TeamTotals>,
    pub contention: BTreeMap<LockKey, Contention>,
    /// The thread that holds each lock that is held at the end.
    pub holders: BTreeMap<u64, ThreadId>,
    pub tasks: TaskGraph,
}

impl Linked {
    pub fn complete_from(&mut self, whole: Self) {
        (self.holders, self.tasks.has_dependences) = (whole.holders, whole.tasks.has_dependences);
    }
}

pub(super) struct Linker<'a> {
    teams: Teams<'a>,
    locks: Locks<'a>,
    tasks: Tasks<'a>,
}

impl<'a> Linker<'a> {
    pub fn new(context: &'a Context<'a>, process: usize) -> Self {
        Self {
            teams: Teams::new(&context.cells),
            locks: Locks::new(&context.cells),
            tasks: Tasks::new(context, process),
        }
    }

    #[inline(never)]
    pub fn take(&mut self, op: &Op, links: &mut Links) {
        match op.action {
            Action::Fork { team }
            | Action::Member { team, .. }
            | Action::Barrier { team, .. }
            | Action::MemberEnd { team, .. }
            | Action::Join { team } => {
                self.teams.take(team, op, links);
                self.tasks.take(op, links);
            }
            Action::Acquired { lock } => self.locks.acquire(lock, op, links),
            Action::Release { lock } => self.locks.release(lock, op.step, links),
            _ => self.tasks.take(op, links),
        }
    }

    pub fn finish(self, links: &mut Links) -> Linked {
        let teams = self.teams.finish(links);
        let (contention, holders) = self.locks.finish();
        Linked { teams, contention, holders, tasks: self.tasks.finish() }
    }
}

pub(super) fn standing_pattern(class: Class, role: Option<Role>) -> Option<Pattern> {
    match (class, role) {
        (Class::Idle, _) => Some(Pattern::OmpIdle),
        (Class::Runtime, Some(Role::Barrier | Role::ImplicitBarrier)) => Some(Pattern::OmpBarrier),
        (Class::Runtime, Some(Role::LockWait)) => Some(Pattern::OmpLock),
        (Class::Runtime, Some(Role::TaskWait)) => Some(Pattern::OmpTaskwait),
        _ => None,
    }
}
