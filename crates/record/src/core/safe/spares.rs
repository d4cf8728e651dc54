//! Large blocks of one kind that are kept for the next user, as mapping one costs microseconds.

use std::sync::atomic::{AtomicUsize, Ordering::*};

/// The address of each block, or 0. Safe in a signal handler.
pub struct Spares([AtomicUsize; 16]);

impl Spares {
    pub const fn new() -> Self {
        Self([const { AtomicUsize::new(0) }; _])
    }

    pub fn take(&self) -> Option<usize> {
        self.0.iter().map(|spare| spare.swap(0, Acquire)).find(|&address| address != 0)
    }

    /// False if there are enough already, and the caller must free it.
    pub fn keep(&self, address: usize) -> bool {
        self.0.iter().any(|spare| spare.compare_exchange(0, address, Release, Relaxed).is_ok())
    }
}
