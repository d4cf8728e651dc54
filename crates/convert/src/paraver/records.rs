//! The records of all threads, in order of time.

use std::io;

use weft_analysis::listing::{Call, Listing, Message, Thread};
use weft_format::event::ROOT_HERE;
use weft_format::{CommId, Event, RegionId, ThreadState, TrackKind};
use weft_read::Process;

use super::Objects;
use super::coding::{self, Coding, Type, state};
use super::digits::Digits;
use super::feed::{self, Batch, Step};
use super::output::{Blank, Output, Snippet};
use super::precision::scale;
use crate::Export;
use crate::exporting::Number;
use crate::interleaved::Interleaved;
use crate::slices::{Form, Item, Slice};

struct Row<'a> {
    process: &'a Process,
    /// As in `:0:1:2:1`.
    place: Snippet,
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
    rows: Vec<Row<'a>>,
    /// By task, less one.
    first_rows: Vec<usize>,
    /// The row and time whose events are being written, and whether their line has begun.
    row: usize,
    time: u64,
    digits: Digits,
    has_line: bool,
    /// Values of counters that Paraver cannot hold.
    pub unfit: u64,
    /// Those that are not 0, but were written so.
    pub vanished: u64,
    pub user_messages: u64,
}

impl<'a> Records<'a> {
    pub fn new(export: &'a Export<'a>, objects: &'a Objects) -> Self {
        let row = |(process, thread): (_, Thread)| {
            let place =
                format!(":0:1:{}:{}", objects.tasks[thread.rank as usize], thread.number + 1);
            let is_worker = export.track(process, thread).kind() == TrackKind::Worker;
            let base = if is_worker { state::IDLE } else { state::RUNNING };
            Row { process, place: place.into(), open: Vec::new(), base, state: None, written: None }
        };
        let count = |rows: &mut usize, process: &Process| {
            Some(std::mem::replace(rows, *rows + process.threads().len()))
        };
        Self {
            export,
            objects,
            coding: Coding::new(export),
            rows: export.threads().map(row).collect(),
            first_rows: export.processes().scan(0, count).collect(),
            row: usize::MAX,
            time: 0,
            digits: Digits::of(0),
            has_line: false,
            unfit: 0,
            vanished: 0,
            user_messages: 0,
        }
    }

    pub fn write(&mut self, listing: &Listing, out: &mut Output) -> io::Result<()> {
        let (export, start) = (self.export, self.export.extent().start);
        export.begin_writing();
        let walk = |(process, thread)| export.walk(process, thread).without_messages();
        let threads = Vec::from_iter(export.threads());
        // A thread that begins later has a state until then.
        for (row, &thread) in threads.iter().enumerate() {
            if walk(thread).due().is_some_and(|born| born > start) {
                (self.row, self.time, self.digits) = (row, start, Digits::of(start));
                self.rows[row].state = Some(state::NOT_CREATED);
                self.finish_moment(out)?;
            }
        }
        let starts =
            threads.iter().map(|&(process, thread)| export.track(process, thread).life().start);
        let walks = Interleaved::new(starts, |row| walk(threads[row]));
        feed::read(export, walks, listing, |batch| self.take_batch(batch, out))?;
        self.finish_moment(out)
    }

    fn take_batch(&mut self, batch: &Batch, out: &mut Output) -> io::Result<()> {
        let (mut items, mut messages) = (batch.items.iter(), batch.messages.iter());
        let end = self.export.extent().end;
        for &(time, row, step) in &batch.steps {
            if (row as usize, time) != (self.row, self.time) {
                self.finish_moment(out)?;
                (self.row, self.time) = (row as usize, time);
                self.digits.set(time.min(end));
            }
            match step {
                Step::Call(region) => self.enter(region, out),
                Step::Leave => self.leave(out),
                Step::Item => items.next().into_iter().for_each(|item| self.take(item, out)),
                Step::Message => {
                    messages.next().map_or(Ok(()), |ends| self.communicate(ends, out))?
                }
            }
        }
        Ok(())
    }

