//! Finds the processes that exited in good order, but before their work was done.
//!
//! A rank of Open MPI exits from a helper thread when its launcher dies, and many programs exit in
//! a signal handler. Such a process was cut short if its main thread was inside a call, or if it
//! never ended MPI. Other threads may well be in a call when a program is done.

use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use weft_format::{Event, RegionId, RegionKind, Role, Severity};

use crate::problems::CUT_SHORT;
use crate::trace::ExitRecord;
use crate::{Cursor, Process, ProcessState, Region, Stream, Trace};

/// The functions that start MPI, by how their names begin, and the one that ends it then. The world
/// comes first, since a library may leave a session open beside it.
const LIFETIMES: [(&str, &str); 2] =
    [("MPI_Init", "MPI_Finalize"), ("MPI_Session_init", "MPI_Session_finalize")];

#[derive(Serialize, Deserialize)]
struct EarlyExit {
    sentence: String,
    /// Whether it was stopped where it stood. If not, it chose to exit, and is no longer anywhere.
    is_interrupted: bool,
}

impl Trace {
    /// Every worker must call this, and judges its own processes.
    pub(crate) fn find_early_exits(&mut self) {
        // Reading the last chunk of every rank is slow, and a job that ended well has no need.
        let ended_well = |rank: &Process| {
            rank.exit != ExitRecord::Missing
                && rank.state == ProcessState::Exited(0)
                && self.missing_finalisation(rank).is_none()
        };
        let own_ended_well =
            self.own_processes().iter().filter(|p| p.world.is_some()).all(ended_well);
        let job_ended_well = !self.workers.gather_everywhere(vec![own_ended_well]).contains(&false);
        let judge = |process: &Process| {
            (process.world.is_none() || !job_ended_well).then(|| self.early_exit(process))?
        };
        let found =
            self.workers.gather_everywhere(self.own_processes().par_iter().map(judge).collect());
        self.gather_problems();
        self.bytes_read.store(0, Relaxed);
        for (process, early) in self.processes.iter_mut().zip(found) {
            let Some(EarlyExit { sentence, is_interrupted }) = early else { continue };
            self.problems.add(Severity::Loss, Some(process.rank), sentence);
            process.exited_early = process.exit != ExitRecord::Missing;
            if is_interrupted {
                process.state = ProcessState::CutShort;
            }
            // The threads that were alive stand where they were until the end.
            if let ExitRecord::Written { caller: Some((since, _)) } = process.exit {
                let alive = process.streams.iter_mut().filter(|stream| stream.end >= since);
                alive.for_each(|stream| stream.end = process.end);
            }
        }
    }

    fn early_exit(&self, process: &Process) -> Option<EarlyExit> {
        let ProcessState::Exited(status) = process.state else { return None };
        let missing = self.missing_finalisation(process);
        let caller = match process.exit {
            ExitRecord::Written { caller } => caller,
            ExitRecord::NotNeeded => return None,
            // Only the run's status says that it exited, which its own events can disprove.
            ExitRecord::Missing => {
                (missing.is_some()
                    || self.last_call(process).is_some()
                    || self.has_failed(process))
                .then_some(())?;
                return Some(EarlyExit { sentence: CUT_SHORT.into(), is_interrupted: true });
            }
        };
        let caller = caller.map(|(_, tid)| process.threads().iter().rfind(|s| s.tid == tid));
        // The main thread may wait at a barrier while another of its team ends the program.
        let is_by_team = || caller.flatten().is_some_and(|own| self.works_in_team(process, own));
        let (how, is_interrupted) = match self.last_call(process).filter(|_| !is_by_team()) {
            Some(call) if call.name == "MPI_Abort" => {
                return Some(EarlyExit { sentence: CUT_SHORT.into(), is_interrupted: false });
            }
            Some(call) => (format!("inside {}", call.name), true),
            // A thread without events is most likely the library's.
            None => (format!("without {}", missing?), matches!(caller, Some(None))),
        };
        // The kernel keeps only the low byte.
        let status = status as u8;
        let sentence = format!(
            "The run was cut short by an exit {how}, with status {status}; events up to that \
             moment are kept."
        );
        Some(EarlyExit { sentence, is_interrupted })
    }

    /// A call site is defined as it is first used, even while nothing is recorded.
    fn sites<'a>(&'a self, process: &'a Process) -> impl Iterator<Item = &'a Region> {
        process.files().ids.regions.iter().map(|&id| self.region(id))
    }

    /// The function that a rank should have ended MPI with, and never called.
    fn missing_finalisation(&self, process: &Process) -> Option<&str> {
        // A forked child has its parent's sites, but is no rank.
        process.world.filter(|_| process.files().has_all_sites)?;
        let called = |role, name| {
            let mut sites = self.sites(process).filter(|site| site.role == role);
            sites.any(|site| site.kind == RegionKind::Mpi && site.name.starts_with(name))
        };
        let (_, end) = LIFETIMES.into_iter().find(|&(start, _)| called(Role::Init, start))?;
        (!called(Role::Finalize, end)).then_some(end)
    }

    /// The call of MPI or of a runtime that the main thread never returned from.
    fn last_call(&self, process: &Process) -> Option<&Region> {
        let is_call = |site: &&Region| !site.role.is_useful() && !site.kind.is_c_library();
        self.sites(process).find(is_call)?;
        let main = process.threads().first().filter(|thread| thread.tid == process.pid)?;
        Some(self.region(*self.left_open(process, main).last()?)).filter(is_call)
    }

    /// A recorder that cannot write stops in a gap, and may have no room to say so.
    fn has_failed(&self, process: &Process) -> bool {
        let ends_in_gap = |stream| {
            let last = Cursor::of_chunks(self, process, stream, u64::MAX).last();
            matches!(last, Some((_, Event::Gap)))
        };
        process.streams.is_empty() || process.streams.iter().any(ends_in_gap)
    }

    fn works_in_team(&self, process: &Process, thread: &Stream) -> bool {
        let open = self.left_open(process, thread);
        let mut roles = open.iter().map(|&region| self.region(region).role);
        roles.clone().next_back().is_some_and(Role::is_useful)
            && roles.any(|role| role == Role::ImplicitTask)
    }

    /// Outermost first. Only the thread's last chunk is read.
    fn left_open(&self, process: &Process, thread: &Stream) -> Vec<RegionId> {
        let mut cursor = Cursor::of_chunks(self, process, thread, u64::MAX);
        cursor.by_ref().for_each(drop);
        let open = cursor.still_open().unwrap_or_default();
        // A forked child stays inside the regions that it began in.
        if open == cursor.inherited() { Vec::new() } else { open.to_vec() }
    }
}
