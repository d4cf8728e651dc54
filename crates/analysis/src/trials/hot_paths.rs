//! Goes down the tree of each part of the job, as far as its time stays together.

use super::{Evidence, labelled_spots};
use crate::Report;
use crate::findings::{Branch, HotPath, Part};
use crate::model::programs::Program;
use crate::model::times::{Phase, Times};
use crate::names::{Label, brief, with_site};
use crate::report::program_width;
use crate::samples::symbols::{Function, Origin};
use crate::samples::wall_tree::WallTree;
use crate::words::seconds;

/// A callee with this share of its caller's time is the same piece of work.
const TOGETHER: f64 = 0.85;
/// A function stands out with this share of its part's time.
const DOMINANT: f64 = 0.5;

pub(super) fn find(evidence: &Evidence, report: &Report) -> Vec<HotPath> {
    let (tallies, survey) = (evidence.tallies, evidence.survey());
    let has_window =
        |program: &Program| program.is_member && report.has_ranks && !report.profile_only;
    let mut paths = Vec::new();
    for (phase, part) in [
        (Phase::Window, Part::Main),
        (Phase::Before, Part::StartUp),
        (Phase::After, Part::ShutDown),
    ] {
        let trees = WallTree::of_programs(tallies, evidence.names, |entry| {
            phase
                == if has_window(&tallies.programs.all[entry.program as usize]) {
                    entry.phase
                } else {
                    Phase::Window
                }
        });
        for (tree, program) in
            trees.iter().zip(&tallies.programs.all).filter(|own| own.0.seconds(0) > 0.0)
        {
            let (life, window) = (&program.life, &survey.window);
            let (part, length_s) = match part {
                Part::StartUp => {
                    (part, seconds(window.start.min(life.end).saturating_sub(life.start)))
                }
                Part::ShutDown => {
                    (part, seconds(life.end.saturating_sub(window.end.max(life.start))))
                }
                _ if program.is_member => (part, mean_s(evidence, program, tree)),
                _ => (Part::Step, seconds(program.apart_ns)),
            };
            let is_whole = report.job_s.is_some() || part == Part::Main;
            if is_whole {
                paths.extend(follow(evidence, tree, program, part, length_s));
            }
        }
    }
    paths
}

/// The time of the mean thread.
fn mean_s(evidence: &Evidence, program: &Program, tree: &WallTree) -> f64 {
    let groups = &evidence.survey().context.process_threads;
    let slots: usize = program.processes.iter().map(|&at| groups[at].slots).sum();
    tree.seconds(0) / program_width(evidence, program) * program.processes.len() as f64
        / slots as f64
}

