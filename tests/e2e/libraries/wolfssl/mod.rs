//! What is particular to wolfSSL: Debian's build, and a source tree with and without settings.

use serde_json::Value;

use super::algorithms::is_timed;
use crate::support::{Outcome, Running, Serve, cases, list, median, tlscost, words};

const DEVICE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/e2e/libraries/wolfssl/device.h"
);

fn tree() -> String {
    let folder = std::env::var("TLSCOST_WOLFSSL_TREE").expect(".ci/run sets TLSCOST_WOLFSSL_TREE");
    format!("wolfssl={folder}")
}

fn run(flags: &str) -> Outcome {
    let mut command = tlscost();
    command.args(words("run -n 1 --warmup 0 --size 3000 --json"));
    // Without optimisation a tree compiles in half the time.
    Running::start(command.args(words(flags)).env("CFLAGS", "-O0")).finish()
}

/// The one TLS case of a run, which must have been the connection that was asked for.
#[track_caller]
fn measured(flags: &str) -> Value {
    let outcome = run(flags);
    assert_eq!(outcome.status, 0, "{flags}\n{}", outcome.stderr);
    let case = cases(&outcome.json()).last().unwrap().clone();
    assert_eq!(case["samples"]["ok"], 1, "{flags}: {}", case["errors"]);
    assert!(!case["negotiated"].is_null(), "{flags}\n{}", outcome.stderr);
    case
}

/// With OpenSSL at the other end, as client and as server.
#[track_caller]
fn at_each_end(library: &str, flags: &str) -> [Value; 2] {
    ["--library", "--server-library"].map(|end| measured(&format!("{end} {library} {flags}")))
}

#[track_caller]
fn assert_lacks(flags: &str, what: &str) {
    let said = words(&run(flags).stderr).join(" ");
    assert!(said.contains(&format!("wolfSSL has no {what}")), "{said}");
}

#[test]
#[ignore = "needs wolfSSL and a C compiler"]
fn debians_build_does_what_it_claims() {
    for flags in [
        "--tls 1.3 --key-type ed25519 --auth mutual --group X448",
        "--tls 1.3 --key-type ecdsa-p384 --group ffdhe2048 --cipher TLS_AES_128_CCM_SHA256",
        "--tls 1.3 --chain-depth 3 --max-fragment 512",
        "--tls 1.3 --auth psk --cipher TLS_CHACHA20_POLY1305_SHA256",
        "--tls 1.3 --auth psk-only",
        "--tls 1.2 --auth psk --group P-256",
        "--tls 1.2 --key-type rsa-2048 --cipher DHE-RSA-AES128-GCM-SHA256",
        "--tls 1.2 --connection resumed --resume-by id --max-fragment 1024",
    ] {
        at_each_end("wolfssl", flags);
    }
    let case = measured("--server-library wolfssl --tls 1.3 --tickets 3");
    let names = case["messages"].to_string();
    assert_eq!(names.matches("NewSessionTicket").count(), 3);
}

#[test]
#[ignore = "needs wolfSSL and a C compiler"]
fn what_debians_build_lacks_is_named() {
    for (flags, what) in [
        ("--tls 1.3 --group X25519MLKEM768", "X25519MLKEM768"),
        ("--tls 1.3 --connection 0rtt", "0rtt"),
        ("--tls 1.3 --auth raw-key", "raw-key"),
        ("--tls 1.2 --auth psk --group X25519", "X25519 with a PSK"),
    ] {
        assert_lacks(&format!("--library wolfssl {flags}"), what);
    }
}

#[test]
#[ignore = "needs wolfSSL's source and a C compiler"]
fn a_new_tree_has_early_data_hybrid_exchange_and_raw_keys() {
    for case in at_each_end(&tree(), "--tls 1.3 --connection 0rtt") {
        assert_eq!(case["negotiated"]["early_data"], true);
    }
    for case in at_each_end(&tree(), "--tls 1.3 --group X25519MLKEM768") {
        assert_eq!(case["negotiated"]["group"], "X25519MLKEM768");
    }
    at_each_end(&tree(), "--tls 1.3 --auth raw-key");
    at_each_end(&tree(), "--tls 1.2 --auth psk-only");
    measured(&format!(
        "--library {} --server-library rustls --tls 1.3 --connection resumed",
        tree()
    ));
    let case = measured(&format!("--library {} --tls 1.2", tree()));
    assert_eq!(case["ticket_lifetime_s"], 7200);
}

#[test]
#[ignore = "needs wolfSSL's source and a C compiler"]
fn a_new_trees_key_encapsulation_agrees_with_openssl() {
    let mut command = tlscost();
    command.args(words(
        "crypto ml-kem-768 x25519mlkem768 -n 1 --duration 1ms --json --library",
    ));
    let outcome = Running::start(command.arg(tree()).env("CFLAGS", "-O0")).finish();
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    let timed = Vec::from_iter(list(&outcome.json()["results"]).iter().map(is_timed));
    assert_eq!(timed, [true; 6]);
}

#[test]
#[ignore = "needs wolfSSL and a C compiler"]
fn a_ticket_that_debians_build_cannot_take_is_explained() {
    let server = Serve::start(&["--server-library", "rustls"]);
    let url = format!(
        "https://127.0.0.1:{}/get_response?size={{size}}",
        server.https_port
    );
    let outcome = run(&format!("{url} -k --library wolfssl --tls 1.3"));
    assert!(
        outcome.stderr.contains("WOLFSSL_TICKET_NONCE_MALLOC"),
        "{}",
        outcome.stderr
    );
}

#[test]
#[ignore = "needs wolfSSL's source and a C compiler"]
fn a_boards_settings_run_here_and_limit_what_is_offered() {
    let device = format!("--library {} --library-config {DEVICE}", tree());
    let case = measured(&format!("{device} --tls 1.3"));
    assert_eq!(case["negotiated"]["group"], "P-256");
    assert_eq!(case["certificates"][0]["subject"], "CN=localhost");
    let debians = measured("--library wolfssl --tls 1.3 --group P-256");
    for metric in ["heap_peak_bytes", "code_bytes"] {
        assert!(2.0 * median(&case, metric) < median(&debians, metric));
    }
    assert_lacks(&format!("{device} --tls 1.3 --protocol http2"), "ALPN");
    assert_lacks(&format!("{device} --tls 1.2"), "TLS 1.2");
    assert_lacks(&format!("{device} --tls 1.3 --group P-384"), "P-384");
}
