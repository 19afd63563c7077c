//! `tlscost energy`, and energy in `run` and `report`, from outside.

mod corpus;
mod logs;
mod oracle;
mod radios;
mod readings;
mod runs;
mod supplies;
#[path = "../support/mod.rs"]
mod support;

use serde_json::Value;
use tempfile::TempDir;

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        std::fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }
}

/// Runs a command line that has no spaces within its arguments.
fn run(line: &str) -> support::Outcome {
    support::run(&Vec::from_iter(line.split_whitespace()))
}

#[track_caller]
fn json(line: &str) -> Value {
    let outcome = run(&format!("{line} --json"));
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
    run(&format!(
        "energy {} --json {flags}",
        folder.write("log.csv", log)
    ))
}

fn warns(summary: &Value, code: &str) -> bool {
    (summary["warnings"].as_array().unwrap().iter()).any(|warning| warning["code"] == code)
}
