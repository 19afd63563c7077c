//! `crypto --library`: each library's own algorithms.

use serde_json::Value;

use super::{assert_refused, crypto, rows, summary};
use crate::support::{self, Folder, list, median};

const SHARED: &str = "aes-128-gcm chacha20-poly1305 sha256 hmac-sha256 x25519 p-256 --size 1KiB";

/// Each library must have passed the checks of every shared algorithm, and been timed.
fn assert_all_timed(found: &Value, libraries: &[&str]) {
    for (algorithm, operation) in [
        ("AES-128-GCM", "decrypt"),
        ("ChaCha20-Poly1305", "encrypt"),
        ("SHA-256", "hash"),
        ("HMAC-SHA256", "make"),
        ("X25519", "agree"),
        ("ECDH-P-256", "agree"),
        ("ECDSA-P-256", "sign"),
        ("ECDSA-P-256", "verify"),
    ] {
        let rows = rows(found, algorithm, operation);
        let names = Vec::from_iter(rows.iter().map(|row| row["library"].as_str().unwrap()));
        assert_eq!(names, libraries, "{algorithm} {operation}");
        for row in rows {
            assert!(row["skipped"].is_null(), "{row}");
            assert!(median(row, "operation_s") > 0.0);
        }
    }
    for build in list(&found["libraries"]) {
        assert!(build["build"].as_str().unwrap().contains("assembly"));
    }
}

#[test]
fn the_built_in_libraries_stand_side_by_side_and_come_back_from_a_file() {
    let folder = Folder::new();
    let saved = folder.path("crypto.jsonl");
    let live = crypto(&format!(
        "{SHARED} rc4 --library openssl,rustls -n 1 -o {saved}"
    ));
    assert_eq!(support::run(&["report", &saved]).stdout, live.stdout);
    let line = live.stdout.lines().find(|line| line.contains("RC4"));
    assert!(line.unwrap().ends_with("lacks it"), "{}", live.stdout);
    assert!(live.stdout.contains("times as long as OpenSSL"));

    let found = support::run(&["report", &saved, "--json"]).json();
    assert_all_timed(&found, &["openssl", "rustls"]);
    let mut results = list(&found["results"]).iter();
    let lacking = results.find(|row| row["algorithm"] == "RC4" && row["library"] == "rustls");
    assert!(lacking.unwrap()["metrics"]["operation_s"].is_null());
    assert!(lacking.unwrap()["unavailable"]["operation_s"].is_string());
}

#[test]
fn a_wrong_library_or_header_is_named() {
    assert_refused("sha256 --library gnutls", 2, "wolfssl");
    assert_refused("sha256 --library mbedtls=/no/such", 2, "/no/such");
    assert_refused("sha256 --library-config small.h", 2, "source tree");
}

#[test]
#[ignore = "needs Mbed TLS, wolfSSL and a C compiler"]
fn a_c_library_is_timed_with_its_own_code() {
    let found = summary(&format!("{SHARED} --library openssl,mbedtls,wolfssl -n 5"));
    assert_all_timed(&found, &["openssl", "mbedtls", "wolfssl"]);
    // Mbed TLS has no code of its own for P-256, and takes over ten times as long.
    let verifying = rows(&found, "ECDSA-P-256", "verify");
    let [openssl, mbedtls] = [0, 1].map(|at| median(verifying[at], "operation_s"));
    assert!(mbedtls > 3.0 * openssl, "{mbedtls} {openssl}");
    assert_refused("sha256 --library mbedtls --no-acceleration", 2, "Mbed TLS");
}
