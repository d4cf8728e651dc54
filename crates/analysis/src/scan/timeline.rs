//! Writes a thread's timeline: a slice for each step, and between two steps one slice for each
//! place of work, however often it was visited. Its size thus follows the synchronisations and not
//! the events.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Counted;
use crate::model::call_tree::Node;
use crate::model::context::Context;
use crate::model::place::{Class, NOWHERE, Place, Slice, Spot};
use crate::model::rare::Rare;
use crate::spool::{Spool, Writer};

pub(crate) const IDLE: u32 = 0;
pub(crate) const UNRECORDED: u32 = 1;
/// Collects the work outside all regions until the site that ends it is known.
pub(crate) const ROOT: u32 = 2;
/// A step of no length, with which the thread takes up a chunk of a loop.
pub(crate) const CHUNK: u32 = 3;

/// In all processes together. Calls that come in any order have a pair of sites for every stretch.
const MAX_BETWEEN: usize = 1 << 18;

#[derive(Serialize, Deserialize)]
pub(crate) struct Timeline {
    /// From time zero on. The analysis takes it once the waits are found.
    #[serde(skip)]
    pub slices: Spool<Slice>,
    pub spots: Arc<[Spot]>,
    /// By spot and counter.
    pub counted: Rare<FxHashMap<(u32, u32), Counted>>,
}

pub(super) struct TimelineWriter {
    slices: Writer<Slice>,
    /// False if no waits are to be found. Steps are then only numbered.
    is_wanted: bool,
    steps: u32,
    spots: Vec<Spot>,
    paused: Option<u32>,
    between: FxHashMap<(u32, u32), u32>,
    /// Past so many of those, work is known only by the call that it leads up to.
    most_between: usize,
    /// Entries of that which were used lately.
    recent: [((u32, u32), u32); 32],
    /// By node and call.
    calls: FxHashMap<(u32, u32), u32>,
    /// The work since the last slice, by spot, and the spots that have any.
    work: Vec<u64>,
    worked: Vec<u32>,
    end: u64,
    /// The region of the last step.
    pub last_site: u32,
    /// The end and the spot of each stretch of `ROOT` in which the thread was observed.
    roots: Writer<Slice>,
    pub root_is_observed: bool,
    counted: FxHashMap<(u32, u32), Counted>,
    /// By counter, since the last step.
    counted_in_root: FxHashMap<u32, Counted>,
}

impl TimelineWriter {
    /// `outside` is the class of the track's time outside its regions.
    pub fn new(context: &Context, outside: Class) -> Self {
        let store = &context.store;
        let spots = [
            if outside == Class::EmptyQueue {
                (Place::LaunchDelay, outside)
            } else {
                (Place::Idle, Class::Idle)
            },
            (Place::Unrecorded, Class::Unrecorded),
            (Place::Between(NOWHERE, NOWHERE), Class::Work),
            (Place::Unrecorded, Class::Unrecorded),
        ];
        Self {
            slices: Writer::new(store),
            is_wanted: context.finds_waits(),
            steps: 0,
            spots: spots.map(|(place, class)| Spot::new(place, class, 0)).to_vec(),
            paused: None,
            between: FxHashMap::default(),
            most_between: (MAX_BETWEEN / context.trace.processes.len().max(1)).max(1024),
            recent: [((NOWHERE, NOWHERE), NOWHERE); 32],
            calls: FxHashMap::default(),
            work: vec![0; spots.len()],
            worked: Vec::new(),
            end: 0,
            last_site: NOWHERE,
            roots: Writer::new(store),
            root_is_observed: false,
            counted: FxHashMap::default(),
            counted_in_root: FxHashMap::default(),
        }
    }

    /// Gives the spots of an earlier scan their numbers again.
    pub fn adopt(&mut self, spots: &[Spot]) {
        for &spot in &spots[self.spots.len()..] {
            let number = self.add_spot(spot);
            if let Place::Between(from, to) = spot.place {
                self.between.insert((from, to), number);
            }
            self.calls.extend(spot.call().map(|call| ((spot.node, call), number)));
        }
    }

    #[cold]
    fn add_spot(&mut self, spot: Spot) -> u32 {
        self.spots.push(spot);
        self.work.push(0);
        self.spots.len() as u32 - 1
    }

    #[inline(always)]
    pub fn spot(&mut self, context: &Context, nodes: &mut [Node], index: usize) -> u32 {
        let node = &mut nodes[index];
        if node.spot == NOWHERE {
            let place = context.facts(node.region).place;
            node.spot = self.add_spot(Spot::new(place, node.class, index as u32));
        }
        node.spot
    }

