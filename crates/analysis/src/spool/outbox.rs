//! Records on their way from one rank or thread to others.

use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;

use super::{Record, Spool, Store, Table, Writer};

/// Spools by address.
pub(crate) struct Outbox<K, T> {
    store: Arc<Store>,
    /// `None` for an address that is not wanted.
    writers: Table<K, Option<Writer<T>>>,
    settled: Vec<(K, Spool<T>)>,
}

impl<K: Copy + Hash + Eq, T: Record> Outbox<K, T> {
    pub fn new(store: &Arc<Store>) -> Self {
        Self { store: store.clone(), writers: Table::default(), settled: Vec::new() }
    }

    #[inline(always)]
    pub fn push(&mut self, address: K, record: T) {
        self.push_if(address, record, || true);
    }

    /// `is_wanted` is asked once for each address.
    #[inline(always)]
    pub fn push_if(&mut self, address: K, record: T, is_wanted: impl FnOnce() -> bool) {
        let store = &self.store;
        let open = move || is_wanted().then(|| Writer::new(store));
        if let Some(writer) = self.writers.get_or_add(address, open) {
            writer.push(record);
        }
    }

    /// Lets go of the room that it keeps for an address to which little or nothing more will be sent.
    pub fn settle(&mut self, address: K) {
        self.settled.extend(
            self.writers.remove(address).flatten().map(|writer| (address, writer.finish())),
        );
    }

    pub fn finish(self) -> Vec<(K, Spool<T>)> {
        let open = self.writers.into_iter().filter_map(|(to, writer)| Some((to, writer?.finish())));
        self.settled.into_iter().chain(open).collect()
    }
}

/// Gathers what was sent to each address, in order of address and then of sending.
pub(crate) fn deliver<K: Ord + Copy, V>(mut sent: Vec<(K, V)>) -> Vec<(K, Vec<V>)> {
    sent.sort_by_cached_key(|(address, _)| *address);
    let mut inboxes: Vec<(K, Vec<V>)> = Vec::new();
    for (address, item) in sent {
        match inboxes.last_mut() {
            Some((last, items)) if *last == address => items.push(item),
            _ => inboxes.push((address, vec![item])),
        }
    }
    inboxes
}

/// As `deliver`, with an inbox for each of `threads`.
pub(crate) fn deliver_to_threads<V>(
    sent: impl IntoIterator<Item = (u32, V)>,
    threads: &Range<usize>,
) -> Vec<Vec<V>> {
    let mut inboxes: Vec<_> = std::iter::repeat_with(Vec::new).take(threads.len()).collect();
    sent.into_iter().for_each(|(thread, item)| inboxes[thread as usize - threads.start].push(item));
    inboxes
}
