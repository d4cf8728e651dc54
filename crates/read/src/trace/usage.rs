//! The processor time, memory and files of a whole process, and the threads that went without counters.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use weft_format::definition::{FileSize, Memory, MemoryLimit, Uncounted, UnseenIo};
use weft_format::{Definition, LabelId};

use crate::Process;
use crate::clock::TimeMap;
use crate::problems::describe_numbers;
use crate::tables::OwnIds;

/// A process keeps about so many readings, however long it ran.
const MAX_READINGS: usize = 256;
const RANKS_SHOWN: usize = 3;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    /// Times in order, each with the nanoseconds that all threads had run for since the process
    /// began. Empty if the trace does not say.
    pub cpu_ns: Vec<(u64, u64)>,
    /// What the recorder spent on looking up call sites.
    pub lookup_ns: u64,
    /// In order of time. Empty if the trace does not say.
    pub memory: Vec<MemoryReading>,
    /// The memory of its node, or less if a control group limits it.
    pub memory_limit: Option<u64>,
    /// The size of each file as it began to read that.
    pub file_sizes: FxHashMap<LabelId, u64>,
    /// The bytes that it read and wrote by other ways than the recorded calls, if that is known.
    pub unseen_bytes: Option<[u64; 2]>,
}

/// Resident memory, now and at its most so far.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MemoryReading {
    pub time: u64,
    pub bytes: u64,
    pub peak_bytes: u64,
}

impl Usage {
    pub(crate) fn new(
        definitions: &[Definition],
        ids: &OwnIds,
        time: TimeMap,
        event_bytes: u64,
    ) -> Self {
        let mut usage = Self::default();
        for definition in definitions {
            match *definition {
                Definition::Usage(ref own) => {
                    usage.cpu_ns.push((time.time(own.ticks), own.cpu_ns));
                    usage.lookup_ns = usage.lookup_ns.saturating_add(own.lookup_ns);
                }
                Definition::Memory(Memory { ticks, bytes, peak_bytes }) => {
                    usage.memory.push(MemoryReading { time: time.time(ticks), bytes, peak_bytes });
                }
                Definition::MemoryLimit(MemoryLimit { bytes }) => usage.memory_limit = Some(bytes),
                Definition::FileSize(FileSize { file, bytes }) => {
                    usage.file_sizes.extend(ids.labels.get(&file).map(|&file| (file, bytes)));
                }
                Definition::UnseenIo(UnseenIo { read, written }) => {
                    usage.unseen_bytes = Some([read, written.saturating_sub(event_bytes)]);
                }
                _ => {}
            }
        }
        usage.memory.sort_by_key(|reading| reading.time);
        let mut cpu_ns = thinned(usage.cpu_ns);
        cpu_ns.sort_unstable();
        Self { cpu_ns, memory: thinned(usage.memory), ..usage }
    }
}

/// The last is always kept.
fn thinned<T>(readings: Vec<T>) -> Vec<T> {
    let step = readings.len().div_ceil(MAX_READINGS).max(1);
    readings.into_iter().rev().step_by(step).rev().collect()
}

/// By set of counters and reason, the threads of each rank that went without.
#[derive(Default)]
pub(crate) struct UncountedThreads(BTreeMap<(String, String), Vec<String>>);

impl UncountedThreads {
    /// Takes the processes in order of rank.
    pub fn add(&mut self, process: &Process, definitions: &[Definition]) {
        let mut by_cause: BTreeMap<_, FxHashSet<u32>> = BTreeMap::new();
        for definition in definitions {
            if let Definition::Uncounted(Uncounted { tid, counters, reason }) = definition {
                by_cause
                    .entry((counters.to_string(), reason.to_string()))
                    .or_default()
                    .insert(*tid);
            }
        }
        for (cause, tids) in by_cause {
            self.0.entry(cause).or_default().push(describe_threads(process, &tids));
        }
    }

    pub fn sentences(self) -> impl Iterator<Item = String> {
        self.0.into_iter().map(|((counters, reason), mut ranks)| {
            if let more @ 1.. = ranks.len().saturating_sub(RANKS_SHOWN) {
                ranks.splice(RANKS_SHOWN.., [format!("and those of {more} more")]);
            }
            format!("The counts of {counters} leave out {}, as {reason}.", ranks.join("; "))
        })
    }
}

fn describe_threads(process: &Process, tids: &FxHashSet<u32>) -> String {
    let numbered = (0..).zip(process.threads()).filter(|(_, thread)| tids.contains(&thread.tid));
    let numbers: Vec<u32> = numbered.map(|(number, _)| number).collect();
    let others = tids.len().saturating_sub(numbers.len());
    let noun = if others == 1 { "thread" } else { "threads" };
    let parts = [
        (!numbers.is_empty()).then(|| describe_numbers("thread", numbers)),
        (others > 0).then(|| format!("{others} {noun} without events")),
    ];
    let parts = Vec::from_iter(parts.into_iter().flatten());
    format!("{} of rank {}", parts.join(" and "), process.rank)
}
