//! Each rank's resident memory.

use serde::{Deserialize, Serialize};
use weft_read::Process;

use super::{Evidence, Name, Report, Section};
use crate::table::{Table, greatest_first};
use crate::words::{bytes, seconds};

pub(super) const MEMORY: Section<Vec<MemoryRow>> = Section::new(rows).shown_as("memory", tables);

const MAX_READINGS: usize = 32;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MemoryRow {
    pub rank: u32,
    pub host: Name,
    pub peak_bytes: u64,
    /// Of its node, or of its control group.
    pub limit_bytes: Option<u64>,
    /// 0 unless it rose throughout the run.
    pub growth_bytes_per_s: f64,
    /// Times, each with the bytes then.
    pub readings: Vec<(f64, u64)>,
}

pub(super) fn peak_bytes(process: &Process) -> Option<u64> {
    process.usage.memory.iter().map(|own| own.peak_bytes.max(own.bytes)).max()
}

fn rows(evidence: &Evidence) -> Vec<MemoryRow> {
    let survey = evidence.survey();
    let row = |process: &Process| {
        let all = &process.usage.memory;
        let readings = Vec::from_iter(all.iter().map(|own| (seconds(own.time), own.bytes)));
        let within = all.iter().zip(&readings).filter(|(own, _)| survey.window.contains(&own.time));
        let step = readings.len().div_ceil(MAX_READINGS).max(1);
        Some(MemoryRow {
            rank: process.rank,
            host: process.host.as_str().into(),
            peak_bytes: peak_bytes(process)?,
            limit_bytes: process.usage.memory_limit,
            growth_bytes_per_s: steady_growth(&Vec::from_iter(within.map(|(_, &own)| own)))
                .unwrap_or(0.0),
            readings: readings.into_iter().rev().step_by(step).rev().collect(),
        })
    };
    survey.chosen().filter_map(|at| row(&survey.context.trace.processes[at])).collect()
}

/// The rate at which memory rose, if it did so in each of the last four fifths of the time. Taking
/// the least of each fifth passes over what is freed again.
fn steady_growth(readings: &[(f64, u64)]) -> Option<f64> {
    const PARTS: usize = 5;
    // A program may free it all as it ends.
    let (start, last_s) = (readings.first()?.0, readings.last()?.0);
    let peak = (0..readings.len()).max_by_key(|&at| readings[at].1)?;
    let (readings, end) = (&readings[..=peak], readings[peak].0);
    (end - start >= 0.75 * (last_s - start)).then_some(())?;
    let part_of =
        |time: f64| (((time - start) / (end - start) * PARTS as f64) as usize).min(PARTS - 1);
    let least = |part| readings.iter().filter(|own| part_of(own.0) == part).min_by_key(|own| own.1);
    let floors = (1..PARTS).map(least).collect::<Option<Vec<_>>>()?;
    let last = readings.iter().rfind(|own| own.1 >= floors[PARTS - 2].1)?;
    let rise = |from: &(f64, u64), to: &(f64, u64)| {
        (to.1 as f64 - from.1 as f64) / (to.0 - from.0).max(1e-9)
    };
    let rate = rise(floors[0], last);
    let is_steady = floors.windows(2).all(|pair| rise(pair[0], pair[1]) >= rate / 3.0);
    (rate > 0.0 && is_steady).then_some(rate)
}

fn tables(report: &Report, most: usize) -> Vec<Table> {
    let rows = greatest_first(Vec::from_iter(&report.memory), |row| row.peak_bytes as f64);
    let rows = rows.into_iter().map(|row| {
        let at_end = row.readings.last().map(|own| own.1);
        let [peak, at_end, limit] = [Some(row.peak_bytes), at_end, row.limit_bytes]
            .map(|own| own.map_or("-".into(), |own| bytes(own as f64)));
        let growth = if row.growth_bytes_per_s > 0.0 {
            format!("{}/s", bytes(row.growth_bytes_per_s.round()))
        } else {
            "-".into()
        };
        vec![row.rank.to_string(), row.host.to_string(), peak, at_end, growth, limit]
    });
    vec![Table::new(
        ["Memory of ranks", "<node", "peak", "at the end", "steady growth", "limit"],
        rows,
        most,
    )]
}

#[cfg(test)]
mod tests {
    use super::steady_growth;

    fn series(bytes: impl Fn(u64) -> u64) -> Vec<(f64, u64)> {
        (0..100).map(|step| (step as f64 / 10.0, bytes(step))).collect()
    }

    #[test]
    fn only_a_rise_throughout_is_growth() {
        let rate = steady_growth(&series(|step| 5000 + 100 * step)).unwrap();
        assert!((rate - 1000.0).abs() < 1.0, "{rate}");
        assert!(steady_growth(&series(|step| 100 * step + 3000 * (step % 3))).is_some());
        assert_eq!(steady_growth(&series(|step| 100 * step.min(30))), None);
        assert_eq!(steady_growth(&series(|step| if step > 90 { 9000 } else { 10 })), None);
        assert_eq!(steady_growth(&series(|step| 1000 * (step % 10))), None);
        assert!(steady_growth(&series(|step| if step < 97 { 100 * step } else { 0 })).is_some());
        assert_eq!(steady_growth(&[(1.0, 7)]), None);
    }
}
