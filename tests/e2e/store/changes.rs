//! `diff` on saved scans and saved advice, and on files that this build did not write.

use serde_json::{Value, json};

use super::Desk;
use crate::support::{Schema, Serve, has_warning, list};

/// Copies a result file, with each line changed by `change`.
fn edit(desk: &Desk, from: &str, to: &str, change: impl Fn(&mut Value)) {
    let lines = desk.lines(from).into_iter().map(|mut line| {
        change(&mut line);
        format!("{line}\n")
    });
    desk.write(to, String::from_iter(lines));
}

fn scan(desk: &Desk, file: &str, server: &[&str]) {
    let lab = Serve::start(server);
    desk.expect(
        0,
        &format!("scan 127.0.0.1:{} -k -o {file}", lab.https_port),
    );
}

fn fact<'a>(holder: &'a Value, key: &str) -> Option<&'a Value> {
    list(&holder["facts"])
        .iter()
        .find(|fact| fact["key"] == key)
}

#[track_caller]
fn old_and_new(holder: &Value, key: &str) -> Value {
    let fact = fact(holder, key).unwrap_or_else(|| panic!("no {key} in {holder}"));
    json!([fact["old"], fact["new"]])
}

#[test]
fn two_scans_show_what_the_server_changed() {
    let desk = Desk::new();
    scan(&desk, "old.jsonl", &["--key-type", "ecdsa-p256"]);
    scan(
        &desk,
        "new.jsonl",
        &["--tls", "1.3", "--key-type", "rsa-2048"],
    );
    let summary = desk
        .expect(
            0,
            "diff old.jsonl new.jsonl --json --csv all.csv --html all.html",
        )
        .json();
    Schema::of("diff").assert_fits(&summary);
    let host = &summary["cases"][0];
    assert_eq!(
        old_and_new(host, "versions.1.2.status"),
        json!(["accepted", "refused"])
    );
    assert_eq!(
        old_and_new(host, "certificate.key"),
        json!(["EC 256", "RSA 2048"])
    );
    let suites = fact(host, "versions.1.2.ciphers").unwrap();
    assert!(
        suites["removed"] == suites["old"] && suites["added"] == json!([]),
        "{suites}"
    );
    assert!(fact(host, "versions.1.3.status").is_none() && has_warning(&summary, "url_differs"));
    assert!(!has_warning(&summary, "flags_differ"), "{summary}");
    assert!(host["metrics"]["chain_bytes"]["difference"].as_f64() > Some(300.0));
    assert!(
        desk.read("all.csv")
            .contains(",versions.1.2.status,accepted,refused,")
    );
    assert!(desk.read("all.html").contains("was accepted, is refused"));

    desk.expect(3, "diff old.jsonl new.jsonl --budget 10%");
    let text = desk
        .expect(0, "diff new.jsonl old.jsonl --budget chain_bytes=0")
        .stdout;
    assert!(
        text.contains("No limit is exceeded: chain_bytes=0."),
        "{text}"
    );
    desk.refuses(
        2,
        "diff old.jsonl new.jsonl --budget 2ms",
        "total_s=2ms has no meaning",
    );
    let same = desk.expect(0, "diff old.jsonl old.jsonl --json").json();
    assert_eq!(same["cases"][0]["facts"], json!([]));
    desk.sample("run.jsonl", |_| {});
    desk.refuses(2, "diff old.jsonl run.jsonl", "of scan with results of run");
}

