//! URLs, names and addresses.

use super::peer::{self, HELLO, Peer, header, self_signed};
use super::summary::{assert_mentions, run};
use crate::support::{Serve, file_holding, run_line};

#[test]
fn a_url_with_no_tls_flag_offers_what_a_browser_offers() {
    let serve = Serve::start(&[]);
    let url = format!(
        "https://localhost:{}/get_response?size={{size}}",
        serve.https_port
    );
    let summary = run(format!("{url} --size 10,2KB"))
        .with("--cacert", &serve.ca)
        .succeeds();
    assert_eq!(summary.each_tls("/negotiated/group"), ["X25519MLKEM768"; 2]);
    assert_eq!(
        summary.each_tls("/metrics/response_body_bytes/mean"),
        [10.0, 2000.0]
    );
    assert!(summary.last()["metrics"]["server_cpu_s"].is_null());
    assert!(summary.last()["unavailable"]["server_cpu_s"].is_string());
}

#[test]
fn tls_and_tcp_targets_send_no_request() {
    let serve = Serve::start(&[]);
    let targets = format!(
        "tls://127.0.0.1:{} tcp://127.0.0.1:{}",
        serve.https_port, serve.http_port
    );
    let summary = run(targets).with("--cacert", &serve.ca).succeeds();
    assert_eq!(summary.cases[0].mean("sent_bytes"), 0.0);
    assert_eq!(summary.last()["baseline"], 0);
    for case in &summary.cases {
        assert!(case["metrics"]["send_s"].is_null());
        case.assert_phases_add_up();
    }
    assert!((0..4).all(|_| serve.next_connection()["requests"] == 0));
}

#[test]
fn an_ipv6_literal_is_checked_against_the_certificate_and_sends_no_sni() {
    let serve = Serve::start(&["--listen", "::1"]);
    let url = format!("https://[::1]:{}/get_response?size=1", serve.https_port);
    let summary = run(url).with("--cacert", &serve.ca).succeeds();
    assert!(summary.last()["negotiated"]["sni"].is_null());
    assert!(summary.last()["metrics"]["dns_s"].is_null());
}

#[test]
fn an_ipv6_literal_keeps_its_brackets_in_host() {
    let peer = Peer::replying(HELLO);
    let authority = format!("[::ffff:7f00:1]:{}", peer.port);
    run(format!("http://{authority}/")).succeeds();
    assert_eq!(
        header(&peer.requests()[0], "host"),
        Some(authority.as_str())
    );
}

#[test]
fn a_zoned_or_unbracketed_literal_gets_a_clear_message() {
    let serve = Serve::start(&["--listen", "::1"]);
    let port = serve.http_port;
    assert_mentions(
        &run(format!("http://::1:{port}/")).is_refused(),
        &["bracket"],
    );
    let zoned = run(format!("http://[::1%25lo]:{port}/get_response?size=1")).outcome();
    assert!(
        zoned.status == 0 || (zoned.status == 2 && zoned.stderr.contains("zone")),
        "{zoned:?}"
    );
}

#[test]
fn the_name_the_address_and_the_sni_can_be_set_apart() {
    let serve = Serve::start(&["--name", "device.test"]);
    let port = serve.https_port;
    let target = format!(
        "https://device.test:{port}/get_response?size=1 --resolve device.test:{port}:127.0.0.1"
    );
    let summary = run(&target).with("--cacert", &serve.ca).succeeds();
    assert_eq!(summary.last()["negotiated"]["sni"], "device.test");
    assert_eq!(serve.next_connection()["negotiated"]["sni"], "device.test");
    let summary = run(format!("{target} -k --sni front.test")).succeeds();
    assert_eq!(summary.last()["negotiated"]["sni"], "front.test");
}

