//! Saved results, study files, `report` and `diff`, from outside.

mod cases;
mod changes;
mod compare;
mod gates;
mod load;
mod outputs;
mod resume;
mod studies;

use std::ops::Deref;
use std::process::Command;

use serde_json::Value;

use crate::support::{self, Folder, Outcome, Running};

/// Plaintext and one TLS case.
const SMALL_RUN: &str = "run --tls 1.3 --size 1KiB";

/// A user's working folder.
struct Desk(Folder);

impl Deref for Desk {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.0
    }
}

impl Desk {
    fn new() -> Self {
        Self(Folder::new())
    }

    /// `line` is split at its spaces, and `more` is taken word for word.
    fn command(&self, line: &str, more: &[&str]) -> Command {
        let mut command = support::tlscost();
        command
            .current_dir(self.root())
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
