//! The C libraries' single algorithms. `crypto` fails if an output is not the same as OpenSSL's.

use serde_json::Value;

use super::at_hand;
use crate::support::{cases, list, measure, run_line, words};

const OF_ALL: &str = "aes-128-gcm aes-128-ccm aes-256-cbc chacha20-poly1305 sha256 hmac-sha384 \
    x25519 p-256 ffdhe2048 rsa-2048";

/// The rows of these algorithms in one library.
#[track_caller]
fn rows(library: &str, algorithms: &str) -> Vec<Value> {
    let outcome = run_line(&format!(
        "crypto {algorithms} --library {library} --size 1KiB -n 1 --duration 1ms --json"
    ));
    assert_eq!(outcome.status, 0, "{library}: {}", outcome.stderr);
    list(&outcome.json()["results"]).to_vec()
}

pub fn is_timed(row: &Value) -> bool {
    row["metrics"]["operation_s"]["median"].as_f64() > Some(0.0)
}

#[test]
#[ignore = "needs Mbed TLS, wolfSSL and a C compiler"]
fn each_library_times_what_it_has_and_names_what_it_lacks() {
    for library in at_hand::in_c() {
        let flag = library.flag();
        let rows = rows(&flag, &format!("{OF_ALL} ed25519 ml-kem-768"));
        assert!(rows.len() > 30, "{flag}");
        let is_mbedtls_4 = std::env::var("TLSCOST_MBEDTLS4").is_ok_and(|it| flag.ends_with(&it));
        for row in rows {
            let is_had = match (row["algorithm"].as_str().unwrap(), &row["operation"]) {
                ("ML-KEM-768", _) => false,
                ("Ed25519", _) => library.name == "wolfssl",
                ("RSA-2048", doing) if doing == "encrypt" || doing == "decrypt" => !is_mbedtls_4,
                _ => true,
            };
            assert_eq!(row["library"], flag);
            assert_eq!(is_timed(&row), is_had, "{row}");
            assert_eq!(row["skipped"].is_null(), is_had, "{row}");
        }
    }
}

#[test]
#[ignore = "needs Mbed TLS, wolfSSL and a C compiler"]
fn a_handshake_is_explained_with_the_algorithms_of_each_end() {
    for library in at_hand::in_c() {
        let flag = library.flag();
        let summary = measure(&words(&format!(
            "--library {flag} --server-library {flag} --tls 1.2 --auth mutual -n 1 --explain"
        )));
        let split = &cases(&summary)[1]["cpu_split"];
        for side in ["client", "server"] {
            for part in ["key_exchange_s", "signing_s", "verifying_s"] {
                assert!(split[side][part].as_f64() > Some(0.0), "{flag}: {split}");
            }
        }
    }
}
