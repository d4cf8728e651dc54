//! Values that a process has in common with the one before it, as most ranks do, are kept once.

use std::sync::Arc;

/// Makes `value` the same as `earlier`, if they are equal.
pub(crate) fn share<T: PartialEq>(value: &mut Arc<T>, earlier: &Arc<T>) {
    if value == earlier {
        *value = earlier.clone();
    }
}

/// Unlike `Arc::make_mut`, this goes on sharing a value that `change` leaves as it was.
pub(crate) fn amend<T: Clone + PartialEq>(value: &mut Arc<T>, change: impl FnOnce(&mut T)) {
    let mut changed = T::clone(value);
    change(&mut changed);
    if changed != **value {
        *value = Arc::new(changed);
    }
}
