//! `tlscost page`, with a real Chromium, against the lab and nginx on loopback.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::Value;

use crate::peers::Config;
use crate::peers::nginx::Nginx;
use crate::support::{self, Outcome, Running, mean};

/// The lab's close_notify, which the browser has not waited for.
const GOODBYE_BYTES: f64 = 24.0;

/// Also checks that the browser's profile is gone afterwards.
fn page(flags: &str) -> Outcome {
    let scratch = tempfile::tempdir().unwrap();
    let mut command = support::tlscost();
    command
        .args(["page", "--json", "-n", "1", "--warmup", "0"])
        .args(flags.split_whitespace());
    let outcome = Running::start(command.env("TMPDIR", scratch.path())).finish();
    assert_eq!(
        fs::read_dir(scratch.path()).unwrap().count(),
        0,
        "files were left behind"
    );
    outcome
}

fn cases(flags: &str) -> Vec<Value> {
    page(flags).cases()
}

#[test]
#[ignore = "needs chromium"]
fn counts_agree_with_the_lab_and_the_ratio_follows_connections_and_size() {
    let cases = cases("--size 100KB,1MB --origins 4,12");
    for case in &cases {
        assert_eq!(mean(case, "servers"), case["settings"]["origins"]);
        assert_eq!(mean(case, "connections"), mean(case, "lab_connections"));
        assert_eq!(mean(case, "sent_bytes"), mean(case, "lab_received_bytes"));
        let unread = mean(case, "lab_sent_bytes") - mean(case, "received_bytes");
        let lanes = case["waterfall"].as_array().unwrap();
        // A connection that was opened ahead and never used also leaves its tickets unread.
        let unused = lanes.iter().filter(|lane| lane["requests"] == 0).count() as f64;
        let most = if case["negotiated"].is_null() {
            0.0
        } else {
            GOODBYE_BYTES * lanes.len() as f64 + 2000.0 * unused
        };
        assert!((0.0..=most).contains(&unread), "{unread} B unread: {case}");
    }
    let ratios: Vec<f64> = cases
        .iter()
        .filter_map(|case| case["cost"]["total_bytes"]["ratio"].as_f64())
        .collect();
    let [few_small, few_large, many_small, many_large] = ratios[..] else {
        panic!("{ratios:?}");
    };
    assert!(
        many_small > few_small && many_large > few_large,
        "{ratios:?}"
    );
    assert!(
        few_large < few_small && many_large < many_small,
        "{ratios:?}"
    );
}

#[test]
#[ignore = "needs chromium"]
fn a_repeat_visit_resumes_on_new_connections() {
    let cases = cases("--origins 3 --repeat-visit");
    assert!(mean(&cases[1], "resumed_handshakes") >= 3.0, "{}", cases[1]);
    assert_eq!(
        mean(&cases[1], "connections"),
        mean(&cases[1], "lab_connections")
    );
}

#[test]
#[ignore = "needs chromium and nginx"]
fn a_real_server_is_verified_and_a_redirect_to_https_is_no_baseline() {
    let extra = "default_type text/plain;".to_owned();
    let secure = Nginx::start(&Config {
        extra,
        ..Config::default()
    });
    let url = secure.https("/page");
    let untrusted = page(&url);
    assert_eq!(
        (
            untrusted.status,
            &untrusted.json()["cases"][0]["errors"][0]["cause"]
        ),
        (1, &"certificate".into())
    );

    let extra = format!("location = /old {{ return 301 {url}; }}");
    let old = Nginx::start(&Config {
        extra,
        ..Config::default()
    });
    let summary = page(&format!(
        "{url} {} --trust-key {}",
        old.http("/old"),
        secure.site.path("server.pem")
    ))
    .json();
    assert_eq!(summary["cases"][1]["samples"]["ok"], 1, "{summary}");
    assert!(summary["cases"][1]["cost"].is_null());
    assert!(
        summary["warnings"]
            .to_string()
            .contains("redirects to https://")
    );
}

#[test]
#[ignore = "needs chromium"]
fn a_page_that_never_ends_is_a_counted_time_out() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let outcome = page(&format!(
        "http://{}/ --timeout 1s",
        silent.local_addr().unwrap()
    ));
    assert_eq!(
        (
            outcome.status,
            &outcome.json()["cases"][0]["errors"][0]["cause"]
        ),
        (1, &"timeout".into())
    );
}

#[test]
#[ignore = "needs chromium and the corpus"]
fn each_har_of_the_corpus_replays_with_its_origins_and_sizes() {
    let folder = Path::new(&std::env::var("TLSCOST_CORPUS").unwrap()).join("har");
    let expected: Value =
        serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
    for (name, facts) in expected.as_object().unwrap() {
        let plaintext = &cases(folder.join(name).to_str().unwrap())[0];
        assert_eq!(mean(plaintext, "servers"), facts["origins"], "{name}");
        assert_eq!(mean(plaintext, "objects"), facts["entries"], "{name}");
        assert_eq!(plaintext["settings"]["size"], facts["body_bytes"], "{name}");
        // Each object has a head, and a link in the document.
        let framing = mean(plaintext, "received_bytes") - facts["body_bytes"].as_f64().unwrap();
        assert!(
            (0.0..200.0 * mean(plaintext, "objects")).contains(&framing),
            "{name}: {framing}"
        );
    }
}

#[test]
fn a_missing_browser_comes_with_advice() {
    let outcome = page("--browser /nowhere/chromium");
    assert_eq!(outcome.status, 1);
    assert!(
        outcome.stderr.contains("apt install chromium"),
        "{}",
        outcome.stderr
    );
}

#[test]
fn a_browser_that_crashes_is_a_counted_failure() {
    let folder = tempfile::tempdir().unwrap();
    let browser = folder.path().join("browser");
    fs::write(&browser, "#!/bin/sh\necho out of luck >&2\nexit 1\n").unwrap();
    fs::set_permissions(&browser, fs::Permissions::from_mode(0o755)).unwrap();
    let outcome = page(&format!("--browser {}", browser.display()));
    assert_eq!(
        (
            outcome.status,
            &outcome.json()["cases"][0]["samples"]["failed"]
        ),
        (1, &1.into())
    );
    assert!(outcome.stderr.contains("out of luck"), "{}", outcome.stderr);
}

#[test]
#[ignore = "needs chromium and user namespaces"]
fn the_round_trip_is_never_under_the_links() {
    for case in cases("--origins 1 --objects 2 --rtt 100ms") {
        // The browser's log counts whole milliseconds.
        assert!(mean(&case, "rtt_s") > 0.098, "{case}");
    }
}

#[test]
#[ignore = "needs chromium and nginx"]
fn what_a_cache_gives_is_no_object() {
    let sheets = String::from_iter((0..10).map(|n| format!("<link rel=stylesheet href=/{n}.css>")));
    let extra = format!(
        "location = /sheets {{ default_type text/html; add_header Cache-Control no-store; \
           return 200 '<link rel=icon href=data:,>{sheets}'; }} \
         location ~ css$ {{ default_type text/css; expires 1h; return 200 'p{{}}'; }}"
    );
    let nginx = Nginx::start(&Config {
        extra,
        ..Config::default()
    });
    let objects = |flags| {
        mean(
            &cases(&format!("{} {flags}", nginx.http("/sheets")))[0],
            "objects",
        )
    };
    assert_eq!([objects(""), objects("--repeat-visit")], [11.0, 1.0]);
}