fn follow(
    evidence: &Evidence,
    tree: &WallTree,
    program: &Program,
    part: Part,
    length_s: f64,
) -> Vec<HotPath> {
    let symbols = &evidence.tallies.symbols;
    let (mut at, whole) = (0, tree.0[0].times);
    // While one rank starts up or winds down, the others' wait for it is no time of its own.
    let weigh = |times: &Times| {
        times.total()
            - if whole.mpi_s < 0.9 * whole.total() && part != Part::Main {
                times.mpi_s
            } else {
                0.0
            }
    };
    let weight = |at: usize| weigh(&tree.0[at].times);
    // The last function of each run of them that have about the same time.
    let (mut ends, mut first) = (Vec::new(), 0);
    let heaviest = |at: usize| {
        tree.0[at].children.iter().copied().max_by(|&a, &b| weight(a).total_cmp(&weight(b)))
    };
    while let Some(child) = heaviest(at).filter(|&child| {
        weight(child) >= DOMINANT * weight(0) && symbols.is_function(tree.0[child].function)
    }) {
        if weight(child) < TOGETHER * weight(first) {
            ends.push(at);
            first = child;
        }
        at = child;
    }
    // To name a script's top level is to name the whole program.
    let is_top_level = |at: usize| {
        let function = tree.0[at].function;
        part == Part::Main
            && symbols.is_script(function)
            && symbols.origin(function) == Origin::User
            && symbols.name(function).starts_with('<')
    };
    ends.retain(|&end| !is_top_level(end));
    ends.push(at);
    let is_system = |&at: &usize| symbols.origin(tree.0[at].function) == Origin::System;
    // What leads to all the time is only the way there, unless it does the work itself.
    let callees: f64 = tree.0[at]
        .children
        .iter()
        .filter(|&child| symbols.is_function(tree.0[*child].function) && !is_system(child))
        .map(|&child| weight(child))
        .sum();
    // Whatever modules run as they load is the work of importing them.
    let is_import = at > 0 && *symbols.name(tree.0[at].function) == *weft_names::python::IMPORT;
    let is_leaf = is_import || weight(at) - callees >= DOMINANT * weight(0);
    let spot =
        ends.get(1).copied().or((is_leaf || part != Part::Main).then_some(at)).filter(|&at| at > 0);

    // Time in the C library is best told as that of the function which asks for it.
    let spot = spot.map(|spot| tree.upwards(spot).find(|at| !is_system(at)).unwrap_or(spot));

    let at = heaviest(at)
        .filter(|child| is_system(child) && weight(*child) >= DOMINANT * DOMINANT * weight(0))
        .unwrap_or(at);

    // Each spot, with where much of its time goes in turn.
    let (mut spots, scale) = (vec![(spot, at)], length_s / weight(0));
    let mut spot_scale = scale;
    if is_top_level(at) && !is_leaf && spot.is_none_or(|spot| spot == at) {
        let called = tree.0[at].children.iter().copied().filter(|&child| {
            symbols.is_function(tree.0[child].function)
                && weight(child) >= DOMINANT * DOMINANT * weight(0)
        });
        spots = called.map(|child| (Some(child), child)).collect();
        // One thread runs the top level, so the others do not thin its time out.
        let window = &evidence.survey().window;
        let whole_window = seconds(window.end - window.start) / weight(at);
        spot_scale = whole_window.min(1.0 / program_width(evidence, program)).max(scale);
    }

    let branch = |at: usize| {
        let times = tree.0[at].times;
        Branch {
            label: evidence.function_label(tree.0[at].function),
            times: times.scaled(spot_scale * weight(at) / times.total()),
            is_script: symbols.is_script(tree.0[at].function)
                && tree.0[at].children.iter().map(|&child| weight(child)).sum::<f64>()
                    < weight(at) / 2.0,
        }
    };
    let mut times = whole;
    times.mpi_s -= whole.total() - weight(0);
    let times = times.scaled(scale);
    let path = |(spot, at): (Option<usize>, usize)| {
        let callers = || {
            spot.into_iter()
                .flat_map(|spot| tree.upwards(spot).skip(1))
                .map(|at| tree.0[at].function)
        };
        let first_of = |origin| {
            callers().find(|&own| {
                symbols.origin(own) == origin
                    && !["main", "<string>"].contains(&&*symbols.name(own))
            })
        };
        let caller = first_of(Origin::User).or_else(|| first_of(Origin::Library));
        let (spot, within) =
            (spot.map(branch), spot.filter(|&spot| spot != at).map(|_| branch(at)));
        let labelled = spot
            .as_ref()
            .filter(|_| part == Part::Main)
            .and_then(|spot| labelled_spots::relabel(evidence, program, spot, &times));
        // What calls a kernel, and what it calls, is its framework's machinery.
        let (spot, caller, within) =
            if labelled.is_some() { (labelled, None, None) } else { (spot, caller, within) };
        HotPath {
            part,
            program: program.name.clone(),
            times,
            spot,
            caller: caller.map(|function| match evidence.function_label(function) {
                label if symbols.is_script(function) => label,
                label => Label { phrase: brief(&label.region).into(), ..label },
            }),
            within,
        }
    };
    spots.into_iter().map(path).collect()
}

impl Evidence<'_> {
    fn function_label(&self, function: Function) -> Label {
        let region = self.tallies.symbols.name(function);
        let site = self.tallies.hottest_lines.get(&function).map(|(_, line)| line.clone());
        Label { phrase: with_site(&brief(&region), site.as_deref()).into(), region, site }
    }

    /// The executable's innermost function on the way to most of a call's time, if a library makes
    /// that call.
    pub(super) fn own_caller(&self, call: u32) -> Option<Label> {
        let symbols = &self.tallies.symbols;
        let maker = self.names.function(call).and_then(|name| symbols.find(&name));
        let is_its = |path: &[Function]| {
            path.last() == Some(&symbols.of_region(call))
                && maker.is_none_or(|maker| path.contains(&maker))
        };
        let paths = self
            .tallies
            .entries()
            .map(|(entry, &ns)| (&entry.path[..], ns))
            .filter(|(path, _)| is_its(path));
        let (path, _) = paths.max_by_key(|&(path, ns)| (ns, path))?;
        let function = *path[..path.len() - 1]
            .iter()
            .rfind(|&&function| symbols.origin(function) == Origin::User)?;
        let region = symbols.name(function);
        Some(Label { phrase: brief(&region).into(), region: brief(&region).into(), site: None })
    }
}
