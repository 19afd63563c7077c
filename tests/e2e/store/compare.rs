//! `diff`, and devices side by side.

use serde_json::Value;

use super::Desk;
use crate::support::{Schema, has_warning, warning};

/// The sample as `old.jsonl`, and as `new.jsonl` with TLS 50 ms slower on another CPU.
fn desk() -> Desk {
    let desk = Desk::new();
    desk.sample("old.jsonl", |_| {});
    desk.sample("new.jsonl", |line| {
        if line.get("plan").is_some() {
            line["label"] = "slow".into();
            line["environment"]["cpu"] = "Cortex-A7".into();
        } else if let Some(total_s) = line["sample"]["metrics"]["total_s"].as_f64()
            && line["sample"]["case"] == 1
        {
            line["sample"]["metrics"]["total_s"] = (total_s + 0.05).into();
        }
    });
    desk
}

#[test]
fn diff_finds_a_planted_change_and_no_other() {
    let desk = desk();
    let summary = desk.expect(0, "diff old.jsonl new.jsonl --json").json();
    let tls = &summary["cases"][1];
    for change in [&tls["metrics"]["total_s"], &tls["cost"]["total_s"]] {
        let figure = |key: &str| change[key].as_f64().unwrap();
        assert!((figure("difference") - 0.05).abs() < 1e-9);
        assert!(0.0 < figure("low") && figure("low") < 0.05 && 0.05 < figure("high"));
    }
    assert_eq!(summary["cases"][0]["metrics"]["total_s"]["resolved"], false);
    assert!(has_warning(&summary, "environment_differs"));
    Schema::of("diff").assert_fits(&summary);
    let same = desk
        .expect(0, "diff old.jsonl old.jsonl --json --limit 0%")
        .json();
    assert!(!has_warning(&same, "environment_differs"));
    let text = desk.expect(0, "diff old.jsonl new.jsonl -v").stdout;
    assert!(
        text.contains("+50.0 ms") && text.lines().all(|line| line.chars().count() <= 100),
        "{text}"
    );
}

#[test]
fn the_published_schema_of_diff_is_current() {
    Schema::published("diff");
}

#[test]
fn only_a_regression_past_the_limit_exits_with_3() {
    let desk = desk();
    for (status, arguments) in [
        (3, "old.jsonl new.jsonl --limit 10%"),
        (3, "old.jsonl new.jsonl --limit cost.total_s=49ms"),
        (0, "old.jsonl new.jsonl --limit 51ms,total_bytes=0"),
        (0, "new.jsonl old.jsonl --limit 0%"),
        (1, "old.jsonl new.jsonl --limit 10%,energy_j=1%"),
        (2, "old.jsonl new.jsonl --limit 10"),
        (2, "old.jsonl new.jsonl --limit totl_s=10%"),
    ] {
        desk.expect(status, &format!("diff {arguments}"));
    }
    let table = desk
        .expect(3, "diff old.jsonl new.jsonl --limit 1% --markdown -")
        .stdout;
    assert!(table.contains("| OVER LIMIT |"), "{table}");
}

#[test]
fn cases_are_matched_by_settings_and_not_by_place() {
    let desk = desk();
    desk.expect(0, "run --tls 1.2,1.3 --size 1KiB -n 2 -o more.jsonl");
    let summary = desk.expect(0, "diff old.jsonl more.jsonl --json").json();
    assert_eq!(summary["cases"][1]["id"], 2);
    assert_eq!(
        summary["only_new"],
        serde_json::json!(["TLS 1.2 X25519 full"])
    );
    desk.expect(0, "run --tls 1.3 --size 2KiB -n 2 -o other.jsonl");
    desk.refuses(1, "diff old.jsonl other.jsonl", "no case in common");
}

#[test]
fn devices_stand_side_by_side_by_label() {
    let desk = desk();
    let line = "report old.jsonl new.jsonl";
    let summary = desk
        .expect(0, &format!("{line} --json --csv all.csv"))
        .json();
    let cases = summary["cases"].as_array().unwrap();
    let labels: Vec<&Value> = cases.iter().map(|case| &case["label"]).collect();
    assert_eq!(labels, ["sample", "sample", "slow", "slow"]);
    assert_eq!(cases[3]["baseline"], cases[2]["id"]);
    assert_eq!(summary["results"][1]["environment"]["cpu"], "Cortex-A7");
    Schema::of("run").assert_fits(&summary);
    assert_eq!(desk.read("all.csv").matches("\nslow,").count(), 30);
    let text = desk.expect(0, line).stdout;
    assert_eq!(text.matches("\n  slow ").count(), 2, "{text}");
}

