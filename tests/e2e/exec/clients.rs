use std::fs;

use tempfile::TempDir;

use super::{CURL, Outcome, cases, exec, has_message, mean, support};
use crate::support::Schema;

const PYTHON: [&str; 4] = [
    "python3",
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/exec/client.py"),
    "{url}",
    "{ca}",
];
const GNUTLS: [&str; 6] = [
    "gnutls-cli",
    "--x509cafile",
    "{ca}",
    "-p",
    "{port}",
    "{host}",
];

#[test]
#[ignore = "needs curl"]
fn curl_is_measured_in_plaintext_and_in_each_version() {
    let cases = cases(
        &["--tls", "1.2,1.3", "--size", "100KB"],
        &[&CURL[..], &["--curves", "X25519:P-256"]].concat(),
    );
    assert!(cases[0]["negotiated"].is_null() && cases[0]["metrics"]["handshake_s"].is_null());
    for (case, version, round_trips) in [(&cases[1], "1.2", 4.0), (&cases[2], "1.3", 3.0)] {
        assert_eq!(case["negotiated"]["version"], version);
        assert_eq!(case["negotiated"]["group"], "X25519");
        assert_eq!(mean(case, "round_trips"), round_trips);
        assert!(has_message(case, "Certificate", "server"));
        assert!(
            case["cost"]["received_bytes"]["difference"]
                .as_f64()
                .unwrap()
                > 500.0
        );
        let phases = ["connect_s", "handshake_s", "send_s", "wait_s", "receive_s"];
        let sum: f64 = phases.iter().map(|phase| mean(case, phase)).sum();
        assert!((sum - mean(case, "total_s")).abs() < 1e-9);
    }
    assert!(has_message(&cases[2], "NewSessionTicket", "server"));
}

#[test]
#[ignore = "needs curl"]
fn another_group_than_the_cases_is_a_mismatch() {
    let outcome = exec(
        &["--tls", "1.2"],
        &[&CURL[..], &["--curves", "P-256"]].concat(),
    );
    assert_eq!(outcome.status, 1);
    assert_eq!(outcome.json()["cases"][1]["samples"]["mismatched"], 2);
}

#[test]
#[ignore = "needs curl"]
fn a_hello_retry_costs_a_round_trip_and_is_pointed_out() {
    let outcome = exec(&[], &[&CURL[..], &["--curves", "P-256:X25519"]].concat());
    assert_eq!(mean(&outcome.json()["cases"][1], "round_trips"), 4.0);
    assert!(outcome.stderr.contains("HelloRetryRequest"));
}

#[test]
#[ignore = "needs curl"]
fn plaintext_bytes_equal_curls_own_count() {
    let folder = TempDir::new().unwrap();
    let script = r#"curl -s -o /dev/null -w '%{size_request} %{size_header} %{size_download}' --cacert {ca} "$1" > "$2/{scheme}""#;
    let cases = cases(
        &[],
        &[
            "sh",
            "-c",
            script,
            "sh",
            "{url}",
            folder.path().to_str().unwrap(),
        ],
    );
    let counts = fs::read_to_string(folder.path().join("http")).unwrap();
    let counts: Vec<f64> = counts
        .split(' ')
        .map(|count| count.parse().unwrap())
        .collect();
    assert_eq!(mean(&cases[0], "sent_bytes"), counts[0]);
    assert_eq!(mean(&cases[0], "received_bytes"), counts[1] + counts[2]);
}

#[test]
#[ignore = "needs curl"]
fn a_client_certificate_is_handed_over() {
    let cases = cases(
        &["--auth", "mutual"],
        &[&CURL[..], &["--cert", "{cert}"]].concat(),
    );
    assert!(has_message(&cases[1], "CertificateVerify", "client"));
}

#[test]
#[ignore = "needs curl"]
fn a_link_delays_each_round_trip_in_either_mode() {
    for mode in [&[][..], &["--link-mode", "stream"]] {
        let cases = cases(&[&["--rtt", "40ms"], mode].concat(), &CURL);
        for (case, round_trips) in cases.iter().zip([2.0, 3.0]) {
            assert!(mean(case, "round_trips") >= round_trips);
            assert!(mean(case, "total_s") >= 0.039 * round_trips);
            assert!(mean(case, "received_bytes") > 10_240.0);
            if case["settings"]["link_mode"] == "packet" {
                assert!(mean(case, "wire_received_bytes") > mean(case, "received_bytes"));
            }
        }
        assert!(has_message(&cases[1], "Certificate", "server"));
    }
}

#[test]
#[ignore = "needs curl"]
fn the_saved_result_gives_the_same_summary_and_holds_no_argument() {
    let folder = TempDir::new().unwrap();
    let [file, page] =
        ["r.jsonl", "r.html"].map(|name| folder.path().join(name).display().to_string());
    let summary = exec(
        &["-o", &file],
        &[&CURL[..], &["-H", "X-Key: hunter2"]].concat(),
    )
    .json();
    assert_eq!(summary["command"], "exec");
    assert_eq!(support::run(&["report", &file, "--json"]).json(), summary);
    assert!(!fs::read_to_string(&file).unwrap().contains("hunter2"));

    let text = support::run(&["report", &file, "--html", &page]).stdout;
    assert!(
        text.lines().all(|line| line.chars().count() <= 100),
        "{text}"
    );
    for report in [text, fs::read_to_string(page).unwrap()] {
        assert!(report.contains("start-up") && report.contains("TLS_AES_128_GCM_SHA256"));
    }

    Schema::of("exec").assert_fits(&summary);
}

