//! Which of the rates at which calls repeat is that of the steps.
//!
//! **Problem.** A solver's iterations repeat faster than the steps, and a list's rebuilding slower.
//! Both look like a loop in a loop.
//!
//! **Method.** Markers that come equally often form a *level*. The steps are the fastest level that
//! is no inner loop, and `is_inner` has the signs of one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use weft_format::Role;

use super::calls::{Calls, Condition, Marker};
use super::census::{MIN_TURNS, Seen};

const MAX_LEVELS: usize = 48;
/// A level is judged by so many of its first turns.
const MAX_TURNS: usize = 600;
/// Levels that differ by less than this factor are one loop, with calls in only some turns.
const NEAR: f64 = 1.9;
/// The most stages, directions or correctors that are taken for parts of a step.
const MAX_PARTS: usize = 8;
const NOISE_NS: u64 = 5_000;

/// Markers that come `every` so often in each turn.
#[derive(Clone, Copy, Debug)]
pub(super) struct Beat {
    pub marker: Marker,
    pub seen: Seen,
    pub every: u64,
}

struct Turn {
    time: u64,
    worked: u64,
    /// How often each level had come by then.
    counts: Vec<u64>,
}

struct Level {
    beat: Beat,
    count: u64,
    /// How many sites come a whole number of times in each turn.
    votes: usize,
    /// Whether it is the rate of a site, and not only of a way to one.
    is_solid: bool,
    /// Whether its calls only begin messages, which something rarer must then complete.
    only_posts: bool,
    /// Its place in `Turn::counts`, and the turns of the marker there.
    source: usize,
}

struct Levels {
    all: Vec<Level>,
    turns: Vec<Vec<Turn>>,
}

/// Takes the markers that span a loop, and returns those that count its steps exactly.
pub(super) fn find_beats(
    calls: &Calls,
    time: &Range<u64>,
    mut markers: Vec<(Marker, Seen)>,
) -> Vec<Beat> {
    markers.sort_by_key(|(_, seen)| seen.count);
    let mut levels = Levels { all: group(calls, &markers), turns: Vec::new() };
    levels.follow(calls, time);
    levels.add_cycles(&markers);
    levels.join_bursts(calls, &markers);
    let Some(steps) = levels.choose() else { return Vec::new() };
    let beats = markers.iter().map(|&(marker, seen)| Beat { marker, seen, every: 1 });
    let beats = beats.filter(|beat| beat.seen.count == steps.beat.seen.count);
    beats.map(|beat| Beat { every: steps.beat.every, ..beat }).collect()
}

fn is_site(marker: &Marker) -> bool {
    marker.condition == Condition::Always
}

/// Start-up and shut-down add a few calls.
fn is_about(count: u64, wanted: u64) -> bool {
    count.abs_diff(wanted) <= wanted / 100 + u64::from(wanted >= 10)
}

fn votes(markers: &[(Marker, Seen)], turns: u64) -> usize {
    let divides = |count| (1..=MAX_PARTS as u64).any(|parts| is_about(count, parts * turns));
    markers.iter().filter(|(marker, seen)| is_site(marker) && divides(seen.count)).count()
}

/// Takes markers in order of their counts. Each level has the count that most sites agree on.
fn group(calls: &Calls, markers: &[(Marker, Seen)]) -> Vec<Level> {
    let (mut groups, mut rest) = (Vec::new(), markers);
    while let Some((_, least)) = rest.first() {
        let alike = rest.partition_point(|(_, seen)| is_about(seen.count, least.count));
        groups.extend(rest.split_off(..alike));
    }
    let weight = |group: &[(Marker, Seen)]| {
        (group.iter().filter(|(marker, _)| is_site(marker)).count(), group.len())
    };
    groups.sort_by_key(|group| std::cmp::Reverse(weight(group)));
    groups.truncate(MAX_LEVELS);
    let level = |(source, group): (usize, &[(Marker, Seen)])| {
        let exact = group.chunk_by(|a, b| a.1.count == b.1.count);
        let best = exact.rev().max_by_key(|own| weight(own))?;
        let &(marker, seen) = best.iter().find(|own| is_site(&own.0)).or(best.first())?;
        let (count, beat) = (seen.count, Beat { marker, seen, every: 1 });
        Some(Level {
            beat,
            count,
            votes: votes(markers, count),
            is_solid: is_site(&marker),
            only_posts: group.iter().all(|(marker, _)| calls.is_post(marker.site)),
            source,
        })
    };
    groups.into_iter().enumerate().filter_map(level).collect()
}

