//! Our client against nginx, with nginx's log and a counting relay as witnesses.

use std::time::Duration;

use serde_json::Value;

use super::harness::{
    SAMPLES, client_certificate_flags, fail_to_measure, measure, measure_counted,
};
use crate::peers::Config;
use crate::peers::nginx::Nginx;
use crate::peers::site::Key;
use crate::support::CountingRelay;

#[track_caller]
pub fn counted(nginx: &Nginx, path: &str, flags: &str) -> Value {
    measure_counted(&nginx.site, "https", nginx.https_port, path, flags)
}

#[test]
#[ignore = "needs nginx"]
fn the_log_agrees_on_version_and_suite() {
    let versions = &["1.0", "1.1", "1.2", "1.3"];
    let nginx = Nginx::start(&Config {
        versions,
        key: Key::Rsa(2048),
        ..Config::default()
    });
    // DHE is tested against GnuTLS, since some system builds of OpenSSL leave it out.
    let cases = [
        ("1.0", "TLS_RSA_WITH_AES_128_CBC_SHA", "TLSv1", "AES128-SHA"),
        (
            "1.1",
            "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA",
            "TLSv1.1",
            "ECDHE-RSA-AES256-SHA",
        ),
        (
            "1.2",
            "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
            "TLSv1.2",
            "ECDHE-RSA-AES128-GCM-SHA256",
        ),
        ("1.2", "TLS_RSA_WITH_AES_128_CCM", "TLSv1.2", "AES128-CCM"),
        (
            "1.3",
            "TLS_AES_256_GCM_SHA384",
            "TLSv1.3",
            "TLS_AES_256_GCM_SHA384",
        ),
        (
            "1.3",
            "TLS_CHACHA20_POLY1305_SHA256",
            "TLSv1.3",
            "TLS_CHACHA20_POLY1305_SHA256",
        ),
    ];
    for (index, (version, suite, logged_version, logged_suite)) in cases.into_iter().enumerate() {
        let case = counted(
            &nginx,
            "/page",
            &format!("--tls {version} --cipher {suite}"),
        );
        assert_eq!(case["negotiated"]["version"], version);
        assert_eq!(case["negotiated"]["cipher"], suite);
        for request in &nginx.requests((index + 1) * SAMPLES)[index * SAMPLES..] {
            assert_eq!(request.version, logged_version);
            assert_eq!(request.suite, logged_suite);
            assert!(!request.resumed());
        }
    }
}

#[test]
#[ignore = "needs nginx"]
fn the_log_agrees_on_how_many_handshakes_resumed() {
    for flags in [
        "--tls 1.3",
        "--tls 1.2 --resume-by ticket",
        "--tls 1.2 --resume-by id",
    ] {
        // Only the way that was asked for can work.
        let by_id = flags.ends_with("id");
        let config = Config {
            tickets: !by_id,
            session_cache: by_id,
            ..Config::default()
        };
        let nginx = Nginx::start(&config);
        let case = counted(&nginx, "/page", &format!("--connection resumed {flags}"));
        assert_eq!(case["negotiated"]["resumed"], true, "{flags}");
        let log = nginx.requests(1 + SAMPLES);
        assert!(!log[0].resumed(), "{flags}");
        assert!(log[1..].iter().all(|request| request.resumed()), "{flags}");
    }
}

#[test]
#[ignore = "needs nginx"]
fn refused_resumption_gives_no_figures() {
    let nginx = Nginx::start(&Config {
        tickets: false,
        session_cache: false,
        ..Config::default()
    });
    for version in ["1.2", "1.3"] {
        let flags = format!("--tls {version} --connection resumed");
        fail_to_measure(&nginx.site, &nginx.https("/page"), &flags);
    }
}

