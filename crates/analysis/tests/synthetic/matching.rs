//! Which send goes with which receive.

use weft_analysis::Pattern::LateSender;
use weft_analysis::Report;
use weft_format::{ANY, Event, RequestId};

use crate::script::*;

fn matrix(report: &Report) -> Vec<(u32, u32, u64, u64)> {
    report.messages.iter().map(|row| (row.from, row.to, row.count, row.bytes)).collect()
}

/// Sends at 1 s and at 3 s.
fn sender() -> Script {
    script().at(1.0).send(1, 0, 8, 1.0).at(3.0).send(1, 0, 16, 3.0)
}

#[test]
fn receives_match_in_the_order_of_posting() {
    // The second receive is completed first, and so waits for the second send.
    let posted = script().irecv(ANY, ANY, 1).irecv(0, 0, 2);
    let receiver = posted
        .wait("MPI_Wait", &[2])
        .arrived(2, 0, 0)
        .leave(3.0)
        .wait("MPI_Wait", &[1])
        .arrived(1, 0, 0)
        .leave(3.0);
    let report = ranks([sender(), receiver]).report();
    assert_eq!(
        (waits(&report), matrix(&report)),
        (vec![(1, LateSender, 3.0)], vec![(0, 1, 2, 24)])
    );
    let sizes: Vec<_> =
        report.message_sizes.iter().map(|row| (row.min_bytes, row.max_bytes, row.count)).collect();
    assert_eq!(sizes, [(8, 15, 1), (16, 31, 1)]);
}

#[test]
fn tags_overtake_each_other() {
    let sender = script().at(1.0).send(1, 5, 8, 1.0).at(3.0).send(1, 6, 8, 3.0);
    let report = ranks([sender, script().at(2.0).receive(0, 6, 3.0).receive(0, 5, 3.0)]).report();
    assert_eq!((waits(&report), report.unmatched_messages), (vec![(1, LateSender, 1.0)], 0));
}

#[test]
fn cancelled_and_failed_sends_never_happened() {
    let cancelled = script()
        .isend(1, 0, 100, 7)
        .wait("MPI_Wait", &[7])
        .event(Event::Cancelled { request: RequestId(7) });
    let failed = cancelled
        .leave(0.5)
        .begin_send("MPI_Send", 1, 0, 100)
        .event(Event::Failed { code: 5 })
        .leave(1.0);
    let report = ranks([failed.at(2.0).send(1, 0, 8, 2.0), script().receive(0, 0, 2.0)]).report();
    assert_eq!((waits(&report), matrix(&report)), (vec![(1, LateSender, 2.0)], vec![(0, 1, 1, 8)]));
    assert_eq!(report.unmatched_messages, 0);
    assert_warns(&report, "1 MPI call returned an error");
}

#[test]
fn a_freed_receive_still_takes_its_message() {
    let freed = script()
        .irecv(0, 0, 1)
        .wait("MPI_Request_free", &[])
        .event(Event::Abandoned { request: RequestId(1) });
    let report = ranks([sender(), freed.leave(0.0).receive(0, 0, 3.0)]).report();
    assert_eq!((waits(&report), report.unmatched_messages), (vec![(1, LateSender, 3.0)], 0));
}

#[test]
fn requests_may_share_an_id_and_end_on_another_thread() {
    let sender = script()
        .at(2.0)
        .isend(1, 0, 8, 9)
        .isend(1, 1, 8, 9)
        .wait("MPI_Waitall", &[9, 9])
        .complete(9)
        .complete(9)
        .leave(2.0);
    let poster = script().irecv(0, 0, 1).at(2.5).receive(0, 1, 2.5);
    let finisher = script().at(0.5).wait("MPI_Wait", &[1]).arrived(1, 0, 0).leave(2.0);
    let report = hybrid([vec![sender], vec![poster, finisher]]).report();
    assert_eq!(
        (waits(&report), matrix(&report)),
        (vec![(1, LateSender, 1.5)], vec![(0, 1, 2, 16)])
    );
    assert_eq!((report.unmatched_messages, report.ambiguous_messages), (0, 0));
}

#[test]
fn threads_that_post_at_once_make_a_match_ambiguous() {
    let report = hybrid([
        vec![sender()],
        vec![script().receive(0, 0, 3.0), script().at(0.5).receive(0, 0, 1.0)],
    ])
    .report();
    assert_eq!((report.unmatched_messages, report.ambiguous_messages), (0, 1));
    assert_warns(&report, "may be paired wrongly");
}

#[test]
fn counting_goes_on_through_a_gap() {
    let resumed = script().event(Event::Gap).at(2.0).begin_receive("MPI_Recv", 0, 0);
    let counted =
        resumed.on(0, 0, |channel| Event::Missed { channel, sent: 0, received: 1, exact: true });
    let receiver = counted.on(0, 0, |channel| Event::Received { channel, bytes: 16 }).leave(3.0);
    let report = ranks([sender(), receiver]).report();
    assert_eq!((waits(&report), report.unmatched_messages), (vec![(1, LateSender, 1.0)], 0));
    assert_warns(&report, "1 message had one end in a gap");
    assert_warns(&report, "rank 1 was not recorded");
}

#[test]
fn what_has_no_partner_is_counted_and_the_rest_is_judged() {
    let sender =
        script().send(2, 0, 8, 0.0).send(1, 9, 8, 0.0).at(2.0).send(1, 0, 8, 2.0).barrier(0, 3.0);
    let report =
        hybrid([vec![sender], vec![script().receive(0, 0, 2.0).barrier(0, 3.0)], vec![]]).report();
    assert_eq!((waits(&report), report.unmatched_messages), (vec![(1, LateSender, 2.0)], 2));
    assert_warns(&report, "1 of the job's 3 ranks left no trace");
    assert_warns(&report, "rank 0 to 1, tag 9, never received");
    assert!(!report.complete);
}
