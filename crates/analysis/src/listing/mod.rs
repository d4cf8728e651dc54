//! Single messages, task dependences and waits, thread by thread, for exports and the viewer.
//!
//! They are noted by the stages that find them, so they agree with every total in a report.

mod lister;

use macro_rules_attribute::macro_rules_derive;
use serde::{Deserialize, Serialize};
use weft_format::{CommId, RegionId};
use weft_read::Trace;

pub(crate) use self::lister::{Lister, Lists};
use crate::place::NOWHERE;
use crate::store::derive_lanes;
use crate::survey::Survey;
use crate::{Analysis, Error, Limits, Options, Pattern, Report, blame};

/// Enough for the store to use large blocks. Nearly all of a long run goes to disk.
const MEMORY_PER_THREAD: usize = 256 << 10;

/// The lists to make.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wanted {
    pub sent: bool,
    pub received: bool,
    pub dependences: bool,
    pub waits: bool,
}

/// A rank of the trace, and the number of one of its threads.
#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Thread {
    pub rank: u32,
    pub number: u32,
}

/// A call, with the polling that led up to it.
#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub thread: Thread,
    pub enter: u64,
    pub leave: u64,
}

#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy, Debug)]
pub struct Message {
    /// Differs between all messages and dependences.
    pub id: u64,
    pub to: u32,
    comm: u32,
    pub tag: i32,
    pub bytes: u64,
    /// The call that started the send.
    pub send: Call,
    /// The call that completed the receive, if one was seen.
    pub receive: Option<Call>,
}

/// When a task ended, and when one that depended on it began.
#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy, Debug)]
pub struct Dependence {
    pub id: u64,
    pub ended: u64,
    pub began: u64,
}

#[macro_rules_derive(derive_lanes)]
#[derive(Clone, Copy, Debug)]
pub struct Wait {
    pub start: u64,
    pub duration: u64,
    pub pattern: Pattern,
    region: u32,
    /// The thread that it waited for, if that is known.
    pub awaited: Option<Thread>,
}

/// A time for which the critical path stays on one thread.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    pub thread: Thread,
    pub start: u64,
    pub end: u64,
}

impl Message {
    pub fn comm(&self) -> CommId {
        CommId(self.comm)
    }
}

impl Wait {
    /// `None` for an idle worker.
    pub fn region(&self) -> Option<RegionId> {
        (self.region != NOWHERE).then_some(RegionId(self.region))
    }
}

/// Each worker has the lists of its `own_processes`.
pub struct Listing {
    lists: Lists,
    /// Whether the recording of any thread has a gap.
    pub has_gaps: bool,
}

impl Listing {
    /// Only the waits are held to `limits`.
    pub fn new(trace: &Trace, limits: Limits, wanted: Wanted) -> Result<Self, Error> {
        let threads: usize = trace.processes.iter().map(|process| process.threads().len()).sum();
        let options = Options { limits, memory_bytes: threads.max(4) * MEMORY_PER_THREAD };
        let (survey, links) = Survey::listing(trace, &options, Some(wanted))?;
        if wanted.waits {
            survey.resolve(links)?;
        }
        Self::from_survey(survey)
    }

    /// The lists of a whole trace that one worker opened, its report, and its critical path in order of time.
    pub fn with_report(
        trace: &Trace,
        wanted: Wanted,
    ) -> Result<(Self, Report, Vec<Stretch>), Error> {
        let analysis = Analysis::listing(trace, &Options::default(), Some(wanted))?;
        let blame = blame::assign(&analysis.survey, &analysis.resolved)?;
        let report = analysis.report_on(&blame)?.ok_or(Error::Abandoned)?;
        let context = &analysis.survey.context;
        let mut path = Vec::new();
        for (id, stretches) in blame.stretches.iter().enumerate() {
            let number = context.threads[id].number as u32;
            let thread = Thread { rank: context.process_of(id).rank, number };
            path.extend(stretches.iter().map(|s| Stretch { thread, start: s.start, end: s.end }));
        }
        path.sort_by_cached_key(|stretch| stretch.start);
        Ok((Self::from_survey(analysis.survey)?, report, path))
    }

    fn from_survey(survey: Survey) -> Result<Self, Error> {
        let context = &survey.context;
        let mut lists = std::mem::take(&mut *context.lists.lock().expect("no stage panicked"));
        lists.sent.route(context);
        lists.received.route(context);
        context.store.check()?;
        let has_gaps =
            context.decide(|| Ok(survey.scans.iter().any(|scan| scan.notes.gaps > 0)))?;
        Ok(Self { lists, has_gaps })
    }

    /// For a trace in which there is nothing to list.
    pub fn empty() -> Self {
        Self { lists: Lists::default(), has_gaps: false }
    }

    /// The messages that some threads sent, in the order in which they began to.
    pub fn sent(&self, threads: impl IntoIterator<Item = Thread>) -> impl Iterator<Item = Message> {
        self.lists.sent.read(threads)
    }

    /// The messages that a thread received, in the order in which it completed them.
    pub fn received(&self, thread: Thread) -> impl Iterator<Item = Message> {
        self.lists.received.read([thread])
    }

    /// The ends of a thread's tasks that others depended on.
    pub fn releases(&self, thread: Thread) -> impl Iterator<Item = Dependence> {
        self.lists.releases.read([thread])
    }

    /// The starts of a thread's tasks that depended on others.
    pub fn starts(&self, thread: Thread) -> impl Iterator<Item = Dependence> {
        self.lists.starts.read([thread])
    }

    pub fn waits(&self, thread: Thread) -> impl Iterator<Item = Wait> {
        self.lists.waits.read([thread])
    }
}
