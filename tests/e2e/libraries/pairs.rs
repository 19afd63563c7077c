//! Every client library shakes hands with every server library.

use serde_json::Value;

use super::at_hand::{self, VERSIONS};
use crate::support::{cases, measure, median, words};

/// More than two full records.
const PAYLOAD_BYTES: f64 = 40_000.0;

/// The TLS cases of a run with every pair in each version that both have.
///
/// Debian's wolfSSL cannot take the TLS 1.3 tickets of rustls and Mbed TLS. The lab then sends none,
/// so only those pairs' resumed cases may be missing.
fn every_pair(flags: &str) -> Vec<Value> {
    let mut found = Vec::new();
    for version in VERSIONS {
        let able = at_hand::all().into_iter();
        let able = able.filter(|library| library.versions.contains(version));
        let names = Vec::from_iter(able.map(|library| library.flag()));
        let list = names.join(",");
        let summary = measure(&words(&format!(
            "--library {list} --server-library {list} --tls {version} --size {PAYLOAD_BYTES} \
             -n 1 --warmup 0 {flags}"
        )));
        let secure = cases(&summary).iter();
        let secure = Vec::from_iter(secure.filter(|case| case["settings"]["tls"] == *version));
        let warnings = summary["warnings"].to_string();
        assert_eq!(
            warnings.contains("NONCE_MALLOC"),
            *version == "1.3",
            "{warnings}"
        );
        let is_missed = |lab: &&String| {
            flags.contains("resumed")
                && *version == "1.3"
                && !["openssl", "wolfssl"].contains(&lab.as_str())
        };
        let missed = names.iter().filter(is_missed).count();
        assert_eq!(secure.len(), names.len().pow(2) - missed, "{warnings}");
        for case in secure {
            assert_eq!(
                case["samples"]["ok"], 1,
                "{}: {}",
                case["name"], case["errors"]
            );
            for agreed in ["cipher", "group"] {
                let value = &case["negotiated"][agreed];
                let is_unused = value.is_null() && case["negotiated"]["resumed"] == true;
                assert!(
                    is_unused || *value == case["settings"][agreed],
                    "{}",
                    case["name"]
                );
            }
            for metric in [
                "heap_peak_bytes",
                "server_heap_peak_bytes",
                "handshake_sent_bytes",
            ] {
                assert!(median(case, metric) > 0.0, "{metric} of {}", case["name"]);
            }
            found.push(case.clone());
        }
    }
    found
}

fn sends(case: &Value, from: &str, name: &str) -> bool {
    crate::interop::harness::message_bytes(case, from, name).is_some()
}

#[test]
#[ignore = "needs Mbed TLS, wolfSSL and a C compiler"]
fn a_download_follows_a_full_handshake_with_p256() {
    for case in every_pair("--key-type ecdsa-p256") {
        assert_eq!(median(&case, "response_body_bytes"), PAYLOAD_BYTES);
        assert_eq!(case["certificates"][0]["key"], "EC", "{}", case["name"]);
        assert!(!sends(&case, "client", "Certificate"), "{}", case["name"]);
    }
}

#[test]
#[ignore = "needs Mbed TLS, wolfSSL and a C compiler"]
fn an_upload_follows_a_mutual_handshake_with_rsa() {
    for case in every_pair("--key-type rsa-2048 --auth mutual --direction up") {
        assert_eq!(median(&case, "request_body_bytes"), PAYLOAD_BYTES);
        assert_eq!(case["certificates"][0]["key"], "RSA", "{}", case["name"]);
        assert!(
            sends(&case, "client", "CertificateVerify"),
            "{}",
            case["name"]
        );
    }
}

#[test]
#[ignore = "needs Mbed TLS, wolfSSL and a C compiler"]
fn a_ticket_spares_the_certificate() {
    for case in every_pair("--connection resumed") {
        assert_eq!(case["negotiated"]["resumed"], true, "{}", case["name"]);
        assert!(sends(&case, "server", "Finished"), "{}", case["name"]);
        assert!(!sends(&case, "server", "Certificate"), "{}", case["name"]);
    }
}
