//! Who this process is and how it was set up, for the start of its definitions.

use std::env;
use std::os::unix::ffi::OsStrExt;

use weft_format::definition::{Process, Setting};
use weft_format::field::Text;

use super::clock;

/// Only these are stored, since an environment may hold secrets. `*` ends a prefix.
const STORED_VARIABLES: &[&str] = &[
    "GOMP_CPU_AFFINITY",
    "GOMP_SPINCOUNT",
    "I_MPI_FABRICS",
    "I_MPI_PIN*",
    "KMP_AFFINITY",
    "KMP_BLOCKTIME",
    "MKL_NUM_THREADS",
    "OMPI_MCA_btl",
    "OMPI_MCA_mtl",
    "OMPI_MCA_pml",
    "OMP_*",
    "OPENBLAS_NUM_THREADS",
    "SLURM_CPUS_PER_TASK",
    "SLURM_JOB_ID",
    "UCX_TLS",
];

const RANK_VARIABLES: &[&str] = &["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"];

pub fn host() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the buffer is valid to write, and its last byte stays 0.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    std::ffi::CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned()
}

/// The rank that the launcher announced.
pub fn launch_rank() -> Option<u32> {
    RANK_VARIABLES.iter().find_map(|name| env::var(name).ok()?.parse().ok())
}

pub fn describe(host: &str, clock_read_ps: u64) -> Process {
    let boot_id = std::fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let command = std::fs::read("/proc/self/cmdline").unwrap_or_default();
    let words = command.strip_suffix(&[0]).unwrap_or(&command).split(|&byte| byte == 0);
    Process {
        pid: std::process::id(),
        parent_pid: std::os::unix::process::parent_id(),
        host: host.into(),
        boot_id: boot_id.trim_ascii().into(),
        command: words.map(Text::from).collect(),
        launch_rank: launch_rank(),
        cpus: allowed_cpus(),
        clock: clock::kind(),
        ticks_per_second: clock::ticks_per_second(),
        clock_read_ps,
    }
}

fn allowed_cpus() -> Vec<u32> {
    // SAFETY: all zeros is an empty set, it is valid to write, and each index is inside it.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&set), &mut set);
        (0..libc::CPU_SETSIZE as u32).filter(|&cpu| libc::CPU_ISSET(cpu as usize, &set)).collect()
    }
}

pub fn variables() -> impl Iterator<Item = Setting> {
    let stored = |name: &[u8]| {
        STORED_VARIABLES.iter().any(|listed| match listed.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix.as_bytes()),
            None => name == listed.as_bytes(),
        })
    };
    env::vars_os().filter(move |(name, _)| stored(name.as_bytes())).map(|(name, value)| Setting {
        group: "environment".into(),
        name: name.as_bytes().into(),
        value: value.as_bytes().into(),
    })
}
