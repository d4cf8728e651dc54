//! The report, as data. Its serialisation is `weft report --json`, which `docs/json.md` describes.
//! Rows with a rank are summed over that rank's threads.

mod annotations;
mod call_paths;
mod call_tree;
mod clocks;
mod counted;
mod counters;
mod devices;
mod efficiency;
mod files;
mod finding;
mod functions;
mod headline;
mod list;
mod loops;
mod memory;
mod messages;
mod mpi_sites;
mod ovni;
mod place_names;
mod profile;
mod programs;
mod python;
mod ranks;
mod run;
mod shaped;
mod shares;
mod spread;
mod summary;
mod tampi;
mod thread_times;
mod totals;
mod waiting;
mod warnings;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
pub use weft_read::Alignment;

pub use self::counted::Counts;
pub(crate) use self::counted::by_spot as counts_by_spot;
pub use self::counters::CounterRow;
pub(crate) use self::devices::visit_covered;
pub use self::devices::{DeviceFactors, DeviceRow, OperationRow};
pub(crate) use self::efficiency::measure as measure_efficiency;
pub use self::efficiency::{Efficiency, Factors};
pub use self::files::{Access, Interface, short_path};
pub use self::finding::{Finding, FindingKind};
pub use self::list::ShownSection;
use self::list::{Listed, Section, report_with_sections};
pub use self::loops::{Contrast, LoopRow};
pub use self::memory::MemoryRow;
pub(crate) use self::messages::OwnMessages;
pub(crate) use self::ovni::States as OvniStates;
pub use self::place_names::{Around, PlaceName};
pub use self::profile::{ProfileRow, RegionRow};
pub(crate) use self::programs::width as program_width;
pub use self::ranks::{RankRow, ThreadRow};
pub use self::spread::Spread;
pub use self::tampi::TampiRow;
pub(crate) use self::warnings::doubts_on_matching;
use crate::Analysis;
use crate::causes::Blame;
use crate::loops::Loops;
pub use crate::model::times::{TimeClass, Times};
use crate::names::Names;
pub use crate::names::{LAUNCH_DELAY, Name};
use crate::samples::{Sampled, Tallies};
pub use crate::sources::openmp::sections::ParallelRow;
use crate::sources::{self, mpi, openmp, threads};
pub use crate::status::Abort;
use crate::status::abort;
use crate::survey::Survey;
use crate::words::{self, seconds};

