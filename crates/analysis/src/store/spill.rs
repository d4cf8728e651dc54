//! The temporary files that take the blocks for which memory has no room.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, MutexGuard, OnceLock};

use super::holes::Holes;

/// The kernel lets one thread write to a file at a time, so each has its own, up to this many.
const FILES: usize = 16;

#[derive(Default)]
pub(super) struct Spill {
    files: [(OnceLock<Option<File>>, Mutex<Holes>); FILES],
    pub failure: OnceLock<io::Error>,
}

/// Where a block is.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    offset: u64,
    length: u32,
    file: u8,
}

impl Spill {
    pub fn write(&self, bytes: &[u8]) -> Option<Extent> {
        let fail = |error| drop(self.failure.set(error));
        // Loops make most lanes repeat themselves, and this costs less than the writing it saves.
        let bytes = &snap::raw::Encoder::new().compress_vec(bytes).expect("a block is small");
        let number = rayon::current_thread_index().unwrap_or(0) % FILES;
        let create = || tempfile::tempfile().map_err(fail).ok();
        let file = self.files[number].0.get_or_init(create).as_ref()?;
        let offset = self.holes(number).take(bytes.len() as u64);
        file.write_all_at(bytes, offset).map_err(fail).ok()?;
        Some(Extent { offset, length: bytes.len() as u32, file: number as u8 })
    }

    pub fn read(&self, Extent { offset, length, file }: Extent) -> Vec<u8> {
        let mut bytes = vec![0; length as usize];
        let file = self.files[usize::from(file)].0.get().and_then(Option::as_ref);
        let file = file.expect("a block was spilled");
        file.read_exact_at(&mut bytes, offset).expect("the temporary file reads back");
        snap::raw::Decoder::new().decompress_vec(&bytes).expect("the temporary file is intact")
    }

    /// Lets a later stage write there, which needs neither more disk nor more of the page cache.
    pub fn free(&self, Extent { offset, length, file }: Extent) {
        self.holes(file.into()).give_back(offset..offset + u64::from(length));
    }

    fn holes(&self, file: usize) -> MutexGuard<'_, Holes> {
        self.files[file].1.lock().expect("finding room does not panic")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{Store, Writer};

    #[test]
    fn a_spool_that_is_dropped_leaves_its_room_to_the_next() {
        let store = Store::new(0, 1, 1);
        let numbers = |factor: u64| (0..1000_u64).map(move |n| n.pow(3) * factor);
        let write = |factor| {
            let mut writer = Writer::new(&store);
            numbers(factor).for_each(|number| writer.push(number));
            writer.finish()
        };
        let size =
            |spill: &Spill| spill.files[0].0.get()?.as_ref()?.metadata().ok().map(|m| m.len());
        let (first, kept) = (write(1), write(7));
        let before = size(&store.spill).unwrap();
        drop(first);
        let last = write(1);
        assert_eq!(size(&store.spill), Some(before));
        assert!(kept.iter().eq(numbers(7)) && last.iter().eq(numbers(1)));
    }
}
