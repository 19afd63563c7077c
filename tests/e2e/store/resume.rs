//! Runs that are cut short, and go on.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

use rustix::process::Signal;

use super::support::{self, Running, Serve, TIME_LIMIT};
use super::{Desk, SMALL_RUN};
use crate::support::has_warning;

/// Fails unless the file has each counted sample once, and no other sample twice.
#[track_caller]
fn assert_whole(desk: &Desk, name: &str, blocks: u64) {
    let lines = desk.lines(name);
    let mut counts = BTreeMap::<(&str, u64, u64), u32>::new();
    for sample in lines.iter().filter_map(|line| line.get("sample")) {
        let number = |key: &str| sample[key].as_u64().unwrap();
        let place = (
            sample["stage"].as_str().unwrap(),
            number("block"),
            number("case"),
        );
        *counts.entry(place).or_default() += 1;
    }
    assert!(counts.values().all(|count| *count == 1), "{counts:?}");
    let of_stage = |wanted| counts.keys().filter(move |(stage, ..)| *stage == wanted);
    let planned = (0..blocks).flat_map(|block| [("counted", block, 0), ("counted", block, 1)]);
    assert!(of_stage("counted").copied().eq(planned), "{counts:?}");
    assert_eq!(of_stage("heap").count(), 1);
    for key in ["schedule", "end"] {
        assert_eq!(
            lines.iter().filter_map(|line| line.get(key)).count(),
            1,
            "{key}"
        );
    }
}

#[test]
fn a_run_killed_at_random_moments_has_every_sample_once() {
    let (desk, mut rng) = (Desk::new(), fastrand::Rng::with_seed(3));
    let line = format!("{SMALL_RUN} -n 300 --server-delay 1ms -o r.jsonl --resume --json");
    let mut lengths = Vec::new();
    for round in 0..12 {
        let before = desk.read("r.jsonl").len();
        let running = Running::start(&mut desk.command(&line, &[]));
        // The first rounds hit the set-up, and the later ones the sampling.
        let is_due = |text: String| round < 4 || text.len() > before || text.contains("{\"end\"");
        assert!(support::eventually(TIME_LIMIT, || is_due(
            desk.read("r.jsonl")
        )));
        std::thread::sleep(Duration::from_micros(rng.u64(..30_000)));
        drop(running);
        lengths.push(desk.read("r.jsonl").len());
    }
    assert!(lengths[4] < lengths[5], "no kill came during the sampling");
    let summary = desk.expect(0, &line).json();
    assert_whole(&desk, "r.jsonl", 300);
    assert_eq!(summary["cases"][1]["cost"]["total_s"]["pairs"], 300);
    assert!(has_warning(&summary, "resumed"));
    assert_eq!(desk.expect(0, "report r.jsonl --json").json(), summary);
}

#[test]
fn a_file_torn_in_any_line_is_completed_from_its_own_flags() {
    let desk = Desk::new();
    desk.expect(0, &format!("{SMALL_RUN} -n 2 --warmup 1 -o whole.jsonl"));
    let whole = desk.read("whole.jsonl");
    for (end, _) in whole.match_indices('\n').skip(1) {
        desk.write("torn.jsonl", &whole[..end - 5]);
        desk.expect(0, "run --resume -o torn.jsonl");
        assert_whole(&desk, "torn.jsonl", 2);
        let kept = whole[..end].rfind('\n').unwrap();
        assert!(desk.read("torn.jsonl").starts_with(&whole[..kept]));
    }
    desk.expect(0, "run --resume -o whole.jsonl");
    assert_eq!(desk.read("whole.jsonl"), whole);
}

#[test]
fn ctrl_c_keeps_the_samples_and_says_how_to_go_on() {
    let desk = Desk::new();
    let running =
        Running::start(&mut desk.command(SMALL_RUN, &["-n", "10000000", "-o", "r.jsonl"]));
    assert!(support::eventually(TIME_LIMIT, || desk
        .read("r.jsonl")
        .contains("\"block\":9,")));
    desk.refuses(1, "run --resume -o r.jsonl", "another run is writing");
    running.signal(Signal::INT);
    let outcome = running.finish();
    assert_eq!(outcome.status, 130);
    assert!(outcome.stderr.contains("--resume"), "{}", outcome.stderr);
    assert_eq!(desk.expect(0, "report r.jsonl").stdout, outcome.stdout);
}

