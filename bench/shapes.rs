//! Every command on recorded traces of unlike shapes, at a usual size and at ten times that.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Instant, SystemTime, UNIX_EPOCH};
use std::{fs, io};

use crate::{REPORT, WEFT, run, with_peaks};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../bench");

/// Each with its ranks, its count at the larger size, and whether it is compared with `otf2-print`.
const SHAPES: [(&str, u32, u64, bool); 9] = [
    ("reductions", 2, 5_000_000, true),
    ("halo", 2, 500_000, true),
    ("master", 4, 1_000_000, true),
    ("LAMMPS", 4, 100_000, true),
    ("communicators", 2, 1_000_000, false),
    ("sites", 40, 100_000, false),
    ("tasks", 1, 3_000_000, false),
    ("locks", 1, 2_000_000, false),
    ("threads", 1, 50_000, false),
];

/// Each with what it leaves behind.
const COMMANDS: [(&str, &str); 10] = [
    ("report", "trace/cache"),
    ("report --no-cache", ""),
    ("whatif --no-cache --ideal-network", ""),
    ("status", ""),
    ("check", ""),
    ("export --no-cache -o out --format paraver", "out"),
    ("export --no-cache -o out --format perfetto", "out"),
    ("export --no-cache -o out --format parquet", "out"),
    ("export --no-cache -o out --format otf2", "out"),
    ("pack", "trace.weft"),
];

pub fn measure(is_wanted: impl Fn(&str) -> bool) -> io::Result<()> {
    for (shape, ranks, count, has_peer) in SHAPES {
        if !is_wanted(&format!("shape: {shape}")) {
            continue;
        }
        println!("shape: {shape}");
        let folders = [tempfile::tempdir()?, tempfile::tempdir()?];
        let [small, large] = folders.each_ref().map(|folder| folder.path());
        record(small, shape, ranks, count / 10)?;
        record(large, shape, ranks, count)?;
        let compare = |name: &str, cost: &dyn Fn(&Path) -> (f64, u64)| {
            let [(short, _), (seconds, peak)] = [small, large].map(|it| least(|| cost(it)));
            println!("  {name}: {seconds:.2} s, {peak} MiB, {:.1} times a tenth", seconds / short);
        };
        compare("view", &|folder| view(folder).expect("the viewer starts"));
        for (command, left) in COMMANDS {
            compare(&command.replace(" --no-cache -o out", ""), &|it| cost(it, command, left));
        }
        let packed = fs::metadata(large.join("trace.weft"))?.len() as f64;
        println!(
            "  the pack is {:.1} times smaller, and its report takes {:.2} times as long",
            weft_disk::size_of_folder(&large.join("trace/nodes")) as f64 / packed,
            ratio(large, &[WEFT, "report", "trace.weft"], &REPORT)
        );
        if has_peer {
            let times = ratio(large, &["otf2-print", "--silent", "out/traces.otf2"], &REPORT);
            println!("  the report is {times:.2} times as quick as otf2-print");
        }
    }
    Ok(())
}

fn record(folder: &Path, shape: &str, ranks: u32, count: u64) -> io::Result<()> {
    let program = match shape {
        "LAMMPS" => format!("lmp -in {SOURCES}/melt.lmp -log none -screen none -var steps {count}"),
        _ => format!("./shapes {shape} {count}"),
    };
    run(folder, &["mpicc.openmpi", "-g", "-fopenmp", "-oshapes", &format!("{SOURCES}/shapes.c")]);
    let line = format!(
        "{WEFT} run -o trace -- mpirun.openmpi --bind-to none -n {ranks} {program} 2> said"
    );
    let (start, _) = (Instant::now(), run(folder, &["sh", "-c", &line]));
    let now = SystemTime::now().duration_since(UNIX_EPOCH).map_err(io::Error::other)?;
    let ended = weft_read::RunInfo::load(&folder.join("trace")).and_then(|run| run.ended_unix_ns);
    let held = now.as_secs_f64() - ended.unwrap_or(0) as f64 / 1e9;
    let ran = start.elapsed().as_secs_f64() - held;
    let said = fs::read_to_string(folder.join("said"))?;
    let part = [("covers only", "a stretch"), ("no summary", "nothing")]
        .into_iter()
        .find(|it| said.contains(it.0));
    println!(
        "  {count}: {} MB in {ran:.1} s; the summary of {} holds the job for {held:.2} s of {:.2}",
        weft_disk::size_of_folder(&folder.join("trace/nodes")) / 1_000_000,
        part.map_or("all", |it| it.1),
        2.0 + 0.05 * ran
    );
    Ok(())
}

/// The least seconds of three runs, or of one that is long, and its peak memory in MiB.
fn least(once: impl Fn() -> (f64, u64)) -> (f64, u64) {
    let (first, peak) = once();
    (if first > 2.0 { first } else { first.min(once().0).min(once().0) }, peak)
}

fn cost(folder: &Path, command: &str, left: &str) -> (f64, u64) {
    run(folder, &["sh", "-c", &format!("rm -rf trace/cache {left}")]);
    let quiet = ["sh", "-c", r#""$@" trace 2> said"#, "sh"];
    let (seconds, peaks) =
        with_peaks(folder, &quiet, &[&[WEFT], &Vec::from_iter(command.split(' '))[..]].concat());
    (seconds, peaks[0].0)
}

/// Until its index and its analysis are ready.
fn view(folder: &Path) -> io::Result<(f64, u64)> {
    _ = fs::remove_dir_all(folder.join("trace/cache"));
    let (mut command, start) = (Command::new(WEFT), Instant::now());
    command.args(["view", "--no-open", "trace"]).current_dir(folder);
    let mut server = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let (mut said, mut line) = (BufReader::new(server.stdout.take().unwrap()), String::new());
    said.read_line(&mut line)?;
    let (host, token) = line.trim().trim_start_matches("Open http://").split_once('/').unwrap();
    loop {
        let mut link = TcpStream::connect(host)?;
        write!(
            link,
            "GET /{token}api/status HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n"
        )?;
        let answer = io::read_to_string(link)?;
        assert!(answer.contains(r#""error":null"#), "{answer}");
        if answer.contains(r#""stage":"ready""#) {
            break;
        }
    }
    let (seconds, status) =
        (start.elapsed(), fs::read_to_string(format!("/proc/{}/status", server.id()))?);
    server.kill().and_then(|()| server.wait())?;
    let peak = status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next());
    Ok((seconds.as_secs_f64(), peak.unwrap().parse::<u64>().unwrap() >> 10))
}

/// The median of interleaved runs.
fn ratio(folder: &Path, words: &[&str], base: &[&str]) -> f64 {
    let mut all = [(); 5].map(|()| run(folder, words) / run(folder, base));
    all.sort_by(f64::total_cmp);
    all[2]
}
