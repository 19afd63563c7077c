//! `tlscost load`, from outside.

mod counters;
mod energy;
mod faults;
mod generator;
mod lab;
mod processes;
mod replies;
mod servers;
mod shards;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::support;

const REPLY: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

/// `tlscost COMMAND --json`, with the command split at spaces.
fn start(command: &str) -> support::Running {
    support::Running::start(support::tlscost().args(command.split(' ')).arg("--json"))
}

#[track_caller]
fn finish(running: support::Running, status: i32) -> Value {
    let outcome = running.finish();
    assert_eq!(outcome.status, status, "{}", outcome.stderr);
    outcome.json()
}

#[track_caller]
fn load(flags: &str) -> Value {
    finish(start(&format!("load {flags}")), 0)
}

#[track_caller]
fn number(value: &Value, path: &str) -> f64 {
    let found = value.pointer(&format!("/{path}")).and_then(Value::as_f64);
    found.unwrap_or_else(|| panic!("no {path} in {value}"))
}

/// Answers each request with what `reply` gives, and closes at the first None.
fn answer(mut stream: TcpStream, mut reply: impl FnMut() -> Option<&'static [u8]>) {
    let lines = BufReader::new(stream.try_clone().unwrap()).lines();
    for _ in lines.map_while(Result::ok).filter(String::is_empty) {
        if reply().is_none_or(|bytes| stream.write_all(bytes).is_err()) {
            return;
        }
    }
}
