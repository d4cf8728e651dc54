//! Keeps a large export out of the page cache.
//!
//! **Problem.** An export may be ten times its trace. Written as ever, all of it stays in memory,
//! where it displaces the trace. In a virtual machine each new page also faults on the host, which
//! takes longer than making its text.
//!
//! **Method.** A thread follows the writer, and tells the kernel that the older part of the file is
//! not needed. The kernel begins to write that out, drops what it has written, and reuses those pages.
//!
//! **Invariant.** The writer never waits for this, so on a slow disk the cache fills as ever.

use std::fs::File;
use std::io::Seek;
use std::os::fd::AsRawFd;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

const STEP_BYTES: u64 = 16 << 20;
/// Pages that are being written out are not dropped, so each step is advised this many times.
const ADVICES: u64 = 16;
const PAUSE: Duration = Duration::from_millis(4);

/// Runs `append`, which writes at the file's position. The last `kept_bytes` before that stay cached.
pub(crate) fn release_behind<T>(file: &File, kept_bytes: u64, append: impl FnOnce() -> T) -> T {
    std::thread::scope(|scope| {
        let (_running, ended) = channel();
        scope.spawn(move || follow(file, kept_bytes, &ended));
        append()
    })
}

fn follow(mut file: &File, kept_bytes: u64, ended: &Receiver<()>) {
    let (mut released, mut pause) = (0, PAUSE);
    while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        pause = PAUSE;
        // Asking for its size would make NFS write out all of it.
        if file.stream_position().is_ok_and(|end| end >= released + STEP_BYTES + kept_bytes) {
            (released, pause) = (released + STEP_BYTES, Duration::ZERO);
            let length = released.min(ADVICES * STEP_BYTES);
            let [start, length] = [released - length, length].map(|bytes| bytes as libc::off_t);
            // SAFETY: the descriptor is open, and advice changes no contents.
            unsafe {
                libc::posix_fadvise(file.as_raw_fd(), start, length, libc::POSIX_FADV_DONTNEED)
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::fs::FileExt;

    use super::*;

    #[test]
    fn what_was_released_can_be_changed_and_read() {
        let file = tempfile::tempfile().unwrap();
        let step = |number: u8| vec![number; STEP_BYTES as usize];
        release_behind(&file, 0, || {
            for number in 0..3 {
                (&file).write_all(&step(number)).unwrap();
                std::thread::sleep(5 * PAUSE);
            }
            file.write_all_at(&[9], 5).unwrap();
        });
        let mut truth = [0, 1, 2].map(step).concat();
        truth[5] = 9;
        let mut read = vec![0; truth.len()];
        file.read_exact_at(&mut read, 0).unwrap();
        assert!(read == truth);
    }
}
