//! The summary of a trace that is too large to be analysed at once.

use std::time::{Duration, Instant};

use weft_analysis::{Limits, Options, Report, Session, Summary};
use weft_synthetic::Job;

#[test]
fn a_stretch_comes_first_and_agrees_with_the_report_on_its_time() {
    let folder = tempfile::tempdir().unwrap();
    let job = Job { ranks: 4, reduce_every: 3, delay: Some((2, 300_000)), ..Job::RING };
    job.with_events(8_000_000).write(folder.path()).unwrap();
    let session = Session { uncached: true, ..Session::default() };
    let summarise = |time| {
        let mut all = Vec::new();
        let trace = session.open_unaligned(folder.path()).unwrap();
        session.summarise(trace, Instant::now() + time, |own| all.push(own)).unwrap();
        all
    };
    assert!(summarise(Duration::ZERO).is_empty());

    let all = summarise(Duration::from_secs(36_000));
    let [Summary { report: part, stretch: Some(time) }, Summary { report: whole, stretch: None }] =
        &all[..]
    else {
        panic!("{} summaries", all.len())
    };
    assert!(part.elapsed_s < whole.elapsed_s / 2.0);
    let limits = Limits { from: Some(time.start), to: Some(time.end), ..Limits::default() };
    let truth = session.report(folder.path(), &Options { limits, ..Options::default() });
    let first =
        |report: &Report| (report.findings[0].text.clone(), report.findings[0].whatif.clone());
    assert_eq!(first(part), first(&truth.unwrap().unwrap()));
    assert_eq!(part.findings[0].kind, whole.findings[0].kind);
    assert_eq!(part.warnings, whole.warnings);
}
