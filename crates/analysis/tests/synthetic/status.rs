//! Who waits for whom in a job that was killed.

use weft_analysis::status::{Activity, Status};
use weft_analysis::{FindingKind, Options};
use weft_format::{ANY, CollectiveOp, Event, RequestId, Role};

use crate::script::*;

fn killed(processes: impl IntoIterator<Item = Script>) -> Job {
    write(processes.into_iter().map(|script| vec![script.at(10.0)]).collect(), |_| true)
}

fn look(job: &Job) -> Status {
    Status::new(&job.trace(), &Options::default()).unwrap()
}

fn receiving(from: i32) -> Script {
    script().at(1.0).begin_receive("MPI_Recv", from, 7)
}

fn in_collective(op: CollectiveOp) -> Script {
    script().begin_collective(op, 0, -1, 8)
}

#[test]
fn a_cycle_is_a_deadlock_and_those_behind_it_are_stuck() {
    let job = killed([receiving(1), receiving(0), receiving(0), script()]);
    let status = look(&job);
    assert_eq!((status.deadlock, status.stuck), (vec![0, 1], vec![0, 1, 2]));
    let first = &status.ranks[0].position;
    assert_eq!(
        (first.state, first.seconds, &first.waits_for[..]),
        (Activity::Waiting, 9.0, &[1][..])
    );
    assert_eq!(first.needs.as_deref(), Some("a message from rank 1 with tag 7"));
    assert_eq!(job.report().findings[0].kind, FindingKind::Hang);
}

#[test]
fn a_slow_rank_is_no_deadlock_and_is_named_as_missing() {
    let barrier = || in_collective(CollectiveOp::Barrier);
    let status = look(&killed([barrier(), script().enter("solve", Role::Code), barrier()]));
    assert_eq!((status.stuck, &status.ranks[2].position.waits_for[..]), (vec![], &[1][..]));
    assert_eq!(status.ranks[1].position.region.as_deref(), Some("solve"));
    assert_eq!(
        status.diagnosis,
        ["There was no deadlock: the wait on ranks 0, 2 was for rank 1. Rank 1 was at work."]
    );
}

#[test]
fn only_the_ranks_on_the_cycle_through_a_collective_are_in_the_deadlock() {
    let barrier = || in_collective(CollectiveOp::Barrier);
    let status = look(&killed([barrier(), barrier(), receiving(1)]));
    assert_eq!((status.deadlock, status.stuck), (vec![1, 2], vec![0, 1, 2]));
}

#[test]
fn mismatched_collectives_are_named() {
    let status = look(&killed([
        in_collective(CollectiveOp::Barrier),
        in_collective(CollectiveOp::Allreduce),
    ]));
    assert_eq!(status.deadlock, [0, 1]);
    assert!(status.diagnosis[0].contains("mismatch: MPI_Allreduce was called in its place"));
}

#[test]
fn different_roots_are_named() {
    let from = |root| script().begin_collective(CollectiveOp::Broadcast, 0, root, 8);
    let status = look(&killed([from(1), from(0)]));
    assert_eq!(status.deadlock, [0, 1]);
    assert!(status.diagnosis[0].contains("MPI_Broadcast was called with different roots"));
    assert_eq!(look(&killed((0..5).map(from))).stuck, [0, 1, 2, 3, 4]);
}

#[test]
fn a_job_that_stands_still_gets_no_all_clear() {
    let since = |time| {
        let barrier = script().at(time).begin_collective(CollectiveOp::Barrier, 0, -1, 8);
        look(&killed([in_collective(CollectiveOp::Barrier), barrier])).diagnosis.concat()
    };
    assert!(since(4.0).contains("no rank had left MPI or OpenMP for 6.00 s"), "{}", since(4.0));
    assert_eq!(since(9.0), "There was no deadlock.");
    let partial = write(vec![vec![receiving(1).at(10.0)], Vec::new()], |_| true);
    assert_eq!(look(&partial).diagnosis, ["There was no deadlock."]);
}

#[test]
fn a_polling_loop_may_give_up() {
    let polled = script().irecv(1, 0, 1).at(7.0).poll(1000, 2.5, 10.0);
    let polling = polled.event(Event::Await { request: RequestId(1) });
    let said = look(&killed([polling, receiving(0)])).diagnosis.concat();
    assert!(said.starts_with("Deadlock on ranks 0-1, unless a polling loop gives up"), "{said}");
}

