//! A server that answers before it has read the upload.

use std::io::Write;
use std::net::TcpStream;

use super::peer::{self, HELLO, Peer};
use super::summary::{assert_mentions, run};

/// 100 KB take at least 0.4 s on this link, and lateness only adds to that.
const UPLOAD: &str = "--direction up --size 100KB --bandwidth 2Mbit --rtt 10ms -n 1";
const LINK_BYTES_PER_S: f64 = 250e3;
const MODES: [&str; 2] = ["", "--link-mode stream"];

/// Replies as soon as the request's first byte is there.
fn hasty(reply: &'static str, then: fn(TcpStream) -> String) -> Peer {
    Peer::start("http", move |mut stream| {
        let _ = stream.peek(&mut [0]);
        let _ = stream.write_all(reply.as_bytes());
        then(stream)
    })
}

fn read_all(mut stream: TcpStream) -> String {
    let request = peer::read_request(&mut stream);
    peer::drain(&mut stream);
    request
}

#[test]
fn an_upload_is_timed_until_the_server_has_it() {
    for mode in MODES {
        let (early, patient) = (hasty(HELLO, read_all), Peer::replying(HELLO));
        for (peer, is_early) in [(early, true), (patient, false)] {
            let summary = run(format!("{} {UPLOAD} {mode}", peer.url)).succeeds();
            let rate = summary.last().figure("throughput_bytes_per_s", "max");
            assert!(rate < LINK_BYTES_PER_S, "{mode}: {rate}");
            assert_eq!(summary.warning("early_reply").is_some(), is_early, "{mode}");
            assert!(peer.requests()[0].len() > 100_000);
        }
    }
}

#[test]
fn an_upload_that_never_arrives_has_no_throughput() {
    for mode in MODES {
        let closing = hasty(HELLO, |_| String::new());
        let summary = run(format!("{} {UPLOAD} {mode}", closing.url)).exits(1);
        assert_mentions(summary.warning("failed_samples").unwrap(), &["in send"]);

        let moved = "HTTP/1.1 302 Found\r\nLocation: /new\r\nContent-Length: 0\r\n\r\n";
        let moved = hasty(moved, read_all);
        let summary = run(format!("{} {UPLOAD} {mode}", moved.url)).succeeds();
        assert!(summary.last()["metrics"]["throughput_bytes_per_s"].is_null());
        assert!(summary.warning("early_reply").is_some());
    }
}
