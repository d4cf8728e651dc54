//! The text of a `.prv` file, which a thread of its own writes out.
//!
//! A state's record must stand where the state begins, long before its end is known. So the end is
//! a field of fixed width that is filled in later: in memory if it can be, and else in the file.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use super::digits::Digits;
use crate::page_cache;

const BLOCK_BYTES: usize = 256 << 10;
/// Text with blanks is held back for about a hundred events of each thread.
const HELD_PER_THREAD: usize = 8 << 10;
/// Filling a blank in text that has left the page cache takes a read of the disk. With this much
/// cached for each thread, there is at most one such read for each block.
const CACHED_PER_THREAD: usize = BLOCK_BYTES;
const BLOCKS_IN_FLIGHT: usize = 4;
const PIECE: usize = 32;

/// Text that is written often. It is padded, as a copy of a fixed size needs no call.
#[derive(Clone, Default)]
pub struct Snippet {
    first: [u8; PIECE],
    rest: Vec<[u8; PIECE]>,
    length: usize,
}

impl From<String> for Snippet {
    fn from(text: String) -> Self {
        let padded = |piece: &[u8]| std::array::from_fn(|at| piece.get(at).copied().unwrap_or(0));
        let mut pieces = text.as_bytes().chunks(PIECE).map(padded);
        let first = pieces.next().unwrap_or([0; PIECE]);
        Self { first, rest: pieces.collect(), length: text.len() }
    }
}

struct Block {
    /// Its place in the file.
    start: u64,
    /// Its text, and room for more.
    bytes: Vec<u8>,
    length: usize,
    blanks: usize,
    /// Of blocks that were written before it.
    late: Vec<(Blank, Digits)>,
}

/// Where a time has yet to be written.
#[derive(Clone, Copy)]
pub struct Blank(u64);

/// Writes a few pieces with its position in a register, and of a type that needs no check.
pub struct Pen<'a> {
    room: &'a mut [u8; 256 + PIECE],
    at: u8,
    /// Where the room is in the file.
    start: u64,
    width: usize,
    blanks: usize,
}

impl Pen<'_> {
    #[inline(always)]
    fn room<const BYTES: usize>(&mut self) -> &mut [u8; BYTES] {
        self.room[self.at.into()..].first_chunk_mut().expect("a piece fits")
    }

    #[inline(always)]
    pub fn byte(&mut self, byte: u8) {
        *self.room() = [byte];
        self.at += 1;
    }

    /// For a snippet of one piece.
    #[inline(always)]
    pub fn short(&mut self, snippet: &Snippet) {
        debug_assert!(snippet.rest.is_empty());
        *self.room() = snippet.first;
        self.at += snippet.length as u8;
    }

    /// As the next two, it puts a colon first.
    #[inline(always)]
    pub fn digits(&mut self, digits: &Digits) {
        self.byte(b':');
        self.at += digits.put(self.room()) as u8;
    }

    #[inline(always)]
    pub fn number(&mut self, number: i64) {
        self.byte(b':');
        if number < 0 {
            self.byte(b'-');
        }
        self.at += Digits::of(number.unsigned_abs()).put(self.room()) as u8;
    }

    #[inline(always)]
    pub fn blank(&mut self) -> Blank {
        self.byte(b':');
        let blank = Blank(self.start + u64::from(self.at));
        self.at += self.width as u8;
        self.blanks += 1;
        blank
    }
}

pub struct Output {
    current: Block,
    /// Earlier blocks, from the first that has a blank.
    held: VecDeque<Block>,
    most_held: usize,
    /// The digits of the latest time.
    width: usize,
    full: SyncSender<Block>,
    emptied: Receiver<Block>,
}

/// Appends what `produce` puts out to `file`. No time is later than `end`.
pub fn append<T>(
    file: File,
    (end, threads): (u64, usize),
    produce: impl FnOnce(&mut Output) -> io::Result<T>,
) -> io::Result<T> {
    let (start, width) = (file.metadata()?.len(), end.to_string().len());
    let (full, due) = sync_channel(BLOCKS_IN_FLIGHT);
    let (done, emptied) = sync_channel(BLOCKS_IN_FLIGHT);
    std::thread::scope(|scope| {
        let writer = scope.spawn(move || {
            let cached = (threads * CACHED_PER_THREAD) as u64;
            page_cache::release_behind(&file, cached, || write_out(&file, width, due, done))
        });
        let most_held = (threads * HELD_PER_THREAD / BLOCK_BYTES).clamp(4, 1024);
        let (current, held) = (Block::new(start), VecDeque::new());
        let mut output = Output { current, held, most_held, width, full, emptied };
        let result = produce(&mut output).and_then(|made| output.hand_on(0).map(|()| made));
        drop(output);
        writer.join().expect("the writer does not panic").and(result)
    })
}

