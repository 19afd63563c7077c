//! Our client against our lab.

use serde_json::Value;

use super::once;
use crate::interop::harness::{assert_contains, good_connection, serve};
use crate::support::{self, CountingRelay, Folder, cases, list, mean, measure, run_line, words};

fn means(cases: &[Value], metric: &str) -> Vec<f64> {
    cases.iter().map(|case| mean(case, metric)).collect()
}

#[test]
fn a_small_request_takes_three_round_trips_and_streams_share_theirs() {
    let trips = |flags: &str| {
        let link = "--rtt 100ms --link-mode stream --size 100 --tls 1.3";
        let cases = once("run", &format!("{link} {flags}")).cases();
        for case in &cases {
            // Lateness only ever adds time.
            assert!(
                mean(case, "total_s") >= 0.1 * mean(case, "round_trips"),
                "{case}"
            );
        }
        means(&cases, "round_trips")
    };
    // Plaintext leads the new connections, and the kept ones.
    let kinds = "--connection full,resumed,0rtt,kept-alive";
    assert_eq!(
        trips(&format!("--http2 {kinds}")),
        [2.0, 3.0, 3.0, 2.0, 1.0, 1.0]
    );
    let mix = "--protocol grpc --streams 2,4 --requests-per-connection 4";
    assert_eq!(trips(mix), [3.0, 4.0, 2.0, 3.0]);
}

#[test]
fn bytes_and_requests_equal_those_of_a_relay_and_of_the_lab() {
    let lab = serve("");
    for (flags, path, protocol) in [
        ("--http1.1", "/get_response?size=40000", Value::Null),
        (
            "--http2 --streams 3",
            "/get_response?size=40000",
            "http2".into(),
        ),
        (
            "--protocol grpc --streams 3 --size 40000",
            "/tlscost.Lab/Echo",
            "http2".into(),
        ),
    ] {
        let relay = CountingRelay::start(lab.http_port);
        let url = format!("http://127.0.0.1:{}{path}", relay.port);
        let case = &once("run", &format!("{url} {flags} --requests-per-connection 8")).cases()[0];
        let bytes = ["sent_bytes", "received_bytes"].map(|name| mean(case, name) as u64);
        assert_eq!(relay.connections(), [bytes.into()]);
        assert_eq!(mean(case, "response_body_bytes"), 320_000.0);
        assert_eq!(
            mean(case, "per_request_received_bytes"),
            bytes[1] as f64 / 8.0
        );
        let seen = good_connection(&lab);
        assert_eq!(
            (&seen["requests"], &seen["protocol"]),
            (&8.into(), &protocol)
        );
    }
}

#[test]
fn load_counts_what_the_lab_saw() {
    let lab = serve("");
    let relay = CountingRelay::start(lab.https_port);
    let flags = format!(
        "https://127.0.0.1:{}/tlscost.Lab/Echo -k --protocol grpc --size 100 -c 2 --streams 8 \
         --window 100ms",
        relay.port
    );
    let case = &once("load", &flags).cases()[0];
    let connections = relay.connections();
    let all = |key: &str| ["counted", "uncounted"].map(|part| case[part][key].as_u64().unwrap());
    assert_eq!(
        all("full_handshakes").iter().sum::<u64>(),
        connections.len() as u64
    );
    let seen = connections
        .iter()
        .map(|_| good_connection(&lab)["requests"].as_u64().unwrap());
    assert_eq!(all("requests").iter().sum::<u64>(), seen.sum::<u64>());
    assert_eq!(mean(case, "concurrent_streams"), 8.0);
    let counted = &connections[all("connections")[1] as usize..];
    let ok = case["samples"]["ok"].as_f64().unwrap();
    let (sent, received) = counted
        .iter()
        .fold((0, 0), |all, it| (all.0 + it.0, all.1 + it.1));
    let bytes = ["sent_bytes", "received_bytes"].map(|name| (mean(case, name) * ok).round() as u64);
    assert_eq!(bytes, [sent, received]);
}

#[test]
fn a_kept_connection_brings_no_handshake_into_a_window() {
    let flags = "--http2 --tls 1.3 --size 100 --connection kept-alive -c 1 --window 10ms";
    let case = &once("load", flags).cases()[1];
    assert!(case["metrics"]["handshake_s"].is_null());
    // The first reply has the longest head.
    assert!(mean(case, "received_bytes") < 250.0);
}

