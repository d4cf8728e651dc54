//! Work that was off the processor, in no call on a file and no sleep.

use super::{Finding, FindingKind, Measurements, OffCpu, share_of_cpu};
use crate::report::{RankRow, Report};
use crate::words::{self, percent, time};

/// The share of the work that must be off the processor to be told.
const NOTICEABLE: f64 = 0.1;
const MIN_S: f64 = 0.02;

pub(super) fn finding(measured: &Measurements, report: &Report) -> Option<Finding> {
    let OffCpu { label, by_rank } = measured.off_cpu.as_ref()?;
    let (off, queued) = (by_rank.iter().sum::<f64>(), report.sum_of_ranks(|row| row.queued_s));
    let share = off / report.sum_of_ranks(RankRow::work_s);
    (share >= NOTICEABLE && share_of_cpu(report, off) >= NOTICEABLE / 2.0 && off >= MIN_S)
        .then_some(())?;

    let most = by_rank.iter().copied().fold(0.0, f64::max);
    let rows = report.by_rank.iter().zip(by_rank).filter(|&(_, &own)| own >= most / 3.0);
    let mut ranks: Vec<_> = rows.map(|(row, _)| row.rank).collect();
    ranks.drain(..if ranks.len() == report.ranks_in_window() { ranks.len() } else { 0 });
    let who = if ranks.is_empty() {
        String::new()
    } else {
        format!(" on {}", words::ranks_or_processes(report.has_ranks, ranks.clone()))
    };
    let lead = format!(
        "{} of the time in the program's own code is spent off the CPU{who}",
        percent(share)
    );
    if queued > off / 2.0 {
        let text = format!(
            "{lead} ({} in all). For {} of that, it was ready to run but had no core, which stretches \
             the waits and gains in this report too.",
            time(off),
            time(queued)
        );
        let advice = "Other threads or jobs use the same cores: check the binding and the load.";
        return Some(Finding::new(FindingKind::SharedCores, text, advice).on(ranks));
    }
    // Go's idle threads sleep in such calls.
    (!label.region.starts_with("runtime")).then_some(())?;
    let text = format!("{lead} ({} in all), most of it in {}.", time(off), label.phrase);
    let advice = "It is in no call that weft sees. Look for page faults in mapped files or swap, for \
                  system calls made directly, and then for a busy host under a virtual machine.";
    Some(Finding::new(FindingKind::OffCpu, text, advice).at(label).on(ranks))
}
