//! All the job's time, from the top down.

use serde::{Deserialize, Serialize};

use super::programs::{weight_ns, width};
use super::{Evidence, Name, Report, Section};
use crate::model::times::Times;
use crate::names::brief;
use crate::samples::wall_tree::WallTree;
use crate::table::{Table, greatest_first};
use crate::words::{percent, time};

pub(super) const CALL_TREE: Section<Vec<TreeRow>> = Section::new(rows).shown_as("tree", tables);

/// Smaller branches are left to their callers.
const MIN_SHARE: f64 = 0.001;

/// Rows come depth first, so a row's parent is the last one before it that is less deep.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TreeRow {
    pub depth: usize,
    /// Or the program, at depth 0 of a job that has several.
    pub function: Name,
    /// Of the mean process, with all that it calls.
    pub seconds: f64,
    pub share: f64,
    pub times: Times,
}

fn rows(evidence: &Evidence) -> Vec<TreeRow> {
    let (tallies, mut rows) = (evidence.tallies, Vec::new());
    let trees = WallTree::of_programs(tallies, evidence.names, |_| true);
    let trees = trees.iter().zip(&tallies.programs.all).filter(|(tree, _)| tree.seconds(0) > 0.0);
    let trees = greatest_first(trees.collect(), |(_, program)| -(program.life.start as f64));
    let all_ns: f64 = trees.iter().map(|(_, program)| weight_ns(evidence, program)).sum();
    for &(tree, program) in &trees {
        let (scale, weight) = (1.0 / width(evidence, program), weight_ns(evidence, program));
        let share = |at| tree.seconds(at) / tree.seconds(0) * weight / all_ns.max(1.0);
        let mut due = vec![(0, 0)];
        while let Some((at, depth)) = due.pop() {
            let (branch, is_shown) = (&tree.0[at], at > 0 || trees.len() > 1);
            let function = if at == 0 {
                program.name.as_str().into()
            } else {
                tallies.symbols.name(branch.function)
            };
            let times = branch.times.scaled(scale);
            rows.extend(is_shown.then(|| TreeRow {
                depth,
                function,
                seconds: times.total(),
                share: share(at),
                times,
            }));
            let children = branch.children.iter().rev().filter(|&&child| share(child) >= MIN_SHARE);
            due.extend(children.map(|&child| (child, depth + usize::from(is_shown))));
        }
    }
    rows
}

/// A row, with the callers that do next to nothing else.
struct Line<'a> {
    depth: usize,
    first: &'a TreeRow,
    last: &'a TreeRow,
}

fn lines(rows: &[TreeRow]) -> Vec<Line<'_>> {
    const TOGETHER: f64 = 0.97;
    // The line of each row above the present one, if it has any.
    let (mut lines, mut above) = (Vec::<Line>::new(), Vec::<Option<usize>>::new());
    for row in rows {
        above.truncate(row.depth);
        let depth = match above.last().map(|line| line.map(|at| (at, &mut lines[at]))) {
            None => Some(0),
            // What little the callers within a line do besides is left out.
            Some(None) => None,
            Some(Some((_, line))) if row.depth != line.last.depth + 1 => None,
            Some(Some((at, line))) if row.share >= TOGETHER * line.first.share => {
                line.last = row;
                above.push(Some(at));
                continue;
            }
            Some(Some((_, line))) => Some(line.depth + 1),
        };
        above.push(depth.map(|_| lines.len()));
        lines.extend(depth.map(|depth| Line { depth, first: row, last: row }));
    }
    lines
}

/// The lines with the most time, in the order of the tree.
fn tables(report: &Report, most: usize) -> Vec<Table> {
    const DEEPEST_INDENT: usize = 10;
    let lines = lines(&report.call_tree);
    let mut order = greatest_first((0..lines.len()).collect(), |&at| lines[at].last.share);
    order[..most.min(lines.len())].sort_unstable();
    let rows = order.into_iter().map(|at| {
        let Line { depth, first, last } = lines[at];
        let name = match last.depth - first.depth {
            0 => brief(&last.function),
            1 => format!("{} > {}", brief(&first.function), brief(&last.function)),
            _ => format!("{} > ... > {}", brief(&first.function), brief(&last.function)),
        };
        let name = "  ".repeat(depth.min(DEEPEST_INDENT)) + &name;
        vec![name, percent(last.share), time(last.seconds), last.times.describe(0.1, 2)]
    });
    let heading = if report.ranks > 1 { "time/rank" } else { "time" };
    vec![Table::new(["Where the time goes", "share", heading, "<mostly"], rows, most)]
}
