//! `tlscost crypto`, from outside.

mod algorithms;
mod energy;
mod explain;
mod files;
mod libraries;
mod outputs;

use serde_json::Value;

use crate::support::{self, Outcome};

/// Runs `tlscost crypto` with the shortest turns. The flags are split at spaces.
fn crypto(flags: &str) -> Outcome {
    let words = ["crypto", "--duration", "1ms"].into_iter();
    support::run(&words.chain(flags.split_whitespace()).collect::<Vec<_>>())
}

#[track_caller]
fn summary(flags: &str) -> Value {
    let outcome = crypto(&format!("{flags} --json"));
    assert_eq!(outcome.status, 0, "{flags}\n{}", outcome.stderr);
    outcome.json()
}

#[track_caller]
fn assert_refused(flags: &str, status: i32, cause: &str) {
    let outcome = crypto(flags);
    assert_eq!(outcome.status, status, "{flags}\n{}", outcome.stderr);
    assert!(outcome.stderr.contains(cause), "{}", outcome.stderr);
}

fn rows<'a>(summary: &'a Value, algorithm: &str, operation: &str) -> Vec<&'a Value> {
    let results = summary["results"].as_array().unwrap().iter();
    results
        .filter(|row| row["algorithm"] == algorithm && row["operation"] == operation)
        .collect()
}
