//! A budget or a limit passes only on figures that can show that it was kept.

use std::io::{BufRead, BufReader, Write};
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use super::Desk;
use super::support::Acceptor;
use crate::support::Schema;

/// Answers the first `failures` of every `period` requests with 503.
fn unavailable(failures: u32, period: u32) -> Acceptor<()> {
    let served = AtomicU32::new(0);
    Acceptor::start(move |mut stream| {
        let lines = BufReader::new(stream.try_clone().unwrap()).lines();
        for _ in lines.map_while(Result::ok).filter(String::is_empty) {
            let fails = served.fetch_add(1, Ordering::Relaxed) % period < failures;
            let status = if fails { "503 Busy" } else { "200 OK" };
            let reply = format!("HTTP/1.1 {status}\r\nContent-Length: 0\r\n\r\n");
            let _ = stream.write_all(reply.as_bytes());
        }
    })
}

/// The sample's 15 blocks, with a fault in the TLS case of the first `count`.
fn with_faults(desk: &Desk, name: &str, cause: &str, count: u64) {
    desk.sample(name, |line| {
        if is_counted_tls(line) && line["sample"]["block"].as_u64() < Some(count) {
            line["sample"]["fault"] = json!({"phase": "wait", "cause": cause, "message": ""});
        }
    });
}

fn is_counted_tls(line: &Value) -> bool {
    line["sample"]["stage"] == "counted" && line["sample"]["case"] == 1
}

#[test]
fn no_gate_passes_on_the_few_requests_that_survived() {
    let (good, bad) = (unavailable(0, 1), unavailable(9, 10));
    for (command, flags) in [("run", "-n 20"), ("load", "-c 1 -n 2 --window 200ms")] {
        let desk = Desk::new();
        let line =
            |port| format!("{command} http://127.0.0.1:{port}/ {flags} --budget total_s=60s");
        desk.expect(0, &format!("{},failed=0 -o old.jsonl", line(good.port)));
        let outcome = desk.expect(3, &format!("{} -o new.jsonl -q --json", line(bad.port)));
        assert!(outcome.stderr.contains("of the samples failed"));
        let verdict = &outcome.json()["budgets"][1];
        assert!(verdict["rule"] == "failed=10%" && verdict["value"].as_f64() > Some(0.8));
        for (status, line) in [
            (0, "report new.jsonl"),
            (3, "report new.jsonl --budget total_s=60s"),
            (3, "report new.jsonl --budget failed=1%"),
            (0, "report new.jsonl --budget total_s=60s,failed=99%"),
            (3, "diff old.jsonl new.jsonl --limit 60s"),
            (3, "diff new.jsonl new.jsonl --limit 60s"),
            (3, "diff old.jsonl new.jsonl --limit failed=1%"),
            (0, "diff new.jsonl old.jsonl --limit 60s"),
            (0, "diff new.jsonl new.jsonl --limit 60s,failed=0%"),
        ] {
            desk.expect(status, line);
        }
    }
}

#[test]
fn a_rare_failure_passes_unless_a_rule_forbids_it() {
    let desk = Desk::new();
    for cause in ["status", "mismatch", "timeout"] {
        for count in 0..3 {
            with_faults(&desk, &format!("{count}.jsonl"), cause, count);
        }
        for (status, line) in [
            (0, "report 1.jsonl --budget total_s=1s"),
            (3, "report 2.jsonl --budget total_s=1s"),
            (3, "report 1.jsonl --budget failed=6%"),
            (0, "report 1.jsonl --budget failed=7%"),
            (3, "report 2.jsonl --budget failed=1"),
            (0, "report 2.jsonl --budget failed=2"),
            (0, "diff 0.jsonl 1.jsonl --limit 1s"),
            (3, "diff 1.jsonl 2.jsonl --limit failed=6%"),
            (0, "diff 1.jsonl 2.jsonl --limit failed=7%"),
        ] {
            desk.expect(status, line);
        }
    }
    for wrong in [
        "failed=0.01",
        "failed=101%",
        "failed.p95=1%",
        "cost.failed=1%",
    ] {
        desk.refuses(2, &format!("run --budget {wrong}"), "as in failed=1%");
    }
}

#[test]
fn diff_gives_the_change_in_failures_with_its_interval() {
    let desk = Desk::new();
    with_faults(&desk, "old.jsonl", "status", 0);
    with_faults(&desk, "new.jsonl", "status", 12);
    let summary = desk.expect(0, "diff old.jsonl new.jsonl --json").json();
    Schema::of("diff").assert_fits(&summary);
    // Wilson's intervals are 0 to 0.2039 for 0 of 15, and 0.5481 to 0.9295 for 12 of 15.
    for (key, expected) in [("difference", 0.8), ("low", 0.4759), ("high", 0.9295)] {
        let found = summary["cases"][1]["failed_share"][key].as_f64().unwrap();
        assert!((found - expected).abs() < 1e-3, "{key} is {found}");
    }
    let table = desk.expect(3, "diff old.jsonl new.jsonl --limit 1s").stdout;
    let row = table.lines().find(|line| line.contains("  failed"));
    assert!(row.unwrap().contains("OVER LIMIT"), "{table}");
}

