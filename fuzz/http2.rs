//! Targets for HTTP/2's two ends, and for the gRPC messages that they carry.

use std::time::Duration;

use tlscost_engine::client::Options;
use tlscost_engine::net::Duplex;
use tlscost_engine::protocols::http2::{Http2Client, Http2Server};
use tlscost_engine::protocols::streams::Streams;
use tlscost_engine::protocols::{self, Content};
use tlscost_model::settings::{Protocol, Settings};

/// The rest of a client's preface, which a port has begun to read.
const PREFACE_END: &[u8] = b"* HTTP/2.0\r\n\r\nSM\r\n\r\n";
const STREAMS: usize = 3;

/// The input is the peer's frames, both to the lab and to a client with streams in flight.
pub fn frames(input: &[u8]) {
    let mut server = Http2Server::new(&Content::default(), Duration::ZERO);
    server.feed(PREFACE_END).unwrap();
    talk(&mut server, input);

    for protocol in [Protocol::Http2, Protocol::Grpc] {
        let mut settings = Settings::default();
        // More than the first window, so that a call is still being sent.
        settings.workload.size = Some(30_000);
        let requests = protocols::named(protocol).requests(&settings, &Options::default());
        let (request, mut client) = (requests.unwrap().remove(0), Http2Client::default());
        for _ in 0..STREAMS {
            (&mut client as &mut dyn Streams).open(&*request);
        }
        talk(&mut client, input);
        let ended = Vec::from_iter(std::iter::from_fn(|| client.exchanges().next_ended()));
        assert_eq!(ended.len() + client.exchanges().count(), STREAMS);
        let bodies = ended.iter().map(|it| it.exchange.reply.body_bytes);
        assert!(bodies.sum::<u64>() <= input.len() as u64);
    }
}

fn talk(end: &mut impl Duplex, input: &[u8]) {
    let mut out = Vec::new();
    for bytes in input.chunks(16 + input.len() % 1000).chain([&[][..]]) {
        out.clear();
        if end.produce(&mut out, 128 * 1024).is_err() || end.feed(bytes).is_err() {
            return;
        }
    }
}
