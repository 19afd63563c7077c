//! The time that `check` finds left on a server's certificates.

use std::fs;

use openssl::ssl::{SslVerifyMode, SslVersion};

use super::check;
use crate::peers::chain::{Signed, YEAR_H};
use crate::peers::site::{Key, Site};

const SERIES: &str = "tlscost_certificate_expiry_timestamp_seconds{";

/// Half a day more, so that the whole days do not change while a test runs.
fn hours(days: i64) -> i64 {
    days * 24 + 12
}

fn series(file: &str) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    let lines = text.lines().filter(|line| line.starts_with(SERIES));
    lines.map(str::to_owned).collect()
}

#[test]
fn the_first_certificate_of_the_path_to_expire_counts() {
    let site = Site::new(Key::EcdsaP256);
    let file = site.path("check.prom");
    let stray = Signed::authority("stray", -24, None);
    for (root_days, issuer_days, status, words) in [
        (900, 3, 2, "CN=issuer expires in 3 days"),
        (20, 900, 1, "CN=root expires in 20 days"),
        (900, 900, 0, ", certificate has 89 days left"),
    ] {
        let root = Signed::authority("root", hours(root_days), None);
        let issuer = Signed::authority("issuer", hours(issuer_days), Some(&root));
        let server = Signed::server(hours(89), &issuer).serve(&[&issuer, &stray], |_| {});
        let flags = format!("https://127.0.0.1:{}/ -C 30,7", server.port);
        let trusted = site.write("root.pem", root.pem());
        let line = check(
            &format!("{flags} --cacert {trusted} --prometheus {file}"),
            status,
        );
        let days = root_days.min(issuer_days).min(89);
        assert!(line.contains(words), "{line}");
        assert!(
            line.contains(&format!("'certificate_days'={days};")),
            "{line}"
        );
        assert_eq!(series(&file).len(), if status == 0 { 1 } else { 2 });
        // Without verification the root is not known.
        check(&format!("{flags} -k"), if issuer_days == 3 { 2 } else { 0 });
    }
}

#[test]
fn the_last_day_is_critical_and_a_shorter_threshold_tells_hours_apart() {
    let root = Signed::authority("root", YEAR_H, None);
    let servers = [30, 23, 5, 1].map(|hours| Signed::server(hours, &root).serve(&[], |_| {}));
    for (flags, states) in [
        ("-C 30", [1, 2, 2, 2]),
        ("-C 30,0", [1, 2, 2, 2]),
        ("-C 0.25", [0, 0, 1, 1]),
        ("-C 6h,2h", [0, 0, 1, 2]),
        ("-C 1,90min", [1, 1, 1, 2]),
        ("-w certificate_days=0.25:", [0, 0, 1, 1]),
        ("-w certificate_days=28h:", [0, 1, 1, 1]),
        ("-w certificate_days=@1:1", [1, 0, 0, 0]),
    ] {
        for (server, state) in servers.iter().zip(states) {
            check(
                &format!("tls://127.0.0.1:{} -k {flags}", server.port),
                state,
            );
        }
    }
    let line = check(&format!("tls://127.0.0.1:{} -k -C 30", servers[2].port), 2);
    assert!(
        line.contains("expires in 5 hours") && line.contains("'certificate_days'=0.20"),
        "{line}"
    );
    for wrong in ["-C=-1", "-C nan", "-C 6x", "-C 1,2,3"] {
        check(
            &format!("tls://127.0.0.1:{} -k {wrong}", servers[0].port),
            3,
        );
    }
}

#[test]
fn a_certificate_that_arrived_is_reported_though_the_handshake_fails() {
    let (root, site) = (
        Signed::authority("root", YEAR_H, None),
        Site::new(Key::EcdsaP256),
    );
    let (file, trusted) = (site.path("check.prom"), site.write("root.pem", root.pem()));
    for version in [SslVersion::TLS1_2, SslVersion::TLS1_3] {
        let server = Signed::server(hours(40), &root).serve(&[], |context| {
            context.set_max_proto_version(Some(version)).unwrap();
            context.set_verify(SslVerifyMode::PEER | SslVerifyMode::FAIL_IF_NO_PEER_CERT);
        });
        for (scheme, trust, cause) in [
            ("tls", format!("--cacert {trusted}"), "alert"),
            ("https", "-k".to_owned(), "alert"),
            (
                "tls",
                format!("--cacert {}", site.path("ca.pem")),
                "not trusted",
            ),
        ] {
            let url = format!("{scheme}://127.0.0.1:{}", server.port);
            let line = check(&format!("{url} {trust} -C 10,5 --prometheus {file}"), 2);
            assert!(
                line.contains(cause) && line.contains("has 40 days left"),
                "{line}"
            );
            assert_eq!(series(&file).len(), 1);
        }
    }
}