/// The commonest value, and its share.
fn mode(values: &[u64]) -> (u64, f64) {
    let mut counts = BTreeMap::<u64, usize>::new();
    values.iter().for_each(|&value| *counts.entry(value).or_default() += 1);
    let (value, count) = counts.into_iter().rev().max_by_key(|own| own.1).unwrap_or_default();
    (value, count as f64 / values.len().max(1) as f64)
}

/// The value that nearly all have, if that is not 0. The first turn may hold some of the start-up.
fn steady(trips: &[u64]) -> Option<u64> {
    let (usual, share) = mode(trips.get(usize::from(trips.len() >= MIN_TURNS as usize)..)?);
    (usual > 0 && share >= 0.9 && trips.len() + 1 >= MIN_TURNS as usize).then_some(usual)
}

/// Either may have a turn more, from before the loop.
fn is_multiple(count: u64, times: u64, of: u64) -> bool {
    count.abs_diff(times * of) <= count / 50 + 2 * times
}

/// People choose such intervals for what is not done in every step.
fn is_round(steps: u64) -> bool {
    steps >= 5
        && (steps.is_multiple_of(5)
            || steps.is_multiple_of(12)
            || steps >= 16 && steps.is_power_of_two())
}

/// Whether the trips are those between outputs at a round interval. A program also writes after its
/// last step, however few have passed by then.
fn is_round_interval(trips: &[u64]) -> bool {
    // A site may be left out of a rare step.
    let rounded =
        |trips: u64| Some((trips + 25) / 50 * 50).filter(|own| own.abs_diff(trips) <= own / 200);
    let is_cut_short =
        || match &Vec::from_iter(trips.iter().map(|&own| rounded(own).unwrap_or(own)))[..] {
            [first, whole @ .., last] => {
                let (usual, share) = mode(whole);
                is_round(usual) && share == 1.0 && first.abs_diff(usual) <= 1 && *last <= usual
            }
            _ => false,
        };
    steady(trips).is_some_and(is_round) || is_cut_short()
}

impl Levels {
    fn follow(&mut self, calls: &Calls, time: &Range<u64>) {
        let mut by_site = vec![Vec::new(); calls.sites()];
        for (at, level) in self.all.iter().enumerate() {
            by_site[level.beat.marker.site as usize].push((at, level.beat.marker));
        }
        let mut counts = vec![0; self.all.len()];
        self.turns.resize_with(self.all.len(), Vec::new);
        // No later turn would be kept.
        let needed = |seen: &Seen| match seen.count as f64 / MAX_TURNS as f64 {
            ..4.0 => time.end,
            times => seen.first + (4.0 * seen.span() as f64 / times) as u64,
        };
        let end = self.all.iter().map(|level| needed(&level.beat.seen)).fold(0, u64::max);
        calls.visit(&(time.start..end), |call| {
            for &(at, _) in by_site[call.site as usize].iter().filter(|own| own.1.picks(call)) {
                counts[at] += 1;
                if self.turns[at].len() < MAX_TURNS {
                    let (time, worked, counts) = (call.enter, call.worked, counts.clone());
                    self.turns[at].push(Turn { time, worked, counts });
                }
            }
        });
    }

    /// By how much a figure grows in each turn, over `every` calls of a level's marker.
    fn per_turn(&self, source: usize, every: u64, figure: impl Fn(&Turn) -> u64) -> Vec<u64> {
        let values = Vec::from_iter(self.turns[source].iter().step_by(every as usize).map(figure));
        values.windows(2).map(|pair| pair[1] - pair[0]).collect()
    }

    /// How often `inner` comes in each turn of `outer`.
    fn trips(&self, inner: &Level, outer: &Level) -> Vec<u64> {
        let count = |turn: &Turn| turn.counts[inner.source] / inner.beat.every;
        self.per_turn(outer.source, outer.beat.every, count)
    }

    /// A library's few sites may each serve several parts of a step, so that none comes once. The
    /// step then shows as a cycle in the marker's turns.
    fn add_cycles(&mut self, markers: &[(Marker, Seen)]) {
        let mut cycles = Vec::new();
        for level in &self.all {
            let lengths = self.cycles_of_calls(level).chain(self.cycle_of_work(level));
            for every in BTreeSet::from_iter(lengths)
                .into_iter()
                .filter(|every| level.count / every >= MIN_TURNS)
            {
                let (count, beat) = (level.count / every, Beat { every, ..level.beat });
                cycles.push(Level {
                    beat,
                    count,
                    votes: votes(markers, count),
                    is_solid: true,
                    ..*level
                });
            }
        }
        // The best comes a whole number of times, and on every rank.
        cycles.sort_by_key(|Level { beat, .. }| {
            (beat.seen.count % beat.every > 0, !is_site(&beat.marker), beat.every)
        });
        for cycle in cycles {
            let is_same = |own: &Level| {
                is_about(own.count, cycle.count)
                    || own.is_solid && is_multiple(cycle.count, 1, own.count)
            };
            match self.all.iter_mut().find(|own| is_same(own)) {
                Some(known) => known.is_solid = true,
                None => self.all.push(cycle),
            }
        }
    }

