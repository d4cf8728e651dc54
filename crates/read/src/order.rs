//! Reorders a list without a copy of it.

/// Makes the swaps that bring the item at `order[n]` to place `n`, for every `n`.
pub fn swap_into_order(mut order: Vec<usize>, mut swap: impl FnMut(usize, usize)) {
    for start in 0..order.len() {
        // The item that began at `start` moves along its cycle, and each place that it leaves is done.
        let mut at = start;
        while order[at] != start {
            let from = std::mem::replace(&mut order[at], at);
            swap(at, from);
            at = from;
        }
        order[at] = at;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_item_reaches_its_place() {
        for (factor, offset) in (1..13).flat_map(|factor| (0..13).map(move |add| (factor, add))) {
            let order = Vec::from_iter((0..13).map(|at| (factor * at + offset) % 13));
            let mut items = Vec::from_iter(0..13);
            swap_into_order(order.clone(), |a, b| items.swap(a, b));
            assert_eq!(items, order);
        }
    }
}