#[test]
fn a_file_is_neither_overwritten_unasked_nor_given_to_another_plan() {
    let desk = Desk::new();
    let line = format!("{SMALL_RUN} -n 2 -o r.jsonl");
    desk.expect(0, &line);
    let saved = desk.read("r.jsonl");
    desk.refuses(2, &line, "already exists");
    desk.refuses(2, "report r.jsonl --csv r.jsonl", "holds saved results");
    for other in [
        "--seed 1",
        "--group P-256",
        "--server-delay 1ms",
        "-X HEAD",
        "--size 1",
    ] {
        desk.refuses(2, &format!("{line} --resume {other}"), "another plan");
    }
    desk.refuses(
        2,
        &format!("{SMALL_RUN} -n 3 -o r.jsonl --resume"),
        "-n was 2 and is now 3",
    );
    assert_eq!(desk.read("r.jsonl"), saved);
    desk.write("notes.txt", "mine");
    desk.refuses(
        1,
        &format!("{SMALL_RUN} --resume -o notes.txt"),
        "not a tlscost result file",
    );
    assert_eq!(desk.read("notes.txt"), "mine");
    desk.expect(0, &format!("{line} --force"));
    assert_ne!(desk.read("r.jsonl"), saved);
}

#[test]
fn a_disk_that_fills_loses_no_earlier_sample() {
    let desk = Desk::new();
    let script = format!("ulimit -f 40; exec \"$0\" {SMALL_RUN} -n 40 -o r.jsonl --json");
    let mut limited = Command::new("sh");
    limited.args(["-c", &script, env!("CARGO_BIN_EXE_tlscost")]);
    let outcome = Running::start(limited.current_dir(desk.path(""))).finish();
    assert_eq!(outcome.status, 1);
    assert!(
        outcome.stderr.contains("cannot write r.jsonl"),
        "{}",
        outcome.stderr
    );
    assert_eq!(
        desk.expect(0, "report r.jsonl --json").json(),
        outcome.json()
    );
    desk.expect(0, "run --resume -o r.jsonl");
    assert_whole(&desk, "r.jsonl", 40);
    #[cfg(target_os = "linux")]
    desk.refuses(1, &format!("{SMALL_RUN} -o /dev/full"), "the disk is full");
}

#[test]
fn secrets_reach_no_output_and_are_asked_for_again() {
    let (desk, lab) = (Desk::new(), Serve::start(&[]));
    let url = format!(
        "http://me:hush1@127.0.0.1:{}/login?key=hush2#hush3",
        lab.http_port
    );
    let secrets = [
        &url,
        "-H",
        "X-Key: hush4",
        "--data-binary",
        "hush5",
        "--token",
        "hush6",
    ];
    let line = "run -n 3 -v -o r.jsonl --csv r.csv --html r.html --markdown r.md";
    let outcome = desk.expect_with(0, line, &secrets);
    let files = ["r.jsonl", "r.csv", "r.html", "r.md"].map(|name| desk.read(name));
    for text in files.iter().chain([&outcome.stdout, &outcome.stderr]) {
        assert!(!text.contains("hush"), "{text}");
    }
    assert!(files[2].contains("X-Key: ***"));
    desk.write(
        "r.jsonl",
        &files[0][..files[0].rfind("{\"sample\"").unwrap()],
    );
    desk.refuses(2, "run --resume -o r.jsonl", "needs them again");
    desk.expect_with(2, "run -n 3 --resume -o r.jsonl", &secrets[..1]);
    let summary = desk
        .expect_with(0, "run --resume -o r.jsonl --json", &secrets)
        .json();
    assert_eq!(summary["cases"][0]["samples"]["ok"], 3);
}
