//! Our client against Apache httpd.

use super::harness::{
    SAMPLES, assert_body_bytes, client_certificate_flags, fail_to_measure, measure, measure_counted,
};
use crate::peers::Config;
use crate::peers::apache::Apache;
use crate::peers::site::{Key, PAGE_BYTES};

#[test]
#[ignore = "needs apache2"]
fn the_log_agrees_on_version_suite_and_resumption() {
    for (version, suite, key) in [
        ("1.2", "ECDHE-RSA-CHACHA20-POLY1305", Key::Rsa(2048)),
        ("1.3", "TLS_AES_256_GCM_SHA384", Key::EcdsaP384),
    ] {
        for (connection, priming) in [("full", 0), ("resumed", 1)] {
            let apache = Apache::start(&Config {
                key,
                ..Config::default()
            });
            let flags = format!("--tls {version} --cipher {suite} --connection {connection}");
            let case = measure_counted(&apache.site, "https", apache.https_port, "/page", &flags);
            assert_body_bytes(&case, PAGE_BYTES);
            let log = apache.requests(priming + SAMPLES);
            assert!(
                log.iter()
                    .all(|request| request.version == format!("TLSv{version}"))
            );
            assert!(log.iter().all(|request| request.suite == suite));
            assert_eq!(
                log.iter().filter(|request| request.resumed()).count(),
                priming * SAMPLES
            );
        }
    }
}

#[test]
#[ignore = "needs apache2"]
fn plaintext_is_counted_exactly() {
    let apache = Apache::start(&Config::default());
    let case = measure_counted(&apache.site, "http", apache.http_port, "/page", "");
    assert_body_bytes(&case, PAGE_BYTES);
}

#[test]
#[ignore = "needs apache2"]
fn kept_alive_samples_outlast_the_servers_limit_on_requests() {
    let extra = "MaxKeepAliveRequests 3".to_owned();
    let apache = Apache::start(&Config {
        extra,
        ..Config::default()
    });
    let case = measure(
        &apache.site,
        &apache.https("/page"),
        "--connection kept-alive",
    );
    assert_body_bytes(&case, PAGE_BYTES);
    assert!(case["metrics"]["handshake_s"].is_null());
}

#[test]
#[ignore = "needs apache2"]
fn a_client_certificate_is_verified() {
    for version in ["--tls 1.2", "--tls 1.3"] {
        let apache = Apache::start(&Config {
            require_client_certificate: true,
            ..Config::default()
        });
        let flags = format!("{version} {}", client_certificate_flags(&apache.site));
        measure(&apache.site, &apache.https("/page"), &flags);
        assert!(
            apache
                .requests(SAMPLES)
                .iter()
                .all(|request| request.client_verify == "SUCCESS")
        );
        fail_to_measure(&apache.site, &apache.https("/page"), version);
    }
}
