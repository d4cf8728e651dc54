//! Work that was handed out while the program ran, to whoever was free: a loop's dynamic chunks, a
//! team's tasks, and a master's jobs. A replay hands it out anew.

pub(super) mod deal;
mod masters;
pub(super) mod shares;
mod teams;

use std::ops::Range;

use crate::Analysis;
use crate::model::place::Slice;
use crate::parallel::in_parallel;
use crate::spool::Reader;

/// If its members lose more of their time to each other, the work is not free to move.
const MAX_STALLED: f64 = 0.1;
const MAX_MEMBERS: usize = 1 << 21;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Thread,
    /// A rank that takes jobs. The call after its slices hands in its last result.
    Worker,
    Master,
}

#[derive(Clone)]
pub(super) struct Member {
    pub thread: usize,
    pub part: Part,
    /// Those in which it worked on what it was handed, and their time.
    pub slices: Range<usize>,
    pub time: Range<u64>,
}

/// What one process or master gives.
#[derive(Default)]
struct Found {
    pools: Vec<Vec<Member>>,
    /// The length of those that are too entangled.
    refused_ns: u64,
}

#[derive(Default)]
pub(crate) struct HandOuts {
    pub(super) pools: Vec<Vec<Member>>,
    /// By thread, in order: a pool, and its place in that.
    pub(super) of_thread: Vec<Vec<(usize, usize)>>,
    /// The most time for which one process handed out work that a replay must leave where it was.
    pub refused_ns: u64,
}

impl HandOuts {
    pub fn is_empty(&self) -> bool {
        self.pools.is_empty()
    }

    pub fn find(analysis: &Analysis) -> Self {
        let context = &analysis.survey.context;
        let members = 0..context.members().len();
        let of_teams = in_parallel(members.clone(), |process| teams::find(analysis, process));
        let of_masters = members.map(|process| masters::find(analysis, process));
        let mut all =
            Self { of_thread: vec![Vec::new(); context.threads.len()], ..Self::default() };
        let (mut reached, mut count) = (vec![0; context.threads.len()], 0);
        for Found { pools, mut refused_ns } in of_teams.into_iter().chain(of_masters) {
            for pool in pools {
                // A thread is in one at a time, so a job's own teams come before its master.
                let is_free = pool.iter().all(|own| reached[own.thread] <= own.slices.start);
                if !is_free || count > MAX_MEMBERS {
                    refused_ns += length(analysis, &pool);
                    continue;
                }
                for (at, member) in pool.iter().enumerate() {
                    all.of_thread[member.thread].push((all.pools.len(), at));
                    reached[member.thread] = member.slices.end + 1;
                }
                count += pool.len();
                all.pools.push(pool);
            }
            all.refused_ns = all.refused_ns.max(refused_ns);
        }
        all
    }
}

/// Within the window.
fn length(analysis: &Analysis, pool: &[Member]) -> u64 {
    let (starts, ends) =
        (pool.iter().map(|own| own.time.start), pool.iter().map(|own| own.time.end));
    let window = &analysis.survey.window;
    ends.max()
        .unwrap_or(0)
        .min(window.end)
        .saturating_sub(starts.min().unwrap_or(0).max(window.start))
}

impl Found {
    fn add(&mut self, analysis: &Analysis, pool: Vec<Member>, stalled_ns: u64) {
        let (survey, takers) =
            (&analysis.survey, pool.iter().filter(|own| own.part != Part::Master));
        let process = |own: &Member| survey.context.threads[own.thread].process;
        // An ending looks at every thread of its process.
        let are_inside = |members: &[Member]| {
            let end = survey.ending(process(&members[0]));
            let end = end.map_or(0, |end| end.1).min(survey.window.end);
            members.iter().all(|own| survey.window.start <= own.time.start && own.time.end <= end)
        };
        let is_inside = pool.chunk_by(|a, b| process(a) == process(b)).all(are_inside);
        let all_ns: u64 = takers.map(|own| own.time.end - own.time.start).sum();
        if stalled_ns as f64 > MAX_STALLED * all_ns as f64 || !is_inside {
            self.refused_ns += length(analysis, &pool);
        } else {
            self.pools.push(pool);
        }
    }
}

/// When a slice begins.
fn begin(slices: &mut Reader<Slice>, step: usize) -> u64 {
    step.checked_sub(1).map_or(0, |before| slices.get(before).end)
}
