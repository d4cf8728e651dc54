//! How much more latency the run would bear.

use super::scenario::Scenario;
use super::{MAX_SCENARIOS, replay};
use crate::Analysis;
use crate::loops::Loops;

/// The slowdown that it is about.
pub(crate) const TOLERATED: f64 = 0.05;
/// Of a longer run, a part from the start of its main loop is replayed.
const MAX_SLICES: usize = 1 << 18;

/// The latency which, added to each message, makes the run `TOLERATED` longer. `None` if no message
/// would get it.
pub(crate) fn find(analysis: &Analysis, loops: &Loops) -> Option<f64> {
    let (survey, waits) = (&analysis.survey, &analysis.thread_waits);
    let is_possible = survey.context.members().len() > 1 && !survey.context.is_profile;
    (is_possible && !survey.context.trace.worlds.is_empty()).then_some(())?;
    let window = survey.window_ns() as f64;
    let slices: usize = waits.iter().map(|own| own.timeline.len()).sum();
    let share = (MAX_SLICES as f64 / slices as f64).max(1.0 / 64.0);
    let part = match loops.main().map_or(survey.window.clone(), |main| main.0.time()) {
        // An excerpt has fewer slices, and must give the same.
        time if share < 1.0 && !survey.limits.limits_time() => (
            time.start.max(survey.window.start) + (share * (time.end - time.start) as f64) as u64,
            share,
        ),
        _ => (survey.window.end, 1.0),
    };
    let mut lowest = TOLERATED * window / most_rounds(analysis)? / 4.0;
    // The run grows by whole messages on its critical path, so the curve is straight or bends upwards.
    for _ in 0..3 {
        let ladder: [f64; MAX_SCENARIOS] = std::array::from_fn(|at| lowest * 2_f64.powi(at as i32));
        let scenarios = ladder.map(|latency_ns| Scenario { latency_ns, ..Scenario::default() });
        let lengths =
            replay(analysis, loops, &scenarios.each_ref(), None, part.0, &Default::default());
        let growth =
            |at: usize| (lengths[at] - (part.0 - survey.window.start) as f64) / part.1 / window;
        let Some(above) = (0..MAX_SCENARIOS).find(|&at| growth(at) >= TOLERATED) else {
            (growth(MAX_SCENARIOS - 1) > 0.0 || ladder[MAX_SCENARIOS - 1] < window).then_some(())?;
            lowest = ladder[MAX_SCENARIOS - 2];
            continue;
        };
        let point = |at: Option<usize>| at.map_or((0.0, 0.0), |at| (ladder[at], growth(at)));
        let crossing = |(x0, y0): (f64, f64), (x1, y1): (f64, f64)| {
            x0 + (x1 - x0) * (TOLERATED - y0) / (y1 - y0)
        };
        let least = crossing(point(above.checked_sub(1)), point(Some(above)));
        let next = Some(above + 1).filter(|&at| at < MAX_SCENARIOS && growth(at) > growth(above));
        let most = next.map_or(least, |next| crossing(point(Some(above)), point(Some(next))));
        return Some(least.midpoint(most.max(least)));
    }
    None
}

/// Of any one thread.
fn most_rounds(analysis: &Analysis) -> Option<f64> {
    analysis
        .thread_waits
        .iter()
        .map(|own| own.rounds)
        .max()
        .filter(|&most| most > 0)
        .map(|most| most as f64)
}
