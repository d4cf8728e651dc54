//! Where each rank is, or was when its events ended, and who waits for whom.

mod explain;
mod graph;
mod needs;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use weft_format::{RegionId, RegionKind, Role};
use weft_read::{Process, ProcessState};

use self::graph::Node;
use self::needs::{Need, Needs};
use crate::model::context::Duty;
use crate::model::place::{Class, NOWHERE, Place};
use crate::names::{Name, Names};
use crate::survey::Survey;
use crate::words::seconds;

/// A call that may return without its partner counts as blocked only after this long. A killed job
/// is known to have ended only when its launcher has, so there it takes longer.
fn patience_s(is_running: bool) -> f64 {
    if is_running { 1.0 } else { 2.0 }
}

/// The most ranks that one row lists as waited for.
const LISTED: usize = 64;

#[derive(Clone, Debug, Serialize)]
pub struct Status {
    pub schema: u32,
    pub state: RunState,
    /// From the start of the trace to now, or to its end.
    pub elapsed_s: f64,
    /// Whether any process had a rank in MPI.
    pub has_ranks: bool,
    pub ranks: Vec<RankStatus>,
    /// The ranks on any cycle of waits that cannot end.
    pub deadlock: Vec<u32>,
    /// All that can never go on: those, the ranks behind them, and those that wait for a rank that
    /// has exited.
    pub stuck: Vec<u32>,
    pub abort: Option<Abort>,
    /// The signal, if the job died of a fault.
    pub crash: Option<&'static str>,
    /// What it comes to, in sentences.
    pub diagnosis: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    Running,
    CutShort,
    Finished,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// In a call that needs another rank or thread.
    Waiting,
    /// In a call that is not known to need any. It may need a device.
    InCall,
    Working,
    /// At a barrier, between parallel regions, or waiting for a condition.
    Idle,
    /// Recording is paused.
    Unknown,
    Exited,
}

