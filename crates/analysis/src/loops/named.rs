//! Steps that are the calls of a region: one that the user names, or the outermost that repeats.

use weft_format::{RegionId, Role};

use super::census::MIN_TURNS;
use crate::limits::calls_of;
use crate::model::call_tree::Node;
use crate::model::loops::{Loop, Rows};
use crate::parallel::in_parallel;
use crate::workers::Collective;
use crate::{Analysis, Error, names};

/// Unless it is asked for, so many events at most are read again for it.
const MAX_EVENTS: u64 = 1 << 20;

/// `None` if the calls' own loop stands, which has `found` steps. Otherwise the first worker gets the
/// region's. Every worker must call this.
pub(super) fn find(
    analysis: &Analysis,
    all: &Collective,
    found: Option<u64>,
    rows: &(dyn Fn(u64) -> Rows + Sync),
) -> Result<Option<Option<Loop>>, Error> {
    let (survey, context) = (&analysis.survey, &analysis.survey.context);
    let regions = all.decide(|| match &survey.limits.step {
        Some(name) => names::find_regions(context.trace, name).map(Some),
        None => Ok(outermost(analysis, found)),
    })?;
    let Some(regions) = regions else { return Ok(None) };
    let members = context.own.start.min(context.members().len())
        ..context.own.end.min(context.members().len());
    let mut cuts = in_parallel(members, |process| {
        let (calls, window) = (calls_of(context, process, &regions), &survey.window);
        let inside =
            || calls.iter().filter(|call| window.start <= call.end && call.start <= window.end);
        let steps = inside().count() as u64;
        let (rows, last) = (rows(steps), inside().last()?);
        let starts = (0..).zip(inside().map(|call| call.start).chain([last.end]));
        let cuts = starts.filter(|own| rows.is_cut(own.0)).map(|own| own.1);
        Some((steps, Vec::from_iter(cuts)))
    });
    all.gather(&mut cuts);
    let leader = cuts.iter().position(Option::is_some).filter(|_| all.is_first());
    let named = leader.and_then(|leader| {
        let (steps, region) = (cuts[leader].as_ref()?.0, regions.iter().position(|&is_it| is_it)?);
        let cuts = cuts.into_iter().map(|own| Some(own.filter(|own| own.0 == steps)?.1));
        Loop::new(
            region as u32,
            steps,
            rows(steps),
            cuts.collect(),
            leader,
            survey.in_window().count(),
        )
    });
    match &survey.limits.step {
        Some(name) => {
            all.decide(|| named.as_ref().map(drop).ok_or(Error::NeverEntered(name.clone())))?
        }
        None if all.broadcast(|| !named.as_ref().is_some_and(is_spread)) => return Ok(None),
        None => {}
    }
    Ok(Some(named))
}

/// A helper that is called now and then is no loop: nearly all the time is in one or two of its turns.
fn is_spread(found: &Loop) -> bool {
    let mut lengths = Vec::from_iter(found.times().windows(2).map(|own| own[1] - own[0]));
    lengths.sort_unstable();
    let all: u64 = lengths.iter().sum();
    lengths[lengths.len() / 2] * lengths.len() as u64 >= all / 20
}

/// By region id, the outermost of the program's own that repeats and holds most of the first rank's
/// time. It must come less often than the steps that were `found` in the calls.
fn outermost(analysis: &Analysis, found: Option<u64>) -> Option<Vec<bool>> {
    let (survey, context) = (&analysis.survey, &analysis.survey.context);
    let nodes =
        &survey.scans[context.members()[survey.in_window().next()?].threads.clone().next()?].nodes;
    let events: u64 = survey.scans.iter().map(|scan| scan.notes.events).sum();
    let window = survey.window_ns() as f64;
    let is_own = |node: &Node| {
        let region = context.trace.region(RegionId(node.region));
        region.kind.is_programs_own() && region.role == Role::Code
    };
    let is_once = |at| {
        let mut around = crate::model::call_tree::path(nodes, at).map(|at| &nodes[at as usize]);
        around.all(|node| node.calls < MIN_TURNS && is_own(node))
    };
    let repeated = || {
        nodes[1..].iter().filter(|own| own.calls >= MIN_TURNS && is_own(own) && is_once(own.parent))
    };
    let share = |first: &Node| {
        let alike = repeated().filter(|own| (own.parent, own.calls) == (first.parent, first.calls));
        alike.map(|own| own.inclusive.total as f64).sum::<f64>() / window
    };
    // Of siblings that come equally often, the first was entered first.
    let first =
        repeated().take(64).find(|&own| share(own) >= 0.5).filter(|_| events <= MAX_EVENTS)?;
    let is_outer = found.is_none_or(|steps| steps >= 2 * first.calls && share(first) >= 0.9);
    let name = context.facts(first.region).first_with_name;
    is_outer.then(|| context.facts.iter().map(|own| own.first_with_name == name).collect())
}
