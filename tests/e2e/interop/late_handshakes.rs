//! Servers that go on with the handshake once they have read the request.

use super::harness::{client_certificate_flags, fail_to_measure, measure};
use crate::peers::Config;
use crate::peers::apache::Apache;
use crate::peers::gnutls::Gnutls;
use crate::support::{mean, run_line};

const RTT_S: f64 = 0.1;

/// Apache asks for the certificate of one path by renegotiating, and in TLS 1.3 after the handshake.
#[test]
#[ignore = "needs apache2"]
fn a_late_request_for_the_certificate_is_met_and_its_round_trips_counted() {
    for (versions, round_trips) in [(&["1.2"], 6.0), (&["1.3"], 4.0)] {
        let server = Apache::start(&Config {
            versions,
            extra: "SSLCACertificateFile ca.pem\n<Location /page>\nSSLVerifyClient require\n</Location>".to_owned(),
            ..Config::default()
        });
        let renegotiates = versions == &["1.2"];
        let flags = format!(
            "{} -k {}",
            server.https("/page"),
            client_certificate_flags(&server.site)
        );
        let outcome = run_line(&format!(
            "run {flags} --rtt {RTT_S}s -n 1 --warmup 0 --json"
        ));
        let case = &outcome.cases()[0];
        assert_eq!(case["status"], 200);
        assert_eq!(mean(case, "round_trips"), round_trips);
        assert!(mean(case, "total_s") >= round_trips * RTT_S);
        assert_eq!(
            outcome.stdout.contains("The server renegotiated"),
            renegotiates
        );

        let loaded = run_line(&format!("load {flags} -c 1 -n 1 --window 200ms --json"));
        assert_eq!(loaded.cases()[0]["samples"]["failed"], 0);
        assert_eq!(
            loaded.stdout.contains("The server renegotiated"),
            renegotiates
        );

        let checked = run_line(&format!("check {flags}"));
        assert_eq!(checked.status, 0, "{checked:?}");
        assert_eq!(checked.stdout.contains("renegotiated"), renegotiates);
    }
}

#[test]
#[ignore = "needs gnutls-serv"]
fn a_server_without_secure_renegotiation_is_refused_with_a_remedy_that_works() {
    let server = Gnutls::start(&Config {
        versions: &["1.2"],
        suites: Some("%DISABLE_SAFE_RENEGOTIATION"),
        ..Config::default()
    });
    let url = server.https("/");
    let case = fail_to_measure(&server.site, &url, "");
    let message = case["errors"][0]["message"].as_str().unwrap();
    let remedy = &message[message.find("--openssl-option").expect(message)..];
    measure(&server.site, &url, remedy);
    assert!(run_line(&format!("check {url} -k")).stdout.contains(remedy));
    assert_eq!(run_line(&format!("check {url} -k {remedy}")).status, 0);
}
