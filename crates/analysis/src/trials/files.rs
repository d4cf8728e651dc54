//! Flaws in the use of files through POSIX and stdio. Each call counts for one flaw at most.

use std::collections::{BTreeMap, BTreeSet};

use weft_format::{FileOp, LabelId, Role, file_groups};

use super::own_calls::{self, Calls, Flawed, sums_by};
use super::{Evidence, Trial};
use crate::findings::times;
use crate::report::{RankRow, short_path};
use crate::scan::own_calls::FileUse;
use crate::words::{bytes, count, plural, seconds, time};
use crate::{Finding, FindingKind, Report};

/// Requests of fewer bytes are small, and it takes so many calls for those or metadata to be a flaw.
const SMALL_BYTES: u64 = 4096;
const MANY: u64 = 500;
/// The speed at which large requests reach the kernel's cache, in bytes per nanosecond.
const CACHE_SPEED: f64 = 1.0;
/// Data that is read so often is read again.
const AGAIN: f64 = 2.5;
/// Plain reading and writing is told from this share of the run on.
const HEAVY: f64 = 0.1;
const MIN_HEAVY_S: f64 = 0.05;

const OUTPUT: &str = "(standard output)";

type Sums<K> = BTreeMap<K, FileUse>;

/// What each process did to each file, by which its calls are judged.
struct Judge<'a> {
    evidence: &'a Evidence<'a>,
    by_file: Sums<(usize, u32, FileOp)>,
    by_site: Sums<(usize, u32)>,
    /// The rank that spends nearly all the time in writes, and in reads.
    soloists: [Option<usize>; 2],
}

impl Judge<'_> {
    fn size(&self, own: &Calls) -> Option<u64> {
        // A group has the size of only one of its files.
        (!file_groups::is_group(self.evidence.path(own.key.file))).then_some(())?;
        let process = &self.evidence.survey().context.trace.processes[own.process];
        process.usage.file_sizes.get(&LabelId(own.key.file)).copied().filter(|&size| size > 0)
    }

    fn of_file(&self, own: &Calls, op: FileOp) -> FileUse {
        self.by_file.get(&(own.process, own.key.file, op)).copied().unwrap_or_default()
    }

    /// How often the process read each byte of a file.
    fn passes(&self, own: &Calls) -> f64 {
        let size = self.size(own).map(|size| size.max(self.of_file(own, FileOp::Write).bytes));
        size.map_or(0.0, |size| self.of_file(own, FileOp::Read).bytes as f64 / size as f64)
    }

    /// The flaw of some calls, and the share of their time that its fix would save.
    fn flaw(&self, own: &Calls, ranks: usize) -> (FindingKind, f64) {
        let FileUse { calls, bytes, ns } = own.used;
        let at_site = self.by_site[&(own.process, own.key.region)].calls;
        // A stream's buffer makes large requests of small ones, unless it is flushed or turned off.
        let is_buffered = self.evidence.survey().context.facts(own.key.region).role
            == Role::StreamCall
            && ns < 100 * self.of_file(own, own.key.op).calls;
        let batched =
            |bytes: u64, ns: u64| (1.0 - bytes as f64 / CACHE_SPEED / ns.max(1) as f64).max(0.0);
        let (written, flushes) =
            (self.of_file(own, FileOp::Write), self.of_file(own, FileOp::Flush));
        match own.key.op {
            FileOp::Read | FileOp::Metadata if self.passes(own) >= AGAIN => {
                (FindingKind::RepeatedReads, 1.0 - 1.0 / self.passes(own))
            }
            FileOp::Sync if at_site > 2 => (FindingKind::FileSyncs, 1.0 - 1.0 / at_site as f64),
            FileOp::Metadata if at_site >= MANY => (FindingKind::FileMetadata, 1.0),
            FileOp::Flush
                if flushes.calls >= MANY && written.bytes < SMALL_BYTES * flushes.calls =>
            {
                (FindingKind::SmallRequests, batched(written.bytes, flushes.ns))
            }
            FileOp::Read | FileOp::Write
                if at_site >= MANY && bytes < SMALL_BYTES * calls && !is_buffered =>
            {
                (FindingKind::SmallRequests, batched(bytes, ns))
            }
            op if op != FileOp::Metadata
                && self.evidence.path(own.key.file) != OUTPUT
                && self.soloists[usize::from(op == FileOp::Read)] == Some(own.process) =>
            {
                (FindingKind::SerialIo, 1.0 - 1.0 / ranks as f64)
            }
            _ => (FindingKind::Io, 1.0),
        }
    }
}

fn soloist(calls: &[Calls], report: &Report, is_read: bool) -> Option<usize> {
    const NEARLY_ALL: f64 = 0.9;
    let sums = sums_by(calls, |own| {
        (own.key.op != FileOp::Metadata && (own.key.op == FileOp::Read) == is_read)
            .then_some(own.process)
    });
    let sums = || sums.iter().filter_map(|(process, used)| Some(((*process)?, used.ns)));
    let has_peers = |process| {
        report.by_rank.get(process).is_some_and(|row: &RankRow| row.is_in_window)
            && report.ranks_in_window() > 1
    };
    let (process, ns) =
        sums().max_by_key(|own| own.1).filter(|own| report.has_ranks && has_peers(own.0))?;
    (ns as f64 >= NEARLY_ALL * sums().map(|own| own.1 as f64).sum::<f64>()).then_some(process)
}

