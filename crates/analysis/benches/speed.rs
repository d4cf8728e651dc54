//! The time of a full report, from opening the trace, on one core and on two.
//! `cargo bench -p weft-analysis -- WORD` runs the cases with that word in their name.

#[path = "../../../bench/generated.rs"]
mod generated;

use std::io;
use std::path::Path;
use std::time::Instant;

use weft_analysis::{Analysis, Options};
use weft_read::Trace;

use crate::generated::{Case, write_rank};

const CASES: [Case; 4] = [
    Case { name: "regions", ranks: 4, steps: 1_000, calls: 4_000 },
    Case { name: "messages", ranks: 4, steps: 50_000, calls: 0 },
    Case { name: "messages, ten times as many", ranks: 4, steps: 500_000, calls: 0 },
    Case { name: "8,192 ranks", ranks: 8_192, steps: 50, calls: 0 },
];

fn main() -> io::Result<()> {
    let word = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    println!("{:30}{:>12}{:>26}{:>12}", "", "events", "million a second: 1 core", "2 cores");
    for case in CASES.iter().filter(|case| case.name.contains(&word)) {
        let directory = tempfile::tempdir()?;
        (0..case.ranks).try_for_each(|rank| write_rank(directory.path(), case, rank))?;
        let [(events, one), (_, two)] = [1, 2].map(|cores| time_report(directory.path(), cores));
        let [one, two] = [one, two].map(|seconds| events as f64 / seconds / 1e6);
        println!("{:30}{events:>12}{one:>26.1}{two:>12.1}", case.name);
    }
    Ok(())
}

/// The events, and the best of up to three times.
fn time_report(path: &Path, cores: usize) -> (u64, f64) {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(cores).build().unwrap();
    let (mut events, mut times) = (0, Vec::new());
    while times.len() < 3 && times.iter().sum::<f64>() < 3.0 {
        let start = Instant::now();
        let report = || Analysis::new(&Trace::open(path).unwrap(), &Options::default())?.report();
        events = pool.install(report).unwrap().events;
        times.push(start.elapsed().as_secs_f64());
    }
    (events, times.into_iter().fold(f64::INFINITY, f64::min))
}
