//! A trace that has been read, with its waits found.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::model::place::{Class, Place, Spot};
use crate::survey::Survey;
use crate::waits::ThreadWaits;
use crate::words;
use crate::workers::Distributed;

/// All workers that opened the trace together must make the same calls on it.
pub struct Analysis<'t> {
    pub(crate) survey: Survey<'t>,
    /// By thread. Empty if the pipeline was to end with the survey.
    pub(crate) thread_waits: Distributed<ThreadWaits>,
    pub(crate) has_helpers: AtomicBool,
}

impl Analysis<'_> {
    /// Whether the other workers are waiting to take part in replays. Those must then be made one at a
    /// time, by the thread that talks to them.
    pub(crate) fn has_helpers(&self) -> bool {
        self.has_helpers.load(Relaxed)
    }

    pub(crate) fn class_ns(&self, thread: usize, wanted: impl Fn(Class) -> bool) -> u64 {
        self.spots_ns(thread, |spot| wanted(spot.class))
    }

    /// The time that a thread lost to waits.
    pub(crate) fn waiting_ns(&self, thread: usize) -> u64 {
        self.thread_waits[thread].waiting.iter().map(|(_, waiting)| waiting.ns).sum()
    }

    /// The time that counts of some of one thread's spots.
    pub(crate) fn spots_ns(&self, thread: usize, wanted: impl Fn(&Spot) -> bool) -> u64 {
        let spots = self.survey.scans[thread].timeline.spots.iter();
        spots
            .zip(&self.thread_waits[thread].spot_ns)
            .filter(|(spot, _)| wanted(spot))
            .map(|(_, ns)| ns)
            .sum()
    }

    /// By spot, the time that counts: outside waits, and in them.
    ///
    /// A polling loop is one step of one call. Here its other calls get their time back, and of the
    /// waiting only what the first has no room for.
    pub(crate) fn split_spots_ns(&self, thread: usize) -> Vec<[u64; 2]> {
        let own = &self.thread_waits[thread];
        let split = |spot| [own.own_ns(spot), own.spot_wait_ns[spot]];
        let mut times = Vec::from_iter((0..own.spot_ns.len()).map(split));
        let polled = &self.survey.scans[thread].notes.polled_within;
        let moved = Vec::from_iter(polled.iter().map(|(&(from, to), &ns)| {
            let [busy, waiting] = &mut times[from as usize];
            let part = [ns.min(*busy), ns.saturating_sub(*busy).min(*waiting)];
            (*busy, *waiting) = (*busy - part[0], *waiting - part[1]);
            (to as usize, part)
        }));
        for (to, [busy, waiting]) in moved {
            times[to] = [times[to][0] + busy, times[to][1] + waiting];
        }
        times
    }

    /// Whether edges say how the process's time follows from its threads' work. Not so for a script's
    /// programs, a pool of processes, or threads that block where weft cannot see it, as Go's do.
    pub(crate) fn is_replayed(&self, process: usize) -> bool {
        let (survey, context) = (&self.survey, &self.survey.context);
        let (trace, group) = (context.trace, &context.process_threads[process]);
        let Some(main) = context.main_thread(process) else { return false };
        let effort = &survey.scans[main].notes.effort;
        let blocks_unseen = || {
            let life = context.track(main).life();
            let known_ns = effort.cpu_ns.map(|ns| ns + effort.file_ns + effort.blocked_ns);
            let is_plain = survey.scans[main]
                .nodes
                .iter()
                .all(|node| matches!(node.class, Class::Work | Class::Blocked));
            group.slots > 1
                && is_plain
                && known_ns.is_some_and(|ns| ns < (life.end - life.start) / 4)
        };
        let is_alone = || trace.members().len() == 1 && !blocks_unseen();
        trace.processes[process].is_member
            && !context.is_profile
            && (!trace.worlds.is_empty() || is_alone())
    }

    /// Says so if a thread that ends the run slept for much of it, beside other threads or between polls.
    pub(crate) fn doubt_on_sleeps(&self) -> Option<String> {
        const HARMLESS: f64 = 0.25;
        let (survey, context) = (&self.survey, &self.survey.context);
        let is_sleep = |spot: &Spot| context.is_sleep(spot);
        let polls = |thread: usize| {
            survey.scans[thread].nodes[1..].iter().any(|node| context.is_poll(node.region))
        };
        let has_others = |&at: &usize| {
            context.process_threads[at].slots > 1 || context.main_thread(at).is_some_and(polls)
        };
        let ends = (0..context.members().len())
            .filter(has_others)
            .filter_map(|process| survey.ending(process));
        let is_plain = |&(thread, _): &(usize, u64)| {
            survey.scans[thread].nodes.iter().all(|node| node.class != Class::Runtime)
        };
        let most =
            ends.filter(is_plain).map(|(thread, _)| self.spots_ns(thread, is_sleep)).max()?;
        let share = most as f64 / survey.window_ns() as f64;
        (share > HARMLESS).then(|| {
            format!(
                "A main thread slept for {} of the run. If it was looking out for the others meanwhile, \
                 a change saves more than a replay shows.",
                words::percent(share)
            )
        })
    }

    /// Says so if a thread that ends the run slept for much of it. Nothing links a pause to its cause.
    pub(crate) fn doubt_on_pauses(&self) -> Option<String> {
        const HARMLESS: f64 = 0.05;
        let survey = &self.survey;
        let paused_ns = |(thread, _)| self.spots_ns(thread, |spot| spot.place == Place::Paused);
        let most =
            survey.chosen().filter_map(|process| survey.ending(process)).map(paused_ns).max()?;
        let share = most as f64 / survey.window_ns() as f64;
        (share > HARMLESS).then(|| {
            format!(
                "A main thread was paused for {} of the run, and ovni's events do not say what it \
                 waited for. So a change may save more than a replay shows.",
                words::percent(share)
            )
        })
    }
}
