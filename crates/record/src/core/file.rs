//! A trace file that survives a program which closes or reuses descriptors that it does not own.

use std::ffi::{CString, c_int};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

/// Descriptors are moved up here, so that the program gets the numbers that it would have had.
const HIGH_DESCRIPTOR: c_int = 700;

/// Only `create` allocates; the rest is safe in a signal handler.
pub struct TraceFile {
    path: CString,
    descriptor: AtomicI32,
    identity: (u64, u64),
}

impl TraceFile {
    /// Fails if the file exists.
    pub fn create(path: &Path) -> io::Result<Self> {
        let path = CString::new(path.as_os_str().as_bytes())?;
        let descriptor = open(&path, libc::O_CREAT | libc::O_EXCL)?;
        let identity = identity(&status(descriptor)?);
        Ok(Self { path, descriptor: descriptor.into(), identity })
    }

    /// A descriptor that is known to be this file's, if the file may grow by so much.
    pub fn ready_to_grow(&self, bytes: usize) -> io::Result<c_int> {
        let mut descriptor = self.descriptor.load(Relaxed);
        let file = match status(descriptor) {
            Ok(file) if identity(&file) == self.identity => file,
            _ => {
                descriptor = open(&self.path, 0)?;
                self.descriptor.store(descriptor, Relaxed);
                status(descriptor)?
            }
        };
        if file.st_nlink == 0 || identity(&file) != self.identity {
            return Err(io::Error::from_raw_os_error(libc::ENOENT));
        }
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: `limit` is valid to write.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
        // A write at the limit would kill the program with SIGXFSZ.
        if file.st_size as u64 + bytes as u64 > limit.rlim_cur {
            return Err(io::Error::from_raw_os_error(libc::EFBIG));
        }
        Ok(descriptor)
    }

    /// Appends both parts in one write, so that threads do not interleave.
    pub fn append(&self, parts: [&[u8]; 2]) -> io::Result<()> {
        let total = parts[0].len() + parts[1].len();
        let descriptor = self.ready_to_grow(total)?;
        let parts = parts.map(io::IoSlice::new);
        loop {
            // SAFETY: `IoSlice` has the layout of `iovec`, and both are valid to read.
            match checked(unsafe { libc::writev(descriptor, parts.as_ptr().cast(), 2) }) {
                Ok(written) if written as usize == total => return Ok(()),
                Ok(_) => return Err(io::Error::from_raw_os_error(libc::ENOSPC)),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }

    pub fn remove(&self) {
        // SAFETY: the path is a valid string.
        unsafe { libc::unlink(self.path.as_ptr()) };
    }

    /// Closes the descriptor, unless the number has become the program's.
    pub fn close(&self) {
        let descriptor = self.descriptor.swap(-1, Relaxed);
        if status(descriptor).is_ok_and(|file| identity(&file) == self.identity) {
            // SAFETY: the descriptor is ours, and is now forgotten.
            unsafe { libc::close(descriptor) };
        }
    }
}

fn open(path: &CString, flags: c_int) -> io::Result<c_int> {
    let flags = flags | libc::O_RDWR | libc::O_APPEND | libc::O_CLOEXEC;
    // SAFETY: the path is a valid string, and `low` is ours to duplicate and close.
    unsafe {
        let low = checked(libc::open(path.as_ptr(), flags, 0o666))?;
        // Under a low descriptor limit, anything but the standard streams will do.
        let high = checked(libc::fcntl(low, libc::F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR))
            .or_else(|_| checked(libc::fcntl(low, libc::F_DUPFD_CLOEXEC, 3)));
        libc::close(low);
        high
    }
}

fn status(descriptor: c_int) -> io::Result<libc::stat> {
    // SAFETY: all zeros is a valid `stat`, and it is valid to write.
    unsafe {
        let mut file = std::mem::zeroed();
        checked(libc::fstat(descriptor, &mut file)).map(|_| file)
    }
}

fn identity(file: &libc::stat) -> (u64, u64) {
    (file.st_dev, file.st_ino)
}

fn checked<T: Default + PartialOrd>(result: T) -> io::Result<T> {
    if result < T::default() { Err(io::Error::last_os_error()) } else { Ok(result) }
}
