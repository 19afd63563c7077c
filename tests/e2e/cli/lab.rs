//! `run` with no URL: the default comparison, and what every summary promises.

use std::collections::BTreeSet;

use serde_json::json;

use super::summary::{assert_mentions, assert_near, number, run};
use crate::support::{self, Running, file_holding, list};

#[test]
fn with_no_arguments_it_prints_a_table_that_fits_100_columns() {
    let outcome = support::run(&["run"]);
    assert_eq!(outcome.status, 0, "{outcome:?}");
    assert_mentions(
        &outcome.stdout,
        &["TLS 1.2", "TLS 1.3", "resumed", "MLKEM768", "95%"],
    );
    for line in outcome.stdout.lines() {
        assert!(line.chars().count() <= 100, "too wide: {line}");
    }
    let all = outcome.stdout + &outcome.stderr;
    assert!(
        !all.contains(['\x1b', '\r']),
        "colour or a progress bar went to a pipe"
    );
}

#[test]
fn the_default_cases_are_plaintext_and_five_kinds_of_tls() {
    let summary = run("-n 6 --warmup 1").succeeds();
    assert_eq!(
        (&summary.json["format"], &summary.json["command"]),
        (&json!(1), &json!("run"))
    );
    assert_eq!(summary.json["complete"], true);
    assert_eq!(summary.cases.len(), 6);
    let plaintext = &summary.cases[0];
    assert!(
        ["negotiated", "cost", "baseline"]
            .iter()
            .all(|field| plaintext[field].is_null())
    );
    let mut kinds = BTreeSet::new();
    for case in summary.tls_cases() {
        assert_eq!(case["baseline"], 0);
        assert_eq!(case["insecure"], json!([]));
        assert_eq!(case.samples(), [6, 0, 0]);
        assert!(number(&case["cold"]["total_s"]) > 0.0);
        let negotiated = &case["negotiated"];
        let is_hybrid = negotiated["group"] == "X25519MLKEM768";
        kinds.insert((
            negotiated["version"].as_str().unwrap(),
            negotiated["resumed"] == true,
            is_hybrid,
        ));
    }
    let classical = [("1.2", false), ("1.2", true), ("1.3", false), ("1.3", true)];
    let expected = classical.map(|(version, resumed)| (version, resumed, false));
    assert_eq!(
        kinds,
        expected.into_iter().chain([("1.3", false, true)]).collect()
    );
}

#[test]
fn phases_add_up_to_the_total() {
    let flags = "-n 5 --tls 1.2,1.3 --connection full,resumed,0rtt,kept-alive --protocol http1,raw";
    for case in run(format!("{flags} --direction down,up --size 1,100KB"))
        .succeeds()
        .cases
    {
        case.assert_phases_add_up();
    }
}

#[test]
fn a_phase_that_did_not_happen_is_null_with_a_reason() {
    for case in run("--connection full,kept-alive").succeeds().cases {
        let connects = case["settings"]["connection"] == "full";
        let metrics = &case["metrics"];
        assert_eq!(metrics["connect_s"].is_object(), connects);
        assert_eq!(
            metrics["handshake_s"].is_object(),
            connects && case.is_tls()
        );
        assert_eq!(
            metrics["handshake_sent_bytes"].is_object(),
            connects && case.is_tls()
        );
        for (name, metric) in metrics.as_object().unwrap() {
            assert_eq!(
                metric.is_null(),
                case["unavailable"][name].is_string(),
                "{name}"
            );
            assert!(metric.is_null() || metric["source"] == "measured", "{name}");
        }
    }
}

#[test]
fn round_trips_follow_the_protocol() {
    let summary =
        run("--tls 1.2,1.3 --connection full,resumed,0rtt,kept-alive --size 100").succeeds();
    for case in &summary.cases {
        let settings = &case["settings"];
        let expected = match (
            settings["tls"].as_str(),
            settings["connection"].as_str().unwrap(),
        ) {
            (_, "kept-alive") => 1.0,
            (None, _) | (Some("1.3"), "0rtt") => 2.0,
            (Some("1.2"), "full") => 4.0,
            _ => 3.0,
        };
        assert_eq!(case.mean("round_trips"), expected, "{settings}");
    }
    assert_eq!(summary.tls_cases().len(), 7);
    assert_mentions(summary.warning("skipped").unwrap(), &["1.2", "0rtt"]);
}

