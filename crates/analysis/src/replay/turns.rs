//! Turns at some work: the stretches between two synchronisations that have any of it.

use super::selection::Selection;
use super::times::as_float;
use crate::Analysis;
use crate::model::place::{Class, Slice};
use crate::parallel::in_parallel;

/// Work is levelled turn by turn only up to this many turns, since their means are kept in memory.
const MAX_TURNS: usize = 1 << 21;

#[derive(Default)]
pub(super) struct TurnCounter {
    turns: usize,
    /// The number of steps before the last turn.
    last: Option<u64>,
}

impl TurnCounter {
    /// Takes some of the work, after so many steps. If that begins a turn, returns its number.
    #[inline]
    pub fn begin(&mut self, steps: u64) -> Option<usize> {
        (self.last.replace(steps) != Some(steps)).then(|| {
            self.turns += 1;
            self.turns - 1
        })
    }
}

/// The mean work of each turn, and by how much the slowest unit exceeds it over all turns. `None`
/// unless all threads take equally many turns.
pub(super) fn turn_means(
    analysis: &Analysis,
    selection: &Selection,
    units: &[Vec<usize>],
) -> Option<(Vec<f64>, f64)> {
    /// Units are read this many at a time, to bound the memory for their turns.
    const AT_ONCE: usize = 8;
    let of_unit = |unit: &Vec<usize>| {
        let mut sums = turns_of(analysis, selection, unit[0])?;
        for &thread in &unit[1..] {
            let turns = turns_of(analysis, selection, thread).filter(|t| t.len() == sums.len())?;
            sums.iter_mut().zip(turns).for_each(|(sum, ns)| *sum += ns);
        }
        Some((sums, unit.len() as f64))
    };
    let (mut turns, mut threads): (Vec<(f64, f64)>, f64) = (Vec::new(), 0.0);
    for batch in units.chunks(AT_ONCE).filter(|_| units.len() > 1) {
        for (sums, size) in in_parallel(batch, of_unit).into_iter().collect::<Option<Vec<_>>>()? {
            if threads == 0.0 {
                turns = vec![(0.0, 0.0); sums.len()];
            } else if turns.len() != sums.len() {
                return None;
            }
            for ((sum, most), ns) in turns.iter_mut().zip(sums) {
                (*sum, *most) = (*sum + ns, most.max(ns / size));
            }
            threads += size;
        }
    }
    let excess = turns.iter().map(|(sum, most)| most - sum / threads).sum();
    Some((turns.into_iter().map(|(sum, _)| sum / threads).collect(), excess))
}

fn turns_of(analysis: &Analysis, selection: &Selection, thread: usize) -> Option<Vec<f64>> {
    let timeline = &analysis.survey.scans[thread].timeline;
    let (mut counter, mut scope) = (TurnCounter::default(), analysis.survey.scope_of(thread));
    let spots = timeline.spots.iter().zip(selection.0[thread].iter());
    let kinds: Vec<_> =
        spots.map(|(spot, &weight)| (spot.class == Class::Work, weight > 0.0)).collect();
    let (mut slices, mut next) = (analysis.thread_waits[thread].timeline.reader(), 0);
    let (mut turns, mut begin, mut steps) = (Vec::new(), 0, 0);
    while next < slices.len() {
        let run = slices.run_from(next);
        next += run.len();
        for Slice { end, what } in run {
            let (is_work, is_selected) = kinds[what as usize];
            steps += u64::from(!is_work);
            if is_work & is_selected {
                let ns = selection.0[thread][what as usize] * as_float(scope.overlap(begin, end));
                match (ns > 0.0).then(|| counter.begin(steps)) {
                    Some(Some(MAX_TURNS)) => return None,
                    Some(Some(_)) => turns.push(ns),
                    Some(None) => *turns.last_mut()? += ns,
                    None => {}
                }
            }
            begin = end;
        }
    }
    Some(turns)
}
