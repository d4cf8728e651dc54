//! Counts of what one process sent.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::sources::bucket;
use crate::spool::Table;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Volume {
    pub count: u64,
    pub bytes: u64,
}

impl Volume {
    pub fn add(&mut self, count: u64, bytes: u64) {
        self.count = self.count.saturating_add(count);
        self.bytes = self.bytes.saturating_add(bytes);
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Traffic {
    /// By destination.
    pub sent: FxHashMap<u32, Volume>,
    /// By the number of bits in the size.
    pub sizes: Vec<Volume>,
    /// Each communicator, with the messages sent and the collective calls.
    pub comms: Vec<(u32, Volume, u64)>,
    /// By target: operations with the bytes towards it, and the bytes from it.
    pub one_sided: BTreeMap<u32, (Volume, u64)>,
    /// Messages to or from a process that is not in the trace and has no known rank.
    pub with_untraced_peers: u64,
    /// Whether it posted a receive from any rank.
    pub has_wildcards: bool,
}

/// A `Traffic` that is still being counted.
#[derive(Default)]
pub(super) struct Tally {
    pub traffic: Traffic,
    /// By destination and communicator.
    sent: Table<(u32, u32), Volume>,
    /// By communicator.
    collectives: Table<u32, u64>,
}

/// A table of a `Tally` with more entries is emptied into the `Traffic`, where they take less room.
const MAX_RECENT: usize = 1 << 16;

impl Tally {
    #[inline(always)]
    pub fn count_message(&mut self, peer: u32, comm: u32, bytes: u64) {
        bucket(&mut self.traffic.sizes, bytes).add(1, bytes);
        self.sent.get_or_add((peer, comm), Volume::default).add(1, bytes);
        if self.sent.len() > MAX_RECENT {
            self.flush();
        }
    }

    #[inline(always)]
    pub fn count_collective(&mut self, comm: u32, counts: bool) {
        *self.collectives.get_or_add(comm, || 0) += u64::from(counts);
        if self.collectives.len() > MAX_RECENT {
            self.flush();
        }
    }

    #[cold]
    fn flush(&mut self) {
        let Traffic { sent, comms, .. } = &mut self.traffic;
        for ((peer, comm), volume) in std::mem::take(&mut self.sent) {
            sent.entry(peer).or_default().add(volume.count, volume.bytes);
            comms.push((comm, volume, 0));
        }
        let collectives = std::mem::take(&mut self.collectives).into_iter();
        comms.extend(collectives.map(|(comm, calls)| (comm, Volume::default(), calls)));
        merge_comms(comms, |a, b| a + b);
    }

    pub fn finish(mut self) -> Traffic {
        self.flush();
        self.traffic.comms.shrink_to_fit();
        self.traffic
    }
}

/// Leaves one row for each communicator, in order. `calls` combines their collective calls.
pub(super) fn merge_comms(rows: &mut Vec<(u32, Volume, u64)>, calls: fn(u64, u64) -> u64) {
    rows.sort_unstable_by_key(|row| row.0);
    rows.dedup_by(|(comm, volume, count), kept| {
        let is_same = *comm == kept.0;
        if is_same {
            kept.1.add(volume.count, volume.bytes);
            kept.2 = calls(kept.2, *count);
        }
        is_same
    });
}

impl Traffic {
    /// Adds the sizes and communicators of another process to its own, and leaves that one none.
    pub fn take_sums(&mut self, other: &mut Self) {
        self.sizes.resize(self.sizes.len().max(other.sizes.len()), Volume::default());
        for (sum, own) in self.sizes.iter_mut().zip(std::mem::take(&mut other.sizes)) {
            sum.add(own.count, own.bytes);
        }
        // Merging only when there is no room, and then making as much again, keeps this linear.
        if self.comms.len() + other.comms.len() > self.comms.capacity() {
            merge_comms(&mut self.comms, u64::max);
            self.comms.reserve(self.comms.len() + other.comms.len());
        }
        self.comms.extend(std::mem::take(&mut other.comms));
    }

    /// Messages whose sizes have the same number of bits.
    pub(super) fn count_messages(&mut self, peer: u32, count: u64, bytes: u64) {
        bucket(&mut self.sizes, bytes / count.max(1)).add(count, bytes);
        self.sent.entry(peer).or_default().add(count, bytes);
    }
}
