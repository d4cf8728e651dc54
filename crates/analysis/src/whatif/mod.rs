//! Predicts the run time after a change. Findings get their gains here too.

mod estimate;
mod plan;
pub(crate) mod targets;

use serde::Serialize;

use self::plan::{Plan, Planner};
use self::targets::Targets;
use crate::loops::{ALL_STEPS, Loops, Search};
use crate::model::change::{Change, LOOP, Proposal, SHUT_DOWN, START_UP};
use crate::model::programs::Programs;
use crate::replay::hand_outs::HandOuts;
use crate::words::{percent, seconds};
use crate::workers::Collective;
use crate::{Analysis, Error, replay};

/// A change that alters less of the job outside the window is taken to be about the window.
const NOTICEABLE: f64 = 0.02;

#[derive(Clone, Debug, Serialize)]
pub struct Prediction {
    pub schema: u32,
    /// Of the window, or of the whole job if the change reaches beyond that.
    pub elapsed_s: f64,
    pub predicted_s: f64,
    pub gain_s: f64,
    pub is_whole_job: bool,
    /// The time of which a gain is a share, as in findings.
    pub run_s: f64,
    /// Why the replay cannot know the gain, if it cannot.
    pub doubt: Option<String>,
    pub warnings: Vec<String>,
    /// Whether most of the imbalance that it removes moves as the run goes on.
    #[serde(skip)]
    pub(crate) is_moving: bool,
}

impl Analysis<'_> {
    /// As `joint_prediction`, where one worker opened the trace.
    pub fn predict(&self, changes: &[Change]) -> Result<Prediction, Error> {
        self.joint_prediction(changes)?.ok_or(Error::Abandoned)
    }

    /// Makes all the changes at once, on the ranks within the limits. `None` on all workers but the first.
    pub fn joint_prediction(&self, changes: &[Change]) -> Result<Option<Prediction>, Error> {
        let survey = &self.survey;
        let all = Collective::new(survey.context.trace, &survey.context.store);
        if survey.context.trace.is_profile() {
            return Err(Error::OnlyTotals);
        }
        let loops = match changes.iter().any(needs_steps) {
            true => Loops::new(self, &all, Search::new(self, ALL_STEPS))?,
            false => Loops::default(),
        };
        all.decide(|| changes.iter().try_for_each(|change| check_steps(change, &loops)))?;
        let proposal = Proposal { changes: changes.to_vec(), ranks: survey.limits.ranks.clone() };
        let names = proposal.regions().filter(|_| all.is_first()).collect();
        let mut targets = targets::find(self, &all, &loops, None, names);
        let unknown =
            proposal.regions().find(|&name| targets.get(name).is_some_and(Result::is_err));
        all.decide(|| unknown.and_then(|name| targets.remove(name)?.err()).map_or(Ok(()), Err))?;
        all.gather_problems(survey.context.trace);
        let predict = || predict(self, &loops, &targets, &[&proposal]).remove(0);
        let Some(prediction) = replay::spread::with_helpers(self, &all, predict) else {
            return Ok(None);
        };
        let mut prediction = prediction.ok_or(Error::Abandoned)?;
        prediction.warnings.extend(self.doubt_on_pauses());
        prediction.warnings.extend(survey.context.trace.warnings());
        prediction.warnings.extend(crate::report::doubts_on_matching(survey));
        Ok(Some(prediction))
    }
}

fn check_steps(change: &Change, loops: &Loops) -> Result<(), Error> {
    let Change::EvenSteps { like } = change else { return Ok(()) };
    let have = &loops.main().filter(|own| own.0.is_shared).ok_or(Error::NoLoop)?.0.rows.steps;
    match like {
        Some(like) if like.start >= have.end || like.end <= have.start => {
            Err(Error::NoSuchSteps(have.start + 1, have.end))
        }
        _ => Ok(()),
    }
}

fn needs_steps(change: &Change) -> bool {
    match change {
        Change::Scale { region, .. } => {
            [START_UP, SHUT_DOWN, LOOP].iter().any(|own| region.starts_with(own))
        }
        Change::Share { .. }
        | Change::NoWait { .. }
        | Change::IdealNetwork
        | Change::Latency(_) => false,
        Change::Balance { .. }
        | Change::BalanceRanks
        | Change::BalanceThreads { .. }
        | Change::EvenSteps { .. } => true,
    }
}

