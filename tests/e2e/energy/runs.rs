//! Energy as a metric of `run` and `report`.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use serde_json::Value;

use super::{assert_near, json};
use crate::support::{self, Folder, Running, has_warning, mean, run_line};

const RUN: &str = "run --connection full --warmup 0";

#[test]
fn a_saved_run_keeps_its_models_and_takes_others() {
    let folder = Folder::new();
    let saved = folder.path("run.jsonl");
    let own = folder.write(
        "mine.toml",
        "source = 'a test'\nactive = { power_w = 2, hold_s = 1 }\n",
    );
    let first = json(&format!(
        "{RUN} -n 6 --radio {own} --battery 1Wh -o {saved}"
    ));
    let tls = &first["cases"][1];
    assert_near(
        &tls["metrics"]["modelled_energy_j"]["mean"],
        2.0 * (mean(tls, "total_s") + mean(tls, "close_s")),
        1e-9,
    );
    assert_eq!(tls["metrics"]["modelled_energy_j"]["source"], "modelled");
    assert!(tls["metrics"]["energy_j"].is_null() && tls["metrics"]["modelled_tail_j"].is_null());
    assert!(
        has_warning(&first, "no_radio_tail")
            && first["findings"]
                .to_string()
                .contains("transactions a charge")
    );
    fs::remove_file(own).unwrap();
    assert_eq!(json(&format!("report {saved}"))["cases"], first["cases"]);

    let other = json(&format!(
        "report {saved} --radio 3g --device pi-zero-w --cpu-scale 40"
    ));
    let slow = &other["cases"][1];
    assert_near(&slow["metrics"]["modelled_tail_j"]["mean"], 8.2, 1e-9);
    assert_near(
        &slow["metrics"]["modelled_cpu_j"]["mean"],
        0.4733 * 40.0 * mean(tls, "client_cpu_s"),
        1e-9,
    );
    assert_near(
        &slow["metrics"]["modelled_total_s"]["mean"],
        mean(tls, "total_s") + 39.0 * mean(tls, "client_cpu_s"),
        1e-9,
    );
    assert_eq!(slow["metrics"]["total_s"], tls["metrics"]["total_s"]);
    assert_eq!(slow["cost"]["modelled_energy_j"]["pairs"], 6);
}

#[test]
fn a_link_preset_brings_its_radio() {
    let summary = json(&format!("{RUN} -n 1 --link lte"));
    assert_near(
        &summary["cases"][1]["metrics"]["modelled_tail_j"]["mean"],
        10.12 * 1.091,
        1e-9,
    );
}

#[test]
fn mistakes_are_refused_before_any_sample() {
    let folder = Folder::new();
    let negative = folder.write(
        "m.toml",
        "source = ''\nactive = { power_w = -1, hold_s = 1 }\n",
    );
    for (flags, cause) in [
        ("--radio 5g", "lte-m"),
        (&format!("--radio {negative}"), "-1"),
        ("--battery 410mAh", "3.8V"),
        ("--voltage 3V", "--power"),
        ("--meter --sync", "own meter"),
    ] {
        let outcome = run_line(&format!("run {flags}"));
        assert!(
            outcome.status == 2 && outcome.stderr.contains(cause),
            "{outcome:?}"
        );
    }
}

fn metered() -> Command {
    let mut command = support::tlscost();
    command
        .args(RUN.split(' '))
        .args(["-n", "2", "--meter", "--json"]);
    command
}

