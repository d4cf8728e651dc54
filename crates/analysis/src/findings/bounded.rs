//! Takes out of a report what a trace of totals, or of only some ranks, cannot show.

use weft_format::RegionKind;

use super::{Finding, FindingKind, times, verdict};
use crate::Report;
use crate::names::{Name, unqualified};
use crate::table::{gather, sum};
use crate::words::{percent, time};

/// A load balance below this is worth a finding.
const BALANCED: f64 = 0.9;

pub(super) fn restrict(report: &mut Report, has_chosen_ranks: bool) {
    use FindingKind::*;
    if report.profile_only {
        report.keep_totals();
        report.findings.retain(|f| {
            matches!(f.kind, Crash | Hang | SharedCores | SharedDevice | Overhead)
                || needs_no_events(f.kind)
        });
        let at = report.findings.iter().position(|f| matches!(f.kind, HotSpot | ScriptStep));
        let (at, uneven) = (at.unwrap_or(report.findings.len()), imbalance(report));
        report.findings.splice(
            at..at,
            uneven.into_iter().chain(super::workers::contention(report)).collect::<Vec<_>>(),
        );
    } else if has_chosen_ranks {
        // These would take the waiting for unrecorded ranks for a cost of MPI's.
        report.findings.retain(|f| {
            let blames_mpi =
                matches!(f.kind, TinyMessages | SlowTransfers | Polling | StalledCalls);
            !blames_mpi && !matches!(f.kind, Serialisation | Inconclusive)
        });
    } else {
        return;
    }
    (report.efficiency.serialisation, report.efficiency.transfer) = (f64::NAN, f64::NAN);
    if report.findings.is_empty() {
        report.findings.push(partial_verdict(report));
    }
}

fn needs_no_events(kind: FindingKind) -> bool {
    use FindingKind::*;
    let of_files = matches!(
        kind,
        SmallRequests | FileSyncs | FileMetadata | SerialIo | RepeatedReads | Blocked
    );
    of_files || matches!(kind, HotSpot | ScriptStep | MemoryGrowth | MemoryImbalance | OutOfMemory)
}

/// The findings of a run that went on in totals, from those of the `whole` and of its `start`.
pub(crate) fn combine(whole: &Report, start: &Report) -> Vec<Finding> {
    use FindingKind::*;
    let of_whole = |kinds: &'static [FindingKind]| {
        whole.findings.iter().filter(|finding| kinds.contains(&finding.kind)).cloned()
    };
    let is_told_anew = |f: &&Finding| {
        matches!(f.kind, Crash | Hang | Overhead | Healthy | Inconclusive)
            || needs_no_events(f.kind)
    };
    let early = start.findings.iter().filter(|finding| !is_told_anew(finding)).map(|finding| {
        let text =
            format!("{} That is of the first {} alone.", finding.text, time(start.elapsed_s));
        Finding { text, ..finding.clone() }
    });
    let mut findings = Vec::from_iter(of_whole(&[Crash, Hang, OutOfMemory]).chain(early));
    for finding in of_whole(&[Imbalance, SharedCores, Overhead]) {
        if !findings.iter().any(|f| f.kind == finding.kind && f.ranks == finding.ranks) {
            findings.push(finding);
        }
    }
    findings.extend(
        whole.findings.iter().filter(|f| needs_no_events(f.kind) && f.kind != OutOfMemory).cloned(),
    );
    if findings.is_empty() { whole.findings.clone() } else { findings }
}

fn imbalance(report: &Report) -> Option<Finding> {
    let outside = || report.rows_in_window().map(|row| (row.outside_mpi_s, row.rank));
    let (most, rank) = outside().max_by(|a, b| a.0.total_cmp(&b.0))?;
    let ranks = report.ranks_in_window() as f64;
    let mean = outside().map(|(seconds, _)| seconds).sum::<f64>() / ranks;
    (report.efficiency.mpi.load_balance < BALANCED).then_some(())?;

    let regions = report.of_window(&report.regions, |row| row.rank).into_iter();
    let regions = regions
        .filter(|row| matches!(row.kind, RegionKind::User | RegionKind::Function))
        .map(|row| (&row.name, row.rank, row.exclusive_s));
    let functions = report.of_window(&report.samples, |row| row.rank).into_iter();
    let functions = functions
        .filter(|row| !row.function.starts_with('('))
        .map(|row| (&row.function, row.rank, row.seconds));
    // What a row adds to the lead of that rank over the mean.
    let excess = |part: &(&Name, u32, f64)| part.2 * (f64::from(part.1 == rank) - 1.0 / ranks);
    let worst =
        [Vec::from_iter(regions), Vec::from_iter(functions)].into_iter().find_map(|parts| {
            let rows = gather(&parts, |part| part.0, excess).into_iter().next()?;
            (sum(&rows, excess) > (most - mean) / 2.0).then_some(rows[0].0)
        });
    let within = worst.map(|name| format!(", mostly in {}", unqualified(name))).unwrap_or_default();
    let text = format!(
        "Rank {rank} works {} as long as the mean{within}. Evening out the ranks would save up to \
         {} ({}).",
        times(most / mean),
        time(most - mean),
        percent((most - mean) / report.run_s())
    );
    let advice = "A full trace of a shorter run shows who waits for it, and where.";
    let finding = Finding::new(FindingKind::Imbalance, text, advice).on(vec![rank]);
    Some(Finding { region: worst.cloned(), ..finding })
}

fn partial_verdict(report: &Report) -> Finding {
    let usual = verdict(report, None);
    if usual.kind == FindingKind::Healthy && report.efficiency.hybrid.parallel >= BALANCED {
        return usual;
    }
    let text = format!(
        "{} of the recorded CPU time goes to no work of the program's, and this trace does not \
         show why.",
        percent(1.0 - report.efficiency.hybrid.parallel)
    );
    Finding::new(
        FindingKind::Inconclusive,
        text,
        "Record all events of all ranks in a shorter run.",
    )
}
