//! Why a trace does not open.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no trace at {0:?}: it does not exist. 'weft run -- PROGRAM' records one")]
    Missing(PathBuf),

    #[error(
        "{0:?} is not a weft trace: it holds no valid file named 'weft-trace'. \
         Name the directory that 'weft run' made. 'weft import' converts OTF2 and ovni traces"
    )]
    NotATrace(PathBuf),

    #[error(
        "the trace {path:?} has format version {version}, and this weft reads up to version {}. \
         Use a newer weft",
        weft_format::VERSION
    )]
    TooNew { path: PathBuf, version: u32 },

    #[error(
        "{0:?} is not the trace that the first worker has. Give all workers the same one, or give \
         '--mpi none' to have each work alone"
    )]
    AnotherTrace(PathBuf),

    #[error("cannot read {path:?}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}
