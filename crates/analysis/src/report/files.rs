//! What was done to each file, and from where.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weft_format::{FileOp, LabelId, Role};

use super::{Evidence, Name, Report, Section};
use crate::scan::own_calls::{CallKey, FileUse};
use crate::table::{Table, greatest_first, place};
use crate::words::{bytes, count, seconds, time};

pub(super) const FILES: Section<Vec<FileRow>> = Section::new(files).shown_as("io", tables);
pub(super) const FILE_SITES: Section<Vec<FileSiteRow>> =
    Section::new(sites).shown_as("io", site_tables);
pub(super) const UNSEEN_IO: Section<Option<UnseenIo>> = Section::new(unseen);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    #[default]
    Read,
    Write,
    Metadata,
    Sync,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Interface {
    #[default]
    MpiIo,
    Posix,
    Stdio,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FileRow {
    pub path: Name,
    pub access: Access,
    /// That of most calls.
    pub interface: Interface,
    pub ranks: usize,
    pub calls: u64,
    pub bytes: u64,
    /// The time in those calls of the rank that spent the most, and all bytes over that time.
    pub seconds: f64,
    pub bytes_per_s: f64,
    pub sizes: Vec<SizeCount>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SizeCount {
    pub min_bytes: u64,
    pub max_bytes: u64,
    pub calls: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileSiteRow {
    pub region: Name,
    pub site: Option<Name>,
    pub function: Option<Name>,
    /// The file with the most of its time, and how many it has.
    pub path: Name,
    pub files: usize,
    pub ranks: usize,
    pub calls: u64,
    pub bytes: u64,
    pub seconds: f64,
    pub bytes_per_s: f64,
}

/// Summed over the processes of which it is known.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct UnseenIo {
    pub read_bytes: u64,
    pub written_bytes: u64,
}

impl From<FileOp> for Access {
    fn from(op: FileOp) -> Self {
        match op {
            FileOp::Read => Self::Read,
            FileOp::Write | FileOp::Flush => Self::Write,
            FileOp::Metadata => Self::Metadata,
            FileOp::Sync => Self::Sync,
        }
    }
}

/// Takes uses in order of their processes.
#[derive(Default)]
struct Sum {
    all: FileUse,
    /// The latest process and its time, and the most of any.
    latest: Option<(usize, u64)>,
    most_ns: u64,
    processes: usize,
}

impl Sum {
    fn add(&mut self, process: usize, used: FileUse) {
        let before = self.latest.filter(|latest| latest.0 == process).map(|latest| latest.1);
        let ns = before.unwrap_or(0) + used.ns;
        self.processes += usize::from(before.is_none());
        (self.latest, self.most_ns) = (Some((process, ns)), self.most_ns.max(ns));
        self.all.absorb(used);
    }

    fn bytes_per_s(&self) -> f64 {
        if self.most_ns > 0 { self.all.bytes as f64 / seconds(self.most_ns) } else { 0.0 }
    }
}

impl Evidence<'_> {
    /// Each with its process and thread, in their order.
    pub(crate) fn own_calls(&self) -> impl Iterator<Item = (usize, usize, CallKey, FileUse)> {
        let survey = self.survey();
        let threads =
            survey.with_others().flat_map(|at| survey.context.process_threads[at].threads.clone());
        threads.flat_map(move |thread| {
            let process = survey.context.threads[thread].process;
            survey.scans[thread]
                .notes
                .own_calls
                .iter()
                .map(move |(&key, &used)| (process, thread, key, used))
        })
    }

    /// Empty for label 0, which stands for what is no file.
    pub(crate) fn path(&self, file: u32) -> &str {
        self.survey().context.trace.label(LabelId(file))
    }
}

fn files(evidence: &Evidence) -> Vec<FileRow> {
    #[derive(Default)]
    struct Sums(Sum, BTreeMap<Interface, u64>, BTreeMap<u8, u64>);
    let (survey, mut sums) = (evidence.survey(), BTreeMap::<_, Sums>::new());
    for thread in survey.chosen_threads() {
        for (&(file, written), &used) in &survey.scans[thread].notes.files {
            let key = (
                evidence.names.comm(file),
                if written { Access::Write } else { Access::Read },
                true,
            );
            sums.entry(key).or_default().0.add(survey.context.threads[thread].process, used);
        }
    }
    for (process, _, key, used) in
        evidence.own_calls().filter(|own| !evidence.path(own.2.file).is_empty())
    {
        let Sums(sum, interfaces, sizes) =
            sums.entry((evidence.path(key.file).into(), key.op.into(), false)).or_default();
        // The calls that filled the buffer have been counted, with its bytes.
        let used =
            if key.op == FileOp::Flush { FileUse { calls: 0, bytes: 0, ..used } } else { used };
        sum.add(process, used);
        let is_stdio = survey.context.facts(key.region).role == Role::StreamCall;
        *interfaces
            .entry(if is_stdio { Interface::Stdio } else { Interface::Posix })
            .or_default() += used.calls;
        if matches!(key.op, FileOp::Read | FileOp::Write) && used.calls > 0 {
            *sizes.entry(key.digits).or_default() += used.calls;
        }
    }
    let rows = sums
        .into_iter()
        .filter(|((_, access, _), own)| own.0.all.calls > 0 || *access != Access::Write);
    let rows = rows.map(|((path, access, _), Sums(sum, interfaces, sizes))| {
        let size = |(digits, calls): (u8, u64)| {
            let max_bytes = ((1_u128 << (4 * digits)) - 1) as u64;
            SizeCount { min_bytes: max_bytes.div_ceil(16), max_bytes, calls }
        };
        FileRow {
            path,
            access,
            interface: interfaces
                .into_iter()
                .max_by_key(|own| own.1)
                .map_or(Interface::MpiIo, |own| own.0),
            ranks: sum.processes,
            calls: sum.all.calls,
            bytes: sum.all.bytes,
            seconds: seconds(sum.most_ns),
            bytes_per_s: sum.bytes_per_s(),
            sizes: sizes.into_iter().map(size).collect(),
        }
    });
    greatest_first(rows.collect(), |row| row.seconds)
}

fn sites(evidence: &Evidence) -> Vec<FileSiteRow> {
    /// The time and calls of each.
    type Files = BTreeMap<u32, (u64, u64)>;
    let mut sums: BTreeMap<_, (Sum, Files, u32)> = BTreeMap::new();
    for (process, _, key, used) in
        evidence.own_calls().filter(|own| !evidence.path(own.2.file).is_empty())
    {
        let (sum, files, region) = sums.entry(evidence.names.region(key.region)).or_default();
        sum.add(process, if key.op == FileOp::Flush { FileUse { bytes: 0, ..used } } else { used });
        let (ns, calls) = files.entry(key.file).or_default();
        (*ns, *calls, *region) = (*ns + used.ns, *calls + used.calls, key.region);
    }
    let rows = sums.into_iter().map(|((name, site), (sum, files, region))| FileSiteRow {
        region: name,
        site,
        function: evidence.names.function(region),
        path: files.iter().max_by_key(|own| own.1).map_or("", |own| evidence.path(*own.0)).into(),
        files: files.len(),
        ranks: sum.processes,
        calls: sum.all.calls,
        bytes: sum.all.bytes,
        seconds: seconds(sum.most_ns),
        bytes_per_s: sum.bytes_per_s(),
    });
    greatest_first(rows.collect(), |row| row.seconds)
}

fn unseen(evidence: &Evidence) -> Option<UnseenIo> {
    let survey = evidence.survey();
    let of_process = |at: usize| {
        let mut bytes = survey.context.trace.processes[at].usage.unseen_bytes?;
        for scan in &survey.scans[survey.context.process_threads[at].threads.clone()] {
            for (&(_, written), used) in &scan.notes.files {
                bytes[usize::from(written)] =
                    bytes[usize::from(written)].saturating_sub(used.bytes);
            }
        }
        Some(bytes)
    };
    let known =
        survey.with_others().filter(|_| !survey.limits.limits_time()).filter_map(of_process);
    let [read_bytes, written_bytes] =
        known.reduce(|a, b| [0, 1].map(|at| a[at].saturating_add(b[at])))?;
    Some(UnseenIo { read_bytes, written_bytes })
}

/// The calls, data, mean size, time and bandwidth.
fn figures(calls: u64, moved: u64, seconds: f64, bytes_per_s: f64) -> [String; 5] {
    let unless_none =
        |text: String, known: bool| if moved > 0 && known { text } else { "-".into() };
    [
        count(calls),
        unless_none(bytes(moved as f64), true),
        unless_none(bytes((moved as f64 / calls.max(1) as f64).round()), true),
        time(seconds),
        unless_none(format!("{}/s", bytes(bytes_per_s)), seconds > 0.0),
    ]
}

const FIGURES: [&str; 5] = ["calls", "data", "a call", "time", "bandwidth"];

/// The end of a long path says the most.
pub fn short_path(path: &str) -> String {
    const LONGEST: usize = 40;
    let mut starts = path.match_indices('/').map(|(at, _)| at).filter(|_| path.len() > LONGEST);
    let from = starts.clone().find(|at| path.len() - at <= LONGEST - 3).or(starts.next_back());
    from.map_or(path.into(), |from| format!("...{}", &path[from..]))
}

fn tables(report: &Report, most: usize) -> Vec<Table> {
    let rows = report.files.iter().map(|row| {
        let access = ["read", "write", "metadata", "sync"][row.access as usize];
        let how = ["MPI-IO", "POSIX", "stdio"][row.interface as usize];
        let figures = figures(row.calls, row.bytes, row.seconds, row.bytes_per_s);
        [short_path(&row.path), format!("{how} {access}"), row.ranks.to_string()]
            .into_iter()
            .chain(figures)
            .collect()
    });
    let users = if report.has_ranks { "ranks" } else { "processes" };
    let table = Table::new(["Files", "<", users].into_iter().chain(FIGURES), rows, most);
    vec![if report.files.iter().all(|row| row.ranks == 1) { table.without(users) } else { table }]
}

fn site_tables(report: &Report, most: usize) -> Vec<Table> {
    let rows = report.file_sites.iter().map(|row| {
        let name = row.path.rsplit('/').next().unwrap_or_default();
        let files =
            if row.files > 1 { format!("{name} and {} more", row.files - 1) } else { name.into() };
        let figures = figures(row.calls, row.bytes, row.seconds, row.bytes_per_s);
        [place(&row.region, &row.site), files].into_iter().chain(figures).collect()
    });
    vec![Table::new(["Calls on files", "<file"].into_iter().chain(FIGURES), rows, most)]
}
