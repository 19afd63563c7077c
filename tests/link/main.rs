//! Emulated links, from outside. Lateness only ever adds time, so these tests count whole round
//! trips on a long link and never assert milliseconds.

mod packets;
mod stream;
#[path = "../support/mod.rs"]
mod support;
mod usage;

use serde_json::Value;

const RTT: &str = "--rtt=200ms";
const RTT_S: f64 = 0.2;

/// The summary of one block of `tlscost run ARGS`, where `args` are parted by spaces.
#[track_caller]
fn once(args: &str) -> Value {
    support::measure(&words(&format!("-n 1 --warmup 0 {args}")))
}

fn words(args: &str) -> Vec<&str> {
    args.split(' ').collect()
}

fn cases(summary: &Value) -> &[Value] {
    summary["cases"].as_array().unwrap()
}

#[track_caller]
fn median(case: &Value, metric: &str) -> f64 {
    let value = case["metrics"][metric]["median"].as_f64();
    value.unwrap_or_else(|| panic!("{} has no {metric}", case["name"]))
}

/// By the clock, for each case.
fn round_trips(summary: &Value) -> Vec<u32> {
    let trips = |case| (median(case, "total_s") / RTT_S) as u32;
    cases(summary).iter().map(trips).collect()
}

fn warning<'a>(summary: &'a Value, code: &str) -> Option<&'a str> {
    let mut warnings = summary["warnings"].as_array().unwrap().iter();
    warnings.find(|warning| warning["code"] == code)?["message"].as_str()
}