#[test]
#[ignore = "needs gnutls-cli"]
fn gnutls_cli_has_no_plaintext_so_its_first_case_is_the_baseline() {
    let folder = TempDir::new().unwrap();
    let request = folder.path().join("request");
    fs::write(
        &request,
        "GET /?size=5000 HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n",
    )
    .unwrap();
    let flags = [
        "--key-type",
        "ecdsa-p256,rsa-2048",
        "--stdin",
        request.to_str().unwrap(),
    ];
    let outcome = exec(&flags, &GNUTLS);
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    assert!(outcome.stderr.contains("no plaintext case"));
    let cases = &outcome.json()["cases"];
    assert!(cases[0]["baseline"].is_null() && cases[1]["baseline"] == 0 && cases[2].is_null());
    assert_eq!(cases[0]["negotiated"]["version"], "1.3");
    assert!(
        mean(&cases[0], "received_bytes") > mean(&cases[0], "handshake_received_bytes") + 5000.0
    );
    assert!(
        cases[1]["cost"]["handshake_received_bytes"]["difference"]
            .as_f64()
            .unwrap()
            > 300.0
    );
}

#[test]
#[ignore = "needs gnutls-cli"]
fn a_pre_shared_key_is_handed_over() {
    let key = [
        "--pskusername",
        "{psk-identity}",
        "--pskkey",
        "{psk}",
        "--priority",
        "NORMAL:+ECDHE-PSK",
    ];
    let cases = cases(
        &["--auth", "psk"],
        &[&["gnutls-cli", "-p", "{port}", "{host}"][..], &key].concat(),
    );
    assert!(
        has_message(&cases[0], "Finished", "client")
            && !has_message(&cases[0], "Certificate", "server")
    );
}

#[test]
#[ignore = "needs python3"]
fn pythons_start_up_is_kept_apart_and_its_connections_add_up() {
    for case in cases(&[], &[&PYTHON[..], &["3", "0.4", "80"]].concat()) {
        assert_eq!(mean(&case, "connections_made"), 3.0);
        assert!(mean(&case, "received_bytes") > 3.0 * 10_240.0);
        assert!(mean(&case, "startup_s") >= 0.4 && mean(&case, "startup_cpu_s") >= 0.4);
        assert!(mean(&case, "client_cpu_s") <= mean(&case, "process_cpu_s") - 0.4);
        assert!(mean(&case, "total_s") <= mean(&case, "process_s") - 0.4);
        assert!((80e6..160e6).contains(&mean(&case, "process_peak_bytes")));
    }
}

#[test]
#[ignore = "needs python3"]
fn a_links_buffers_are_no_part_of_the_programs_memory() {
    let command = [&PYTHON[..], &["1", "0", "5"]].concat();
    let peak = |flags| mean(&cases(flags, &command)[0], "process_peak_bytes");
    assert!(peak(&["--rtt", "2ms"]) < 1.2 * peak(&[]));
}

fn socket_client(flags: &[&str], way: &str) -> Outcome {
    let script = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/e2e/exec/socket_client.py"
    );
    let flags = [flags, &["--group=P-256", "--tls=1.2,1.3"]].concat();
    exec(&flags, &["python3", script, "{url}", "{ca}", way])
}

#[test]
#[ignore = "needs python3"]
fn full_and_resumed_handshakes_are_counted_apart() {
    let cases = socket_client(&[], "resume").cases();
    let counts = ["connections_made", "full_handshakes", "resumed_handshakes"];
    for case in &cases[1..] {
        assert_eq!(counts.map(|name| mean(case, name)), [2.0, 1.0, 1.0]);
    }
    assert_eq!(cases[2]["name"], "TLS 1.3 P-256");
}

#[test]
#[ignore = "needs python3 and network namespaces"]
fn a_write_held_back_by_nagles_algorithm_is_a_round_trip() {
    for (way, expected) in [("nagle", [3.0, 5.0, 4.0]), ("nodelay", [2.0, 4.0, 3.0])] {
        let outcome = socket_client(&["--rtt=300ms", "--size=100"], way);
        for (case, trips) in outcome.cases().iter().zip(expected) {
            assert_eq!(mean(case, "round_trips"), trips, "{way}: {}", case["name"]);
            let by_the_clock = case["metrics"]["total_s"]["min"].as_f64().unwrap() / 0.3;
            assert_eq!(by_the_clock.floor(), trips, "{way}: {}", case["name"]);
        }
        assert_eq!(outcome.stdout.contains("TCP_NODELAY"), way == "nagle");
    }
}