    fn communicate(
        &self,
        (message, receive): &(Message, Call),
        out: &mut Output,
    ) -> io::Result<()> {
        let extent = self.export.extent();
        out.write(|pen| {
            pen.byte(b'3');
            for Call { thread, enter, leave } in [message.send, *receive] {
                let first = self.first_rows[self.objects.tasks[thread.rank as usize] as usize - 1];
                pen.short(&self.rows[first + thread.number as usize].place);
                pen.digits(&Digits::of(enter.max(extent.start)));
                pen.digits(&Digits::of(leave.min(extent.end)));
            }
            pen.digits(&Digits::of(message.bytes));
            pen.number(message.tag.into());
            pen.byte(b'\n');
        });
        out.hand_on_if_full()
    }

    /// Ends the line of events, and writes the thread's state if that has changed.
    #[inline(always)]
    fn finish_moment(&mut self, out: &mut Output) -> io::Result<()> {
        let Some(row) = self.rows.get_mut(self.row) else { return Ok(()) };
        let (had_line, digits) = (std::mem::take(&mut self.has_line), &self.digits);
        let changes = row.state != row.written.map(|(state, _)| state);
        if let Some((_, end)) = row.written.take_if(|_| changes) {
            out.fill(end, digits);
        }
        out.write(
            #[inline(always)]
            |pen| {
                if had_line {
                    pen.byte(b'\n');
                }
                let Some(state) = row.state.filter(|_| changes) else { return };
                pen.byte(b'1');
                pen.short(&row.place);
                pen.digits(digits);
                row.written = Some((state, pen.blank()));
                pen.byte(b':');
                if state >= 10 {
                    pen.byte(b'0' + state / 10);
                }
                pen.byte(b'0' + state % 10);
                pen.byte(b'\n');
            },
        );
        out.hand_on_if_full()
    }

    #[inline(always)]
    fn begin_line(&mut self, out: &mut Output) {
        if !std::mem::replace(&mut self.has_line, true) {
            let (place, digits) = (&self.rows[self.row].place, &self.digits);
            out.write(
                #[inline(always)]
                |pen| {
                    pen.byte(b'2');
                    pen.short(place);
                    pen.digits(digits);
                },
            );
        }
    }

    /// Inlined, so that the digits of a fixed type are constants.
    #[inline(always)]
    fn put(&mut self, (kind, value): (u32, i64), out: &mut Output) {
        self.begin_line(out);
        out.write(
            #[inline(always)]
            |pen| {
                pen.number(kind.into());
                pen.number(value);
            },
        );
    }

    #[inline(always)]
    fn put_value(&mut self, kind: Type, value: u64, out: &mut Output) {
        self.coding.legend(kind);
        self.put((kind.0, value.min(i64::MAX as u64) as i64), out);
    }

    fn put_named(&mut self, kind: Type, value: i64, label: &str, out: &mut Output) {
        let event = self.coding.fixed(kind, value, label);
        self.put(event, out);
    }

    /// Whatever a thread does ends a gap in its recording.
    #[inline(always)]
    fn end_gap(&mut self, out: &mut Output) {
        let row = &mut self.rows[self.row];
        if row.state == Some(state::TRACING_OFF) {
            row.state = Some(row.base);
            self.put_named(coding::TRACING, 1, "On", out);
        }
    }

    #[inline(always)]
    fn enter(&mut self, region: RegionId, out: &mut Output) {
        self.end_gap(out);
        self.begin_line(out);
        let (code, row) = (self.coding.code(region), &mut self.rows[self.row]);
        out.put(&code.enter);
        row.open.push((region, code.state));
        row.state = Some(code.state);
    }

    #[inline(always)]
    fn leave(&mut self, out: &mut Output) {
        self.end_gap(out);
        let row = &mut self.rows[self.row];
        let Some((region, _)) = row.open.pop() else { return };
        row.state = Some(row.open.last().map_or(row.base, |outer| outer.1));
        let uncovered = self.coding.code(region).stacked.and_then(|(kind, _)| {
            let mut around =
                row.open.iter().rev().filter_map(|open| self.coding.code(open.0).stacked);
            around.find(|outer| outer.0 == kind)
        });
        self.begin_line(out);
        let code = self.coding.code(region);
        out.put(if uncovered.is_some() { &code.leave } else { &code.leave_last });
        uncovered.into_iter().for_each(|event| self.put(event, out));
    }

