//! What an event costs through ovni's API, beside the libovni under `OVNI_PREFIX` if that is set,
//! and what an annotation costs outside `weft run`.

use std::path::Path;

use super::{SOURCES, WEFT, bytes_under, shell, spread};

const EVENT_PAIRS: u64 = 5_000_000;
const CALL_PAIRS: u64 = 40_000_000;

/// For each `RESULT` line, the nanoseconds of one of a pair, and those of a clock read.
fn results(directory: &Path, line: &str) -> Vec<[f64; 2]> {
    let output = shell(directory, line).unwrap_or_else(|error| panic!("{line}: {error}"));
    let lines = output.lines().filter_map(|line| line.strip_prefix("RESULT ")?.split_once(' '));
    lines
        .map(|(pair, clock)| [pair.parse::<f64>().unwrap() / 2.0, clock.parse().unwrap()])
        .collect()
}

pub fn ovni_events(rounds: usize) {
    let folder = tempfile::tempdir().unwrap();
    let build = |name: &str, flags: &str| {
        shell(folder.path(), &format!("gcc -O2 '{SOURCES}/ovni.c' -o {name} {flags}")).unwrap();
        format!("'{}' {EVENT_PAIRS}", folder.path().join(name).display())
    };
    let (own, run) =
        (build("own", &format!("$('{WEFT}' flags ovni)")), format!("'{WEFT}' run --no-report --"));
    let mut ways = vec![
        ("weft's library, alone", own.clone()),
        ("weft's library, weft run", format!("{run} {own}")),
    ];
    let prefix = std::env::var("OVNI_PREFIX").ok();
    if let Some(prefix) = &prefix {
        let real = build(
            "real",
            &format!("-I{prefix}/include -L{prefix}/lib -Wl,-rpath,{prefix}/lib -lovni"),
        );
        ways.extend([("libovni, weft run", format!("{run} {real}")), ("libovni", real)]);
    }

    let once = |(_, line): &(&str, String)| {
        let directory = tempfile::tempdir().unwrap();
        let [cost, clock] = results(directory.path(), line)[0];
        [cost / clock, bytes_under(directory.path()) as f64 / (2 * EVENT_PAIRS) as f64]
    };
    let runs: Vec<Vec<_>> = (0..rounds).map(|_| ways.iter().map(once).collect()).collect();
    println!("\novni event; target: half of libovni's cost");
    for (way, (name, _)) in ways.iter().enumerate() {
        let [least, reads, most] = spread(runs.iter().map(|run| run[way][0]));
        let bytes = runs[0][way][1];
        print!(
            "  {name:25} {reads:5.2} clock reads ({least:.2} to {most:.2}) and {bytes:4.1} bytes"
        );
        match prefix {
            Some(_) => println!(
                ", {:.2} of libovni's",
                spread(runs.iter().map(|run| run[way][0] / run[3][0]))[1]
            ),
            None => println!(),
        }
    }
}

pub fn unrecorded_annotations(rounds: usize) {
    let folder = tempfile::tempdir().unwrap();
    let build = format!(
        "gcc -O2 -DLIBRARY -shared -fPIC '{SOURCES}/unrecorded.c' -o libempty.so && \
         gcc -O2 '{SOURCES}/unrecorded.c' -L. -Wl,-rpath,. -lempty $('{WEFT}' flags vt)"
    );
    shell(folder.path(), &build).unwrap();
    let runs: Vec<_> =
        (0..rounds).map(|_| results(folder.path(), &format!("./a.out {CALL_PAIRS}"))).collect();
    println!("\nannotation outside weft run; target: an empty call");
    for (name, empty) in [("weft.h", 0), ("vt_user.h", 2)] {
        let [bare, own] = [empty, empty + 1].map(|at| spread(runs.iter().map(|run| run[at][0]))[1]);
        let [least, ratio, most] = spread(runs.iter().map(|run| run[empty + 1][0] / run[empty][0]));
        println!(
            "  {name:10} {own:.2} ns against {bare:.2} ns: {ratio:.2} times ({least:.2} to {most:.2})"
        );
    }
}
