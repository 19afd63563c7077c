//! Our client against nginx, with nginx's log and a counting relay as witnesses.

use serde_json::Value;

use crate::harness::{
    SAMPLES, assert_body_bytes, assert_metric, client_certificate_flags, fail_to_measure, measure,
    measure_counted, message_bytes,
};
use crate::peers::Config;
use crate::peers::nginx::Nginx;
use crate::peers::site::{Key, PAGE_BYTES};
use crate::support::CountingRelay;

/// A TLS 1.3 record's header, content type and AES-GCM tag (RFC 8446, section 5.2).
const RECORD_OVERHEAD: u64 = 5 + 1 + 16;
const CLOSE_NOTIFY_BYTES: u64 = RECORD_OVERHEAD + 2;

#[track_caller]
fn counted(nginx: &Nginx, path: &str, flags: &str) -> Value {
    measure_counted(&nginx.site, "https", nginx.https_port, path, flags)
}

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
fn the_log_agrees_on_version_and_suite() {
    let versions = &["1.0", "1.1", "1.2", "1.3"];
    let nginx = Nginx::start(&Config {
        versions,
        key: Key::Rsa(2048),
        ..Config::default()
    });
    // DHE is tested against GnuTLS, since some system builds of OpenSSL leave it out.
    let cases = [
        ("1.0", "TLS_RSA_WITH_AES_128_CBC_SHA", "TLSv1", "AES128-SHA"),
        (
            "1.1",
            "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA",
            "TLSv1.1",
            "ECDHE-RSA-AES256-SHA",
        ),
        (
            "1.2",
            "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
            "TLSv1.2",
            "ECDHE-RSA-AES128-GCM-SHA256",
        ),
        ("1.2", "TLS_RSA_WITH_AES_128_CCM", "TLSv1.2", "AES128-CCM"),
        (
            "1.3",
            "TLS_AES_256_GCM_SHA384",
            "TLSv1.3",
            "TLS_AES_256_GCM_SHA384",
        ),
        (
            "1.3",
            "TLS_CHACHA20_POLY1305_SHA256",
            "TLSv1.3",
            "TLS_CHACHA20_POLY1305_SHA256",
        ),
    ];
    for (index, (version, suite, logged_version, logged_suite)) in cases.into_iter().enumerate() {
        let case = counted(
            &nginx,
            "/page",
            &format!("--tls {version} --cipher {suite}"),
        );
        assert_eq!(case["negotiated"]["version"], version);
        assert_eq!(case["negotiated"]["cipher"], suite);
        for request in &nginx.requests((index + 1) * SAMPLES)[index * SAMPLES..] {
            assert_eq!(request.version, logged_version);
            assert_eq!(request.suite, logged_suite);
            assert!(!request.resumed());
        }
    }
}

#[test]
#[ignore = "needs nginx"]
fn the_log_agrees_on_how_many_handshakes_resumed() {
    for flags in [
        "--tls 1.3",
        "--tls 1.2 --resume-by ticket",
        "--tls 1.2 --resume-by id",
    ] {
        // Only the way that was asked for can work.
        let by_id = flags.ends_with("id");
        let config = Config {
            tickets: !by_id,
            session_cache: by_id,
            ..Config::default()
        };
        let nginx = Nginx::start(&config);
        let case = counted(&nginx, "/page", &format!("--connection resumed {flags}"));
        assert_eq!(case["negotiated"]["resumed"], true, "{flags}");
        let log = nginx.requests(1 + SAMPLES);
        assert!(!log[0].resumed(), "{flags}");
        assert!(log[1..].iter().all(|request| request.resumed()), "{flags}");
    }
}

#[test]
#[ignore = "needs nginx"]
fn refused_resumption_gives_no_figures() {
    let nginx = Nginx::start(&Config {
        tickets: false,
        session_cache: false,
        ..Config::default()
    });
    for version in ["1.2", "1.3"] {
        let flags = format!("--tls {version} --connection resumed");
        fail_to_measure(&nginx.site, &nginx.https("/page"), &flags);
    }
}

