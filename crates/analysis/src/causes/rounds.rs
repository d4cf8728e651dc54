//! Cuts the run into parts with about equally many waits.

use std::ops::RangeInclusive;

use crate::model::context::Context;
use crate::waits::ThreadWaits;
use crate::workers::Collective;

/// How many blocks of waits make a round of claims. It has to open each thread's blocks again, so it
/// takes at least two of each. Beyond that it should fit in the store's memory for brief records,
/// beside the delays of the round that is being swept.
pub(super) fn blocks_of_claims(context: &Context) -> usize {
    let threads = context.threads.len().max(1);
    (context.store.block_records / 2).clamp(2 * threads, 32 * threads)
}

/// The times at which the waits of each part end, the latest part first. It takes the threads of
/// this worker, and every worker gets the same.
pub(super) fn plan(
    thread_waits: &[ThreadWaits],
    blocks: usize,
    all: &Collective,
) -> Vec<RangeInclusive<u64>> {
    let mut keys = Vec::from_iter(thread_waits.iter().flat_map(|own| own.past.waits.block_keys()));
    all.gather(&mut keys);
    all.broadcast(|| cut(keys, blocks))
}

/// Covers all time with ranges, each of which holds about so many of the keys.
fn cut(mut keys: Vec<u64>, each: usize) -> Vec<RangeInclusive<u64>> {
    keys.sort_unstable();
    let mut lasts = Vec::from_iter(keys.into_iter().step_by(each).skip(1).chain([u64::MAX]));
    lasts.dedup();
    let firsts = std::iter::once(0).chain(lasts.iter().map(|last| last.wrapping_add(1)));
    let mut rounds = Vec::from_iter(firsts.zip(&lasts).map(|(first, &last)| first..=last));
    rounds.reverse();
    rounds
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_instant_is_in_one_round() {
        assert_eq!(cut(vec![], 2), [0..=u64::MAX]);
        assert_eq!(cut(vec![20, 10], 2), [0..=u64::MAX]);
        assert_eq!(cut(vec![50, 10, 40, 20, 30], 2), [51..=u64::MAX, 31..=50, 0..=30]);
        assert_eq!(cut(vec![0, 0, 0, u64::MAX], 1), [1..=u64::MAX, 0..=0]);
    }
}
