//! `weft diff`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use weft_analysis::Report;
use weft_analysis::diff::{Changed, Diff, Run, diff};
use weft_analysis::report::TimeClass;
use weft_analysis::table::{Table, place};
use weft_analysis::words::{bytes, count, percent, time};
use weft_view::Comparison;

use crate::json::print_json;
use crate::limits::Limits;
use crate::locate::analyse;
use crate::page::Page;
use crate::web_page::WebPage;

/// As with diff(1), trouble has a status of its own.
const TROUBLE: u8 = 2;

/// Changes below this share of the run are left out of the tables.
const NOISE: f64 = 0.005;

/// Launchers vary by less than this.
const MIN_OUTSIDE_S: f64 = 0.3;

/// Compare two runs: what got slower or faster, why, and how well it scales
///
/// The exit status is 1 if --fail-over is exceeded, and 2 if a trace cannot be read.
#[derive(clap::Args)]
pub struct Args {
    /// The reference trace
    a: PathBuf,
    /// The trace to compare with it
    b: PathBuf,
    /// Fail if B is slower than A by more than this, or if either is incomplete
    #[arg(long, value_name = "PERCENT", value_parser = weft_input::percentage)]
    #[arg(allow_hyphen_values = true)]
    fail_over: Option<f64>,
    /// Compare one step of the main loop, so that runs of different lengths compare
    #[arg(long, conflicts_with_all = ["from", "to"])]
    per_step: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Write the comparison as one web page, to send to someone
    #[arg(long, value_name = "FILE", conflicts_with_all = ["json", "rows"])]
    html: Option<PathBuf>,
    /// The most rows of each table; 0 for all
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = crate::values::rows)]
    rows: usize,
    #[command(flatten)]
    limits: Limits,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    compare(&args).or_else(|error| {
        crate::say(format_args!("{error:#}"));
        Ok(TROUBLE.into())
    })
}

fn compare(args: &Args) -> anyhow::Result<ExitCode> {
    let mut options = args.limits.options()?;
    options.limits.steps = options.limits.steps.or(args.per_step.then_some(0..u64::MAX));
    let file = args.html.as_deref().map(WebPage::at).transpose()?;
    let (a, b) =
        (analyse(&args.a, &options).context("A")?, analyse(&args.b, &options).context("B")?);
    let diff = diff(&a, &b, args.per_step);
    if let Some(file) = file {
        let runs = [(&*args.a, &a), (&*args.b, &b)];
        file.write(&comparison(runs, &diff, args.limits.describe()).html())?;
    } else if args.json {
        print_json(&diff)?;
    } else {
        let mut page = Page::default();
        page.paragraph("A: ", &format!("{}, {}", args.a.display(), a.size()));
        page.paragraph("B: ", &format!("{}, {}", args.b.display(), b.size()));
        args.limits.describe().inspect(|limits| page.paragraph("  ", limits));
        diff.warnings.iter().for_each(|warning| page.paragraph("  ! ", warning));
        page.blank();
        page.paragraph("", &verdict(&diff));
        tables(&diff, args.rows).iter().for_each(|table| page.table(table, true));
        page.print()?;
    }
    let failure = match args.fail_over {
        Some(_) if !(diff.a.complete && diff.b.complete) => {
            "an incomplete trace cannot pass --fail-over".into()
        }
        Some(limit) if diff.change_percent > limit => {
            format!(
                "B's time{} differs from A's by {:+.1}%, which is over the limit of {limit}%",
                if args.per_step { " for a step" } else { "" },
                diff.change_percent
            )
        }
        _ => return Ok(ExitCode::SUCCESS),
    };
    crate::say(failure);
    Ok(ExitCode::FAILURE)
}

/// What the text says, for a page.
pub fn comparison(runs: [(&Path, &Report); 2], diff: &Diff, limits: Option<String>) -> Comparison {
    const MAX_ROWS: usize = 200;
    Comparison::new(runs, diff, &verdict(diff), &tables(diff, MAX_ROWS), limits)
}

