//! Measures that are counted together: which of their events share the physical counters, and
//! what their readings come to when groups have to take turns.
//!
//! Where cores are of several kinds, each kind has groups of its own, and a measure is the sum over
//! them. So a thread is counted wherever it runs, and may be bound at any time. A group's clock
//! runs on while its thread is on another kind, so the kernel's two times alone would take that
//! for a missed turn. `Set::times` first shares the time out among the kinds.

use crate::{Backend, Group, MAX_GROUP, Measure, Native, Refusal, Term, Times};

/// Groups are switched and read one after another, and a thread runs for a moment before it is
/// bound. So one part in this many of its time may be missing without a count being inexact.
const NEGLIGIBLE: u64 = 200;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    pub value: i64,
    /// Whether it was scaled up from part of the time.
    pub estimated: bool,
    /// Whether it lacks time that the thread spent on cores with no event for it.
    pub is_partial: bool,
}

#[derive(Clone, Copy, Default)]
struct Reading {
    values: [u64; MAX_GROUP],
    times: Times,
}

struct Member<G> {
    group: G,
    events: Vec<Native>,
    now: Reading,
    /// As of the last `mark`.
    marked: Reading,
}

impl<G> Member<G> {
    fn unit(&self) -> Option<u32> {
        self.events[0].unit
    }
}

/// Gives a group's times from its last reading and its mark.
type Span = fn(Times, Times) -> Times;

const SINCE_MARK: Span = |now, marked| Times {
    enabled: now.enabled.wrapping_sub(marked.enabled),
    running: now.running.wrapping_sub(marked.running),
};
const WHOLE_RUN: Span = |now, _| now;

pub struct Set<G> {
    members: Vec<Member<G>>,
    /// For each term of each measure: its weight, its group and its place there.
    terms: Vec<Vec<(i64, usize, usize)>>,
}

impl<G: Group> Set<G> {
    /// The set starts switched off. Without `may_take_turns`, all must fit at once.
    pub fn open<B: Backend<Group = G>>(
        backend: &B,
        measures: &[Measure],
        may_take_turns: bool,
    ) -> Result<Self, Refusal> {
        let has_units = measures.iter().flat_map(|m| &m.terms).any(|t| t.native.unit.is_some());
        let kinds = if has_units { backend.core_kinds() } else { Vec::new() };
        let units = Vec::from_iter(kinds.iter().filter_map(|kind| kind.unit));
        let bundles = measures.iter().map(|measure| bundles_of(measure, &units));
        let bundles = bundles.collect::<Result<Vec<_>, _>>()?;
        let mut groups = allocate(backend, bundles.iter().flatten())?;
        if !may_take_turns && take_turns(&groups) {
            return Err(Refusal::NoRoom);
        }
        // A kind with nothing to count still has to tell how long the thread was on it.
        for &unit in &units {
            if groups.iter().all(|group| group[0].unit != Some(unit)) {
                groups.push(vec![Native { unit: Some(unit), ..Native::INSTRUCTIONS }]);
            }
        }
        let places = |terms: &&[Term]| {
            let terms = terms.iter();
            let has_all = |group: &Vec<_>| terms.clone().all(|term| group.contains(&term.native));
            let home = groups.iter().position(has_all).unwrap_or(0);
            let place = |native| {
                let mut candidates = groups.iter().enumerate().skip(home);
                candidates
                    .find_map(|(at, group)| Some((at, group.iter().position(|&n| n == native)?)))
            };
            let placed = terms.clone().filter_map(|term| Some((term.weight, place(term.native)?)));
            Vec::from_iter(placed.map(|(weight, (group, at))| (weight, group, at)))
        };
        let terms = bundles.iter().map(|own| own.iter().flat_map(places).collect()).collect();
        let member = |events: Vec<Native>| {
            let (now, marked) = Default::default();
            Ok(Member { group: backend.open(&events)?, events, now, marked })
        };
        Ok(Self { members: groups.into_iter().map(member).collect::<Result<_, _>>()?, terms })
    }

    pub fn groups(&self) -> impl Iterator<Item = &G> {
        self.members.iter().map(|member| &member.group)
    }

    pub fn groups_mut(&mut self) -> impl Iterator<Item = &mut G> {
        self.members.iter_mut().map(|member| &mut member.group)
    }

    pub fn switch(&self, on: bool) {
        self.groups().for_each(|group| group.switch(on));
    }

    /// Reads the counters. `None` if they are gone.
    #[inline(always)]
    pub fn read(&mut self) -> Option<()> {
        for Member { group, events, now, .. } in &mut self.members {
            now.times = group.read(&mut now.values[..events.len()])?;
        }
        Some(())
    }

    /// Makes the last reading the zero of later counts.
    pub fn mark(&mut self) {
        self.members.iter_mut().for_each(|member| member.marked = member.now);
    }

    /// Each measure from the mark to the last reading, scaled by how much of that span it was
    /// counted. `None` for one that has not had a turn.
    pub fn totals(&self) -> impl Iterator<Item = Option<Count>> {
        self.counts(SINCE_MARK)
    }

    /// As `totals`, for spans too short for every group to have a turn. Each is scaled by its share
    /// of the whole run, so one span is often too high or zero, but the sum of many is right.
    pub fn increments(&self) -> impl Iterator<Item = Option<Count>> {
        self.counts(WHOLE_RUN)
    }

