//! Byte counts, against arithmetic, published figures and an independent count.

use super::summary::{Case, assert_near, number, run};
use crate::support::{CountingRelay, Serve};

const STUDY_B: &str = "--tls 1.0 --key-type rsa-1024 --protocol raw --direction up \
    --record-size 1024 --openssl-option Options=-EncryptThenMac,-EmptyFragments";

#[test]
fn study_b_sends_1061_bytes_for_each_record_of_1024() {
    let summary = run(format!("{STUDY_B} --cipher AES128-SHA --size 1KiB,11KiB")).succeeds();
    let [one, eleven] = summary.tls_cases()[..] else {
        panic!("expected two TLS cases")
    };
    assert_eq!(
        eleven.mean("sent_bytes") - one.mean("sent_bytes"),
        10.0 * 1061.0
    );
}

#[test]
fn study_b_receives_about_402_bytes_more_with_dhe() {
    let received = |flags: &str| {
        let summary = run(format!("{STUDY_B} --size 1KiB --cipher {flags}")).succeeds();
        summary.last().mean("handshake_received_bytes")
    };
    assert_near(
        received("DHE-RSA-AES128-SHA --dh-bits 1024") - received("AES128-SHA"),
        402.0,
        8.0,
    );
}

#[test]
fn a_raw_upload_is_its_payload_and_the_reply_is_the_count() {
    let summary = run("--tls 1.3 --protocol raw --direction up --size 12345").succeeds();
    assert_eq!(summary.cases[0].mean("sent_bytes"), 12_345.0);
    assert_eq!(
        summary.cases[0].mean("received_bytes"),
        "12345\n".len() as f64
    );
}

#[test]
fn each_tls_1_3_record_adds_22_bytes() {
    let flags = "--protocol raw --direction down,up --size 64KiB --record-size 256,1024,16384";
    let summary = run(format!("{flags} --connection kept-alive")).succeeds();
    assert_eq!(summary.tls_cases().len(), 6);
    for case in summary.tls_cases() {
        let metric = if case["settings"]["direction"] == "up" {
            "sent_bytes"
        } else {
            "received_bytes"
        };
        let records = 65_536.0 / number(&case["settings"]["record_size"]);
        assert_eq!(
            case.mean(metric),
            65_536.0 + 22.0 * records,
            "{}",
            case["settings"]
        );
    }
}

#[test]
fn a_raw_size_of_zero_is_a_handshake_and_nothing_else() {
    let summary = run("--tls 1.3 --protocol raw --size 0").succeeds();
    assert_eq!(summary.cases[0].mean("total_bytes"), 0.0);
    let case = summary.last();
    assert!(case["metrics"]["wait_s"].is_null());
    let close_notify = 24.0;
    assert_eq!(
        case.mean("sent_bytes") - case.mean("handshake_sent_bytes"),
        close_notify
    );
}

#[test]
fn the_client_the_server_and_a_relay_count_the_same_bytes() {
    let serve = Serve::start(&[]);
    let upload = format!("--data-binary {}", "x".repeat(40_000));
    for flags in ["", "--tls 1.2", "--tls 1.3 --record-size 512", &upload] {
        for (scheme, port) in [("http", serve.http_port), ("https", serve.https_port)] {
            if scheme == "http" && flags.starts_with("--tls") {
                continue;
            }
            let relay = CountingRelay::start(port);
            let url = format!(
                "{scheme}://127.0.0.1:{}/get_response?size=100000",
                relay.port
            );
            let summary = run(format!("{url} -n 1 {flags}"))
                .with("--cacert", &serve.ca)
                .succeeds();
            let counted = relay.connections();
            assert_eq!(client_view(summary.last()), counted[0], "{url}");
            for expected in counted {
                let event = serve.next_connection();
                let seen = ["received_bytes", "sent_bytes"].map(|name| number(&event[name]) as u64);
                assert_eq!(seen, <[u64; 2]>::from(expected), "{url}: {event}");
            }
        }
    }
}

#[test]
fn resumed_and_early_data_connections_are_counted_exactly() {
    for (version, connection) in [("1.2", "resumed"), ("1.3", "resumed"), ("1.3", "0rtt")] {
        let serve = Serve::start(&["--connection", connection]);
        let flags = format!("--tls {version} --connection {connection}");
        let relay = CountingRelay::start(serve.https_port);
        let url = format!("https://127.0.0.1:{}/get_response?size=100", relay.port);
        let summary = run(format!("{url} -k -n 1 {flags}")).succeeds();
        // The first connection fetched the ticket.
        assert_eq!(
            client_view(summary.last()),
            relay.connections()[1],
            "{flags}"
        );
    }
}

#[test]
fn handshake_bytes_are_the_whole_handshake_and_change_cipher_spec_records() {
    let serve = Serve::start(&[]);
    let relay = CountingRelay::start(serve.https_port);
    // Only before TLS 1.3 does a record show its true type.
    let summary = run(format!(
        "https://127.0.0.1:{}/get_response?size=5000 -k -n 1 --tls 1.2",
        relay.port
    ))
    .succeeds();
    let (sent, received) = &relay.transcripts()[0];
    assert_eq!(
        summary.last().mean("handshake_sent_bytes"),
        handshake_record_bytes(sent)
    );
    assert_eq!(
        summary.last().mean("handshake_received_bytes"),
        handshake_record_bytes(received)
    );
}

#[test]
fn a_kept_alive_sample_holds_one_request_alone() {
    let summary = run("--connection kept-alive --size 1000 -n 4").succeeds();
    for metric in ["sent_bytes", "received_bytes"] {
        let case = summary.last();
        assert_eq!(
            case.figure(metric, "min"),
            case.figure(metric, "max"),
            "{metric}"
        );
        assert_eq!(case["cost"][metric]["difference"], 22.0, "{metric}");
    }
}

fn client_view(case: &Case) -> (u64, u64) {
    (
        case.mean("sent_bytes") as u64,
        case.mean("received_bytes") as u64,
    )
}

fn handshake_record_bytes(mut stream: &[u8]) -> f64 {
    let mut total = 0;
    while let [kind, _, _, high, low, ..] = *stream {
        let length = 5 + usize::from(u16::from_be_bytes([high, low]));
        if matches!(kind, 20 | 22) {
            total += length;
        }
        stream = &stream[length..];
    }
    total as f64
}
