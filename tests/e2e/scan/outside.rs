//! `scan` and `check` beside the tools that people use today.

use std::collections::BTreeSet;

use super::outputs::HOSTILE;
use super::servers::{self, Https};
use super::{check, scan, texts};
use crate::peers::Config;
use crate::peers::apache::Apache;
use crate::peers::gnutls::Gnutls;
use crate::peers::nginx::Nginx;
use crate::peers::process::{finish, program};
use crate::peers::site::{Claims, Key, Site};
use crate::support::free_port;

const EVERY_VERSION: &[&str] = &["1.0", "1.1", "1.2", "1.3"];

fn old(suites: &'static str) -> Config {
    Config {
        versions: EVERY_VERSION,
        suites: Some(suites),
        key: Key::Rsa(2048),
        ..Config::default()
    }
}

#[test]
#[ignore = "needs sslscan and nginx"]
fn nginx_looks_as_it_does_to_sslscan() {
    let modern = Config {
        versions: &["1.3"],
        early_data: true,
        ..Config::default()
    };
    for config in [Config::default(), modern, old("ALL:COMPLEMENTOFALL")] {
        let server = Nginx::start(&config);
        let found = compare_with_sslscan(server.https_port);
        assert!(found["software"].as_str().unwrap().starts_with("nginx"));
        assert_eq!(
            found["early_data"]["status"] == "accepted",
            config.early_data
        );
    }
}

#[test]
#[ignore = "needs sslscan and Apache"]
fn apache_looks_as_it_does_to_sslscan() {
    let ancient = Config {
        versions: &["1.0"],
        ..old("AES128-SHA:DHE-RSA-AES256-SHA:CAMELLIA128-SHA")
    };
    for config in [Config::default(), ancient] {
        compare_with_sslscan(Apache::start(&config).https_port);
    }
}

#[test]
#[ignore = "needs sslscan and gnutls-serv"]
fn gnutls_looks_as_it_does_to_sslscan() {
    for config in [Config::default(), old("+3DES-CBC:+ARCFOUR-128:+MD5")] {
        compare_with_sslscan(Gnutls::start(&config).https_port);
    }
}

#[test]
#[ignore = "needs nginx"]
fn resumption_is_what_nginx_was_told() {
    for (tickets, session_cache) in [(true, false), (false, true), (false, false)] {
        let server = Nginx::start(&Config {
            versions: &["1.2"],
            tickets,
            session_cache,
            ..Config::default()
        });
        let found = &scan(server.https_port, "-k")["resumption"];
        assert_eq!(found["by_ticket"]["status"] == "accepted", tickets);
        assert_eq!(found["by_id"]["status"] == "accepted", session_cache);
        assert_eq!(found["supported"], tickets || session_cache);
    }
}

fn compare_with_sslscan(port: u16) -> serde_json::Value {
    let flags = "--xml=- --no-heartbleed --no-renegotiation --no-compression --no-fallback \
                 --no-groups --no-check-certificate";
    let mut sslscan = program("sslscan");
    sslscan
        .args(flags.split(' '))
        .arg(format!("127.0.0.1:{port}"));
    let xml = finish(&mut sslscan, "").expect_success();
    let mut theirs = BTreeSet::new();
    for line in xml.lines().map(str::trim) {
        let value = |key: &str| Some(line.split_once(&format!(" {key}=\""))?.1.split_once('"')?.0);
        if line.starts_with("<protocol") && value("enabled") == Some("1") {
            theirs.insert(value("version").unwrap().to_owned());
        } else if line.starts_with("<cipher") {
            let version = value("sslversion").unwrap().trim_start_matches("TLSv");
            theirs.insert(format!("{version} {}", value("id").unwrap().to_lowercase()));
        }
    }
    let found = scan(port, "-k");
    let mut ours = BTreeSet::new();
    for (version, offer) in found["versions"].as_object().unwrap() {
        assert_ne!(offer["status"], "inconclusive");
        ours.extend((offer["status"] == "accepted").then(|| version.clone()));
        ours.extend((texts(&offer["ciphers"], "id").iter()).map(|id| format!("{version} {id}")));
    }
    let only = |a: &BTreeSet<String>, b| Vec::from_iter(a.difference(b).cloned());
    assert_eq!(
        (only(&ours, &theirs), only(&theirs, &ours)),
        (vec![], vec![])
    );
    found
}

