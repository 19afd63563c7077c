//! `advise --meter`, with a counter in a folder that rises by 10 W while the program computes.

use std::process::Command;

use serde_json::Value;

use super::choice;
use crate::support::{Folder, Running, Serve, has_warning, meter, tlscost};

/// A handshake with P-521 takes the client several times the CPU of one with X25519.
const POLICY: &str = "versions = '1.3'\nciphers = 'TLS_AES_128_GCM_SHA256'\n\
    groups = ['P-521', 'X25519']\nkey_types = 'ecdsa-p256'\n";

fn command(folder: &Folder, flags: &str) -> Command {
    folder.write("policy.toml", POLICY);
    let line =
        format!("advise --meter --minimise energy --policy policy.toml --every 1d --json {flags}");
    let mut command = tlscost();
    command
        .args(line.split_whitespace())
        .current_dir(folder.root());
    command
}

fn metered(flags: &str) -> Value {
    let folder = Folder::new();
    meter::run_with_counter(&mut command(&folder, flags), &folder, |cpu| {
        10 * cpu.as_micros()
    })
}

#[test]
fn the_meter_ranks_and_a_model_stands_apart() {
    let summary = metered("-n 3 --warmup 1 --radio lte --battery 1Wh");
    assert_eq!(summary["advice"]["minimise"], "energy");
    assert_eq!(choice(&summary)["group"], "X25519");
    let first = &summary["advice"]["ranking"][0];
    let figure = |pointer| {
        first
            .pointer(pointer)
            .and_then(Value::as_f64)
            .expect(pointer)
    };
    let watts = figure("/per_transaction/energy_j") / figure("/per_transaction/client_cpu_s");
    assert!((2.0..100.0).contains(&watts), "{watts} W");
    // LTE's tail alone is over 10 J.
    assert!(figure("/per_transaction/modelled_energy_j") > 10.0);
    let idle_w = |kind: &str| {
        let life_s = first[format!("{kind}battery_life_s")].as_f64().unwrap();
        let a_day_j = first["per_day"][format!("{kind}energy_j")]
            .as_f64()
            .unwrap();
        3600.0 / life_s - a_day_j / 86_400.0
    };
    // Each life has its own idle draw: the meter's, and LTE's paging.
    assert!(idle_w("") > 1e-6, "{} W", idle_w(""));
    assert!((0.019..0.02).contains(&idle_w("modelled_")));
    let metrics = &summary["cases"][1]["metrics"];
    assert_eq!(metrics["energy_j"]["source"], "measured");
    assert_eq!(metrics["modelled_energy_j"]["source"], "modelled");
    assert!(has_warning(&summary, "meter_sees_lab"));
}

#[test]
fn a_remote_lab_leaves_the_meter_to_the_client() {
    let serve = Serve::start(&[]);
    let lab = format!(
        "--lab 127.0.0.1:{} --token {}",
        serve.control_port, serve.token
    );
    let summary = metered(&format!("-n 1 --warmup 0 {lab}"));
    let figures = &summary["advice"]["ranking"][0]["per_transaction"];
    assert!(figures["energy_j"].is_number() && figures["modelled_energy_j"].is_null());
    assert!(!has_warning(&summary, "meter_sees_lab"));
    assert!(summary["lab_environment"]["library_version"].is_string());
}

#[test]
fn a_missing_meter_is_not_replaced_by_a_model() {
    let folder = Folder::new();
    let mut command = command(&folder, "--radio lte");
    let outcome = Running::start(command.env("TLSCOST_SYSFS", folder.root())).finish();
    assert!(
        outcome.status == 1 && outcome.stderr.contains("no meter works here"),
        "{outcome:?}"
    );
}

#[test]
fn a_model_alone_is_named_as_one() {
    let advice = &super::advise("--minimise energy --radio lte --every 1d")["advice"];
    assert_eq!(advice["minimise"], "modelled-energy");
    let figures = &advice["ranking"][0]["per_transaction"];
    assert!(figures["modelled_energy_j"].is_number() && figures["energy_j"].is_null());
}
