//! Text, files, the schema, and Ctrl-C.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use super::{crypto, summary};
use crate::support::{self, Running, Schema, TIME_LIMIT};

const MIXED: &str = "aes-128-gcm rc4 x25519 ml-kem-512 ed25519 ecdsa-p256 --size 16,1KiB -n 6";

#[test]
fn a_saved_run_gives_every_output_again() {
    let folder = tempfile::tempdir().unwrap();
    let [saved, csv, page, csv_again, page_again] =
        ["a.jsonl", "1.csv", "1.html", "2.csv", "2.html"]
            .map(|name| folder.path().join(name).display().to_string());
    let files = format!("-o {saved} --csv {csv} --html {page} --label =<script>");
    let live = crypto(&format!("{MIXED} -v --device pi-5 {files}"));
    assert_eq!(live.status, 0, "{}", live.stderr);
    let again = support::run(&[
        "report",
        &saved,
        "-v",
        "--csv",
        &csv_again,
        "--html",
        &page_again,
    ]);
    assert_eq!(again.stdout, live.stdout);
    let read = |path: &str| fs::read_to_string(path).unwrap();
    assert!(read(&csv) == read(&csv_again) && read(&page) == read(&page_again));

    assert!(live.stdout.contains("by security bits") && live.stdout.contains("the load is on"));
    assert!(live.stdout.lines().all(|line| line.chars().count() <= 100));
    assert!(read(&page).contains("Security level"));
    assert!(
        read(&csv)
            .lines()
            .nth(1)
            .unwrap()
            .starts_with("'=<script>,AES-128-GCM,encrypt,16,")
    );

    let both = support::run(&["report", &saved, &saved, "--html", &page]);
    assert!(both.stdout.contains("1.00×"), "{}", both.stderr);
    assert!(read(&page).contains("&lt;script&gt;") && !read(&page).contains("<script>"));
}

#[test]
fn real_summaries_fit_the_published_schema() {
    let schema = Schema::published("crypto");
    let folder = tempfile::tempdir().unwrap();
    let in_files = format!("sha1 --dir {} --cached -n 1", folder.path().display());
    for flags in [MIXED, &in_files, "des --size 3 -n 1 --device pi-5"] {
        let mut found = summary(flags);
        schema.assert_fits(&found);
        found["results"][0]["block_bytes"] = json!("many");
        assert!(schema.rejects(&found));
    }
}

#[test]
fn ctrl_c_gives_what_was_measured() {
    let folder = tempfile::tempdir().unwrap();
    let saved = folder.path().join("cut.jsonl");
    let flags = "crypto sha256 -n 10000 --json -o".split(' ');
    let running = Running::start(support::tlscost().args(flags).arg(&saved));
    let has_begun = || fs::read_to_string(&saved).is_ok_and(|text| text.contains("crypto_timing"));
    assert!(support::eventually(TIME_LIMIT, has_begun));
    running.signal(Signal::INT);
    let outcome = running.finish();
    assert_eq!(
        (outcome.status, &outcome.json()["complete"]),
        (130, &json!(false))
    );
}
