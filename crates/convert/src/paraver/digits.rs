//! Decimal digits, eight at a time. Writing times is most of an export's work.

const EIGHT_DIGITS: u64 = 100_000_000;
const ZEROS: u64 = u64::from_ne_bytes([b'0'; 8]);

/// The values of the eight digits of a number below 10^8, with the first in the lowest byte.
#[inline(always)]
fn spread(number: u64) -> u64 {
    // Each step halves the width of the lanes. The factors divide exactly in that range.
    let fours = (number / 10_000) | (number % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
    let twos = hundreds | (fours - 100 * hundreds) << 16;
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (twos - 10 * tens) << 8
}

/// A number's digits in three groups of eight, of which the first may be zeros.
#[derive(Clone, Copy)]
pub struct Digits {
    groups: [u64; 3],
    /// The number, less what its last group stands for.
    base: u64,
}

impl Digits {
    /// The room that `put` needs.
    pub const ROOM: usize = 24;

    #[inline(always)]
    pub fn of(number: u64) -> Self {
        let (high, low) = (number / EIGHT_DIGITS, spread(number % EIGHT_DIGITS));
        let groups = match high {
            0 => [0, 0, low],
            1..EIGHT_DIGITS => [0, spread(high), low],
            _ => [spread(high / EIGHT_DIGITS), spread(high % EIGHT_DIGITS), low],
        };
        Self { groups, base: high * EIGHT_DIGITS }
    }

    /// As `of`, and quicker for a number that is near. Read them in place afterwards: a copy would
    /// wait for this one group to reach the cache.
    #[inline(always)]
    pub fn set(&mut self, number: u64) {
        match number.checked_sub(self.base) {
            Some(low @ ..EIGHT_DIGITS) => self.groups[2] = spread(low),
            _ => *self = Self::of(number),
        }
    }

    /// Writes them without leading zeros, and returns their count. It spoils the bytes after them.
    #[inline(always)]
    pub fn put(&self, room: &mut [u8; Self::ROOM]) -> usize {
        let mut lead = |group: u64| {
            let zeros = (group | 1 << 56).trailing_zeros() as usize / 8;
            room[..8].copy_from_slice(&((group | ZEROS) >> (8 * zeros)).to_le_bytes());
            8 - zeros
        };
        let follow = |room: &mut [u8; Self::ROOM], length: usize, group: u64| {
            room[length..][..8].copy_from_slice(&(group | ZEROS).to_le_bytes());
            length + 8
        };
        let length = match self.groups {
            [0, 0, low] => return lead(low),
            [0, high, _] => lead(high),
            [top, high, _] => {
                let length = lead(top);
                follow(room, length, high)
            }
        };
        follow(room, length, self.groups[2])
    }

    /// Fills a field that is wide enough, with leading zeros.
    #[inline(always)]
    pub fn fill(&self, field: &mut [u8]) {
        let ([_, high, low], width) = (self.groups.map(|group| group | ZEROS), field.len());
        if let 9..=16 = width {
            field[..8].copy_from_slice(&(high >> (8 * (16 - width))).to_le_bytes());
            field[width - 8..].copy_from_slice(&low.to_le_bytes());
        } else {
            let all = self.groups.map(|group| (group | ZEROS).to_le_bytes());
            field.copy_from_slice(&all.as_flattened()[Self::ROOM - width..]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_are_those_of_the_standard_library() {
        let edges = (0..20).flat_map(|power| [0, 1, 2].map(|at| 10_u64.pow(power) + at - 1));
        let scattered = (1..4_000_u64).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (n % 64));
        let lanes = (0..10_000).map(|four| four * 10_001);
        let mut digits = Digits::of(u64::MAX);
        for number in edges.chain(scattered).chain(lanes).chain([u64::MAX]) {
            let (text, mut room) = (number.to_string(), [0; 24]);
            digits.set(number);
            let length = digits.put(&mut room);
            assert_eq!(&room[..length], text.as_bytes());
            for width in text.len()..=20 {
                digits.fill(&mut room[..width]);
                assert_eq!(&room[..width], format!("{number:0width$}").as_bytes());
            }
        }
    }
}
