//! `weft view` and `weft report --html`.

mod bounded;
mod browser;
mod frames;
mod grid;
mod server;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::Value;
use weft_format::definition::{Counter, Label};
use weft_format::writer::ProcessWriter;
use weft_format::*;

use crate::support::{Run, Running, Sandbox, Trace};

const MARKUP: &str = "</script><!--<img src=x onerror=alert(1)>\"&amp;";

/// A `weft view` whose index is ready.
struct Viewer {
    _running: Running,
    printed: String,
    address: String,
    /// With a slash on either side.
    token: String,
}

impl Viewer {
    fn start(trace: &Trace) -> Self {
        let mut running = trace.weft(&["view", "--no-open"]).start();
        let printed = running.await_output("Ctrl-C");
        let url = printed.lines().next().unwrap().strip_prefix("Open http://").unwrap();
        let (address, token) = url.split_at(url.find('/').unwrap());
        let (address, token) = (address.into(), token.into());
        let (viewer, start) = (Self { _running: running, printed, address, token }, Instant::now());
        while viewer.ask("status")["stage"] != "ready" {
            assert!(start.elapsed().as_secs() < 120, "{}", viewer.ask("status"));
            std::thread::sleep(Duration::from_millis(10));
        }
        viewer
    }

    /// The status and body of the response.
    fn send(&self, request: &str) -> (u16, String) {
        let (mut stream, mut response) =
            (TcpStream::connect(&self.address).unwrap(), String::new());
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.into())
    }

    /// How many of two requests on one connection are answered.
    fn converse(&self, first: &str, second: &str) -> usize {
        let mut stream = BufReader::new(TcpStream::connect(&self.address).unwrap());
        let mut exchange = |start: &&str| {
            let request =
                format!("{start} HTTP/1.1\r\nHost: localhost\r\nConnection: keep-alive\r\n\r\n");
            stream.get_mut().write_all(request.as_bytes()).ok()?;
            let head: Vec<_> = (&mut stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: "))?;
            stream.read_exact(&mut vec![0; length.parse().unwrap()]).ok()
        };
        [first, second].iter().map_while(&mut exchange).count()
    }

    fn get(&self, page: &str) -> (u16, String) {
        self.send(&format!("GET {}{page} HTTP/1.1\r\nHost: {}\r\n\r\n", self.token, self.address))
    }

    fn ask(&self, question: &str) -> Value {
        let (status, body) = self.get(&format!("api/{question}"));
        assert_eq!(status, 200, "{body}");
        serde_json::from_str(&body).unwrap()
    }
}

fn generate(sandbox: &Sandbox, ranks: u32, steps: u64, calls: u64) -> Trace {
    let (path, case) = (sandbox.path("trace"), grid::Case { ranks, steps, calls });
    (0..ranks).for_each(|rank| grid::write_rank(&path, &case, rank).unwrap());
    Trace { path }
}

/// One thread that is in a region from 1 to 2 µs, on processor 3 until 1.8 µs and then on 5, and
/// never exits. Every name is markup.
fn write_marked_up(path: &Path) -> std::io::Result<()> {
    let mut writer = ProcessWriter::create(path, "<img src=x>", 1 << 23)?;
    let region = writer.region(MARKUP, RegionKind::User, Role::Code)?;
    let (counter, label, value_type) = (CounterId(0), LabelId(1), CounterType::Double);
    let [name, group, unit] = [MARKUP; 3].map(Into::into);
    writer.define(Counter { id: counter, name, group, unit, value_type })?;
    writer.define(Label { id: label, text: MARKUP.into() })?;
    let stream = writer.stream(StreamKind::Thread, 1 << 23, 0)?;
    for (time, event) in [
        (0, Event::Cpu { cpu: 3 }),
        (1_000, Event::Enter { region }),
        (1_200, Event::Double { counter, value: 2.5 }),
        (1_500, Event::Marker { level: MarkerLevel::Warning, name: label, text: label }),
        (1_700, Event::Double { counter, value: -4.0 }),
        (1_800, Event::Cpu { cpu: 5 }),
        (2_000, Event::Leave),
        (3_000, Event::Double { counter, value: f64::NAN }),
    ] {
        writer.write(stream, time, event)?;
    }
    writer.cut_short()
}

fn marked_up(sandbox: &Sandbox) -> Trace {
    let path = sandbox.path("<img src=x>");
    write_marked_up(&path).unwrap();
    Trace { path }
}
