//! Joules from a radio model and from a power log.

use std::fmt::Write;

use serde_json::Value;

use crate::outputs::repeated;
use crate::talk::http;
use crate::{capture, path, save, summary, support};

fn assert_near(found: &Value, expected: f64) {
    assert!(
        (found.as_f64().unwrap() / expected - 1.0).abs() < 0.02,
        "{found} for {expected}"
    );
}

#[test]
fn connections_within_one_tail_share_the_radio() {
    let result = save(b"");
    let one = summary(&repeated([http()]), &["--radio", "lte"]);
    let three = summary(
        &repeated(vec![http(); 3]),
        &["--radio", "lte", "-o", path(&result), "--force"],
    );
    assert_eq!(three["energy"]["source"], "modelled");
    assert_eq!(three["energy"]["promotion_j"], one["energy"]["promotion_j"]);
    assert!(three["energy"]["tail_j"].as_f64() > one["energy"]["tail_j"].as_f64());
    assert_near(
        &three["cases"][0]["metrics"]["modelled_energy_j"]["mean"],
        one["energy"]["total_j"].as_f64().unwrap(),
    );
    assert_eq!(
        support::run(&["report", path(&result), "--json"]).json()["energy"],
        three["energy"]
    );
    assert_eq!(
        capture(&repeated([http()]), &["--device", "pi-5"]).status,
        2
    );
}

#[test]
fn a_power_log_is_split_by_connection() {
    // The connection lasts 158 ms, from 1 s into the log, at 1 W over idle.
    let mut log = "time (s),power (W)\n".to_owned();
    for ms in 0..3000 {
        let watts = if (1000..1158).contains(&ms) { 1.1 } else { 0.1 };
        writeln!(log, "{:.3},{watts}", f64::from(ms) / 1e3).unwrap();
    }
    let log = save(log.as_bytes());
    let summary = summary(
        &repeated([http()]),
        &["--power", path(&log), "--offset", "1s"],
    );
    assert_near(&summary["cases"][0]["metrics"]["energy_j"]["mean"], 0.158);
    assert_near(
        &summary["cases"][0]["metrics"]["phase_data_j"]["mean"],
        0.055,
    );
}
