//! Puts the operations of one process together: requests with their completions, and threads with
//! their teams, locks and tasks. What involves other processes is left in parcels for them.

mod locks;
pub(crate) mod outlet;
mod packer;
pub(crate) mod parcels;
pub(crate) mod posted;
pub(crate) mod requests;
pub(crate) mod tasks;
pub(crate) mod teams;
pub(crate) mod traffic;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use self::locks::Locks;
pub(crate) use self::locks::{Contention, LockKey};
use self::parcels::Parcels;
use self::requests::{Requests, Unfinished};
use self::tasks::{TaskGraph, Tasks};
use self::teams::{TeamTotals, Teams};
use self::traffic::Traffic;
use crate::context::{Context, ThreadId};
use crate::graph::{Gates, Links, LinksByThread};
use crate::scan::ops::{Action, Op};

pub(crate) struct Linker<'a> {
    requests: Requests<'a>,
    teams: Teams,
    locks: Locks,
    tasks: Tasks<'a>,
    links: Links,
}

/// What is known of one process once its operations are linked.
#[derive(Serialize, Deserialize)]
pub(crate) struct Linked {
    pub traffic: Traffic,
    pub unfinished: Unfinished,
    /// By parallel region.
    pub teams: BTreeMap<u32, TeamTotals>,
    pub contention: BTreeMap<LockKey, Contention>,
    /// The thread that holds each lock that is held at the end.
    pub holders: BTreeMap<u64, ThreadId>,
    pub tasks: TaskGraph,
}

impl<'a> Linker<'a> {
    /// It leaves out the messages to and from ranks that are not `wanted`.
    pub fn new(context: &'a Context<'a>, process: usize, wanted: &'a dyn Fn(u32) -> bool) -> Self {
        Self {
            requests: Requests::new(context, process, wanted),
            teams: Teams::default(),
            locks: Locks::default(),
            tasks: Tasks::new(context, process),
            links: Links::new(&context.store, process),
        }
    }

    /// Operations must come in order of time.
    #[inline(always)]
    fn take(&mut self, op: &Op) {
        if !self.requests.take(op) {
            self.take_openmp(op);
        }
    }

    #[inline(never)]
    fn take_openmp(&mut self, op: &Op) {
        match op.action {
            Action::Fork { team }
            | Action::Member { team, .. }
            | Action::Barrier { team, .. }
            | Action::MemberEnd { team, .. }
            | Action::Join { team } => {
                self.teams.take(team, op, &mut self.links);
                self.tasks.take(op, &mut self.links);
            }
            Action::Acquired { lock } => self.locks.acquire(lock, op, &mut self.links),
            Action::Release { lock } => self.locks.release(lock, op.step, &mut self.links),
            _ => self.tasks.take(op, &mut self.links),
        }
    }

    pub fn finish(mut self) -> (Linked, Parcels, LinksByThread) {
        let (traffic, unfinished, parcels) = self.requests.finish();
        let teams = self.teams.finish(&mut self.links);
        let (contention, holders) = self.locks.finish();
        let tasks = self.tasks.finish();
        let linked = Linked { traffic, unfinished, teams, contention, holders, tasks };
        (linked, parcels, self.links.finish())
    }
}