fn write_out(
    mut file: &File,
    width: usize,
    due: Receiver<Block>,
    done: SyncSender<Block>,
) -> io::Result<()> {
    let mut field = vec![0; width];
    for mut block in due {
        for (Blank(start), digits) in block.late.drain(..) {
            digits.fill(&mut field);
            file.write_all_at(&field, start)?;
        }
        file.write_all(&block.bytes[..block.length])?;
        _ = done.try_send(block);
    }
    Ok(())
}

impl Block {
    fn new(start: u64) -> Self {
        Self { start, bytes: vec![0; BLOCK_BYTES + 4096], length: 0, blanks: 0, late: Vec::new() }
    }

    #[inline(always)]
    fn fill(&mut self, Blank(start): Blank, width: usize, digits: &Digits) {
        digits.fill(&mut self.bytes[(start - self.start) as usize..][..width]);
        self.blanks -= 1;
    }
}

impl Output {
    #[inline(always)]
    fn room<const BYTES: usize>(&mut self) -> &mut [u8; BYTES] {
        let Block { bytes, length, .. } = &mut self.current;
        if *length + BYTES > bytes.len() {
            grow(bytes);
        }
        bytes[*length..].first_chunk_mut().expect("there is room")
    }

    #[inline(always)]
    pub fn put(&mut self, snippet: &Snippet) {
        let end = self.current.length + snippet.length;
        *self.room() = snippet.first;
        for piece in &snippet.rest {
            self.current.length += PIECE;
            *self.room() = *piece;
        }
        self.current.length = end;
    }

    /// Puts out a few short pieces, of under 256 bytes in all.
    #[inline(always)]
    pub fn write<T>(&mut self, write: impl FnOnce(&mut Pen) -> T) -> T {
        let (start, width) = (self.current.start + self.current.length as u64, self.width);
        let mut pen = Pen { room: self.room(), at: 0, start, width, blanks: 0 };
        let result = write(&mut pen);
        let Pen { at, blanks, .. } = pen;
        self.current.length += usize::from(at);
        self.current.blanks += blanks;
        result
    }

    /// Every blank must be filled.
    #[inline(always)]
    pub fn fill(&mut self, blank: Blank, digits: &Digits) {
        if blank.0 >= self.current.start {
            self.current.fill(blank, self.width, digits);
        } else {
            self.fill_earlier(blank, digits);
        }
    }

    fn fill_earlier(&mut self, blank: Blank, digits: &Digits) {
        match self.held.partition_point(|block| block.start <= blank.0).checked_sub(1) {
            Some(at) => self.held[at].fill(blank, self.width, digits),
            None => self.current.late.push((blank, *digits)),
        }
    }

    /// Call this after a line has ended.
    #[inline(always)]
    pub fn hand_on_if_full(&mut self) -> io::Result<()> {
        if self.current.length >= BLOCK_BYTES { self.hand_on(self.most_held) } else { Ok(()) }
    }

    /// Begins a new block, and passes on those that are whole or that are too many.
    fn hand_on(&mut self, most_held: usize) -> io::Result<()> {
        let start = self.current.start + self.current.length as u64;
        let next = match self.emptied.try_recv() {
            Ok(used) => Block { start, length: 0, blanks: 0, ..used },
            Err(_) => Block::new(start),
        };
        self.held.push_back(std::mem::replace(&mut self.current, next));
        while let count = self.held.len()
            && let Some(block) = self.held.pop_front_if(|b| b.blanks == 0 || count > most_held)
        {
            // The writer has the reason.
            self.full.send(block).map_err(|_| io::ErrorKind::BrokenPipe)?;
        }
        Ok(())
    }
}

/// A line holds all events of one moment, however many.
#[cold]
fn grow(bytes: &mut Vec<u8>) {
    bytes.resize(2 * bytes.len(), 0);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blanks_are_filled_however_far_back_they_are() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(b"head\n").unwrap();
        let (long, mut truth) = ("x".repeat(1_000), String::from("head\n"));
        let (snippet, mut open) = (Snippet::from(long.clone()), Vec::new());
        let produce = |output: &mut Output| {
            for line in 0..4_000_u64 {
                let pieces = if line == 77 { 700 } else { 1 };
                (0..pieces).for_each(|_| output.put(&snippet));
                output.write(|pen| pen.number(5 - line as i64));
                let due = line + [0, 10, 300, 3_000][line as usize % 4];
                open.push((due, line, output.write(|pen| pen.blank())));
                output.write(|pen| pen.byte(b'\n'));
                output.hand_on_if_full()?;
                truth += &format!("{}:{}:{line:010}\n", long.repeat(pieces), 5 - line as i64);
                for (_, line, blank) in open.extract_if(.., |due| due.0.min(3_999) == line) {
                    output.fill(blank, &Digits::of(line));
                }
            }
            Ok(())
        };
        append(file.as_file().try_clone().unwrap(), (1 << 32, 1), produce).unwrap();
        assert!(std::fs::read_to_string(file.path()).unwrap() == truth);
    }
}
