//! STARTTLS, a proxy, `--send` and `--expect`, against scripted servers that answer oddly or badly.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread::sleep;
use std::time::Duration;

use openssl::ssl::Ssl;

use super::peer::{HELLO, Peer, drain, self_signed};
use super::summary::{assert_mentions, run};
use crate::support::{self, Running, run_line};

const GREETING: &str = "220-one\r\n220-STARTTLS is not offered here\r\n220 three\r\n";
const OFFER: &str = "250-mail.test\r\n250-starttls\r\n250 HELP\r\n";

/// Sends each reply after a read, but for the first, which may be empty. A `|` in one is a pause.
/// Gives what it read.
fn talk(stream: &mut TcpStream, replies: &[&[u8]]) -> String {
    let (mut heard, mut buffer) = (Vec::<u8>::new(), [0; 1024]);
    for (turn, reply) in replies.iter().enumerate() {
        let count = if turn == 0 {
            0
        } else {
            stream.read(&mut buffer).unwrap_or(0)
        };
        heard.extend(&buffer[..count]);
        for (index, part) in reply.split(|byte| *byte == b'|').enumerate() {
            sleep(Duration::from_millis(if index == 0 { 0 } else { 5 }));
            let _ = stream.write_all(part);
        }
    }
    heard.into_iter().map(char::from).collect()
}

/// After its replies it only listens. Its result is all that the client sent.
fn scripted(scheme: &str, replies: &[&[u8]]) -> Peer {
    let replies = Vec::from_iter(replies.iter().map(|reply| reply.to_vec()));
    Peer::start(scheme, move |mut stream| {
        let heard = talk(
            &mut stream,
            &Vec::from_iter(replies.iter().map(Vec::as_slice)),
        );
        let mut rest = Vec::new();
        let _ = stream.read_to_end(&mut rest);
        heard + &String::from_utf8_lossy(&rest)
    })
}

