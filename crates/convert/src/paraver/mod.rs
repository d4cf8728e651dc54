//! Paraver's `.prv`, `.pcf` and `.row`, numbered as Extrae and ovni number them.

mod coding;
mod digits;
mod feed;
mod hardware;
mod output;
mod precision;
mod records;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs::{self, File};
use std::io::Write as _;

use weft_analysis::listing::Wanted;
use weft_format::CommId;
use weft_read::{Comm, Process};

use self::coding::Coding;
use self::records::Records;
use crate::exporting::{escape, hosts, note_on_user_messages, thread_name, threads_of};
use crate::{Error, Export, Outcome, Result};

const NAME: &str = "trace.prv";

/// More than this needs a Paraver that was built with extended objects.
const MAX_THREADS: usize = 65_535;

/// The number, label and colour of each state.
const STATES: &[(u8, &str, [u8; 3])] = &[
    (0, "Idle", [120, 190, 250]),
    (1, "Running", [0, 0, 250]),
    (2, "Not created", [250, 250, 250]),
    (3, "Waiting a message", [250, 0, 0]),
    (4, "Blocking Send", [250, 0, 170]),
    (5, "Synchronization", [180, 0, 0]),
    (6, "Test/Probe", [0, 250, 0]),
    (7, "Scheduling and Fork/Join", [250, 250, 0]),
    (8, "Wait/WaitAll", [230, 0, 0]),
    (9, "Blocked", [0, 160, 0]),
    (10, "Immediate Send", [250, 0, 250]),
    (11, "Immediate Receive", [100, 100, 180]),
    (12, "I/O", [170, 170, 40]),
    (13, "Group Communication", [250, 140, 30]),
    (14, "Tracing Disabled", [0, 250, 180]),
    (15, "Others", [190, 220, 0]),
    (16, "Send Receive", [70, 70, 70]),
    (17, "Memory transfer", [250, 0, 100]),
];

/// Paraver's numbers for ranks and communicators.
struct Objects {
    /// By rank.
    tasks: Vec<u32>,
    /// By communicator, the number of each side, or 0 if that has no task.
    comms: Vec<[u32; 2]>,
}

impl Objects {
    fn new(export: &Export) -> Self {
        let mut tasks = Vec::new();
        for (task, process) in (1..).zip(export.processes()) {
            tasks.resize(process.rank as usize, 0);
            tasks.push(task);
        }
        let (mut objects, mut count) = (Self { tasks, comms: Vec::new() }, 0);
        let mut number = |comm, side| {
            let has_tasks = objects.members(comm, side).next().is_some();
            count += u32::from(has_tasks);
            if has_tasks { count } else { 0 }
        };
        let sides = |comm| [0, 1].map(|side| number(comm, side));
        objects.comms = export.trace.comms.iter().map(sides).collect();
        objects
    }

    /// The tasks on one side of a communicator.
    fn members(&self, comm: &Comm, side: usize) -> impl Iterator<Item = u32> {
        let ranks = (0..comm.sizes[side]).filter_map(move |rank| comm.member(side, rank));
        ranks.filter_map(|rank| self.tasks.get(rank as usize).copied()).filter(|&task| task > 0)
    }

    fn comm(&self, process: &Process, comm: CommId) -> u64 {
        let number = |(side, _): (usize, u32)| Some(self.comms.get(comm.0 as usize)?[side]);
        process.membership(comm).and_then(number).unwrap_or(0).into()
    }
}

pub fn export(export: &Export) -> Result<Outcome> {
    let listing = export.list(Wanted {
        sent: true,
        dependences: export.has_launches(),
        ..Wanted::default()
    })?;
    let (objects, path) = (Objects::new(export), export.folder.join(NAME));
    let mut records = Records::new(export, &objects);
    let mut write = || {
        let mut file = File::create(&path)?;
        file.write_all(header(export, &objects).as_bytes())?;
        let size = (export.extent().end, export.threads().count());
        output::append(file, size, |output| records.write(&listing, output))
    };
    write().map_err(Error::writing(&path))?;
    for (extension, text) in [("pcf", legends(&records.coding)), ("row", rows(export))] {
        let path = path.with_extension(extension);
        fs::write(&path, text).map_err(Error::writing(&path))?;
    }

    let mut notes = Vec::new();
    if records.unfit > 0 {
        notes.push(format!(
            "{} values of counters are left out: Paraver holds no NaN, and nothing beyond 63 bits.",
            records.unfit
        ));
    }
    if records.vanished > 0 {
        notes.push(format!(
            "Values of counters that became 0: {}. Paraver holds 18 digits, and they lie too far \
             below their counter's greatest.",
            records.vanished
        ));
    }
    notes.extend(note_on_user_messages(records.user_messages));
    if export.threads().count() > MAX_THREADS {
        notes.push(format!(
            "Paraver reads over {MAX_THREADS} threads only if it was built with extended objects. \
             --ranks exports fewer."
        ));
    }
    Ok(Outcome { entry: NAME.into(), notes })
}

