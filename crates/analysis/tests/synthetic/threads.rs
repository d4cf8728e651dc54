//! Which of a program's own threads count.

use weft_analysis::diff::diff;
use weft_format::{Event, Role};

use crate::script::*;

/// Works until then, and has nothing to do for the rest of 10 s.
fn worker(until: f64) -> Script {
    let waiting = script().plain().at(until).enter("pthread_cond_wait", Role::ConditionWait);
    waiting.event(Event::Block { object: 1, holder: 0, may_give_up: false }).leave(10.0)
}

#[test]
fn a_main_thread_that_sleeps_while_the_others_work_is_their_host() {
    let report = |asleep_s| {
        let main = script().enter("nanosleep", Role::Sleep).leave(asleep_s);
        hybrid([vec![main, worker(8.0), worker(4.0), worker(0.01)]]).report()
    };
    let hosted = report(10.0);
    assert_eq!((hosted.threads, exact(hosted.efficiency.hybrid.parallel)), (2, 0.6));
    assert_eq!(exact(hosted.thread_times[0].times.idle_s), 10.0);
    // The helper's 9.99 s are no part of it.
    let waits = &hosted.profile[0];
    assert_eq!((&*waits.name, exact(waits.exclusive.mean_s)), ("pthread_cond_wait", 8.0));
    assert_eq!(report(5.0).threads, 3);
}

#[test]
fn other_jobs_change_no_count_of_threads_and_helpers_make_no_scaling() {
    // The second thread works or is ready to for `busy_s`, and then waits for the rest of its life.
    let report = |cpu_s: f64, queued_s: f64, busy_s: f64, life_s: f64| {
        let [cpu, queued] = [cpu_s, queued_s].map(|own| (own * 1e9) as u64);
        let other = script().plain().brief().observe(Event::CpuTime { ns: 0 }).at(busy_s);
        let other = other.enter("pthread_cond_wait", Role::ConditionWait).leave(life_s);
        let other = other.observe(Event::QueueTime { ns: queued });
        hybrid([vec![script().at(10.0), other.observe(Event::CpuTime { ns: cpu })]]).report()
    };
    let (alone, crowded) = (report(0.5, 0.0, 0.5, 1.0), report(0.1, 0.4, 0.5, 1.0));
    let (idle, often_woken) = (report(0.1, 0.4, 0.5, 10.0), report(0.1, 0.4, 0.1, 1.0));
    assert_eq!([&alone, &crowded, &idle, &often_woken].map(|own| own.threads), [2, 2, 1, 1]);
    assert!(!diff(&idle, &alone, false).is_scaled);
    assert!(diff(&ranks([script().at(10.0)]).report(), &alone, false).is_scaled);
}
