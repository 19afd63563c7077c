//! A source tree, compiled with firmware's configuration headers.

use std::process::Command;

use super::{command, finish, good_cases, tree};
use crate::support::{Folder, cases, mean, run_line, warning};

const PSK: &str = "--tls 1.2 --auth psk-only --cipher PSK-AES128-CCM8 --size 1000";

/// Without optimisation, which takes a third of the time.
fn with_headers(names: &[&str], flags: &str) -> Command {
    let path = |name: &&str| format!("tests/e2e/libraries/mbedtls/headers/{name}");
    let headers = Vec::from_iter(names.iter().map(path)).join(",");
    let library = format!("--library mbedtls={} --library-config {headers}", tree());
    let mut command = command(&format!("{library} {flags}"));
    command.env("CFLAGS", "-O0");
    command
}

#[test]
#[ignore = "needs a source tree of Mbed TLS and a C compiler"]
fn a_smaller_record_buffer_shows_as_that_many_fewer_bytes_of_heap() {
    let cases = good_cases(&mut with_headers(&["psk.h", "small_buffers.h"], PSK));
    let saved = |metric| mean(&cases[0], metric) - mean(&cases[1], metric);
    let (input, output) = (16_384.0 - 4096.0, 16_384.0 - 2048.0);
    assert_eq!(saved("heap_peak_bytes"), input + output);
    assert_eq!(saved("heap_settled_bytes"), input + output);
    assert_eq!(saved("heap_largest_allocation_bytes"), input);
    assert_eq!(saved("stack_peak_bytes"), 0.0);
    let build = cases[1]["library"]["build"].as_str().unwrap();
    for words in [
        "small_buffers.h",
        "-O0",
        "assembly off",
        "4096 B in and 2048 B out",
    ] {
        assert!(build.contains(words), "{build}");
    }
}

#[test]
#[ignore = "needs a source tree of Mbed TLS and a C compiler"]
fn a_small_build_says_what_it_cannot_take() {
    let outcome = finish(&mut with_headers(
        &["small_buffers.h"],
        &format!("{PSK},10000 --record-size 16KiB"),
    ));
    let summary = outcome.json();
    assert!(warning(&summary, "failed_samples").contains("MBEDTLS_SSL_IN_CONTENT_LEN"));
    let flags = "--tls 1.2 --auth psk-only --cipher PSK-AES128-GCM-SHA256";
    let outcome = finish(&mut with_headers(&["small_buffers.h"], flags));
    let lack = "Mbed TLS has no TLS_PSK_WITH_AES_128_GCM_SHA256 as a client";
    assert!(outcome.stderr.contains(lack), "{}", outcome.stderr);
}

#[test]
#[ignore = "needs a source tree of Mbed TLS and a C compiler"]
fn the_labs_records_fit_the_smallest_buffer_unless_a_limit_is_named() {
    let headers = ["psk.h", "small_buffers.h"];
    let summary = finish(&mut with_headers(&headers, "--auth psk-only --size 10000")).json();
    assert!(
        summary["warnings"]
            .to_string()
            .contains("--record-size 4096 takes")
    );
    assert_eq!(cases(&summary).len(), 3);
    for case in &cases(&summary)[1..] {
        assert_eq!(case["settings"]["record_size"], 4096);
        assert_eq!(mean(case, "response_body_bytes"), 10_000.0);
    }
    let flags = format!("{PSK}0 --max-fragment 2048,4096");
    let summary = finish(&mut with_headers(&["small_buffers.h"], &flags)).json();
    assert!(warning(&summary, "skipped").contains("no 4096 B maximum fragment length"));
    let [_, case] = cases(&summary) else {
        panic!("{summary}");
    };
    assert!(case["settings"]["record_size"].is_null());
    assert_eq!(mean(case, "response_body_bytes"), 10_000.0);
}

#[test]
#[ignore = "needs a source tree of Mbed TLS 2.28 and a C compiler"]
fn a_tree_of_2_28_takes_a_header_that_only_changes_the_defaults() {
    let tree = std::env::var("TLSCOST_MBEDTLS2_TREE").expect(".ci/run sets it");
    let header = "tests/e2e/libraries/mbedtls/headers/changes/small_input.h";
    let mut command = command(&format!(
        "--library mbedtls={tree} --library-config {header} --tls 1.2"
    ));
    let case = good_cases(command.env("CFLAGS", "-O0")).remove(0);
    let build = case["library"]["build"].as_str().unwrap();
    assert!(
        build.contains("over the defaults") && build.contains("2048 B in and 16384 B out"),
        "{build}"
    );
}

#[test]
#[ignore = "needs a source tree of Mbed TLS and a C compiler"]
fn a_boards_header_sends_and_takes_early_data() {
    let flags = format!(
        "--server-library openssl,mbedtls={} --group P-256 --connection full,resumed,0rtt",
        tree()
    );
    let cases = good_cases(&mut with_headers(&["firmware.h"], &flags));
    assert_eq!(cases.len(), 6);
    for case in &cases {
        let is_early = case["settings"]["connection"] == "0rtt";
        assert_eq!(case["negotiated"]["early_data"], is_early);
        assert!((1000.0..16_000.0).contains(&mean(case, "stack_peak_bytes")));
    }
    let small = good_cases(&mut with_headers(&["psk.h"], PSK));
    assert!(mean(&cases[0], "code_bytes") > 2.0 * mean(&small[0], "code_bytes"));
}

#[test]
#[ignore = "needs a source tree of Mbed TLS and a C compiler"]
fn a_crash_loses_no_finished_sample_and_spares_the_other_build() {
    for (variable, signal) in [
        ("NO_ABORT", "SIGSEGV"),
        ("ABORT", "SIGABRT"),
        ("EXIT", "exit()"),
    ] {
        let folder = Folder::new();
        let file = folder.path("result.jsonl");
        let flags = format!("{PSK} -n 12 --warmup 0 -o {file}");
        let outcome = finish(with_headers(&["crashing.h", "psk.h"], &flags).env(variable, "1"));
        assert_eq!(outcome.status, 1, "{}", outcome.stderr);
        let saved = run_line(&format!("report {file} --json")).json();
        let [_, crashed, other] = cases(&saved) else {
            panic!("{saved}");
        };
        let finished = crashed["samples"]["ok"].as_u64().unwrap();
        assert!((5..=8).contains(&finished), "{finished}");
        assert_eq!(crashed["samples"]["failed"], 12 - finished);
        assert!(crashed["errors"].to_string().contains(signal));
        assert_eq!(other["samples"]["ok"], 12);
    }
}
