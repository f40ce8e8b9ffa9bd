//! Seeded properties of the format: what is written is read back, and damage costs only the frame that it hits.

use std::io::Cursor;

use perfmpi_format::detail::{Detail, DetailWriter, Event, Origin, Part, Role, TIME_UNIT_NS, What};
use perfmpi_format::frame::{FrameWriter, HEADER_LEN, Header, Kind};
use perfmpi_format::reader::{Item, Reader};
use perfmpi_format::readings::Usage;
use perfmpi_format::records::{FunctionCount, Interval, RankRun, Record, Span, class_floor, log_class};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(86), failure_persistence: None, ..ProptestConfig::default() }
}

fn number() -> impl Strategy<Value = u64> {
    prop_oneof![0..4u64, any::<u64>(), Just(u64::MAX), (0..64u32).prop_map(|bits| 1 << bits)]
}

fn time() -> impl Strategy<Value = u64> {
    prop_oneof![0..1000u64, 0..u64::MAX / 2 / TIME_UNIT_NS].prop_map(|units| units * TIME_UNIT_NS)
}

fn part() -> impl Strategy<Value = Part> {
    let origin = option::of((0..2u32, 0..6u64, time()));
    (0..Role::ALL.len(), number(), number(), number(), number(), number(), number(), origin).prop_map(
        |(role, communicator, peer, tag, bytes, bytes_received, number, origin)| Part {
            role: Role::ALL[role],
            communicator: communicator as u32,
            peer: peer as u32,
            tag: tag as i32,
            bytes,
            bytes_received,
            number,
            origin: origin.map(|(thread, index, start_ns)| Origin { thread, index, start_ns }),
        },
    )
}

fn what() -> impl Strategy<Value = (What, Vec<Part>)> {
    prop_oneof![
        3 => (any::<u16>(), any::<u32>(), any::<bool>(), vec(part(), 0..4))
            .prop_map(|(function, site, failed, parts)| (What::Call { function, site, failed }, parts)),
        1 => (any::<u16>(), number(), time())
            .prop_map(|(function, count, busy_ns)| (What::EmptyPolls { function, site: 1, count, busy_ns }, vec![])),
        1 => any::<(u32, u32)>().prop_map(|(name, depth)| (What::Region { name, depth }, vec![])),
        1 => any::<(u32, f64)>().prop_map(|(name, value)| (What::Value { name, value }, vec![])),
    ]
}

/// Mostly consecutive events of one thread, whose parts often point back at one of them, as real ones do.
fn events() -> impl Strategy<Value = Vec<(Event, Vec<Part>)>> {
    vec((what(), time(), time(), 0..8u64), 1..40).prop_map(|drafts| {
        let mut events: Vec<(Event, Vec<Part>)> = Vec::new();
        let mut thread = 0;
        let mut index = 0;
        for ((what, mut parts), start_ns, length_ns, turn) in drafts {
            thread ^= u32::from(turn == 0);
            index += if turn == 1 { 100 } else { 1 };
            if let (Some(part), Some((earlier, _))) = (parts.first_mut(), events.iter().rev().nth(turn as usize)) {
                part.origin = Some(Origin { thread: earlier.thread, index: earlier.index, start_ns: earlier.start_ns });
            }
            events.push((Event { thread, index, start_ns, end_ns: start_ns + length_ns, what }, parts));
        }
        events
    })
}

/// A few calls over and over, with other times, numbers and origins, and now and then another size.
fn repeated_events() -> impl Strategy<Value = Vec<(Event, Vec<Part>)>> {
    (events(), vec((0..4usize, number(), time(), 0..20u64), 1..300)).prop_map(|(models, turns)| {
        let mut events: Vec<(Event, Vec<Part>)> = Vec::new();
        for (index, (model, number, start_ns, random)) in (0..).zip(turns) {
            let (event, mut parts) = models[model % models.len()].clone();
            for part in &mut parts {
                let earlier = events.iter().rev().nth(model).map(|(event, _)| event).filter(|_| random > 2);
                let nearby = earlier.map(|&Event { thread, index, start_ns, .. }| Origin { thread, index, start_ns });
                part.number = number;
                part.origin = part.origin.map(|far| nearby.unwrap_or(far));
                part.bytes ^= u64::from(random == 0);
            }
            events.push((Event { index, start_ns, end_ns: start_ns + random * TIME_UNIT_NS, ..event }, parts));
        }
        events
    })
}

