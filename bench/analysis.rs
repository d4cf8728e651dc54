//! The time and memory of `weft report` on generated and recorded traces. `README.md` has the method.
//! `cargo bench --bench analysis -- WORD` runs the cases with that word in their name.

#[allow(dead_code)]
#[path = "../crates/cli/tests/e2e/support/mpi.rs"]
mod mpi;
mod shapes;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use weft_synthetic::{ClockErrors, Job};

const WEFT: &str = env!("CARGO_BIN_EXE_weft");
const REPORT: [&str; 4] = [WEFT, "report", "--no-cache", "trace"];
const MILLION: u64 = 1_000_000;

const MESSAGES: Job = Job { ranks: 16, dimensions: 2, ..Job::RING };
const REGIONS: Job = Job { calls: 2_000, ..MESSAGES };
const CLUSTER: Job = Job {
    ranks: 64,
    ranks_per_node: 16,
    dimensions: 3,
    clock_errors: ClockErrors { offset_s: 1.0, drift_ppm: 100.0, wander_ppm: 0.0 },
    ..Job::RING
};
const MIXED: Job = Job { calls: 50, ..CLUSTER };
const WIDE: Job = Job { ranks: 65_536, ranks_per_node: 128, steps: 20, calls: 2, ..CLUSTER };

/// Takes the folder with the job's trace, and its number of events.
type Measure = fn(&Path, Job, u64);

const CASES: [(&str, Job, Measure); 12] = [
    ("speed: regions", REGIONS.with_events(100 * MILLION), speed),
    (
        "speed: regions on 4 nodes",
        Job { calls: 2_000, ..CLUSTER }.with_events(100 * MILLION),
        speed,
    ),
    ("speed: messages", MESSAGES.with_events(30 * MILLION), speed),
    ("speed: messages on 4 nodes", CLUSTER.with_events(30 * MILLION), speed),
    ("cache: later questions", MESSAGES.with_events(100 * MILLION), later_questions),
    ("size: up to a billion events", MIXED.with_events(100 * MILLION), tenfold),
    ("size: up to a billion MPI events", CLUSTER.with_events(100 * MILLION), tenfold),
    ("size: 2,048 ranks, long", Job { ranks: 2_048, steps: 2_000, ..WIDE }, size),
    ("size: 8,192 ranks", Job { ranks: 8_192, ..WIDE }, size),
    ("size: 65,536 ranks", WIDE, size),
    ("workers: 100 million events", MIXED.with_events(100 * MILLION), workers),
    ("workers: 65,536 ranks", WIDE, workers),
];

fn main() -> std::io::Result<()> {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let is_wanted = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));
    shapes::measure(is_wanted)?;
    for (name, job, measure) in CASES {
        if is_wanted(name) {
            let folder = tempfile::tempdir()?;
            let events = job.write(&folder.path().join("trace"))?.events;
            println!("{name} ({events} events)");
            measure(folder.path(), job, events);
        }
    }
    Ok(())
}

/// Returns the seconds that it took.
fn run(folder: &Path, words: &[&str]) -> f64 {
    let (mut command, start) = (Command::new(words[0]), Instant::now());
    command.args(&words[1..]).current_dir(folder).envs(mpi::LOCAL_ONLY.iter().copied());
    assert!(command.stdout(Stdio::null()).status().unwrap().success(), "{words:?} failed");
    start.elapsed().as_secs_f64()
}