    /// The levels that are in some of its turns and not in others, but are not much rarer.
    fn in_some_turns(&self, level: &Level) -> impl Iterator<Item = &Level> {
        self.all.iter().filter(move |other| other.count + 1 >= level.count / 2).filter(
            move |other| {
                let trips = self.trips(other, level);
                let (with, all) = (trips.iter().filter(|&&own| own > 0).count(), trips.len());
                all > 0 && (15 * all..=85 * all).contains(&(100 * with))
            },
        )
    }

    /// For each of those that keeps time with every few of its turns, how few.
    fn cycles_of_calls(&self, level: &Level) -> impl Iterator<Item = u64> {
        self.in_some_turns(level)
            .filter(|other| other.count <= MAX_PARTS as u64 * level.count)
            .filter_map(|other| {
                let trips =
                    |every| self.per_turn(level.source, every, |turn| turn.counts[other.source]);
                let (every, usual) = (2..=MAX_PARTS as u64)
                    .find_map(|every| Some((every, steady(&trips(every))?)))?;
                // Turns that all have the same sites are steps, even if a solver's iterations vary in a cycle.
                let between = level.count / every * 3 / 2..=level.count;
                let mut between =
                    self.all.iter().filter(|own| own.is_solid && between.contains(&own.count));
                let is_step = |own: &Level| self.in_some_turns(own).all(|other| !other.is_solid);
                let is_cycle = is_multiple(other.count, usual, level.count / every);
                (is_cycle && !between.any(is_step)).then_some(every)
            })
    }

    /// A burst of calls, as to each neighbour, with next to no work between them.
    fn cycle_of_work(&self, level: &Level) -> Option<u64> {
        const MAX_BURST: usize = 64;
        let work = self.per_turn(level.source, 1, |turn| turn.worked);
        let mean = work.iter().sum::<u64>() / work.len().max(1) as u64;
        let long = Vec::from_iter((0..work.len()).filter(|&at| work[at] > mean));
        let gaps = Vec::from_iter(long.windows(2).map(|pair| (pair[1] - pair[0]) as u64));
        let (every, share) = mode(&gaps);
        let rest: u64 = work.iter().filter(|&&ns| ns <= mean).sum();
        let is_burst = share >= 0.8 && gaps.len() > 1 && rest < mean * work.len() as u64 / 20;
        (is_burst && (2..=MAX_BURST as u64).contains(&every)).then_some(every)
    }

    /// Whether its turns are single messages of an exchange: posts or completions in a row, of which
    /// many have next to no work between them.
    fn is_burst(&self, level: &Level, calls: &Calls, markers: &[(Marker, Seen)]) -> bool {
        let site = level.beat.marker.site;
        let repeats = |marker: &Marker| match marker.condition {
            Condition::After(before) if level.only_posts => {
                calls.is_post(marker.site) && calls.is_post(before)
            }
            Condition::After(before) => {
                [marker.site, before] == [site; 2] && calls.role(site) == Some(Role::Completion)
            }
            _ => false,
        };
        let is_in_a_row =
            markers.iter().any(|(own, seen)| repeats(own) && 4 * seen.count >= level.count);
        let mut work = self.per_turn(level.source, level.beat.every, |turn| turn.worked);
        work.sort_unstable();
        let mean = work.iter().sum::<u64>() / work.len().max(1) as u64;
        is_in_a_row && work.get(work.len() / 4).is_some_and(|&ns| ns < NOISE_NS.min(mean / 10))
    }

