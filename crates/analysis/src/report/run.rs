//! Facts of the run itself: settings, and the cost of recording.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Evidence, Report, Section};
use crate::scan::Notes;
use crate::table::Table;
use crate::words;

pub(super) const SETTINGS: Section<Vec<SettingRow>> =
    Section::new(settings).shown_as("settings", setting_tables);
pub(super) const RECORDER: Section<RecorderCost> = Section::new(recorder_cost);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SettingRow {
    pub group: String,
    pub name: String,
    pub value: String,
    /// `None` if all ranks have this value.
    pub ranks: Option<Vec<u32>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RecorderCost {
    /// An estimate for the thread that it cost the most, and that as a share of the whole run.
    pub seconds: f64,
    pub share: f64,
    /// The part of `seconds` that went to samples.
    pub sampling_s: f64,
    pub event_bytes: u64,
}

fn settings(evidence: &Evidence) -> Vec<SettingRow> {
    let survey = evidence.survey();
    let mut all: BTreeMap<_, Vec<u32>> = BTreeMap::new();
    for process in survey.chosen().map(|process| &survey.context.trace.processes[process]) {
        // A setting that was stored twice has its last value.
        let own = process.settings.iter().map(|s| ((&s.group, &s.name), &s.value));
        for setting in own.collect::<BTreeMap<_, _>>() {
            all.entry(setting).or_default().push(process.rank);
        }
    }
    let everyone = survey.chosen().count();
    let rows = all.into_iter().map(|(((group, name), value), ranks)| SettingRow {
        group: group.clone(),
        name: name.clone(),
        value: value.clone(),
        ranks: (ranks.len() < everyone).then_some(ranks),
    });
    rows.collect()
}

fn setting_tables(report: &Report, most: usize) -> Vec<Table> {
    // The library's hundreds of control variables must not crowd out the rest.
    let mut rows: Vec<_> = report.settings.iter().collect();
    rows.sort_by_key(|row| row.group == "mpi_t");
    let rows = rows.into_iter().map(|row| {
        let ranks =
            row.ranks.as_ref().map(|ranks| format!(" ({})", words::ranks(ranks.iter().copied())));
        vec![format!("{}: {}{} = {}", row.group, row.name, ranks.unwrap_or_default(), row.value)]
    });
    vec![Table::new(["Settings"], rows, most)]
}

fn recorder_cost(evidence: &Evidence) -> RecorderCost {
    /// In clock reads, as `make bench` measures them.
    const OWN_EVENT: f64 = 1.3;
    const LIBRARY_EVENT: f64 = 2.0;
    const SAMPLING_UNCERTAINTY_S: f64 = 0.025;
    let (survey, tallies) = (evidence.survey(), evidence.tallies);
    let trace = survey.context.trace;
    let of_events = |thread: usize| {
        let Notes { own_events, library_events, polled_calls, overhead_ns, .. } =
            survey.scans[thread].notes;
        let reads = OWN_EVENT * own_events as f64
            + LIBRARY_EVENT * (library_events + 2 * polled_calls) as f64;
        let process = survey.context.process_of(thread);
        // Which thread looked a site up is not known, but most are first met on the main one.
        let is_main = survey.context.threads[thread].number == 0;
        let lookup_ns = if is_main { process.usage.lookup_ns } else { 0 };
        // Calls that leave no event, as on a free lock, show only in samples. One or two prove little.
        let own = &survey.context.threads[thread];
        let sampled_s = tallies.processes[own.process].threads[own.number].whole.recorder_s
            - SAMPLING_UNCERTAINTY_S;
        (reads * process.clock_read_ns + overhead_ns as f64 + lookup_ns as f64).max(sampled_s * 1e9)
    };
    // Each thread's cost in all, and that of its samples.
    let sampled = survey.chosen().flat_map(|process| &tallies.processes[process].sampling_ns);
    let costs = (sampled.map(|&(thread, ns)| (thread.map_or(0.0, of_events) + ns, ns)))
        .chain(survey.chosen_threads().map(|thread| (of_events(thread), 0.0)));
    let (most, sampling) = costs.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    // The clock may have been measured at a busy moment, but no thread spent more than the run.
    let most = most.min(trace.end as f64);
    RecorderCost {
        seconds: most / 1e9,
        share: most / trace.end.max(1) as f64,
        sampling_s: sampling.min(most) / 1e9,
        event_bytes: survey.chosen().map(|process| trace.processes[process].event_bytes).sum(),
    }
}
