//! Each thread's life, by class.

use serde::{Deserialize, Serialize};

use super::{Evidence, Name, Report, Section};
use crate::model::context::Duty;
use crate::model::times::{TimeClass, Times};
use crate::table::{Table, greatest_first};
use crate::words::time;

pub(super) const THREAD_TIMES: Section<Vec<ThreadTimesRow>> =
    Section::new(rows).shown_as("threads", tables);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ThreadTimesRow {
    pub rank: u32,
    pub thread: usize,
    pub name: Option<Name>,
    /// Whether it is so idle that it counts in no efficiency.
    pub is_helper: bool,
    /// Whether it is a main thread that only waits while the others work.
    pub is_host: bool,
    pub life_s: f64,
    pub times: Times,
}

fn rows(evidence: &Evidence) -> Vec<ThreadTimesRow> {
    let (survey, context) = (evidence.survey(), &evidence.survey().context);
    let on_hosts = survey.chosen_threads().filter(|&at| !context.stream(at).is_device_queue());
    let row = |at: usize| {
        let thread = &context.threads[at];
        let own = &evidence.tallies.processes[thread.process].threads[thread.number];
        // Gaps in the recording, and the pauses of a task runtime, are in no class.
        let unknown_s = own.whole.unknown_s + (own.life_s - own.whole.total()).max(0.0);
        ThreadTimesRow {
            rank: survey.rank(thread.process),
            thread: thread.number,
            name: context.stream(at).name.as_deref().map(Name::from),
            is_helper: thread.duty == Duty::Helper,
            is_host: thread.duty == Duty::Host,
            life_s: own.life_s,
            times: Times { unknown_s, ..own.whole },
        }
    };
    on_hosts.map(row).collect()
}

/// In order if they fit, and otherwise the busiest.
fn tables(report: &Report, most: usize) -> Vec<Table> {
    const VISIBLE: f64 = 0.001;
    let mut rows = Vec::from_iter(&report.thread_times);
    if rows.len() > most {
        rows = greatest_first(rows, |row| row.life_s - row.times.idle_s);
    }
    let matters =
        |&class: &TimeClass| rows.iter().any(|row| row.times[class] > VISIBLE * row.life_s);
    let classes = Vec::from_iter(TimeClass::ALL.iter().copied().filter(matters));
    let cells = rows.iter().map(|row| {
        let duty = row.is_helper.then_some("helper").or(row.is_host.then_some("host"));
        let name = row.name.as_deref().or(duty);
        let thread = crate::names::with_site(&format!("{}.{}", row.rank, row.thread), name);
        [thread, time(row.life_s)]
            .into_iter()
            .chain(classes.iter().map(|&class| time(row.times[class])))
            .collect()
    });
    let headings =
        ["Threads", "life"].into_iter().chain(classes.iter().map(|class| class.heading()));
    vec![Table::new(headings, cells, most)]
}
