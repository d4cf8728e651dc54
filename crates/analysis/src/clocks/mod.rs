//! Brings the clocks of several nodes together. `docs/clocks.md` has the method.
//!
//! A quick pass over the MPI calls alone (`skim`) goes through the usual matching, and leaves what
//! that says about time on different nodes (`sync_points`). The tightest of it (`evidence`) goes to the
//! first worker, which fits the clocks (`fit`), until a pass finds no message that runs backwards.

mod evidence;
mod fit;
mod least_squares;
mod select;
mod skim;
mod sync_points;
mod uncertainty;

use weft_read::{Correction, Trace};

use self::evidence::{Evidence, Grid};
use self::fit::Model;
use self::sync_points::{ClockConstraints, SyncPoints};
use crate::model::context::Context;
use crate::sources::Linker;
use crate::sources::mpi::matching::exchange;
use crate::sources::outlet::link_threads;
use crate::workers::Collective;
use crate::{Error, Options};

/// Passes that may go to messages which still run backwards once the clocks are fitted.
const MAX_REPAIRS: usize = 12;

/// `None` if all ran on one node, or only totals were recorded.
/// Every worker must call this, and gets the same.
pub(crate) fn find_correction(
    trace: &Trace,
    options: &Options,
) -> Result<Option<Correction>, Error> {
    if trace.nodes < 2 || trace.is_profile() {
        return Ok(None);
    }
    let context = Context::new(trace, options.memory_bytes, None);
    let (moments, mut grid) = (find_moments(&context)?, Grid::new(trace));
    let workers = &trace.workers;
    let examine = |model: &Model, grid: &Grid| {
        Evidence::gather(&context, &moments, grid, &workers.broadcast(|| model.corrections()))
    };

    let mut model = Model::new(&grid);
    let first = examine(&model, &grid);
    if !first.is_in_order() {
        model.fit_roughly(&first, &grid);
    }
    model.fit_lines(&first, &grid);
    let (untouched, was_in_order) = (Model::new(&grid), workers.broadcast(|| first.is_in_order()));
    let conclude = |model: &Model, evidence: &Evidence| {
        Ok(Some(workers.broadcast(|| uncertainty::conclude(model, evidence, was_in_order))))
    };
    if workers.broadcast(|| was_in_order && !uncertainty::is_clear(&model, &first)) {
        return conclude(&untouched, &first);
    }
    // With the drift gone, the messages that seem the quickest really are.
    let mut evidence = examine(&model, &grid);
    model.fit_lines(&evidence, &grid);
    model.fit_wander(&evidence, &grid);
    let (fitted, mut binding) = (model.clone(), Vec::new());
    for _ in 0..MAX_REPAIRS {
        binding.extend(evidence.orders.iter().map(|&(_, order)| order));
        if !workers.broadcast(|| model.enforce_order(&mut binding, &grid)) {
            grid.refine();
            model.resample(&grid);
        }
        evidence = examine(&model, &grid);
        if workers.broadcast(|| evidence.is_in_order() && model.is_smooth()) {
            return conclude(&model, &evidence);
        }
    }
    if was_in_order {
        return conclude(&untouched, &first);
    }
    // Some messages must be paired wrongly. The report counts those that run backwards.
    conclude(&fitted, &examine(&fitted, &grid))
}

fn find_moments(context: &Context) -> Result<Vec<ClockConstraints>, Error> {
    let trace = context.trace;
    let parcels = context.read_processes("aligning clocks", |process| {
        let node = trace.processes[process].node;
        let is_far = |rank| trace.process(rank).is_some_and(|other| other.node != node);
        let mut linker = Linker::new(context, process, &is_far);
        link_threads(context, process, &mut linker, |thread, outlet| {
            skim::mpi_calls(context, thread, outlet);
        });
        let (_, mut parcels, _) = linker.finish();
        parcels.epochs.clear();
        parcels
    })?;
    let all = Collective::new(trace, &context.store);
    let (_, units) = exchange(context, &all, parcels, None, |_| SyncPoints::new(context))?;
    let found = units.into_iter().map(|(_, found)| found);
    Ok(found.filter(|found| found.crossings.len() + found.moments.len() > 0).collect())
}
