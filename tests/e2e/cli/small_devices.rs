//! What small devices tune: fragment length, certificate compression, raw keys and bare PSKs.

use super::summary::{assert_mentions, assert_near, number, run};
use crate::support::Serve;

const PSK: &str = "--psk 000102030405060708090a0b0c0d0e0f";

fn url(serve: &Serve) -> String {
    format!(
        "https://localhost:{}/get_response?size=100",
        serve.https_port
    )
}

#[track_caller]
fn assert_mismatched(flags: String, reason: &str) {
    let summary = run(flags).exits(1);
    assert_eq!(summary.last().samples(), [0, 0, 2]);
    assert_mentions(
        summary.last()["errors"][0]["message"].as_str().unwrap(),
        &[reason],
    );
}

#[test]
fn smaller_fragments_cost_a_header_and_a_tag_for_each_record() {
    let flags = "--protocol raw --size 16384 --connection full,resumed,kept-alive";
    for (version, overhead) in [("1.2", 29.0), ("1.3", 22.0)] {
        let summary = run(format!(
            "--tls {version} --max-fragment off,512,4096 {flags}"
        ))
        .succeeds();
        let cases = summary.tls_cases();
        let kept = cases[6..]
            .iter()
            .map(|case| case.mean("received_bytes") - 16_384.0);
        assert_eq!(
            Vec::from_iter(kept),
            [1.0, 32.0, 4.0].map(|records| records * overhead)
        );
    }
}

#[test]
fn a_server_that_ignores_what_was_asked_gives_no_sample() {
    let rustls = Serve::start(&["--library", "rustls"]);
    let openssl = Serve::start(&[]);
    for version in ["1.2", "1.3"] {
        for kind in ["full", "resumed", "kept-alive"] {
            let flags = format!("{} -k --tls {version} --connection {kind}", url(&rustls));
            assert_mismatched(format!("{flags} --max-fragment 512"), "ignored the request");
        }
    }
    let flags = format!("{} -k", url(&openssl));
    assert_mismatched(
        format!("{flags} --library rustls --cert-compression zlib"),
        "did not compress",
    );
    assert_mismatched(format!("{flags} --auth raw-key"), "not a raw key");
    let exchanging = Serve::start(&crate::support::words(PSK));
    let flags = format!("{} {PSK} --auth psk-only --tls 1.3", url(&exchanging));
    assert_mismatched(flags, "made a key exchange");
}

#[test]
fn a_raw_key_takes_the_place_of_the_certificate() {
    let summary = run("--auth raw-key --tls 1.2,1.3 --key-type ecdsa-p256,ed25519").succeeds();
    let sent = |case: &&super::summary::Case| {
        number(&case.message("server", "Certificate").unwrap()["bytes"])
    };
    // The keys' SubjectPublicKeyInfo has 91 and 44 bytes (RFC 5480, RFC 8410).
    assert_eq!(
        Vec::from_iter(summary.tls_cases().iter().map(sent)),
        [7.0 + 91.0, 7.0 + 44.0, 13.0 + 91.0, 13.0 + 44.0]
    );
}

#[test]
fn a_raw_key_is_trusted_only_if_it_is_the_pinned_one() {
    let [own, other] = [(); 2].map(|()| Serve::start(&["--auth", "raw-key"]));
    let asking = || run(format!("{} --auth raw-key", url(&own)));
    asking().with("--cacert", &own.ca).succeeds();
    asking()
        .with("--cacert", &other.ca)
        .fails(&["handshake"], "certificate");
    assert_mentions(&asking().is_refused(), &["public key", "--cacert"]);
}

#[test]
fn a_bare_psk_has_no_key_exchange_and_is_marked() {
    let summary = run("--auth psk,psk-only --tls 1.2,1.3 --connection full,resumed").succeeds();
    let cases = summary.tls_cases();
    for case in cases
        .iter()
        .filter(|case| case["settings"]["auth"] == "psk-only")
    {
        assert!(case["negotiated"]["group"].is_null());
        assert!(case.message("server", "ServerKeyExchange").is_none());
        assert_eq!(
            case["insecure"][0],
            "the key exchange has no forward secrecy"
        );
    }
    // The server's hello lacks a key share of X25519, which takes 40 bytes.
    let hello =
        |index: usize| number(&cases[index].message("server", "ServerHello").unwrap()["bytes"]);
    assert_near(hello(4) - hello(6), 40.0, 0.0);
}

#[test]
fn compression_needs_rustls_at_both_ends() {
    let refusal = run("--cert-compression zlib").is_refused();
    assert_mentions(
        &refusal,
        &["OpenSSL has no zlib", "rustls", "--server-library"],
    );
    let flags = "--library rustls --server-library rustls --chain-depth 3";
    let summary = run(format!(
        "{flags} --cert-compression off,zlib,brotli --baseline cert-compression=off"
    ))
    .succeeds();
    for case in &summary.tls_cases()[1..] {
        assert!(number(&case["cost"]["received_bytes"]["difference"]) < -50.0);
    }
}

#[test]
fn explain_counts_the_signature_behind_a_raw_key_or_a_compressed_certificate() {
    for flags in [
        "--auth raw-key --key-type ecdsa-p256,rsa-2048,ed25519,ml-dsa-44",
        "--library rustls --server-library rustls --cert-compression zlib",
    ] {
        for case in run(format!("{flags} --explain")).succeeds().tls_cases() {
            let split = &case["cpu_split"];
            assert!(number(&split["client"]["verifying_s"]) > 0.0, "{split}");
            assert!(number(&split["server"]["signing_s"]) > 0.0, "{split}");
        }
    }
}
