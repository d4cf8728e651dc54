//! `weft pack` and `weft unpack`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use weft_analysis::words::bytes;
use weft_format::layout;
use weft_read::pack::{self, Pack};
use weft_read::{Progress, Trace};

use crate::messages::quoted;
use crate::{atomic_file, say};

/// Make one compressed file of a finished trace, to archive or send; every command reads it
#[derive(clap::Args)]
pub struct Args {
    /// The trace [default: the newest in the working directory]
    trace: Option<PathBuf>,
    /// The file to make [default: TRACE.weft]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Remove the trace's folder, once the pack has been checked against it
    #[arg(long)]
    remove: bool,
}

/// Turn a file of 'weft pack' back into a trace's folder
#[derive(clap::Args)]
pub struct UnpackArgs {
    pack: PathBuf,
    /// The folder to make [default: PACK without its extension]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let path = crate::locate::trace(args.trace)?;
    let trace = Trace::open(&path)?;
    ensure!(path.is_dir(), "{} is packed already", path.display());
    ensure!(
        !trace.is_running(),
        "the program of {} is still running. Pack the trace when it has ended",
        path.display()
    );
    let folder = path.canonicalize()?;
    let output = args.output.unwrap_or_else(|| {
        let name: PathBuf = path.file_name().map_or(&folder, |_| &path).components().collect();
        name.with_added_extension(layout::PACK_EXTENSION)
    });
    let cannot_write = || format!("cannot write {}", output.display());
    ensure_new(&output)?;
    // Its names would otherwise be lost on another machine. A trace that cannot be written keeps none.
    if !path.join(layout::SYMBOLS).exists() {
        _ = trace.keep_locations();
    }
    drop(trace);

    let is_inside = |it: &Path| it.canonicalize().is_ok_and(|it| it.starts_with(&folder));
    let draft =
        atomic_file::draft(&output, &[], pack::mode_for(&path)?).with_context(cannot_write)?;
    ensure!(
        !is_inside(draft.path()),
        "{} is inside the trace. Give -o another place",
        output.display()
    );
    let progress = Progress::default();
    crate::progress::show(&progress, || {
        pack::write(&path, (draft.as_file(), &output), &progress)?;
        Pack::open(draft.path())?.compare(&path, &progress)
    })?;
    let packed = draft.persist_noclobber(&output).with_context(cannot_write)?.metadata()?.len();
    let whole =
        weft_disk::size_of_folder(&path) - weft_disk::size_of_folder(&path.join(layout::CACHE));
    if args.remove {
        // The pack's name must be on the disk before its only other copy goes.
        let beside = output.canonicalize()?.with_file_name("");
        fs::File::open(beside).and_then(|it| it.sync_all()).with_context(cannot_write)?;
        remove(&folder, &path)
            .with_context(|| format!("the pack is made, but cannot remove {}", path.display()))?;
    }
    say(format_args!(
        "packed {} into {} ({:.1} times smaller){}. See: weft report {}",
        bytes(whole as f64),
        bytes(packed as f64),
        whole as f64 / packed as f64,
        if args.remove { ", and removed the folder" } else { "" },
        quoted(&output)
    ));
    Ok(ExitCode::SUCCESS)
}

/// It goes from its name in one step, so that a failure leaves no half of a trace there. `given` may be a link.
fn remove(folder: &Path, given: &Path) -> anyhow::Result<()> {
    let is_link = given.components().as_path().is_symlink();
    let leaving = folder.with_added_extension(format!("removed-{}", std::process::id()));
    let is_writable = !fs::metadata(folder)?.permissions().readonly();
    ensure!(is_writable, "it is read-only");
    fs::rename(folder, &leaving)?;
    fs::remove_dir_all(&leaving)
        .with_context(|| format!("some of it is left as {}", leaving.display()))?;
    if is_link {
        fs::remove_file(given.components().as_path())?;
    }
    Ok(())
}

pub fn unpack(args: UnpackArgs) -> anyhow::Result<ExitCode> {
    ensure!(!args.pack.is_dir(), "{} is a folder, and no pack", args.pack.display());
    let (pack, progress) = (Pack::open(&args.pack)?, Progress::default());
    let output = args.output.unwrap_or_else(|| args.pack.with_extension(""));
    ensure_new(&output)?;
    let cannot_write = || format!("cannot write {}", output.display());
    let beside = output.parent().unwrap_or(Path::new("."));
    // Whoever may not read the pack may not enter its folder.
    let readers = fs::metadata(&args.pack)?.permissions().mode() & 0o044;
    let mode = fs::Permissions::from_mode(0o700 | readers | readers >> 2);
    let draft = tempfile::Builder::new()
        .prefix(atomic_file::DRAFT_PREFIX)
        .permissions(mode)
        .tempdir_in(beside);
    let draft =
        draft.map_err(|error| std::io::Error::from(error.kind())).with_context(cannot_write)?;
    crate::progress::show(&progress, || pack.unpack(draft.path(), &progress))?;
    fs::rename(draft.path(), &output).with_context(cannot_write)?;
    say(format_args!("unpacked. See: weft report {}", quoted(&output)));
    Ok(ExitCode::SUCCESS)
}

fn ensure_new(path: &Path) -> anyhow::Result<()> {
    let name = path.display();
    ensure!(path.symlink_metadata().is_err(), "{name} exists. Remove it, or give -o another name");
    Ok(())
}
