//! The radio models and the life of a battery.

mod battery;
mod models;
mod oracle;
mod simulation;
mod traffic;

use serde_json::json;

use self::traffic::{Burst, Results, packet};
use super::{assert_near, json};
use crate::support::{has_warning, mean};

/// The means of these metrics, for each case.
fn report<const N: usize>(saved: &str, flags: &str, names: [&str; N]) -> Vec<[f64; N]> {
    let summary = json(&format!("report {saved} {flags}"));
    let cases = summary["cases"].as_array().unwrap().iter();
    cases
        .map(|case| names.map(|name| mean(case, name)))
        .collect()
}

fn interval_flag(interval_ms: Option<u32>) -> String {
    interval_ms.map_or(String::new(), |ms| format!("--interval {ms}ms"))
}

fn exchange(length_ms: u32) -> Vec<Burst> {
    vec![packet(0, [100, 0]), packet(length_ms, [0, 100])]
}

#[test]
fn without_a_tail_a_handshake_costs_the_same_at_every_interval() {
    let results = Results::new();
    let saved = results.save(&[exchange(640), exchange(880)]);
    for (radio, watts) in [("lte-m", 0.37), ("nb-iot", 0.148), ("bluetooth", 0.761)] {
        for interval in ["1s", "3s", "5s", "5.5s", "5.7s", "5.9s", "1h"] {
            let flags = format!("--radio {radio} --interval {interval}");
            let found = report(&saved, &flags, ["modelled_energy_j"]).concat();
            assert_near(&json!(found[1] - found[0]), 0.24 * watts, 1e-9);
        }
    }
}

#[test]
fn a_long_pause_begins_as_a_short_one_does() {
    let results = Results::new();
    let saved = results.save(&[exchange(4500), exchange(5500)]);
    let found = report(&saved, "--radio lte-m", ["modelled_energy_j"]).concat();
    assert_near(&json!(found[0]), 0.105 + 4.5 * 0.37, 1e-9);
    assert_near(&json!(found[1]), 0.105 + 5.0 * 0.37 + 0.105, 1e-9);
}

#[test]
fn each_long_pause_has_a_whole_tail() {
    let results = Results::new();
    let saved = results.save(&[exchange(60_000)]);
    for (radio, tail_j) in [("lte", 10.12 * 1.091), ("3g", 8.2), ("wifi", 0.25 * 0.403)] {
        let found = report(&saved, &format!("--radio {radio}"), ["modelled_tail_j"]).concat();
        assert_near(&json!(found[0]), 2.0 * tail_j, 1e-9);
    }
}

#[test]
fn the_modem_models_claim_no_bound_and_name_their_transmit_powers() {
    let results = Results::new();
    let saved = results.save(&[exchange(880)]);
    let [lte_m, nb_iot] = ["lte-m", "nb-iot"]
        .map(|radio| json(&format!("report {saved} --radio {radio}"))["findings"].to_string());
    assert!(!lte_m.contains("bound") && !nb_iot.contains("bound"));
    assert!(nb_iot.contains("transmitting at 10 dBm but waking at 23 dBm"));
}

#[test]
fn a_saved_copy_of_a_built_in_model_gains_what_this_build_knows() {
    let mut results = Results::new();
    let tail = json!({"duration_s": 5.0, "power_w": 0.06, "wake_ups": null, "promotion": null});
    for (power_w, is_copy) in [(0.37, true), (0.185, false)] {
        let radio = json!({
            "name": "lte-m", "source": "Nordic nRF9160 product specification",
            "assumptions": ["this is an upper bound", "its tail is the one given with --radio-tail"],
            "idle_w": 0.00000999, "promotion": {"duration_s": 1.5, "power_w": null, "energy_j": 0.105},
            "active": {"power_w": power_w, "hold_s": 5.0}, "tail": [tail], "relay": [],
        });
        results.header["energy"] = json!({"models": {"radio": radio, "tail": tail}});
        let summary = json(&format!("report {}", results.save(&[exchange(880)])));
        let found = &summary["cases"][0]["metrics"]["modelled_energy_j"]["mean"];
        assert_near(found, 0.105 + 0.88 * power_w + 0.3, 1e-9);
        assert_eq!(summary["findings"].to_string().contains("bound"), !is_copy);
    }
}

#[test]
fn behind_a_bluetooth_hop_the_networks_tail_is_the_phones() {
    let results = Results::new();
    let real = results.folder.path("hop.jsonl");
    json(&format!(
        "run --tls 1.3 --connection full -n 1 --warmup 0 --size 100 --link lte-m --hop bluetooth --link-mode stream -o {real}"
    ));
    let text = std::fs::read_to_string(real).unwrap();
    let header = serde_json::from_str(text.lines().next().unwrap()).unwrap();
    let results = Results { header, ..results };
    let saved = results.save(&[exchange(200)]);
    // The phone's modem is still in its tail when the next transaction starts, so it never wakes.
    let flags = "--radio-tail 20s@60mW --interval 10s";
    let found = report(&saved, flags, ["modelled_promotion_j", "modelled_tail_j"])[0];
    assert_eq!(found[0], 0.0);
    assert_near(&json!(found[1]), 9.8 * 0.06, 1e-9);
}

#[test]
fn a_figure_that_the_model_had_to_bend_comes_with_a_warning() {
    let results = Results::new();
    let saved = results.save(&[exchange(200)]);
    for (flags, code, expected) in [
        ("5s@60mW --interval 6s", "near_radio_timer", true),
        ("5s@60mW --interval 60s", "near_radio_timer", false),
        ("5s@200mW", "radio_states_raised", true),
        ("5s@60mW", "radio_states_raised", false),
    ] {
        let summary = json(&format!(
            "report {saved} --radio nb-iot --radio-tail {flags}"
        ));
        assert_eq!(has_warning(&summary, code), expected, "{flags}");
    }
}

#[test]
fn an_interval_that_paced_a_held_connection_is_not_called_unused() {
    let mut results = Results::new();
    results.header["plan"]["cases"][0]["interval_s"] = 60.0.into();
    let saved = results.save(&[exchange(200)]);
    for (interval, is_unused) in [("60s", false), ("30s", true)] {
        let summary = json(&format!("report {saved} --interval {interval}"));
        assert_eq!(has_warning(&summary, "energy_flag_unused"), is_unused);
    }
}
