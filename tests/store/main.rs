//! Saved results, study files, `report` and `diff`, from outside.

mod compare;
mod gates;
mod load;
mod outputs;
mod resume;
mod studies;
#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use support::{Outcome, Running};
use tempfile::TempDir;

/// Plaintext and one TLS case.
const SMALL_RUN: &str = "run --tls 1.3 --size 1KiB";

/// A user's working folder.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// `line` is split at its spaces, and `more` is taken word for word.
    fn command(&self, line: &str, more: &[&str]) -> Command {
        let mut command = support::tlscost();
        command
            .current_dir(&self.0)
            .args(line.split(' '))
            .args(more);
        command
    }

    #[track_caller]
    fn expect_with(&self, status: i32, line: &str, more: &[&str]) -> Outcome {
        let outcome = Running::start(&mut self.command(line, more)).finish();
        assert_eq!(
            outcome.status, status,
            "{line} {more:?}\n{}",
            outcome.stderr
        );
        outcome
    }

    #[track_caller]
    fn expect(&self, status: i32, line: &str) -> Outcome {
        self.expect_with(status, line, &[])
    }

    #[track_caller]
    fn refuses(&self, status: i32, line: &str, reason: &str) {
        let stderr = self.expect(status, line).stderr;
        assert!(stderr.contains(reason), "{line}\n{stderr}");
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    fn lines(&self, name: &str) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap();
        self.read(name).lines().map(parse).collect()
    }

    /// Saves the sample of format 1 under `name`, with each line changed by `change`.
    fn sample(&self, name: &str, change: impl Fn(&mut Value)) {
        let changed = include_str!("samples/format-1.jsonl").lines().map(|line| {
            let mut value = serde_json::from_str(line).unwrap();
            change(&mut value);
            format!("{value}\n")
        });
        self.write(name, String::from_iter(changed));
    }
}

fn has_warning(summary: &Value, code: &str) -> bool {
    let warnings = summary["warnings"].as_array().unwrap();
    warnings.iter().any(|warning| warning["code"] == code)
}

#[track_caller]
fn assert_fits_schema(summary: &Value, command: &str) {
    let schema = support::run(&["schema", command]).json();
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:schema", schema).unwrap();
    let index = compiler.compile("urn:schema", &mut schemas).unwrap();
    if let Err(error) = schemas.validate(summary, index) {
        panic!("{error:#}");
    }
}