#[test]
fn what_a_scan_could_not_tell_does_not_pass_for_removed() {
    let desk = Desk::new();
    scan(&desk, "old.jsonl", &["--tls", "1.3"]);
    let change = |to: &str, change: fn(&mut Value)| {
        edit(&desk, "old.jsonl", to, |line| {
            line.pointer_mut("/record/value").map(change);
        })
    };
    change("partial.jsonl", |profile| {
        profile["versions"]["1.3"]["ciphers"] = json!([]);
        profile["versions"]["1.3"]["incomplete"] = json!("timed out");
    });
    let summary = desk.expect(0, "diff old.jsonl partial.jsonl --json").json();
    let suites = fact(&summary["cases"][0], "versions.1.3.ciphers").unwrap();
    assert!(
        suites["new"].is_null() && suites["removed"] == json!([]),
        "{suites}"
    );

    change(
        "down.jsonl",
        |profile| {
            *profile = json!({"host": profile["host"], "port": profile["port"], "error": "refused"})
        },
    );
    let summary = desk.expect(1, "diff old.jsonl down.jsonl --json").json();
    assert_eq!(list(&summary["cases"][0]["facts"]).len(), 1);
    assert_eq!(
        old_and_new(&summary["cases"][0], "scanned"),
        json!([true, false])
    );

    change("damaged.jsonl", |profile| profile["port"] = json!("none"));
    for line in ["diff old.jsonl damaged.jsonl", "report damaged.jsonl"] {
        let stderr = desk.expect(1, line).stderr;
        assert!(
            stderr.contains("damaged.jsonl") && stderr.contains("'profile' is damaged"),
            "{stderr}"
        );
    }
}

#[test]
fn two_answers_show_whether_the_advice_changed() {
    let desk = Desk::new();
    let policy = "versions = '1.3'\nciphers = 'TLS_AES_128_GCM_SHA256'\ngroups = 'X25519'\nkey_types = 'ecdsa-p256'";
    desk.write("one.toml", policy);
    // A held connection is cheapest for frequent messages. For rare ones, its probes cost more.
    let advice = [("often", "10s"), ("seldom", "50min")].map(|(name, every)| {
        let flags = "--policy one.toml --minimise bytes --size 200 -n 6 --warmup 0 --json";
        let answer = desk.expect(
            0,
            &format!("advise {flags} --every {every} -o {name}.jsonl"),
        );
        answer.json()["advice"]["ranking"][0].clone()
    });
    let summary = desk
        .expect(0, "diff often.jsonl seldom.jsonl --json")
        .json();
    Schema::of("diff").assert_fits(&summary);
    let expected =
        json!({"old": advice[0]["name"], "new": advice[1]["name"], "changed": true, "tied": false});
    assert_eq!(summary["advice"], expected);
    assert_eq!(old_and_new(&summary, "every_s"), json!([10.0, 3000.0]));
    let bytes = &summary["cases"][0]["metrics"]["data_bytes"];
    assert_eq!(
        [&bytes["old"], &bytes["new"]],
        advice
            .each_ref()
            .map(|it| &it["per_transaction"]["data_bytes"])
    );
    assert!(
        bytes["source"] == "modelled" && bytes["low"].is_null(),
        "{bytes}"
    );
    assert!(
        list(&summary["cases"]).len() > 1,
        "no candidate was matched"
    );

    let text = desk
        .expect(3, "diff often.jsonl seldom.jsonl --budget 10%")
        .stdout;
    assert!(
        text.contains("The advice changed") && text.contains("data_bytes (modelled)"),
        "{text}"
    );
    let text = desk
        .expect(0, "diff often.jsonl often.jsonl --budget 0%")
        .stdout;
    assert!(text.contains("The advice is the same"), "{text}");
    let line = "diff often.jsonl seldom.jsonl --budget cost.data_bytes=1%";
    desk.refuses(2, line, "cost.data_bytes=1% has no meaning");
}

#[test]
fn a_metric_and_a_record_of_a_later_release_still_load() {
    let desk = Desk::new();
    for (name, seconds) in [("old.jsonl", 0.25), ("new.jsonl", 0.5)] {
        desk.sample(name, |line| {
            if let Some(metrics) = line.pointer_mut("/sample/metrics") {
                metrics["unheard_of_s"] = json!(seconds);
            }
        });
    }
    let later = json!({"record": {"kind": "unheard_of", "value": [1]}});
    desk.write("new.jsonl", format!("{}{later}\n", desk.read("new.jsonl")));
    let line = "diff old.jsonl new.jsonl --limit unheard_of_s=200ms";
    let text = desk.expect(3, line).stdout;
    assert!(
        text.contains("unheard_of_s") && text.contains("+250 ms"),
        "{text}"
    );
    desk.expect(0, "report new.jsonl --budget unheard_of_s=501ms");
}
