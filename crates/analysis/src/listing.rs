//! Single messages, task dependences and waits, thread by thread, for exports and the viewer.
//!
//! They are noted by the stages that find them, so they agree with every total in a report.

use weft_read::Trace;

use crate::model::lister::{Lists, thread_of};
pub use crate::model::lists::{Call, Dependence, Message, Stretch, Thread, Wait, Wanted};
use crate::model::scope::Interval;
use crate::pipeline::{self, Goal};
pub use crate::samples::listed::{KeepSamples, Sample, Stack, Stacks};
use crate::spool::{Merge, Spool};
use crate::survey::Survey;
use crate::workers::Collective;
use crate::{Cache, Error, Limits, Options, Report};

/// Enough for the store to use large blocks. Nearly all of a long run goes to disk.
const MEMORY_PER_THREAD: usize = 256 << 10;

/// The lists soon fill any budget, and the viewer needs room for its index too.
const MEMORY_BESIDE_INDEX: usize = 256 << 20;

/// Each worker has the lists of its `own_processes`.
pub struct Listing {
    lists: Lists,
    /// When the critical path is on each thread.
    path: Vec<(Thread, Spool<Interval>)>,
}

impl Listing {
    /// Only the waits are held to `limits`.
    pub fn new(trace: &Trace, limits: Limits, wanted: Wanted) -> Result<Self, Error> {
        let threads: usize = trace.processes.iter().map(|process| process.threads().len()).sum();
        let options = Options {
            limits,
            memory_bytes: threads.max(4) * MEMORY_PER_THREAD,
            ..Options::default()
        };
        let goal = if wanted.waits { Goal::Waits } else { Goal::Survey };
        Self::from_survey(pipeline::run(trace, &options, Some(wanted), goal)?.analysis.survey)
    }

    /// The lists of a whole trace that one worker opened, its report, and the stacks of the samples
    /// that it hands to `keep`.
    pub fn with_report(
        trace: &Trace,
        cache: &Cache,
        wanted: Wanted,
        keep: KeepSamples,
    ) -> Result<(Self, Report, Stacks), Error> {
        let options = Options {
            limits: Limits::default().within(trace)?,
            cache: cache.clone(),
            memory_bytes: MEMORY_BESIDE_INDEX,
        };
        let found = pipeline::run(trace, &options, Some(wanted), Goal::Report)?;
        let (analysis, (report, blame)) = (found.analysis, found.report.ok_or(Error::Abandoned)?);
        let context = &analysis.survey.context;
        let threads = (0..context.threads.len()).map(|id| thread_of(context, id));
        let path = threads.zip(blame.stretches).collect();
        let stacks = crate::samples::listed::list(&analysis.survey, keep);
        Ok((Self { path, ..Self::from_survey(analysis.survey)? }, report, stacks))
    }

    fn from_survey(survey: Survey) -> Result<Self, Error> {
        let context = &survey.context;
        let mut lists = std::mem::take(&mut *context.lists.lock().expect("no stage panicked"));
        let all = Collective::new(context.trace, &context.store);
        lists.sent.route(context, &all);
        lists.received.route(context, &all);
        context.store.check()?;
        Ok(Self { lists, path: Vec::new() })
    }

    /// For a trace in which there is nothing to list.
    pub fn empty() -> Self {
        Self { lists: Lists::default(), path: Vec::new() }
    }

    /// The messages that some threads sent, in the order in which they began to.
    pub fn sent(&self, threads: impl IntoIterator<Item = Thread>) -> impl Iterator<Item = Message> {
        self.lists.sent.read(threads)
    }

    /// The messages that a thread received, in the order in which it completed them.
    pub fn received(&self, thread: Thread) -> impl Iterator<Item = Message> {
        self.lists.received.read([thread])
    }

    /// The ends of some threads' tasks that others depended on, and their launches.
    pub fn releases(
        &self,
        threads: impl IntoIterator<Item = Thread>,
    ) -> impl Iterator<Item = Dependence> {
        self.lists.releases.read(threads)
    }

    /// The starts of a thread's tasks that depended on others, or of a queue's operations.
    pub fn starts(&self, thread: Thread) -> impl Iterator<Item = Dependence> {
        self.lists.starts.read([thread])
    }

    /// How many messages and dependences leave a thread, and how many arrive there.
    pub fn arrows(&self, thread: Thread) -> [usize; 2] {
        let Lists { sent, received, releases, starts, .. } = &self.lists;
        [sent.count(thread) + releases.count(thread), received.count(thread) + starts.count(thread)]
    }

    /// In order of time. It is empty without a report.
    pub fn critical_path(&self) -> impl Iterator<Item = Stretch> {
        Merge::new(self.path.iter().map(|own| &own.1))
            .map(|(at, Interval { start, end })| Stretch { thread: self.path[at].0, start, end })
    }

    pub fn waits(&self, thread: Thread) -> impl Iterator<Item = Wait> {
        self.lists.waits.read([thread])
    }
}
