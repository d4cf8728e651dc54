//! Rows of a table by thread. Most ranks run the same code, and so can share theirs.

use std::sync::Arc;

/// The rows that were seen last. A process's threads, or ranks at a border, take turns among a few.
pub(crate) struct Alike<T>(Vec<Arc<[T]>>);

impl<T> Default for Alike<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: PartialEq> Alike<T> {
    /// An earlier row that is equal, or else this one.
    pub fn share(&mut self, row: impl AsRef<[T]> + Into<Arc<[T]>>) -> Arc<[T]> {
        const REMEMBERED: usize = 8;
        match self.0.iter().position(|known| **known == *row.as_ref()) {
            Some(at) => self.0[..=at].rotate_right(1),
            None => {
                self.0.truncate(REMEMBERED - 1);
                self.0.insert(0, row.into());
            }
        }
        self.0[0].clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_that_take_turns_are_kept_once_and_others_stay_apart() {
        let mut alike = Alike::default();
        let rows = Vec::from_iter((0..100).map(|at| vec![if at % 2 == 0 { -1 } else { at }]));
        let shared = Vec::from_iter(rows.iter().map(|row| alike.share(row.clone())));
        assert!(rows.iter().zip(&shared).all(|(row, shared)| row[..] == shared[..]));
        assert!(shared.iter().step_by(2).all(|row| Arc::ptr_eq(row, &shared[0])));
    }
}
