//! What the C libraries carry, at each end: HTTP/2, long bodies, and `load`.

use serde_json::{Value, json};

use super::at_hand;
use crate::support::{cases, measure, median, run_line, words};

/// The TLS cases of each C library and version, with OpenSSL at the other end.
fn at_each_end(flags: &str) -> Vec<Value> {
    let libraries = at_hand::in_c();
    let list = Vec::from_iter(libraries.iter().map(at_hand::Library::flag)).join(",");
    let count: usize = libraries.iter().map(|it| it.versions.len()).sum();
    let at = |end| {
        let summary = measure(&words(&format!(
            "--{end} {list} --tls 1.2,1.3 -n 1 --warmup 0 {flags}"
        )));
        assert_eq!(cases(&summary).len(), 1 + count, "{}", summary["warnings"]);
        cases(&summary)[1..].to_vec()
    };
    ["library", "server-library"].map(at).concat()
}

#[test]
#[ignore = "needs Mbed TLS, wolfSSL and a C compiler"]
fn http2_is_agreed_by_alpn() {
    for case in at_each_end("--protocol http2 --streams 3") {
        assert_eq!(case["negotiated"]["alpn"], "h2", "{}", case["name"]);
    }
}

#[test]
#[ignore = "needs Mbed TLS, wolfSSL and a C compiler"]
fn a_body_that_fills_the_sockets_buffers_passes_each_way() {
    for (way, metric) in [
        ("up", "request_body_bytes"),
        ("down", "response_body_bytes"),
    ] {
        for case in at_each_end(&format!("--size 8MB --direction {way}")) {
            assert_eq!(median(&case, metric), 8e6, "{}", case["name"]);
        }
    }
}

#[test]
#[ignore = "needs Mbed TLS, wolfSSL and a C compiler"]
fn several_threads_put_load_on_each_library() {
    for library in at_hand::in_c() {
        let (flag, version) = (library.flag(), library.versions.last().unwrap());
        let outcome = run_line(&format!(
            "load --library {flag} --server-library {flag} --tls {version} --threads 3 -c 6 \
             --connection full,resumed -n 1 --window 100ms --json"
        ));
        for case in outcome.cases() {
            let samples = &case["samples"];
            assert!(samples["ok"].as_u64() >= Some(3), "{flag}: {samples}");
            assert_eq!(case["errors"], json!([]), "{flag}");
        }
    }
}