#[test]
#[ignore = "needs Mbed TLS and wolfSSL"]
fn every_library_agrees_on_h2_at_either_end() {
    let all = "openssl,rustls,mbedtls,wolfssl";
    let flags = format!("--library {all} --server-library {all} --tls 1.2 --protocol grpc");
    let cases = once("run", &format!("{flags} --streams 3 --size 40000")).cases();
    assert_eq!(means(&cases, "response_body_bytes"), [120_000.0; 17]);
    assert!(
        cases[1..]
            .iter()
            .all(|case| case["negotiated"]["alpn"] == "h2")
    );
}

#[test]
fn at_the_modelled_point_the_measured_handshake_is_a_tenth_of_the_bytes() {
    for protocol in ["http1", "http2"] {
        let secure = |requests: &str| {
            let flags = format!("--protocol {protocol} --tls 1.3 --size 100");
            let mut cases = once(
                "run",
                &format!("{flags} --requests-per-connection {requests}"),
            )
            .cases();
            cases.pop().unwrap()
        };
        let modelled = secure("1,200");
        assert_eq!(
            modelled["metrics"]["break_even_bytes_requests"]["source"],
            "modelled"
        );
        let case = secure(&mean(&modelled, "break_even_bytes_requests").to_string());
        let handshake =
            mean(&case, "handshake_sent_bytes") + mean(&case, "handshake_received_bytes");
        let share = handshake / (mean(&case, "total_bytes") - handshake);
        assert!((0.095..=0.101).contains(&share), "{protocol}: {share}");
    }
}

#[test]
fn every_output_has_the_figures_for_each_request() {
    let folder = Folder::new();
    let [saved, page, sheet] = ["run.jsonl", "run.html", "run.csv"].map(|name| folder.path(name));
    let flags =
        format!("--http2 --tls 1.3 --size 100 --requests-per-connection 1,20 -n 6 -o {saved}");
    let summary = measure(&words(&flags));
    let fullest = cases(&summary).last().unwrap();
    assert_eq!(fullest["flow_control"]["server_max_streams"], 1000);
    let [whole, share] = ["total_bytes", "per_request_total_bytes"]
        .map(|name| fullest["cost"][name]["difference"].as_f64().unwrap());
    assert!((whole / 20.0 - share).abs() < 1e-6);
    let findings = Value::from(list(&summary["findings"])).to_string();
    assert_contains(&findings, "With 20 requests on a connection");
    assert_contains(&findings, "the handshake stops mattering");

    let shown = run_line(&format!("report {saved} --html {page} --csv {sheet}")).stdout;
    for text in [shown, folder.read("run.html")] {
        for words in [
            "for each request",
            "stops mattering at",
            "flow-control window",
        ] {
            assert_contains(&text, words);
        }
    }
    for column in ["requests_per_connection", "per_request_server_cpu_s"] {
        assert_contains(folder.read("run.csv").lines().next().unwrap(), column);
    }
    let on_radio = run_line(&format!("report {saved} --radio lte --json")).cases();
    let joules =
        ["modelled_energy_j", "modelled_per_request_energy_j"].map(|it| mean(&on_radio[3], it));
    assert!((joules[0] / joules[1] - 20.0).abs() < 1e-6);
    let changes = run_line(&format!("diff {saved} {saved} --json"));
    assert_contains(&changes.stdout, "per_request_total_bytes");
}

#[test]
fn a_dry_run_counts_every_request() {
    let estimate = |flags: &str| {
        let line = format!(
            "run --dry-run --json -n 1 --warmup 0 --rtt 100ms --size 100 --tls 1.3 {flags}"
        );
        run_line(&line).json()["estimated_s"].as_f64().unwrap()
    };
    // Two cases, each with 24 more rounds.
    let more = estimate("--http2 --streams 4 --requests-per-connection 100") - estimate("--http2");
    assert!((more - 4.8).abs() < 0.1, "{more}");
}

#[test]
fn flags_that_cannot_go_together_are_named() {
    for (line, words) in [
        (
            "run --http2 --protocol raw",
            "--http2 means --protocol http2",
        ),
        ("run --http2 --http1.1", "--http1.1"),
        (
            "run --protocol grpc https://localhost:1/",
            "the method as its path",
        ),
        (
            "run --http2 tls://localhost:1",
            "needs an https:// or http:// URL",
        ),
        ("run --streams 2", "http1 has no streams"),
        (
            "run --requests-per-connection 0",
            "--requests-per-connection",
        ),
        ("run --requests-per-connection 2 --path /login", "a journey"),
        ("exec --protocol raw -- true {url}", "--protocol raw"),
    ] {
        let outcome = support::run_line(line);
        assert_eq!(outcome.status, 2, "{line}: {}", outcome.stderr);
        assert_contains(&outcome.stderr, words);
    }
}