    fn counts(&self, span: Span) -> impl Iterator<Item = Option<Count>> {
        let add = move |sum: Count, &(weight, group, at): &(i64, usize, usize)| {
            let member @ Member { now, marked, .. } = &self.members[group];
            let Times { enabled, running } = self.times(member, span);
            let mut value = u128::from(now.values[at].wrapping_sub(marked.values[at]));
            if running < enabled {
                let scaled = value * u128::from(enabled) + u128::from(running / 2);
                value = scaled.checked_div(running.into())?;
            }
            Some(Count {
                value: sum.value.wrapping_add(weight.wrapping_mul(value as i64)),
                estimated: sum.estimated || running < enabled,
                ..sum
            })
        };
        self.terms.iter().map(move |terms| {
            let nothing = Count { is_partial: self.is_partial(terms), ..Count::default() };
            terms.iter().try_fold(nothing, add)
        })
    }

    /// A group's times, without that which the thread spent on other kinds of core.
    fn times(&self, member: &Member<G>, span: Span) -> Times {
        let own = span(member.now.times, member.marked.times);
        let Some(unit) = member.unit() else { return own };
        let on_units = self.members.iter().filter(|other| other.unit().is_some());
        let enabled = on_units.map(|other| span(other.now.times, other.marked.times).enabled).min();
        let here = u128::from(enabled.unwrap_or(0)) * self.running(span, |other| other == unit);
        let enabled =
            here.checked_div(self.running(span, |_| true)).map_or(own.enabled, |t| t as u64);
        let is_whole = own.running >= enabled - enabled / NEGLIGIBLE;
        Times { enabled: if is_whole { own.running } else { enabled }, ..own }
    }

    /// Whether the thread has run, since the mark, on a kind of core that has none of these terms.
    fn is_partial(&self, terms: &[(i64, usize, usize)]) -> bool {
        let units = || terms.iter().map(|term| self.members[term.1].unit());
        let lacks = |unit| units().all(|own| own.is_some_and(|own| own != unit));
        self.running(SINCE_MARK, lacks) * u128::from(NEGLIGIBLE)
            > self.running(SINCE_MARK, |_| true)
    }

    /// For how long the groups of some kinds of core counted, added up.
    fn running(&self, span: Span, is_wanted: impl Fn(u32) -> bool) -> u128 {
        let wanted = self.members.iter().filter(|member| member.unit().is_some_and(&is_wanted));
        wanted.map(|member| u128::from(span(member.now.times, member.marked.times).running)).sum()
    }
}

/// A measure's terms for each kind of core, of those that have these units.
fn bundles_of<'a>(measure: &'a Measure, units: &[u32]) -> Result<Vec<&'a [Term]>, Refusal> {
    let is_wanted = |terms: &&[Term]| terms[0].native.unit.is_none_or(|u| units.contains(&u));
    let wanted = Vec::from_iter(measure.terms_by_kind().filter(is_wanted));
    if wanted.is_empty() { Err(Refusal::Unsupported) } else { Ok(wanted) }
}

/// Whether some kind of core has several groups of hardware events.
fn take_turns(groups: &[Vec<Native>]) -> bool {
    let leaders = || groups.iter().map(|group| group[0]).filter(|event| !event.is_software());
    leaders().any(|one| leaders().filter(|other| other.unit == one.unit).count() > 1)
}

/// Splits the events into groups that each fit: one for the hardware if that is possible. The
/// terms of a measure stay together where they can, since a difference of estimates is poor.
fn allocate<'a, B: Backend>(
    backend: &B,
    bundles: impl Iterator<Item = &'a &'a [Term]>,
) -> Result<Vec<Vec<Native>>, Refusal> {
    let mut bundles: Vec<Vec<Native>> =
        bundles.map(|terms| terms.iter().map(|term| term.native).collect()).collect();
    bundles.sort_by_key(|bundle| std::cmp::Reverse(bundle.len()));
    let mut groups = Vec::new();
    for bundle in bundles {
        if !place(backend, &mut groups, &bundle)? {
            for event in bundle {
                place(backend, &mut groups, &[event])?.then_some(()).ok_or(Refusal::NoRoom)?;
            }
        }
    }
    Ok(groups)
}

/// Adds the events to the group that needs the fewest more, or to a new one. False if they do not
/// even fit there.
fn place<B: Backend>(
    backend: &B,
    groups: &mut Vec<Vec<Native>>,
    events: &[Native],
) -> Result<bool, Refusal> {
    let with_events = |mut group: Vec<Native>| {
        for event in events {
            group.extend(Some(event).filter(|event| !group.contains(event)));
        }
        group
    };
    let mut trials: Vec<_> = groups.iter().cloned().map(with_events).enumerate().collect();
    trials.sort_by_key(|(at, trial)| trial.len() - groups[*at].len());
    trials.push((groups.len(), with_events(Vec::new())));
    for (at, trial) in trials {
        // In a group with hardware, software events would take turns for no reason.
        let sort = |event: &Native| (event.is_software(), event.unit);
        let alike = trial.iter().all(|event| sort(event) == sort(&trial[0]));
        if !alike || trial.len() > MAX_GROUP {
            continue;
        }
        match backend.open(&trial) {
            Ok(_) => {
                groups.resize(groups.len().max(at + 1), Vec::new());
                groups[at] = trial;
                return Ok(true);
            }
            Err(Refusal::NoRoom) => {}
            Err(refusal) => return Err(refusal),
        }
    }
    Ok(false)
}
