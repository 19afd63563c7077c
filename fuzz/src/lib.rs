//! The parsers of captures, built from their own sources, since the main package is a binary.

#[path = "../../src/capture"]
pub mod capture {
    pub mod activity;
    pub mod analyser;
    pub mod blind;
    pub mod connection;
    pub mod conversation;
    pub mod file;
    pub mod flow;
    pub mod framing;
    pub mod keys;
    pub mod link;
    pub mod moment;
    pub mod negotiation;
    pub mod others;
    pub mod packet;
    pub mod phases;
    pub mod reassembly;
    pub mod secrets;
    pub mod session;
    pub mod start;
    pub mod streams;
    pub mod timeline;
    pub mod traffic;
}

#[path = "../../src/model"]
pub mod model {
    pub mod metric;
    pub mod sample;
    pub mod text;
    pub mod trace;
}

#[path = "../../src/tls"]
pub mod tls {
    pub mod decrypt;
}

#[path = "../../src/wire/mod.rs"]
pub mod wire;

use capture::analyser::Analyser;
use capture::file::{Item, Reader};
use capture::keys::Keys;
use capture::streams::Streams;
use model::trace::Side;
use wire::hello::{self, ClientHello, Extensions, ServerHello};

/// A whole capture file, through every layer.
pub fn file(input: &[u8]) {
    let Ok(mut reader) = Reader::open(input) else {
        return;
    };
    let mut analyser = Analyser::default();
    while let Ok(Some(item)) = reader.read() {
        match item {
            Item::Frame(frame) => drop(analyser.add_frame(&frame)),
            Item::Keys(log) => drop(analyser.keys.add(&model::text::decode(log))),
            Item::Other => {}
        }
    }
    check_sums(analyser);
}

/// IP packets, each after a byte of its length.
pub fn packets(input: &[u8]) {
    let mut analyser = Analyser::default();
    for (at, packet) in (0..).zip(pieces(input)) {
        analyser.add_packet(at, packet);
    }
    check_sums(analyser);
}

/// The two sides' bytes by turns, with secrets for a ClientHello whose random is all zeros.
pub fn streams(input: &[u8]) {
    let (mut streams, mut keys) = (Streams::new(0, None), Keys::default());
    for label in [
        "CLIENT_RANDOM",
        "CLIENT_HANDSHAKE_TRAFFIC_SECRET",
        "SERVER_HANDSHAKE_TRAFFIC_SECRET",
    ] {
        keys.add(&format!("{label} {0} {0}", "00".repeat(32)));
    }
    for (side, bytes) in [Side::Client, Side::Server]
        .into_iter()
        .cycle()
        .zip(pieces(input))
    {
        streams.add(side, 0, bytes, &keys);
    }
    streams.finish();
}

/// Records, and the handshake messages in them.
pub fn messages(mut input: &[u8]) {
    let mut joiner = wire::messages::Joiner::default();
    while let Ok(Some(record)) = wire::records::split(&mut input) {
        joiner.push(record.body);
        while let Ok(Some(message)) = joiner.pop() {
            ClientHello::parse(&message);
            ServerHello::parse(&message);
            Extensions::parse(&message).map(|extensions| extensions.protocol());
            hello::key_exchange_curve(&message, true);
            hello::key_exchange_prime(&message, false);
        }
    }
}

pub fn key_log(input: &[u8]) {
    Keys::default().add(&model::text::decode(input));
}

fn pieces(mut input: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = *input.split_off_first()?;
        input.split_off(..usize::from(length))
    })
}

fn check_sums(mut analyser: Analyser) {
    for connection in analyser.finish().map(|finished| finished.connection) {
        let packets: u64 = connection
            .phases
            .named()
            .map(|(_, phase)| phase.packets.total())
            .sum();
        assert_eq!(packets, connection.packets.total());
    }
}