fn verdict(diff: &Diff) -> String {
    let (a, b, change) = (&diff.a, &diff.b, diff.change_s);
    let times = format!("{} against {}", time(b.elapsed_s), time(a.elapsed_s));
    let (word, more) = if change > 0.0 { ("longer", "more") } else { ("less time", "less") };
    let each = if diff.is_per_step { " for a step" } else { "" };
    let mut text = match change.abs() / a.elapsed_s {
        ..0.01 => format!("B takes as long as A{each}: {times}."),
        share => format!("B takes {} {word} than A{each}: {times}.", percent(share)),
    };
    if let (Some(before), Some(after), Some(change)) = (a.steps, b.steps, diff.step_change_percent)
        && before != after
        && !diff.is_per_step
    {
        let [steps_a, steps_b] = [before, after].map(count);
        text += &format!(
            " It has {steps_b} steps against {steps_a}, and a step's time differs by {change:+.0}%: --per-step compares those."
        );
    }
    if (b.job_s - a.job_s - change).abs() >= MIN_OUTSIDE_S.max(0.1 * a.job_s) {
        text +=
            &format!(" From launch to exit, it is {} against {}.", time(b.job_s), time(a.job_s));
    }
    // The greatest change in the direction of the whole, if it is a good part of that.
    let leading = |rows: &[Changed]| {
        let mut weighty = rows.iter().filter(|row| {
            (row.b_s - row.a_s) / change > 0.15 && change.abs() >= 0.01 * a.elapsed_s
        });
        weighty.next().map(|row| (place(&row.region, &row.site), time((row.b_s - row.a_s).abs())))
    };
    // More threads lower every mean, even that of serial code.
    if let Some((place, amount)) = leading(&diff.places).filter(|_| a.threads == b.threads) {
        // A function says more than the calls that the code lies between.
        text += &match diff.branch.as_ref().filter(|_| place.starts_with("code ")) {
            Some(Changed { region, a_s, b_s, .. }) => format!(
                " The mean process works {} {more} in {region}, with all that it calls.",
                time((b_s - a_s).abs())
            ),
            None => format!(" The mean thread spends {amount} {more} in {place}."),
        };
    }
    if let Some((place, amount)) = leading(&diff.causes) {
        text += &format!(" It waits {amount} {more} because of {place}.");
    }
    if a.threads != b.threads && !diff.is_scaled {
        text += &format!(
            " Both have as many threads, but those that are busy enough to count in the means are {} in A and {} in B.",
            a.threads, b.threads
        );
    } else if diff.is_scaled && a.complete && b.complete {
        let scaling = &diff.scaling;
        text += &format!(
            " With {}x the threads the speed-up is {:.2}, so scaling efficiency is {} for \
             the same problem, or {} for one that grew with the threads. Computation \
             scaling is {}.",
            (100.0 * b.threads as f64 / a.threads as f64).round() / 100.0,
            scaling.speedup,
            percent(scaling.efficiency),
            percent(scaling.speedup),
            percent(scaling.computation)
        );
    }
    let scaling = &diff.scaling;
    let factors = [
        ("instructions", scaling.instructions),
        ("IPC", scaling.ipc),
        ("frequency", scaling.frequency),
    ];
    let factors = factors.map(|(name, factor)| Some(format!("{name} {}", percent(factor?))));
    if factors.iter().any(Option::is_some) {
        let factors: Vec<_> = factors.into_iter().flatten().collect();
        text += &format!(" The work's scaling, by the counters: {}.", factors.join(" x "));
    }
    text
}

fn times_row(name: String, a: f64, b: f64) -> Vec<String> {
    vec![name, time(a), time(b), format!("{}{}", if b > a { "+" } else { "" }, time(b - a))]
}

