//! Goes down the tree of each part of the job, as far as its time stays together.

use super::{Evidence, labelled_spots};
use crate::Report;
use crate::findings::{Branch, HotPath, Part};
use crate::model::programs::Program;
use crate::model::times::{Phase, Times};
use crate::names::{Label, brief, with_site};
use crate::report::program_width;
use crate::samples::symbols::{Function, Origin, Symbols};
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
            if is_whole && !survey.is_of_other_job(program.processes[0]) {
                paths.extend(Descent { evidence, tree, program, part }.paths(length_s));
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

/// One part of one program. Nodes are indexes into its tree, whose root is 0.
struct Descent<'a> {
    evidence: &'a Evidence<'a>,
    tree: &'a WallTree,
    program: &'a Program,
    part: Part,
}

impl Descent<'_> {
    fn symbols(&self) -> &Symbols {
        &self.evidence.tallies.symbols
    }

    fn function(&self, at: usize) -> Function {
        self.tree.0[at].function
    }

    fn children(&self, at: usize) -> impl Iterator<Item = usize> {
        self.tree.0[at].children.iter().copied()
    }

    fn callees(&self, at: usize) -> impl Iterator<Item = usize> {
        self.children(at).filter(|&child| self.symbols().is_function(self.function(child)))
    }

    /// While one rank starts up or winds down, the others' wait for it is no time of its own.
    fn weight(&self, at: usize) -> f64 {
        let (whole, own) = (&self.tree.0[0].times, &self.tree.0[at].times);
        let is_awaited = whole.mpi_s < 0.9 * whole.total() && self.part != Part::Main;
        own.total() - if is_awaited { own.mpi_s } else { 0.0 }
    }

    fn has_share(&self, at: usize, share: f64) -> bool {
        self.weight(at) >= share * self.weight(0)
    }

    fn heaviest_child(&self, at: usize) -> Option<usize> {
        self.children(at).max_by(|&a, &b| self.weight(a).total_cmp(&self.weight(b)))
    }

    fn is_system(&self, at: usize) -> bool {
        self.symbols().origin(self.function(at)) == Origin::System
    }

    /// To name a script's top level is to name the whole program.
    fn is_top_level(&self, at: usize) -> bool {
        let (symbols, function) = (self.symbols(), self.function(at));
        self.part == Part::Main
            && symbols.is_script(function)
            && symbols.origin(function) == Origin::User
            && symbols.name(function).starts_with('<')
    }

    /// What leads to all the time is only the way there, unless it does the work itself.
    fn is_leaf(&self, at: usize) -> bool {
        let callees = self.callees(at).filter(|&child| !self.is_system(child));
        let called: f64 = callees.map(|child| self.weight(child)).sum();
        // Whatever modules run as they load is the work of importing them.
        at > 0 && *self.symbols().name(self.function(at)) == *weft_names::python::IMPORT
            || self.weight(at) - called >= DOMINANT * self.weight(0)
    }

    /// The innermost dominant function, and above it the last of each run of functions that have
    /// about the same time.
    fn descend(&self) -> (usize, Vec<usize>) {
        let (mut at, mut first, mut ends) = (0, 0, Vec::new());
        while let Some(child) = self.heaviest_child(at).filter(|&child| {
            self.has_share(child, DOMINANT) && self.symbols().is_function(self.function(child))
        }) {
            if self.weight(child) < TOGETHER * self.weight(first) {
                ends.extend(Some(at).filter(|&end| !self.is_top_level(end)));
                first = child;
            }
            at = child;
        }
        (at, ends)
    }

    fn paths(&self, length_s: f64) -> Vec<HotPath> {
        let (at, ends) = self.descend();
        let is_leaf = self.is_leaf(at);
        let is_spot = !ends.is_empty() || is_leaf || self.part != Part::Main;
        let spot = ends.get(1).copied().or(is_spot.then_some(at)).filter(|&at| at > 0);
        // Time in the C library is best told as that of the function which asks for it.
        let spot = spot
            .map(|spot| self.tree.upwards(spot).find(|&at| !self.is_system(at)).unwrap_or(spot));
        let is_notable = |&child: &usize| self.has_share(child, DOMINANT * DOMINANT);
        let inner =
            self.heaviest_child(at).filter(|child| self.is_system(*child) && is_notable(child));
        let at = inner.unwrap_or(at);

        let (whole, scale) = (self.tree.0[0].times, length_s / self.weight(0));
        let mpi_s = whole.mpi_s - (whole.total() - self.weight(0));
        let times = Times { mpi_s, ..whole }.scaled(scale);
        if !self.is_top_level(at) || is_leaf || spot.is_some_and(|spot| spot != at) {
            return vec![self.path(times, spot, at, scale)];
        }
        // One thread runs the top level, so the others do not thin its time out.
        let whole_window = seconds(self.evidence.survey().window_ns()) / self.weight(at);
        let scale = whole_window.min(1.0 / program_width(self.evidence, self.program)).max(scale);
        let path = |child| self.path(times, Some(child), child, scale);
        self.callees(at).filter(is_notable).map(path).collect()
    }

    /// Much of the spot's time goes to `inner` in turn.
    fn path(&self, times: Times, spot: Option<usize>, inner: usize, scale: f64) -> HotPath {
        let caller = spot.and_then(|spot| self.caller(spot));
        let within = spot.filter(|&spot| spot != inner).map(|_| self.branch(inner, scale));
        let spot = spot.map(|spot| self.branch(spot, scale));
        let labelled = (spot.as_ref().filter(|_| self.part == Part::Main))
            .and_then(|spot| labelled_spots::relabel(self.evidence, self.program, spot, &times));
        // What calls a kernel, and what it calls, is its framework's machinery.
        let (spot, caller, within) =
            if labelled.is_some() { (labelled, None, None) } else { (spot, caller, within) };
        HotPath { part: self.part, program: self.program.name.clone(), times, spot, caller, within }
    }

    fn branch(&self, at: usize, scale: f64) -> Branch {
        let (times, weight) = (self.tree.0[at].times, self.weight(at));
        Branch {
            label: self.evidence.function_label(self.function(at)),
            times: times.scaled(scale * weight / times.total()),
            is_script: self.symbols().is_script(self.function(at))
                && self.children(at).map(|child| self.weight(child)).sum::<f64>() < weight / 2.0,
        }
    }

    fn caller(&self, spot: usize) -> Option<Label> {
        let symbols = self.symbols();
        let first_of = |origin| {
            self.tree.upwards(spot).skip(1).map(|at| self.function(at)).find(|&own| {
                symbols.origin(own) == origin
                    && !["main", "<string>"].contains(&&*symbols.name(own))
            })
        };
        let function = first_of(Origin::User).or_else(|| first_of(Origin::Library))?;
        Some(match self.evidence.function_label(function) {
            label if symbols.is_script(function) => label,
            label => Label { phrase: brief(&label.region).into(), ..label },
        })
    }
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
