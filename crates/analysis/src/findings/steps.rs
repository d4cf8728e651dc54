//! What only the steps of the main loop show: slow ones, growth, and an imbalance that moves.

use super::{Finding, FindingKind, Trial, times};
use crate::Report;
use crate::loops::trend::median;
use crate::model::change::Change;
use crate::names::{Label, brief, with_site};
use crate::report::{Contrast, LoopRow};
use crate::words::{self, count, percent, time};

/// Many a healthy program rebuilds a list now and then. That is a finding only if such a step is far
/// longer, or if they take much of the loop.
const STALL: f64 = 8.0;
const MUCH: f64 = 0.25;
/// So many slow steps are the program's way, even at uneven intervals.
const RECURRENT: usize = 8;
/// A few slow steps must cost so much of the loop, and steps must grow by this factor.
const OUTLIERS: f64 = 0.1;
const GROWTH: f64 = 1.5;
/// Steps so short, beside a few that compute for nearly all of the loop, are only bursts of calls.
const BURST_S: f64 = 50e-6;
const NEARLY_ALL: f64 = 0.9;

pub(super) fn trials(report: &Report) -> Vec<Trial> {
    let main = report.loops.first();
    [slow_steps, growth].iter().filter_map(|find| find(main?, report)).collect()
}

fn label(contrast: &Contrast) -> Option<Label> {
    let most = contrast.differences.first()?;
    let name = if most.region.starts_with("code ") {
        format!("the {}", most.region)
    } else {
        brief(&most.region)
    };
    let phrase = with_site(&name, most.site.as_deref().filter(|site| !name.contains(site)));
    Some(Label { region: most.region.clone(), site: most.site.clone(), phrase: phrase.into() })
}

fn whose(contrast: &Contrast, report: &Report) -> String {
    match &contrast.ranks[..] {
        [] => String::new(),
        ranks => {
            format!(" on {}", words::ranks_or_processes(report.has_ranks, ranks.iter().copied()))
        }
    }
}

fn slow_steps(main: &LoopRow, report: &Report) -> Option<Trial> {
    let slow = main.slow.as_ref()?;
    let (ratio, share, label) =
        (slow.other_s / slow.usual_s, slow.excess_s / main.seconds(), label(slow)?);
    let verb =
        if main.slow_every.is_some() || main.slow_steps.len() == 1 { "takes" } else { "take" };
    let lead = format!(
        "{} {verb} {} as long as the usual one: {} against {}.",
        main.describe_slow(),
        times(ratio),
        time(slow.other_s),
        time(slow.usual_s)
    );
    let mut busiest = Vec::from_iter(
        main.slow_steps
            .iter()
            .map(|step| main.busiest[((step - main.first_step) / main.stride) as usize]),
    );
    busiest.dedup();
    let is_wandering = main.slow_every.is_none()
        && busiest.len() > 2
        && report.threads > 1
        && slow.ranks.len() != 1;
    let imbalance: f64 = (main.slow_steps.iter())
        .map(|step| {
            main.stride as f64 * main.imbalance_s[((step - main.first_step) / main.stride) as usize]
        })
        .sum();
    let noun = if report.ranks > 1 { report.rank_noun() } else { "thread" };
    let is_wandering = is_wandering && imbalance >= slow.excess_s / 4.0;
    let is_recurrent = main.slow_steps.len() >= RECURRENT.max(main.step_s.len() / 40)
        && !is_wandering
        && !slow.is_off_cpu;
    let whose = match is_wandering {
        true => format!(", on a {noun} that differs each time"),
        false => whose(slow, report),
    };
    let noise = &*format!(
        "That is noise from outside the program: bind each {} to a core, and look for other \
             processes, swapping or a busy file system on the nodes.",
        if report.has_ranks { "rank" } else { noun }
    );
    let (kind, cause, advice) = if main.slow_every.is_some() || is_recurrent {
        (ratio >= STALL || share >= MUCH).then_some(())?;
        let is_usual_call = label.region.starts_with("MPI_") && slow.differences[0].usual_s > 0.0;
        let advice = match is_usual_call && main.slow_every.is_none() {
            true => {
                "The usual step makes that call too. Look for larger messages, or for other jobs on the nodes or the network."
            }
            false => {
                "Do that less often, make it faster, or overlap it with the steps that follow."
            }
        };
        (FindingKind::Periodic, "The extra time goes to", advice)
    } else {
        let is_bursts = slow.usual_s < BURST_S && share >= NEARLY_ALL && !slow.is_off_cpu;
        (share >= OUTLIERS && ratio >= 2.0 && !is_bursts).then_some(())?;
        match slow.is_off_cpu {
            true => (FindingKind::Outliers, "For the extra time it was off the CPU, in", noise),
            false => (
                FindingKind::Outliers,
                "The extra time goes to",
                // Within a time, the steps have other numbers than those that `--steps` takes.
                if report.job_s.is_some() {
                    "'weft report --steps N' shows one such step alone."
                } else {
                    "With these limits, '--show steps' has what differs in them."
                },
            ),
        }
    };
    let finding = Finding::new(kind, format!("{lead} {cause} {}{whose}.", label.phrase), advice);
    let finding = finding.at(&label).on(slow.ranks.clone());
    Some(Trial::new(
        finding,
        "If they were like the others, the run would save about",
        Change::EvenSteps { like: None },
    ))
}

