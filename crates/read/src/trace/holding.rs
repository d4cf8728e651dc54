//! What a worker keeps of each process.
//!
//! | Worker | Keeps |
//! |---|---|
//! | The one that reads the process | Everything |
//! | The first, which makes the report | All but what it takes to read the events |
//! | Any other | The process's rank, times, threads and communicators |

use std::path::PathBuf;
use std::sync::Arc;

use crate::comms::Membership;
use crate::id_map::IdMap;
use crate::shared::share;
use crate::tables::OwnIds;
use crate::{Process, Trace};

/// What it takes to read a process's events, beside its streams' chunks.
pub struct EventFiles {
    pub events_path: PathBuf,
    /// False if damage, or the limit on the size, may have cost it definitions.
    pub(crate) has_all_sites: bool,
    pub(crate) ids: Arc<OwnIds>,
    /// By its own ids.
    pub(crate) own_comms: IdMap<Membership>,
}

impl Process {
    /// Panics for a process that another worker reads, which would otherwise seem to have no events.
    #[inline]
    pub fn files(&self) -> &EventFiles {
        self.files.as_deref().expect("only a process's own worker reads its events")
    }

    /// Any worker may check the rules of ovni's models, so those events stay readable.
    pub(crate) fn forget_events(&mut self) {
        if self.streams.iter().all(|stream| stream.ovni.is_none()) {
            self.files = None;
            self.streams.iter_mut().for_each(|stream| stream.chunks = Vec::new());
        }
    }

    /// Drops what only the report asks of a process.
    pub(crate) fn forget_details(&mut self) {
        (self.cpus, self.settings, self.usage, self.bindings) = Default::default();
        self.streams.iter_mut().for_each(|stream| stream.name = None);
    }

    pub(crate) fn share_with(&mut self, earlier: &Self) {
        share(&mut self.host, &earlier.host);
        share(&mut self.command, &earlier.command);
        share(&mut self.cpus, &earlier.cpus);
        share(&mut self.settings, &earlier.settings);
        share(&mut self.usage, &earlier.usage);
        share(&mut self.bindings, &earlier.bindings);
        share(&mut self.bounds, &earlier.bounds);
    }
}

impl Trace {
    /// The processes whose events this worker can read.
    pub fn own_processes(&self) -> &[Process] {
        &self.processes[self.division.processes(self.workers.number())]
    }
}