#[derive(Clone, Debug, Serialize)]
pub struct RankStatus {
    pub rank: u32,
    pub host: String,
    pub pid: u32,
    /// Of its first thread that is waiting, or else of its first that is not idle.
    #[serde(flatten)]
    pub position: Position,
    /// Only if it has several that have not ended.
    pub threads: Vec<Position>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Position {
    pub thread: usize,
    pub state: Activity,
    /// The call that it is in, or the last one if it is working.
    pub call: Option<Name>,
    pub site: Option<Name>,
    /// The sleep or the call on a file that a working thread is in, with its site.
    pub blocked_in: Option<String>,
    /// The innermost of the program's own regions.
    pub region: Option<Name>,
    /// For how long it has been in that call, or out of it.
    pub seconds: f64,
    pub polling: bool,
    pub waits_for: Vec<u32>,
    /// In words.
    pub needs: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Abort {
    pub rank: u32,
    pub code: i32,
    pub site: Option<Name>,
    pub time_s: f64,
}

/// The first call that aborted the job.
pub(crate) fn abort(survey: &Survey, names: &Names) -> Option<Abort> {
    let aborts =
        survey.scans.iter().enumerate().filter_map(|(t, scan)| Some((scan.notes.abort?, t)));
    let ((time, region, code), thread) = aborts.min()?;
    let site = if region == NOWHERE { None } else { names.region(region).1 };
    Some(Abort { rank: survey.context.process_of(thread).rank, code, site, time_s: seconds(time) })
}

pub(crate) fn diagnose(survey: &Survey, names: &Names) -> Status {
    let (trace, context) = (survey.context.trace, &survey.context);
    let mut needs = Needs::new(survey, names);
    let first_thread_node = needs.graph.0.len();
    needs.graph.0.resize(first_thread_node + context.threads.len(), Node::default());
    let ranks: Vec<_> = (0..trace.members().len())
        .map(|process| locate_rank(survey, names, &mut needs, process, first_thread_node))
        .collect();

    let is_stuck = needs.graph.stuck();
    let rank_of = |node: usize| match node.checked_sub(first_thread_node) {
        Some(thread) if thread < context.threads.len() => Some(context.process_of(thread).rank),
        _ => None,
    };
    let mut cycles: Vec<BTreeSet<u32>> = (needs.graph.cycles(&is_stuck).into_iter())
        .map(|nodes| nodes.into_iter().filter_map(rank_of).collect())
        .collect();
    cycles.sort();
    let stuck = ranks
        .iter()
        .zip(is_stuck)
        .filter(|(row, stuck)| *stuck && row.position.state != Activity::Exited);
    let deadlock: BTreeSet<_> = cycles.iter().flatten().copied().collect();
    let stuck: BTreeSet<_> =
        stuck.map(|(row, _)| row.rank).chain(deadlock.iter().copied()).collect();
    let is_running = trace.is_running();
    let mut status = Status {
        schema: crate::SCHEMA,
        has_ranks: !trace.worlds.is_empty(),
        state: match (is_running, trace.processes.iter().any(Process::was_cut_short)) {
            (true, _) => RunState::Running,
            (_, true) => RunState::CutShort,
            _ => RunState::Finished,
        },
        elapsed_s: seconds(trace.end),
        ranks,
        deadlock: deadlock.into_iter().collect(),
        stuck: stuck.into_iter().collect(),
        abort: abort(survey, names),
        crash: weft_read::RunInfo::load(&trace.path).and_then(|run| run.fault()),
        diagnosis: Vec::new(),
        warnings: trace.warnings(),
    };
    let has_all_ranks = trace.worlds.iter().all(|world| world.traced == world.size);
    status.diagnosis = explain::explain(&status, &cycles, has_all_ranks);
    status
}

fn locate_rank(
    survey: &Survey,
    names: &Names,
    needs: &mut Needs,
    process: usize,
    first_thread_node: usize,
) -> RankStatus {
    let (context, own) = (&survey.context, &survey.context.trace.processes[process]);
    let exited = matches!(own.state, ProcessState::Exited(_));
    let alive = |&thread: &usize| {
        let is_alive = !exited && context.stream(thread).end >= own.end;
        context.threads[thread].number == 0
            || is_alive && context.threads[thread].duty != Duty::Queue
    };
    let (mut threads, mut active) = (Vec::new(), Vec::new());
    for thread in context.process_threads[process].threads.clone().filter(alive) {
        let (position, node) = locate_thread(survey, names, needs, thread, first_thread_node);
        needs.graph.0[first_thread_node + thread] = node;
        // Only OpenMP's idle threads surely wait for the others, and a helper ends no rank's wait.
        let is_blocked = survey.scans[thread].notes.last.class == Some(Class::Blocked);
        let is_active = position.state != Activity::Idle || is_blocked;
        let is_helper =
            context.threads[thread].duty == Duty::Helper && position.state != Activity::Waiting;
        active.extend((is_active && !is_helper && !exited).then_some(first_thread_node + thread));
        threads.push(position);
    }
    needs.graph.0[process] = Node { any: exited || !active.is_empty(), needs: active };
    let position = threads.iter().min_by_key(|position| position.state).cloned();
    let position = position.unwrap_or(Position::nowhere(if exited {
        Activity::Exited
    } else {
        Activity::Unknown
    }));
    let threads = if threads.len() > 1 { threads } else { Vec::new() };
    RankStatus { rank: own.rank, host: own.host.to_string(), pid: own.pid, position, threads }
}

impl Status {
    /// "ranks 0-3", or "processes 0-3" without MPI.
    pub fn who(&self, ascending: impl IntoIterator<Item = u32>) -> String {
        crate::words::ranks_or_processes(self.has_ranks, ascending)
    }
}

impl Position {
    fn nowhere(state: Activity) -> Self {
        let (call, site, region, waits_for, needs) = Default::default();
        Self {
            thread: 0,
            state,
            call,
            site,
            blocked_in: None,
            region,
            seconds: 0.0,
            polling: false,
            waits_for,
            needs,
        }
    }

    /// "MPI_Recv (ring.c:21)".
    pub fn describe_call(&self) -> Option<String> {
        Some(crate::names::with_site(self.call.as_ref()?, self.site.as_deref()))
    }
}

fn locate_thread(
    survey: &Survey,
    names: &Names,
    needs: &mut Needs,
    thread: usize,
    first_thread_node: usize,
) -> (Position, Node) {
    let (context, last) = (&survey.context, &survey.scans[thread].notes.last);
    let (process, info) = (context.process_of(thread), &context.threads[thread]);
    if matches!(process.state, ProcessState::Exited(_)) {
        let seconds = seconds(context.trace.end - process.end);
        return (Position { seconds, ..Position::nowhere(Activity::Exited) }, Node::default());
    }
    // Totals do not tell which call came last, nor when.
    let known_from = context.stream(thread).totals_until().unwrap_or(0);
    let after = last.after.filter(|_| last.since > known_from || known_from == 0);
    let call = if last.class == Some(Class::Work) { after } else { last.open.last().copied() };
    let (name, site) = call.map(|region| names.region(region)).unzip();
    let is_own = |&&region: &&u32| context.trace.region(RegionId(region)).kind.is_programs_own();
    let mut position = Position {
        thread: info.number,
        call: name,
        site: site.flatten(),
        region: last.open.iter().rev().find(is_own).map(|&region| names.region(region).0),
        seconds: seconds(process.end.saturating_sub(last.since.max(known_from))),
        polling: last.polling,
        blocked_in: last.own_call.map(|call| names.call(call)),
        ..Position::nowhere(Activity::InCall)
    };
    let mut node = Node::default();
    match (last.class, call.map(|region| context.facts(region).role)) {
        (Some(Class::Work), _) => position.state = Activity::Working,
        (Some(Class::Blocked), Some(role)) => {
            let Some((other, words)) = awaited_thread(survey, thread, role) else {
                if role != Role::LockWait || info.duty == Duty::Helper {
                    position.state = Activity::Idle;
                }
                return (position, node);
            };
            (position.state, position.needs) = (Activity::Waiting, Some(words));
            // The holder may have changed since the wait began.
            let blocked = position.seconds >= patience_s(true);
            node.needs.extend(blocked.then_some(first_thread_node + other));
        }
        (Some(Class::Idle), _)
        | (_, Some(Role::Barrier | Role::ImplicitBarrier | Role::TaskWait)) => {
            (position.state, node.needs) = (Activity::Idle, vec![info.process]);
        }
        (Some(Class::Mpi), Some(role)) => {
            let patience = patience_s(process.state == ProcessState::Running);
            let has_gaps = survey.scans[thread].notes.gaps > 0 || context.is_profile;
            let name = position.call.as_deref().unwrap_or_default();
            let one_is_enough = last.polling && (last.has_mixed_polls || !name.ends_with("all"))
                || name.ends_with("any")
                || name.ends_with("some");
            let all = needs.of_thread(thread, role, one_is_enough);
            node = block(&mut position, all, one_is_enough, patience, has_gaps);
        }
        (Some(Class::Offload), _) => {
            let awaited = survey.linked[info.process].devices.awaited.get(&(thread as u32));
            position.needs =
                awaited.map(|&(work, count)| describe_work(survey, names, work, count));
        }
        (Some(Class::Runtime), _) => {
            let holder =
                last.lock.and_then(|lock| survey.linked[info.process].openmp.holders.get(&lock));
            if let Some(&holder) = holder {
                let number = context.threads[holder as usize].number;
                position.state = Activity::Waiting;
                position.needs = Some(format!("the lock that its thread {number} holds"));
                // A release may not be stamped yet.
                let blocked = position.seconds >= patience_s(true);
                node.needs.extend(blocked.then_some(first_thread_node + holder as usize));
            }
        }
        _ => position.state = Activity::Unknown,
    }
    (position, node)
}

/// The first of so many launches that a call waits for.
fn describe_work(survey: &Survey, names: &Names, work: u32, count: u64) -> String {
    let first = match survey.context.trace.region(RegionId(work)).kind {
        RegionKind::Kernel => names.label(Place::Region(work)).phrase.to_string(),
        RegionKind::Copy => format!("a {}", names.region(work).0),
        _ => format!("the work of {}", names.call(work)),
    };
    match count {
        1 => first,
        _ => format!(
            "{first}, the first of {} launches that were not seen to end",
            crate::words::count(count)
        ),
    }
}

/// The thread that holds the mutex, or that is to be joined, and that in words. Nobody but the thread
/// itself stands for a holder that is gone.
fn awaited_thread(survey: &Survey, thread: usize, role: Role) -> Option<(usize, String)> {
    let (context, last) = (&survey.context, &survey.scans[thread].notes.last);
    let (process, awaited) =
        (context.threads[thread].process, last.blocked_on.filter(|on| !on.may_give_up)?);
    let number = |other: usize| context.threads[other].number;
    if role == Role::Join {
        let other = *survey.linked[process].threads.handles.get(&awaited.object)? as usize;
        return Some((other, format!("its thread {} to end", number(other))));
    }
    // A mutex in shared memory may be held by another process of the node.
    let own = context.process_of(thread);
    let is_holder = |&other: &usize| {
        context.stream(other).tid == awaited.holder && context.process_of(other).node == own.node
    };
    let other = context.process_threads[process]
        .threads
        .clone()
        .rfind(is_holder)
        .or_else(|| (0..context.threads.len()).rfind(is_holder))?;
    let (holder, noun) = (context.process_of(other), crate::words::rank_noun(own.world.is_some()));
    let who = if holder.rank == own.rank {
        format!("its thread {}", number(other))
    } else {
        format!("{noun} {}", holder.rank)
    };
    Some(match number(other) > 0 && context.stream(other).end < holder.end {
        true => (thread, format!("the lock that {who} held as it ended")),
        false => (other, format!("the lock that {who} holds")),
    })
}

/// Fills in what an MPI call waits for, and returns its node.
fn block(
    position: &mut Position,
    all: Vec<Option<Need>>,
    one_is_enough: bool,
    patience_s: f64,
    has_gaps: bool,
) -> Node {
    if one_is_enough && all.iter().any(Option::is_none) {
        return Node::default();
    }
    let mut open: Vec<_> = all.into_iter().flatten().collect();
    let certain = open.iter().any(|need| need.certain);
    open.retain(|need| need.certain || !certain || one_is_enough);
    let Some(first) = open.first() else { return Node::default() };

    let listed: BTreeSet<_> = open.iter().flat_map(|need| need.ranks.iter().take(LISTED)).collect();
    position.waits_for = listed.into_iter().copied().take(LISTED).collect();
    position.state = Activity::Waiting;
    position.needs = Some(match open.len() - 1 {
        0 => first.words.to_string(),
        more => {
            format!("{}, {} {more} more", first.words, if one_is_enough { "or" } else { "and" })
        }
    });
    let proved = open.iter().all(|need| need.certain) && !position.polling && !has_gaps;
    if !proved && position.seconds < patience_s {
        return Node::default();
    }
    Node { any: one_is_enough || !certain, needs: open.iter().map(|need| need.node).collect() }
}
