//! The records of all threads, in order of time.

use std::io;

use weft_analysis::listing::{Listing, Message, Thread};
use weft_format::event::ROOT_HERE;
use weft_format::{CommId, Event, RegionId, Role, ThreadState};
use weft_read::Process;

use super::Objects;
use super::coding::{self, Coding, Type, state};
use super::output::{Blank, Output, put_number};
use super::precision::scale;
use crate::Export;
use crate::exporting::Number;
use crate::walk::{Form, Interleaved, Item, Slice};

struct Row<'a> {
    process: &'a Process,
    /// As in `:0:1:2:1`.
    place: Vec<u8>,
    /// The open regions, with the state in each.
    open: Vec<(RegionId, u8)>,
    /// The state outside all regions.
    base: u8,
    /// `None` once the thread has ended.
    state: Option<u8>,
    /// The state that was last written, and its missing end.
    written: Option<(u8, Blank)>,
}

pub struct Records<'a> {
    export: &'a Export<'a>,
    objects: &'a Objects,
    pub coding: Coding<'a>,
    pub output: Output,
    rows: Vec<Row<'a>>,
    /// The types and values of one thread at one time.
    events: Vec<u8>,
    /// Values of counters that Paraver cannot hold.
    pub unfit: u64,
    /// Those that are not 0, but were written so.
    pub vanished: u64,
    pub user_messages: u64,
}

/// Whether the thread belongs to an OpenMP runtime, and so is idle outside its regions.
fn is_worker(export: &Export, process: &Process, thread: Thread) -> bool {
    let mut events = export.trace.events(process, &process.threads()[thread.number as usize]);
    let first = events.find_map(|(_, event)| match event {
        Event::Enter { region } | Event::Resume { region } => {
            Some(export.trace.region(region).role)
        }
        _ => None,
    });
    thread.number > 0 && first.is_none_or(|role| role == Role::ImplicitTask)
}

impl<'a> Records<'a> {
    pub fn new(export: &'a Export<'a>, objects: &'a Objects, output: Output) -> Self {
        let row = |(process, thread)| {
            let mut place = Vec::new();
            objects.put_place(&mut place, thread);
            let base =
                if is_worker(export, process, thread) { state::IDLE } else { state::RUNNING };
            Row { process, place, open: Vec::new(), base, state: None, written: None }
        };
        let rows = export.threads().map(row).collect();
        let coding = Coding::new(export);
        Self {
            export,
            objects,
            coding,
            output,
            rows,
            events: Vec::new(),
            unfit: 0,
            vanished: 0,
            user_messages: 0,
        }
    }

    pub fn write(&mut self, listing: &Listing) -> io::Result<()> {
        let export = self.export;
        let walks = export.threads().map(|(process, thread)| export.walk(process, thread));
        let mut messages = listing.sent(export.threads().map(|(_, thread)| thread)).peekable();
        let extent = export.extent();
        self.mark_unborn(extent.start)?;
        // The thread and time whose events are being gathered, and when the next message is due.
        let (mut moment, mut due) = (None, 0);
        for (row, time, item) in Interleaved::new(walks) {
            if let Some((row, time)) = moment.replace((row, time)).filter(|&m| m != (row, time)) {
                self.finish_moment(row, time.min(extent.end))?;
            }
            if due <= time {
                while let Some(message) = messages.next_if(|message| message.send.enter <= time) {
                    self.communicate(&message)?;
                }
                due = messages.peek().map_or(u64::MAX, |message| message.send.enter);
            }
            self.take(row, item);
        }
        moment.map_or(Ok(()), |(row, time)| self.finish_moment(row, time.min(extent.end)))?;
        self.output.flush()
    }

    /// Gives the threads that begin after `start` a state until then.
    fn mark_unborn(&mut self, start: u64) -> io::Result<()> {
        let export = self.export;
        for (row, (process, thread)) in export.threads().enumerate() {
            if export.walk(process, thread).next().is_some_and(|(born, _)| born > start) {
                self.rows[row].state = Some(state::NOT_CREATED);
                self.finish_moment(row, start)?;
            }
        }
        export.begin_writing();
        Ok(())
    }

    fn communicate(&mut self, message: &Message) -> io::Result<()> {
        let Some(receive) = self.export.arrival(message) else { return Ok(()) };
        let (text, extent) = (&mut self.output.text, self.export.extent());
        text.push(b'3');
        for call in [message.send, receive] {
            self.objects.put_place(text, call.thread);
            put_number(text, call.enter.max(extent.start));
            put_number(text, call.leave.min(extent.end));
        }
        put_number(text, message.bytes);
        put_number(text, message.tag);
        self.output.end_line()
    }

    #[inline]
    fn finish_moment(&mut self, row: usize, time: u64) -> io::Result<()> {
        let (row, output) = (&mut self.rows[row], &mut self.output);
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(time).as_bytes();
        let begin = |output: &mut Output, kind: u8| {
            output.text.push(kind);
            output.text.extend_from_slice(&row.place);
            output.text.push(b':');
            output.text.extend_from_slice(digits);
        };
        if !self.events.is_empty() {
            begin(output, b'2');
            output.text.append(&mut self.events);
            output.end_line()?;
        }
        if row.state == row.written.map(|(state, _)| state) {
            return Ok(());
        }
        if let Some((_, end)) = row.written.take() {
            output.fill(end, digits)?;
        }
        let Some(state) = row.state else { return Ok(()) };
        begin(output, b'1');
        row.written = Some((state, output.blank()));
        put_number(&mut output.text, state);
        output.end_line()
    }

    fn put(&mut self, (kind, value): (u32, i64)) {
        put_number(&mut self.events, kind);
        put_number(&mut self.events, value);
    }

