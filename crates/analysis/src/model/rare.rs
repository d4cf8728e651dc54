//! A part of a row that most threads or processes have nothing in.
//!
//! The first worker has a row for every thread, and most programs use few of weft's sources. So such
//! a part takes one word until something is put in it.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};

use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

/// Reads as an empty `T` until it is written to.
#[derive(Serialize, Deserialize)]
pub(crate) struct Rare<T>(Option<Box<T>>);

pub(crate) trait Empty: Default {
    /// The default, which all share.
    fn empty<'a>() -> &'a Self
    where
        Self: 'a;
}

macro_rules! impl_empty {
    ($type:ty) => {
        impl $crate::model::rare::Empty for $type {
            fn empty<'a>() -> &'a Self {
                static EMPTY: std::sync::LazyLock<$type> =
                    std::sync::LazyLock::new(Default::default);
                &EMPTY
            }
        }
    };
}
pub(crate) use impl_empty;

impl<T> Empty for Vec<T> {
    fn empty<'a>() -> &'a Self {
        const { &Vec::new() }
    }
}

impl<K, V> Empty for BTreeMap<K, V> {
    fn empty<'a>() -> &'a Self {
        const { &BTreeMap::new() }
    }
}

impl<K, V> Empty for FxHashMap<K, V> {
    fn empty<'a>() -> &'a Self {
        const { &FxHashMap::with_hasher(FxBuildHasher) }
    }
}

impl<T> Default for Rare<T> {
    fn default() -> Self {
        Self(None)
    }
}

/// It goes by the encoding, so that no field can be overlooked. Serde must skip none of `T`'s.
impl<T: Empty + Serialize> From<T> for Rare<T> {
    fn from(value: T) -> Self {
        // An empty one takes a few bytes, and the encoding of a large one ends when these are full.
        let (mut own, mut empty) = ([0; 32], [0; 32]);
        let own = postcard::to_slice(&value, &mut own);
        let is_empty = own.is_ok() && own == postcard::to_slice(T::empty(), &mut empty);
        Self((!is_empty).then(|| Box::new(value)))
    }
}

impl<T: Default> Rare<T> {
    pub fn into_inner(self) -> T {
        self.0.map(|value| *value).unwrap_or_default()
    }
}

impl<T: Empty> Deref for Rare<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.as_deref().unwrap_or_else(|| T::empty())
    }
}

impl<T: Empty> DerefMut for Rare<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        self.0.get_or_insert_default()
    }
}

impl<'a, T: Empty> IntoIterator for &'a Rare<T>
where
    &'a T: IntoIterator,
{
    type Item = <&'a T as IntoIterator>::Item;
    type IntoIter = <&'a T as IntoIterator>::IntoIter;

    fn into_iter(self) -> Self::IntoIter {
        (**self).into_iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_empty_takes_no_room() {
        for length in [0, 1, 31, 32, 1000] {
            let rare = Rare::from(vec![0_u8; length]);
            assert_eq!((rare.0.is_none(), rare.len()), (length == 0, length));
        }
        let mut rare = Rare::<BTreeMap<u32, u32>>::default();
        assert!(rare.is_empty() && rare.0.is_none());
        rare.insert(1, 2);
        assert_eq!(rare.into_inner(), [(1, 2)].into());
    }
}
