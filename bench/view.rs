//! How soon `weft view` shows a large trace in Chromium, how fast it zooms and pans, and how much
//! memory the page takes. `cargo bench --bench view -- WORD` runs the cases with that word.

mod generated;

use std::io;
use std::process::Command;

use crate::generated::{Case, write_rank};

const CASES: [Case; 4] = [
    Case { name: "view: 100 million region events", ranks: 16, steps: 1_000, calls: 1_560 },
    Case { name: "view: 100 million MPI events", ranks: 16, steps: 450_000, calls: 0 },
    Case { name: "view: 4,096 ranks", ranks: 4_096, steps: 50, calls: 0 },
    Case { name: "view: 4,096 ranks, 100 million events", ranks: 4_096, steps: 50, calls: 119 },
];

fn main() -> io::Result<()> {
    let word = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    for case in CASES.iter().filter(|case| case.name.contains(&word)) {
        let trace = tempfile::tempdir()?;
        (0..case.ranks).try_for_each(|rank| write_rank(trace.path(), case, rank))?;
        println!("{}", case.name);
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../view/browser/measure.js");
        let mut node = Command::new("node");
        node.args([script, env!("CARGO_BIN_EXE_weft")]).arg(trace.path());
        assert!(node.status()?.success(), "the measurement failed");
    }
    Ok(())
}
