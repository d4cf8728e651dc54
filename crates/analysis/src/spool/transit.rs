//! Spools on their way to another worker. They travel block by block, and land in its store.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::ByteBuf;

use super::{Record, Spool, Store};

thread_local! {
    static RECEIVING: RefCell<Option<Arc<Store>>> = const { RefCell::new(None) };
}

/// A block's first key, its number of records, and those as they are packed.
pub(super) type Packed = (u64, usize, ByteBuf);

impl Store {
    /// Runs `pass`, and takes in the spools that it receives.
    pub fn receiving<R>(self: &Arc<Self>, pass: impl FnOnce() -> R) -> R {
        RECEIVING.set(Some(self.clone()));
        let result = pass();
        RECEIVING.take();
        result
    }
}

impl<T: Record> Serialize for Spool<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq((0..self.blocks.len()).map(|block| self.packed(block)))
    }
}

impl<'de, T: Record> Deserialize<'de> for Spool<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let store = RECEIVING.with_borrow(Clone::clone).expect("a store is receiving");
        let mut spool = Self::new(&store);
        deserializer.deserialize_seq(Blocks(&mut spool))?;
        Ok(spool)
    }
}

struct Blocks<'a, T>(&'a mut Spool<T>);

impl<'de, T: Record> Visitor<'de> for Blocks<'_, T> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("blocks")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut blocks: A) -> Result<(), A::Error> {
        self.0.blocks.reserve_exact(blocks.size_hint().unwrap_or(0).min(1 << 10));
        while let Some((first_key, count, bytes)) = blocks.next_element::<Packed>()? {
            self.0.add_packed(first_key, count, &bytes, 0);
        }
        Ok(())
    }
}
