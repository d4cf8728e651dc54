//! Which of a program's own threads count.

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
