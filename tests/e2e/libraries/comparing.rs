//! Libraries are compared on one handshake, and each result says what it was made with.

use serde_json::{Value, json};

use super::at_hand;
use crate::support::{Serve, cases, list, measure, median, warning, words};

fn secure(summary: &Value) -> Vec<&Value> {
    Vec::from_iter(cases(summary).iter().filter(|it| !it["library"].is_null()))
}

fn tickets(case: &Value) -> usize {
    let messages = list(&case["messages"]).iter();
    messages
        .filter(|it| it["name"] == "NewSessionTicket")
        .count()
}

fn every_library() -> String {
    Vec::from_iter(at_hand::all().iter().map(|it| it.flag())).join(",")
}

#[test]
#[ignore = "needs Mbed TLS, wolfSSL and a C compiler"]
fn all_make_the_same_handshake_and_name_their_build() {
    let summary = measure(&words(
        "--library openssl,rustls,mbedtls,wolfssl --tls 1.2,1.3 --key-type rsa-2048,ecdsa-p256 \
         --chain-depth 2 --baseline library=openssl -n 2 --warmup 0",
    ));
    assert!(warning(&summary, "skipped").contains("Mbed TLS has no TLS 1.3"));
    assert_eq!(secure(&summary).len(), 14);
    let handshake = |case: &Value| {
        let chain = list(&case["certificates"]).iter();
        let chain = Vec::from_iter(chain.map(|it| [&it["subject"], &it["key"], &it["key_bits"]]));
        json!([case["negotiated"], chain, tickets(case)])
    };
    for case in secure(&summary) {
        let (name, library) = (&case["name"], &case["library"]);
        assert_eq!(case["samples"]["ok"], 2, "{name}: {}", case["errors"]);
        assert_eq!(list(&case["certificates"]).len(), 2, "{name}");
        assert_eq!(library["name"], case["settings"]["library"]);
        assert!(library["version"].as_str().unwrap().contains('.'));
        assert!(library["build"].as_str().unwrap().contains("assembly"));
        let Some(baseline) = case["baseline"].as_u64() else {
            assert_eq!(library["name"], "openssl");
            continue;
        };
        let baseline = &cases(&summary)[baseline as usize];
        assert_eq!(baseline["library"]["name"], "openssl", "{name}");
        assert_eq!(handshake(case), handshake(baseline), "{name}");
        assert_eq!(
            case["cost"]["heap_peak_bytes"]["difference"],
            median(case, "heap_peak_bytes") - median(baseline, "heap_peak_bytes")
        );
    }
}

#[test]
#[ignore = "needs Mbed TLS, wolfSSL and a C compiler"]
fn every_lab_sends_the_usual_number_of_tickets() {
    let labs = every_library();
    for (flags, usual) in [
        ("--tls 1.3 --auth server,mutual", 2),
        ("--tls 1.3 --auth psk,psk-only", 1),
        ("--tls 1.2 --auth server,psk", 1),
        ("--tls 1.2 --resume-by id", 0),
    ] {
        let line = format!("--server-library {labs} {flags} -n 1 --warmup 0");
        for case in secure(&measure(&words(&line))) {
            assert_eq!(tickets(case), usual, "{}", case["name"]);
        }
    }
}

#[test]
#[ignore = "needs Mbed TLS and a C compiler"]
fn libraries_that_a_real_server_gives_other_handshakes_are_not_called_alike() {
    let server = Serve::start(&[]);
    let findings = |flags: &str| {
        let port = server.https_port;
        let line = format!("https://127.0.0.1:{port}/ -k --library rustls,mbedtls -n 1 {flags}");
        measure(&words(&line))["findings"].to_string()
    };
    let open = findings("");
    assert!(open.contains("rustls got TLS 1.3"), "{open}");
    assert!(open.contains("mbedtls got TLS 1.2"), "{open}");
    assert!(!open.contains("the same offer"), "{open}");
    let pinned = findings("--cipher ECDHE-ECDSA-AES128-GCM-SHA256 --group P-256");
    assert!(pinned.contains("the same offer"), "{pinned}");
}

#[test]
#[ignore = "needs wolfSSL and a C compiler"]
fn a_hello_without_a_session_id_is_pointed_out() {
    let summary = measure(&words("--library openssl,wolfssl --tls 1.3 -n 1"));
    let findings = summary["findings"].to_string();
    let (of_openssl, of_wolfssl) = findings.split_once("; wolfssl sends").unwrap();
    assert!(of_openssl.contains("adds a session ID"), "{findings}");
    assert!(!of_wolfssl.contains("session ID"), "{findings}");
}
