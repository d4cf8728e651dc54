//! A test of its own, as it sets the process's global pool.

use std::sync::mpsc::channel;
use std::time::Duration;

use weft_analysis::{Options, Report};
use weft_read::Trace;
use weft_synthetic::Job;

#[test]
fn a_report_can_be_made_on_the_only_thread_of_the_global_pool() {
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global().unwrap();
    let (folder, (done, steps)) = (tempfile::tempdir().unwrap(), channel());
    Job::RING.write(folder.path()).unwrap();
    let trace = Trace::open(folder.path()).unwrap();
    rayon::spawn(move || {
        _ = done.send(Report::new(&trace, &Options::default()).unwrap().loops[0].steps);
    });
    assert_eq!(steps.recv_timeout(Duration::from_secs(120)), Ok(Job::RING.steps));
}
