//! HTTP/2, gRPC and many requests on a connection.

mod bad_clients;
mod bad_servers;
mod clients;
mod frames;
mod lab;
mod servers;

use serde_json::Value;

use crate::support::{self, Outcome, words};

/// `tlscost COMMAND FLAGS --json` for one block, where `flags` are parted by spaces.
fn once(command: &str, flags: &str) -> Outcome {
    support::run(&words(&format!("{command} -n 1 --warmup 0 --json {flags}")))
}

/// The most memory that a process has held so far. None once it has ended, and without Linux.
fn peak_bytes(process: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find(|line| line.starts_with("VmHWM:"))?;
    Some(words(line)[1].parse::<u64>().ok()? * 1024)
}

/// The phase, cause and message of a case's only kind of fault.
#[track_caller]
fn fault(case: &Value) -> [&str; 3] {
    let errors = support::list(&case["errors"]);
    assert_eq!(errors.len(), 1, "{}: {errors:?}", case["name"]);
    ["phase", "cause", "message"].map(|key| errors[0][key].as_str().unwrap())
}
