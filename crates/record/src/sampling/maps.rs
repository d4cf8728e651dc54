//! The process's memory, looked at from a signal handler: the loader's own list is behind a lock.

use std::ffi::CStr;
use std::fs::File;
use std::io::Read;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::FromRawFd;

use crate::core::arch::PAGE;

/// Fits the longest line of `/proc/self/maps`.
pub const BUFFER_BYTES: usize = 4096 + 256;

pub fn open(path: &CStr) -> Option<File> {
    // SAFETY: the path is a string, and the descriptor is new.
    unsafe {
        let flags = libc::O_RDONLY | libc::O_CLOEXEC;
        let descriptor = libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path.as_ptr(), flags);
        (descriptor >= 0).then(|| File::from_raw_fd(descriptor as i32))
    }
}

/// Addresses that hold nothing but the calling thread's stack. A slow path.
pub fn own_stack() -> Range<usize> {
    /// The kernel keeps this much free below a main thread's stack, even if that has no limit.
    const SURELY_FREE: usize = 120 << 20;
    let (mut attributes, mut low, mut size) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: the attributes are used only once they have been filled.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    let end = low.addr() + size;
    end - size.min(SURELY_FREE)..end
}

/// Whether the page of an address can be read. The kernel fetches the set before it finds that
/// there is no such operation, so the error tells.
pub fn is_readable(address: usize) -> bool {
    let page = address & !(PAGE - 1);
    // SAFETY: the call fails either way, and so changes nothing.
    page != 0
        && unsafe {
            libc::syscall(libc::SYS_rt_sigprocmask, -1, page, 0usize, 8usize);
            *libc::__errno_location() == libc::EINVAL
        }
}

/// The bytes at an address, if they can be read now. They must not span more than two pages.
///
/// # Safety
/// They are used only for as long as they stay mapped.
pub unsafe fn bytes<'a>(address: usize, length: usize) -> Option<&'a [u8]> {
    let last = address.checked_add(length.checked_sub(1).filter(|&more| more < PAGE)?)?;
    let readable = is_readable(address) && (last / PAGE == address / PAGE || is_readable(last));
    // SAFETY: both ends are in readable pages.
    readable.then(|| unsafe { std::slice::from_raw_parts(address as *const u8, length) })
}

struct Line<'a> {
    start: usize,
    end: usize,
    executable: bool,
    offset: usize,
    inode: &'a [u8],
    path: &'a [u8],
}

fn parse(line: &[u8]) -> Option<Line<'_>> {
    let hex = |text: &[u8]| usize::from_str_radix(str::from_utf8(text).ok()?, 16).ok();
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut range = fields.next()?.split(|&byte| byte == b'-');
    let (start, end) = (hex(range.next()?)?, hex(range.next()?)?);
    let (executable, offset) = (fields.next()?.contains(&b'x'), hex(fields.next()?)?);
    let (inode, path) = (fields.nth(1)?, fields.next()?.trim_ascii());
    let path = path.strip_suffix(b" (deleted)").unwrap_or(path);
    Some(Line { start, end, executable, offset, inode, path })
}

/// Gives `found` the path of the file that holds the code at `address`, and where its start lies.
pub fn find_code<R>(
    address: usize,
    buffer: &mut [u8; BUFFER_BYTES],
    found: impl FnOnce(&[u8], usize) -> Option<R>,
) -> Option<R> {
    let mut maps = open(c"/proc/self/maps")?;
    // The file of the latest lines, and the first of them that maps its start.
    let (mut file, mut file_start, mut kept) = (0, None, 0);
    loop {
        let filled = kept + maps.read(&mut buffer[kept..]).ok().filter(|&length| length > 0)?;
        let whole = buffer[..filled].iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        for line in buffer[..whole].split(|&byte| byte == b'\n').filter_map(parse) {
            let inode: u64 = str::from_utf8(line.inode).ok()?.parse().ok()?;
            if inode != 0 && std::mem::replace(&mut file, inode) != inode {
                file_start = None;
            }
            if inode != 0 && line.offset == 0 {
                file_start.get_or_insert(line.start);
            }
            if address < line.end {
                let start = match line.path {
                    _ if address < line.start || !line.executable => None,
                    b"[vdso]" => Some(line.start),
                    _ => file_start.filter(|_| inode != 0),
                };
                return found(line.path, start?);
            }
        }
        buffer.copy_within(whole..filled, 0);
        kept = filled - whole;
    }
}
