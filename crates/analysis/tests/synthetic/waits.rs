//! Each of MPI's wait states.

use weft_analysis::Pattern::*;
use weft_format::definition::Neighbours;
use weft_format::{CollectiveOp as Op, Event, RmaSyncOp, Role};

use crate::script::*;

/// Ranks 0, 1 and 2 enter at 1, 4 and 2 s, and all leave at 5 s.
fn collective(op: Op, root: i32, received: [u64; 3]) -> Vec<(u32, weft_analysis::Pattern, f64)> {
    let member =
        |(enter, received)| script().at(enter).begin_collective(op, 0, root, received).leave(5.0);
    waits(&ranks([1.0, 4.0, 2.0].into_iter().zip(received).map(member)).report())
}

#[test]
fn all_wait_for_the_last() {
    let cases = [
        (Op::Barrier, Barrier),
        (Op::Allreduce, AllToAll),
        (Op::Alltoall, AllToAll),
        (Op::Setup, CollectiveSetup),
        (Op::Io, CollectiveSetup),
        (Op::Fence, RmaSync),
    ];
    for (op, pattern) in cases {
        assert_eq!(collective(op, -1, [8; 3]), [(0, pattern, 3.0), (2, pattern, 2.0)]);
    }
}

#[test]
fn a_rank_that_receives_nothing_does_not_wait() {
    assert_eq!(collective(Op::Alltoall, -1, [0, 8, 8]), [(2, AllToAll, 2.0)]);
    assert_eq!(collective(Op::Barrier, -1, [0; 3]).len(), 2);
}

#[test]
fn rooted_collectives_wait_along_the_data() {
    assert_eq!(collective(Op::Broadcast, 2, [8, 8, 0]), [(0, LateBroadcast, 1.0)]);
    assert_eq!(collective(Op::Reduce, 0, [8, 0, 0]), [(0, EarlyReduce, 3.0)]);
    assert_eq!(collective(Op::Gather, 1, [0, 8, 0]), []);
    assert_eq!(collective(Op::Scan, -1, [8; 3]), [(2, EarlyScan, 2.0)]);
}

/// In each step, rank r enters r / 16 s late. There are more roots than plans are kept for.
#[test]
fn alike_calls_in_a_row_are_each_linked_by_their_own_root_and_times() {
    const RANKS: u32 = 11;
    let roots = || (0..3 * RANKS).flat_map(|turn| [turn % RANKS, 4, 4]);
    let member = |rank: u32| {
        (0..).zip(roots()).fold(script(), |script, (step, root)| {
            let (start, received) = (step as f64, if rank == root { 0 } else { 8 });
            let entered = script.at(start + f64::from(rank) / 16.0);
            entered.begin_collective(Op::Broadcast, step, root as i32, received).leave(start + 1.0)
        })
    };
    let waited = |rank| roots().map(|root| f64::from(root.saturating_sub(rank)) / 16.0).sum();
    let expected = Vec::from_iter((0..RANKS - 1).map(|rank| (rank, LateBroadcast, waited(rank))));
    assert_eq!(waits(&ranks((0..RANKS).map(member)).report()), expected);
}

#[test]
fn a_neighbourhood_collective_waits_only_for_its_sources() {
    let member = |(enter, source)| {
        let placed = script().define(Neighbours { comm: WORLD, sources: vec![source] });
        placed.at(enter).collective(Op::NeighbourAlltoall, 0, 5.0)
    };
    let report = ranks([(1.0, 2), (4.0, 0), (2.0, 1)].map(member)).report();
    assert_eq!(waits(&report), [(0, Neighbour, 1.0), (2, Neighbour, 2.0)]);
}

#[test]
fn a_non_blocking_collective_waits_where_it_completes() {
    let member = |begin, wait| {
        let begun = script().at(begin).begin_collective(Op::Allreduce, 0, -1, 8).request(1);
        begun.at(wait).wait("MPI_Wait", &[1]).complete(1).leave(5.0)
    };
    let report = ranks([member(0.0, 1.5), member(4.0, 4.5)]).report();
    assert_eq!(waits(&report), [(0, AllToAll, 2.5)]);
    assert_eq!(&*report.waits[0].region, "MPI_Wait");
}

#[test]
fn a_send_waits_only_for_a_receive_posted_before_it_ends() {
    let job = |until| {
        ranks([script().at(1.0).send(1, 0, LARGE, until), script().at(3.0).receive(0, 0, 4.0)])
    };
    assert_eq!(waits(&job(4.0).report()), [(0, LateReceiver, 2.0)]);
    assert_eq!(waits(&job(2.0).report()), []);
}

#[test]
fn a_call_that_completes_several_requests_takes_the_largest_wait() {
    let posted = script().irecv(1, 0, 1).irecv(2, 0, 2).at(1.0);
    let receiver = posted.wait("MPI_Waitall", &[1, 2]).arrived(1, 1, 0).arrived(2, 2, 0).leave(6.0);
    let job = ranks([
        receiver,
        script().work("a", 5.0).send(0, 0, 8, 5.0),
        script().at(3.0).send(0, 0, 8, 3.0),
    ]);
    assert_eq!(waits(&job.report()), [(0, LateSender, 4.0)]);
    // The other sender is next in line.
    assert_eq!(job.predict(&[scale("a", 0.0)]), 4.0);
}

