//! Scans of servers that are broken, picky or not there.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use openssl::ssl::{SslFiletype, SslVersion};
use serde_json::json;

use super::servers::{Https, REFUSAL, gate, offered, scripted, server_hello, silent};
use super::{scan, texts};
use crate::peers::site::{Key, Site};
use crate::support::{free_port, run_line};

const EXPORT_RC2: u16 = 0x0006;

#[test]
fn a_port_without_a_profile_says_why() {
    let quiet = silent();
    let banner = scripted(|_| b"SSH-2.0-\x1b[2J\r\n".to_vec());
    let refusing = scripted(|_| REFUSAL.to_vec());
    let closing = scripted(|_| Vec::new());
    for (port, timeout, words, status) in [
        (free_port(), "20s", "closed", "inconclusive"),
        (quiet.port, "300ms", "silent", "inconclusive"),
        (banner.port, "20s", "does not speak TLS", "inconclusive"),
        (closing.port, "20s", "closed the connection", "inconclusive"),
        (refusing.port, "20s", "refused every", "refused"),
    ] {
        let outcome = run_line(&format!(
            "scan 127.0.0.1:{port} -k --json --timeout {timeout}"
        ));
        assert!(
            outcome.status == 1 && outcome.stderr.contains(words),
            "{outcome:?}"
        );
        assert!(!outcome.stderr.contains('\x1b'));
        assert_eq!(outcome.json()["versions"]["1.2"]["status"], status);
        assert_eq!(outcome.json()["mozilla"], json!(null));
    }
    // The reachability test, and one round of hellos.
    assert!(quiet.results().len() <= 5);
}

#[test]
fn a_suite_and_a_version_that_the_library_lacks_are_found() {
    // Some servers refuse with an alert, and some by hanging up.
    for refusal in [REFUSAL.to_vec(), Vec::new()] {
        let server = scripted(move |hello| match offered(hello) {
            (_, suites) if suites.contains(&EXPORT_RC2) => server_hello(0x0300, EXPORT_RC2),
            _ => refusal.clone(),
        });
        let found = scan(server.port, "-k");
        let ssl3 = &found["versions"]["ssl3"];
        assert_eq!(
            texts(&ssl3["ciphers"], "name"),
            ["TLS_RSA_EXPORT_WITH_RC2_CBC_40_MD5"]
        );
        assert_eq!(ssl3["ciphers"][0]["measurable"], false);
        assert_eq!(ssl3["incomplete"], json!(null));
        assert_eq!(found["versions"]["1.2"]["status"], "refused");
        assert_eq!(found["versions"]["1.3"]["status"], "refused");
        assert_eq!(found["resumption"]["supported"], json!(null));
        let reason = found["unavailable"]["default"].as_str().unwrap();
        assert!(reason.contains("not testable"), "{reason}");
    }
}

#[test]
fn dropping_every_second_connection_changes_nothing() {
    let server = Https::with(|_, _| {});
    let count = AtomicUsize::new(0);
    let erratic = gate(server.port, move |_| count.fetch_add(1, SeqCst) % 2 == 1);
    let (direct, gated) = (scan(server.port, "-k"), scan(erratic.port, "-k"));
    for key in ["versions", "resumption", "large_hello", "alpn", "mozilla"] {
        assert_eq!(direct[key], gated[key], "{key}");
    }
}

