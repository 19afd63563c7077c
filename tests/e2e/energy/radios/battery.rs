//! A battery's life, with what the radio and the device draw while idle.

use serde_json::Value;

use super::exchange;
use super::traffic::{self, Results, packet};
use crate::energy::{assert_near, json};
use crate::support::{Folder, has_warning};

/// 26,640 J.
const BATTERY: &str = "--battery 2000mAh@3.7V";

#[track_caller]
fn assert_says(summary: &Value, words: &[&str]) {
    let findings = summary["findings"].to_string();
    assert!(
        words.iter().all(|words| findings.contains(words)),
        "{words:?} in {findings}"
    );
}

#[test]
fn a_report_counts_idle_once_and_says_what_it_assumed() {
    let results = Results::new();
    let saved = results.save(&[exchange(200)]);
    let sleepy = results
        .folder
        .write("sleepy.toml", "source = 'a test'\nsleep_w = 0.005\n");
    let board = "source = 'a test'\nsleep_w = 0.005\nidle_w = 3.005\nbusy_w = 2\ncores = 4\n";
    let board = results.folder.write("board.toml", board);
    let wifi = "--radio wifi --interval 10min";
    // Wi-Fi is awake for 0.45 s at 0.403 W, which is 0.172 J above its idle 20 mW.
    for (flags, words) in [
        (wifi, ["lasts 15.2 days", "idle draw is unknown"]),
        (
            &format!("{wifi} --device {sleepy}"),
            ["lasts 12.2 days", "5.00 mW for the device asleep"],
        ),
        // Awake, this one adds 3 W for 0.2 s, and 2 mJ of CPU.
        (
            &format!("{wifi} --device {board}"),
            ["lasts 11.7 days", "keeps it awake"],
        ),
        (
            &format!("{wifi} --device pi-zero-w"),
            ["lasts 7.87 hours", "never sleeps"],
        ),
        // It is never idle, so 0.403 W is all that it draws.
        (
            "--radio wifi --interval 400ms",
            ["lasts 18.4 hours", "20.0 mW for the idle radio"],
        ),
        (
            "--radio lte",
            ["give --interval", "empties the battery in 15.5 days"],
        ),
        (
            "--radio n95-3g --interval 1h",
            ["gives no idle_w", "leaves out the radio's tail"],
        ),
    ] {
        assert_says(&json(&format!("report {saved} {BATTERY} {flags}")), &words);
    }
}

#[test]
fn every_case_has_its_life_as_a_number() {
    let results = Results::new();
    let lengths_ms = [200, 400, 600, 800, 1000];
    let saved = results.save(&lengths_ms.map(exchange));
    let command = format!("report {saved} {BATTERY} --radio wifi");
    let summary = json(&format!("{command} --interval 10s"));
    for (id, length_ms) in lengths_ms.into_iter().enumerate() {
        // Both the pause and the end keep the radio awake for up to 0.25 s.
        let awake_s = 0.25 + f64::from(length_ms.min(250)) / 1e3;
        let watts = 0.02 + awake_s * (0.403 - 0.02) / 10.0;
        let case = &summary["cases"][id];
        assert_near(&case["modelled_battery_life_s"], 26_640.0 / watts, 1e-9);
        assert!(case["battery_life_s"].is_null());
    }
    assert!(json(&command)["cases"][0]["modelled_battery_life_s"].is_null());
}

#[test]
fn a_capture_cannot_repeat_faster_than_it_lasts() {
    let folder = Folder::new();
    let mut packets = vec![packet(0, [40, 0]), packet(20, [0, 40])];
    packets.extend((1..=20).map(|at| packet(at * 100, [100, 0])));
    let capture = folder.write("made.pcap", traffic::pcap(&packets, None));
    // 2 s of traffic and a tail of 0.25 s, at 0.403 W.
    for (interval, watts, is_short) in [
        ("10ms", 0.403, true),
        ("1s", 0.403, true),
        ("10s", 0.02 + 2.25 * 0.383 / 10.0, false),
    ] {
        let flags = format!("--radio wifi --interval {interval} {BATTERY}");
        let summary = json(&format!("capture {capture} {flags}"));
        assert_near(&summary["modelled_battery_life_s"], 26_640.0 / watts, 1e-6);
        assert_eq!(has_warning(&summary, "short_interval"), is_short);
    }
}

