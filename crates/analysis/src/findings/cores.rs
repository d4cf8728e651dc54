//! Threads that take turns on too few cores.

use std::collections::{BTreeMap, BTreeSet};

use weft_read::ThreadCores;

use super::{Finding, FindingKind, Measurements, Node};
use crate::Report;
use crate::words::{self, capital, plural};

/// More threads than the cores that they are confined to.
struct Crowd {
    cores: Vec<u32>,
    /// The rank of each thread.
    threads: Vec<u32>,
}

/// Threads that may run on too few cores; or, if they are known to have `waited` for a core,
/// threads that did run on too few.
pub(super) fn shared_cores(
    measured: &Measurements,
    has_ranks: bool,
    waited: bool,
) -> Option<Finding> {
    let worst = |cores: fn(&ThreadCores) -> &[u32]| {
        let crowds = measured.nodes.iter().flat_map(|(&host, node)| {
            crowds(node, cores).into_iter().map(move |crowd| (host, node, crowd))
        });
        crowds.min_by(|(.., a), (.., b)| {
            (a.cores.len() * b.threads.len()).cmp(&(b.cores.len() * a.threads.len()))
        })
    };
    let confined = worst(|cores| &cores.allowed);
    let is_confined = confined.is_some();
    let (host, node, crowd) = confined.or_else(|| worst(|cores| &cores.used).filter(|_| waited))?;

    let (threads, mut ranks) = (crowd.threads.len(), crowd.threads);
    ranks.sort_unstable();
    ranks.dedup();
    let (who, cores) = (
        words::ranks_or_processes(has_ranks, ranks.iter().copied()),
        plural(crowd.cores.len() as u64, "core"),
    );
    let all_cores = BTreeSet::from_iter(node.iter().flat_map(|(_, cores)| &cores.allowed)).len();
    let are_ranks = ranks.len() == threads
        && node.iter().filter(|(rank, _)| ranks.binary_search(rank).is_ok()).count() == threads;
    let lead = match are_ranks {
        true => format!("{} share {cores}", capital(&who)),
        false if all_cores >= node.len() => format!("{threads} threads of {who} share {cores}"),
        false => {
            format!("There are more threads than cores: {threads} threads of {who} share {cores}")
        }
    };
    let advice = if !is_confined {
        "They may use other cores, but the kernel did not move them. Bind each to its own \
         (OMP_PROC_BIND=true, mpirun --bind-to core)."
    } else if are_ranks && !has_ranks {
        "Run fewer of them at once, or give the job more cores."
    } else if are_ranks {
        "Run fewer ranks on each node, or bind each to its own core."
    } else if all_cores >= node.len() {
        "There are enough cores, but the binding puts these threads together: check OMP_PLACES, \
         OMP_PROC_BIND and the launcher's options."
    } else if !has_ranks {
        "Lower OMP_NUM_THREADS, or allow more cores: check OMP_PLACES, taskset and srun -c."
    } else {
        "Lower OMP_NUM_THREADS, or give each rank more cores (mpirun --map-by slot:PE=N, srun -c N)."
    };
    let text = format!(
        "{lead} on {host}. They take turns, which stretches both work and waits in this report."
    );
    Some(Finding::new(FindingKind::SharedCores, text, advice).on(ranks))
}

/// OpenMP's threads spin as they wait, and so keep the cores from those that they wait for.
pub(super) fn with_openmp_advice(
    mut shared: Finding,
    others: &mut [Finding],
    report: &Report,
) -> Finding {
    let is_passive = |name: &str, value: &str| {
        name == "OMP_WAIT_POLICY" && value.eq_ignore_ascii_case("passive")
    };
    if report.threads > report.ranks
        && !report.parallel_regions.is_empty()
        && !report.settings.iter().any(|row| is_passive(&row.name, &row.value))
    {
        shared.advice += " While cores are shared, set OMP_WAIT_POLICY=passive.";
    }
    for forks in others.iter_mut().filter(|own| own.kind == FindingKind::ForkJoin) {
        forks.advice = "A fork or a join waits for each thread to get a core. Measure it again on \
                        free cores."
            .into();
    }
    shared
}

/// Tries each thread's set of cores, and all of them together.
fn crowds(node: &Node, cores: fn(&ThreadCores) -> &[u32]) -> Vec<Crowd> {
    let mut sets: BTreeMap<&[u32], Vec<u32>> = BTreeMap::new();
    for (rank, own) in node.iter().filter(|(_, own)| !cores(own).is_empty()) {
        sets.entry(cores(own)).or_default().push(*rank);
    }
    let all = Vec::from_iter(BTreeSet::from_iter(sets.keys().flat_map(|set| set.iter().copied())));
    let crowd = |cores: &[u32]| {
        let is_within = |set: &[u32]| set.iter().all(|cpu| cores.binary_search(cpu).is_ok());
        let threads = sets.iter().filter(|(set, _)| is_within(set)).flat_map(|(_, ranks)| ranks);
        Crowd { cores: cores.into(), threads: threads.copied().collect() }
    };
    let candidates = [&all[..]].into_iter().chain(sets.keys().copied()).map(crowd);
    candidates.filter(|crowd| crowd.threads.len() > crowd.cores.len()).collect()
}
