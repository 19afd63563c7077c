//! Short runs, and typed access to their JSON summaries.

use std::ops::Deref;
use std::path::Path;

use serde_json::Value;

use crate::support::{self, Outcome, list};

const PHASES: [&str; 8] = [
    "dns_s",
    "connect_s",
    "proxy_s",
    "upgrade_s",
    "handshake_s",
    "send_s",
    "wait_s",
    "receive_s",
];

/// The arguments of one `tlscost run`: two blocks and no warm-up, unless the flags say otherwise.
pub struct Run(Vec<String>);

/// `flags` is split at white space. Add values that may hold any with [`Run::with`].
pub fn run(flags: impl AsRef<str>) -> Run {
    let mut args = vec!["run"];
    args.extend(flags.as_ref().split_whitespace());
    for (flag, value) in [("-n", "2"), ("--warmup", "0")] {
        if !args.contains(&flag) {
            args.extend([flag, value]);
        }
    }
    Run(args.into_iter().map(str::to_owned).collect())
}

impl Run {
    pub fn with(mut self, flag: &str, value: impl AsRef<Path>) -> Self {
        self.0
            .extend([flag, value.as_ref().to_str().unwrap()].map(str::to_owned));
        self
    }

    pub fn args(&self) -> Vec<&str> {
        self.0.iter().map(String::as_str).collect()
    }

    pub fn outcome(&self) -> Outcome {
        support::run(&self.args())
    }

    #[track_caller]
    pub fn exits(&self, status: i32) -> Summary {
        let outcome = support::run(&[self.args(), vec!["--json"]].concat());
        let faults = serde_json::from_str(&outcome.stdout).map(|json| Summary::of(json).faults());
        assert_eq!(
            outcome.status, status,
            "{:?}\n{}\n{faults:?}",
            self.0, outcome.stderr
        );
        Summary::of(outcome.json())
    }

    /// The summary of a run in which every sample was good.
    #[track_caller]
    pub fn succeeds(&self) -> Summary {
        let summary = self.exits(0);
        assert_eq!(summary.faults(), [""; 0], "{:?}", self.0);
        summary
    }

    /// The message of a run that is turned down as wrong usage.
    #[track_caller]
    pub fn is_refused(&self) -> String {
        let outcome = self.outcome();
        assert_eq!(
            (outcome.status, outcome.stdout.as_str()),
            (2, ""),
            "{:?}\n{}",
            self.0,
            outcome.stderr
        );
        outcome.stderr
    }

    /// Checks that the last case has only failed samples, for this reason, and gives the message.
    #[track_caller]
    pub fn fails(&self, phases: &[&str], cause: &str) -> String {
        let summary = self.exits(1);
        let case = summary.last();
        let error = &case["errors"][0];
        assert_eq!(error["cause"], cause, "{:?}: {error}", self.0);
        assert!(
            phases.iter().any(|phase| error["phase"] == *phase),
            "{:?}: {error}",
            self.0
        );
        let counted: u64 = list(&case["errors"])
            .iter()
            .map(|error| error["count"].as_u64().unwrap())
            .sum();
        assert!(counted > 0);
        assert_eq!(case.samples(), [0, counted, 0]);
        assert!(case["metrics"]["received_bytes"].is_null());
        error["message"].as_str().unwrap().to_owned()
    }
}

pub struct Summary {
    pub json: Value,
    pub cases: Vec<Case>,
}

impl Summary {
    pub fn of(json: Value) -> Self {
        let cases = list(&json["cases"]).iter().cloned().map(Case).collect();
        Self { json, cases }
    }

    pub fn last(&self) -> &Case {
        self.cases.last().unwrap()
    }

    pub fn tls_cases(&self) -> Vec<&Case> {
        self.cases.iter().filter(|case| case.is_tls()).collect()
    }

    /// The value at a JSON pointer in each TLS case.
    pub fn each_tls(&self, pointer: &str) -> Vec<Value> {
        let value = |case: &Case| case.pointer(pointer).cloned().unwrap_or_default();
        self.tls_cases().into_iter().map(value).collect()
    }

    pub fn warning(&self, code: &str) -> Option<&str> {
        support::find_warning(&self.json, code)
    }

    fn faults(&self) -> Vec<String> {
        let faulty = self
            .cases
            .iter()
            .filter(|case| !matches!(case.samples(), [ok, 0, 0] if ok > 0));
        faulty
            .map(|case| format!("{}: {}", case["name"], case["errors"]))
            .collect()
    }
}

pub struct Case(Value);

impl Deref for Case {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl Case {
    pub fn is_tls(&self) -> bool {
        !self["settings"]["offer"].is_null()
    }

    /// Good, failed and mismatched.
    pub fn samples(&self) -> [u64; 3] {
        ["ok", "failed", "mismatched"].map(|kind| self["samples"][kind].as_u64().unwrap())
    }

    #[track_caller]
    pub fn figure(&self, metric: &str, statistic: &str) -> f64 {
        support::figure(self, metric, statistic)
    }

    #[track_caller]
    pub fn mean(&self, metric: &str) -> f64 {
        self.figure(metric, "mean")
    }

    #[track_caller]
    pub fn message(&self, from: &str, name: &str) -> Option<&Value> {
        list(&self["messages"])
            .iter()
            .find(|message| message["from"] == from && message["name"] == name)
    }

    #[track_caller]
    pub fn assert_phases_add_up(&self) {
        let mean = |phase: &&str| self["metrics"][*phase]["mean"].as_f64();
        assert_near(
            PHASES.iter().filter_map(mean).sum(),
            self.mean("total_s"),
            1e-8,
        );
    }
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value
        .as_f64()
        .unwrap_or_else(|| panic!("{value} is not a number"))
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, margin: f64) {
    assert!(
        (found - expected).abs() <= margin,
        "{found} is not within {margin} of {expected}"
    );
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
