//! The answers to the page's questions. Every number that it sends is checked against a bound.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::RangeInclusive;

use serde_json::{Value, json};
use weft_analysis::{Limits, describe_site};
use weft_format::{RankList, RegionId, RegionKind};
use weft_read::ProcessState;

use crate::index::paths;
use crate::query::{Index, Screen, point};
use crate::{Viewer, digest};

const LATEST: u64 = 1 << 62;
const WIDEST: u64 = 4_096;
const MAX_BANDS: u64 = 512;
const OVERVIEW_BANDS: usize = 128;
const MAX_COUNTERS: usize = 8;
const MAX_STRETCHES: u64 = 100;
const MAX_SOURCE_LINES: u64 = 5_000;
/// The most lanes of all bands together.
const MAX_LANES: u64 = 256;

/// An HTTP status, and the reason in words.
pub type Refusal = (u16, String);

pub fn not_ready() -> Refusal {
    (503, "the index is not ready".into())
}

struct Query<'a>(HashMap<Cow<'a, str>, Cow<'a, str>>);

impl Query<'_> {
    /// A number that is left out is 0.
    fn number(&self, name: &str, allowed: RangeInclusive<u64>) -> Result<u64, Refusal> {
        let number = self.0.get(name).map_or(Some(0), |text| text.parse().ok());
        let (least, most) = (allowed.start(), allowed.end());
        let refusal = || (400, format!("'{name}' must be a whole number from {least} to {most}"));
        number.filter(|number| allowed.contains(number)).ok_or_else(refusal)
    }

    fn flag(&self, name: &str) -> Result<bool, Refusal> {
        Ok(self.number(name, 0..=1)? == 1)
    }

    fn index(&self, name: &str, count: usize) -> Result<usize, Refusal> {
        let last = count.checked_sub(1).ok_or((400, format!("the trace has no {name}")))?;
        Ok(self.number(name, 0..=last as u64)? as usize)
    }

    fn window(&self) -> Result<std::ops::Range<u64>, Refusal> {
        let from = self.number("from", 0..=LATEST)?;
        Ok(from..self.number("to", from + 1..=LATEST)?)
    }

    fn time(&self, name: &str) -> Result<u64, Refusal> {
        self.number(name, 0..=LATEST)
    }

    /// A window and ranks, either of which may be left out.
    fn limits(&self) -> Result<Limits, Refusal> {
        let window = self.0.contains_key("to").then(|| self.window()).transpose()?;
        let ranks = match self.text("ranks") {
            "" => RankList::default(),
            list => list.parse().map_err(|why| (400, why))?,
        };
        let (from, to) = window.map(|own| (own.start, own.end)).unzip();
        Ok(Limits { from, to, ranks, ..Limits::default() })
    }

    fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", |text| text)
    }

    /// Rising runs of rows below `all`, such as `0-7,64-64`.
    fn rows(&self, all: usize) -> Result<Vec<usize>, Refusal> {
        let mut rows = Vec::new();
        for run in self.text("rows").split(',') {
            let ends = run.split_once('-').and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
            let rises = |&(first, last): &(usize, usize)| {
                rows.last().is_none_or(|&before| before < first) && first <= last && last < all
            };
            let refusal = || (400, format!("'rows' must be rising runs below {all}"));
            let (first, last) = ends.filter(rises).ok_or_else(refusal)?;
            rows.extend(first..=last);
        }
        Ok(rows)
    }
}

impl Viewer {
    /// The answer, in JSON.
    pub(crate) fn answer(&self, question: &str, query: &str) -> Result<Vec<u8>, Refusal> {
        let query = Query(form_urlencoded::parse(query.as_bytes()).collect());
        let index = self.indexed().ok_or_else(not_ready)?;
        let row = |name| query.index(name, self.threads.rows.len());
        let answer = match question {
            "trace" => self.describe(index),
            "report" => return Ok(index.overlay.ok_or_else(not_ready)?.report().into()),
            "selection" => self.selection(index, query.limits()?),
            "lines" => self.lines(index, query.limits()?),
            "whatif" => self.prediction(query.limits()?, query.text("name"), query.text("factor")),
            "frame" => {
                let frame = screen(&query, index)?.frame(index);
                return serde_json::to_vec(&frame).map_err(|error| (500, error.to_string()));
            }
            "point" if query.flag("cpu")? => point::cpu(
                index,
                query.index("row", index.timeline.cpus.len())?,
                query.time("time")?,
            ),
            "point" => point::thread(index, row("row")?, query.time("time")?, query.time("reach")?),
            "details" => {
                point::details(index, row("row")?, query.time("time")?, query.time("reach")?)
            }
            "arrow" => point::arrow(
                index,
                [row("from")?, row("to")?],
                [query.time("start")?, query.time("end")?],
            ),
            "message" => {
                let rank = |name| query.number(name, 0..=u32::MAX.into()).map(|rank| rank as u32);
                point::message_between(index, [rank("from")?, rank("to")?], query.time("time")?)
            }
            "path" => {
                let count = query.number("count", 1..=MAX_STRETCHES)? as usize;
                json!(index.stretches(query.time("time")?, !query.flag("back")?, count))
            }
            "file" => {
                let (first, count) = (
                    query.number("first", 1..=u32::MAX.into())?,
                    query.number("count", 1..=MAX_SOURCE_LINES)?,
                );
                let text = index.source_text(query.text("path"), first as usize, count as usize);
                text.ok_or((404, "the trace names no such file".into()))?
            }
            "find" => json!(index.find(query.text("text"))),
            "search" => {
                let (found, rows) =
                    (index.find(query.text("text")), query.rows(self.threads.rows.len())?);
                let (from, forwards) = ((query.time("time")?, row("row")?), !query.flag("back")?);
                let other_end = (if forwards { 0 } else { u64::MAX }, 0);
                match index.next(&found, rows.clone(), from, forwards) {
                    Value::Null if query.flag("wrap")? => {
                        index.next(&found, rows, other_end, forwards)
                    }
                    next => next,
                }
            }
            _ => return Err((404, "there is no such page".into())),
        };
        Ok(answer.to_string().into())
    }

