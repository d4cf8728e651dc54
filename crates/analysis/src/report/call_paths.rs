//! Time by call path, over the same part of the run as the profile.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use weft_format::{RegionId, RegionKind, Role};

use super::profile::{ProfileRow, profile_table};
use super::shaped::shaped;
use super::spread::Sums;
use super::{Evidence, Name, Report, Section};
use crate::table::{Table, greatest_first, place};
use crate::words::seconds;

pub(super) const CALL_PATHS: Section<Vec<CallPathRow>> =
    Section::new(call_paths).shown_as("call-paths", tables);

shaped! {
    /// Rows come depth first, so a row's parent is the last one before it that is less deep.
    #[derive(Clone, Debug)]
    pub struct CallPathRow {
        pub depth: usize,
        /// Only for OpenMP constructs.
        pub site: Option<Name>,
        #[json(flatten)]
        pub times: ProfileRow,
    }
}

#[derive(Default)]
struct Branch {
    region: u32,
    sums: Sums,
    /// By region if it is a construct, and otherwise by the first region with its name.
    children: BTreeMap<u32, usize>,
}

/// Returns the branch of a region below a parent.
fn add(
    tree: &mut Vec<Branch>,
    (parent, region): (usize, u32),
    rank: u32,
    calls: u64,
    ns: [u64; 2],
) -> usize {
    let fresh = tree.len();
    let branch = *tree[parent].children.entry(region).or_insert(fresh);
    if branch == fresh {
        tree.push(Branch { region, ..Branch::default() });
    }
    tree[branch].sums.add(rank, calls, ns.map(seconds));
    branch
}

/// Joins the threads' trees. A worker's implicit task goes where the same construct spent most time
/// on the thread that forked it.
fn call_paths(evidence: &Evidence) -> Vec<CallPathRow> {
    let (survey, names, ranks) = (evidence.survey(), evidence.names, evidence.ranks());
    let context = &survey.context;
    let kind = |region| context.trace.region(RegionId(region)).kind;
    let is_construct = |region| matches!(kind(region), RegionKind::OpenMp | RegionKind::Task);
    let mut tree = vec![Branch::default()];
    for process in survey.chosen() {
        let mut forked: FxHashMap<u32, (u64, usize)> = FxHashMap::default();
        for thread in context.process_threads[process].threads.clone() {
            let scan = &survey.scans[thread];
            let (mut branches, file_calls) = (vec![0], scan.file_calls(context));
            for (at, node) in (1..).zip(&scan.nodes[1..]) {
                let facts = context.facts(node.region);
                let region =
                    if is_construct(node.region) { node.region } else { facts.first_with_name };
                let parent = match forked.get(&region) {
                    Some(&(_, fork)) if node.parent == 0 => fork,
                    _ => branches[node.parent as usize],
                };
                if context.idles_in(thread, node.region) {
                    branches.push(parent);
                    continue;
                }
                if facts.role == Role::ImplicitTask && node.parent != 0 {
                    let most = forked.entry(region).or_default();
                    *most = (node.inclusive.total, parent).max(*most);
                }
                let in_files: u64 =
                    file_calls.range((at, 0)..(at + 1, 0)).map(|own| own.1.ns).sum();
                let times = [node.inclusive.total, node.exclusive.saturating_sub(in_files)];
                branches.push(add(
                    &mut tree,
                    (parent, region),
                    survey.rank(process),
                    node.calls,
                    times,
                ));
            }
            for ((node, call), used) in file_calls {
                add(
                    &mut tree,
                    (branches[node as usize], call),
                    survey.rank(process),
                    used.calls,
                    [used.ns; 2],
                );
            }
        }
    }

    let (mut rows, mut due) = (Vec::new(), vec![(0, 0)]);
    let time = |branch: usize| tree[branch].sums.times[0].finish(1).mean_s;
    while let Some((branch, depth)) = due.pop() {
        let Branch { region, sums, children } = &tree[branch];
        let is_shown = branch > 0 && (sums.calls > 0 || time(branch) > 0.0);
        if is_shown {
            let (name, site) = names.region(*region);
            let times = ProfileRow::new(name, kind(*region), *sums, ranks);
            rows.push(CallPathRow { depth, site: site.filter(|_| is_construct(*region)), times });
        }
        let below = depth + usize::from(is_shown);
        let children = greatest_first(children.values().copied().collect(), |&child| time(child));
        due.extend(children.into_iter().rev().map(|child| (child, below)));
    }
    rows
}

/// The paths with the most time, in the order of the tree.
fn tables(report: &Report, most: usize) -> Vec<Table> {
    const DEEPEST_INDENT: usize = 12;
    let paths = &report.call_paths;
    // A path is as weighty as its weightiest descendant, since workers add time below their fork.
    let mut weights: Vec<_> = paths.iter().map(|row| row.times.inclusive.mean_s).collect();
    let mut below: Vec<f64> = Vec::new();
    for (row, weight) in paths.iter().zip(&mut weights).rev() {
        below.resize(row.depth + 2, 0.0);
        *weight = weight.max(std::mem::take(&mut below[row.depth + 1]));
        below[row.depth] = below[row.depth].max(*weight);
    }
    let mut order = greatest_first((0..paths.len()).collect(), |&at| weights[at]);
    order[..most.min(paths.len())].sort_unstable();
    let rows = order.into_iter().map(|at| &paths[at]).map(|row| {
        (
            "  ".repeat(row.depth.min(DEEPEST_INDENT)) + &place(&row.times.name, &row.site),
            &row.times,
        )
    });
    vec![profile_table(report, "Call paths", rows, most)]
}
