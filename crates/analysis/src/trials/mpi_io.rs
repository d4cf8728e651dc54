//! Time in MPI-IO.

use std::collections::BTreeSet;

use weft_format::Role;

use super::Trial;
use crate::findings::{SiteCost, share_of_cpu};
use crate::model::change::{Change, Proposal};
use crate::report::{Access, Interface};
use crate::words::{bytes, percent, plural, time};
use crate::{Finding, FindingKind, Report};

pub(super) fn trial(report: &Report, sites: &[SiteCost]) -> Option<Trial> {
    let sites = Vec::from_iter(sites.iter().filter(|site| site.role == Role::Io));
    let seconds: f64 = sites.iter().map(|site| site.seconds).sum();
    let costly = sites.iter().filter(|site| site.seconds >= seconds / 50.0);
    let functions = BTreeSet::from_iter(costly.map(|site| &site.label.region));
    let lead =
        format!("{} of all CPU time is spent in MPI-IO", percent(share_of_cpu(report, seconds)));
    let moving: f64 = sites.iter().filter(|site| site.bytes > 0.0).map(|site| site.seconds).sum();
    let busiest = report.files.iter().find(|row| row.interface == Interface::MpiIo);
    let (text, advice) = match busiest.filter(|_| moving >= seconds / 2.0) {
        Some(file) => {
            let size = file.bytes as f64 / file.calls.max(1) as f64;
            let text = format!(
                "{lead}, most in {} {}: {} at {}/s, in {} of {} from {}.",
                if file.access == Access::Write { "writing" } else { "reading" },
                file.path,
                bytes(file.bytes as f64),
                bytes(file.bytes_per_s),
                plural(file.calls, "call"),
                bytes(size),
                plural(file.ranks as u64, "rank")
            );
            let advice = match size < f64::from(1 << 20) {
                true => "Move more data in each call, and use the collective forms.",
                false => "Move less data, overlap it with work, or stripe the file more widely.",
            };
            (text, advice)
        }
        None => {
            let site = sites.iter().find(|site| site.bytes == 0.0)?;
            let (call, each) = (&site.label.phrase, time(site.seconds / site.calls));
            let text =
                format!("{lead}, most in calls that move no data: {call} takes {each} a call.");
            (text, "Open, close and synchronise files less often.")
        }
    };
    Some(Trial::new(
        Finding::new(FindingKind::Io, text, advice),
        "Instant I/O would save about",
        Proposal::from_iter(functions.into_iter().map(|name| Change::scale(name, 0.0))),
    ))
}
