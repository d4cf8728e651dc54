//! The process's use of memory. It is a level, where the other counters only rise.

/// Its name among the counters.
pub const NAME: &str = "memory";
pub const MEANING: &str = "The process's resident memory, read at most once a millisecond";

/// Allocates nothing.
pub fn resident_bytes() -> Option<u64> {
    use std::io::Read;
    let mut text = [0; 128];
    let length = std::fs::File::open("/proc/self/statm").ok()?.read(&mut text).ok()?;
    let pages: u64 = str::from_utf8(&text[..length]).ok()?.split(' ').nth(1)?.parse().ok()?;
    Some(pages * crate::kernel::page_bytes() as u64)
}