report_with_sections! {
    #[derive(Clone, Debug, Default, Serialize, Deserialize)]
    pub struct Report {
        pub schema: u32,
        pub complete: bool,
        /// Whether only totals were recorded. What those cannot show is empty, or NaN.
        pub profile_only: bool,
        /// When it went on in totals. What needs events is about the time before.
        pub totals_from_s: Option<f64>,
        pub warnings: Vec<String>,
        /// Remarks of the recorder that call for no doubt.
        pub notes: Vec<String>,
        /// The file names of executables and libraries that are gone or have changed.
        pub unreadable_modules: Vec<String>,
        pub command: Vec<String>,
        /// Whether any process had a rank in MPI. If not, `ranks` counts processes.
        pub has_ranks: bool,
        pub ranks: usize,
        pub threads: usize,
        /// Without those of MPI jobs that ran before or after it.
        pub threads_in_window: usize,
        pub hosts: usize,
        pub events: u64,
        /// The length of the window, and where it starts.
        pub elapsed_s: f64,
        pub start_s: f64,
        /// If it is limited to a region, the time of the rank that is inside that for longest.
        #[serde(skip)]
        pub inside_s: Option<f64>,
        /// From the start of the first process to the end of the last.
        pub total_s: f64,
        /// From the launch to the exit. `None` if the report is limited in time.
        pub job_s: Option<f64>,
        pub abort: Option<Abort>,
        /// `None` if all ran on one node.
        pub clocks: Option<Alignment>,
        pub findings: Vec<Finding>,
        pub efficiency: Efficiency,
        /// The latency which, added to each message, would make the window 5% longer.
        pub tolerated_latency_s: Option<f64>,
    }

    // In the order of the JSON. The text goes by the numbers, and has those without one last.
    sections {
        by_rank: Vec<RankRow> = ranks::BY_RANK, 90;
        /// For the viewer, if there is only one rank. A cached report lacks it.
        #[serde(skip)]
        by_thread: Vec<ThreadRow> = ranks::BY_THREAD;
        programs: Vec<programs::ProgramRow> = programs::PROGRAMS, 4;
        children: Vec<python::ChildRow> = python::CHILDREN, 4;
        python: Option<python::PythonTimes> = python::PYTHON;
        call_tree: Vec<call_tree::TreeRow> = call_tree::CALL_TREE, 5;
        loops: Vec<LoopRow> = loops::LOOPS, 6;
        thread_times: Vec<thread_times::ThreadTimesRow> = thread_times::THREAD_TIMES, 91;
        thread_waits: Vec<threads::sections::ThreadWaitRow> = threads::sections::THREAD_WAITS, 92;
        memory: Vec<MemoryRow> = memory::MEMORY, 93;
        regions: Vec<RegionRow> = profile::REGIONS;
        profile: Vec<ProfileRow> = profile::PROFILE, 10;
        call_paths: Vec<call_paths::CallPathRow> = call_paths::CALL_PATHS, 20;
        mpi_sites: Vec<mpi_sites::SiteRow> = mpi_sites::MPI_SITES, 50;
        places: Vec<profile::PlaceRow> = profile::PLACES, 11;
        /// For the viewer.
        #[serde(skip)]
        place_names: Vec<PlaceName> = place_names::PLACE_NAMES;
        samples: Vec<functions::SampleRow> = functions::SAMPLES;
        functions: Vec<functions::FunctionRow> = functions::FUNCTIONS, 30;
        lines: Vec<functions::LineRow> = functions::LINES, 31;
        /// In order of their names. `weft report --folded` writes them.
        #[serde(skip)]
        stacks: Vec<functions::StackRow> = functions::STACKS;
        counter_samples: Vec<functions::CounterSampleRow> = functions::COUNTER_SAMPLES, 32;
        off_cpu: Vec<functions::OffCpuRow> = functions::OFF_CPU, 40;
        place_counts: Vec<counted::PlaceCountsRow> = counted::PLACE_COUNTS, 150;
        waits: Vec<waiting::WaitRow> = waiting::WAITS, 60;
        causes: Vec<waiting::CauseRow> = waiting::CAUSES, 70;
        critical_path: Vec<waiting::PathRow> = waiting::CRITICAL_PATH, 80;
        messages: Vec<messages::MessageRow> = messages::MESSAGES, 100;
        message_sizes: Vec<mpi::sections::SizeRow> = mpi::sections::MESSAGE_SIZES, 101;
        unmatched_messages: u64 = messages::UNMATCHED;
        ambiguous_messages: u64 = messages::AMBIGUOUS;
        communicators: Vec<mpi::sections::CommRow> = mpi::sections::COMMUNICATORS, 102;
        one_sided: Vec<mpi::sections::OneSidedRow> = mpi::sections::ONE_SIDED, 103;
        files: Vec<files::FileRow> = files::FILES, 110;
        file_sites: Vec<files::FileSiteRow> = files::FILE_SITES, 111;
        unseen_io: Option<files::UnseenIo> = files::UNSEEN_IO;
        parallel_regions: Vec<ParallelRow> = openmp::sections::REGIONS, 120;
        locks: Vec<openmp::sections::LockRow> = openmp::sections::LOCKS, 123;
        tasks: Vec<openmp::sections::TaskRow> = openmp::sections::TASKS, 121;
        task_graphs: Vec<openmp::sections::TaskGraphRow> = openmp::sections::TASK_GRAPHS, 122;
        devices: Vec<DeviceRow> = devices::DEVICES, 7;
        kernels: Vec<OperationRow> = devices::KERNELS, 8;
        copies: Vec<OperationRow> = devices::COPIES, 9;
        launches: Vec<sources::devices::sections::LaunchRow> = sources::devices::sections::LAUNCHES, 124;
        counters: Vec<CounterRow> = counters::COUNTERS, 151;
        markers: Vec<annotations::MarkerRow> = annotations::MARKERS, 160;
        thread_names: Vec<annotations::ThreadNameRow> = annotations::THREAD_NAMES;
        throttled: Vec<annotations::ThrottledRow> = annotations::THROTTLED;
        thread_states: Vec<ovni::ThreadStateRow> = ovni::THREAD_STATES, 140;
        tampi: Vec<TampiRow> = tampi::TAMPI, 130;
        settings: Vec<run::SettingRow> = run::SETTINGS, 170;
        recorder: run::RecorderCost = run::RECORDER;
    }
}

