//! What a thread last worked out for a send or receive with the same site and arguments. One probe
//! then stands for four lookups: the site, the communicator, the datatype and the channel.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use weft_format::{ChannelId, CommId, RegionId};
use weft_mpi::Handle;

use crate::core::quick::usual;
use crate::core::table::scramble;

const SLOTS: usize = 512;

/// Goes up whenever a handle may have changed its meaning.
static HANDLES_FREED: AtomicU32 = AtomicU32::new(0);

pub fn forget_handles() {
    HANDLES_FREED.fetch_add(1, Relaxed);
}

#[derive(Clone, Copy, Default)]
pub struct Signature {
    pub site: u64,
    pub comm: Handle,
    pub peer: i32,
    pub tag: i32,
    /// 0 for a receive.
    pub datatype: Handle,
}

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Memo {
    pub signature: Signature,
    /// From `stamp`.
    pub stamp: u32,
    pub region: RegionId,
    pub comm: CommId,
    pub channel: ChannelId,
    /// The channel's place in its table.
    pub slot: u32,
    pub element_bytes: u64,
}

/// Changes with either the stream's generation or any handle, since both only go up.
#[inline(always)]
pub fn stamp(generation: u32) -> u32 {
    generation.wrapping_add(HANDLES_FREED.load(Relaxed))
}

pub struct Memos([Memo; SLOTS]);

impl Memos {
    pub fn clear(&mut self) {
        self.0.fill(Memo::default());
    }

    #[inline(always)]
    pub fn slot(&mut self, signature: Signature) -> &mut Memo {
        let Signature { site, peer, tag, .. } = signature;
        let hash = scramble(site.wrapping_add((peer.wrapping_add(tag << 7) as u64) << 12));
        &mut self.0[(hash >> (64 - SLOTS.ilog2())) as usize]
    }

    #[inline(always)]
    pub fn find(&mut self, wanted: Signature, generation: u32) -> Option<&Memo> {
        let memo = self.slot(wanted);
        let Signature { site, comm, peer, tag, datatype } = &memo.signature;
        usual(*site == wanted.site)?;
        usual(*comm == wanted.comm)?;
        usual(*peer == wanted.peer)?;
        usual(*tag == wanted.tag)?;
        usual(*datatype == wanted.datatype)?;
        usual(memo.stamp == stamp(generation)).map(|()| &*memo)
    }
}