#[test]
fn cpu_is_measured_on_both_sides_and_the_handshake_splits_into_work_and_waiting() {
    let summary = run("-n 6 --warmup 1 --tls 1.3").succeeds();
    let case = summary.last();
    for side in ["client_cpu_s", "server_cpu_s"] {
        assert!(summary.cases[0].mean(side) > 0.0);
        assert!(number(&case["cost"][side]["difference"]) > 0.0, "{side}");
    }
    let parts = case.mean("handshake_client_cpu_s") + case.mean("handshake_wait_s");
    assert_near(parts / case.mean("handshake_s"), 1.0, 0.05);
    assert!(case.mean("handshake_client_cpu_s") <= case.mean("client_cpu_s"));
}

#[test]
fn the_heap_grows_with_the_chain() {
    let summary = run("--chain-size 2000,40000").succeeds();
    assert!(summary.cases[0]["metrics"]["heap_peak_bytes"].is_null());
    let [small, large] = summary.tls_cases()[..] else {
        panic!("expected two TLS cases")
    };
    assert!(large.mean("heap_peak_bytes") > small.mean("heap_peak_bytes") + 38_000.0);
    assert!(large.mean("heap_largest_allocation_bytes") >= 38_000.0);
    for case in [small, large] {
        assert!(case.mean("heap_settled_bytes") < case.mean("heap_peak_bytes"));
    }
}

#[test]
fn a_server_delay_is_waiting_and_not_cpu() {
    for case in run("--tls 1.3 --server-delay 100ms").succeeds().cases {
        assert!(case.figure("total_s", "min") >= 0.1);
        assert!(case.mean("wait_s") >= 0.05);
        assert!(case.mean("client_cpu_s") + case.mean("server_cpu_s") < 0.05);
    }
}

#[test]
fn sizes_take_units_and_ranges_in_both_directions() {
    let summary =
        run("--tls 1.3 --size 1KB,1KiB..3KiB:1KiB,5MiB --direction down,up --protocol http1,raw")
            .succeeds();
    let mut sizes = BTreeSet::new();
    for case in &summary.cases {
        let is_upload = case["settings"]["direction"] == "up";
        let payload = case.mean(if is_upload {
            "request_body_bytes"
        } else {
            "response_body_bytes"
        });
        assert_eq!(payload, number(&case["settings"]["size"]));
        sizes.insert(payload as u64);
    }
    assert_eq!(Vec::from_iter(sizes), [1000, 1024, 2048, 3072, 5 << 20]);
    assert_eq!(summary.cases.len(), 5 * 2 * 2 * 2);
}

#[test]
fn verbose_draws_the_ladder_and_decodes_the_chain() {
    let outcome = run("--tls 1.3 -v").outcome();
    assert_mentions(
        &outcome.stdout,
        &["ClientHello", "CertificateVerify", "Finished", "localhost"],
    );
    assert!(
        outcome
            .stdout
            .lines()
            .all(|line| line.chars().count() <= 100),
        "{}",
        outcome.stdout
    );
}

#[test]
fn messages_are_in_order_of_time() {
    let summary = run("--tls 1.3").succeeds();
    let messages = list(&summary.last()["messages"]);
    assert!(messages.is_sorted_by_key(|message| number(&message["at_s"])));
    let names: Vec<_> = messages
        .iter()
        .map(|message| message["name"].as_str().unwrap())
        .collect();
    let expected = "ClientHello ServerHello EncryptedExtensions Certificate CertificateVerify \
                    Finished Finished NewSessionTicket NewSessionTicket";
    assert_eq!(names.join(" "), expected);
}

#[test]
fn the_machines_openssl_configuration_changes_nothing() {
    let configuration = file_holding(
        "openssl_conf = init\nconfig_diagnostics = 1\n[init]\nssl_conf = ssl\n\
         [ssl]\nsystem_default = all\n[all]\nMaxProtocol = TLSv1.2\nGroups = P-384\n\
         RecordPadding = 512\nOptions = -SessionTicket,-MiddleboxCompat\n\
         SignatureAlgorithms = RSA+SHA256\n",
    );
    let lab = run("--tls 1.3 --key-type ed25519");
    let mut command = support::tlscost();
    command
        .args(lab.args())
        .arg("--json")
        .env("OPENSSL_CONF", &configuration)
        .env("LC_ALL", "de_DE.UTF-8");
    let configured = super::summary::Summary::of(Running::start(&mut command).finish().json());
    let clean = lab.succeeds();
    assert_eq!(configured.last()["negotiated"], clean.last()["negotiated"]);
    // The Host header holds a port, whose number of digits may differ.
    assert_near(
        configured.last().mean("sent_bytes"),
        clean.last().mean("sent_bytes"),
        1.0,
    );
    assert_near(
        configured.last().mean("received_bytes"),
        clean.last().mean("received_bytes"),
        8.0,
    );
}
