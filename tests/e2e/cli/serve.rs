//! The lab server, as any other client sees it.

use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::thread;
use std::time::Duration;

use openssl::ssl::{Ssl, SslContext, SslMethod};
use tempfile::TempDir;

use super::peer::{self, header, self_signed};
use super::summary::{assert_mentions, number, run};
use crate::support::{self, Serve, TIME_LIMIT, file_holding, list};

fn connect(port: u16) -> TcpStream {
    let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream.set_read_timeout(Some(TIME_LIMIT)).unwrap();
    stream
}

/// Everything that the HTTP port answers to `requests`.
fn exchange(serve: &Serve, requests: &str) -> String {
    let mut stream = connect(serve.http_port);
    let _ = stream.write_all(requests.as_bytes());
    let _ = stream.shutdown(Shutdown::Write);
    let mut reply = String::new();
    let _ = stream.read_to_string(&mut reply);
    reply
}

fn get(target: &str) -> String {
    format!("GET {target} HTTP/1.1\r\nHost: localhost\r\nAccept-Encoding: gzip\r\n\r\n")
}

fn download(serve: &Serve) -> String {
    format!(
        "https://127.0.0.1:{}/get_response?size=10",
        serve.https_port
    )
}

#[test]
fn it_listens_on_loopback_with_a_fresh_128_bit_token() {
    let (first, second) = (Serve::start(&[]), Serve::start(&[]));
    assert_eq!(first.address, "127.0.0.1");
    assert!(first.token.len() == 32 && first.token.bytes().all(|digit| digit.is_ascii_hexdigit()));
    assert_ne!(first.token, second.token);
    assert!(
        !fs::read_to_string(&first.ca)
            .unwrap()
            .contains("PRIVATE KEY")
    );
}

#[test]
fn a_download_is_random_hex_that_is_never_cached_or_compressed() {
    let serve = Serve::start(&[]);
    let replies = [(); 2].map(|()| exchange(&serve, &get("/get_response?size=70001")));
    for reply in &replies {
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        assert!(body.len() == 70_001 && body.bytes().all(|digit| digit.is_ascii_hexdigit()));
        assert_mentions(header(head, "cache-control").unwrap(), &["no-store"]);
        assert_eq!(header(head, "content-encoding"), None);
    }
}

#[test]
fn the_upload_sink_answers_with_the_count() {
    let serve = Serve::start(&[]);
    for request in [
        "POST /any HTTP/1.1\r\nHost: a\r\nContent-Length: 11\r\n\r\nhello world",
        "PUT / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n6\r\n world\r\n0\r\n\r\n",
    ] {
        let reply = exchange(&serve, request);
        assert_eq!(
            reply.split_once("\r\n\r\n").unwrap().1.trim(),
            "11",
            "{reply}"
        );
    }
}

#[test]
fn pipelined_requests_are_all_answered_and_counted() {
    let serve = Serve::start(&[]);
    let replies = exchange(&serve, &get("/get_response?size=3").repeat(3));
    assert_eq!(replies.matches("HTTP/1.1 200").count(), 3);
    let event = serve.next_connection();
    assert_eq!(
        (number(&event["requests"]), number(&event["sent_bytes"])),
        (3.0, replies.len() as f64)
    );
    assert!(
        event["negotiated"].is_null() && event["handshake_s"].is_null() && event["error"].is_null()
    );
}

#[test]
fn bad_requests_get_an_error_and_the_server_carries_on() {
    let serve = Serve::start(&[]);
    for target in [
        "/get_response?size=-1",
        "/get_response?size=ten",
        "/get_response?size=1099511627777",
        "/missing",
    ] {
        let reply = exchange(&serve, &get(target));
        assert!(reply.starts_with("HTTP/1.1 4"), "{target}: {reply}");
    }
    for junk in ["\0\x01\x02\r\n\r\n".to_owned(), get(&"/a".repeat(40_000))] {
        assert!(!exchange(&serve, &junk).contains(" 200 "));
    }
    let mut not_tls = connect(serve.https_port);
    not_tls.write_all(get("/").as_bytes()).unwrap();
    peer::drain(&mut not_tls);
    run(format!("{} -k", download(&serve))).succeeds();
}

