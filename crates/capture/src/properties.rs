//! What must hold of every parser here, on any input.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tlscost_model::trace::Side;
use tlscost_tls::wire::hello::{self, ClientHello, Extensions, ServerHello};
use tlscost_tls::wire::messages::Joiner;
use tlscost_tls::wire::records;

use crate::file::{Item, Reader};
use crate::moment::Moment;
use crate::results::spool::Spool;
use crate::tcp::reassembly::{Chunk, Direction};
use crate::{Analyser, Keys, Streams};

/// Mostly the small numbers and markers that lead past a parser's first checks.
fn noise(most: usize) -> impl Strategy<Value = Vec<u8>> {
    vec(
        prop_oneof![3 => 0..5u8, 1 => 20..24u8, 1 => any::<u8>()],
        0..most,
    )
}

fn record(kind: u8, body: &[u8]) -> Vec<u8> {
    [&[kind, 3, 3], &(body.len() as u16).to_be_bytes()[..], body].concat()
}

fn message(kind: u8, body: &[u8]) -> Vec<u8> {
    [&[kind], &(body.len() as u32).to_be_bytes()[1..], body].concat()
}

fn payload() -> impl Strategy<Value = Vec<u8>> {
    let answer = |extensions: &[u8]| {
        record(
            22,
            &message(
                2,
                &[&[3, 3][..], &[0; 33], &[0x13, 1, 0], extensions].concat(),
            ),
        )
    };
    prop_oneof![
        Just(Vec::new()),
        noise(40),
        (20..24u8, noise(60)).prop_map(|(kind, body)| record(kind, &body)),
        (0..21u8, noise(60)).prop_map(|(kind, body)| record(22, &message(kind, &body))),
        Just(record(22, &message(1, &[0; 38]))),
        Just(answer(&[])),
        Just(answer(&[0, 6, 0, 43, 0, 2, 3, 4])),
        Just(record(23, &[0; 53])),
    ]
}

