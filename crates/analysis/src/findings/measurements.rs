//! What findings need besides the report. `trials` measures it.

use std::collections::BTreeMap;

use weft_format::Role;
use weft_read::ThreadCores;

use crate::model::times::Times;
use crate::names::Label;
use crate::status::Status;
use crate::{Finding, Pattern};

pub(crate) struct Measurements<'a> {
    /// Each with the gain of its replay, however small.
    pub replayed: Vec<Finding>,
    pub ideal_network_gain_s: f64,
    /// The work that caused the most waiting in MPI.
    pub most_awaited: Option<Awaited>,
    /// MPI's, the costliest first.
    pub site_costs: Vec<SiteCost>,
    pub off_cpu: Option<OffCpu>,
    /// The function that has most of the time before the first loop.
    pub in_start_up: Option<Label>,
    /// The call that has, if one does.
    pub start_up_call: Option<Label>,
    /// Of each program that has one: in the window, and before and after it.
    pub hot_paths: Vec<HotPath>,
    /// Whether a process ended without a word, and not of a fault.
    pub was_killed: bool,
    /// By host.
    pub nodes: BTreeMap<&'a str, Node>,
    /// `None` if all processes exited.
    pub status: Option<Status>,
    /// The share of the window that any thread spent in an MPI call that never returned.
    pub unfinished_share: f64,
    pub doubt_on_pauses: Option<String>,
    /// Whether some ranks were left out of the recording.
    pub has_chosen_ranks: bool,
}

/// Work off the processor that lies in no recorded call.
pub(crate) struct OffCpu {
    /// Where most of it is.
    pub label: Label,
    /// As `Report::by_rank`.
    pub by_rank: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    /// The window, or all of a job without MPI.
    Main,
    StartUp,
    ShutDown,
    /// A program beside those that the report is about.
    Step,
}

/// A part of the job, and where its time stays together.
pub(crate) struct HotPath {
    pub part: Part,
    pub program: String,
    /// The part's length, and its threads' time shared out over that.
    pub times: Times,
    pub spot: Option<Branch>,
    /// The innermost function of the executable's that leads to it.
    pub caller: Option<Label>,
    /// Where much of its time goes in turn.
    pub within: Option<Branch>,
}

pub(crate) struct Branch {
    pub label: Label,
    /// On the scale of `HotPath::times`.
    pub times: Times,
    /// Whether most of it is the interpreter running this very function.
    pub is_script: bool,
}

pub(crate) struct Awaited {
    pub label: Label,
    /// How and where most of that waiting shows.
    pub pattern: Pattern,
    pub call: String,
}

/// One call site's time less its waiting, summed over the threads.
pub(crate) struct SiteCost {
    pub label: Label,
    pub role: Role,
    pub seconds: f64,
    pub calls: f64,
    pub bytes: f64,
}

/// The threads of one node in the middle of the run, each with its rank.
pub(crate) type Node = Vec<(u32, ThreadCores)>;
