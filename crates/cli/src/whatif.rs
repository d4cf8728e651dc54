//! `weft whatif`.

use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;

use weft_analysis::words::{percent, time};
use weft_analysis::{Analysis, Change, Prediction};

use crate::json::print_json;
use crate::limits::Limits;
use crate::page::Page;
use crate::workers::Sharing;

/// Predict the run time after a change, by replaying the trace
///
/// A REGION is any name that a report gives: a region, a function, an MPI call, a site as
/// file:line, a file, a program, or "(start-up)". Several changes are made together.
#[derive(clap::Args)]
pub struct Args {
    /// The trace [default: the newest in the working directory]
    trace: Option<PathBuf>,
    /// Make the work in a region take FACTOR times as long: 0.5, 50% or 1/2 is twice as fast
    #[arg(long, value_name = "REGION=FACTOR", value_parser = parse_scale)]
    scale: Vec<Change>,
    /// Even out a region's work over the ranks in each step (over the threads, if one rank runs it)
    #[arg(long, value_name = "REGION", value_parser = crate::values::name)]
    balance: Vec<String>,
    /// Even out all work over the ranks in each step
    #[arg(long)]
    balance_ranks: bool,
    /// Even out a region's work over the threads of each rank; "(all work)" for all of it
    #[arg(long, value_name = "REGION", value_parser = crate::values::name)]
    balance_threads: Vec<String>,
    /// Share work that one thread does among all threads of its rank
    #[arg(long, value_name = "REGION", value_parser = crate::values::name)]
    share: Vec<String>,
    /// Let a call or a lock take no time, and wait for nobody
    #[arg(long, value_name = "REGION", value_parser = crate::values::name)]
    no_wait: Vec<String>,
    /// Make the slow steps of the main loop like those around them
    #[arg(long)]
    even_steps: bool,
    /// Undo the growth of the steps beyond these
    #[arg(long, value_name = "A-B", value_parser = weft_input::steps, allow_hyphen_values = true)]
    like_steps: Option<Range<u64>>,
    /// Add this to the time of each message, as in 50us; -1us takes it off
    #[arg(long, value_name = "TIME", value_parser = weft_input::signed_time, allow_hyphen_values = true)]
    latency: Option<i64>,
    /// Let MPI calls take no time beyond waiting for their partners
    #[arg(long)]
    ideal_network: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    sharing: Sharing,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let mut changes = args.scale;
    changes.extend(args.balance.into_iter().map(|region| Change::Balance { region }));
    changes.extend(args.balance_ranks.then_some(Change::BalanceRanks));
    changes
        .extend(args.balance_threads.into_iter().map(|region| Change::BalanceThreads { region }));
    changes.extend(args.share.into_iter().map(|region| Change::Share { region }));
    changes.extend(args.no_wait.into_iter().map(|region| Change::NoWait { region }));
    changes.extend(args.even_steps.then_some(Change::EvenSteps { like: None }));
    changes.extend(args.like_steps.map(|steps| Change::EvenSteps { like: Some(steps) }));
    changes.extend(args.latency.map(Change::Latency));
    changes.extend(args.ideal_network.then_some(Change::IdealNetwork));
    let found = args.sharing.run(|session| {
        let mut options = args.limits.options()?;
        let trace = session.open_with_cache(&crate::locate::trace(args.trace)?, &mut options)?;
        Ok(Analysis::new(&trace, &options)?.joint_prediction(&changes)?)
    });
    let Some(prediction) = found? else { return Ok(ExitCode::SUCCESS) };
    if args.json {
        print_json(&prediction)?;
        return Ok(ExitCode::SUCCESS);
    }

    let Prediction {
        elapsed_s,
        predicted_s,
        gain_s: saving,
        is_whole_job,
        run_s,
        doubt,
        mut warnings,
        ..
    } = prediction;
    let (part, whole) = match time(run_s) {
        _ if is_whole_job => (", from launch to exit".into(), ""),
        job if job != time(elapsed_s) => (format!(", of the job's {job}"), " of the job"),
        _ => (String::new(), ""),
    };
    let amount = format!("{} ({}{whole})", time(saving.abs()), percent(saving.abs() / run_s));
    let balances = changes.iter().any(|change| matches!(change, Change::Balance { .. }));
    let scales = changes
        .iter()
        .all(|change| matches!(change, Change::Scale { factor, .. } if *factor != 1.0));
    let outcome = match saving / elapsed_s {
        _ if changes.is_empty() => {
            "name a change, such as --scale, --balance-ranks or --latency".into()
        }
        0.0005.. => format!("saves {amount}"),
        ..-0.0005 => format!("costs {amount} more"),
        _ if doubt.is_some() => "the replay cannot tell what that would gain".into(),
        _ if changes.iter().any(|change| matches!(change, Change::Latency(1..))) => {
            "costs nothing".into()
        }
        _ if !scales || !warnings.is_empty() => "no gain".into(),
        _ => "no gain, since the critical path lies elsewhere".into(),
    };
    let doubt = doubt.filter(|doubt| !changes.is_empty() && !warnings.contains(doubt));
    if saving < -0.0005 * elapsed_s && balances {
        warnings.push(
            "Balancing scales each one's whole share, which does not suit a region with serial \
             and parallel parts. Name one of its parts, or use --scale."
                .into(),
        );
    }
    let mut page = Page::default();
    page.paragraph("Measured:  ", &(time(elapsed_s) + &part));
    page.paragraph("Predicted: ", &format!("{}: {outcome}", time(predicted_s)));
    for warning in args.limits.describe().iter().chain(&doubt).chain(&warnings) {
        page.paragraph("  ! ", warning);
    }
    page.print()?;
    Ok(ExitCode::SUCCESS)
}

fn parse_scale(text: &str) -> Result<Change, String> {
    let (region, factor) = text.rsplit_once('=').unwrap_or_default();
    let example = "Write REGION=FACTOR, such as solve=0.5";
    match (region.trim(), weft_input::factor(factor)) {
        ("", _) => Err(format!("it needs a region and a factor. {example}")),
        (region, Ok(factor)) => Ok(Change::Scale { region: region.into(), factor }),
        (_, Err(why)) => Err(format!("{why}. {example}")),
    }
}