pub(super) fn trials(evidence: &Evidence, report: &Report) -> Vec<Trial> {
    let mut calls = own_calls::all(evidence);
    let processes = &evidence.survey().context.trace.processes;
    calls.retain(|own| match evidence.path(own.key.file) {
        "" => false,
        // In a pipeline, that is a wait for the next program.
        OUTPUT => processes[own.process].world.is_some() || processes.len() == 1,
        _ => true,
    });
    let judge = Judge {
        evidence,
        by_file: sums_by(&calls, |own| (own.process, own.key.file, own.key.op)),
        by_site: sums_by(&calls, |own| (own.process, own.key.region)),
        soloists: [false, true].map(|is_read| soloist(&calls, report, is_read)),
    };
    let (mut flaws, ranks) = (BTreeMap::<_, Vec<_>>::new(), report.ranks_in_window());
    for own in calls {
        let (kind, saved) = judge.flaw(&own, ranks);
        flaws.entry(kind).or_default().push(Calls { saved, ..own });
    }
    flaws
        .into_iter()
        .filter_map(|(kind, calls)| trial(&judge, report, kind, &Flawed { evidence, calls }))
        .collect()
}

fn trial(judge: &Judge, report: &Report, kind: FindingKind, flawed: &Flawed) -> Option<Trial> {
    let (label, cost, all) = (flawed.label()?, flawed.cost(report), flawed.total());
    let worst = flawed.calls.iter().max_by_key(|own| own.used.ns)?;
    let (call, path) = (&label.phrase, short_path(flawed.evidence.path(worst.key.file)));
    let at_site = flawed.calls.iter().filter(|own| own.key.region == worst.key.region);
    let named = BTreeSet::from_iter(at_site.map(|own| own.key.file));
    let files = match named.len() {
        1 => path.clone(),
        files => format!("{path} and {}", plural(files as u64 - 1, "other file")),
    };
    let op = if worst.key.op == FileOp::Read { FileOp::Read } else { FileOp::Write };
    let of_files =
        || named.iter().filter_map(|&file| judge.by_file.get(&(worst.process, file, op)));
    let moved_bytes = of_files().fold(0, |sum: u64, own| sum.saturating_add(own.bytes));
    let moved_ns: u64 = of_files().map(|own| own.ns).sum();
    let (verb, doing) =
        if worst.key.op == FileOp::Read { ("read", "reading") } else { ("write", "writing") };
    let each = time(seconds(all.ns) / all.calls.max(1) as f64);
    let (text, advice, change) = match kind {
        FindingKind::SmallRequests => {
            let is_flush = worst.key.op == FileOp::Flush;
            let size = if is_flush {
                judge.of_file(worst, op).bytes / judge.of_file(worst, FileOp::Flush).calls
            } else {
                worst.used.bytes / worst.used.calls
            };
            let what = if is_flush { "flushes".into() } else { format!("{verb}s") };
            let text = format!(
                "{cost} goes to {} small {what} of about {} each, of {files}, by {call}.",
                count(all.calls),
                bytes(size as f64)
            );
            let advice = match is_flush {
                true => {
                    "Flush less often: write '\\n' instead of std::endl, and leave the rest to the buffer."
                }
                false => "Gather the data in a buffer, and move 1 MiB or more in each call.",
            };
            (text, advice, "Large requests would save about")
        }
        FindingKind::FileSyncs => (
            format!(
                "{cost} goes to {} of {files}, of {each} each, by {call}.",
                plural(all.calls, "sync")
            ),
            "Each waits for the disk. Sync only what a restart needs, or once at the end.",
            "Syncing once would save up to",
        ),
        FindingKind::FileMetadata => (
            format!(
                "{cost} goes to {} that open, close, seek in or look up files, most by {call} on {files}.",
                plural(all.calls, "call")
            ),
            "Keep files open, and use few large ones. On a shared file system, all jobs queue for such calls.",
            "Doing without them would save up to",
        ),
        FindingKind::RepeatedReads => (
            format!(
                "{cost} goes to reading the same data again: {call} reads {path}, of {}, {} over.",
                bytes(judge.size(worst)? as f64),
                times(judge.passes(worst))
            ),
            "Read it once, and keep it in memory.",
            "Reading it once would save about",
        ),
        FindingKind::SerialIo => (
            format!(
                "One rank does all the {doing}, which takes {cost}: {call} moves {} of {files}.",
                bytes(moved_bytes as f64)
            ),
            "Let each rank move its own part, as MPI-IO and parallel HDF5 do, or let the others go on meanwhile.",
            "Sharing it among the ranks would save up to",
        ),
        _ => {
            let (_, heaviest) = flawed.costliest(|own| own.process)?;
            (seconds(heaviest.ns) >= MIN_HEAVY_S.max(HEAVY * report.run_s())).then_some(())?;
            let text = match moved_bytes {
                _ if matches!(worst.key.op, FileOp::Metadata | FileOp::Sync) => {
                    format!("{cost} is spent on files, most in {call} on {files}.")
                }
                all => format!(
                    "{cost} is spent on files, most in {doing} {files} by {call}: {} at {}/s.",
                    bytes(all as f64),
                    bytes(all as f64 / seconds(moved_ns.max(worst.used.ns)))
                ),
            };
            (
                text,
                match &*path {
                    OUTPUT => "Print less, or send the output to a file.",
                    _ => "Move less data, overlap it with work, or use a faster file system.",
                },
                "Instant I/O would save up to",
            )
        }
    };
    let is_bound = !matches!(kind, FindingKind::SmallRequests | FindingKind::RepeatedReads);
    Some(flawed.trial(Finding { is_bound, ..Finding::new(kind, text, advice).at(&label) }, change))
}
