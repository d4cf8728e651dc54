//! Reads spools together in order of key.
//!
//! Blocks are sorted as they are written and opened only when their first key is due. Logs are
//! nearly in order to begin with, so this sorts them with only a few blocks in memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::{Record, Spool};

/// A key, then the numbers of a spool and of a block in it, which break ties.
type Turn = (u64, u32, u32);

/// Yields each record with the number of its spool.
pub(crate) struct Merge<'a, T> {
    spools: Vec<&'a Spool<T>>,
    /// Latest first.
    unopened: Vec<Turn>,
    /// The blocks that are partly read, by their place in `slots`.
    paused: BinaryHeap<Reverse<(Turn, usize)>>,
    slots: Vec<Open<T>>,
    free_slots: Vec<usize>,
    current: usize,
    /// The current block is read until another's turn comes.
    until: Turn,
}

struct Open<T> {
    records: Option<Arc<Vec<T>>>,
    position: usize,
    spool: u32,
    block: u32,
}

impl<T: Record> Open<T> {
    #[inline]
    fn head(&self) -> Option<(Turn, &T)> {
        let record = self.records.as_ref()?.get(self.position)?;
        Some(((record.key(), self.spool, self.block), record))
    }
}

impl<'a, T: Record> Merge<'a, T> {
    pub fn new(spools: impl IntoIterator<Item = &'a Spool<T>>) -> Self {
        let spools: Vec<_> = spools.into_iter().collect();
        let mut unopened = Vec::new();
        for (number, spool) in (0..).zip(&spools) {
            unopened.extend((0..).zip(&spool.blocks).map(|(at, b)| (b.first_key, number, at)));
        }
        unopened.sort_unstable_by(|a, b| b.cmp(a));
        Self {
            spools,
            unopened,
            paused: BinaryHeap::new(),
            slots: vec![Open { records: None, position: 0, spool: 0, block: 0 }],
            free_slots: Vec::new(),
            current: 0,
            until: (0, 0, 0),
        }
    }

    /// Makes the block with the least key current. False at the end.
    fn switch(&mut self) -> bool {
        if self.paused.is_empty() && self.unopened.is_empty() {
            return false;
        }
        match self.slots[self.current].head() {
            Some((turn, _)) => self.paused.push(Reverse((turn, self.current))),
            None => {
                self.slots[self.current].records = None;
                self.free_slots.push(self.current);
            }
        }
        let paused = self.next_paused();
        if let Some((_, spool, block)) = self.unopened.pop_if(|turn| *turn < paused) {
            let records = Some(self.spools[spool as usize].load(block as usize));
            let open = Open { records, position: 0, spool, block };
            self.current = self.free_slots.pop().unwrap_or(self.slots.len());
            match self.slots.get_mut(self.current) {
                Some(slot) => *slot = open,
                None => self.slots.push(open),
            }
        } else if let Some(Reverse((_, slot))) = self.paused.pop() {
            self.current = slot;
        }
        let paused = self.next_paused();
        self.until = self.unopened.last().map_or(paused, |turn| paused.min(*turn));
        true
    }

    fn next_paused(&self) -> Turn {
        self.paused.peek().map_or((u64::MAX, u32::MAX, u32::MAX), |Reverse((turn, _))| *turn)
    }
}

impl<T: Record> Iterator for Merge<'_, T> {
    type Item = (usize, T);

    #[inline]
    fn next(&mut self) -> Option<(usize, T)> {
        loop {
            let open = &mut self.slots[self.current];
            if let Some((_, &record)) = open.head().filter(|(turn, _)| *turn < self.until) {
                open.position += 1;
                return Some((open.spool as usize, record));
            }
            if !self.switch() {
                return None;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::store::{Store, Writer};

    impl Record for (u8, u32) {
        fn key(&self) -> u64 {
            self.0.into()
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn is_a_stable_sort_whether_or_not_blocks_are_spilled(
            inputs: Vec<Vec<(u8, u32)>>,
            memory in 0..2000_usize,
        ) {
            let store = Store::new(memory, 1);
            let write = |records: &Vec<(u8, u32)>| {
                let mut writer = Writer::new(&store);
                records.iter().for_each(|&record| writer.push(record));
                writer.finish()
            };
            let spools: Vec<_> = inputs.iter().map(write).collect();
            let numbered = inputs.iter().enumerate();
            let mut expected: Vec<_> =
                numbered.flat_map(|(n, records)| records.iter().map(move |&r| (n, r))).collect();
            expected.sort_by_key(|(_, record)| record.0);
            prop_assert_eq!(Merge::new(&spools).collect::<Vec<_>>(), expected);
        }
    }
}
