//! Files that other processes see whole or not at all.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::NamedTempFile;

/// Writes the file, in place of any that is there.
pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    draft(path, contents)?.persist(path)?;
    Ok(())
}

/// Writes the file unless it exists. Of several processes that try at once, one gets `true`.
pub fn create(path: &Path, contents: &[u8]) -> io::Result<bool> {
    if fs::exists(path)? {
        return Ok(false);
    }
    match draft(path, contents)?.persist_noclobber(path) {
        Ok(_) => Ok(true),
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(failure) => Err(failure.error),
    }
}

fn draft(path: &Path, contents: &[u8]) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file = tempfile::Builder::new()
        .prefix(".weft-draft")
        .permissions(Permissions::from_mode(0o644))
        .tempfile_in(folder)
        // The draft's random name would only confuse.
        .map_err(|error| io::Error::from(error.kind()))?;
    file.write_all(contents)?;
    Ok(file)
}
