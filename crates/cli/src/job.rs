//! Recognises that a launcher started this process as one rank of a job, and names the job.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::process::parent_id;
use std::{env, fs, iter};

/// This process's place in a job of several ranks.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    /// The same in all ranks. A hash, since some of what identifies a job is secret.
    pub key: u64,
    /// Stands for the job in the names of traces.
    pub tag: String,
    pub rank: u32,
    /// `None` if the launcher does not say.
    pub size: Option<u32>,
}

/// The variables through which one kind of launcher speaks to its ranks. Of those for the rank
/// and the size, the first that is set counts.
struct Launcher {
    rank: &'static [&'static str],
    size: &'static [&'static str],
    /// The first must be set. All are equal on every node.
    identity: &'static [&'static str],
}

const OPEN_MPI: Launcher = Launcher {
    rank: &["OMPI_COMM_WORLD_RANK"],
    size: &["OMPI_COMM_WORLD_SIZE"],
    identity: &[
        "OMPI_COMM_WORLD_SIZE",
        "PMIX_NAMESPACE",
        "OMPI_MCA_ess_base_jobid",
        "OMPI_MCA_orte_precondition_transports",
    ],
};

/// Hydra, the launcher of MPICH and Intel MPI, names the job only on its proxy's command line.
const HYDRA: Launcher =
    Launcher { rank: &["PMI_RANK", "PMI_ID"], size: &["PMI_SIZE"], identity: &["MPI_LOCALRANKID"] };
const HYDRA_OPTIONS: &[&str] = &["--control-port", "--pgid"];

const SLURM: Launcher = Launcher {
    rank: &["SLURM_PROCID"],
    size: &["SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"],
    identity: &["SLURM_STEP_ID", "SLURM_JOB_ID", "SLURM_RESTART_COUNT", "SLURM_CLUSTER_NAME"],
};
/// Step numbers from here on stand for a batch script, an interactive shell and the like.
const SLURM_SPECIAL_STEPS: u32 = 0xffff_fff0;

const PALS: Launcher =
    Launcher { rank: &["PALS_RANKID"], size: &["PMI_SIZE"], identity: &["PALS_APID"] };
const FLUX: Launcher = Launcher {
    rank: &["FLUX_TASK_RANK"],
    size: &["FLUX_JOB_SIZE"],
    identity: &["FLUX_JOB_ID", "FLUX_JOB_ID_PATH"],
};
const PMIX: Launcher = Launcher { rank: &["PMIX_RANK"], size: &[], identity: &["PMIX_NAMESPACE"] };

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Job {
    /// `None` outside a launcher, and in a job of one rank.
    pub fn from_launcher() -> Option<Self> {
        Self::detect(&|name| env::var(name).ok(), ancestors().map(words_of))
    }

    /// An MPI's own launcher comes first: it may have used the batch system to start its daemons.
    fn detect(variables: Variables, ancestors: impl Iterator<Item = Vec<String>>) -> Option<Self> {
        let job = (OPEN_MPI.job(variables))
            .or_else(|| hydra_job(variables, ancestors))
            .or_else(|| PALS.job(variables))
            .or_else(|| FLUX.job(variables))
            .or_else(|| slurm_job(variables))
            .or_else(|| PMIX.job(variables))?;
        (job.size != Some(1)).then_some(job)
    }
}

impl Launcher {
    fn job(&self, variables: Variables) -> Option<Job> {
        variables(self.identity[0])?;
        let identity: Vec<_> = self.identity.iter().map(|name| variables(name)).collect();
        self.job_known_by(&identity, variables)
    }

    fn job_known_by(&self, identity: &impl Hash, variables: Variables) -> Option<Job> {
        let number = |names: &[&str]| names.iter().find_map(|name| variables(name)?.parse().ok());
        let (rank, size) = (number(self.rank)?, number(self.size));
        let mut hasher = DefaultHasher::new();
        (identity, size).hash(&mut hasher);
        let key = hasher.finish();
        Some(Job { key, tag: format!("{:06x}", key >> 40), rank, size })
    }
}

fn hydra_job(
    variables: Variables,
    mut ancestors: impl Iterator<Item = Vec<String>>,
) -> Option<Job> {
    variables(HYDRA.identity[0])?;
    let is_proxy = |words: &Vec<String>| words.first().is_some_and(|w| w.ends_with("pmi_proxy"));
    let proxy = ancestors.find(is_proxy).unwrap_or_default();
    let mut identity: Vec<_> = (proxy.windows(2))
        .filter(|pair| HYDRA_OPTIONS.contains(&pair[0].as_str()))
        .map(|pair| pair[1].clone())
        .collect();
    identity.extend(variables("I_MPI_HYDRA_UUID"));
    HYDRA.job_known_by(&identity, variables)
}

fn slurm_job(variables: Variables) -> Option<Job> {
    let number = |name| variables(name)?.parse::<u32>().ok();
    let step = number("SLURM_STEP_ID").filter(|&step| step < SLURM_SPECIAL_STEPS)?;
    Some(Job { tag: format!("{}.{step}", number("SLURM_JOB_ID")?), ..SLURM.job(variables)? })
}

/// This process's parent, its parent, and so on.
pub fn ancestors() -> impl Iterator<Item = u32> {
    iter::successors(Some(parent_id()), |pid| {
        let status = fs::read(format!("/proc/{pid}/status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
    })
}

fn words_of(pid: u32) -> Vec<String> {
    let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&line).split('\0').map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detect(variables: &str, parent: &str) -> Option<Job> {
        let lookup = |name: &str| {
            let mut pairs = variables.split_whitespace().filter_map(|pair| pair.split_once('='));
            pairs.find(|pair| pair.0 == name).map(|pair| pair.1.to_owned())
        };
        Job::detect(&lookup, iter::once(parent.split(' ').map(String::from).collect()))
    }

    const BATCH: &str = "SLURM_JOB_ID=77 SLURM_PROCID=0 SLURM_NTASKS=8";

    #[test]
    fn batch_scripts_and_interactive_shells_are_no_ranks() {
        assert_eq!(detect(BATCH, "slurm_script"), None);
        assert_eq!(detect(&format!("{BATCH} SLURM_STEP_ID=4294967290"), "bash"), None);
        assert_eq!(detect(&format!("{BATCH} SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=1"), "sh"), None);
    }

    #[test]
    fn steps_and_restarts_of_a_slurm_job_differ() {
        let job = |more: &str| detect(&format!("{BATCH} {more}"), "slurmstepd").unwrap();
        assert_eq!(job("SLURM_STEP_ID=3").tag, "77.3");
        assert_ne!(job("SLURM_STEP_ID=3").key, job("SLURM_STEP_ID=4").key);
        assert_ne!(job("SLURM_STEP_ID=3").key, job("SLURM_STEP_ID=3 SLURM_RESTART_COUNT=1").key);
    }

    #[test]
    fn hydra_is_known_by_its_proxy_even_under_slurm() {
        let job = |rank: u32, port: u32, proxy: u32| {
            let variables =
                format!("{BATCH} SLURM_STEP_ID=0 PMI_RANK={rank} PMI_SIZE=4 MPI_LOCALRANKID=0");
            let parent =
                format!("/bin/hydra_pmi_proxy --control-port a:{port} --pgid 0 --proxy-id {proxy}");
            detect(&variables, &parent).unwrap()
        };
        assert_eq!((job(3, 4000, 1).rank, job(3, 4000, 1).size), (3, Some(4)));
        assert_eq!(job(0, 4000, 0).key, job(3, 4000, 1).key);
        assert_ne!(job(0, 4000, 0).key, job(0, 4001, 0).key);
    }
}