#[test]
fn a_large_trust_store_is_loaded_outside_the_samples() {
    let serve = Serve::start(&[]);
    let mut bundle = std::fs::read(&serve.ca).unwrap();
    for index in 0..1000 {
        bundle.extend(
            self_signed(&format!("root {index}"), 1)
                .certificate
                .to_pem()
                .unwrap(),
        );
    }
    let target = format!("tls://127.0.0.1:{} -n 5", serve.https_port);
    let cpu_s = |ca: &std::path::Path| {
        run(&target)
            .with("--cacert", ca)
            .succeeds()
            .last()
            .figure("client_cpu_s", "min")
    };
    // A neighbour on the same core or host inflates CPU time too, and seldom in both runs alike.
    // A store that was loaded in the samples would cost that much in every pair.
    let large = file_holding(bundle);
    assert!((0..5).any(|_| cpu_s(&large) < 4.0 * cpu_s(&serve.ca)));
}

#[test]
fn a_listed_suite_that_the_server_refuses_is_no_error() {
    let peer = Peer::https(HELLO);
    let file = file_holding("TLS_AES_128_GCM_SHA256\nRC4-SHA\n");
    let summary = run(format!("{} -k", peer.url))
        .with("--cipher-file", &file)
        .exits(0);
    assert_eq!(summary.each_tls("/refused"), [false, true]);
    run(format!(
        "{} -k --cipher TLS_AES_128_GCM_SHA256,RC4-SHA",
        peer.url
    ))
    .exits(1);
}

#[test]
#[cfg(target_os = "linux")]
fn a_stall_from_nagle_is_flagged_and_the_lab_has_none() {
    use crate::support::{TIME_LIMIT, eventually};

    const LEAST_STALL_S: f64 = 0.035;
    let context = self_signed("nagle", 1).server_context().build();
    let peer = Peer::start("https", move |stream| {
        stream.set_nodelay(false).unwrap();
        peer::answer_in_tls(&context, stream, HELLO)
    });
    // A busy machine only adds to a pause, and may stretch it past what is taken for a delayed ACK.
    // So one undisturbed sample decides, in either direction, and runs go on until there is one.
    let is_flagged = || {
        let summary = run(format!("{} -k -n 1", peer.url)).succeeds();
        summary.warning("tcp_stall").is_some()
    };
    assert!(eventually(TIME_LIMIT, is_flagged));
    let lab = run("-n 20").succeeds();
    for case in &lab.cases {
        for pause in ["handshake_wait_s", "wait_s", "receive_s"] {
            let least_s = case["metrics"][pause]["min"].as_f64();
            assert!(least_s < Some(LEAST_STALL_S), "{}: {pause}", case["name"]);
        }
    }
}

#[test]
fn a_common_name_counts_only_where_there_are_no_alternative_names() {
    for (common_name, asked, status) in [
        ("device.test", "device.test", 0),
        ("device.test", "other.test", 1),
        ("device", "device", 1),
    ] {
        let identity = self_signed(common_name, 1);
        let (context, trusted) = (
            identity.server_context().build(),
            identity.certificate_file(),
        );
        let server = Peer::start("https", move |stream| {
            peer::answer_in_tls(&context, stream, HELLO)
        });
        run(format!("{} --sni {asked}", server.url))
            .with("--cacert", &trusted)
            .exits(status);
    }
}

#[test]
fn a_named_pin_beats_a_star_and_the_last_pin_wins() {
    let peer = Peer::replying(HELLO);
    let port = peer.port;
    // Nothing listens on that port of 127.0.0.2.
    for pins in [
        [("*", 2), ("app.test", 1)],
        [("app.test", 1), ("*", 2)],
        [("app.test", 2), ("APP.test", 1)],
        [("*", 2), ("*", 1)],
    ] {
        let pins = pins.map(|(host, last)| format!("--resolve {host}:{port}:127.0.0.{last}"));
        let flags = format!("http://app.test:{port}/ {}", pins.join(" "));
        run(&flags).succeeds();
        let line = format!("check {flags} --ping tcp");
        let checked = run_line(&line);
        assert_eq!(checked.status, 0, "{checked:?}");
    }
}