#[test]
#[ignore = "needs nginx"]
fn early_data_arrives_before_the_handshake_ends() {
    let nginx = Nginx::start(&Config {
        early_data: true,
        ..Config::default()
    });
    // nginx logs early data as such only if it handles the request before it reads our Finished.
    // The next ticket follows that, and must come within the 500 ms that a close may take.
    let way = CountingRelay::holding(nginx.https_port, Duration::from_millis(150));
    let flags = "--tls 1.3 --connection 0rtt";
    let case = measure_counted(&nginx.site, "https", way.port, "/empty", flags);
    assert_eq!(case["negotiated"]["early_data"], true);
    for request in &nginx.requests(1 + SAMPLES)[1..] {
        assert!(
            request.resumed() && request.early_data == "1",
            "{request:?}"
        );
    }
}

#[test]
#[ignore = "needs nginx"]
fn refused_early_data_gives_no_figures() {
    let nginx = Nginx::start(&Config::default());
    fail_to_measure(
        &nginx.site,
        &nginx.https("/empty"),
        "--tls 1.3 --connection 0rtt",
    );
}

#[test]
#[ignore = "needs nginx"]
fn a_hello_retry_costs_one_round_trip() {
    let nginx = Nginx::start(&Config {
        groups: "P-384:P-256",
        ..Config::default()
    });
    let round_trips = |groups: &str| {
        let case = counted(&nginx, "/empty", &format!("--tls 1.3 --group {groups}"));
        assert_eq!(case["negotiated"]["group"], "P-384");
        case["metrics"]["round_trips"]["median"].as_f64().unwrap()
    };
    assert_eq!(round_trips("X25519:P-384"), round_trips("P-384") + 1.0);
}

#[test]
#[ignore = "needs nginx"]
fn a_client_certificate_is_verified() {
    for version in ["1.2", "1.3"] {
        let nginx = Nginx::start(&Config {
            require_client_certificate: true,
            ..Config::default()
        });
        let flags = format!("--tls {version} {}", client_certificate_flags(&nginx.site));
        counted(&nginx, "/page", &flags);
        assert!(
            nginx
                .requests(SAMPLES)
                .iter()
                .all(|request| request.client_verify == "SUCCESS")
        );

        // nginx ends the handshake without one, and then answers 400.
        let case = fail_to_measure(
            &nginx.site,
            &nginx.https("/page"),
            &format!("--tls {version}"),
        );
        assert_eq!(case["errors"][0]["cause"], "status");
    }
}

#[test]
#[ignore = "needs nginx"]
fn a_redirect_is_followed() {
    let nginx = Nginx::start(&Config::default());
    assert_eq!(
        measure(&nginx.site, &nginx.https("/moved"), "-L")["status"],
        200
    );
    let log = nginx.requests(2 * SAMPLES);
    assert!(
        log.chunks(2)
            .all(|pair| pair[0].status == 302 && pair[1].path == "/page")
    );
}

#[test]
#[ignore = "needs nginx"]
fn a_handshake_alone_sends_no_request() {
    let nginx = Nginx::start(&Config::default());
    measure_counted(&nginx.site, "tls", nginx.https_port, "", "");
    nginx.requests(0);
}

#[test]
#[ignore = "needs nginx"]
fn the_log_agrees_on_the_server_name() {
    let nginx = Nginx::start(&Config::default());
    let port = nginx.https_port;
    let url = format!("https://localhost:{port}/empty");
    let case = measure(
        &nginx.site,
        &url,
        &format!("--resolve localhost:{port}:127.0.0.1"),
    );
    assert_eq!(case["negotiated"]["sni"], "localhost");
    assert!(
        nginx
            .requests(SAMPLES)
            .iter()
            .all(|request| request.sni == "localhost")
    );
}

#[test]
#[ignore = "needs nginx"]
fn refusals_name_their_cause() {
    let nginx = Nginx::start(&Config {
        versions: &["1.2"],
        ..Config::default()
    });
    let plain_port = format!("https://127.0.0.1:{}/page", nginx.http_port);
    for (url, flags, cause) in [
        (nginx.https("/page"), "--tls 1.3", "alert"),
        (nginx.https("/missing"), "", "status"),
        (plain_port, "", "not_tls"),
    ] {
        let case = fail_to_measure(&nginx.site, &url, flags);
        assert_eq!(case["errors"][0]["cause"], cause, "{url} {flags}");
    }
}
