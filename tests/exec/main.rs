//! `tlscost exec`, with real client programs and with ones that fail.

mod clients;
mod failures;
#[path = "../support/mod.rs"]
mod support;

use serde_json::Value;
use support::Outcome;

const CURL: [&str; 5] = ["curl", "-sS", "--cacert", "{ca}", "{url}"];

/// Two blocks and no warm-up.
fn exec(flags: &[&str], command: &[&str]) -> Outcome {
    let quick = ["exec", "--json", "-n", "2", "--warmup", "0"];
    support::run(&[&quick, flags, &["--"], command].concat())
}

#[track_caller]
fn cases(flags: &[&str], command: &[&str]) -> Vec<Value> {
    let outcome = exec(flags, command);
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    outcome.json()["cases"].as_array().unwrap().clone()
}

#[track_caller]
fn mean(case: &Value, metric: &str) -> f64 {
    let mean = case["metrics"][metric]["mean"].as_f64();
    mean.unwrap_or_else(|| panic!("{} has no {metric}", case["name"]))
}

fn has_message(case: &Value, name: &str, from: &str) -> bool {
    let mut messages = case["messages"].as_array().unwrap().iter();
    messages.any(|message| message["name"] == name && message["from"] == from)
}
