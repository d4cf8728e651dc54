//! What files are called in the trace. There are only so many names, whatever the program opens.

use std::ffi::{OsStr, c_int};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use weft_format::definition::{FileSize, Label};
use weft_format::{LabelId, Severity, file_groups};

use crate::core::safe::table::{Table, scramble, stable_hash};
use crate::core::shielded;
use crate::core::write::definitions;

/// Later files go by their directory, and then by one name for all.
const MAX_FILES: u32 = 4096;
const MAX_DIRECTORIES: u32 = 512;

/// `/usr` as a whole is not among them, as some centres keep their users' data there.
const SYSTEM_DIRECTORIES: &str = "/bin /dev /etc /lib /lib64 /proc /run /sbin /sys /usr/bin \
    /usr/include /usr/lib /usr/lib64 /usr/local/lib /usr/local/share /usr/sbin /usr/share";

static NAMES: Table<LabelId, { 1 << 12 }> = Table::new();
static COUNT: AtomicU32 = AtomicU32::new(0);
/// How many working directories the process has had.
static DIRECTORIES: AtomicU64 = AtomicU64::new(1);
static HAS_OWN_FILES: AtomicBool = AtomicBool::new(false);

pub fn has_own_files() -> bool {
    HAS_OWN_FILES.load(Relaxed)
}

/// `None` if the name is new, and there are `most` already.
fn label(name: &[u8], most: u32) -> Option<LabelId> {
    let key = stable_hash(name);
    NAMES.get(key).copied().or_else(|| {
        COUNT.fetch_update(Relaxed, Relaxed, |count| (count < most).then_some(count + 1)).ok()?;
        let id = definitions::next_label_id();
        definitions::inherit(Label { id, text: definitions::shortened(name).into() });
        Some(*NAMES.insert(key, id))
    })
}

fn word(name: &[u8]) -> LabelId {
    label(name, u32::MAX).unwrap_or_default()
}

/// It `is_own` unless the shell has redirected a standard stream to it.
fn of_absolute(path: &Path, is_own: bool) -> LabelId {
    let is_system = SYSTEM_DIRECTORIES.split(' ').any(|directory| path.starts_with(directory));
    if is_system && !["/dev/shm", "/dev/null"].iter().any(|own| path.starts_with(own)) {
        return word(file_groups::SYSTEM.as_bytes());
    }
    HAS_OWN_FILES.fetch_or(is_own, Relaxed);
    let beside = || path.with_file_name(file_groups::OTHER);
    label(path.as_os_str().as_bytes(), MAX_FILES)
        .or_else(|| label(beside().as_os_str().as_bytes(), MAX_FILES + MAX_DIRECTORIES))
        .unwrap_or_else(|| word(file_groups::OTHER.as_bytes()))
}

fn target_of(descriptor: c_int) -> Option<PathBuf> {
    let mut path = std::fs::read_link(format!("/proc/thread-self/fd/{descriptor}"))
        .ok()?
        .into_os_string()
        .into_vec();
    path.truncate(path.strip_suffix(b" (deleted)").unwrap_or(&path).len());
    Some(std::ffi::OsString::from_vec(path).into())
}

/// Of what is no file.
fn of_channel(descriptor: c_int) -> LabelId {
    match descriptor {
        libc::STDOUT_FILENO => word(b"(standard output)"),
        libc::STDERR_FILENO => word(b"(standard error)"),
        _ => LabelId(0),
    }
}

pub fn of_descriptor(descriptor: c_int) -> Option<LabelId> {
    let path = target_of(descriptor)?;
    let is_file =
        path.is_absolute() && !path.starts_with("/dev/pts") && !path.starts_with("/dev/tty");
    Some(if is_file {
        of_absolute(&path, descriptor > libc::STDERR_FILENO)
    } else {
        of_channel(descriptor)
    })
}

fn status(descriptor: c_int) -> Option<libc::stat> {
    // SAFETY: all zeros is a valid `stat`, and it is valid to write.
    unsafe {
        let mut status = std::mem::zeroed();
        (libc::fstat(descriptor, &mut status) == 0).then_some(status)
    }
}

/// `None` if it is not open.
pub fn without_proc(descriptor: c_int) -> Option<LabelId> {
    if status(descriptor)?.st_mode & libc::S_IFMT != libc::S_IFREG {
        return Some(of_channel(descriptor));
    }
    definitions::note(
        Severity::Warning,
        "Without /proc, files that were inherited or duplicated have no names.",
    );
    Some(word(file_groups::OTHER.as_bytes()))
}

/// A search may try thousands of names, so those that are `absent` go by their directory.
pub fn of_path(directory: c_int, path: &[u8], absent: bool) -> LabelId {
    const MAX_KNOWN: u32 = 4 * MAX_FILES;
    static KNOWN: Table<LabelId, { 1 << 12 }> = Table::new();
    static KNOWN_COUNT: AtomicU32 = AtomicU32::new(0);
    let telling = if absent {
        &path[..path.iter().rposition(|&byte| byte == b'/').map_or(0, |at| at + 1)]
    } else {
        path
    };
    let is_absolute = path.starts_with(b"/");
    let base = if is_absolute { 0 } else { DIRECTORIES.load(Relaxed) };
    let key = (is_absolute || directory == libc::AT_FDCWD)
        .then(|| stable_hash(telling) ^ scramble(base << 1 | u64::from(absent)));
    if let Some(&file) = key.and_then(|key| KNOWN.get(key)) {
        return file;
    }
    let name = || {
        let path = Path::new(OsStr::from_bytes(path));
        let base = match directory {
            _ if path.is_absolute() => None,
            libc::AT_FDCWD => std::env::current_dir().ok(),
            _ => target_of(directory),
        };
        let whole = PathBuf::from_iter(base.unwrap_or_default().join(path).components());
        of_absolute(
            &if absent { whole.with_file_name(file_groups::ABSENT) } else { whole },
            !absent,
        )
    };
    let name_and_keep = || {
        let (file, has_room) = (name(), KNOWN_COUNT.load(Relaxed) < MAX_KNOWN);
        if let Some(key) = key.filter(|_| has_room) {
            KNOWN_COUNT.fetch_add(1, Relaxed);
            KNOWN.insert(key, file);
        }
        file
    };
    shielded(name_and_keep).unwrap_or_default()
}

pub fn note_new_directory() {
    DIRECTORIES.fetch_add(1, Relaxed);
}

/// Stores a file's size unless that is known, for telling whether it is read more than once.
pub fn note_size(file: LabelId, descriptor: c_int) {
    static SIZES: Table<AtomicU64, { 1 << 10 }> = Table::new();
    if let Some(status) = (file.0 != 0).then(|| status(descriptor)).flatten() {
        let (key, bytes) = (file.0.into(), status.st_size as u64);
        let known = SIZES.get(key).unwrap_or_else(|| SIZES.insert(key, 0.into()));
        // A file that keeps growing is stored ever more rarely.
        if bytes > known.load(Relaxed) + known.load(Relaxed) / 8 {
            known.store(bytes, Relaxed);
            definitions::inherit(FileSize { file, bytes });
        }
    }
}