/// Debian's check_http cannot verify a chain or a name; check_curl takes its flags and can.
#[test]
#[ignore = "needs check_http and check_curl"]
fn the_state_is_that_of_the_monitoring_plugins() {
    for (name, host, days_left, path, status) in [
        ("healthy", "localhost", 90, "/", 0),
        ("slow", "localhost", 90, "/slow", 1),
        ("expiring", "localhost", 20, "/", 1),
        ("expired", "localhost", -3, "/", 2),
        ("misnamed", "other.test", 90, "/", 2),
        ("dead", "localhost", 90, "/", 2),
    ] {
        let server = Https::claiming(Claims {
            common_name: host,
            host,
            days_left,
        });
        let port = if name == "dead" {
            free_port()
        } else {
            server.port
        };
        let warning = if name == "slow" { 0.3 } else { 8.0 };
        let flags = format!("-H localhost -I 127.0.0.1 -p {port} -u {path} -w {warning} -c 9");
        check(&format!("{flags} -C 30,7 {}", server.trust()), status);
        // With -C they look at the certificate alone, so it takes two runs.
        let theirs = |plugin: &str, more: &str| {
            let states = ["", "-C 30,7"].map(|days| {
                let flags = format!("{flags} -S --sni {more} {days}");
                let mut command = program(format!("/usr/lib/nagios/plugins/{plugin}"));
                let output = command.args(flags.split_whitespace()).output().unwrap();
                output.status.code().unwrap()
            });
            states.into_iter().max().unwrap()
        };
        let verifying = format!("-D --ca-cert {}", server.site.path("ca.pem"));
        assert_eq!(theirs("check_curl", &verifying), status, "{name}");
        if name != "misnamed" {
            assert_eq!(theirs("check_http", ""), status, "{name}");
        }
    }
}

#[test]
#[ignore = "needs nginx and openssl"]
fn a_stapled_response_is_seen() {
    let other = Site::new(Key::EcdsaP256);
    other.write("index", "");
    let flags = "ocsp -index index -CA ca.pem -issuer ca.pem -cert server.pem \
                 -rsigner server.pem -rkey server.key -respout staple";
    let mut openssl = program("openssl");
    finish(
        openssl.current_dir(other.path("")).args(flags.split(' ')),
        "",
    )
    .expect_success();
    for versions in [&["1.2"], &["1.3"]] {
        let server = Nginx::start(&Config {
            versions,
            extra: format!(
                "ssl_stapling on; ssl_stapling_file {};",
                other.path("staple")
            ),
            ..Config::default()
        });
        let found = scan(
            server.https_port,
            &format!("--cacert {}", server.site.path("ca.pem")),
        );
        assert_eq!(found["ocsp_stapling"], true, "{versions:?}");
    }
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_text_file() {
    let claims = Claims {
        common_name: HOSTILE,
        ..Claims::default()
    };
    let (server, plain) = (Https::claiming(claims), servers::http());
    let file = server.site.path("check.prom");
    for (urls, status) in [
        (
            format!("{} http://127.0.0.1:{}/", server.url("/"), plain.port),
            0,
        ),
        (format!("https://127.0.0.1:{}/", free_port()), 2),
    ] {
        check(&format!("{urls} -k --prometheus {file}"), status);
        let text = std::fs::read_to_string(&file).unwrap();
        finish(program("promtool").args(["check", "metrics"]), &text).expect_success();
    }
}