    /// Thin bands for single threads would only be stripes, so many ranks get a band each.
    pub(crate) fn overview_bands(&self) -> usize {
        let (ranks, rows) = (self.trace.processes.len(), self.threads.rows.len());
        (if ranks >= 16 { ranks.min(rows) } else { rows }).min(OVERVIEW_BANDS)
    }

    /// What the heading of a page says.
    pub(crate) fn summary(&self) -> Value {
        let (trace, processes) = (&self.trace, &self.trace.processes);
        let state =
            match (trace.is_running(), processes.iter().any(|process| process.was_cut_short())) {
                (true, _) => "running",
                (_, true) => "cut_short",
                _ => "finished",
            };
        let name = std::path::absolute(&trace.path).unwrap_or_default();
        let mut summary = json!({
            "name": name.file_name().unwrap_or_default().to_string_lossy(),
            "command": processes[0].command.join(" "),
            "state": state,
            "ranks": processes.len(),
            "has_ranks": !trace.worlds.is_empty(),
            "threads": self.threads.rows.len(),
            "end": trace.end.max(1),
            "unaligned": trace.nodes > 1 && trace.alignment.is_none() && !trace.is_profile(),
            "kept": [self.kept().start, self.kept().end],
        });
        digest::shorten(&mut summary);
        summary
    }

    /// Each region's name and kind. OpenMP's tasks all have one name, so theirs has the site too.
    fn labels(&self) -> impl Iterator<Item = (String, RegionKind)> {
        (0..).map(RegionId).zip(&self.trace.regions).map(|(id, region)| {
            let location = (region.kind == RegionKind::Task).then(|| self.trace.location(id));
            let site = location.flatten().map(|at| format!(" ({})", describe_site(&at)));
            (region.name.clone() + &site.unwrap_or_default(), region.kind)
        })
    }

    fn describe(&self, Index { timeline, .. }: Index) -> Value {
        let trace = &self.trace;
        let row = |(row, stored): (usize, &(usize, usize))| {
            let (process, stream) = self.threads.stream(trace, row);
            let last_seen = (process.state == ProcessState::CutShort).then_some(process.last_seen);
            let depth = timeline.rows[row].depth;
            json!([process.host, process.rank, stored.1, stream.name, depth, last_seen])
        };
        let counter = |&(id, is_rate): &(u32, bool)| {
            let counter = &trace.counters[id as usize];
            json!([counter.name, format!("{}{}", counter.unit, if is_rate { "/s" } else { "" })])
        };
        let mut described = self.summary();
        described["rows"] = self.threads.rows.iter().enumerate().map(row).collect();
        described["is_sampled"] = trace.is_sampled().into();
        described["bands"] = self.overview_bands().into();
        described["cpus"] = timeline.cpus.iter().map(|cpu| json!([cpu.host, cpu.number])).collect();
        described["regions"] =
            self.labels().map(|(name, kind)| json!([name, kind.name()])).collect();
        described["counters"] = timeline.counters.iter().map(counter).collect();
        described
    }
}

fn screen(query: &Query, Index { timeline, .. }: Index) -> Result<Screen, Refusal> {
    let by_cpu = query.flag("cpu")?;
    let all = if by_cpu { timeline.cpus.len() } else { timeline.rows.len() };
    let rows = query.rows(all)?;
    let bands = query.number("bands", 1..=MAX_BANDS.min(rows.len() as u64))?;
    let by_row = bands == rows.len() as u64;
    let width = query.number("width", 1..=WIDEST)?;
    let counters = query.text("counters").split(',').filter_map(|number| number.parse().ok());
    let lanes = 0..=(MAX_LANES / bands).min(paths::DEEPEST.into());
    Ok(Screen {
        window: query.window()?,
        width: width as usize,
        rows,
        by_cpu,
        bands: bands as usize,
        columns: query.number("columns", 1..=width)? as usize,
        lanes: query.number("lanes", lanes.clone())? as usize,
        stack_lanes: query.number("stacks", if by_row { lanes } else { 0..=0 })? as usize,
        counters: counters.filter(|&at| at < timeline.counters.len()).take(MAX_COUNTERS).collect(),
        bare: query.flag("bare")?,
    })
}
