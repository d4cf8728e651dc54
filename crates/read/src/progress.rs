//! How far long work has come, for another thread to show.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

#[derive(Default)]
pub struct Progress(Mutex<Stage>);

#[derive(Default)]
struct Stage {
    name: &'static str,
    total: u64,
    counter: Arc<AtomicU64>,
    /// What the counter held as the stage began.
    base: u64,
}

impl Progress {
    /// Starts a stage of `total` units of work. The caller adds those done to the counter.
    pub fn begin(&self, name: &'static str, total: u64) -> Arc<AtomicU64> {
        let counter = Arc::<AtomicU64>::default();
        self.follow(name, total, counter.clone());
        counter
    }

    /// Starts a stage that ends when `counter` has risen by `total`.
    pub fn follow(&self, name: &'static str, total: u64, counter: Arc<AtomicU64>) {
        let stage = Stage { name, total, base: counter.load(Relaxed), counter };
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = stage;
    }

    /// The stage's name, the work done and the work in all.
    pub fn now(&self) -> (&'static str, u64, u64) {
        let stage = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        (stage.name, (stage.counter.load(Relaxed) - stage.base).min(stage.total), stage.total)
    }
}
