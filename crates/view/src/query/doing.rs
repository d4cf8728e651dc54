//! What a thread does at some time, by the name that the report has for it, and what a wait is for.

use std::ops::Range;

use serde::Serialize;
use weft_analysis::report::Around;
use weft_analysis::report::LAUNCH_DELAY;
use weft_analysis::table::place;
use weft_read::activity;

use super::Index;
use crate::index::paths::{Path, mask};
use crate::index::track::{Class, Key, Node, Slice};
use crate::index::{Sample, Wait};

/// A stretch is named by what its thread does at this many moments.
const PROBES: u64 = 15;
const IDLE: &str = "(idle, or not recorded)";
const MAX_HOPS: usize = 8;

#[derive(Clone, Serialize)]
pub struct Doing {
    pub row: usize,
    pub time: u64,
    pub name: String,
    /// The name with its site.
    pub label: String,
    #[serde(skip)]
    pub site: Option<String>,
}

pub fn probes(span: &Range<u64>) -> impl Iterator<Item = u64> + use<> {
    let (start, length) = (span.start, span.end.saturating_sub(span.start));
    (0..PROBES).map(move |at| start + (length as f64 * (at as f64 + 0.5) / PROBES as f64) as u64)
}

/// Work, or a sleep: the only region that has no class.
pub fn is_own(key: Key) -> bool {
    key.class() == Class::Work as usize || key.class() == Class::Nothing as usize && key.id() > 0
}

impl<'a> Index<'a> {
    /// The nearest sample in the same stretch of work.
    pub fn sample_near(self, row: usize, time: u64) -> Option<&'a Sample> {
        let (slice, samples) = (self.timeline.track(row).at(time)?, self.overlay?.samples());
        is_own(slice.key).then_some(())?;
        let before = samples.within(row, slice.start..time).last();
        let after = samples.within(row, time..slice.end).first();
        // The later one stands for the time that leads up to it.
        let covering = after.filter(|sample| sample.start <= time);
        covering.or(before.into_iter().chain(after).min_by_key(|own| own.time.abs_diff(time)))
    }

    /// For a slice in no region, the region of the next or the last call. Calls on files and sleeps
    /// are part of the code around them.
    pub fn call_beside(self, row: usize, slice: &Slice, forwards: bool) -> Option<u32> {
        let paths = self.timeline.paths();
        let path = |other: &Slice| paths[other.key.id() as usize];
        let is_call = |own: &Path| {
            own.depth == 1 && !self.trace.regions[own.region as usize].role.is_own_call()
        };
        let calls =
            paths.iter().filter(|own| is_call(own)).fold(0, |all, own| all | mask(own.region));
        let fits = |other: &Slice| {
            let is_beyond =
                if forwards { other.start >= slice.end } else { other.end <= slice.start };
            is_beyond && other.entry && is_call(&path(other))
        };
        let window = if forwards { slice.end..u64::MAX } else { 0..slice.start };
        let promising = |node: &Node| node.floor <= 1 && node.mask & calls != 0;
        self.timeline
            .track(row)
            .find(window, forwards, &promising, &fits)
            .map(|at| path(&at).region)
    }

    pub fn doing(self, row: usize, time: u64) -> Doing {
        let (name, site) = self.name_at(row, time);
        let label = place(&name, &site.as_deref().map(Into::into));
        Doing { row, time, name, label, site }
    }

    fn name_at(self, row: usize, time: u64) -> (String, Option<String>) {
        let slice = self.timeline.track(row).at(time);
        let Some(slice) = slice.filter(|own| own.key != Key::NOTHING) else {
            return (IDLE.into(), None);
        };
        let path = self.timeline.paths()[slice.key.id() as usize];
        let around = match path.depth {
            0 => (self.call_beside(row, &slice, true).map(Around::Before))
                .or_else(|| self.call_beside(row, &slice, false).map(Around::After))
                .unwrap_or(Around::Nothing),
            _ => Around::Inside(path.region),
        };
        let known = self.overlay.and_then(|overlay| overlay.place(around));
        let known = known.map(|own| (own.name.to_string(), own.site.as_deref().map(String::from)));
        if path.depth > 0 {
            let name = &self.trace.regions[path.region as usize].name;
            return known.unwrap_or_else(|| (name.clone(), None));
        }
        // The report's name is that of most of the place, and a sample here may know better.
        let sampled =
            self.overlay.zip(self.sample_near(row, time)).and_then(|(overlay, sample)| {
                let (all, name) = (overlay.samples(), known.as_ref().map(|own| &*own.0));
                let stack = all.stack(sample.stack);
                let agrees = stack.functions.iter().any(|&own| Some(all.function(own)) == name);
                let function = all.function(stack.own_function()?);
                let site = all.line(sample).map(|line| line.site());
                (!agrees && !function.starts_with('(')).then(|| (function.into(), site))
            });
        sampled.or(known).unwrap_or_else(|| ("code outside all regions".into(), None))
    }

    /// What a thread does for most of a stretch. Work counts double, and waiting hardly.
    pub fn mostly_doing(self, row: usize, span: &Range<u64>) -> Doing {
        let (track, mut seen) = (self.timeline.track(row), Vec::<(Vec<Doing>, u64)>::new());
        for time in probes(span) {
            let weight = match track.at(time).map(|slice| slice.key) {
                _ if self.wait_at(row, time).is_some() => 1,
                Some(key) if is_own(key) => 4 * PROBES,
                Some(key) if key != Key::NOTHING => 2 * PROBES,
                _ => 1,
            };
            let doing = self.doing(row, time);
            match seen.iter_mut().find(|own| own.0[0].name == doing.name) {
                Some((alike, sum)) => {
                    alike.push(doing);
                    *sum += weight;
                }
                None => seen.push((vec![doing], weight)),
            }
        }
        let (mut alike, _) = seen.into_iter().max_by_key(|own| own.1).expect("there are probes");
        alike.swap_remove(alike.len() / 2)
    }

    pub fn wait_at(self, row: usize, time: u64) -> Option<Wait> {
        self.overlay?.wait_at(row, time)
    }

    /// What the awaited thread does meanwhile. If that mostly waits too, it is the cause of its wait.
    pub fn cause(self, row: usize, wait: &Wait) -> Option<Doing> {
        let (mut seen, mut span) = (vec![row], wait.start..wait.end);
        let mut row = wait.awaited?;
        while seen.len() < MAX_HOPS {
            seen.push(row);
            let onward = |own: Wait| Some((own.awaited.filter(|next| !seen.contains(next))?, own));
            let waits =
                Vec::from_iter(probes(&span).filter_map(|at| onward(self.wait_at(row, at)?)));
            if waits.len() as u64 <= PROBES / 2 {
                break;
            }
            let (next, further) = waits[waits.len() / 2];
            (row, span) = (next, span.start.max(further.start)..span.end.min(further.end));
        }
        let mut doing = self.mostly_doing(row, &span);
        // An empty queue that is waited for has yet to begin what was launched.
        let kind = self.threads.track(self.trace, row).kind();
        if doing.name == IDLE && activity::Class::outside(kind) == activity::Class::EmptyQueue {
            (doing.name, doing.label) = (LAUNCH_DELAY.into(), LAUNCH_DELAY.into());
        }
        Some(doing)
    }
}