    /// A library may make all its exchanges at the same sites, each with its own number of messages.
    /// No site then comes once in a step, which is at least a turn that always has the same posts.
    fn join_bursts(&mut self, calls: &Calls, markers: &[(Marker, Seen)]) {
        let Some(chosen) = self.choose() else { return };
        let Beat { marker, every, .. } = chosen.beat;
        let is_burst = |level: &Level| self.is_burst(level, calls, markers);
        // A way to a site, or a cycle of it, may stand for each exchange.
        let is_exchange = (!is_site(&marker) || every > 1)
            && (calls.is_post(marker.site) || calls.role(marker.site) == Some(Role::Completion))
            && self.all.iter().any(|own| own.only_posts && is_burst(own));
        if !is_exchange && !is_burst(chosen) {
            return;
        }
        let posts = |turn: &Level| {
            let least = turn.count;
            self.all.iter().filter(move |own| {
                let Beat { marker, every, .. } = own.beat;
                is_site(&marker) && every == 1 && calls.is_post(marker.site) && own.count >= least
            })
        };
        let is_whole = |turn: &Level| {
            turn.count <= chosen.count
                && !is_burst(turn)
                && posts(turn).next().is_some()
                && posts(turn).all(|own| steady(&self.trips(own, turn)).is_some())
        };
        let wholes = self.all.iter().enumerate().filter(|own| is_whole(own.1));
        let fastest = wholes.max_by_key(|own| own.1.count);
        let Some((at, whole)) = fastest.filter(|own| own.1.count < chosen.count) else { return };
        // The first step may lack an exchange, and so may one of the ways to a site.
        let is_exact = |count| posts(whole).any(|own| own.count.is_multiple_of(count));
        let mut alike = markers.iter().filter(|own| is_about(own.1.count, whole.count));
        let exact = alike.find(|own| is_exact(own.1.count)).filter(|_| !is_exact(whole.count));
        let votes = whole.votes.max(posts(whole).count());

        let mut whole = Level { votes, is_solid: true, ..self.all.remove(at) };
        if let Some(&(_, seen)) = exact.filter(|_| whole.beat.every == 1) {
            whole.beat.seen = seen;
        }
        self.all.retain(|own| own.count < whole.count);
        self.all.push(whole);
    }

    /// Whether some turns are mere pieces, as when a site also serves something rarer.
    fn has_splinters(&self, level: &Level) -> bool {
        let (source, every) = (level.source, level.beat.every);
        let lengths = self.per_turn(source, every, |turn| turn.time);
        let calls = self.per_turn(source, every, |turn| turn.counts.iter().sum());
        let is_piece = |(ns, calls): &(&[u64], &[u64])| {
            // On shared cores, a turn with all its calls may well be much quicker than the next.
            let is_whole = calls[1] > 4 * every && 2 * calls[1] >= calls[0].min(calls[2]);
            4 * (ns[1] + NOISE_NS) < ns[0].min(ns[2]) && !is_whole
        };
        lengths.windows(3).zip(calls.windows(3)).filter(is_piece).count() > 1 + lengths.len() / 50
    }

    /// Whether a site is left out in just the turns that have `rare`. That is a branch within a
    /// turn, where an inner loop would run whole each time.
    fn is_branch(&self, level: &Level, rare: &Level) -> bool {
        const RATIOS: Range<u64> = 5..40;
        let has = |other: &Level| self.trips(other, level).into_iter().map(|count| count > 0);
        let is_left_out = |other: &Level| {
            let (same, turns) = (
                has(other).zip(has(rare)).filter(|own| own.0 == own.1).count(),
                has(rare).filter(|&own| own).count(),
            );
            other.is_solid && same <= 1 + turns / 10 && turns + 1 >= MIN_TURNS as usize
        };
        // A solver that shares a routine with the rest of the step looks the same. But its varying
        // iterations would not add up to a round number each time.
        let adds_up = |outer| is_site(&level.beat.marker) && self.ticks(level, outer);
        let is_step = || {
            self.all.iter().any(|outer| self.ticks(rare, outer) && !adds_up(outer))
                && steady(&self.trips(level, rare)).is_none()
        };
        rare.is_solid
            && RATIOS.contains(&(level.count / rare.count))
            && self.all.iter().any(is_left_out)
            && !is_step()
    }

    /// Whether `outer` comes at a round interval of its turns.
    fn ticks(&self, level: &Level, outer: &Level) -> bool {
        outer.is_solid && outer.count < level.count && is_round_interval(&self.trips(level, outer))
    }

    /// Whether something is done at such an interval, as programs do with their steps.
    fn is_clock(&self, level: &Level) -> bool {
        self.all.iter().any(|outer| self.ticks(level, outer))
    }

    /// Whether any call but a post comes more often than `outer`.
    fn completes_sooner(&self, outer: &Level) -> bool {
        self.all.iter().any(|own| {
            own.is_solid && !own.only_posts && own.count as f64 >= NEAR * outer.count as f64
        })
    }