#[test]
fn an_idle_client_blocks_nobody_and_is_dropped_at_the_limit() {
    let serve = Serve::start(&["--timeout", "1s"]);
    let mut idle = connect(serve.https_port);
    assert_mentions(&exchange(&serve, &get("/get_response?size=1")), &["200"]);
    assert_eq!(serve.next_connection()["requests"], 1);
    assert_eq!(idle.read(&mut [0]).unwrap(), 0);
    assert!(!serve.next_connection()["error"].is_null());
}

#[test]
fn a_slow_clients_pause_shows_on_its_own_message() {
    let serve = Serve::start(&[]);
    let context = SslContext::builder(SslMethod::tls_client())
        .unwrap()
        .build();
    let mut client = Ssl::new(&context).unwrap();
    client.set_verify_callback(openssl::ssl::SslVerifyMode::PEER, |_, chain| {
        if chain.error_depth() == 0 {
            thread::sleep(Duration::from_millis(300));
        }
        true
    });
    let mut stream = client.connect(connect(serve.https_port)).unwrap();
    stream.shutdown().unwrap();
    peer::drain(&mut stream);
    drop(stream);
    let event = serve.next_connection();
    let gap = |pair: &&[serde_json::Value]| number(&pair[1]["at_s"]) - number(&pair[0]["at_s"]);
    let slowest = list(&event["messages"])
        .windows(2)
        .max_by(|a, b| gap(a).total_cmp(&gap(b)))
        .unwrap();
    assert!(
        slowest[1]["name"] == "Finished" && slowest[1]["from"] == "client",
        "{event}"
    );
    assert!(number(&event["handshake_s"]) >= 0.3);
}

#[test]
fn it_can_fix_a_suite() {
    let serve = Serve::start(&["--cipher", "TLS_CHACHA20_POLY1305_SHA256"]);
    let summary = run(format!("{} -k", download(&serve))).succeeds();
    assert_eq!(summary.last()["negotiated"]["cipher_id"], "0x1303");
    assert_eq!(
        serve.next_connection()["negotiated"],
        summary.last()["negotiated"]
    );
}

#[test]
fn a_held_connection_counts_only_with_the_authentication_that_was_asked_for() {
    let serve = Serve::start(&[]);
    let target = format!("{} -k --connection kept-alive", download(&serve));
    let client = self_signed("client", 1);
    let (certificate, key) = (client.certificate_file(), client.key_file());
    let mutual = run(format!("{target} --auth mutual"))
        .with("--cert", &certificate)
        .with("--key", &key);
    let psk = run(format!("{target} --auth psk --psk {}", "ab".repeat(16)));
    for (asked, reason) in [(mutual, "did not ask for"), (psk, "pre-shared key")] {
        let summary = asked.exits(1);
        assert_eq!(summary.last().samples(), [0, 0, 2]);
        assert_mentions(&summary.last()["errors"].to_string(), &[reason]);
    }
    assert_eq!(run(&target).succeeds().last().samples(), [2, 0, 0]);
}

#[test]
fn it_can_demand_a_client_certificate() {
    let directory = TempDir::new().unwrap();
    let identity = directory.path().join("client.pem");
    let serve = Serve::start(&[
        "--auth",
        "mutual",
        "--client-cert-out",
        identity.to_str().unwrap(),
    ]);
    let target = format!("{} -k --tls 1.2,1.3", download(&serve));
    let summary = run(&target).with("--cert", &identity).succeeds();
    assert!(
        summary
            .cases
            .iter()
            .all(|case| case.message("client", "CertificateVerify").is_some())
    );
    assert!(
        run(&target)
            .exits(1)
            .cases
            .iter()
            .all(|case| case.samples()[0] == 0)
    );
    let stranger = self_signed("stranger", 1);
    let (certificate, key) = (stranger.certificate_file(), stranger.key_file());
    let summary = run(&target)
        .with("--cert", &certificate)
        .with("--key", &key)
        .exits(1);
    assert!(summary.cases.iter().all(|case| case.samples()[0] == 0));
}