fn record() -> impl Strategy<Value = Record> {
    let span = || (number(), number()).prop_map(|(end_ns, length_ns)| Span { end_ns, length_ns });
    let reading = || option::of(number());
    prop_oneof![
        (any::<u32>(), ".{0,20}").prop_map(|(id, text)| Record::Name { id, text }),
        (span(), reading(), reading(), reading()).prop_map(|(span, cpu_user_us, threads, processes)| Record::Usage {
            span,
            own: Box::new(Usage { cpu_user_us, threads, processes, ..Usage::default() }),
            children: None,
        }),
        (span(), vec((any::<u16>(), number(), number()), 0..5)).prop_map(|(span, counts)| {
            let count =
                |(function, calls, bytes_sent)| FunctionCount { function, calls, bytes_sent, ..Default::default() };
            let functions = counts.into_iter().map(count).collect();
            Record::Interval(Box::new(Interval { span, functions, ..Interval::default() }))
        }),
    ]
}

#[derive(Clone, Debug, PartialEq)]
enum Content {
    Records(Vec<Record>),
    Detail(Vec<(Event, Vec<Part>)>),
}

fn contents() -> impl Strategy<Value = Vec<Content>> {
    vec(
        prop_oneof![
            vec(record(), 0..5).prop_map(Content::Records),
            prop_oneof![events(), repeated_events()].prop_map(Content::Detail)
        ],
        1..5,
    )
}

/// The file, and where each frame ends.
fn write(contents: &[Content]) -> (Vec<u8>, Vec<usize>) {
    let mut frames = FrameWriter::new().unwrap();
    let mut detail = DetailWriter::default();
    let mut file = Vec::new();
    let mut ends = Vec::new();
    for content in contents {
        match content {
            Content::Records(records) => frames.records(Kind::Counters, (1, 2), records, &mut file).unwrap(),
            Content::Detail(events) => {
                for (event, parts) in events {
                    detail.push(event, parts);
                }
                detail.seal(&mut frames, &mut file).unwrap();
            }
        }
        ends.push(file.len());
    }
    (file, ends)
}

/// What could be read, and how many faults were reported.
fn read(file: &[u8]) -> (Vec<Content>, usize) {
    let mut reader = Reader::new(Cursor::new(file), file.len() as u64).unwrap();
    let mut contents = Vec::new();
    let mut faults = 0;
    while let Some(item) = reader.next_item().unwrap() {
        let content = match item {
            Item::Frame(frame) if frame.header.kind() == Some(Kind::Detail) => {
                let owned = |detail: Detail| detail.iter().map(|(event, parts)| (*event, parts.to_vec())).collect();
                reader.detail(&frame).unwrap().ok().map(owned).map(Content::Detail)
            }
            Item::Frame(frame) => reader.records(&frame).unwrap().ok().map(Content::Records),
            _ => None,
        };
        faults += usize::from(content.is_none());
        contents.extend(content);
    }
    (contents, faults)
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn what_is_written_is_read_back(contents in contents()) {
        prop_assert_eq!(read(&write(&contents).0), (contents, 0));
    }

    #[test]
    fn a_cut_keeps_every_whole_frame(contents in contents(), cut in any::<prop::sample::Index>()) {
        let (file, ends) = write(&contents);
        let cut = cut.index(file.len());
        let whole = ends.iter().filter(|&&end| end <= cut).count();
        let inside_a_frame = cut != 0 && !ends.contains(&cut);
        prop_assert_eq!(read(&file[..cut]), (contents[..whole].to_vec(), usize::from(inside_a_frame)));
    }

    #[test]
    fn a_changed_byte_loses_one_frame(mut contents in contents(), at in any::<prop::sample::Index>(), flip in 1..=255u8) {
        let (mut file, ends) = write(&contents);
        let at = at.index(file.len());
        file[at] ^= flip;
        contents.remove(ends.iter().position(|&end| at < end).unwrap());
        prop_assert_eq!(read(&file), (contents, 1));
    }

    #[test]
    fn bytes_between_frames_are_stepped_over(contents in contents(), junk in vec(any::<u8>(), 1..9000)) {
        let (file, ends) = write(&contents);
        let file = [&junk, &file[..ends[0]], &junk, &file[ends[0]..]].concat();
        prop_assert_eq!(read(&file), (contents, 2));
    }

    #[test]
    fn a_changed_payload_decodes_to_sound_events_or_an_error(
        events in prop_oneof![events(), repeated_events()],
        changes in vec(any::<(prop::sample::Index, u8)>(), 1..4),
    ) {
        let (file, _) = write(&[Content::Detail(events)]);
        let mut payload = zstd::decode_all(&file[HEADER_LEN..]).unwrap();
        for (at, byte) in changes {
            *at.get_mut(&mut payload) = byte;
        }
        if let Ok(detail) = Detail::decode(&payload) {
            prop_assert!(detail.iter().len() <= payload.len());
            prop_assert!(detail.iter().all(|(event, _)| event.start_ns <= event.end_ns));
        }
    }

    #[test]
    fn ranks_survive_packing(ranks in vec(-1..12i32, 0..30)) {
        prop_assert_eq!(RankRun::unpack(&RankRun::pack(&ranks)).collect::<Vec<_>>(), ranks);
    }

    #[test]
    fn a_value_lies_in_its_class(value in 1..1u64 << 62) {
        let floor = class_floor(log_class(value));
        prop_assert!(floor <= value && value < 2 * floor);
    }
}