    fn is_inner(&self, level: &Level, outer: &Level, is_clock: bool) -> bool {
        const MANY_TRIPS: u64 = 200;
        let mut trips = self.trips(level, outer);
        let is_credible = outer.is_solid && (!is_clock || 2 * outer.votes > level.votes);
        if trips.len() + 1 < MIN_TURNS as usize {
            return false;
        }
        let (usual, share) = mode(&trips);
        let multiples = trips.iter().filter(|&&own| own > 0 && own % usual.max(1) == 0).count();
        if share >= 0.7 || is_round(usual) && 10 * multiples >= 9 * trips.len() {
            return match usual {
                // All its other calls are in one burst, as for a table of timers at the end.
                1 => outer.is_solid && share >= 0.9 && outer.votes > level.votes,
                0 => false,
                _ if self.cycle_of_work(level) == Some(usual) => true,
                _ if level.only_posts
                    && outer.is_solid
                    && is_multiple(level.count, usual, outer.count)
                    && !self.completes_sooner(outer) =>
                {
                    true
                }
                _ if is_round(usual) || !is_credible => false,
                _ if usual <= MAX_PARTS as u64 => {
                    // A solver may take longer at first, and then settle.
                    let has_settled = trips.iter().any(|&own| own > 2 * usual)
                        && trips[1..].iter().all(|&own| own >= 2);
                    has_settled || is_multiple(level.count, usual, outer.count)
                }
                _ => !is_clock,
            };
        }
        if is_round_interval(&trips) {
            return false;
        }
        // A solver takes some iterations each time, and events that come by chance are less even.
        trips.sort_unstable();
        let [tenth, lower, middle, upper] =
            [10, 25, 50, 75].map(|at| trips[trips.len() * at / 100]);
        is_credible
            && tenth >= 2
            && upper - lower <= middle
            && (middle <= MANY_TRIPS || outer.votes > 1 || outer.beat.every > 1)
            && !self.has_splinters(outer)
    }

    fn is_steps(&self, level: &Level) -> bool {
        let ratio = |outer: &Level| level.count as f64 / outer.count as f64;
        let is_better = |outer: &Level| {
            (1.0..=MAX_PARTS as f64).contains(&ratio(outer)) && !self.has_splinters(outer)
        };
        let (is_clock, outer) =
            (self.is_clock(level), || self.all.iter().filter(|own| ratio(own) >= NEAR));
        let is_inner = outer().any(|outer| self.is_inner(level, outer, is_clock));
        // The way back to the start of an inner loop is taken nearly as often as that is reached.
        let is_its_loop = |whole: &Level| {
            whole.is_solid && (1.0 / NEAR..1.0).contains(&ratio(whole)) && !self.is_steps(whole)
        };
        let is_way_back = !level.is_solid && self.all.iter().any(is_its_loop);
        !(is_inner || is_way_back || self.has_splinters(level) && self.all.iter().any(is_better))
            || is_clock && outer().any(|rare| self.is_branch(level, rare))
    }

    /// Whether most of its turns hold next to none of the work.
    fn is_scraps(&self, level: &Level) -> bool {
        let mut work = self.per_turn(level.source, level.beat.every, |turn| turn.worked);
        work.sort_unstable();
        let mean = work.iter().sum::<u64>() / work.len().max(1) as u64;
        work.get(work.len() / 2).is_some_and(|&ns| ns < (10 * NOISE_NS).min(mean / 20))
    }

    /// Whether it is `steps` and a few calls in the start-up and the shut-down.
    fn has_extras(&self, level: &Level, steps: &Level) -> bool {
        const FEW: u64 = 3;
        steps.is_solid
            && steps.votes >= level.votes
            && (steps.count + 1..=steps.count + FEW).contains(&level.count)
            && self.trips(level, steps).iter().all(|&own| own == 1)
    }

    fn choose(&self) -> Option<&Level> {
        let mut possible = Vec::from_iter(self.all.iter().filter(|level| self.is_steps(level)));
        // A way to a site may be taken once more, on the way into the loop.
        let solid = Vec::from_iter(possible.iter().filter(|own| own.is_solid).map(|own| own.count));
        possible.retain(|own| own.is_solid || !solid.contains(&(own.count - 1)));
        // `is_scraps` sorts all of a level's turns, so it is asked only where the answer matters.
        let mut others = possible.clone();
        others.sort_by_key(|own| Reverse(own.votes));
        let best = others.iter().find(|own| !self.is_scraps(own)).map_or(0, |own| own.votes);
        possible.retain(|own| {
            !(best > 2 * own.votes && self.is_scraps(own)
                || others.iter().any(|steps| self.has_extras(own, steps)))
        });
        let fastest = possible.iter().map(|level| level.count).max()?;
        possible.retain(|level| NEAR * level.count as f64 > fastest as f64);
        let most = possible.iter().map(|level| level.votes).max()?;
        possible.into_iter().filter(|level| 2 * level.votes >= most).max_by_key(|level| level.count)
    }
}
