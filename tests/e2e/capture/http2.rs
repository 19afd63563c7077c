//! HTTP/2's requests, and its bodies against the rest.

use serde_json::json;

use super::packets::{CLIENT, Flight, SERVER, Tcp, pcap};
use super::{by_sender, only_connection, read_recorded, recorded, summary};
use crate::support::{list, median};

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

fn frame(kind: u8, stream: u32, length: usize) -> Vec<u8> {
    let header = [
        &(length as u32).to_be_bytes()[1..],
        &[kind, 0],
        &stream.to_be_bytes(),
    ]
    .concat();
    [header, vec![0; length]].concat()
}

/// curl fetched 5,000 B and 100 B with TLS. nghttp posted 700 B to each in clear, and both of those
/// peers padded their frames. The sizes of the headers are tshark's.
#[test]
fn real_requests_are_counted_with_a_key_log_and_in_clear() {
    let (file, keys) = (
        read_recorded("http2-nghttpd.pcap"),
        recorded("http2-nghttpd.keylog"),
    );
    let found = summary(&file, &["--keylog", &keys]);
    let expected = [(42, 0), (56, 1400)];
    assert_eq!(list(&found["connections"]).len(), expected.len());
    for (connection, (headers, posted)) in list(&found["connections"]).iter().zip(expected) {
        let payload = |side: &str| connection["payload_bytes"][side].as_u64().unwrap() as usize;
        let http = json!({
            "version": 2,
            "requests": 2,
            "header_bytes": by_sender(headers, 94),
            "body_bytes": by_sender(posted, 5100),
            "overhead_bytes": by_sender(payload("client") - posted, payload("server") - 5100),
        });
        assert_eq!(connection["http"], http);
    }
    assert_eq!(found["connections"][0]["negotiated"]["alpn"], "h2");
    assert!(summary(&file, &[])["connections"][0]["http"].is_null());
}

#[test]
fn trailers_are_no_request_and_early_settings_are_no_reply() {
    let request = |stream| {
        [
            frame(1, stream, 20),
            frame(0, stream, 5),
            frame(1, stream, 7),
        ]
        .concat()
    };
    let flights: [Flight; 5] = [
        (SERVER, frame(4, 0, 6)),
        (
            CLIENT,
            [PREFACE, &frame(4, 0, 0), &request(1), &request(3)].concat(),
        ),
        (SERVER, frame(8, 0, 4)),
        (SERVER, [frame(1, 3, 9), frame(0, 3, 2500)].concat()),
        (SERVER, frame(1, 1, 9)),
    ];
    let mut packets = Tcp::default().whole(&flights);
    let found = summary(&pcap(&packets), &[]);
    let http = &found["connections"][0]["http"];
    assert_eq!(http["requests"], 2);
    assert_eq!(http["header_bytes"], by_sender(54, 18));
    assert_eq!(http["body_bytes"], by_sender(10, 2500));
    // A round trip to the WINDOW_UPDATE, and 1 ms more to the reply.
    assert!((median(&found["cases"][0], "wait_s") - 0.051).abs() < 1e-6);

    // The packet with the first reply's headers.
    packets.remove(6);
    assert!(only_connection(&pcap(&packets), &[])["http"].is_null());
}

#[test]
fn the_request_that_asks_for_http2_is_its_first() {
    let asking = b"GET / HTTP/1.1\r\nUpgrade: h2c\r\n\r\n";
    let consent = b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: h2c\r\n\r\n";
    let flights: [Flight; 3] = [
        (CLIENT, asking.to_vec()),
        (
            SERVER,
            [
                &consent[..],
                &frame(4, 0, 0),
                &frame(1, 1, 9),
                &frame(0, 1, 30),
            ]
            .concat(),
        ),
        (
            CLIENT,
            [PREFACE, &frame(4, 0, 0), &frame(1, 3, 20)].concat(),
        ),
    ];
    let connection = only_connection(&pcap(&Tcp::default().whole(&flights)), &[]);
    assert_eq!(connection["http"]["requests"], 2);
    assert_eq!(connection["http"]["body_bytes"], by_sender(0, 30));
}
