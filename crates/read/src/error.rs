//! Why a trace does not open.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no trace at {0:?}: it does not exist. 'weft run -- PROGRAM' records one")]
    Missing(PathBuf),

    #[error(
        "{0:?} is not a weft trace: it holds no valid file named 'weft-trace'. \
         Name the directory that 'weft run' made, or a file of 'weft pack'. 'weft import' converts those of OTF2, ovni and PyTorch"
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

    #[error("{0:?} was packed by a newer weft than this one. Use that")]
    NewerPack(PathBuf),

    #[error("cannot pack {0:?}, which is neither a file nor a folder. Move it out of the trace")]
    NotPackable(PathBuf),

    #[error("{0:?} changed while it was being packed. Try again once nothing writes to the trace")]
    Changed(PathBuf),

    #[error("cannot write {path:?}: {cause}")]
    Write { path: PathBuf, cause: io::Error },

    #[error("cannot read {path:?}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}