#[test]
fn a_time_out_is_no_proof_of_a_longer_limit() {
    let desk = Desk::new();
    with_faults(&desk, "r.jsonl", "timeout", 1);
    desk.refuses(1, "report r.jsonl --budget total_s.max=1h", "--timeout");
    desk.expect(3, "report r.jsonl --budget total_s.max=1s");
}

#[test]
fn a_run_that_was_cut_short_passes_no_gate() {
    let desk = Desk::new();
    desk.sample("whole.jsonl", |_| {});
    let whole = desk.read("whole.jsonl");
    let (without_end, _) = whole.trim_end().rsplit_once('\n').unwrap();
    desk.write("cut.jsonl", format!("{without_end}\n"));
    desk.expect(0, "report cut.jsonl");
    desk.expect(0, "diff whole.jsonl cut.jsonl");
    desk.expect(3, "report cut.jsonl --budget total_s=1ns");
    for line in [
        "report cut.jsonl --budget total_s=1s",
        "report whole.jsonl cut.jsonl --budget failed=0",
        "diff whole.jsonl cut.jsonl --limit 1s",
        "diff cut.jsonl whole.jsonl --limit 1s",
    ] {
        desk.refuses(1, line, "could not be checked");
    }
}

#[test]
fn a_case_is_passed_over_only_if_it_cannot_have_the_figure() {
    let desk = Desk::new();
    desk.sample("whole.jsonl", |_| {});
    desk.sample("lacking.jsonl", |line| {
        if is_counted_tls(line) {
            let metrics = line["sample"]["metrics"].as_object_mut().unwrap();
            metrics.remove("server_cpu_s").unwrap();
        }
    });
    for line in [
        "report lacking.jsonl --budget server_cpu_s=1s",
        "report whole.jsonl lacking.jsonl --budget cost.server_cpu_s=1s",
        "diff whole.jsonl lacking.jsonl --limit server_cpu_s=1s",
    ] {
        desk.refuses(1, line, "there is no server_cpu_s");
    }
    let cases = "--tls 1.3 --connection full,resumed,0rtt,kept-alive --size 0,1KiB -n 2";
    let rules = "handshake_s=60s,connect_s=60s,heap_peak_bytes=1GB,handshake_wait_s=60s,\
                 cost.handshake_s=60s,cost.total_bytes=1MB,throughput_bytes_per_s=0";
    desk.expect(0, &format!("run {cases} --budget {rules} -o many.jsonl"));
    desk.expect(0, &format!("diff many.jsonl many.jsonl --limit {rules}"));
    desk.expect(0, "run --tls 1.2 --size 1KiB -n 2 -o other.jsonl");
    desk.refuses(
        1,
        "diff whole.jsonl other.jsonl --limit 60s",
        "share no TLS case",
    );
}

/// The sample's 15 blocks of 20 packets on a lossy link, with the TLS case's wire bytes by block.
fn on_a_lossy_link(desk: &Desk, name: &str, loss: f64, wire_bytes: fn(u64) -> u64) {
    let link = json!({"link_mode": "packet", "rtt_s": 0.002, "loss": loss, "jitter_s": 0.0,
        "initcwnd": 10, "mtu": 1500, "congestion": "cubic"});
    desk.sample(name, |line| {
        if let Some(Value::Array(cases)) = line.pointer_mut("/plan/cases") {
            for case in cases {
                let settings = case["settings"].as_object_mut().unwrap();
                settings.extend(link.as_object().unwrap().clone());
            }
        } else if let Some(block) = line["sample"]["block"].as_u64() {
            let is_tls = is_counted_tls(line);
            let metrics = &mut line["sample"]["metrics"];
            metrics["packets"] = 20.into();
            metrics["wire_sent_bytes"] = if is_tls { wire_bytes(block) } else { 500 }.into();
        }
    });
}

