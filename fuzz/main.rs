//! The product's own sources behind libFuzzer's entry point. `fuzz/fuzz.py` builds and runs it.

#![no_main]
#![allow(dead_code, unused_imports)]

#[path = "../src"]
mod product {
    pub mod advise;
    pub mod analysis;
    pub mod browser;
    pub mod capture;
    pub mod cli;
    pub mod client;
    pub mod commands;
    pub mod energy;
    pub mod exec;
    pub mod host;
    pub mod http;
    pub mod lab;
    pub mod link;
    pub mod model;
    pub mod net;
    pub mod plan;
    pub mod policy;
    pub mod primitives;
    pub mod report;
    pub mod scan;
    pub mod schedule;
    pub mod stats;
    pub mod store;
    pub mod tls;
    pub mod wire;
}

#[path = "../src/scan/flight.rs"]
#[allow(clippy::duplicate_mod, reason = "it is private to the scanner")]
mod flight;

mod counters;
mod files;
mod streams;

use std::sync::LazyLock;

use product::*;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    tls::library::init();
    match std::env::var("FUZZ_TARGET").unwrap_or_default().as_str() {
        "request" => streams::request,
        "reply" => streams::reply,
        "handshake" => streams::handshake,
        "control" => streams::control,
        "capture" => files::capture,
        "power_log" => files::power_log,
        "credentials" => files::credentials,
        "study" => files::study,
        "results" => files::results,
        "counters" => counters::read,
        other => panic!("FUZZ_TARGET names no target: '{other}'"),
    }
});

/// A panic cannot unwind out of this, so it aborts, and libFuzzer saves the input.
///
/// # Safety
/// `data` points to `length` readable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn LLVMFuzzerTestOneInput(data: *const u8, length: usize) -> i32 {
    // SAFETY: libFuzzer passes its own copy of the input.
    TARGET(unsafe { std::slice::from_raw_parts(data, length) });
    0
}
