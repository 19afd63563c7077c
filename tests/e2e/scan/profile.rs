//! What a scan says of servers whose configuration is known.

use openssl::ssl::{self, AlpnError, SslOptions, SslSessionCacheMode, SslVerifyMode, SslVersion};
use openssl::x509::X509;
use serde_json::json;

use super::servers::Https;
use super::{scan, texts};
use crate::support::Serve;

#[test]
fn suites_groups_and_order_are_those_configured() {
    let server = Https::with(|context, _| {
        let old = "ECDHE-ECDSA-AES256-GCM-SHA384:ECDHE-ECDSA-AES128-GCM-SHA256";
        context.set_cipher_list(old).unwrap();
        context.set_ciphersuites("TLS_AES_256_GCM_SHA384").unwrap();
        context
            .set_groups_list("X25519MLKEM768:X25519:P-384:P-256")
            .unwrap();
        context.set_options(SslOptions::CIPHER_SERVER_PREFERENCE);
        context.set_alpn_select_callback(|_, offered| {
            ssl::select_next_proto(b"\x02h2\x08http/1.1", offered).ok_or(AlpnError::NOACK)
        });
        context.set_status_callback(|_| Ok(false)).unwrap();
    });
    let found = scan(server.port, &server.trust());
    let (versions, old) = (&found["versions"], &found["versions"]["1.2"]);
    for version in ["ssl3", "1.0", "1.1"] {
        assert_eq!(versions[version]["status"], "refused", "{version}");
    }
    assert_eq!(texts(&versions["1.3"]["ciphers"], "id"), ["0x1302"]);
    assert_eq!(texts(&old["ciphers"], "id"), ["0xc02c", "0xc02b"]);
    assert_eq!(old["groups"], json!(["X25519", "P-384", "P-256"]));
    assert_eq!(old["order"], "server");
    assert_eq!(found["post_quantum_groups"], json!(["X25519MLKEM768"]));
    assert_eq!(found["default"]["group"], "X25519MLKEM768");
    assert_eq!(found["software"], "mock/1");
    assert_eq!(found["alpn"], json!(["h2", "http/1.1"]));
    assert_eq!(found["ocsp_stapling"], false);
    assert_eq!(found["large_hello"]["status"], "accepted");
    assert_eq!(
        found["certificate"]["chain_bytes"],
        server.site.certificate_bytes
    );
    assert_eq!(found["certificate"]["key_bits"], 256);
    assert_eq!(found["certificate"]["trusted"], true);
    assert_eq!(
        texts(&found["resumption"]["attempts"], "status"),
        ["accepted"; 3]
    );
    assert_eq!(found["resumption"]["ticket_lifetime_s"], 7200);
    assert_eq!(found["early_data"]["status"], "refused");
    assert_eq!(found["findings"], json!([]));
    assert_eq!(found["mozilla"]["intermediate"]["meets"], true);
    assert_eq!(
        found["mozilla"]["modern"]["violations"],
        json!(["accepts TLS 1.2"])
    );
}

#[test]
fn a_wasteful_server_is_given_its_prices() {
    let mut root_bytes = 0;
    let server = Https::with(|context, site| {
        let root = X509::from_pem(&std::fs::read(site.path("ca.pem")).unwrap()).unwrap();
        root_bytes = root.to_der().unwrap().len();
        context.add_extra_chain_cert(root).unwrap();
        context.set_groups_list("P-384").unwrap();
        // It still hands out tickets, but keeps nothing to match them with.
        context.set_options(SslOptions::NO_TICKET);
        context.set_session_cache_mode(SslSessionCacheMode::OFF);
    });
    let found = scan(server.port, "");
    let findings = &found["findings"];
    assert_eq!(
        texts(findings, "code"),
        ["root_sent", "no_resumption", "hello_retry"]
    );
    assert_eq!(findings[0]["cost_bytes"], root_bytes);
    assert_eq!(findings[2]["cost_round_trips"], 1);
    assert_eq!(found["resumption"]["supported"], false);
    assert_eq!(found["certificate"]["trusted"], false);
    assert_eq!(texts(&found["warnings"], "code"), ["untrusted"]);
}

#[test]
fn an_id_is_told_from_a_ticket() {
    let server = Https::with(|context, _| {
        context
            .set_max_proto_version(Some(SslVersion::TLS1_2))
            .unwrap();
        context.set_options(SslOptions::NO_TICKET);
    });
    let found = scan(server.port, "-k --no-http");
    assert_eq!(found["resumption"]["by_id"]["status"], "accepted");
    assert_eq!(found["resumption"]["by_ticket"]["status"], "refused");
    assert_eq!(found["versions"]["1.2"]["order"], "client");
    assert_eq!(texts(&found["findings"], "code"), ["no_tls13"]);
    assert!(server.acceptor.results().iter().all(String::is_empty));
}

#[test]
fn a_request_for_a_certificate_is_told_from_a_demand() {
    let demand = SslVerifyMode::PEER | SslVerifyMode::FAIL_IF_NO_PEER_CERT;
    for version in [SslVersion::TLS1_2, SslVersion::TLS1_3] {
        for (mode, expected) in [(SslVerifyMode::PEER, "requested"), (demand, "required")] {
            let server = Https::with(|context, _| {
                context.set_max_proto_version(Some(version)).unwrap();
                context.set_verify(mode);
            });
            let found = scan(server.port, "-k");
            assert_eq!(found["client_certificate"], expected, "{version:?}");
            assert_eq!(found["certificate"]["key_bits"], 256);
            let resumes = (expected == "requested").then_some(true);
            assert_eq!(found["resumption"]["supported"], json!(resumes));
        }
    }
}

#[test]
fn early_data_and_a_long_chain_are_seen() {
    let server = Serve::start(&["--connection", "0rtt", "--chain-size", "20000"]);
    let found = scan(server.https_port, "-k");
    assert_eq!(found["early_data"]["status"], "accepted");
    assert_eq!(found["certificate"]["chain_bytes"], 20_000);
    assert_eq!(
        texts(&found["findings"], "code"),
        ["first_flight_over_window"]
    );
    assert_eq!(found["findings"][0]["cost_round_trips"], 1);
    let found = scan(server.https_port, "-k --initcwnd 20");
    assert_eq!(found["findings"], json!([]));
}

#[test]
fn an_old_server_is_profiled_in_full() {
    let flags = "--tls 1.0 --cipher RC4-MD5 --key-type rsa-1024";
    let server = Serve::start(&Vec::from_iter(flags.split(' ')));
    let found = scan(server.https_port, "-k");
    assert_eq!(found["default"]["cipher"], "TLS_RSA_WITH_RC4_128_MD5");
    assert_eq!(found["default"]["group"], json!(null));
    assert_eq!(found["forward_secrecy"], "none");
    assert_eq!(found["certificate"]["key_bits"], 1024);
    assert_eq!(found["mozilla"]["intermediate"]["meets"], false);
}
