//! `weft check`: reads a whole trace and says what is wrong with it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use rayon::prelude::*;
use weft_format::{Event, Misuse, RegionId, RegionKind, Severity};
use weft_read::{INVALID_COUNTER, INVALID_REGION, Process, Stream, Trace};

const PROBLEMS_SHOWN: usize = 50;

/// Verify a trace's checksums, nesting and ovni models; exit with 1 if anything is lost or wrong
#[derive(clap::Args)]
pub struct Args {
    /// The trace [default: the newest in the working directory]
    trace: Option<PathBuf>,

    /// Print JSON, with every problem
    #[arg(long)]
    json: bool,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let trace = crate::locate::open(args.trace)?;
    let streams: Vec<_> = (trace.processes.iter())
        .flat_map(|process| process.streams.iter().enumerate().map(move |stream| (process, stream)))
        .collect();
    let (counts, misuses): (Vec<u64>, Vec<Vec<String>>) = (streams.par_iter())
        .map(|&(process, (thread, stream))| check_stream(&trace, process, thread, stream))
        .unzip();

    let mut problems = trace.sentences(Severity::Loss);
    problems.extend(misuses.into_iter().flatten());
    problems.extend(trace.ovni_violations().iter().map(ToString::to_string));
    problems.extend(
        trace.damaged_in_pack().iter().map(|name| format!("{} is damaged.", name.display())),
    );
    if trace.processes.is_empty() {
        problems.push("The run recorded nothing: it made no call that weft records, and was too short for a sample.".into());
    }
    let warnings = trace.sentences(Severity::Warning);
    let (ranks, events) = (trace.processes.len(), counts.iter().sum::<u64>());
    let chunks: usize = streams.iter().map(|(_, (_, stream))| stream.chunk_count()).sum();
    let bytes: u64 = trace.processes.iter().map(|process| process.event_bytes).sum();
    let (streams, sound) = (streams.len(), problems.is_empty());
    if args.json {
        let result = serde_json::json!({
            "ok": sound, "complete": trace.complete(), "problems": problems, "warnings": warnings,
            "ranks": ranks, "streams": streams, "chunks": chunks, "events": events, "bytes": bytes,
        });
        println!("{}", crate::json::escaped(&format!("{result:#}")));
    } else {
        println!(
            "ranks {ranks}, streams {streams}, chunks {chunks}, events {events}, bytes {bytes}"
        );
        for (label, sentences) in [("problem", &problems), ("warning", &warnings)] {
            for sentence in sentences.iter().take(PROBLEMS_SHOWN) {
                println!("{label}: {}", crate::printable(sentence));
            }
            if sentences.len() > PROBLEMS_SHOWN {
                println!("... and {} more; --json lists all", sentences.len() - PROBLEMS_SHOWN);
            }
        }
        if sound {
            println!("The trace is complete and sound.");
        }
    }
    Ok(if sound { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The number of events, and a sentence for each way in which the program misused the annotations.
fn check_stream(
    trace: &Trace,
    process: &Process,
    thread: usize,
    stream: &Stream,
) -> (u64, Vec<String>) {
    let mut cursor = trace.events(process, stream);
    let mut events = 0;
    // The first time and the count of each.
    let mut misuses: BTreeMap<(RegionId, Option<Misuse>), (u64, u64)> = BTreeMap::new();
    let mut stray_values = None;
    for (time, event) in cursor.by_ref() {
        events += 1;
        let misuse = match event {
            Event::Misuse { what, region } => (region, Some(what)),
            Event::Enter { region: INVALID_REGION } => (INVALID_REGION, None),
            Event::Int64 { counter: INVALID_COUNTER, .. }
            | Event::Uint64 { counter: INVALID_COUNTER, .. }
            | Event::Float { counter: INVALID_COUNTER, .. }
            | Event::Double { counter: INVALID_COUNTER, .. } => {
                stray_values.get_or_insert((time, 0)).1 += 1;
                continue;
            }
            _ => continue,
        };
        // A function that merely calls weft_leave is not the program's mistake.
        if trace.region(misuse.0).kind != RegionKind::Function {
            misuses.entry(misuse).or_insert((time, 0)).1 += 1;
        }
    }

    let who = format!("Rank {}, thread {thread}", process.rank);
    let about = |region: RegionId| format!("{who}: region '{}'", trace.region(region).name);
    let when = |(first, count)| format!("(count {count}, first at {:.6} s)", first as f64 / 1e9);
    let misused = misuses.into_iter().map(|((region, what), times)| {
        let (fault, remedy) = match what {
            Some(Misuse::NotOpen) => ("was left out of order, or without being open", REMEDY),
            Some(Misuse::NotClosed) => ("was still open when the region around it ended", REMEDY),
            None => ("was entered", "Pass weft_enter the result of weft_region."),
        };
        format!("{} {fault} {}. {remedy}", about(region), when(times))
    });
    let strays = stray_values.map(|times| {
        let remedy = "Pass weft_set_* the result of weft_counter.";
        format!("{who}: a value had an invalid counter id {}. {remedy}", when(times))
    });
    let mut open = cursor.still_open().unwrap_or_default().to_vec();
    open.retain(|&region| process.has_finished() && trace.region(region).kind == RegionKind::User);
    open.retain(|region| !cursor.inherited().contains(region));
    open.sort();
    open.dedup();
    let unclosed = open.iter().map(|&region| format!("{} was never left. {REMEDY}", about(region)));
    (events, misused.chain(strays).chain(unclosed).collect())
}

const REMEDY: &str = "Pair each enter with a leave, innermost first.";
