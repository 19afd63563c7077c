//! Joules under load: from models, from the device's meter, and from a log.

use std::fmt::Write;
use std::fs;

use serde_json::Value;

use super::{finish, load, number, start};
use crate::support::{cases, mean, warning};

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found / expected - 1.0).abs() <= tolerance,
        "{found} is not {expected}"
    );
}

#[test]
fn a_closed_loop_shares_one_awake_radio_and_a_report_takes_another_model() {
    let folder = tempfile::tempdir().unwrap();
    let saved = folder.path().join("load.jsonl");
    let saved = saved.to_str().unwrap();
    let summary = load(&format!(
        "--tls 1.3 -c 4 -n 6 --window 50ms --radio wifi --device pi-zero-w -o {saved}"
    ));
    for case in cases(&summary) {
        let radio_j = 0.403 / mean(case, "requests_per_s");
        let cpu_j = 0.4733 * mean(case, "client_cpu_s");
        assert_near(mean(case, "modelled_transmission_j"), radio_j, 1e-6);
        assert_near(mean(case, "modelled_energy_j"), radio_j + cpu_j, 1e-6);
        assert_eq!(mean(case, "modelled_tail_j"), 0.0);
        assert_eq!(case["metrics"]["modelled_energy_j"]["source"], "modelled");
        assert_eq!(case["unavailable"]["energy_j"], "no meter was given");
    }
    let tls = &cases(&summary)[1];
    assert_eq!(tls["cost"]["modelled_energy_j"]["pairs"], 6);

    let again = finish(start(&format!("report {saved} --cpu-scale 10")), 0);
    assert_near(
        mean(&cases(&again)[1], "modelled_cpu_j"),
        10.0 * mean(tls, "modelled_cpu_j"),
        1e-9,
    );
}

#[test]
fn a_slow_open_loop_pays_a_tail_after_each_request() {
    let summary = load("--tls 1.3 --rate 1 -n 1 --window 1s --radio wifi");
    for case in cases(&summary) {
        assert_near(mean(case, "modelled_tail_j"), 0.25 * 0.403, 1e-6);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_meter_gives_each_window_its_joules_less_idle() {
    use std::time::Instant;

    use crate::support::{Folder, meter, tlscost};

    let flags = "load --tls 1.3 -c 2 -n 3 --window 20ms --meter --battery 1Wh --json".split(' ');
    let begin = Instant::now();
    // 1 W when idle, and 100 W more while the generator computes.
    let summary = meter::run_with_counter(tlscost().args(flags), &Folder::new(), |cpu| {
        begin.elapsed().as_micros() + 100 * cpu.as_micros()
    });
    assert!(warning(&summary, "slow_meter").contains("lengthened"));
    let tls = &cases(&summary)[1];
    assert_eq!(tls["metrics"]["energy_j"]["source"], "measured");
    assert_near(
        mean(tls, "energy_j"),
        100.0 * mean(tls, "client_cpu_s"),
        0.6,
    );
    // The battery also pays for the idle power that was taken off.
    let above_idle_w = mean(tls, "energy_j") * mean(tls, "requests_per_s");
    assert!(3600.0 / number(tls, "battery_life_s") - above_idle_w > 1e-6);
}

#[test]
fn a_log_gives_each_window_its_joules() {
    let folder = tempfile::tempdir().unwrap();
    let [saved, log] =
        ["load.jsonl", "log.csv"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    load(&format!(
        "--tls 1.3 -c 2 -n 2 --window 200ms --sync=200ms -o {saved}"
    ));
    let text = fs::read_to_string(&saved).unwrap();
    let lines = Vec::<Value>::from_iter(text.lines().map(|l| serde_json::from_str(l).unwrap()));
    let mut busy: Vec<(f64, f64)> =
        serde_json::from_value(lines[0]["energy"]["sync"].clone()).unwrap();
    for window in lines.iter().map(|line| &line["record"]["value"]) {
        if let Some(elapsed_s @ 0.1..) = window["elapsed_s"].as_f64() {
            let start_s = number(window, "started_unix_s");
            busy.push((start_s, start_s + elapsed_s));
        }
    }
    // 2 W above idle while busy.
    let (origin_s, mut rows) = (busy[0].0 - 0.777, String::from("time_s,power_w\n"));
    for row in 0..((busy[busy.len() - 1].1 - origin_s + 1.0) * 2000.0) as u32 {
        let at_s = f64::from(row) / 2000.0;
        let is_busy = (busy.iter()).any(|(from, to)| (*from..*to).contains(&(origin_s + at_s)));
        writeln!(rows, "{at_s},{}", 0.5 + 2.0 * f64::from(is_busy)).unwrap();
    }
    fs::write(&log, rows).unwrap();
    let summary = finish(start(&format!("report {saved} --power {log}")), 0);
    for case in cases(&summary) {
        assert_near(
            mean(case, "energy_j"),
            2.0 / mean(case, "requests_per_s"),
            0.03,
        );
    }
    let elsewhere = finish(
        start(&format!("report {saved} --power {log} --offset 1h")),
        1,
    );
    assert!(warning(&elsewhere, "unusable_power_log").contains("does not overlap"));
}

#[test]
fn flags_that_load_cannot_honour_are_refused() {
    for (flags, advice) in [
        ("--radio lte --interval 5s", "use --rate"),
        ("--meter --shard 0/2", "no --meter"),
    ] {
        let outcome = start(&format!("load {flags}")).finish();
        assert!(
            outcome.status == 2 && outcome.stderr.contains(advice),
            "{outcome:?}"
        );
    }
}
