//! The text of a `.prv` file.
//!
//! A state's record must stand where the state begins, long before its end is known. So the end is
//! a field of fixed width that is filled in later.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

const BUFFER_BYTES: usize = 1 << 20;

pub struct Output {
    file: File,
    pub text: Vec<u8>,
    /// The bytes before those in `text`.
    written: u64,
    /// The digits of the latest time.
    width: usize,
}

/// Where a time has yet to be written.
#[derive(Clone, Copy)]
pub struct Blank(u64);

#[inline]
pub fn put_number(text: &mut Vec<u8>, number: impl itoa::Integer) {
    text.push(b':');
    text.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

impl Output {
    pub fn new(file: File, end: u64) -> Self {
        Self { file, text: Vec::new(), written: 0, width: end.to_string().len() }
    }

    #[inline]
    pub fn blank(&mut self) -> Blank {
        self.text.push(b':');
        self.text.resize(self.text.len() + self.width, b'0');
        Blank(self.written + self.text.len() as u64)
    }

    #[inline]
    pub fn fill(&mut self, Blank(end): Blank, digits: &[u8]) -> io::Result<()> {
        let start = end - digits.len() as u64;
        match start.checked_sub(self.written) {
            Some(at) => self.text[at as usize..][..digits.len()].copy_from_slice(digits),
            None => self.file.write_all_at(digits, start)?,
        }
        Ok(())
    }

    #[inline]
    pub fn end_line(&mut self) -> io::Result<()> {
        self.text.push(b'\n');
        if self.text.len() >= BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.file.write_all(&self.text)?;
        self.written += self.text.len() as u64;
        self.text.clear();
        Ok(())
    }
}
