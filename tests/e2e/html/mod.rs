//! The HTML report, as a real browser shows it.

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{self, Running};

const HOSTILE: &str = "</title><script>console.error(1)</script><img src=x>";

#[test]
#[ignore = "needs chromium and python3"]
fn chromium_draws_the_charts_without_an_error_or_a_request() {
    let folder = TempDir::new().unwrap();
    let sweep = [
        "--size",
        "1KiB,64KiB,1MiB",
        "--chain-size",
        "2KB,8KB",
        "--label",
        HOSTILE,
    ];
    let views = open(&report(folder.path(), &sweep));
    for view in views.as_array().unwrap() {
        assert_eq!(view["console"], Value::Array(Vec::new()));
        assert_eq!(view["requests"], Value::Array(Vec::new()));
        assert_eq!(view["heading"], format!("What TLS costs: {HOSTILE}"));
        assert_eq!(view["scrolls_sideways"], false, "{}", view["name"]);
        assert_eq!(
            view["clipped_text"],
            Value::Array(Vec::new()),
            "{}",
            view["name"]
        );
        assert_eq!(view["broken_downloads"], 0);
        assert!(view["smallest_text_px"].as_f64().unwrap() >= 10.0);
        for chart in [
            "Median extra time",
            "Mean extra bytes",
            "Mean time in each phase",
            "Ratio of time against payload size",
            "Ratio of bytes against payload size",
            "Total time against certificate chain size",
            "Total time of each sample",
            "Extra time, block by block",
        ] {
            let shown = view["charts"].as_array().unwrap().iter();
            assert_eq!(shown.filter(|title| *title == chart).count(), 1, "{chart}");
        }
        assert!(view["text"].as_str().unwrap().contains("ClientHello"));
    }
    assert_ne!(views[0]["background"], views[1]["background"]);
}

#[test]
#[ignore = "needs chromium and python3"]
fn the_probe_notices_a_request_and_an_error() {
    let folder = TempDir::new().unwrap();
    let page = folder.path().join("bad.html");
    std::fs::write(
        &page,
        "<h1>x</h1><img src=other.png><script>missing()</script>",
    )
    .unwrap();
    let view = &open(&page)[0];
    assert!(view["requests"].to_string().contains("other.png"));
    assert!(view["console"].to_string().contains("missing"));
}

#[test]
fn a_noticeable_page_is_marked() {
    let folder = TempDir::new().unwrap();
    for (threshold, is_marked) in [("1ns", true), ("1h", false)] {
        let args = [
            "--path",
            "/login",
            "--path",
            "/display",
            "--noticeable",
            threshold,
        ];
        let args = [&args[..], &["--key-type", "rsa-2048"]].concat();
        let page = std::fs::read_to_string(report(folder.path(), &args)).unwrap();
        assert!(page.contains("Median extra time for each page"));
        assert_eq!(page.contains("[noticeable]"), is_marked);
    }
}

fn report(folder: &Path, args: &[&str]) -> std::path::PathBuf {
    let page = TempDir::new_in(folder).unwrap().keep().join("report.html");
    support::measure(&[&["-n", "12", "--html", page.to_str().unwrap()], args].concat());
    page
}

/// What Chromium found at desk and phone width, light and dark.
fn open(page: &Path) -> Value {
    let probe = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/html/look.py");
    let outcome = Running::start(Command::new("python3").arg(probe).arg(page)).finish();
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    outcome.json()
}
