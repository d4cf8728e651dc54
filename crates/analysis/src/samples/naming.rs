//! Names the code between two calls after the function that its samples were in.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::symbols::Function;
use super::tally::{Presence, Stretch, Tallies};
use crate::loops::trend::Period;
use crate::model::place::{NOWHERE, Place};
use crate::names::{Label, Names, unqualified, with_site};

/// Fewer samples than this name nothing.
const MIN_SAMPLES: f64 = 4.0;

/// A function must have this share of the time, or of the excess, to give its name.
const MIN_SHARE: f64 = 0.5;

/// Labels that are those of `Names`, except where the samples know better.
pub(crate) struct Sampled<'a> {
    names: &'a Names<'a>,
    tallies: &'a Tallies,
    /// Those in the window.
    ranks: usize,
    /// Each process's stretches in a place, and in a family of places, in order of process.
    stretches: BTreeMap<Place, Vec<(usize, &'a Stretch)>>,
    /// By place, and whether it is as a cause.
    labels: RefCell<BTreeMap<(Place, bool), Option<Label>>>,
}

/// The sampled time of all threads in one step, for each of two kinds of step.
pub(crate) struct Sampling {
    /// `None` if there are too few samples.
    pub all_ns: Option<[f64; 2]>,
    /// The function that has most of the difference.
    pub function: Option<(Label, [f64; 2])>,
}

impl Stretch {
    fn of<'a>(stretches: impl Iterator<Item = &'a (usize, &'a Stretch)>) -> Self {
        let mut sum = Self::default();
        stretches.for_each(|(_, stretch)| sum.absorb(stretch));
        sum
    }

    /// The innermost function that has most of the time.
    fn hottest(&self) -> Option<(Function, &Presence)> {
        let most =
            self.functions.iter().filter(|(_, own)| own.ns as f64 > MIN_SHARE * self.ns as f64);
        let (&function, presence) = most.max_by_key(|(_, own)| own.depth)?;
        (self.samples as f64 >= MIN_SAMPLES).then_some((function, presence))
    }

    /// The innermost function that holds most of what this has above the mean, and little else.
    fn excessive(&self, all: &Self, processes: f64) -> Option<(Function, &Presence)> {
        let (ns, whole) = (self.ns as f64, self.ns as f64 - all.ns as f64 / processes);
        let excess = |(&function, own): (&Function, &Presence)| {
            own.ns as f64 - all.functions.get(&function).map_or(0, |own| own.ns) as f64 / processes
        };
        let most = || self.functions.iter().filter(|&own| excess(own) > MIN_SHARE * whole);
        let purity = |own: (&Function, &Presence)| excess(own) / own.1.ns as f64;
        let purest = most().map(purity).fold(0.0, f64::max);
        let found =
            most().filter(|&own| purity(own) >= 0.8 * purest).max_by_key(|own| own.1.depth)?;
        let is_clear = whole > 0.05 * ns && whole / ns * self.samples as f64 >= MIN_SAMPLES / 2.0;
        is_clear.then_some((*found.0, found.1))
    }
}

impl<'a> Sampled<'a> {
    pub fn new(names: &'a Names, tallies: &'a Tallies, ranks: usize) -> Self {
        let mut stretches: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (process, tally) in tallies.processes.iter().enumerate() {
            for (&place, stretch) in &tally.stretches {
                stretches.entry(place).or_default().push((process, stretch));
                if place.family() != place {
                    stretches.entry(place.family()).or_default().push((process, stretch));
                }
            }
        }
        Self { names, tallies, ranks, stretches, labels: RefCell::default() }
    }

    /// After the function in which the place spends most of its time.
    pub fn by_time(&self, place: Place) -> Option<Label> {
        self.remember(place, false, |stretches| {
            self.label(place, Stretch::of(stretches.iter()).hottest()?)
        })
    }

    /// After the function in which the busiest rank spends more time than the others.
    pub fn as_cause(&self, place: Place) -> Option<Label> {
        let family = place.family();
        let uneven = self.remember(family, true, |stretches| {
            let by_process = stretches.chunk_by(|a, b| a.0 == b.0);
            let busiest =
                by_process.max_by_key(|own| own.iter().map(|own| own.1.ns).sum::<u64>())?;
            let (own, all) = (Stretch::of(busiest.iter()), Stretch::of(stretches.iter()));
            self.label(family, own.excessive(&all, self.ranks as f64)?)
        });
        uneven.or_else(|| self.by_time(family))
    }

