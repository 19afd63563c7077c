//! HTTP/1.1 as real servers speak it.

use std::io::Write;
use std::thread;
use std::time::Duration;

use super::peer::{self, HELLO, Peer, header};
use super::summary::run;
use crate::support::file_holding;

const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n\
    2;name=value\r\nhe\r\nA\r\n0123456789\r\n0\r\nChecksum: none\r\n\r\n";

#[track_caller]
fn assert_read(peer: &Peer, flags: &str, reply: &str, body_bytes: f64) {
    let summary = run(format!("{} --timeout 5s {flags}", peer.url)).succeeds();
    let case = summary.last();
    assert_eq!(case.mean("response_body_bytes"), body_bytes, "{reply:?}");
    assert_eq!(case.mean("received_bytes"), reply.len() as f64, "{reply:?}");
    assert_eq!(case.mean("sent_bytes"), peer.requests()[0].len() as f64);
    case.assert_phases_add_up();
}

#[test]
fn a_reply_ends_where_its_framing_says() {
    for (flags, reply, body_bytes) in [
        ("", HELLO, 5.0),
        ("", CHUNKED, 12.0),
        ("", "HTTP/1.1 200 OK\r\ncontent-length:0\r\n\r\n", 0.0),
        ("", "HTTP/1.1 200\r\nContent-Length: 2\r\n\r\nok", 2.0),
        ("", "HTTP/1.1 204 No Content\r\n\r\n", 0.0),
        (
            "",
            "HTTP/1.1 304 Not Modified\r\nContent-Length: 500\r\n\r\n",
            0.0,
        ),
        (
            "-X HEAD",
            "HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n",
            0.0,
        ),
        (
            "-X HEAD",
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n",
            0.0,
        ),
    ] {
        assert_read(&Peer::replying_and_waiting(reply), flags, reply, body_bytes);
    }
}

#[test]
fn a_body_with_no_length_ends_with_the_connection() {
    let reply = "HTTP/1.0 200 OK\r\n\r\nto the end";
    assert_read(&Peer::replying(reply), "", reply, 10.0);
    let peer = Peer::https(reply);
    assert_eq!(
        run(format!("{} -k", peer.url))
            .succeeds()
            .last()
            .mean("response_body_bytes"),
        10.0
    );
}

#[test]
fn a_reply_may_come_one_byte_at_a_time() {
    let peer = Peer::start("http", |mut stream| {
        let request = peer::read_request(&mut stream);
        for byte in CHUNKED.bytes() {
            stream.write_all(&[byte]).unwrap();
            thread::sleep(Duration::from_micros(200));
        }
        request
    });
    assert_read(&peer, "", CHUNKED, 12.0);
}

#[test]
fn interim_replies_do_not_end_the_wait() {
    const INTERIM: &str =
        "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n";
    let peer = Peer::start("http", |mut stream| {
        let request = peer::answer(&mut stream, INTERIM);
        thread::sleep(Duration::from_millis(200));
        stream.write_all(HELLO.as_bytes()).unwrap();
        request
    });
    let summary = run(format!("{} -n 1", peer.url)).succeeds();
    let case = summary.last();
    assert_eq!(case["status"], 200);
    assert!(case.mean("wait_s") > case.mean("receive_s").max(0.1));
    assert_eq!(
        case.mean("received_bytes"),
        (INTERIM.len() + HELLO.len()) as f64
    );
}

#[test]
fn the_request_has_the_method_headers_and_body_asked_for() {
    let (peer, body) = (Peer::replying(HELLO), file_holding("line one\nline two\n"));
    run(format!("{}/a%20b?c=d -X PUT", peer.url))
        .with("-H", "X-Test: one two")
        .with("-H", "Host: other.test")
        .with("--data-binary", format!("@{}", body.display()))
        .succeeds();
    let request = &peer.requests()[0];
    assert!(
        request.starts_with("PUT /a%20b?c=d HTTP/1.1\r\n"),
        "{request}"
    );
    assert!(
        request.ends_with("\r\n\r\nline one\nline two\n"),
        "{request}"
    );
    assert_eq!(header(request, "x-test"), Some("one two"));
    assert_eq!(header(request, "host"), Some("other.test"));
    assert_eq!(request.to_lowercase().matches("\r\nhost:").count(), 1);
}

#[test]
fn a_body_makes_the_request_a_post() {
    let peer = Peer::replying(HELLO);
    let summary = run(format!("{} --data-binary a=1", peer.url)).succeeds();
    assert!(peer.requests()[0].starts_with("POST / "));
    assert_eq!(summary.last().mean("request_body_bytes"), 3.0);
}

#[test]
fn a_server_that_closes_gives_no_kept_alive_figure() {
    let peer = Peer::replying("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
    let summary = run(format!("{} --connection kept-alive", peer.url)).exits(1);
    assert_eq!(summary.last().samples()[0], 0);
}

#[test]
fn the_server_gets_exactly_the_requests_that_were_announced() {
    let peer = Peer::replying(HELLO);
    let summary = run(format!("{} -n 7 --warmup 2", peer.url)).succeeds();
    assert_eq!(summary.last().samples(), [7, 0, 0]);
    assert_eq!(peer.requests().len(), 9);
}
