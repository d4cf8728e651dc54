//! Goes through a track's events, and gives each polling loop whole once it has ended.

use weft_format::{
    Event, RegionId, Role, annotation_events, counter_events, ovni_events, recorder_events,
    sample_events, source_events, totals_events,
};

use super::Track;
use super::cpu_time::CpuTime;
use super::polling::{Break, PollLoop, look_for};
use crate::{Channels, Cursor};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activity {
    /// It is no new call if it goes on from another thread, a suspension or a gap.
    Enter {
        region: RegionId,
        is_call: bool,
    },
    Leave,
    /// A loop has ended, and `Walk::polls` has it.
    Polled,
    /// Nothing is known until the next timed activity. No region is open.
    Gap,
    /// The track's own events have ended. What follows only closes what they left open.
    End,
    /// Any event that is none of the `structure_events`. One that falls into a polling loop comes
    /// before that, with the time of its start.
    Event(Event),
}

/// Yields activities with their times. Every `Enter` gets its `Leave`.
pub struct Walk<'a> {
    track: Track<'a>,
    cursor: Cursor<'a>,
    /// Whether the cursor's next event can be passed on as it is.
    is_plain: bool,
    /// An event that has been read, and must wait for `Polled` or `End`.
    held: Option<(u64, Event)>,
    has_ended: bool,
    is_polling: bool,
    polls: PollLoop,
    /// Opened at the first long break in a loop.
    cpu_time: Option<Box<CpuTime<'a>>>,
    folded_events: u64,
}

impl<'a> Walk<'a> {
    pub(super) fn new(track: Track<'a>, from: u64) -> Self {
        Self {
            track,
            cursor: track.trace.events_from(track.process, track.stream(), from),
            is_plain: true,
            held: None,
            has_ended: false,
            is_polling: false,
            polls: PollLoop::default(),
            cpu_time: None,
            folded_events: 0,
        }
    }

    /// What the channel ids in the event just given stand for.
    #[inline]
    pub fn channels(&self) -> &Channels {
        self.cursor.channels()
    }

    /// How many calls the `Enter` just given stands for, if they were folded.
    #[inline]
    pub fn folded_calls(&self) -> Option<u64> {
        self.cursor.folded_calls()
    }

    /// The latest polling loop.
    pub fn polls(&self) -> &PollLoop {
        &self.polls
    }

    /// The loop that is yet to end, if there is one.
    pub fn open_polls(&self) -> Option<&PollLoop> {
        self.is_polling.then_some(&self.polls)
    }

    /// How many events have gone into polling loops.
    pub fn folded_events(&self) -> u64 {
        self.folded_events
    }

    /// The regions inside which the track began, as a forked child's does.
    pub fn inherited(&self) -> &[RegionId] {
        self.cursor.inherited()
    }

