//! A map by communicator, of which a process may have millions.

use weft_format::CommId;

/// Ids mostly count up one by one, and are used in that order. So a sorted list finds them at once,
/// without the cache miss that a hash takes, and in half the room.
pub(crate) struct IdMap<V>(Vec<(CommId, V)>);

impl<V> Default for IdMap<V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<V> IdMap<V> {
    pub fn with_capacity(count: usize) -> Self {
        Self(Vec::with_capacity(count))
    }

    #[inline]
    fn find(&self, id: CommId) -> Result<usize, usize> {
        // Gaps are likeliest among the first, as the world's id comes before other processes' own.
        let Some(&(last, _)) = self.0.last().filter(|own| own.0 >= id) else {
            return Err(self.0.len());
        };
        let guess = (self.0.len() - 1).saturating_sub((last.0 - id.0) as usize);
        if self.0[guess].0 == id {
            Ok(guess)
        } else {
            self.0.binary_search_by_key(&id, |own| own.0)
        }
    }

    #[inline]
    pub fn get(&self, id: CommId) -> Option<&V> {
        self.find(id).ok().map(|at| &self.0[at].1)
    }

    pub fn insert(&mut self, id: CommId, value: V) {
        match self.find(id) {
            Ok(at) => self.0[at].1 = value,
            Err(at) => self.0.insert(at, (id, value)),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &(CommId, V)> {
        self.0.iter()
    }
}

/// Of several values for an id, the first holds.
impl<V> FromIterator<(CommId, V)> for IdMap<V> {
    fn from_iter<I: IntoIterator<Item = (CommId, V)>>(entries: I) -> Self {
        let mut entries = Vec::from_iter(entries);
        entries.sort_by_key(|own| own.0);
        entries.dedup_by_key(|own| own.0);
        Self(entries)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn behaves_as_a_map_whatever_the_gaps_and_the_order() {
        for step in 1..40 {
            let (mut map, mut truth) = (IdMap::default(), BTreeMap::new());
            for at in 0..60 {
                let id = CommId(at * step % 71);
                map.insert(id, at);
                truth.insert(id, at);
            }
            let again: IdMap<_> = map.iter().copied().collect();
            for id in (0..80).chain([u32::MAX]).map(CommId) {
                assert_eq!([map.get(id), again.get(id)], [truth.get(&id); 2]);
            }
        }
    }
}
