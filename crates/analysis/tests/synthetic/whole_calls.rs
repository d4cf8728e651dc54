//! The short way through MPI calls, against the long one, which a chunk for each event forces.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use weft_analysis::Limits;
use weft_format::{ANY, CollectiveOp, Event, RequestId, Role};

use crate::script::*;

/// Its kind, the time before and in it, a peer, a tag, and requests.
type Call = (u8, [u8; 2], i32, i32, [u32; 2]);

/// The calls need not make sense together. Requests often share an id, and some take two bytes.
fn thread() -> impl Strategy<Value = Vec<Call>> {
    let request = || prop::sample::select(&[1, 2, 3, 200][..]);
    prop::collection::vec((0..16_u8, [0..3_u8, 0..3], 0..2, 0..2, [request(), request()]), 1..80)
}

fn perform(calls: &[Call]) -> Script {
    let mut barriers = 0..;
    calls.iter().fold(script(), |script, &(kind, [before, inside], peer, tag, [id, other])| {
        let start = script.now + f64::from(before);
        let (script, end, request) = (script.at(start), start + f64::from(inside), RequestId(id));
        let hand_over = Event::Request { request };
        let open = match kind {
            0 => script.begin_send("MPI_Isend", peer, tag, 8).event(hand_over),
            1 => script.begin_send("MPI_Isend", peer, tag, LARGE).event(hand_over),
            2 => script.begin_send("MPI_Issend", peer, tag, 8).event(hand_over),
            3 => script.begin_receive("MPI_Irecv", peer, tag).event(hand_over),
            4 => script.begin_receive("MPI_Irecv", ANY, ANY).event(hand_over),
            5 => script.wait("MPI_Wait", &[id]).complete(id),
            6 | 7 => {
                script.wait("MPI_Waitall", &[id, other]).arrived(id, peer, tag).complete(other)
            }
            8 => script.wait("MPI_Wait", &[id]).event(Event::Cancelled { request }),
            9 => script.begin_send("MPI_Send", peer, tag, LARGE),
            10 => return script.receive(peer, tag, end),
            11 => script
                .begin_send("MPI_Isendrecv", peer, tag, 8)
                .on(peer, tag, |channel| Event::Receive { channel })
                .event(hand_over),
            12 => script.begin_collective(CollectiveOp::Barrier, barriers.next().unwrap(), 0, 8),
            13 => return script.poll(3, f64::from(inside) / 2.0, end).at(end),
            14 => {
                script.enter("exchange", Role::Code).irecv(peer, tag, id).isend(peer, tag, 8, other)
            }
            _ => script.enter("compute", Role::Code),
        };
        open.leave(end)
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 150,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_report_is_the_same_either_way(
        ranks in [prop::collection::vec(thread(), 1..2), prop::collection::vec(thread(), 1..3)],
        killed in 0..6_u32,
        limited in any::<bool>(),
    ) {
        let [short, long] = [usize::MAX, 0].map(|chunk_bytes| {
            let scripts = ranks.iter().map(|threads| threads.iter().map(|own| perform(own)).collect());
            let job = write_in_chunks(scripts.collect(), |rank| rank == killed, chunk_bytes);
            let limits = Limits { to: limited.then_some(40_500_000_000), ..Limits::default() };
            let mut report = serde_json::to_value(job.limited(limits)).unwrap();
            // More chunks take more room.
            report["recorder"]["event_bytes"].take();
            report
        });
        for (key, value) in long.as_object().unwrap() {
            prop_assert_eq!(&short[key], value, "{}", key);
        }
    }
}
