//! Writes parts of a file in parallel, and yet repeatably.
//!
//! **Problem.** Parts that follow each other in the file have to wait somewhere, and a large one is
//! then written twice.
//!
//! **Method.** Perfetto lets the packets of different sequences mix. So the parts are dealt to a few
//! threads, and the file takes one block from each of those in turn.
//!
//! **Invariant.** The deal and the ends of the blocks depend only on the parts, never on timing or
//! the number of cores. A block ends only where a write does.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::mpsc::{SyncSender, sync_channel};

/// So many make text about as fast as one thread can write it.
const MAX_THREADS: usize = 16;
const BLOCK_BYTES: usize = 256 << 10;

struct Blocks {
    current: Vec<u8>,
    full: SyncSender<Vec<u8>>,
}

impl Write for Blocks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.current.len() + bytes.len() > BLOCK_BYTES {
            self.flush()?;
        }
        self.current.reserve_exact(BLOCK_BYTES.saturating_sub(self.current.len()));
        self.current.extend(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        // The file's writer has the reason.
        self.full.send(std::mem::take(&mut self.current)).or(Err(io::ErrorKind::BrokenPipe.into()))
    }
}

/// Calls `write` with the number of each part. `sizes` are their shares of the work.
pub fn write_all(
    mut file: impl Write,
    sizes: impl Iterator<Item = u64>,
    write: impl Fn(usize, &mut dyn Write) -> io::Result<()> + Sync,
) -> io::Result<()> {
    std::thread::scope(|scope| {
        let start = |parts: Vec<usize>| {
            let (write, (full, due)) = (&write, sync_channel(1));
            let thread = scope.spawn(move || {
                let mut blocks = Blocks { current: Vec::new(), full };
                parts.into_iter().try_for_each(|part| write(part, &mut blocks))?;
                blocks.flush()
            });
            (thread, due)
        };
        let (threads, mut turns): (Vec<_>, VecDeque<_>) = deal(sizes).map(start).unzip();
        while let Some(due) = turns.pop_front() {
            if let Ok(block) = due.recv() {
                file.write_all(&block)?;
                turns.push_back(due);
            }
        }
        threads.into_iter().try_for_each(|thread| thread.join().expect("a part does not panic"))
    })
}

/// The parts of each thread. Each part goes to the one with the least work so far.
fn deal(sizes: impl Iterator<Item = u64>) -> impl Iterator<Item = Vec<usize>> {
    let mut threads: [(u64, Vec<usize>); MAX_THREADS] = Default::default();
    for (part, size) in sizes.enumerate() {
        let (work, parts) = threads.iter_mut().min_by_key(|own| own.0).expect("there are threads");
        *work += size.max(1);
        parts.push(part);
    }
    threads.into_iter().map(|own| own.1).filter(|parts| !parts.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PARTS: usize = 40;

    fn lines(part: usize) -> impl Iterator<Item = String> {
        let width = move |line| if (part, line) == (3, 7) { 2 * BLOCK_BYTES } else { 999 };
        (0..part % 5 * 300).map(move |line| format!("{part} {line} {}\n", "x".repeat(width(line))))
    }

    fn write(file: impl Write, slow_part: usize) -> io::Result<()> {
        write_all(file, (0..PARTS).map(|part| part as u64 % 5), |part, to| {
            if part == slow_part {
                std::thread::sleep(std::time::Duration::from_millis(50));
            }
            lines(part).try_for_each(|line| to.write_all(line.as_bytes()))
        })
    }

    #[test]
    fn parts_keep_their_order_and_their_writes_whole_at_any_pace() {
        let [first, second] = [1, 22].map(|slow_part| {
            let mut file = Vec::new();
            write(&mut file, slow_part).unwrap();
            String::from_utf8(file).unwrap()
        });
        assert!(first == second);
        for part in 0..PARTS {
            let start = format!("{part} ");
            let own = first.split_inclusive('\n').filter(|line| line.starts_with(&start));
            assert!(own.eq(lines(part)), "part {part}");
        }
    }

    #[test]
    fn a_full_file_stops_all_parts_with_its_own_error() {
        let error = write(&mut vec![0; 3 * BLOCK_BYTES][..], 0).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::WriteZero);
    }
}