    /// The spot of a call on a file, or a sleep. In a region, it has that region's place.
    pub fn call_spot(&mut self, around: u32, call: u32) -> u32 {
        let Spot { place, node, .. } = self.spots[around as usize];
        if let Some(&spot) = self.calls.get(&(node, call)) {
            return spot;
        }
        let place = if node == 0 { Place::Region(call) } else { place };
        let spot = self.add_spot(Spot { place, class: Class::Work, node, call });
        self.calls.insert((node, call), spot);
        spot
    }

    pub fn call_of(&self, spot: u32) -> u32 {
        self.spots[spot as usize].call
    }

    pub fn paused_spot(&mut self) -> u32 {
        let spot = Spot::new(Place::Paused, Class::Unrecorded, 0);
        let known = self.paused.unwrap_or_else(|| self.add_spot(spot));
        *self.paused.insert(known)
    }

    #[inline(always)]
    pub fn work(&mut self, spot: u32, duration: u64) {
        let work = &mut self.work[spot as usize];
        if *work == 0 && duration > 0 {
            self.worked.push(spot);
        }
        *work += duration;
    }

    /// Writes the work that led up to a step of `region`, and returns the step's index.
    #[inline(never)]
    pub fn begin_step(&mut self, region: u32) -> u32 {
        if !self.is_wanted {
            self.steps = self.steps.wrapping_add(1);
            return self.steps;
        }
        for at in 0..self.worked.len() {
            let spot = self.worked[at];
            let duration = std::mem::take(&mut self.work[spot as usize]);
            self.write_work(spot, duration, region);
        }
        self.worked.clear();
        self.end_work(region)
    }

    /// As `work` and then `begin_step`. Between two calls in a row, it is all the work there is.
    #[inline(always)]
    pub fn work_and_begin_step(&mut self, spot: u32, duration: u64, region: u32) -> u32 {
        if self.is_wanted && self.worked.is_empty() && duration > 0 {
            self.write_work(spot, duration, region);
            return self.end_work(region);
        }
        self.work(spot, duration);
        self.begin_step(region)
    }

    #[inline(always)]
    fn write_work(&mut self, spot: u32, duration: u64, region: u32) {
        let what = if spot == ROOT { self.spot_between(self.last_site, region) } else { spot };
        self.end += duration;
        self.slices.push(Slice { end: self.end, what });
    }

    #[inline(always)]
    fn end_work(&mut self, region: u32) -> u32 {
        if self.root_is_observed || !self.counted_in_root.is_empty() {
            self.name_root(region);
        }
        if region != NOWHERE {
            self.last_site = region;
        }
        self.slices.len() as u32
    }

    pub fn count(&mut self, spot: u32, counter: u32, counted: Counted) {
        match spot {
            ROOT => self.counted_in_root.entry(counter).or_default().absorb(counted),
            _ => self.counted.entry((spot, counter)).or_default().absorb(counted),
        }
    }

    /// Hands what was noted of `ROOT` to its true spot, now that a step of `region` ends it.
    #[cold]
    fn name_root(&mut self, region: u32) {
        let what = self.spot_between(self.last_site, region);
        if std::mem::take(&mut self.root_is_observed) {
            self.roots.push(Slice { end: self.end, what });
        }
        for (counter, counted) in self.counted_in_root.drain() {
            self.counted.entry((what, counter)).or_default().absorb(counted);
        }
    }

    #[inline(always)]
    pub fn end_step(&mut self, end: u64, what: u32) {
        self.end = end;
        if self.is_wanted {
            self.slices.push(Slice { end, what });
        }
    }

    #[inline(always)]
    fn spot_between(&mut self, from: u32, to: u32) -> u32 {
        let slot = (from.wrapping_mul(5).wrapping_add(to)) as usize % self.recent.len();
        if self.recent[slot].0 != (from, to) || self.recent[slot].1 == NOWHERE {
            self.recent[slot] = ((from, to), self.find_between(from, to));
        }
        self.recent[slot].1
    }

    #[cold]
    fn find_between(&mut self, from: u32, to: u32) -> u32 {
        if let Some(&spot) = self.between.get(&(from, to)) {
            return spot;
        } else if self.between.len() >= self.most_between && from != NOWHERE && to != NOWHERE {
            return self.find_between(NOWHERE, to);
        }
        let spot = self.add_spot(Spot::new(Place::Between(from, to), Class::Work, 0));
        self.between.insert((from, to), spot);
        spot
    }

    /// Also returns its `roots`.
    pub fn finish(self) -> (Timeline, Spool<Slice>) {
        (
            Timeline {
                slices: self.slices.finish(),
                spots: self.spots.into(),
                counted: self.counted.into(),
            },
            self.roots.finish(),
        )
    }
}
