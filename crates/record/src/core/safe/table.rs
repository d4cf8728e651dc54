//! A map that any thread reads without a lock. Entries are never freed, which suits return
//! addresses, and handles that their library reuses.

use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering};

/// The key of an entry that has been forgotten.
const NO_KEY: u64 = 1 << 63 | 1;

/// `BUCKETS` is a power of two. Untouched buckets cost no memory.
pub struct Table<V, const BUCKETS: usize> {
    buckets: [AtomicPtr<Entry<V>>; BUCKETS],
    is_used: AtomicBool,
}

#[repr(C)]
struct Entry<V> {
    key: AtomicU64,
    value: V,
    next: *const Entry<V>,
}

impl<V: Sync, const BUCKETS: usize> Table<V, BUCKETS> {
    pub const fn new() -> Self {
        Self {
            buckets: [const { AtomicPtr::new(ptr::null_mut()) }; BUCKETS],
            is_used: AtomicBool::new(false),
        }
    }

    #[inline(always)]
    fn bucket(&self, key: u64) -> &AtomicPtr<Entry<V>> {
        &self.buckets[(scramble(key) >> (64 - BUCKETS.ilog2())) as usize % BUCKETS]
    }

    #[inline(always)]
    pub fn get(&self, key: u64) -> Option<&V> {
        let first = self.bucket(key).load(Ordering::Acquire);
        // Apart from the loop, the usual case compiles to no jump.
        // SAFETY: as in `find`.
        match unsafe { first.as_ref() } {
            Some(entry) if entry.key.load(Ordering::Relaxed) == key => Some(&entry.value),
            _ => {
                std::hint::cold_path();
                self.find(first, key)
            }
        }
    }

    #[inline(always)]
    fn find(&self, mut next: *const Entry<V>, key: u64) -> Option<&V> {
        // SAFETY: an entry is complete before it is published, and is never freed or relinked.
        while let Some(entry) = unsafe { next.as_ref() } {
            if entry.key.load(Ordering::Relaxed) == key {
                return Some(&entry.value);
            }
            next = entry.next;
        }
        None
    }

    /// Adds an entry, unless another thread has just done so. Allocates.
    pub fn insert(&self, key: u64, value: V) -> &V {
        let bucket = self.bucket(key);
        self.is_used.store(true, Ordering::Relaxed);
        let mut entry = Box::new(Entry { key: key.into(), value, next: ptr::null() });
        loop {
            let head = bucket.load(Ordering::Acquire);
            if let Some(known) = self.find(head, key) {
                return known;
            }
            entry.next = head;
            let raw = Box::into_raw(entry);
            match bucket.compare_exchange(head, raw, Ordering::AcqRel, Ordering::Acquire) {
                // SAFETY: the entry is now the table's, and lives for ever.
                Ok(_) => return unsafe { &(*raw).value },
                // SAFETY: nobody else has seen the entry.
                Err(_) => entry = unsafe { Box::from_raw(raw) },
            }
        }
    }

    /// Makes the entries with such keys unknown again. Their values stay good.
    pub fn forget(&self, is_stale: impl Fn(u64) -> bool) {
        for bucket in self.buckets.iter().take_while(|_| self.is_used.load(Ordering::Relaxed)) {
            let mut next = bucket.load(Ordering::Acquire).cast_const();
            // SAFETY: as in `find`.
            while let Some(entry) = unsafe { next.as_ref() } {
                if is_stale(entry.key.load(Ordering::Relaxed)) {
                    entry.key.store(NO_KEY, Ordering::Relaxed);
                }
                next = entry.next;
            }
        }
    }
}

/// Spreads a key over the high bits of the result.
#[inline(always)]
pub fn scramble(key: u64) -> u64 {
    key.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// A hash that is the same in every process of a run.
pub fn stable_hash(value: impl std::hash::Hash) -> u64 {
    use std::hash::BuildHasher;
    std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::default().hash_one(value)
}