    #[inline(never)]
    fn take(&mut self, item: &Item, out: &mut Output) {
        match *item {
            Item::Enter(slice) => {
                self.enter(slice.region, out);
                if slice.calls != 1 || slice.form != Form::Timed {
                    self.count_calls(slice, out);
                }
            }
            Item::Leave => self.leave(out),
            Item::Born => {
                self.rows[self.row].state = Some(self.rows[self.row].base);
                self.put_named(coding::APPLICATION, 1, "Begin", out);
            }
            Item::Died => {
                self.rows[self.row].state = None;
                self.put_named(coding::APPLICATION, 0, "End", out);
            }
            Item::Event(event, _) => {
                self.end_gap(out);
                self.take_event(event, out);
            }
        }
    }

    #[cold]
    fn count_calls(&mut self, Slice { region, calls, form }: Slice, out: &mut Output) {
        self.put_value(coding::CALLS, calls, out);
        if form == Form::Polled {
            let probes = self.export.trace.region(region).name.contains("probe");
            self.put_value(
                if probes { coding::FAILED_PROBES } else { coding::FAILED_TESTS },
                calls,
                out,
            );
        }
    }

    fn take_event(&mut self, event: Event, out: &mut Output) {
        let (trace, at, process) = (self.export.trace, self.row, self.rows[self.row].process);
        match event {
            Event::Collective { comm, root, sent, received, .. } => {
                self.put_value(coding::SENT, sent, out);
                self.put_value(coding::RECEIVED, received, out);
                self.put_value(coding::COMMUNICATOR, self.objects.comm(process, comm), out);
                if self.is_root(process, comm, root) {
                    self.put_value(coding::ROOT, 1, out);
                }
            }
            Event::Rma { target, sent, received, .. } => {
                self.put_value(coding::RMA_SIZE, sent.saturating_add(received), out);
                self.put_value(coding::RMA_TARGET, target.max(0) as u64, out);
            }
            Event::Io { bytes, .. } | Event::FileUse { bytes: bytes @ 1.., .. } => {
                self.put_value(coding::IO_SIZE, bytes, out)
            }
            Event::Acquire { lock } => self.put_value(coding::LOCK_ADDRESS, lock, out),
            Event::Release { .. } => self.put_named(coding::NAMED_LOCK, 0, "End", out),
            Event::TaskRun { task } => self.put_value(coding::TASK_ID, task, out),
            Event::TaskCreate { task, region, .. } => {
                let site = self.coding.code(region).event.1;
                if !self.coding.legend(coding::CREATED_TASK).values.contains_key(&site) {
                    self.coding.fixed(coding::CREATED_TASK, site, &self.coding.title(region));
                }
                self.put((coding::CREATED_TASK.0, site), out);
                self.put_value(coding::TASK_ID, task, out);
                self.put_named(coding::CREATED_TASK, 0, "End", out);
            }
            Event::Marker { name, text, .. } => {
                let label = match trace.label(text) {
                    "" => trace.label(name).into(),
                    text => format!("{}: {text}", trace.label(name)),
                };
                let event = self.coding.numbered(coding::MARKER, 1, &label);
                self.put(event, out);
            }
            Event::Counted { counter, amount, .. } => {
                let (kind, _) = self.coding.counter(counter, true);
                self.put((kind, amount), out);
            }
            Event::State { state: now } => {
                let row = &mut self.rows[at];
                row.base = if now == ThreadState::Paused { state::IDLE } else { state::RUNNING };
                row.state = Some(row.open.last().map_or(row.base, |inner| inner.1));
                self.put_named(coding::THREAD_STATE, now as i64, now.name(), out);
            }
            Event::Cpu { cpu } => {
                self.put_value(coding::CPU, (i64::from(cpu) + 1).max(0) as u64, out)
            }
            Event::Gap => {
                self.rows[at].state = Some(state::TRACING_OFF);
                self.put_named(coding::TRACING, 0, "Off", out);
            }
            Event::UserSend { .. } => self.user_messages += 1,
            _ => self.count(event, out),
        }
    }

    fn is_root(&self, process: &Process, comm: CommId, root: i32) -> bool {
        let own = process.membership(comm).filter(|_| !self.export.trace.comm(comm).is_inter());
        root == ROOT_HERE || own.is_some_and(|(_, rank)| rank as i32 == root)
    }

    fn count(&mut self, event: Event, out: &mut Output) {
        let Some((counter, value)) = Number::reading(event) else { return };
        let (kind, places) = self.coding.counter(counter, false);
        let Some(scaled) = scale(value, places) else {
            self.unfit += 1;
            return;
        };
        self.vanished += u64::from(scaled == 0 && value.as_f64() != 0.0);
        self.put((kind, scaled), out);
    }
}
