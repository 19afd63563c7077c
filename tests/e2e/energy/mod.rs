//! `tlscost energy`, and energy in `run` and `report`, from outside.

mod corpus;
mod logs;
mod oracle;
mod radios;
mod readings;
mod runs;
#[cfg(target_os = "linux")]
mod supplies;

use serde_json::Value;

use crate::support::{self, Folder, run_line};

#[track_caller]
fn json(line: &str) -> Value {
    let outcome = run_line(&format!("{line} --json"));
    assert_eq!(outcome.status, 0, "{line}\n{}", outcome.stderr);
    outcome.json()
}

#[track_caller]
fn assert_near(found: &Value, expected: f64, tolerance: f64) {
    let is_near = found
        .as_f64()
        .is_some_and(|found| (found / expected - 1.0).abs() <= tolerance);
    assert!(is_near, "{found} is not {expected}");
}

/// Runs `tlscost energy --json` on a log with these contents.
fn energy_of(log: impl AsRef<[u8]>, flags: &str) -> support::Outcome {
    let folder = Folder::new();
    run_line(&format!(
        "energy {} --json {flags}",
        folder.write("log.csv", log)
    ))
}