#[test]
fn each_reply_is_read_to_its_end_however_it_is_split() {
    let dialogues: [(&str, &'static [&[u8]]); 7] = [
        ("smtp", &[b"220-a\r\n|22|0 b\r|\n", b"250-a\n|250-STARTTLS\n|250\n", b"220-go\r\n|220 on\r\n"]),
        ("ftp", &[b"120 soon\r\n|220-a\r\n230 no end\r\n 220 nor this\r\n|220 b\r\n", b"234 go|\r\n"]),
        ("imap", &[b"* |OK\r\n", b"* CAPABILITY IMAP4rev1 StartTLS\r\n|a OK\r\n", b"* OK\r\n|b ok\r\n"]),
        ("pop3", &[b"+O|K\r\n", b"-ERR no CAPA here\r\n", b"+OK\r\n"]),
        ("xmpp", &[b"", b"<s:stream xmlns:s='x'>|<s:features><starttls xmlns='y'><required/>|</starttls></s:features> ", b"<proceed xmlns='y'>|</proceed>"]),
        ("ldap", &[b"", b"\x30\x84\0\0|\0\x10\x02\x01\x01\x78\x84\0\0\0\x07\x0a\x01\0|\x04\0\x04\0"]),
        ("postgres", &[b"", b"S"]),
    ];
    for (service, replies) in dialogues {
        let context = self_signed("peer", 1).server_context().build();
        let peer = Peer::start("tls", move |mut stream| {
            let heard = talk(&mut stream, replies);
            drain(&mut Ssl::new(&context).unwrap().accept(stream).unwrap());
            heard.chars().count().to_string()
        });
        let flags = format!(
            "{} -k --starttls {service} --library openssl,rustls",
            peer.url
        );
        let summary = run(flags).succeeds();
        let received = replies
            .concat()
            .iter()
            .filter(|byte| **byte != b'|')
            .count();
        for case in &summary.cases {
            assert_eq!(
                case.mean("upgrade_received_bytes"),
                received as f64,
                "{service}"
            );
            assert_eq!(
                case.mean("upgrade_sent_bytes"),
                peer.requests()[0].parse::<f64>().unwrap()
            );
            case.assert_phases_add_up();
        }
    }
}

#[test]
fn without_consent_nothing_more_is_said() {
    let (greeting, offer, endless) = (
        GREETING.as_bytes(),
        OFFER.as_bytes(),
        "220-a\r\n".repeat(9000),
    );
    let tls = "<stream:stream><stream:features><starttls/></stream:features>".as_bytes();
    let cases: [(&str, &[&[u8]], &str, &str); 17] = [
        (
            "smtp",
            &[greeting, b"250-STARTTLSX\r\n250 X-STARTTLS\r\n"],
            "not_tls",
            "does not offer",
        ),
        (
            "smtp",
            &[greeting, b"502 what\r\n"],
            "not_tls",
            "does not offer",
        ),
        (
            "smtp",
            &[greeting, offer, b"454 not \x1b[2Jnow\r\n"],
            "not_tls",
            r"454 not \u{1b}[2Jnow",
        ),
        (
            "smtp",
            &[greeting, offer, b"220 go\r\n250 forged\r\n"],
            "malformed",
            "250 forged",
        ),
        ("smtp", &[b"554 go away\r\n"], "status", "554 go away"),
        (
            "smtp",
            &[b"SSH-2.0-x\r\n"],
            "malformed",
            "does not speak SMTP",
        ),
        ("smtp", &[endless.as_bytes()], "malformed", "16 KiB"),
        ("smtp", &[b""], "timeout", "leave out --starttls"),
        (
            "ftp",
            &[b"220 a\r\n", b"530 log in\r\n"],
            "not_tls",
            "530 log in",
        ),
        (
            "imap",
            &[
                b"* PREAUTH\r\n",
                b"* CAPABILITY IMAP4rev1\r\na OK STARTTLS\r\n",
            ],
            "not_tls",
            "does not offer",
        ),
        (
            "imap",
            &[
                b"* OK\r\n",
                b"* CAPABILITY STARTTLS\r\na OK\r\n",
                b"b BAD no\r\n",
            ],
            "not_tls",
            "b BAD no",
        ),
        (
            "pop3",
            &[b"+OK\r\n", b"+OK\r\nUSER\r\n.\r\n"],
            "not_tls",
            "does not offer",
        ),
        (
            "xmpp",
            &[b"", b"<stream:stream><stream:features/>"],
            "not_tls",
            "does not offer",
        ),
        (
            "xmpp",
            &[b"", tls, b"<failure/></stream:stream>"],
            "not_tls",
            "<failure/>",
        ),
        ("postgres", &[b"", b"N"], "not_tls", "ssl = off"),
        (
            "postgres",
            &[b"", b"SR\0\0\0\x08\0\0\0\0"],
            "malformed",
            "past the end",
        ),
        (
            "mysql",
            &[b"\x0a\0\0\0\xff\x69\x04blocked"],
            "status",
            "blocked",
        ),
    ];
    for (service, replies, cause, reason) in cases {
        let peer = scripted("tls", replies);
        let limit = if cause == "timeout" { "200ms" } else { "30s" };
        let flags = format!(
            "{} -k -n 1 --starttls {service} --send S3CRET --timeout {limit}",
            peer.url
        );
        assert_mentions(&run(flags).fails(&["upgrade"], cause), &[reason]);
        let heard = peer.requests().concat();
        assert!(
            !heard.contains("S3CRET") && !heard.contains("\x16\x03"),
            "{heard:?}"
        );
    }
}

#[test]
fn plaintext_that_comes_late_fails_the_handshake() {
    let replies = [GREETING, OFFER, "220 go\r\n", "250 forged\r\n"].map(str::as_bytes);
    let peer = scripted("tls", &replies);
    run(format!("{} -k --starttls smtp", peer.url)).fails(&["handshake"], "not_tls");
}

#[test]
fn what_cannot_work_is_refused_and_a_port_may_be_left_out() {
    for (flags, advice) in [
        ("--starttls smtp", "the lab speaks none"),
        ("tcp://127.0.0.1:1 --starttls smtp", "tls://HOST"),
        ("https://127.0.0.1:1/ --starttls smtp", "tls://HOST"),
        ("smtp://127.0.0.1:1", "--starttls smtp"),
        ("https://127.0.0.1:1/ --send a", "tls:// or tcp://"),
        (r"tcp://127.0.0.1:1 --send S3CRET\q", "backslash"),
        (
            "tcp://127.0.0.1:1 --expect a --connection kept-alive",
            "needs a request",
        ),
        ("-x 127.0.0.1:1", "needs a URL"),
        (
            "https://127.0.0.1:1/ -x socks5://me:S3CRET@127.0.0.1:1",
            "SOCKS",
        ),
        (
            "tls://127.0.0.1:1 --send a --greeting b --connection 0rtt",
            "--greeting",
        ),
        (
            r"tcp://cache.test:1 --send AUTH\x20S3CRET --dry-run",
            "--allow-plaintext-credentials",
        ),
        (
            "https://127.0.0.1:1/ -x me:S3CRET@proxy.test --dry-run",
            "to the proxy proxy.test",
        ),
        (
            "http://127.0.0.1:1/ -b a=S3CRET -x proxy.test --dry-run",
            "--allow-plaintext-credentials",
        ),
        (
            "http://app.test/ -d password=S3CRET --dry-run",
            "--allow-plaintext-credentials",
        ),
    ] {
        let message = run(flags).is_refused();
        assert!(
            message.contains(advice) && !message.contains("S3CRET"),
            "{flags}: {message}"
        );
    }
    let cases = run_line("run tls://db.test --starttls postgres --dry-run --json").cases();
    assert_eq!(cases[0]["settings"]["url"], "tls://db.test:5432");
}

#[test]
fn a_request_is_sent_as_typed_and_its_reply_ends_with_the_line() {
    for (text, expected, reply, heard) in [
        (r"PING\r\n", "PONG", "+PO|NG|\r|\n", "PING\r\n"),
        ("PING\n", "PONG", "noise\n|more PONG and more\n", "PING\n"),
        ("PING", r"a\nb", "a|\n|b\n", "PING\r\n"),
        ("GET", "$5", "$5\r\nhe|llo\r\n", "GET\r\n"),
        (r"-\x41\t\\\0\c", r"ok\c", "o|k", "-A\t\\\0"),
    ] {
        let peer = scripted("tcp", &[b"", reply.as_bytes()]);
        let summary = run(&peer.url)
            .with("--send", text)
            .with("--expect", expected)
            .succeeds();
        assert_eq!(peer.requests(), [heard; 2]);
        let case = summary.last();
        assert_eq!(
            case.mean("response_body_bytes"),
            reply.replace('|', "").len() as f64
        );
        assert_eq!(case.mean("round_trips"), 2.0);
    }
    let peer = scripted("tcp", &[b"|* OK| hello\r\n", b"a OK\r\n"]);
    let summary = run(format!("{} --greeting OK --send a", peer.url)).succeeds();
    let figures = ["response_body_bytes", "received_bytes", "round_trips"];
    assert_eq!(
        figures.map(|name| summary.last().mean(name)),
        [6.0, 18.0, 3.0]
    );
    assert!(summary.warning("any_reply").is_some());
    let summary = run(format!("{} --expect hello", peer.url)).succeeds();
    assert_eq!(summary.warning("any_reply"), None);
    let checked = run_line(&format!("check {} --expect hello --ping tcp", peer.url));
    assert_eq!(checked.status, 0, "{checked:?}");
}

#[test]
fn a_reply_that_never_matches_fails_with_what_came() {
    let flags = r"-n 1 --timeout 2s --send AUTH\x20S3CRET --expect +OK";
    let peer = scripted("tcp", &[b"", b"-ERR \x1b[31munknown: 'AUTH' 'S3CRET'\r\n"]);
    let message = run(format!("{} {flags}", peer.url)).fails(&["receive"], "status");
    assert_mentions(&message, &[r"-ERR \u{1b}[31munknown: 'AUTH' '***'", "+OK"]);
    let peer = Peer::start("tcp", |mut stream| talk(&mut stream, &[b"", b"bye\n"]));
    let message = run(format!("{} {flags}", peer.url)).fails(&["receive"], "truncated");
    assert_mentions(&message, &["bye"]);
    let flood = Peer::start("tcp", |mut stream| {
        while stream.write_all(&[b'+'; 1 << 16]).is_ok() {}
        String::new()
    });
    let message = run(format!("{} {flags}", flood.url)).fails(&["receive"], "status");
    assert!(message.len() < 400, "{message}");
}

#[test]
fn a_greeting_may_come_with_the_proxys_reply() {
    let opened = "HTTP/1.1 100 Wait\r\n\r\n|HTTP/1.0 200 OK\r\nContent-Length: 9\r\n\r\n";
    let proxy = scripted("http", &[b"", format!("{opened}hello\n").as_bytes()]);
    let summary = run(format!("tcp://[::1]:25 --expect hello -x {}", proxy.url)).succeeds();
    assert!(proxy.requests()[0].starts_with("CONNECT [::1]:25 HTTP/1.1\r\nHost: [::1]:25\r\n"));
    let figures = ["proxy_received_bytes", "response_body_bytes", "round_trips"];
    let head_bytes = opened.len() as f64 - 1.0;
    assert_eq!(
        figures.map(|name| summary.last().mean(name)),
        [head_bytes, 6.0, 2.0]
    );
}

#[test]
fn a_proxy_that_cannot_be_reached_is_named() {
    let flags = format!("https://app.test/ -x 127.0.0.1:{}", support::free_port());
    let message = run(flags).fails(&["connect"], "refused");
    assert_mentions(&message, &["cannot reach the proxy"]);
}

#[test]
fn a_talk_that_trickles_ends_at_the_time_out() {
    let peer = Peer::start("tls", |mut stream| {
        while stream.write_all(b"220-a\r\n").is_ok() {
            sleep(Duration::from_millis(20));
        }
        String::new()
    });
    let flags = format!("{} -k -n 1 --starttls smtp --timeout 500ms", peer.url);
    run(flags).fails(&["upgrade"], "timeout");
}

#[test]
fn no_proxy_comes_from_the_environment() {
    let (proxy, peer) = (Peer::replying(HELLO), Peer::https(HELLO));
    let mut command = support::tlscost();
    command.env_remove("no_proxy").env_remove("NO_PROXY");
    command.envs(["https_proxy", "HTTPS_PROXY", "ALL_PROXY"].map(|name| (name, &proxy.url)));
    let outcome = Running::start(command.args(run(format!("{} -k", peer.url)).args())).finish();
    assert!(
        outcome.status == 0 && proxy.requests().is_empty(),
        "{outcome:?}"
    );
}
