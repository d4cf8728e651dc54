//! The launcher that started this process, as its variables tell, and the MPI that goes with it.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Result, bail};
use weft_mpi::Library;

use crate::{job, mpi_library};

const OPEN_MPI: &str = "libmpi.so.40";

pub struct Launcher {
    pub processes: usize,
    /// Those on this node, if it says.
    neighbours: Option<usize>,
    libraries: &'static [&'static str],
}

fn number(variable: &str) -> Option<usize> {
    env::var(variable).ok()?.parse().ok()
}

impl Launcher {
    /// `None` unless it started several processes.
    pub fn find() -> Option<Self> {
        const MPICH: &[&str] = &["libmpi.so.12", "libmpich.so.12"];
        const ANY: &[&str] = &["libmpi.so", OPEN_MPI, "libmpi.so.12", "libmpich.so.12"];
        let launcher = |all, neighbours, libraries| {
            Some(Self { processes: number(all)?, neighbours, libraries })
        };
        // A shell that srun started for typing in is one task of many, with a terminal.
        let slurm =
            || launcher("SLURM_STEP_NUM_TASKS", None, ANY).filter(|_| !io::stdin().is_terminal());
        // Slurm comes last, since the others may run inside one of its steps.
        launcher("OMPI_COMM_WORLD_SIZE", number("OMPI_COMM_WORLD_LOCAL_SIZE"), &[OPEN_MPI])
            .or_else(|| launcher("PMI_SIZE", Some(number("MPI_LOCALNRANKS")?), MPICH))
            .or_else(slurm)
            .filter(|launcher| launcher.processes > 1)
    }

    /// Looks beside the launcher's own program, and then where the loader does.
    pub fn library(&self, given: Option<&Path>) -> Result<Library> {
        if let Some(given) = given {
            return mpi_library::load(given);
        }
        let beside = |program: PathBuf| {
            let name = program.file_name()?.to_str()?;
            let starts = ["mpirun", "mpiexec", "orte", "prte", "hydra"];
            starts.iter().find(|start| name.starts_with(**start))?;
            let prefix = program.parent()?.parent()?;
            let folders = ["lib", "lib64", "lib/release"].map(|folder| prefix.join(folder));
            let mut paths =
                self.libraries.iter().flat_map(|name| folders.iter().map(move |f| f.join(name)));
            paths.find(|path| path.exists())
        };
        let program_of = |pid| fs::read_link(format!("/proc/{pid}/exe")).ok();
        let places = job::ancestors().filter_map(program_of).find_map(beside).into_iter();
        let mut places = places.chain(self.libraries.iter().map(PathBuf::from));
        match places.find_map(|path| mpi_library::load(&path).ok()) {
            Some(library) => Ok(library),
            None => bail!(
                "cannot find the launcher's MPI library ({}). Name it with --mpi, or give \
                 '--mpi none' to work alone.",
                self.libraries.join(" or ")
            ),
        }
    }

    /// Keeps the workers of a node from each starting a thread for every core.
    pub fn share_cores(&self) {
        let own = std::thread::available_parallelism().map_or(1, usize::from);
        // SAFETY: has no precondition.
        let all = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize;
        if let Some(neighbours) = self.neighbours.filter(|_| number("RAYON_NUM_THREADS").is_none())
        {
            let threads = own.min(all.div_ceil(neighbours.max(1)));
            _ = rayon::ThreadPoolBuilder::new().num_threads(threads).build_global();
        }
    }
}
