//! curl against our lab server.

use std::fs;

use serde_json::Value;

use super::harness::{good_connection, serve, serve_mutual};
use crate::peers::process::{Finished, finish, program};
use crate::support::{CountingRelay, Folder, Serve};

/// `flags` are split at spaces.
pub fn curl(server: &Serve, flags: &str) -> Finished {
    let mut command = program("curl");
    command
        .args([
            "--disable",
            "--silent",
            "--show-error",
            "--fail",
            "--cacert",
        ])
        .arg(&server.ca);
    finish(command.args(flags.split_whitespace()), "")
}

fn download(scheme: &str, port: u16, size: usize) -> String {
    format!("{scheme}://127.0.0.1:{port}/get_response?size={size}")
}

#[test]
#[ignore = "needs curl"]
fn a_download_is_fresh_uncompressed_hex_of_the_size_asked_for() {
    let server = serve("");
    for (scheme, port) in [("http", server.http_port), ("https", server.https_port)] {
        for size in [0, 1, 16_385, 1_000_001] {
            let flags = format!("-H Accept-Encoding:gzip {}", download(scheme, port, size));
            let body = curl(&server, &flags).expect_success();
            assert_eq!(body.len(), size);
            assert!(body.bytes().all(|byte| byte.is_ascii_hexdigit()));
        }
        let flags = format!("--include {}", download(scheme, port, 1));
        assert!(curl(&server, &flags).expect_success().contains("no-store"));
    }
}

#[test]
#[ignore = "needs curl"]
fn the_servers_bytes_equal_curls_in_plaintext() {
    let server = serve("");
    let format = "%{size_request},%{size_header},%{size_download}";
    let flags = format!(
        "-o /dev/null -w {format} {}",
        download("http", server.http_port, 50_000)
    );
    let text = curl(&server, &flags).expect_success();
    let sizes: Vec<u64> = text.split(',').map(|size| size.parse().unwrap()).collect();
    let connection = good_connection(&server);
    assert_eq!(connection["received_bytes"], sizes[0]);
    assert_eq!(connection["sent_bytes"], sizes[1] + sizes[2]);
}

#[test]
#[ignore = "needs curl"]
fn the_servers_bytes_equal_a_relays_over_tls() {
    for version in ["1.2", "1.3"] {
        let server = serve("");
        let relay = CountingRelay::start(server.https_port);
        let url = download("https", relay.port, 50_000);
        curl(&server, &format!("--tls-max {version} {url} {url} {url}")).expect_success();
        let connection = good_connection(&server);
        assert_eq!(connection["negotiated"]["version"], version);
        assert_eq!(connection["requests"], 3);
        let count = |name: &str| connection[name].as_u64().unwrap();
        assert_eq!(
            relay.connections(),
            [(count("received_bytes"), count("sent_bytes"))]
        );
    }
}

#[test]
#[ignore = "needs curl"]
fn the_sink_takes_uploads_in_every_framing() {
    const BYTES: u64 = 2_000_000;
    let server = serve("");
    let folder = Folder::new();
    let file = folder.path("payload");
    fs::write(&file, vec![b'x'; BYTES as usize]).unwrap();
    for upload in [
        format!("-H Expect: --data-binary @{file}"),
        format!("-H Transfer-Encoding:chunked --data-binary @{file}"),
        // Without the interim reply curl would wait for longer than the test does.
        format!("-H Expect:100-continue --expect100-timeout 600 -T {file}"),
    ] {
        let url = format!("https://127.0.0.1:{}/sink", server.https_port);
        curl(&server, &format!("{upload} {url}")).expect_success();
        let received = good_connection(&server)["received_bytes"].as_u64().unwrap();
        assert!(
            (BYTES..BYTES + BYTES / 100).contains(&received),
            "{upload}: {received}"
        );
    }
}

#[test]
#[ignore = "needs curl"]
fn a_client_certificate_is_demanded() {
    let folder = Folder::new();
    let (server, identity) = serve_mutual(&folder, "");
    let url = download("https", server.https_port, 10);
    curl(&server, &format!("--cert {identity} {url}")).expect_success();
    good_connection(&server);
    assert!(!curl(&server, &url).succeeded);
    assert_ne!(server.next_connection()["error"], Value::Null);
}
