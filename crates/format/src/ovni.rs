//! How an event of ovni is stored in a stream of kind `ovni`, and how ovni compares versions.

use std::ffi::CStr;

use crate::{Event, Mcv};

/// The version of libovni that weft stands in for.
pub const LIBRARY_VERSION: &CStr = c"1.14.0";

/// The most data of a jumbo event, as in ovni itself.
pub const MAX_JUMBO_BYTES: usize = (2 << 20) - 17;

/// The bytes that one `OvniData` holds.
const DATA_BYTES: usize = 32;

fn words<const N: usize>(bytes: &[u8]) -> [u64; N] {
    let mut words = [0; N];
    for (word, part) in words.iter_mut().zip(bytes.chunks(8)) {
        *word = part.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    }
    words
}

/// An ordinary event, whose payload has at most 16 bytes.
pub fn event(mcv: Mcv, payload: &[u8]) -> Event {
    let [low, high] = words(payload);
    match payload.len() as u32 {
        0 => Event::Ovni { mcv },
        bytes => Event::OvniPayload { mcv, bytes, low, high },
    }
}

/// The events that hold a jumbo event.
pub fn jumbo(mcv: Mcv, data: &[u8]) -> impl Iterator<Item = Event> {
    let parts = data.chunks(DATA_BYTES).map(words);
    let parts = parts.map(|[first, second, third, fourth]| Event::OvniData {
        first,
        second,
        third,
        fourth,
    });
    std::iter::once(Event::OvniJumbo { mcv, bytes: data.len() as u32 }).chain(parts)
}

/// The major and minor number of a version such as `1.2.0` or `1.2.0-rc1`.
pub fn version(text: &str) -> Option<(u32, u32)> {
    let mut numbers = text.split(['.', '-']).map(|number| number.parse().ok());
    let (major, minor, _patch) = (numbers.next()??, numbers.next()??, numbers.next()??);
    Some((major, minor))
}

pub fn is_compatible(wanted: &str, available: &str) -> bool {
    let both = version(wanted).zip(version(available));
    both.is_some_and(|(wanted, available)| wanted.0 == available.0 && wanted.1 <= available.1)
}
