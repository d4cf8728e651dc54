//! Where each thread could run, and where it did.

use weft_format::definition::Cores;

use crate::{Process, Stream};

/// A stretch of a thread's life under one binding.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Binding {
    since: u64,
    allowed: Vec<u64>,
    used: Vec<u64>,
}

/// Adds what the recorder noted at `time`, which is later than all so far.
pub(crate) fn add(bindings: &mut Vec<Binding>, noted: &Cores, time: u64) {
    let Cores { allowed, used, .. } = noted.clone();
    match bindings.last_mut() {
        Some(last) if last.allowed == allowed => last.used = used,
        _ => bindings.push(Binding { since: time, allowed, used }),
    }
}

/// Numbers of processors, ascending.
pub struct ThreadCores {
    pub allowed: Vec<u32>,
    /// Those that it was seen on. Empty if that is not known.
    pub used: Vec<u32>,
}

fn numbers(mask: &[u64]) -> Vec<u32> {
    (0..64 * mask.len() as u32)
        .filter(|cpu| mask[*cpu as usize / 64] >> (cpu % 64) & 1 == 1)
        .collect()
}

impl Process {
    /// All that it or any of its threads may run on, some more than once.
    pub fn cores(&self) -> impl Iterator<Item = u32> {
        let bound =
            |thread: &Stream| self.cores_of(thread, thread.start.midpoint(thread.end)).allowed;
        self.cpus.iter().copied().chain(self.threads().iter().flat_map(bound))
    }

    /// Of one of its threads at some time. Without notes of the thread's own, the process's count.
    pub fn cores_of(&self, thread: &Stream, time: u64) -> ThreadCores {
        let bindings = self.bindings.get(&thread.tid).map_or(&[][..], Vec::as_slice);
        let later =
            bindings.partition_point(|binding| thread.correction.time(binding.since) <= time);
        match bindings.get(later.saturating_sub(1)) {
            Some(it) => ThreadCores { allowed: numbers(&it.allowed), used: numbers(&it.used) },
            None => ThreadCores { allowed: self.cpus.to_vec(), used: Vec::new() },
        }
    }
}
