//! The file of finished chunks, kept within the process's share of `--max-size`.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use weft_format::Keep;
use weft_format::chunk::{HEADER_BYTES, Header, SLOT_BYTES};

use super::file::{Access, TraceFile};
use super::lock::Lock;
use super::{settings, signals};

/// All but `create` is safe in a signal handler.
pub struct EventsFile {
    pub file: TraceFile,
    keep: Keep,
    share: AtomicU64,
    /// Under a limit, where the next chunk goes. `None` once the process has begun to exit.
    next: Lock<Option<u64>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Written,
    /// The file has started over, so this chunk and the next ones replace the oldest.
    Wrapped,
    Refused,
}

impl EventsFile {
    pub fn create(path: &Path) -> io::Result<Self> {
        let settings = settings::get();
        let is_limited = matches!(settings.keep, Keep::Start | Keep::Latest);
        let access = if is_limited { Access::AtOffsets } else { Access::Append };
        Ok(Self {
            file: TraceFile::create(path, access, 0o666)?,
            keep: if is_limited { settings.keep } else { Keep::All },
            share: settings.share(settings.launch_size.unwrap_or(1)).into(),
            next: Lock::new(Some(0)),
        })
    }

    /// For a job whose launcher did not tell its size.
    pub fn share_among(&self, ranks: u32) {
        self.share.fetch_min(settings::get().share(ranks), Relaxed);
    }

    /// `others` is the size of the process's other files, which count towards its share.
    pub fn append(&self, header: Header, events: &[u8], others: u64) -> io::Result<Outcome> {
        let header = header.sealed(events).to_bytes();
        if self.keep == Keep::All {
            return self.file.append([&header, events]).map(|()| Outcome::Written);
        }
        let length = (HEADER_BYTES + events.len()) as u64;
        let room = self.share.load(Relaxed).saturating_sub(others);
        signals::held_back(|| {
            let mut guard = self.next.lock();
            let Some(Some(next)) = guard.as_deref_mut() else { return Ok(Outcome::Refused) };
            let outcome = match self.keep {
                Keep::Start if *next + length > room => return Ok(Outcome::Refused),
                Keep::Latest if *next + length > room.max(SLOT_BYTES as u64) => {
                    // What lies further on is older than all that will now be replaced.
                    self.file.truncate(std::mem::take(next))?;
                    Outcome::Wrapped
                }
                _ => Outcome::Written,
            };
            self.file.write_at(*next, [&header, events])?;
            *next += length;
            Ok(outcome)
        })
    }

    /// Appends a chunk as the process exits. It takes the room of the live file, which then goes.
    pub fn append_at_exit(&self, header: Header, events: &[u8]) -> io::Result<()> {
        signals::held_back(|| self.next.lock().map(|mut next| *next = None));
        self.file.append([&header.sealed(events).to_bytes(), events])
    }
}
