//! The options that limit an analysis to part of a run.

use std::ops::RangeInclusive;

use weft_analysis::Options;
use weft_convert::Selection;

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct Extent {
    /// Only from this time on: seconds from the start of the trace, or as 250ms or 40us
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    from: Option<u64>,
    /// Only up to this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    to: Option<u64>,
    /// Only these ranks, as in 0-7,12
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_ranks)]
    ranks: Vec<RangeInclusive<u32>>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    #[command(flatten)]
    extent: Extent,
    /// Only the time inside this region, or inside a sampled function that runs for long
    #[arg(long, value_name = "NAME")]
    region: Option<String>,
}

impl Extent {
    pub fn selection(&self) -> anyhow::Result<Selection> {
        if let (Some(from), Some(to)) = (self.from, self.to) {
            anyhow::ensure!(from < to, "--from must be earlier than --to");
        }
        Ok(Selection { from: self.from, to: self.to, ranks: self.ranks.clone() })
    }
}

impl Limits {
    pub fn options(&self) -> anyhow::Result<Options> {
        let Selection { from, to, ranks } = self.extent.selection()?;
        let limits = weft_analysis::Limits { from, to, region: self.region.clone(), ranks };
        Ok(Options { limits, ..Options::default() })
    }

    /// In words, if there are any.
    pub fn describe(&self) -> Option<String> {
        let time = |ns| weft_analysis::words::time(ns as f64 / 1e9);
        let parts = [
            self.region.as_ref().map(|region| format!("inside {region}")),
            self.extent.from.map(|from| format!("from {}", time(from))),
            self.extent.to.map(|to| format!("up to {}", time(to))),
            (!self.extent.ranks.is_empty()).then(|| "on the chosen ranks".into()),
        ];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        (!parts.is_empty()).then(|| format!("Limited to the time {}.", parts.join(", ")))
    }
}

fn parse_time(text: &str) -> Result<u64, String> {
    let units = [("ns", 1.0), ("us", 1e3), ("ms", 1e6), ("s", 1e9), ("", 1e9)];
    let read = |(unit, scale): (&str, f64)| {
        Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * scale)
    };
    match units.into_iter().find_map(read) {
        Some(ns) if ns >= 0.0 && ns.is_finite() => Ok(ns.round() as u64),
        _ => {
            Err("expected a time from the start of the trace, such as 2.5 (seconds) or 250ms"
                .into())
        }
    }
}

fn parse_ranks(text: &str) -> Result<RangeInclusive<u32>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("expected ranks and ascending ranges, such as 0-7,12".into()),
    }
}
