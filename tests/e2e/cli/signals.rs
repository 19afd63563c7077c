//! However a run ends, it leaves no child process.

use std::fs;
use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::peer::{self, Peer};
use super::summary::{Summary, assert_mentions, run};
use crate::support::{self, Running, TIME_LIMIT, eventually};

const LONG_RUN: &str = "--tls 1.3 -n 20000 --server-delay 2ms";

#[test]
fn ctrl_c_prints_what_was_measured_so_far() {
    let (running, lab) = start_measuring("--json");
    // A terminal signals the whole group, the lab included.
    kill_process_group(pid(running.id()), Signal::INT).unwrap();
    let outcome = running.finish();
    assert_eq!(outcome.status, 130, "{}", outcome.stderr);
    let summary = Summary::of(outcome.json());
    assert_eq!(summary.json["complete"], false);
    for case in &summary.cases {
        assert!(
            matches!(case.samples(), [1..20_000, 0, 0]),
            "{} {}",
            case["samples"],
            case["errors"]
        );
    }
    assert!(!is_alive(lab));
}

#[test]
fn an_interrupt_to_the_run_alone_prints_the_table_and_ends_the_lab() {
    let (running, lab) = start_measuring("");
    running.signal(Signal::INT);
    let outcome = running.finish();
    assert_eq!(outcome.status, 130, "{}", outcome.stderr);
    assert_mentions(&outcome.stdout, &["TLS 1.3"]);
    assert!(!is_alive(lab));
}

#[test]
fn two_signals_at_once_are_one_request() {
    let (running, _) = start_measuring("--json");
    // Two kinds, since the kernel may join two of one kind.
    for signal in [Signal::STOP, Signal::INT, Signal::TERM, Signal::CONT] {
        running.signal(signal);
    }
    let outcome = running.finish();
    assert_eq!(outcome.status, 130, "{}", outcome.stderr);
    assert_eq!(outcome.json()["complete"], false);
}

#[test]
fn a_later_signal_ends_a_run_that_cannot_finish() {
    // The summary does not fit into the pipe, and nothing reads it.
    let (reader, writer) = std::io::pipe().unwrap();
    let flags = run("--tls 1.3 --size 1..100:1 -n 1 --warmup 0 --json -q");
    let mut child = support::tlscost()
        .args(flags.args())
        .stdout(writer)
        .spawn()
        .unwrap();
    let is_stuck = || rustix::io::ioctl_fionread(&reader).unwrap() > 0;
    assert!(eventually(TIME_LIMIT, is_stuck));
    let has_ended = eventually(TIME_LIMIT, || {
        kill_process(pid(child.id()), Signal::INT).unwrap();
        child.try_wait().unwrap().is_some()
    });
    assert!(has_ended);
    assert_eq!(child.wait().unwrap().code(), Some(130));
}

#[test]
fn a_killed_run_takes_its_lab_along() {
    let (running, lab) = start_measuring("");
    running.signal(Signal::KILL);
    assert!(eventually(TIME_LIMIT, || !is_alive(lab)));
}

#[test]
fn ctrl_c_does_not_wait_for_a_silent_server() {
    let (arrived, arrivals) = std::sync::mpsc::channel();
    let silent = Peer::start("http", move |mut stream| {
        let request = peer::read_request(&mut stream);
        let _ = arrived.send(());
        peer::drain(&mut stream);
        request
    });
    let running = Running::start(
        support::tlscost().args(run(format!("{} --timeout 600s", silent.url)).args()),
    );
    arrivals.recv_timeout(TIME_LIMIT).unwrap();
    running.signal(Signal::INT);
    assert_eq!(running.finish().status, 130);
}

/// A long run in a process group of its own, once it has samples, and its lab's process id.
fn start_measuring(flags: &str) -> (Running, u32) {
    let long_run = run(format!("{LONG_RUN} {flags}"));
    let running = Running::start(support::tlscost().args(long_run.args()).process_group(0));
    // It sleeps a few times for each sample, and hardly at all in set-up.
    let sleeps = || {
        status_field(running.id(), "voluntary_ctxt_switches")
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    assert!(eventually(TIME_LIMIT, || sleeps() > 200));
    let parent = Some(running.id().to_string());
    let mut all = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let lab = all
        .find(|id| status_field(*id, "PPid") == parent)
        .expect("the lab is a child process");
    (running, lab)
}

fn is_alive(id: u32) -> bool {
    status_field(id, "State").is_some_and(|state| !state.starts_with(['Z', 'X']))
}

fn status_field(id: u32, name: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
    peer::header(&status, name).map(str::to_owned)
}

fn pid(id: u32) -> Pid {
    Pid::from_raw(id.try_into().unwrap()).unwrap()
}
