//! OpenMP teams: their forks, barriers and joins.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::actions::{Action, Op};
use crate::model::cells::Cells;
use crate::model::edges::{DependencyKind, Gates, Links, Meeting, Step, latest};
use crate::model::patterns::Pattern;

/// The sums over all teams of one parallel construct.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TeamTotals {
    pub calls: u64,
    pub most_threads: u32,
    pub ns: u64,
    /// Summed over the members.
    pub work_ns: u64,
    pub barrier_ns: u64,
    /// The part of that which is neither in the fork nor in the join.
    pub inner_barrier_ns: u64,
    /// The busiest member's work beyond the mean.
    pub imbalance_ns: u64,
    /// From the fork to the start of the last member, and from the end of all work to the join.
    pub fork_ns: u64,
    pub join_ns: u64,
}

#[derive(Default)]
struct Team {
    /// The time of its first operation.
    since: Option<u64>,
    fork: Option<Op>,
    joined: Option<u64>,
    size: u32,
    /// The thread of each running member, and its busy time when it began.
    running: BTreeMap<u32, u64>,
    ended: u32,
    last_start: u64,
    worked_until: u64,
    work_ns: u64,
    most_work_ns: u64,
    barrier_ns: u64,
    /// The part of that before the last member began.
    early_barrier_ns: u64,
    /// Those that not all have left, by number.
    barriers: BTreeMap<u32, Vec<Step>>,
}

pub(super) struct Teams<'a> {
    cells: &'a Cells,
    open: BTreeMap<u64, Team>,
    totals: BTreeMap<u32, TeamTotals>,
}

impl<'a> Teams<'a> {
    pub fn new(cells: &'a Cells) -> Self {
        Self { cells, open: BTreeMap::new(), totals: BTreeMap::new() }
    }

    pub fn take(&mut self, id: u64, op: &Op, links: &mut Links) {
        let team = self.open.entry(id).or_default();
        self.cells.note_span(*team.since.get_or_insert(op.time), op.time.max(op.step.leave));
        match op.action {
            Action::Fork { .. } => team.fork = Some(*op),
            Action::Member { size, busy, .. } => {
                (team.size, team.last_start) = (size, op.time);
                team.running.insert(op.step.thread, busy);
                if let Some(fork) = team.fork.filter(|_| op.step.leave == op.time) {
                    links.depend(op.step, fork.step, DependencyKind::local(Pattern::OmpIdle, true));
                }
            }
            Action::Barrier { number, earlier, .. } => {
                team.barrier_ns += earlier;
                let arrivals = team.barriers.entry(number).or_default();
                arrivals.push(op.step);
                if arrivals.len() >= team.size as usize {
                    let arrivals = team.barriers.remove(&number).unwrap_or_default();
                    team.meet(&arrivals, links);
                }
            }
            Action::MemberEnd { busy, worked_until, .. } => {
                let work =
                    busy.saturating_sub(team.running.remove(&op.step.thread).unwrap_or(busy));
                team.work_ns += work;
                team.most_work_ns = team.most_work_ns.max(work);
                team.worked_until = team.worked_until.max(worked_until);
                team.ended += 1;
            }
            _ => team.joined = Some(op.time),
        }
        if team.joined.is_some()
            && team.ended >= team.size
            && let Some(team) = self.open.remove(&id)
        {
            self.close(team, links);
        }
    }

    fn close(&mut self, mut team: Team, links: &mut Links) {
        for arrivals in std::mem::take(&mut team.barriers).into_values() {
            team.meet(&arrivals, links);
        }
        let (Some(fork), Some(joined)) = (team.fork.filter(|op| op.counts), team.joined) else {
            return;
        };
        let totals = self.totals.entry(fork.region).or_default();
        totals.calls += 1;
        totals.most_threads = totals.most_threads.max(team.size);
        totals.ns += joined.saturating_sub(fork.time);
        totals.work_ns += team.work_ns;
        totals.barrier_ns += team.barrier_ns;
        if team.ended > 0 {
            totals.imbalance_ns += team.most_work_ns - team.work_ns / u64::from(team.ended);
            let started = team.last_start.min(joined);
            let inner_ns = team.worked_until.min(joined).saturating_sub(started);
            totals.fork_ns += started.saturating_sub(fork.time);
            totals.join_ns += joined - started - inner_ns;
            totals.inner_barrier_ns += (team.barrier_ns - team.early_barrier_ns)
                .min(inner_ns.saturating_mul(team.size.into()));
        }
    }

    pub fn finish(mut self, links: &mut Links) -> BTreeMap<u32, TeamTotals> {
        for team in std::mem::take(&mut self.open).into_values() {
            self.cells.note_span(team.since.unwrap_or(0), u64::MAX);
            self.close(team, links);
        }
        self.totals
    }
}

impl Team {
    fn meet(&mut self, arrivals: &[Step], links: &mut Links) {
        let last = latest(arrivals.iter().copied()).map_or(0, |step| step.enter);
        let waited_until = |time: u64| {
            arrivals.iter().map(|step| time.min(step.leave).saturating_sub(step.enter)).sum::<u64>()
        };
        self.barrier_ns += waited_until(last);
        self.early_barrier_ns += waited_until(last.min(self.last_start));
        let kind = DependencyKind::local(Pattern::OmpBarrier, false);
        links.join(arrivals, arrivals, kind, Meeting::Team);
    }
}
