//! A peer that misbehaves gives a counted failure that names the phase and the cause.

use std::io::{Read, Write};
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};

use socket2::{Domain, Socket, Type};

use super::peer::{self, HELLO, Peer, redirect_to, self_signed};
use super::summary::{assert_mentions, assert_near, run};
use crate::support::Serve;

const READING: &[&str] = &["wait", "receive"];

fn silent(scheme: &str) -> Peer {
    Peer::start(scheme, |mut stream| {
        peer::drain(&mut stream);
        String::new()
    })
}

#[test]
fn a_refused_connection() {
    // Bound but not listening, so that no other program can take the port meanwhile.
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket
        .bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into())
        .unwrap();
    let address = socket.local_addr().unwrap().as_socket().unwrap();
    let refused = run(format!("http://{address}/"));
    refused.fails(&["connect"], "refused");
    let outcome = refused.outcome();
    assert_mentions(&(outcome.stdout + &outcome.stderr), &["connect", "refused"]);
}

#[test]
fn a_time_out_names_the_phase_that_it_struck() {
    let unfinished = Peer::replying_and_waiting(HELLO.trim_end_matches("llo"));
    for (peer, phase) in [
        (silent("https"), "handshake"),
        (silent("http"), "wait"),
        (unfinished, "receive"),
    ] {
        run(format!("{} -k -n 1 --timeout 500ms", peer.url)).fails(&[phase], "timeout");
    }
}

#[test]
fn a_time_out_enters_the_total_at_the_limit() {
    let arrivals = AtomicUsize::new(0);
    let peer = Peer::start("http", move |mut stream| {
        let reply = if arrivals.fetch_add(1, Ordering::SeqCst) == 1 {
            ""
        } else {
            HELLO
        };
        let request = peer::answer(&mut stream, reply);
        peer::drain(&mut stream);
        request
    });
    let summary = run(format!("{} -n 4 --timeout 1s", peer.url)).exits(0);
    let case = summary.last();
    assert_eq!(case.samples(), [3, 1, 0]);
    assert_eq!(
        (
            case.figure("total_s", "n"),
            case.figure("total_s", "censored")
        ),
        (4.0, 1.0)
    );
    assert_near(case.figure("total_s", "max"), 1.0, 1e-6);
    assert_eq!(case.figure("wait_s", "n"), 3.0);
    assert!(summary.warning("failed_samples").is_some());
}

#[test]
fn an_endless_body_ends_at_the_time_limit() {
    let peer = Peer::start("http", |mut stream| {
        let request = peer::answer(&mut stream, "HTTP/1.1 200 OK\r\n\r\n");
        let start = std::time::Instant::now();
        while start.elapsed().as_secs() < 20 && stream.write_all(&[0; 1 << 16]).is_ok() {}
        request
    });
    run(format!("{} -n 1 --timeout 500ms", peer.url)).fails(&["receive"], "timeout");
}

#[test]
fn an_untrusted_misnamed_or_expired_certificate() {
    let serve = Serve::start(&[]);
    let port = serve.https_port;
    run(format!("https://127.0.0.1:{port}/")).fails(&["handshake"], "certificate");
    let misnamed = run(format!(
        "https://other.test:{port}/ --resolve other.test:{port}:127.0.0.1"
    ));
    let message = misnamed
        .with("--cacert", &serve.ca)
        .fails(&["handshake"], "certificate");
    assert_mentions(&message, &["mismatch"]);

    let expired = self_signed("expired", -1);
    let context = expired.server_context().build();
    let peer = Peer::start("https", move |stream| {
        peer::answer_in_tls(&context, stream, HELLO)
    });
    let file = expired.certificate_file();
    let message = run(&peer.url)
        .with("--cacert", &file)
        .fails(&["handshake"], "certificate");
    assert_mentions(&message, &["expired"]);
    assert!(peer.requests().is_empty());
}

#[test]
fn an_alert_is_named() {
    let serve = Serve::start(&["--tls", "1.3"]);
    let message = run(format!(
        "https://127.0.0.1:{}/ -k --tls 1.2",
        serve.https_port
    ))
    .fails(&["handshake"], "alert");
    assert_mentions(&message, &["protocol version"]);
}

