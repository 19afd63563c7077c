//! `load` with the outputs of `run`: resuming, budgets, Markdown and the dry run.

use serde_json::Value;

use super::Desk;
use super::support::Serve;
use crate::support::{Schema, has_warning};

const SHORT: &str = "-c 1 -n 3 --warmup 1 --window 20ms";

/// The slot, block and case of each counted window.
fn windows(desk: &Desk, name: &str) -> Vec<[Value; 3]> {
    let lines = desk.lines(name);
    let values = lines.iter().map(|line| &line["record"]["value"]);
    let counted = values.filter(|value| value["slot"].is_u64() && value["elapsed_s"] != 0.0);
    let place = |window: &Value| ["slot", "block", "case"].map(|key| window[key].clone());
    counted.map(place).collect()
}

#[test]
fn a_file_torn_in_any_line_ends_with_every_window_once() {
    let server = Serve::start(&["-q"]);
    let lone_case = format!("http://127.0.0.1:{}/", server.http_port);
    for (target, count) in [("--tls 1.3", 6), (&lone_case, 3)] {
        let desk = Desk::new();
        desk.expect(0, &format!("load {target} {SHORT} -o whole.jsonl"));
        let (whole, planned) = (desk.read("whole.jsonl"), windows(&desk, "whole.jsonl"));
        assert_eq!(planned.len(), count);
        for (end, _) in whole.match_indices('\n').skip(1) {
            desk.write("torn.jsonl", &whole[..end - 5]);
            let summary = desk.expect(0, "load --resume -o torn.jsonl --json").json();
            assert_eq!(windows(&desk, "torn.jsonl"), planned);
            assert!(has_warning(&summary, "resumed") && summary["complete"] == true);
            assert_eq!(desk.expect(0, "report torn.jsonl --json").json(), summary);
        }
        desk.expect(0, "load --resume -o whole.jsonl");
        assert_eq!(desk.read("whole.jsonl"), whole);
    }
}

#[test]
fn what_cannot_go_on_is_refused() {
    let desk = Desk::new();
    let line = format!("load --tls 1.3 {SHORT} -o a.jsonl");
    desk.expect(0, &format!("{line} --watch {}", std::process::id()));
    let saved = desk.read("a.jsonl");
    desk.refuses(2, &line, "or --resume to go on");
    desk.refuses(2, &format!("{line} --resume"), "--watch was given");
    desk.refuses(
        2,
        &format!("{line} --resume --watch 1 --rate 9"),
        "--rate was not given",
    );
    desk.refuses(2, "load --resume -o a.jsonl", "today's --watch");
    desk.refuses(2, &format!("{line} --resume --shard 0/2"), "no --resume");
    assert_eq!(desk.read("a.jsonl"), saved);
}

#[test]
fn a_budget_gates_a_run_and_its_report() {
    let desk = Desk::new();
    let line = format!("load --tls 1.3 {SHORT} --server-delay 10ms -o a.jsonl --json");
    let summary = (desk.expect(
        3,
        &format!("{line} --budget requests_per_s=101 --markdown a.md"),
    ))
    .json();
    Schema::of("load").assert_fits(&summary);
    for (verdict, case) in summary["budgets"].as_array().unwrap().iter().zip(0..) {
        let rate = &summary["cases"][case]["metrics"]["requests_per_s"]["mean"];
        assert!(verdict["value"] == *rate && verdict["exceeded"] == true);
    }
    let table = desk.read("a.md");
    assert!(
        table.contains("| Rates | requests/s |") && table.contains("is exceeded"),
        "{table}"
    );
    let kept = desk.expect(
        0,
        "report a.jsonl --budget total_s.p99=100s,requests_per_s=0.01",
    );
    assert!(
        kept.stdout.contains("Within budget") && !table.contains("Within budget"),
        "{kept:?}"
    );
    desk.expect(3, "report a.jsonl --budget total_s.p99=9ms");
    desk.expect(1, "report a.jsonl --budget energy_j=1J");
    desk.refuses(2, "load --budget request_per_s=1", "'requests_per_s'");
}

#[test]
fn a_dry_run_sends_and_writes_nothing() {
    let desk = Desk::new();
    let url = format!("http://127.0.0.1:{}/", super::support::free_port());
    let line = format!("load {url} -c 1,2 -n 9 --warmup 1 --window 3s -o a.jsonl --dry-run --json");
    let estimate = desk.expect(0, &line).json();
    assert_eq!(estimate["estimated_s"], 60.0);
    assert_eq!(estimate["cases"].as_array().unwrap().len(), 2);
    assert_eq!(desk.read("a.jsonl"), "");
}

#[test]
fn the_estimate_waits_for_transfers_that_share_a_link() {
    // Each of 2 cases in 3 blocks moves 5 times 10 MB at 1 MB/s.
    let line = "load --tls 1.3 -c 5 -n 3 --size 10MB --bandwidth 8Mbit --dry-run --json";
    let estimated_s = Desk::new().expect(0, line).json()["estimated_s"].as_f64();
    assert!(
        (300.0..330.0).contains(&estimated_s.unwrap()),
        "{estimated_s:?}"
    );
}

#[test]
fn shards_are_merged_beside_another_run_in_one_summary() {
    let desk = Desk::new();
    let line = "load --tls 1.3 -c 1 -n 1 --window 100ms --seed 1";
    desk.expect(0, &format!("{line} -o alone.jsonl"));
    for rank in 0..2 {
        desk.expect(
            0,
            &format!("{line} --shard {rank}/2 --label many -o {rank}.jsonl"),
        );
    }
    let report = "report 0.jsonl alone.jsonl 1.jsonl --json --budget handshakes_per_s=0.01";
    let summary = desk.expect(0, report).json();
    Schema::of("load").assert_fits(&summary);
    assert!(!has_warning(&summary, "missing_shard"));
    let labels = summary["cases"]
        .as_array()
        .unwrap()
        .iter()
        .map(|case| &case["label"]);
    assert_eq!(Vec::from_iter(labels), ["many", "many", "alone", "alone"]);
    assert_eq!(
        [
            &summary["cases"][3]["baseline"],
            &summary["budgets"][1]["case"]
        ],
        [2, 3]
    );
}

#[test]
fn runs_with_one_label_are_told_apart_by_their_files() {
    let desk = Desk::new();
    desk.expect(
        0,
        "load --tls 1.3 -c 1 -n 1 --window 100ms --label x -o a.jsonl",
    );
    desk.write("b.jsonl", desk.read("a.jsonl"));
    let summary = desk.expect(0, "report a.jsonl b.jsonl --json").json();
    let labels = [0, 2].map(|case| &summary["cases"][case]["label"]);
    assert_eq!(labels, ["x (a.jsonl)", "x (b.jsonl)"]);
}
