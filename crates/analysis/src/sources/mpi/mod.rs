//! MPI: follows each process's requests, and then matches its messages and collectives with those of
//! the other processes.

pub(crate) mod actions;
pub(crate) mod matching;
mod packer;
pub(crate) mod parcels;
pub(crate) mod posted;
pub(crate) mod requests;
pub(crate) mod sections;
pub(crate) mod traffic;

use serde::{Deserialize, Serialize};

pub(crate) use self::actions::Action;
pub(super) use self::requests::Requests as Linker;
use self::requests::Unfinished;
use self::traffic::Traffic;
use crate::model::rare::{Rare, impl_empty};

/// Of one process.
#[derive(Serialize, Deserialize)]
pub(crate) struct Linked {
    pub traffic: Traffic,
    pub unfinished: Rare<Unfinished>,
}

impl_empty!(Unfinished);

impl Linked {
    pub fn complete_from(&mut self, whole: Self) {
        self.unfinished = whole.unfinished;
        self.traffic.with_untraced_peers = whole.traffic.with_untraced_peers;
        self.traffic.has_wildcards = whole.traffic.has_wildcards;
    }
}
