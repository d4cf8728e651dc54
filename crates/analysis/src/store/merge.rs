//! Reads spools together in order of key.
//!
//! Blocks are sorted as they are written and opened only when their first key is due. Logs are
//! nearly in order to begin with, so this sorts them with only a few blocks in memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::sync::Arc;

use super::{Record, Spool};

/// A key, then the number of a block among those of all the spools, which breaks ties.
type Turn = u128;

#[inline]
fn turn(key: u64, block: u64) -> Turn {
    Turn::from(key) << 64 | Turn::from(block)
}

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
    records: Arc<Vec<T>>,
    position: usize,
    /// The number of its spool, above its own in that.
    block: u64,
}

impl<T: Record> Open<T> {
    #[inline]
    fn turn(&self) -> Turn {
        self.records.get(self.position).map_or(Turn::MAX, |record| turn(record.key(), self.block))
    }
}

impl<'a, T: Record> Merge<'a, T> {
    pub fn new(spools: impl IntoIterator<Item = &'a Spool<T>>) -> Self {
        let spools: Vec<_> = spools.into_iter().collect();
        let mut unopened = Vec::new();
        for (number, spool) in (0_u64..).zip(&spools) {
            unopened
                .extend((number << 32..).zip(&spool.blocks).map(|(at, b)| turn(b.first_key, at)));
        }
        unopened.sort_unstable();
        unopened.reverse();
        Self {
            spools,
            unopened,
            paused: BinaryHeap::new(),
            slots: vec![Open { records: Arc::default(), position: 0, block: 0 }],
            free_slots: Vec::new(),
            current: 0,
            until: 0,
        }
    }

    /// The next record, if its key is below `limit`.
    #[inline]
    pub fn next_below(&mut self, limit: u64) -> Option<&T> {
        let mut next = self.slots[self.current].turn();
        if next.min(self.until) >= turn(limit, 0) {
            return None;
        }
        if next >= self.until {
            next = self.switch(next);
        }
        (next < turn(limit, 0)).then(|| self.take().1)
    }

    #[inline]
    fn take(&mut self) -> (usize, &T) {
        let open = &mut self.slots[self.current];
        open.position += 1;
        ((open.block >> 32) as usize, &open.records[open.position - 1])
    }

    /// Leaves the current block at the turn `own`, and returns that of the block which is due.
    fn switch(&mut self, own: Turn) -> Turn {
        let unopened = self.unopened.last().copied().unwrap_or(Turn::MAX);
        let due = self.next_paused().min(unopened);
        if due == Turn::MAX {
            self.until = due;
            return own;
        }
        let left = Reverse((own, self.current));
        if own == Turn::MAX {
            self.slots[self.current].records = Arc::default();
            self.free_slots.push(self.current);
        }
        if due == unopened {
            self.paused.extend((own < Turn::MAX).then_some(left));
            self.open_next();
        } else if let Some(mut top) = self.paused.peek_mut() {
            self.current = top.0.1;
            if own < Turn::MAX { *top = left } else { _ = PeekMut::pop(top) }
        }
        self.until = self.next_paused().min(self.unopened.last().copied().unwrap_or(Turn::MAX));
        due
    }

    #[cold]
    fn open_next(&mut self) {
        let block = self.unopened.pop().unwrap_or_default() as u64;
        let records = self.spools[(block >> 32) as usize].load(block as u32 as usize);
        let open = Open { records, position: 0, block };
        self.current = self.free_slots.pop().unwrap_or(self.slots.len());
        match self.slots.get_mut(self.current) {
            Some(slot) => *slot = open,
            None => self.slots.push(open),
        }
    }

    #[inline]
    fn next_paused(&self) -> Turn {
        self.paused.peek().map_or(Turn::MAX, |Reverse((turn, _))| *turn)
    }
}

impl<T: Record> Iterator for Merge<'_, T> {
    type Item = (usize, T);

    #[inline]
    fn next(&mut self) -> Option<(usize, T)> {
        let own = self.slots[self.current].turn();
        if own >= self.until && self.switch(own) == Turn::MAX {
            return None;
        }
        let (spool, &record) = self.take();
        Some((spool, record))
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
            let store = Store::new(memory, 1, 1);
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
            prop_assert_eq!(&Merge::new(&spools).collect::<Vec<_>>(), &expected);
            let (mut merge, mut expected) = (Merge::new(&spools), expected.iter().peekable());
            for limit in (0..=256).step_by(4) {
                while let Some((_, record)) = expected.next_if(|(_, record)| record.key() < limit) {
                    prop_assert_eq!(merge.next_below(limit), Some(record));
                }
                prop_assert_eq!(merge.next_below(limit), None);
            }
        }
    }
}
