//! Whether counters show more work on some ranks, or slower work.

use super::Evidence;
use crate::findings::times;
use crate::model::place::{Class, Place};
use crate::report::{Counts, counts_by_spot};

/// With more calls than this in polling loops, whose counts go to the work, counters say little.
const FEW_POLLS: u64 = 1000;

/// Says whether the `heavy` processes, which ascend, do more work in some places or slower work.
/// Empty without counters.
pub(super) fn more_or_slower(
    evidence: &Evidence,
    heavy: &[usize],
    wanted: impl Fn(Place) -> bool,
) -> String {
    let survey = &evidence.analysis.survey;
    let mut groups = [Counts::default(), Counts::default()];
    for (thread, scan) in survey.scans.iter().enumerate() {
        let process = survey.context.threads[thread].process;
        if survey.is_of_other_job(process) {
            continue;
        }
        let group = usize::from(heavy.binary_search(&process).is_ok());
        let counts = counts_by_spot(evidence.analysis, thread);
        let spots = scan.timeline.spots.iter().zip(&counts);
        let own = spots.filter(|(spot, _)| spot.class == Class::Work && wanted(spot.place));
        groups[group] = Counts::sum(own.map(|(_, counts)| counts).chain([&groups[group]]));
        if scan.notes.polled_calls > FEW_POLLS {
            return String::new();
        }
    }
    let sizes = (survey.in_window().count() - heavy.len()) as f64 / heavy.len() as f64;
    compare(&groups, sizes).unwrap_or_default()
}

/// `sizes` is how many of the others there are for each heavy one.
fn compare([others, own]: &[Counts; 2], sizes: f64) -> Option<String> {
    let work = sizes * own.in_unit("instructions")? / others.in_unit("instructions")?;
    let length = Some(sizes * own.seconds / others.seconds).filter(|&length| length > 1.0)?;
    let instructions = format!("{} the instructions of the other ranks", times(work));
    if work.ln() >= 0.7 * length.ln() {
        return Some(format!(" It is more work: {instructions}."));
    }
    let pair = |of: fn(&Counts) -> Option<f64>| of(own).zip(of(others));
    let ipc = pair(Counts::ipc).map(|(a, b)| format!(", an IPC of {a:.2} against {b:.2}"));
    let clock = pair(Counts::ghz).map(|(a, b)| format!(" and {a:.2} GHz against {b:.2}"));
    let verdict = if work.ln() <= 0.3 * length.ln() {
        "slower work, not more"
    } else {
        "both more and slower work"
    };
    Some(format!(
        " It is {verdict}: {instructions}{}{}.",
        ipc.unwrap_or_default(),
        clock.unwrap_or_default()
    ))
}