#[test]
fn every_byte_of_a_header_is_protected() {
    let contents = [Content::Records(vec![Record::Affinity("0".into())]), Content::Records(vec![])];
    for at in 0..HEADER_LEN {
        let (mut file, _) = write(&contents);
        file[at] ^= 0x10;
        assert_eq!(read(&file), (contents[1..].to_vec(), 1), "byte {at}");
    }
}

fn calls(count: u64, parts: usize, bytes: impl Fn(u64) -> u64) -> Vec<(Event, Vec<Part>)> {
    let what = What::Call { function: 1, site: 1, failed: false };
    let part = |index| Part { bytes: bytes(index), number: index + 1, ..Part::new(Role::Sent, 1) };
    (0..count)
        .map(|index| (Event { thread: 0, index, start_ns: 0, end_ns: 0, what }, vec![part(index); parts]))
        .collect()
}

#[test]
fn a_repeated_call_takes_six_bytes_before_compression() {
    let (file, _) = write(&[Content::Detail(calls(10_000, 1, |index| index % 7))]);
    assert!((60_000..60_200).contains(&Header::parse(&file).unwrap().raw_len));
}

#[test]
fn calls_with_too_many_shapes_or_parts_to_remember_come_back_too() {
    let mixed = calls(60, 64, |index| index % 2).into_iter().zip(calls(60, 65, |_| 0)).flat_map(|(a, b)| [a, b]);
    let contents = [Content::Detail(calls(9000, 2, |index| index % 3000)), Content::Detail(mixed.collect())];
    assert_eq!(read(&write(&contents).0), (contents.to_vec(), 0));
}

fn first_item_after(change: impl FnOnce(&mut Header)) -> Option<Item> {
    let (file, _) = write(&[Content::Records(vec![])]);
    let mut header = Header::parse(&file).unwrap();
    change(&mut header);
    let file = [&header.to_bytes(), &file[HEADER_LEN..]].concat();
    Reader::new(Cursor::new(&file), file.len() as u64).unwrap().next_item().unwrap()
}

#[test]
fn a_newer_version_is_named() {
    assert_eq!(first_item_after(|header| header.version = 200), Some(Item::Newer { version: 200 }));
}

#[test]
fn a_frame_past_the_size_limit_is_damage() {
    assert!(matches!(first_item_after(|header| header.raw_len = u32::MAX), Some(Item::Damaged { offset: 0, .. })));
}
