//! Imports the Chrome traces of PyTorch's profiler, one file for each rank.
//!
//! A file's events come in any order, and may be more than memory holds. So they are sorted twice,
//! on disk if need be: by correlation id, to join each call with its work, and then by time.

mod join;
mod json;
mod records;
mod sorter;
mod write;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::{Error, Import, Outcome, Progress, Result};

fn is_json(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    path.is_file() && (name.ends_with(".json") || name.ends_with(".json.gz"))
}

fn files_of(source: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(source) else {
        return Vec::from_iter(is_json(source).then(|| source.into()));
    };
    let mut files = Vec::from_iter(
        entries.filter_map(|entry| Some(entry.ok()?.path())).filter(|path| is_json(path)),
    );
    files.sort();
    files
}

pub fn accepts(source: &Path) -> bool {
    !files_of(source).is_empty()
}

pub(crate) fn import(import: &Import) -> Result<Outcome> {
    import_files(&files_of(import.source), import.folder, import.progress)
}

pub fn import_files(files: &[PathBuf], folder: &Path, progress: &Progress) -> Result<Outcome> {
    let size =
        |path: &PathBuf| path.metadata().map(|file| file.len()).map_err(Error::reading(path));
    let done = progress.begin("reading", files.iter().map(size).sum::<Result<_>>()?);
    let (mut ranks, mut notes) = (BTreeMap::new(), Vec::new());
    for (number, path) in (0..).zip(files) {
        let (header, records) = json::read(path, folder, &done)?;
        let rank = header.distributed.rank.unwrap_or(number);
        if let Some(other) = ranks.insert(rank, path) {
            return Err(Error::SameRank(other.clone(), path.clone(), rank));
        }
        let size =
            header.distributed.world_size.unwrap_or(files.len() as u32).max(rank.saturating_add(1));
        let written = join::join(records)
            .and_then(|records| write::write(folder, &header, (rank, size), records));
        notes.extend(
            written
                .map_err(Error::writing(folder))?
                .into_iter()
                .map(|note| format!("{}: {note}", path.display())),
        );
    }
    Ok(Outcome { entry: PathBuf::new(), notes })
}
