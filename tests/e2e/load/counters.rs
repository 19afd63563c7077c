//! The server's counters, from each of their sources.

use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process_group};

use super::{finish, load, number, start};
use crate::support::{self, Running, Serve, cases, warning};

#[test]
fn cores_needed_mix_full_and_resumed_connections() {
    let flags = "--tls 1.3 --connection full,resumed -c 64 -n 2 --window 50ms";
    let summary = load(&format!("{flags} --traffic 1000 --resumed-share 25%"));
    let cpu_s = |case: usize| number(&cases(&summary)[case], "metrics/server_cpu_s/mean");
    let full = &summary["cases"][1];
    assert!(cpu_s(1) > cpu_s(0));
    let expected = 750.0 * cpu_s(1) + 250.0 * cpu_s(2);
    assert!((number(full, "metrics/needed_cores/mean") - expected).abs() < 1e-9);
    assert_eq!(full["metrics"]["needed_cores"]["source"], "modelled");
    assert!(number(full, "metrics/server_per_connection_memory_bytes/mean") > 10_000.0);
    assert!(number(full, "metrics/network_bytes_per_s/mean") > 0.0);
}

#[test]
fn one_connection_to_the_lab_is_enough_to_price_its_memory() {
    let summary = load("--tls 1.3 --connection full -c 1 -n 1 --window 20ms");
    let cost = "cost/server_per_connection_memory_bytes/difference";
    assert!(number(&summary["cases"][1], cost) > 10_000.0);
}

#[test]
fn a_remote_watch_counts_the_children_of_its_process() {
    let target = Serve::start(&["-q"]);
    let url = format!("http://127.0.0.1:{}/", target.http_port);
    // The shell sleeps while its child works, so only the tree shows any CPU.
    let script = "\"$0\" load --tls 1.3 --duration 90s; true";
    let mut shell = Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_tlscost")]);
    let busy = Running::start(shell.process_group(0));
    let beside = Serve::start(&["-q", "--watch", &busy.id().to_string()]);
    let flags = format!(
        "--counters 127.0.0.1:{} --token {}",
        beside.control_port, beside.token
    );
    let watching = start(&format!("load {url} {flags} --rate 10 -c 1 --duration 1s")).finish();
    kill_process_group(Pid::from_raw(busy.id() as i32).unwrap(), Signal::TERM).unwrap();
    busy.finish();
    assert_eq!(watching.status, 0, "{}", watching.stderr);
    let summary = watching.json();
    assert!(number(&summary, "cases/0/metrics/server_cores/mean") > 0.02);
    assert_eq!(summary["load"]["counters"], "remote_process");
}

#[test]
fn a_watched_process_may_end() {
    let serve = Serve::start(&["-q"]);
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("r");
    let watched = Running::start(Command::new("sleep").arg("60"));
    let (url, pid) = (
        format!("http://127.0.0.1:{}/", serve.http_port),
        watched.id(),
    );
    let flags = format!(
        "--watch {pid} --rate 50 -c 1 --duration 2s -o {}",
        file.display()
    );
    let running = start(&format!("load {url} {flags}"));
    let is_under_way =
        || std::fs::read_to_string(&file).is_ok_and(|text| text.contains("resident"));
    assert!(support::eventually(support::TIME_LIMIT, is_under_way));
    drop(watched);
    let summary = finish(running, 0);
    warning(&summary, "watched_process_ended");
    let windows = |name| number(&summary, &format!("cases/0/metrics/{name}/n"));
    assert!(windows("server_cores") < windows("requests_per_s"));

    let outcome = start(&format!("load {url} --watch {pid}")).finish();
    assert!(outcome.status == 1 && outcome.stderr.contains("not running"));
}
