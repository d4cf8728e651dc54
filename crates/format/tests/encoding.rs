//! The encoding, against hand-worked bytes and on random input.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use weft_format::chunk::Header;
use weft_format::definition::{self, Note, Rank};
use weft_format::event::{AsStored, EVENTS, MAX_EVENT_BYTES};
use weft_format::{ChannelId, CounterId, Definition, Event, RegionId, Severity};

#[test]
fn events_have_their_hand_worked_bytes() {
    let cases: [(u64, Event, &[u8]); 5] = [
        (5, Event::Enter { region: RegionId(300) }, &[1, 5, 0xac, 2]),
        (128, Event::Leave, &[2, 0x80, 1]),
        (9, Event::Send { channel: ChannelId(3), bytes: 8 }, &[34, 3, 8]),
        (0, Event::Int64 { counter: CounterId(1), value: -2 }, &[16, 0, 1, 3]),
        (u64::MAX, Event::Gap, &[5, 255, 255, 255, 255, 255, 255, 255, 255, 255, 1]),
    ];
    for (delta, event, expected) in cases {
        let mut bytes = Vec::new();
        event.put(delta, &mut bytes);
        assert_eq!(bytes, expected);
    }
}

/// The recorder writes without checking each byte, on the strength of this bound.
#[test]
fn no_event_can_outgrow_the_bound() {
    for event in EVENTS {
        let longest = |type_name: &str| match type_name {
            "u64" | "i64" | "Duration" => 10,
            "f64" => 8,
            "bool" => 1,
            _ => 5,
        };
        let fields: usize = event.fields.iter().map(|(_, type_name)| longest(type_name)).sum();
        assert!(1 + 10 * usize::from(event.timed) + fields <= MAX_EVENT_BYTES, "{}", event.name);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn whatever_decodes_survives_a_round_trip(row in 0..EVENTS.len(), rest in prop::collection::vec(prop_oneof![0..4u8, any::<u8>()], 0..70)) {
        let bytes = [&[EVENTS[row].opcode], &rest[..]].concat();
        let mut ticks = 0;
        if let Some(event) = Event::take(&mut &bytes[..], &mut ticks, &AsStored) {
            let mut again = Vec::new();
            event.put(ticks, &mut again);
            let (mut input, mut ticks_again) = (&again[..], 0);
            let decoded = Event::take(&mut input, &mut ticks_again, &AsStored);
            prop_assert_eq!((format!("{decoded:?}"), ticks_again, input.len()), (format!("{:?}", Some(event)), ticks, 0));
        }
    }

    #[test]
    fn a_changed_header_is_refused(sequence: u64, start: u64, at in 0..48usize, flip in 1..=255u8) {
        let header = Header { sequence, start, ..Header::default() }.sealed(b"events");
        let mut bytes = header.to_bytes();
        prop_assert_eq!(Header::parse(&bytes), Some(header));
        bytes[at] ^= flip;
        prop_assert_eq!(Header::parse(&bytes), None);
    }

    #[test]
    fn damage_costs_one_definition(text: Vec<u8>, at: prop::sample::Index, flip in 1..=255u8) {
        let note = Note { severity: Severity::Info, text: (&text).into() };
        let written: [Definition; 3] = [Rank { job: 1, rank: 2, size: 3 }.into(), note.clone().into(), note.into()];
        let mut bytes = Vec::new();
        written.iter().for_each(|definition| definition.put(&mut bytes));
        prop_assert_eq!(&definition::parse(&bytes).definitions, &written);
        *at.get_mut(&mut bytes) ^= flip;
        let parsed = definition::parse(&bytes);
        prop_assert!(parsed.definitions.len() == 2 && parsed.damaged_bytes > 0);
    }

    #[test]
    fn a_module_is_the_same_without_allocating(id: u32, path: Vec<u8>, build_id: Vec<u8>) {
        let (mut usual, mut direct) = (Vec::new(), Vec::new());
        let module = definition::Module { id, path: (&path).into(), build_id: (&build_id).into() };
        Definition::from(module).put(&mut usual);
        definition::put_module(id, [&path, &build_id], &mut Vec::new(), &mut direct);
        prop_assert_eq!(usual, direct);
    }
}
