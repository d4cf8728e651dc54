//! The shortcut through whole calls, against reading the same stream event by event.

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use weft_format::definition::{Comm, Rank};
use weft_format::writer::ProcessWriter;
use weft_format::{ChannelId, CommId, Event, RegionKind, RequestId, Role, StreamKind};
use weft_read::{Details, Trace, WholeCall};

/// A kind of event, its tag, and its request.
type Detail = (u8, i32, u32);

/// A kind of call, the time that it takes, and what it may hold.
type Call = (u8, u64, Vec<Detail>);

/// Ids and times lie on both sides of 128, where they take another byte.
fn calls() -> impl Strategy<Value = Vec<Call>> {
    let tag = prop_oneof![9 => 0..3, 1 => 126..130];
    let details = prop::collection::vec((0..9_u8, tag, 122..130_u32), 1..5);
    prop::collection::vec((0..7_u8, 0..200_u64, details), 200..300)
}

fn event(kind: u8, channel: ChannelId, request: RequestId) -> Event {
    match kind {
        0 => Event::Send { channel, bytes: request.0.into() },
        1 => Event::Receive { channel },
        2 => Event::Request { request },
        3 => Event::Await { request },
        4 => Event::Complete { request },
        5 => Event::Arrived { request, channel, bytes: 0 },
        6 => Event::Received { channel, bytes: request.0.into() },
        7 => Event::Cancelled { request },
        _ => Event::Leave,
    }
}

fn write(trace: &Path, calls: &[Call]) {
    let mut writer = ProcessWriter::create(trace, "node", 100).unwrap();
    writer.set_chunk_bytes(1000);
    writer.define(Rank { job: 0, rank: 0, size: 1 }).unwrap();
    writer.define(Comm::world(CommId(1), 0, 1)).unwrap();
    let stream = writer.stream(StreamKind::Thread, 100, 0).unwrap();
    let channels = Vec::from_iter((0..130).map(|tag| writer.channel(stream, (CommId(1), 0, tag))));
    let mut now = 0;
    for &(kind, time, ref details) in calls {
        let region = writer.region(&format!("call {kind}"), RegionKind::Mpi, Role::Code).unwrap();
        let like = |kind, &(_, tag, request): &Detail| {
            event(kind, channels[tag as usize], RequestId(request))
        };
        let inside: Vec<_> = match kind {
            0 | 1 => vec![like(kind, &details[0]), like(2, &details[0])],
            2 => {
                let awaits = details.iter().map(|detail| like(3, detail));
                awaits.chain(details.iter().map(|own| like(4 + own.0 % 2, own))).collect()
            }
            5 => vec![like(0, &details[0])],
            6 => vec![like(1, &details[0]), like(6, &details[details.len() - 1])],
            _ => details.iter().map(|detail| like(detail.0, detail)).collect(),
        };
        writer.write(stream, now + time, Event::Enter { region }).unwrap();
        now += 2 * time;
        for event in inside.into_iter().chain([Event::Leave]) {
            writer.write(stream, now, event).unwrap();
        }
    }
    writer.finish(now).unwrap();
}

/// All but its awaits.
fn events(call: WholeCall) -> Vec<(u64, Event)> {
    let inside = match call.details {
        Details::Send { channel, bytes, request } => {
            vec![Event::Send { channel, bytes }, Event::Request { request }]
        }
        Details::Receive { channel, request } => {
            vec![Event::Receive { channel }, Event::Request { request }]
        }
        Details::BlockingSend { channel, bytes } => vec![Event::Send { channel, bytes }],
        Details::BlockingReceive { asked, channel, bytes } => {
            vec![Event::Receive { channel: asked }, Event::Received { channel, bytes }]
        }
        Details::Completions(all) => Vec::from_iter(all.iter().map(|&(request, channel)| {
            event(4 + u8::from(channel.is_some()), channel.unwrap_or_default(), request)
        })),
        Details::Other(all) => all.to_vec(),
    };
    let begun = [Event::Enter { region: call.region }].into_iter().chain(inside);
    begun.map(|event| (call.enter, event)).chain([(call.leave, Event::Leave)]).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 100, ..ProptestConfig::default() })]

    /// After the damage, the messages that were missed show whether all others were counted.
    #[test]
    fn gives_the_same_events(calls in calls(), damage: prop::sample::Index, refusal in 5..50_u64) {
        let directory = tempfile::tempdir().unwrap();
        write(directory.path(), &calls);
        let file = directory.path().join("nodes/node/100.events");
        let mut bytes = fs::read(&file).unwrap();
        *damage.get_mut(&mut bytes) ^= 0x55;
        fs::write(&file, bytes).unwrap();
        let trace = Trace::open(directory.path()).unwrap();
        let open = || trace.events(&trace.processes[0], &trace.processes[0].streams[0]);

        let (mut cursor, mut found, mut whole, mut alone) = (open(), Vec::new(), 0, 0);
        loop {
            let before = whole;
            let took = cursor.take_calls(|region| trace.region(region).name != "call 4", |call| {
                assert_ne!(trace.region(call.region).name, "call 4");
                let accepts = call.leave % refusal > 0;
                if accepts {
                    found.extend(events(call));
                    whole += call.events;
                }
                accepts
            });
            prop_assert_eq!(took, whole > before);
            let Some(event) = cursor.next() else { break };
            found.push(event);
            alone += 1;
        }
        let mut expected = Vec::from_iter(open());
        prop_assert_eq!(whole + alone, expected.len() as u64);
        prop_assert!(whole > alone / 10, "{whole} in whole calls, and {alone} alone");
        for events in [&mut found, &mut expected] {
            events.retain(|(_, event)| !matches!(event, Event::Await { .. }));
        }
        prop_assert_eq!(found, expected);
    }
}