/// The usual value in the first tenth of the loop, and in the last.
fn ends(values: &[f64]) -> [f64; 2] {
    let tenth = (values.len() / 10).max(3).min(values.len() / 2);
    [median(&values[..tenth]), median(&values[values.len() - tenth..])]
}

fn growth(main: &LoopRow, _: &Report) -> Option<Trial> {
    let (growth, [early, late]) = (main.growth.as_ref()?, ends(&main.work_s));
    let more = main.late_step_s - main.early_step_s;
    // Work that only moves from rank to rank is an imbalance.
    let [before, after] = ends(&main.imbalance_s);
    let is_moved = late - early < more / 4.0 && after - before > more / 2.0;
    (main.late_step_s >= GROWTH * main.early_step_s && !is_moved && main.step_s.len() >= 10)
        .then_some(())?;
    let label = label(growth)?;
    let text = format!(
        "The steps grow longer, from {} at the start to {} after {} steps. Most of the growth is in {}.",
        time(main.early_step_s),
        time(main.late_step_s),
        count(main.steps),
        label.phrase
    );
    let advice = "Look for a list that grows, data that fragments, or a solver that converges ever more slowly.";
    let first = main.first_step - 1;
    let like = first..first + (main.step_s.len() as u64 / 10).max(3) * main.stride;
    let finding =
        Finding::new(FindingKind::Growth, text, advice).at(&label).on(growth.ranks.clone());
    Some(Trial::new(
        finding,
        "If all were like the first, the run would save about",
        Change::EvenSteps { like: Some(like) },
    ))
}

/// Who is the slowest, of work that is uneven in each step but not in total.
pub(crate) fn who_is_slowest(report: &Report, noun: &str) -> String {
    const LISTED: usize = 4;
    let spells = report.loops.first().map_or(&[][..], |main| &main.spells);
    let spell =
        |(first, last, unit): &(u64, u64, u32)| format!("{noun} {unit} in steps {first}-{last}");
    match spells.len() {
        2..=LISTED if (report.ranks > 1) != (noun == "thread") => {
            format!(
                "the slow {noun} changes: it is {}",
                Vec::from_iter(spells.iter().map(spell)).join(", then ")
            )
        }
        _ => format!("a different {noun} is the slowest each time"),
    }
}

/// A sentence, if the imbalance of the steps rises over the run.
pub(crate) fn growing_imbalance(report: &Report) -> Option<String> {
    let main =
        report.loops.first().filter(|main| main.only_rank.is_none() && main.step_s.len() >= 10)?;
    let ([before, after], [early, late]) = (ends(&main.imbalance_s), ends(&main.work_s));
    (after >= 0.15 * late && after >= 3.0 * before).then(|| {
        format!(
            " The imbalance grows over the run: the busiest has {} more than the mean in the first steps, and {} in the last.",
            percent(before / early),
            percent(after / late)
        )
    })
}

/// One flaw is one finding. Where another has the slow steps' cause, the one that tells more stays.
pub(super) fn merge(findings: &mut Vec<Finding>, report: &Report) {
    use FindingKind::{Blocked, Imbalance, MovingImbalance, Outliers, Periodic};
    let Some(at) = findings.iter().position(|own| matches!(own.kind, Periodic | Outliers)) else {
        return;
    };
    let slow = findings.remove(at);
    let name = slow.region.as_deref().map(brief).unwrap_or_default();
    let gain = |own: &Finding| own.gain_s.unwrap_or(0.0);
    // An imbalance also names the call in which the others wait.
    let has_cause = |own: &Finding| {
        own.text.contains(&name) && !(own.kind == Imbalance && name.starts_with("MPI_"))
    };
    // Slow steps on some ranks are an imbalance too, which balancing would mend only in part.
    findings.retain(|own| {
        let is_its = own.kind == MovingImbalance || own.kind == Imbalance && has_cause(own);
        !is_its || gain(own) > gain(&slow)
    });
    let is_same = |own: &Finding| {
        has_cause(own) && 2.0 * gain(own) >= gain(&slow) && !(own.kind == Blocked && own.is_bound)
    };
    let same = findings.iter_mut().find(|own| is_same(own));
    match (same, report.loops.first()) {
        (Some(same), Some(main)) if main.slow_every.is_some() => {
            same.advice =
                format!("It comes in {}. {}", words::lower(&main.describe_slow()), same.advice);
        }
        (Some(_), _) => {}
        (None, _) => findings.push(slow),
    }
}