    /// After the function that one thread runs in a family of places, and that the process's `others`
    /// do not run as much anywhere.
    pub fn as_threads_excess(&self, family: Place, process: usize, others: f64) -> Option<Label> {
        let own = self.in_process(family, process)?;
        let all = Vec::from_iter(
            self.tallies.processes[process].stretches.values().map(|own| (process, own)),
        );
        let all = Stretch::of(all.iter());
        let excess = |own: f64, all: f64| own - (all - own) / others;
        let least = MIN_SHARE * excess(own.ns as f64, all.ns as f64);
        let most = own
            .functions
            .iter()
            .filter(|(at, own)| excess(own.ns as f64, all.functions[at].ns as f64) > least);
        let (&function, presence) =
            most.max_by_key(|(_, own)| own.depth).filter(|_| least > 0.0)?;
        self.label(family, (function, presence))
    }

    fn during(&self, periods: &[Period]) -> Stretch {
        let mut sum = Stretch::default();
        periods
            .iter()
            .filter_map(|own| self.tallies.periods.get(own))
            .for_each(|own| sum.absorb(own));
        sum
    }

    /// Sets the second kind of `steps` against the first.
    pub fn in_periods(&self, periods: [&[Period]; 2], steps: [f64; 2]) -> Sampling {
        let (both, steps) = (periods.map(|own| self.during(own)), steps.map(|own| own.max(1.0)));
        let each = |ns: &dyn Fn(&Stretch) -> u64| {
            [0, 1].map(|which| ns(&both[which]) as f64 / steps[which])
        };
        let found =
            both[1].excessive(&both[0], steps[0] / steps[1]).and_then(|(function, presence)| {
                let ns = each(&|own| own.functions.get(&function).map_or(0, |own| own.ns));
                Some((self.label(Place::Unexplained, (function, presence))?, ns))
            });
        Sampling {
            all_ns: Some(each(&|own| own.ns)).filter(|_| both[0].samples as f64 >= MIN_SAMPLES),
            function: found,
        }
    }

    /// The function that has most of the time before the first loop.
    pub fn in_start_up(&self) -> Option<Label> {
        self.label(Place::Unexplained, self.during(&[Period::StartUp]).hottest()?)
    }

    /// The share of a process's time in a family of places that belongs to the function after which
    /// it is labelled. All of it, if it is not labelled after one.
    pub fn share_of(&self, family: Place, label: &Label, process: usize) -> f64 {
        let sum = self.in_process(family, process).unwrap_or_default();
        let function = self.tallies.symbols.find(&label.region);
        match function.filter(|_| sum.ns > 0) {
            Some(function) => {
                sum.functions.get(&function).map_or(0.0, |own| own.ns as f64 / sum.ns as f64)
            }
            None => 1.0,
        }
    }

    /// `None` if no process has samples there.
    fn in_process(&self, family: Place, process: usize) -> Option<Stretch> {
        let all = self.stretches.get(&family)?;
        let rest = &all[all.partition_point(|own| own.0 < process)..];
        Some(Stretch::of(rest.iter().take_while(|own| own.0 == process)))
    }

    fn remember(
        &self,
        place: Place,
        as_cause: bool,
        find: impl FnOnce(&[(usize, &Stretch)]) -> Option<Label>,
    ) -> Option<Label> {
        let stretches = self.stretches.get(&place)?;
        self.labels.borrow_mut().entry((place, as_cause)).or_insert_with(|| find(stretches)).clone()
    }

    fn label(&self, place: Place, (function, presence): (Function, &Presence)) -> Option<Label> {
        let symbols = &self.tallies.symbols;
        let caller = presence.ns_by_caller.iter().max_by_key(|(_, ns)| **ns).map(|own| *own.0);
        let region = symbols.name(function);
        // The main program, and a module without symbols, say less than the two calls do.
        (symbols.is_function(function) && (caller.is_some() || &*region != "main")).then_some(())?;
        let site = self.tallies.hottest_lines.get(&function).map(|(_, line)| line.clone());
        let mut facts = Vec::from_iter(site.as_deref().map(str::to_owned));
        if let Some(caller) =
            caller.filter(|&caller| presence.depth > 2 && symbols.is_function(caller))
        {
            facts.push(format!("called by {}", unqualified(&symbols.name(caller))));
        } else if let Place::Between(_, to) = place
            && to != NOWHERE
            && site.is_none()
        {
            facts.push(format!("before {}", self.names.region(to).0));
        }
        let facts = Some(facts.join(", ")).filter(|facts| !facts.is_empty());
        let phrase = with_site(unqualified(&region), facts.as_deref()).into();
        Some(Label { region, site, phrase })
    }
}