#[test]
fn a_blocking_probe_waits_and_leaves_the_message_for_the_receive() {
    let probing = script().at(1.0).enter("MPI_Probe", Role::PointToPoint);
    let receiver = probing
        .on(1, 0, |channel| Event::Probed { channel, bytes: 8 })
        .leave(3.0)
        .receive(1, 0, 3.5);
    let report = ranks([receiver, script().at(3.0).send(0, 0, 8, 3.0)]).report();
    assert_eq!((waits(&report), report.unmatched_messages), (vec![(0, LateSender, 2.0)], 0));
    assert_eq!(&*report.waits[0].region, "MPI_Probe");
}

#[test]
fn a_spinning_loop_that_loses_its_core_is_still_one_wait() {
    let report = |calls| {
        let spin = |script: Script, at: f64| script.at(at).poll(calls, 0.004, at + 0.004);
        let polled = [1.0, 1.02, 1.04].into_iter().fold(script().irecv(1, 0, 1), spin).at(1.06);
        let receiver = polled.wait("MPI_Test", &[1]).arrived(1, 1, 0).leave(1.06);
        ranks([receiver, script().at(1.05).send(0, 0, 8, 1.05)]).report()
    };
    assert_eq!(waits(&report(20_000)), [(0, LateSender, 0.05)]);
    // A few polls now and then are what a program does between pieces of work.
    assert_eq!(waits(&report(10)), []);
}

#[test]
fn a_polling_loop_is_one_wait_unless_it_works_between_polls() {
    let report = |inside| {
        let polled = script().irecv(1, 0, 1).at(1.0).poll(1000, inside, 3.0).at(3.0);
        let receiver = polled.wait("MPI_Test", &[1]).arrived(1, 1, 0).leave(3.5);
        ranks([receiver, script().at(3.0).send(0, 0, 8, 3.0)]).report()
    };
    let spinning = report(1.5);
    assert_eq!((waits(&spinning), spinning.waits[0].count), (vec![(0, LateSender, 2.0)], 1));
    let tests = spinning.regions.iter().find(|row| &*row.name == "MPI_Test").unwrap();
    assert_eq!((tests.calls, tests.inclusive_s), (1001, 2.5));
    let overlapping = report(0.1);
    assert_eq!(waits(&overlapping), [(0, LateSender, 0.1)]);
    assert_eq!(overlapping.by_rank[0].useful_s, 2.9);
}

#[test]
fn a_loop_that_only_asks_for_a_status_waits_in_the_call_that_completes() {
    let completed_at = |time| {
        let asked = script().irecv(1, 0, 1).at(1.0);
        let asked = asked.poll_with("MPI_Request_get_status", 1000, 1.5, 3.0).at(time);
        let receiver = asked.wait("MPI_Wait", &[1]).arrived(1, 1, 0).leave(time);
        ranks([receiver, script().work("solve", 2.5).send(0, 0, 8, 2.5)])
    };
    let job = completed_at(3.0);
    assert_eq!(waits(&job.report()), [(0, LateSender, 1.5)]);
    assert_eq!(job.predict(&[scale("solve", 0.5)]), 1.75);
    assert_eq!(completed_at(3.5).report().by_rank[0].useful_s, 1.5);
}

#[test]
fn general_one_sided_synchronisation_waits_for_the_peer() {
    use RmaSyncOp::*;
    let origin = script().at(1.0).sync(Start, 1, 2.0).at(5.0).sync(Complete, 1, 5.0);
    let target = script().at(2.0).sync(Post, 0, 2.0).sync(Wait, 0, 5.5);
    let report = ranks([origin, target]).report();
    assert_eq!(
        (waits(&report), report.unmatched_messages),
        (vec![(0, RmaSync, 1.0), (1, RmaSync, 3.0)], 0)
    );
}

#[test]
fn a_window_lock_waits_for_a_conflicting_holder() {
    use RmaSyncOp::*;
    let job = |kind, granted| {
        let holder = script().sync(kind, 0, 0.5).at(3.0).sync(Unlock, 0, 3.0);
        let second = script().at(1.0).sync(LockShared, 0, granted).sync(Unlock, 0, 4.0);
        waits(&ranks([holder, second]).report())
    };
    assert_eq!(job(LockExclusive, 3.5), [(1, RmaSync, 2.0)]);
    // This library takes the lock only in the unlock.
    assert_eq!(job(LockExclusive, 1.5), [(1, RmaSync, 1.5)]);
    assert_eq!(job(LockShared, 1.5), []);
}

#[test]
fn each_site_of_a_polling_loop_has_its_own_time_in_every_table() {
    // For each site: its time, the waiting in that, and its place's time.
    let figures = |sent: f64| {
        let polled = script().irecv(1, 0, 1).at(1.0).poll_with("MPI_Testany", 1000, 1.2, 3.0);
        let polled = polled.poll(1000, 0.4, 3.0).at(3.0);
        let receiver = polled.wait("MPI_Test", &[1]).arrived(1, 1, 0).leave(3.5);
        let report = ranks([receiver, script().at(sent).send(0, 0, 8, sent)]).report();
        ["MPI_Test", "MPI_Testany"].map(|name| {
            let site = report.mpi_sites.iter().find(|row| &*row.name == name).unwrap();
            let place = report.places.iter().find(|row| &*row.region == name);
            [site.time.max_s, site.waiting.max_s, place.map_or(0.0, |row| row.time.max_s)]
                .map(exact)
        })
    };
    assert_eq!(figures(1.25), [[1.0, 0.25, 0.75], [1.5, 0.0, 1.5]]);
    assert_eq!(figures(3.0), [[1.0, 1.0, 0.0], [1.5, 1.0, 0.5]]);
}
