//! `run --explain`.

use serde_json::Value;

use crate::support;

/// Which of key exchange, signing and verifying a side does.
fn does(shares: &Value) -> [bool; 3] {
    ["key_exchange_s", "signing_s", "verifying_s"].map(|part| shares[part].as_f64().unwrap() > 0.0)
}

#[test]
fn each_side_is_charged_for_what_it_did_and_the_parts_add_up() {
    let folder = tempfile::tempdir().unwrap();
    let saved = folder.path().join("run.jsonl").display().to_string();
    let flags = "--explain -n 3 --tls 1.2,1.3 --connection full,resumed --auth server,mutual -o";
    let found = support::measure(&[flags.split(' ').collect(), vec![saved.as_str()]].concat());
    let cases = found["cases"].as_array().unwrap();
    assert!(cases.len() > 6 && cases[0]["cpu_split"].is_null());
    for case in &cases[1..] {
        let (settings, split) = (&case["settings"], &case["cpu_split"]);
        let is_full = settings["connection"] == "full";
        let exchanges = is_full || settings["tls"] == "1.3";
        let is_mutual = is_full && settings["auth"] == "mutual";
        assert_eq!(
            does(&split["client"]),
            [exchanges, is_mutual, is_full],
            "{settings}"
        );
        assert_eq!(
            does(&split["server"]),
            [exchanges, is_full, is_mutual],
            "{settings}"
        );
        assert_eq!(split["source"], "modelled");
        let parts = split["server"].as_object().unwrap().values();
        let total_s: f64 = parts.filter_map(Value::as_f64).sum();
        assert!(
            (total_s - case["metrics"]["server_cpu_s"]["mean"].as_f64().unwrap()).abs() < 1e-12
        );
    }
    assert!(
        support::run(&["report", &saved])
            .stdout
            .contains("Where the CPU goes (an estimate)")
    );
}