fn speed(folder: &Path, _: Job, events: u64) {
    const ROUNDS: usize = 21;
    run(folder, &[WEFT, "export", "--no-cache", "--format", "otf2", "-o", "otf2", "trace"]);
    let report = |cores| [&["taskset", "-c", cores][..], &REPORT].concat();
    // Two runs that share nothing show how much the machine's second core is worth.
    let apart = ["sh", "-c", r#"taskset -c 0 "$@" & taskset -c 1 "$@" && wait $!"#, "sh"];
    let commands = [
        vec!["otf2-print", "--silent", "otf2/traces.otf2"],
        [&apart[..], &REPORT].concat(),
        report("0"),
        report("0,1"),
        report("1"),
    ];
    let rounds = [(); ROUNDS].map(|()| {
        let [peer, apart, first, two, second] = commands.each_ref().map(|words| run(folder, words));
        // On a shared host the cores differ in speed, so one core is the mean of both.
        [peer, apart, first.midpoint(second), two]
    });
    let median = |of: fn(&[f64; 4]) -> f64| {
        let mut values = rounds.each_ref().map(of);
        values.sort_by(f64::total_cmp);
        values[ROUNDS / 2]
    };
    println!(
        "  {:.1} million a second on two cores: {:.2} times otf2-print, {:.2} times one core",
        events as f64 / 1e6 / median(|[.., two]| *two),
        median(|[peer, .., two]| peer / two),
        median(|[.., one, two]| one / two)
    );
    println!(
        "  two separate runs at once do {:.2} times the work of one",
        median(|[_, apart, one, _]| 2.0 * one / apart)
    );
}

/// Each question beside a first report, which fills the cache.
fn later_questions(folder: &Path, job: Job, _: u64) {
    const ROUNDS: usize = 5;
    let step_s = (job.work_ns + job.noise_ns) as f64 / 1e9;
    let [from, to] = [0.5, 0.51].map(|share| (share * step_s * job.steps as f64).to_string());
    let questions: [&[&str]; 5] = [
        &["report", "--no-cache"],
        &["report", "--from", &from, "--to", &to],
        &["report", "--ranks", "0-3"],
        &["whatif", "--ideal-network"],
        &["status"],
    ];
    let rounds = [(); ROUNDS].map(|()| {
        _ = fs::remove_dir_all(folder.join("trace/cache"));
        let first = run(folder, &[WEFT, "report", "trace"]);
        questions.map(|words| run(folder, &[&[WEFT], words, &["trace"]].concat()) / first)
    });
    for (at, words) in questions.iter().enumerate() {
        let mut shares = rounds.map(|round| round[at]);
        shares.sort_by(f64::total_cmp);
        println!("  {:.3} of the first report's time: {}", shares[ROUNDS / 2], words.join(" "));
    }
    let [cache, all] =
        ["trace/cache", "trace"].map(|name| weft_disk::size_of_folder(&folder.join(name)) as f64);
    println!("  the cache is {:.2} times the trace's size", cache / (all - cache));
}

/// The seconds, and each process's peak memory in MiB and seconds of CPU, greatest first.
fn with_peaks(folder: &Path, launcher: &[&str], words: &[&str]) -> (f64, Vec<(u64, u64)>) {
    let limits =
        ["prlimit", "--nofile=1024", "time", "--format=%M %U %S", "--append", "--output=peaks"];
    let seconds = run(folder, &[launcher, &limits, words].concat());
    let text = fs::read_to_string(folder.join("peaks")).unwrap();
    fs::remove_file(folder.join("peaks")).unwrap();
    let of_process = |line: &str| {
        let figures = Vec::from_iter(line.split(' ').map(|own| own.parse::<f64>().unwrap()));
        (figures[0] as u64 >> 10, (figures[1] + figures[2]).round() as u64)
    };
    let mut peaks = Vec::from_iter(text.lines().map(of_process));
    peaks.sort_by(|a, b| b.cmp(a));
    (seconds, peaks)
}

fn confined(folder: &Path, launcher: &[&str]) -> (f64, Vec<(u64, u64)>) {
    with_peaks(folder, launcher, &REPORT)
}

fn size(folder: &Path, _: Job, events: u64) {
    let (seconds, peaks) = confined(folder, &[]);
    let each = seconds * 1e9 / events as f64;
    println!("  {seconds:.1} s, {each:.1} ns an event, {} MiB", peaks[0].0);
}

/// Each run on the longer trace is set against the mean of the five before it and the five after it.
/// Those last about as long together, and so meet as much of the host's other load.
fn tenfold(folder: &Path, job: Job, _: u64) {
    const ROUNDS: usize = 5;
    let longer = folder.join("longer");
    Job { steps: 10 * job.steps, ..job }.write(&longer.join("trace")).unwrap();
    let shorts = || [(); 5].map(|()| confined(folder, &[]));
    let mut before = shorts();
    let mut rounds = [(); ROUNDS].map(|()| {
        let (long, after) = (confined(&longer, &[]), shorts());
        let short = before.iter().chain(&after).map(|run| run.0).sum::<f64>() / 10.0;
        println!(
            "    {:.2?}, {:.2}, {:.2?}",
            before.each_ref().map(|run| run.0),
            long.0,
            after.each_ref().map(|run| run.0)
        );
        before = after;
        (long.0 / short, [(short, before[0].1[0].0), (long.0, long.1[0].0)])
    });
    rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (least, (ratio, [short, long]), most) =
        (rounds[0].0, rounds[ROUNDS / 2], rounds[ROUNDS - 1].0);
    println!(
        "  {:.1} s and {} MiB; ten times the events, {:.1} s and {} MiB",
        short.0, short.1, long.0, long.1
    );
    println!("  {ratio:.1} times as long ({least:.1} to {most:.1})");
}

fn workers(folder: &Path, _: Job, _: u64) {
    for count in ["1", "2", "3", "8"] {
        let (seconds, peaks) =
            confined(folder, &["mpirun.openmpi", "--bind-to", "none", "-n", count]);
        println!("  {count}: {seconds:.1} s; MiB and seconds of CPU {peaks:?}");
    }
}
