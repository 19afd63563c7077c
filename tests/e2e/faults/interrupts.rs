//! One Ctrl-C ends every command, whatever it is doing or waiting for.

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::fs::{CWD, Mode, mkfifoat};
use rustix::process::{Pid, Signal, kill_process_group};

use super::{Desk, Job, assert_ends};
use crate::support::{Outcome, TIME_LIMIT, eventually};

#[test]
fn a_measurement_stops_and_its_file_can_be_read() {
    for words in [
        "run --tls 1.3 -n 1000000 --server-delay 2ms",
        "load --tls 1.3 --rate 50 --window 50ms --duration 600s",
        "crypto SHA-256 -n 10000 --duration 600s",
        "crypto SHA-256 --dir tmp --total-size 1KiB -n 10000",
        "advise --policy post-quantum -n 1000000",
    ] {
        stops_measuring(words);
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_run_takes_its_emulated_link_along() {
    stops_measuring("run --tls 1.3 --rtt 2ms -n 1000000 --pcap b.pcapng");
}

#[test]
#[ignore = "needs chromium"]
fn page_takes_its_browser_along() {
    let desk = Desk::new();
    let is_under_way = |_: &Job| desk.temporary_files() > 0 && desk.processes() > 1;
    let outcome = interrupt(&desk, "page -n 1000", |_| {}, is_under_way);
    assert_ends(&outcome, 130, "", "page");
}

#[test]
fn exec_takes_its_program_and_keys_along_whatever_the_signal() {
    let words = "exec --auth mutual --json -- sh -c 'sleep 600 & touch begun; wait' {url} {cert}";
    for signal in [Signal::INT, Signal::HUP, Signal::QUIT, Signal::USR1] {
        let desk = Desk::new();
        let job = desk.start(&format!("exec \"$0\" {words}"), heed_signals);
        assert!(eventually(TIME_LIMIT, || desk.has("begun")));
        kill_process_group(Pid::from_child(&job.child), signal).unwrap();
        let outcome = job.finish();
        assert_ends(&outcome, 130, "", words);
        assert_eq!(outcome.json()["complete"], false);
    }
}

#[test]
fn a_run_under_nohup_goes_on() {
    let desk = Desk::new();
    let script = "exec nohup \"$0\" run --tls 1.3 -n 200 --server-delay 2ms --json -o b.jsonl";
    let job = desk.start(script, |_| {});
    assert!(eventually(TIME_LIMIT, || desk.has("b.jsonl")));
    kill_process_group(Pid::from_child(&job.child), Signal::HUP).unwrap();
    assert_eq!(job.finish().json()["complete"], true);
}

/// The tests themselves may run under `nohup`, or in the background of a shell.
fn heed_signals(command: &mut Command) {
    let reset = || {
        for signal in [libc::SIGHUP, libc::SIGQUIT] {
            // SAFETY: the default action needs no handler.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        Ok(())
    };
    // SAFETY: between fork and exec this makes only system calls.
    unsafe { command.pre_exec(reset) };
}

#[test]
fn no_silent_pipe_or_server_is_waited_for() {
    let desk = Desk::new();
    mkfifoat(CWD, desk.path("silent"), Mode::RWXU).unwrap();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/ --timeout 600s", server.local_addr().unwrap());
    for (words, status) in [
        ("serve --http-port 0 --https-port 0 --control-port 0", 130),
        ("capture silent", 130),
        ("capture a.pcap --keylog silent", 130),
        ("capture a.pcap --power silent", 130),
        ("energy silent", 130),
        ("report silent", 130),
        ("diff a.jsonl silent", 130),
        ("run --cipher-file silent", 130),
        (&format!("scan {url}"), 130),
        (&format!("advise {url}"), 130),
        // A monitoring plugin's UNKNOWN.
        (&format!("check {url}"), 3),
    ] {
        assert_ends(&interrupt(&desk, words, |_| {}, waits), status, "", words);
    }
}

#[test]
fn a_listing_does_not_wait_for_a_stalled_reader() {
    for words in ["list ciphers", "schema run"] {
        let (_reader, mut writer) = std::io::pipe().unwrap();
        let room = rustix::pipe::fcntl_getpipe_size(&writer).unwrap();
        writer.write_all(&vec![0; room]).unwrap();
        let stall = |command: &mut Command| _ = command.stdout(writer);
        assert_ends(
            &interrupt(&Desk::new(), words, stall, waits),
            130,
            "",
            words,
        );
    }
}

fn stops_measuring(words: &str) {
    let desk = Desk::new();
    let has_samples = |_: &Job| desk.read("b.jsonl").lines().count() > 40;
    let outcome = interrupt(&desk, &format!("{words} -o b.jsonl"), |_| {}, has_samples);
    assert_ends(&outcome, 130, "", words);
    assert!(!outcome.stdout.is_empty(), "{words}: {outcome:?}");
    assert_eq!(desk.run("report b.jsonl").stdout, outcome.stdout, "{words}");
}

fn interrupt(
    desk: &Desk,
    words: &str,
    adjust: impl FnOnce(&mut Command),
    is_under_way: impl Fn(&Job) -> bool,
) -> Outcome {
    let job = desk.start(&format!("exec \"$0\" {words}"), adjust);
    let has_begun = eventually(TIME_LIMIT, || is_under_way(&job));
    assert!(has_begun, "{words} did not begin: {}", desk.read("stderr"));
    kill_process_group(Pid::from_child(&job.child), Signal::INT).unwrap();
    job.finish()
}

fn waits(job: &Job) -> bool {
    let stat = fs::read_to_string(format!("/proc/{}/stat", job.child.id()));
    stat.is_ok_and(|stat| stat.contains("(tlscost) S"))
}
