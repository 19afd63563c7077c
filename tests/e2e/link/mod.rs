//! Emulated links, from outside. Lateness only ever adds time, so these tests count whole round
//! trips on a long link and never assert milliseconds.

mod packets;
mod stream;
mod usage;

use serde_json::Value;

use crate::support::{self, cases, median, words};

const RTT: &str = "--rtt=200ms";
const RTT_S: f64 = 0.2;

/// The summary of one block of `tlscost run ARGS`, where `args` are parted by spaces.
#[track_caller]
fn once(args: &str) -> Value {
    support::measure(&words(&format!("-n 1 --warmup 0 {args}")))
}

/// By the clock, for each case.
fn round_trips(summary: &Value) -> Vec<u32> {
    let trips = |case| (median(case, "total_s") / RTT_S) as u32;
    cases(summary).iter().map(trips).collect()
}
