//! What a waiter tells the thread that it waited for.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::history::{History, Spent};
use crate::context::ThreadId;
use crate::place::Place;
use crate::store::{Record, Spool, Store, Writer};
use crate::waits::{Resolved, WAITING, Wait};

/// A wait, and how many entries of a side list belong to it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Claim {
    pub wait: Wait,
    pub entries: u32,
}

impl Record for Claim {
    fn key(&self) -> u64 {
        self.wait.end
    }
}

impl Record for (Place, u64) {}

/// One thread's claims on another, in order, and its work before each.
#[derive(Serialize, Deserialize)]
pub(super) struct Claims {
    pub claims: Spool<Claim>,
    pub work: Spool<(Place, u64)>,
}

pub(super) fn make(
    store: &Arc<Store>,
    own: &Resolved,
    mut history: History,
) -> Vec<(ThreadId, Claims)> {
    let mut writers = FxHashMap::default();
    let mut spent = Spent::new(own.places.len());
    for wait in own.waits.iter() {
        let fresh = || (Writer::new(store), Writer::new(store));
        let (claims, work) = writers.entry(wait.by).or_insert_with(fresh);
        history.add(wait.since, wait.begin, &mut spent);
        let before = work.len();
        for &place in spent.places.iter().filter(|&&place| place != WAITING) {
            work.push((own.places[place as usize], spent.get(place)));
        }
        claims.push(Claim { wait, entries: (work.len() - before) as u32 });
        spent.clear();
    }
    let finish = |(by, (claims, work)): (_, (Writer<_>, Writer<_>))| {
        (by, Claims { claims: claims.finish(), work: work.finish() })
    };
    writers.into_iter().map(finish).collect()
}
