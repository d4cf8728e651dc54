//! Packs a block of rows to about a quarter of its size. That is quicker than touching the memory
//! which it saves, and makes a spilled block cost little more than one that is held.
//!
//! The bytes are the width of each lane, the first row, and then lane by lane the difference from each
//! row to the next, in that width. A lane that never changes has none.

pub(super) fn pack(rows: &[u32], lanes: usize) -> Vec<u8> {
    let (widths, (first, later)) = (widths(rows, lanes), rows.split_at(lanes));
    let row_bytes: usize = widths.iter().map(|&width| usize::from(width)).sum();
    let size = 5 * lanes + row_bytes * (later.len() / lanes);
    let mut bytes = Vec::with_capacity(size);
    bytes.extend(&widths);
    bytes.extend(first.iter().flat_map(|lane| lane.to_le_bytes()));
    bytes.resize(size, 0);
    let mut rest = &mut bytes[5 * lanes..];
    for (lane, width) in widths.into_iter().enumerate() {
        let column;
        (column, rest) = rest.split_at_mut(usize::from(width) * (later.len() / lanes));
        match width {
            0 => {}
            1 => pack_lane::<1>(rows, lanes, lane, column),
            2 => pack_lane::<2>(rows, lanes, lane, column),
            3 => pack_lane::<3>(rows, lanes, lane, column),
            _ => pack_lane::<4>(rows, lanes, lane, column),
        }
    }
    bytes
}

/// Replaces `rows` by the `count` rows that were packed.
pub(super) fn unpack(bytes: &[u8], lanes: usize, count: usize, rows: &mut Vec<u32>) {
    let (widths, rest) = bytes.split_at(lanes);
    let (first, mut rest) = rest.split_at(4 * lanes);
    let first = first.as_chunks().0.iter().copied().map(u32::from_le_bytes);
    rows.clear();
    rows.reserve_exact(lanes * count);
    rows.extend(first);
    while rows.len() < lanes * count {
        rows.extend_from_within(..rows.len().min(lanes * count - rows.len()));
    }
    for (lane, &width) in widths.iter().enumerate() {
        let column;
        (column, rest) = rest.split_at(usize::from(width) * (count - 1));
        match width {
            0 => {}
            1 => unpack_lane(rows, lanes, lane, column, |step| i8::from_le_bytes(step).into()),
            2 => unpack_lane(rows, lanes, lane, column, |step| i16::from_le_bytes(step).into()),
            3 => unpack_lane(rows, lanes, lane, column, |[low, middle, high]| {
                i32::from(u16::from_le_bytes([low, middle])) | i32::from(high as i8) << 16
            }),
            _ => unpack_lane(rows, lanes, lane, column, i32::from_le_bytes),
        }
    }
}

/// The bytes that each lane's differences need.
fn widths(rows: &[u32], lanes: usize) -> Vec<u8> {
    // Several rows at a time, so that the loop is worth its vector instructions.
    let span = lanes * (96 / lanes).next_power_of_two().max(8);
    let mut bits = vec![0; span];
    // This has no bit from the n-th up if the difference fits in n.
    let step =
        |before: u32, after: u32| after.wrapping_sub(before) ^ after.wrapping_sub(before) << 1;
    let mut spans = rows.chunks_exact(4 * span).zip(rows[lanes..].chunks_exact(4 * span));
    let done = spans.len() * 4 * span;
    for (before, after) in &mut spans {
        let [before, after] =
            [before, after].map(|all| [0, 1, 2, 3].map(|n| &all[n * span..][..span]));
        for (at, bits) in bits[..span].iter_mut().enumerate() {
            *bits |= (0..4).fold(0, |all, n| all | step(before[n][at], after[n][at]));
        }
    }
    for (before, after) in rows[done..].chunks(span).zip(rows[done + lanes..].chunks(span)) {
        for ((bits, &before), &after) in bits.iter_mut().zip(before).zip(after) {
            *bits |= step(before, after);
        }
    }
    let width = |lane| match bits.chunks_exact(lanes).fold(0, |all, row: &[u32]| all | row[lane]) {
        0 => 0,
        1..0x100 => 1,
        0x100..0x1_0000 => 2,
        0x1_0000..0x100_0000 => 3,
        0x100_0000.. => 4,
    };
    (0..lanes).map(width).collect()
}

/// Four rows at a time, here and in `unpack_lane`, since the compiler does not unroll these loops.
#[inline(always)]
fn pack_lane<const WIDTH: usize>(rows: &[u32], lanes: usize, lane: usize, column: &mut [u8]) {
    let (mut last, later) = (rows[lane], rows[lanes..].chunks_exact(4 * lanes));
    let mut put = |bytes: &mut [u8; WIDTH], value: u32| {
        let step = value.wrapping_sub(std::mem::replace(&mut last, value));
        bytes.copy_from_slice(&step.to_le_bytes()[..WIDTH]);
    };
    let (fours, rest) = column.as_chunks_mut::<WIDTH>().0.as_chunks_mut::<4>();
    let left = later.remainder().chunks_exact(lanes);
    for (four, rows) in fours.iter_mut().zip(later) {
        (0..4).for_each(|n| put(&mut four[n], rows[n * lanes + lane]));
    }
    rest.iter_mut().zip(left).for_each(|(bytes, row)| put(bytes, row[lane]));
}

#[inline(always)]
fn unpack_lane<const WIDTH: usize>(
    rows: &mut [u32],
    lanes: usize,
    lane: usize,
    column: &[u8],
    step: impl Fn([u8; WIDTH]) -> i32,
) {
    let mut last = rows[lane];
    let mut next = |bytes| {
        last = last.wrapping_add_signed(step(bytes));
        last
    };
    let (fours, rest) = column.as_chunks::<WIDTH>().0.as_chunks::<4>();
    let (later, left) = rows[lanes..].split_at_mut(4 * lanes * fours.len());
    for (four, rows) in fours.iter().zip(later.chunks_exact_mut(4 * lanes)) {
        (0..4).for_each(|n| rows[n * lanes + lane] = next(four[n]));
    }
    rest.iter().zip(left.chunks_exact_mut(lanes)).for_each(|(&bytes, row)| row[lane] = next(bytes));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::store::seeded())]

        /// Each lane takes steps of up to so many bits, which go past each width's limits by one.
        #[test]
        fn rows_come_back_as_they_were(
            bits in prop::collection::vec(prop::sample::select(vec![0, 7, 15, 23, 31]), 1..6),
            steps in prop::collection::vec((-1..=1_i32, -1..=0_i32), 6..2000),
        ) {
            let (lanes, mut rows) = (bits.len(), Vec::<u32>::new());
            for (at, (sign, less)) in steps[..steps.len() / lanes * lanes].iter().enumerate() {
                let before = at.checked_sub(lanes).map_or(u32::MAX - 9, |above| rows[above]);
                rows.push(before.wrapping_add_signed((sign << bits[at % lanes]).wrapping_add(*less)));
            }
            let mut back = vec![1, 2];
            unpack(&pack(&rows, lanes), lanes, rows.len() / lanes, &mut back);
            prop_assert_eq!(back, rows);
        }
    }

    #[test]
    fn a_lane_takes_only_the_bytes_that_its_steps_need() {
        let rows = Vec::from_iter(
            (0..100).flat_map(|n| [7, 127 * n, 20_000 - 128 * n, 128 * n, n << 15, n << 23]),
        );
        assert_eq!(pack(&rows, 6).len(), 30 + 99 * (1 + 1 + 2 + 3 + 4));
    }
}
