//! Where the files of a trace are: in a folder, or in a pack.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use weft_format::layout;

use crate::Error;
use crate::pack::Pack;

pub(crate) struct Store {
    pub path: PathBuf,
    pub pack: Option<Pack>,
}

impl Store {
    /// Whether it is a trace or not.
    pub fn unchecked(path: &Path) -> Result<Self, Error> {
        Ok(Self { path: path.into(), pack: path.is_file().then(|| Pack::open(path)).transpose()? })
    }

    /// Refuses what is no trace, or one of a later version.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let store = Self::unchecked(path)?;
        let text = store.read(layout::MARKER).map_err(|error| match error.kind() {
            ErrorKind::NotFound if !path.exists() => Error::Missing(path.into()),
            ErrorKind::NotFound | ErrorKind::NotADirectory => Error::NotATrace(path.into()),
            _ => Error::io(&path.join(layout::MARKER))(error),
        })?;
        match layout::marker_version(&String::from_utf8_lossy(&text)) {
            None => Err(Error::NotATrace(path.into())),
            Some(version) if version > weft_format::VERSION => {
                Err(Error::TooNew { path: path.into(), version })
            }
            Some(_) => Ok(store),
        }
    }

    pub fn read(&self, name: impl AsRef<Path>) -> io::Result<Vec<u8>> {
        match &self.pack {
            Some(pack) => pack.read(name.as_ref()),
            None => fs::read(self.path.join(name)),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.pack.as_ref().map_or_else(|| self.path.join(name).exists(), |it| it.has(name.as_ref()))
    }

    /// The paths within the trace of the files of all nodes.
    pub fn node_files(&self) -> Result<Vec<PathBuf>, Error> {
        if let Some(pack) = &self.pack {
            let is_of_node = |name: &&Path| name.ancestors().nth(2) == Some(layout::NODES.as_ref());
            return Ok(pack.names().filter(is_of_node).map(Path::to_owned).collect());
        }
        let mut names = Vec::new();
        for node in self.list(layout::NODES.as_ref())? {
            names.extend(self.list(&node)?);
        }
        Ok(names)
    }

    fn list(&self, folder: &Path) -> Result<Vec<PathBuf>, Error> {
        let path = self.path.join(folder);
        match fs::read_dir(&path) {
            Err(why) if matches!(why.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                Ok(Vec::new())
            }
            entries => entries
                .and_then(|all| all.map(|entry| Ok(folder.join(entry?.file_name()))).collect())
                .map_err(Error::io(&path)),
        }
    }

    /// Where a user would put copies of the binaries.
    pub fn folder(&self) -> &Path {
        self.path.parent().filter(|_| self.pack.is_some()).unwrap_or(&self.path)
    }
}

/// When a trace's folder or pack was made.
pub fn made(trace: &Path) -> Option<SystemTime> {
    let file = if trace.is_file() { trace.into() } else { trace.join(layout::MARKER) };
    fs::metadata(file).and_then(|file| file.modified()).ok()
}