#[test]
fn any_poll_of_a_loop_may_end_it() {
    let awaiting = |own: Script, id| own.event(Event::Await { request: RequestId(id) });
    let posted = || script().irecv(1, 0, 1).irecv(2, 0, 2).at(7.0);
    let all =
        |own: Script, from, until| own.at(from).poll_with("MPI_Testall", 1000, until - from, until);
    let deadlock = |polling| look(&killed([polling, receiving(0), script()])).deadlock;
    assert_eq!(deadlock(awaiting(awaiting(all(posted(), 7.0, 10.0), 1), 2)), [0, 1]);
    // Each on its own, in turns; and one that was last made before a break.
    assert!(
        deadlock(awaiting(all(awaiting(all(posted(), 7.0, 10.0), 1), 7.0, 10.0), 2)).is_empty()
    );
    let rare = awaiting(posted().poll(1000, 1.0, 8.0), 2).at(8.0001);
    assert!(deadlock(awaiting(rare.poll(1000, 1.9, 10.0), 1)).is_empty());
}

#[test]
fn a_rank_that_may_be_waiting_unseen_gets_no_all_clear() {
    let unknown = script().at(1.0).enter("MPI_Request_get_status", Role::Completion);
    let polled = script().irecv(1, 0, 1).at(9.9).poll(1, 1e-6, 9.900001).at(9.91);
    for first in [unknown, polled.enter("nanosleep", Role::Sleep)] {
        let said = look(&killed([first, receiving(0)])).diagnosis.concat();
        assert!(said.starts_with("No deadlock can be proved: the wait on rank 1"), "{said}");
    }
}

#[test]
fn a_wildcard_is_stuck_only_if_every_sender_is() {
    assert!(look(&killed([receiving(ANY), receiving(0), script()])).stuck.is_empty());
    assert_eq!(look(&killed([receiving(ANY), receiving(0), receiving(1)])).deadlock, [0, 1, 2]);
}

#[test]
fn a_message_on_its_way_breaks_the_cycle_unless_its_tag_is_wrong() {
    let with_tag = |tag| {
        look(&killed([script().send(1, tag, 8, 0.0).begin_receive("MPI_Recv", 1, 7), receiving(0)]))
    };
    assert_eq!([with_tag(7).deadlock, with_tag(8).deadlock], [vec![], vec![0, 1]]);
}

#[test]
fn sends_deadlock_only_if_they_are_too_large_to_be_buffered() {
    let with_size =
        |bytes| look(&killed([1, 0].map(|to| script().begin_send("MPI_Send", to, 0, bytes))));
    assert_eq!([with_size(8).deadlock, with_size(LARGE).deadlock], [vec![], vec![0, 1]]);
}

#[test]
fn a_wait_for_any_of_too_many_to_name_needs_one_of_all_that_are_open() {
    for named in [0, 16] {
        let deadlock = |last_sender| {
            let posted = (0..20).fold(script().isend(1, 0, 8, 99), |own, id| own.irecv(1, 0, id));
            let all = posted.irecv(last_sender, 0, 20);
            let waiting = all.wait("MPI_Waitany", &Vec::from_iter(0..named));
            look(&killed([waiting, receiving(0), script()])).deadlock
        };
        assert_eq!([1, 2].map(deadlock), [vec![0, 1], vec![]], "{named} named");
    }
}

#[test]
fn a_loop_of_many_probes_may_look_for_more() {
    let deadlock = |probes| {
        let polled = script().at(7.0).poll_with("MPI_Iprobe", 1000, 2.5, 10.0);
        let probing =
            (0..probes).fold(polled, |own, tag| own.on(1, tag, |channel| Event::Probe { channel }));
        look(&killed([probing, receiving(0), script()])).deadlock
    };
    assert_eq!([3, 32].map(deadlock), [vec![0, 1], vec![]]);
}

#[test]
fn waitall_needs_all_and_waitany_one() {
    let with_call = |name| {
        look(&killed([
            script().irecv(1, 0, 1).irecv(2, 0, 2).wait(name, &[1, 2]),
            receiving(0),
            script(),
        ]))
        .deadlock
    };
    assert_eq!([with_call("MPI_Waitall"), with_call("MPI_Waitany")], [vec![0, 1], vec![]]);
}

#[test]
fn a_working_thread_may_still_send() {
    let job =
        write(vec![vec![receiving(1), script().work("a", 10.0)], vec![receiving(0)]], |_| true);
    assert!(look(&job).stuck.is_empty());
}

#[test]
fn waiting_for_a_rank_that_exited_never_ends() {
    let status =
        look(&write(vec![vec![receiving(1).at(10.0)], vec![script().at(2.0)]], |rank| rank == 0));
    assert!(status.deadlock.is_empty());
    assert_eq!(status.diagnosis, ["Rank 0 can never go on, because of rank 1, which exited."]);
}

#[test]
fn locks_taken_in_opposite_orders_deadlock() {
    let take = |script: Script, first, second| script.lock(first).leave(1.0).lock(second).at(10.0);
    let threads =
        vec![take(script().fork(1).member(1, 0, 2), 1, 2), take(script().member(1, 1, 2), 2, 1)];
    let status = look(&write(vec![threads], |_| true));
    assert_eq!(status.deadlock, [0]);
    assert!(
        status.diagnosis[0]
            .contains("thread 0 waited in omp critical for the lock that its thread 1 holds")
    );
}