/// Leaves out the words that both begin and end with, but for the nearest, so that a change in a
/// long command fits on a line.
fn differing_words(a: &str, b: &str) -> [String; 2] {
    let [a, b] = [a, b].map(|text| Vec::from_iter(text.split(' ')));
    let head = a.iter().zip(&b).take_while(|(a, b)| a == b).count();
    let tail =
        a[head..].iter().rev().zip(b[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    let [head, tail] = [head, tail].map(|same| same.saturating_sub(1));
    let mark = |left_out: usize| (left_out > 0).then_some("..");
    [a, b].map(|words| {
        let kept = words[head..words.len() - tail].iter().copied();
        Vec::from_iter(mark(head).into_iter().chain(kept).chain(mark(tail))).join(" ")
    })
}

fn tables(diff: &Diff, most: usize) -> Vec<Table> {
    let (a, b) = (&diff.a, &diff.b);
    let times = |name: &str, of: fn(&Run) -> f64| times_row(name.into(), of(a), of(b));
    let shares = |name: &str, of: fn(&Run) -> f64| {
        let points = (100.0 * of(b)).round() - (100.0 * of(a)).round();
        let change = format!("{points:+} {}", if points.abs() == 1.0 { "point" } else { "points" });
        vec![name.into(), percent(of(a)), percent(of(b)), change]
    };
    let mut overview = vec![
        times("elapsed", |run| run.elapsed_s),
        times("  the program's work", |run| run.useful_s),
        times("  its work off the CPU", |run| run.off_cpu_s),
        times("  waiting", |run| run.waiting_s),
        times("  other MPI and OpenMP", |run| run.library_s),
        shares("parallel efficiency", |run| run.efficiency.hybrid.parallel),
        shares("  load balance", |run| run.efficiency.hybrid.load_balance),
        shares("  communication", |run| run.efficiency.hybrid.communication),
    ];
    if let (Some(before), Some(after)) = (a.steps, b.steps) {
        overview.push(vec!["steps".into(), count(before), count(after), String::new()]);
        overview.push(times("  time for each", |run| run.step_s.unwrap_or(0.0)));
    }
    if a.messages + b.messages > 0 {
        overview.push(vec!["messages".into(), count(a.messages), count(b.messages), String::new()]);
        let [sent_a, sent_b] = [a, b].map(|run| bytes(run.message_bytes as f64));
        overview.push(vec!["  data".into(), sent_a, sent_b, String::new()]);
    }
    let mut job =
        vec![times(if diff.is_per_step { "in all" } else { "from launch to exit" }, |run| {
            run.job_s
        })];
    let matters =
        |&&class: &&TimeClass| a.times[class].max(b.times[class]) >= 0.01 * a.job_s.min(b.job_s);
    let classes = TimeClass::ALL.iter().filter(matters);
    job.extend(
        classes.map(|&class| {
            times_row(format!("  {}", class.words()), a.times[class], b.times[class])
        }),
    );
    if let [Some(a), Some(b)] = [a, b].map(|run| run.peak_memory_bytes) {
        job.push(vec!["peak memory".into(), bytes(a as f64), bytes(b as f64), String::new()]);
    }
    let changes = |title: &str, rows: &[Changed]| {
        let rows = rows
            .iter()
            .filter(|row| (row.b_s - row.a_s).abs() >= NOISE * a.elapsed_s.min(b.elapsed_s));
        Table::new(
            [title, "A", "B", "change"],
            rows.map(|row| times_row(place(&row.region, &row.site), row.a_s, row.b_s)),
            most,
        )
    };
    let settings = diff.settings.iter().map(|row| {
        let [a, b] = [&row.a, &row.b].map(|value| value.as_deref().unwrap_or("(not set)"));
        let [a, b] = differing_words(a, b);
        vec![format!("{}: {a} -> {b}", row.name)]
    });
    vec![
        Table::new(["Mean of a thread", "A", "B", "change"], overview, usize::MAX),
        changes("Time without waiting", &diff.places),
        changes("Waits", &diff.waits),
        changes("Causes of waiting", &diff.causes),
        Table::new(
            [
                if diff.is_per_step { "A step by class" } else { "The whole job" },
                "A",
                "B",
                "change",
            ],
            job,
            usize::MAX,
        ),
        changes("Functions, without their callees", &diff.functions),
        changes("Files", &diff.files),
        Table::new(["Changed settings"], settings, most.saturating_mul(2)),
    ]
}

#[cfg(test)]
mod tests {
    use super::differing_words;

    #[test]
    fn a_long_value_shows_only_what_changed() {
        assert_eq!(
            differing_words("app -i x -b 4 -q -v", "app -i x -b 2 -q -v"),
            [".. -b 4 -q ..", ".. -b 2 -q .."]
        );
        assert_eq!(differing_words("app -v", "app -v -v"), [".. -v", ".. -v -v"]);
        assert_eq!(differing_words("6", "3"), ["6", "3"]);
    }
}
