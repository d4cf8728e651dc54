//! Makes a trace ready while the page is served, and says how far that has come.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::{Value, json};
use weft_read::Progress;

use crate::api::{Refusal, not_ready};
use crate::{Error, Opening, Viewer};

/// An answer about unfinished work waits this many ticks for it, so the page need not ask often.
const TICKS: u32 = 125;
const TICK: Duration = Duration::from_millis(2);

pub struct Preparation {
    progress: Arc<Progress>,
    /// By the wall clocks, and without an analysis. It answers until the other is ready.
    draft: OnceLock<Viewer>,
    viewer: OnceLock<Viewer>,
    /// Why the rest of the index will not come.
    failure: OnceLock<String>,
}

impl Preparation {
    pub fn new(opening: &Opening) -> Self {
        let progress = opening.session.progress.clone();
        Self { progress, draft: OnceLock::new(), viewer: OnceLock::new(), failure: OnceLock::new() }
    }

    /// Fails if there is nothing to show. What goes wrong later is for the page, and for `complain`.
    pub fn run(&self, opening: Opening, complain: fn(String)) -> Result<(), Error> {
        // There may be no room for a draft's index, and it can be done without.
        let viewer = opening.finish(|draft| {
            if draft.index_events(false).is_ok() {
                self.draft.get_or_init(|| draft);
            }
        })?;
        if let Err(error) = self.viewer.get_or_init(|| viewer).index(true) {
            complain(self.failure.get_or_init(|| error.to_string()).clone());
        }
        Ok(())
    }

    /// The answer, in JSON.
    pub fn answer(&self, question: &str, query: &str) -> Result<Vec<u8>, Refusal> {
        match question {
            "status" => Ok(self.status().to_string().into()),
            _ => self.shown().ok_or_else(not_ready)?.answer(question, query),
        }
    }

    fn shown(&self) -> Option<&Viewer> {
        let is_ready = |viewer: &&Viewer| viewer.overlay.get().is_some();
        self.viewer.get().filter(is_ready).or(self.draft.get()).or(self.viewer.get())
    }

    fn stage(&self) -> &'static str {
        match self.shown().map(|viewer| (viewer.timeline.get(), viewer.overlay.get())) {
            Some((Some(_), Some(_))) => "ready",
            Some((Some(_), None)) => "analysing",
            _ => "indexing",
        }
    }

    fn await_other_than(&self, stage: &str, ticks: u32) {
        let is_unchanged = |_: &u32| stage != "ready" && self.stage() == stage;
        (0..ticks).take_while(is_unchanged).for_each(|_| std::thread::sleep(TICK));
    }

    fn status(&self) -> Value {
        let stage = self.stage();
        self.await_other_than(stage, TICKS);
        // A kept analysis follows a kept timeline at once, and the page need not draw twice.
        self.await_other_than("analysing", TICKS / 3);
        let (step, done, total) = self.progress.now();
        let share = done as f64 / total.max(1) as f64;
        json!({ "stage": self.stage(), "step": step, "share": share, "error": self.failure.get() })
    }
}
