//! Real clients against the lab, on their own and under `exec`.

use serde_json::Value;

use super::{fault, once};
use crate::interop::harness::{assert_contains, good_connection, serve};
use crate::peers::process::{Finished, finish, program};
use crate::support::{CountingRelay, Folder, Serve, cases, mean, warning, words};

const PROTO: &str = r#"
syntax = "proto3";
package tlscost;
message Note { string text = 1; }
service Lab { rpc Echo(Note) returns (Note); rpc Other(Note) returns (Note); }
"#;

fn client(line: &str) -> Finished {
    let words = words(line);
    finish(program(words[0]).args(&words[1..]), "")
}

/// Runs a client through a relay to each port. Gives what it said, and what the lab saw.
fn at_both_ports(lab: &Serve, line: impl Fn(&str, u16) -> String) -> [(String, Value); 2] {
    [("http", lab.http_port), ("https", lab.https_port)].map(|(scheme, port)| {
        let relay = CountingRelay::start(port);
        let said = client(&line(scheme, relay.port)).expect_success();
        let seen = good_connection(lab);
        let bytes = ["received_bytes", "sent_bytes"].map(|key| seen[key].as_u64().unwrap());
        assert_eq!(relay.connections(), [bytes.into()], "{scheme}");
        assert_eq!(seen["protocol"], "http2");
        assert_eq!(seen["negotiated"]["alpn"] == "h2", scheme == "https");
        (said, seen)
    })
}

#[test]
#[ignore = "needs curl"]
fn curl_downloads_and_uploads() {
    let (lab, folder) = (serve(""), Folder::new());
    let body = folder.write("body", vec![b'x'; 300_000]);
    let curl = format!(
        "curl -sSf --http2-prior-knowledge --cacert {}",
        lab.ca.display()
    );
    for (flags, expected) in [
        (
            "-o /dev/null -w %{http_version}:%{size_download}".to_owned(),
            "2:200000",
        ),
        (format!("--data-binary @{body}"), "300000"),
    ] {
        let line = |scheme: &str, port| {
            format!("{curl} {flags} {scheme}://localhost:{port}/get_response?size=200000")
        };
        for (said, seen) in at_both_ports(&lab, line) {
            assert_eq!((said.trim(), &seen["requests"]), (expected, &1.into()));
        }
    }
}

#[test]
#[ignore = "needs curl"]
fn the_lab_offers_no_http2_with_a_suite_that_it_forbids() {
    let lab = serve("--cipher ECDHE-ECDSA-AES128-SHA256");
    let url = format!("https://localhost:{}/get_response?size=1", lab.https_port);
    let said = client(&format!(
        "curl -sSfk --http2 -o /dev/null -w %{{http_version}} {url}"
    ));
    assert_eq!(said.expect_success(), "1.1");
}

#[test]
#[ignore = "needs h2load"]
fn h2load_runs_many_streams() {
    let line = |scheme: &str, port| {
        format!("h2load -n 500 -m 100 {scheme}://127.0.0.1:{port}/get_response?size=1000")
    };
    for (said, seen) in at_both_ports(&serve(""), line) {
        assert_contains(&said, "500 succeeded, 0 failed");
        assert_contains(&said, "(500000) data");
        assert_eq!(seen["requests"], 500);
    }
}

#[test]
#[ignore = "needs grpcurl"]
fn grpcurl_gets_its_echo_and_is_told_what_the_lab_lacks() {
    let (lab, folder) = (serve(""), Folder::new());
    folder.write("lab.proto", PROTO);
    let grpcurl = format!(
        r#"grpcurl -import-path {} -proto lab.proto -d {{"text":"hello"}}"#,
        folder.path("")
    );
    let line = |scheme: &str, port| match scheme {
        "http" => format!("{grpcurl} -plaintext 127.0.0.1:{port} tlscost.Lab/Echo"),
        _ => format!(
            "{grpcurl} -cacert {} 127.0.0.1:{port} tlscost.Lab/Echo",
            lab.ca.display()
        ),
    };
    for (said, seen) in at_both_ports(&lab, line) {
        assert_contains(&said, r#""text": "hello""#);
        assert_eq!(seen["requests"], 1);
    }
    let place = format!("-plaintext 127.0.0.1:{}", lab.http_port);
    assert_contains(
        &client(&format!("{grpcurl} {place} tlscost.Lab/Other")).text,
        "Unimplemented",
    );
    assert_contains(
        &client(&format!("grpcurl {place} list")).text,
        "does not support the reflection API",
    );
}

#[test]
#[ignore = "needs curl, and user namespaces"]
fn exec_compares_http2_with_http2_in_plaintext() {
    for link in ["", "--rtt 20ms --link-mode packet"] {
        let flags = format!("{link} -- curl -sSf --http2-prior-knowledge --cacert {{ca}} {{url}}");
        let cases = once("exec", &flags).cases();
        assert!(
            cases
                .iter()
                .all(|case| case["settings"]["protocol"] == "http2")
        );
        assert_eq!(cases[1]["negotiated"]["alpn"], "h2");
        assert_eq!(cases[1]["baseline"], 0);
        assert!(mean(&cases[0], "received_bytes") > 10_240.0);
    }
}

#[test]
#[ignore = "needs curl"]
fn exec_never_lets_a_program_fall_back() {
    let curl = "-- curl -sSf --cacert {ca} {url}";
    let summary = once("exec", &format!("--protocol http1,http2 {curl}")).json();
    assert_contains(warning(&summary, "tls_only"), "--http2-prior-knowledge");
    let agreed = cases(&summary)
        .iter()
        .map(|case| case["negotiated"]["alpn"].as_str());
    assert_eq!(Vec::from_iter(agreed), [None, None, Some("h2")]);

    let old = once("exec", &format!("--protocol http2 {curl} --http1.1")).json();
    assert_eq!(
        fault(&cases(&old)[0])[1..],
        ["mismatch", "it did not offer h2 by ALPN"]
    );
    let new = once(
        "exec",
        &format!("--protocol http1 {curl} --http2-prior-knowledge"),
    )
    .json();
    assert_contains(fault(&cases(&new)[0])[2], "add --protocol http2");
}