    /// For the cursor's quick ways through runs of regions and calls, which mean just what they say.
    /// `None` while the walk has something else to give first.
    #[inline(always)]
    pub fn plain_cursor(&mut self) -> Option<&mut Cursor<'a>> {
        self.is_plain.then_some(&mut self.cursor)
    }

    /// The next activity if it needs no care, and otherwise `next` has it. This is for the few loops
    /// whose speed is worth a copy of the decoder, which the compiler then joins to their own match.
    #[inline(always)]
    pub fn next_plain(&mut self) -> Option<(u64, Activity)> {
        self.is_plain.then_some(())?;
        let next = self.cursor.next_inlined();
        if let Some((time, event)) = next
            && self.cursor.still_open().is_none()
            && let Some(activity) = meaning(event)
        {
            return Some((time, activity));
        }
        (self.held, self.is_plain) = (next, false);
        None
    }

    #[inline(never)]
    fn next_with_care(&mut self) -> Option<(u64, Activity)> {
        loop {
            self.held = self.held.or_else(|| self.cursor.next());
            let Some((time, event)) =
                self.held.filter(|_| self.has_ended || self.cursor.still_open().is_none())
            else {
                return self.finish();
            };
            if self.is_polling && self.ends_loop(time, event) {
                return Some((time, Activity::Polled));
            }
            self.held = None;
            if !self.fold(time, event)
                && let Some(activity) = meaning(event)
            {
                self.is_plain = !self.is_polling && !self.has_ended;
                return Some((
                    if self.is_polling { self.polls.time.start } else { time },
                    activity,
                ));
            }
        }
    }

    fn finish(&mut self) -> Option<(u64, Activity)> {
        let end = self.held.map_or(self.track.life().end, |(time, _)| time);
        if !std::mem::replace(&mut self.has_ended, true) {
            return Some((end, Activity::End));
        }
        std::mem::take(&mut self.is_polling).then_some(())?;
        self.polls.end(end, Break::Plain, None);
        Some((end, Activity::Polled))
    }

    /// Ends the open loop, unless the event is a part of it.
    fn ends_loop(&mut self, time: u64, event: Event) -> bool {
        if !event.is_timed() || matches!(event, Event::Flush { .. }) {
            return false;
        }
        let last = self.polls.judge_break(time, |stretch| {
            let cpu_time = self.cpu_time.get_or_insert_with(|| CpuTime::new(self.track).into());
            cpu_time.off_cpu_ns(stretch)
        });
        if matches!(event, Event::Poll { .. }) && self.polls.goes_on_at(time, last) {
            return false;
        }
        let entered = match meaning(event) {
            Some(Activity::Enter { region, .. }) => Some(region),
            _ => None,
        };
        self.polls.end(time, last, entered);
        self.polls.leads_into =
            self.polls.leads_into.or(entered.filter(|&region| self.completes_loop(region, time)));
        self.is_polling = false;
        true
    }

    /// Whether a loop that cannot complete its requests spun right up to this call, which does.
    fn completes_loop(&self, entered: RegionId, time: u64) -> bool {
        /// A longer break is work.
        const AT_ONCE_NS: u64 = 20_000;
        let trace = self.track.trace;
        trace.region(entered).role == Role::Completion
            && trace.region(self.polls.region()).name.starts_with("MPI_Request_get_status")
            && self.polls.spins()
            && time.saturating_sub(self.polls.time.end) <= AT_ONCE_NS
    }

    /// Takes the event into the open loop or a new one, if it belongs there.
    fn fold(&mut self, time: u64, event: Event) -> bool {
        if let Event::Poll { region, calls, inside, span } = event {
            if !std::mem::replace(&mut self.is_polling, true) {
                self.polls.begin(time);
            }
            self.polls.add(region, calls.0.into(), inside.0, time..time.saturating_add(span.0));
        } else if let (Event::Await { request }, true) = (event, self.is_polling) {
            look_for(&mut self.polls.awaited, request);
        } else if let (Event::Probe { channel }, true) = (event, self.is_polling) {
            look_for(&mut self.polls.probed, self.cursor.channels().get(channel));
        } else {
            return false;
        }
        self.folded_events += 1;
        true
    }
}

/// `None` for an event that means nothing on its own.
#[inline(always)]
fn meaning(event: Event) -> Option<Activity> {
    match event {
        Event::Enter { region } => Some(Activity::Enter { region, is_call: true }),
        Event::Resume { region } => Some(Activity::Enter { region, is_call: false }),
        Event::Leave => Some(Activity::Leave),
        Event::Gap => Some(Activity::Gap),
        Event::Poll { .. } | Event::Open { .. } | Event::Calls { .. } => None,
        recorder_events!()
        | annotation_events!()
        | counter_events!()
        | sample_events!()
        | source_events!()
        | ovni_events!()
        | totals_events!() => Some(Activity::Event(event)),
    }
}

impl Iterator for Walk<'_> {
    type Item = (u64, Activity);

    #[inline(never)]
    fn next(&mut self) -> Option<Self::Item> {
        self.next_plain().or_else(|| self.next_with_care())
    }
}