#[test]
fn a_missing_meter_gives_a_reason_and_no_figure() {
    let empty = Folder::new();
    let summary = Running::start(metered().env("TLSCOST_SYSFS", empty.root()))
        .finish()
        .json();
    let case = &summary["cases"][0];
    assert!(case["metrics"]["energy_j"].is_null() && has_warning(&summary, "no_meter"));
    assert!(
        case["unavailable"]["energy_j"]
            .as_str()
            .unwrap()
            .contains("modprobe")
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_moving_counter_is_read_around_batches() {
    use crate::support::meter::{ZONE, run_with_counter};

    let (folder, start) = (Folder::new(), std::time::Instant::now());
    folder.write(&format!("{ZONE}/max_energy_range_uj"), "5000000");
    let summary = run_with_counter(&mut metered(), &folder, |_| {
        5 * start.elapsed().as_micros() % 5_000_000
    });
    assert_eq!(
        summary["cases"][1]["metrics"]["energy_j"]["source"],
        "measured"
    );
    assert!(
        summary["findings"]
            .to_string()
            .contains("powercap package-0")
    );
}

#[test]
fn a_log_is_joined_by_the_sync_pattern() {
    let folder = Folder::new();
    let [saved, page] = ["run.jsonl", "page.html"].map(|name| folder.path(name));
    json(&format!(
        "{RUN} -n 2 --server-delay 50ms --sync=200ms -o {saved}"
    ));
    let text = fs::read_to_string(&saved).unwrap();
    let lines: Vec<Value> = text
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let mut busy: Vec<(f64, f64)> =
        serde_json::from_value(lines[0]["energy"]["sync"].clone()).unwrap();
    for sample in lines
        .iter()
        .map(|line| &line["sample"])
        .filter(|sample| sample["stage"] == "counted")
    {
        let [start_s, total_s] =
            [&sample["started_unix_s"], &sample["metrics"]["total_s"]].map(|v| v.as_f64().unwrap());
        busy.push((start_s, start_s + total_s));
    }
    // 1 W above idle while busy, on a clock that starts 1.234 s before the pattern.
    let (origin_s, mut log) = (busy[0].0 - 1.234, String::from("time_s,power_w\n"));
    for row in 0..((busy[busy.len() - 1].1 - origin_s + 1.0) * 2000.0) as u32 {
        let at_s = f64::from(row) / 2000.0;
        let is_busy = busy
            .iter()
            .any(|(from, to)| (*from..*to).contains(&(origin_s + at_s)));
        writeln!(log, "{at_s},{}", 0.5 + f64::from(is_busy)).unwrap();
    }
    let log = folder.write("log.csv", log);
    let summary = json(&format!("report {saved} --power {log} --html {page}"));
    assert!(
        summary["findings"]
            .to_string()
            .contains("by the sync pattern")
    );
    let tls = &summary["cases"][1];
    assert_near(
        &tls["metrics"]["energy_j"]["mean"],
        mean(tls, "total_s"),
        0.03,
    );
    assert_near(&tls["metrics"]["phase_data_w"]["mean"], 1.0, 0.03);
    assert!(
        fs::read_to_string(page)
            .unwrap()
            .contains("Power over time")
    );

    let elsewhere = run_line(&format!("report {saved} --power {log} --offset 1h"));
    assert!(
        elsewhere.status == 1 && elsewhere.stderr.contains("does not overlap"),
        "{elsewhere:?}"
    );
}

#[test]
fn a_saved_tail_stays_with_its_radio() {
    let folder = Folder::new();
    let saved = folder.path("run.jsonl");
    json(&format!(
        "{RUN} -n 1 --radio nb-iot --radio-tail 5s@60mW -o {saved}"
    ));
    for (flags, tail_j) in [("", 0.3), ("--radio nb-iot", 0.3), ("--radio 3g", 8.2)] {
        let case = &json(&format!("report {saved} {flags}"))["cases"][1];
        assert_near(&case["metrics"]["modelled_tail_j"]["mean"], tail_j, 1e-9);
    }
    assert!(has_warning(
        &json(&format!("report {saved} --interval 1us")),
        "short_interval"
    ));
}

#[test]
fn a_bluetooth_hop_counts_the_phones_own_radio() {
    let summary = json(&format!(
        "{RUN} -n 1 --size 100 --link lte --hop bluetooth --link-mode stream"
    ));
    let tail_j = 10.12 * (1.06 * 38.0 + 1.68 * 2.0) / 40.0;
    assert_near(
        &summary["cases"][1]["metrics"]["modelled_tail_j"]["mean"],
        tail_j,
        1e-9,
    );
}

#[test]
fn a_device_without_a_description_is_named_alone() {
    let folder = Folder::new();
    let device = folder.write("board.toml", "source = 'ours'\nbusy_w = 1\n");
    let findings = json(&format!("{RUN} -n 1 --device {device}"))["findings"].to_string();
    assert!(
        findings.contains("modelled as board, above idle"),
        "{findings}"
    );
}

#[test]
fn a_link_alone_shows_people_no_joules() {
    let folder = Folder::new();
    let saved = folder.path("link.jsonl");
    let link = "--link lte-m --rtt 2ms --link-mode stream --size 100";
    let summary = json(&format!("{RUN} -n 1 {link} -o {saved}"));
    assert!(summary["cases"][1]["metrics"]["modelled_energy_j"]["mean"].as_f64() > Some(0.0));
    for (flags, is_asked_for) in [
        ("", false),
        ("--interval 60s", true),
        ("--budget total_s=1h", false),
        ("--budget modelled_energy_j=1000J", true),
    ] {
        let outcome = run_line(&format!("report {saved} {flags}"));
        let shown = outcome.stdout + &outcome.stderr;
        for words in ["Modelled energy", "The radio is modelled", "has no tail"] {
            assert_eq!(
                shown.contains(words),
                is_asked_for,
                "{flags}: {words}\n{shown}"
            );
        }
    }
}

#[test]
fn a_link_alone_adds_no_joules_to_advice_either() {
    let job = "advise -v -n 1 --policy modern --minimise bytes --link lte-m --rtt 2ms --link-mode stream --size 0";
    for (flags, is_asked_for) in [("", false), ("--battery 1Wh", true)] {
        let outcome = run_line(&format!("{job} {flags}"));
        assert_eq!(outcome.status, 0, "{}", outcome.stderr);
        let shown = outcome.stdout + &outcome.stderr;
        for words in ["mJ", "The radio is modelled", "has no tail"] {
            assert_eq!(
                shown.contains(words),
                is_asked_for,
                "{flags}: {words}\n{shown}"
            );
        }
    }
}