#[test]
fn a_port_that_does_not_speak_tls() {
    for greeting in ["HTTP/1.1 400 Bad Request\r\n\r\n", "SSH-2.0-test\r\n"] {
        let peer = Peer::start("https", move |mut stream| {
            let _ = stream.write_all(greeting.as_bytes());
            peer::drain(&mut stream);
            String::new()
        });
        run(format!("{} -k", peer.url)).fails(&["handshake"], "not_tls");
    }
}

#[test]
fn a_peer_that_hangs_up() {
    for (scheme, phase, cause) in [
        ("https", "handshake", "closed"),
        ("http", "wait", "truncated"),
    ] {
        let peer = Peer::start(scheme, |mut stream| {
            let _ = stream.read(&mut [0; 8192]);
            String::new()
        });
        run(format!("{} -k", peer.url)).fails(&[phase], cause);
    }
}

#[test]
fn malformed_replies() {
    for reply in [
        "this is not HTTP\r\n\r\n",
        "HTTP/1.1 2000 OK\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: 99999999999999999999999\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nfffffffffffffffff\r\n",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\ntoo long\r\n0\r\n\r\n",
    ] {
        let peer = Peer::replying(reply);
        run(&peer.url).fails(READING, "malformed");
    }
}

#[test]
fn truncated_replies() {
    for reply in [
        "HTTP/1.1 200 OK\r\nContent-Le",
        "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nshort",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n",
    ] {
        for peer in [Peer::replying(reply), Peer::https(reply)] {
            run(format!("{} -k", peer.url)).fails(READING, "truncated");
        }
    }
}

#[test]
fn headers_have_a_stated_limit() {
    let padded = |bytes| {
        format!(
            "HTTP/1.1 204 No Content\r\nX-Pad: {}\r\n\r\n",
            "x".repeat(bytes)
        )
    };
    let (within, beyond) = (
        Peer::replying(padded(65_000)),
        Peer::replying(padded(66_000)),
    );
    run(&within.url).succeeds();
    let message = run(&beyond.url).fails(READING, "malformed");
    assert!(
        message.contains("64 KiB") || message.replace(',', "").contains("65536"),
        "{message}"
    );
}

#[test]
fn an_error_status_is_a_failed_sample() {
    for status in ["404", "503"] {
        let peer = Peer::replying(HELLO.replacen("200", status, 1));
        assert_mentions(&run(&peer.url).fails(READING, "status"), &[status]);
    }
}

#[test]
fn text_from_a_peer_never_reaches_the_terminal_as_control_codes() {
    const CODES: &str = "\x1b[2J\x07\u{9b}31m\u{202e}";
    let context = self_signed(CODES, 1).server_context().build();
    let peers = [
        Peer::start("https", move |stream| {
            peer::answer_in_tls(&context, stream, HELLO)
        }),
        Peer::replying(format!("{CODES}\r\n\r\n")),
        Peer::replying(format!("HTTP/1.1 500 {CODES}\r\nContent-Length: 0\r\n\r\n")),
        Peer::replying("HTTP/1.1 200 OK\r\nContent-Length: \u{9b}31m\r\n\r\n"),
        Peer::replying(redirect_to("/\u{9b}31m\u{202e}")),
        Peer::replying(redirect_to("http://[\u{9b}31m")),
    ];
    for peer in peers {
        for flags in ["-v", "-v -L", "--json"] {
            let outcome = run(format!("{} -k -n 1 {flags}", peer.url)).outcome();
            assert!(matches!(outcome.status, 0 | 1), "{outcome:?}");
            let is_code = |c: char| (c.is_control() && c != '\n') || c == '\u{202e}';
            assert!(
                !outcome.stdout.contains(is_code) && !outcome.stderr.contains(is_code),
                "{outcome:?}"
            );
        }
    }
}

#[test]
fn a_peer_that_quotes_the_request_gives_away_no_secret() {
    let echo = Peer::start("http", |mut stream| {
        let request = peer::read_request(&mut stream);
        let _ = stream.write_all(request.as_bytes());
        request
    });
    let url = format!("{}?key=SECRET", echo.url);
    let outcome = crate::support::run(&["run", &url, "-n", "1", "--json"]);
    assert_mentions(&outcome.stdout, &["it begins", "GET /"]);
    assert!(!(outcome.stdout + &outcome.stderr).contains("SECRET"));
}
