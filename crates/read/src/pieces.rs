//! Encodes values as a stream of pieces, so that a large one is never whole in memory twice.
//!
//! The work on each byte is out of line: there are a hundred types, and none is in a hurry.

use postcard::{Error, de_flavors, ser_flavors};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// No piece is longer, and none is empty.
pub const PIECE_BYTES: usize = 1 << 20;

pub fn encode<T: Serialize>(value: &T, emit: &mut dyn FnMut(&[u8])) {
    let outlet = Outlet { piece: Vec::new(), emit };
    postcard::serialize_with_flavor(value, outlet).expect("the value has an encoding");
}

/// `next` replaces the contents of its argument with the next piece, or with none at the end.
pub fn decode<T: DeserializeOwned>(next: &mut dyn FnMut(&mut Vec<u8>)) -> Option<T> {
    let inlet = Inlet { piece: Vec::new(), position: 0, taken: Vec::new(), next };
    T::deserialize(&mut postcard::Deserializer::from_flavor(inlet)).ok()
}

struct Outlet<'a> {
    piece: Vec<u8>,
    emit: &'a mut dyn FnMut(&[u8]),
}

impl ser_flavors::Flavor for Outlet<'_> {
    type Output = ();

    #[inline(never)]
    fn try_extend(&mut self, mut bytes: &[u8]) -> postcard::Result<()> {
        while let Some(part) = bytes.split_off(..PIECE_BYTES - self.piece.len()) {
            self.piece.extend_from_slice(part);
            (self.emit)(&self.piece);
            self.piece.clear();
        }
        self.piece.extend_from_slice(bytes);
        Ok(())
    }

    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    fn finalize(self) -> postcard::Result<()> {
        if !self.piece.is_empty() {
            (self.emit)(&self.piece);
        }
        Ok(())
    }
}

struct Inlet<'a> {
    piece: Vec<u8>,
    position: usize,
    taken: Vec<u8>,
    next: &'a mut dyn FnMut(&mut Vec<u8>),
}

impl Inlet<'_> {
    /// At least one byte, and at most that many.
    #[inline]
    fn advance(&mut self, most: usize) -> postcard::Result<std::ops::Range<usize>> {
        if self.position == self.piece.len() {
            (self.next)(&mut self.piece);
            self.position = 0;
        }
        let part = self.position..self.piece.len().min(self.position.saturating_add(most));
        self.position = part.end;
        Some(part).filter(|part| !part.is_empty()).ok_or(Error::DeserializeUnexpectedEnd)
    }
}

impl<'a> de_flavors::Flavor<'a> for Inlet<'a> {
    type Remainder = ();
    type Source = ();

    #[inline(never)]
    fn pop(&mut self) -> postcard::Result<u8> {
        self.advance(1).map(|part| self.piece[part.start])
    }

    /// A piece does not last long enough to be borrowed from.
    fn try_take_n(&mut self, _: usize) -> postcard::Result<&'a [u8]> {
        Err(Error::WontImplement)
    }

    #[inline(never)]
    fn try_take_n_temp<'b>(&'b mut self, count: usize) -> postcard::Result<&'b [u8]>
    where
        'a: 'b,
    {
        self.taken.clear();
        while self.taken.len() < count {
            let part = self.advance(count - self.taken.len())?;
            self.taken.extend_from_slice(&self.piece[part]);
        }
        Ok(&self.taken)
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
