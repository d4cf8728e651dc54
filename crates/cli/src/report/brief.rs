//! The lines below a report's tables, on messages, files, memory, clocks and the like.

use weft_analysis::Report;
use weft_analysis::report::TampiRow;
use weft_analysis::words::{bytes, count, percent, plural, time};

use crate::page::Page;

const THROTTLED_SHOWN: usize = 8;

pub fn lines(page: &mut Page, report: &Report) {
    page.blank();
    messages(page, report);
    report.describe_latency().inspect(|text| page.paragraph("Latency:   ", text));
    report.python.inspect(|python| page.paragraph("Python:    ", &python.describe()));
    files_and_memory(page, report);
    annotations(page, report);
    report.describe_clocks().inspect(|text| page.paragraph("Clocks:    ", text));
}

fn messages(page: &mut Page, report: &Report) {
    let (number, volume) = totals(report);
    if let Some(commonest) = report.message_sizes.iter().max_by_key(|row| row.count) {
        let sizes = commonest.describe();
        let share = percent(commonest.count as f64 / number as f64);
        let unmatched = match report.unmatched_messages {
            _ if report.profile_only || report.until_totals().is_some() => String::new(),
            0 => ", none unmatched".into(),
            some => format!(", {} unmatched", count(some)),
        };
        let text =
            format!("{} with {}{unmatched}; {share} are of {sizes}.", count(number), bytes(volume));
        page.paragraph("Messages:  ", &text);
    }
    if !report.one_sided.is_empty() {
        let number = report.one_sided.iter().map(|row| row.count).sum();
        let volume =
            report.one_sided.iter().map(|row| row.put_bytes as f64 + row.get_bytes as f64).sum();
        let until = report.until_totals().unwrap_or_default();
        page.paragraph(
            "One-sided: ",
            &format!("{} with {}{until}.", plural(number, "transfer"), bytes(volume)),
        );
    }
}

fn files_and_memory(page: &mut Page, report: &Report) {
    /// Starting a program and its libraries reads less.
    const NOTABLE_BYTES: u64 = 4 << 20;
    if let Some(unseen) = report.unseen_io
        && unseen.read_bytes.max(unseen.written_bytes) >= NOTABLE_BYTES * report.ranks as u64
    {
        let [read, written] =
            [unseen.read_bytes, unseen.written_bytes].map(|own| bytes(own as f64));
        let text = format!(
            "{read} were read and {written} written by ways that weft does not see, such as direct system calls and MPI's own."
        );
        page.paragraph("Files:     ", &text);
    }
    if let Some(most) = report.memory.iter().max_by_key(|row| row.peak_bytes) {
        let mean = report.memory.iter().map(|row| row.peak_bytes as f64).sum::<f64>()
            / report.memory.len() as f64;
        let others = format!(
            ", on {} {}; the mean peak is {}",
            report.rank_noun(),
            most.rank,
            bytes(mean.round())
        );
        let text = format!(
            "{} at the peak{}.",
            bytes(most.peak_bytes as f64),
            if report.ranks > 1 { &others } else { "" }
        );
        page.paragraph("Memory:    ", &text);
    }
}

fn totals(report: &Report) -> (u64, f64) {
    let sizes = report.message_sizes.iter();
    sizes.fold((0, 0.0), |(number, volume), row| (number + row.count, volume + row.bytes as f64))
}

fn annotations(page: &mut Page, report: &Report) {
    if !report.tampi.is_empty() {
        let total = |figure: fn(&TampiRow) -> f64| report.tampi.iter().map(figure).sum::<f64>();
        let counted = |figure, noun| plural(total(figure) as u64, noun);
        let mut text = format!(
            "{} took {} of the CPU time, and completed {}. Of {}, {} were waited for",
            counted(|row| row.polls as f64, "poll"),
            percent(total(|row| row.polling_share) / report.tampi.len() as f64),
            counted(|row| row.completed_requests as f64, "request"),
            counted(|row| row.tickets as f64, "ticket"),
            count(total(|row| row.ticket_waits as f64) as u64),
        );
        if let waits @ 1.0.. = total(|row| row.ticket_waits as f64) {
            text += &format!(", {} on average", time(total(|row| row.ticket_wait_s) / waits));
        }
        page.paragraph("TAMPI:     ", &(text + "."));
    }
    if !report.throttled.is_empty() {
        let shown = report.throttled.iter().take(THROTTLED_SHOWN);
        let mut names: Vec<_> =
            shown.map(|row| format!("{} ({})", row.name, count(row.calls))).collect();
        let more = report.throttled.len().saturating_sub(THROTTLED_SHOWN);
        names.extend((more > 0).then(|| format!("and {more} more")));
        let text = "These calls of tiny functions are counted, and their time is their callers'. \
                    'weft run --no-throttle' times them.";
        page.paragraph("Throttled: ", &format!("{}. {text}", names.join(", ")));
    }
}