/// As with a program that pauses between connections, whose `total_s` leaves the pause out.
#[test]
fn a_transaction_lasts_from_its_first_packet_to_its_last() {
    let results = Results::new();
    let saved = results.save(&[exchange(3000)]);
    let text = std::fs::read_to_string(saved).unwrap();
    assert!(text.contains("\"total_s\":3.0"));
    let text = text.replace("\"total_s\":3.0", "\"total_s\":0.1");
    let saved = results.folder.write("paused.jsonl", text);
    let summary = json(&format!(
        "report {saved} --radio 3g --interval 1s {BATTERY}"
    ));
    let life_s = &summary["cases"][0]["modelled_battery_life_s"];
    assert_near(life_s, 26_640.0 / 1.3, 1e-9);
    assert!(has_warning(&summary, "short_interval"));
}

#[test]
fn a_capture_takes_the_devices_sleep() {
    let folder = Folder::new();
    let packets = [
        packet(0, [40, 0]),
        packet(20, [0, 40]),
        packet(200, [100, 0]),
    ];
    let capture = folder.write("made.pcap", traffic::pcap(&packets, None));
    let device = folder.write("sleepy.toml", "source = 'a test'\nsleep_w = 0.005\n");
    let flags = format!("--radio wifi --interval 10min --device {device} {BATTERY}");
    let summary = json(&format!("capture {capture} {flags}"));
    assert_says(
        &summary,
        &["lasts 12.2 days", "5.00 mW for the device asleep"],
    );
}

#[test]
fn a_closed_loop_leaves_the_radio_no_idle_time() {
    let summary = json(&format!(
        "load --tls 1.3 -c 2 -n 1 --window 50ms --radio wifi {BATTERY}"
    ));
    assert_says(&summary, &["lasts 18.4 hours"]);
}

fn advise(flags: &str) -> Value {
    let folder = Folder::new();
    let policy = "versions = '1.3'\nciphers = 'TLS_AES_128_GCM_SHA256'\n\
                  groups = 'X25519'\nkey_types = 'ecdsa-p256'\n";
    let policy = folder.write("one.toml", policy);
    let job = format!("advise --policy {policy} --size 1KiB --minimise energy -n 2");
    json(&format!("{job} {BATTERY} {flags}"))["advice"].take()
}

#[test]
fn a_tail_that_a_probe_cuts_short_is_not_also_paid_whole() {
    let advice = advise("--radio lte --every 60s --keepalive 5s");
    let mut screened = advice["screened"].as_array().unwrap().iter();
    let held = screened.find(|it| it["name"].as_str().unwrap().contains("kept-alive"));
    // The radio spends the whole minute in its tail.
    assert_near(&held.unwrap()["estimate"], 60.0 * 1.091, 0.01);
}

#[test]
fn advice_counts_the_idle_radio_and_the_sleeping_device() {
    let folder = Folder::new();
    let device = folder.write("sleepy.toml", "source = 'a test'\nsleep_w = 0.02\n");
    for (flags, days) in [
        ("--radio wifi --every 10min", 15.3),
        ("--radio lte --every 1h", 13.3),
        (&format!("--radio lte --every 1h --device {device}"), 7.14),
    ] {
        let advice = advise(flags);
        assert_near(
            &advice["ranking"][0]["modelled_battery_life_s"],
            days * 86_400.0,
            0.01,
        );
        assert!(
            advice["assumptions"]
                .to_string()
                .contains("for the idle radio")
        );
    }
}
