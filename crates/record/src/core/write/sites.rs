//! Regions for constructs at places in the program, found again without a lock.

use std::ops::Range;

use weft_format::{RegionId, RegionKind, Role};

use super::definitions;
use crate::core::safe::table::Table;
use crate::core::shielded;

/// Something that a program does at many places. Each must be a `static`: its address is its key.
pub struct Construct {
    pub name: &'static str,
    pub kind: RegionKind,
    pub role: Role,
}

static REGIONS: Table<RegionId, { 1 << 14 }> = Table::new();

/// One word for an address in the program and a small number that qualifies it.
#[inline(always)]
pub fn key(address: usize, qualifier: usize) -> u64 {
    // User addresses have 48 bits.
    address as u64 ^ (qualifier as u64) << 48
}

/// Whether the address in a `key` is one of these.
pub fn is_among(key: u64, addresses: &Range<usize>) -> bool {
    addresses.contains(&(key as usize & ((1 << 48) - 1)))
}

pub(in crate::core) fn forget_code(addresses: &Range<usize>) {
    REGIONS.forget(|key| is_among(key, addresses));
}

impl Construct {
    /// The region for this construct at the call that returns to `return_address`, or without a
    /// site if that is 0. For a function's own address, pass one more than it.
    #[inline(always)]
    pub fn at(&'static self, return_address: usize) -> RegionId {
        self.known_at(return_address).unwrap_or_else(|| self.define(return_address))
    }

    /// As `at`, if the region has been defined.
    #[inline(always)]
    pub fn known_at(&'static self, return_address: usize) -> Option<RegionId> {
        REGIONS.get(self.key(return_address)).copied()
    }

    #[inline(always)]
    pub fn key(&self, return_address: usize) -> u64 {
        // All constructs lie within a few pages of the recorder's data, so 16 bits tell them apart.
        key(return_address, std::ptr::from_ref(self) as usize / align_of::<Self>())
    }

    #[cold]
    fn define(&self, return_address: usize) -> RegionId {
        let define = || {
            let site = return_address.checked_sub(1);
            let region = definitions::region(self.name.as_bytes(), self.kind, self.role, site);
            *REGIONS.insert(self.key(return_address), region.unwrap_or_default())
        };
        shielded(define).unwrap_or_default()
    }
}
