//! One thread's slices, flows and counters.
//!
//! Perfetto follows a flow in order of time. So a message leaves from the start of its send and
//! arrives at the end of its receive, and a dependence runs from a task's end to another's start.

use std::io;
use std::iter::Peekable;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use weft_analysis::comm_name;
use weft_analysis::listing::{Dependence, Listing, Thread};
use weft_format::field::Value;
use weft_format::{CommId, CounterId, Event, RegionId, RegionKind, Role};
use weft_read::{Channel, Frame, Peer, Process};

use super::Kind;
use super::proto::{Fields, annotation, event};
use super::sequence::{Key, Sequence, Track};
use crate::Export;
use crate::exporting::{Number, counter_name, thread_name};
use crate::slices::{Form, Item, Slice};

/// A call that completes thousands of requests lists only the first.
const MAX_FACTS: u32 = 64;

/// The times and ids of flows at one of their ends.
type Flows<'a> = Peekable<Box<dyn Iterator<Item = (u64, u64)> + 'a>>;

struct Writer<'a> {
    export: &'a Export<'a>,
    thread: Thread,
    number: u32,
    sequence: Sequence<'a>,
    headings: FxHashMap<RegionId, Fields>,
    counters: FxHashSet<CounterId>,
    /// What each hardware or kernel counter has counted so far.
    totals: FxHashMap<CounterId, i64>,
    open: Vec<RegionKind>,
    /// The time and type of the event that is being put together.
    pending: Option<(u64, u64)>,
    /// What the open call did to a file, which goes with its end.
    used: Option<Event>,
    /// How many facts of each name it has.
    facts: Vec<Key>,
    /// Room for the fields of a fact.
    entries: Fields,
    /// The communicator that was named last.
    comm: Option<(CommId, Arc<str>)>,
    sends: Flows<'a>,
    arrivals: Flows<'a>,
    releases: Flows<'a>,
    launches: Flows<'a>,
    starts: Flows<'a>,
}

pub fn write<'a>(
    export: &'a Export<'a>,
    listing: &'a Listing,
    file: &'a mut dyn io::Write,
    number: u32,
    process: &'a Process,
    thread: Thread,
) -> io::Result<()> {
    let track = Track {
        uuid: Kind::Thread.uuid(number),
        parent: Some(Kind::Rank.uuid(thread.rank)),
        name: &thread_name(process, thread),
        order: 2 * thread.number,
        unit: None,
    };
    fn flows<'a>(ends: impl Iterator<Item = (u64, u64)> + 'a) -> Flows<'a> {
        (Box::new(ends) as Box<dyn Iterator<Item = _>>).peekable()
    }
    let window = export.selection.window();
    let selected = move |end: Dependence| {
        (window.contains(&end.ended) && window.contains(&end.began)).then_some(end)
    };
    let sent = listing.sent([thread]).filter(|message| export.arrival(message).is_some());
    let received = listing.received(thread);
    let releases = |of_launches| {
        let all = listing.releases([thread]).filter_map(selected.clone());
        flows(all.filter(move |end| end.is_launch() == of_launches).map(|end| (end.ended, end.id)))
    };
    let mut writer = Writer {
        export,
        thread,
        number,
        sequence: Sequence::new(file, number + 1, &track),
        headings: FxHashMap::default(),
        counters: FxHashSet::default(),
        totals: FxHashMap::default(),
        open: Vec::new(),
        pending: None,
        used: None,
        facts: Vec::new(),
        entries: Fields::default(),
        comm: None,
        sends: flows(sent.map(|message| (message.send.enter, message.id))),
        arrivals: flows(received.filter_map(|m| Some((export.arrival(&m)?.leave, m.id)))),
        releases: releases(false),
        launches: releases(true),
        starts: flows(listing.starts(thread).filter_map(selected).map(|end| (end.began, end.id))),
    };
    export.walk(process, thread).try_for_each(|(time, item)| writer.take(time, item))?;
    writer.sequence.flush()
}

