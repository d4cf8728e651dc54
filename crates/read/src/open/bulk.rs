//! The part of a process's files that grows with the length of its run.
//!
//! Ranks, clocks and communicators are worked out without it. So it stays with the worker that
//! fetched it until the process is built, and no worker ever has that of all processes.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use weft_format::{Definition, StreamKind};

use crate::index::Chunks;

#[derive(Serialize, Deserialize)]
pub(crate) struct Bulk {
    /// The chunks of all streams but ovni's, whose events the trace's tables are made from.
    pub streams: BTreeMap<u32, Chunks>,
    #[serde(with = "super::fetch::as_in_file")]
    pub definitions: Vec<Definition>,
}

impl Bulk {
    /// Takes it out of all that the files hold.
    pub fn take(streams: &mut BTreeMap<u32, Chunks>, definitions: &mut Vec<Definition>) -> Self {
        let of_ovni = FxHashSet::from_iter(definitions.iter().filter_map(|own| match own {
            Definition::Stream(stream) if stream.kind == StreamKind::Ovni => Some(stream.id),
            _ => None,
        }));
        let is_bulk = |own: &mut Definition| {
            use Definition::*;
            matches!(own, Usage(_) | Memory(_) | FileSize(_) | Cores(_) | ThreadName(_))
        };
        let (kept, taken) =
            std::mem::take(streams).into_iter().partition(|own| of_ovni.contains(&own.0));
        *streams = kept;
        Self { streams: taken, definitions: definitions.extract_if(.., is_bulk).collect() }
    }
}
