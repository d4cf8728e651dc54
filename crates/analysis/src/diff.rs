//! What changed between two runs.
//!
//! Times are means over all threads. Work, MPI, OpenMP and waiting then add up to the length of
//! the run whatever its size, so their changes add up to the change in that.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::Report;
use crate::report::{Counts, Efficiency, Name, RankRow};
use crate::table::greatest_first;

#[derive(Clone, Debug, Serialize)]
pub struct Diff {
    pub schema: u32,
    pub a: Run,
    pub b: Run,
    /// Positive if B is slower.
    pub change_s: f64,
    pub change_percent: f64,
    /// Of the mean step, if both runs have a loop.
    pub step_change_percent: Option<f64>,
    /// Whether all times and counts are divided by each run's steps.
    pub is_per_step: bool,
    pub scaling: Scaling,
    /// Whether the program ran on another number of threads, and did not just keep more of them busy.
    #[serde(skip)]
    pub is_scaled: bool,
    /// The greatest change comes first in each.
    pub places: Vec<Changed>,
    pub waits: Vec<Changed>,
    pub causes: Vec<Changed>,
    /// Over the whole job, and of the mean process: each function's own time, and that on each file.
    pub functions: Vec<Changed>,
    pub files: Vec<Changed>,
    /// The function whose work, with all that it calls, has most of the change.
    #[serde(skip)]
    pub branch: Option<Changed>,
    pub settings: Vec<ChangedSetting>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Run {
    pub complete: bool,
    pub ranks: usize,
    pub threads: usize,
    pub elapsed_s: f64,
    /// Of its main loop.
    pub steps: Option<u64>,
    pub step_s: Option<f64>,
    pub efficiency: Efficiency,
    pub useful_s: f64,
    pub off_cpu_s: f64,
    pub waiting_s: f64,
    /// In MPI and the OpenMP runtime, but not waiting.
    pub library_s: f64,
    pub messages: u64,
    pub message_bytes: u64,
    /// The whole job, and its time by class.
    pub job_s: f64,
    pub times: crate::report::Times,
    pub peak_memory_bytes: Option<u64>,
}

/// Of B, with A as the reference.
#[derive(Clone, Debug, Serialize)]
pub struct Scaling {
    /// This is also the scaling efficiency if the problem grew with the threads.
    pub speedup: f64,
    /// The speed-up over the growth in threads: the efficiency if the problem stayed the same.
    pub efficiency: f64,
    /// A's work over B's, each summed over all threads.
    pub computation: f64,
    /// Its factors, where both runs have the counters: A's instructions over B's, and B's
    /// instructions per cycle and clock rate over A's.
    pub instructions: Option<f64>,
    pub ipc: Option<f64>,
    pub frequency: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Changed {
    pub region: Name,
    pub site: Option<Name>,
    pub a_s: f64,
    pub b_s: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct ChangedSetting {
    pub group: String,
    pub name: String,
    pub a: Option<String>,
    pub b: Option<String>,
}

type Times = BTreeMap<(Name, Option<Name>), f64>;

/// Steps are a guess, which may have gone another way in each run.
fn doubt_on_steps(a: &Report, b: &Report) -> Option<String> {
    let (a, b) = a.loops.first().zip(b.loops.first())?;
    (a.steps != b.steps && a.marker() != b.marker()).then(|| {
        format!(
            "A's steps are at {} and B's at {}, so they may not be alike. --step names them for both.",
            a.marker(),
            b.marker()
        )
    })
}

/// For `is_per_step`, both must be limited to steps.
pub fn diff(a: &Report, b: &Report, is_per_step: bool) -> Diff {
    let turns = |report: &Report| {
        report.loops.first().filter(|_| is_per_step).map_or(1.0, |main| main.steps as f64)
    };
    let compare = |times: &dyn Fn(&Report) -> Times| {
        pair_up([a, b].map(|run| {
            times(run).into_iter().map(|(key, seconds)| (key, seconds / turns(run))).collect()
        }))
    };
    let work = |report: &Report| report.sum_of_ranks(RankRow::work_s) / turns(report);
    let counts = [a, b].map(|report| {
        Counts::sum(report.place_counts.iter().filter(|row| row.useful).map(|row| &row.counts))
    });
    let growth = |of: fn(&Counts) -> Option<f64>| Some(of(&counts[1])? / of(&counts[0])?);
    // Totals have only the program's own regions as places, and no waits. Then the other run's go too.
    let has_waits = [a, b].iter().all(|run| !run.profile_only && run.events_s() == run.elapsed_s);
    let (before, after) = (Run::of(a, has_waits, turns(a)), Run::of(b, has_waits, turns(b)));
    let (speedup, change_s) =
        (before.elapsed_s / after.elapsed_s, after.elapsed_s - before.elapsed_s);
    let warnings = [("A", a), ("B", b)].into_iter().flat_map(|(name, report)| {
        report.warnings.iter().map(move |warning| format!("{name}: {warning}"))
    });
    let warnings = warnings.chain(doubt_on_steps(a, b));
    Diff {
        schema: crate::SCHEMA,
        change_s,
        change_percent: 100.0 * change_s / before.elapsed_s,
        step_change_percent: before.step_s.zip(after.step_s).map(|(a, b)| 100.0 * (b - a) / a),
        is_per_step,
        a: before,
        b: after,
        is_scaled: a.threads_in_window != b.threads_in_window && with_helpers(a) != with_helpers(b),
        scaling: Scaling {
            speedup,
            efficiency: speedup * a.threads_in_window as f64 / b.threads_in_window as f64,
            computation: work(a) / work(b),
            instructions: growth(|counts| counts.in_unit("instructions"))
                .map(|more| turns(b) / turns(a) / more),
            ipc: growth(Counts::ipc),
            frequency: growth(Counts::ghz),
        },
        places: compare(&|r| {
            let regions = BTreeSet::from_iter(r.profile.iter().map(|row| &row.name));
            let ranks = r.ranks_in_window() as f64;
            let known =
                r.places.iter().filter(|p| has_waits || p.useful && regions.contains(&p.region));
            per_thread(r, known.map(|p| (&p.region, &p.site, p.time.mean_s * ranks)))
        }),
        waits: compare(&|r| {
            let waits = r.waits.iter().filter(|_| has_waits);
            per_thread(r, waits.map(|row| (&row.region, &row.site, row.seconds)))
        }),
        causes: compare(&|r| {
            let causes = r.causes.iter().filter(|_| has_waits);
            per_thread(r, causes.map(|row| (&row.region, &row.site, row.seconds)))
        }),
        functions: compare(&own_times),
        files: compare(&|r| {
            let mut times = Times::new();
            r.files
                .iter()
                .for_each(|row| *times.entry((row.path.clone(), None)).or_default() += row.seconds);
            times
        }),
        branch: changed_branch([a, b].map(|run| (run, turns(run))), change_s),
        settings: changed_settings(a, b),
        warnings: warnings.collect(),
    }
}

fn with_helpers(report: &Report) -> usize {
    report.threads_in_window
        + report.thread_times.iter().filter(|row| row.is_helper || row.is_host).count()
}

impl Run {
    fn of(report: &Report, has_waits: bool, turns: f64) -> Self {
        let waiting = |row: &RankRow| if has_waits { row.waiting_s } else { f64::NAN };
        let mean = |time: &dyn Fn(&RankRow) -> f64| {
            report.sum_of_ranks(time) / report.threads_in_window as f64 / turns
        };
        let each = |all: u64| all.saturating_add(turns as u64 / 2) / turns as u64;
        Self {
            complete: report.complete,
            ranks: report.ranks_in_window(),
            threads: report.threads_in_window,
            elapsed_s: report.inside_s.unwrap_or(report.elapsed_s) / turns,
            steps: report.loops.first().map(|main| main.steps),
            step_s: report.loops.first().map(|main| main.mean_step_s),
            efficiency: report.efficiency,
            useful_s: mean(&|row| row.useful_s),
            off_cpu_s: mean(&|row| row.off_cpu_s),
            waiting_s: mean(&waiting),
            library_s: mean(&|row| (row.mpi_s + row.openmp_s - waiting(row).max(0.0)).max(0.0)),
            job_s: report.run_s() / turns,
            times: report.times().scaled(1.0 / turns),
            peak_memory_bytes: report.memory.iter().map(|row| row.peak_bytes).max(),
            messages: each(report.message_sizes.iter().map(|row| row.count).sum()),
            message_bytes: each(
                report.message_sizes.iter().fold(0, |sum, row| row.bytes.saturating_add(sum)),
            ),
        }
    }
}

/// Each function's time without that of the functions which it calls.
fn own_times(report: &Report) -> Times {
    let (mut times, mut callers) = (Times::new(), Vec::<&Name>::new());
    for row in &report.call_tree {
        callers.truncate(row.depth);
        // The kernel's time and the like are their caller's own.
        if !row.function.starts_with('(') || row.function.contains("::") {
            *times.entry((row.function.clone(), None)).or_default() += row.seconds;
            callers.last().map(|&caller| {
                times.get_mut(&(caller.clone(), None)).map(|own| *own -= row.seconds)
            });
        }
        callers.push(&row.function);
    }
    times
}

/// Of the functions that hold half of the change, the outermost that holds about the least else.
/// Takes each run with the number that its times are divided by.
fn changed_branch(runs: [(&Report, f64); 2], change_s: f64) -> Option<Changed> {
    const AS_PURE: f64 = 0.9;
    let mut functions = BTreeMap::<&Name, (usize, [f64; 2])>::new();
    for (run, (report, turns)) in runs.into_iter().enumerate() {
        // The top of the tree is the whole program.
        for row in
            report.call_tree.iter().filter(|row| row.depth > 0 && !row.function.starts_with('('))
        {
            let (depth, seconds) = functions.entry(&row.function).or_insert((row.depth, [0.0; 2]));
            *depth = row.depth.min(*depth);
            seconds[run] += (row.times.work_s + row.times.kernel_s + row.times.no_core_s) / turns;
        }
    }
    functions.retain(|_, (_, [a, b])| (*b - *a) / change_s >= 0.5);
    let purity = |[a, b]: [f64; 2]| (b - a).abs() / a.max(b);
    let purest = functions.values().map(|own| purity(own.1)).fold(0.0, f64::max);
    let pure = functions.into_iter().filter(|(_, own)| purity(own.1) >= AS_PURE * purest);
    let (name, (_, [a_s, b_s])) = pure.min_by_key(|(_, own)| own.0)?;
    Some(Changed { region: name.clone(), site: None, a_s, b_s })
}

fn per_thread<'a>(
    report: &Report,
    rows: impl Iterator<Item = (&'a Name, &'a Option<Name>, f64)>,
) -> Times {
    let mut times = Times::new();
    for (region, site, seconds) in rows {
        *times.entry((region.clone(), site.clone())).or_default() +=
            seconds / report.threads_in_window as f64;
    }
    times
}

/// An edit moves lines, so places are matched without their line numbers wherever both runs have
/// equally many of that form, in the order of those numbers.
fn pair_up(runs: [Times; 2]) -> Vec<Changed> {
    let mut forms: BTreeMap<String, [BTreeMap<Vec<u64>, Changed>; 2]> = BTreeMap::new();
    for (run, times) in runs.into_iter().enumerate() {
        for ((region, site), seconds) in times {
            let (form, lines) =
                split_off_lines(&format!("{region}\n{}", site.as_deref().unwrap_or_default()));
            let (a_s, b_s) = if run == 0 { (seconds, 0.0) } else { (0.0, seconds) };
            forms.entry(form).or_default()[run].insert(lines, Changed { region, site, a_s, b_s });
        }
    }
    let mut rows = Vec::new();
    for [mut a, b] in forms.into_values() {
        let same_count = a.len() == b.len();
        for (lines, row) in b {
            let before =
                if same_count { a.pop_first().map(|(_, row)| row) } else { a.remove(&lines) };
            rows.push(Changed { a_s: before.map_or(0.0, |before| before.a_s), ..row });
        }
        rows.extend(a.into_values());
    }
    greatest_first(rows, |row| (row.b_s - row.a_s).abs())
}

/// The text without the numbers that follow its colons, and those numbers.
fn split_off_lines(text: &str) -> (String, Vec<u64>) {
    let (mut form, mut lines) = (Vec::new(), Vec::new());
    for (at, piece) in text.split(':').enumerate() {
        let rest =
            if at == 0 { piece } else { piece.trim_start_matches(|c: char| c.is_ascii_digit()) };
        lines.extend(piece[..piece.len() - rest.len()].parse::<u64>());
        form.push(rest);
    }
    (form.join(":"), lines)
}

fn changed_settings(a: &Report, b: &Report) -> Vec<ChangedSetting> {
    let mut all: BTreeMap<(&str, &str), [Vec<String>; 2]> = BTreeMap::new();
    for (run, report) in [a, b].into_iter().enumerate() {
        let facts = [
            ("command", report.command.join(" ")),
            ("ranks", report.ranks.to_string()),
            ("threads", report.threads.to_string()),
            ("nodes", report.hosts.to_string()),
        ];
        let facts = facts.into_iter().map(|(name, value)| (("run", name), value));
        let stored =
            report.settings.iter().map(|row| ((&*row.group, &*row.name), row.value.clone()));
        facts.chain(stored).for_each(|(key, value)| all.entry(key).or_default()[run].push(value));
    }
    let changed = all.into_iter().filter(|(_, [a, b])| a != b).map(|((group, name), values)| {
        let [a, b] = values.map(|values| (!values.is_empty()).then(|| values.join(" | ")));
        ChangedSetting { group: group.into(), name: name.into(), a, b }
    });
    changed.collect()
}
