//! Servers that fail, and limits of the generator's own machine.

use std::io::Write;
use std::net::TcpStream;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;

use super::{REPLY, answer, finish, load, number, start};
use crate::support::{self, Acceptor, Running, Serve, warning};

/// Gives 20 good replies, then what `later` gives.
fn failing(later: fn() -> Option<&'static [u8]>) -> Acceptor<()> {
    let served = AtomicU32::new(0);
    Acceptor::start(move |stream| {
        answer(stream, || match served.fetch_add(1, Ordering::Relaxed) {
            ..20 => Some(REPLY),
            _ => later(),
        });
    })
}

#[test]
fn a_server_that_fails_mid_run_gives_counted_errors_and_a_whole_result() {
    let closes = failing(|| None);
    let babbles = failing(|| Some(b"nonsense\r\n\r\n"));
    let stalls = failing(|| Some(b""));
    for (server, cause) in [
        (closes, "truncated"),
        (babbles, "malformed"),
        (stalls, "timeout"),
    ] {
        let flags = "--connection kept-alive -c 2 --rate 100 --duration 1s --timeout 700ms";
        let summary = load(&format!("http://127.0.0.1:{}/ {flags}", server.port));
        let case = &summary["cases"][0];
        assert_eq!(summary["complete"], true);
        assert_eq!(
            (number(case, "samples/ok"), &case["errors"][0]["cause"]),
            (20.0, &cause.into())
        );
        if cause == "timeout" {
            assert_eq!(
                case["metrics"]["total_s"]["censored"],
                case["samples"]["failed"]
            );
            assert!(number(case, "metrics/total_s/p99") > 0.69);
        }
    }
}

#[test]
fn a_saturated_target_shows_both_rates_and_both_times() {
    let server = Acceptor::start(|stream| {
        answer(stream, || {
            sleep(Duration::from_millis(20));
            Some(REPLY)
        });
    });
    let summary = load(&format!(
        "http://127.0.0.1:{}/ -c 1 --rate 100 --duration 1s",
        server.port
    ));
    let case = &summary["cases"][0];
    assert!(warning(&summary, "saturated").contains("100 a second offered"));
    assert!(number(case, "metrics/requests_per_s/mean") <= 52.0);
    assert!(number(case, "metrics/total_s/max") > number(case, "metrics/service_s/max"));
    assert_eq!(number(case, "samples/ok") + number(case, "unsent"), 100.0);
}

#[test]
fn a_queue_in_the_server_is_no_part_of_its_rate() {
    let one_at_a_time = std::sync::Mutex::new(());
    let server = Acceptor::start(move |stream| {
        answer(stream, || {
            let _turn = one_at_a_time.lock();
            sleep(Duration::from_millis(20));
            Some(REPLY)
        });
    });
    let flags = "-c 100 --rate 100 --duration 1s --budget requests_per_s=55";
    let command = format!("load http://127.0.0.1:{}/ {flags}", server.port);
    let summary = finish(start(&command), 3);
    assert!(warning(&summary, "saturated").contains("100 a second offered"));
}

#[test]
fn a_server_that_closes_after_each_reply_is_not_kept_alive() {
    let reply = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";
    let server = Acceptor::start(|stream| answer(stream, || Some(reply)));
    let flags = "--connection kept-alive -c 1 --rate 50 --duration 100ms";
    let summary = finish(
        start(&format!("load http://127.0.0.1:{}/ {flags}", server.port)),
        1,
    );
    assert!(warning(&summary, "mismatched_samples").contains("kept alive"));
}

#[test]
fn a_lack_of_file_descriptors_is_the_generators_limit() {
    let serve = Serve::start(&["-q"]);
    let script = format!(
        "ulimit -n 40; exec \"$0\" load http://127.0.0.1:{}/ -c 80 --threads 1 --connection kept-alive \
         --duration 200ms --json",
        serve.http_port
    );
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_tlscost")]);
    let summary = finish(Running::start(&mut shell), 0);
    assert_eq!(summary["cases"][0]["generator_limit"], "file_descriptors");
    assert!(warning(&summary, "generator_file_descriptors").contains("ulimit -n"));
}

#[test]
#[ignore = "needs user namespaces and iproute2"]
fn a_lack_of_ports_is_the_generators_limit() {
    let script = "ip link set lo up; echo 40000 40019 > /proc/sys/net/ipv4/ip_local_port_range; \
                  exec \"$0\" load --tls 1.3 -n 1 --window 500ms --json";
    let mut shell = crate::peers::process::program("unshare");
    shell.args(["-Urn", "sh", "-ec", script, env!("CARGO_BIN_EXE_tlscost")]);
    let summary = Running::start(&mut shell).finish().json();
    assert!(warning(&summary, "generator_ports").contains("ip_local_port_range"));
}

#[test]
fn the_lab_serves_on_beside_silent_slow_and_garbled_clients() {
    let serve = Serve::start(&["-q"]);
    let mut bystanders = Vec::new();
    for port in [serve.http_port, serve.https_port] {
        for opening in [&b""[..], b"GET / HT", b"\x16\x03\x01\x40", &[0xff; 70_000]].repeat(10) {
            let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
            // The lab may hang up on garbage before all of it is sent.
            let _ = stream.write_all(opening);
            bystanders.push(stream);
        }
    }
    let summary = load(&format!(
        "https://127.0.0.1:{}/ -k --duration 200ms",
        serve.https_port
    ));
    assert_eq!(number(&summary, "cases/0/samples/failed"), 0.0);
}

#[test]
fn ctrl_c_keeps_the_windows_that_ended() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("r");
    let running = start(&format!(
        "load --tls 1.3 --window 20ms --duration 60s -o {}",
        file.display()
    ));
    let is_under_way =
        || std::fs::read_to_string(&file).is_ok_and(|text| text.contains("\"slot\":2"));
    assert!(support::eventually(support::TIME_LIMIT, is_under_way));
    running.signal(Signal::INT);
    let summary = finish(running, 130);
    assert_eq!(summary["complete"], false);
    assert!(number(&summary, "cases/1/samples/ok") > 0.0);
}
