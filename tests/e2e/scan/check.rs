//! The monitoring plugin. [`check`] asserts the single line and the exit status.

use std::fs;
use std::io::Write;
use std::process::Command;

use openssl::ssl::{NameType, SniError};

use super::check;
use super::outputs::HOSTILE;
use super::servers::{self, Https, REFUSAL, scripted, silent};
use crate::peers::site::Claims;
use crate::support::{Acceptor, Running, Schema, free_port, run_line};

#[test]
fn a_plain_check_makes_one_request_and_gives_performance_data() {
    let server = Https::with(|_, _| {});
    let line = check(
        &format!(
            "{} {} -w 8 -c 9 --ping tcp",
            server.url("/"),
            server.trust()
        ),
        0,
    );
    assert_eq!(server.acceptor.results(), ["GET / HTTP/1.1"]);
    let (text, data) = line.split_once(" | ").unwrap();
    assert!(
        text.contains("HTTP 200") && text.contains("by TCP"),
        "{text}"
    );
    assert!(
        data.starts_with("'total_s'=") && data.contains("s;8;9;0; "),
        "{data}"
    );
    for item in data.split_whitespace() {
        let value = item.split(['=', ';']).nth(1).unwrap();
        assert!(
            value
                .trim_end_matches(['s', 'B'])
                .bytes()
                .all(|b| b == b'.' || b.is_ascii_digit())
        );
    }
}

#[test]
fn statuses_and_thresholds_give_the_state() {
    let server = Https::with(|_, _| {});
    for (path, flags, status) in [
        ("/slow", "-w 0.2 -c 9", 1),
        ("/slow", "-w 0.1 -c wait_s=200ms", 2),
        ("/", "-w handshake_s=1us", 1),
        ("/", "-c @0:60", 2),
        ("/", "-w dns_s=1", 3),
        ("/302", "", 0),
        ("/404", "", 1),
        ("/404", "-e 200,404 -C 30", 0),
        ("/503", "", 2),
        ("/", "-e 204", 2),
        ("/", "--expect-address 127.0.0.1", 0),
        ("/", "--expect-address 127.0.0.2", 2),
    ] {
        check(&format!("{} -k {flags}", server.url(path)), status);
    }
}

#[test]
fn the_certificate_is_verified_and_its_days_counted() {
    for (host, days_left, flags, status, words) in [
        ("localhost", 20, "-C 30,7", 1, "expires in"),
        ("localhost", 3, "-C 30,7", 2, "expires in"),
        ("localhost", -3, "", 2, "expired"),
        ("localhost", -3, "-k -C 30", 2, "expired"),
        ("other.test", 90, "", 2, "mismatch"),
    ] {
        let server = Https::claiming(Claims {
            host,
            days_left,
            ..Claims::default()
        });
        let line = check(
            &format!("{} {} {flags}", server.url("/"), server.trust()),
            status,
        );
        assert!(line.contains(words), "{line}");
    }
}

#[test]
fn the_name_is_sent_wherever_the_address_comes_from() {
    let server = Https::with(|context, _| {
        context.set_servername_callback(|ssl, _| match ssl.servername(NameType::HOST_NAME) {
            Some("localhost") => Ok(()),
            _ => Err(SniError::ALERT_FATAL),
        });
    });
    let (port, trust) = (server.port, server.trust());
    for target in [
        format!("-H localhost -p {port} -I 127.0.0.1"),
        format!("-H localhost:{port} -I 127.0.0.1"),
        format!("https://localhost:{port}/ -H 127.0.0.1"),
        format!("https://localhost:{port}/ --resolve localhost:{port}:127.0.0.1"),
        format!("tls://127.0.0.1:{port} --sni localhost"),
    ] {
        check(&format!("{target} {trust}"), 0);
    }
    check(&format!("{} {trust}", server.url("/")), 2);
}

#[test]
fn a_cost_needs_a_twin_that_does_the_same() {
    let (server, plain) = (Https::with(|_, _| {}), servers::http());
    let both = |path: &str| {
        format!(
            "{} http://127.0.0.1:{}{path} -k",
            server.url("/"),
            plain.port
        )
    };
    assert!(check(&both("/"), 0).contains("'cost.total_s'="));
    check(&format!("{} -c cost.total_bytes=500", both("/")), 2);
    check(&format!("{} -c cost.total_bytes=500", both("/404")), 3);
    check(
        &format!("{} http://127.0.0.1:{} -k", server.url("/"), free_port()),
        3,
    );
}

#[test]
fn whatever_the_peer_does_is_one_critical_line() {
    let peers = [
        silent(),
        scripted(|_| REFUSAL.to_vec()),
        scripted(|_| Vec::new()),
        scripted(|_| b"220 |\n\x1b[2J".to_vec()),
    ];
    for port in peers.iter().map(|peer| peer.port).chain([free_port()]) {
        check(&format!("https://127.0.0.1:{port}/ -k -t 0.5"), 2);
    }
    let garbled = Acceptor::start(|mut socket| drop(socket.write_all(b"a|b\n\x1b[2J\r\n\r\n")));
    let line = check(&format!("http://127.0.0.1:{}/", garbled.port), 2);
    assert!(!line.contains("a|b") && !line.contains('\x1b'), "{line}");
    // No DNS message can hold a label this long, so the look-up ends on this machine.
    let line = check(&format!("tcp://{}.invalid:1", "a".repeat(70)), 2);
    assert!(line.contains("cannot resolve"), "{line}");
}

