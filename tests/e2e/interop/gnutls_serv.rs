//! Our client against GnuTLS, which shares no code with it and still has the old suites.

use serde_json::Value;

use super::harness::{
    SAMPLES, assert_contains, client_certificate_flags, measure, measure_counted,
};
use crate::peers::Config;
use crate::peers::gnutls::{Gnutls, PSK, PSK_IDENTITY};
use crate::peers::site::Key;

#[track_caller]
fn counted(server: &Gnutls, flags: &str) -> Value {
    measure_counted(&server.site, "https", server.https_port, "/", flags)
}

#[test]
#[ignore = "needs gnutls-serv"]
fn old_and_rare_suites_work_when_asked_for() {
    for (version, suite, description, is_insecure) in [
        (
            "1.0",
            "TLS_RSA_WITH_RC4_128_SHA",
            "(RSA)-(ARCFOUR-128)-(SHA1)",
            true,
        ),
        (
            "1.1",
            "TLS_RSA_WITH_3DES_EDE_CBC_SHA",
            "(RSA)-(3DES-CBC)-(SHA1)",
            true,
        ),
        (
            "1.2",
            "TLS_DHE_RSA_WITH_AES_128_CCM",
            "(AES-128-CCM)",
            false,
        ),
        ("1.3", "TLS_AES_128_CCM_8_SHA256", "(AES-128-CCM-8)", false),
    ] {
        let server = Gnutls::start(&Config {
            versions: &["1.0", "1.1", "1.2", "1.3"],
            suites: Some("+ARCFOUR-128:+3DES-CBC:+AES-128-CCM-8"),
            key: Key::Rsa(2048),
            ..Config::default()
        });
        let case = counted(&server, &format!("--tls {version} --cipher {suite}"));
        assert_eq!(case["negotiated"]["cipher"], suite);
        assert_contains(&server.daemon.output(), &format!("- Version: TLS{version}"));
        assert_contains(&server.daemon.output(), description);
        if is_insecure {
            assert!(!case["insecure"].as_array().unwrap().is_empty(), "{suite}");
        }
    }
}

#[test]
#[ignore = "needs gnutls-serv"]
fn both_agree_on_the_group() {
    let server = Gnutls::start(&Config::default());
    for (group, description) in [
        ("X448", "(ECDHE-X448)"),
        ("P-521", "(ECDHE-SECP521R1)"),
        ("ffdhe2048", "(DHE-FFDHE2048)"),
    ] {
        let case = counted(&server, &format!("--tls 1.3 --group {group}"));
        assert_eq!(case["negotiated"]["group"], group);
        assert_contains(&server.daemon.output(), description);
    }
}

#[test]
#[ignore = "needs gnutls-serv"]
fn a_certificate_that_no_browser_takes_is_measured_with_a_wider_offer() {
    let server = Gnutls::start(&Config {
        key: Key::Ed25519,
        ..Config::default()
    });
    let case = measure(&server.site, &server.https("/"), "");
    assert_eq!(case["certificates"][0]["key"], "ED25519");
}

#[test]
#[ignore = "needs gnutls-serv"]
fn both_agree_on_resumption() {
    for flags in [
        "--tls 1.3",
        "--tls 1.2 --resume-by ticket",
        "--tls 1.2 --resume-by id",
    ] {
        let server = Gnutls::start(&Config::default());
        counted(&server, &format!("--connection resumed {flags}"));
        // The heap pass resumes too, and may end before the server has printed it.
        let resumed = server
            .daemon
            .output()
            .matches("This is a resumed session")
            .count();
        assert!(
            (SAMPLES..=SAMPLES + 1).contains(&resumed),
            "{flags}: {resumed}"
        );
    }
}

#[test]
#[ignore = "needs gnutls-serv"]
fn a_client_certificate_is_verified() {
    let server = Gnutls::start(&Config {
        require_client_certificate: true,
        ..Config::default()
    });
    counted(&server, &client_certificate_flags(&server.site));
    assert_contains(&server.daemon.output(), "CN=Test client");
}

#[test]
#[ignore = "needs gnutls-serv"]
fn a_pre_shared_key_replaces_the_certificate() {
    for version in ["1.2", "1.3"] {
        let suites = Some("+PSK:+ECDHE-PSK:+DHE-PSK");
        let server = Gnutls::start(&Config {
            suites,
            ..Config::default()
        });
        let flags = format!("--tls {version} --auth psk --psk {PSK} --psk-identity {PSK_IDENTITY}");
        let case = counted(&server, &flags);
        assert_eq!(case["certificates"], serde_json::json!([]));
        assert_contains(
            &server.daemon.output(),
            &format!("Connected as '{PSK_IDENTITY}'"),
        );
    }
}