impl Report {
    pub fn rank_noun(&self) -> &'static str {
        words::rank_noun(self.has_ranks)
    }

    /// The time that the report is about, of which gains are shares.
    pub fn run_s(&self) -> f64 {
        self.job_s.unwrap_or(self.elapsed_s)
    }

    /// Whether the program used MPI or a runtime, or has several threads in a process.
    pub fn is_parallel(&self) -> bool {
        self.has_ranks
            || self.threads > self.ranks
            || self.by_rank.iter().any(|row| row.openmp_s > 0.0)
    }

    /// The sampled time of the mean rank.
    pub(crate) fn sampled_s(&self) -> f64 {
        self.functions.iter().map(|row| row.exclusive.mean_s).sum()
    }

    /// What runs the threads of a hybrid program.
    pub fn thread_runtime(&self) -> &'static str {
        match self.profile.iter().any(|row| row.kind == weft_format::RegionKind::OpenMp) {
            _ if !self.thread_states.is_empty() => "tasks",
            false if self.threads > self.ranks || !self.thread_waits.is_empty() => "threads",
            _ => "OpenMP",
        }
    }
}

/// All that the stages have found, on the first worker.
pub(crate) struct Evidence<'a> {
    pub analysis: &'a Analysis<'a>,
    pub names: &'a Names<'a>,
    pub blame: &'a Blame,
    pub loops: &'a Loops,
    pub tallies: &'a Tallies,
    pub sampled: &'a Sampled<'a>,
    pub ovni: &'a OvniStates,
    pub own_messages: OwnMessages,
}

impl<'a> Evidence<'a> {
    pub fn survey(&self) -> &'a Survey<'a> {
        &self.analysis.survey
    }

    /// How many the report is about.
    fn ranks(&self) -> usize {
        self.survey().chosen().count()
    }
}

/// From the launch to the exit, unless the limits cut the time.
pub(crate) fn job_s(survey: &Survey) -> Option<f64> {
    (!survey.limits.limits_time()).then(|| seconds(survey.context.trace.job_ns()))
}

/// Without its findings, efficiencies and warnings.
pub(crate) fn build(evidence: &Evidence) -> Report {
    let (survey, trace) = (evidence.survey(), evidence.survey().context.trace);
    let (sections, abort) = (Report::of_sections(evidence), abort(survey, evidence.names));
    let hosts = BTreeSet::from_iter(sections.by_rank.iter().map(|row| &row.host)).len();
    let has_all_calls = warnings::built_in_runtimes(survey, &sections.functions).is_empty();
    Report {
        schema: crate::SCHEMA,
        complete: trace.complete() && abort.is_none() && has_all_calls,
        profile_only: trace.is_profile(),
        totals_from_s: trace.totals_from().map(seconds),
        notes: trace.sentences(weft_format::Severity::Info),
        command: trace.processes[survey.in_window().next().unwrap_or(0)].command.to_vec(),
        has_ranks: !trace.worlds.is_empty(),
        ranks: sections.by_rank.len(),
        threads: sections.by_rank.iter().map(|row| row.threads).sum(),
        threads_in_window: sections.rows_in_window().map(|row| row.threads).sum(),
        hosts,
        events: survey.chosen_threads().map(|thread| survey.scans[thread].notes.events).sum(),
        elapsed_s: seconds(survey.window_ns()),
        start_s: seconds(survey.window.start),
        inside_s: survey.limits.region.as_ref().and_then(|_| {
            survey.chosen().map(|at| survey.scopes[at].ns_within(&survey.window)).max().map(seconds)
        }),
        total_s: seconds(trace.end),
        job_s: job_s(survey),
        abort,
        clocks: trace.alignment,
        ..sections
    }
}

/// Looking up sites can add warnings, so this comes last.
pub(crate) fn add_warnings(report: &mut Report, evidence: &Evidence) {
    let survey = evidence.survey();
    report.warnings = warnings::warnings(survey, evidence.names);
    report.warnings.extend(warnings::other_jobs(survey, &evidence.tallies.programs));
    report.warnings.extend(annotations::warnings(survey, evidence.own_messages.unmatched));
    report.warnings.extend(evidence.ovni.broken_rules.clone());
    report.warnings.extend(warnings::built_in_runtimes(survey, &report.functions));
    report.warnings.extend(warnings::copies_without_mpi(survey).filter(|_| report.complete));
    report.unreadable_modules = survey.context.trace.unreadable_modules();
}
