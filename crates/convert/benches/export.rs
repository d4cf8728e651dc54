//! The speed and peak memory of each exporter, at 10 and at 100 million events.
//! `cargo bench -p weft-convert -- WORD` runs the cases with that word in their name or format.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use weft_convert::{Exporter, Selection};
use weft_read::Trace;
use weft_synthetic::Job;

const FORMATS: [(&str, Exporter); 4] = [
    ("paraver", weft_convert::paraver::export),
    ("perfetto", weft_convert::perfetto::export),
    ("otf2", weft_convert::otf2::export),
    ("parquet", weft_convert::parquet::export),
];

const REGIONS: Job = Job { calls: 250, ..Job::RING };
const CASES: [(&str, Job); 4] = [
    ("export regions, 10 million", REGIONS.with_events(10_000_000)),
    ("export regions, 100 million", REGIONS.with_events(100_000_000)),
    ("export messages, 10 million", Job::RING.with_events(10_000_000)),
    ("export messages, 100 million", Job::RING.with_events(100_000_000)),
];

/// Each export has a process of its own, so that the peak is its own too.
const CHILD: &str = "--export-one";

fn main() -> Result<(), Box<dyn Error>> {
    let words: Vec<_> = env::args().skip(1).collect();
    if let [flag, format, trace] = &words[..]
        && flag == CHILD
    {
        return export_one(format, Path::new(trace));
    }
    let word = words.iter().find(|word| !word.starts_with('-')).map_or("", String::as_str);
    println!("{:40}{:>18}{:>10}", "", "million a second", "peak MiB");
    for (case, job) in CASES {
        let names = FORMATS.map(|(format, _)| (format, format!("{case}, {format}")));
        let wanted: Vec<_> = names.iter().filter(|(_, name)| name.contains(word)).collect();
        if wanted.is_empty() {
            continue;
        }
        let folder = tempfile::tempdir()?;
        let trace = folder.path().join("trace");
        let events = job.write(&trace)?.events;
        for (format, name) in wanted {
            let start = Instant::now();
            let output =
                Command::new(env::current_exe()?).args([CHILD, format]).arg(&trace).output()?;
            let rate = events as f64 / start.elapsed().as_secs_f64() / 1e6;
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            let peak = String::from_utf8(output.stdout)?.trim().parse::<f64>()? / 1024.0;
            println!("{name:40}{rate:>18.1}{peak:>10.1}");
            fs::remove_dir_all(trace.with_file_name(format))?;
        }
    }
    Ok(())
}

/// Prints the peak of its resident memory, in KiB.
fn export_one(format: &str, trace: &Path) -> Result<(), Box<dyn Error>> {
    let (_, exporter) =
        FORMATS.into_iter().find(|known| known.0 == format).ok_or("no such format")?;
    let (destination, trace) = (trace.with_file_name(format), Trace::open(trace)?);
    weft_convert::export(exporter, &trace, &Selection::default(), &destination)?;
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
    println!("{}", peak.trim_end_matches("kB"));
    Ok(())
}