#[test]
fn it_takes_a_pre_shared_key() {
    let key = "00112233445566778899aabbccddeeff";
    let serve = Serve::start(&["--auth", "psk", "--psk", key, "--psk-identity", "sensor"]);
    let target = format!("{} --auth psk --psk-identity sensor", download(&serve));
    let summary = run(format!("{target} --psk {key}")).succeeds();
    assert!(summary.last().message("server", "Certificate").is_none());
    assert!(!summary.json.to_string().contains(key));
    run(format!("{target} --psk {}", key.replace('0', "1"))).exits(1);
}

#[test]
fn it_takes_the_users_certificate() {
    let own = self_signed("my own", 1);
    let (certificate, key) = (own.certificate_file(), own.key_file());
    let serve = Serve::start(&[
        "--cert",
        certificate.to_str().unwrap(),
        "--key",
        key.to_str().unwrap(),
    ]);
    let summary = run(download(&serve))
        .with("--cacert", &certificate)
        .succeeds();
    let leaf = &summary.last()["certificates"][0];
    assert_mentions(leaf["subject"].as_str().unwrap(), &["my own"]);
    assert_eq!(leaf["bytes"], own.certificate.to_der().unwrap().len());
}

#[test]
fn with_a_state_directory_an_old_ca_file_still_works_after_a_restart() {
    let directory = TempDir::new().unwrap();
    let state = directory.path().join("state");
    let flags = ["--state-dir", state.to_str().unwrap()];
    let first = Serve::start(&flags);
    let flashed = file_holding(fs::read(&first.ca).unwrap());
    drop(first);
    let second = Serve::start(&flags);
    run(download(&second)).with("--cacert", &flashed).succeeds();
    let stateless = Serve::start(&[]);
    run(download(&stateless))
        .with("--cacert", &flashed)
        .fails(&["handshake"], "certificate");

    for entry in fs::read_dir(&state).unwrap().map(Result::unwrap) {
        if fs::read_to_string(entry.path()).is_ok_and(|text| text.contains("PRIVATE KEY")) {
            let mode = std::os::unix::fs::MetadataExt::mode(&entry.metadata().unwrap());
            assert_eq!(mode & 0o077, 0, "others can read {entry:?}");
        }
    }
}

#[test]
fn a_port_in_use_is_named() {
    let taken = Serve::start(&[]);
    let port = taken.http_port.to_string();
    let outcome = support::run(&[
        "serve",
        "--http-port",
        &port,
        "--https-port",
        "0",
        "--control-port",
        "0",
    ]);
    assert_eq!(outcome.status, 1);
    assert_mentions(&outcome.stderr, &[&port]);
}

#[test]
fn a_target_may_be_a_whole_url() {
    let serve = Serve::start(&[]);
    for (url, path) in [
        (
            "http://127.0.0.1:1/get_response?size=10",
            "/get_response?size=10",
        ),
        ("HTTPS://[::1]?size=7", "/?size=7"),
        ("http://localhost", "/"),
        ("http://localhost/login?size=3", "/login?size=3"),
    ] {
        let [absolute, usual] = [url, path].map(|target| exchange(&serve, &get(target)));
        let head = |reply: &str| reply.split_once("\r\n\r\n").unwrap().0.to_owned();
        assert!(absolute.starts_with("HTTP/1.1 200"), "{url}: {absolute}");
        assert_eq!(head(&absolute), head(&usual), "{url}");
    }
}