#[test]
#[ignore = "needs nginx"]
fn early_data_arrives_before_the_handshake_ends() {
    let nginx = Nginx::start(&Config {
        early_data: true,
        ..Config::default()
    });
    let case = counted(&nginx, "/empty", "--tls 1.3 --connection 0rtt");
    assert_eq!(case["negotiated"]["early_data"], true);
    for request in &nginx.requests(1 + SAMPLES)[1..] {
        assert!(
            request.resumed() && request.early_data == "1",
            "{request:?}"
        );
    }
}

#[test]
#[ignore = "needs nginx"]
fn refused_early_data_gives_no_figures() {
    let nginx = Nginx::start(&Config::default());
    fail_to_measure(
        &nginx.site,
        &nginx.https("/empty"),
        "--tls 1.3 --connection 0rtt",
    );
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
fn a_hello_retry_costs_one_round_trip() {
    let nginx = Nginx::start(&Config {
        groups: "P-384:P-256",
        ..Config::default()
    });
    let round_trips = |groups: &str| {
        let case = counted(&nginx, "/empty", &format!("--tls 1.3 --group {groups}"));
        assert_eq!(case["negotiated"]["group"], "P-384");
        case["metrics"]["round_trips"]["median"].as_f64().unwrap()
    };
    assert_eq!(round_trips("X25519:P-384"), round_trips("P-384") + 1.0);
}

#[test]
#[ignore = "needs nginx"]
fn a_client_certificate_is_verified() {
    for version in ["1.2", "1.3"] {
        let nginx = Nginx::start(&Config {
            require_client_certificate: true,
            ..Config::default()
        });
        let flags = format!("--tls {version} {}", client_certificate_flags(&nginx.site));
        counted(&nginx, "/page", &flags);
        assert!(
            nginx
                .requests(SAMPLES)
                .iter()
                .all(|request| request.client_verify == "SUCCESS")
        );

        // nginx ends the handshake without one, and then answers 400.
        let case = fail_to_measure(
            &nginx.site,
            &nginx.https("/page"),
            &format!("--tls {version}"),
        );
        assert_eq!(case["errors"][0]["cause"], "status");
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

#[test]
#[ignore = "needs nginx"]
fn a_redirect_is_followed() {
    let nginx = Nginx::start(&Config::default());
    assert_eq!(
        measure(&nginx.site, &nginx.https("/moved"), "-L")["status"],
        200
    );
    let log = nginx.requests(2 * SAMPLES);
    assert!(
        log.chunks(2)
            .all(|pair| pair[0].status == 302 && pair[1].path == "/page")
    );
}

#[test]
#[ignore = "needs nginx"]
fn a_handshake_alone_sends_no_request() {
    let nginx = Nginx::start(&Config::default());
    measure_counted(&nginx.site, "tls", nginx.https_port, "", "");
    nginx.requests(0);
}

#[test]
#[ignore = "needs nginx"]
fn the_log_agrees_on_the_server_name() {
    let nginx = Nginx::start(&Config::default());
    let port = nginx.https_port;
    let url = format!("https://localhost:{port}/empty");
    let case = measure(
        &nginx.site,
        &url,
        &format!("--resolve localhost:{port}:127.0.0.1"),
    );
    assert_eq!(case["negotiated"]["sni"], "localhost");
    assert!(
        nginx
            .requests(SAMPLES)
            .iter()
            .all(|request| request.sni == "localhost")
    );
}

#[test]
#[ignore = "needs nginx"]
fn refusals_name_their_cause() {
    let nginx = Nginx::start(&Config {
        versions: &["1.2"],
        ..Config::default()
    });
    let plain_port = format!("https://127.0.0.1:{}/page", nginx.http_port);
    for (url, flags, cause) in [
        (nginx.https("/page"), "--tls 1.3", "alert"),
        (nginx.https("/missing"), "", "status"),
        (plain_port, "", "not_tls"),
    ] {
        let case = fail_to_measure(&nginx.site, &url, flags);
        assert_eq!(case["errors"][0]["cause"], cause, "{url} {flags}");
    }
}