#[test]
fn an_internal_error_is_a_refusal_only_while_other_hellos_are_answered() {
    const INTERNAL_ERROR: [u8; 7] = [21, 3, 1, 0, 2, 2, 80];
    const SUITES: [u16; 3] = [0x002f, 0x0035, 0x009c];
    let offer = |refusal: [u8; 7], fails: fn(usize) -> bool| {
        let count = AtomicUsize::new(0);
        let server = scripted(move |hello| {
            let (version, suites) = offered(hello);
            match SUITES.into_iter().find(|suite| suites.contains(suite)) {
                Some(_) if version == 0x0303 && fails(count.fetch_add(1, SeqCst)) => {
                    INTERNAL_ERROR.to_vec()
                }
                Some(suite) if version == 0x0303 => server_hello(version, suite),
                _ => refusal.to_vec(),
            }
        });
        let found = scan(server.port, "-k")["versions"]["1.2"].clone();
        (
            texts(&found["ciphers"], "id").len(),
            found["incomplete"].is_string(),
        )
    };
    assert_eq!(offer(INTERNAL_ERROR, |_| false), (3, false));
    assert_eq!(offer(REFUSAL, |count| count % 2 == 1), (3, false));
    assert_eq!(offer(REFUSAL, |count| count >= 2), (2, true));
}

#[test]
fn a_second_certificate_counts_in_the_verdict() {
    for (bits, meets) in [(2048, true), (1024, false)] {
        let second = Site::new(Key::Rsa(bits));
        let server = Https::with(|context, _| {
            context.set_security_level(0);
            context
                .set_min_proto_version(Some(SslVersion::TLS1_2))
                .unwrap();
            context.set_groups_list("X25519:P-256").unwrap();
            let suites = "ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-RSA-AES128-GCM-SHA256";
            context.set_cipher_list(suites).unwrap();
            context
                .set_certificate_chain_file(second.path("server.pem"))
                .unwrap();
            context
                .set_private_key_file(second.path("server.key"), SslFiletype::PEM)
                .unwrap();
        });
        let found = scan(server.port, "-k");
        assert_eq!(found["certificate"]["key_bits"], 256);
        assert_eq!(
            found["mozilla"]["intermediate"]["meets"], meets,
            "{}",
            found["mozilla"]
        );
    }
}

#[test]
fn a_limit_on_the_suites_in_a_hello_hides_none() {
    let server = Https::with(|_, _| {});
    let picky = gate(server.port, |hello| offered(hello).1.len() <= 128);
    let suites = |port| {
        let found = scan(port, "-k");
        let mut ids = texts(&found["versions"]["1.2"]["ciphers"], "id");
        ids.sort_unstable();
        ids.join(" ")
    };
    assert_eq!(suites(picky.port), suites(server.port));
}

#[test]
fn a_failing_large_hello_is_not_a_missing_group() {
    let server = Https::with(|_, _| {});
    let narrow = gate(server.port, |hello| hello.len() <= 1400);
    let found = scan(narrow.port, "-k");
    assert_eq!(found["large_hello"]["status"], "refused");
    let groups = found["post_quantum_groups"].as_array().unwrap();
    assert!(groups.contains(&json!("X25519MLKEM768")));
    assert!(texts(&found["findings"], "code").contains(&"large_hello_fails"));
    assert_eq!(found["certificate"]["key_bits"], 256);
}

#[test]
fn a_suite_that_was_not_offered_ends_the_search() {
    let server = scripted(|hello| server_hello(offered(hello).0, 0x002f));
    let found = scan(server.port, "-k");
    assert_eq!(
        texts(&found["versions"]["1.0"]["ciphers"], "id"),
        ["0x002f"]
    );
    assert!(found["versions"]["1.0"]["incomplete"].is_string());
}

#[test]
fn no_more_than_four_hellos_wait_at_once() {
    let (waiting, most) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let seen = most.clone();
    let server = scripted(move |_| {
        seen.fetch_max(waiting.fetch_add(1, SeqCst) + 1, SeqCst);
        std::thread::sleep(Duration::from_millis(30));
        waiting.fetch_sub(1, SeqCst);
        REFUSAL.to_vec()
    });
    run_line(&format!("scan 127.0.0.1:{} -k", server.port));
    assert!((1..=4).contains(&most.load(SeqCst)));
}

#[test]
fn what_is_no_host_is_wrong_usage() {
    for host in [
        "127.0.0.1:99999",
        "127.0.0.0/30",
        "http://127.0.0.1/",
        ":443",
    ] {
        assert_eq!(run_line(&format!("scan {host}")).status, 2, "{host}");
    }
}