    fn put_value(&mut self, kind: Type, value: u64) {
        self.coding.legend(kind);
        self.put((kind.0, value.min(i64::MAX as u64) as i64));
    }

    fn put_named(&mut self, kind: Type, value: i64, label: &str) {
        let event = self.coding.fixed(kind, value, label);
        self.put(event);
    }

    #[inline]
    fn take(&mut self, at: usize, item: Item) {
        if self.rows[at].state == Some(state::TRACING_OFF) && !matches!(item, Item::Died) {
            self.rows[at].state = Some(self.rows[at].base);
            self.put_named(coding::TRACING, 1, "On");
        }
        let row = &mut self.rows[at];
        match item {
            Item::Enter(slice) => {
                let code = self.coding.code(slice.region);
                self.events.extend_from_slice(&code.enter);
                let state = code.state;
                row.open.push((slice.region, state));
                row.state = Some(state);
                if slice.calls != 1 || slice.form != Form::Timed {
                    self.count_calls(slice);
                }
            }
            Item::Leave => {
                if let Some((region, _)) = row.open.pop() {
                    let code = self.coding.code(region);
                    self.events.extend_from_slice(&code.leave);
                    if let Some((kind, _)) = code.stacked {
                        let around = row.open.iter().rev();
                        let mut around = around.filter_map(|open| self.coding.code(open.0).stacked);
                        let value = around.find(|outer| outer.0 == kind).map_or(0, |outer| outer.1);
                        put_number(&mut self.events, kind);
                        put_number(&mut self.events, value);
                    }
                }
                row.state = Some(row.open.last().map_or(row.base, |outer| outer.1));
            }
            Item::Born => {
                row.state = Some(row.base);
                self.put_named(coding::APPLICATION, 1, "Begin");
            }
            Item::Died => {
                row.state = None;
                self.put_named(coding::APPLICATION, 0, "End");
            }
            Item::Event(event, _) => self.take_event(at, event),
        }
    }

    #[cold]
    fn count_calls(&mut self, Slice { region, calls, form }: Slice) {
        self.put_value(coding::CALLS, calls);
        if form == Form::Polled {
            let probes = self.export.trace.region(region).name.contains("probe");
            self.put_value(
                if probes { coding::FAILED_PROBES } else { coding::FAILED_TESTS },
                calls,
            );
        }
    }

    fn take_event(&mut self, at: usize, event: Event) {
        let (trace, process) = (self.export.trace, self.rows[at].process);
        match event {
            Event::Collective { comm, root, sent, received, .. } => {
                self.put_value(coding::SENT, sent);
                self.put_value(coding::RECEIVED, received);
                self.put_value(coding::COMMUNICATOR, self.objects.comm(process, comm));
                if self.is_root(process, comm, root) {
                    self.put_value(coding::ROOT, 1);
                }
            }
            Event::Rma { target, sent, received, .. } => {
                self.put_value(coding::RMA_SIZE, sent.saturating_add(received));
                self.put_value(coding::RMA_TARGET, target.max(0) as u64);
            }
            Event::Io { bytes, .. } => self.put_value(coding::IO_SIZE, bytes),
            Event::Acquire { lock } => self.put_value(coding::LOCK_ADDRESS, lock),
            Event::Release { .. } => self.put_named(coding::NAMED_LOCK, 0, "End"),
            Event::TaskRun { task } => self.put_value(coding::TASK_ID, task),
            Event::TaskCreate { task, region, .. } => {
                let site = self.coding.code(region).event.1;
                if !self.coding.legend(coding::CREATED_TASK).values.contains_key(&site) {
                    self.coding.fixed(coding::CREATED_TASK, site, &self.coding.title(region));
                }
                self.put((coding::CREATED_TASK.0, site));
                self.put_value(coding::TASK_ID, task);
                self.put_named(coding::CREATED_TASK, 0, "End");
            }
            Event::Marker { name, text, .. } => {
                let label = match trace.label(text) {
                    "" => trace.label(name).into(),
                    text => format!("{}: {text}", trace.label(name)),
                };
                let event = self.coding.numbered(coding::MARKER, 1, &label);
                self.put(event);
            }
            Event::Counted { counter, amount, .. } => {
                let (kind, _) = self.coding.counter(counter, true);
                self.put((kind, amount));
            }
            Event::State { state: now } => {
                let row = &mut self.rows[at];
                row.base = if now == ThreadState::Paused { state::IDLE } else { state::RUNNING };
                row.state = Some(row.open.last().map_or(row.base, |inner| inner.1));
                self.put_named(coding::THREAD_STATE, now as i64, now.name());
            }
            Event::Cpu { cpu } => self.put_value(coding::CPU, (i64::from(cpu) + 1).max(0) as u64),
            Event::Gap => {
                self.rows[at].state = Some(state::TRACING_OFF);
                self.put_named(coding::TRACING, 0, "Off");
            }
            Event::UserSend { .. } => self.user_messages += 1,
            _ => self.count(event),
        }
    }

    fn is_root(&self, process: &Process, comm: CommId, root: i32) -> bool {
        let own = process.seat(comm).filter(|_| !self.export.trace.comm(comm).is_inter());
        root == ROOT_HERE || own.is_some_and(|(_, rank)| rank as i32 == root)
    }

    fn count(&mut self, event: Event) {
        let Some((counter, value)) = Number::reading(event) else { return };
        let (kind, places) = self.coding.counter(counter, false);
        let Some(scaled) = scale(value, places) else {
            self.unfit += 1;
            return;
        };
        self.vanished += u64::from(scaled == 0 && value.as_f64() != 0.0);
        self.put((kind, scaled));
    }
}