#[test]
fn a_few_lost_packets_are_no_change() {
    // The runs expect 3 losses each, and then 60.
    for (loss, has_interval, status_by_luck) in [(0.01, false, 1), (0.2, true, 3)] {
        let desk = Desk::new();
        on_a_lossy_link(&desk, "lucky.jsonl", loss, |_| 1000);
        on_a_lossy_link(
            &desk,
            "one.jsonl",
            loss,
            |n| if n == 1 { 1400 } else { 1000 },
        );
        on_a_lossy_link(
            &desk,
            "most.jsonl",
            loss,
            |n| if n < 12 { 1400 } else { 1000 },
        );
        on_a_lossy_link(&desk, "larger.jsonl", loss, |_| 2000);
        let summary = desk.expect(0, "diff lucky.jsonl most.jsonl --json").json();
        let metrics = &summary["cases"][1]["metrics"];
        assert_eq!(metrics["wire_sent_bytes"]["resolved"], has_interval);
        assert_eq!(metrics["wire_sent_bytes"]["low"].is_number(), has_interval);
        assert!(metrics["sent_bytes"]["low"].is_number());
        for (status, files, limit) in [
            (
                status_by_luck,
                "lucky.jsonl most.jsonl",
                "wire_sent_bytes=0",
            ),
            (
                status_by_luck,
                "lucky.jsonl most.jsonl",
                "cost.wire_sent_bytes=0",
            ),
            (0, "lucky.jsonl most.jsonl", "wire_sent_bytes=400B"),
            (0, "lucky.jsonl one.jsonl", "wire_sent_bytes=0"),
            (3, "most.jsonl larger.jsonl", "wire_sent_bytes=200B"),
            (3, "most.jsonl larger.jsonl", "cost.wire_sent_bytes=200B"),
        ] {
            desk.expect(status, &format!("diff {files} --limit {limit}"));
        }
    }
}

#[test]
fn a_page_is_not_judged_on_the_few_objects_that_loaded() {
    let desk = Desk::new();
    for (failed, status) in [(2, 0), (9, 1)] {
        desk.sample("r.jsonl", |line| {
            if is_counted_tls(line) {
                line["sample"]["metrics"]["objects"] = 10.into();
                line["sample"]["metrics"]["failed_objects"] = failed.into();
            }
        });
        desk.expect(status, "report r.jsonl --budget total_s=1s");
    }
}

/// A page of five style sheets, of which as many as its path says get `failure` for a reply.
fn page_with_failures(failure: &'static str) -> Acceptor<()> {
    Acceptor::start(move |mut stream| {
        let mut lines = BufReader::new(stream.try_clone().unwrap()).lines();
        let Some(Ok(request)) = lines.next() else {
            return;
        };
        lines.map_while(Result::ok).find(String::is_empty);
        let path = request.split(' ').nth(1).unwrap();
        let head = "HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n";
        let reply = match path[1..].parse::<u32>() {
            Ok(failing) => (0..5).fold(format!("{head}<link rel=icon href=data:,>"), |page, n| {
                let kind = if n < failing { "bad" } else { "good" };
                format!("{page}<link rel=stylesheet href=/{kind}{n}>")
            }),
            Err(_) if path.starts_with("/bad") => failure.to_owned(),
            Err(_) => head.replace("html", "css"),
        };
        let _ = stream.write_all(reply.as_bytes());
    })
}

#[test]
#[ignore = "needs chromium"]
fn a_browser_passes_no_gate_on_a_page_whose_objects_fail() {
    for failure in ["HTTP/1.0 503 Busy\r\n\r\n", ""] {
        let (desk, server) = (Desk::new(), page_with_failures(failure));
        for (failing, status) in [(1, 0), (5, 1)] {
            let page = format!("page http://127.0.0.1:{}/{failing}", server.port);
            let flags = format!("-n 1 --warmup 0 --budget total_s=60s -o {failing}.jsonl");
            desk.expect(status, &format!("{page} {flags}"));
        }
        desk.expect(3, "report 1.jsonl --budget failed_objects=0");
        desk.expect(1, "diff 1.jsonl 5.jsonl --limit 60s");
    }
}

#[test]
fn latency_is_not_judged_on_the_few_requests_that_left_the_queue() {
    let line = "load --tls 1.3 --server-delay 50ms -c 1 --rate 200 -n 1 --window 100ms";
    Desk::new().refuses(1, &format!("{line} --budget total_s.p99=60s"), "never sent");
}

#[test]
fn stream_mode_passes_no_time_that_lacks_a_wait_for_the_window() {
    let desk = Desk::new();
    let link = "--tls 1.3 --rtt 10ms --link-mode stream -n 1 --warmup 0";
    for (command, name, flags, status) in [
        ("run", "small", "--size 100", 0),
        ("run", "chain", "--size 100 --chain-size 18000", 1),
        ("run", "body", "--size 20KB", 1),
        ("load --window 20ms", "load-small", "--size 100", 0),
        ("load --window 20ms", "load-body", "--size 20KB", 1),
    ] {
        let line = format!("{command} {link} {flags} -o {name}.jsonl --budget total_s=60s");
        desk.expect(status, &line);
        desk.expect(
            status,
            &format!("diff {name}.jsonl {name}.jsonl --limit 1%"),
        );
        desk.expect(
            0,
            &format!("report {name}.jsonl --budget received_bytes=1MB,connect_s=60s"),
        );
    }
    desk.refuses(
        1,
        "report chain.jsonl --budget handshake_s=60s",
        "initial window",
    );
    desk.expect(0, "report small.jsonl --budget round_trips=3");
    desk.expect(3, "report chain.jsonl --budget round_trips=3");
    desk.expect(0, "report chain.jsonl --budget round_trips=4");
    desk.expect(0, "report body.jsonl --budget handshake_s=60s");
}
