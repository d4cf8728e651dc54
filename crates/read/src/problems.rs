//! What is missing or doubtful in a trace, gathered while it is opened and read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use weft_format::Severity;

use crate::Workers;

pub const CUT_SHORT: &str = "The run was cut short; events up to that moment are kept.";

/// Sentences with the ranks that they concern, so that 2,000 ranks say each thing once.
type Sentences = BTreeMap<(Severity, String), BTreeSet<u32>>;

#[derive(Default)]
pub(crate) struct Problems(Mutex<Sentences>);

impl Problems {
    pub fn add(&self, severity: Severity, rank: Option<u32>, text: String) {
        self.lock().entry((severity, text)).or_default().extend(rank);
    }

    pub fn withdraw(&self, outdated: Self) {
        let outdated = outdated.lock();
        self.lock().retain(|key, _| !outdated.contains_key(key));
    }

    pub fn gather(&self, workers: &Workers) {
        let mut all = Vec::from_iter(self.lock().clone());
        workers.gather(&mut all);
        let mut sentences = self.lock();
        all.into_iter().for_each(|(key, ranks)| sentences.entry(key).or_default().extend(ranks));
    }

    pub fn any_loss(&self) -> bool {
        self.lock().keys().any(|(severity, _)| *severity == Severity::Loss)
    }

    pub fn sentences(&self, severity: Severity, all_ranks: usize) -> Vec<String> {
        let sentences = self.lock();
        let wanted = sentences.iter().filter(|((found, _), _)| *found == severity);
        let sentence = |((_, text), ranks): (&(_, String), &BTreeSet<u32>)| {
            if ranks.is_empty() || ranks.len() == all_ranks {
                text.clone()
            } else {
                format!(
                    "{} ({}).",
                    text.trim_end_matches('.'),
                    describe_ranks(ranks.iter().copied())
                )
            }
        };
        wanted.map(sentence).collect()
    }

    fn lock(&self) -> MutexGuard<'_, Sentences> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// "rank 3", or "ranks 0-7, 12" with long lists cut short.
pub fn describe_ranks(ascending: impl IntoIterator<Item = u32>) -> String {
    describe_numbers("rank", ascending.into_iter().collect())
}

pub fn describe_numbers(noun: &str, ascending: Vec<u32>) -> String {
    const SHOWN: usize = 6;
    let runs: Vec<&[u32]> = ascending.chunk_by(|a, b| a + 1 == *b).collect();
    let describe = |run: &&[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let list = runs.iter().take(SHOWN).map(describe).collect::<Vec<_>>().join(", ");
    let ending = if noun.ends_with('s') { "es" } else { "s" };
    match (ascending.len(), runs.iter().skip(SHOWN).map(|run| run.len()).sum::<usize>()) {
        (1, _) => format!("{noun} {list}"),
        (_, 0) => format!("{noun}{ending} {list}"),
        (_, more) => format!("{noun}{ending} {list} and {more} more"),
    }
}