fn attach(flows: &mut Flows, time: u64, field: u32, event: &mut Fields) {
    while let Some((_, id)) = flows.next_if(|flow| flow.0 <= time) {
        event.fixed(field, id);
    }
}

impl Writer<'_> {
    #[inline]
    fn take(&mut self, time: u64, item: Item) -> io::Result<()> {
        match item {
            Item::Enter(slice) => self.enter(time, slice),
            Item::Leave => self.leave(time),
            Item::Event(event, channel) => self.take_event(time, event, channel),
            Item::Born | Item::Died => self.finish_event(),
        }
    }

    #[inline]
    fn finish_event(&mut self) -> io::Result<()> {
        self.facts.clear();
        self.pending.take().map_or(Ok(()), |(time, kind)| self.sequence.emit(time, kind))
    }

    fn begin_event(&mut self, time: u64, kind: u64) -> io::Result<()> {
        self.finish_event()?;
        self.pending = Some((time, kind));
        Ok(())
    }

    fn enter(&mut self, time: u64, Slice { region, calls, form }: Slice) -> io::Result<()> {
        self.begin_event(time, event::BEGIN)?;
        let definition = self.export.trace.region(region);
        let heading = self.headings.entry(region).or_insert_with(|| {
            let source = self.export.source(region);
            self.sequence.heading(&definition.name, definition.kind.name(), &source)
        });
        let event = &mut self.sequence.event;
        event.0.extend(&heading.0);
        self.open.push(definition.kind);
        match definition.kind {
            RegionKind::Mpi if form == Form::Timed => {
                attach(&mut self.sends, time, event::FLOW, event)
            }
            RegionKind::Device if matches!(definition.role, Role::Launch | Role::Transfer) => {
                attach(&mut self.launches, time, event::FLOW, event)
            }
            RegionKind::Task | RegionKind::Kernel | RegionKind::Copy => {
                attach(&mut self.starts, time, event::FLOW_END, event)
            }
            _ => {}
        }
        if calls != 1 || form != Form::Timed {
            self.note(("calls", 1), |value| _ = value.number(annotation::UNSIGNED, calls));
        }
        Ok(())
    }

    fn leave(&mut self, time: u64) -> io::Result<()> {
        self.begin_event(time, event::END)?;
        self.used.take().inspect(|&used| self.describe(used, Channel::default()));
        let event = &mut self.sequence.event;
        match self.open.pop() {
            Some(RegionKind::Mpi) => attach(&mut self.arrivals, time, event::FLOW_END, event),
            Some(RegionKind::Task) => attach(&mut self.releases, time, event::FLOW, event),
            _ => {}
        }
        Ok(())
    }

    fn instant(&mut self, time: u64, name: &str, category: &str) -> io::Result<()> {
        self.begin_event(time, event::INSTANT)?;
        self.sequence.event = self.sequence.heading(name, category, &Frame::default());
        Ok(())
    }

    fn take_event(&mut self, time: u64, event: Event, channel: Channel) -> io::Result<()> {
        if let Some((counter, value)) = Number::reading(event) {
            return self.count(time, counter, value);
        }
        let trace = self.export.trace;
        match event {
            Event::Complete { .. } | Event::TeamRequest { .. } | Event::TaskEnd { .. } => {
                return Ok(());
            }
            Event::Counted { counter, amount, .. } => {
                let total = self.totals.entry(counter).or_default();
                *total = total.saturating_add(amount);
                let total = Number::Signed(*total);
                return self.count(time, counter, total);
            }
            Event::FileUse { .. } if self.used.is_none() => {
                self.used = Some(event);
                return Ok(());
            }
            Event::Marker { name, .. } => self.instant(time, trace.label(name), "marker")?,
            Event::Gap => return self.instant(time, "recording stops", "weft"),
            _ if event.is_timed() => self.instant(time, event.name(), "weft")?,
            _ if matches!(self.pending, Some((_, event::BEGIN | event::INSTANT))) => {}
            _ => self.instant(time, event.name(), "weft")?,
        }
        self.describe(event, channel);
        Ok(())
    }

    fn note(&mut self, key: Key, value: impl FnOnce(&mut Fields)) {
        let mut event = std::mem::take(&mut self.sequence.event);
        self.sequence.annotate(&mut event, event::ANNOTATION, key, value);
        self.sequence.event = event;
    }

    /// Adds an event's fields as arguments: `send.bytes`, and for a second one `send_2.bytes`.
    fn describe(&mut self, event: Event, channel: Channel) {
        let known = self.facts.iter().position(|fact| fact.0 == event.name());
        let at = known.unwrap_or_else(|| {
            self.facts.push((event.name(), 0));
            self.facts.len() - 1
        });
        self.facts[at].1 += 1;
        let key @ (_, ..=MAX_FACTS) = self.facts[at] else { return };
        let mut entries = std::mem::take(&mut self.entries);
        for (field, value) in event.fields() {
            if let Value::Channel(_) = value {
                let peer = if let Peer::Rank(rank) = channel.peer { rank.into() } else { -1 };
                self.entry(&mut entries, "comm", Value::Comm(channel.comm));
                self.entry(&mut entries, "peer", Value::Signed(peer));
                self.entry(&mut entries, "tag", Value::Signed(channel.tag.into()));
            } else {
                self.entry(&mut entries, field, value);
            }
        }
        if entries.0.is_empty() {
            entries.number(annotation::FLAG, 1);
        }
        self.note(key, |value| value.take(&mut entries));
        self.entries = entries;
    }

    fn entry(&mut self, entries: &mut Fields, name: &'static str, value: Value) {
        use annotation::{FLAG, REAL, SIGNED, TEXT, UNSIGNED};
        let trace = self.export.trace;
        self.sequence.annotate(entries, annotation::ENTRY, (name, 1), |entry| {
            match value {
                Value::Unsigned(number) | Value::Duration(number) => entry.number(UNSIGNED, number),
                Value::Channel(id) => entry.number(UNSIGNED, id.0.into()),
                Value::Signed(number) => entry.number(SIGNED, number as u64),
                Value::Float(number) => entry.fixed(REAL, f64::from(number).to_bits()),
                Value::Double(number) => entry.fixed(REAL, number.to_bits()),
                Value::Flag(flag) => entry.number(FLAG, flag.into()),
                Value::Word(word) => entry.text(TEXT, word),
                Value::Region(id) => entry.text(TEXT, &trace.region(id).name),
                Value::Counter(id) => entry.text(TEXT, &trace.counter(id).name),
                Value::Comm(id) => {
                    self.comm.take_if(|last| last.0 != id);
                    entry.text(TEXT, &self.comm.get_or_insert_with(|| (id, comm_name(trace, id))).1)
                }
                Value::Label(id) => entry.text(TEXT, trace.label(id)),
                Value::Mcv(mcv) => entry.text(TEXT, &mcv.to_string()),
            };
        });
    }

    fn count(&mut self, time: u64, id: CounterId, value: Number) -> io::Result<()> {
        self.begin_event(time, event::COUNTER)?;
        let uuid = u64::from(id.0) << 35 | Kind::Counter.uuid(self.number);
        if self.counters.insert(id) {
            let counter = self.export.trace.counter(id);
            let name = match self.thread.number {
                0 => counter_name(counter),
                thread => format!("{} (thread {thread})", counter_name(counter)),
            };
            let parent = Some(Kind::Rank.uuid(self.thread.rank));
            // Counters come after all threads.
            let (order, unit) = (1 << 30 | id.0, Some(counter.unit.as_str()));
            self.sequence.describe(&Track { uuid, parent, name: &name, order, unit });
        }
        let event = self.sequence.event.number(event::TRACK, uuid);
        match value.as_i64() {
            Some(integer) => event.number(event::INTEGER_VALUE, integer as u64),
            None => event.fixed(event::REAL_VALUE, value.as_f64().to_bits()),
        };
        Ok(())
    }
}