fn segment(
    is_client: bool,
    flags: u8,
    sequence: u32,
    acknowledged: u32,
    payload: &[u8],
) -> Vec<u8> {
    let (from, to) = if is_client { (2, 1) } else { (1, 2) };
    let ip = [
        0x45, 0, 0, 0, 0, 0, 0, 0, 64, 6, 0, 0, 10, 0, 0, from, 10, 0, 0, to, 0, from, 0, to,
    ];
    [
        &ip[..],
        &sequence.to_be_bytes(),
        &acknowledged.to_be_bytes(),
        &[0x50, flags, 0, 0, 0, 0, 0, 0],
        payload,
    ]
    .concat()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn phases_add_up_and_the_spool_keeps_them_whatever_the_packets(
        packets in vec((any::<bool>(), prop_oneof![8 => Just(16u8), 1 => 0..32u8], prop_oneof![8 => Just(0), 1 => -50..50i32], -5..50i64, payload()), 1..30),
        has_opening: bool,
    ) {
        let (mut analyser, mut next, mut at) = (Analyser::default(), [u32::MAX - 40, 0], 1000);
        let opening = [(true, 2, 0, 1, Vec::new()), (false, 18, 0, 1, Vec::new())];
        for (is_client, flags, slip, pause, payload) in opening.iter().filter(|_| has_opening).chain(&packets) {
            let own = usize::from(*is_client);
            at += pause;
            analyser.add_packet(at * 1_000_000, &segment(*is_client, *flags, next[own].wrapping_add_signed(*slip), next[1 - own], payload));
            next[own] = next[own].wrapping_add(payload.len() as u32 + u32::from(flags & 3 != 0));
        }
        for finished in analyser.finish() {
            let mut spool = Spool::default();
            spool.push(&finished).unwrap();
            let again = spool.iter().next().unwrap().unwrap();
            prop_assert_eq!((&again.connection, &again.metrics, &again.capture_point), (&finished.connection, &finished.metrics, &finished.capture_point));
            let connection = finished.connection;
            let phases = || connection.phases.named().map(|(_, phase)| phase);
            prop_assert_eq!(phases().map(|phase| phase.frame_bytes.client).sum::<u64>(), connection.frame_bytes.client);
            prop_assert_eq!(phases().map(|phase| phase.packets.server).sum::<u64>(), connection.packets.server);
            prop_assert!((phases().map(|phase| phase.duration_s).sum::<f64>() - connection.duration_s).abs() < 1e-9);
        }
    }

    #[test]
    fn a_stream_reads_the_same_however_it_is_cut(flights in vec((any::<bool>(), 20..24u8, noise(60)), 0..12), size in 1..9usize) {
        let read = |size: usize| {
            let mut streams = Streams::new(0, None);
            let hello = (Side::Client, record(22, &message(1, &[0; 38])));
            let later = flights.iter().map(|(is_client, kind, body)| (if *is_client { Side::Client } else { Side::Server }, record(*kind, &[body, &[0][..]].concat())));
            for (side, bytes) in [hello].into_iter().chain(later) {
                bytes.chunks(size).for_each(|part| streams.add(side, 0, part, &Keys::default()));
            }
            streams.finish().trace
        };
        prop_assert_eq!(read(size), read(1000));
    }

    #[test]
    fn each_byte_counts_once(spans in vec((0..200i64, 1..30i64), 0..40)) {
        let (mut direction, mut seen) = (Direction::default(), std::collections::BTreeSet::new());
        for (start, length) in spans {
            direction.count(start..start + length);
            seen.extend(start..start + length);
        }
        prop_assert_eq!(direction.unique_bytes, seen.len() as u64);
        prop_assert_eq!(direction.missing_bytes() + seen.len() as u64, seen.last().map_or(0, |last| *last as u64 + 1));
    }

    #[test]
    fn overlapping_segments_deliver_each_byte_once(steps in vec((0..10usize, 1..20usize), 0..20)) {
        let stream: Vec<u8> = (0..400).map(|at| at as u8).collect();
        let (mut direction, mut delivered) = (Direction::default(), Vec::new());
        for (back, length) in steps {
            let start = delivered.len().saturating_sub(back);
            let chunk = Chunk { bytes: &stream[start..start + length], missing: 0 };
            delivered.extend(direction.deliver(start as i64, chunk, Moment::default()).map_or(&[][..], |(chunk, _)| chunk.bytes));
        }
        prop_assert!(stream.starts_with(&delivered));
    }

    #[test]
    fn no_file_or_frame_panics(blocks in vec((0..11u32, noise(100)), 0..8), link in prop::sample::select(vec![0u32, 1, 9, 101, 105, 113, 117, 119, 127, 192, 239, 258, 276]), first in prop::sample::select(vec![0x45u8, 0x60, 0x81])) {
        let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>();
        let mut pcap = words(&[0xa1b2_c3d4, 0, 0, 0, 0, link]);
        let mut pcapng = words(&[0x0a0d_0d0a, 16, 0x1a2b_3c4d, 16, 1, 20, link, 0, 20]);
        for (kind, body) in &blocks {
            let length = body.len() as u32;
            pcap.extend([&words(&[0, 0, length + 1, length + kind])[..], &[first], body].concat());
            pcapng.extend([words(&[*kind, length + 12]), body.clone(), words(&[length + 12])].concat());
        }
        for file in [pcap, pcapng] {
            let (mut reader, mut analyser) = (Reader::open(&file[..]).unwrap(), Analyser::default());
            while let Ok(Some(item)) = reader.read() {
                if let Item::Frame(frame) = item {
                    let _ = analyser.add_frame(&frame);
                }
            }
            prop_assert!(analyser.finish().count() <= blocks.len());
        }
    }

    #[test]
    fn messages_survive_any_framing(bodies in vec(noise(80), 0..6), size in 1..50usize) {
        let messages: Vec<Vec<u8>> = bodies.iter().map(|body| message(11, body)).collect();
        let stream: Vec<u8> = messages.concat().chunks(size).flat_map(|part| record(22, part)).collect();
        let (mut rest, mut joiner, mut joined) = (&stream[..], Joiner::default(), Vec::new());
        while let Some(record) = records::split(&mut rest).unwrap() {
            joiner.push(record.body);
            joined.extend(std::iter::from_fn(|| joiner.pop().unwrap()));
        }
        prop_assert_eq!(joined, messages);
    }

    #[test]
    fn no_hello_or_key_log_panics(body in noise(120), line in "(CLIENT_RANDOM )?[0-9a-fg]{60,66} \\PC{0,8}") {
        let _ = (ClientHello::parse(&message(1, &body)), ServerHello::parse(&message(2, &body)));
        let _ = Extensions::parse(&message(8, &body)).map(|extensions| extensions.protocol());
        let _ = hello::key_exchange_curve(&message(12, &body), true);
        prop_assert!(Keys::default().add(&line) <= 1);
    }
}
