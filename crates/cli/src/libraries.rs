//! The recorder, the link library and the headers: embedded in the command, unpacked on demand.

use std::ffi::CString;
use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{self, Path, PathBuf};
use std::{env, mem};

use anyhow::{Context, Result, ensure};

use crate::atomic_file;

include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

pub const RECORDER: &str = "libweft_record.so";
const AGENT: &str = "libexec/weft-agent";

/// Where to unpack.
const HOME_VARIABLE: &str = "WEFT_HOME";
/// An installed copy to use instead. A value at build time is the default.
const PREFIX_VARIABLE: &str = "WEFT_PREFIX";

/// A folder with `lib` and `include`, whose path is safe in `LD_PRELOAD` and in compiler flags.
pub struct Libraries {
    prefix: PathBuf,
    /// Whether it lies in a temporary folder, which other nodes may not see.
    pub is_temporary: bool,
}

impl Libraries {
    pub fn find() -> Result<Self> {
        let built_in = option_env!("WEFT_PREFIX").map(PathBuf::from);
        if let Some(prefix) = path_variable(PREFIX_VARIABLE).or(built_in) {
            return Self::installed(&prefix).with_context(|| {
                format!("cannot use {PREFIX_VARIABLE}={}; correct or unset it", prefix.display())
            });
        }
        if let Some(home) = path_variable(HOME_VARIABLE) {
            return Self::unpack(&home).with_context(|| cannot_unpack(&home));
        }
        let data = path_variable("XDG_DATA_HOME")
            .or_else(|| Some(env::home_dir()?.join(".local/share")))
            .unwrap_or_default()
            .join("weft");
        Self::unpack(&data).or_else(|error| {
            // Containers and compute nodes often have no home directory that can be written.
            let temporary = env::temp_dir().join(format!("weft-{}", user()));
            match Self::unpack(&temporary) {
                Ok(libraries) => Ok(Self { is_temporary: true, ..libraries }),
                Err(_) => Err(error.context(cannot_unpack(&data))),
            }
        })
    }

    pub fn lib(&self) -> PathBuf {
        self.prefix.join("lib")
    }

    pub fn prefix(&self) -> &Path {
        &self.prefix
    }

    pub fn recorder(&self) -> PathBuf {
        self.lib().join(RECORDER)
    }

    pub fn agent(&self) -> PathBuf {
        self.prefix.join(AGENT)
    }

    fn installed(prefix: &Path) -> Result<Self> {
        let libraries = Self { prefix: plain_path(prefix)?, is_temporary: false };
        ensure!(libraries.recorder().is_file(), "it holds no lib/{RECORDER}");
        check_executable(&libraries.lib())?;
        Ok(libraries)
    }

    /// The folder is named after its contents, so programs linked earlier keep their library.
    fn unpack(home: &Path) -> Result<Self> {
        let home = plain_path(home)?;
        let prefix = home.join(format!("{}-{DIGEST:016x}", env!("CARGO_PKG_VERSION")));
        make_own_folder(&home)?;
        make_own_folder(&prefix)?;
        check_executable(&prefix)?;
        for &(name, contents) in FILES {
            let path = prefix.join(name);
            let mode = if name == AGENT { 0o755 } else { atomic_file::READABLE };
            match fs::read(&path) {
                Ok(found) if found == contents => {}
                Ok(_) => _ = atomic_file::draft(&path, contents, mode)?.persist(&path)?,
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    make_own_folder(path.parent().unwrap_or(&prefix))?;
                    // Never replaced: on a network file system that would crash those using it.
                    atomic_file::create_as(&path, contents, mode)?;
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(Self { prefix, is_temporary: false })
    }
}

fn cannot_unpack(home: &Path) -> String {
    format!(
        "cannot keep weft's libraries in {}; set {HOME_VARIABLE} to a folder of your own that all \
         nodes see",
        home.display()
    )
}

fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn user() -> u32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::geteuid() }
}

/// The absolute path, unless the loader, the linker or a shell would split or expand it.
fn plain_path(path: &Path) -> Result<PathBuf> {
    let path = path::absolute(path)?;
    let text = path.to_str().context("its path is not UTF-8")?;
    let special = text.chars().find(|&c| c.is_whitespace() || ":;,$*?[\\\"'`".contains(c));
    ensure!(
        special.is_none(),
        "its path has {:?}, which cannot stand in LD_PRELOAD or in compiler flags",
        special.unwrap_or_default()
    );
    Ok(path)
}

/// Code is loaded from the folder, so nobody else may be able to put any there.
fn make_own_folder(folder: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o755).create(folder)?;
    let (link, target) = (fs::symlink_metadata(folder)?, fs::metadata(folder)?);
    let trusted = |owner| owner == user() || owner == 0;
    ensure!(
        trusted(link.uid()) && trusted(target.uid()),
        "{} belongs to another user",
        folder.display()
    );
    let open_to_all = target.mode() & libc::S_IWOTH != 0 && target.mode() & libc::S_ISVTX == 0;
    ensure!(!open_to_all, "any user can write to {}", folder.display());
    Ok(())
}

fn check_executable(folder: &Path) -> Result<()> {
    let name = CString::new(folder.as_os_str().as_bytes())?;
    // SAFETY: `statvfs` is plain integers, so zeroes are valid; both pointers outlive the call.
    let (result, status) = unsafe {
        let mut status: libc::statvfs = mem::zeroed();
        (libc::statvfs(name.as_ptr(), &mut status), status)
    };
    ensure!(result == 0, io::Error::last_os_error());
    ensure!(status.f_flag & libc::ST_NOEXEC == 0, "its file system is mounted noexec");
    Ok(())
}
