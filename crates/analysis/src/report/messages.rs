//! Who sent how much to whom, through MPI or by the program's own means.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Evidence, Report, Section, warnings};
use crate::scan::annotations::MessageEnd;
use crate::sources::Linked;
use crate::sources::mpi::traffic::Volume;
use crate::spool::Merge;
use crate::survey::Survey;
use crate::table::{Table, greatest_first};
use crate::words::{bytes, count};

pub(super) const MESSAGES: Section<Vec<MessageRow>> =
    Section::new(messages).shown_as("messages", tables);
pub(super) const UNMATCHED: Section<u64> = Section::new(unmatched).needing_events();
pub(super) const AMBIGUOUS: Section<u64> = Section::new(ambiguous).needing_events();

/// With more ranks than this, the matrix is of blocks of ranks.
const MATRIX_SIDE: u32 = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MessageRow {
    pub from: u32,
    pub to: u32,
    pub count: u64,
    pub bytes: u64,
}

/// Those that the program sent by its own means.
#[derive(Default)]
pub(crate) struct OwnMessages {
    /// By sender and receiver.
    pairs: BTreeMap<(u32, u32), Volume>,
    /// How many have only one end.
    pub(super) unmatched: u64,
}

impl OwnMessages {
    pub fn pair(survey: &Survey) -> Self {
        if survey.context.is_profile {
            if survey.scans.iter().any(|scan| scan.notes.annotations.messages.len() > 0) {
                let text = "Totals do not have the messages of VT_MSG_SEND and VT_MSG_RECV, so all are \
                            left out. A report with --to has those that came before the totals.";
                survey.context.trace.warn(text.into());
            }
            return Self::default();
        }
        let mut pairs = BTreeMap::<_, Volume>::new();
        // By communicator and tag. Each holds only sends or only receives.
        let mut open: FxHashMap<_, VecDeque<(MessageEnd, u32)>> = FxHashMap::default();
        for (thread, end) in Merge::new(survey.scans.iter().map(|s| &s.notes.annotations.messages))
        {
            let (own, key) = ((end, survey.context.process_of(thread).rank), (end.comm, end.tag));
            let queue = open.entry(key).or_default();
            let Some(other) = queue.pop_front_if(|(other, _)| other.is_send != end.is_send) else {
                queue.push_back(own);
                continue;
            };
            if queue.is_empty() {
                open.remove(&key);
            }
            let [(send, from), (_, to)] = if end.is_send { [own, other] } else { [other, own] };
            if send.counts {
                pairs.entry((from, to)).or_default().add(1, send.bytes);
            }
        }
        Self { pairs, unmatched: open.values().map(|queue| queue.len() as u64).sum() }
    }
}

/// Those that a chosen rank sent or was sent.
fn messages(evidence: &Evidence) -> Vec<MessageRow> {
    let survey = evidence.survey();
    let of_process = |(process, linked): (usize, &Linked)| {
        let from = survey.rank(process);
        let own = evidence.own_messages.pairs.range((from, 0)..=(from, u32::MAX));
        let mut peers = BTreeMap::from_iter(own.map(|(&(_, to), &sent)| (to, sent)));
        for (&to, sent) in &linked.mpi.traffic.sent {
            peers.entry(to).or_default().add(sent.count, sent.bytes);
        }
        peers.into_iter().map(move |(to, Volume { count, bytes })| MessageRow {
            from,
            to,
            count,
            bytes,
        })
    };
    let rows = survey.linked.iter().enumerate().flat_map(of_process);
    rows.filter(|row| survey.limits.has_rank(row.from) || survey.limits.has_rank(row.to)).collect()
}

fn unmatched(evidence: &Evidence) -> u64 {
    warnings::unmatched(evidence.survey()).0 + evidence.own_messages.unmatched
}

fn ambiguous(evidence: &Evidence) -> u64 {
    evidence.survey().matching.pairs.values().map(|pair| pair.ambiguous).sum()
}

fn tables(report: &Report, most: usize) -> Vec<Table> {
    let pairs = greatest_first(report.messages.iter().collect(), |row| row.bytes as f64)
        .into_iter()
        .map(|row| {
            let mean = row.bytes as f64 / row.count as f64;
            vec![
                format!("{} to {}", row.from, row.to),
                count(row.count),
                bytes(row.bytes as f64),
                bytes(mean),
            ]
        });
    vec![
        matrix(&report.messages),
        Table::new(["Busiest pairs", "messages", "data", "mean size"], pairs, most),
    ]
}

fn matrix(messages: &[MessageRow]) -> Table {
    let ranks = messages.iter().map(|row| row.from.max(row.to) + 1).max().unwrap_or(0);
    let block = ranks.div_ceil(MATRIX_SIDE).max(1);
    let side = ranks.div_ceil(block) as usize;
    let mut cells: Vec<Vec<Option<f64>>> = vec![vec![None; side]; side];
    for row in messages {
        *cells[(row.from / block) as usize][(row.to / block) as usize].get_or_insert(0.0) +=
            row.bytes as f64;
    }
    let name = |at: usize| match (at as u32 * block, ((at as u32 + 1) * block).min(ranks) - 1) {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first}-{last}"),
    };
    let rows = cells.iter().enumerate().map(|(from, row)| {
        [name(from)]
            .into_iter()
            .chain(row.iter().map(|cell| cell.map_or(".".into(), bytes)))
            .collect()
    });
    Table::new(["From \\ to".into()].into_iter().chain((0..side).map(name)), rows, usize::MAX)
}