#[test]
fn a_lower_rate_under_load_is_a_regression() {
    let desk = desk();
    let study = "tls = 1.3\nconnection = 'kept-alive'\nc = 2\nn = 6\nwarmup = 0\nwindow = '100ms'";
    desk.write("s.toml", study);
    desk.expect(0, "load s.toml -o fast.jsonl");
    desk.expect(0, "load s.toml -o slow.jsonl --server-delay 50ms");
    let limit = "--limit requests_per_s=0% --json";
    desk.expect(0, &format!("diff slow.jsonl fast.jsonl {limit}"));
    let summary = desk
        .expect(
            3,
            &format!("diff fast.jsonl slow.jsonl --limit 25ms {limit}"),
        )
        .json();
    let rate = &summary["cases"][1]["metrics"]["requests_per_s"];
    assert!(
        rate["difference"].as_f64().unwrap() < 0.0 && rate["low"].is_number(),
        "{rate}"
    );
    assert!(has_warning(&summary, "flags_differ"));
    desk.refuses(
        2,
        "diff old.jsonl fast.jsonl",
        "of run with results of load",
    );
}

#[test]
fn a_slower_algorithm_is_a_regression() {
    let desk = Desk::new();
    let flags = "--size 16,64 -n 10 --duration 100ms";
    desk.expect(0, &format!("crypto SHA-256 SHA-512 {flags} -o any.jsonl"));
    // Every turn takes 1 µs an operation, but in the new run those of one row take twice that.
    for (name, slow_row) in [("old.jsonl", 99), ("new.jsonl", 1)] {
        let mut text = String::new();
        for mut line in desk.lines("any.jsonl") {
            if line["record"]["kind"] == "crypto_timing" {
                let timing = &mut line["record"]["value"];
                timing["repetitions"] = 1000.into();
                timing["cpu_s"] = if timing["row"] == slow_row {
                    2e-3
                } else {
                    1e-3
                }
                .into();
            }
            text += &format!("{line}\n");
        }
        desk.write(name, &text);
    }
    let summary = (desk.expect(3, "diff old.jsonl new.jsonl --limit 99% --json")).json();
    Schema::of("diff").assert_fits(&summary);
    let cases = summary["cases"].as_array().unwrap();
    let ratios = cases
        .iter()
        .map(|case| case["metrics"]["operation_s"]["ratio"].as_f64().unwrap());
    assert_eq!(Vec::from_iter(ratios), [1.0, 2.0, 1.0, 1.0]);
    assert_eq!(cases[1]["name"], "SHA-256, 64 B");
    desk.expect(0, "diff old.jsonl new.jsonl --limit 101%");
    desk.expect(0, "diff new.jsonl old.jsonl --limit bytes_per_s=0%");
    desk.expect(3, "diff old.jsonl new.jsonl --limit bytes_per_s=49%");

    desk.expect(0, &format!("crypto SHA-512 {flags} -o fewer.jsonl"));
    let summary = desk.expect(0, "diff old.jsonl fewer.jsonl --json").json();
    assert_eq!(
        summary["only_old"],
        serde_json::json!(["SHA-256, 16 B", "SHA-256, 64 B"])
    );
    assert_eq!(summary["cases"][0]["name"], "SHA-512, 16 B");
}

#[test]
fn time_outs_widen_the_interval_of_a_median_that_they_move() {
    let desk = Desk::new();
    // Just under and just over half of the 15 blocks, in no order.
    for (name, timeouts) in [("old.jsonl", 6), ("new.jsonl", 9)] {
        desk.sample(name, |line| {
            let sample = &line["sample"];
            if sample["stage"] == "counted" && sample["block"].as_u64().unwrap() * 4 % 15 < timeouts
            {
                line["sample"]["fault"] =
                    serde_json::json!({"phase": "wait", "cause": "timeout", "message": ""});
            }
        });
    }
    let summary = desk
        .expect(1, "diff old.jsonl new.jsonl --limit 10% --json")
        .json();
    // The new median is a time-out, so the limit is neither exceeded nor shown to be kept.
    assert!(summary["limits"][1]["exceeded"] == false && has_warning(&summary, "budget_unchecked"));
    let change = &summary["cases"][1]["metrics"]["total_s"];
    assert!(
        change["ratio"].as_f64() > Some(100.0) && change["resolved"] == false,
        "{change}"
    );
}

#[test]
fn diff_names_the_flag_that_parts_two_cases_of_one_name() {
    let desk = Desk::new();
    let flags = [
        ("a", "--tickets 0 --size 1KiB"),
        ("b", "--tickets 1 --size 1KiB"),
        ("c", "--tickets 0 --size 1024"),
    ];
    for (name, flags) in flags {
        desk.expect(0, &format!("run -n 1 --warmup 0 {flags} -o {name}.jsonl"));
    }
    let summary = desk.expect(0, "diff a.jsonl b.jsonl --json").json();
    assert_eq!(
        warning(&summary, "flags_differ"),
        "The runs were not asked for alike: --tickets was '0' and is now '1'."
    );
    let respelled = desk.expect(0, "diff a.jsonl c.jsonl --json").json();
    assert!(!has_warning(&respelled, "flags_differ"));
}