/// A label runs to the end of its line, and must not be blank.
fn label(text: &str) -> String {
    if text.trim().is_empty() { format!("{text:?}") } else { escape(text, char::is_control).into() }
}

fn list<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// A task must have a thread, even if its process recorded none.
fn thread_count(process: &Process) -> usize {
    process.threads().len().max(1)
}

fn date(unix_ns: u64) -> String {
    let seconds = (unix_ns / 1_000_000_000) as libc::time_t;
    // SAFETY: all zeros are a valid `tm`, and both pointers are valid for the call.
    let time = unsafe {
        let mut time = std::mem::zeroed::<libc::tm>();
        libc::localtime_r(&seconds, &mut time);
        time
    };
    let (day, month, year) = (time.tm_mday, time.tm_mon + 1, time.tm_year + 1900);
    format!("{day:02}/{month:02}/{year} at {:02}:{:02}", time.tm_hour, time.tm_min)
}

fn header(export: &Export, objects: &Objects) -> String {
    let (hosts, host_of) = hosts(export);
    let (mut cpus, mut tasks) = (vec![0; hosts.len()], Vec::new());
    for (process, host) in export.processes().zip(host_of) {
        cpus[host] += thread_count(process);
        tasks.push(format!("{}:{}", thread_count(process), host + 1));
    }
    let mut text = format!(
        "#Paraver ({}):{}_ns:{}({}):1:{}({}),{}\n",
        date(export.date_unix_ns()),
        export.extent().end,
        hosts.len(),
        list(cpus, ","),
        tasks.len(),
        tasks.join(","),
        objects.comms.as_flattened().iter().max().unwrap_or(&0)
    );
    for (comm, numbers) in export.trace.comms.iter().zip(&objects.comms) {
        for (side, number) in numbers.iter().enumerate().filter(|(_, number)| **number > 0) {
            _ = write!(text, "c:1:{number}:{}", objects.members(comm, side).count());
            objects.members(comm, side).for_each(|task| _ = write!(text, ":{task}"));
            text.push('\n');
        }
    }
    text
}

fn legends(coding: &Coding) -> String {
    let mut text = String::from(
        "DEFAULT_OPTIONS\n\nLEVEL THREAD\nUNITS NANOSEC\nLOOK_BACK 100\nSPEED 1\n\
         FLAG_ICONS ENABLED\nNUM_OF_STATE_COLORS 1000\nYMAX_SCALE 37\n\n\
         DEFAULT_SEMANTIC\n\nTHREAD_FUNC State As Is\n\nSTATES\n",
    );
    STATES.iter().for_each(|(number, name, _)| _ = writeln!(text, "{number} {name}"));
    text += "\nSTATES_COLOR\n";
    STATES
        .iter()
        .for_each(|(number, _, rgb)| _ = writeln!(text, "{number} {{{}}}", list(rgb, ",")));
    for (number, legend) in BTreeMap::from_iter(&coding.legends) {
        _ = writeln!(text, "\nEVENT_TYPE\n0 {number} {}", label(&legend.label));
        if let Some(places) = legend.places {
            _ = writeln!(text, "PRECISION {places}");
        }
        if !legend.values.is_empty() {
            text += "VALUES\n";
        }
        legend
            .values
            .iter()
            .for_each(|(value, name)| _ = writeln!(text, "{value} {}", label(name)));
    }
    text
}

fn rows(export: &Export) -> String {
    let mut threads = Vec::new();
    for process in export.processes() {
        let name = |thread| format!("rank {} {}", process.rank, thread_name(process, thread));
        let none = process.threads().is_empty().then(|| format!("rank {}", process.rank));
        threads.extend(threads_of(process).map(name).chain(none));
    }
    let nodes = hosts(export).0.into_iter().map(String::from).collect();
    let tasks = export.processes().map(|process| format!("rank {}", process.rank)).collect();
    let block = |(level, names): (&str, Vec<String>)| {
        let lines = list(names.iter().map(|name| label(name)), "\n");
        format!("LEVEL {level} SIZE {}\n{lines}\n", names.len())
    };
    [("NODE", nodes), ("TASK", tasks), ("THREAD", threads)].map(block).join("\n")
}
