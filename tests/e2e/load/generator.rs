//! What the generator itself does to the figures: its waits, its stops and its machine.

use std::fs;
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;
use std::thread::sleep;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::{REPLY, answer, finish, load, number, start};
use crate::support::{self, Acceptor, Running, cases, has_warning, warning};

/// Returns once a counted window is in the result file.
fn start_under_way(flags: &str, file: &Path) -> Running {
    let running = start(&format!("load {flags} -o {}", file.display()));
    let has_window = || fs::read_to_string(file).is_ok_and(|text| text.contains("\"slot\":1"));
    assert!(support::eventually(support::TIME_LIMIT, has_window));
    running
}

#[test]
fn a_lost_lab_ends_the_run_and_passes_no_budget() {
    for watch in [String::new(), format!(" --watch {}", std::process::id())] {
        let folder = tempfile::tempdir().unwrap();
        let flags =
            "--tls 1.3 -c 2 --rate 100 --window 50ms --duration 60s --budget total_s.p99=60s";
        let running = start_under_way(&format!("{flags}{watch}"), &folder.path().join("r"));
        let children = format!("/proc/{0}/task/{0}/children", running.id());
        let lab = fs::read_to_string(children)
            .unwrap()
            .trim()
            .parse()
            .unwrap();
        kill_process(Pid::from_raw(lab).unwrap(), Signal::KILL).unwrap();
        let outcome = running.finish();
        assert!(
            outcome.status == 1 && outcome.stderr.contains("the lab server was lost"),
            "{}",
            outcome.stderr
        );
        let summary = outcome.json();
        assert_eq!(summary["complete"], false);
        for case in cases(&summary) {
            assert!(number(case, "samples/ok") > 0.0 && number(case, "samples/failed") == 0.0);
        }
    }
}

#[test]
fn a_generator_that_stood_still_says_so_and_blames_no_server() {
    let server = Acceptor::start(|stream| answer(stream, || Some(REPLY)));
    for pace in ["-c 2", "-c 2 --rate 100"] {
        let folder = tempfile::tempdir().unwrap();
        let flags = format!(
            "http://127.0.0.1:{}/ {pace} --connection kept-alive --window 50ms --duration 2s",
            server.port
        );
        let running = start_under_way(&flags, &folder.path().join("r"));
        running.signal(Signal::STOP);
        sleep(Duration::from_millis(2000));
        running.signal(Signal::CONT);
        let summary = finish(running, 0);
        assert_eq!(summary["cases"][0]["generator_limit"], "stalled");
        warning(&summary, "generator_stalled");
        assert!(!has_warning(&summary, "saturated"));
    }
}

#[test]
fn a_busy_machine_is_named_and_is_no_saturated_target() {
    let cores = std::thread::available_parallelism().unwrap().get();
    let spin =
        |_| Running::start(Command::new("sh").args(["-c", "ulimit -t 10; while :; do :; done"]));
    let spinners = Vec::from_iter((0..=cores).map(spin));
    let summary = load("--tls 1.3 --rate 50 -n 4 --window 50ms");
    drop(spinners);
    warning(&summary, "busy_machine");
    let is_served_soon = |case| number(case, "metrics/total_s/max") < 0.1;
    assert!(!has_warning(&summary, "saturated") || !cases(&summary).iter().all(is_served_soon));
}

#[test]
fn the_next_request_does_not_wait_for_the_teardown() {
    // It closes none, so a client that waited would lose 500 ms after each request.
    let open = Mutex::new(Vec::<TcpStream>::new());
    let server = Acceptor::start(move |stream| {
        open.lock().unwrap().push(stream.try_clone().unwrap());
        answer(stream, || Some(REPLY));
    });
    let summary = load(&format!(
        "http://127.0.0.1:{}/ -c 1 --rate 20 -n 1 --window 1s",
        server.port
    ));
    assert!(number(&summary, "cases/0/samples/ok") > 10.0);

    // With one client, the rate is one over the mean latency. A wait would take a quarter off or more.
    let summary = load(
        "--tls 1.3 --connection full,resumed --size 100 --rtt 100ms --link-mode stream -c 1 -n 1 --window 1s",
    );
    for case in cases(&summary) {
        let busy_share =
            number(case, "metrics/requests_per_s/mean") * number(case, "metrics/total_s/mean");
        assert!(
            (0.87..1.001).contains(&busy_share),
            "{busy_share} in {}",
            case["name"]
        );
        assert_eq!(case["errors"], serde_json::json!([]));
    }
}

#[test]
fn the_bytes_of_a_teardown_are_counted_as_run_counts_them() {
    let flags = "--tls 1.3 --key-type ed25519 --connection full,resumed --size 100";
    let single = support::measure(&Vec::from_iter(flags.split(' ').chain(["-n", "1"])));
    let many = load(&format!("{flags} -c 3 -n 1 --window 50ms"));
    for (single, many) in cases(&single).iter().zip(cases(&many)) {
        for path in ["metrics/sent_bytes/mean", "metrics/received_bytes/mean"] {
            assert_eq!(
                number(many, path),
                number(single, path),
                "{path} of {}",
                many["name"]
            );
        }
    }
}

#[test]
fn no_block_begins_that_would_end_long_after_the_duration() {
    // Each block takes at least 0.6 s, so a third would end past 1.1 times the duration and 0.5 s.
    let summary = load("--tls 1.3 --server-delay 300ms -c 1 --duration 1s");
    assert!(number(&summary, "sampling/blocks") <= 2.0);
    warning(&summary, "overrun");
}