/// On the first worker. One with an unknown name gives `None`.
pub(crate) fn predict(
    analysis: &Analysis,
    loops: &Loops,
    targets: &Targets,
    proposals: &[&Proposal],
) -> Vec<Option<Prediction>> {
    let (survey, trace) = (&analysis.survey, analysis.survey.context.trace);
    let planner = Planner { analysis, loops, programs: Programs::new(trace), targets };
    let plans = Vec::from_iter(proposals.iter().map(|proposal| planner.plan(proposal)));
    let scenarios = Vec::from_iter(
        plans.iter().flatten().map(|plan| &plan.scenario).filter(|own| !own.is_empty()),
    );
    let hand_outs = match scenarios.iter().any(|own| own.deals) {
        true => HandOuts::find(analysis),
        false => HandOuts::default(),
    };
    let mut lengths = replay::predict(analysis, loops, &hand_outs, &scenarios).into_iter();
    let window_ns = survey.window_ns() as f64;
    let is_estimated = !(0..trace.members().len()).any(|process| analysis.is_replayed(process));
    let mut conclude =
        |Plan { scenario, saved_ns: [own, others], needs_cores, is_moving, warnings }| {
            let replayed = if scenario.is_empty() { None } else { lengths.next() };
            let least =
                if needs_cores { estimate::least_window_ns(analysis).min(window_ns) } else { 0.0 };
            let (inside, outside) = if is_estimated { (own, others) } else { (0.0, own + others) };
            let gain =
                (window_ns - replayed.unwrap_or(window_ns).max(least) + inside).min(window_ns);
            let is_whole_job =
                outside.abs() >= NOTICEABLE * trace.job_ns() as f64 && !survey.limits.limits_time();
            let (elapsed, gain) = match is_whole_job {
                true => (trace.job_ns(), gain + outside),
                false => (
                    window_ns as u64,
                    gain + if survey.limits.limits_time() { others } else { 0.0 },
                ),
            };
            let predicted = crate::replay::whole_ns(elapsed as f64 - gain).max(0.0);
            Prediction {
                schema: crate::SCHEMA,
                elapsed_s: seconds(elapsed),
                predicted_s: predicted / 1e9,
                gain_s: (elapsed as f64 - predicted) / 1e9,
                is_whole_job,
                run_s: crate::report::job_s(survey).unwrap_or(seconds(elapsed)),
                doubt: doubt(analysis, Some(&hand_outs).filter(|_| scenario.deals), is_estimated),
                warnings,
                is_moving,
            }
        };
    plans.into_iter().map(|plan| plan.map(&mut conclude)).collect()
}

fn doubt(analysis: &Analysis, hand_outs: Option<&HandOuts>, is_estimated: bool) -> Option<String> {
    const HARMLESS: f64 = 0.1;
    let (survey, trace) = (&analysis.survey, analysis.survey.context.trace);
    let (refused_ns, is_dealt) =
        hand_outs.map_or((0, false), |own| (own.refused_ns, !own.is_empty()));
    let refused = refused_ns as f64 / survey.window_ns() as f64;
    if is_estimated {
        Some("Nothing in the trace says who waits for whom, so this is estimated from each one's totals.".into())
    } else if refused > HARMLESS {
        Some(format!(
            "For {} of the run, work is handed out as it goes, but depends on other work or waits \
             for it. The replay leaves that where it ran, and a rerun may share it out better.",
            percent(refused.min(1.0))
        ))
    } else if survey.linked.iter().any(|own| own.devices.without_launch > 0) {
        Some("Some work of a device has no launch in the trace, and the replay takes the time before that as fixed.".into())
    } else if trace.has_chosen_ranks() {
        Some(
            "Some ranks were not recorded, and the replay takes the waiting for them as fixed."
                .into(),
        )
    } else {
        analysis.doubt_on_pauses().or_else(|| analysis.doubt_on_sleeps().filter(|_| !is_dealt))
    }
}
