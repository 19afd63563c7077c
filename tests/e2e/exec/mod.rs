//! `tlscost exec`, with real client programs and with ones that fail.

mod clients;
mod failures;

use serde_json::Value;

use crate::support::{self, Outcome, mean};

const CURL: [&str; 5] = ["curl", "-sS", "--cacert", "{ca}", "{url}"];

/// Two blocks and no warm-up.
fn exec(flags: &[&str], command: &[&str]) -> Outcome {
    let quick = ["exec", "--json", "-n", "2", "--warmup", "0"];
    support::run(&[&quick, flags, &["--"], command].concat())
}

#[track_caller]
fn cases(flags: &[&str], command: &[&str]) -> Vec<Value> {
    exec(flags, command).cases()
}

fn has_message(case: &Value, name: &str, from: &str) -> bool {
    let mut messages = case["messages"].as_array().unwrap().iter();
    messages.any(|message| message["name"] == name && message["from"] == from)
}

#[test]
fn a_listed_case_keeps_its_whole_name() {
    let summary = exec(
        &["--case", "a full chain: chain-depth=2"],
        &["true", "{url}"],
    )
    .json();
    assert_eq!(summary["cases"][1]["name"], "a full chain");
}
