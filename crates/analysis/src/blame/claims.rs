//! What a waiter tells the thread that it waited for.

use std::sync::Arc;

use macro_rules_attribute::macro_rules_derive;
use serde::{Deserialize, Serialize};

use super::history::History;
use crate::context::ThreadId;
use crate::store::{Record, Spool, Store, Writer, derive_lanes};
use crate::table::Table;
use crate::waits::{Resolved, WAITING, Wait};

/// A wait, and how many entries of a side list belong to it.
#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy)]
pub(super) struct Claim {
    pub wait: Wait,
    pub entries: u32,
}

impl Record for Claim {
    fn key(&self) -> u64 {
        self.wait.end
    }
}

/// The code of a place, and the time in it.
pub(super) type Work = (u64, u64);

impl Record for Work {}

/// One thread's claims on another, in order, and its work before each.
#[derive(Serialize, Deserialize)]
pub(super) struct Claims {
    pub claims: Spool<Claim>,
    pub work: Spool<Work>,
}

pub(super) fn make(store: &Arc<Store>, own: &Resolved) -> Vec<(ThreadId, Claims)> {
    let (mut writers, mut history) = (Table::default(), History::new(own));
    let codes: Vec<_> = own.places.iter().map(|place| place.code()).collect();
    for wait in own.waits.iter() {
        let fresh = || (Writer::new(store), Writer::new(store));
        let (claims, work) = writers.get_or_add(wait.by, fresh);
        let before = work.len();
        for (place, ns) in history.during(wait.since, wait.begin).iter() {
            if place != WAITING {
                work.push((codes[place as usize], ns));
            }
        }
        claims.push(Claim { wait, entries: (work.len() - before) as u32 });
    }
    let finish = |(by, (claims, work)): (_, (Writer<_>, Writer<_>))| {
        (by, Claims { claims: claims.finish(), work: work.finish() })
    };
    writers.into_iter().map(finish).collect()
}
