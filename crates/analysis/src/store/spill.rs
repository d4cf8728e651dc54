//! The temporary files that take the blocks for which memory has no room.
//!
//! Blocks are gathered into pages, as the kernel takes large writes far more cheaply. A page holds
//! one kind of record, so its blocks are dropped at about the same time, and a later stage can write
//! there. That needs neither more disk nor more of the page cache.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, MutexGuard, OnceLock};

use rustc_hash::FxHashMap;

/// The kernel lets one thread write to a file at a time, so each has its own, up to this many.
const FILES: usize = 16;

pub(super) struct Spill {
    files: [(OnceLock<Option<File>>, Mutex<Pages>); FILES],
    page_bytes: usize,
    pub failure: OnceLock<io::Error>,
}

/// Those of one file.
#[derive(Default)]
struct Pages {
    all: Vec<Page>,
    /// By kind of record, the one that is being filled.
    open: FxHashMap<usize, usize>,
    free: Vec<usize>,
}

#[derive(Default)]
struct Page {
    /// Empty once it is in the file.
    unwritten: Vec<u8>,
    /// Its blocks, and one more while it is open.
    users: u32,
}

/// Where a block is.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    page: u32,
    start: u32,
    length: u32,
    file: u8,
}

impl Pages {
    fn open_new(&mut self, kind: usize, bytes: usize) -> usize {
        let page = self.free.pop().unwrap_or_else(|| {
            self.all.push(Page::default());
            self.all.len() - 1
        });
        self.all[page] = Page { unwritten: Vec::with_capacity(bytes), users: 1 };
        self.open.insert(kind, page);
        page
    }

    fn release(&mut self, page: usize) {
        self.all[page].users -= 1;
        if self.all[page].users == 0 {
            self.all[page] = Page::default();
            self.free.push(page);
        }
    }
}

impl Spill {
    /// No block may be longer than a page.
    pub fn new(page_bytes: usize) -> Self {
        Self { files: Default::default(), page_bytes, failure: OnceLock::new() }
    }

    /// A page that cannot be written stays in memory, and sets `failure`.
    pub fn write(&self, kind: usize, bytes: &[u8]) -> Extent {
        assert!(bytes.len() <= self.page_bytes, "a block fits in a page");
        let fail = |error| drop(self.failure.set(error));
        let number = rayon::current_thread_index().unwrap_or(0) % FILES;
        let file = self.files[number].0.get_or_init(|| tempfile::tempfile().map_err(fail).ok());
        let mut pages = self.pages(number);
        let page = match pages.open.get(&kind).copied() {
            Some(open) if pages.all[open].unwritten.len() + bytes.len() <= self.page_bytes => open,
            Some(full) => {
                let (unwritten, offset) = (&mut pages.all[full].unwritten, full * self.page_bytes);
                // Whole pages spare the kernel reading what is left of an earlier one.
                unwritten.resize(self.page_bytes, 0);
                let write = |file: &File| file.write_all_at(unwritten, offset as u64).map_err(fail);
                if file.as_ref().map(write) == Some(Ok(())) {
                    *unwritten = Vec::new();
                }
                pages.release(full);
                pages.open_new(kind, self.page_bytes)
            }
            None => pages.open_new(kind, self.page_bytes),
        };
        let Page { unwritten, users } = &mut pages.all[page];
        let (start, length) = (unwritten.len() as u32, bytes.len() as u32);
        unwritten.extend(bytes);
        *users += 1;
        Extent { page: page as u32, start, length, file: number as u8 }
    }

    pub fn read(&self, Extent { page, start, length, file }: Extent) -> Vec<u8> {
        let (page, start, length) = (page as usize, start as usize, length as usize);
        if let Some(bytes) = self.pages(file.into()).all[page].unwritten.get(start..start + length)
        {
            return bytes.to_vec();
        }
        let (mut bytes, offset) = (vec![0; length], page * self.page_bytes + start);
        let file = self.files[usize::from(file)].0.get().and_then(Option::as_ref);
        let file = file.expect("a page was written");
        file.read_exact_at(&mut bytes, offset as u64).expect("the temporary file reads back");
        bytes
    }

    pub fn free(&self, extent: Extent) {
        self.pages(extent.file.into()).release(extent.page as usize);
    }

    fn pages(&self, file: usize) -> MutexGuard<'_, Pages> {
        self.files[file].1.lock().expect("finding room does not panic")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn file_bytes(spill: &Spill) -> u64 {
        spill.files[0].0.get().unwrap().as_ref().unwrap().metadata().unwrap().len()
    }

    #[test]
    fn blocks_that_are_dropped_leave_their_room_to_the_next() {
        let spill = Spill::new(100);
        let pairs = (0..40).map(|n| [0, 1].map(|kind| spill.write(kind, &[n; 25])));
        let (dropped, kept): (Vec<_>, Vec<_>) =
            pairs.map(|[first, second]| (first, second)).unzip();
        assert_eq!(file_bytes(&spill), 18 * 100);
        dropped.into_iter().for_each(|extent| spill.free(extent));
        (0..36).for_each(|_| _ = spill.write(2, &[99; 25]));
        assert_eq!(file_bytes(&spill), 18 * 100);
        assert!((0..).zip(kept).all(|(n, extent)| spill.read(extent) == [n; 25]));
    }

    #[test]
    fn blocks_that_cannot_be_written_are_kept() {
        let spill = Spill::new(100);
        spill.files[0].0.set(File::create("/dev/full").ok()).unwrap();
        let extents = Vec::from_iter((0..9).map(|n| spill.write(0, &[n; 40])));
        assert_eq!(spill.failure.get().unwrap().kind(), io::ErrorKind::StorageFull);
        assert!((0..).zip(extents).all(|(n, extent)| spill.read(extent) == [n; 40]));
    }

    proptest! {
        #![proptest_config(crate::store::seeded())]

        /// Each step writes a block of some kind, and may drop any other.
        #[test]
        fn blocks_come_back_whatever_is_dropped(steps in prop::collection::vec(
            (0..3_usize, prop::collection::vec(any::<u8>(), 1..=64), any::<Option<prop::sample::Index>>()),
            0..200,
        )) {
            let (spill, mut kept) = (Spill::new(64), Vec::new());
            for (kind, bytes, dropped) in steps {
                kept.push((spill.write(kind, &bytes), bytes));
                if let Some(dropped) = dropped {
                    let (extent, bytes) = kept.swap_remove(dropped.index(kept.len()));
                    prop_assert_eq!(spill.read(extent), bytes);
                    spill.free(extent);
                }
            }
            prop_assert!(kept.into_iter().all(|(extent, bytes)| spill.read(extent) == bytes));
        }
    }
}
