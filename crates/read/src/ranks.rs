//! Gives every process a rank that is unique in the trace.
//!
//! The first `MPI_COMM_WORLD` keeps its numbers. Later ones (spawned, or launched by the same
//! script) follow it in the order in which they began, and processes without MPI come last.

use rustc_hash::FxHashMap;

use crate::World;
use crate::files::ProcessFiles;

#[derive(Clone, Copy)]
pub(crate) struct Placement {
    pub rank: u32,
    pub world: Option<usize>,
}

/// A program that does not know its launcher makes each process a job of its own.
pub(crate) fn doubt_on_launcher(processes: &[ProcessFiles]) -> Option<String> {
    let ranks =
        || processes.iter().filter_map(|files| Some((files.rank.as_ref()?, &files.process)));
    let were_several = ranks().any(|(_, process)| process.launch_rank > Some(0));
    (were_several && ranks().all(|(rank, _)| rank.size == 1)).then(|| {
        "The launcher started several ranks, but each had an MPI_COMM_WORLD of its own. Unless \
         that is meant, use the launcher of the MPI that the program was built with."
            .into()
    })
}

/// `processes` must be in the order in which they started.
pub(crate) fn assign(processes: &[ProcessFiles]) -> (Vec<Placement>, Vec<World>) {
    let mut worlds: Vec<World> = Vec::new();
    let mut next_rank = 0u32;
    // Where the launcher does not tell jobs apart, the n-th holder of a rank is in the n-th job.
    let mut holders: FxHashMap<_, usize> = FxHashMap::default();
    let mut known: FxHashMap<_, usize> = FxHashMap::default();
    let mut placements = Vec::with_capacity(processes.len());
    for files in processes {
        placements.push(files.rank.as_ref().map(|rank| {
            let nth = holders.entry((rank.job, rank.size, rank.rank)).or_default();
            *nth += 1;
            let world = *known.entry((rank.job, rank.size, *nth)).or_insert_with(|| {
                worlds.push(World { first_rank: next_rank, size: rank.size, traced: 0 });
                next_rank = next_rank.saturating_add(rank.size);
                worlds.len() - 1
            });
            worlds[world].traced += 1;
            let rank = worlds[world].first_rank.saturating_add(rank.rank);
            Placement { rank, world: Some(world) }
        }));
    }

    let mut others: Vec<usize> =
        (0..processes.len()).filter(|&i| placements[i].is_none()).collect();
    others.sort_by_key(|&i| processes[i].process.launch_rank.unwrap_or(u32::MAX));
    for i in others {
        placements[i] = Some(Placement { rank: next_rank, world: None });
        next_rank = next_rank.saturating_add(1);
    }
    (placements.into_iter().flatten().collect(), worlds)
}