#[test]
fn wrong_usage_and_help_are_unknown() {
    for flags in [
        "",
        "--nope",
        "-w 2:1",
        "-w totl_s=1",
        "-w cost.total_s=1",
        "-t 0",
        "-C 30",
    ] {
        let url = if flags.is_empty() {
            ""
        } else {
            "tcp://127.0.0.1:1"
        };
        check(&format!("{url} {flags}"), 3);
    }
    for flag in ["--help", "-V"] {
        let outcome = run_line(&format!("check {flag}"));
        assert!(
            outcome.status == 3 && outcome.stdout.contains("tlscost check"),
            "{outcome:?}"
        );
    }
}

#[test]
fn the_text_file_is_replaced_and_holds_no_secret() {
    let server = Https::claiming(Claims {
        common_name: HOSTILE,
        ..Claims::default()
    });
    let file = server.site.path("check.prom");
    check(
        &format!("{} -k --prometheus {file}", server.url("/?key=secret")),
        0,
    );
    let held = fs::File::open(&file).unwrap();
    check(
        &format!("tcp://127.0.0.1:{} --prometheus {file}", free_port()),
        2,
    );
    let (old, new) = (
        std::io::read_to_string(held).unwrap(),
        fs::read_to_string(&file).unwrap(),
    );
    assert!(
        old.contains(r#"subject="CN==1|x\\n\\u{1b}[2J<script>\"\\""#),
        "{old}"
    );
    assert!(old.contains("phase=\"handshake\"") && !old.contains("secret"));
    assert!(
        new.contains("\"} 2\n") && !new.contains("duration"),
        "{new}"
    );
    check(
        &format!("{} -k --prometheus {file}/no/folder", server.url("/")),
        3,
    );

    let verbose = run_line(&format!("check {} -k -v", server.url("/"))).stdout;
    assert_eq!(verbose.matches('|').count(), 1, "{verbose}");
}

/// In a network namespace with no way out, so that a fault here sends nothing to a resolver.
#[test]
#[ignore = "needs unshare, and user namespaces"]
fn a_secret_in_one_of_curls_flags_is_neither_looked_up_nor_shown() {
    const URL: &str = "https://127.0.0.1:1/";
    const HEADER: &str = "authorization: Bearer S3CRET";
    for (words, advice) in [
        (&[URL, "-H", HEADER][..], "--header"),
        (&["-H", HEADER], "--header"),
        (&[URL, "-H", "X-Key:S3CRET"], "--header"),
        (&["-H", "Cookie:a@S3CRET"], "--header"),
        (&[URL, "-H", "X-Pin:1234"], "--header"),
        (&["-H", "X-Pin:1234", "-p", "1"], "--header"),
        (&[URL, "-H", "127.0.0.1", "-H", HEADER], "--header"),
        (
            &[URL, "-H", "authorization:", "Bearer", "S3CRET"],
            "--header",
        ),
        (&[URL, HEADER], "--header"),
        (&["-H", "127.0.0.1", "-u", "me:S3CRET"], "takes a path"),
        (&["-I", "https://me:S3CRET@127.0.0.1:1/"], "takes no URL"),
    ] {
        let mut command = Command::new("unshare");
        command.args([
            "--map-root-user",
            "--net",
            env!("CARGO_BIN_EXE_tlscost"),
            "check",
        ]);
        let outcome = Running::start(command.args(words)).finish();
        assert_eq!(outcome.status, 3, "{words:?}: {outcome:?}");
        assert!(outcome.stdout.contains(advice), "{words:?}: {outcome:?}");
        let all = (outcome.stdout + &outcome.stderr).to_uppercase();
        assert!(!all.contains("S3CRET") && !all.contains("1234"), "{all}");
    }
}

#[test]
fn every_output_tells_the_state_and_the_figures() {
    let server = Https::with(|_, _| {});
    let [csv, page, comment] = ["a.csv", "a.html", "a.md"].map(|name| server.site.path(name));
    let flags = format!("{} -k --ping tcp -w received_bytes=1", server.url("/"));
    let files = format!("--csv {csv} --html {page} --markdown {comment}");
    let outcome = run_line(&format!("check {flags} --json {files}"));
    let summary = outcome.json();
    Schema::of("check").assert_fits(&summary);
    assert!(
        outcome.status == 1 && summary["state"] == "warning",
        "{outcome:?}"
    );
    let received = summary["values"]["received_bytes"].as_f64().unwrap();
    let read = |path| fs::read_to_string(path).unwrap();
    let row = format!(",WARNING,received_bytes,{received},1,\n");
    assert!(read(&csv).contains(&row), "{}", read(&csv));
    for report in [read(&page), read(&comment)] {
        assert!(report.contains("WARNING: received_bytes is"), "{report}");
    }

    check(&format!("{flags} {files}"), 1);
    check(&format!("{flags} --csv {csv}/inside-a-file"), 3);
    check(&format!("{flags} --json --markdown -"), 3);
    check(
        &format!("https://127.0.0.1:{}/ --ping tcp {files}", free_port()),
        2,
    );
    assert!(read(&csv).contains(",CRITICAL,"), "{}", read(&csv));
}
