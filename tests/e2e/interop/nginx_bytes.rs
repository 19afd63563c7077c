//! Our byte counts against those of nginx's log and of a relay.

use super::harness::{
    SAMPLES, assert_body_bytes, assert_metric, measure, measure_counted, message_bytes,
};
use crate::peers::Config;
use crate::peers::nginx::Nginx;
use crate::peers::site::PAGE_BYTES;
use crate::support::CountingRelay;

use super::nginx::counted;

/// A TLS 1.3 record's header, content type and AES-GCM tag (RFC 8446, section 5.2).
const RECORD_OVERHEAD: u64 = 5 + 1 + 16;
const CLOSE_NOTIFY_BYTES: u64 = RECORD_OVERHEAD + 2;

#[test]
#[ignore = "needs nginx"]
fn plaintext_bytes_equal_those_of_the_relay_and_the_log() {
    let nginx = Nginx::start(&Config::default());
    let case = measure_counted(&nginx.site, "http", nginx.http_port, "/page", "");
    let log = nginx.requests(SAMPLES);
    assert_metric(
        &case,
        "sent_bytes",
        log.iter().map(|request| request.request_bytes),
    );
    assert_metric(
        &case,
        "received_bytes",
        log.iter().map(|request| request.response_bytes),
    );
    assert!(case["negotiated"].is_null());
}

#[test]
#[ignore = "needs nginx"]
fn a_kept_alive_sample_is_one_record_each_way_on_one_connection() {
    let nginx = Nginx::start(&Config::default());
    let case = measure(
        &nginx.site,
        &nginx.https("/empty"),
        "--tls 1.3 --connection kept-alive",
    );
    let log = nginx.requests(1 + SAMPLES);
    assert!(
        log.iter()
            .all(|request| request.connection == log[0].connection)
    );
    let samples = || log[1..].iter();
    assert_metric(
        &case,
        "sent_bytes",
        samples().map(|r| r.request_bytes + RECORD_OVERHEAD),
    );
    assert_metric(
        &case,
        "received_bytes",
        samples().map(|r| r.response_bytes + RECORD_OVERHEAD),
    );
    assert!(case["metrics"]["handshake_s"].is_null());
}

#[test]
#[ignore = "needs nginx"]
fn tls12_handshake_bytes_are_the_handshake_records_on_the_wire() {
    let nginx = Nginx::start(&Config::default());
    let relay = CountingRelay::start(nginx.https_port);
    let url = format!("https://127.0.0.1:{}/page", relay.port);
    let case = measure(&nginx.site, &url, "--tls 1.2");
    let transcripts = relay.transcripts();
    let samples = || transcripts[..SAMPLES].iter();
    assert_metric(
        &case,
        "handshake_sent_bytes",
        samples().map(|t| handshake_records(&t.0)),
    );
    assert_metric(
        &case,
        "handshake_received_bytes",
        samples().map(|t| handshake_records(&t.1)),
    );

    // The message's header, the length of the list, and the length of its one entry.
    let certificate_message = 4 + 3 + 3 + nginx.site.certificate_bytes as u64;
    assert_eq!(
        message_bytes(&case, "server", "Certificate"),
        Some(certificate_message)
    );
    assert_eq!(
        case["certificates"][0]["bytes"],
        nginx.site.certificate_bytes
    );
}

/// The bytes of the ChangeCipherSpec (20) and handshake (22) records in a stream.
fn handshake_records(mut stream: &[u8]) -> u64 {
    let mut total = 0;
    while let [kind, _, _, high, low, ..] = *stream {
        let length = 5 + usize::from(u16::from_be_bytes([high, low]));
        if matches!(kind, 20 | 22) {
            total += length as u64;
        }
        stream = &stream[length..];
    }
    total
}

#[test]
#[ignore = "needs nginx"]
fn tls13_handshake_bytes_are_all_but_the_exchange_and_the_closing() {
    for (connection, priming) in [("full", 0), ("resumed", 1), ("0rtt", 1)] {
        let nginx = Nginx::start(&Config {
            early_data: true,
            ..Config::default()
        });
        let relay = CountingRelay::start(nginx.https_port);
        let url = format!("https://127.0.0.1:{}/empty", relay.port);
        let case = measure(
            &nginx.site,
            &url,
            &format!("--tls 1.3 --connection {connection}"),
        );
        let log = nginx.requests(priming + SAMPLES);
        let connections = relay.connections();
        // nginx does not answer the client's close_notify with its own.
        let framing = RECORD_OVERHEAD + CLOSE_NOTIFY_BYTES;
        let samples = || connections.iter().zip(&log).skip(priming);
        let sent = samples().map(|(wire, http)| wire.0 - http.request_bytes - framing);
        let received = samples().map(|(wire, http)| wire.1 - http.response_bytes - RECORD_OVERHEAD);
        assert_metric(&case, "handshake_sent_bytes", sent);
        assert_metric(&case, "handshake_received_bytes", received);
    }
}

#[test]
#[ignore = "needs nginx"]
fn an_upload_arrives_whole() {
    let nginx = Nginx::start(&Config::default());
    let body: Vec<u8> = (0..1_000_003_u32)
        .map(|index| (index % 251) as u8)
        .collect();
    let flags = format!(
        "-X PUT --data-binary @{}",
        nginx.site.write("payload", &body)
    );
    for (scheme, port) in [("http", nginx.http_port), ("https", nginx.https_port)] {
        let case = measure_counted(
            &nginx.site,
            scheme,
            port,
            &format!("/upload/{scheme}"),
            &flags,
        );
        assert_metric(&case, "request_body_bytes", [body.len() as u64; SAMPLES]);
        let stored = std::fs::read(nginx.site.path(&format!("www/upload/{scheme}"))).unwrap();
        assert!(stored == body, "nginx stored other bytes over {scheme}");
    }
}

#[test]
#[ignore = "needs nginx"]
fn every_framing_of_a_body_is_counted_exactly() {
    let nginx = Nginx::start(&Config::default());
    for path in ["/page", "/chunked", "/until-close"] {
        for (scheme, port) in [("http", nginx.http_port), ("https", nginx.https_port)] {
            assert_body_bytes(
                &measure_counted(&nginx.site, scheme, port, path, ""),
                PAGE_BYTES,
            );
        }
    }
    assert_eq!(counted(&nginx, "/page", "-X HEAD")["status"], 200);
    assert_eq!(
        counted(&nginx, "/page", "-H If-None-Match:*")["status"],
        304
    );
}
