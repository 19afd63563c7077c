//! Every library refuses a bad certificate, and for the same cause.

use serde_json::Value;

use super::at_hand;
use crate::peers::chain::{Signed, YEAR_H};
use crate::support::{cases, run_line};

/// A name is checked by the library, and an address by tlscost on the library's behalf.
const HOSTS: [&str; 2] = ["localhost", "127.0.0.1"];
const OURS: &str = "DNS:localhost,IP:127.0.0.1";
const ANOTHERS: &str = "DNS:other.test,IP:127.0.0.2";

/// A case for each library, version and kind of host, against a server with this certificate.
fn visit(names: &str, hours_left: i64, is_trusted: bool, flags: &str) -> Vec<Value> {
    let [issuer, stranger] =
        ["Issuer", "Stranger"].map(|name| Signed::authority(name, YEAR_H, None));
    let names = [("subjectAltName", names)];
    let leaf = Signed::new(&["server"], &names, hours_left, Some(&issuer));
    let server = leaf.serve(&[], |_| {});
    let roots = if is_trusted { issuer } else { stranger }.certificate_file();
    let libraries = Vec::from_iter(at_hand::all().iter().map(at_hand::Library::flag)).join(",");
    let (port, mut found) = (server.port, Vec::new());
    for host in HOSTS {
        let summary = run_line(&format!(
            "run https://{host}:{port}/ --resolve localhost:{port}:127.0.0.1 --cacert {} \
             --library {libraries} --tls 1.2,1.3 -n 1 --warmup 0 --json {flags}",
            roots.display()
        ))
        .json();
        assert_eq!(cases(&summary).len(), at_hand::flags_and_versions().len());
        found.extend_from_slice(cases(&summary));
    }
    found
}

#[track_caller]
fn assert_refused(cases: Vec<Value>, reasons: &[&str]) {
    for case in cases {
        let (name, error) = (&case["name"], &case["errors"][0]);
        assert_eq!(case["samples"]["ok"], 0, "{name}");
        assert_eq!(error["cause"], "certificate", "{name}: {error}");
        let message = error["message"].as_str().unwrap();
        let is_said = reasons.iter().any(|reason| message.contains(reason));
        assert!(is_said, "{name}: {message}");
    }
}

#[test]
#[ignore = "needs Mbed TLS, wolfSSL and a C compiler"]
fn a_good_certificate_is_taken_and_so_is_any_with_insecure() {
    let good = visit(OURS, YEAR_H, true, "");
    for case in good.into_iter().chain(visit(ANOTHERS, -24, false, "-k")) {
        assert_eq!(
            case["samples"]["ok"], 1,
            "{}: {}",
            case["name"], case["errors"]
        );
    }
}

#[test]
#[ignore = "needs Mbed TLS, wolfSSL and a C compiler"]
fn another_hosts_certificate_is_refused() {
    assert_refused(visit(ANOTHERS, YEAR_H, true, ""), &["mismatch"]);
}

#[test]
#[ignore = "needs Mbed TLS, wolfSSL and a C compiler"]
fn an_expired_certificate_is_refused() {
    assert_refused(visit(OURS, -24, true, ""), &["expired"]);
}

#[test]
#[ignore = "needs Mbed TLS, wolfSSL and a C compiler"]
fn an_unknown_issuer_is_refused() {
    assert_refused(visit(OURS, YEAR_H, false, ""), &["issuer"]);
}
