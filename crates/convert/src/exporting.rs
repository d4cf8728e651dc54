//! What the exporters share.

use std::borrow::Cow;
use std::ops::Range;
use std::time::UNIX_EPOCH;

use weft_analysis::Limits;
use weft_analysis::listing::{Call, Listing, Message, Thread, Wanted};
use weft_format::{CounterId, Event, RegionId, RegionKind};
use weft_read::activity::Track;
use weft_read::{Counter, Frame, Process};

use crate::slices::Slices;
use crate::{Export, Result, Selection};

impl<'a> Export<'a> {
    /// Restarts the progress bar for one pass over the selected streams.
    pub fn begin_writing(&self) {
        let streams = self.processes().flat_map(|process| &process.streams);
        let total = streams.map(|stream| stream.bytes_for(&self.selection.window())).sum();
        self.trace.progress.follow("writing", total, self.trace.bytes_read.clone());
    }

    /// Those that are selected, of this worker's.
    pub(crate) fn processes(&self) -> impl Iterator<Item = &'a Process> + use<'a> {
        let selection = self.selection;
        self.own.iter().filter(|process| selection.has_rank(process.rank))
    }

    pub(crate) fn threads(&self) -> impl Iterator<Item = (&'a Process, Thread)> + use<'a> {
        self.processes().flat_map(|process| threads_of(process).map(move |t| (process, t)))
    }

    pub(crate) fn walk(&self, process: &'a Process, thread: Thread) -> Slices<'a> {
        Slices::new(self.track(process, thread), self.selection.window())
    }

    pub(crate) fn track(&self, process: &'a Process, thread: Thread) -> Track<'a> {
        Track { trace: self.trace, process, number: thread.number as usize }
    }

    /// The selected time, as far as the trace goes.
    pub(crate) fn extent(&self) -> Range<u64> {
        let window = self.selection.window();
        window.start..window.end.min(self.trace.end)
    }

    /// When the run began; or when it was imported, if its tracer kept no date.
    pub(crate) fn date_unix_ns(&self) -> u64 {
        const YEAR_2000: u64 = 946_684_800_000_000_000;
        let imported = || {
            let written = weft_read::made(&self.trace.path)?;
            Some(written.duration_since(UNIX_EPOCH).ok()?.as_nanos() as u64)
        };
        match self.trace.origin_unix_ns {
            known @ YEAR_2000.. => known,
            unknown => imported().unwrap_or(unknown),
        }
    }

    /// Reads the whole trace, since the other end of a message may lie anywhere.
    pub(crate) fn list(&self, wanted: Wanted) -> Result<Listing> {
        let trace = self.trace;
        let has_dependences = || {
            self.has_launches()
                || trace.regions.iter().any(|region| region.kind == RegionKind::Task)
        };
        let has_messages = trace.comms.len() > 1;
        if !(has_messages || wanted.waits || (wanted.dependences && has_dependences())) {
            return Ok(Listing::empty());
        }
        let Selection { from, to, ranks } = self.selection.clone();
        let listing = Listing::new(trace, Limits { from, to, ranks, ..Limits::default() }, wanted)?;
        self.begin_writing();
        Ok(listing)
    }

    pub(crate) fn has_launches(&self) -> bool {
        self.trace.regions.iter().any(|region| region.kind == RegionKind::Device)
    }

    /// The call that received a message, if both its ends are selected.
    pub(crate) fn arrival(&self, message: &Message) -> Option<Call> {
        let window = self.selection.window();
        message.receive.filter(|receive| {
            [message.send.enter, receive.leave].iter().all(|time| window.contains(time))
                && [message.send.thread.rank, message.to]
                    .iter()
                    .all(|&r| self.selection.has_rank(r))
        })
    }

    /// The function, file and line of a region, as far as they are known.
    pub(crate) fn source(&self, region: RegionId) -> Frame {
        let location = self.trace.location(region);
        location.and_then(|location| location.frames.first().cloned()).unwrap_or_default()
    }
}

pub(crate) fn threads_of(process: &Process) -> impl Iterator<Item = Thread> + use<> {
    let rank = process.rank;
    (0..process.threads().len() as u32).map(move |number| Thread { rank, number })
}

/// The selected hosts in order of their first rank, and the number of each process's host.
pub(crate) fn hosts<'a>(export: &Export<'a>) -> (Vec<&'a str>, Vec<usize>) {
    let (mut hosts, mut numbers) = (Vec::new(), rustc_hash::FxHashMap::default());
    let number = |process: &'a Process| {
        *numbers.entry(&process.host).or_insert_with(|| {
            hosts.push(process.host.as_str());
            hosts.len() - 1
        })
    };
    let of_processes = export.processes().map(number).collect();
    (hosts, of_processes)
}

/// "thread 2", and the program's name for it. A queue has only its name.
pub(crate) fn thread_name(process: &Process, thread: Thread) -> String {
    let stream = &process.threads()[thread.number as usize];
    match &stream.name {
        Some(name) if stream.is_device_queue() => name.clone(),
        Some(name) => format!("thread {} {name}", thread.number),
        None => format!("thread {}", thread.number),
    }
}

/// "group: name", as in a report.
pub(crate) fn counter_name(Counter { name, group, .. }: &Counter) -> String {
    if group.is_empty() { name.clone() } else { format!("{group}: {name}") }
}

/// `MPI_Send` for `MPI_Send_c`.
pub(crate) fn without_large_count(call: &str) -> &str {
    call.strip_suffix("_c").unwrap_or(call)
}

/// For a format that has no place for the messages of `VT_MSG_SEND`.
pub(crate) fn note_on_user_messages(sent: u64) -> Option<String> {
    (sent > 0).then(|| {
        format!("Messages of VT_MSG_SEND are left out: {sent}. Parquet and Perfetto have them.")
    })
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Signed(i64),
    Unsigned(u64),
    Real(f64),
}

impl Number {
    /// The value that an event gives a counter.
    pub fn reading(event: Event) -> Option<(CounterId, Self)> {
        match event {
            Event::Int64 { counter, value } => Some((counter, Self::Signed(value))),
            Event::Uint64 { counter, value } => Some((counter, Self::Unsigned(value))),
            Event::Float { counter, value } => Some((counter, Self::Real(value.into()))),
            Event::Double { counter, value } => Some((counter, Self::Real(value))),
            _ => None,
        }
    }

    pub fn as_i64(self) -> Option<i64> {
        match self {
            Self::Signed(value) => Some(value),
            Self::Unsigned(value) => value.try_into().ok(),
            Self::Real(_) => None,
        }
    }

    pub fn as_f64(self) -> f64 {
        match self {
            Self::Signed(value) => value as f64,
            Self::Unsigned(value) => value as f64,
            Self::Real(value) => value,
        }
    }
}

/// Spells out, as in `\n`, the characters that a format cannot hold.
pub(crate) fn escape(text: &str, is_special: fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(is_special) {
        return text.into();
    }
    let spell = |c: char| if is_special(c) { c.escape_default().to_string() } else { c.into() };
    text.chars().map(spell).collect::<String>().into()
}
