//! Where a reply ends: cut short, with bytes to spare, or with a close that nothing announced.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};

use openssl::ssl::Ssl;

use super::peer::{self, HELLO, Peer, self_signed};
use super::summary::{assert_mentions, run};
use crate::support::run_line;

const LOAD: &str = "-c 1 -n 1 --warmup 0 --window 300ms --json";

/// Drops what is written beyond `room`.
#[derive(Debug)]
struct Cutter {
    socket: TcpStream,
    room: usize,
}

impl Read for Cutter {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.socket.read(buffer)
    }
}

impl Write for Cutter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = bytes.len().min(self.room);
        self.room -= count;
        self.socket.write_all(&bytes[..count]).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Sends `head`, 4,000 B of body, then `room` bytes of an 8,000 B record and a closure alert.
fn cutting(head: &'static str, room: usize) -> Peer {
    let context = self_signed("peer", 1).server_context().build();
    Peer::start("https", move |socket| {
        let socket = Cutter {
            socket,
            room: usize::MAX,
        };
        let Ok(mut stream) = Ssl::new(&context).unwrap().accept(socket) else {
            return String::new();
        };
        let request = peer::answer(&mut stream, &format!("{head}{}", "x".repeat(4000)));
        stream.get_mut().room = room;
        let _ = stream.write_all(&[b'x'; 8000]);
        let _ = stream.shutdown();
        let socket = &mut stream.get_mut().socket;
        let _ = socket.shutdown(Shutdown::Write);
        peer::drain(socket);
        request
    })
}

#[test]
fn a_tls_reply_with_no_length_is_whole_only_with_a_closure_alert() {
    const NO_LENGTH: &str = "HTTP/1.1 200 OK\r\n\r\n";
    for room in [0, 3, 5, 4000] {
        let peer = cutting(NO_LENGTH, room);
        for version in ["1.2", "1.3"] {
            let flags = format!("{} -k --tls {version}", peer.url);
            let message = run(flags).fails(&["receive"], "truncated");
            assert_mentions(&message, &["4000", "close_notify"]);
        }
    }
    let peer = cutting(NO_LENGTH, 4000);
    let checked = run_line(&format!("check {} -k", peer.url));
    assert_eq!(checked.status, 2, "{checked:?}");
    assert_mentions(&checked.stdout, &["truncated"]);
    let loaded = run_line(&format!("load {} -k {LOAD}", peer.url));
    assert_eq!(loaded.status, 1);
    assert_eq!(loaded.json()["cases"][0]["errors"][0]["cause"], "truncated");

    let with_length = cutting("HTTP/1.1 200 OK\r\nContent-Length: 4000\r\n\r\n", 0);
    for (peer, bytes) in [(cutting(NO_LENGTH, usize::MAX), 12e3), (with_length, 4e3)] {
        let summary = run(format!("{} -k", peer.url)).succeeds();
        assert_eq!(summary.last().figure("response_body_bytes", "min"), bytes);
    }
}

#[test]
fn bytes_past_the_end_of_a_reply_are_counted_and_named() {
    let chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n0\r\n\r\n";
    // The larger excess is more than one read takes, so most of it is met in the teardown.
    for (reply, excess, shown) in [(HELLO, 5000, "5,000 B"), (chunked, 90_000, "90,000 B")] {
        let reply = format!("{reply}{}", "x".repeat(excess));
        for peer in [Peer::replying(&reply), Peer::https(&reply)] {
            let summary = run(format!("{} -k", peer.url)).succeeds();
            assert_eq!(summary.last().figure("excess_bytes", "mean"), excess as f64);
            assert_eq!(summary.last().figure("response_body_bytes", "max"), 5.0);
            assert_mentions(summary.warning("excess_bytes").unwrap(), &[shown]);
            let checked = run_line(&format!("check {} -k", peer.url));
            assert_eq!(checked.status, 0);
            assert_mentions(&checked.stdout, &[shown]);
        }
    }
    let peer = Peer::replying_and_waiting(format!("{HELLO}!!"));
    let kept = run(format!("{} --connection kept-alive", peer.url)).exits(1);
    assert_mentions(
        kept.warning("mismatched_samples").unwrap(),
        &["2 B", "past the end"],
    );
    let exact = Peer::https(HELLO);
    let summary = run(format!("{} -k", exact.url)).succeeds();
    assert!(summary.warning("excess_bytes").is_none());
}

const MOVED: &str = "HTTP/1.1 307 Moved\r\nLocation: /new\r\nContent-Length: 0\r\n\r\n";

/// Answers one request without `Connection: close`, and takes no other.
fn answer_once(stream: &mut (impl Read + Write), reads_the_next: bool) -> String {
    let request = peer::read_request(stream);
    let is_new = request.contains(" /new ");
    let _ = stream.write_all(if is_new { HELLO } else { MOVED }.as_bytes());
    if reads_the_next {
        peer::read_request(stream);
    }
    request
}

#[test]
fn a_request_that_a_reused_connection_drops_is_sent_again_and_both_are_counted() {
    let context = self_signed("peer", 1).server_context().build();
    let secure = Peer::start("https", move |socket| {
        let stream = Ssl::new(&context).unwrap().accept(socket);
        stream.map_or(String::new(), |mut stream| answer_once(&mut stream, false))
    });
    let hasty = Peer::start("http", |mut stream| answer_once(&mut stream, false));
    for peer in [secure, hasty] {
        for body in ["", "--data-binary a=b"] {
            let summary = run(format!("{} -k -L {body}", peer.url)).succeeds();
            assert_eq!(summary.last()["status"], 200);
            assert_eq!(summary.last().figure("retried_requests", "min"), 1.0);
        }
        assert_eq!(run_line(&format!("check {} -k -L", peer.url)).status, 0);
    }

    let peer = Peer::start("http", |mut stream| answer_once(&mut stream, true));
    let summary = run(format!("{} -L -n 1", peer.url)).succeeds();
    let (case, requests) = (summary.last(), peer.requests());
    let sent = requests[0].len() + 2 * requests[1].len();
    assert_eq!(case.figure("sent_bytes", "mean"), sent as f64);
    // Two connects, and three requests.
    assert_eq!(case.figure("round_trips", "mean"), 5.0);
    assert_eq!(case["hops"].as_array().unwrap().len(), 2);
    assert!(summary.warning("retried_requests").is_some());

    let kept = run(format!("{}/new --connection kept-alive", peer.url)).exits(1);
    assert_eq!(kept.last().samples(), [0, 0, 2]);
}

#[test]
fn a_reply_that_began_on_a_reused_connection_is_not_asked_for_again() {
    let peer = Peer::start("http", |mut stream| {
        peer::answer(&mut stream, MOVED) + &peer::answer(&mut stream, "HTTP/1.1 2")
    });
    run(format!("{} -L -n 1", peer.url)).fails(&["receive"], "truncated");
    assert_eq!(peer.requests().len(), 1);
}

#[test]
fn windows_in_which_no_request_ends_do_not_dilute_the_excess() {
    let slow = Peer::start("http", |mut stream| {
        std::thread::sleep(std::time::Duration::from_millis(250));
        peer::answer(&mut stream, &format!("{HELLO}{}", "x".repeat(900)))
    });
    let flags = "-c 1 -n 10 --warmup 0 --window 100ms";
    let loaded = run_line(&format!("load {} {flags}", slow.url));
    assert_mentions(&loaded.stderr, &["(900 B a sample)"]);
}
