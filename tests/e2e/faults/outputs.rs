//! An output that fails is told of, and costs none of the others.

use std::fs;

use super::{Desk, assert_ends};
use crate::support::{Serve, TIME_LIMIT, eventually};

const RUN: &str = "run --tls 1.3 -n 1 --warmup 0";
const FULL: &str = "o space left on";
const SERVE: &str = "serve --http-port 0 --https-port 0 --control-port 0";
/// Its client is this binary. Flags go before it.
const CLIENT: &str = "-- \"$0\" run {url} --cacert {ca} -n 1 --warmup 0";

macro_rules! commands_with_files {
    ($($(#[$attribute:meta])* $name:ident: $words:expr,)*) => {$(
        #[test]
        $(#[$attribute])*
        fn $name() {
            survives_failing_outputs($words);
        }
    )*};
}

commands_with_files! {
    run: RUN,
    load: "load --tls 1.3 -c 1 -n 1 --window 50ms",
    exec: "exec -n 1 --warmup 0",
    #[ignore = "needs chromium"]
    page: "page -n 1 --warmup 0 --size 10KB --origins 1",
    capture: "capture a.pcap",
    energy: "energy power.csv",
    crypto: "crypto SHA-256 --size 16 -n 2 --duration 20ms",
    #[ignore = "screens for seconds each time"]
    advise: "advise --policy post-quantum -n 1 --warmup 0 --duration 100ms",
    report: "report a.jsonl",
}

#[test]
fn scan() {
    let server = Serve::start(&["-q", "--cipher", "TLS_AES_128_GCM_SHA256"]);
    survives_failing_outputs(&format!("scan 127.0.0.1:{}", server.https_port));
}

#[test]
fn commands_without_reports() {
    let desk = Desk::new();
    for words in [
        "diff a.jsonl a.jsonl",
        "list ciphers",
        "schema run",
        "man",
        "--help",
        "run --help",
        "--version",
    ] {
        assert_eq!(with_closed_pipes(&desk, words), 0, "{words}");
        assert_ends(&desk.run(&format!("{words} >/dev/full")), 1, FULL, words);
    }
    desk.run("diff a.jsonl a.jsonl --markdown a.md >/dev/full");
    assert!(desk.read("a.md").contains('|'));
    assert_eq!(with_closed_pipes(&desk, "energy missing.csv"), 1);
    assert_eq!(with_closed_pipes(&desk, "--no-such-flag"), 2);
    for output in [">/dev/full", "--ca-out /dev/full"] {
        assert_ends(&desk.run(&format!("{SERVE} {output}")), 1, FULL, output);
    }
}

#[test]
fn check_keeps_to_the_plugin_codes() {
    let (desk, server) = (Desk::new(), Serve::start(&["-q"]));
    let words = format!("check http://127.0.0.1:{}/", server.http_port);
    assert_eq!(with_closed_pipes(&desk, &words), 0);
    assert_ends(&desk.run(&format!("{words} >/dev/full")), 3, FULL, &words);
    let outcome = desk.run(&format!("{words} --prometheus /dev/full"));
    assert!(
        outcome.status == 3 && outcome.stdout.contains(FULL),
        "{outcome:?}"
    );
}

#[test]
fn serve_outlives_its_reader() {
    let (desk, port) = (Desk::new(), crate::support::free_port());
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let script = format!("exec \"$0\" serve --http-port {port} --https-port 0 --control-port 0");
    let _server = desk.start(&script, |command| _ = command.stdout(writer));
    let address = ("127.0.0.1", port);
    let listens = || std::net::TcpStream::connect(address).is_ok();
    assert!(crate::support::eventually(
        crate::support::TIME_LIMIT,
        listens
    ));
    let words = format!("run http://127.0.0.1:{port}/ -n 5");
    assert_ends(&Desk::new().run(&words), 0, "", &words);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_capture_that_cannot_be_written_stops_the_run() {
    let desk = Desk::new();
    let words = "run --tls 1.3 --rtt 1ms -n 200 --warmup 0 --pcap";
    assert_ends(&desk.run(&format!("{words} /dev/full")), 1, FULL, words);
    let outcome = desk.shell(&format!("ulimit -f 400; exec \"$0\" {words} b.pcapng"));
    assert_ends(&outcome, 1, "File too large", words);
    assert!(outcome.stdout.contains("TLS 1.3"), "{outcome:?}");
}

#[test]
fn a_report_that_does_not_fit_leaves_the_old_one() {
    let desk = Desk::new();
    for flag in ["--html", "--csv"] {
        desk.write("old", "old");
        let words = format!("report a.jsonl {flag} old >/dev/null");
        let outcome = desk.shell(&format!("ulimit -f 2; exec \"$0\" {words}"));
        assert_ends(&outcome, 1, "cannot write old: File too large", &words);
        assert_eq!(desk.read("old"), "old", "{flag}");
    }
}

fn survives_failing_outputs(command: &str) {
    let desk = Desk::new();
    let client = if command.starts_with("exec") {
        CLIENT
    } else {
        ""
    };
    let with = |flags: &str| format!("{command} {flags} {client}");
    let take = |name: &str| {
        let contents = desk.read(name);
        let _ = fs::remove_file(desk.path(name));
        assert!(contents.contains('\n'), "{command} lost its {name}");
    };

    assert_eq!(with_closed_pipes(&desk, &with("--csv csv")), 0, "{command}");
    take("csv");
    for (flags, kept) in [
        ("--json --csv csv --html html >/dev/full", ["csv", "html"]),
        ("--csv /dev/full --html html", ["stdout", "html"]),
        ("--csv csv --html /dev/full", ["stdout", "csv"]),
    ] {
        assert_ends(&desk.run(&with(flags)), 1, FULL, &with(flags));
        kept.into_iter().for_each(take);
    }
    if !command.starts_with("report") {
        assert_ends(&desk.run(&with("-o /dev/full")), 1, FULL, command);
    }
    // The others open the result file before they measure.
    if command.starts_with("capture") || command.starts_with("energy") {
        take("stdout");
    }
}

/// The exit status, with no reader of stdout or stderr.
fn with_closed_pipes(desk: &Desk, words: &str) -> i32 {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let job = desk.start(&format!("exec \"$0\" {words}"), |command| {
        command.stdout(writer.try_clone().unwrap()).stderr(writer);
    });
    job.finish().status
}

/// A run that is stopped in its set-up has found its files free, and has not claimed them yet.
#[test]
fn results_saved_during_another_runs_set_up_are_kept() {
    for words in [
        "run -n 3 --resume -o b.jsonl",
        "load --duration 100ms --resume -o b.jsonl",
        "run -n 1 --html b.jsonl",
        "run -n 1 --csv b.jsonl",
        "run -n 1 --markdown b.jsonl",
    ] {
        let desk = Desk::new();
        // The launcher holds the lab back until the other results are in place.
        let launcher =
            "#!/bin/sh\ntouch begun; until [ -e b.jsonl ]; do sleep 0.01; done; exec \"$@\"";
        desk.write("launcher", launcher);
        let script =
            format!("chmod +x launcher; TLSCOST_LAUNCHER=./launcher \"$0\" {words} --tls 1.3");
        let job = desk.start(&script, |_| {});
        assert!(eventually(TIME_LIMIT, || desk.has("begun")));
        let saved = desk.read("a.jsonl");
        std::fs::rename(desk.path("a.jsonl"), desk.path("b.jsonl")).unwrap();
        let outcome = job.finish();
        assert!(
            outcome.status != 0 && outcome.stderr.contains("b.jsonl"),
            "{words}: {outcome:?}"
        );
        assert!(desk.read("b.jsonl") == saved, "{words}");
    }
}
