//! Files that other processes see whole or not at all.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::NamedTempFile;

pub const READABLE: u32 = 0o644;
pub const DRAFT_PREFIX: &str = ".weft-draft";

/// Writes the file, in place of any that is there.
pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    draft(path, contents, READABLE)?.persist(path)?;
    Ok(())
}

/// Writes the file unless it exists. Of several processes that try at once, one gets `true`.
pub fn create(path: &Path, contents: &[u8]) -> io::Result<bool> {
    create_as(path, contents, READABLE)
}

pub fn create_as(path: &Path, contents: &[u8], mode: u32) -> io::Result<bool> {
    if fs::exists(path)? {
        return Ok(false);
    }
    match draft(path, contents, mode)?.persist_noclobber(path) {
        Ok(_) => Ok(true),
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(failure) => Err(failure.error),
    }
}

/// The file under a hidden name beside `path`.
pub fn draft(path: &Path, contents: &[u8], mode: u32) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file = tempfile::Builder::new()
        .prefix(DRAFT_PREFIX)
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder)
        // The draft's random name would only confuse.
        .map_err(|error| match error.kind() {
            ErrorKind::NotFound if !folder.exists() => {
                let why =
                    format!("the folder {} does not exist. Create it first", folder.display());
                io::Error::new(ErrorKind::NotFound, why)
            }
            kind => kind.into(),
        })?;
    file.write_all(contents)?;
    Ok(file)
}
