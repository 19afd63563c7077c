//! Our client against Go's `crypto/tls`, for post-quantum key exchange.

use super::harness::{SAMPLES, assert_body_bytes, measure_counted, message_bytes};
use crate::peers::go::Go;
use crate::peers::site::PAGE_BYTES;

#[test]
#[ignore = "needs Go 1.24 or later"]
fn the_hybrid_adds_the_ml_kem_key_and_ciphertext() {
    let go = Go::start();
    let [classical, hybrid] = ["X25519", "X25519MLKEM768"].map(|group| {
        let flags = format!("--tls 1.3 --group {group}");
        let case = measure_counted(&go.site, "https", go.https_port, "/", &flags);
        assert_eq!(case["negotiated"]["group"], group);
        assert_body_bytes(&case, PAGE_BYTES);
        case
    });
    let growth = |from, name| {
        message_bytes(&hybrid, from, name).unwrap() - message_bytes(&classical, from, name).unwrap()
    };
    // ML-KEM-768 has a key of 1,184 B and a ciphertext of 1,088 B.
    assert_eq!(growth("server", "ServerHello"), 1088);
    // OpenSSL leaves out the point formats if no group is a plain curve.
    assert!(growth("client", "ClientHello").abs_diff(1184) <= 16);
}

#[test]
#[ignore = "needs Go 1.24 or later"]
fn a_browsers_offer_gets_the_hybrid_and_resumes() {
    let go = Go::start();
    let case = measure_counted(
        &go.site,
        "https",
        go.https_port,
        "/",
        "--connection resumed",
    );
    assert_eq!(case["negotiated"]["group"], "X25519MLKEM768");
    let requests = go.requests();
    assert_eq!(requests.len(), 1 + SAMPLES);
    for request in &requests[1..] {
        assert_eq!(request["resumed"], true);
        assert_eq!(request["cipher"], case["negotiated"]["cipher"]);
    }
}
