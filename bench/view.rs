//! How soon `weft view` shows a large trace in Chromium, how fast it zooms and pans, and how much
//! memory the page takes. `cargo bench --bench view -- WORD` runs the cases with that word.

use std::io;
use std::process::Command;

use weft_synthetic::Job;

const EVENTS: u64 = 100_000_000;
const SMALL: Job = Job { ranks: 16, dimensions: 2, ..Job::RING };
const LARGE: Job = Job { ranks: 4_096, ranks_per_node: 128, dimensions: 3, steps: 30, ..Job::RING };
const CASES: [(&str, Job); 4] = [
    ("view: 100 million region events", Job { calls: 1_500, ..SMALL }.with_events(EVENTS)),
    ("view: 100 million MPI events", SMALL.with_events(EVENTS)),
    ("view: 4,096 ranks", LARGE),
    ("view: 4,096 ranks, 100 million events", Job { calls: 100, ..LARGE }.with_events(EVENTS)),
];

fn main() -> io::Result<()> {
    let word = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    for (name, job) in CASES.iter().filter(|(name, _)| name.contains(&word)) {
        let trace = tempfile::tempdir()?;
        println!("{name} ({} events)", job.write(trace.path())?.events);
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../view/browser/measure.js");
        let mut node = Command::new("node");
        node.args([script, env!("CARGO_BIN_EXE_weft")]).arg(trace.path());
        assert!(node.status()?.success(), "the measurement failed");
    }
    Ok(())
}
